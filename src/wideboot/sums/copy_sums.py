"""Sums of whole-number weights times the copies of an allele, straight from packed codes.

Lanes are replicates. The calls of four subjects index a table of the 81 sums that their weights
can make, so one addition does the work of four multiply-adds, and nothing is unpacked. It runs on
any CPU. A thousand variables a call pay for building the tables. A rare allele is summed copy by
copy instead.
"""

import numpy as np

from wideboot.arrays import Floats, Integers, aligned, reused
from wideboot.jit import borrowing, helper, inlined, kernel
from wideboot.simd import add, count_bits, load, lowest_bit, store, zeros
from wideboot.sums.tallies import EFFECT_COPIES, MISSING_CALLS, OTHER_COPIES, marked, unpack_codes

LANES = 64
LARGEST_TOTAL = 1 << 30  # of a replicate's absolute weights, so that twice it fits 32 bits
_ENTRIES = 81
_RARE = 0.04  # copies of the rarer allele for each subject
_COMMON = 255  # in place of the kind of copies that are summed one by one
_COPIES = np.array([2, 0, 1, 0])  # by code; a missing call adds nothing
_CODES_OF_BYTE = unpack_codes(np.arange(256, dtype=np.uint8)[:, None], 4)
_ENTRY_OF_BYTE = (_COPIES[_CODES_OF_BYTE] @ [1, 3, 9, 27]).astype(np.uint8)


class TiledWeights:
    """Each subject's weight in each replicate. All start at zero."""

    def __init__(self, n_replicates: int, n_subjects: int) -> None:
        shape = -(-n_replicates // LANES), -(-n_subjects // 32) * 32, LANES
        self._tiles = aligned(shape, np.int32)
        self._tiles[:] = 0
        self._totals = np.zeros(n_replicates)

    def fill(self, replicates: range, weights: Floats) -> None:
        """From `weights[replicate, subject]`. Threads may fill different replicates at once."""
        tiles, lanes = np.divmod(replicates, LANES)
        self._tiles[tiles, : weights.shape[1], lanes] = weights
        self._totals[replicates] = weights.sum(axis=1)

    def centred_sums(self, codes: Integers, means: Floats) -> Floats:
        """`[variable, replicate]`: the sum of weight x (copies - mean), over those with a call."""
        kinds = np.empty(len(codes), np.uint8)
        _classify(codes, kinds)
        common = codes[kinds == _COMMON]
        entries = reused("entries", (codes.shape[1], len(common), 8), np.uint8)
        tables = reused("copy tables", (8, _ENTRIES, LANES), np.int32)
        sums = reused("copy sums", (len(common) + 2, LANES), np.int32)
        out = np.empty((len(codes), len(self._totals)))
        work = common, entries, tables, sums
        _centred_sums(codes, kinds, means, self._tiles, self._totals, *work, out)
        return out


@inlined
def _build_table(tiles: Integers, base: int, tables: Integers, at: int) -> None:
    """For the four subjects from `base`. Entries count their copies in base 3, lowest first."""
    store(tables, at, zeros(32, LANES))
    filled = LANES
    for subject in range(4):
        weight = load(tiles, base + subject * LANES, LANES)
        for entry in range(at, at + filled, LANES):
            once = add(load(tables, entry, LANES), weight)
            store(tables, entry + filled, once)
            store(tables, entry + 2 * filled, add(once, weight))
        filled *= 3


@kernel
def _classify(codes: Integers, kinds: Integers) -> None:
    for variable in range(len(codes)):
        effect = other = 0
        for index in range(codes.shape[1]):
            effect += count_bits(marked(codes[variable, index], EFFECT_COPIES))
            other += count_bits(marked(codes[variable, index], OTHER_COPIES))
        is_rare = min(effect, other) < _RARE * 32 * codes.shape[1]
        kinds[variable] = (
            (EFFECT_COPIES if effect < other else OTHER_COPIES) if is_rare else _COMMON
        )


@helper
def _sum_marked(words: Integers, kind: int, tiles: Integers, base: int, out: Integers) -> None:
    total = zeros(32, LANES)
    for index in range(len(words)):
        bits = marked(words[index], kind)
        while bits:
            subject = 32 * index + (lowest_bit(bits) >> 1)
            total = add(total, load(tiles, base + subject * LANES, LANES))
            bits &= bits - np.uint64(1)
    store(out, 0, total)


@helper
def _sum_by_tables(
    entries: Integers, tiles: Integers, base: int, tables: Integers, sums: Integers
) -> None:
    n_words, n_variables, _ = entries.shape
    sums[:] = 0
    for index in range(n_words if n_variables else 0):
        for step in range(8):
            subject = 32 * index + 4 * step
            _build_table(tiles, base + subject * LANES, tables, step * _ENTRIES * LANES)
        for variable in range(n_variables):
            total = load(sums, variable * LANES, LANES)
            for step in range(8):
                entry = step * _ENTRIES + np.intp(entries[index, variable, step])
                total = add(total, load(tables, entry * LANES, LANES))
            store(sums, variable * LANES, total)


@borrowing
def _centred_sums(
    codes: Integers,
    kinds: Integers,
    means: Floats,
    tiles: Integers,
    totals: Floats,
    common: Integers,
    entries: Integers,
    tables: Integers,
    sums: Integers,
    out: Floats,
) -> None:
    for variable in range(len(common)):
        for index in range(common.shape[1]):
            for step in range(8):
                byte = common[variable, index] >> np.uint64(8 * step) & np.uint64(255)
                entries[index, variable, step] = _ENTRY_OF_BYTE[byte]
    rare, lost = sums[-2], sums[-1]
    for tile in range(len(tiles)):
        base, first, n_common = tile * tiles.shape[1] * LANES, tile * LANES, 0
        _sum_by_tables(entries, tiles, base, tables, sums)
        for variable, kind in enumerate(kinds):
            _sum_marked(codes[variable], MISSING_CALLS, tiles, base, lost)
            if kind == _COMMON:
                copies, n_common = sums[n_common], n_common + 1
            else:
                _sum_marked(codes[variable], kind, tiles, base, rare)
                copies = rare
            row, everyone = out[variable, first : first + LANES], totals[first : first + LANES]
            for lane in range(len(row)):
                called = everyone[lane] - lost[lane]
                effect = 2 * called - copies[lane] if kind == OTHER_COPIES else copies[lane]
                row[lane] = effect - means[variable] * called
