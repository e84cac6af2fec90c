"""k-means by Hartigan's method, from k-means++ starts.

Hartigan's rule counts how a move shifts both centres. Lloyd's does not, and in wide data, where
each item pulls its own centre towards itself, it stops almost wherever it starts.
"""

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.jit import helper, kernel, reduction
from wideboot.resampling.stream import State, next_uniform, start

_MAX_PASSES = 100
_SETTLED = 1000  # a pass that moves at most one item in so many is the last
_TRIAL_ITEMS = 4096  # with more items, the starts compete on a sample of this many
_ROUNDING = 1e-12


def kmeans(points: Floats, k: int, n_starts: int, root: State, replicate: int) -> Integers:
    """The cluster of each of `points[item, coordinate]`, from the best of several starts."""
    labels = np.empty(len(points), np.intp)
    _kmeans(points, k, n_starts, root, replicate, labels)
    return labels


@reduction
def _squared_gap(points: Floats, item: int, centres: Floats, cluster: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        gap = points[np.uintp(item), axis] - centres[np.uintp(cluster), axis]
        total += gap * gap
    return total


@helper
def _copy_row(source: Floats, row: int, target: Floats, place: int) -> None:
    for axis in range(source.shape[1]):
        target[place, axis] = source[row, axis]


@kernel
def _seed(points: Floats, state: State, centres: Floats, labels: Integers) -> State:
    """Draw centres in proportion to the squared distance from those drawn, and assign items."""
    n_items = len(points)
    nearest, total = np.full(n_items, 1.0), float(n_items)
    for cluster in range(len(centres)):
        state, chance = next_uniform(state)
        chosen, left = 0, chance * total - nearest[0]
        while left > 0 and chosen < n_items - 1:
            chosen += 1
            left -= nearest[chosen]
        _copy_row(points, chosen, centres, cluster)
        total = 0.0
        for item in range(n_items):
            gap = _squared_gap(points, item, centres, cluster)
            if cluster == 0 or gap < nearest[item]:
                nearest[item], labels[item] = gap, cluster
            total += nearest[item]
    return state


@helper
def _assign(points: Floats, centres: Floats, labels: Integers) -> None:
    for item in range(len(points)):
        least = np.inf
        for cluster in range(len(centres)):
            gap = _squared_gap(points, item, centres, cluster)
            if gap < least:
                least, labels[item] = gap, cluster


@helper
def _shift(points: Floats, item: int, centres: Floats, cluster: int, share: float) -> None:
    for axis in range(points.shape[1]):
        centres[cluster, axis] += share * (points[item, axis] - centres[cluster, axis])


@kernel
def _settle(points: Floats, centres: Floats, labels: Integers) -> float:
    """Move items while that lowers the sum of squares within clusters, and return that sum."""
    n_items, k = len(points), len(centres)
    sizes, joining = np.zeros(k), np.zeros(k)
    for item in range(n_items):
        own = labels[item]
        sizes[own] += 1
        joining[own] = sizes[own] / (sizes[own] + 1)
        _shift(points, item, centres, own, 1 / sizes[own])
    changed_at, step = np.zeros(k), 0.0
    for _ in range(_MAX_PASSES):
        n_moved = 0
        for item in range(n_items):
            step += 1
            own = best = labels[item]
            if sizes[own] == 1:
                continue
            least = _squared_gap(points, item, centres, own) * sizes[own] / (sizes[own] - 1)
            least *= 1 - _ROUNDING
            # Two clusters that are as they were at this item's last turn need no new comparison.
            since = step - n_items if changed_at[own] < step - n_items else -1.0
            for other in range(k):
                if other != own and changed_at[other] >= since:
                    cost = _squared_gap(points, item, centres, other) * joining[other]
                    if cost < least:
                        least, best = cost, other
            if best != own:
                for cluster, change in ((own, -1.0), (best, 1.0)):
                    sizes[cluster] += change
                    joining[cluster] = sizes[cluster] / (sizes[cluster] + 1)
                    changed_at[cluster] = step
                    _shift(points, item, centres, cluster, change / sizes[cluster])
                labels[item] = best
                n_moved += 1
        if n_moved <= n_items // _SETTLED:
            break
    within = 0.0
    for item in range(n_items):
        within += _squared_gap(points, item, centres, labels[item])
    return within


@kernel
def _kmeans(
    points: Floats, k: int, n_starts: int, root: State, replicate: int, labels: Integers
) -> None:
    state, trial = start(root, replicate, k), points
    n_items, width = points.shape
    if n_items > _TRIAL_ITEMS:
        trial = np.empty((_TRIAL_ITEMS, width))
        for place in range(_TRIAL_ITEMS):
            state, chance = next_uniform(state)
            _copy_row(points, int((place + chance) * n_items / _TRIAL_ITEMS), trial, place)
    centres, best, least = np.empty((k, width)), np.empty((k, width)), np.inf
    for _ in range(n_starts):
        state = _seed(trial, state, centres, labels)
        within = _settle(trial, centres, labels)
        if within < least * (1 - _ROUNDING):
            centres, best, least = best, centres, within
    _assign(points, best, labels)  # a settled item is nearest to its own centre
    if n_items > _TRIAL_ITEMS:
        _settle(points, best, labels)
