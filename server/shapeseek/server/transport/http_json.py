"""Convert between messages and JSON: protobuf's own mapping, or plain values as a person would write them.

In the plain form, metadata is ordinary JSON, an enum has the command's short name, and an int64 is a number.
"""

from functools import cache
from typing import Any

from google.protobuf import json_format
from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor

from shapeseek.v1 import geometry, metadata
from shapeseek.v1 import shapeseek_pb2 as api

PLAIN_OPTION = "plain"
_KINDS = frozenset(api.Value.DESCRIPTOR.fields_by_name)


@cache
def short_names(kind: EnumDescriptor) -> dict[str, str]:
    """Return the short name of each of an enum's values: `figure` for MODE_FIGURE, and `auto` for zero."""
    prefix = kind.values[0].name.removesuffix("UNSPECIFIED")
    return {one.name: one.name.removeprefix(prefix).lower() if one.number else "auto" for one in kind.values}


def is_metadata(field: FieldDescriptor) -> bool:
    """Say whether a field maps names to metadata values."""
    entry = field.message_type
    return bool(
        entry
        and entry.GetOptions().map_entry
        and entry.fields_by_name["value"].message_type is api.Value.DESCRIPTOR
    )


def merge_json(fields: Any, message: Any, plain: bool) -> None:
    """Set a message's fields from parsed JSON in either form, or raise ValueError.

    Metadata whose values all look typed, as `{"text": "logo"}` does, is read so unless `plain` is set.
    """
    try:
        json_format.ParseDict(_mapped(fields, message.DESCRIPTOR, plain), message)
    except (json_format.ParseError, TypeError, OverflowError, SystemError) as error:
        raise ValueError(error) from error


def _mapped(fields: Any, kind: Descriptor, plain: bool) -> dict[str, Any]:
    if not isinstance(fields, dict):
        raise ValueError(
            f"{kind.name} must be a JSON object, with the fields {', '.join(kind.fields_by_name)}"
        )
    mapped = {}
    fields = _with_geometry(fields) if "geometry" in kind.fields_by_name else fields
    for name, value in fields.items():
        # Protobuf's look-up fails on text that is not Unicode.
        field = (
            kind.fields_by_name.get(name) or kind.fields_by_camelcase_name.get(name)
            if name.isascii()
            else None
        )
        if not field:
            raise ValueError(f"{kind.name} has no field {name[:60]!r}, only {', '.join(kind.fields_by_name)}")
        if value is None or not (field.message_type or field.enum_type):
            mapped[name] = value
        elif is_metadata(field):
            mapped[name] = _typed_metadata(value, plain)
        elif field.is_repeated and isinstance(value, list):
            mapped[name] = [_mapped_value(one, field, plain) for one in value]
        else:
            mapped[name] = _mapped_value(value, field, plain)
    return mapped


def _with_geometry(fields: dict[str, Any]) -> dict[str, Any]:
    """Turn GeoJSON that is given as a shape's `polygon` or `geometry` into the message's own form."""
    for name in ("polygon", "geometry"):
        if isinstance(shape := fields.get(name), dict) and "type" in shape:
            others = {other: value for other, value in fields.items() if other != name}
            return others | {"geometry": json_format.MessageToDict(geometry.to_message(shape))}
    return fields


def _mapped_value(value: Any, field: FieldDescriptor, plain: bool) -> Any:
    if field.message_type:
        return _mapped(value, field.message_type, plain)
    if not isinstance(value, str) or value.isdigit():
        return value
    assert field.enum_type
    for name, short in (names := short_names(field.enum_type)).items():
        if value.upper() in (name, short.upper()):
            return name
    raise ValueError(f"{field.name} must be one of {', '.join(names.values())}, not {value[:60]!r}")


def _typed_metadata(values: Any, plain: bool) -> dict[str, Any]:
    if not isinstance(values, dict):
        raise ValueError("metadata must be a JSON object")
    if not plain and all(isinstance(one, dict) and one.keys() <= _KINDS for one in values.values()):
        try:
            json_format.ParseDict({"fields": values}, api.Fields())
            return values
        except json_format.ParseError:
            pass  # It only resembles the typed form, as {"page": {"number": "iv"}} does.
    return {name: json_format.MessageToDict(one) for name, one in metadata.to_messages(values).items()}


def json_of(message: Any, plain: bool) -> dict[str, Any]:
    """Return a message as JSON values, with the proto's field names and with the fields that are zero."""
    fields = json_format.MessageToDict(
        message, always_print_fields_with_no_presence=True, preserving_proto_field_name=True
    )
    return _make_plain(fields, message) if plain else fields


def _make_plain(fields: dict[str, Any], message: Any) -> dict[str, Any]:
    for name, mapped in fields.items():
        field, value = message.DESCRIPTOR.fields_by_name[name], getattr(message, name)
        if is_metadata(field):
            fields[name] = metadata.from_messages(value)
        elif field.message_type or field.enum_type or field.cpp_type == field.CPPTYPE_INT64:
            pairs = zip(mapped, value, strict=True) if field.is_repeated else [(mapped, value)]
            plain = [_plain_value(field, *pair) for pair in pairs]
            fields[name] = plain if field.is_repeated else plain[0]
    return fields


def _plain_value(field: FieldDescriptor, mapped: Any, value: Any) -> Any:
    if field.message_type:
        return _make_plain(mapped, value)
    return short_names(field.enum_type)[mapped] if field.enum_type else value
