"""Short vectors as values in compiled code.

A `Vector` has its length in its type and lives in SIMD registers, so a kernel can write
`f = times(D, alpha)` with no scratch array and no loop that the compiler may fail to vectorise.
Vectors add, subtract and multiply with each other and with numbers. Bounds are checked
only under NUMBA_BOUNDSCHECK, like those of numba's own indexing.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from streamrec.compiled.records import CACHE_LINE

LANES = 16  # the length of what `lanes` loads
_FAST = ("contract", "reassoc", "nsz")

single: Callable[[float], float] = np.float32  # type: ignore[assignment]
Vector = Any  # as kernels annotate it: it exists only in compiled code
_intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = intrinsic


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, dtype: Any, length: int) -> None:
        self.dtype, self.length = dtype, length
        super().__init__(f"Vector({dtype}, {length})")


class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.length))


register_model(_VectorType)(_VectorModel)


def _whole(kind: Any) -> _VectorType:
    if isinstance(kind, types.Record):
        return _VectorType(types.float64, kind.size // 8)
    return _VectorType(kind.dtype, kind.nitems)


def whole_lanes(width: int) -> int:
    return width + -width % LANES


def _emits(signature: Any, emit: Callable[..., Any]) -> tuple[Any, Callable[..., Any]]:
    return signature, lambda context, builder, _, values: emit(_Code(context, builder), *values)


class _Code:
    """The few instructions that every operation below is made of."""

    def __init__(self, context: Any, builder: Any) -> None:
        self.context, self.builder = context, builder

    def address(self, kind: Any, array: Any, vector: _VectorType, start: Any = None) -> Any:
        if isinstance(kind, types.Record):
            return self.builder.bitcast(array, self.context.get_value_type(vector).as_pointer())
        parts = self.context.make_array(kind)(self.context, self.builder, array)
        data = parts.data
        if start is not None:
            if config.BOUNDSCHECK:
                for end in (start, self.builder.add(start, cgutils.intp_t(vector.length - 1))):
                    cgutils.do_boundscheck(self.context, self.builder, end, parts.nitems)
            data = self.builder.gep(data, [start])
        return self.builder.bitcast(data, self.context.get_value_type(vector).as_pointer())

    def load(self, address: Any, vector: _VectorType) -> Any:
        return self.builder.load(address, align=4, typ=self.context.get_value_type(vector))

    def store(self, address: Any, value: Any) -> None:
        self.builder.store(value, address, align=4)

    def spread(self, value: Any, kind: Any, vector: _VectorType) -> Any:
        """A number in every lane; a vector as it is."""
        if isinstance(kind, _VectorType):
            return value
        number = self.context.cast(self.builder, value, kind, vector.dtype)
        blank = self.context.get_value_type(vector)(ir.Undefined)
        first = self.builder.insert_element(blank, number, cgutils.int32_t(0))
        every = ir.VectorType(cgutils.int32_t, vector.length)(None)
        return self.builder.shuffle_vector(first, blank, every)

    def total(self, value: Any, vector: _VectorType) -> Any:
        element = value.type.element
        name = f"llvm.vector.reduce.fadd.v{vector.length}f{vector.dtype.bitwidth}"
        shape = ir.FunctionType(element, [element, value.type])
        reduce = cgutils.get_or_insert_function(self.builder.module, shape, name)
        return self.builder.call(reduce, [element(0), value], fastmath=_FAST)

    def each_row(self, matrix: Any, value: Any, weights: Any, visit: Callable[..., None]) -> None:
        """Visit the address of each row of a nested matrix, with that row's number from each of
        the vectors `weights` in every lane."""
        builder, row = self.builder, _VectorType(matrix.dtype, matrix.shape[1])
        first, pointer = self.address(matrix, value, row), weights[0].type.element.as_pointer()
        spilled = [builder.bitcast(cgutils.alloca_once_value(builder, w), pointer) for w in weights]
        with cgutils.for_range(builder, cgutils.intp_t(matrix.shape[0])) as loop:
            numbers = [builder.load(builder.gep(held, [loop.index])) for held in spilled]
            start = builder.mul(loop.index, cgutils.intp_t(row.length))
            address = builder.gep(builder.bitcast(first, pointer), [start])
            spread = (self.spread(number, row.dtype, row) for number in numbers)
            visit(builder.bitcast(address, first.type), *spread)


@_intrinsic
def load(_: Any, array: Any) -> Any:
    """All of an array nested in a record, or all of a record of `Float64`s."""
    vector = _whole(array)
    return _emits(vector(array), lambda code, a: code.load(code.address(array, a, vector), vector))


@_intrinsic
def load_just_written(_: Any, record: Any) -> Any:
    """`load`, field by field. One wide load would wait for all the stores before it to land."""
    vector = _whole(record)

    def emit(code: _Code, fields: Any) -> Any:
        builder, whole = code.builder, code.context.get_value_type(vector)
        first, result = builder.bitcast(fields, whole.element.as_pointer()), whole(ir.Undefined)
        for lane in map(cgutils.int32_t, range(vector.length)):
            number = builder.load(builder.gep(first, [lane]), align=4, typ=whole.element)
            result = builder.insert_element(result, number, lane)
        return result

    return _emits(vector(record), emit)


@_intrinsic
def assign(_: Any, array: Any, vector: Any) -> Any:
    """The reverse of `load`."""

    def emit(code: _Code, a: Any, value: Any) -> None:
        code.store(code.address(array, a, vector), value)

    return _emits(types.void(array, vector), emit) if vector == _whole(array) else None


@_intrinsic
def lanes(_: Any, array: Any, start: Any) -> Any:
    """`LANES` numbers of a contiguous array, from a flat position."""
    vector = _VectorType(array.dtype, LANES)
    return _emits(
        vector(array, types.intp),
        lambda code, a, at: code.load(code.address(array, a, vector, at), vector),
    )


@_intrinsic
def store(_: Any, array: Any, start: Any, vector: Any) -> Any:
    """Write a vector into a contiguous array from a flat position, in the array's precision."""
    stored = _VectorType(array.dtype, vector.length)

    def emit(code: _Code, a: Any, at: Any, value: Any) -> None:
        if stored != vector:
            narrows = array.dtype.bitwidth < vector.dtype.bitwidth
            convert = code.builder.fptrunc if narrows else code.builder.fpext
            value = convert(value, code.context.get_value_type(stored))
        code.store(code.address(array, a, stored, at), value)

    return _emits(types.void(array, types.intp, vector), emit)


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    return _emits(vector.dtype(vector), lambda code, x: code.total(x, vector))


