"""Least squares for many responses on one design, which need not have full rank."""

from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Flags, Floats, Integers

_TOLERANCE = 1e-9  # for ranks, leverages of 1, and contrasts that the design cannot estimate
_EXACT_FIT = 1e-26  # squares this small beside the response's own are rounding


@dataclass(frozen=True, eq=False)
class Projection:
    """What a design does to any response that was observed in the same rows.

    Rows that were not observed are rows of zeros here, so all responses keep one shape.
    """

    present: Flags
    basis: Floats  # [row, rank]: orthonormal, and spanning the design's columns
    loadings: Floats  # [contrast, rank]: NaN for a contrast that cannot be estimated
    operator: Floats  # [contrast, row]: estimates are this times the response
    slack: Floats  # [row]: one minus the leverage; 0 if the row leaves no residual

    @classmethod
    def of(cls, design: Floats, contrasts: Floats, present: Flags | None = None) -> Projection:
        if present is None:
            present = np.ones(len(design), bool)
        design = design * present[:, None]
        lengths = np.linalg.norm(design, axis=0)  # a column's unit must not decide the rank
        lengths[lengths == 0] = 1.0
        left, singular, right = np.linalg.svd(design / lengths, full_matrices=False)
        rank = int((singular > _TOLERANCE).sum())
        basis, right, scaled = left[:, :rank] * present[:, None], right[:rank], contrasts / lengths
        inside = scaled @ right.T
        loadings = inside / singular[:rank]
        loadings[_escapes(scaled, inside @ right)] = np.nan
        slack = present - np.square(basis).sum(axis=1)
        slack[slack < _TOLERANCE] = 0.0
        operator = loadings @ basis.T if rank else np.full((len(contrasts), len(design)), np.nan)
        return cls(present, basis, loadings, operator, slack)

    @property
    def estimable(self) -> Flags:
        return ~np.isnan(self.operator[:, 0])

    @property
    def degrees_of_freedom(self) -> int:
        return int(self.present.sum()) - self.basis.shape[1]

    @property
    def unit_errors(self) -> Floats:
        """Each contrast's standard error if the errors have variance 1."""
        return np.linalg.norm(self.operator, axis=1)

    def residuals(self, responses: Floats) -> Floats:
        """Of responses whose last axis is the rows."""
        flat = responses.reshape(-1, len(self.basis))
        return ((flat - flat @ self.basis @ self.basis.T) * self.present).reshape(responses.shape)

    def residual_basis(self) -> Floats:
        """`[row, degree of freedom]`: orthonormal, and spanning every possible residual."""
        complete = np.linalg.qr(self.basis[self.present], mode="complete").Q
        basis = np.zeros((len(self.present), self.degrees_of_freedom))
        basis[self.present] = complete[:, self.basis.shape[1] :]
        return basis

    def equalised(self, residuals: Floats) -> Floats:
        """Residuals with the variance of the errors: leverage shrinks each by a known factor."""
        return residuals / np.sqrt(np.where(self.slack > 0, self.slack, np.inf))

    def refitted(self, weights: Floats) -> tuple[Floats, Floats]:
        """For each row of weights: the inverse of the basis's weighted Gram matrix, and loadings.

        The loadings are NaN for contrasts that the rows with any weight cannot estimate.
        """
        values, vectors = np.linalg.eigh((self.basis.T * weights[:, None]) @ self.basis)
        kept = values > _TOLERANCE
        transposed = vectors.swapaxes(1, 2)
        inverse = (vectors / np.where(kept, values, np.inf)[:, None]) @ transposed
        loadings = self.loadings @ inverse
        reached = self.loadings @ (vectors * kept[:, None]) @ transposed
        loadings[_escapes(self.loadings, reached)] = np.nan
        return inverse, loadings


def _escapes(vectors: Floats, projected: Floats) -> Flags:
    outside = np.square(vectors - projected).sum(axis=-1)
    return outside > _TOLERANCE**1.5 * np.square(vectors).sum(axis=-1)


class Fit:
    """Every response fitted on the rows where it is not NaN."""

    def __init__(self, design: Floats, responses: Floats, contrasts: Floats) -> None:
        """`responses` are `[response, row]`, and `contrasts` are `[contrast, column]`."""
        self.design, self.contrasts = design, contrasts
        self.complete = Projection.of(design, contrasts)
        self.present = ~np.isnan(responses)
        packed = np.ascontiguousarray(np.packbits(self.present, axis=1))
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        self.pattern = np.unique(keys, return_inverse=True)[1]  # of each response's missing rows
        self.estimates = np.empty((len(contrasts), len(responses)))
        self.residuals = np.empty(responses.shape)  # 0 where a value is missing
        self.equalised = np.empty(responses.shape)  # see `Projection.equalised`
        self.informative = np.empty(responses.shape, bool)  # where there can be a residual
        self.degrees_of_freedom = np.empty(len(responses), int)
        for members in self.by_pattern(np.arange(len(responses))):
            projection = self.projection(members[0])
            values = np.where(projection.present, responses[members], 0.0)
            residuals = projection.residuals(values)
            estimates, rounding = (
                projection.operator @ values.T,
                _EXACT_FIT * squared_length(values),
            )
            residuals[squared_length(residuals) <= rounding] = 0.0
            estimates[estimates**2 <= np.outer(projection.unit_errors**2, rounding)] = 0.0
            self.estimates[:, members] = estimates
            self.residuals[members] = residuals
            self.equalised[members] = projection.equalised(residuals)
            self.informative[members] = projection.slack > 0
            self.degrees_of_freedom[members] = projection.degrees_of_freedom
        divisors = np.where(self.degrees_of_freedom > 0, self.degrees_of_freedom, np.nan)
        self.variances = squared_length(self.residuals) / divisors

    def projection(self, response: int) -> Projection:
        if self.present[response].all():
            return self.complete
        return Projection.of(self.design, self.contrasts, self.present[response])

    def by_pattern(self, responses: Integers) -> list[Integers]:
        """These responses in sets that lack the same rows."""
        ordered = responses[np.argsort(self.pattern[responses], kind="stable")]
        return np.split(ordered, np.flatnonzero(np.diff(self.pattern[ordered])) + 1)


def squared_length(values: Floats) -> Floats:
    """Along the last axis."""
    return np.vecdot(values, values)
