"""The calls that describe a query: Search, Compare and Inspect; and FindDuplicates."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator

from shapeseek.errors import ShapeseekError
from shapeseek.errors.cancellation import checkpoint
from shapeseek.images.figure import figure_of_image, warm_up
from shapeseek.server import replies, requests
from shapeseek.server.faults import faults_as_internal
from shapeseek.server.plans import plan
from shapeseek.server.queries import shape_of
from shapeseek.server.rehearsal import rehearse
from shapeseek.server.views import Views
from shapeseek.shapes.cores import usable_cores
from shapeseek.shapes.matching import Ranking, aligned_signature, compare
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import all_collections, checked_name
from shapeseek.store.filter_syntax import parse_filter
from shapeseek.v1 import shapeseek_pb2 as api

# More at once would only fight over the GIL, so the others wait their turn; but for no longer than this,
# lest a few slow searches hold up the rest.
SEARCHES_A_CORE = 2
TURN_SECONDS = 0.1


class SearchCalls:
    def __init__(self, catalog: Callable[[], Catalog], views: Callable[[], Views], is_sharded: bool) -> None:
        # Opened on demand: comparing or inspecting files needs no store.
        self._catalog, self._views, self._is_sharded = catalog, views, is_sharded
        self._sample = warm_up()
        self._turns = threading.Semaphore(SEARCHES_A_CORE * usable_cores())

    def warm_up(self) -> None:
        """Load the kernels, the fonts and every collection, so that the first query waits for none."""
        figure_of_image(b'<svg viewBox="0 0 9 9"><path d="M1 1H8V8Z"/></svg>')
        with self._catalog().reading() as connection:
            collections = all_collections(connection)
        for collection in collections:
            self._views().snapshots.current(collection.name)
        rehearse(self._sample)
        if fleet := self._views().fleet:
            fleet.wait_until_loaded()

    def search(self, request: api.SearchRequest) -> api.SearchResponse:
        # A search that waits for workers leaves the GIL alone.
        has_turn = not self._is_sharded and self._turns.acquire(timeout=TURN_SECONDS)
        try:
            checkpoint()
            return self._search(request)
        finally:
            if has_turn:
                self._turns.release()

    def _search(self, request: api.SearchRequest) -> api.SearchResponse:
        started = time.perf_counter()
        options = requests.search_options(request)
        condition = parse_filter(request.filter)
        mode, run = plan(request, options, self._catalog)
        described = time.perf_counter()
        found = self._views().search(checked_name(request.collection), condition, run)
        counts = found.candidates
        return api.SearchResponse(
            hits=map(replies.hit, found.hits),
            mode=mode,
            exact=counts.exact,
            truncated=found.truncated,
            candidates=api.Candidates(
                wavelet=counts.wavelet,
                eoac=counts.eoac,
                scanned=counts.scanned,
                stored=counts.stored,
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
        outlines, turns = [], requests.turns(request)
        for name, query in (("First", request.first), ("Second", request.second)):
            try:
                outlines.append(shape_of(query, request.collection, self._catalog).outline(query.outline))
            except ShapeseekError as error:
                raise ShapeseekError(error.reason, f"{name} shape: {error}") from error
        first, second = outlines
        median = compare(first, second, Ranking.MEDIAN, turns)
        return api.CompareResponse(
            median=replies.match(median),
            euclidean=replies.match(compare(first, second, Ranking.EUCLIDEAN, turns)),
            elastic=replies.match(compare(first, second, Ranking.ELASTIC, turns)),
            first_signature=aligned_signature(first, second, median).tobytes(),
            second_signature=second.signature.tobytes(),
        )

    def inspect(self, request: api.InspectRequest) -> api.InspectResponse:
        shape = shape_of(request.query, request.collection, self._catalog)
        reply = api.InspectResponse(width=shape.width, height=shape.height)
        for number in range(len(shape.filled)):
            reply.outlines.append(replies.outline(shape.outline(number), shape.points(number)))
        if shape.figure and (eoac := shape.figure.plain_eoac()) is not None:
            reply.eoac.extend(eoac.ravel().tolist())
        return reply

    def find_duplicates(self, request: api.FindDuplicatesRequest) -> api.FindDuplicatesResponse:
        from shapeseek.server.duplicates import DUPLICATE_SCORE, duplicate_groups  # FAISS is slow to import.

        requests.check_score(
            min_score := request.min_score if request.HasField("min_score") else DUPLICATE_SCORE
        )
        condition, turns = parse_filter(request.filter), requests.turns(request)
        snapshot = self._views().whole(checked_name(request.collection), condition)
        return api.FindDuplicatesResponse(
            groups=(
                api.DuplicateGroup(ids=(one.id for one in group), scores=(one.score for one in group))
                for group in duplicate_groups(snapshot, min_score, turns)
            )
        )
