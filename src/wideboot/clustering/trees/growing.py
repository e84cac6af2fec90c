"""Growing many replicate trees in short tasks, within the threads and memory of a run."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby
from operator import add, itemgetter

import numpy as np

from wideboot.arrays import Flags, batches, forget_reused
from wideboot.clustering.trees.builders import Builder
from wideboot.clustering.trees.tally import Survey, Tally
from wideboot.clustering.trees.tree import Forest
from wideboot.execution import MIB, Runtime
from wideboot.resampling import Replicates, uniforms
from wideboot.sums.layout import LANES

_TASK_NANOSECONDS = 3e8
_TASK_BYTES = 128 * MIB
_LONG_RUN = 10  # seconds

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Grower:
    builder: Builder
    runtime: Runtime
    seed: int
    batch: int  # replicates in a task; it changes no result

    @classmethod
    def within(cls, runtime: Runtime, builder: Builder, seed: int, kept_bytes: int) -> Grower:
        """Use smaller tasks and fewer threads, if need be, to leave `kept_bytes` for results."""
        purpose = f"a tree of {builder.distances.n_items:,} items, with the results asked for,"
        if builder.bytes_for(1) + kept_bytes > runtime.memory:
            builder = replace(builder, is_frugal=True)
        runtime.require(builder.bytes_for(1) + kept_bytes, purpose)
        spare = runtime.memory - kept_bytes
        batch = int(np.clip(_TASK_NANOSECONDS // builder.nanoseconds, 1, LANES))
        most = max(
            builder.bytes_for(1) * 1.1, min(_TASK_BYTES, max(8 * MIB, spare / runtime.threads))
        )
        while builder.bytes_for(batch) > most:
            batch //= 2
        threads = int(np.clip(spare // builder.bytes_for(batch), 1, runtime.threads))
        return cls(builder, replace(runtime, threads=threads), seed, batch)

    def announce_time(self, replicates: Replicates, n_trees: int) -> None:
        """For a run that may be long, time one task and say what to expect."""
        threads = min(self.runtime.threads, n_trees)
        if self.builder.nanoseconds * n_trees < _LONG_RUN * 1e9 or not log.isEnabledFor(
            logging.INFO
        ):
            return
        pilot = range(min(self.batch, replicates.n_resamples))
        seconds = self._timed(replicates, pilot)
        if seconds < 3:
            seconds = self._timed(replicates, pilot)  # the first may have loaded kernels
        forget_reused()
        expected = seconds * n_trees / len(pilot) / threads
        log.info(
            f"Growing {n_trees:,} trees of {self.builder.distances.n_items:,} items on {threads} "
            f"thread{'s' * (threads > 1)}: expected time about {_duration(expected)}."
        )

    def map[Part](
        self, sets: Mapping[str, Replicates], look: Callable[[str, Forest, Flags], Part], label: str
    ) -> Iterator[tuple[str, Iterator[Part]]]:
        """Each set's name, with `look(name, trees, which succeeded)` for each of its batches."""

        def compute(task: tuple[str, range]) -> tuple[str, Part]:
            name, batch = task
            return name, look(name, *self._grow(name, sets[name], batch))

        tasks = (
            (name, batch)
            for name, replicates in sets.items()
            for batch in batches(range(replicates.n_resamples), self.batch)
        )
        total = sum(-(-replicates.n_resamples // self.batch) for replicates in sets.values())
        parts = self.runtime.spread(compute, tasks, total=total, label=label)
        return ((name, map(itemgetter(1), own)) for name, own in groupby(parts, itemgetter(0)))

    def tallies(
        self, sets: Mapping[str, Replicates], survey_of: Callable[[str], Survey], label: str
    ) -> Iterator[Tally]:
        """One tally for each set, in order."""

        def look(name: str, forest: Forest, succeeded: Flags) -> Tally:
            return survey_of(name).tally(forest, len(succeeded) - len(forest))

        return (reduce(add, parts) for _, parts in self.map(sets, look, label))

    def _grow(self, name: str, replicates: Replicates, batch: range) -> tuple[Forest, Flags]:
        noise = uniforms(self.seed, f"ties, {name}", batch, self.builder.distances.n_items)
        return self.builder.grow(replicates.counts(batch), noise)

    def _timed(self, replicates: Replicates, batch: range) -> float:
        start = time.perf_counter()
        self._grow("pilot", replicates, batch)
        return time.perf_counter() - start


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.0f} {unit}"
    return f"{max(seconds, 2):.0f} seconds"
