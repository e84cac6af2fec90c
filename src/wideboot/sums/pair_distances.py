"""Distances between all pairs of items, with weighted observations and missing values.

A pair uses the observations present in both items. Its moments are each item's own, less those
of the observations that the other item lacks, so that gaps cost in proportion to their number.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from wideboot.arrays import Floats, Integers, aligned
from wideboot.jit import helper, kernel
from wideboot.sums.pair_blocks import (
    ABSOLUTE_GAP,
    LANES,
    LEFT,
    PRODUCT,
    SQUARED_GAP,
    TILE,
    UPPER,
    WHOLE,
    Span,
    add_moments,
    add_pair_sums,
    missing_for,
    weigh_chunk,
)

_COUNT, _SUM, _SQUARES = range(3)
_DOWN, _ACROSS, _UNTURNED = range(3)  # a tile's two sets of items; the first before transposing
_CHUNK = 80  # observations whose values, for one tile, stay in the first-level cache
_CONSTANT = 1e-10  # a variance below this share of the sum of squares is rounding error
_PERFECT = 1e-13  # and so is a correlation's distance from 1 below this


class Formula(NamedTuple):
    operation: int
    centred: bool = False
    absolute: bool = False  # of a correlation
    relative: bool = False  # divide by the items' totals


FORMULAS = {
    "correlation": Formula(PRODUCT, centred=True),
    "abscor": Formula(PRODUCT, centred=True, absolute=True),
    "uncentered": Formula(PRODUCT),
    "euclidean": Formula(SQUARED_GAP),
    "manhattan": Formula(ABSOLUTE_GAP),
    "braycurtis": Formula(ABSOLUTE_GAP, relative=True),
}


class _Layout(NamedTuple):
    panels: Floats
    n_items: int
    gap_rows: Integers  # the observations that each item lacks, item by item
    gap_bounds: Integers


class _Sums(NamedTuple):
    tile: Floats
    own: Floats  # [tile of items, moment, item]
    lost: Floats  # [side, i, moment, j]: what the other's gaps cost, in the pair (i, j) of a tile
    chunk: Floats


@dataclass(frozen=True, eq=False)
class PairDistances:
    layout: _Layout
    formula: Formula

    @classmethod
    def of(cls, values: Floats, formula: Formula) -> PairDistances:
        """From `values[observation, item]`. For accuracy, centre them first if the formula does."""
        n_observations, n_items = values.shape
        missing, gaps = missing_for(formula.operation), np.isnan(values)
        panels = aligned((-(-n_items // LANES), n_observations, LANES), np.float64)
        panels[-1] = 0
        for panel, first in zip(panels, range(0, n_items, LANES), strict=True):
            block = np.s_[:, first : first + LANES]
            panel[:, : n_items - first] = np.where(gaps[block], missing, values[block] + 0.0)
        bounds = np.concatenate([[0], np.cumsum(gaps.sum(axis=0))])
        rows = np.flatnonzero(gaps.T) % n_observations
        return cls(_Layout(panels, n_items, rows, bounds), formula)

    def fill(self, counts: Integers, out: Floats) -> None:
        """A condensed row of `out` for each row of counts. An undefined distance is NaN."""
        own = aligned((-(-self.layout.n_items // TILE), 3, TILE), float)
        lost = aligned((3, TILE, 3, TILE), float)
        own[:], lost[:] = 0, 0
        sums = _Sums(aligned((TILE, TILE), float), own, lost, aligned((_CHUNK, LANES), float))
        _compiled(self.formula.operation)(self.layout, self.formula, counts, sums, out)


@helper
def _list_drawn(counts: Integers, rows: Integers, weights: Floats) -> tuple[int, int]:
    """List the observations with a count; return their number and their total."""
    size = total = 0
    for observation in range(len(counts)):
        count = counts[observation]
        weights[observation] = count
        rows[np.uintp(size)] = observation
        size += count > 0
        total += count
    return size, total


@helper
def _list_drawn_gaps(layout: _Layout, counts: Integers, rows: Integers, bounds: Integers) -> None:
    """As in the layout, but only the gaps with a count."""
    size = 0
    for item in range(layout.n_items):
        for gap in range(layout.gap_bounds[item], layout.gap_bounds[item + 1]):
            rows[np.uintp(size)] = observation = layout.gap_rows[np.uintp(gap)]
            size += counts[np.uintp(observation)] > 0
        bounds[item + 1] = size


@helper
def _correlate(
    formula: Formula, down: Floats, across: Floats, lost: Floats, has_gaps: bool, tile: Floats
) -> None:
    for i in range(len(tile)):
        row = np.uintp(i if has_gaps else 0)  # without gaps, one row of zeros serves all
        own_sum, own_squares = down[_SUM, i], down[_SQUARES, i]
        for j in range(TILE):
            n = across[_COUNT, j] - lost[_ACROSS, row, _COUNT, j]
            x = own_sum - lost[_DOWN, row, _SUM, j]
            y = across[_SUM, j] - lost[_ACROSS, row, _SUM, j]
            share = formula.centred / n
            xx = own_squares - lost[_DOWN, row, _SQUARES, j] - x * x * share
            yy = across[_SQUARES, j] - lost[_ACROSS, row, _SQUARES, j] - y * y * share
            r = (tile[i, j] - x * y * share) / math.sqrt(xx * yy)
            distance = 1.0 - (abs(r) if formula.absolute else r)
            both_vary = (xx > _CONSTANT * own_squares) & (yy > _CONSTANT * across[_SQUARES, j])
            tile[i, j] = (0.0 if distance < _PERFECT else distance) if both_vary else math.nan


@helper
def _scale_gaps(
    formula: Formula,
    total: int,
    down: Floats,
    across: Floats,
    lost: Floats,
    has_gaps: bool,
    tile: Floats,
) -> None:
    """As R's `dist` does, scale a sum over the shared observations up to all of them."""
    for i in range(len(tile)):
        row = np.uintp(i if has_gaps else 0)
        own_sum = down[_SUM, i]
        for j in range(TILE):
            n = across[_COUNT, j] - lost[_ACROSS, row, _COUNT, j]
            both = (
                own_sum - lost[_DOWN, row, _SUM, j] + across[_SUM, j] - lost[_ACROSS, row, _SUM, j]
            )
            scaled = tile[i, j] / (both if formula.relative else n / total)
            distance = math.sqrt(scaled) if formula.operation == SQUARED_GAP else scaled
            tile[i, j] = distance if n > 0 else math.nan


