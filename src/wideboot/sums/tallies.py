"""The interface of engines that count 2-bit codes under all replicates.

Codes come as `codes[variable, word]`: uint64 words of 32 observations each, low bits first.
"""

from typing import NamedTuple, Protocol

import numpy as np

from wideboot.arrays import Flags, Integers
from wideboot.jit import inlined, kernel
from wideboot.simd import count_bits

LOW_BITS = np.uint64(0x5555555555555555)
EFFECT_COPIES, OTHER_COPIES, MISSING_CALLS = range(3)  # what `marked` can mark


class Tallies(NamedTuple):
    """The weighted count of each code, for a block of variables.

    Three codes are stored, in rising order. The fourth, `implied`, has the rest of the total.
    The type of `sums` holds twice any total.
    """

    sums: Integers  # uint16 or uint32 [group, variable, 3, replicate]; rows may be padded
    implied: Integers  # uint8 [group, variable]
    totals: Integers  # of the same type, [group, replicate]


class Counter(Protocol):
    """An engine with its counts laid out. Threads share one."""

    def tally(self, codes: Integers) -> Tallies:
        """Valid until this thread's next tally."""
        ...


class Engine(Protocol):
    def prepare(
        self, counts: Integers, groups: Integers, n_groups: int, n_additive: int = 0
    ) -> Counter:
        """Lay out `counts[replicate, observation]`. Observations of group -1 are not counted.

        Of the first `n_additive` groups only alleles are wanted, so an engine may count a pair of
        opposite homozygotes (codes 0 and 3) as two heterozygotes (code 2).
        """
        ...

    def bytes_per_variable(self, n_observations: int) -> int:
        """Of its codes and their working copies."""
        ...

    def prompt_variables(self, cells_each: int) -> int:
        """How many variables, of this many observations x replicates, take under a second."""
        ...


def pack_codes(codes: Integers) -> Integers:
    """Words from one code per byte, `codes[variable, observation]`."""
    n_variables, n_observations = codes.shape
    padded = np.zeros((n_variables, -(-n_observations // 32) * 32), np.uint8)
    padded[:, :n_observations] = codes
    fours = padded.view("<u4")
    return (fours | fours >> 6 | fours >> 12 | fours >> 18).astype(np.uint8).view("<u8")


def unpack_codes(words: Integers, n_observations: int) -> Integers:
    """One code per byte. Four times the size, so for a few variables only."""
    fours = words.view(np.uint8).astype("<u4")
    spread = (fours | fours << 6 | fours << 12 | fours << 18) & 0x03030303
    return spread.view(np.uint8)[:, :n_observations]


def member_masks(members: Flags) -> Integers:
    """For each row of `members[set, observation]`, words with the low bit of each member set."""
    return pack_codes(members.astype(np.uint8))


@inlined
def marked(word: np.uint64, kind: int) -> np.uint64:
    """Of each subject's two bits, one is set for each copy of an allele, or for a missing call."""
    one = np.uint64(1)
    low, high = word & LOW_BITS, word >> one & LOW_BITS
    if kind == MISSING_CALLS:
        return low & ~high
    twice = low & high if kind == OTHER_COPIES else (low | high) ^ LOW_BITS
    return twice | twice << one | high & ~low


@kernel
def _count_codes(codes: Integers, masks: Integers, out: Integers) -> None:
    for variable in range(len(codes)):
        words = codes[variable]
        for group in range(len(masks)):
            mask = masks[group]
            low = high = both = 0
            for index in range(len(words)):
                low_bits = words[index] & mask[index]
                high_bits = words[index] >> np.uint64(1) & mask[index]
                low += count_bits(low_bits)
                high += count_bits(high_bits)
                both += count_bits(low_bits & high_bits)
            counts = out[variable, group]
            counts[0] -= low + high - both
            counts[1], counts[2], counts[3] = low - both, high - both, both


def count_codes(codes: Integers, masks: Integers) -> Integers:
    """Unweighted counts, `[variable, set, code]`, within each set of `member_masks`."""
    out = np.empty((len(codes), len(masks), 4), np.int32)
    out[:, :, 0] = np.bitwise_count(masks).sum(axis=1)
    _count_codes(codes, masks, out)
    return out
