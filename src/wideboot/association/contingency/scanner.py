"""A table test applied to blocks of variants under one batch of replicates."""

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.association import ploidy
from wideboot.association.contingency import finish
from wideboot.association.contingency.statistics import TWO, TableTest, log_odds_ratios
from wideboot.association.leaders import Candidates
from wideboot.association.model import ZERO_CELLS, Scanner
from wideboot.association.study import Study
from wideboot.inference.intervals import MOMENTS_ONLY, IntervalRule
from wideboot.sums.tallies import Engine, Tallies


class TableScanner(Scanner):
    def __init__(
        self,
        study: Study,
        test: TableTest,
        engine: Engine,
        counts: Integers,
        *,
        permuted: bool = False,
    ) -> None:
        """If `permuted`, `counts` marks each permutation's cases."""
        self.study, self.test, self.permuted = study, test, permuted
        self.n_replicates, n_subjects = counts.shape
        self._counters, most_groups = {}, 1
        for kind in study.inheritances:
            groups = study.groups(kind)
            n_groups = ploidy.count_groups(groups)
            n_additive = ploidy.HAPLOID if test.counts_alleles else 0
            if permuted:
                groups, n_groups, n_additive = groups // 2, n_groups // 2, n_additive // 2
            self._counters[kind] = engine.prepare(counts, groups, n_groups, n_additive)
            most_groups = max(most_groups, n_groups)
        # One group more, for what linked variants lack of their neighbours.
        sums = 6 * (most_groups + 1) * (1 if n_subjects < 32768 else 2)
        self.bytes_per_replicate = sums + (16 if test.function is None else 216)
        self.bytes_per_variant = engine.bytes_per_variable(n_subjects)
        self.prompt_variants = engine.prompt_variables(counts.size)

    def tables(self, variants: Integers) -> Integers:
        """`[variant, replicate, status, (2, 1, 0 copies)]`. The test must use genotypes."""
        tallies, recipe = self._tally(variants)
        cells = np.empty((len(variants), len(recipe.coding), 2, self.n_replicates), np.int32)
        finish.fill_cells(tallies, recipe, cells)
        return cells[:, TWO:].transpose(0, 3, 2, 1).astype(np.int64, order="C")

    def evaluate(self, variants: Integers, floors: Floats | None) -> tuple[Floats, Floats]:
        return self.scores(variants, floors), self.effects(variants)

    def scores(self, variants: Integers, floors: Floats | None = None) -> Floats:
        if self.test.function is not None:
            return self.test.apply(self.tables(variants))
        return self._statistics(variants, floors, want_scores=True)

    def effects(self, variants: Integers) -> Floats:
        return self._statistics(variants, None, want_scores=False)

    def summarise_and_nominate(
        self,
        variants: Integers,
        floors: Floats,
        observed: Floats,
        acceleration: Floats,
        rule: IntervalRule,
    ) -> tuple[Floats, Candidates]:
        if self.test.function is not None:
            return super().summarise_and_nominate(variants, floors, observed, acceleration, rule)
        # In the replicates' own precision, so that equal tables tie.
        observed = log_odds_ratios(self.test.cells(self.study.calls[variants]), np.float32)
        summaries = np.empty((len(variants), ZERO_CELLS + 1))
        return summaries, self._finish(variants, floors, observed, acceleration, rule, summaries)

    def nominate(self, variants: Integers, floors: Floats) -> Candidates:
        if self.test.function is not None:
            return super().nominate(variants, floors)
        none = np.empty(0)
        return self._finish(variants, floors, none, none, MOMENTS_ONLY, np.empty((0, 0)))

    def _finish(
        self,
        variants: Integers,
        floors: Floats,
        observed: Floats,
        acceleration: Floats,
        rule: IntervalRule,
        summaries: Floats,
    ) -> Candidates:
        tallies, recipe = self._tally(variants)
        room = Candidates.room_for(len(variants) * len(floors))
        size = finish.summarise_and_nominate(
            *(tallies, recipe, observed.astype(float), acceleration, rule, summaries),
            *(variants, floors, finish.Workspace.of(recipe, self.n_replicates, floors), room),
        )
        return room.first(size)

    def _scores_and_estimates(self, variants: Integers, floors: Floats) -> tuple[Floats, Floats]:
        scores = self.scores(variants)
        return scores.copy(), scores

    def _statistics(self, variants: Integers, floors: Floats | None, want_scores: bool) -> Floats:
        if floors is None:
            floors = np.full(self.n_replicates, -np.inf)
        out = np.empty((len(variants), self.n_replicates))
        finish.fill_statistics(*self._tally(variants), floors, want_scores, out)
        return out

    def _tally(self, variants: Integers) -> tuple[Tallies, finish.Recipe]:
        study, test = self.study, self.test
        tallies = self._counters[study.inheritance[variants[0]]].tally(study.read(variants))
        recipe = finish.Recipe.of(test)
        if self.permuted:
            recipe = recipe._replace(
                coding=np.ascontiguousarray(recipe.coding[:, :: ploidy.HAPLOID]),
                pooled=test.cells(study.calls[variants]).sum(axis=1, dtype=np.int32),
            )
        return tallies, recipe
