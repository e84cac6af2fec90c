"""Finding given sets of leaves in replicate trees: exactly, or within some number of moves."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from wideboot.arrays import Flags, Integers
from wideboot.clustering.trees.tree import Forest, Tree
from wideboot.jit import kernel

_LANES = 64  # clades whose transfer distances are found together


@cache
def leaf_keys(n_leaves: int, rooted: bool) -> Integers:
    """128 random bits per leaf. A clade's key is the XOR of its members' keys.

    Without a root the keys cancel, which gives both sides of a branch the same key.
    """
    keys = np.random.PCG64(0).random_raw((n_leaves, 2))
    if not rooted:
        keys[0] = np.bitwise_xor.reduce(keys[1:])
    return keys


def key_of(members: Integers, n_leaves: int, rooted: bool) -> Integers:
    return np.bitwise_xor.reduce(leaf_keys(n_leaves, rooted)[members])


def node_keys(forest: Forest, rooted: bool) -> Integers:
    """`out[tree, node, 2]`."""
    n_leaves = forest.children.shape[1] + 1
    keys = np.empty((len(forest), 2 * n_leaves - 1, 2), np.uint64)
    keys[:, :n_leaves] = leaf_keys(n_leaves, rooted)
    _merge_keys(forest.children, keys)
    return keys


@dataclass(frozen=True, eq=False)
class Clades:
    """The sets to score: nodes of one tree, then sets that it lacks. No two are the same."""

    tree: Tree
    rooted: bool
    nodes: Integers
    others: Sequence[Integers] = ()

    @classmethod
    def of(cls, tree: Tree, rooted: bool, named: Sequence[Integers] = ()) -> Clades:
        """Every clade of the tree, and the named sets. Without a root, a clade is a branch.

        A two-way root shows one branch twice; its smaller side stands for it.
        """
        n_leaves, keys = tree.n_leaves, node_keys(Forest.of([tree]), rooted)[0]
        nodes: dict[bytes, int] = {}
        others: dict[bytes, Integers] = {}
        for node in tree.branches:
            if rooted or tree.sizes[node] <= n_leaves - 2:
                twin = nodes.setdefault(key := keys[node].tobytes(), node)
                nodes[key] = min(twin, node, key=tree.sizes.__getitem__)
        for members in named:
            if (key := key_of(members, n_leaves, rooted).tobytes()) not in nodes:
                others[key] = members
        return cls(tree, rooted, np.array(list(nodes.values()), np.intp), list(others.values()))

    def __len__(self) -> int:
        return len(self.nodes) + len(self.others)

    @cached_property
    def members(self) -> list[Integers]:
        return [*map(self.tree.members, self.nodes), *self.others]

    @cached_property
    def sizes(self) -> Integers:
        return np.array([len(members) for members in self.members], int)

    @cached_property
    def most_moves(self) -> Integers:
        """The transfer distance from a lone leaf. A root counts as one more leaf, outside.

        An arbitrary part of a set of identical leaves gets no credit for being near that set.
        """
        tree = self.tree
        most = np.minimum(self.sizes, tree.n_leaves + self.rooted - self.sizes) - 1
        is_arbitrary = (tree.heights == 0) & (tree.lengths == 0) & tree.lengths.any()
        most[np.flatnonzero(is_arbitrary[self.nodes])] = 1
        return most

    @cached_property
    def at_nodes(self) -> Integers:
        """The clade that each node of the tree stands for, or -1."""
        return self._look_up(self._tree_keys)

    def index(self, members: Integers) -> int:
        return int(self._look_up(key_of(members, self.tree.n_leaves, self.rooted)[None])[0])

    def found_in(self, forest: Forest) -> Flags:
        """`out[tree, clade]`."""
        keys = node_keys(forest, self.rooted)[:, self.tree.n_leaves :]
        clades = np.where(forest.resolved, self._look_up(keys), -1)
        found = np.zeros((len(forest), len(self) + 1), bool)  # the last column takes the misses
        np.put_along_axis(found, clades, True, axis=1)
        return found[:, :-1]

    def moves_to(self, forest: Forest) -> Integers:
        """`out[tree, clade]`: the fewest leaves to move for the clade to match some branch."""
        tree, n_tips = self.tree, self.tree.n_leaves + self.rooted
        moves = np.tile(self.most_moves.astype(np.int32), (len(forest), 1))
        # Each group of clades is a set of runs in one ordering of the leaves.
        groups = [(0, tree.starts[: tree.n_leaves], tree.starts[self.nodes])]
        for first, members in enumerate(self.others, len(self.nodes)):
            places = np.full(tree.n_leaves, -1)
            places[members] = 0
            groups.append((first, places, np.zeros(1, int)))
        for first, places, starts in groups:
            sizes = self.sizes[first : first + len(starts)]
            _transfer(forest.children, forest.resolved, places, starts, sizes, n_tips, first, moves)
        return moves

    @cached_property
    def _tree_keys(self) -> Integers:
        return node_keys(Forest.of([self.tree]), self.rooted)[0]

    @cached_property
    def _table(self) -> tuple[Integers, Integers]:
        """The clades' keys by their first word, and the clades in that order, with an end mark."""
        extra = [key_of(members, self.tree.n_leaves, self.rooted) for members in self.others]
        keys = np.vstack([self._tree_keys[self.nodes], *extra, np.full(2, 2**64 - 1, np.uint64)])
        order = keys[:, 0].argsort()
        return keys[order].T.copy(), order

    def _look_up(self, keys: Integers) -> Integers:
        (first, second), clades = self._table
        at = np.searchsorted(first, keys[..., 0])
        return np.where((first[at] == keys[..., 0]) & (second[at] == keys[..., 1]), clades[at], -1)


@kernel
def _merge_keys(children: Integers, keys: Integers) -> None:
    n_leaves = children.shape[1] + 1
    for tree in range(len(children)):
        for merge in range(n_leaves - 1):
            left, right = children[tree, merge, 0], children[tree, merge, 1]
            for word in range(2):
                keys[tree, n_leaves + merge, word] = (
                    keys[tree, left, word] ^ keys[tree, right, word]
                )


@kernel
def _transfer(
    children: Integers,
    resolved: Flags,
    places: Integers,
    starts: Integers,
    sizes: Integers,
    n_tips: int,
    first: int,
    moves: Integers,
) -> None:
    """Lower `moves[tree, first + clade]`. A clade is the leaves whose places lie in its run."""
    n_leaves = len(places)
    # A node's leaves outside the clade less those inside; with the clade's size, they differ by it.
    excess = np.zeros((2 * n_leaves - 1, _LANES), np.int32)
    for block in range(0, len(starts), _LANES):
        begins, spans = starts[block : block + _LANES], sizes[block : block + _LANES]
        for leaf in range(n_leaves):
            for lane in range(len(spans)):
                inside = np.uintp(places[leaf] - begins[lane]) < np.uintp(spans[lane])
                excess[leaf, lane] = -1 if inside else 1
        for tree in range(len(children)):
            best = moves[tree, first + block : first + block + len(spans)]
            for merge in range(n_leaves - 1):
                left, right = np.uintp(children[tree, merge, 0]), np.uintp(children[tree, merge, 1])
                node = np.uintp(n_leaves + merge)
                for lane in range(_LANES):
                    excess[node, lane] = excess[left, lane] + excess[right, lane]
                if resolved[tree, merge]:
                    for lane in range(len(spans)):
                        differing = spans[lane] + excess[node, lane]
                        best[lane] = min(best[lane], min(differing, n_tips - differing))
