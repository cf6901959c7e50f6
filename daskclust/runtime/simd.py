"""Vectors of numbers for numba kernels.

LLVM's automatic vectoriser cannot keep a block of accumulators in registers, which is what
makes a matrix kernel fast. These types say so explicitly and compile for any processor.

A *narrow* vector is one register of `LANES` float64, or twice as many 32-bit numbers. A *wide*
one is `REGISTERS` of them.
Operands broadcast: a number fills any vector, and a narrow vector repeats to fill a wide one.
Indices name the first element and are never wrapped. As in numba's own indexing, they are checked
only under `NUMBA_BOUNDSCHECK=1`.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable
from numpy.typing import DTypeLike

from daskclust.runtime.jit import inline

_FEATURES = config.CPU_FEATURES
if _FEATURES is None:
    _FEATURES = binding.get_host_cpu_features().flatten()
LANES = 8 if "+avx512f" in _FEATURES else 4
# Kernels hold four wide accumulators, which must leave some of the 32 or 16 registers free.
REGISTERS = 4 if LANES == 8 else 2
WIDE = LANES * REGISTERS

Vector = Any  # for annotations: vectors exist only in compiled code


_ELEMENTS = {
    types.boolean: ir.IntType(1),
    types.int32: ir.IntType(32),
    types.float32: ir.FloatType(),
    types.float64: ir.DoubleType(),
}


class _Vector(types.Type):
    def __init__(self, count: int, element: Any = types.float64) -> None:
        self.count, self.element = count, element
        self.llvm = ir.VectorType(_ELEMENTS[element], count)
        super().__init__(f"Vector{count}_{element}")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, vector.llvm)


NARROW = _Vector(LANES)


def aligned(*shape: int, dtype: DTypeLike = np.float64) -> np.ndarray:
    """Zeros that start on a cache line: a vector that straddles two loads at half speed."""
    size = math.prod(shape)
    padded = np.zeros(size + 16, dtype)
    start = -padded.ctypes.data % 64 // padded.itemsize
    return padded[start : start + size].reshape(shape)


def _pick(builder: Any, first: Any, second: Any, lanes: Any) -> Any:
    lanes = list(lanes)
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(lanes))(lanes))


def _fill(context: Any, builder: Any, value: Any, kind: Any, like: _Vector) -> Any:
    if not isinstance(kind, _Vector):
        number = context.cast(builder, value, kind, like.element)
        single = _Vector(1, like.element).llvm(ir.Undefined)
        value = builder.insert_element(single, number, ir.IntType(32)(0))
    return _pick(builder, value, value, (i % value.type.count for i in range(like.count)))


def _common(kinds: Any) -> Any:
    """The vector that operands broadcast to."""
    vectors = [kind for kind in kinds if isinstance(kind, _Vector)]
    elements = [vector.element for vector in vectors if vector.element != types.boolean]
    return _Vector(max(vector.count for vector in vectors), *elements[:1]) if vectors else None


def _elementwise(function: Any, arity: int, emit: Callable[..., Any], mask: bool = False) -> Any:
    """Teach numba `function` for any mix of numbers and vectors."""

    def result(*kinds: Any) -> _Vector | None:
        like = _common(kinds)
        return _Vector(like.count, types.boolean) if like and mask else like

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands, like = zip(values, signature.args, strict=True), _common(signature.args)
        return emit(builder, *(_fill(context, builder, v, kind, like) for v, kind in operands))

    # Numba reads the number of arguments from the signature.
    typers = {2: lambda a, b: result(a, b), 3: lambda a, b, c: result(a, b, c)}  # noqa: PLW0108
    type_callable(function)(lambda _: typers[arity])
    if arity == 2:
        for kinds in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
            lower_builtin(function, *kinds)(lower)
    else:
        lower_builtin(function, types.Any, types.Any, types.Any)(lower)


def _emit_fma(builder: Any, *operands: Any) -> Any:
    kind = operands[0].type
    signature = ir.FunctionType(kind, [kind] * 3)
    name = f"llvm.fmuladd.v{kind.count}{kind.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), operands)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        is_whole = isinstance(a.type.element, ir.IntType)
        return (builder.icmp_signed if is_whole else builder.fcmp_ordered)(symbol, a, b)

    return emit


def fma(a: Vector, b: Vector, c: Vector) -> Vector:
    """a * b + c"""


def where(mask: Vector, a: Vector, b: Vector) -> Vector:
    """a where the mask is set, and b elsewhere."""


_elementwise(fma, 3, _emit_fma)
_elementwise(where, 3, ir.IRBuilder.select)
for _function, _emit in (
    (operator.add, ir.IRBuilder.fadd),
    (operator.sub, ir.IRBuilder.fsub),
    (operator.mul, ir.IRBuilder.fmul),
    (operator.truediv, ir.IRBuilder.fdiv),
):
    _elementwise(_function, 2, _emit)
for _function, _emit in (
    (operator.lt, _comparison("<")),
    (operator.le, _comparison("<=")),
    (operator.eq, _comparison("==")),
    (operator.and_, ir.IRBuilder.and_),
    (operator.or_, ir.IRBuilder.or_),
):
    _elementwise(_function, 2, _emit, mask=True)


def address_of(
    context: Any,
    builder: Any,
    signature: Any,
    values: Any,
    count: Any,
    rows_down: int = 0,
    at: int = 0,
) -> Any:
    """The first of `count` elements that two arguments of a call, an array and an index, name."""
    (array_kind, index_kinds), values = signature.args[at : at + 2], values[at:]
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_kinds, strict=True)
    ]
    if rows_down:
        index[0] = builder.add(index[0], index[0].type(rows_down))
    array = context.make_array(array_kind)(context, builder, values[0])
    if context.enable_boundscheck and count:
        _check_bounds(context, builder, cgutils.unpack_tuple(builder, array.shape), index, count)
    return cgutils.get_item_pointer(context, builder, array_kind, array, index)


def _check_bounds(context: Any, builder: Any, shape: Any, first: Any, count: Any) -> None:
    """The elements must lie in one line, but a wide vector may cover lines that are narrow ones."""
    number, last = cgutils.intp_t, list(first)
    beyond = number(count - 1) if isinstance(count, int) else builder.sub(count, number(1))
    if count == WIDE and len(shape) > 1:
        is_stack = builder.icmp_signed("==", shape[-1], number(LANES))
        last[-2] = builder.add(last[-2], builder.select(is_stack, number(REGISTERS - 1), number(0)))
        beyond = builder.select(is_stack, number(LANES - 1), beyond)
    last[-1] = builder.add(last[-1], beyond)
    # Without its sign, a negative index is too large.
    outside = map(
        partial(builder.icmp_unsigned, ">="), [*first, *last], [*shape, *shape], strict=True
    )
    with cgutils.if_unlikely(builder, reduce(builder.or_, outside)):
        context.call_conv.return_user_exc(builder, IndexError, ("vector index is out of bounds",))


def _read(builder: Any, address: Any, count: int) -> Any:
    kind = ir.VectorType(address.type.pointee, count)
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=4)


def _write(builder: Any, address: Any, vector: Any) -> None:
    builder.store(vector, builder.bitcast(address, vector.type.as_pointer()), align=4)


def _loader(n_doubles: int) -> Any:
    def load(_: Any, array: Any, index: Any) -> Any:
        count = n_doubles * 64 // array.dtype.bitwidth

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _read(builder, address_of(context, builder, signature, values, count), count)

        return _Vector(count, array.dtype)(array, index), emit

    return intrinsic(load)


def _filler(kind: _Vector) -> Any:
    def fill(_: Any, number: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _fill(context, builder, values[0], signature.args[0], kind)

        return kind(number), emit

    return intrinsic(fill)


load, load_pair, load_wide = _loader(LANES), _loader(2 * LANES), _loader(WIDE)
narrow, wide = _filler(_Vector(LANES)), _filler(_Vector(WIDE))
pair_float32 = _filler(_Vector(4 * LANES, types.float32))
wide_float32 = _filler(_Vector(2 * WIDE, types.float32))


def _widened(builder: Any, vector: Any) -> Any:
    is_short = isinstance(vector.type.element, ir.FloatType)
    return builder.fpext(vector, _Vector(LANES).llvm) if is_short else vector


@intrinsic
def load_lanes(_: Any, array: Any, index: Any) -> Any:
    """`LANES` elements of any size. float32 becomes float64."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = address_of(context, builder, signature, values, LANES)
        return _widened(builder, _read(builder, address, LANES))

    element = types.float64 if array.dtype == types.float32 else array.dtype
    return _Vector(LANES, element)(array, index), emit


