"""Subset sums: lanes are planes, and a few observations' bits index a table of their counts' sums.

One byte shuffle then does the work of 4 or 6 observations in 32 or 64 planes. The cost does not
depend on the set bits, so this suits dense planes. Tables are built as they are needed, and used
from the first-level cache:

    panel of 64 replicates        its 16-bit sums stay in the second-level cache
      run of steps                as many as a byte can add up in every replicate of the panel
        tile of replicates        build their tables for the run
          strip of planes         add up the run in registers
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
from wideboot.jit import helper, kernel
from wideboot.simd import (
    Lowering,
    Memory,
    Vector,
    add,
    any_above,
    bit_field,
    concatenate,
    deposit,
    load,
    pick,
    prefetch,
    store,
    transpose,
    zeros,
)
from wideboot.sums.layout import DIGIT_BITS, LANES, ROW, SPARE_ROWS

_PANEL = ROW
_LONGEST_RUN = 64  # steps
_SHUFFLES = {
    (32, 4): "llvm.x86.avx2.pshuf.b",
    (64, 4): "llvm.x86.avx512.pshuf.b.512",
    (64, 6): "llvm.x86.avx512.permvar.qi.512",
}


class Geometry(NamedTuple):
    """How the kernel fills one instruction set's registers."""

    register: int  # bytes
    bits: int  # observations in a step
    tile: int  # replicates
    strip: int  # planes


