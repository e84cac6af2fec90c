"""One layout for every tree: n leaves, and n - 1 merges of two nodes each.

Merge k makes node n + k, as in SciPy, and the last one is the root. A node with more than two
children is a chain of merges, of which the lower ones are not *resolved*: they are no clades.
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from wideboot.arrays import Flags, Floats, Integers
from wideboot.formats.newick import Newick


@dataclass(frozen=True, eq=False)
class Tree:
    children: Integers  # [merge, 2]
    lengths: Floats  # [node]: of the branch above it; NaN if unknown
    resolved: Flags  # [merge]

    @classmethod
    def from_newick(cls, newick: Newick, leaves: Sequence[int]) -> Tree:
        """`leaves` are its tips, in the order of the items. A node with one child is skipped."""
        n_leaves = len(leaves)
        made = {tip: item for item, tip in enumerate(leaves)}
        children: list[tuple[int, int]] = []
        lengths, resolved = np.zeros(2 * n_leaves - 1), np.zeros(n_leaves - 1, bool)
        downwards = [newick.root]
        for node in downwards:  # the list grows as children are found
            downwards += newick.branches.get(node, ())
        for node in reversed(downwards):
            if node in newick.branches:
                joined, *others = (made[child] for child in newick.branches[node])
                for other in others:
                    children.append((joined, other))
                    joined = n_leaves + len(children) - 1
                made[node] = joined
                if others:
                    resolved[len(children) - 1] = True
            lengths[made[node]] += newick.lengths[node]
        lengths[-1] = 0
        return cls(np.array(children, np.int32), lengths, resolved)

    @property
    def n_leaves(self) -> int:
        return len(self.children) + 1

    @property
    def root(self) -> int:
        return 2 * self.n_leaves - 2

    @cached_property
    def sizes(self) -> Integers:
        """The leaves under each node."""
        sizes = [1] * self.n_leaves
        for left, right in self.children.tolist():
            sizes.append(sizes[left] + sizes[right])
        return np.array(sizes)

    @cached_property
    def starts(self) -> Integers:
        """The place of each node's first leaf, in an order that keeps every clade together."""
        starts, sizes = [0] * (self.root + 1), self.sizes.tolist()
        for node, (left, right) in reversed(list(enumerate(self.children.tolist(), self.n_leaves))):
            starts[left], starts[right] = starts[node], starts[node] + sizes[left]
        return np.array(starts)

    @cached_property
    def order(self) -> Integers:
        return np.argsort(self.starts[: self.n_leaves])

    @cached_property
    def heights(self) -> Floats:
        """The longest path from each node down to a leaf."""
        heights, lengths = [0.0] * self.n_leaves, self.lengths.tolist()
        for pair in self.children.tolist():
            paths = [heights[child] + lengths[child] for child in pair]
            heights.append(math.nan if math.isnan(sum(paths)) else max(paths))
        return np.array(heights)

    @cached_property
    def branches(self) -> Mapping[int, list[int]]:
        """The children of the root and of each resolved node. Children come before parents."""
        branches: dict[int, list[int]] = {}
        dissolved: dict[int, list[int]] = {}
        for node, (left, right) in enumerate(self.children.tolist(), self.n_leaves):
            below = dissolved.pop(left, [left])
            below += dissolved.pop(right, [right])
            is_kept = node == self.root or self.resolved[node - self.n_leaves]
            (branches if is_kept else dissolved)[node] = below
        return branches

    def members(self, node: int) -> Integers:
        return self.order[self.starts[node] : self.starts[node] + self.sizes[node]]

    def newick(self, labels: Mapping[int, str]) -> Newick:
        return Newick(self.root, self.branches, labels, self.lengths.tolist())

    def unrooted(self) -> Tree:
        """Without the second copy of the branch on which a two-way root sits."""
        if len(self.branches[self.root]) > 2:
            return self
        other, inner = sorted(self.branches[self.root], key=self.sizes.__getitem__)
        lengths, resolved = self.lengths.copy(), self.resolved.copy()
        lengths[other], lengths[inner] = lengths[other] + lengths[inner], 0
        resolved[inner - self.n_leaves] = False
        return Tree(self.children, lengths, resolved)

    def centred(self) -> Tree:
        """The same unrooted tree, drawn so that each node holds the smaller side of its branch."""
        heavy = [node for node in self.branches if 2 * self.sizes[node] > self.n_leaves]
        return self if heavy[0] == self.root else self.rooted_above(heavy[0]).unrooted()

    def rooted_above(self, node: int) -> Tree:
        """The same unrooted tree, with its root half way along the branch above `node`."""
        branches = defaultdict(list, {inner: list(below) for inner, below in self.branches.items()})
        parents = {child: inner for inner, below in branches.items() for child in below}
        lengths, root = [*self.lengths.tolist(), 0.0], self.root + 1
        lengths[node] /= 2
        branches[root].append(node)
        child, above, length = node, root, lengths[node]
        while child in parents:  # turn each branch on the way to the old root upside down
            parent = parents[child]
            branches[parent].remove(child)
            branches[above].append(parent)
            lengths[parent], length = length, lengths[parent]
            child = above = parent
        return Tree.from_newick(Newick(root, branches, {}, lengths), range(self.n_leaves))


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees on the same leaves, stacked along a first axis."""

    children: Integers
    lengths: Floats
    resolved: Flags

    @classmethod
    def of(cls, trees: Sequence[Tree]) -> Forest:
        return cls(
            np.array([tree.children for tree in trees]),
            np.array([tree.lengths for tree in trees]),
            np.array([tree.resolved for tree in trees]),
        )

    def __len__(self) -> int:
        return len(self.children)

    def __getitem__(self, index: int) -> Tree:
        return Tree(self.children[index], self.lengths[index], self.resolved[index])
