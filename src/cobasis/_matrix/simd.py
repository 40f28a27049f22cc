"""Short vectors that compiled kernels keep in registers.

LLVM will not hold a row of a thin factor in registers across a sparse row by itself, so
kernels say so with the functions below and with ``+``, ``-`` and ``*``. Each function's Python
body is its definition, and is what runs when the JIT is disabled.

A vector's width must be known when a kernel is compiled. Kernels therefore take `lanes`, a tuple
whose length is the width: numba compiles, and caches, one version per length.

Numba's cache does not notice a change to this file. After one, delete ``__pycache__``.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import lower_builtin, models, register_model, type_callable

Lanes = tuple[int, ...]

#: Widths are multiples of this. A vector is a row of such registers, because LLVM takes a
#: single vector apart into scalars unless its width is a power of two.
REGISTER = 8


def load(array: np.ndarray, row: int, column: int, lanes: Lanes) -> np.ndarray:
    """Read a vector from a row of a C-ordered matrix, without checking bounds."""
    return array[row, column : column + len(lanes)].copy()


def store(array: np.ndarray, row: int, column: int, vector: np.ndarray) -> None:
    """Write a vector to a row of a C-ordered matrix, without checking bounds."""
    array[row, column : column + len(vector)] = vector


def zeros(like: np.ndarray, lanes: Lanes) -> np.ndarray:
    """Make a vector of zeros with the element type of an array."""
    return np.zeros(len(lanes), like.dtype)


def maximum(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Take the larger element in each lane."""
    return np.maximum(a, b)


class _Vector(types.Type):
    def __init__(self, dtype: types.Float, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        register = ir.VectorType(manager.lookup(vector.dtype).get_value_type(), REGISTER)
        super().__init__(manager, vector, ir.ArrayType(register, vector.width // REGISTER))


def _compiled(function: Callable[..., Any], typer: Callable[..., Any], *arguments: type) -> Any:
    """Tell numba the result type of `function`; the decorated code generator is its body."""
    type_callable(function)(lambda _: typer)
    return lower_builtin(function, *arguments)


def _vector_of(array: Any, width: int) -> _Vector | None:
    is_matrix = isinstance(array, types.Array) and array.ndim == 2 and array.layout == "C"
    return _Vector(array.dtype, width) if is_matrix and width % REGISTER == 0 else None


def _addresses(context: Any, builder: Any, signature: Any, args: Any, vector: _Vector) -> list[Any]:
    array = context.make_array(signature.args[0])(context, builder, args[0])
    index = [context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2)]
    first = cgutils.get_item_pointer(context, builder, signature.args[0], array, index)
    layout = context.get_value_type(vector)
    first = builder.bitcast(first, layout.element.as_pointer())
    return [cgutils.gep(builder, first, i) for i in range(layout.count)]


def _registerwise(builder: Any, operation: Callable[[Any, Any], Any], a: Any, b: Any) -> Any:
    left = cgutils.unpack_tuple(builder, a)
    if b.type == a.type:
        right = cgutils.unpack_tuple(builder, b)
    else:
        first = builder.insert_element(a.type.element(None), b, cgutils.int32_t(0))
        everywhere = ir.VectorType(cgutils.int32_t, REGISTER)(None)
        right = [builder.shuffle_vector(first, first, everywhere)] * len(left)
    return cgutils.pack_array(builder, list(map(operation, left, right)))


_ELEMENT = (types.Array, types.Integer, types.Integer)


@_compiled(load, lambda array, row, column, lanes: _vector_of(array, len(lanes)), *_ELEMENT, types.UniTuple)
def _load(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    addresses = _addresses(context, builder, signature, args, signature.return_type)
    return cgutils.pack_array(builder, [builder.load(address, align=1) for address in addresses])


@_compiled(
    store,
    lambda array, row, column, vector: types.none if vector == _vector_of(array, vector.width) else None,
    *_ELEMENT,
    _Vector,
)
def _store(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    for i, address in enumerate(_addresses(context, builder, signature, args, signature.args[3])):
        builder.store(builder.extract_value(args[3], i), address, align=1)
    return context.get_dummy_value()


@_compiled(zeros, lambda like, lanes: _vector_of(like, len(lanes)), types.Array, types.UniTuple)
def _zeros(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return context.get_constant_null(signature.return_type)


@_compiled(maximum, lambda a, b: a if a == b else None, _Vector, _Vector)
def _maximum(context: Any, builder: Any, signature: Any, args: Any) -> Any:
    return _registerwise(builder, lambda a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b), *args)


def _define_arithmetic(operation: Callable[..., Any], instruction: str) -> None:
    """Define ``vector <operation> vector`` and ``vector <operation> scalar``."""

    @_compiled(operation, lambda a, b: a if isinstance(a, _Vector) and b in (a, a.dtype) else None, _Vector, _Vector)
    @lower_builtin(operation, _Vector, types.Float)
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _registerwise(builder, lambda a, b: getattr(builder, instruction)(a, b, flags=["contract"]), *args)


_define_arithmetic(operator.add, "fadd")
_define_arithmetic(operator.sub, "fsub")
_define_arithmetic(operator.mul, "fmul")
