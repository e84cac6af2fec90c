"""Logistic and linear score tests of the observed data, with full fits of the hits."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import stdtr

from wideboot.arrays import Floats, Integers
from wideboot.association.model import Model, Observed, Scanner, chi_square_of, log_p_of
from wideboot.association.regression import exact, statistics
from wideboot.association.regression.fitting import SEPARATED
from wideboot.association.regression.genotypes import read_dosages
from wideboot.association.regression.heavy_tails import Residuals, binned_genotypes
from wideboot.association.regression.null import NullModel
from wideboot.association.regression.scanner import SPARE_PLACES, RegressionScanner
from wideboot.association.study import Study
from wideboot.association.sweep import Sweep
from wideboot.execution import Runtime
from wideboot.formats.chromosomes import Inheritance
from wideboot.sums.tallies import Engine

_TASK_CELLS = 1 << 22  # subjects x variants
_FITS_PER_TASK, _FITTED_CELLS = 32, 1 << 18  # the latter of their designs


class RegressionModel(Model):
    spare_places = SPARE_PLACES

    def __init__(self, study: Study, engine: Engine, saddlepoint: bool, runtime: Runtime) -> None:
        self.study, self.engine, self.null = study, engine, NullModel.of(study)
        is_linear = self.null.is_linear
        self.name, self.effect = ("linear", "beta") if is_linear else ("logistic", "odds_ratio")
        self._residuals = None
        if saddlepoint and is_linear:
            residuals = (self.null.trait - self.null.observed.mean)[study.analysed]
            self._residuals = Residuals.unless_normal(residuals)
        self._is_guarded = saddlepoint and (not is_linear or self._residuals is not None)
        self._sums = self._score_all(runtime)
        self._calibration, self.observed = self._calibrate()

    def scanner(self, counts: Integers, runtime: Runtime) -> Scanner:
        return RegressionScanner(
            self.study, self.null, self._sums, self._calibration, self.engine, counts, runtime
        )

    def acceleration(self, variants: Integers) -> Floats:
        return self._sums[exact.ACCELERATION, variants]

    def fit_hits(self, hits: Integers, runtime: Runtime) -> None:
        observed, null = self.observed, self.null
        if null.is_linear:  # one step is already exact
            return

        def fit(variants: Integers) -> list[tuple[float, float, bool]]:
            genotypes = np.empty((len(variants), len(null.analysed)))
            for dosages, genotype in zip(
                read_dosages(self.study, variants), genotypes, strict=True
            ):
                exact.centre(dosages, null.analysed, genotype)
            return null.fit_with(genotypes)

        effect, error = observed.effect.copy(), observed.standard_error.copy()
        kind = np.full(len(effect), "score")
        size = min(_FITS_PER_TASK, _FITTED_CELLS // null.design.size)
        blocks = self.study.blocks(hits[~np.isnan(observed.score[hits])], size)
        parts = runtime.map(fit, blocks, total=len(blocks), label="Fitting hits")
        for block, part in zip(blocks, parts, strict=True):
            fitted = np.transpose(part)
            effect[block], error[block] = fitted[:2] * self._calibration.per_allele[block]
            kind[block] = np.where(fitted[2], "firth", "full")
        # Replicates use the one-step estimate. It and the full fit each move with the score at the
        # rate of their own variance, so this converts one's deviations to the other's.
        scale = np.where(kind == "full", (error / observed.standard_error) ** 2, 1.0)
        columns = {"fit": kind, "boot_scale": scale}
        self.observed = replace(observed, effect=effect, standard_error=error, columns=columns)

    @property
    def findings(self) -> dict[str, Any]:
        fitted, null = self.observed.columns.get("fit", np.array([])), self.null
        separated = null.observed.variance[self.study.analysed] < SEPARATED
        return {
            "covariate_terms": len(null.design) - 1,
            "redundant_covariates": null.redundant,
            "separated_subjects": int(separated.sum()),
            "saddlepoint": self._is_guarded,
            "saddlepoint_variants": int((~np.isnan(self._sums[exact.SADDLEPOINT])).sum()),
            "firth_fits": int((fitted == "firth").sum()),
            "misfit_offset_slope": null.misfit_offset_slope,
            **({} if null.is_linear else {"leverage": null.mean_leverage}),
        }

    def _score_all(self, runtime: Runtime) -> Floats:
        study = self.study
        weighted = exact.Weighted.of(self.null, self.null.analysed, self.null.observed)
        is_guarded, residuals = self._is_guarded and not self.null.is_linear, self._residuals
        dispersion = self.null.observed.dispersion

        def score(variants: Integers) -> tuple[Floats]:
            found = np.empty((len(variants), exact.SADDLEPOINT + 1))
            dosages = read_dosages(study, variants)
            coefficients = exact.score_variants(dosages, weighted, found)
            exact.add_skewness(dosages, weighted, coefficients, is_guarded, found)
            if residuals is not None:
                z = found[:, exact.SCORE] / np.sqrt(found[:, exact.INFORMATION] * dispersion)
                if len(rows := np.flatnonzero(np.abs(z) > 2)):
                    binned = [_binned(dosages[row], coefficients[row], weighted) for row in rows]
                    found[rows, exact.SADDLEPOINT] = residuals.log_p(np.array(binned), z[rows])
            return (found,)

        sums = np.empty((exact.SADDLEPOINT + 1, study.n_variants))
        blocks_of = partial(study.blocks, size=_TASK_CELLS // len(study.status))
        Sweep(runtime, "scores", study.rows, sums.T).run(score, blocks_of, "Score tests")
        return sums

    def _calibrate(self) -> tuple[statistics.Calibration, Observed]:
        sums, fit, is_linear = self._sums, self.null.observed, self.null.is_linear
        information, saddlepoint = sums[exact.INFORMATION], sums[exact.SADDLEPOINT]
        statistic = sums[exact.SCORE] ** 2 / (information * fit.dispersion)
        lean = np.nan_to_num(sums[exact.THIRD] / information)
        if is_linear:
            lean *= self._residuals.skewness / np.sqrt(fit.dispersion) if self._residuals else 0
        per_allele = np.where(self.study.inheritance >= Inheritance.Y, 2.0, 1.0)
        calibration = statistics.Calibration(lean, self._is_guarded, np.ones(len(lean)), per_allele)
        rough, effect = sums[[exact.SCORE, exact.INFORMATION]].reshape(2, -1, 1)
        scalars = np.array([fit.dispersion]), np.array([fit.degrees])
        statistics.finish(is_linear, calibration, *scalars, rough, effect)
        rough, effect = rough[:, 0], effect[:, 0]

        with np.errstate(divide="ignore", invalid="ignore"):
            if is_linear:
                left = np.maximum(fit.degrees - statistic, 0) / (fit.degrees - 1)
                error = np.sqrt(fit.dispersion * left / information)
                log_p = np.log(2 * stdtr(fit.degrees - 1, -np.sqrt(statistic / left)))
                log_p = np.where(log_p < -690, log_p_of(rough), log_p)
                log_p = np.where(np.isnan(saddlepoint), log_p, np.maximum(saddlepoint, log_p))
            else:
                # The information of the Poisson model at its fitted mean.
                error = np.exp(-effect * lean / per_allele / 2) / np.sqrt(information)
                normal = log_p_of(statistic)
                # The guard stands in where the saddlepoint was needed but does not exist.
                fallback = np.where(statistic - rough > 1, log_p_of(rough), normal)
                log_p = np.where(np.isnan(saddlepoint), fallback, np.maximum(saddlepoint, normal))
            # The counterpart of a linear model's n - k, and of Mantel and Haenszel's n - 1.
            deflation = 1 - self.null.mean_leverage if self._is_guarded and not is_linear else 1.0
            score = chi_square_of(log_p) * deflation
            log_p = log_p_of(score) if deflation < 1 else log_p
            stretch = np.where(rough > 4, score / rough, deflation)
        return calibration._replace(stretch=stretch), Observed(
            n=sums[exact.CALLED].astype(np.int32),
            frequency=np.where(sums[exact.CALLED] > 0, sums[exact.MEAN] / 2, np.nan),
            statistic=statistic,
            score=score,
            log_p=log_p,
            effect=effect,
            standard_error=error * per_allele,
            baseline=effect,
        )


def _binned(dosages: Integers, coefficients: Floats, fit: exact.Weighted) -> Floats:
    """What the covariates leave of one variant."""
    genotype = np.empty(len(fit.analysed))
    exact.centre(dosages, fit.analysed, genotype)
    return binned_genotypes((genotype - coefficients @ fit.design)[fit.analysed > 0])
