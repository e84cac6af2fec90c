"""Weighted sums over observations for small blocks of items, held in vector registers.

Data lie in panels, `[block, observation, LANES]`, so that eight items' values in one observation
fill a cache line. Each sum runs over a list of observations. That skips those which a replicate
did not draw, over a third of them, which a matrix product cannot do. Every sum is taken in the
list's order, so it does not depend on what else is computed with it.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wideboot.jit import cpu_features
from wideboot.simd import Lowering, Memory, pick

LANES = 8
TILE = 4 * LANES  # items along each side of the square that `add_pair_sums` adds to
PRODUCT, SQUARED_GAP, ABSOLUTE_GAP = range(3)

_FLOATS = ir.VectorType(ir.DoubleType(), LANES)
_WORDS = ir.VectorType(ir.IntType(64), LANES)
_ZEROS = ir.Constant(_FLOATS, None)


def _broadcast(builder: Any, single: Any) -> Any:
    return pick(builder, single, single, [0] * LANES)


def _accumulate(builder: Any, total: Any, first: Any, second: Any) -> None:
    product = builder.fmul(first, second, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)


@contextmanager
def _each_observation(
    builder: Any, rows: Memory, weights: Memory, start: Any, stop: Any
) -> Iterator[tuple[Any, Any]]:
    """Loop over `rows[start:stop]`, giving each one's offset in a panel, and its weight."""
    with cgutils.for_range(builder, stop, start=start) as loop:
        row = builder.extract_element(rows.load(loop.index, 1), ir.IntType(32)(0))
        yield builder.mul(row, row.type(LANES)), _broadcast(builder, weights.load(row, 1))


def _gap(builder: Any, first: Any, second: Any, operation: int) -> Any:
    """The squared or absolute difference, or zero if either value is NaN."""
    gap = builder.fsub(first, second)
    if operation == SQUARED_GAP:
        gap = builder.fmul(gap, gap)
    else:
        unsigned = builder.and_(builder.bitcast(gap, _WORDS), _WORDS([2**63 - 1] * LANES))
        gap = builder.bitcast(unsigned, _FLOATS)
    return builder.select(builder.fcmp_ordered(">", gap, _ZEROS), gap, _ZEROS)


@intrinsic(prefer_literal=True)
def add_pair_sums(
    _: Any,
    panels: Any,
    rows: Any,
    weights: Any,
    tile: Any,
    start: Any,
    stop: Any,
    down: Any,
    across: Any,
    corner: Any,
    operation: Any,
) -> Lowering:
    """Add the weighted `operation` of each pair from the panels at offsets `down` and `across`.

    The sums go to the square of `tile` that starts at `corner`.
    """
    height = LANES if "avx512f" in cpu_features() else LANES // 2  # what the registers hold
    arrays = (panels, rows, weights, tile)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data, listed, weighing, out = (
            Memory(context, builder, *array) for array in zip(arrays, args, strict=False)
        )
        start, stop, down, across, corner = args[4:9]
        for first in range(0, LANES, height):
            totals = {
                item: cgutils.alloca_once_value(builder, out.load(corner, LANES, item * TILE))
                for item in range(first, first + height)
            }
            with _each_observation(builder, listed, weighing, start, stop) as (offset, weight):
                others = data.load(builder.add(across, offset), LANES)
                weighted = builder.fmul(others, weight)
                for item, total in totals.items():
                    value = _broadcast(builder, data.load(builder.add(down, offset), 1, item))
                    if operation.literal_value == PRODUCT:
                        _accumulate(builder, total, value, weighted)
                    else:
                        gap = _gap(builder, value, others, operation.literal_value)
                        _accumulate(builder, total, gap, weight)
            for item, total in totals.items():
                out.store(corner, builder.load(total), item * TILE)

    return types.void(*arrays, *[types.intp] * 5, operation), emit


@intrinsic
def store_moments(
    _: Any,
    panels: Any,
    rows: Any,
    weights: Any,
    moments: Any,
    start: Any,
    stop: Any,
    offsets: Any,
    at: Any,
    missing: Any,
) -> Lowering:
    """The weight, sum and sum of squares of the values present, in the panels at `offsets`.

    They go to three consecutive runs of `TILE` in `moments`. `missing` is the bits of a gap.
    A panel that repeats the one before it may be left out.
    """
    together = offsets.count if "avx512f" in cpu_features() else 1  # what the registers hold
    arrays = (panels, rows, weights, moments)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data, listed, weighing, out = (
            Memory(context, builder, *array) for array in zip(arrays, args, strict=False)
        )
        start, stop, starts, at, missing = args[4:]
        gap = _broadcast(builder, builder.bitcast(missing, ir.VectorType(missing.type, 1)))
        blocks = cgutils.unpack_tuple(builder, starts)

        def sum_blocks(chosen: range) -> None:
            totals = {
                block: [cgutils.alloca_once_value(builder, _ZEROS) for _ in range(3)]
                for block in chosen
            }
            with _each_observation(builder, listed, weighing, start, stop) as (offset, weight):
                for block, slots in totals.items():
                    values = data.load(builder.add(blocks[block], offset), LANES)
                    _add_moments(builder, slots, values, weight, gap)
            for block, slots in totals.items():
                for moment, slot in enumerate(slots):
                    out.store(at, builder.load(slot), moment * TILE + block * LANES)

        sum_blocks(range(together))
        for block in range(together, len(blocks)):
            with builder.if_then(builder.icmp_signed("!=", blocks[block], blocks[block - 1])):
                sum_blocks(range(block, block + 1))

    return types.void(*arrays, types.intp, types.intp, offsets, types.intp, types.int64), emit


def _add_moments(builder: Any, slots: list[Any], values: Any, weight: Any, gap: Any) -> None:
    count, total, squares = slots
    present = builder.icmp_unsigned("!=", builder.bitcast(values, _WORDS), gap)
    values = builder.select(present, values, _ZEROS)
    weighted = builder.fmul(values, weight)
    for slot, term in ((count, builder.select(present, weight, _ZEROS)), (total, weighted)):
        builder.store(builder.fadd(builder.load(slot), term), slot)
    _accumulate(builder, squares, values, weighted)
