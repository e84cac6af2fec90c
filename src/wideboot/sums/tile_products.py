"""Tile products: planes as bytes times the counts, on the matrix unit of Intel's AMX.

One instruction multiplies 16 planes x 64 observations by 16 replicates. As with subset sums, the
cost does not depend on the set bits, so this suits dense planes.

    panel of replicates           its counts stay in the second-level cache
      strip of 32 planes          spread their bits over bytes
        32 replicates             add up all the observations in four tiles
"""

import ctypes
import sys
from functools import cache
from typing import Any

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
    bit_field,
    concatenate,
    deposit,
    load,
    pick,
    prefetch,
    store,
    zeros,
)
from wideboot.sums.layout import DIGIT_BITS, LANES, ROW, SPARE_ROWS

_SIDE = 16  # rows of a tile, and 32-bit numbers in each
_TILE_ROW = 64  # bytes
_TILE = _SIDE * _TILE_ROW
STRIP = 2 * _SIDE
_PANEL_BYTES = 1_000_000
_WIDEST_PANEL = 512

# Palette 1, in which all eight tiles have their full size.
_CONFIGURATION = np.zeros(64, np.uint8)
_CONFIGURATION[0], _CONFIGURATION[16:32:2], _CONFIGURATION[48:56] = 1, _TILE_ROW, _SIDE
_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA = 158, 0x1023, 18


@cache
def tiles_are_permitted() -> bool:
    """Linux wants a process to ask first, since tiles enlarge its signal frames."""
    request = map(ctypes.c_long, (_ARCH_PRCTL, _REQUEST_PERMISSION, _TILE_DATA))
    return sys.platform == "linux" and ctypes.CDLL(None).syscall(*request) == 0


def _instruction(builder: Any, name: str, *operands: Any) -> None:
    """Whole numbers among the operands name tiles."""
    values = [cgutils.int8_t(each) if isinstance(each, int) else each for each in operands]
    kind = ir.FunctionType(ir.VoidType(), [value.type for value in values])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, f"llvm.x86.{name}"), values)


@intrinsic
def _claim_tiles(_: Any, configuration: Any) -> Lowering:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        memory = Memory(context, builder, configuration, args[0])
        _instruction(builder, "ldtilecfg", memory.address(cgutils.intp_t(0), len(_CONFIGURATION)))

    return types.void(configuration), emit


@intrinsic
def _release_tiles(_: Any) -> Lowering:
    return types.void(), lambda _, builder, *__: _instruction(builder, "tilerelease")


@intrinsic
def _multiply(_: Any, members: Any, at: Any, counts: Any, offset: Any) -> Lowering:
    """Add the products of two tiles of members and two tiles of counts to tiles 0 to 3."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        left = Memory(context, builder, members, args[0]), args[1]
        right = Memory(context, builder, counts, args[2]), args[3]

        def fetch(tile: int, memory: Memory, start: Any) -> None:
            address = memory.address(start, _TILE, tile % 2 * _TILE)
            _instruction(builder, "tileloaddt164", tile, address, cgutils.intp_t(_TILE_ROW))

        fetch(4, *left)
        fetch(6, *right)
        _instruction(builder, "tdpbuud", 0, 4, 6)
        fetch(5, *left)
        _instruction(builder, "tdpbuud", 2, 5, 6)
        fetch(7, *right)
        _instruction(builder, "tdpbuud", 1, 4, 7)
        _instruction(builder, "tdpbuud", 3, 5, 7)

    return types.void(members, types.intp, counts, types.intp), emit


@intrinsic
def _take_sums(_: Any, sums: Any, lane: Any) -> Lowering:
    """Move tiles 0 to 3 into a square of `sums[plane, lane]`, leaving zeros in them."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        memory = Memory(context, builder, sums, args[0])
        for tile, (down, across) in enumerate(np.ndindex(2, 2)):
            corner = _SIDE * (down * LANES + across)
            address = memory.address(args[1], (_SIDE - 1) * LANES + _SIDE, corner)
            _instruction(builder, "tilestored64", tile, address, cgutils.intp_t(4 * LANES))
            _instruction(builder, "tilezero", tile)

    return types.void(sums, types.intp), emit


@intrinsic
def _bytes_of(_: Any, ones: Any, twos: Any) -> Lowering:
    """A byte for each bit: 1 if it is among the `ones`, or else 2 if it is among the `twos`."""
    vector = Vector(8, 64)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one, two = (builder.bitcast(word, ir.VectorType(ir.IntType(1), 64)) for word in args)
        ones_, twos_ = (vector.llvm([value] * 64) for value in (1, 2))
        return builder.select(one, ones_, builder.select(two, twos_, vector.llvm(None)))

    return vector(types.uint64, types.uint64), emit


