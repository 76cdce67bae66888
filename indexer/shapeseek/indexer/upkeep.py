"""Seal fresh rows, merge segments, train quantisers and clean up."""

import logging
import uuid
from pathlib import Path

from sqlalchemy import Connection

from shapeseek.indexer.planning import Policy, Span, next_span
from shapeseek.store import folder_files, images, segments, writes
from shapeseek.store.batch_reading import read_batch, sample_rows
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.collections import Collection, all_collections, still_exists
from shapeseek.store.segment_files import DamagedSegmentError, file_stamp, map_segment, write_segment

log = logging.getLogger(__name__)

# Train again once this share of a collection is new to its quantiser, by growth or by turnover.
UNSEEN_SHARE = 0.5


class Upkeep:
    def __init__(self, catalog: Catalog, policy: Policy) -> None:
        self._catalog, self._policy = catalog, policy
        self._verified: dict[Path, tuple[int, int] | None] = {}
        """The stamps of the segment files that matched their checksums."""
        self._settled: set[tuple[Collection, bool]] = set()
        self.bulk_loading = False

    def settle(self) -> None:
        """Do everything that is due."""
        while self.step():
            pass

    def step(self) -> bool:
        """Do one thing that is due, and say whether there was any."""
        with segments.building(self._catalog):
            try:
                return self._step()
            finally:
                segments.remove_unnamed_files(self._catalog)

    def tidy(self) -> None:
        with self._catalog.writing(promising=False) as connection:
            writes.forget_old_outcomes(connection)
            folder_files.forget_departed(connection)
        self._catalog.shrink()

    def files_untouched(self) -> bool:
        touched = [path for path, stamp in self._verified.items() if file_stamp(path) != stamp]
        for path in touched:
            del self._verified[path]
            self._settled.clear()
        return not touched

    def _step(self) -> bool:
        self.files_untouched()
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
            span = self._next_span(connection, collection, quantiser)
        unseen = collection.rows_ever_added - seen
        wants_training = (
            collection.row_count >= self._policy.train_at and unseen >= UNSEEN_SHARE * collection.row_count
        )
        if wants_training and not self.bulk_loading:
            self._train(collection)
            return True
        if span:
            # Cells from a quantiser that is about to be replaced would be wasted work.
            self.build(collection, span, None if wants_training else quantiser)
        return span is not None

    def _next_span(
        self, connection: Connection, collection: Collection, quantiser: int | None
    ) -> Span | None:
        last_key, live = images.key_range(
            connection, collection.key, collection.sealed_key, self._policy.segment_cap
        )
        dead = segments.deleted_rows(connection, collection.key, collection.sealed_key, last_key)
        seal_at = self._policy.bulk_seal_at if self.bulk_loading else self._policy.seal_at
        fresh = Span(collection.sealed_key, last_key, live, stale=True)
        due = [fresh] if live + dead >= min(seal_at, self._policy.segment_cap // 2) else []
        if self.bulk_loading:
            return fresh if due else None
        spans = []
        for segment in segments.segments_of(connection, collection.key):
            dead = segments.deleted_rows(connection, collection.key, segment.after_key, segment.last_key)
            stale = segment.quantiser != quantiser or not self._is_intact(segment)
            spans.append(Span(segment.after_key, segment.last_key, segment.row_count - dead, dead, stale))
        return next_span(spans + due, self._policy.segment_cap)

    def _is_intact(self, segment: segments.Segment) -> bool:
        path = segments.segment_path(self._catalog, segment.name)
        if path not in self._verified:
            try:
                stamp = file_stamp(path)
                map_segment(path, segment.checksum)
                self._verified[path] = stamp
            except DamagedSegmentError as error:
                log.warning("Rebuilding a segment, since %s.", error)
        return path in self._verified

    def _train(self, collection: Collection) -> None:
        from shapeseek.shapes.quantiser import Quantiser, sample_size  # Small stores need no FAISS.

        with self._catalog.reading() as connection:
            sample = sample_rows(connection, collection.key, sample_size(collection.row_count))
        quantiser = Quantiser.train(*sample)
        with self._catalog.writing(promising=False) as connection:
            if still_exists(connection, collection.key):
                segments.add_quantiser(connection, collection, quantiser)

    def build(self, collection: Collection, span: Span, quantiser_key: int | None) -> None:
        """The caller must hold `segments.building`."""
        with self._catalog.reading() as connection:
            if not still_exists(connection, collection.key):
                return
            built_at = generation(connection)
            found = read_batch(connection, collection.key, span.after_key, span.last_key)
            quantiser = segments.load_quantiser(connection, quantiser_key) if quantiser_key else None
        segment = None
        if found:
            batch, eoacs = found
            batch = batch.indexed(quantiser, eoacs) if quantiser else batch
            name = uuid.uuid4().hex
            checksum = write_segment(segments.segment_path(self._catalog, name), batch)
            segment = segments.Segment(
                name,
                collection.key,
                quantiser_key,
                span.after_key,
                span.last_key,
                len(batch.images) + len(batch.page_images),
                checksum,
            )
        with self._catalog.writing(promising=False) as connection:
            if still_exists(connection, collection.key):
                segments.replace_segments(
                    connection, collection.key, span.after_key, span.last_key, built_at, segment
                )
