"""Explicit SIMD for the kernels: a vector of numbers that stays in registers.

LLVM vectorises a plain loop at half the width of AVX-512, and leaves up to 31 entries to a scalar tail, which is most
of a block. Here a tail is one masked step. Each function's body says what it does, and is what runs with the JIT off.
Compiled, it is the instructions below it. Vectors take +, −, × and /, with each other and with numbers.
In arithmetic with a wide vector, a narrow one is repeated.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from bgsc.fast._kernels._compile import Pointer, cpu_features

Vector = Any


HAS_AVX512 = "+avx512f" in cpu_features()
LANES = 16 if HAS_AVX512 else 8  # single-precision numbers in a register
WIDE = 4 * LANES  # a vector of four registers
_INT = ir.IntType(32)
_SLICE = types.CPointer, types.Integer, types.Integer


class _VectorType(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"vector({dtype}, {lanes})")


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _VectorType) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.dtype).get_value_type(), vector.lanes))


def _compiles(function: Any, result: Callable[..., Any], *arguments: Any) -> Callable[[Any], Any]:
    """Register the instructions for `function`. `result` maps the types of its arguments to the type of its result."""
    type_callable(function)(lambda context: result)
    return lower_builtin(function, *arguments)


def load(source: Pointer, start: int, stop: int) -> Vector:
    """The first LANES entries of source[start:stop], padded with zeros. Nothing else is read."""
    return np.append(source[start:stop], np.zeros(LANES, source.dtype))[:LANES]


def load_wide(source: Pointer, start: int, stop: int) -> Vector:
    """The same for WIDE entries."""
    return np.append(source[start:stop], np.zeros(WIDE, source.dtype))[:WIDE].reshape(4, LANES)


@_compiles(load, lambda source, start, stop: _VectorType(source.dtype, LANES), *_SLICE)
@_compiles(load_wide, lambda source, start, stop: _VectorType(source.dtype, WIDE), *_SLICE)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _access(builder, "load", [*args, context.get_constant_null(signature.return_type)])


def store(target: Pointer, start: int, stop: int, vector: Vector) -> None:
    """Write as much of the vector as fits in target[start:stop], in the target's precision."""
    target[start:stop][: vector.size] = vector.ravel()[: stop - start]


@_compiles(store, lambda target, start, stop, vector: types.none, *_SLICE, _VectorType)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    target, _, _, vector = signature.args
    value = _convert(context, builder, args[3], vector, _VectorType(target.dtype, vector.lanes))
    _access(builder, "store", [*args[:3], value])
    return context.get_dummy_value()


def to_single(vector: Vector) -> Vector:
    return vector.astype(np.float32)


