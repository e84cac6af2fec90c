"""Subset sums: lanes are planes, and a few observations' bits index a table of their counts' sums.

One byte shuffle then does the work of 4 or 6 observations in 32 or 64 planes and two replicates.
The cost does not depend on the set bits, so this suits dense planes. Counts come as `terms`, whose
two or three shuffles add up to packed digits, and `packed_rows` says how those are summed:

    panel of replicates           its 16-bit sums stay in the second-level cache
      run of groups               make their terms
        tile of pairs             build their tables, which stay in the first-level cache
          strip of planes         so do its codes
            pair of replicates    add up the run in registers
"""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wideboot.arrays import Integers, aligned, reused
from wideboot.jit import borrowing, helper
from wideboot.simd import (
    Lowering,
    Memory,
    Vector,
    add,
    any_above,
    concatenate,
    deposit,
    element,
    filled,
    load,
    pick,
    prefetch,
    store,
    transpose,
    zeros,
)
from wideboot.sums.codes import STRIP, cut_into_codes
from wideboot.sums.layout import LARGEST_DIGIT
from wideboot.sums.packed_rows import moved_down, sums_by_digit
from wideboot.sums.terms import BOTH, PANEL, Target, deliver, fetch_row, open_group, take_term

_GROUP = 12  # observations in a term
_LIFT, _IS_USED, _FIELDS = _GROUP, _GROUP + 1, 16  # as `take_term` has them, and padded
_USUAL_RUN, _MOST_TERMS = 24, 56  # groups in a bootstrap's run, and terms in any
_PAIR_SUMS = 2 * STRIP
_SQUARE = 16
_SHUFFLES = {  # by the bytes in a register and in a table
    (32, 16): "llvm.x86.avx2.pshuf.b",
    (64, 16): "llvm.x86.avx512.pshuf.b.512",
    (64, 64): "llvm.x86.avx512.permvar.qi.512",
}


class Geometry(NamedTuple):
    """How the kernel fills one instruction set's registers."""

    register: int  # bytes
    bits: int  # observations in a step
    tile: int  # pairs of replicates


class _Terms(NamedTuple):
    """Those of a run."""

    left: Integers  # [observation, replicate]
    across: Integers  # [term, field, pair]
    fields: Integers  # [term, pair, field]
    groups: Integers  # [term]
    lifts: Integers  # [replicate]: of all the panel's terms so far


class _Work(NamedTuple):
    codes: Integers  # [strip, step, lane]
    tables: Integers  # [entry, step, subset]; each pair of a tile has an entry for each used term
    places: Integers  # [entry]: where its group's codes start in a strip's
    bounds: Integers  # [pair]: its first entry
    sums: Integers  # [strip, pair, as `sums_by_digit` gives them]
    turned: Integers  # [plane, pair]


@helper
def _make_terms(
    digits: Integers, column: int, usual: int, start: int, n_groups: int, terms: _Terms
) -> tuple[int, int]:
    """Of the run from group `start`. Returns their number, and the group after the run."""
    left, across, fields, groups, lifts = terms
    n_terms, group, run_spread, run_lift = 0, start, zeros(16, BOTH), zeros(16, BOTH)
    while group < n_groups and n_terms + _GROUP <= _MOST_TERMS:
        spread, taken = open_group(digits, column, group * _GROUP, _GROUP, usual, left), 0
        run_spread = add(run_spread, spread)
        if any_above(run_spread, 255):
            break
        while any_above(spread, taken):
            run_lift = add(run_lift, take_term(left, _GROUP, across[n_terms]))
            groups[n_terms] = group
            n_terms, taken = n_terms + 1, taken + LARGEST_DIGIT
        group += 1
    for term in range(n_terms):
        for pair in range(0, PANEL, _FIELDS):
            transpose(across[term], pair, PANEL, fields[term], pair * _FIELDS, _FIELDS, _FIELDS)
    deposit(lifts, 0, run_lift, 0, start == 0)
    return n_terms, group


