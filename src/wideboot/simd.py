"""Explicit vectors for Numba kernels, as LLVM vectors of unsigned integers.

A vector may be wider than the CPU's registers: LLVM splits it, so everything here compiles on any
CPU. Offsets count elements from the start of a C-contiguous array of any shape. Arguments named
`lanes` or `bits` must be compile-time constants.
"""

from collections.abc import Callable, Iterable
from typing import Any

from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

from wideboot.arrays import CACHE_LINE

# What an intrinsic returns: its signature, and the function that emits its code.
type Lowering = tuple[Any, Callable[[Any, Any, Any, Any], Any]]

_SHUFFLE_BITS = 128  # most CPUs move lanes cheaply only within so many


class Vector(types.Type):
    def __init__(self, bits: int, lanes: int) -> None:
        self.bits, self.lanes = bits, lanes
        super().__init__(f"Vector{bits}x{lanes}")

    @property
    def llvm(self) -> Any:
        return ir.VectorType(ir.IntType(self.bits), self.lanes)


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


# Building blocks for intrinsics. They take and return LLVM values.


class Memory:
    """An array, as seen by the code of an intrinsic."""

    def __init__(self, context: Any, builder: Any, array_type: Any, array: Any) -> None:
        self._context, self._builder = context, builder
        self._array = context.make_array(array_type)(context, builder, array)
        self._element = context.get_data_type(array_type.dtype)

    def load(self, offset: Any, lanes: int, beyond: int = 0) -> Any:
        return self._builder.load(self._pointer(offset, lanes, beyond), align=1)

    def store(self, offset: Any, vector: Any, beyond: int = 0) -> None:
        self._builder.store(vector, self._pointer(offset, vector.type.count, beyond), align=1)

    def address(self, offset: Any, extent: int, beyond: int = 0) -> Any:
        """An untyped pointer to `extent` elements."""
        return self._builder.bitcast(self._pointer(offset, extent, beyond), cgutils.voidptr_t)

    def _pointer(self, offset: Any, lanes: int, beyond: int) -> Any:
        builder = self._builder
        first = builder.add(offset, offset.type(beyond))
        if config.BOUNDSCHECK:
            for end in (first, builder.add(first, offset.type(lanes - 1))):
                cgutils.do_boundscheck(self._context, builder, end, self._array.nitems)
        vector = ir.VectorType(self._element, lanes)
        return builder.bitcast(builder.gep(self._array.data, [first]), vector.as_pointer())


def pick(builder: Any, first: Any, second: Any, lanes: Iterable[int]) -> Any:
    """The chosen lanes of `first` followed by `second`."""
    chosen = list(lanes)
    mask = ir.Constant(ir.VectorType(ir.IntType(32), len(chosen)), chosen)
    return builder.shuffle_vector(first, second, mask)


def concatenate(builder: Any, parts: list[Any]) -> Any:
    """One vector from a power of two of equal ones."""
    while len(parts) > 1:
        both = range(2 * parts[0].type.count)
        parts = [pick(builder, a, b, both) for a, b in zip(parts[::2], parts[1::2], strict=True)]
    return parts[0]


def filled(vector: Vector, value: int) -> Any:
    return ir.Constant(vector.llvm, [value] * vector.lanes)


def _resize(builder: Any, vector: Any, bits: int) -> Any:
    target = ir.VectorType(ir.IntType(bits), vector.type.count)
    if vector.type.element.width == bits:
        return vector
    widening = vector.type.element.width < bits
    return builder.zext(vector, target) if widening else builder.trunc(vector, target)


def splat(builder: Any, value: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(value.type, lanes), None)
    return pick(
        builder, builder.insert_element(empty, value, ir.IntType(32)(0)), empty, [0] * lanes
    )


def add_product(builder: Any, total: Any, first: Any, second: Any) -> None:
    """Of floats, to those that `total` points to. It rounds once, where the CPU can."""
    product = builder.fmul(first, second, flags=["contract"])
    builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)


# Intrinsics, for use in kernels.


@intrinsic(prefer_literal=True)
def zeros(_: Any, bits: Any, lanes: Any) -> Lowering:
    vector = Vector(bits.literal_value, lanes.literal_value)
    return vector(bits, lanes), lambda *_: ir.Constant(vector.llvm, None)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Lowering:
    vector = Vector(array.dtype.bitwidth, lanes.literal_value)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return Memory(context, builder, array, args[0]).load(args[1], vector.lanes)

    return vector(array, types.intp, lanes), emit


