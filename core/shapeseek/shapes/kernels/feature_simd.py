"""The distance between two local features, as SIMD operations.

Arrays must be C-contiguous; nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types

from shapeseek.shapes.kernels.median_simd import BYTE, INT, WORD, call, first_byte, intrinsic, load
from shapeseek.shapes.units import FEATURE_SIZE

LANES = 16
_BYTES, _SHORTS, _INTS = (ir.VectorType(kind, LANES) for kind in (BYTE, ir.IntType(16), INT))
_SUMS = ir.VectorType(INT, LANES // 2)


@intrinsic
def squared_distance(_: Any, left: Any, left_row: Any, right: Any, right_row: Any) -> Any:
    """Return the squared distance between a row of each of two (n, FEATURE_SIZE) uint8 arrays."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def lanes(side: int, column: int) -> Any:
            start = first_byte(context, builder, signature.args[side], arguments[side])
            at = builder.add(builder.mul(arguments[side + 1], WORD(FEATURE_SIZE)), WORD(column))
            return builder.zext(load(builder, start, at, _BYTES), _SHORTS)

        total = _SUMS([0] * (LANES // 2))
        for column in range(0, FEATURE_SIZE, LANES):
            step = builder.sext(builder.sub(lanes(0, column), lanes(2, column)), _INTS)
            squares = builder.mul(step, step)
            # Processors multiply and add neighbouring lanes in one instruction.
            halves = (
                builder.shuffle_vector(squares, squares, _SUMS([*range(at, LANES, 2)])) for at in (0, 1)
            )
            total = builder.add(total, builder.add(*halves))
        return call(builder, f"llvm.vector.reduce.add.v{LANES // 2}i32", INT, total)

    return types.int32(left, types.int64, right, types.int64), generate
