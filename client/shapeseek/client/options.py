"""The types of the options, with which a type checker finds a misspelt name or value."""

from collections.abc import Iterable, Sequence
from typing import Any, Literal, TypedDict

from shapeseek.client.filters import FilterLike

Mode = Literal["auto", "object", "figure", "part", "scene", "sketch", "edges"]
Ranking = Literal["verified", "median", "euclidean", "elastic", "context"]
ReadAs = Literal["auto", "labels", "picture"]

PolygonLike = Any
"""A sequence of (x, y), an array or a DataFrame, or a list of such rings, with x to the right and y down.
Or a GeoJSON mapping or anything with `__geo_interface__`, with y up."""


class QueryOptions(TypedDict, total=False):
    """The fields of a `Query` other than its image, as keyword arguments."""

    polygon: PolygonLike
    id: str | None
    strokes: Iterable[PolygonLike] | None
    outline: int
    region: Sequence[float] | None
    read_as: ReadAs
    id_collection: str | None
    unit: str | None


class SearchOptions(TypedDict, total=False):
    """The keyword arguments of `Client.search` that are not part of the query."""

    k: int | None
    offset: int
    mode: Mode
    ranking: Ranking | None
    exact: bool
    effort: float | None
    max_distance: float | None
    min_score: float | None
    each_outline: bool
    min_area: float | None
    max_area: float | None
    size_tolerance: float | None
    filter: FilterLike
    mirror: bool
    max_rotation: float | None
    exclude_query: bool
