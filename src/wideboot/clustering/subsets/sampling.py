"""The means and covariances of the data and of each replicate.

With two groups, "mean" is the second group's less the first's, and covariances are pooled within
groups. A mean uses the values present. In covariances, a missing value is at its group's mean.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers
from wideboot.clustering.subsets.covariance import Covariance
from wideboot.resampling import Replicates
from wideboot.resampling.draws import normals

_ROUNDING = 1e-12  # a deviation this small beside its value is zero


class Estimates(NamedTuple):
    means: Floats
    covariance: Covariance


@dataclass(frozen=True, eq=False)
class Group:
    """Matrices are `[variable, member]`."""

    members: Integers
    sign: int
    means: Floats
    residuals: Floats  # 0 where missing
    present: Flags
    sizes: Integers

    @classmethod
    def of(cls, values: Floats, members: Integers, sign: int) -> Group:
        own = values.take(members, axis=1)
        present = ~np.isnan(own)
        sizes = present.sum(axis=1)
        means = np.nansum(own, axis=1) / sizes
        return cls(members, sign, means, _deviations(own, means, present), present, sizes)

    @property
    def variances(self) -> Floats:
        return np.vecdot(self.residuals, self.residuals) / (self.sizes - 1)


def _deviations(values: Floats, means: Floats, present: Flags) -> Floats:
    deviations = values - means[:, None]
    return np.where(present & (abs(deviations) > _ROUNDING * abs(means)[:, None]), deviations, 0)


class Sampling(ABC):
    def __init__(self, groups: Sequence[Group]) -> None:
        self.groups = groups
        self.means = np.sum([group.sign * group.means for group in groups], axis=0)
        degrees = np.sum([group.sizes - 1 for group in groups], axis=0)
        self.factor = np.hstack([group.residuals for group in groups]) / np.sqrt(degrees)[:, None]

    @property
    def observed(self) -> Estimates:
        return Estimates(self.means, Covariance(self.factor.__getitem__, len(self.means)))

    @property
    def standard_errors(self) -> Floats:
        return np.sqrt(np.sum([group.variances / group.sizes for group in self.groups], axis=0))

    @abstractmethod
    def draw(self, batch: range) -> Iterator[Estimates]: ...


class Parametric(Sampling):
    """Samples of the same size from a normal distribution with each group's estimates.

    Normal mixtures of the centred samples have exactly the estimated covariance, singular as it
    is. A normal sample's mean and covariance are independent, so each has its own deviates.
    """

    def __init__(self, groups: Sequence[Group], seed: int) -> None:
        super().__init__(groups)
        self._seed = seed
        scaled = [g.residuals / np.sqrt(g.sizes * (g.sizes - 1))[:, None] for g in groups]
        self._of_means = np.hstack(scaled)

    def draw(self, batch: range) -> Iterator[Estimates]:
        means = normals(self._seed, "means", batch, self.factor.shape[1]) @ self._of_means.T
        means += self.means
        for replicate, own in zip(batch, means, strict=True):
            factor_of = partial(self._factor, self._mixing(replicate))
            yield Estimates(own, Covariance(factor_of, len(own)))

    def _mixing(self, replicate: int) -> Floats:
        n_samples = self.factor.shape[1]
        mixing, at = np.zeros((n_samples, n_samples - len(self.groups))), 0
        for number, group in enumerate(self.groups):
            size, only = len(group.members), range(replicate, replicate + 1)
            deviates = normals(self._seed, f"covariance {number}", only, size * (size - 1))
            block = mixing[at : at + size, at - number : at - number + size - 1]
            block[:] = deviates.reshape(block.shape) / np.sqrt(size - 1)
            at += size
        return mixing

    def _factor(self, mixing: Floats, variables: Integers) -> Floats:
        return self.factor[variables] @ mixing


class Nonparametric(Sampling):
    """The samples, weighted by counts. A variable with no value drawn has no mean."""

    def __init__(self, groups: Sequence[Group], replicates: Replicates) -> None:
        super().__init__(groups)
        self._replicates = replicates
        self._gaps = [np.flatnonzero(~group.present.all(axis=1)) for group in groups]

    def draw(self, batch: range) -> Iterator[Estimates]:
        counts = self._replicates.counts(batch).astype(float)
        shifts = []
        for group, gaps in zip(self.groups, self._gaps, strict=True):
            weights = counts[:, group.members]
            sums, sizes = weights @ group.residuals.T, weights @ group.present[gaps].T
            shift = sums / _or_nan(weights.sum(axis=1, keepdims=True))
            shift[:, gaps] = sums[:, gaps] / _or_nan(sizes)
            shifts.append(shift)
        for row, drawn in enumerate(counts):
            own = [shift[row] for shift in shifts]
            means = self.means + sum(
                g.sign * each for g, each in zip(self.groups, own, strict=True)
            )
            yield Estimates(means, Covariance(partial(self._factor, drawn, own), len(means)))

    def _factor(self, counts: Floats, shifts: Sequence[Floats], variables: Integers) -> Floats:
        blocks, degrees = [], np.zeros(len(variables))
        for group, shift in zip(self.groups, shifts, strict=True):
            weights = counts[group.members]
            drawn = np.flatnonzero(weights)
            present = group.present[variables][:, drawn]
            deviations = _deviations(
                group.residuals[variables][:, drawn], shift[variables], present
            )
            blocks.append(deviations * np.sqrt(weights[drawn]))
            degrees += present @ weights[drawn] - 1
        return np.hstack(blocks) / np.sqrt(np.maximum(degrees, 1))[:, None]


def _or_nan(sizes: Floats) -> Floats:
    return np.where(sizes > 0, sizes, np.nan)
