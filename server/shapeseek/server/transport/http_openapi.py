"""Describe the HTTP API in OpenAPI 3.1, from the proto's descriptors and comments."""

import re
from functools import cache
from importlib.metadata import version
from importlib.resources import files
from typing import Any

from google.protobuf.descriptor import Descriptor, EnumDescriptor, FieldDescriptor, MethodDescriptor

from shapeseek.errors import Reason
from shapeseek.server.transport.failures import codes_for
from shapeseek.server.transport.http_json import PLAIN_OPTION, is_metadata, short_names
from shapeseek.server.transport.http_requests import HTTP_METHODS, SHAPE_FIELDS
from shapeseek.v1 import SERVICE

Schema = dict[str, Any]

_FILE = {"type": "string", "format": "binary"}
_SCALARS: dict[int, Schema] = {
    FieldDescriptor.TYPE_BOOL: {"type": "boolean"},
    FieldDescriptor.TYPE_STRING: {"type": "string"},
    FieldDescriptor.TYPE_BYTES: {"type": "string", "format": "byte", "contentEncoding": "base64"},
    FieldDescriptor.TYPE_DOUBLE: {"type": "number", "format": "double"},
    FieldDescriptor.TYPE_INT32: {"type": "integer", "format": "int32"},
    FieldDescriptor.TYPE_INT64: {"type": ["integer", "string"], "format": "int64", "pattern": "^-?[0-9]+$"},
}
_PLAIN = {
    "name": PLAIN_OPTION,
    "in": "query",
    "schema": {"type": "boolean"},
    "description": 'Reply with plain JSON: metadata as {"kind": "logo"} and not {"kind": {"text": "logo"}}, '
    "enums by their short names, and 64-bit integers as numbers. A body's metadata is then always plain.",
}
_DECLARATION = re.compile(r"(?:message|enum|service|rpc|package) ([\w.]+)|(?:.* )?(\w+) = \d+")


@cache
def openapi() -> Schema:
    """Return the description of every call that HTTP serves."""
    failure = {"type": "object", "properties": {"error": _reference("Error")}, "required": ["error"]}
    file = SERVICE.file
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "shapeseek",
            "version": version("shapeseek"),
            "description": _comments()[file.package],
        },
        "servers": [{"url": "."}],  # Beside this document, so that it holds behind a proxy.
        "security": [{}, {"key": []}],
        "paths": {f"/v1/{one.name}": {"post": _operation(one)} for one in HTTP_METHODS},
        "components": {
            "schemas": {name: _message(kind) for name, kind in file.message_types_by_name.items()}
            | {name: _enum(kind) for name, kind in file.enum_types_by_name.items()},
            "responses": {
                "Failure": {
                    "description": "The call failed.",
                    "content": {"application/json": {"schema": failure}},
                }
            },
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


@cache
def _comments() -> dict[str, str]:
    """Return each declaration's comment, which descriptors lack, by a name such as `Hit` or `Hit.id`."""
    comments, lines, outer = {}, [], ""
    for line in files("shapeseek.v1").joinpath("shapeseek.proto").read_text("utf-8").splitlines():
        if line.lstrip().startswith("//"):
            lines.append(line.strip().removeprefix("//").strip())
            continue
        if declared := _DECLARATION.match(line.strip()):
            name, is_inner = declared[1] or declared[2], line.startswith(" ")
            outer = outer if is_inner else name
            comments[f"{outer}.{name}" if is_inner else name] = "\n".join(lines)
        lines = []
    return comments


def _reference(name: str) -> Schema:
    return {"$ref": f"#/components/schemas/{name}"}


def _operation(method: MethodDescriptor) -> Schema:
    request, reply = method.input_type, method.output_type
    bodies: Schema = {"application/json": {"schema": _reference(request.name)}}
    holders = [request]
    if shapes := SHAPE_FIELDS.get(method.name):
        many = request.fields_by_name[shapes[0]].is_repeated
        parts = {"image": {"type": "array", "items": _FILE}} if many else dict.fromkeys(shapes, _FILE)
        bodies["multipart/form-data"] = {"schema": {"type": "object", "properties": parts}}
        if len(shapes) == 1:
            bodies["application/octet-stream"] = {"schema": _FILE}
        holders += filter(None, [request.fields_by_name[shapes[0]].message_type])
    options = {field.name: option for kind in holders for field in kind.fields if (option := _option(field))}
    schema = _reference(reply.name)
    success = {"description": _comments()[reply.name], "content": {"application/json": {"schema": schema}}}
    statuses = sorted({codes_for(reason)[1].value for reason in Reason})
    return {
        "operationId": method.name,
        "description": _comments()[f"{SERVICE.name}.{method.name}"],
        "parameters": [_PLAIN, *options.values()],
        "requestBody": {"content": bodies},
        "responses": {"200": success}
        | {str(one): {"$ref": "#/components/responses/Failure"} for one in statuses},
    }


def _option(field: FieldDescriptor) -> Schema | None:
    """Describe a field as a parameter of the URL, if it can be one."""
    schema = _field(field)
    option = {"name": field.name, "in": "query", "description": schema.pop("description")}
    if is_metadata(field):
        return option | {"content": {"application/json": {"schema": schema}}}
    if field.name == "region":
        numbers = {"type": "array", "items": {"type": "number"}, "minItems": 4, "maxItems": 4}
        return option | {"schema": numbers, "explode": False}
    return None if field.message_type or field.type == field.TYPE_BYTES else option | {"schema": schema}


def _message(kind: Descriptor) -> Schema:
    schema = {
        "type": "object",
        "description": _comments()[kind.name],
        "properties": {field.name: _field(field) for field in kind.fields},
        "additionalProperties": False,
    }
    exclusive = {
        field.name: {"properties": {other.name: False for other in oneof.fields if other is not field}}
        for oneof in kind.oneofs
        if len(oneof.fields) > 1
        for field in oneof.fields
    }
    return schema | {"dependentSchemas": exclusive} if exclusive else schema


def _field(field: FieldDescriptor) -> Schema:
    assert field.containing_type
    about = {"description": _comments()[f"{field.containing_type.name}.{field.name}"]}
    if is_metadata(field):
        plain = {"description": "Any JSON value."}
        return about | {"type": "object", "additionalProperties": {"anyOf": [plain, _reference("Value")]}}
    named = field.message_type or field.enum_type
    schema = _reference(named.name) if named else _SCALARS[field.type]
    return about | ({"type": "array", "items": schema} if field.is_repeated else schema)


def _enum(kind: EnumDescriptor) -> Schema:
    names = short_names(kind)
    meanings = (
        f"- `{short}`, `{name}`: {_comments()[f'{kind.name}.{name}']}" for name, short in names.items()
    )
    description = "\n".join([_comments()[kind.name], "", *meanings])
    return {"type": "string", "description": description, "enum": [*names.values(), *names]}
