"""Subset rows: lanes are replicates, and a few observations' bits index a table of rows.

An entry holds the packed sums of one subset of those observations, so adding it does the work of
up to seven carrier rows. The cost does not depend on the set bits, so this suits dense planes. It
runs on any CPU, at the speed of the second-level cache, in which the tables are built:

    tile of replicates
      run of steps        until the tables are full, or a sum could overflow a byte
        step              observations, until a sum of theirs could overflow a digit
"""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from wideboot.arrays import Integers, aligned, reused
from wideboot.jit import borrowing, helper
from wideboot.simd import (
    Lowering,
    Memory,
    Vector,
    add,
    any_above,
    bit_field,
    deposit,
    load,
    splat,
    store,
    zeros,
)
from wideboot.sums.layout import DIGIT_BITS, LANES, ROW, SPARE_ROWS
from wideboot.sums.packed_rows import UNROLLED, by_replicate, sum_run

STRIP = 64  # planes whose entries are found together
_LONGEST_STEP, _LONGEST_RUN = 7, 64
_TABLE_ROWS = 3200
_UNIT = 8  # bytes; the largest that an x86 address can count in
_LARGEST_DIGIT = (1 << DIGIT_BITS) - 1


class _Run(NamedTuple):
    tables: Integers  # [entry, byte of its row]
    edges: Integers  # [step]: its first observation, and after the last step, their end
    firsts: Integers  # [step]: its table's first entry
    places: Integers  # [step x plane of a strip]: of their entries, in units


@helper
def _build_run(digits: Integers, tile: int, start: int, run: _Run) -> int:
    """Make the tables of the run from observation `start`, and return its number of steps."""
    tables, edges, firsts, _ = run
    n_observations, at = digits.shape[1] - SPARE_ROWS, start
    low_total, high_total = zeros(16, ROW), zeros(16, ROW)
    n_steps, first, edges[0] = 0, 0, start
    while n_steps < _LONGEST_RUN and first + (1 << _LONGEST_STEP) <= _TABLE_ROWS:
        store(tables, first * ROW, zeros(8, ROW))
        size, low_part, high_part = 1, zeros(8, ROW), zeros(8, ROW)
        while size < 1 << _LONGEST_STEP and at < n_observations:
            row = load(digits, (tile * digits.shape[1] + at) * ROW, ROW)
            low, high = bit_field(row, 0, DIGIT_BITS), bit_field(row, DIGIT_BITS, DIGIT_BITS)
            low_part, high_part = add(low_part, low), add(high_part, high)
            if any_above(low_part, _LARGEST_DIGIT) | any_above(high_part, _LARGEST_DIGIT):
                break
            low_total, high_total = add(low_total, low), add(high_total, high)
            if any_above(low_total, 255) | any_above(high_total, 255):
                break
            for entry in range(first, first + size):
                store(tables, (entry + size) * ROW, add(load(tables, entry * ROW, ROW), row))
            size, at = 2 * size, at + 1
        if size == 1:
            break
        firsts[n_steps], edges[n_steps + 1] = first, at
        n_steps, first = n_steps + 1, first + size
    while n_steps % UNROLLED:  # empty steps, which add the empty subset of the first
        firsts[n_steps], edges[n_steps + 1] = 0, at
        n_steps += 1
    return n_steps


@intrinsic
def _places(_: Any, columns: Any, offset: Any, start: Any, width: Any, first: Any) -> Lowering:
    """Each plane's entry in the table from `first`: `width` bits from bit `start` of its word."""
    vector = Vector(16, STRIP)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory, number = Memory(context, builder, columns, args[0]), args[2].type
        up, mask = builder.sub(number(15), args[2]), builder.shl(number(1), args[3])
        down, up, mask, first, one, units = (
            splat(builder, builder.trunc(value, ir.IntType(16)), STRIP)
            for value in (
                *(args[2], up, builder.sub(mask, number(1))),
                *(args[4], number(1), number(ROW // _UNIT)),
            )
        )
        low = builder.lshr(memory.load(args[1], STRIP), down)
        high = builder.shl(builder.shl(memory.load(args[1], STRIP, STRIP), one), up)
        return builder.mul(builder.add(builder.and_(builder.or_(low, high), mask), first), units)

    return vector(columns, *[types.intp] * 4), emit


@borrowing
def _sum_subset_rows(
    words: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    shift: int,
    first: bool,
    out: Integers,
    n_replicates: int,
    columns: Integers,
    run: _Run,
    sums: Integers,
) -> None:
    """Here words have 16 bits, and `columns[strip, word, lane]` takes those of the chosen."""
    tables, edges, firsts, places = run
    n_observations, n_words = digits.shape[1] - SPARE_ROWS, columns.shape[1]
    for plane in range(len(chosen)):
        own = words[chosen[plane], first_word : first_word + n_words]
        column = columns[plane // STRIP, :, plane % STRIP]
        for word in range(len(own)):
            column[word] = own[word]
    for tile in range(-(-n_replicates // LANES)):
        start = 0
        while start < n_observations:
            n_steps = _build_run(digits, tile, start, run)
            end = edges[n_steps]
            for strip in range(len(columns)):
                for step in range(n_steps):
                    at, width = edges[step], edges[step + 1] - edges[step]
                    offset = (strip * n_words + (at >> 4)) * STRIP
                    found = _places(columns, offset, at & 15, width, firsts[step])
                    store(places, step * STRIP, found)
                for lane in range(min(STRIP, len(chosen) - strip * STRIP)):
                    plane = strip * STRIP + lane
                    total = sum_run(tables, 0, _UNIT, places, lane, n_steps, STRIP)
                    if start:
                        total = add(total, load(sums, plane * LANES, LANES))
                    if end < n_observations:
                        store(sums, plane * LANES, total)
                    else:
                        at = chosen[plane] * out.shape[1] + tile * LANES
                        deposit(out, at, by_replicate(total), shift, first)
            start = end


def sum_subset_rows(
    planes: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    shift: int,
    first: bool,
    out: Integers,
    n_replicates: int,
) -> None:
    n_words = (digits.shape[1] - SPARE_ROWS) // 16 + 2  # a step reads two, even if it is empty
    run = _Run(
        reused("subset rows", (_TABLE_ROWS, ROW), np.uint8),
        np.empty(_LONGEST_RUN + 1, np.intp),
        np.empty(_LONGEST_RUN, np.intp),
        aligned((_LONGEST_RUN * STRIP,), np.uint16),
    )
    _sum_subset_rows(
        *(planes.view(np.uint16), chosen, 4 * first_word, digits, shift, first, out, n_replicates),
        reused("steps", (-(-len(chosen) // STRIP), n_words, STRIP), np.uint16),
        run,
        reused("panel", (len(chosen), LANES), np.uint16),
    )
