"""Carrier rows: lanes are replicates, and each set bit of a plane adds its row of counts.

The cost is proportional to the set bits, so this suits sparse planes. It runs on any CPU.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from wideboot.arrays import Integers
from wideboot.jit import helper, inlined, kernel
from wideboot.simd import (
    Lowering,
    Vector,
    add,
    bit_field,
    concatenate,
    count_bits,
    deposit,
    load,
    lowest_bit,
    prefetch,
    zeros,
)
from wideboot.sums.layout import DIGIT_BITS, DIGITS_PER_BYTE, LANES, ROW, SEGMENT, SPARE_ROWS

UNROLLED = 4
_LISTED = 1 << 17  # carriers listed at a time
_AHEAD = 4  # planes, between asking for a row of sums and writing it


@inlined
def _list_in_bursts(words: Integers, burst: int, carriers: Integers, end: int) -> int:
    for index in range(len(words)):
        word, at = words[index], end
        end += count_bits(word)
        while True:  # surplus entries are overwritten, which is cheaper than a branch per bit
            for _ in range(burst):
                carriers[np.uintp(at)] = 64 * index + lowest_bit(word)
                word &= word - np.uint64(1)
                at += 1
            if not word:
                break
    return end


@helper
def _list_carriers(words: Integers, blank: int, carriers: Integers, end: int) -> int:
    """Append the positions of the set bits, padded with `blank` to a multiple of `UNROLLED`."""
    size = 0
    for index in range(len(words)):
        size += count_bits(words[index])
    if size > len(words):
        end = _list_in_bursts(words, 8, carriers, end)
    elif size:
        end = _list_in_bursts(words, 2, carriers, end)
    for spare in range(UNROLLED):
        carriers[np.uintp(end + spare)] = blank
    return -(-end // UNROLLED) * UNROLLED


@intrinsic
def _both_halves(_: Any, bytes_: Any, high: Any) -> Lowering:
    """A tile's sums, from the sums of its rows' bytes, which wrap, and of their high digits."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        carried = builder.shl(args[1], ir.Constant(high.llvm, [DIGIT_BITS] * ROW))
        return concatenate(builder, [builder.sub(args[0], carried), args[1]])

    return Vector(8, LANES)(bytes_, high), emit


@inlined
def sum_rows(digits: Integers, tile: int, rows: Integers, start: int, end: int) -> Any:
    """A 16-bit vector: the sum of a tile's `rows[start:end]`, which come in fours."""
    total, base = zeros(16, LANES), tile * digits.shape[1] * ROW
    for run in range(start, end, DIGITS_PER_BYTE):
        both, high = zeros(8, ROW), zeros(8, ROW)
        for step in range(run, min(run + DIGITS_PER_BYTE, end), UNROLLED):
            for carrier in range(UNROLLED):
                row = load(digits, base + np.intp(rows[np.uintp(step + carrier)]) * ROW, ROW)
                both, high = add(both, row), add(high, bit_field(row, DIGIT_BITS, DIGIT_BITS))
        total = add(total, _both_halves(both, high))
    return total


@kernel
def sum_carrier_rows(
    planes: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    shift: int,
    first: bool,
    out: Integers,
    n_replicates: int,
) -> None:
    n_observations = digits.shape[1] - SPARE_ROWS
    last_word = first_word + (n_observations + 63) // 64
    carriers = np.empty(_LISTED + 2 * SEGMENT, np.uint16)
    bounds = np.empty(len(chosen) + 1, np.int64)
    done = 0
    while done < len(chosen):
        listed = 0
        bounds[0] = 0
        while done + listed < len(chosen) and bounds[listed] < _LISTED:
            words = planes[chosen[done + listed], first_word:last_word]
            bounds[listed + 1] = _list_carriers(words, n_observations, carriers, bounds[listed])
            listed += 1
        for tile in range(-(-n_replicates // LANES)):
            for plane in range(listed):
                soon = chosen[done + min(plane + _AHEAD, listed - 1)]
                prefetch(out, soon * out.shape[1] + tile * LANES, LANES)
                total = sum_rows(digits, tile, carriers, bounds[plane], bounds[plane + 1])
                at = chosen[done + plane] * out.shape[1] + tile * LANES
                deposit(out, at, total, shift, first)
        done += listed
