"""Subset rows: lanes are replicates, and six observations' bits index a table of rows.

An entry holds the packed sums of one subset of a term, so adding it does the work of up to six
carrier rows. The cost does not depend on the set bits, so this suits dense planes. It runs on any
CPU:

    panel of replicates       its sums stay in the second-level cache
      run of passes           as many as a byte can add up in every replicate of the panel
        pass of steps         build their tables, which stay in the first-level cache
          plane               add an entry of each
"""

from typing import Any, NamedTuple

import numpy as np

from wideboot.arrays import Integers, aligned, reused
from wideboot.jit import borrowing, helper, inlined
from wideboot.simd import add, any_above, deposit, element, load, prefetch, store, zeros
from wideboot.sums.codes import STRIP, cut_into_codes
from wideboot.sums.layout import LARGEST_DIGIT, SPARE_ROWS
from wideboot.sums.packed_rows import UNIT, by_replicate, moved_down, sums_by_digit
from wideboot.sums.terms import BOTH, PANEL, Target, deliver, fetch_row, open_group, take_term

_BITS, _STEPS = 6, 12  # observations in a step, and steps in a pass
_TABLE = PANEL << _BITS  # bytes
_PASS_CODES = _STEPS * STRIP
_AHEAD = 8  # planes, between asking for a row of sums and writing it


class _Work(NamedTuple):
    left: Integers  # [step, observation, replicate]
    term: Integers  # [field, pair]
    tables: Integers  # [step, subset, pair]
    held: Integers  # [plane, (plain, moved), pair]: the sums of the run so far
    sums: Integers  # [plane, as `sums_by_digit` gives them]: of earlier runs
    lifts: Integers  # [replicate]
    row: Integers  # [replicate]


@helper
def _build_tables(work: _Work) -> None:
    """Of the next term of each step."""
    left, term, tables = work[:3]
    for step in range(_STEPS):
        deposit(work.lifts, 0, take_term(left[step], _BITS, term), 0, False)
        table = tables[step]
        store(table, 0, load(term, _BITS * PANEL, PANEL))
        for bit in range(_BITS):
            row = load(term, bit * PANEL, PANEL)
            for entry in range(0, PANEL << bit, PANEL):
                store(table, entry + (PANEL << bit), add(load(table, entry, PANEL), row))


@inlined
def _add_pass(codes: Integers, first_step: int, starts_run: bool, work: _Work) -> None:
    tables, held, sums = work.tables, work.held, work.sums
    strip_codes = codes.shape[1] * STRIP
    for strip in range(len(codes)):
        own = strip * strip_codes + first_step * STRIP
        prefetch(codes, own + strip_codes, _PASS_CODES)
        for lane in range(min(STRIP, len(held) - strip * STRIP)):
            at = (strip * STRIP + lane) * BOTH
            plain, moved = load(held, at, PANEL), load(held, at + PANEL, PANEL)
            if starts_run:
                store(sums, at, add(load(sums, at, BOTH), sums_by_digit(plain, moved)))
                plain, moved = zeros(8, PANEL), zeros(8, PANEL)
            for step in range(_STEPS):
                place = UNIT * element(codes, own + step * STRIP + lane)
                row = load(tables, step * _TABLE + place, PANEL)
                plain, moved = add(plain, row), add(moved, moved_down(row))
            store(held, at, plain)
            store(held, at + PANEL, moved)


@helper
def _write_panel(column: int, work: _Work, target: Target) -> None:
    """This leaves the sums at zero."""
    held, sums = work.held, work.sums
    for plane in range(len(held)):
        fetch_row(target, min(plane + _AHEAD, len(held) - 1), column)
        at = plane * BOTH
        last = sums_by_digit(load(held, at, PANEL), load(held, at + PANEL, PANEL))
        store(work.row, 0, by_replicate(add(load(sums, at, BOTH), last)))
        store(held, at, zeros(8, BOTH))
        store(sums, at, zeros(16, BOTH))
        for half in range(2):
            deliver(target, plane, column, half, load(work.row, half * PANEL, PANEL), work.lifts)
    store(work.lifts, 0, zeros(16, BOTH))


@borrowing
def _sum_subset_rows(codes: Integers, digits: Integers, work: _Work, target: Target) -> None:
    n_observations = digits.shape[1] - SPARE_ROWS
    for column in target.columns:
        run_spread = zeros(16, BOTH)
        for first_step in range(0, codes.shape[1], _STEPS):
            pass_spread, taken = zeros(16, BOTH), 0
            for step in range(_STEPS):
                start = min((first_step + step) * _BITS, n_observations)
                spread = open_group(digits, column, start, _BITS, target.usual, work.left[step])
                pass_spread = add(pass_spread, spread)
                while any_above(spread, taken):
                    taken += LARGEST_DIGIT
            for _ in range(taken // LARGEST_DIGIT):  # a byte holds any one term of each step
                _build_tables(work)
                run_spread = add(run_spread, pass_spread)
                if any_above(run_spread, 255):
                    _add_pass(codes, first_step, True, work)
                    run_spread = pass_spread
                else:
                    _add_pass(codes, first_step, False, work)
        _write_panel(column, work, target)


def sum_subset_rows(
    planes: Integers, chosen: Integers, first_word: int, digits: Integers, *destination: Any
) -> None:
    target = Target.of(chosen, digits, *destination)
    codes = cut_into_codes(
        planes, chosen, first_word, digits, _BITS, _STEPS, PANEL // UNIT, target.sizes
    )
    work = _Work(
        aligned((_STEPS, _BITS, BOTH), np.uint8),
        aligned((_BITS + 2, PANEL), np.uint8),
        aligned((_STEPS, 1 << _BITS, PANEL), np.uint8),
        reused("run", (len(chosen), 2, PANEL), np.uint8),
        reused("panel", (len(chosen), BOTH), np.uint16),
        *aligned((2, BOTH), np.uint16),
    )
    for sums in work.held, work.sums, work.lifts:
        sums.fill(0)
    _sum_subset_rows(codes, digits, work, target)