@intrinsic
def element(_: Any, array: Any, offset: Any) -> Lowering:
    """One unsigned element, as an index."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        lanes = Memory(context, builder, array, args[0]).load(args[1], 1)
        return builder.zext(builder.extract_element(lanes, args[1].type(0)), args[1].type)

    return types.intp(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Lowering:
    """Store each lane as the array's type."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        lanes = _resize(builder, args[2], array.dtype.bitwidth)
        Memory(context, builder, array, args[0]).store(args[1], lanes)

    return types.void(array, types.intp, vector), emit


@intrinsic(prefer_literal=True)
def prefetch(_: Any, array: Any, offset: Any, lanes: Any) -> Lowering:
    """Start to bring these elements into the second-level cache. They need not exist."""
    size = lanes.literal_value * array.dtype.bitwidth // 8

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        data = context.make_array(array)(context, builder, args[0]).data
        first = builder.bitcast(builder.gep(data, [args[1]]), cgutils.voidptr_t)
        flags = [cgutils.int32_t(flag) for flag in (0, 2, 1)]  # to read, of some locality, data
        kind = ir.FunctionType(ir.VoidType(), [first.type, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        for byte in range(0, size, CACHE_LINE):
            builder.call(function, [builder.gep(first, [cgutils.intp_t(byte)]), *flags])

    return types.void(array, types.intp, lanes), emit


@intrinsic
def add(_: Any, total: Any, vector: Any) -> Lowering:
    """Lane-wise sum in the type of `total`. A 64-bit number stands for a vector full of it."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if isinstance(vector, Vector):
            return builder.add(args[0], _resize(builder, args[1], total.bits))
        number = builder.trunc(args[1], ir.IntType(total.bits))
        return builder.add(args[0], splat(builder, number, total.lanes))

    return total(total, vector), emit


@intrinsic
def subtract(_: Any, total: Any, vector: Any) -> Lowering:
    return total(total, total), lambda _, builder, __, args: builder.sub(*args)


@intrinsic
def bit_field(_: Any, vector: Any, start: Any, width: Any) -> Lowering:
    """The `width` bits from bit `start` of each lane."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        one, lane = args[2].type(1), ir.IntType(vector.bits)
        down, mask = (
            splat(builder, builder.trunc(value, lane), vector.lanes)
            for value in (args[1], builder.sub(builder.shl(one, args[2]), one))
        )
        return builder.and_(builder.lshr(args[0], down), mask)

    return vector(vector, types.int64, types.int64), emit


@intrinsic
def deposit(_: Any, array: Any, offset: Any, vector: Any, shift: Any, first: Any) -> Lowering:
    """Store `vector` if `first`; otherwise add `vector << shift` to what the array holds."""
    bits = array.dtype.bitwidth

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        memory, lanes = Memory(context, builder, array, args[0]), _resize(builder, args[2], bits)
        with builder.if_else(args[4]) as (then, otherwise):
            with then:
                memory.store(args[1], lanes)
            with otherwise:
                shifts = splat(builder, builder.trunc(args[3], ir.IntType(bits)), vector.lanes)
                held = memory.load(args[1], vector.lanes)
                memory.store(args[1], builder.add(held, builder.shl(lanes, shifts)))

    return types.void(array, types.intp, vector, types.int64, types.boolean), emit


@intrinsic
def any_above(_: Any, vector: Any, limit: Any) -> Lowering:
    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        limits = splat(builder, builder.trunc(args[1], ir.IntType(vector.bits)), vector.lanes)
        mask = builder.bitcast(
            builder.icmp_unsigned(">", args[0], limits), ir.IntType(vector.lanes)
        )
        return builder.icmp_unsigned("!=", mask, mask.type(0))

    return types.boolean(vector, types.int64), emit


@intrinsic(prefer_literal=True)
def any_bits(_: Any, vector: Any, bits: Any) -> Lowering:
    """Whether any lane has one of these bits."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        masked = builder.and_(args[0], filled(vector, bits.literal_value))
        whole = builder.bitcast(masked, ir.IntType(vector.bits * vector.lanes))
        return builder.icmp_unsigned("!=", whole, whole.type(0))

    return types.boolean(vector, bits), emit


def _zipped(builder: Any, rows: list[Any], unit: int) -> list[Any]:
    """Transpose each square across the rows, whose elements are `unit` lanes long."""
    size, span, half = rows[0].type.count, len(rows) * unit, len(rows) // 2
    low = [
        row + square + element * unit + lane
        for square in range(0, size, span)
        for element in range(half)
        for row in (0, size)
        for lane in range(unit)
    ]
    for _ in range(half.bit_length()):
        rows = [
            pick(builder, rows[row], rows[row + half], (lane + beyond for lane in low))
            for row in range(half)
            for beyond in (0, span // 2)
        ]
    return rows


@intrinsic(prefer_literal=True)
def transpose(
    _: Any, source: Any, offset: Any, stride: Any, target: Any, at: Any, step: Any, lanes: Any
) -> Lowering:
    """Transpose a square whose rows lie `stride` apart in `source`, and `step` in `target`."""
    size = lanes.literal_value
    side = min(size, _SHUFFLE_BITS // source.dtype.bitwidth)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        memory = Memory(context, builder, source, args[0])
        rows = [memory.load(args[1], size, row * stride.literal_value) for row in range(size)]
        for row in range(0, size, side):
            rows[row : row + side] = _zipped(builder, rows[row : row + side], 1)
        for row in range(side):
            rows[row::side] = _zipped(builder, rows[row::side], side)
        memory = Memory(context, builder, target, args[3])
        for row, vector in enumerate(rows):
            memory.store(args[4], vector, row * step.literal_value)

    return types.void(source, types.intp, stride, target, types.intp, step, lanes), emit


@intrinsic(prefer_literal=True)
def below(_: Any, values: Any, offset: Any, limits: Any, lanes: Any) -> Lowering:
    """A word whose bit i says that float `values[offset + i]` is below its limit; NaN never is.

    `limits` is one number, or an array read at the same offset.
    """
    size = lanes.literal_value

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        if isinstance(limits, types.Array):
            bounds = Memory(context, builder, limits, args[2]).load(args[1], size)
        else:
            bounds = splat(builder, context.cast(builder, args[2], limits, values.dtype), size)
        floats = Memory(context, builder, values, args[0]).load(args[1], size)
        mask = builder.bitcast(builder.fcmp_ordered("<", floats, bounds), ir.IntType(size))
        return mask if size == 64 else builder.zext(mask, ir.IntType(64))

    return types.uint64(values, types.intp, limits, lanes), emit


@intrinsic(prefer_literal=True)
def least(_: Any, values: Any, offset: Any, lanes: Any) -> Lowering:
    """The smallest of `lanes` floats, a power of two and none of them NaN."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        own = Memory(context, builder, values, args[0]).load(args[1], lanes.literal_value)
        while half := own.type.count // 2:
            low, high = (pick(builder, own, own, range(at, at + half)) for at in (0, half))
            own = builder.select(builder.fcmp_ordered("<", low, high), low, high)
        return builder.extract_element(own, ir.IntType(32)(0))

    return values.dtype(values, types.intp, lanes), emit


@intrinsic(prefer_literal=True)
def sort(_: Any, values: Any, lanes: Any) -> Lowering:
    """Sort the first `lanes` floats, a power of two and none of them NaN, by Batcher's network."""
    size = lanes.literal_value
    every = range(size)

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        memory, start = Memory(context, builder, values, args[0]), cgutils.intp_t(0)
        own = memory.load(start, size)
        for level in range(size.bit_length() - 1):
            for flip in ((2 << level) - 1, *(1 << bit for bit in reversed(range(level)))):
                other = pick(builder, own, own, (lane ^ flip for lane in every))
                low, high = (
                    builder.select(builder.fcmp_ordered(test, own, other), own, other)
                    for test in "<>"
                )
                own = pick(builder, low, high, (at + size * (at ^ flip < at) for at in every))
        memory.store(start, own)

    return types.void(values, lanes), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Lowering:
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@intrinsic
def lowest_bit(_: Any, word: Any) -> Lowering:
    """The position of the lowest set bit, or 64 if there is none."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), emit
