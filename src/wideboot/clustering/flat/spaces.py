"""The items as a clusterer sees them: as points, or through their distances."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.clustering.chain import unfold
from wideboot.clustering.distances import Distance, matrix_distances
from wideboot.errors import InputError, some_of
from wideboot.jit import kernel

POINT_DISTANCES = ("euclidean", "correlation", "uncentered", "spearman")


def square_form(condensed: Floats, n_items: int) -> Floats:
    squares = np.empty((1, n_items, n_items))
    unfold(condensed[None], squares)
    return squares[0]


def square_among(square: Floats, items: Integers) -> Floats:
    out = np.empty((len(items), len(items)))
    _gather_square(square, items, out)
    return out


def condensed_among(square: Floats, items: Integers) -> Floats:
    out = np.empty(len(items) * (len(items) - 1) // 2)
    _gather_condensed(square, items, out)
    return out


class Pairwise:
    """Items known by a square matrix of distances."""

    def __init__(self, values: Floats, names: Sequence[str], distance: Distance) -> None:
        self._distances = matrix_distances(values, names, distance)
        self.layout = square_form(self._distances.observed(names), len(names))

    def under(self, counts: Integers) -> Floats | None:
        """The layout once the features have these counts; None if it is undefined."""
        condensed = self._distances.under(counts[None])[0]
        return square_form(condensed, len(self.layout)) if np.isfinite(condensed).all() else None

    def scatter(self, members: Integers) -> float:
        """The members' sum of squares about their centre, were the distances Euclidean."""
        return float(self.squares_to(members)[members].sum()) / (2 * len(members))

    def squares_to(self, members: Integers) -> Floats:
        """Each item's sum of squared distances to the members."""
        out = np.zeros(len(self.layout))
        _add_squared_rows(self.layout, members, out)
        return out


@dataclass(eq=False)
class Points:
    """Items as rows of coordinates. Scaled rows make Euclidean distance follow a correlation."""

    values: Floats  # [feature, item]
    names: Sequence[str]
    distance: Distance
    rotate: bool  # whether the clusterer sees distances only, so that fewer axes may serve

    @cached_property
    def layout(self) -> Floats:
        points = self._scaled(self.values.T)
        if (flat := np.flatnonzero(np.isnan(points[:, 0]))).size:
            culprits = some_of(self.names[item] for item in flat.tolist())
            raise InputError(f"cannot cluster {culprits}: it is constant, so it has no correlation")
        return self._narrowed(points)

    def under(self, counts: Integers) -> Floats | None:
        points = self._scaled(np.repeat(self.values, counts, axis=0).T)
        return None if np.isnan(points).any() else self._narrowed(points)

    def scatter(self, members: Integers) -> float:
        return float(self.layout[members].var(axis=0).sum()) * len(members)

    def squares_to(self, members: Integers) -> Floats:
        offsets = self.layout - self.layout[members].mean(axis=0)
        to_centre: Floats = np.vecdot(offsets, offsets)
        return len(members) * to_centre + float(to_centre[members].sum())

    def _scaled(self, points: Floats) -> Floats:
        if self.distance == "euclidean":
            return points
        if self.distance == "spearman":
            points = np.array([_ranks(row) for row in points])
        if self.distance != "uncentered":
            points = points - points[:, :1]  # so that a constant item becomes exactly zero
            points -= points.mean(axis=1, keepdims=True)
        lengths = np.linalg.norm(points, axis=1, keepdims=True)
        return points / np.where(lengths > 0, lengths, np.nan)

    def _narrowed(self, points: Floats) -> Floats:
        """n items span at most n axes, however many features they have."""
        if self.rotate and points.shape[1] > 2 * len(points):
            centred = points - points.mean(axis=0)
            variances, axes = np.linalg.eigh(centred @ centred.T)
            points = axes * np.sqrt(np.maximum(variances, 0))
        return np.ascontiguousarray(points)


def _ranks(values: Floats) -> Floats:
    _, codes, ties = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(ties) - ties / 2)[codes]


@kernel
def _add_squared_rows(square: Floats, rows: Integers, out: Floats) -> None:
    for row in rows:
        distances = square[row]
        for item in range(len(out)):
            out[item] += distances[item] * distances[item]


@kernel
def _gather_square(square: Floats, items: Integers, out: Floats) -> None:
    for a in range(len(items)):
        row = np.uintp(items[a])
        for b in range(len(items)):
            out[a, b] = square[row, np.uintp(items[b])]


@kernel
def _gather_condensed(square: Floats, items: Integers, out: Floats) -> None:
    at = 0
    for a in range(len(items)):
        row, later = np.uintp(items[a]), items[a + 1 :]
        for b in range(len(later)):
            out[np.uintp(at + b)] = square[row, np.uintp(later[b])]
        at += len(later)
