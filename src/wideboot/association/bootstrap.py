"""The bootstrap of a whole scan: every variant's interval, and every replicate's top list."""

from collections.abc import Iterator

import numpy as np

from wideboot.arrays import Floats, Integers, as_slice, release, scratch_array
from wideboot.association.leaders import BYTES_PER_PLACE, Candidates, Leaders
from wideboot.association.model import ZERO_CELLS, Scanner
from wideboot.association.scan import Scan
from wideboot.association.sweep import Sweep
from wideboot.association.top_lists import TopLists
from wideboot.execution import MIB
from wideboot.inference.intervals import BCA, IntervalRule

_HELD_LISTS = 64 * MIB  # longer ones go to a temporary file


def bootstrap_scan(scan: Scan, rule: IntervalRule, top: int) -> tuple[Floats, Integers]:
    """`summaries[variant]`, and `lists[replicate, place]` of each replicate's best variants."""
    room = min(_HELD_LISTS, scan.runtime.memory // 8)
    lists = scratch_array((scan.replicates.n_resamples, top), np.int32, room)
    summaries = empty_summaries(scan)
    for batch, scanner, leaders in ranked_batches(scan, rule, top, summaries):
        best = leaders.lists(scan.runtime)
        lists[as_slice(batch)] = scanner.reorder_leaders(best, scan.runtime)[:, :top]
        release(lists)
        del leaders, best  # before the next batch's are made
    return summaries, lists


def empty_summaries(scan: Scan) -> Floats:
    return np.empty((scan.study.n_variants, ZERO_CELLS + 1), order="F")


def ranked_batches(
    scan: Scan, rule: IntervalRule, top: int, summaries: Floats
) -> Iterator[tuple[range, Scanner, Leaders]]:
    """Fill `summaries`, and rank the variants in one batch of replicates after another.

    Intervals need all replicates at once and lists need all variants. One pass gives both unless
    the lists outgrow memory; the replicates left over are then ranked in further passes.
    """
    study, model, whole = scan.study, scan.model, scan.whole
    rule = rule._replace(variance_ratio=scan.replicates.variance_ratio)
    estimates = scan.observed.score if model.summarises_scores else scan.observed.baseline
    places = min(top + model.spare_places, study.n_variants)

    def summarise(variants: Integers, floors: Floats) -> tuple[Candidates, Floats]:
        skew = model.acceleration(variants) if rule.method == BCA else np.zeros(len(variants))
        return whole.summarise_and_nominate(variants, floors, estimates[variants], skew, rule)[::-1]

    first, *others = scan.replicate_batches(places * BYTES_PER_PLACE)
    along = summarise, Sweep(scan.runtime, "summaries", study.rows, summaries)
    yield first, whole, TopLists(scan, first, places).complete(whole, "Bootstrap", along)
    for number, batch in enumerate(others, 2):
        scanner, label = scan.scanner(batch), f"Ranks {number}/{len(others) + 1}"
        yield batch, scanner, TopLists(scan, batch, places).complete(scanner, label)