@intrinsic(prefer_literal=True)
def _subset_tables(_: Any, term: Any, bits: Any) -> Lowering:
    """For each step of a term, the sums of all subsets. The first table includes the lift.

    They are put together from those of half steps.
    """
    half = bits.literal_value // 2
    side, halves = 1 << half, range(_GROUP // half)
    zero = filled(term, 0)

    def padded(fields: list[int]) -> list[int]:
        return fields + [_FIELDS] * (2 * _FIELDS - len(fields))

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        sums = pick(builder, args[0], zero, padded([_LIFT] * side))
        for bit in range(half):
            fields = [
                part * half + bit if subset >> bit & 1 else _FIELDS
                for part in halves
                for subset in range(side)
            ]
            sums = builder.add(sums, pick(builder, args[0], zero, padded(fields)))
        entries = [(part * side, subset) for part in halves[::2] for subset in range(side**2)]
        return builder.add(
            pick(builder, sums, sums, (at + subset % side for at, subset in entries)),
            pick(builder, sums, sums, (at + side + subset // side for at, subset in entries)),
        )

    return Vector(8, len(halves) // 2 * side**2)(term, bits), emit


def _shuffle(builder: Any, table: Any, codes: Any, subsets: int) -> Any:
    """`table[code]` in each lane. The table is repeated to fill a register."""
    kind, name = ir.FunctionType(table.type, [table.type] * 2), _SHUFFLES[table.type.count, subsets]
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [table, codes])


@intrinsic(prefer_literal=True)
def _look_up(
    _: Any, tables: Any, entry: Any, codes: Any, place: Any, register: Any, bits: Any
) -> Lowering:
    """The packed sums of one term in each plane of a strip."""
    width, subsets = register.literal_value, 1 << bits.literal_value

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        table_memory = Memory(context, builder, tables, args[0])
        code_memory = Memory(context, builder, codes, args[2])
        total = ir.Constant(Vector(8, STRIP).llvm, None)
        for step in range(_GROUP // bits.literal_value):
            table = table_memory.load(args[1], subsets, step * subsets)
            table = pick(builder, table, table, (lane % subsets for lane in range(width)))
            found = [
                _shuffle(builder, table, code_memory.load(args[3], width, lane), subsets)
                for lane in range(step * STRIP, (step + 1) * STRIP, width)
            ]
            total = builder.add(total, concatenate(builder, found))
        return total

    return Vector(8, STRIP)(tables, types.intp, codes, types.intp, register, bits), emit


@helper
def _write_strip(strip: int, column: int, lifts: Integers, work: _Work, target: Target) -> None:
    sums, turned = work.sums[strip], work.turned
    stop = min((strip + 1) * STRIP, len(target.starts))
    for corner in range(strip * STRIP, stop, 2 * _SQUARE):
        for digit in range(4):
            for pair in range(0, PANEL, _SQUARE):
                at = pair * _PAIR_SUMS + (digit * STRIP + corner % STRIP) // 2
                transpose(sums, at, _PAIR_SUMS, turned, pair, PANEL, _SQUARE)
            first = corner + digit // 2  # a word's digits belong to two planes
            for row in range(min(_SQUARE, (stop - first + 1) // 2)):
                own = load(turned, row * PANEL, PANEL)
                deliver(target, first + 2 * row, column, digit % 2, own, lifts)


@cache
def _compiled(register: int, bits: int, tile: int) -> Callable[..., None]:
    steps = _GROUP // bits
    entry_size, group_codes = steps << bits, steps * STRIP
    codes_ahead, rows_ahead = _USUAL_RUN * group_codes // tile, STRIP // tile

    @helper
    def build_tables(terms: _Terms, n_terms: int, pairs: range, work: _Work) -> None:
        fields, groups, tables, places = terms.fields, terms.groups, work.tables, work.places
        n_entries = np.uintp(0)
        for pair in pairs:
            for term in range(n_terms):
                own = load(fields, (term * PANEL + pair) * _FIELDS, _FIELDS)
                is_used = fields[term, np.uintp(pair), _IS_USED] != 0
                store(tables, n_entries * entry_size, _subset_tables(own, bits))
                places[n_entries] = groups[term] * group_codes
                n_entries += np.uintp(is_used)
            work.bounds[pair - pairs.start + 1] = n_entries

    @helper
    def add_run(
        strip: int, start: int, pairs: range, work: _Work, target: Target, column: int, n_rows: int
    ) -> None:
        """Meanwhile it asks for the next strip's codes, and the target's first `n_rows`."""
        codes, tables, places, bounds = work[:4]
        strip_codes = codes.shape[1] * STRIP
        for pair in range(len(pairs)):
            soon = (strip + 1) * strip_codes + start * group_codes + pair * codes_ahead
            prefetch(codes, soon, codes_ahead)
            row = strip * STRIP + pair * rows_ahead
            for plane in range(row, min(row + rows_ahead, n_rows)):
                fetch_row(target, plane, column)
            plain, moved = zeros(8, STRIP), zeros(8, STRIP)
            for entry in range(bounds[pair], bounds[pair + 1]):
                place = strip * strip_codes + element(places, entry)
                found = _look_up(tables, entry * entry_size, codes, place, register, bits)
                plain, moved = add(plain, found), add(moved, moved_down(found))
            at = (strip * PANEL + pairs.start + pair) * _PAIR_SUMS
            deposit(work.sums, at, sums_by_digit(plain, moved), 0, start == 0)

    @borrowing
    def sum_subsets(
        digits: Integers, n_replicates: int, terms: _Terms, work: _Work, target: Target
    ) -> None:
        n_strips, n_groups = len(work.codes), work.codes.shape[1] // steps
        for column in target.columns:
            start, n_pairs = 0, min(PANEL, n_replicates - column)
            while start < n_groups:
                n_terms, end = _make_terms(digits, column, target.usual, start, n_groups, terms)
                for pair in range(0, n_pairs, tile):
                    pairs = range(pair, min(pair + tile, n_pairs))
                    is_last = end == n_groups and pairs.stop == n_pairs
                    n_rows = len(target.starts) if is_last else 0
                    build_tables(terms, n_terms, pairs, work)
                    for strip in range(n_strips):
                        add_run(strip, start, pairs, work, target, column, n_rows)
                        if is_last:
                            _write_strip(strip, column, terms.lifts, work, target)
                start = end

    return sum_subsets


def sum_subsets(
    geometry: Geometry,
    planes: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    shift: int,
    first: bool,
    out: Integers,
    n_replicates: int,
) -> None:
    _, bits, tile = geometry
    steps, target = _GROUP // bits, Target.of(chosen, digits, shift, first, out, n_replicates)
    codes = cut_into_codes(planes, chosen, first_word, digits, bits, steps, 1, target.sizes)
    terms = _Terms(
        aligned((_GROUP, BOTH), np.uint8),
        aligned((_MOST_TERMS, _FIELDS, PANEL), np.uint8),
        aligned((_MOST_TERMS, PANEL, _FIELDS), np.uint8),
        np.empty(_MOST_TERMS, np.intp),
        aligned((BOTH,), np.uint16),
    )
    work = _Work(
        codes,
        aligned((tile * _MOST_TERMS, steps, 1 << bits), np.uint8),
        np.empty(tile * _MOST_TERMS, np.uint32),
        np.zeros(tile + 1, np.intp),
        reused("panel", (len(codes), PANEL, _PAIR_SUMS), np.uint16),
        aligned((_SQUARE, PANEL), np.uint16),
    )
    _compiled(*geometry)(digits, n_replicates, terms, work, target)
