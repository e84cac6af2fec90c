"""Carrier rows: lanes are replicates, and each set bit of a plane adds its row of counts.

The cost is proportional to the set bits, so this suits sparse planes. It runs on any CPU.
"""

from typing import Any

import numpy as np

from wideboot.arrays import Integers
from wideboot.jit import helper, inlined, kernel
from wideboot.simd import add, any_bits, count_bits, deposit, load, lowest_bit, prefetch, zeros
from wideboot.sums.layout import DIGITS_PER_BYTE, LANES, ROW, SEGMENT, SPARE_ROWS
from wideboot.sums.packed_rows import UNIT, UNROLLED, by_replicate, sum_run

_LISTED = 1 << 17  # carriers listed at a time
_ROW_UNITS = ROW // UNIT
_AHEAD = 4  # planes, between asking for a row of sums and writing it


@helper
def _mark_heavy(digits: Integers, heavy: Integers) -> None:
    """Set the bit of each observation that has a digit above 7 in some replicate."""
    for row in range(digits.shape[1] - SPARE_ROWS):
        is_heavy = False
        for tile in range(len(digits)):
            is_heavy |= any_bits(load(digits, (tile * digits.shape[1] + row) * ROW, ROW), 0x88)
        heavy[row >> 6] |= np.uint64(is_heavy) << np.uint64(row & 63)


@inlined
def _list_in_bursts(
    words: Integers, heavy: Integers, burst: int, places: Integers, end: int
) -> int:
    for index in range(len(words)):
        word, at = words[index] & ~heavy[index], end
        end += count_bits(word)
        while True:  # surplus entries are overwritten, which is cheaper than a branch per bit
            for _ in range(burst):
                places[np.uintp(at)] = (64 * index + lowest_bit(word)) * _ROW_UNITS
                word &= word - np.uint64(1)
                at += 1
            if not word:
                break
    return end


@helper
def _list_carriers(words: Integers, heavy: Integers, blank: int, places: Integers, end: int) -> int:
    """Append the places of the set bits' rows, padded with `blank` to a multiple of `UNROLLED`.

    They come in pairs whose digits add up to a digit: a heavy row is paired with the blank.
    """
    size = n_heavy = 0
    for index in range(len(words)):
        size += count_bits(words[index])
        n_heavy += count_bits(words[index] & heavy[index])
    for index in range(len(words) if n_heavy else 0):
        word = words[index] & heavy[index]
        while word:
            places[end], places[end + 1] = (64 * index + lowest_bit(word)) * _ROW_UNITS, blank
            word, end = word & word - np.uint64(1), end + 2
    if size > len(words):
        end = _list_in_bursts(words, heavy, 8, places, end)
    elif size:
        end = _list_in_bursts(words, heavy, 2, places, end)
    for spare in range(UNROLLED):
        places[np.uintp(end + spare)] = blank
    return -(-end // UNROLLED) * UNROLLED


@inlined
def sum_rows(
    tile: Integers, unit: int, places: Integers, start: int, end: int, in_pairs: bool
) -> Any:
    """A 16-bit vector: the sum of the rows at `places[start:end]`, given as for `sum_run`."""
    total, longest = zeros(16, LANES), DIGITS_PER_BYTE << in_pairs
    for run in range(start, end, longest):
        total = add(total, sum_run(tile, unit, places, run, min(longest, end - run), in_pairs))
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
    carriers = np.empty(_LISTED + 3 * SEGMENT, np.uint16)
    bounds = np.empty(len(chosen) + 1, np.int64)
    heavy, blank = np.zeros(last_word - first_word, np.uint64), n_observations * _ROW_UNITS
    _mark_heavy(digits, heavy)
    done = 0
    while done < len(chosen):
        listed = 0
        bounds[0] = 0
        while done + listed < len(chosen) and bounds[listed] < _LISTED:
            words = planes[chosen[done + listed], first_word:last_word]
            bounds[listed + 1] = _list_carriers(words, heavy, blank, carriers, bounds[listed])
            listed += 1
        for tile in range(-(-n_replicates // LANES)):
            own = digits[tile]
            for plane in range(listed):
                soon = chosen[done + min(plane + _AHEAD, listed - 1)]
                prefetch(out, soon * out.shape[1] + tile * LANES, LANES)
                total = sum_rows(own, UNIT, carriers, bounds[plane], bounds[plane + 1], True)
                at = chosen[done + plane] * out.shape[1] + tile * LANES
                deposit(out, at, total, shift, first)
        done += listed
