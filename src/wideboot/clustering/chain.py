"""Linkage by chains of nearest neighbours (Murtagh 1983), on a square matrix.

fastcluster does this on condensed distances, half of which it must read with a stride. Here only
whole rows are read. A merge rewrites one row, and the others apply it to themselves when they are
next needed. Both ways take the same steps, so a distance is the same in either of its rows.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.jit import borrowing, inlined, kernel
from wideboot.simd import below, least, lowest_bit, prefetch

LINKAGES = ("single", "complete", "mcquitty", "average", "ward.D", "ward.D2")
_SINGLE, _COMPLETE, _MCQUITTY, _AVERAGE, _WARD_D, _WARD_D2 = range(len(LINKAGES))
MAX_ITEMS = 1 << 12  # beyond this, the square's memory matters more than the time it saves
_ROUNDING, _LAST_BIT, _TINY = 2.0**-41, 2.0**-52, 2.0**-1022
_MIRRORED, _SEARCHED = 8, 32  # rows, and distances, at a time


class _Merges(NamedTuple):
    """In the chain's order. A union takes the first of its two slots."""

    slots: Integers  # [merge, side]
    unions: Floats  # [merge, field]: the parts' shares, or Ward's sizes; and their distance
    heights: Floats


class _State(NamedTuple):
    """Of the cluster in each slot."""

    sizes: Floats
    formed_at: Floats
    seen: Integers  # the merges that its row has applied
    chain: Integers  # slots, each with the nearest neighbour of the one before


def serves(linkage: str, n_items: int) -> bool:
    return linkage in LINKAGES and n_items <= MAX_ITEMS


def link_squares(squares: Floats, linkage: str, *, rounding_ties: bool = True) -> Floats:
    """SciPy's linkage matrix for each of `squares`, whose distances are finite. It overwrites them.

    Distances tie if they agree but for the last bit, or with `rounding_ties`, the last eleven.
    Ties go to earlier items.
    """
    n_trees, n_merges = len(squares), squares.shape[1] - 1
    slots, heights = np.empty((n_trees, n_merges, 2), np.uintp), np.empty((n_trees, n_merges))
    tolerance = _ROUNDING if rounding_ties else _LAST_BIT
    _compiled(LINKAGES.index(linkage))(squares, tolerance, slots, heights)
    trees = np.empty((n_trees, n_merges, 4))
    _number(slots, heights, heights.argsort(kind="stable"), trees)
    if linkage == "ward.D2":
        trees[..., 2] **= 0.5
    return trees


@borrowing
def unfold(condensed: Floats, squares: Floats) -> None:
    """Fill a square from each row."""
    n_items = squares.shape[1]
    for index in range(len(condensed)):
        square, start = squares[index], 0
        for top in range(0, n_items, _MIRRORED):
            bottom = min(top + _MIRRORED, n_items)
            for item in range(top, bottom):
                row, own = square[item, item + 1 :], condensed[index, start:]
                for other in range(len(row)):
                    row[other] = own[other]
                square[item, item], start = 0.0, start + len(row)
                for other in range(top, item):
                    square[item, other] = square[other, item]
            for other in range(bottom, n_items):
                for item in range(_MIRRORED):
                    square[np.uintp(other), np.uintp(top + item)] = square[
                        np.uintp(top + item), np.uintp(other)
                    ]


@inlined
def _update(linkage: int, one: float, other: float, size: float, union: tuple[float, ...]) -> float:
    """Lance and Williams's distance to a union, from a cluster's to its two parts."""
    weight, other_weight, between = union
    if linkage == _SINGLE:
        return min(one, other)
    if linkage == _COMPLETE:
        return max(one, other)
    if linkage < _WARD_D:
        return weight * one + other_weight * other
    total = (weight + size) * one + (other_weight + size) * other
    return (total - size * between) / (weight + other_weight + size)


@inlined
def _catch_up(
    row: Floats, slot: int, linkage: int, merges: _Merges, state: _State, now: int
) -> None:
    slots, unions, size = merges.slots, merges.unions, state.sizes[slot]
    if state.seen[slot] == 0:  # it is not in the cache, and merges would miss one at a time
        for start in range(0, len(row), _SEARCHED):
            prefetch(row, start, _SEARCHED)
    for merge in range(np.uintp(state.seen[slot]), np.uintp(now)):
        a, b = slots[merge, 0], slots[merge, 1]
        union = unions[merge, 0], unions[merge, 1], unions[merge, 2]
        row[a], row[b] = _update(linkage, row[a], row[b], size, union), math.inf
    state.seen[slot] = now


