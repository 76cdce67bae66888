"""The calls that describe a query: Search, Compare and Inspect."""

import time
from collections.abc import Callable, Iterable, Iterator

from shapeseek.errors import ShapeseekError
from shapeseek.errors.cancellation import checkpoint
from shapeseek.images.figure import figure_of_image, warm_up
from shapeseek.server import pipeline, replies, requests
from shapeseek.server.faults import faults_as_internal
from shapeseek.server.modes import EdgesMode, Mode, ObjectMode, Options
from shapeseek.server.queries import Shape, shape_of
from shapeseek.shapes.matching import Ranking, aligned_signature, compare
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import all_collections, checked_name
from shapeseek.store.filter_syntax import parse_filter
from shapeseek.store.snapshot import Snapshots
from shapeseek.v1 import shapeseek_pb2 as api


class SearchCalls:
    def __init__(self, catalog: Callable[[], Catalog], snapshots: Callable[[], Snapshots]) -> None:
        # Opened on demand: comparing or inspecting files needs no store.
        self._catalog, self._snapshots = catalog, snapshots
        self._sample = warm_up()

    def warm_up(self) -> None:
        """Load the kernels, the fonts and every collection, so that the first query waits for none."""
        figure_of_image(b'<svg viewBox="0 0 9 9"><path d="M1 1H8V8Z"/></svg>')
        outline, options = self._sample.outlines[0], Options()
        for ranking in Ranking:
            compare(outline, outline, ranking)
        with self._catalog().reading() as connection:
            collections = all_collections(connection)
        for collection in collections:
            for mode in (ObjectMode(outline, options), EdgesMode(self._sample.eoacs[0], options)):
                pipeline.search(self._snapshots().current(collection.name), mode, options)

    def search(self, request: api.SearchRequest) -> api.SearchResponse:
        started = time.perf_counter()
        options = requests.search_options(request)
        condition = parse_filter(request.filter)
        shape = shape_of(
            request.query, request.collection, self._catalog, outlined=request.mode != api.MODE_EDGES
        )
        mode, *other_readings = _modes(request, shape, options)
        described = time.perf_counter()
        snapshot = self._snapshots().current(checked_name(request.collection)).filtered(condition)
        found = pipeline.search(snapshot, mode, options)
        for reading in other_readings:
            found = pipeline.merged(found, pipeline.search(snapshot, reading, options), options)
        counts = found.candidates
        return api.SearchResponse(
            hits=map(replies.hit, found.hits),
            mode=api.MODE_EDGES if isinstance(mode, EdgesMode) else api.MODE_OBJECT,
            exact=counts.exact,
            truncated=found.truncated,
            candidates=api.Candidates(
                wavelet=counts.wavelet,
                eoac=counts.eoac,
                scanned=counts.scanned,
                stored=snapshot.sizes[mode.kind],
            ),
            timings=api.Timings(
                describe_ms=1000 * (described - started),
                prefilter_ms=1000 * found.prefilter_seconds,
                rank_ms=1000 * found.rank_seconds,
                total_ms=1000 * (time.perf_counter() - started),
            ),
        )

    def search_stream(self, stream: Iterable[api.SearchStreamRequest]) -> Iterator[api.SearchStreamResponse]:
        for request in stream:
            try:
                with faults_as_internal("A search of a stream"):
                    reply = api.SearchStreamResponse(result=self.search(request.search))
            except ShapeseekError as error:
                checkpoint()  # The end of the whole call is no fault of one search.
                reply = api.SearchStreamResponse(error=replies.error(error))
            yield reply

    def compare(self, request: api.CompareRequest) -> api.CompareResponse:
        outlines = []
        for name, query in (("First", request.first), ("Second", request.second)):
            try:
                outlines.append(shape_of(query, request.collection, self._catalog).outline(query.outline))
            except ShapeseekError as error:
                raise ShapeseekError(error.reason, f"{name} shape: {error}") from error
        first, second = outlines
        median = compare(first, second, Ranking.MEDIAN)
        return api.CompareResponse(
            median=replies.match(median),
            euclidean=replies.match(compare(first, second, Ranking.EUCLIDEAN)),
            first_signature=aligned_signature(first, second, median).tobytes(),
            second_signature=second.signature.tobytes(),
        )

    def inspect(self, request: api.InspectRequest) -> api.InspectResponse:
        shape = shape_of(request.query, request.collection, self._catalog)
        reply = api.InspectResponse(width=shape.width, height=shape.height)
        for number in range(len(shape.filled)):
            outline = shape.outline(number)
            reply.outlines.append(
                replies.outline(
                    outline, shape.figure.boundaries[number].points if shape.figure else outline.points()
                )
            )
        if shape.figure and (eoac := shape.figure.plain_eoac()) is not None:
            reply.eoac.extend(eoac.ravel().tolist())
        return reply


def _modes(request: api.SearchRequest, shape: Shape, options: Options) -> list[Mode]:
    """How to search; twice for a drawing that may be a line or a shape, the literal reading first."""
    wants_object = request.mode == api.MODE_OBJECT or requests.asks_for_outlines(request)
    if request.mode == api.MODE_EDGES or not (shape.filled or wants_object):
        return [EdgesMode(shape.eoac(), options)]
    numbers = (
        [0, 1]
        if request.query.outline == 0 and shape.filled[:2] == [False, True]
        else [request.query.outline]
    )
    return [ObjectMode(shape.outline(number), options, number) for number in numbers]