@helper
def _copy_tile(tile: Floats, top: int, left: int, n_items: int, condensed: Floats) -> None:
    for item in range(top, top + len(tile)):
        begin = max(left, item + 1)
        at = np.uintp(item * (2 * n_items - item - 3) // 2 - 1 + begin)
        row, column = np.uintp(item - top), np.uintp(begin - left)
        for step in range(max(0, min(left + TILE, n_items) - begin)):
            condensed[at + np.uintp(step)] = tile[row, column + np.uintp(step)]


@cache
def _compiled(operation: int) -> Callable[..., None]:
    @helper
    def sum_tile(
        layout: _Layout, rows: Integers, weights: Floats, top: int, left: int, sums: _Sums
    ) -> None:
        """On the diagonal, this also finds the items' own moments."""
        (tile, own, _, chunk), panels, n_items = sums, layout.panels, layout.n_items
        tile[:] = 0.0
        for start in range(0, max(len(rows), 1), _CHUNK):
            span = Span(panels, rows, weights, start, min(start + _CHUNK, len(rows)))
            for j in range(0, min(TILE, n_items - left), LANES):
                across = (left + j) * len(weights)
                if top == left:
                    add_moments(span, across, own, 3 * left + j, start == 0, operation)
                if operation == PRODUCT:
                    weigh_chunk(span, across, chunk)
                for i in range(0, min(TILE, left + j + 1 - top), LANES):
                    offsets = (top + i) * len(weights), across, i * TILE + j
                    if top + i == left + j:
                        add_pair_sums(span, chunk, tile, offsets, operation, UPPER)
                    elif n_items - left - j <= LANES // 2:
                        add_pair_sums(span, chunk, tile, offsets, operation, LEFT)
                    else:
                        add_pair_sums(span, chunk, tile, offsets, operation, WHOLE)

    @helper
    def lose_gaps(layout: _Layout, weights: Floats, top: int, left: int, lost: Floats) -> None:
        panels, n_items, rows, bounds = layout
        sides = ((_ACROSS, top, left), (_UNTURNED, left, top))
        for index in range(1 if top == left else 2):
            side, lacking, losing = sides[index]
            for item in range(lacking, min(lacking + TILE, n_items)):
                span = Span(panels, rows, weights, bounds[item], bounds[item + 1])
                at = (side * TILE + item - lacking) * 3 * TILE
                for j in range(0, min(TILE, n_items - losing), LANES):
                    add_moments(span, (losing + j) * len(weights), lost, at + j, True, operation)
        side = _ACROSS if top == left else _UNTURNED
        for j in range(min(TILE, n_items - left)):
            for i in range(min(TILE, n_items - top, left + j - top)):
                lost[_DOWN, i, _SUM, j] = lost[side, j, _SUM, i]
                lost[_DOWN, i, _SQUARES, j] = lost[side, j, _SQUARES, i]

    @kernel
    def fill(layout: _Layout, formula: Formula, counts: Integers, sums: _Sums, out: Floats) -> None:
        (panels, n_items, gap_rows, _), (tile, own, lost, _) = layout, sums
        has_gaps = len(gap_rows) > 0
        rows, weights = np.empty(counts.shape[1], np.intp), np.empty(counts.shape[1])
        drawn_gaps, drawn_bounds = np.empty(len(gap_rows), np.intp), np.zeros(n_items + 1, np.intp)
        drawn = _Layout(panels, n_items, drawn_gaps, drawn_bounds)
        for replicate in range(len(counts)):
            size, total = _list_drawn(counts[replicate], rows, weights)
            if has_gaps:
                _list_drawn_gaps(layout, counts[replicate], drawn_gaps, drawn_bounds)
            for top in range((len(own) - 1) * TILE, -1, -TILE):  # later items' moments come first
                down, used = own[top // TILE], tile[: n_items - top]
                for left in range(top, n_items, TILE):
                    sum_tile(layout, rows[:size], weights, top, left, sums)
                    if has_gaps:
                        lose_gaps(drawn, weights, top, left, lost)
                    if operation == PRODUCT:
                        _correlate(formula, down, own[left // TILE], lost, has_gaps, used)
                    else:
                        _scale_gaps(formula, total, down, own[left // TILE], lost, has_gaps, used)
                    _copy_tile(used, top, left, n_items, out[replicate])

    return fill
