"""Seal fresh rows, merge segments, train quantisers and clean up."""

import logging
from collections.abc import Hashable, Iterator, Sequence
from itertools import islice

from sqlalchemy import Connection

from shapeseek.indexer.compaction.building import Builders, BuildHere, build_segment, train_quantiser
from shapeseek.indexer.compaction.planning import Policy, Span, next_spans
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.segment_files import DamagedSegmentError
from shapeseek.store.tables import change_log, departed_files, images, segments, writes
from shapeseek.store.tables.collections import Collection, all_collections, still_exists

log = logging.getLogger(__name__)

# Train again once this share of a collection is new to its quantiser, by growth or by turnover.
UNSEEN_SHARE = 0.5
# A shared collection is kept in at least this many segments, so that several workers can build and search it.
SHARED_SEGMENTS, MIN_SHARED_CAP = 4, 8_192


class Compactor:
    """Keeps each collection's segments few, intact and indexed by its newest quantiser."""

    def __init__(self, catalog: Catalog, policy: Policy, builders: Builders | None = None) -> None:
        self._catalog, self._policy, self._builders = catalog, policy, builders or BuildHere(catalog)
        self._stamps: dict[str, Hashable] = {}
        """By name, the stamp that each segment file had when they were last listed."""
        self._verified: set[str] = set()
        self._settled: set[tuple[Collection, bool]] = set()
        self.bulk_loading = False

    def settle(self) -> None:
        """Do everything that is due."""
        self.look_over_files()
        while self.step():
            pass

    def step(self) -> bool:
        """Do one thing that is due, and say whether there was any."""
        with self._catalog.building():
            try:
                busy = self._step()
            except Exception:
                self._look_over_files()  # Half a segment may be what fills the disk.
                raise
            if busy:
                self._look_over_files()
            return busy

    def tidy(self) -> None:
        """Delete expired write outcomes, changes and metadata of removed files, and free their space."""
        with self._catalog.writing(publish=False) as connection:
            writes.forget_old_outcomes(connection)
            departed_files.forget_old(connection)
            change_log.forget_old(connection)
        with self._catalog.explained():
            self._catalog.database.shrink()

    def look_over_files(self) -> bool:
        """Remove the segment files that the catalog does not name, and say whether the rest are unchanged."""
        with self._catalog.building():
            return self._look_over_files()

    def _look_over_files(self) -> bool:
        before, self._stamps = self._stamps, segments.remove_unnamed_files(self._catalog)
        if touched := {name for name in self._verified if self._stamps.get(name) != before.get(name)}:
            self._verified -= touched
            self._settled.clear()
        return not touched

    def _step(self) -> bool:
        with self._catalog.reading() as connection:
            states = [(collection, self.bulk_loading) for collection in all_collections(connection)]
        self._settled.intersection_update(states)
        for state in states:
            if state not in self._settled and self._improve(state[0]):
                return True
            self._settled.add(state)
        return False

    def _improve(self, collection: Collection) -> bool:
        with self._catalog.reading() as connection:
            quantiser, seen = segments.newest_quantiser(connection, collection.key) or (None, 0)
        unseen = collection.rows_ever_added - seen
        wants_training = (
            collection.row_count >= self._policy.train_at and unseen >= UNSEEN_SHARE * collection.row_count
        )
        if wants_training and not self.bulk_loading:
            self._train(collection)
            return True
        with self._catalog.reading() as connection:
            spans = self._due(connection, collection, quantiser, limit=1)
            # Asked only now, so that an idle store does not need its cluster.
            if spans and (width := self._builders.width()) > 1:
                spans = self._due(connection, collection, quantiser, width)
        if spans:
            # Cells from a quantiser that is about to be replaced would be wasted work.
            self.build(collection, spans, None if wants_training else quantiser)
        return bool(spans)

    def _due(
        self, connection: Connection, collection: Collection, quantiser: int | None, limit: int
    ) -> list[Span]:
        largest = cap = collection.segment_rows or self._policy.segment_cap
        if self._catalog.is_shared and not collection.segment_rows:
            cap = min(cap, max(collection.row_count // SHARED_SEGMENTS, MIN_SHARED_CAP))
        seal_at = min(self._policy.bulk_seal_at if self.bulk_loading else self._policy.seal_at, cap // 2)
        last_key = images.last_image_key(connection)
        fresh = [
            span
            for span in islice(_runs(connection, collection.key, collection.sealed_key, last_key, cap), limit)
            # One that a large image has cut short must not keep the rest from being sealed.
            if span.live + span.dead >= seal_at or span.last_key < last_key
        ]
        if self.bulk_loading:
            return fresh
        spans = []
        for segment in segments.segments_of(connection, collection.key):
            bounds = collection.key, segment.after_key, segment.last_key
            live = segment.row_count - (dead := segments.deleted_rows(connection, *bounds))
            if live > largest and len(pieces := list(_runs(connection, *bounds, largest))) > 1:
                return pieces
            stale = segment.quantiser != quantiser or not self._is_intact(segment)
            spans.append(Span(segment.after_key, segment.last_key, live, dead, stale))
        return next_spans(spans + fresh, cap, limit)

    def _is_intact(self, segment: segments.Segment) -> bool:
        if segment.name not in self._verified:
            try:
                self._catalog.files.verify(segment.name, segment.checksum)
                self._verified.add(segment.name)
            except DamagedSegmentError as error:
                log.warning("Rebuilding a segment, since %s.", error)
        return segment.name in self._verified

    def _train(self, collection: Collection) -> None:
        [quantiser] = self._builders.run(train_quantiser, [(collection,)])
        with self._catalog.writing(publish=False) as connection:
            if still_exists(connection, collection.key):
                segments.add_quantiser(connection, collection, quantiser)

    def build(self, collection: Collection, spans: Sequence[Span], quantiser: int | None) -> None:
        """Build spans into segments, in place of those that cover them. The caller must hold `building`.

        One commit records them all, since they may be the pieces of one segment.
        """
        results = list(self._builders.run(build_segment, [(collection.key, one, quantiser) for one in spans]))
        with self._catalog.writing(publish=False) as connection:
            if still_exists(connection, collection.key):
                for span, built in zip(spans, results, strict=True):
                    segments.replace_segments(
                        connection, collection.key, span.after_key, span.last_key, *built
                    )


def _runs(connection: Connection, collection: int, after_key: int, last_key: int, cap: int) -> Iterator[Span]:
    """Cut a range of keys into the longest spans that a segment may hold."""
    while after_key < last_key:
        end, live = images.key_range(connection, collection, after_key, last_key, cap)
        yield Span(
            after_key, end, live, segments.deleted_rows(connection, collection, after_key, end), stale=True
        )
        after_key = end
