"""Turn the messages of a request into the engine's plain values."""

import math
from typing import Any

from shapeseek.errors.arguments import invalid
from shapeseek.errors.limits import MAX_HITS, MAX_STROKES, refuse_above
from shapeseek.server.api.choices import MODE_NAMES, RANKING_NAMES
from shapeseek.server.api.geometries import geometry_of, stated_unit
from shapeseek.server.search.query import DEFAULT_HITS, Options, Query
from shapeseek.shapes.descriptors.description import ReadAs
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.v1 import shapeseek_pb2 as api

_READ_AS = {
    api.READ_AS_UNSPECIFIED: ReadAs.AUTO,
    api.READ_AS_LABELS: ReadAs.LABELS,
    api.READ_AS_PICTURE: ReadAs.PICTURE,
}


def field(message: Any, name: str, default: Any = None) -> Any:
    """Return a field of a message, or the default if the field is not set."""
    return getattr(message, name) if message.HasField(name) else default


def query(message: api.Query) -> Query:
    """Return the query that a message holds."""
    polygon, strokes, box = (field(message, name) for name in ("polygon", "strokes", "region"))
    refuse_above(len(strokes.strokes) if strokes else 0, MAX_STROKES, "strokes")
    geometry = geometry_of(message)
    return Query(
        None if geometry else field(message, "image"),
        None if geometry else polygon and polygon.xy,
        strokes and [stroke.xy for stroke in strokes.strokes],
        field(message, "id"),
        message.outline,
        box and (box.x, box.y, box.width, box.height),
        read_as(message.read_as),
        id_collection=message.id_collection,
        geometry=geometry,
        unit=stated_unit(message),
        may_be_either=not message.unit,
    )


def options(request: api.SearchRequest) -> Options:
    """Return the options of a search, with the defaults for those that are not set."""
    is_range = request.HasField("max_distance") or request.HasField("min_score")
    has_areas = request.HasField("min_area") or request.HasField("max_area")
    return Options(
        k=field(request, "k", MAX_HITS - request.offset if is_range else DEFAULT_HITS),
        mode=MODE_NAMES.get(request.mode) or str(request.mode),
        ranking=RANKING_NAMES.get(request.ranking, str(request.ranking)) if request.ranking else None,
        exact=request.exact,
        effort=field(request, "effort", 1),
        max_distance=field(request, "max_distance", math.inf),
        min_score=request.min_score,
        is_range=is_range,
        each_outline=request.each_outline,
        areas=(request.min_area, field(request, "max_area", math.inf)) if has_areas else None,
        limits=limits(request),
        size_tolerance=field(request, "size_tolerance"),
        exclude_query=request.exclude_query,
        offset=request.offset,
    )


def limits(request: api.SearchRequest | api.CompareRequest | api.FindDuplicatesRequest) -> AlignmentLimits:
    """Return a request's limits on mirroring and rotation."""
    return AlignmentLimits(not request.no_mirror, field(request, "max_rotation", 180))


def read_as(value: "api.ReadAs.ValueType") -> ReadAs:
    """Return what an image's values are said to be, or raise an error if the value is unknown."""
    if value not in _READ_AS:
        raise invalid(f"This server has no read_as {value}.")
    return _READ_AS[value]
