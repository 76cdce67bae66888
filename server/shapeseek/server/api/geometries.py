"""Turn the geometry and the unit of a query or an item into plain values, and a stored one into a message."""

import json
import re
from typing import Any

import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.limits import MAX_GEOJSON_BYTES, refuse_above
from shapeseek.images.geometry.rings import Geometry
from shapeseek.shapes.descriptors.description import POLYGON_TYPE
from shapeseek.shapes.lengths import DEGREES, PIXELS, parse_unit
from shapeseek.v1 import geometry
from shapeseek.v1 import shapeseek_pb2 as api

_JSON_OBJECT = re.compile(rb"(?:\xef\xbb\xbf)?\s*\{\s*\"")


def stated_unit(shape: api.Query | api.Item) -> str | None:
    """Return the checked text of the length that the caller states for one step of the coordinates."""
    return str(parse_unit(shape.unit)) if shape.unit not in ("", DEGREES) else None


def geometry_of(shape: api.Query | api.Item) -> Geometry | None:
    """Return the geometry of a message that holds one, a GeoJSON file or a polygon in degrees."""
    kind, is_geographic = shape.WhichOneof("shape"), shape.unit == DEGREES if shape.unit else None
    if kind == "geometry":
        return _geometry(shape.geometry, shape.unit, is_geographic)
    if kind == "image" and _JSON_OBJECT.match(content := shape.image):
        message, crs = _parsed(content)
        found = _geometry(message, shape.unit, bool(is_geographic))
        if is_geographic is None and found.may_be_geographic and not geometry.is_planar(crs):
            return _geometry(message, shape.unit, True)
        return found
    if kind == "polygon" and is_geographic:
        return Geometry.of([[shape.polygon.xy]], True, True, False)
    if is_geographic:
        raise invalid(f"Only a polygon can have the unit '{DEGREES}'.")
    return None


def _geometry(message: api.Geometry, unit: str, is_geographic: bool | None) -> Geometry:
    polygons = [[ring.xy for ring in polygon.rings] for polygon in message.polygons]
    return Geometry.of(polygons, message.y_up and unit != PIXELS, is_geographic, message.multi)


def _parsed(content: bytes) -> tuple[api.Geometry, Any]:
    refuse_above(len(content), MAX_GEOJSON_BYTES, "bytes of GeoJSON in one image")
    try:
        document = json.loads(content)
        return geometry.to_message(document), document.get("crs")
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise ShapeseekError(Reason.INVALID_POLYGON, f"The GeoJSON cannot be read: {error}.") from error


def set_original(reply: api.GetResponse, content: bytes) -> None:
    """Put a stored polygon or geometry into a reply, as it was uploaded."""
    if not (stored := Geometry.decode(content)):
        reply.polygon.xy.extend(np.frombuffer(content, POLYGON_TYPE).tolist())
        return
    reply.geometry.y_up, reply.geometry.multi = stored.y_up, stored.is_multi
    for polygon in stored.polygons:
        reply.geometry.polygons.add(rings=[api.Polygon(xy=ring.ravel().tolist()) for ring in polygon])
