"""Do the items thin out between neighbouring clusters?

Any cut through one cloud, whatever its shape, leaves about as many items at the cut as at the
sparser centre, or more. Between real clusters there are fewer.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.clustering.flat.spaces import Pairwise, Points

_LEAST_MEMBERS = 3  # fewer are outliers, and have no density to speak of
# On a line with the centres at 0 and 1. A valley lies nearer the smaller or the tighter cluster.
_BETWEEN = (0.35, 0.5, 0.65)
_REACH = 0.4  # of the window that counts items


def deepest_valley(space: Pairwise | Points, labels: Integers) -> float:
    """The greatest depth between neighbouring clusters; 0 if the items never thin out."""
    large = np.flatnonzero(np.bincount(labels) >= _LEAST_MEMBERS)
    clusters = [np.flatnonzero(labels == cluster) for cluster in large]
    return max([0.0, *(_depth(space, *pair) for pair in _neighbours(space, clusters))])


def _neighbours(
    space: Pairwise | Points, clusters: Sequence[Integers]
) -> Iterator[tuple[Integers, Integers]]:
    """The edges of the centres' minimum spanning tree, so no third cluster lies between a pair."""
    if len(clusters) < 2:
        return
    means = np.empty((len(clusters), len(clusters)))
    for row, members in zip(means, clusters, strict=True):
        squares = space.squares_to(members) / len(members)
        row[:] = [squares[others].mean() for others in clusters]
    apart = means - np.add.outer(means.diagonal(), means.diagonal()) / 2
    is_joined, nearest = np.arange(len(clusters)) == 0, np.zeros(len(clusters), np.intp)
    least = apart[0]
    while not is_joined.all():
        new = int(np.where(is_joined, np.inf, least).argmin())
        yield clusters[nearest[new]], clusters[new]
        is_joined[new] = True
        nearest[apart[new] < least] = new
        least = np.minimum(least, apart[new])


def _depth(space: Pairwise | Points, first: Integers, second: Integers) -> float:
    """The root of the count at the sparser centre, less that of the least count between the two.

    The roots give counts of any size about the same noise.
    """
    # A difference of mean squared distances is a position on the line through the centres.
    line = _mean_square(space, first) - _mean_square(space, second)
    start, end = line[first].mean(), line[second].mean()
    if end <= start:
        return 0.0
    positions = (np.concatenate([line[first], line[second]]) - start) / (end - start)

    def count(at: float) -> float:
        return float((np.maximum(1 - ((positions - at) / _REACH) ** 2, 0) ** 2).sum())

    return float(np.sqrt(min(count(0), count(1))) - np.sqrt(min(map(count, _BETWEEN))))


def _mean_square(space: Pairwise | Points, members: Integers) -> Floats:
    """Each item's mean squared distance to the members other than itself.

    With many features, an item that helped to place its own centre would show a gap at any cut.
    """
    means = space.squares_to(members) / len(members)
    means[members] *= len(members) / (len(members) - 1)
    return means
