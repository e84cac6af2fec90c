"""Weighted counts of the sites at which each pair of sequences differs, as sums over bit planes."""

from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Integers
from wideboot.sums.layout import Weights
from wideboot.sums.planes import pack_planes, sum_planes, vector_unit

# Kinds of site, for one pair. Those of DNA expect A, G, C, T to be states 0, 1, 2, 3.
UNSHARED, DIFFERENT, TRANSITION, TRANSVERSION, PURINE_TRANSITION, PYRIMIDINE_TRANSITION = range(6)


@dataclass(frozen=True, eq=False)
class SequencePlanes:
    bits: Integers  # [bit of the state, sequence, word]
    absent: Integers  # [sequence, word]

    @classmethod
    def of(cls, states: Integers, n_states: int) -> SequencePlanes:
        """From `states[sequence, site]`, in which `n_states` or more means missing."""
        places = range((n_states - 1).bit_length())
        bits = np.array([pack_planes(states >> place & 1 == 1) for place in places])
        return cls(bits, pack_planes(states >= n_states))

    def tally(
        self, first: Integers, second: Integers, kinds: tuple[int, ...], weights: Weights
    ) -> Integers:
        """`out[kind, pair, replicate]` for these pairs of sequences, padded as by `sum_planes`."""
        unshared = self.absent[first] | self.absent[second]
        bits = self.bits[:, first]
        differing = (bits ^ self.bits[:, second]) & ~unshared
        transitions = differing[0] & ~differing[1]
        recipes = {
            UNSHARED: lambda: unshared,
            DIFFERENT: lambda: np.bitwise_or.reduce(differing),
            TRANSITION: lambda: transitions,
            TRANSVERSION: lambda: differing[1],
            PURINE_TRANSITION: lambda: transitions & ~bits[1],
            PYRIMIDINE_TRANSITION: lambda: transitions & bits[1],
        }
        planes = np.concatenate([recipes[kind]() for kind in kinds])
        return sum_planes(planes, weights, vector_unit()).reshape(len(kinds), len(first), -1)
