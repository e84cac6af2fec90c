"""From counts to trees, such that neither ties nor the items' order can create a clade.

Each replicate brings a random number per item, which settles its ties. A branch of no length is
itself a tie, between the ways to arrange the nodes around it, so it is left unresolved.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from wideboot.arrays import Flags, Floats, Integers, as_slice, batches, reused
from wideboot.clustering import chain
from wideboot.clustering.distances import Distances
from wideboot.clustering.trees.joining import join_neighbours
from wideboot.clustering.trees.tree import Forest, Tree
from wideboot.jit import kernel

ZERO_LENGTH = 1e-12  # substitutions per site
_JITTER = 1e-10  # of a distance: above its rounding error, and below any real difference
_TIED = 10 * _JITTER  # of a merge's height
_TINY = 1e-100  # lets jitter order distances of zero too
_CACHED_PAIRS = 1 << 15  # distances made at a time, where more would gain nothing


@dataclass(frozen=True)
class Builder(ABC):
    rooted: ClassVar[bool]
    distances: Distances
    method: str
    keep_zero_branches: bool = False
    is_frugal: bool = False  # whether to spare memory, at some cost in time

    @property
    @abstractmethod
    def nanoseconds(self) -> float:
        """Roughly, for one tree."""

    @abstractmethod
    def observed(self, names: Sequence[str]) -> tuple[Tree, Floats | None]:
        """The data's own tree, with ties going to earlier items; and its linkage matrix, if any."""

    @abstractmethod
    def grow(self, counts: Integers, noise: Floats) -> tuple[Forest, Flags]:
        """The trees of the replicates whose distances are all defined, and which those are."""

    def bytes_for(self, n_replicates: int) -> int:
        """The memory that growing so many trees at once takes."""
        distances = self.distances
        held = n_replicates if distances.by_batch else 1
        per_replicate = 16 * distances.n_observations + 200 * distances.n_items
        return 8 * distances.n_pairs * held + per_replicate * n_replicates


class Agglomeration(Builder):
    """Dendrograms. A branch is half the gap between two heights, so that paths equal heights."""

    rooted = True

    @property
    def nanoseconds(self) -> float:
        return self.distances.nanoseconds + 10 * self.distances.n_pairs

    @property
    def _is_chained(self) -> bool:
        return chain.serves(self.method, self.distances.n_items) and not self.is_frugal

    def bytes_for(self, n_replicates: int) -> int:
        held = n_replicates if self.distances.by_batch else 1
        squares = 8 * self.distances.n_items**2 * held if self._is_chained else 0
        return super().bytes_for(n_replicates) + squares

    def observed(self, names: Sequence[str]) -> tuple[Tree, Floats]:
        from wideboot.clustering.linkage import link

        linkage = link(self.distances.observed(names), self.method, overwrite=True)
        return self._forest(linkage[None])[0], linkage

    def grow(self, counts: Integers, noise: Floats) -> tuple[Forest, Flags]:
        n_pairs = self.distances.n_pairs
        size = len(counts) if self.distances.by_batch else max(1, _CACHED_PAIRS // n_pairs)
        buffer = reused("distances", (min(size, len(counts)), n_pairs), float)
        linkages, defined = [], np.empty(len(counts), bool)
        for batch in batches(range(len(counts)), size):
            span, distances = as_slice(batch), buffer[: len(batch)]
            self.distances.fill(counts[span], distances)
            _jitter(distances, noise[span], defined[span])
            if not defined[span].all():
                distances = distances[defined[span]]
            linkages.append(self._link(distances))
        return self._forest(np.concatenate(linkages)), defined

    def _link(self, distances: Floats) -> Floats:
        """It may overwrite them."""
        from wideboot.clustering.linkage import link

        n_trees, n_items = len(distances), self.distances.n_items
        if self._is_chained:
            squares = reused("squares", (n_trees, n_items, n_items), float)
            chain.unfold(distances, squares)
            return chain.link_squares(squares, self.method, rounding_ties=False)
        trees = [link(row, self.method, overwrite=True) for row in distances]
        return np.reshape(trees, (n_trees, n_items - 1, 4))

    def _forest(self, linkages: Floats) -> Forest:
        children = linkages[:, :, :2].astype(np.int32)
        lengths = np.empty((len(linkages), 2 * self.distances.n_items - 1))
        resolved = np.empty(children.shape[:2], bool)
        _measure_branches(linkages, lengths, resolved)
        return Forest(children, lengths, resolved | self.keep_zero_branches)


class Joining(Builder):
    """Unrooted trees by "nj" or "bionj"."""

    rooted = False

    @property
    def nanoseconds(self) -> float:
        return self.distances.nanoseconds + self.distances.n_items**3 / 20 + 10_000

    def bytes_for(self, n_replicates: int) -> int:
        return super().bytes_for(2 * n_replicates) + 16 * self.distances.n_items**2

    def observed(self, names: Sequence[str]) -> tuple[Tree, None]:
        distances = self.distances.observed(names)
        # Where joining ends is a tie, and would otherwise decide which side of a branch is listed.
        return self._join(distances[None], np.arange(len(names))[None])[0].centred(), None

    def grow(self, counts: Integers, noise: Floats) -> tuple[Forest, Flags]:
        distances = self.distances.under(counts)
        defined = np.isfinite(distances.max(axis=1))
        if not defined.all():
            distances, noise = distances[defined], noise[defined]
        return self._join(distances, noise.argsort(axis=1)), defined

    def _join(self, distances: Floats, orders: Integers) -> Forest:
        n_trees, n_items = orders.shape
        children = np.empty((n_trees, n_items - 1, 2), np.int32)
        lengths = np.empty((n_trees, 2 * n_items - 1))
        join_neighbours(distances, orders, self.method == "bionj", children, lengths)
        resolved = (np.abs(lengths[:, n_items:]) >= ZERO_LENGTH) | self.keep_zero_branches
        resolved[:, -2:] = False, True
        return Forest(children, lengths, resolved)


@kernel
def _jitter(distances: Floats, noise: Floats, defined: Flags) -> None:
    """Unlike shuffling the items, this also randomises ties that rounding has already broken."""
    n_items = noise.shape[1]
    for replicate in range(len(distances)):
        start = n_undefined = 0
        for item in range(n_items - 1):
            others, size = noise[replicate, item + 1 :], _JITTER * noise[replicate, item]
            row = distances[replicate, start : start + len(others)]
            for other in range(len(others)):
                row[other] += (row[other] + _TINY) * size * others[other]
                n_undefined += not row[other] < math.inf
            start += len(others)
        defined[replicate] = n_undefined == 0


@kernel
def _measure_branches(linkages: Floats, lengths: Floats, resolved: Flags) -> None:
    n_items = linkages.shape[1] + 1
    for tree in range(len(linkages)):
        lengths[tree, 2 * n_items - 2], resolved[tree, n_items - 2] = 0.0, True
        for merge in range(n_items - 1):
            height = linkages[tree, merge, 2]
            for side in range(2):
                child = int(linkages[tree, merge, side])
                gap = height - (linkages[tree, child - n_items, 2] if child >= n_items else 0.0)
                lengths[tree, child] = gap / 2 if height > _TINY else 0.0
                if child >= n_items:
                    resolved[tree, child - n_items] = abs(gap) > _TIED * height + _TINY
