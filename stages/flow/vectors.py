"""A SIMD vector of float32 for kernels, with arithmetic operators, `abs`, `min`, `max`, `math.sqrt` and `sum_lanes`.

Each 4×4 cell is displaced differently, so LLVM's loop vectorizer cannot vectorize the warp. These types map to LLVM's
portable vectors, which it lowers to whatever the CPU has. Loads and stores do not check bounds.
"""

# mypy: allow-untyped-decorators

import math
import operator
from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import batched
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from stages.flow.records import CELL_SIZE
from stages.frame import Array
from stages.jit import inline_kernel

type Vector = Any

LANE_COUNT = 8  # Of a row vector. A block is `CELL_SIZE` such rows, and a cell is `CELL_SIZE` columns of a block.
_FLAGS = ("contract",)


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self, lane_count: int) -> None:
        super().__init__(f"float32x{lane_count}")
        self.llvm_type = ir.VectorType(ir.FloatType(), lane_count)


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector_type: _VectorType) -> None:
        super().__init__(manager, vector_type, vector_type.llvm_type)


_ROW, _CELL, _BLOCK = (_VectorType(count) for count in (LANE_COUNT, CELL_SIZE**2, CELL_SIZE * LANE_COUNT))


def _shuffle_lanes(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes)))


def _call_llvm(builder: Any, name: str, return_type: Any, *arguments: Any, flags: tuple[str, ...] = ()) -> Any:
    function_type = ir.FunctionType(return_type, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"{name}.v{arguments[-1].type.count}f32")
    return builder.call(function, arguments, fastmath=flags)


def _register_operation(function: Callable[..., Any], operand_count: int, emit: Callable[..., Any]) -> None:
    """Define `function` lane by lane for vectors; a scalar operand is broadcast."""

    def infer_type(first: Any, second: Any = None) -> Any:
        return next((operand for operand in (first, second) if isinstance(operand, _VectorType)), None)

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector_type = signature.return_type.llvm_type
        operands = []
        for value, value_type in zip(arguments, signature.args, strict=True):
            if not isinstance(value_type, _VectorType):
                scalar = context.cast(builder, value, value_type, types.float32)
                value = builder.insert_element(vector_type(None), scalar, ir.IntType(32)(0))
                value = _shuffle_lanes(builder, value, value, [0] * vector_type.count)
            operands.append(value)
        return emit(builder, *operands)

    type_callable(function)(lambda _: infer_type)
    binary_signatures = [(_VectorType, _VectorType), (_VectorType, types.Number), (types.Number, _VectorType)]
    for operand_types in binary_signatures if operand_count == 2 else [(_VectorType,)]:
        lower_builtin(function, *operand_types)(lower)


for _function in (operator.add, operator.iadd):
    _register_operation(_function, 2, lambda builder, a, b: builder.fadd(a, b, flags=_FLAGS))
