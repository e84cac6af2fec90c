"""k-means by Hartigan's method, from k-means++ starts.

Hartigan's rule counts how a move shifts both centres. Lloyd's does not, and in wide data, where
each item pulls its own centre towards itself, it stops almost wherever it starts.
"""

from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.clustering.flat.centre_gaps import BLOCK, fill_blocks, store_gaps
from wideboot.jit import helper, inlined, kernel, reduction
from wideboot.resampling.stream import State, next_uniform, start
from wideboot.simd import below, lowest_bit

_MAX_PASSES = 100
_SETTLED = 1000  # a pass that moves at most one item in so many is the last
_TRIAL_ITEMS = 4096  # with more items, the starts compete on a sample of this many
_ROUNDING = 1e-12


def kmeans(
    points: Floats, items: Integers, k: int, n_starts: int, root: State, replicate: int
) -> Integers:
    """The cluster of each of these `points[item, coordinate]`, from the best of several starts."""
    labels = np.empty(len(items), np.intp)
    _kmeans(points, items, k, n_starts, root, replicate, labels)
    return labels


class _Cloud(NamedTuple):
    points: Floats
    items: Integers  # the rows of the points that are clustered
    blocks: Floats  # the same, as `fill_blocks` lays them out


class _Clusters(NamedTuple):
    centres: Floats
    sizes: Floats
    joining: Floats  # what an item adds to the sum of squares, for each unit of squared distance
    leaving: Floats  # what a member takes away, relative to that
    members: Integers  # [block, cluster]: a bit for each lane
    costs: Floats  # [cluster, lane]: of joining, in the block at hand
    limits: Floats  # [lane]: the costs below which a move pays


@reduction
def _squared_gap(point: Floats, centre: Floats) -> float:
    total = 0.0
    for axis in range(len(point)):
        gap = point[axis] - centre[axis]
        total += gap * gap
    return total


@helper
def _copy(source: Floats, target: Floats) -> None:
    for at in range(len(source)):
        target[at] = source[at]


@helper
def _seed(cloud: _Cloud, state: State, now: _Clusters, nearest: Floats, labels: Integers) -> State:
    """Draw centres in proportion to the squared distance from those drawn, and assign items."""
    n_items, total = len(cloud.items), float(len(cloud.items))
    nearest[:], now.joining[:] = 1.0, 1.0
    for cluster in range(len(now.centres)):
        state, chance = next_uniform(state)
        chosen, left = 0, chance * total - nearest[0]
        while left > 0 and chosen < n_items - 1:
            chosen += 1
            left -= nearest[chosen]
        _copy(cloud.points[cloud.items[chosen]], now.centres[cluster])
        total = 0.0
        for block in range(len(cloud.blocks)):
            store_gaps(cloud.blocks[block], now.centres, (cluster, cluster), now.joining, now.costs)
            for lane in range(min(BLOCK, n_items - block * BLOCK)):
                item, gap = np.uintp(block * BLOCK + lane), now.costs[cluster, lane]
                is_nearer = (cluster == 0) | (gap < nearest[item])
                labels[item] += is_nearer * (cluster - labels[item])  # a branch would be a guess
                nearest[item] = gap if cluster == 0 else min(gap, nearest[item])
                total += nearest[item]
    return state


@helper
def _assign(cloud: _Cloud, centres: Floats, labels: Integers) -> None:
    for item in range(len(labels)):
        point, least = cloud.points[cloud.items[item]], np.inf
        for cluster in range(len(centres)):
            gap = _squared_gap(point, centres[cluster])
            if gap < least:
                least, labels[item] = gap, cluster


