"""Subset rules: from means and covariances to a cluster for each selected variable."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, fields
from numbers import Real
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from wideboot.arrays import Flags, Floats, Integers, as_slice, batches
from wideboot.clustering.flat.matching import ABSENT, MAX_CLUSTERS, by_size
from wideboot.clustering.flat.pam import nearest_medoid, pam
from wideboot.clustering.subsets.covariance import Covariance, unit_rows
from wideboot.clustering.subsets.sampling import Estimates
from wideboot.errors import InputError, check_choice, check_count
from wideboot.execution import Runtime

DISTANCES = ("correlation", "abscor", "uncentered", "euclidean")
_BLOCK_CELLS, _CACHED_CELLS = 1 << 21, 1 << 16


def check_finite(name: str, value: object) -> None:
    if value is not None and not (isinstance(value, Real) and math.isfinite(value)):
        raise InputError(f"{name} must be a finite number; got {value!r}")


class Selection(NamedTuple):
    variables: Integers  # ascending
    labels: Integers  # from 0
    medoids: Integers | None = None  # by label


class Rule(ABC):
    @abstractmethod
    def apply(self, estimates: Estimates, observed: Selection | None = None) -> Selection:
        """To the data or, given what the data selected, to a replicate."""

    @property
    def relabels(self) -> bool:
        """Whether a replicate's labels must be matched to the observed ones."""
        return True


@dataclass(frozen=True)
class Custom(Rule):
    function: Callable[[Floats, Covariance], ArrayLike]

    def apply(self, estimates: Estimates, observed: Selection | None = None) -> Selection:
        labels = np.asarray(self.function(estimates.means.copy(), estimates.covariance))
        is_valid = labels.shape == estimates.means.shape and labels.dtype.kind in "biuf"
        if not (is_valid and ((labels >= 0) & (labels <= MAX_CLUSTERS) & (labels % 1 == 0)).all()):
            raise InputError(
                f"the rule must give each of {len(estimates.means):,} variables True or False, "
                f"or a cluster from 1 to {MAX_CLUSTERS:,} or 0 for none"
            )
        variables = np.flatnonzero(labels)
        return Selection(variables, labels[variables].astype(np.intp) - 1)


@dataclass(frozen=True, kw_only=True)
class Thresholds:
    """The settings of the built-in rule; `wideboot.subset` describes them."""

    min_mean: float | None = None
    min_abs_mean: float | None = None
    sd_quantile: float | None = None
    min_variance: float | None = None
    min_correlation: float | None = None
    k: int = 1
    distance: str = "correlation"
    medoids: str = "refit"
    max_distance: float | None = None
    min_silhouette: float | None = None

    def __post_init__(self) -> None:
        check_count("k", self.k, most=MAX_CLUSTERS)
        check_choice("distance", self.distance, DISTANCES)
        check_choice("medoids", self.medoids, ("refit", "fixed"))
        for field in fields(self):
            if field.default is None:
                check_finite(field.name, getattr(self, field.name))
        if self.min_mean is not None and self.min_abs_mean is not None:
            raise InputError("choose one of --min-mean and --min-abs-mean")
        if self.min_abs_mean is not None and self.min_abs_mean < 0:
            raise InputError(f"--min-abs-mean cannot be negative; got {self.min_abs_mean:g}")
        if self.sd_quantile is not None and (self.cut is None or not 0.5 <= self.sd_quantile < 1):
            raise InputError("--sd-quantile needs a threshold on means, and a value from 0.5 to 1")
        if self.min_silhouette is not None and self.k < 2:
            raise InputError("--min-silhouette needs -k of at least 2")

    @property
    def cut(self) -> float | None:
        return self.min_abs_mean if self.min_mean is None else self.min_mean

    def effects(self, means: Floats) -> Floats:
        """What the threshold on means applies to."""
        return abs(means) if self.min_mean is None else means


