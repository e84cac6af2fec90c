"""The nodes of a bootstrap tree, and the one move that every search makes: swapping two of them.

A node's histogram keeps the counts on which all the replicates below it agree, and is zero
elsewhere. Its size is the number of counts that are not zero.
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wideboot.arrays import Integers, aligned
from wideboot.jit import helper, kernel
from wideboot.simd import Lowering, Memory

_LANES = 64  # histograms are padded with zeros to a multiple of this


class Nodes(NamedTuple):
    """Nodes 0 to B - 1 are the replicates, and node 2B - 2 is the root.

    `histograms` has two more rows: an empty one, which is the root's parent, and a scratch row.
    """

    histograms: Integers  # [node, observation]
    sizes: Integers
    parents: Integers
    children: Integers  # [node, (left, right)]; -1 for a leaf
    depths: Integers  # below the root

    @classmethod
    def unjoined(cls, counts: Integers) -> Nodes:
        """The leaves of `counts[replicate, observation]`, with room for the nodes above them."""
        n_leaves, n_observations = counts.shape
        n_nodes, width = 2 * n_leaves - 1, -(-n_observations // _LANES) * _LANES
        histograms = aligned((n_nodes + 2, width), np.min_scalar_type(counts.max()))
        histograms[:] = 0
        histograms[:n_leaves, :n_observations] = counts
        sizes, depths = np.zeros((2, n_nodes), np.int64)
        sizes[:n_leaves] = np.count_nonzero(counts, axis=1)
        return cls(histograms, sizes, np.full(n_nodes, n_nodes), np.full((n_nodes, 2), -1), depths)

    @property
    def n_leaves(self) -> int:
        return (len(self.sizes) + 1) // 2

    @property
    def saved(self) -> int:
        """The additions that the tree spares: the total size of its internal nodes."""
        return int(self.sizes[self.n_leaves :].sum())

    def copy(self) -> Nodes:
        histograms = aligned(self.histograms.shape, self.histograms.dtype)
        histograms[:] = self.histograms
        return Nodes(histograms, *(array.copy() for array in self[1:]))

    def depth_first(self) -> Integers:
        """All nodes, each before its left subtree and that before its right."""
        children, waiting, order = self.children.tolist(), [len(self.sizes) - 1], []
        while waiting:
            order.append(node := waiting.pop())
            waiting.extend(child for child in reversed(children[node]) if child >= 0)
        return np.array(order)


@intrinsic
def _intersect_lanes(_: Any, rows: Any, first: Any, second: Any, out: Any) -> Lowering:
    """Intersect `_LANES` counts at two offsets into a third, and return how many are not zero."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = Memory(context, builder, rows, args[0])
        these, those = memory.load(args[1], _LANES), memory.load(args[2], _LANES)
        zero = ir.Constant(these.type, None)
        common = builder.select(builder.icmp_unsigned("==", these, those), these, zero)
        memory.store(args[3], common)
        present = builder.icmp_unsigned("!=", common, zero)
        return builder.ctpop(builder.bitcast(present, ir.IntType(_LANES)))

    return types.int64(rows, types.intp, types.intp, types.intp), emit


@helper
def intersect(histograms: Integers, first: int, second: int, out: int) -> int:
    """Write the intersection of two rows to row `out`, and return its size."""
    width, size = histograms.shape[1], 0
    for at in range(0, width, _LANES):
        size += _intersect_lanes(
            histograms, first * width + at, second * width + at, out * width + at
        )
    return size


@helper
def scratch_row(nodes: Nodes) -> int:
    return len(nodes.histograms) - 1


@helper
def sibling(nodes: Nodes, node: int) -> int:
    parent = nodes.parents[node]
    return nodes.children[parent, 0] + nodes.children[parent, 1] - node


@helper
def steps_to_meet(nodes: Nodes, node: int, other: int) -> int:
    """How far above `node` its lowest common ancestor with `other` is."""
    parents, depths, steps = nodes.parents, nodes.depths, 0
    while node != other:
        if depths[node] >= depths[other]:
            node, steps = parents[node], steps + 1
        else:
            other = parents[other]
    return steps


@helper
def replacement_gain(nodes: Nodes, node: int, other: int) -> int:
    """How much the ancestors of `node` would grow if `other` swapped places with it.

    Common ancestors keep their leaves, so they stay as they are.
    """
    common, scratch, gain = other, scratch_row(nodes), 0
    for _ in range(steps_to_meet(nodes, node, other) - 1):
        size = intersect(nodes.histograms, common, sibling(nodes, node), scratch)
        common, node = scratch, nodes.parents[node]
        if size == 0 and nodes.sizes[node] == 0:
            break  # everything above is empty too, before and after
        gain += size - nodes.sizes[node]
    return gain


@kernel
def swap_gain(nodes: Nodes, first: int, second: int) -> int:
    return replacement_gain(nodes, first, second) + replacement_gain(nodes, second, first)


@helper
def _refresh_ancestors(nodes: Nodes, node: int, steps: int) -> None:
    for _ in range(steps):
        parent = nodes.parents[node]
        size = intersect(nodes.histograms, node, sibling(nodes, node), parent)
        if size == 0 and nodes.sizes[parent] == 0:
            break
        nodes.sizes[parent], node = size, parent


@kernel
def swap(nodes: Nodes, first: int, second: int) -> None:
    """Exchange two leaves, or two nodes of one depth. Neither makes the tree any higher."""
    parents, children, depths = nodes.parents, nodes.children, nodes.depths
    above_first, above_second = parents[first], parents[second]
    side_of_first = int(children[above_first, 1] == first)
    side_of_second = int(children[above_second, 1] == second)
    children[above_first, side_of_first], children[above_second, side_of_second] = second, first
    parents[first], parents[second] = above_second, above_first
    depths[first], depths[second] = depths[second], depths[first]
    _refresh_ancestors(nodes, first, steps_to_meet(nodes, first, second) - 1)
    _refresh_ancestors(nodes, second, steps_to_meet(nodes, second, first) - 1)
