"""A request's shape, whether it is sent or stored, with one way to ask for its outlines and its EOAC."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import checkpoint, holding
from shapeseek.errors.limits import MAX_STROKES, refuse_above
from shapeseek.images.figure import Figure, figure_of_image, figure_of_polygon, figure_of_strokes
from shapeseek.images.open_lines import line_in
from shapeseek.server.requests import invalid, read_as
from shapeseek.shapes.arrays import Bytes, Points
from shapeseek.shapes.cores import usable_cores
from shapeseek.shapes.description import Outline
from shapeseek.shapes.pieces import checked_piece, longest_stretch
from shapeseek.store import images
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import checked_name, find_collection
from shapeseek.v1 import shapeseek_pb2 as api

# More images at once would be no quicker, and each may take half a gigabyte.
_decoding = threading.Semaphore(usable_cores() + 1)


@dataclass(frozen=True)
class Shape:
    width: float
    height: float
    filled: list[bool]
    """For each outline, whether it is what a drawing encloses."""
    pages: list[int]
    described: Callable[[int], Outline]
    first_eoac: Callable[[], Bytes | None]
    figure: Figure | None = None

    @property
    def on_first_page(self) -> int:
        return self.pages.count(self.pages[0]) if self.pages else 0

    @property
    def has_two_readings(self) -> bool:
        """Outline 0 is a thin shape, and outline 1 what it encloses."""
        return self.filled[:2] == [False, True]

    def points(self, number: int) -> Points:
        return self.figure.boundaries[number].points if self.figure else self.described(number).points()

    def outline(self, number: int) -> Outline:
        if not self.filled:
            raise ShapeseekError(
                Reason.NO_SHAPE_FOUND,
                "No shape found: nothing stands out from the ground. Mark a region, or use `edges` mode.",
            )
        if not 0 <= number < len(self.filled):
            raise invalid(
                f"There is no outline {number}: the query's are numbered 0 to {len(self.filled) - 1}."
            )
        return self.described(number)

    def eoac(self) -> Bytes:
        if (eoac := self.first_eoac()) is None:
            raise invalid("`edges` mode needs a picture, and this query is only an outline.")
        if not eoac.any():
            raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the image is blank, with no edges.")
        return eoac


@contextmanager
def _turn_to_decode() -> Iterator[None]:
    with holding(_decoding):
        checkpoint()
        yield


def shape_of(
    query: api.Query,
    collection: str,
    catalog: Callable[[], Catalog],
    outlined: bool = True,
    most: int | None = None,
) -> Shape:
    """Of a stored image, only the first `most` outlines are read."""
    box = query.region
    region = (box.x, box.y, box.width, box.height) if query.HasField("region") else None
    form = query.WhichOneof("shape")
    if region and form != "image":
        raise invalid("A region marks part of an image that is sent with the query.")
    match form:
        case "id":
            return _stored(query.id, collection, catalog(), most)
        case "image":
            with _turn_to_decode():
                figure = figure_of_image(query.image, read_as(query.read_as), region, outlined)
        case "polygon":
            figure = figure_of_polygon(query.polygon.xy)
        case "strokes":
            refuse_above(len(query.strokes.strokes), MAX_STROKES, "strokes")
            figure = figure_of_strokes([stroke.xy for stroke in query.strokes.strokes])
        case _:
            raise invalid("A query needs an image, a polygon, strokes or a stored id.")
    return Shape(
        figure.width,
        figure.height,
        [boundary.filled for boundary in figure.boundaries],
        figure.pages or [0] * len(figure.boundaries),
        figure.outline,
        figure.first_eoac,
        figure,
    )


def piece_of(query: api.Query, collection: str, catalog: Callable[[], Catalog]) -> Points:
    """The open line that `part` mode looks for."""
    if query.HasField("region"):
        whole, box = copy(query), query.region
        whole.ClearField("region")
        shape = shape_of(whole, collection, catalog)
        shape.outline(0)  # Raises if there is none.
        curves = [shape.points(number) for number in range(shape.on_first_page)]
        return longest_stretch(curves, (box.x, box.y, box.width, box.height))[1]
    match query.WhichOneof("shape"):
        case "image":
            with _turn_to_decode():
                return line_in(query.image)
        case "polygon":
            return checked_piece(query.polygon.xy)
        case "strokes" if len(query.strokes.strokes) == 1:
            return checked_piece(query.strokes.strokes[0].xy)
    raise invalid("`part` mode needs one stroke, or a region round a stretch of the shape's outline.")


def _stored(image_id: str, collection: str, catalog: Catalog, most: int | None) -> Shape:
    with catalog.reading() as connection:
        image = images.find_image(
            connection, find_collection(connection, checked_name(collection)).key, image_id
        )
        outlines, eoac = (
            images.outlines_of(connection, image.key, most),
            next(iter(images.eoacs_of(connection, image.key).values()), None),
        )
    return Shape(
        image.width,
        image.height,
        [outline.filled for outline in outlines],
        [outline.page for outline in outlines],
        outlines.__getitem__,
        lambda: eoac,
    )
