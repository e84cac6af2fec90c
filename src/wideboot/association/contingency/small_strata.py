"""The Cochran-Mantel-Haenszel test of many small strata, in one kernel.

The engines write out every stratum's tallies, which for small strata costs far more than counting
them. Here a stratum's counts stay in the nearest cache, and each table is used as it is made.
"""

from typing import NamedTuple

import numpy as np

from wideboot.arrays import Flags, Floats, Integers, reused
from wideboot.association.contingency.mantel_haenszel import add_stratum, finish
from wideboot.association.contingency.statistics import EXPOSED, TWO, UNEXPOSED
from wideboot.jit import helper, kernel
from wideboot.simd import count_bits, lowest_bit, store
from wideboot.sums.carrier_rows import sum_rows
from wideboot.sums.layout import DIGIT_BITS, LANES, ROW, padded, tiled
from wideboot.sums.packed_rows import UNROLLED
from wideboot.sums.tallies import EFFECT_COPIES, MISSING_CALLS, OTHER_COPIES, marked, member_masks

_LARGEST_MEAN, _LARGEST = 600, 2000  # subjects of one status in a stratum
_MOST_SUBJECTS = 65_000  # a row's number must fit 16 bits
_RARER, _LOST = range(2)  # a group's lists: a row for each rarer allele, and each missing call


class SmallStrata(NamedTuple):
    """A group is the cases or the controls of a stratum. Rows are subjects, sorted by group."""

    digits: Integers  # as `tiled` lays them out
    alleles: Integers  # [group, replicate], were no call missing
    mask: Integers  # of the subjects that are counted
    row_of: Integers  # [subject]
    group_of: Integers  # [subject]
    starts: Integers  # [2 * group + list], and the end, in a variant's lists
    n_rows: int
    n_replicates: int

    @classmethod
    def of(cls, counts: Integers, strata: list[Flags], status: Integers) -> SmallStrata | None:
        """For diploid subjects; None if the engines suit these strata or counts better."""
        group_of = np.full(len(status), -1, np.int32)
        for stratum, members in enumerate(strata):
            group_of[members & (status >= 0)] = 2 * stratum + status[members & (status >= 0)]
        order = np.argsort(group_of, kind="stable")[np.sum(group_of < 0) :]
        sizes = np.bincount(group_of[order], minlength=2 * len(strata))
        is_small = sizes.mean() <= _LARGEST_MEAN and sizes.max() <= _LARGEST
        if not is_small or len(order) > _MOST_SUBJECTS or counts.max() >> DIGIT_BITS:
            return None
        ordered, row_of = counts.take(order, axis=1), np.zeros(len(status), np.uint16)
        row_of[order] = np.arange(len(order))
        alleles = np.zeros((len(sizes), padded(len(counts))), np.int32)
        for group, own in enumerate(np.split(ordered, np.cumsum(sizes)[:-1], axis=1)):
            alleles[group, : len(counts)] = 2 * own.sum(axis=1)
        starts = np.append(0, np.cumsum(np.outer(sizes, [2, 1]) + UNROLLED))
        mask = member_masks(group_of[None] >= 0)[0]
        return cls(tiled(ordered), alleles, mask, row_of, group_of, starts, len(order), len(counts))

    def evaluate(self, codes: Integers, n_sums: int) -> tuple[Floats, Floats]:
        """Scores and log odds ratios, `[variant, replicate]`."""
        rows = reused("carriers", (len(codes) * int(self.starts[-1]),), np.uint16)
        sums = reused("sums over strata", (len(codes), n_sums, LANES), float)
        scores, log_odds = np.empty((2, len(codes), self.n_replicates))
        _evaluate(codes, self, rows, sums, scores, log_odds)
        return scores, log_odds


@helper
def _list_alleles(words: Integers, strata: SmallStrata, ends: Integers, rows: Integers) -> bool:
    """Sort one variant's subjects into lists. Returns whether the effect allele is the rarer."""
    mask, row_of, group_of, one = strata.mask, strata.row_of, strata.group_of, np.uint64(1)
    lean = 0
    for index in range(len(mask)):
        low, high = words[index] & mask[index], words[index] >> one & mask[index]
        lean += count_bits(low & high) - count_bits(~(low | high) & mask[index])
    copies = EFFECT_COPIES if lean >= 0 else OTHER_COPIES
    for index in range(len(mask)):
        counted = mask[index] | mask[index] << one
        for kind, marks in ((_RARER, copies), (_LOST, MISSING_CALLS)):
            word = marked(words[index], marks) & counted
            while word:
                subject = np.uintp(32 * index + (lowest_bit(word) >> 1))
                which = np.uintp(2 * group_of[subject] + kind)
                rows[np.uintp(ends[which])] = row_of[subject]
                ends[which] += 1
                word &= word - one
    return lean >= 0


@kernel
def _evaluate(
    codes: Integers,
    strata: SmallStrata,
    rows: Integers,
    sums: Floats,
    scores: Floats,
    log_odds: Floats,
) -> None:
    digits, alleles, starts = strata.digits, strata.alleles, strata.starts
    n_variants, n_lists = len(codes), len(starts) - 1
    bounds = np.empty((n_lists, n_variants + 1), np.int64)
    for which in range(n_lists):
        bounds[which, 0] = starts[which] * n_variants
    ends, is_effect_rarer = np.empty(n_lists, np.int64), np.empty(n_variants, np.bool_)
    for variant in range(n_variants):
        for which in range(n_lists):
            ends[which] = bounds[which, variant]
        is_effect_rarer[variant] = _list_alleles(codes[variant], strata, ends, rows)
        for which in range(n_lists):
            for spare in range(UNROLLED):
                rows[ends[which] + spare] = strata.n_rows  # a row of zeros
            length = ends[which] - bounds[which, variant]
            bounds[which, variant + 1] = ends[which] + -length % UNROLLED

    cells, lost = np.empty((TWO, 2, LANES), np.int32), np.empty(LANES, np.int32)
    for tile in range(len(digits)):
        own, first = digits[tile], tile * LANES
        sums[:] = 0.0
        for stratum in range(len(alleles) // 2):
            for variant in range(n_variants):
                rarer = EXPOSED if is_effect_rarer[variant] else UNEXPOSED
                for status in range(2):
                    group = 2 * stratum + status
                    edges = bounds[2 * group + _RARER]
                    total = sum_rows(own, ROW, rows, edges[variant], edges[variant + 1], False)
                    store(cells, (2 * rarer + status) * LANES, total)
                    edges = bounds[2 * group + _LOST]
                    store(
                        lost, 0, sum_rows(own, ROW, rows, edges[variant], edges[variant + 1], False)
                    )
                    for lane in range(LANES):
                        called = alleles[group, np.uintp(first + lane)] - 2 * lost[lane]
                        cells[np.uintp(1 - rarer), status, lane] = (
                            called - cells[np.uintp(rarer), status, lane]
                        )
                add_stratum(cells, sums[variant])
        for variant in range(n_variants):
            last = first + LANES
            finish(sums[variant], scores[variant, first:last], log_odds[variant, first:last])
