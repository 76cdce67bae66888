"""The inner loop of the coarse scan of orientation grids, as SIMD operations on all of a query's views.

Arrays must be C-contiguous; nothing here checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from shapeseek.shapes.descriptors.orientation_grid import EMBEDDING_SIZE
from shapeseek.shapes.kernels.median_simd import BYTE, WORD, first_byte, intrinsic, load, splat, store

VIEWS = 48
# LLVM keeps a sum in registers only if its lanes are a power of two.
LANES = 16
# Two sets of sums advance side by side, so that none waits for its last addition.
SETS = 2

_SUM = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def write_products(_: Any, views: Any, embeddings: Any, row: Any, products: Any) -> Any:
    """Multiply a row of int8 `embeddings` by (EMBEDDING_SIZE, VIEWS) float32 `views`, into `products`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        views, embeddings, products = (
            first_byte(context, builder, signature.args[i], arguments[i]) for i in (0, 1, 3)
        )
        start = builder.mul(arguments[2], WORD(EMBEDDING_SIZE))
        sums = {
            view: [cgutils.alloca_once_value(builder, _SUM(None)) for _ in range(SETS)]
            for view in range(0, VIEWS, LANES)
        }
        with cgutils.for_range(builder, WORD(EMBEDDING_SIZE // SETS)) as loop:
            for number in range(SETS):
                at = builder.add(builder.mul(loop.index, WORD(SETS)), WORD(number))
                value = builder.sitofp(load(builder, embeddings, builder.add(start, at), BYTE), _SUM.element)
                for view, totals in sums.items():
                    weights = load(
                        builder, views, builder.add(builder.mul(at, WORD(VIEWS)), WORD(view)), _SUM
                    )
                    term = builder.fmul(weights, splat(builder, value, _SUM), flags=["contract"])
                    total = builder.fadd(builder.load(totals[number]), term, flags=["contract"])
                    builder.store(total, totals[number])
        for view, totals in sums.items():
            store(builder, products, WORD(view), builder.fadd(*map(builder.load, totals)))
        return context.get_dummy_value()

    return types.void(views, embeddings, types.int64, products), generate
