"""What a program passes to the client, and the messages that it becomes."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from shapeseek.client.errors import InvalidInputError, ShapeseekError
from shapeseek.client.pictures import ImageLike, image_bytes
from shapeseek.v1 import metadata
from shapeseek.v1 import shapeseek_pb2 as api

PolygonLike = Any
"""A sequence of (x, y), or an (n, 2) array. x runs to the right and y down."""

MODES = {"auto": api.MODE_UNSPECIFIED, "object": api.MODE_OBJECT}
RANKINGS = {"median": api.RANKING_MEDIAN, "euclidean": api.RANKING_EUCLIDEAN}


@dataclass(frozen=True)
class Item:
    """Something to store: an image or a polygon."""

    id: str
    image: ImageLike = None
    polygon: PolygonLike = None
    metadata: Mapping[str, Any] | None = None

    def message(self) -> api.Item:
        shape = _shape(image=self.image, polygon=self.polygon)
        with _refusing("The metadata"):
            fields = metadata.to_messages(self.metadata or {})
        with _refusing("The id"):
            return api.Item(id=self.id, metadata=fields, **shape)


@dataclass(frozen=True)
class Query:
    """A shape: an image, a polygon or a stored id. `outline` is a number as `inspect` lists them."""

    image: ImageLike = None
    polygon: PolygonLike = None
    id: str | None = None
    outline: int = 0

    def message(self) -> api.Query:
        shape = _shape(image=self.image, polygon=self.polygon, id=self.id)
        with _refusing("The query"):
            return api.Query(outline=self.outline, **shape)


def as_query(shape: Query | ImageLike) -> Query:
    return shape if isinstance(shape, Query) else Query(image=shape)


def search_request(
    collection: str,
    query: Query,
    k: int | None = None,
    mode: str = "auto",
    ranking: str = "median",
    exact: bool = False,
    max_distance: float | None = None,
    min_score: float | None = None,
) -> api.SearchRequest:
    with _refusing("An option"):
        return api.SearchRequest(
            collection=collection,
            query=query.message(),
            k=k,
            mode=_choice("mode", mode, MODES),
            ranking=_choice("ranking", ranking, RANKINGS),
            exact=exact,
            max_distance=max_distance,
            min_score=min_score,
        )


def _choice(option: str, name: str, choices: Mapping[str, Any]) -> Any:
    if name not in choices:
        raise InvalidInputError(
            "INVALID_ARGUMENT", f"{option} must be one of {', '.join(choices)}, not {name!r}."
        )
    return choices[name]


def _shape(**forms: Any) -> dict[str, Any]:
    given = {form: value for form, value in forms.items() if value is not None}
    if len(given) != 1:
        raise InvalidInputError("INVALID_ARGUMENT", f"Give exactly one of: {', '.join(forms)}.")
    if "image" in given:
        return {"image": image_bytes(given["image"])}
    return {"polygon": _polygon(given["polygon"])} if "polygon" in given else given


def _polygon(points: PolygonLike) -> api.Polygon:
    try:
        if getattr(points, "shape", ())[1:] in [(2,), (1, 2)]:  # OpenCV's contours are (n, 1, 2).
            return api.Polygon(xy=points.ravel().tolist())
        return api.Polygon(xy=[coordinate for x, y in points for coordinate in (x, y)])
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            "INVALID_POLYGON", f"The polygon must be (x, y) pairs of numbers: {error}."
        ) from error


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except ShapeseekError:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidInputError("INVALID_ARGUMENT", f"{what} cannot be sent: {error}.") from error