@intrinsic
def load_first(_: Any, array: Any, index: Any, count: Any) -> Any:
    """A narrow float64 vector of `count` elements and then zeros. It reads nothing beyond them."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, lanes = _Vector(LANES, array.dtype).llvm, _Vector(LANES, types.int32)
        limit = _fill(context, builder, values[2], signature.args[2], lanes)
        mask = builder.icmp_signed("<", lanes.llvm(list(range(LANES))), limit)
        wanted, most = context.cast(builder, values[2], count, types.intp), cgutils.intp_t(LANES)
        n_read = builder.select(builder.icmp_signed("<", wanted, most), wanted, most)
        address = address_of(context, builder, signature, values, n_read)
        operands = (
            builder.bitcast(address, kind.as_pointer()),
            cgutils.int32_t(4),
            mask,
            kind(None),
        )
        prototype = ir.FunctionType(kind, [each.type for each in operands])
        name = f"llvm.masked.load.v{LANES}{kind.element.intrinsic_name}.p0"
        function = cgutils.get_or_insert_function(builder.module, prototype, name)
        return _widened(builder, builder.call(function, operands))

    return _Vector(LANES)(array, index, count), emit


@intrinsic
def to_float32(_: Any, first: Any, second: Any) -> Any:
    """Two wide vectors in the room of one."""
    kind = _Vector(2 * WIDE, types.float32)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fptrunc(_pick(builder, values[0], values[1], range(2 * WIDE)), kind.llvm)

    return kind(first, second), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = f"llvm.sqrt.v{vector.count}{vector.llvm.element.intrinsic_name}"
        prototype = ir.FunctionType(vector.llvm, [vector.llvm])
        return builder.call(cgutils.get_or_insert_function(builder.module, prototype, name), values)

    return vector(vector), emit


@intrinsic
def to_int32(_: Any, vector: Any) -> Any:
    kind = _Vector(vector.count, types.int32)
    return kind(vector), lambda _context, builder, _signature, values: builder.fptosi(
        *values, kind.llvm
    )


@intrinsic
def item(_: Any, array: Any, index: Any) -> Any:
    """One element, without the test for a negative index that `array[index]` pays for."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(address_of(context, builder, signature, values, 1))

    return array.dtype(array, index), emit