@intrinsic(prefer_literal=True)
def _subset_tables(_: Any, digits: Any, offset: Any, bits: Any, tile: Any) -> Lowering:
    """For each replicate of a tile, the sums of all subsets of `bits` observations' digits."""
    half, replicates = bits.literal_value // 2, tile.literal_value
    side = 1 << half

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = Memory(context, builder, digits, args[0])

        def half_tables(first_row: int) -> Any:
            total = ir.Constant(Vector(8, replicates * side).llvm, None)
            for bit in range(half):
                row = memory.load(args[1], replicates, (first_row + bit) * _PANEL)
                lanes = [
                    replicate if subset >> bit & 1 else replicates
                    for replicate in range(replicates)
                    for subset in range(side)
                ]
                total = builder.add(total, pick(builder, row, ir.Constant(row.type, None), lanes))
            return total

        low, high = half_tables(0), half_tables(half)
        entries = [
            (at, subset) for at in range(0, replicates * side, side) for subset in range(side**2)
        ]
        return builder.add(
            pick(builder, low, low, (at + subset % side for at, subset in entries)),
            pick(builder, high, high, (at + subset // side for at, subset in entries)),
        )

    return Vector(8, replicates * side**2)(digits, types.intp, bits, tile), emit


@intrinsic(prefer_literal=True)
def _look_up(
    _: Any, tables: Any, offset: Any, codes: Any, register: Any, bits: Any, tile: Any
) -> Lowering:
    """`table[code]` for each table of a tile and each code of a strip."""
    width, entries = register.literal_value, 1 << bits.literal_value

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one = Vector(8, width).llvm
        name = _SHUFFLES[width, bits.literal_value]
        shuffle = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(one, [one] * 2), name
        )
        memory = Memory(context, builder, tables, args[0])
        indices = [
            pick(builder, args[2], args[2], range(lane, lane + width))
            for lane in range(0, codes.lanes, width)
        ]
        found = []
        for replicate in range(tile.literal_value):
            table = memory.load(args[1], entries, replicate * entries)
            table = pick(builder, table, table, (lane % entries for lane in range(width)))
            found += [builder.call(shuffle, [table, index]) for index in indices]
        return concatenate(builder, found)

    result = Vector(8, tile.literal_value * codes.lanes)
    return result(tables, types.intp, codes, register, bits, tile), emit


@kernel
def _cut_into_codes(
    planes: Integers, chosen: Integers, first_word: int, bits: int, codes: Integers
) -> None:
    """Fill `codes[strip, step, lane]` with each chosen plane's bits, a step at a time."""
    n_strips, n_steps, strip = codes.shape
    n_words = (n_steps * bits + 63) // 64
    columns = np.zeros((n_words + 1, strip), np.uint64)
    mask = np.uint64((1 << bits) - 1)
    for index in range(n_strips):
        for lane in range(min(strip, len(chosen) - index * strip)):
            words = planes[chosen[index * strip + lane], first_word : first_word + n_words]
            for word in range(len(words)):
                columns[word, lane] = words[word]
        for step in range(n_steps):
            low, high = columns[step * bits // 64], columns[step * bits // 64 + 1]
            down, up = np.uint64(step * bits % 64), np.uint64(63 - step * bits % 64)
            row = codes[index, step]
            for lane in range(strip):
                row[lane] = (low[lane] >> down | high[lane] << up << np.uint64(1)) & mask


@helper
def _unpack_run(
    digits: Integers, panel: int, bits: int, start: int, stop: int, run: Integers
) -> int:
    """Copy a panel's digits for the steps from `start`, and return the first step that could
    overflow a byte in some replicate."""
    base = (panel // LANES * digits.shape[1] + start * bits) * ROW
    half, total = panel % LANES // _PANEL, zeros(16, _PANEL)
    n_steps = min(stop - start, _LONGEST_RUN)
    for step in range(n_steps):
        for row in range(step * bits, (step + 1) * bits):
            own = bit_field(load(digits, base + row * ROW, ROW), half * DIGIT_BITS, DIGIT_BITS)
            store(run, row * _PANEL, own)
            total = add(total, own)
        if any_above(total, 255):
            return start + step
    return start + n_steps


@cache
def _compiled(register: int, bits: int, tile: int, strip: int) -> Callable[..., None]:
    step_tables = tile << bits
    tile_sums = tile * strip
    square = register // 2

    @kernel
    def sum_subsets(
        planes: Integers,
        chosen: Integers,
        first_word: int,
        digits: Integers,
        shift: int,
        first: bool,
        out: Integers,
        n_replicates: int,
        codes: Integers,
        run: Integers,
        tables: Integers,
        sums: Integers,
        turned: Integers,
    ) -> None:
        n_strips, n_steps, _ = codes.shape
        _cut_into_codes(planes, chosen, first_word, bits, codes)
        for panel in range(0, n_replicates, _PANEL):
            start = 0
            while start < n_steps:
                end = _unpack_run(digits, panel, bits, start, n_steps, run)
                for lane in range(0, min(_PANEL, n_replicates - panel), tile):
                    for step in range(end - start):
                        built = _subset_tables(run, lane + step * bits * _PANEL, bits, tile)
                        store(tables, step * step_tables, built)
                    for index in range(n_strips):
                        part = zeros(8, tile_sums)
                        for step in range(end - start):
                            code = load(codes, (index * n_steps + start + step) * strip, strip)
                            found = _look_up(tables, step * step_tables, code, register, bits, tile)
                            part = add(part, found)
                        deposit(sums, (index * _PANEL + lane) * strip, part, 0, start == 0)
                start = end
            for plane in range(0, len(chosen), square):
                corner = plane // strip * _PANEL * strip + plane % strip
                for row in range(plane + square, min(plane + 2 * square, len(chosen))):
                    prefetch(out, chosen[row] * out.shape[1] + panel, _PANEL)
                for lane in range(0, _PANEL, square):
                    transpose(sums, corner + lane * strip, strip, turned, lane, _PANEL, square)
                for row in range(min(square, len(chosen) - plane)):
                    at = chosen[plane + row] * out.shape[1] + panel
                    deposit(out, at, load(turned, row * _PANEL, _PANEL), shift, first)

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
    register, bits, tile, strip = geometry
    n_strips, n_steps = -(-len(chosen) // strip), -(-(digits.shape[1] - SPARE_ROWS) // bits)
    codes = reused("steps", (n_strips, n_steps, strip), np.uint8)
    run = aligned((_LONGEST_RUN, bits, _PANEL), np.uint8)
    tables = aligned((_LONGEST_RUN, tile, 1 << bits), np.uint8)
    sums = reused("panel", (n_strips, _PANEL, strip), np.uint16)
    turned = aligned((register // 2, _PANEL), np.uint16)
    _compiled(*geometry)(
        planes,
        chosen,
        first_word,
        digits,
        shift,
        first,
        out,
        n_replicates,
        codes,
        run,
        tables,
        sums,
        turned,
    )
