"""The calls that describe a query: Search, Compare and Inspect."""

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property

from shapeseek.errors import ShapeseekError
from shapeseek.images.figure import Figure, figure_of_image, figure_of_polygon, warm_up
from shapeseek.server import pipeline, replies, requests
from shapeseek.shapes.description import Outline
from shapeseek.shapes.matching import Ranking, compare
from shapeseek.store import images
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import all_collections, checked_name, find_collection
from shapeseek.store.snapshot import Snapshots
from shapeseek.v1 import shapeseek_pb2 as api


class SearchCalls:
    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog  # Opened on demand: comparing or inspecting files needs no store.

    def warm_up(self) -> None:
        """Load the kernels and every collection, so that the first query waits for neither."""
        outline = warm_up().outlines[0]
        for ranking in Ranking:
            compare(outline, outline, ranking)
        snapshots = self._snapshots
        with self._catalog().reading() as connection:
            collections = all_collections(connection)
        for collection in collections:
            pipeline.search(snapshots.current(collection.name), outline, pipeline.Options())

    def search(self, request: api.SearchRequest) -> api.SearchResponse:
        started = time.perf_counter()
        options = requests.search_options(request)
        query = self._outline(request.collection, request.query)
        described = time.perf_counter()
        snapshot = self._snapshots.current(checked_name(request.collection))
        found = pipeline.search(snapshot, query, options)
        candidates = found.candidates
        return api.SearchResponse(
            hits=map(replies.hit, found.hits),
            mode=api.MODE_OBJECT,
            exact=candidates.exact,
            truncated=found.truncated,
            candidates=api.Candidates(
                wavelet=candidates.wavelet,
                eoac=candidates.eoac,
                scanned=candidates.scanned,
                stored=snapshot.outline_count,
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
                yield api.SearchStreamResponse(result=self.search(request.search))
            except ShapeseekError as error:
                yield api.SearchStreamResponse(error=replies.error(error))

    def compare(self, request: api.CompareRequest) -> api.CompareResponse:
        outlines = []
        for name, query in (("First", request.first), ("Second", request.second)):
            try:
                outlines.append(self._outline(request.collection, query))
            except ShapeseekError as error:
                raise ShapeseekError(error.reason, f"{name} shape: {error}") from error
        return api.CompareResponse(
            median=replies.match(compare(outlines[0], outlines[1], Ranking.MEDIAN)),
            euclidean=replies.match(compare(outlines[0], outlines[1], Ranking.EUCLIDEAN)),
        )

    def inspect(self, request: api.InspectRequest) -> api.InspectResponse:
        if request.query.HasField("id"):
            image, stored = self._stored(request.collection, request.query.id)
            outlines = [replies.outline(outline, outline.points()) for outline in stored]
            return api.InspectResponse(width=image.width, height=image.height, outlines=outlines)
        figure = _figure(request.query)
        outlines = [
            replies.outline(figure.outline(n), boundary.points)
            for n, boundary in enumerate(figure.boundaries)
        ]
        return api.InspectResponse(width=figure.width, height=figure.height, outlines=outlines)

    def _outline(self, collection: str, query: api.Query) -> Outline:
        if query.HasField("id"):
            _, stored = self._stored(collection, query.id)
            return stored[_outline_number(query, len(stored))]
        figure = _figure(query)
        return figure.outline(_outline_number(query, len(figure.boundaries)))

    def _stored(self, collection: str, image_id: str) -> tuple[images.StoredImage, list[Outline]]:
        with self._catalog().reading() as connection:
            image = images.find_image(
                connection, find_collection(connection, checked_name(collection)).key, image_id
            )
            return image, images.outlines_of(connection, image.key)

    @cached_property
    def _snapshots(self) -> Snapshots:
        return Snapshots(self._catalog())


def _figure(query: api.Query) -> Figure:
    if query.HasField("polygon"):
        return figure_of_polygon(query.polygon.xy)
    if query.HasField("image"):
        return figure_of_image(query.image)
    raise requests.invalid("A query needs an image, a polygon or a stored id.")


def _outline_number(query: api.Query, count: int) -> int:
    if not 0 <= query.outline < count:
        raise requests.invalid(
            f"There is no outline {query.outline}: the query's are numbered 0 to {count - 1}."
        )
    return query.outline
