"""Metadata as Python values and as messages. Whole numbers stay whole, which protobuf's Struct would lose."""

import math
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from numbers import Integral, Real
from typing import Any

from shapeseek.v1.shapeseek_pb2 import Fields, Value, Values

# Protobuf parses 100 levels of messages, and a level of metadata takes three.
MAX_DEPTH = 20


def to_messages(metadata: Mapping[str, Any], depth: int = 1) -> dict[str, Value]:
    """Return the messages for a mapping or a pandas row. Raise TypeError or ValueError for other values.

    NaN and pandas' other missing values become null, and dates and times become ISO text.
    """
    for name in (metadata := dict(metadata)):
        if not isinstance(name, str):
            raise TypeError(f"the name {name!r} is not text")
    return {name: _to_message(value, depth) for name, value in metadata.items()}


def _to_message(value: Any, depth: int) -> Value:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    match _builtin(value):
        case None:
            return Value()
        case bool(flag):
            return Value(flag=flag)
        case str(text):
            return Value(text=text)
        case Integral() as integer:
            return Value(integer=int(integer))
        case Real() | Decimal() as number:
            return Value() if math.isnan(number) else Value(number=float(number))
        case datetime() as moment if moment.tzinfo is None and moment.time() == time():
            return Value(text=moment.date().isoformat())  # pandas holds a date as its midnight.
        case date() | time() as moment:
            return Value(text=moment.isoformat())
        case timedelta() as duration:
            return Value(number=duration.total_seconds())
        case list(values) | tuple(values):
            return Value(list=Values(values=[_to_message(inner, depth + 1) for inner in values]))
        case Mapping() as fields:
            return Value(object=Fields(fields=to_messages(fields, depth + 1)))
    raise TypeError(f"a {type(value).__name__} is not text, a number, a flag, a date, a list or a mapping")


def _builtin(value: Any) -> Any:
    """Convert a scalar or an array of NumPy or pandas, neither of which the client may import."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if (kind := getattr(getattr(value, "dtype", None), "kind", None)) in ("M", "m") and not hasattr(
        value, "isna"
    ):
        value = value.astype(f"{kind}8[us]")  # With nanoseconds, NumPy would give an integer.
    return value.tolist() if hasattr(value, "tolist") else value


def from_messages(messages: Mapping[str, Value], depth: int = 1) -> dict[str, Any]:
    """Return the Python values of some messages, sorted by name."""
    return {name: _from_message(messages[name], depth) for name in sorted(messages)}


def _from_message(value: Value, depth: int) -> Any:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    match value.WhichOneof("kind"):
        case None:
            return None
        case "list":
            return [_from_message(inner, depth + 1) for inner in value.list.values]
        case "object":
            return from_messages(value.object.fields, depth + 1)
        case kind:
            return getattr(value, kind)
