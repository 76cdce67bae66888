"""Read the features of a GeoJSON file one at a time, as items to store."""

import codecs
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from itertools import chain, islice
from pathlib import Path
from typing import Any, BinaryIO

import ijson

from shapeseek.cli.output.printing import print_note
from shapeseek.client import InvalidInputError, Item
from shapeseek.v1 import geometry

# This many features decide whether a file that does not say so is in longitude and latitude.
SAMPLED_FEATURES = 200
MAX_LONGITUDE, MAX_LATITUDE = 180.01, 90.01

Failed = Callable[[str, str, str], None]
"""Is told the id, the reason and the message of a feature or a file that cannot be read."""


def feature_items(path: Path, like: Item, id_property: str | None, failed: Failed) -> Iterator[Item]:
    """Yield an item for each feature. `like` has the file's id, and the options and metadata of them all."""
    try:
        with path.open("rb") as file:
            crs, features = _features(file)
            sample = list(islice(features, SAMPLED_FEATURES))
            if not sample:
                raise ValueError("it has no features")
            like = replace(like, unit=like.unit or _guessed_unit(like.id, crs, sample))
            seen: set[int] = set()
            for number, feature in enumerate(chain(sample, features)):
                try:
                    item = _item(feature, number, like, id_property)
                    # Only a hash of each id is kept, so that a large file takes little memory.
                    if hash(item.id) in seen:
                        raise InvalidInputError("ID_TAKEN", f"An earlier feature has the id {item.id!r}.")
                    seen.add(hash(item.id))
                    yield item
                except InvalidInputError as error:
                    failed(f"{like.id}#{number}", error.reason, error.message)
    except OSError as error:
        failed(like.id, "UNREADABLE_FILE", f"Cannot read {str(path)!r}: {error.strerror}.")
    except (ijson.JSONError, ValueError) as error:
        cause = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else str(error)
        failed(like.id, "INVALID_POLYGON", f"The GeoJSON cannot be read: {' '.join(cause.split()[:30])}")


def _features(file: BinaryIO) -> tuple[Any, Iterator[Any]]:
    """Return the `crs` and the features of a collection, or of a file that has one or more on their own."""
    start = len(codecs.BOM_UTF8) if file.read(3) == codecs.BOM_UTF8 else 0
    file.seek(start)
    place, crs = "", {}
    for prefix, event, value in ijson.parse(file, multiple_values=True):
        if prefix.startswith("crs.properties.") and value:
            crs[prefix] = value
        elif (prefix, event) in (("features", "start_array"), ("", "start_array")):
            place = f"{prefix}.item".lstrip(".")
            break
        elif (prefix, event) == ("", "end_map"):
            break
    file.seek(start)
    return crs and {"properties": crs}, ijson.items(file, place, use_float=True, multiple_values=True)


def _guessed_unit(name: str, crs: Any, sample: list[Any]) -> str | None:
    if not geometry.is_planar(crs) and all(map(_is_within_degrees, sample)):
        print_note(f"{name} is read as longitude and latitude. If it is in lengths, give --unit.")
        return "degree"
    print_note(f"{name} is not in longitude and latitude. To keep its real size, give --unit.")
    return None


def _is_within_degrees(feature: Any) -> bool:
    try:
        rings = [ring.xy for polygon in geometry.to_message(feature).polygons for ring in polygon.rings]
    except (TypeError, ValueError, OverflowError):
        return True  # It fails by itself later.
    return all(
        max(map(abs, xy[0::2])) <= MAX_LONGITUDE and max(map(abs, xy[1::2])) <= MAX_LATITUDE
        for xy in rings
        if xy
    )


def _item(feature: Any, number: int, like: Item, id_property: str | None) -> Item:
    properties = (feature.get("properties") or {}) if isinstance(feature, Mapping) else None
    if not isinstance(properties, Mapping):
        raise InvalidInputError("INVALID_POLYGON", "A feature and its properties must be JSON objects.")
    if id_property is None:
        name = f"{like.id}#{number if feature.get('id') is None else feature['id']}"
    else:
        name = properties.get(id_property, feature.get("id") if id_property == "id" else None)
        if name is None or isinstance(name, dict | list):
            names = ", ".join(islice(properties, 20)) or "none"
            message = f"The feature has no text or number as its {id_property!r}. Its properties: {names}."
            raise InvalidInputError("INVALID_ARGUMENT", message)
    text = str(int(name)) if isinstance(name, float) and name.is_integer() else str(name)
    metadata = {**properties, **like.metadata} if like.metadata else properties
    return Item(text, polygon=feature, metadata=metadata, create_only=like.create_only, unit=like.unit)
