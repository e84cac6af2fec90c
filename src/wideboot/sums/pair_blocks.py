"""Weighted sums over observations for small blocks of items, held in vector registers.

Data lie in panels, `[block, observation, LANES]`, so that eight items' values in one observation
fill a cache line. Each sum runs over a list of observations. That skips those which a replicate
did not draw, over a third of them, which a matrix product cannot do. Every sum is taken in the
list's order, so it does not depend on what else is computed with it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wideboot.arrays import Floats, Integers
from wideboot.jit import cpu_features
from wideboot.simd import Lowering, Memory, add_product, pick

LANES = 8
TILE = 4 * LANES  # items along each side of the square that `add_pair_sums` adds to
PRODUCT, SQUARED_GAP, ABSOLUTE_GAP = range(3)
# Which pairs of a block are wanted: all, those above its diagonal, or those of its left half.
WHOLE, UPPER, LEFT = range(3)

_MOST_TOTALS = 10  # registers, with room for the operands


def _broadcast(builder: Any, single: Any, lanes: int) -> Any:
    return pick(builder, single, single, [0] * lanes)


def _as_words(builder: Any, floats: Any) -> Any:
    return builder.bitcast(floats, ir.VectorType(ir.IntType(64), floats.type.count))


class Span(NamedTuple):
    """The observations `rows[start:stop]`."""

    panels: Floats
    rows: Integers
    weights: Floats  # [observation]
    start: int
    stop: int


@contextmanager
def _each_observation(
    context: Any, builder: Any, span_type: Any, span: Any, lanes: int
) -> Iterator[tuple[Callable[[Any, int, int], Any], Any, Any]]:
    """Loop over a span. Each observation comes as a way to load its values from a panel, its
    offset in a chunk, and its weight."""
    *arrays, start, stop = cgutils.unpack_tuple(builder, span)
    panels, rows, weights = (
        Memory(context, builder, *array) for array in zip(span_type, arrays, strict=False)
    )
    with cgutils.for_range(builder, stop, start=start) as loop:
        row = builder.extract_element(rows.load(loop.index, 1), ir.IntType(32)(0))
        offset = builder.mul(row, row.type(LANES))
        yield (
            lambda panel, size, item: panels.load(builder.add(panel, offset), size, item),
            builder.mul(builder.sub(loop.index, start), row.type(LANES)),
            _broadcast(builder, weights.load(row, 1), lanes),
        )


def _gap(builder: Any, first: Any, second: Any, operation: int) -> Any:
    """The squared or absolute difference, or zero if either value is NaN."""
    gap, zeros = builder.fsub(first, second), ir.Constant(first.type, None)
    if operation == SQUARED_GAP:
        gap = builder.fmul(gap, gap)
    else:
        words = _as_words(builder, gap)
        unsigned = builder.and_(words, words.type([2**63 - 1] * words.type.count))
        gap = builder.bitcast(unsigned, first.type)
    return builder.select(builder.fcmp_ordered(">", gap, zeros), gap, zeros)


def _passes(shape: int, width: int) -> list[tuple[tuple[int, int], ...]]:
    """For each pass over the observations, the row and first column of its registers of sums."""
    cells = [
        (item, column)
        for item in range(LANES)
        for column in range(0, LANES // 2 if shape == LEFT else LANES, width)
        if shape != UPPER or item < column + width - 1
    ]
    return list(batched(cells, LANES if len(cells) > _MOST_TOTALS else _MOST_TOTALS, strict=False))


@intrinsic(prefer_literal=True)
def add_pair_sums(
    _: Any, span: Any, chunk: Any, tile: Any, offsets: Any, operation: Any, shape: Any
) -> Lowering:
    """Add the weighted `operation` of pairs of items from two panels to a square of `tile`.

    `offsets` are of the panels and the square. Products take the second panel from the `chunk`
    that `weigh_chunk` filled.
    """
    width = LANES if "avx512f" in cpu_features() else LANES // 2

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        weighted = Memory(context, builder, chunk, args[1])
        out = Memory(context, builder, tile, args[2])
        down, across, corner = cgutils.unpack_tuple(builder, args[3])
        for cells in _passes(shape.literal_value, width):
            places = [item * TILE + column for item, column in cells]
            held = (out.load(corner, width, at) for at in places)
            totals = [cgutils.alloca_once_value(builder, each) for each in held]
            observations = _each_observation(context, builder, span, args[0], width)
            with observations as (load, in_chunk, weight):
                for (item, column), total in zip(cells, totals, strict=True):
                    value = _broadcast(builder, load(down, 1, item), width)
                    if operation.literal_value == PRODUCT:
                        add_product(builder, total, value, weighted.load(in_chunk, width, column))
                    else:
                        others = load(across, width, column)
                        gap = _gap(builder, value, others, operation.literal_value)
                        add_product(builder, total, gap, weight)
            for at, total in zip(places, totals, strict=True):
                out.store(corner, builder.load(total), at)

    return types.void(span, chunk, tile, offsets, operation, shape), emit


@intrinsic
def weigh_chunk(_: Any, span: Any, panel: Any, chunk: Any) -> Lowering:
    """Fill `chunk` with the weighted values of the panel at that offset."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        out = Memory(context, builder, chunk, args[2])
        with _each_observation(context, builder, span, args[0], LANES) as (load, in_chunk, weight):
            out.store(in_chunk, builder.fmul(load(args[1], LANES, 0), weight))

    return types.void(span, types.intp, chunk), emit


@intrinsic(prefer_literal=True)
def add_moments(
    _: Any, span: Any, panel: Any, moments: Any, at: Any, is_first: Any, operation: Any
) -> Lowering:
    """The weight, sum and sum of squares of the values present in the panel at that offset.

    They are added to, or if `is_first` replace, those at `at` and `TILE` apart in `moments`.
    """
    missing = missing_for(operation.literal_value)
    gaps = ir.Constant(ir.VectorType(ir.IntType(64), LANES), [int(missing.view(np.int64))] * LANES)
    zeros = ir.Constant(ir.VectorType(ir.DoubleType(), LANES), None)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        out = Memory(context, builder, moments, args[2])
        count, total, squares = slots = [
            cgutils.alloca_once_value(builder, builder.select(args[4], zeros, held))
            for held in (out.load(args[3], LANES, moment * TILE) for moment in range(3))
        ]
        with _each_observation(context, builder, span, args[0], LANES) as (load, _, weight):
            values = load(args[1], LANES, 0)
            present = builder.icmp_unsigned("!=", _as_words(builder, values), gaps)
            if missing != 0:
                values = builder.select(present, values, zeros)
            weighted = builder.fmul(values, weight)
            for slot, term in ((count, builder.select(present, weight, zeros)), (total, weighted)):
                builder.store(builder.fadd(builder.load(slot), term), slot)
            add_product(builder, squares, values, weighted)
        for moment, slot in enumerate(slots):
            out.store(args[3], builder.load(slot), moment * TILE)

    return types.void(span, types.intp, moments, types.intp, types.boolean, operation), emit


def missing_for(operation: int) -> np.float64:
    """A gap must add nothing: to products as -0.0, which no datum is, and to gaps as NaN."""
    return np.float64(-0.0 if operation == PRODUCT else np.nan)
