"""Score tests under every replicate, with the null model refitted in each.

The score is exact. The information is the observed one, rescaled by the replicate's total variance
and by its variance of the genotype; that assumes only that the covariates explain the same share of
a variant in every replicate, and costs one product whatever their number.
"""

from typing import Any

import numpy as np

from wideboot.arrays import Floats, Integers, as_slice, batches
from wideboot.association.leaders import NOBODY, best_first
from wideboot.association.model import Scanner
from wideboot.association.regression import exact, genotypes, statistics
from wideboot.association.regression.null import NullModel
from wideboot.association.study import Study
from wideboot.execution import Runtime
from wideboot.jit import kernel
from wideboot.sums.copy_sums import TiledWeights
from wideboot.sums.tallies import Engine

EXACT_PLACES, SPARE_PLACES = 100, 10  # the head of each top list is put in exact order
_TASK_SUBJECTS = 100_000  # replicates x subjects in one task of fits
_PROMPT_CELLS = (2e10, 5e9)  # of hard calls, and of dosages


class RegressionScanner(Scanner):
    def __init__(
        self,
        study: Study,
        null: NullModel,
        sums: Floats,
        calibration: statistics.Calibration,
        engine: Engine,
        counts: Integers,
        runtime: Runtime,
    ) -> None:
        """`sums` are those that `exact.score_variants` found for the observed data."""
        self.study, self.null, self._sums, self._calibration = study, null, sums, calibration
        self._counts, has_dosages = counts, study.genotypes.has_dosages
        self.n_replicates, n_subjects = counts.shape
        self.bytes_per_replicate = 64 if has_dosages else 32
        self.bytes_per_variant = (14 if has_dosages else 2) * n_subjects
        self.prompt_variants = max(64, int(_PROMPT_CELLS[has_dosages] / counts.size))
        if has_dosages:
            self._residuals = np.empty((n_subjects, len(counts)))
            self._weights = counts.T * null.analysed[:, None]
            self._sizes = self._weights.sum(axis=0)
        else:
            self._tiled = TiledWeights(*counts.shape)
            self._counter = engine.prepare(counts, np.where(null.analysed, 0, -1), 1)
        self._coefficients = np.empty((len(counts), len(null.design)))
        facts = np.concatenate(self._map(self._refit, runtime, "Null fits")).T.copy()
        self._scale, self._variance, self._dispersion, self._degrees, self._separated = facts

    def evaluate(self, variants: Integers, floors: Floats | None) -> tuple[Floats, Floats]:
        means = self._sums[exact.MEAN, variants]
        if self.study.genotypes.has_dosages:
            dosages = genotypes.read_dosages(self.study, variants)
            score, spread = genotypes.dosage_sums(
                dosages, means, self._residuals, self._weights, self._sizes
            )
        else:
            codes = genotypes.read_codes(self.study, variants)
            score = self._tiled.centred_sums(codes, means)
            spread = genotypes.call_spreads(codes, means, self._counter)
        observed = self._sums[:, variants]
        with np.errstate(invalid="ignore"):
            unexplained = observed[exact.INFORMATION] / observed[exact.SPREAD]
        _rescale(unexplained, self._scale, self._variance, score, spread)
        self._finish(variants, slice(None), score, spread)
        return score, spread

    def reorder_leaders(self, lists: Integers, runtime: Runtime) -> Integers:
        def reorder(batch: range) -> None:
            heads = lists[as_slice(batch), : EXACT_PLACES + SPARE_PLACES]
            variants = np.unique(heads[heads != NOBODY])  # the lists share many, so read them once
            dosages = genotypes.read_dosages(self.study, variants)
            scores, rows = np.empty(heads.shape), np.searchsorted(variants, heads)
            listed = heads[:, 0] != NOBODY
            for at, fit in enumerate(self._stored_fits(batch)):
                if listed[at]:
                    scores[at] = self._exact_scores(heads[at], batch[at], dosages[rows[at]], fit)
            heads[listed] = best_first(np.nan_to_num(scores[listed], nan=-np.inf), heads[listed])

        self._map(reorder, runtime, "Exact leaders", len(lists))
        return lists

    def exact_scores(self, variants: Integers, replicate: int) -> Floats:
        (fit,) = self._stored_fits(range(replicate, replicate + 1))
        dosages = genotypes.read_dosages(self.study, variants)
        return self._exact_scores(variants, replicate, dosages, fit)

    def _stored_fits(self, batch: range) -> list[exact.Weighted]:
        own = as_slice(batch)
        weights, fits = self.null.refit(self._counts[own], self._coefficients[own])
        return [exact.Weighted.of(self.null, *each) for each in zip(weights, fits, strict=True)]

    def _exact_scores(
        self, variants: Integers, replicate: int, dosages: Integers, weighted: exact.Weighted
    ) -> Floats:
        found = np.empty((len(variants), exact.SADDLEPOINT + 1))
        exact.score_variants(dosages, weighted, found)
        score, information = (
            found[:, [column]].copy() for column in (exact.SCORE, exact.INFORMATION)
        )
        self._finish(variants, slice(replicate, replicate + 1), score, information)
        return score[:, 0]

    @property
    def findings(self) -> dict[str, Any]:
        return {
            "failed_null_fits": int(np.isnan(self._variance).sum()),
            "separated_null_fits": int(self._separated.sum()),
        }

    def _map(
        self, compute: Any, runtime: Runtime, label: str, size: int | None = None
    ) -> list[Any]:
        each = _TASK_SUBJECTS // self._counts.shape[1]
        tasks = list(batches(range(size or self.n_replicates), min(each, 32)))
        return list(runtime.map(compute, tasks, total=len(tasks), label=label))

    def _refit(self, batch: range) -> Floats:
        """Store these replicates' weighted residuals, and return a row of facts about each."""
        null, columns, facts = self.null, [], []
        observed_variance = null.analysed @ null.observed.variance / null.analysed.sum()
        refitted = null.refit(self._counts[as_slice(batch)])
        for replicate, weights, fit in zip(batch, *refitted, strict=True):
            self._coefficients[replicate] = fit.coefficients
            residuals = weights * (null.trait - fit.mean) * fit.converged
            column, scale = genotypes.whole_numbers(residuals, self.study.genotypes.has_dosages)
            size = max(float(weights.sum()), 1)
            variance = (
                weights @ fit.variance / size / observed_variance if fit.converged else np.nan
            )
            columns.append(column)
            facts.append((scale, variance, fit.dispersion, fit.degrees, fit.separated))
        if self.study.genotypes.has_dosages:
            self._residuals[:, as_slice(batch)] = np.transpose(columns)
        else:
            self._tiled.fill(batch, np.array(columns))
        return np.array(facts)

    def _finish(self, variants: Integers, replicates: slice, score: Floats, other: Floats) -> None:
        calibration = self._calibration.of(variants)
        scalars = self._dispersion[replicates], self._degrees[replicates]
        statistics.finish(self.null.is_linear, calibration, *scalars, score, other)


@kernel
def _rescale(
    unexplained: Floats, scale: Floats, variance: Floats, score: Floats, spread: Floats
) -> None:
    """Undo the weights' scale in `score`, and turn `spread` into the information."""
    for variant in range(len(score)):
        for at in range(len(scale)):
            spread[variant, at] *= unexplained[variant] * variance[at]
            score[variant, at] /= scale[at]
