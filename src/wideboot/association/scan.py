"""A study, a test and replicates, ready to be scanned."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

from wideboot.arrays import Integers, batches
from wideboot.association.footprint import bytes_per_count
from wideboot.association.model import Model, Observed, Scanner
from wideboot.association.study import Study
from wideboot.execution import MIB, Runtime
from wideboot.resampling import Replicates

_BATCH_BYTES = 270 * MIB  # for the top lists of a single batch: 10,000 of the usual length
_PIECE_BYTES = 112 * MIB  # once there are several, more of them cost little time


@dataclass(frozen=True, eq=False)
class Scan:
    """What every pass over a study needs."""

    model: Model
    replicates: Replicates
    runtime: Runtime

    @property
    def study(self) -> Study:
        return self.model.study

    @property
    def observed(self) -> Observed:
        return self.model.observed

    def scanner(self, replicates: range) -> Scanner:
        return self.model.scanner(self.counts_of(self.replicates, replicates), self.runtime)

    def counts_of(self, replicates: Replicates, batch: range) -> Integers:
        def run(draw: Callable[[range], Integers], pieces: list[range]) -> Iterator[Integers]:
            return self.runtime.map(draw, pieces, total=len(pieces), label="Drawing")

        return replicates.narrow_counts(batch, run)

    @cached_property
    def whole(self) -> Scanner:
        """The scanner of all replicates."""
        return self.scanner(range(self.replicates.n_resamples))

    def replicate_batches(self, bytes_each: int, total: int | None = None) -> list[range]:
        """Ranges of replicates whose working arrays, of `bytes_each`, fit in memory."""
        study, whole = self.study, range(total or self.replicates.n_resamples)
        room = self.runtime.memory // 3
        size = min(_BATCH_BYTES, room) // bytes_each
        if size < len(whole):  # each batch then draws and lays out counts of its own
            held = bytes_per_count(study.genotypes, len(study.inheritances), study.is_regression)
            size = min(size, _PIECE_BYTES // bytes_each)
            size = min(size, room // (bytes_each + (1 + held) * len(study.status)))
        return list(batches(whole, size))
