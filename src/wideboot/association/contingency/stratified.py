"""The Cochran-Mantel-Haenszel test: allele tables within strata, with a common odds ratio."""

from functools import partial
from typing import Any

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.association import ploidy
from wideboot.association.contingency.finish import Recipe
from wideboot.association.contingency.mantel_haenszel import (
    AGAINST,
    FOR,
    THIRD,
    VARIANCE,
    add_cells,
    add_tallies,
    finished,
)
from wideboot.association.contingency.model import allele_counts, jackknife
from wideboot.association.contingency.small_strata import SmallStrata
from wideboot.association.contingency.statistics import TESTS
from wideboot.association.model import Model, Observed, Scanner, log_p_of
from wideboot.association.study import Study, reading_size
from wideboot.association.sweep import Sweep
from wideboot.execution import MIB, Runtime
from wideboot.formats.chromosomes import Inheritance
from wideboot.sums.engines import VectorEngine
from wideboot.sums.tallies import Engine, count_codes, member_masks

_ALLELIC = TESTS["allelic"]
_CACHED_SUMS = 6 * MIB  # a block's sums are revisited for every stratum, so they stay in cache


class StratifiedModel(Model):
    name = "cmh"

    def __init__(self, study: Study, engine: Engine, is_guarded: bool, runtime: Runtime) -> None:
        assert study.adjustment.strata is not None
        self.study, self.engine, self.n_sums = study, engine, THIRD + is_guarded
        strata = study.adjustment.strata
        self.members = [strata == index for index in np.unique(strata[study.analysed])]
        status = study.status
        self._sizes = [np.bincount(status[m & (status >= 0)], minlength=2) for m in self.members]
        self._masks = {
            kind: member_masks(
                np.array(
                    [
                        chosen & (study.groups(kind) == group)
                        for chosen in self.members
                        for group in range(ploidy.N_GROUPS)
                    ]
                )
            )
            for kind in study.inheritances
        }
        results = np.empty((5, study.n_variants))
        blocks_of = partial(study.blocks, size=reading_size(study.genotypes) // 4)
        Sweep(runtime, "strata", study.rows, *results).run(self._observe, blocks_of, "Strata")
        statistic, score, effect, error, zero_cell = results
        self.observed = Observed(
            *allele_counts(study.calls, _ALLELIC),
            statistic=statistic,
            score=score,
            log_p=log_p_of(score),
            effect=effect,
            standard_error=error,
            baseline=effect,
            columns={"zero_cell": zero_cell.astype(np.uint8)},
        )

    def scanner(self, counts: Integers, runtime: Runtime) -> Scanner:
        return _StratifiedScanner(self, counts)

    def acceleration(self, variants: Integers) -> Floats:
        calls = self._calls(variants)
        own = [self._sums(_ALLELIC.cells(part)) for part in calls]
        total = np.sum(own, axis=0)

        def estimate(stratum: int, cells: Integers) -> Floats:
            others = np.maximum(total - own[stratum], 0)
            return finished((others + self._sums(cells))[None])[1][0]

        return jackknife(calls, self._sizes, _ALLELIC, estimate)

    @property
    def findings(self) -> dict[str, Any]:
        one_sided = sum(int(sizes.sum()) for sizes in self._sizes if not sizes.all())
        return {"saddlepoint": self.n_sums > THIRD, "separated_subjects": one_sided}

    def _calls(self, variants: Integers) -> list[Integers]:
        """`[stratum][variant, group, code]`."""
        masks = self._masks[self.study.inheritance[variants[0]]]
        used = masks.any(axis=1)
        calls = np.zeros((len(variants), len(masks), 4), np.int32)
        calls[:, used] = count_codes(self.study.read(variants), masks[used])
        return np.split(calls, len(self.members), axis=1)

    def _sums(self, cells: Integers) -> Floats:
        sums = np.zeros((self.n_sums, cells.shape[2]))
        add_cells(cells, sums)
        return sums

    def _observe(self, variants: Integers) -> tuple[Floats, ...]:
        sums, concordant = np.zeros((self.n_sums, len(variants))), np.zeros((2, len(variants)))
        for calls in self._calls(variants):
            cells = _ALLELIC.cells(calls)
            own = self._sums(cells)
            sums += own
            concordant += own[:VARIANCE] * (cells[0, 0] + cells[1, 1]) / cells.sum((0, 1)).clip(1)
        (statistic,), (log_odds,) = finished(sums[None, :THIRD].copy())
        above, below = sums[:VARIANCE]
        zero_cell = (above * below == 0) & ~np.isnan(log_odds)
        with np.errstate(divide="ignore", invalid="ignore"):
            # Robins, Breslow and Greenland's.
            mixed = (concordant[AGAINST] + above - concordant[FOR]) / (above * below)
            ends = concordant[FOR] / above**2 + (below - concordant[AGAINST]) / below**2
        variance = np.where(
            zero_cell, 0.5 / (above + 0.25) + 0.5 / (below + 0.25), (ends + mixed) / 2
        )
        return statistic, finished(sums[None])[0][0], log_odds, np.sqrt(variance), zero_cell


class _StratifiedScanner(Scanner):
    def __init__(self, model: StratifiedModel, counts: Integers) -> None:
        self.study, self.n_sums, self.n_replicates = model.study, model.n_sums, len(counts)
        self._counters, self._small = {}, None
        for kind in self.study.inheritances:
            groups = self.study.groups(kind)
            if kind == Inheritance.DIPLOID and isinstance(model.engine, VectorEngine):
                self._small = SmallStrata.of(counts, model.members, groups)
                if self._small:
                    continue
            self._counters[kind] = [
                model.engine.prepare(
                    counts,
                    np.where(chosen, groups, ploidy.UNCOUNTED),
                    ploidy.count_groups(groups),
                    n_additive=ploidy.HAPLOID,
                )
                for chosen in model.members
            ]
        self.bytes_per_replicate, self.bytes_per_variant = 96, 2 * counts.shape[1]
        cached = max(64, _CACHED_SUMS // (8 * THIRD * self.n_replicates))
        self.prompt_variants = min(cached, model.engine.prompt_variables(counts.size))

    def evaluate(self, variants: Integers, floors: Floats | None) -> tuple[Floats, Floats]:
        codes, recipe = self.study.read(variants), Recipe.of(_ALLELIC)
        if self._small and self.study.inheritance[variants[0]] == Inheritance.DIPLOID:
            return self._small.evaluate(codes, self.n_sums)
        sums = np.zeros((len(variants), self.n_sums, self.n_replicates))
        for counter in self._counters[self.study.inheritance[variants[0]]]:
            add_tallies(counter.tally(codes), recipe, sums)
        return finished(sums)
