"""Print TypeScript's declarations of the API's plain JSON, against which the page's scripts are checked."""

import json

from shapeseek.server.transport.http_json import is_metadata, short_names
from shapeseek.v1 import SERVICE

PRELUDE = """
type Metadata = Record<string, unknown>;
/** In a request any field may be left out, and the server checks an enum's name. */
type Asked<T> = T extends string ? string
  : T extends (infer Item)[] ? Asked<Item>[]
  : T extends object ? { [Name in keyof T]?: Asked<T[Name]> }
  : T;
"""


def type_of(field):
    if is_metadata(field):
        return "Metadata"
    named = field.message_type or field.enum_type
    scalars = {field.TYPE_BOOL: "boolean", field.TYPE_STRING: "string", field.TYPE_BYTES: "string"}
    return (named.name if named else scalars.get(field.type, "number")) + "[]" * field.is_repeated


def declarations():
    for name, kind in SERVICE.file.enum_types_by_name.items():
        yield f"type {name} = {' | '.join(map(json.dumps, short_names(kind).values()))};"
    for name, kind in SERVICE.file.message_types_by_name.items():
        fields = (f"{one.name}{'?' * one.has_presence}: {type_of(one)};" for one in kind.fields)
        yield f"interface {name} {{ {' '.join(fields)} }}"
    for one in SERVICE.methods:
        if not one.server_streaming:
            types = f"request: Asked<{one.input_type.name}>; reply: {one.output_type.name}"
            yield f"interface Calls {{ {one.name}: {{ {types} }} }}"


if __name__ == "__main__":
    print("declare namespace Api {", PRELUDE, *declarations(), "}", sep="\n")
