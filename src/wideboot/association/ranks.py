"""What the replicates' top lists say about the observed hits."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wideboot.arrays import Integers, as_slice, batches, release
from wideboot.results import share_with_error

_BATCH_PLACES = 1 << 19
_BINS = 1 << 20


def in_batches(lists: Integers) -> Iterator[Integers]:
    """The lists of as many replicates as can be held, several times over, at once."""
    for span in batches(range(len(lists)), _BATCH_PLACES // lists.shape[1]):
        yield lists[as_slice(span)]
        release(lists)


def first_places(lists: Integers, n_places: int = 1) -> Integers:
    return np.concatenate([listed[:, :n_places].copy() for listed in in_batches(lists)])


def rank_table(
    lists: Integers, hits: Integers, n_variants: int, confidence_level: float
) -> pl.DataFrame:
    """A row for each of `hits`. A rank beyond the lists' length K counts as K + 1."""
    n_resamples, top = lists.shape
    # Lookups by variant have a last entry, which `NOBODY` lands on.
    hit_of = np.full(n_variants + 1, len(hits), np.int32)
    hit_of[hits] = np.arange(len(hits))
    appearances, place_sums = np.zeros((2, n_variants + 1), np.int64)
    for listed in in_batches(lists):
        np.add.at(appearances, listed.ravel(), 1)
        np.add.at(place_sums, listed.ravel(), np.tile(np.arange(top), len(listed)))

    tail = (1 - confidence_level) / 2
    # Order statistics, since a rank between K and "beyond K" would mean nothing.
    positions = np.ceil(np.round(np.array([0.5, tail, 1 - tail]) * n_resamples, 9)).astype(int) - 1
    median, lower, upper = 1 + _order_statistics(lists, hit_of, len(hits), positions.clip(0))
    firsts = np.bincount(hit_of[first_places(lists)[:, 0]], minlength=len(hits) + 1)[:-1]
    return pl.DataFrame(
        {
            "rank": np.arange(1, len(hits) + 1),
            "rank_median": median,
            "rank_lower": lower,
            "rank_upper": upper,
            **share_with_error("first_frequency", firsts, n_resamples),
            **share_with_error("top_frequency", appearances[hits], n_resamples),
            "merged_rank": _borda(appearances[:-1], place_sums[:-1], hits),
        }
    )


def _order_statistics(
    lists: Integers, hit_of: Integers, n_hits: int, positions: Integers
) -> Integers:
    """`[position, hit]`: that one of the hit's sorted places, which count from 0 to K.

    Histograms find them a digit at a time, so memory does not grow with hits x replicates.
    """
    top = lists.shape[1]
    radix = int(np.clip(_BINS // n_hits, 16, max(top, 16)))
    found = np.zeros((len(positions), n_hits), np.int64)
    steps = [radix**power for power in range(top.bit_length()) if radix**power < max(top, 2)]
    for step in reversed(steps):
        starts = found[:1] if step == steps[-1] else found  # at first they share one histogram
        counts = np.zeros((len(starts), n_hits * (radix + 1)), np.int64)
        for listed in in_batches(lists):
            owners = hit_of[listed].ravel()
            entries = np.flatnonzero(owners < n_hits)
            hit, place = owners[entries].astype(np.int64), entries % top
            for start, bins in zip(starts, counts, strict=True):
                np.add.at(
                    bins, hit * (radix + 1) + ((place - start[hit]) // step).clip(0, radix), 1
                )
        reached = counts.reshape(len(starts), n_hits, radix + 1)[..., :radix].cumsum(axis=2)
        found += step * (reached <= positions[:, None, None]).sum(axis=2)
    return np.minimum(found, top)


def _borda(appearances: Integers, place_sums: Integers, hits: Integers) -> Integers:
    """Each hit's merged rank: by appearances, then by mean place, then by file order."""
    listed = np.flatnonzero(appearances)
    ranks = np.zeros(len(listed) + 1, np.int64)
    ranks[np.lexsort((place_sums[listed], -appearances[listed]))] = np.arange(1, len(listed) + 1)
    n_before = np.searchsorted(listed, hits)
    return np.where(appearances[hits] > 0, ranks[n_before], len(listed) + hits - n_before + 1)
