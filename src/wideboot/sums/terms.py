"""Counts recast as terms, whose sum over any subset of their observations fits one digit.

A term covers a group of observations in a panel of replicates, two to a byte. Bootstrap counts of
a dozen would often pass 15, but their distances from the usual count seldom do. So a term holds
those distances, and a lift that keeps every subset's sum from going below zero. What does not fit
is left for a further term of the same group, so any counts will do.

A group's spread, the total of its distances, bounds what its terms add to a plane's sum.
"""

from typing import Any, NamedTuple

import numpy as np
from numba.extending import intrinsic

from wideboot.arrays import Integers
from wideboot.jit import inlined
from wideboot.simd import (
    Lowering,
    Memory,
    Vector,
    add,
    bit_field,
    deposit,
    filled,
    load,
    pick,
    prefetch,
    store,
    subtract,
    zeros,
)
from wideboot.sums.layout import DIGIT_BITS, LANES, LARGEST_DIGIT, ROW, SPARE_ROWS

PANEL = 32  # pairs of replicates
BOTH = 2 * PANEL  # in vectors, the first of each pair and then the second
_BYTES = Vector(8, BOTH)


class Target(NamedTuple):
    """Where the sums of one segment's terms go, and how they become sums of its counts."""

    out: Integers
    starts: Integers  # [plane]: of its row in `out`
    sizes: Integers  # [plane]: its set bits
    usual: int
    shift: int
    first: bool
    columns: Integers  # [panel]: its first replicate

    @classmethod
    def of(
        cls,
        chosen: Integers,
        digits: Integers,
        shift: int,
        first: bool,
        out: Integers,
        n_replicates: int,
    ) -> Target:
        """The usual count is the median in the first replicate. `sizes` is yet to be filled."""
        ordered = np.sort(digits[0, :-SPARE_ROWS, 0] & LARGEST_DIGIT, kind="stable")
        usual, columns = int(ordered[len(ordered) // 2]), np.arange(0, n_replicates, PANEL)
        starts, sizes = chosen * out.shape[1], np.empty(len(chosen), np.intp)
        return cls(out, starts, sizes, usual, shift, first, columns[columns % LANES < ROW])


@inlined
def fetch_row(target: Target, plane: int, column: int) -> None:
    for half in range(2):
        prefetch(target.out, target.starts[np.uintp(plane)] + column + half * ROW, PANEL)


@inlined
def deliver(target: Target, plane: int, column: int, half: int, sums: Any, lifts: Integers) -> None:
    """`sums` are of all the terms, in one half of a panel."""
    sums = subtract(sums, load(lifts, half * PANEL, PANEL))
    sums = add(sums, target.usual * target.sizes[np.uintp(plane)])
    at = target.starts[np.uintp(plane)] + column + half * ROW
    deposit(target.out, at, sums, target.shift, target.first)


def _extreme(builder: Any, test: str, one: Any, other: Any) -> Any:
    return builder.select(builder.icmp_signed(test, one, other), one, other)


@intrinsic
def _absolute(_: Any, vector: Any) -> Lowering:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return _extreme(builder, ">", args[0], builder.sub(filled(vector, 0), args[0]))

    return vector(vector), emit


@inlined
def open_group(
    digits: Integers, column: int, start: int, size: int, usual: int, left: Integers
) -> Any:
    """Put the distances of the group from observation `start` in `left`, and return its spread."""
    base = (column // LANES * digits.shape[1] + start) * ROW + column % LANES
    for row in range(size):
        pairs = load(digits, base + row * ROW, PANEL)
        for half in range(2):
            own = bit_field(pairs, half * DIGIT_BITS, DIGIT_BITS)
            store(left, row * BOTH + half * PANEL, add(own, -usual))
    spread = zeros(8, BOTH)
    for row in range(size):
        spread = add(spread, _absolute(load(left, row * BOTH, BOTH)))
    return spread


@intrinsic(prefer_literal=True)
def take_term(_: Any, left: Any, size: Any, term: Any) -> Lowering:
    """Move as much as fits from `left` to `term[field, pair]`, and return each replicate's lift.

    The fields are the `size` observations, the lift, and one that is zero if all those are.
    """

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        source, start = Memory(context, builder, left, args[0]), args[1].type(0)
        target = Memory(context, builder, term, args[2])

        def put(field: int, both: Any) -> None:
            low, high = (pick(builder, both, both, range(at, at + PANEL)) for at in (0, PANEL))
            high = builder.shl(high, filled(Vector(8, PANEL), DIGIT_BITS))
            target.store(start, builder.add(low, high), field * PANEL)

        zero = lift = filled(_BYTES, 0)
        whole = room = filled(_BYTES, LARGEST_DIGIT)
        for row in range(size.literal_value):
            wanted = source.load(start, BOTH, row * BOTH)
            taken = _extreme(builder, ">", wanted, builder.sub(zero, room))
            taken = _extreme(builder, "<", taken, room)
            source.store(start, builder.sub(wanted, taken), row * BOTH)
            room = builder.sub(room, _extreme(builder, ">", taken, builder.sub(zero, taken)))
            lift = builder.sub(lift, _extreme(builder, "<", taken, zero))
            put(row, taken)
        put(size.literal_value, lift)
        put(size.literal_value + 1, builder.sub(whole, room))
        return lift

    return _BYTES(left, size, term), emit