@inlined
def _count(cloud: _Cloud, item: int, cluster: int, change: float, now: _Clusters) -> None:
    """Let an item join a cluster, or with a change of -1, leave it."""
    own, place = np.uintp(cluster), np.uintp(item)
    size = now.sizes[own] = now.sizes[own] + change
    now.joining[own] = size / (size + 1)
    now.leaving[own] = (size + 1) / (size - 1) * (1 - _ROUNDING) if size > 1 else 0.0
    now.members[np.uintp(item // BLOCK), own] ^= 1 << item % BLOCK
    point, centre, share = cloud.points[cloud.items[place]], now.centres[own], change / size
    for axis in range(len(point)):
        centre[axis] += share * (point[axis] - centre[axis])


@inlined
def _movers(block: int, labels: Integers, now: _Clusters) -> np.uint64:
    """A bit for each item of the block at hand that another cluster would suit better."""
    costs, limits, found = now.costs, now.limits, np.uint64(0)
    own = labels[block * BLOCK : (block + 1) * BLOCK]
    for lane in range(len(own)):
        limits[lane] = costs[np.uintp(own[lane]), lane] * now.leaving[np.uintp(own[lane])]
    for cluster in range(len(costs)):
        found |= below(costs[cluster], 0, limits, BLOCK) & ~np.uint64(now.members[block, cluster])
    return found & np.uint64((1 << len(own)) - 1)


@helper
def _settle(cloud: _Cloud, now: _Clusters, labels: Integers) -> float:
    """Move items while that lowers the sum of squares within clusters, and return that sum."""
    centres, sizes, joining, _, members, costs, _ = now
    n_items, k = len(cloud.items), len(centres)
    sizes[:], joining[:], members[:] = 0.0, 0.0, 0
    for item in range(n_items):
        _count(cloud, item, labels[item], 1.0, now)
    for _ in range(_MAX_PASSES):
        n_moved = 0
        for block in range(len(cloud.blocks)):
            points = cloud.blocks[block]
            for cluster in range(0, k, 2):
                store_gaps(points, centres, (cluster, min(cluster + 1, k - 1)), joining, costs)
            movers = _movers(block, labels[:n_items], now)
            while movers:
                lane = lowest_bit(movers)
                item = block * BLOCK + lane
                own, best, least = labels[item], 0, np.inf
                costs[own, lane] = np.inf
                for other in range(k):
                    best = other if costs[other, lane] < least else best
                    least = min(least, costs[other, lane])
                _count(cloud, item, own, -1.0, now)
                _count(cloud, item, best, 1.0, now)
                labels[item], n_moved = best, n_moved + 1
                store_gaps(points, centres, (own, best), joining, costs)
                movers = _movers(block, labels[:n_items], now) & ~np.uint64((2 << lane) - 1)
        if n_moved <= n_items // _SETTLED:
            break
    within = 0.0
    for item in range(n_items):
        within += _squared_gap(cloud.points[cloud.items[item]], centres[labels[item]])
    return within


@kernel
def _kmeans(
    points: Floats,
    items: Integers,
    k: int,
    n_starts: int,
    root: State,
    replicate: int,
    labels: Integers,
) -> None:
    state, sample, n_items = start(root, replicate, k), items, len(items)
    if n_items > _TRIAL_ITEMS:
        sample = np.empty(_TRIAL_ITEMS, items.dtype)
        for place in range(_TRIAL_ITEMS):
            state, chance = next_uniform(state)
            sample[place] = items[int((place + chance) * n_items / _TRIAL_ITEMS)]
    n_blocks, width = -(-n_items // BLOCK), points.shape[1]
    blocks, best, least = np.empty((n_blocks, width, BLOCK)), np.empty((k, width)), np.inf
    now = _Clusters(
        np.empty((k, width)),
        np.empty(k),
        np.empty(k),
        np.empty(k),
        np.empty((n_blocks, k), np.uint16),
        np.empty((k, BLOCK)),
        np.zeros(BLOCK),
    )
    trial = _Cloud(points, sample, blocks[: -(-len(sample) // BLOCK)])
    nearest = np.empty(len(sample))
    fill_blocks(points, sample, trial.blocks)
    labels[:] = 0
    for _ in range(n_starts):
        state = _seed(trial, state, now, nearest, labels)
        within = _settle(trial, now, labels)
        if within < least * (1 - _ROUNDING):
            least = within
            _copy(now.centres.ravel(), best.ravel())
    whole = _Cloud(points, items, blocks)
    _assign(whole, best, labels)  # a settled item is nearest to its own centre
    if n_items > _TRIAL_ITEMS:
        fill_blocks(points, items, blocks)
        _copy(best.ravel(), now.centres.ravel())
        _settle(whole, now, labels)
