"""Metadata as Python values and as messages. Whole numbers stay whole, which protobuf's Struct would lose."""

from collections.abc import Mapping
from numbers import Integral, Real
from typing import Any

from shapeseek.v1.shapeseek_pb2 import Fields, Value, Values

# Protobuf parses 100 levels of messages, and a level of metadata takes three.
MAX_DEPTH = 20


def to_messages(metadata: Mapping[str, Any], depth: int = 1) -> dict[str, Value]:
    """Raises TypeError or ValueError for what JSON could not hold."""
    for name in metadata:
        if not isinstance(name, str):
            raise TypeError(f"the name {name!r} is not text")
    return {name: _to_message(value, depth) for name, value in metadata.items()}


def _to_message(value: Any, depth: int) -> Value:
    if depth > MAX_DEPTH:
        raise ValueError(f"it is nested more than {MAX_DEPTH} deep")
    match value.tolist() if hasattr(value, "tolist") else value:  # NumPy's scalars and arrays.
        case None:
            return Value()
        case bool(flag):
            return Value(flag=flag)
        case str(text):
            return Value(text=text)
        case Integral() as integer:
            return Value(integer=int(integer))
        case Real() as number:
            return Value(number=float(number))
        case list(values) | tuple(values):
            return Value(list=Values(values=[_to_message(inner, depth + 1) for inner in values]))
        case Mapping() as fields:
            return Value(object=Fields(fields=to_messages(fields, depth + 1)))
    raise TypeError(f"a {type(value).__name__} is not text, a number, a flag, a list or a mapping")


def from_messages(messages: Mapping[str, Value], depth: int = 1) -> dict[str, Any]:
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
