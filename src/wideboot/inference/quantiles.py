"""Exact quantiles of replicates, without sorting them."""

import math

import numpy as np

from wideboot.arrays import Floats
from wideboot.jit import helper
from wideboot.simd import below, count_bits, lowest_bit, sort

SPARE = 64  # scratch arrays are this much longer than the values


@helper
def _move_below(values: Floats, start: int, stop: int, limit: float, or_equal: bool) -> int:
    """Move the small values of a range to its front, without branching; return where they end."""
    end = np.uintp(start)
    for index in range(start, stop):
        value = values[np.uintp(index)]
        values[np.uintp(index)] = values[end]
        values[end] = value
        end += np.uintp((value < limit) | (or_equal & (value == limit)))
    return int(np.intp(end))


@helper
def select(values: Floats, size: int, rank: int) -> float:
    """The value of this zero-based rank among the first `size`. Smaller ones end up before it."""
    start, stop = 0, size
    while True:
        first, middle, last = values[start], values[(start + stop) // 2], values[stop - 1]
        pivot = max(min(first, middle), min(max(first, middle), last))
        split = _move_below(values, start, stop, pivot, False)
        if rank < split:
            stop = split
        elif split > start:
            start = split
        else:
            start = _move_below(values, start, stop, pivot, True)
            if rank < start:
                return float(pivot)


@helper
def _gather_tail(values: Floats, cut: float, upper: bool, tail: Floats) -> int:
    """Copy the values beyond `cut`; return their number."""
    size, whole = 0, len(values) // 64 * 64
    for offset in range(0, whole, 64):
        low = below(values, offset, cut, 64)
        word, at = (~low if upper else low), size
        size += count_bits(word)
        while True:  # surplus entries are overwritten, which is cheaper than a branch per value
            for _ in range(6):
                tail[np.uintp(at)] = values[np.uintp(offset + (lowest_bit(word) & 63))]
                word &= word - np.uint64(1)
                at += 1
            if not word:
                break
    for index in range(whole, len(values)):
        tail[size] = values[index]
        size += (values[index] < cut) != upper
    return size


@helper
def _neighbours(tail: Floats, size: int, negated: bool, rank: int) -> tuple[float, float]:
    """Among the first `size`: the value of this rank and, unless it is the last, of the next."""
    following = min(rank + 1, size - 1)
    if size <= SPARE:
        for index in range(SPARE):
            value = -tail[index] if negated else tail[index]
            tail[index] = value if index < size else np.float32(math.inf)
        sort(tail, SPARE)
        return float(tail[rank]), float(tail[following])
    for index in range(size if negated else 0):
        tail[index] = -tail[index]
    inner, outer = select(tail, size, following), -math.inf
    for index in range(rank + 1):
        outer = max(outer, tail[index])
    return outer, inner


@helper
def quantile(
    values: Floats, level: float, z: float, mean: float, spread: float, scratch: Floats
) -> float:
    """The quantile at `level`, interpolated linearly as NumPy's is. Values must not be NaN.

    `mean + z * spread` is a guess at the answer. Only the tail beyond it is searched, and the
    search widens if the guess was poor.
    """
    upper = level > 0.5
    sign = -1.0 if upper else 1.0
    position = (1.0 - level if upper else level) * (len(values) - 1)
    rank = int(position)
    needed = min(rank + 2, len(values))
    margin, size = 0.05 + 1.0 / math.sqrt(needed), 0
    while size < needed and margin < 8.0:
        size = _gather_tail(values, mean + spread * (z + sign * margin), upper, scratch)
        margin *= 3.0
    if size < needed:
        size = len(values)
        for index in range(size):
            scratch[index] = values[index]
    outer, inner = _neighbours(scratch, size, upper, rank)
    if position == rank or inner == outer or math.isinf(outer):
        return sign * outer
    return sign * (outer + (position - rank) * (inner - outer))