@dataclass(frozen=True)
class ScreenAndCluster(Rule):
    """Screen, cluster the survivors by PAM, and screen again."""

    settings: Thresholds
    sd_ratio: float  # of an SD that divides by n, to one that divides by the degrees of freedom
    runtime: Runtime

    @property
    def relabels(self) -> bool:
        return self.settings.medoids == "refit"

    def apply(self, estimates: Estimates, observed: Selection | None = None) -> Selection:
        settings, kept = self.settings, self._screen(estimates)
        if not len(kept) or (settings.k == 1 and settings.max_distance is None):
            return Selection(kept, np.zeros(len(kept), np.intp))
        points = self._points(estimates, kept)
        if observed is None or observed.medoids is None or self.relabels:
            if observed is None and len(kept) < settings.k:
                raise InputError(f"k = {settings.k} is above the number selected, {len(kept):,}")
            labels, medoids = self._pam(points, kept)
            to_medoids = self._distances(points, self._points(estimates, medoids))
        else:
            medoids = observed.medoids
            to_medoids = self._distances(points, self._points(estimates, medoids))
            labels = to_medoids.argmin(axis=1)
        stays = np.ones(len(kept), bool)
        if settings.max_distance is not None:
            stays &= to_medoids.min(axis=1) <= settings.max_distance
        if settings.min_silhouette is not None:
            stays &= self._silhouettes(points, labels) >= settings.min_silhouette
        return Selection(kept[stays], labels[stays], medoids)

    def _screen(self, estimates: Estimates) -> Integers:
        """Means go first, so that covariances are needed for the few survivors only."""
        settings, (means, covariance) = self.settings, estimates
        cut = -np.inf if settings.cut is None else settings.cut
        kept = np.flatnonzero(settings.effects(means) > cut)
        if settings.sd_quantile is not None:
            margins = ndtri(settings.sd_quantile) * np.sqrt(covariance.diagonal(kept))
            kept = kept[settings.effects(means[kept]) > cut + margins]
        if settings.min_variance is not None:
            kept = kept[covariance.diagonal(kept) > settings.min_variance]
        if settings.min_correlation is not None and len(kept):
            kept = kept[self._has_partner(covariance.factor(kept), settings.min_correlation)]
        return kept

    def _has_partner(self, factor: Floats, least: float) -> Flags:
        directions, found = unit_rows(factor), []
        for rows in _blocks(len(factor)):
            block = directions[rows] @ directions.T
            block = abs(block) if self.settings.distance == "abscor" else block
            np.fill_diagonal(block[:, rows], -np.inf)
            found.append(block.max(axis=1) > least)
        return np.concatenate(found)

    def _points(self, estimates: Estimates, variables: Integers) -> Floats:
        rows = estimates.covariance.factor(variables)
        if self.settings.distance in ("uncentered", "euclidean"):  # these need second moments
            means = np.nan_to_num(estimates.means[variables])
            rows = np.column_stack([rows * self.sd_ratio, means])
        return rows if self.settings.distance == "euclidean" else unit_rows(rows)

    def _distances(self, points: Floats, others: Floats) -> Floats:
        products = points @ others.T
        if self.settings.distance == "euclidean":
            squares = np.vecdot(points, points)[:, None] + np.vecdot(others, others)
            return np.sqrt(np.maximum(squares - 2 * products, 0))
        if self.settings.distance == "abscor":
            np.abs(products, out=products)
        return np.subtract(1, np.minimum(products, 1, out=products), out=products)

    def _pam(self, points: Floats, variables: Integers) -> tuple[Integers, Integers]:
        """Labels from the largest cluster down, and the medoids in that order."""
        size = len(points)
        self.runtime.require(8 * size**2, f"clustering {size:,} variables")
        square, others = np.empty((size, size)), np.asfortranarray(points)
        for rows in _blocks(size, _CACHED_CELLS):
            square[rows] = self._distances(points[rows], others)
        np.fill_diagonal(square, 0)
        medoids = pam(square, min(self.settings.k, len(points)))
        labels = by_size(nearest_medoid(square, medoids))
        return labels, variables[medoids[np.argsort(labels[medoids])]]

    def _silhouettes(self, points: Floats, labels: Integers) -> Floats:
        """As in R, 0 for a variable that is alone in its cluster, or has no other cluster."""
        members = labels[:, None] == np.unique(labels)
        sizes = members.sum(axis=0)
        if len(sizes) < 2:
            return np.zeros(len(points))
        blocks = (self._distances(points[rows], points) @ members for rows in _blocks(len(points)))
        sums, n_peers = np.vstack(list(blocks)), members @ sizes - 1
        within = sums[members] / np.maximum(n_peers, 1)
        between = np.where(members, np.inf, sums / sizes).min(axis=1)
        widths = (between - within) / np.maximum(np.maximum(within, between), np.finfo(float).tiny)
        return np.where(n_peers > 0, widths, 0)


def _blocks(n_rows: int, cells: int = _BLOCK_CELLS) -> list[slice]:
    return [as_slice(rows) for rows in batches(range(n_rows), cells // n_rows)]


def as_labels(selection: Selection, n_variables: int) -> Integers:
    labels = np.full(n_variables, ABSENT)
    labels[selection.variables] = selection.labels
    return labels