@_intrinsic
def dot(_: Any, left: Any, right: Any) -> Any:
    def emit(code: _Code, x: Any, y: Any) -> Any:
        return code.total(code.builder.fmul(x, y, flags=_FAST), left)

    return _emits(left.dtype(left, left), emit) if left == right else None


@_intrinsic
def times(_: Any, weights: Any, matrix: Any) -> Any:
    """The row vector `weights` times a matrix nested in a record."""
    row = _VectorType(matrix.dtype, matrix.shape[1])

    def emit(code: _Code, x: Any, m: Any) -> Any:
        builder = code.builder
        zero = code.context.get_value_type(row)(None)
        # Two sums take turns, so that neither waits for the other's last addition.
        this, other = (cgutils.alloca_once_value(builder, zero) for _ in range(2))

        def add(address: Any, weight: Any) -> None:
            term = builder.fmul(weight, code.load(address, row), flags=("contract",))
            added = builder.fadd(builder.load(this), term, flags=("contract",))
            builder.store(builder.load(other), this)
            builder.store(added, other)

        code.each_row(matrix, m, [x], add)
        return builder.fadd(builder.load(this), builder.load(other))

    fits = weights == _VectorType(matrix.dtype, matrix.shape[0])
    return _emits(row(weights, matrix), emit) if fits else None


@_intrinsic
def add_outers(_: Any, matrix: Any, lefts: Any, rights: Any) -> Any:
    """Add the outer products of two tuples' vectors to a matrix nested in a record, in one pass."""
    left, right = lefts.dtype, rights.dtype

    def emit(code: _Code, m: Any, xs: Any, ys: Any) -> None:
        builder = code.builder

        def add(address: Any, *weights: Any) -> None:
            row = code.load(address, right)
            for weight, y in zip(weights, cgutils.unpack_tuple(builder, ys), strict=True):
                row = builder.fadd(row, builder.fmul(weight, y, flags=_FAST), flags=_FAST)
            code.store(address, row)

        code.each_row(matrix, m, cgutils.unpack_tuple(builder, xs), add)

    fits = (left.length, right.length) == matrix.shape and left.dtype == right.dtype == matrix.dtype
    return _emits(types.void(matrix, lefts, rights), emit) if fits else None


@_intrinsic
def clamp(_: Any, values: Any, low: Any, high: Any) -> Any:
    def emit(code: _Code, x: Any, *bounds: Any) -> Any:
        for outside, bound in zip("<>", bounds, strict=True):
            x = code.builder.select(code.builder.fcmp_ordered(outside, x, bound), bound, x)
        return x

    return _emits(values(values, low, high), emit) if values == low == high else None


def _prefetching(array: Any, length: int) -> Any:
    def emit(code: _Code, a: Any, at: Any) -> None:
        builder = code.builder
        data = code.context.make_array(array)(code.context, builder, a).data
        start = builder.bitcast(builder.gep(data, [at]), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        fetch = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for offset in range(0, length, CACHE_LINE):
            address = builder.gep(start, [cgutils.intp_t(offset)])
            builder.call(fetch, [address, *map(cgutils.int32_t, (0, 3, 1))])  # to read, and keep

    return _emits(types.void(array, types.intp), emit)


@_intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Start fetching the first cache line of an array's row. Any row is safe."""
    return _prefetching(array, 1)


@_intrinsic
def prefetch_whole(_: Any, array: Any, row: Any) -> Any:
    """Likewise, all of a record."""
    return _prefetching(array, array.dtype.size)


def _define_arithmetic(instruction: str, *operators: Callable[..., Any]) -> None:
    @_intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        vector = left if isinstance(left, _VectorType) else right
        return _emits(
            vector(left, right),
            lambda code, x, y: getattr(code.builder, instruction)(
                code.spread(x, left, vector), code.spread(y, right, vector), flags=_FAST
            ),
        )

    def choose(left: Any, right: Any) -> Any:
        if isinstance(left, _VectorType) or isinstance(right, _VectorType):
            return lambda left, right: apply(left, right)
        return None

    for symbol in operators:
        overload(symbol, strict=False)(choose)


_define_arithmetic("fadd", operator.add, operator.iadd)
_define_arithmetic("fsub", operator.sub, operator.isub)
_define_arithmetic("fmul", operator.mul, operator.imul)
