"""The sum of absolute differences (SAD) of two 8×8 blocks, as vector instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

from stages.frame import Array

BLOCK_SIZE = 8


def compute_sad(first: Array, first_offset: int, first_stride: int, second: Array, offset: int, stride: int) -> int:
    """Return the SAD of two blocks, each given by a flat uint8 array, its top-left offset and its row stride."""
    rows, columns = np.ogrid[:BLOCK_SIZE, :BLOCK_SIZE]
    first_block = first[first_offset + rows * first_stride + columns].astype(int)
    return int(np.abs(first_block - second[offset + rows * stride + columns]).sum())


def _load_block(builder: Any, data: Any, offset: Any, stride: Any) -> Any:
    """Emit the loads of a block's rows into one vector of 64 bytes."""
    row_type = ir.IntType(8 * BLOCK_SIZE)
    rows = ir.Constant(ir.VectorType(row_type, BLOCK_SIZE), None)
    for row in range(BLOCK_SIZE):
        address = builder.gep(data, [builder.add(offset, builder.mul(stride, stride.type(row)))])
        value = builder.load(builder.bitcast(address, row_type.as_pointer()), align=1)
        rows = builder.insert_element(rows, value, ir.IntType(32)(row))
    return builder.bitcast(rows, ir.VectorType(ir.IntType(8), BLOCK_SIZE**2))


def _generate_sad(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the portable pattern that LLVM lowers to `psadbw` on x86; Numba's loop vectorizer skips 8-byte rows."""
    wide_type, flag_type = ir.VectorType(ir.IntType(32), BLOCK_SIZE**2), ir.IntType(1)
    blocks = []
    for index in (0, 3):
        array = context.make_array(signature.args[index])(context, builder, arguments[index])
        blocks.append(builder.zext(_load_block(builder, array.data, *arguments[index + 1 : index + 3]), wide_type))
    absolute = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(wide_type, [wide_type, flag_type]), "llvm.abs.v64i32"
    )
    reduce = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(ir.IntType(32), [wide_type]), "llvm.vector.reduce.add.v64i32"
    )
    total = builder.call(reduce, [builder.call(absolute, [builder.sub(*blocks), flag_type(0)])])
    return builder.zext(total, ir.IntType(64))


@intrinsic  # type: ignore[untyped-decorator]
def _vector_sad(_: Any, first: Any, first_offset: Any, first_stride: Any, second: Any, offset: Any, stride: Any) -> Any:
    return types.int64(first, types.int64, types.int64, second, types.int64, types.int64), _generate_sad


@overload(compute_sad, jit_options={"forceinline": True}, strict=False)  # type: ignore[untyped-decorator]
def _compile_sad(*_: Any) -> Callable[..., Any]:
    return lambda *arguments: _vector_sad(*arguments)
