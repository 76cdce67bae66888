"""Describe a search's query, and choose the mode that answers it."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from shapeseek.server import pipeline
from shapeseek.server.figure_search import search_figure
from shapeseek.server.modes import EdgesMode, ObjectMode, Options
from shapeseek.server.part_search import search_part
from shapeseek.server.queries import Shape, piece_of, shape_of
from shapeseek.server.requests import RANKINGS_OF, asks_for_outlines
from shapeseek.server.shares import Found
from shapeseek.shapes.figures import MOST_OUTLINES
from shapeseek.store.catalog import Catalog
from shapeseek.store.snapshot import Searchable
from shapeseek.v1 import shapeseek_pb2 as api


class Plan(NamedTuple):
    mode: "api.Mode.ValueType"
    run: Callable[[Searchable], Found]


def plan(request: api.SearchRequest, options: Options, catalog: Callable[[], Catalog]) -> Plan:
    query, mode = request.query, request.mode
    if mode == api.MODE_PART:
        points = piece_of(query, request.collection, catalog)
        return Plan(mode, partial(search_part, points=points, options=options))
    most = max(MOST_OUTLINES, query.outline + 1)
    shape = shape_of(query, request.collection, catalog, outlined=mode != api.MODE_EDGES, most=most)
    mode = mode or _fitting_mode(request, shape, options)
    if mode == api.MODE_EDGES:
        return Plan(mode, partial(pipeline.search, mode=EdgesMode(shape.eoac(), options), options=options))
    if mode == api.MODE_FIGURE:
        outlines = [shape.outline(number) for number in range(min(shape.on_first_page or 1, MOST_OUTLINES))]
        return Plan(mode, partial(search_figure, outlines=outlines, options=options))
    numbers = [0, 1] if query.outline == 0 and shape.has_two_readings else [query.outline]
    readings = [ObjectMode(shape.outline(number), options, number) for number in numbers]
    return Plan(mode, partial(_search_readings, readings, options))


def _fitting_mode(request: api.SearchRequest, shape: Shape, options: Options) -> "api.Mode.ValueType":
    if asks_for_outlines(request):
        return api.MODE_OBJECT
    if not shape.filled:
        return api.MODE_EDGES
    several = shape.on_first_page - shape.has_two_readings > 1
    return api.MODE_FIGURE if several and options.ranking in RANKINGS_OF[api.MODE_FIGURE] else api.MODE_OBJECT


def _search_readings(readings: list[ObjectMode], options: Options, searched: Searchable) -> Found:
    """Two for a drawing that may be a line or a shape, the literal reading first."""
    found = pipeline.search(searched, readings[0], options)
    for reading in readings[1:]:
        found = pipeline.merged(found, pipeline.search(searched, reading, options), options)
    return found
