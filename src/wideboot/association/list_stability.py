"""How alike the replicates' top lists are, by list length."""

import numpy as np
import polars as pl

from wideboot.arrays import Floats, Integers
from wideboot.jit import borrowing, reduction

LENGTHS = (1, 2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000)
MAX_LISTS = 2048  # both measures are means over pairs of lists; two million pairs are plenty


def list_stability(lists: Integers, n_variants: int) -> pl.DataFrame:
    """Canberra's indicator (Jurman et al. 2008) and Nogueira's stability, by list length."""
    lists = lists[:MAX_LISTS, : LENGTHS[-1]]
    lists = lists[lists[:, 0] >= 0]
    n_lists, top = lists.shape
    lengths = np.array(
        [k for k in LENGTHS if k <= top and k < n_variants and n_lists > 1], np.int64
    )
    variants, places = np.divmod(np.sort(lists.astype(np.int64) * top + np.arange(top), None), top)
    distances, shared = np.zeros((2, len(lengths)))
    _sum_over_pairs(variants, places + 1.0, n_lists, lengths, distances, shared)
    n_pairs = n_lists * (n_lists - 1) / 2
    overlap = shared / n_pairs
    return pl.DataFrame(
        {
            "length": lengths,
            "overlap": overlap / lengths,
            # For lists of one length this is also Kuncheva's index.
            "nogueira": (overlap * n_variants - lengths**2) / (lengths * (n_variants - lengths)),
            "canberra": distances / n_pairs / [_random_canberra(k, n_variants) for k in lengths],
        }
    )


def _random_canberra(length: int, n_variants: int) -> float:
    """The expected distance between two random lists."""
    a = np.arange(1, length + 1)
    harmonic = np.cumsum(1 / np.arange(1, 2 * length + 1))
    within = 2 * a * (harmonic[2 * a - 1] - harmonic[a - 1]) - a
    beyond = (n_variants - length) * (length + 1 - a) / (length + 1 + a)
    return float(2 / n_variants * (within + beyond).sum())


@reduction
def _distance_to(rank: float, better: Floats) -> float:
    """The sum of (rank - other) / (rank + other). Four terms share a division, which is slow."""
    quarter, total = len(better) // 4, 0.0
    first, second = better[: 2 * quarter], better[2 * quarter :]
    for index in range(quarter):
        a, b = rank + first[index], rank + first[np.uintp(quarter + index)]
        c, d = rank + second[index], rank + second[np.uintp(quarter + index)]
        numerator, denominator = (a + b) * (c * d) + (c + d) * (a * b), (a * b) * (c * d)
        total += (2 * rank * numerator - 4 * denominator) / denominator
    for index in range(4 * quarter, len(better)):
        total += (rank - better[index]) / (rank + better[index])
    return total


@borrowing
def _sum_over_pairs(
    variants: Integers,
    ranks: Floats,
    n_lists: int,
    lengths: Integers,
    distances: Floats,
    shared: Floats,
) -> None:
    """Entries are sorted by variant, then rank, so a longer list only extends a variant's run."""
    start = 0
    while start < len(variants):
        end, within = start, 0.0
        for index in range(len(lengths)):
            while (
                end < len(variants)
                and variants[end] == variants[start]
                and ranks[end] <= lengths[index]
            ):
                within += _distance_to(ranks[end], ranks[start:end])
                end += 1
            listed = end - start
            beyond = _distance_to(lengths[index] + 1.0, ranks[start:end])
            distances[index] += within + (n_lists - listed) * beyond
            shared[index] += listed * (listed - 1) / 2
        while end < len(variants) and variants[end] == variants[start]:
            end += 1
        start = end
