"""The values that a program passes to the client, and their conversion to messages."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from shapeseek.client.errors import InvalidInputError, ShapeseekError
from shapeseek.client.filters import FilterLike, expression
from shapeseek.client.options import Mode, PolygonLike, Ranking, ReadAs
from shapeseek.client.pictures import ImageLike, image_bytes
from shapeseek.v1 import geometry, metadata
from shapeseek.v1 import shapeseek_pb2 as api

MODES = {"auto": api.MODE_UNSPECIFIED} | {
    name.removeprefix("MODE_").lower(): value for name, value in api.Mode.items() if value
}
READ_AS = {"auto": api.READ_AS_UNSPECIFIED, "labels": api.READ_AS_LABELS, "picture": api.READ_AS_PICTURE}
RANKINGS = {name.removeprefix("RANKING_").lower(): value for name, value in api.Ranking.items() if value}


@dataclass(frozen=True)
class Item:
    """An image or a polygon to store under an id. With `create_only`, it fails if that id is taken."""

    id: str
    image: ImageLike = None
    polygon: PolygonLike = None
    metadata: Mapping[str, Any] | None = None
    read_as: ReadAs = "auto"
    create_only: bool = False
    unit: str | None = None
    """The length of one pixel or step of the coordinates, as in `Query`."""

    def message(self) -> api.Item:
        """Return the item as a message, reading and encoding its image."""
        shape = _shape(image=self.image, polygon=self.polygon)
        with _as_invalid_input("The metadata"):
            fields = metadata.to_messages({} if self.metadata is None else self.metadata)
        with _as_invalid_input("The id"):
            return api.Item(
                id=self.id,
                metadata=fields,
                create_only=self.create_only,
                unit=self.unit or "",
                read_as=choice("read_as", self.read_as, READ_AS),
                **shape,
            )


@dataclass(frozen=True)
class MetadataUpdate:
    """The fields to set on a stored image. None removes a field, and `replace` removes all others."""

    id: str
    metadata: Mapping[str, Any]
    replace: bool = False

    def message(self) -> api.MetadataUpdate:
        """Return the update as a message."""
        with _as_invalid_input("The update"):
            return api.MetadataUpdate(
                id=self.id, metadata=metadata.to_messages(self.metadata), replace=self.replace
            )


@dataclass(frozen=True)
class Query:
    """A shape: an image, a polygon, a stored id, or strokes, each a sequence of (x, y).

    `outline` is a number as `inspect` lists them. For an image, `region` is an (x, y, width, height) around
    the object that is meant, and `read_as` may say that it holds "labels" or is a "picture".
    `id_collection` names the collection that holds `id`, if it is not the client's own.
    """

    image: ImageLike = None
    polygon: PolygonLike = None
    id: str | None = None
    strokes: Iterable[PolygonLike] | None = None
    outline: int = 0
    region: Sequence[float] | None = None
    read_as: ReadAs = "auto"
    id_collection: str | None = None
    unit: str | None = None
    """The length of one pixel or step of the coordinates, such as "mm" or "0.65 um". A polygon may also be in
    "degree", for longitude and latitude, or in "px", for a picture's pixels with y down."""

    def message(self) -> api.Query:
        """Return the query as a message, reading and encoding its image."""
        shape = _shape(image=self.image, polygon=self.polygon, id=self.id, strokes=self.strokes)
        if self.region is not None:
            with _as_invalid_input("The region, which must be x, y, width and height,"):
                x, y, width, height = self.region
                shape["region"] = api.Region(x=x, y=y, width=width, height=height)
        with _as_invalid_input("The query"):
            shape["id_collection"], shape["unit"] = self.id_collection, self.unit
            return api.Query(outline=self.outline, read_as=choice("read_as", self.read_as, READ_AS), **shape)


def as_query(shape: Query | ImageLike) -> Query:
    """Wrap an image in a query. A query is returned as it is."""
    return shape if isinstance(shape, Query) else Query(image=shape)


def search_request(
    collection: str,
    query: Query,
    mode: Mode = "auto",
    ranking: Ranking | None = None,
    filter: FilterLike = None,
    mirror: bool = True,
    **options: Any,
) -> api.SearchRequest:
    """Build the request for a search. The remaining options are fields of the request."""
    with _as_invalid_input("An option"):
        return api.SearchRequest(
            collection=collection,
            query=query.message(),
            mode=choice("mode", mode, MODES),
            ranking=api.RANKING_UNSPECIFIED if ranking is None else choice("ranking", ranking, RANKINGS),
            filter=expression(filter),
            no_mirror=not mirror,
            **options,
        )


def choice(option: str, name: str, choices: Mapping[str, Any]) -> Any:
    """Return the enum value for an option's name, or raise an error that lists the valid names."""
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
    if "strokes" in given:
        return {
            "strokes": api.Strokes(
                strokes=[api.Stroke(xy=_flat(stroke, "Each stroke")) for stroke in given["strokes"]]
            )
        }
    return _polygon(given["polygon"]) if "polygon" in given else given


def _polygon(shape: PolygonLike) -> dict[str, Any]:
    """GeoJSON has y up. Plain sequences have it down, whether they hold one ring or several."""
    y_up = isinstance(shape, Mapping) or hasattr(shape, "__geo_interface__")
    if not y_up and (depth := _depth(shape)) < 3:
        return {"polygon": api.Polygon(xy=_flat(shape, "The polygon"))}
    try:
        mapping = (
            shape if y_up else {"type": "MultiPolygon" if depth > 3 else "Polygon", "coordinates": shape}
        )
        return {"geometry": geometry.to_message(mapping, y_up)}
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidInputError("INVALID_POLYGON", f"The polygon cannot be read: {error}.") from error


def _depth(shape: Any) -> int:
    """Count the levels of nesting above the first number. An OpenCV contour, (n, 1, 2), counts as two."""
    depth = 0
    while isinstance(shape, list | tuple) and shape and depth < 4:
        depth, shape = depth + 1, shape[0]
    return depth + sum(size != 1 for size in getattr(shape, "shape", ()))


def _flat(points: PolygonLike, what: str) -> list[float]:
    try:
        return geometry.flat(points)
    except (TypeError, ValueError) as error:
        raise InvalidInputError(
            "INVALID_POLYGON", f"{what} must be (x, y) pairs of numbers: {error}."
        ) from error


@contextmanager
def _as_invalid_input(what: str) -> Iterator[None]:
    try:
        yield
    except ShapeseekError:
        raise
    except (TypeError, ValueError) as error:
        raise InvalidInputError("INVALID_ARGUMENT", f"{what} cannot be sent: {error}.") from error
