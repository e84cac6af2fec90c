"""How often each locus comes back, and which of its variants leads it."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from wideboot.arrays import Floats, Integers
from wideboot.association.ranks import first_places, in_batches
from wideboot.association.scan import Scan
from wideboot.results import share_with_error


def locus_tables(
    scan: Scan, lists: Integers, hits: Integers, locus: Integers, critical_score: float
) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Columns for the table of hits, and for the table of loci."""
    n_resamples, n_loci = len(lists), int(locus.max()) + 1
    # Variants outside the hits, and `NOBODY`, count towards a spare last locus.
    locus_of = np.full(scan.study.n_variants + 1, n_loci, np.int32)
    locus_of[hits] = locus
    selected = np.zeros(n_loci + 1, np.int64)
    for listed in in_batches(lists):
        present = np.sort(locus_of[listed], axis=1)
        selected += np.bincount(present[np.diff(present, prepend=-1) > 0], minlength=n_loci + 1)
    firsts = np.bincount(locus_of[first_places(lists)[:, 0]], minlength=n_loci + 1)

    leads, significant = np.zeros(scan.study.n_variants, np.int64), np.zeros(n_loci, np.int64)
    for loci, scores, variants in _best_in_loci(scan, hits[np.lexsort((hits, locus))], locus_of):
        np.add.at(leads, variants[scores > -np.inf], 1)
        significant[loci] = (scores >= critical_score).sum(axis=1)

    of_hits = {
        "locus": locus + 1,
        **share_with_error("locus_lead_frequency", leads[hits], n_resamples),
    }
    of_loci = {
        **share_with_error("selection_frequency", selected[:-1], n_resamples),
        **share_with_error("first_frequency", firsts[:-1], n_resamples),
    }
    if scan.model.degrees:
        of_loci |= share_with_error("significant_frequency", significant, n_resamples)
    return pl.DataFrame(of_hits), pl.DataFrame(of_loci)


def _best_in_loci(
    scan: Scan, members: Integers, locus_of: Integers
) -> Iterator[tuple[Integers, Floats, Integers]]:
    """Some loci at a time, with the best score and its variant, `[locus, replicate]`.

    `members` are sorted by locus, then by file order. A locus may span blocks.
    """
    scanner = scan.whole
    blocks = scan.study.blocks(members, scanner.block_size(scan.runtime) // 4)

    def best_in_block(variants: Integers) -> tuple[Integers, Floats, Integers]:
        scores = np.nan_to_num(scanner.scores(variants), copy=False, nan=-np.inf)
        starts = np.flatnonzero(np.diff(locus_of[variants], prepend=-1))
        ends = np.append(starts[1:], len(variants))
        rows = np.repeat(starts[:, None], scores.shape[1], axis=1)
        for index in np.flatnonzero(ends - starts > 1):
            rows[index] += scores[starts[index] : ends[index]].argmax(axis=0)
        return locus_of[variants[starts]], np.take_along_axis(scores, rows, axis=0), variants[rows]

    parts = scan.runtime.map(best_in_block, blocks, total=len(blocks), label="Locus leads")
    loci, scores, variants = next(parts)
    for next_loci, next_scores, next_variants in parts:
        done = len(loci) - int(loci[-1] == next_loci[0])
        if done < len(loci):
            keeps = scores[-1] >= next_scores[0]
            next_scores[0, keeps], next_variants[0, keeps] = scores[-1, keeps], variants[-1, keeps]
        yield loci[:done], scores[:done], variants[:done]
        loci, scores, variants = next_loci, next_scores, next_variants
    yield loci, scores, variants
