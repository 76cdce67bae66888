"""The calls that describe a query: Search, Compare and Inspect; and FindDuplicates."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from shapeseek.errors import ShapeseekError
from shapeseek.errors.cancellation import checkpoint
from shapeseek.images.figure import figure_of_image, warm_up
from shapeseek.server.api import replies, requests
from shapeseek.server.api.search_processes import SearchProcesses
from shapeseek.server.search.searcher import Searcher
from shapeseek.server.transport.faults import faults_as_internal
from shapeseek.server.views import Views
from shapeseek.shapes.cores import usable_cores
from shapeseek.shapes.distances.alignment import COPY_SCORE
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables.collections import all_collections
from shapeseek.v1 import shapeseek_pb2 as api

# More at once would only fight over the GIL, so the others wait their turn; but for no longer than this,
# lest a few slow searches hold up the rest.
SEARCHES_A_CORE = 2
TURN_SECONDS = 0.1


class SearchCalls:
    """Answers the API's calls that match shapes, by handing them to a `Searcher`."""

    def __init__(
        self, catalog: Callable[[], Catalog], views: Callable[[], Views], is_sharded: bool, processes: int
    ) -> None:
        self._catalog, self._views, self._is_sharded = catalog, views, is_sharded
        self._searcher = Searcher(catalog, views)
        self._limits = threading.Semaphore(SEARCHES_A_CORE * usable_cores())
        self._processes = SearchProcesses(catalog().reference, processes - 1) if processes > 1 else None
        warm_up()

    def warm_up(self) -> None:
        """Load the kernels, the fonts and every collection, so that the first query waits for none."""
        from shapeseek.server.search.warm_up import warm_up_searches  # FAISS is slow to import.

        figure_of_image(b'<svg viewBox="0 0 9 9"><path d="M1 1H8V8Z"/></svg>')
        with self._catalog().reading() as connection:
            collections = all_collections(connection)
        for collection in collections:
            self._views().snapshots.current(collection.name)
        warm_up_searches()
        if router := self._views().router:
            router.wait_until_loaded()

    def search(self, request: api.SearchRequest) -> api.SearchResponse:
        """Answer one search, when its turn comes."""
        # A search that waits for workers leaves the GIL alone.
        has_turn = not self._is_sharded and self._limits.acquire(timeout=TURN_SECONDS)
        try:
            checkpoint()
            return self._processes.search(request, self._search) if self._processes else self._search(request)
        finally:
            if has_turn:
                self._limits.release()

    def _search(self, request: api.SearchRequest) -> api.SearchResponse:
        started = time.perf_counter()
        query, options = requests.query(request.query), requests.options(request)
        reply = replies.search(self._searcher.search(query, options, request.collection, request.filter))
        reply.timings.total_ms = 1000 * (time.perf_counter() - started)
        return reply

    def search_stream(self, stream: Iterable[api.SearchStreamRequest]) -> Iterator[api.SearchStreamResponse]:
        """Answer each search of a stream with its result or its error."""
        for request in stream:
            try:
                with faults_as_internal("A search of a stream"):
                    reply = api.SearchStreamResponse(result=self.search(request.search))
            except ShapeseekError as error:
                checkpoint()  # The end of the whole call is no fault of one search.
                reply = api.SearchStreamResponse(error=replies.error(error))
            yield reply

    def compare(self, request: api.CompareRequest) -> api.CompareResponse:
        """Match two shapes by each distance."""
        first, second = requests.query(request.first), requests.query(request.second)
        found = self._searcher.compare(first, second, requests.limits(request), request.collection)
        matches: dict[str, Any] = {name: replies.match(one) for name, one in found.by_distance.items()}
        return api.CompareResponse(
            verified=replies.match(found.verdict.match),
            **replies.coverage(found.verdict),
            **matches,
            first_signature=found.first_signature,
            second_signature=found.second_signature,
        )

    def inspect(self, request: api.InspectRequest) -> api.InspectResponse:
        """List a shape's outlines and, for an image that was sent, its EOAC."""
        shape = self._searcher.inspect(requests.query(request.query), request.collection)
        real = replies.real_sizes(shape.unit, width=shape.width, height=shape.height)
        reply = api.InspectResponse(width=shape.width, height=shape.height, **real)
        for number in range(len(shape.filled)):
            reply.outlines.append(replies.outline(shape.outline(number), shape.points(number), shape.unit))
        if shape.figure and (eoac := shape.figure.plain_eoac()) is not None:
            reply.eoac.extend(eoac.ravel().tolist())
        return reply

    def find_duplicates(self, request: api.FindDuplicatesRequest) -> api.FindDuplicatesResponse:
        """Group the near copies in a collection."""
        min_score, limits = requests.field(request, "min_score", COPY_SCORE), requests.limits(request)
        groups = self._searcher.duplicates(min_score, limits, request.collection, request.filter)
        return api.FindDuplicatesResponse(groups=map(replies.duplicate_group, groups))
