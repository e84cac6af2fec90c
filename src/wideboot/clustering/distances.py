"""Distances between the items of a matrix, under any counts of its observations."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations, compress
from typing import Any

import numpy as np

from wideboot.arrays import Flags, Floats, Integers
from wideboot.errors import InputError, check_choice, some_of
from wideboot.sums.pair_blocks import PRODUCT
from wideboot.sums.pair_distances import FORMULAS, PairDistances
from wideboot.sums.rank_distances import RankDistances

DISTANCES = (*FORMULAS, "spearman")
_NEED_VARIATION = ("correlation", "abscor", "spearman")
_MAX_DISTANCE = 1e140  # some linkages sum the squares of distances

# A name; `f(u, v)` on two items; or `f(items)` on a row per item, as SciPy's `pdist`.
type Distance = str | Callable[..., Any]


@dataclass(frozen=True)
class Distances:
    """A way to measure all pairs of items, and what a run needs to plan around it."""

    fill: Callable[[Integers, Floats], None]  # counts -> condensed rows, with NaN if undefined
    n_items: int
    n_observations: int
    nanoseconds: float  # roughly, for one replicate; it only sets the size of tasks
    undefined_when: str  # completes "the distance between a and b is undefined: ..."
    by_batch: bool = False  # whether `fill` gains from many replicates at once
    repeats_rows: bool = False  # whether its work grows with the counts

    @property
    def n_pairs(self) -> int:
        return self.n_items * (self.n_items - 1) // 2

    def under(self, counts: Integers) -> Floats:
        """A condensed row for each row of `counts[replicate, observation]`."""
        out = np.empty((len(counts), self.n_pairs))
        self.fill(np.ascontiguousarray(counts, np.uint32), out)
        return out

    def observed(self, names: Sequence[str]) -> Floats:
        """The data's own distances. An undefined one is an error that names its pair."""
        distances = self.under(np.ones((1, self.n_observations), np.uint32))[0]
        worst = int(distances.argmax())  # the first NaN, if there is one
        if not np.isfinite(distances[worst]):
            ends = np.cumsum(np.arange(self.n_items - 1, 0, -1))
            first = int(np.searchsorted(ends, worst, "right"))
            second = worst - ends[first] + self.n_items
            raise InputError(
                f"the distance between {names[first]!r} and {names[second]!r} is undefined: "
                f"{self.undefined_when}"
            )
        if distances[worst] > _MAX_DISTANCE:
            raise InputError(f"distances are limited to {_MAX_DISTANCE:g}; rescale the values")
        return distances


def matrix_distances(values: Floats, names: Sequence[str], distance: Distance) -> Distances:
    """The distances between the columns of `values[observation, item]`, which `names` names."""
    n_observations, n_items = values.shape
    products = n_items**2 / 2 * n_observations
    low, high = np.fmin.reduce(values), np.fmax.reduce(values)
    _refuse(np.isnan(low), names, "every value is missing")
    if callable(distance):
        fill = _Custom(values, distance).fill
        nanoseconds = 2 * products + 5000 * n_items**2
        reason = "the distance function gave no finite number"
        return Distances(fill, n_items, n_observations, nanoseconds, reason, repeats_rows=True)

    check_choice("distance", distance, DISTANCES)
    reason = "they share no observation, or their values are too large"
    if distance in _NEED_VARIATION:
        _refuse(low == high, names, "it is constant, so it has no correlation")
        reason = "one of them is constant over the observations that they share"
    elif distance == "uncentered":
        _refuse((low == 0) & (high == 0), names, "it is all zeros, so it has no correlation")
        reason = "one of them is zero in all the observations that they share"
    elif distance == "braycurtis":
        _refuse(low < 0, names, "it has negative values, which Bray-Curtis does not allow")
        reason = "both are zero in all the observations that they share"

    gaps = int(np.isnan(values).sum())
    nanoseconds = products / 16 + n_items * (n_items + gaps / 4)
    if distance == "spearman":
        fill = RankDistances.of(values).fill
        nanoseconds += 10 * values.size + (5 * products if gaps else 0)
    else:
        formula = FORMULAS[distance]
        # About the median, a replicate that misses an outlier still has an accurate variance.
        centre = (np.nanmedian if gaps else np.median)(values, axis=0) if formula.centred else 0
        # Correlations ignore scale, and products of squares must not overflow.
        scale = np.maximum(high - centre, centre - low) if formula.operation == PRODUCT else 1
        fill = PairDistances.of((values - centre) / scale, formula).fill
    return Distances(fill, n_items, n_observations, nanoseconds, reason)


def _refuse(faulty: Flags, names: Sequence[str], cause: str) -> None:
    if faulty.any():
        culprits = some_of(compress(names, faulty))
        raise InputError(f"cannot cluster {culprits}: {cause}")


@dataclass(frozen=True, eq=False)
class _Custom:
    """The user's function, which sees each replicate's observations physically repeated."""

    values: Floats
    function: Callable[..., Any]

    def fill(self, counts: Integers, out: Floats) -> None:
        parameters = inspect.signature(self.function).parameters.values()
        n_required = sum(
            each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD
            for each in parameters
        )
        for weights, distances in zip(counts, out, strict=True):
            items = np.repeat(self.values.T, weights, axis=1)
            found = self._by_pair(items) if n_required == 2 else self._at_once(items)
            if found.shape != distances.shape or (found < -1e-9).any():
                raise InputError(
                    f"the distance function must give {len(distances):,} distances of at least 0, "
                    "one per pair of items, or their square matrix"
                )
            np.maximum(found, 0, out=distances)

    def _by_pair(self, items: Floats) -> Floats:
        found = []
        for first, second in combinations(items, 2):
            shared = ~(np.isnan(first) | np.isnan(second))
            found.append(self.function(first[shared], second[shared]) if shared.any() else np.nan)
        return _as_numbers(found)

    def _at_once(self, items: Floats) -> Floats:
        found = _as_numbers(self.function(items))
        is_square = found.shape == (len(items), len(items))
        return found[np.triu_indices(len(items), 1)] if is_square else found


def _as_numbers(found: Any) -> Floats:
    try:
        return np.asarray(found, float)
    except (TypeError, ValueError) as error:
        raise InputError(f"the distance function must give numbers: {error}") from None
