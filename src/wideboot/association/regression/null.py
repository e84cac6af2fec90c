"""The model without any variant, which every variant is tested against."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.association.regression.fitting import Fit, fit_linear, fit_logistic
from wideboot.association.study import Study
from wideboot.errors import InputError, some_of
from wideboot.formats.phenotypes import CASE

_COLLINEAR = 1e-7  # of a covariate's spread that must be its own
_OVERDISPERSED = 1.1  # the residuals' variance, relative to what the model expects


@dataclass(frozen=True, eq=False)
class NullModel:
    """Arrays cover every subject of the input; dropped ones have no weight."""

    is_linear: bool
    trait: Floats
    offset: Floats
    analysed: Floats  # 1 or 0
    design: Floats  # orthogonal terms that span the intercept and the covariates
    redundant: list[str]  # covariates that are constant, or follow from earlier ones

    @classmethod
    def of(cls, study: Study) -> NullModel:
        adjustment, rows, is_linear = study.adjustment, study.analysed, study.trait is not None
        analysed = (study.status >= 0).astype(float)
        trait = (study.status == CASE) * 1.0 if study.trait is None else study.trait
        trait = np.where(analysed, trait, 0.0)
        terms = adjustment.terms(rows)
        basis, redundant = _orthogonalised(terms, len(rows))
        design = np.zeros((len(basis), len(analysed)))
        design[:, rows] = basis
        offset = np.zeros(len(analysed))
        if adjustment.offset is not None:
            offset[rows] = adjustment.offset[rows]
            if is_linear and adjustment.offset_is_standardised:
                (plain,) = fit_linear(design[None], trait, analysed[None], 0 * offset)
                offset *= np.sqrt(plain.dispersion)
        model = cls(is_linear, trait, offset, analysed, design, redundant)
        if not is_linear and (slope := model.misfit_offset_slope) is not None:
            raise InputError(
                f"--offset is not on the scale of the log odds: its fitted slope is {slope:.2g}, "
                "not 1, which would inflate every test; give it with --covar instead"
            )
        if not model.observed.converged:
            closeness = {
                name: abs(np.corrcoef(values, trait[rows])[0, 1])
                for name, values in terms.items()
                if name not in redundant
            }
            suspects = some_of(sorted(closeness, key=lambda name: -closeness[name])[:3])
            raise InputError(
                f"the model without variants leaves nothing to explain in {len(rows):,} subjects"
                + (f"; the covariates closest to the phenotype are {suspects}" if suspects else "")
                + (" (--covar-name chooses them)" if adjustment.covariates else "")
            )
        return model

    @cached_property
    def observed(self) -> Fit:
        return self._fit(self.design[None], self.analysed[None], np.zeros((1, len(self.design))))[0]

    @cached_property
    def misfit_offset_slope(self) -> float | None:
        """The slope that the data give the offset, if fixing it at 1 does real harm."""
        spread = self.offset[self.analysed > 0].std()
        if not spread:
            return None
        design, fixed = np.vstack([self.design, self.offset / spread]), self.observed
        free = replace(self, design=design, offset=0 * self.offset).observed
        squares = self.analysed @ (self.trait - fixed.mean) ** 2
        expected = free.dispersion * (self.analysed @ fixed.variance)
        slope, error = free.coefficients[-1], np.sqrt(free.dispersion * free.inverse[-1, -1])
        # An offset that the covariates span has no slope of its own.
        is_identified = free.converged and free.degrees < self.analysed.sum() - len(self.design)
        is_harmful = squares > _OVERDISPERSED * expected and abs(slope - spread) > 3 * error
        return float(slope / spread) if is_identified and is_harmful else None

    @cached_property
    def mean_leverage(self) -> float:
        """The share by which fitting its terms makes a logistic model understate the variance."""
        fit = self.observed
        variance = self.analysed * fit.variance
        leverage = variance * np.einsum("ti,ti->i", fit.inverse @ self.design, self.design)
        return float(variance @ leverage / variance.sum())

    def refit(self, counts: Integers, starts: Floats | None = None) -> tuple[Floats, list[Fit]]:
        """Some replicates' weights, and their fits."""
        weights = counts * self.analysed
        if starts is None:
            starts = np.tile(self._start, (len(counts), 1))
        return weights, self._fit(self.design[None], weights, starts)

    def fit_with(self, genotypes: Floats) -> list[tuple[float, float, bool]]:
        """Each variant's log odds ratio and its standard error, and whether they are Firth's."""
        designs = np.empty((len(genotypes), len(self.design) + 1, len(self.analysed)))
        designs[:, :-1], designs[:, -1] = self.design, genotypes
        weights, start, found = self.analysed[None], np.append(self._start, 0)[None], []
        fits = self._fit(designs, weights, start.repeat(len(designs), axis=0))
        for design, fit in zip(designs, fits, strict=True):
            # Separation that the covariates cause by themselves does not harm the variant's term.
            firth = not fit.converged or fit.inverse[-1, -1] > 1e4 or abs(fit.coefficients[-1]) > 20
            if firth:
                arguments = design[None], self.trait, weights, self.offset, start
                (fit,) = fit_logistic(*arguments, firth=True)
            found.append((fit.coefficients[-1], np.sqrt(fit.inverse[-1, -1]), firth))
        return found

    @property
    def _start(self) -> Floats:
        """A separated fit is no place to start from: it is already at infinity."""
        return self.observed.coefficients * (not self.observed.separated)

    def _fit(self, designs: Floats, weights: Floats, starts: Floats) -> list[Fit]:
        if self.is_linear:
            return fit_linear(designs, self.trait, weights, self.offset)
        return fit_logistic(designs, self.trait, weights, self.offset, starts)


def _orthogonalised(terms: dict[str, Floats], n_subjects: int) -> tuple[Floats, list[str]]:
    """Gram-Schmidt in the user's order, so that the covariates that add nothing can be named."""
    basis, redundant = np.ones((1, n_subjects)), []
    for name, values in terms.items():
        own = centred = values - values.mean()
        for _ in range(2):
            own = own - (basis @ own / n_subjects) @ basis
        if np.ptp(values) == 0 or own.std() <= _COLLINEAR * centred.std():
            redundant.append(name)
        else:
            basis = np.vstack([basis, own / own.std()])
    return basis, redundant
