"""One minus Spearman's correlation, with weighted observations and missing values.

Copies of an observation tie with each other, so every replicate is ranked afresh. A pair with
gaps is ranked over the observations that it shares, as R and pandas do.
"""

import math
from dataclasses import dataclass

import numpy as np

from wideboot.arrays import Floats, Integers
from wideboot.jit import helper, kernel
from wideboot.sums.pair_distances import FORMULAS, PairDistances

_GAP = 0  # the level of a missing value; the smallest value present has level 1


@dataclass(frozen=True, eq=False)
class RankDistances:
    levels: Integers  # [item, observation]: equal values share a level

    @classmethod
    def of(cls, values: Floats) -> RankDistances:
        """From `values[observation, item]`."""
        levels = np.array([np.unique(item, return_inverse=True)[1] for item in values.T], np.uint32)
        return cls(np.ascontiguousarray(np.where(np.isnan(values.T), _GAP, levels + 1)))

    def fill(self, counts: Integers, out: Floats) -> None:
        """A condensed row of `out` for each row of counts. An undefined distance is NaN."""
        has_gaps = (self.levels == _GAP).any(axis=1)
        ranks = np.empty(self.levels.shape)
        for weights, distances in zip(counts, out, strict=True):
            if not has_gaps.all():
                _rank_items(self.levels, weights, ranks)
                whole = PairDistances.of(ranks.T, FORMULAS["correlation"])
                whole.fill(weights[None], distances[None])
            if has_gaps.any():
                _correlate_gapped(self.levels, has_gaps, weights, distances)


@helper
def _centred_ranks(tally: Floats) -> float:
    """Turn each level's weight into its mean rank less the middle rank; return their squares."""
    total = 0.0
    for level in range(_GAP + 1, len(tally)):
        total += tally[level]
    below, squares = -total / 2, 0.0
    tally[_GAP] = 0.0
    for level in range(_GAP + 1, len(tally)):
        weight = tally[level]
        rank = tally[level] = below + weight / 2
        below += weight
        squares += weight * rank * rank
    return squares


@helper
def _rank_where_present(own: Integers, other: Integers, counts: Integers, out: Floats) -> float:
    for level in range(len(out)):
        out[level] = 0.0
    for observation in range(len(own)):
        out[own[observation]] += counts[observation] * (other[observation] != _GAP)
    return _centred_ranks(out)


@kernel
def _rank_items(levels: Integers, counts: Integers, out: Floats) -> None:
    ranks = np.empty(len(counts) + 2)
    for item in range(len(levels)):
        _rank_where_present(levels[item], levels[item], counts, ranks)
        for observation in range(len(counts)):
            out[item, observation] = ranks[levels[item, observation]]


@kernel
def _correlate_gapped(levels: Integers, has_gaps: Integers, counts: Integers, out: Floats) -> None:
    x, y = np.empty(len(counts) + 2), np.empty(len(counts) + 2)
    pair = 0
    for i in range(len(levels)):
        for j in range(i + 1, len(levels)):
            if has_gaps[i] or has_gaps[j]:
                first, second, product = levels[i], levels[j], 0.0
                squares = _rank_where_present(first, second, counts, x)
                squares *= _rank_where_present(second, first, counts, y)
                for observation in range(len(counts)):
                    product += counts[observation] * x[first[observation]] * y[second[observation]]
                out[pair] = max(0.0, 1 - product / math.sqrt(squares)) if squares else math.nan
            pair += 1
