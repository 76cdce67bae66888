"""A numba type of LANES float32 values, with which a kernel does one calculation for many rows at once.

It takes +, -, * and / with its own kind and with numbers. Arrays must be C-contiguous, offsets are flat, and
nothing here checks bounds.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.datamodel import models

from shapeseek.shapes.kernels.median_simd import BYTE, WORD, call, first_byte, intrinsic, load, splat, store

LANES = 32

_FLOATS, _BYTES = ir.VectorType(ir.FloatType(), LANES), ir.VectorType(BYTE, LANES)


class _LanesType(types.Type):
    """The type's own class, by which numba finds its layout."""


_LANES = _LanesType("Lanes")
extending.register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _as_lanes(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    return [
        value
        if kind == _LANES
        else splat(builder, context.cast(builder, value, kind, types.float32), _FLOATS)
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _define(function: Callable[..., Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _as_lanes(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    extending.type_callable(function)(
        lambda _: lambda left, right: _LANES if _LANES in (left, right) else None
    )
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        extending.lower_builtin(function, *kinds)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _define(getattr(operator, _name), _instruction)


def _chooser(sign: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left, right = _as_lanes(context, builder, signature, arguments)
        return builder.select(builder.fcmp_ordered(sign, left, right), left, right)

    def choose(_: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), generate

    return intrinsic(choose)


maximum, minimum = _chooser(">"), _chooser("<")


@intrinsic
def filled(_: Any, value: Any) -> Any:
    """Return a number in every lane."""
    return _LANES(value), lambda *call: _as_lanes(*call)[0]


@intrinsic
def square_root(_: Any, values: Any) -> Any:
    """Return each lane's square root."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return call(builder, f"llvm.sqrt.v{LANES}f32", _FLOATS, arguments[0])

    return _LANES(values), generate


@intrinsic
def read_lanes(_: Any, array: Any, at: Any) -> Any:
    """Read LANES values of a uint8 or a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        start = first_byte(context, builder, array, arguments[0])
        if array.dtype == types.uint8:
            return builder.uitofp(load(builder, start, arguments[1], _BYTES), _FLOATS)
        return load(builder, start, arguments[1], _FLOATS)

    return _LANES(array, types.int64), generate


@intrinsic
def write_lanes(_: Any, array: Any, at: Any, values: Any) -> Any:
    """Write LANES values to a float32 array."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        store(builder, first_byte(context, builder, array, arguments[0]), *arguments[1:])
        return context.get_dummy_value()

    return types.void(array, types.int64, values), generate


def l1_distances(size: int) -> Any:
    """Build an intrinsic for the L1 distances from one uint8 vector of this size to LANES others.

    It takes an array and an offset for the one, and the same for the others, which are (size, LANES).
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        one, others = (
            builder.gep(first_byte(context, builder, signature.args[i], arguments[i]), [arguments[i + 1]])
            for i in (0, 2)
        )
        total = ir.VectorType(ir.IntType(16), LANES)(None)
        for i in range(size):
            pair = (
                splat(builder, load(builder, one, WORD(i), BYTE), _BYTES),
                load(builder, others, WORD(i * LANES), _BYTES),
            )
            high, low = (call(builder, f"llvm.{name}.v{LANES}i8", _BYTES, *pair) for name in ("umax", "umin"))
            total = builder.add(total, builder.zext(builder.sub(high, low), total.type))
        return builder.uitofp(total, _FLOATS)

    def distances(_: Any, one: Any, at: Any, others: Any, others_at: Any) -> Any:
        return _LANES(one, types.int64, others, types.int64), generate

    return intrinsic(distances)
