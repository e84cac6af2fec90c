"""Squared distances from centres to a block of items, whose lanes are the items."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wideboot.arrays import Floats, Integers
from wideboot.jit import helper
from wideboot.simd import Lowering, Memory, add_product, pick

BLOCK = 16  # items


@helper
def fill_blocks(points: Floats, items: Integers, blocks: Floats) -> None:
    """Those `points[item, axis]` as `[block, axis, lane]`. The last item fills the last block."""
    for place in range(len(blocks) * BLOCK):
        point = points[items[min(place, len(items) - 1)]]
        for axis in range(len(point)):
            blocks[np.uintp(place // BLOCK), axis, np.uintp(place % BLOCK)] = point[axis]


@intrinsic
def store_gaps(_: Any, block: Any, centres: Any, pair: Any, scales: Any, out: Any) -> Lowering:
    """For each of a pair of clusters, `out[cluster]` gets its scale times the squared distances.

    Two at a time keep the CPU's pipelines full.
    """
    lanes = ir.VectorType(ir.DoubleType(), BLOCK)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        points, means, factors, target = (
            Memory(context, builder, kind, args[at])
            for at, kind in ((0, block), (1, centres), (3, scales), (4, out))
        )
        width = builder.extract_value(context.make_array(block)(context, builder, args[0]).shape, 0)
        clusters = cgutils.unpack_tuple(builder, args[2])
        totals = [cgutils.alloca_once_value(builder, ir.Constant(lanes, None)) for _ in clusters]

        def each_lane(memory: Memory, offset: Any) -> Any:
            single = memory.load(offset, 1)
            return pick(builder, single, single, [0] * BLOCK)

        with cgutils.for_range(builder, width) as loop:
            own = points.load(builder.mul(loop.index, width.type(BLOCK)), BLOCK)
            for cluster, total in zip(clusters, totals, strict=True):
                at = builder.add(builder.mul(cluster, width), loop.index)
                gap = builder.fsub(own, each_lane(means, at))
                add_product(builder, total, gap, gap)
        for cluster, total in zip(clusters, totals, strict=True):
            scaled = builder.fmul(builder.load(total), each_lane(factors, cluster))
            target.store(builder.mul(cluster, width.type(BLOCK)), scaled)

    return types.void(block, centres, types.UniTuple(types.intp, 2), scales, out), emit
