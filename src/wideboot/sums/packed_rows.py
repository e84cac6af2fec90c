"""Adding up rows of packed digits, with three vector operations for each register of a row.

A 16-bit word of a row holds four digits, a b c d from the lowest. Rows are added byte by byte, as
they are and moved down one digit. That gives the sums of a + 16b, c + 16d, b + 16c and d, each
modulo 256, from which all four follow if none passes 255.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from wideboot.arrays import Integers
from wideboot.jit import inlined
from wideboot.simd import Lowering, Vector, add, concatenate, load, pick, zeros
from wideboot.sums.layout import DIGIT_BITS, LANES, ROW

UNROLLED = 4
_WORDS = Vector(16, ROW // 2)


def _each_word(value: int) -> Any:
    return ir.Constant(_WORDS.llvm, [value] * _WORDS.lanes)


@intrinsic
def _moved_down(_: Any, row: Any) -> Lowering:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        words = builder.bitcast(args[0], _WORDS.llvm)
        return builder.bitcast(builder.lshr(words, _each_word(DIGIT_BITS)), row.llvm)

    return row(row), emit


@intrinsic
def _sums_by_digit(_: Any, plain: Any, moved: Any) -> Lowering:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        carried = builder.shl(args[1], ir.Constant(moved.llvm, [DIGIT_BITS] * ROW))
        a_and_c = builder.bitcast(builder.sub(args[0], carried), _WORDS.llvm)
        rest = builder.bitcast(args[1], _WORDS.llvm)
        c, d = (builder.lshr(words, _each_word(8)) for words in (a_and_c, rest))
        rest = builder.sub(rest, builder.shl(c, _each_word(DIGIT_BITS)))
        a, b = (builder.and_(words, _each_word(255)) for words in (a_and_c, rest))
        return concatenate(builder, [a, b, c, d])

    return Vector(16, LANES)(plain, moved), emit


@intrinsic
def by_replicate(_: Any, sums: Any) -> Lowering:
    """Put sums that come from `sum_run` in the order of their replicates."""
    digits = [lane // ROW + 2 * (lane % 2) for lane in range(LANES)]
    lanes = [digit * _WORDS.lanes + lane % ROW // 2 for lane, digit in enumerate(digits)]
    return sums(sums), lambda _, builder, __, args: pick(builder, args[0], args[0], lanes)


@inlined
def sum_run(
    table: Integers, base: int, unit: int, places: Integers, start: int, length: int, stride: int
) -> Any:
    """A 16-bit vector: the sums of the rows at `base + unit * place`, none of which may pass 255.

    It takes `length` of the `places`, a multiple of `UNROLLED`, from `start` and `stride` apart.
    """
    plain, moved = zeros(8, ROW), zeros(8, ROW)
    for step in range(0, length, UNROLLED):
        for more in range(UNROLLED):
            place = places[np.uintp(start + (step + more) * stride)]
            row = load(table, base + unit * np.intp(place), ROW)
            plain, moved = add(plain, row), add(moved, _moved_down(row))
    return _sums_by_digit(plain, moved)
