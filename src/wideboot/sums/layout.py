"""Counts laid out for the kernels that sum them over bit planes.

Kernels add in bytes and widen now and then. To make that safe for any counts, a count is split
into base-16 digits and the observations into segments: sixteen digits always fit a byte, and a
segment's digits always fit 16 bits. Bootstrap counts need one digit, so they pay nothing.

A byte holds two digits, so a cache line holds an observation's digits in a tile of replicates:
the first half of them in the low bits, and the second half in the high bits.
"""

from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Flags, Integers, aligned, as_slice, batches

LANES = 128  # replicates in a tile
ROW = LANES // 2  # bytes that hold their digits
DIGIT_BITS = 4
LARGEST_DIGIT = (1 << DIGIT_BITS) - 1
DIGITS_PER_BYTE = 16
SEGMENT = 4096  # observations
SPARE_ROWS = 12  # of zeros, so that a kernel's last step may overrun the segment


@dataclass(frozen=True)
class Segment:
    """One digit of the counts of consecutive observations."""

    first_word: int  # of a plane
    shift: int  # the digit's place, in bits
    digits: Integers  # uint8 [tile, observation, byte of its row]


@dataclass(frozen=True)
class Weights:
    """The counts of a set of observations in a batch of replicates."""

    segments: tuple[Segment, ...]
    totals: Integers  # [replicate]

    @classmethod
    def of(cls, counts: Integers, members: Flags | None = None) -> Weights:
        """From `counts[replicate, observation]`, of all observations or only the `members`."""
        chosen = np.arange(counts.shape[1]) if members is None else np.flatnonzero(members)
        segments, totals = [], np.zeros(len(counts), np.int64)
        for span in batches(range(len(chosen)), SEGMENT):
            piece = counts.take(chosen[as_slice(span)], axis=1)
            totals += piece.sum(axis=1, dtype=np.int64)
            for shift in range(0, max(1, int(piece.max()).bit_length()), DIGIT_BITS):
                digits = (piece >> shift) & LARGEST_DIGIT
                segments.append(Segment(span.start // 64, shift, tiled(digits)))
        return cls(tuple(segments), totals)

    @property
    def n_replicates(self) -> int:
        return len(self.totals)

    @property
    def width(self) -> int:
        """The replicates, rounded up to whole tiles: the length of a row of sums."""
        return padded(self.n_replicates)

    @property
    def dtype(self) -> np.dtype[np.unsignedinteger]:
        return sum_type(self.totals)


def sum_type(totals: Integers) -> np.dtype[np.unsignedinteger]:
    """A type that holds any sum of the counts, and twice that: a subject has two alleles."""
    return np.promote_types(np.uint16, np.min_scalar_type(2 * int(totals.max())))


def padded(n_replicates: int) -> int:
    return -(-n_replicates // LANES) * LANES


def tiled(digits: Integers) -> Integers:
    n_replicates, n_observations = digits.shape
    tiles = aligned((padded(n_replicates) // LANES, n_observations + SPARE_ROWS, ROW), np.uint8)
    tiles[:] = 0
    for tile, span in zip(tiles, batches(range(n_replicates), LANES), strict=True):
        rows = digits[as_slice(span)].astype(np.uint8)
        rows[: len(rows[ROW:])] |= rows[ROW:] << DIGIT_BITS
        tile[:n_observations, : len(rows[:ROW])] = rows[:ROW].T
    return tiles
