"""Kernels that take a block's tallies to statistics, a variant at a time, inside the cache."""

from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers, aligned
from wideboot.association.contingency.statistics import (
    TWO_BY_TWO,
    TableTest,
    fill_ceilings,
    fill_log_odds,
    score_tables,
    two_by_two_score,
)
from wideboot.association.leaders import Candidates, nominate, offer, reaching
from wideboot.association.model import ZERO_CELLS
from wideboot.inference.intervals import IntervalRule, summarise_row
from wideboot.inference.quantiles import SPARE
from wideboot.jit import borrowing, helper, kernel
from wideboot.simd import lowest_bit, prefetch
from wideboot.sums.layout import LANES
from wideboot.sums.tallies import Tallies


class Recipe(NamedTuple):
    """How tallies become the cells of a test."""

    formula: int
    guard: bool
    coding: Integers  # [row, group, code]
    # If these are given, [row, variant], the groups are all cases and the controls have the rest.
    pooled: Integers

    @classmethod
    def of(cls, test: TableTest) -> Recipe:
        return cls(test.formula, test.guarded, test.coding, np.empty((0, 0), np.int32))


@helper
def _add_codes(
    sums: Integers, totals: Integers, implied: int, weights: Integers, fresh: bool, out: Integers
) -> None:
    """Add one group's weighted sum of code counts to `out`, or start `out` with it if `fresh`."""
    # In the type of the sums, products wrap around but their total is right.
    narrow = sums.dtype.type
    rest = narrow(weights[implied])
    first, second, third = (
        narrow(weights[0 + (implied <= 0)] - weights[implied]),
        narrow(weights[1 + (implied <= 1)] - weights[implied]),
        narrow(weights[2 + (implied <= 2)] - weights[implied]),
    )
    for at in range(len(out)):
        stored = first * sums[0, at] + second * sums[1, at] + third * sums[2, at]
        value = np.int32(narrow(rest * totals[at] + stored))
        out[at] = value if fresh else out[at] + value


@helper
def cells_of(tallies: Tallies, variant: int, recipe: Recipe, cells: Integers) -> None:
    sums, implied, totals = tallies
    _, _, coding, pooled = recipe
    n_statuses = 1 if len(pooled) else 2
    for row in range(len(coding)):
        for group in range(len(sums)):
            _add_codes(
                sums[group, variant],
                totals[group],
                implied[group, variant],
                coding[row, group],
                group < n_statuses,
                cells[row, group % n_statuses],
            )
        if len(pooled):
            everyone = pooled[row, variant]
            for at in range(cells.shape[2]):
                cells[row, 1, at] = everyone - cells[row, 0, at]


@kernel
def fill_cells(tallies: Tallies, recipe: Recipe, cells: Integers) -> None:
    """`cells[variant, row, status, replicate]`."""
    for variant in range(len(cells)):
        cells_of(tallies, variant, recipe, cells[variant])


@kernel
def fill_statistics(
    tallies: Tallies, recipe: Recipe, floors: Floats, want_scores: bool, out: Floats
) -> None:
    """`out[variant, replicate]`: scores, or else log odds ratios."""
    cells = np.empty((len(recipe.coding), 2, out.shape[1]), np.int32)
    for variant in range(len(out)):
        cells_of(tallies, variant, recipe, cells)
        if want_scores:
            score_tables(recipe.formula, recipe.guard, cells, floors, out[variant])
        else:
            fill_log_odds(cells, out[variant])


class Workspace(NamedTuple):
    """Arrays for one variant's replicates."""

    cells: Integers
    values: Floats
    scratch: Floats
    scores: Floats  # of those that are ranked
    single_floors: Floats

    @classmethod
    def of(cls, recipe: Recipe, n_replicates: int, floors: Floats) -> Workspace:
        return cls(
            aligned((len(recipe.coding), 2, n_replicates), np.int32),
            aligned((n_replicates,), np.float32),
            aligned((n_replicates + SPARE,), np.float32),
            np.empty(len(floors)),
            floors.astype(np.float32),
        )


@helper
def _fetch_quarter(sums: Integers, variant: int, quarter: int) -> None:
    """Sums have left the cache by now. Asking for a variant's all at once would stall."""
    size = sums.shape[2] * sums.shape[3]
    for group in range(len(sums)):
        base = (group * sums.shape[1] + variant) * size
        for at in range(size * quarter // 4, size * (quarter + 1) // 4, LANES):
            prefetch(sums, base + at, LANES)


@helper
def _nominate_cells(
    recipe: Recipe, work: Workspace, variant: int, floors: Floats, out: Candidates, size: int
) -> int:
    if recipe.formula != TWO_BY_TWO:
        score_tables(recipe.formula, recipe.guard, work.cells, floors, work.scores)
        return nominate(work.scores, floors, variant, out, size)
    ceilings = work.values[: len(floors)]
    fill_ceilings(work.cells, ceilings)
    for offset in range(0, len(floors), 64):
        word = reaching(ceilings, work.single_floors, offset)
        while word:
            replicate = offset + lowest_bit(word)
            score = two_by_two_score(recipe.guard, work.cells, replicate)
            size = offer(replicate, variant, score, floors, out, size)
            word &= word - np.uint64(1)
    return size


@borrowing
def summarise_and_nominate(
    tallies: Tallies,
    recipe: Recipe,
    observed: Floats,
    acceleration: Floats,
    rule: IntervalRule,
    summaries: Floats,
    variants: Integers,
    floors: Floats,
    work: Workspace,
    candidates: Candidates,
) -> int:
    """Summarise each variant's log odds ratios, and nominate it where its score reaches a floor.

    Only the first `len(floors)` replicates are ranked. Returns the number of candidates. Log odds
    ratios are in single precision, which errs far less than resampling does; scores, which
    decide ranks, are in double. With no rows of `summaries`, it only nominates.
    """
    size = 0
    for row in range(len(variants)):
        _fetch_quarter(tallies.sums, row + 1, 0)
        cells_of(tallies, row, recipe, work.cells)
        _fetch_quarter(tallies.sums, row + 1, 1)
        size = _nominate_cells(recipe, work, variants[row], floors, candidates, size)
        _fetch_quarter(tallies.sums, row + 1, 2)
        if len(summaries):
            out = summaries[row]
            out[ZERO_CELLS] = fill_log_odds(work.cells, work.values)
            _fetch_quarter(tallies.sums, row + 1, 3)
            summarise_row(work.values, observed[row], acceleration[row], rule, work.scratch, out)
    return size
