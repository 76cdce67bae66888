"""Check the changes that a request asks for, and turn them into writes for the queue."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from shapeseek.errors import ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.limits import MAX_FILE_ID_BYTES, MAX_ID_BYTES, MAX_IMAGE_BYTES, refuse_above
from shapeseek.server.api.geometries import geometry_of, stated_unit
from shapeseek.server.api.requests import read_as
from shapeseek.shapes.descriptors.description import POLYGON_TYPE
from shapeseek.shapes.descriptors.outline import checked_polygon
from shapeseek.store.tables.metadata import metadata_text
from shapeseek.store.tables.writes import Action, Write
from shapeseek.v1 import metadata
from shapeseek.v1 import shapeseek_pb2 as api

Change = api.Item | api.MetadataUpdate | str
"""Text is the id of an image to delete."""


def unwrapped(change: api.Change) -> Change:
    """Return the item, the metadata update or the id to delete that a streamed change holds."""
    found: Change = getattr(change, change.WhichOneof("kind") or "delete")
    return found


def write_for(collection: str, change: Change) -> Write:
    """Turn a change into a write. A bad one becomes a failed write, so that the rest of its batch goes on."""
    image_id = change if isinstance(change, str) else change.id
    try:
        if isinstance(change, api.MetadataUpdate) and "/" in image_id:  # A folder's file may have any name.
            refuse_above(len(image_id.encode()), MAX_FILE_ID_BYTES, "bytes in an id")
        else:
            _check_id(image_id)
        if isinstance(change, str):
            return Write(collection, Action.DELETE, image_id)
        details = _metadata_text(change.metadata)
        if isinstance(change, api.MetadataUpdate):
            action = Action.REPLACE_METADATA if change.replace else Action.MERGE_METADATA
            return Write(collection, action, image_id, details)
        upsert = _upsert(collection, change, details)
        return replace(upsert, action=Action.CREATE) if change.create_only else upsert
    except ShapeseekError as error:
        action = Action.UPSERT if isinstance(change, api.Item) else Action.DELETE
        return Write(collection, action, image_id[:MAX_ID_BYTES], refusal=error)


def _upsert(collection: str, item: api.Item, details: str) -> Write:
    upsert = partial(Write, collection, Action.UPSERT, item.id, details, unit=stated_unit(item))
    if geometry := geometry_of(item):
        geometry.check()
        return upsert(polygon=geometry.encode())
    if item.HasField("polygon"):
        polygon = np.asarray(checked_polygon(item.polygon.xy), POLYGON_TYPE).tobytes()
        return upsert(polygon=polygon)
    if not item.HasField("image"):
        raise invalid("An item needs an image or a polygon.")
    refuse_above(len(picture := item.image), MAX_IMAGE_BYTES, "bytes in an image")
    return upsert(picture=picture, read_as=read_as(item.read_as))


def _check_id(image_id: str) -> None:
    refuse_above(len(image_id.encode()), MAX_ID_BYTES, "bytes in an id")
    if not image_id or re.search(r"[\x00-\x1f\x7f-\x9f]", image_id):
        raise invalid("An id must not be empty, nor hold control characters.")


def _metadata_text(messages: Mapping[str, api.Value]) -> str:
    try:
        return metadata_text(metadata.from_messages(messages))
    except ValueError as error:
        raise invalid(f"The metadata cannot be stored: {error}.") from error
