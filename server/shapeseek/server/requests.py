"""Check requests, and turn them into the core's terms."""

import json
import math
import re

import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_HITS, MAX_ID_BYTES, MAX_IMAGE_BYTES, MAX_METADATA_BYTES, refuse_above
from shapeseek.server.modes import Options
from shapeseek.shapes.description import POLYGON_TYPE, ReadAs
from shapeseek.shapes.matching import Ranking
from shapeseek.shapes.outline import checked_polygon
from shapeseek.store.writes import Action, Write
from shapeseek.v1 import metadata
from shapeseek.v1 import shapeseek_pb2 as api

DEFAULT_HITS = 10
_RANKINGS = {
    api.RANKING_UNSPECIFIED: Ranking.MEDIAN,
    api.RANKING_MEDIAN: Ranking.MEDIAN,
    api.RANKING_EUCLIDEAN: Ranking.EUCLIDEAN,
}
_READINGS = {
    api.READ_AS_UNSPECIFIED: ReadAs.AUTO,
    api.READ_AS_LABELS: ReadAs.LABELS,
    api.READ_AS_PICTURE: ReadAs.PICTURE,
}


def invalid(message: str) -> ShapeseekError:
    return ShapeseekError(Reason.INVALID_ARGUMENT, message)


def search_options(request: api.SearchRequest) -> Options:
    is_range = request.HasField("max_distance") or request.HasField("min_score")
    k = request.k if request.HasField("k") else MAX_HITS if is_range else DEFAULT_HITS
    if not 1 <= k <= MAX_HITS:
        raise invalid(f"k must be from 1 to {MAX_HITS:,}, and is {'negative: ' if k < 0 else ''}{k}.")
    max_distance = request.max_distance if request.HasField("max_distance") else math.inf
    if not max_distance >= 0:
        raise invalid(f"max_distance must be 0 or more, and is {max_distance}.")
    if not 0 <= request.min_score <= 1:
        raise invalid(f"min_score must be from 0 to 1, and is {request.min_score}.")
    if request.mode not in api.Mode.values():
        raise invalid(f"This server has no mode {request.mode}.")
    if request.ranking not in _RANKINGS:
        raise invalid(f"This server has no ranking {request.ranking}.")
    areas = None
    if request.HasField("min_area") or request.HasField("max_area"):
        areas = request.min_area, request.max_area if request.HasField("max_area") else math.inf
        if not 0 <= areas[0] <= areas[1]:
            raise invalid(f"min_area must be from 0 to max_area; they are {areas[0]:g} and {areas[1]:g}.")
    if request.mode == api.MODE_EDGES and asks_for_outlines(request):
        raise invalid("`edges` mode has no outlines to choose, list or limit by area.")
    ranking = _RANKINGS[request.ranking]
    return Options(
        k, ranking, request.exact, max_distance, request.min_score, is_range, request.each_outline, areas
    )


def asks_for_outlines(request: api.SearchRequest) -> bool:
    return (
        bool(request.each_outline or request.query.outline)
        or request.HasField("min_area")
        or request.HasField("max_area")
    )


def read_as(value: "api.ReadAs.ValueType") -> ReadAs:
    if value not in _READINGS:
        raise invalid(f"This server has no read_as {value}.")
    return _READINGS[value]


def upsert_write(collection: str, item: api.Item) -> Write:
    """A bad item becomes a write that has failed, so that the rest of its batch goes on."""
    try:
        _check_id(item.id)
        details = _metadata_text(item)
        if item.HasField("polygon"):
            polygon = np.asarray(checked_polygon(item.polygon.xy), POLYGON_TYPE).tobytes()
            return Write(collection, Action.UPSERT, item.id, details, polygon=polygon)
        if not item.HasField("image"):
            raise invalid("An item needs an image or a polygon.")
        refuse_above(len(picture := item.image), MAX_IMAGE_BYTES, "bytes in an image")
        return Write(
            collection, Action.UPSERT, item.id, details, picture=picture, read_as=read_as(item.read_as)
        )
    except ShapeseekError as error:
        return Write(collection, Action.UPSERT, item.id[:MAX_ID_BYTES], refusal=error)


def delete_write(collection: str, image_id: str) -> Write:
    try:
        _check_id(image_id)
        return Write(collection, Action.DELETE, image_id)
    except ShapeseekError as error:
        return Write(collection, Action.DELETE, image_id[:MAX_ID_BYTES], refusal=error)


def _check_id(image_id: str) -> None:
    refuse_above(len(image_id.encode()), MAX_ID_BYTES, "bytes in an id")
    if not image_id or re.search(r"[\x00-\x1f\x7f-\x9f]", image_id):
        raise invalid("An id must not be empty, nor hold control characters.")


def _metadata_text(item: api.Item) -> str:
    try:
        text = json.dumps(
            metadata.from_messages(item.metadata), ensure_ascii=False, allow_nan=False, separators=(",", ":")
        )
    except ValueError as error:
        raise invalid(f"The metadata cannot be stored: {error}.") from error
    refuse_above(len(text.encode()), MAX_METADATA_BYTES, "bytes of metadata")
    return text