@intrinsic
def _interleaved(_: Any, digits: Any, offset: Any) -> Lowering:
    """A row of a tile of counts: 16 bytes from each of four rows, taking from them in turn."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        memory = Memory(context, builder, digits, args[0])
        rows = concatenate(builder, [memory.load(args[1], _SIDE, row * ROW) for row in range(4)])
        return pick(builder, rows, rows, (at % 4 * _SIDE + at // 4 for at in range(_TILE_ROW)))

    return Vector(8, _TILE_ROW)(digits, types.intp), emit


@helper
def _lay_out_counts(digits: Integers, first_lane: int, counts: Integers) -> None:
    """Fill `counts[32 replicates, word, tile]`. Rows past the last meet no set bit."""
    n_pairs, n_words = counts.shape[:2]
    for pair in range(min(n_pairs, (len(digits) * LANES - first_lane) // STRIP)):
        tile, lane = divmod(first_lane + pair * STRIP, LANES)
        base, place = tile * digits.shape[1] * ROW + lane % ROW, lane // ROW * DIGIT_BITS
        for row in range(0, digits.shape[1] - SPARE_ROWS, 4):
            at = (pair * n_words + row // 64) * 2 * _TILE + row % 64 * _SIDE
            for half in range(2):
                both = _interleaved(digits, base + row * ROW + half * _SIDE)
                store(counts, at + half * _TILE, bit_field(both, place, DIGIT_BITS))


@helper
def _spread(
    planes: Integers, own: Integers, doubled: Integers, first_word: int, members: Integers
) -> None:
    """Fill `members[word, plane]` for a strip."""
    for word in range(len(members)):
        at = np.uintp(first_word + word)
        for plane in range(len(own)):
            once, twice = np.uintp(own[plane]), np.uintp(doubled[plane])
            values = _bytes_of(planes[once, at], planes[twice, at])
            store(members, (word * STRIP + plane) * _TILE_ROW, values)


@borrowing
def _sum_tiles(
    planes: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    shift: int,
    first: bool,
    out: Integers,
    n_replicates: int,
    doubled: Integers,
    counts: Integers,
    members: Integers,
    sums: Integers,
) -> None:
    n_words, width, row = len(members), len(counts) * STRIP, out.shape[1]
    _claim_tiles(_CONFIGURATION)
    for panel in range(0, n_replicates, width):
        _lay_out_counts(digits, panel, counts)
        for strip in range(0, len(chosen), STRIP):
            own, twice = chosen[strip : strip + STRIP], doubled[strip : strip + STRIP]
            _spread(planes, own, twice, first_word, members)
            for column in range(panel, min(panel + width, n_replicates), LANES):
                for lane in range(0, min(LANES, n_replicates - column), STRIP):
                    for plane in range(len(own)):
                        prefetch(out, own[plane] * row + column + lane, STRIP)
                        prefetch(out, twice[plane] * row + column + lane, STRIP)
                    offset = (column - panel + lane) // STRIP * n_words * 2 * _TILE
                    for at in range(0, n_words * 2 * _TILE, 2 * _TILE):
                        _multiply(members, at, counts, offset + at)
                    _take_sums(sums, lane)
                for plane in range(len(own)):
                    if first:
                        store(out, twice[plane] * row + column, zeros(8, LANES))
                    found = load(sums, plane * LANES, LANES)
                    deposit(out, own[plane] * row + column, found, shift, first)
    _release_tiles()


def sum_tiles(
    planes: Integers,
    chosen: Integers,
    first_word: int,
    digits: Integers,
    shift: int,
    first: bool,
    out: Integers,
    n_replicates: int,
    doubled: Integers | None = None,
) -> None:
    """Each chosen plane also counts twice the one that is `doubled`, whose own sums become 0.

    The two share no bit, or are one plane. Only for a process in which `tiles_are_permitted`.
    """
    n_words = -(-(digits.shape[1] - SPARE_ROWS) // 64)
    width = min(max(1, _PANEL_BYTES // (64 * n_words * LANES)) * LANES, _WIDEST_PANEL)
    counts = reused("tiles of counts", (width // STRIP, n_words, 2, _TILE), np.uint8)
    members = reused("tiles of members", (n_words, STRIP, _TILE_ROW), np.uint8)
    sums = aligned((STRIP, LANES), np.uint32)
    work = planes, chosen, first_word, digits, shift, first, out, n_replicates
    _sum_tiles(*work, chosen if doubled is None else doubled, counts, members, sums)
