"""Do the items thin out between neighbouring clusters?

Any cut through one cloud, whatever its shape, leaves about as many items at the cut as at the
sparser centre, or more. Between real clusters there are fewer.
"""

from collections.abc import Iterator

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
    if len(clusters) < 2:
        return 0.0
    squares = np.array([space.squares_to(members) / len(members) for members in clusters])
    means = np.transpose([squares[:, members].mean(axis=1) for members in clusters])
    # With many features, an item that helped to place its own centre would show a gap at any cut.
    for own, members in zip(squares, clusters, strict=True):
        own[members] *= len(members) / (len(members) - 1)
    # A difference of mean squared distances is a position on the line through the centres.
    lines = ((squares[a] - squares[b], clusters[a], clusters[b]) for a, b in _neighbours(means))
    return max(0.0, *(_depth(line[first], line[second]) for line, first, second in lines))


def _neighbours(means: Floats) -> Iterator[tuple[int, int]]:
    """The edges of the centres' minimum spanning tree, so no third cluster lies between a pair.

    `means` are of the squared distances between two clusters' members.
    """
    apart = means - np.add.outer(means.diagonal(), means.diagonal()) / 2
    is_joined, nearest = np.arange(len(means)) == 0, np.zeros(len(means), np.intp)
    least = apart[0]
    while not is_joined.all():
        new = int(np.where(is_joined, np.inf, least).argmin())
        yield int(nearest[new]), new
        is_joined[new] = True
        nearest[apart[new] < least] = new
        least = np.minimum(least, apart[new])


def _depth(first: Floats, second: Floats) -> float:
    """The root of the count at the sparser centre, less that of the least count between the two.

    The roots give counts of any size about the same noise.
    """
    start, end = first.mean(), second.mean()
    if end <= start:
        return 0.0
    positions = (np.concatenate([first, second]) - start) / (end - start)
    offsets = (positions - np.array([0, 1, *_BETWEEN])[:, None]) / _REACH
    roots = np.sqrt((np.maximum(1 - offsets**2, 0) ** 2).sum(axis=1)).tolist()
    return float(min(roots[:2]) - min(roots[2:]))