@_compiles(to_single, lambda vector: _VectorType(types.float32, vector.lanes), _VectorType)
def _to_single(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _convert(context, builder, args[0], signature.args[0], signature.return_type)


def join(a: Vector, b: Vector, c: Vector, d: Vector) -> Vector:
    """Four vectors as one wide one."""
    return np.stack([a, b, c, d])


@_compiles(join, lambda a, b, c, d: _VectorType(a.dtype, WIDE), *[_VectorType] * 4)
def _join(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    halves = [builder.shuffle_vector(*pair, _indices(range(2 * LANES))) for pair in (args[:2], args[2:])]
    return builder.shuffle_vector(*halves, _indices(range(WIDE)))


def sums(vector: Vector) -> Vector:
    """The sum of each of the four parts of a wide vector."""
    return vector.sum(axis=1)


@_compiles(sums, lambda vector: _VectorType(vector.dtype, 4), _VectorType)
def _sums(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _fold(builder, args[0], parts=4)


def sum_of(vector: Vector) -> float:
    return vector.sum()


@_compiles(sum_of, lambda vector: vector.dtype, _VectorType)
def _sum_of(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return builder.extract_element(_fold(builder, args[0], parts=1), _INT(0))


def _promoted(a: Any, b: Any) -> _VectorType | None:
    """The type of a result, by NumPy's rules. None leaves other types to Numba."""
    vector, other = (a, b) if isinstance(a, _VectorType) else (b, a)
    if isinstance(vector, _VectorType) and isinstance(other, _VectorType | types.Float):
        dtype = max(vector.dtype, other.dtype if isinstance(other, _VectorType) else other, key=lambda t: t.bitwidth)
        return _VectorType(dtype, max(vector.lanes, getattr(other, "lanes", 1)))
    return None


def _register_arithmetic(function: Any, instruction: str) -> None:
    @_compiles(function, lambda a, b: _promoted(a, b), _VectorType, _VectorType)
    @lower_builtin(function, _VectorType, types.Float)
    @lower_builtin(function, types.Float, _VectorType)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pairs = zip(args, signature.args, strict=True)
        operands = [_convert(context, builder, *pair, signature.return_type) for pair in pairs]
        return getattr(builder, instruction)(*operands, flags=["contract"])


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _register_arithmetic(getattr(operator, _name), _instruction)


def _indices(values: Any) -> Any:
    values = list(values)
    return ir.Constant(ir.VectorType(_INT, len(values)), values)


def _repeat(builder: Any, number: Any, lanes: int) -> Any:
    vector = builder.insert_element(ir.VectorType(number.type, lanes)(None), number, _INT(0))
    return builder.shuffle_vector(vector, vector, ir.VectorType(_INT, lanes)(None))


def _convert(context: Any, builder: Any, value: Any, source: Any, target: _VectorType) -> Any:
    """A number or a vector, as a vector of the target's type."""
    if not isinstance(source, _VectorType):
        return _repeat(builder, context.cast(builder, value, source, target.dtype), target.lanes)
    if source.lanes < target.lanes:
        return builder.shuffle_vector(value, value, _indices(i % source.lanes for i in range(target.lanes)))
    change_precision = builder.fpext if source.dtype < target.dtype else builder.fptrunc
    return value if source == target else change_precision(value, context.get_value_type(target))


def _fold(builder: Any, vector: Any, parts: int) -> Any:
    """Add the second half of each part to its first, until one number is left of each."""
    while (half := vector.type.count // parts // 2) > 0:
        first = [2 * half * part + i for part in range(parts) for i in range(half)]
        halves = [builder.shuffle_vector(vector, vector, _indices(i + shift for i in first)) for shift in (0, half)]
        vector = builder.fadd(*halves)
    return vector


def _access(builder: Any, action: str, args: list[Any]) -> Any:
    """Load or store. Each module defines each kind of access once, as Python is slow to write instructions."""
    builder.function.attributes.add("optsize")  # The caller's loops are not to be unrolled or vectorised again.
    vector = args[-1]
    kind = ir.FunctionType(vector.type, [arg.type for arg in args])
    function = cgutils.get_or_insert_function(builder.module, kind, f"bgsc.{action}.{_suffix(vector.type)}")
    if function.is_declaration:
        function.linkage = "linkonce_odr"
        function.attributes.add("alwaysinline")
        _define_access(ir.IRBuilder(function.append_basic_block()), action, *function.args)
    return builder.call(function, args)


def _define_access(builder: Any, action: str, pointer: Any, start: Any, stop: Any, vector: Any) -> None:
    """By LLVM's masked load or store. Masks slow any CPU without AVX-512, so there a whole vector has none."""
    lanes = vector.type.count
    address = builder.bitcast(builder.gep(pointer, [start]), vector.type.as_pointer())
    alignment = _INT(4)

    def finish(mask: Any) -> None:
        args = [address, alignment, mask, vector] if action == "load" else [vector, address, alignment, mask]
        kind = ir.FunctionType(vector.type if action == "load" else ir.VoidType(), [arg.type for arg in args])
        name = f"llvm.masked.{action}.{_suffix(vector.type)}.p0"
        result = builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)
        builder.ret(result if action == "load" else vector)

    count = builder.sub(stop, start)
    is_whole = builder.icmp_signed(">=", count, count.type(lanes))
    if not HAS_AVX512:
        with builder.if_then(is_whole, likely=True):
            finish(ir.VectorType(ir.IntType(1), lanes)([1] * lanes))
    used = builder.select(is_whole, _INT(lanes), builder.trunc(count, _INT))
    finish(builder.icmp_signed("<", _indices(range(lanes)), _repeat(builder, used, lanes)))


def _suffix(vector_type: Any) -> str:
    return f"v{vector_type.count}{vector_type.element.intrinsic_name}"
