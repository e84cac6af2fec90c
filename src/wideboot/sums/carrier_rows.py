"""Carrier rows: lanes are replicates, and each set bit of a plane adds its row of counts.

The cost is proportional to the set bits, so this suits sparse planes. It runs on any CPU.
"""

from typing import Any

import numpy as np

from wideboot.arrays import Integers
from wideboot.jit import helper, inlined, kernel
from wideboot.simd import add, count_bits, deposit, lowest_bit, prefetch, zeros
from wideboot.sums.layout import DIGITS_PER_BYTE, LANES, ROW, SEGMENT, SPARE_ROWS
from wideboot.sums.packed_rows import UNROLLED, by_replicate, sum_run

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


@inlined
def sum_rows(digits: Integers, tile: int, rows: Integers, start: int, end: int) -> Any:
    """A 16-bit vector: the sum of a tile's `rows[start:end]`, which come in fours."""
    total, base = zeros(16, LANES), tile * digits.shape[1] * ROW
    for run in range(start, end, DIGITS_PER_BYTE):
        length = min(DIGITS_PER_BYTE, end - run)
        total = add(total, sum_run(digits, base, ROW, rows, run, length, 1))
    return by_replicate(total)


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
