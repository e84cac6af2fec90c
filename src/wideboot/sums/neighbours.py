"""Planes that are much like an earlier one, as those of linked variants are.

Such a plane's sum is its neighbour's, plus that of the observations which only it has, less that of
those which only the neighbour has. Both are sparse.
"""

import numpy as np

from wideboot.arrays import Integers, reused
from wideboot.jit import borrowing, helper, inlined
from wideboot.simd import add, count_bits, load, store, subtract
from wideboot.sums.layout import LANES, Weights
from wideboot.sums.planes import VectorUnit, sum_planes

_REACH = 18  # planes; on an array's real variants, a longer one saves no more than it costs
_SAMPLE = 4  # words that show most planes to be unlike
_LEAST_WORDS = 16
_PER_PLANE, _PER_LINK = 30, 50  # what a sparse plane and a link cost besides, in carriers


def sum_linked_planes(
    planes: Integers, weights: Weights, unit: VectorUnit, sizes: Integers, out: Integers
) -> None:
    """As `sum_planes`, but it overwrites `planes` and `sizes`."""
    if planes.shape[1] < _LEAST_WORDS or weights.n_replicates <= LANES:  # too little to save
        sum_planes(planes, weights, unit, sizes=sizes, out=out)
        return
    lacking, links = reused("lacking", planes.shape, np.uint64), np.empty((3, len(planes)), np.intp)
    dense = int(unit.break_even * 64 * planes.shape[1])
    n_links = _link(planes, sizes, dense, lacking, links)
    sum_planes(planes, weights, unit, sizes=sizes, out=out)
    if n_links:
        lost = reused("their sums", (n_links, out.shape[1]), out.dtype)
        sum_planes(lacking[:n_links], weights, unit, sizes=links[2, :n_links], out=lost)
        _add_neighbours(links, lost, out)


@inlined
def _differences(one: Integers, other: Integers, n_words: int) -> int:
    total = 0
    for word in range(n_words):
        total += count_bits(one[word] ^ other[word])
    return total


@helper
def _nearest(planes: Integers, sizes: Integers, plane: int, most: int) -> int:
    """The earlier plane with the fewest differences, or -1 if none has under `most`."""
    own, nearest, n_words = planes[plane], -1, planes.shape[1]
    for other in range(plane - 1, max(plane - _REACH, 0) - 1, -1):
        if abs(sizes[plane] - sizes[np.uintp(other)]) < most:
            theirs = planes[np.uintp(other)]
            if 4 * _differences(own, theirs, _SAMPLE) * n_words < 5 * most * _SAMPLE:
                found = _differences(own, theirs, n_words)
                if found < most:
                    nearest, most = other, found
    return nearest


@borrowing
def _link(planes: Integers, sizes: Integers, dense: int, lacking: Integers, links: Integers) -> int:
    """From the last plane to the first, leave each linked one only what its neighbour lacks.

    A column of `links` is a plane, its neighbour and the size of its row in `lacking`.
    """
    n_links = 0
    for plane in range(len(planes) - 1, 0, -1):
        most = min(sizes[plane] + _PER_PLANE, dense) - _PER_PLANE - _PER_LINK
        other = _nearest(planes, sizes, plane, most) if most > 0 else -1
        if other >= 0:
            own, theirs, lost, size = planes[plane], planes[other], lacking[n_links], 0
            for word in range(len(own)):
                own[word], lost[word] = own[word] & ~theirs[word], theirs[word] & ~own[word]
                size += count_bits(own[word])
            links[0, n_links], links[1, n_links] = plane, other
            links[2, n_links] = sizes[other] - sizes[plane] + size
            sizes[plane], n_links = size, n_links + 1
    return n_links


@borrowing
def _add_neighbours(links: Integers, lost: Integers, out: Integers) -> None:
    for link in range(len(lost) - 1, -1, -1):
        own, theirs, less = out[links[0, link]], out[links[1, link]], lost[link]
        for at in range(0, len(own), LANES):
            change = subtract(load(theirs, at, LANES), load(less, at, LANES))
            store(own, at, add(load(own, at, LANES), change))
