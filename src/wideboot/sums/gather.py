"""Bit planes of one group of observations, straight from packed 2-bit codes."""

from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Integers
from wideboot.jit import helper, kernel
from wideboot.simd import count_bits
from wideboot.sums.tallies import LOW_BITS, pack_codes

_MOVES = 5  # a code moves down by at most 31 places
_SQUEEZES = tuple(
    np.uint64(mask)
    for mask in (0x3333333333333333, 0x0F0F0F0F0F0F0F0F, 0x00FF00FF00FF00FF, 0x0000FFFF0000FFFF)
)


class Gather(NamedTuple):
    """How to close up a group's codes within each word.

    This is Warren's parallel compress (Hacker's Delight, 7-4). Unlike the `pext` instruction it
    runs on every CPU, and across vector lanes.
    """

    size: int
    first: int  # the word of the first member; the arrays end at that of the last
    mask: Integers  # [word]
    moves: Integers  # [k, word]: the codes that go down 2**k places in step k
    targets: Integers  # [word]: the word that its first code goes to
    shifts: Integers  # [word]: that code's first bit there

    @classmethod
    def of(cls, members: Flags) -> Gather:
        places = np.flatnonzero(members)
        first, last = places[[0, -1]] // 32 if len(places) else (0, 0)
        members, places = members[32 * first : 32 * last + 32], places - 32 * first
        distances = places % 32 - (np.arange(len(places)) - np.searchsorted(places, places & ~31))
        moving = np.zeros((_MOVES, len(members)), np.uint8)
        for step in range(_MOVES):
            moving[step, places - distances % (1 << step)] = 3 * (distances >> step & 1)
        mask = pack_codes(3 * members[None])[0]
        starts = 2 * np.searchsorted(places, 32 * np.arange(len(mask) + 1)).astype(np.uint64)
        targets, shifts = np.divmod(starts, 64)
        return cls(len(places), int(first), mask, pack_codes(moving), targets, shifts)


@helper
def _close_up(
    words: Integers, gather: Gather, heads: Integers, tails: Integers, totals: Integers
) -> None:
    """Compress each word, and lay the pieces end to end. A piece's tail spills into a new word.

    `totals[i]` gets the exclusive or of the first i + 1 words of the result.
    """
    _, first, mask, moves, targets, shifts = gather
    words = words[first:]
    for index in range(len(mask)):
        word = words[index] & mask[index]
        for step in range(_MOVES):
            moving = word & moves[step, index]
            word = word ^ moving | moving >> np.uint64(2 << step)
        heads[index] = word << shifts[index]
        tails[index + 1] = word >> np.uint64(1) >> (np.uint64(63) - shifts[index])
    total = np.uint64(0)
    for index in range(len(targets)):
        total ^= heads[index] ^ tails[index]
        totals[targets[index]] = total


@helper
def _low_bits(word: np.uint64) -> np.uint64:
    """The low bit of each of 32 codes, side by side."""
    word &= LOW_BITS
    for step in range(len(_SQUEEZES)):
        word = (word | word >> np.uint64(1 << step)) & _SQUEEZES[step]
    return (word | word >> np.uint64(16)) & np.uint64(0xFFFFFFFF)


@helper
def _split(totals: Integers, low: Integers, high: Integers) -> None:
    one, half = np.uint64(1), np.uint64(32)
    for index in range(len(low)):
        first = totals[2 * index] ^ totals[2 * index + 1]
        second = totals[2 * index + 1] ^ totals[2 * index + 2]
        low[index] = _low_bits(first) | _low_bits(second) << half
        high[index] = _low_bits(first >> one) | _low_bits(second >> one) << half


@helper
def _select_code(low: Integers, high: Integers, code: int, plane: Integers) -> None:
    flip_low, flip_high = np.uint64((code & 1) - 1), np.uint64((code >> 1) - 1)
    for index in range(len(plane)):
        plane[index] = (low[index] ^ flip_low) & (high[index] ^ flip_high)


@kernel
def gather_planes(
    codes: Integers,
    gather: Gather,
    spares_homozygote: bool,
    planes: Integers,
    sizes: Integers,
    implied: Integers,
) -> None:
    """Fill `planes[variable, 3, word]` and their `sizes` for all codes but the commonest, or
    but the commoner of 0 and 3 if it `spares_homozygote`."""
    size, n_words, last = gather.size, planes.shape[2], int(gather.targets[-1]) + 1
    heads = np.zeros(len(gather.targets), np.uint64)
    tails = np.zeros(len(gather.targets), np.uint64)
    totals = np.zeros(2 * n_words + 2, np.uint64)
    low, high = np.empty(n_words, np.uint64), np.empty(n_words, np.uint64)
    for variable in range(len(codes)):
        _close_up(codes[variable], gather, heads, tails, totals[1:])
        totals[last + 1 :] = totals[last]
        _split(totals, low, high)
        lows = highs = both = 0
        for index in range(n_words):
            lows += count_bits(low[index])
            highs += count_bits(high[index])
            both += count_bits(low[index] & high[index])
        counts = (size - lows - highs + both, lows - both, highs - both, both)
        commonest = 0
        for code in range(3 if spares_homozygote else 1, 4):
            commonest = code if counts[code] > counts[commonest] else commonest
        implied[variable] = commonest
        for slot in range(3):
            code = slot + (slot >= commonest)
            sizes[variable, slot] = counts[code]
            _select_code(low, high, code, planes[variable, slot])
            if size % 64:
                planes[variable, slot, -1] &= (np.uint64(1) << np.uint64(size % 64)) - np.uint64(1)
