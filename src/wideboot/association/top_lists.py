"""Ranking all variants in a batch of replicates, starting from what is already ranked."""

import hashlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers
from wideboot.association.leaders import Candidates, Leaders, ranking
from wideboot.association.model import Scanner
from wideboot.association.scan import Scan
from wideboot.association.sweep import Sweep
from wideboot.execution.ledger import Entry

_LIKELY_PER_PLACE = 8  # observed leaders that are scanned early, for each place in a list
_CANDIDATE_SHARES = (1.0, 0.5, 0.2)  # of the scores in each stage; usually fewer
_KIND = "leaders"

# From variants and floors: the candidates, and then what a sweep that rides along records.
Nominate = Callable[[Integers, Floats], tuple[Any, ...]]


class _Source(NamedTuple):
    """The stored lists of one set of variants. The other arrays have an entry per replicate."""

    variants: Integers
    covers: Flags
    is_long_enough: Flags
    floors: Floats

    def vouches_for(self, floors: Floats) -> bool:
        return bool((self.covers & (self.is_long_enough | (self.floors < floors))).all())


class TopLists:
    def __init__(self, scan: Scan, replicates: range, top: int) -> None:
        self._scan, self._replicates = scan, replicates
        self.leaders = Leaders(len(replicates), top, scan.study.n_variants)
        self._ranked = np.zeros(scan.study.n_variants, bool)

    def complete(
        self, scanner: Scanner, label: str, along: tuple[Nominate, Sweep] | None = None
    ) -> Leaders:
        """Rank the remaining variants. A sweep that needs the same sums can ride `along`."""
        runtime, leaders = self._scan.runtime, self.leaders
        nominate, sweep = along or (lambda *task: (scanner.nominate(*task),), None)
        self._restore(np.ones_like(self._ranked) if sweep is None else sweep.done)

        def snapshot() -> Mapping[str, Entry]:
            return {**(sweep.snapshot() if sweep else {}), **self._snapshot()}

        first, second, rest = self._stages(scanner)
        later = second + rest
        # Only without any floors is it worth waiting for a stage to end.
        for blocks, run in (
            (first, runtime.map if later else runtime.spread),
            (later, runtime.spread),
        ):
            tasks = ((block, leaders.floors.copy()) for block in blocks)
            found = run(lambda task: nominate(*task), tasks, total=len(blocks), label=label)
            for block, (candidates, *more) in zip(blocks, found, strict=True):
                leaders.admit(candidates, trim=bool(second) and block is second[-1])
                self._ranked[block] = True
                if sweep:
                    sweep.record(block, *more)
                runtime.ledger.offer(snapshot, is_last=block is (later or first)[-1])
            leaders.trim()
        return leaders

    def _stages(self, scanner: Scanner) -> Iterator[list[Integers]]:
        """Variants in blocks. The observed leaders go first, which raises the floors early."""
        scan, top = self._scan, self.leaders.top
        likely = ranking(scan.observed.score, _LIKELY_PER_PLACE * top)
        unlikely = np.ones(scan.study.n_variants, bool)
        unlikely[likely] = False
        stages = np.sort(likely[: 2 * top]), np.sort(likely[2 * top :]), unlikely.nonzero()[0]
        for stage, share in zip(stages, _CANDIDATE_SHARES, strict=True):
            size = scanner.block_size(scan.runtime, len(self._replicates), share)
            variants = stage[~self._ranked[stage]]
            yield scan.study.blocks(variants, min(size, -(-len(variants) // scan.runtime.threads)))

    def _snapshot(self) -> Mapping[str, Entry]:
        rows, batch = self._scan.study.rows, self._replicates
        replicate, variant, score = self.leaders.candidates()
        entry = {
            "ranked": rows[self._ranked],
            "replicates": np.array([batch.start, batch.stop]),
            "top": np.array(self.leaders.top),
            "floors": self.leaders.floors,
            "replicate": replicate,
            "row": rows.astype(np.int32)[variant],
            "score": score,
        }
        return {f"{_KIND}-{batch.start}-{batch.stop}": entry}

    def _restore(self, eligible: Flags) -> None:
        """Admit the stored lists, but not those that might lack a variant which belongs here.

        A part keeps shorter lists than the whole study may need. It vouches only for the scores
        above its own floors, so its variants are ranked again unless the merged floors are higher.
        """
        sources = self._admit_stored(eligible)
        if not sources:
            return
        self.leaders.trim()
        doubtful = [source for source in sources if not source.vouches_for(self.leaders.floors)]
        if doubtful:
            eligible = eligible.copy()
            for source in doubtful:
                eligible[source.variants] = False
            self._ranked[:] = False
            self.leaders.clear()
            self._admit_stored(eligible)

    def _admit_stored(self, eligible: Flags) -> list[_Source]:
        rows, batch, sources = self._scan.study.rows, self._replicates, dict[bytes, _Source]()

        def overlaps(name: str) -> bool:
            start, stop = map(int, name.split("-")[1:])
            return start < batch.stop and stop > batch.start

        for entry in self._scan.runtime.ledger.entries(_KIND, overlaps):
            start, stop = entry["replicates"] - batch.start
            variants = np.searchsorted(rows, entry["ranked"])
            if not eligible[variants].all():
                continue
            key = hashlib.sha256(variants.data).digest()
            if key not in sources:
                if self._ranked[variants].any():
                    continue
                self._ranked[variants] = True
                covers, is_long_enough = np.zeros((2, len(batch)), bool)
                sources[key] = _Source(variants, covers, is_long_enough, np.zeros(len(batch)))
            source, own = sources[key], np.arange(max(start, 0), min(stop, len(batch)))
            own = own[~source.covers[own]]
            source.covers[own], source.floors[own] = True, entry["floors"][own - start]
            source.is_long_enough[own] = entry["top"] >= min(self.leaders.top, len(variants))
            replicate = entry["replicate"] + np.int32(start)
            wanted = np.isin(replicate, own, kind="table")
            variant = np.searchsorted(rows, entry["row"][wanted]).astype(np.int32)
            self.leaders.admit(Candidates(replicate[wanted], variant, entry["score"][wanted]))
        return list(sources.values())
