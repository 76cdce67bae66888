"""The engine's entry point: search, compare, inspect and find duplicates."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Protocol, TypeVar

from shapeseek.errors.arguments import check_range, invalid
from shapeseek.errors.limits import MAX_HITS
from shapeseek.server.search import pipeline
from shapeseek.server.search.comparison import Comparison, compare_queries
from shapeseek.server.search.describing import Describer, Shape
from shapeseek.server.search.duplicates import duplicate_groups
from shapeseek.server.search.geometric import search_geometry
from shapeseek.server.search.paging import later_page
from shapeseek.server.search.query import (
    Options,
    Query,
    check_limits,
    is_read_as_lines,
    ranking_for,
    selects_outlines,
)
from shapeseek.server.search.results import Member, SearchResult
from shapeseek.server.search.table import MODES, RANKINGS, STROKES, VERIFIED, load
from shapeseek.shapes.descriptors.figures import MAX_FIGURE_OUTLINES
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.store.catalog import Catalog
from shapeseek.store.filters.conditions import Filter
from shapeseek.store.filters.syntax import parse_filter
from shapeseek.store.index.snapshot import Searchable, Snapshot
from shapeseek.store.tables.collections import checked_name

T = TypeVar("T")


class SnapshotSource(Protocol):
    """What gives a searcher the current snapshot of a collection, less the images that fail a filter."""

    def search(self, collection: str, condition: Filter | None, work: Callable[[Searchable], T]) -> T:
        """Run work on a snapshot whose shards may lie in other processes."""

    def whole(self, collection: str, condition: Filter | None) -> Snapshot:
        """Return a snapshot that lies wholly in this process."""


@dataclass(frozen=True)
class Searcher:
    """Answers queries on a store. Threads may share one.

    The catalog and the snapshots are opened on demand, since comparing or inspecting files needs no store.
    A `filter` is an expression on metadata, such as `year >= 2020`. Bad input raises a `ShapeseekError`.
    """

    catalog: Callable[[], Catalog]
    snapshots: Callable[[], SnapshotSource]

    def search(self, query: Query, options: Options, collection: str = "", filter: str = "") -> SearchResult:
        """Find the stored images that are most like a query."""
        if options.offset:
            return later_page(partial(self.search, query, collection=collection, filter=filter), options)
        mode, condition = MODES[options.mode], parse_filter(filter)
        if selects_outlines(query, options) and not mode.selects_outlines:
            raise invalid("Only `object` mode has outlines to choose, list or limit by area.")
        describer = Describer(query, collection, self.catalog, max(MAX_FIGURE_OUTLINES, query.outline + 1))
        is_default = options.mode == "auto" and not (options.ranking or selects_outlines(query, options))
        k, options = options.k, replace(options, ranking=ranking_for(query, options))
        if options.exclude_query:
            if query.id is None:
                raise invalid("Only a search by id has a stored image to leave out.")
            own_hits = self.inspect(query, collection).filled if options.each_outline else [query.id]
            options = replace(options, k=min(k + len(own_hits), MAX_HITS))
        if is_read_as_lines(query, options):
            found = self._search(condition, describer, options)
        else:
            found = search_geometry(partial(self._search, condition), describer, options, is_default)
        hits = [hit for hit in found.hits if not (options.exclude_query and hit.id == describer.own_id)]
        truncated = found.truncated or (options.is_range and len(hits) > k)
        return replace(found, hits=hits[:k], truncated=truncated)

    def _search(self, condition: Filter | None, describer: Describer, options: Options) -> SearchResult:
        started, mode = time.perf_counter(), MODES[options.mode]
        work: Callable[[Searchable], SearchResult]
        if is_read_as_lines(describer.query, options):
            work = load(STROKES)(describer, options)
        elif options.ranking == VERIFIED and VERIFIED in mode.rankings:
            work = load(RANKINGS[VERIFIED])(describer, options)
        else:
            work = partial(pipeline.search, load(mode)(describer, options))
        seconds = time.perf_counter() - started
        found = self.snapshots().search(checked_name(describer.collection), condition, work)
        return replace(found, describe_seconds=seconds)

    def inspect(self, query: Query, collection: str = "") -> Shape:
        """Find all the outlines of a query, as the indexer would."""
        return Describer(query, collection, self.catalog).shape()

    def compare(
        self, first: Query, second: Query, limits: AlignmentLimits = AlignmentLimits(), collection: str = ""
    ) -> Comparison:
        """Verify one query against another, and match an outline of each, within the alignment limits."""
        check_limits(limits)
        return compare_queries(
            Describer(first, collection, self.catalog), Describer(second, collection, self.catalog), limits
        )

    def duplicates(
        self,
        min_score: float,
        limits: AlignmentLimits = AlignmentLimits(),
        collection: str = "",
        filter: str = "",
    ) -> list[list[Member]]:
        """Group the images whose figures are near copies, with the largest group first."""
        check_range("min_score", min_score, 0, 1)
        check_limits(limits)
        snapshot = self.snapshots().whole(checked_name(collection), parse_filter(filter))
        return duplicate_groups(snapshot, self.catalog(), collection, min_score, limits)
