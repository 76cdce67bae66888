"""Find a query's outlines and its EOAC, in the same way whether the query is sent or stored."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.cancellation import checkpoint, holding
from shapeseek.images.clutter import is_cluttered
from shapeseek.images.figure import (
    Figure,
    figure_of_geometry,
    figure_of_pages,
    figure_of_polygon,
    figure_of_strokes,
)
from shapeseek.images.formats.decoding import decode
from shapeseek.images.picture import Picture
from shapeseek.images.scene import Scene
from shapeseek.images.sketches.strokes import checked_strokes
from shapeseek.server.search.query import Query
from shapeseek.shapes.arrays import Bytes, Points
from shapeseek.shapes.containment.hypotheses import FULL_RADIUS
from shapeseek.shapes.cores import usable_cores
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.descriptors.figures import MAX_FIGURE_OUTLINES
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.lengths import Unit, unit_of
from shapeseek.shapes.verification.verdicts import TracedFigure
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables import images
from shapeseek.store.tables.collections import checked_name, find_collection
from shapeseek.store.tables.scenes import scenes_of

# More images at once would be no quicker, and each may take half a gigabyte.
_decoding = threading.Semaphore(usable_cores() + 1)


@contextmanager
def decoding_slot() -> Iterator[None]:
    """Wait until this thread may decode an image, and hold that right during the block."""
    with holding(_decoding):
        checkpoint()
        yield


@dataclass(frozen=True)
class Shape:
    """The outlines and the EOAC of a query. Each is described only when it is asked for."""

    width: float
    height: float
    filled: list[bool]
    """For each outline, whether it is the area that a line drawing encloses."""
    pages: list[int]
    """For each outline, its page."""
    described: Callable[[int], Outline]
    first_eoac: Callable[[], Bytes | None]
    resolution: float
    unit: Unit
    figure: Figure | None = None
    """The traced figure, unless the query is a stored image."""
    key: int | None = None
    """The key of a stored image."""

    @property
    def on_first_page(self) -> int:
        """The number of outlines on the first page that has any."""
        return self.pages.count(self.pages[0]) if self.pages else 0

    @property
    def has_two_readings(self) -> bool:
        """Whether outline 0 is a drawn line, and outline 1 the area that it encloses."""
        return self.filled[:2] == [False, True]

    def traced_figure(self) -> TracedFigure:
        """Return the outlines of the first page as one figure, or raise an error if there are none."""
        return self._traced_figure

    @cached_property
    def _traced_figure(self) -> TracedFigure:
        numbers = range(min(self.on_first_page or 1, MAX_FIGURE_OUTLINES))
        outlines = {number: self.outline(number) for number in numbers}
        drawn = self.figure.boundaries[0].drawn if self.figure else ()
        return TracedFigure(outlines, self.resolution, drawn)

    def points(self, number: int) -> Points:
        """Return an outline as an (n, 2) float64 array of x and y, in the image's pixels."""
        return self.figure.boundaries[number].points if self.figure else self.described(number).points()

    def outline(self, number: int) -> Outline:
        """Return an outline's descriptors, or raise an error if there is no such outline."""
        if not self.filled:
            raise ShapeseekError(
                Reason.NO_SHAPE_FOUND,
                "No shape found: nothing stands out from the background. Mark a region, or use `edges` mode.",
            )
        if not 0 <= number < len(self.filled):
            raise invalid(
                f"There is no outline {number}: the query's are numbered 0 to {len(self.filled) - 1}."
            )
        return self.described(number)