@inlined
def _least(row: Floats) -> float:
    best, last = math.inf, len(row) - _SEARCHED
    if last < 0:
        for slot in range(len(row)):
            best = min(best, row[slot])
    else:
        for start in range(0, len(row), _SEARCHED):
            best = min(best, least(row, min(start, last), _SEARCHED))
    return best


@inlined
def _first_below(row: Floats, limit: float) -> int:
    slot = 0
    while slot + _SEARCHED <= len(row):
        found = below(row, slot, limit, _SEARCHED)
        if found:
            return slot + lowest_bit(found)
        slot += _SEARCHED
    while row[slot] >= limit:
        slot += 1
    return slot


@inlined
def _merge(square: Floats, linkage: int, tolerance: float, merges: _Merges, state: _State) -> None:
    (sizes, formed_at, seen, chain), n_items, length = state, len(square), 0
    for item in range(n_items):
        for other in range(n_items if linkage == _WARD_D2 else 0):
            square[item, other] *= square[item, other]
        square[item, item], sizes[item], formed_at[item], seen[item] = math.inf, 1, -math.inf, 0
    for merge in range(n_items - 1):
        if length == 0:
            chain[0], length = 0, 1  # slot 0 never closes
        while True:
            last = chain[length - 1]
            row = square[last]
            _catch_up(row, last, linkage, merges, state, merge)
            nearest = _least(row)
            limit = nearest + max(abs(nearest) * tolerance, _TINY)
            if length > 1 and row[chain[length - 2]] < limit:
                break
            following = _first_below(row, limit)
            for place in range(length):
                if chain[place] == following:  # merging a tie has outdated the chain's early links
                    chain[0], length = last, 1
                    break
            chain[length], length = following, length + 1
        length -= 2
        first = chain[length]
        _catch_up(square[first], first, linkage, merges, state, merge)
        a, b = min(first, last), max(first, last)
        kept, gone = square[a], square[b]
        share = sizes[a] / (sizes[a] + sizes[b]) if linkage == _AVERAGE else 0.5
        union = (sizes[a], sizes[b], kept[b]) if linkage >= _WARD_D else (share, 1 - share, kept[b])
        merges.unions[merge, 0], merges.unions[merge, 1], merges.unions[merge, 2] = union
        merges.slots[merge, 0], merges.slots[merge, 1] = a, b
        # Rounding must not put a merge below one that it contains.
        merges.heights[merge] = formed_at[a] = max(kept[b], formed_at[a], formed_at[b])
        for slot in range(n_items):
            kept[slot] = _update(linkage, kept[slot], gone[slot], sizes[slot], union)
        kept[a] = kept[b] = math.inf
        sizes[a], seen[a] = sizes[a] + sizes[b], merge + 1


@cache
def _compiled(linkage: int) -> Callable[..., None]:
    @kernel
    def merge_each(squares: Floats, tolerance: float, slots: Integers, heights: Floats) -> None:
        n = squares.shape[1]
        state = _State(np.empty(n), np.empty(n), np.empty(n, np.intp), np.zeros(n + 1, np.intp))
        unions = np.empty((n, 3))
        for tree in range(len(squares)):
            merges = _Merges(slots[tree], unions, heights[tree])
            _merge(squares[tree], linkage, tolerance, merges, state)

    return merge_each


@kernel
def _number(slots: Integers, heights: Floats, orders: Integers, trees: Floats) -> None:
    n_items = orders.shape[1] + 1
    for index in range(len(trees)):
        tree, nodes, sizes = trees[index], np.arange(n_items), np.ones(n_items)
        for row, merge in enumerate(orders[index]):
            a, b = slots[index, merge, 0], slots[index, merge, 1]
            sizes[a] += sizes[b]
            tree[row, 0], tree[row, 1] = min(nodes[a], nodes[b]), max(nodes[a], nodes[b])
            tree[row, 2], tree[row, 3] = heights[index, merge], sizes[a]
            nodes[a] = n_items + row