@intrinsic
def item_stack(_: Any, array: Any, index: Any) -> Any:
    """A wide vector whose registers are each filled with one of successive elements."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        items = _read(
            builder, address_of(context, builder, signature, values, REGISTERS), REGISTERS
        )
        return _pick(builder, items, items, (i // LANES for i in range(WIDE)))

    return _Vector(WIDE)(array, index), emit


@intrinsic
def load_stack(_: Any, array: Any, index: Any) -> Any:
    """A wide vector whose registers come from `REGISTERS` successive rows of the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        parts = [
            _read(builder, address_of(context, builder, signature, values, LANES, row), LANES)
            for row in range(REGISTERS)
        ]
        while len(parts) > 1:
            pairs = zip(parts[::2], parts[1::2], strict=True)
            parts = [_pick(builder, a, b, range(2 * a.type.count)) for a, b in pairs]
        return parts[0]

    return _Vector(WIDE)(array, index), emit


@intrinsic
def store(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """float64 is rounded if the array holds float32."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        stored = values[2]
        if (vector.element, array.dtype) == (types.float64, types.float32):
            stored = builder.fptrunc(stored, _Vector(vector.count, types.float32).llvm)
        _write(builder, address_of(context, builder, signature, values, vector.count), stored)

    return types.void(array, index, vector), emit


@intrinsic
def shifted(_: Any, before: Any, vector: Any) -> Any:
    """The vector moved up by one lane. The last lane of `before` comes in."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _pick(builder, values[0], values[1], range(vector.count - 1, 2 * vector.count - 1))

    return vector(before, vector), emit


@intrinsic
def transpose_square(_: Any, source: Any, index: Any, target: Any, target_index: Any) -> Any:
    """Copy `LANES` by `LANES` elements, exchanging rows and columns."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        address = partial(address_of, context, builder, signature, values, LANES)
        lines = [_read(builder, address(row), LANES) for row in range(LANES)]
        for _ in range(int(math.log2(LANES))):
            pairs = list(zip(lines[::2], lines[1::2], strict=True))
            halves = (range(0, 2 * LANES, 2), range(1, 2 * LANES, 2))
            lines = [_pick(builder, a, b, half) for half in halves for a, b in pairs]
        for row, line in enumerate(lines):
            _write(builder, address(row, at=2), line)

    return types.void(source, index, target, target_index), emit


def _register_sums(builder: Any, vector: Any) -> Any:
    for step in range(int(math.log2(LANES)), 0, -1):
        half, lanes = 2**step // 2, range(vector.type.count)
        low = _pick(builder, vector, vector, (i for i in lanes if i // half % 2 == 0))
        high = _pick(builder, vector, vector, (i for i in lanes if i // half % 2 == 1))
        vector = builder.fadd(low, high)
    return vector


@intrinsic
def add_sums(_: Any, array: Any, index: Any, vector: Any) -> Any:
    """Add the sum of each of the vector's registers to successive elements of the array."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        sums = _register_sums(builder, values[2])
        address = address_of(context, builder, signature, values, sums.type.count)
        _write(builder, address, builder.fadd(_read(builder, address, sums.type.count), sums))

    return types.void(array, index, vector), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of a narrow vector."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(_register_sums(builder, values[0]), ir.IntType(32)(0))

    return types.float64(vector), emit


@intrinsic
def lane_bits(_: Any, mask: Any) -> Any:
    """Bit i is set where lane i is."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.count)), ir.IntType(64))

    return types.int64(mask), emit


@inline
def any_lane(mask: Vector) -> bool:
    return lane_bits(mask) != 0


@intrinsic
def all_lanes(_: Any, mask: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        bits = ir.IntType(mask.count)
        return builder.icmp_signed("==", builder.bitcast(values[0], bits), bits(-1))

    return types.boolean(mask), emit


def _bit_operation(operation: Callable[[Any, Any], Any]) -> Any:
    def apply(_: Any, bits: Any) -> Any:
        return bits(bits), lambda _context, builder, _signature, values: operation(builder, *values)

    return intrinsic(apply)


lowest_bit = _bit_operation(lambda builder, bits: builder.cttz(bits, cgutils.true_bit))
count_bits = _bit_operation(ir.IRBuilder.ctpop)


@intrinsic
def _low_bits_as_exponent(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        integers = ir.VectorType(ir.IntType(64), vector.count)
        shifted = builder.shl(builder.bitcast(values[0], integers), integers([52] * vector.count))
        return builder.bitcast(shifted, vector.llvm)

    return vector(vector), emit


@intrinsic
def prefetch_item(_: Any, array: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        element = address_of(context, builder, signature, values, count=0)  # a hint reads nothing
        address = builder.bitcast(element, cgutils.voidptr_t)
        read, second_level, data = map(cgutils.int32_t, (0, 2, 1))
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, read, second_level, data])

    return types.void(array, index), emit


@inline
def prefetch(matrix: np.ndarray, start: int, count: int) -> int:
    """Ask the cache for `count` elements from flat index `start` on. Returns where they end."""
    stop = min(start + count, matrix.size)
    while start < stop:
        prefetch_item(matrix, (0, start))
        start += 64 // matrix.itemsize
    return start


@inline
def prefetch_row(matrix: np.ndarray, row: int) -> None:
    """Ask the cache for a row, or for the beginning of a long one."""
    n_bytes = min(matrix.shape[1] * matrix.itemsize, 512)
    for offset in range(0, n_bytes + 63, 64):  # the row need not start on a line
        prefetch_item(matrix, (row, min(offset, n_bytes - 1) // matrix.itemsize))


@inline
def square_between(a: np.ndarray, i: int, b: np.ndarray, j: int) -> float:
    """The squared distance between two rows."""
    n_columns, sums = a.shape[1], narrow(0.0)
    whole = n_columns - n_columns % LANES
    for column in range(0, whole, LANES):
        differences = load_lanes(a, (i, column)) - load_lanes(b, (j, column))
        sums = fma(differences, differences, sums)
    if whole < n_columns:
        rest = n_columns - whole
        differences = load_first(a, (i, whole), rest) - load_first(b, (j, whole), rest)
        sums = fma(differences, differences, sums)
    return total(sums)


@inline
def larger(a: Vector, b: Vector) -> Vector:
    return where(b < a, a, b)


@inline
def smaller(a: Vector, b: Vector) -> Vector:
    return where(a < b, a, b)


# Adding this leaves the nearest integer, plus float64's exponent bias, in the lowest bits.
_ROUNDER = 1.5 * 2**52 + 1023
_LN2_HIGH = 0.693359375  # few enough bits that its multiples are exact
_LN2_LOW = -2.121944400546905827679e-4
_TAYLOR = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_LAST_TAYLOR = 1 / math.factorial(12)


@inline
def exp(x: Vector) -> Vector:
    """e**x for |x| < 708, to about two units in the last place."""
    rounded = fma(x, 1 / math.log(2), _ROUNDER)
    doublings = rounded - _ROUNDER
    rest = fma(doublings, -_LN2_LOW, fma(doublings, -_LN2_HIGH, x))
    series = fma(rest, _LAST_TAYLOR, _TAYLOR[0])
    for i in range(1, len(_TAYLOR)):
        series = fma(series, rest, _TAYLOR[i])
    return series * _low_bits_as_exponent(rounded)
