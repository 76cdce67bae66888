"""Geometry as GeoJSON and as messages."""

from collections.abc import Iterator, Mapping
from itertools import chain
from typing import Any

from shapeseek.v1.shapeseek_pb2 import Geometry

# A feature collection holds features, which hold geometry collections, which are not meant to nest.
MAX_DEPTH = 8


def flat(points: Any) -> list[float]:
    """Return x, y, x, y, ... from rows of two to four numbers, in a sequence, an array or a DataFrame."""
    if hasattr(points, "to_numpy"):
        names = {str(name).lower(): name for name in getattr(points, "columns", ())}
        points = (points[[names["x"], names["y"]]] if {"x", "y"} <= names.keys() else points).to_numpy()
    if getattr(points, "shape", ())[1:] in [(2,), (3,), (1, 2)]:  # OpenCV's are (n, 1, 2).
        return list(points.reshape(-1, points.shape[-1])[:, :2].astype(float).ravel().tolist())
    rows = list(points)
    try:
        lengths = set(map(len, rows))
    except TypeError:  # Each point may be an iterator.
        lengths = set(map(len, rows := list(map(tuple, rows))))
    if not lengths <= {2, 3, 4}:
        raise ValueError(f"a point has {min(lengths - {2, 3, 4})} values")
    if lengths == {2}:
        return list(map(float, chain.from_iterable(rows)))
    return [float(value) for x, y, *_ in rows for value in (x, y)]


def to_message(shape: Any, y_up: bool = True) -> Geometry:
    """Convert a GeoJSON object, or anything with `__geo_interface__`. Raise TypeError or ValueError.

    The polygons of all its features are the parts of one geometry. Points and open lines are left out.
    """
    mapping, passed_over = getattr(shape, "__geo_interface__", shape), set[str]()
    message = Geometry(y_up=y_up)
    for polygon in _polygons(mapping, passed_over, 0):
        rings = message.polygons.add().rings
        for ring in polygon:
            rings.add(xy=flat(ring))
    if not message.polygons:
        raise ValueError(f"a {min(passed_over)} encloses no area" if passed_over else "it is empty")
    inner = mapping["geometry"] if mapping["type"] == "Feature" else mapping
    message.multi = len(message.polygons) > 1 or inner["type"] == "MultiPolygon"
    return message


def _polygons(shape: Any, passed_over: set[str], depth: int) -> Iterator[Any]:
    if not isinstance(shape, Mapping) or depth > MAX_DEPTH:
        raise TypeError("it is not a GeoJSON object")
    match shape.get("type"):
        case "Polygon":
            yield _member(shape, "coordinates")
        case "MultiPolygon":
            yield from _member(shape, "coordinates")
        case "Feature" if shape.get("geometry") is None:
            passed_over.add("Feature without a geometry")
        case "Feature":
            yield from _polygons(shape["geometry"], passed_over, depth + 1)
        case "FeatureCollection" | "GeometryCollection" as kind:
            for inner in _member(shape, "features" if kind == "FeatureCollection" else "geometries"):
                yield from _polygons(inner, passed_over, depth + 1)
        case "LineString" | "LinearRing" if _is_closed(line := _member(shape, "coordinates")):
            yield [line]
        case "Point" | "MultiPoint" | "LineString" | "LinearRing" | "MultiLineString" as kind:
            passed_over.add(kind)
        case kind:
            raise ValueError(f"GeoJSON has no type {str(kind)[:40]!r}")


def _member(shape: Mapping[str, Any], name: str) -> Any:
    if shape.get(name) is None:
        raise ValueError(f"a {shape['type']} needs `{name}`")
    return shape[name]


def _is_closed(line: Any) -> bool:
    return len(line) > 3 and tuple(line[0]) == tuple(line[-1])


def is_planar(crs: Any) -> bool:
    """Say whether a GeoJSON object's `crs` names other coordinates than longitude and latitude."""
    name = str(crs.get("properties") if isinstance(crs, Mapping) else crs or "")
    digits = "".join(letter if letter.isdigit() else " " for letter in name).split()
    # EPSG's geographic systems are numbered from 4000 to 4999, but for these newer ones.
    code = int(digits[-1][:9]) if digits else 0
    return bool(crs) and "CRS8" not in name.upper() and code // 1000 != 4 and code not in (6318, 6668, 7844)


def from_message(message: Geometry) -> dict[str, Any]:
    """Return a geometry as a GeoJSON Polygon or MultiPolygon."""
    polygons = [
        [list(map(list, zip(ring.xy[0::2], ring.xy[1::2], strict=True))) for ring in polygon.rings]
        for polygon in message.polygons
    ]
    if message.multi or len(polygons) != 1:
        return {"type": "MultiPolygon", "coordinates": polygons}
    return {"type": "Polygon", "coordinates": polygons[0]}
