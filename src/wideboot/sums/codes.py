"""Planes cut into codes: the bits of a few observations each, which index tables of subsets."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wideboot.arrays import Integers, aligned, reused
from wideboot.jit import borrowing
from wideboot.simd import Lowering, Memory, Vector, count_bits, splat, store, transpose
from wideboot.sums.layout import SEGMENT, SPARE_ROWS

STRIP = 128  # planes
_SQUARE = 16  # 16-bit words of so many planes are turned at a time
_LONGEST = SEGMENT // 16 + _SQUARE  # words; the last steps overrun a segment


@intrinsic
def _codes_at(_: Any, columns: Any, start: Any, bits: Any, scale: Any) -> Lowering:
    """`scale` times the `bits` from observation `start`, for each lane of `columns[word, lane]`."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory, number = Memory(context, builder, columns, args[0]), args[1].type
        offset = builder.mul(builder.lshr(args[1], number(4)), number(STRIP))
        down = builder.and_(args[1], number(15))
        mask = builder.sub(builder.shl(number(1), args[2]), number(1))
        down, up, mask, one, times = (
            splat(builder, builder.trunc(value, ir.IntType(16)), STRIP)
            for value in (down, builder.sub(number(15), down), mask, number(1), args[3])
        )
        low = builder.lshr(memory.load(offset, STRIP), down)
        high = builder.shl(builder.shl(memory.load(offset, STRIP, STRIP), one), up)
        return builder.mul(builder.and_(builder.or_(low, high), mask), times)

    return Vector(16, STRIP)(columns, *[types.intp] * 3), emit


@borrowing
def _cut(
    planes: Integers,
    chosen: Integers,
    first_word: int,
    n_words: int,
    bits: int,
    scale: int,
    rows: Integers,
    columns: Integers,
    codes: Integers,
    sizes: Integers,
) -> None:
    whole_words = rows.view(np.uint64)
    for strip in range(len(codes)):
        for corner in range(strip * STRIP, min((strip + 1) * STRIP, len(chosen)), _SQUARE):
            for plane in range(corner, min(corner + _SQUARE, len(chosen))):
                own, row, size = planes[chosen[plane], first_word:], whole_words[plane - corner], 0
                for word in range(n_words):
                    row[word] = own[word]
                    size += count_bits(own[word])
                sizes[plane] = size
            for word in range(0, len(columns), _SQUARE):
                at = word * STRIP + corner % STRIP
                transpose(rows, word, _LONGEST, columns, at, STRIP, _SQUARE)
        for step in range(codes.shape[1]):
            store(codes[strip], step * STRIP, _codes_at(columns, step * bits, bits, scale))


def cut_into_codes(
    planes: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    bits: int,
    steps: int,
    scale: int,
    sizes: Integers,
) -> Integers:
    """`[strip, step, lane]`: `scale` times each chosen plane's `bits`, in the segment of `digits`.

    The steps come to a multiple of `steps`. `sizes` gets each plane's number of set bits.
    """
    n_observations = digits.shape[1] - SPARE_ROWS
    n_steps = -(-n_observations // (bits * steps)) * steps
    codes = reused("steps", (-(-len(chosen) // STRIP), n_steps, STRIP), np.uint8)
    n_columns = (n_steps * bits // 16 + 1 + _SQUARE) // _SQUARE * _SQUARE
    rows, columns = np.zeros((_SQUARE, _LONGEST), np.uint16), aligned((n_columns, STRIP), np.uint16)
    n_words = -(-n_observations // 64)
    _cut(planes, chosen, first_word, n_words, bits, scale, rows, columns, codes, sizes)
    return codes