_register_operation(operator.sub, 2, lambda builder, a, b: builder.fsub(a, b, flags=_FLAGS))
_register_operation(operator.mul, 2, lambda builder, a, b: builder.fmul(a, b, flags=_FLAGS))
_register_operation(operator.truediv, 2, lambda builder, a, b: builder.fdiv(a, b))
_register_operation(max, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_register_operation(min, 2, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
_register_operation(abs, 1, lambda builder, a: _call_llvm(builder, "llvm.fabs", a.type, a))
_register_operation(math.sqrt, 1, lambda builder, a: _call_llvm(builder, "llvm.sqrt", a.type, a))


def _get_pointer(context: Any, builder: Any, array_type: Any, array: Any, indices: Any, vector_type: Any) -> Any:
    structure = context.make_array(array_type)(context, builder, array)
    return builder.bitcast(
        cgutils.get_item_pointer(context, builder, array_type, structure, indices), vector_type.as_pointer()
    )


@intrinsic
def load_row(_: Any, array: Any, plane: Any, y: Any, x: Any) -> Any:
    """Return `array[plane, y, x : x + LANE_COUNT]` of a float32 array."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        return builder.load(_get_pointer(context, builder, array, arguments[0], arguments[1:], _ROW.llvm_type), align=4)

    return _ROW(array, types.intp, types.intp, types.intp), lower


@intrinsic
def store_lanes(_: Any, array: Any, plane: Any, y: Any, x: Any, vector: Any) -> Any:
    """Write all lanes of `vector` to a float32 array, from `array[plane, y, x]` on."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        pointer = _get_pointer(context, builder, array, arguments[0], arguments[1:4], vector.llvm_type)
        builder.store(arguments[4], pointer, align=4)

    return types.void(array, types.intp, types.intp, types.intp, vector), lower


@intrinsic
def load_block(_: Any, image: Any, y: Any, x: Any) -> Any:
    """Return `image[y : y + CELL_SIZE, x : x + LANE_COUNT]` of a uint8 or float32 image."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        array, top, left = arguments
        row_type = ir.VectorType(context.get_value_type(image.dtype), LANE_COUNT)
        parts = []
        for row in range(CELL_SIZE):
            pointer = _get_pointer(context, builder, image, array, [builder.add(top, top.type(row)), left], row_type)
            values = builder.load(pointer, align=1)
            parts.append(values if image.dtype == types.float32 else builder.uitofp(values, _ROW.llvm_type))
        while len(parts) > 1:
            lanes = range(2 * parts[0].type.count)
            parts = [_shuffle_lanes(builder, *pair, lanes) for pair in batched(parts, 2, strict=True)]
        return parts[0]

    return _BLOCK(image, types.intp, types.intp), lower


@intrinsic
def store_cell(_: Any, image: Any, y: Any, x: Any, cell: Any) -> Any:
    """Write `cell` to `image[y : y + CELL_SIZE, x : x + CELL_SIZE]` of a float32 image."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> None:
        array, top, left, values = arguments
        for row, lanes in enumerate(batched(range(CELL_SIZE**2), CELL_SIZE, strict=True)):
            part = _shuffle_lanes(builder, values, values, lanes)
            pointer = _get_pointer(context, builder, image, array, [builder.add(top, top.type(row)), left], part.type)
            builder.store(part, pointer, align=4)

    return types.void(image, types.intp, types.intp, cell), lower


@intrinsic
def sum_rows(_: Any, block: Any) -> Any:
    """Return `block.sum(axis=0)`."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        rows = batched(range(CELL_SIZE * LANE_COUNT), LANE_COUNT, strict=True)
        parts = [_shuffle_lanes(builder, arguments[0], arguments[0], lanes) for lanes in rows]
        return reduce(partial(builder.fadd, flags=_FLAGS), parts)

    return _ROW(block), lower


@intrinsic
def load_cell_sums(_: Any, array: Any, plane: Any, y: Any, x: Any) -> Any:
    """Return the sums of `LANE_COUNT` consecutive groups of `CELL_SIZE` values, from `array[plane, y, x]` on."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        values = builder.load(
            _get_pointer(context, builder, array, arguments[0], arguments[1:], _BLOCK.llvm_type), align=4
        )
        while (count := values.type.count) > LANE_COUNT:
            values = builder.fadd(
                *(_shuffle_lanes(builder, values, values, range(start, count, 2)) for start in (0, 1))
            )
        return values

    return _ROW(array, types.intp, types.intp, types.intp), lower


@intrinsic(prefer_literal=True)
def get_cell(_: Any, block: Any, column: Any) -> Any:
    """Return `block[:, column : column + CELL_SIZE]` for a constant `column`."""

    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        lanes = [y * LANE_COUNT + column.literal_value + x for y in range(CELL_SIZE) for x in range(CELL_SIZE)]
        return _shuffle_lanes(builder, arguments[0], arguments[0], lanes)

    return _CELL(block, column), lower


@intrinsic
def sum_lanes(_: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, _: Any, arguments: Any) -> Any:
        zero = ir.FloatType()(-0.0)
        return _call_llvm(builder, "llvm.vector.reduce.fadd", zero.type, zero, arguments[0], flags=("reassoc",))

    return types.float32(vector), lower


@inline_kernel
def load_cell(image: Array, y: int, x: int) -> Vector:
    """Return `image[y : y + CELL_SIZE, x : x + CELL_SIZE]`; the image must have `LANE_COUNT` columns from `x`."""
    return get_cell(load_block(image, y, x), 0)
