"""Adding up rows of packed digits, with three vector operations for each register of a row.

A 16-bit word of a row holds four digits, a b c d from the lowest. Rows are added byte by byte, as
they are and moved down one digit. That gives the sums of a + 16b, c + 16d, b + 16c and d, each
modulo 256, from which all four follow if none passes 255.
"""

from typing import Any

import numpy as np
from numba.extending import intrinsic

from wideboot.arrays import Integers
from wideboot.jit import inlined
from wideboot.simd import Lowering, Vector, add, concatenate, filled, load, pick, zeros
from wideboot.sums.layout import DIGIT_BITS, ROW

UNROLLED = 4
UNIT = 8  # bytes; the largest that an x86 address can count in


@intrinsic
def moved_down(_: Any, row: Any) -> Lowering:
    words = Vector(16, row.lanes // 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        moved = builder.lshr(builder.bitcast(args[0], words.llvm), filled(words, DIGIT_BITS))
        return builder.bitcast(moved, row.llvm)

    return row(row), emit


@intrinsic
def sums_by_digit(_: Any, plain: Any, moved: Any) -> Lowering:
    """The 16-bit sums of every word's a, then of b, c and d."""
    words = Vector(16, plain.lanes // 2)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        carried = builder.shl(args[1], filled(moved, DIGIT_BITS))
        a_and_c = builder.bitcast(builder.sub(args[0], carried), words.llvm)
        rest = builder.bitcast(args[1], words.llvm)
        c, d = (builder.lshr(both, filled(words, 8)) for both in (a_and_c, rest))
        rest = builder.sub(rest, builder.shl(c, filled(words, DIGIT_BITS)))
        a, b = (builder.and_(both, filled(words, 255)) for both in (a_and_c, rest))
        return concatenate(builder, [a, b, c, d])

    return Vector(16, 2 * plain.lanes)(plain, moved), emit


@intrinsic
def by_replicate(_: Any, sums: Any) -> Lowering:
    """Put sums that come from `sums_by_digit` in the order of their replicates."""
    half = sums.lanes // 2
    digits = [lane // half + 2 * (lane % 2) for lane in range(sums.lanes)]
    lanes = [digit * half // 2 + lane % half // 2 for lane, digit in enumerate(digits)]
    return sums(sums), lambda _, builder, __, args: pick(builder, args[0], args[0], lanes)


@inlined
def sum_run(
    table: Integers, unit: int, places: Integers, start: int, length: int, in_pairs: bool
) -> Any:
    """A 16-bit vector: the sums of the rows at `unit * place`, none of which may pass 255.

    It takes `length` of the `places`, a multiple of `UNROLLED`, from `start`.
    If they come `in_pairs` whose digits add up to a digit, that saves a third of the work.
    """
    plain, moved = zeros(8, ROW), zeros(8, ROW)
    for step in range(0, length, UNROLLED):
        for more in range(0, UNROLLED, 2):
            at = start + step + more
            one = load(table, unit * np.intp(places[np.uintp(at)]), ROW)
            other = load(table, unit * np.intp(places[np.uintp(at + 1)]), ROW)
            both = add(one, other)
            down = moved_down(both) if in_pairs else add(moved_down(one), moved_down(other))
            plain, moved = add(plain, both), add(moved, down)
    return sums_by_digit(plain, moved)
