"""Check queries and their options, and turn them into the core's terms."""

import math

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import LEAST_EFFORT, MAX_HITS, MOST_EFFORT
from shapeseek.server.modes import Options
from shapeseek.shapes.description import ReadAs
from shapeseek.shapes.matching import Ranking, Turns
from shapeseek.v1 import shapeseek_pb2 as api

DEFAULT_HITS = 10
_RANKINGS = {
    api.RANKING_UNSPECIFIED: Ranking.MEDIAN,
    api.RANKING_MEDIAN: Ranking.MEDIAN,
    api.RANKING_EUCLIDEAN: Ranking.EUCLIDEAN,
    api.RANKING_ELASTIC: Ranking.ELASTIC,
    api.RANKING_CONTEXT: Ranking.CONTEXT,
}
RANKINGS_OF = {api.MODE_FIGURE: [Ranking.MEDIAN, Ranking.ELASTIC], api.MODE_PART: [Ranking.MEDIAN]}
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
    check_score(request.min_score)
    if request.mode not in api.Mode.values():
        raise invalid(f"This server has no mode {request.mode}.")
    if request.ranking not in _RANKINGS:
        raise invalid(f"This server has no ranking {request.ranking}.")
    effort = request.effort if request.HasField("effort") else 1
    if not LEAST_EFFORT <= effort <= MOST_EFFORT:
        raise invalid(f"effort must be from {LEAST_EFFORT} to {MOST_EFFORT}, and is {effort:g}.")
    areas = None
    if request.HasField("min_area") or request.HasField("max_area"):
        areas = request.min_area, request.max_area if request.HasField("max_area") else math.inf
        if not 0 <= areas[0] <= areas[1]:
            raise invalid(f"min_area must be from 0 to max_area; they are {areas[0]:g} and {areas[1]:g}.")
    ranking, limits = _RANKINGS[request.ranking], turns(request)
    if request.mode not in (api.MODE_UNSPECIFIED, api.MODE_OBJECT) and asks_for_outlines(request):
        raise invalid("Only `object` mode has outlines to choose, list or limit by area.")
    if ranking not in RANKINGS_OF.get(request.mode, [ranking]):
        raise invalid(f"This mode has no `{ranking}` ranking; `object` mode has them all.")
    return Options(
        k,
        ranking,
        request.exact,
        max_distance,
        request.min_score,
        is_range,
        request.each_outline,
        areas,
        limits.mirror,
        limits.max_rotation,
        effort,
    )


def check_score(min_score: float) -> None:
    if not 0 <= min_score <= 1:
        raise invalid(f"min_score must be from 0 to 1, and is {min_score}.")


def turns(request: api.SearchRequest | api.CompareRequest | api.FindDuplicatesRequest) -> Turns:
    degrees = request.max_rotation if request.HasField("max_rotation") else 180
    if not 0 <= degrees <= 180:
        raise invalid(f"max_rotation must be from 0 to 180 degrees, and is {degrees:g}.")
    return Turns(not request.no_mirror, degrees)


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