@dataclass
class Describer:
    """A query and the means to load it. The modes that are given one share a single decoding."""

    query: Query
    collection: str = ""
    """The collection that is searched."""
    catalog: Callable[[], Catalog] | None = None
    """What opens the store. Only a query by id needs it."""
    max_outlines: int | None = None
    """How many of a stored image's outlines to read. None means all."""
    _outlined: Shape | None = field(default=None, init=False)
    _decoded: tuple[list[Picture], Iterator[Picture]] | None = field(default=None, init=False)

    @property
    def query_collection(self) -> str:
        """The name of the collection that holds a stored query."""
        return checked_name(self.query.id_collection or self.collection)

    @property
    def own_id(self) -> str | None:
        """The query's id, if the query is itself among the images that are searched."""
        return self.query.id if self.query_collection == checked_name(self.collection) else None

    def with_shape(self, shape: Shape) -> "Describer":
        """Return a describer of the same query that takes it to have another shape."""
        other = Describer(self.query, self.collection, self.catalog, self.max_outlines)
        other._outlined = shape
        return other

    def shape(self, outlined: bool = True) -> Shape:
        """Load the query. A caller that needs no outlines can save the time that tracing them takes."""
        if outlined and not self._outlined:
            self._outlined = self._load(outlined)
        return self._outlined or self._untraced

    @cached_property
    def _untraced(self) -> Shape:
        return self._load(outlined=False)

    @cached_property
    def clutter(self) -> Scene | None:
        """The query, if it is one cluttered picture. Tracing that is slow, and seldom of use."""
        if self._outlined or self.query.image is None or self.query.region:
            return None
        with decoding_slot():
            pages = decode(self.query.image, self.query.read_as)
            self._decoded = list(islice(pages, 2)), pages
        if len(first := self._decoded[0]) != 1 or not is_cluttered(first[0]):
            return None
        figure = self._untraced.figure
        return Scene.of(first[0], figure.previews[0]) if figure else None

    def _pages(self, image: bytes) -> Iterator[Picture]:
        """Decode only what `clutter` has not. It is the traced shape alone that reads past the first page."""
        return (
            chain(*self._decoded) if self._decoded else decode(image, self.query.read_as, self.query.region)
        )

    def sketch(self) -> Sketch:
        """Read the query as lines. Strokes are those already, and need no outlines."""
        query = self.query
        if query.strokes is not None and not (query.region or query.id_collection):
            return Sketch.of(checked_strokes(query.strokes), are_outlines=False)
        return self.shape().traced_figure().sketch

    def scenes(self) -> dict[int, Scene]:
        """Return the query's pages as pictures to look in. One that has only outlines is drawn from them."""
        if self.clutter:
            return {0: self.clutter}
        shape = self.shape()
        if shape.filled and shape.pages[0] not in self._pictures and shape.outline(0).label is None:
            return {shape.pages[0]: drawn_scene(shape.traced_figure()), **self._pictures}
        return self._pictures

    @cached_property
    def _pictures(self) -> dict[int, Scene]:
        if figure := (shape := self.shape()).figure:
            return figure.scenes
        if not (self.catalog and shape.key):
            return {}
        with self.catalog().reading() as connection:
            stored = scenes_of(connection, [shape.key])[shape.key]
        return {page: Scene.decoded(scene) for page, scene in stored.items()}

    def has_scene(self) -> bool:
        """Say whether the query is or has a page or a photograph, and is not only a plain graphic."""
        return bool(self.clutter) or not all(scene.is_plain for scene in self._pictures.values())

    def _load(self, outlined: bool) -> Shape:
        query = self.query
        if query.id_collection and query.id is None:
            raise invalid("id_collection says where a stored id is, and this query has no id.")
        if query.image is not None:
            with decoding_slot():
                figure = figure_of_pages(self._pages(query.image), query.region, outlined)
        elif query.region:
            raise invalid("A region marks part of an image that is sent with the query.")
        elif query.id is not None and self.catalog:
            return self._load_stored(self.catalog(), query.id)
        elif query.polygon is not None:
            figure = figure_of_polygon(query.polygon)
        elif query.geometry:
            figure = figure_of_geometry(query.geometry)
        elif query.strokes is not None:
            figure = figure_of_strokes(query.strokes)
        else:
            raise invalid("A query needs an image, a polygon, strokes or a stored id.")
        filled = [boundary.filled for boundary in figure.boundaries]
        pages = figure.pages or [0] * len(filled)
        return Shape(
            figure.width,
            figure.height,
            filled,
            pages,
            figure.outline,
            figure.first_eoac,
            figure.resolution,
            unit_of(query.unit or figure.unit, figure.resolution if query.strokes is None else None),
            figure,
        )

    def _load_stored(self, catalog: Catalog, image_id: str) -> Shape:
        with catalog.reading() as connection:
            collection = find_collection(connection, self.query_collection)
            image = images.find_image(connection, collection.key, image_id)
            outlines = images.outlines_of(connection, image.key, self.max_outlines)
            eoac = next(iter(images.eoacs_of(connection, image.key).values()), None)
        filled, pages = [one.filled for one in outlines], [one.page for one in outlines]
        unit = unit_of(self.query.unit, None) if self.query.unit else image.unit
        return Shape(
            image.width,
            image.height,
            filled,
            pages,
            outlines.__getitem__,
            lambda: eoac,
            image.resolution,
            unit,
            key=image.key,
        )


def drawn_scene(figure: TracedFigure, radius: float = 0) -> Scene:
    """Draw a figure as finely as it was traced, or only as finely as a shape of some radius in it needs."""
    curves = [figure.outlines[number].points() for number in figure.readings[0]]
    return Scene.drawn(curves, max(figure.resolution, radius / FULL_RADIUS))
