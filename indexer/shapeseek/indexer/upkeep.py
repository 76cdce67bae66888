"""Seal fresh rows, merge segments and train quantisers, beside the indexer's other work."""

import logging
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Connection

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.planning import Policy, Span, next_span
from shapeseek.store import images, segments, writes
from shapeseek.store.batch import read_batch, sample_rows
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.collections import Collection, all_collections
from shapeseek.store.segment_files import DamagedSegmentError, map_segment, write_segment

log = logging.getLogger(__name__)

LOOK_SECONDS = 0.5
RETRY_SECONDS = 10
TIDY_SECONDS = 3_600
# Train again once this share of a collection is new to its quantiser, by growth or by turnover.
UNSEEN_SHARE = 0.5


class _StoppedError(Exception):
    pass


class Upkeep:
    def __init__(self, catalog: Catalog, policy: Policy) -> None:
        self._catalog, self._policy = catalog, policy
        self._building = threading.Lock()
        self._stopping = threading.Event()
        self._intact: dict[str, bool] = {}
        self.bulk_loading = False

    @contextmanager
    def in_background(self) -> Iterator[None]:
        thread = threading.Thread(target=self._keep_up, name="upkeep")
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def settle(self) -> None:
        """Do everything that is due."""
        with self._building:
            segments.remove_unnamed_files(self._catalog)
            while self._step():
                segments.remove_unnamed_files(self._catalog)

    def _keep_up(self) -> None:
        pause, settled, tidy_at = LOOK_SECONDS, None, 0.0
        while not self._stopping.wait(pause):
            try:
                if (state := (self._catalog.latest_generation(), self.bulk_loading)) != settled:
                    self.settle()
                if time.monotonic() > tidy_at:
                    with self._catalog.writing() as connection:
                        writes.forget_old_outcomes(connection)
                    tidy_at = time.monotonic() + TIDY_SECONDS
                pause, settled = LOOK_SECONDS, state
            except _StoppedError:
                return
            except Exception as error:
                # Searches stay right without upkeep, so it can wait for, say, disk space.
                log.error("Upkeep will try again: %s", error, exc_info=not isinstance(error, ShapeseekError))
                pause = RETRY_SECONDS

    def _checkpoint(self) -> None:
        if self._stopping.is_set():
            raise _StoppedError

    def _step(self) -> bool:
        self._checkpoint()
        with self._catalog.reading() as connection:
            collections = all_collections(connection)
        for collection in collections:
            with self._catalog.reading() as connection:
                quantiser, seen = segments.newest_quantiser(connection, collection.key) or (None, 0)
                span = self._next_span(connection, collection, quantiser)
            unseen = collection.rows_ever_added - seen
            wants_training = (
                collection.row_count >= self._policy.train_at
                and unseen >= UNSEEN_SHARE * collection.row_count
            )
            if wants_training and not self.bulk_loading:
                self._train(collection)
                return True
            if span:
                # Cells from a quantiser that is about to be replaced would be wasted work.
                self._build(collection, span, None if wants_training else quantiser)
                return True
        return False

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
        if segment.name not in self._intact:
            try:
                map_segment(segments.segment_path(self._catalog, segment.name), segment.checksum)
                self._intact[segment.name] = True
            except DamagedSegmentError as error:
                log.warning("Rebuilding a segment, since %s.", error)
                self._intact[segment.name] = False
        return self._intact[segment.name]

    def _train(self, collection: Collection) -> None:
        from shapeseek.shapes.quantiser import Quantiser, sample_size  # Small stores need no FAISS.

        with self._catalog.reading() as connection:
            sample = sample_rows(connection, collection.key, sample_size(collection.row_count))
        quantiser = Quantiser.train(*sample, self._checkpoint)
        with self._catalog.writing() as connection:
            segments.add_quantiser(connection, collection, quantiser)

    def _build(self, collection: Collection, span: Span, quantiser_key: int | None) -> None:
        with self._catalog.reading() as connection:
            built_at = generation(connection)
            found = read_batch(connection, collection.key, span.after_key, span.last_key)
            quantiser = segments.load_quantiser(connection, quantiser_key) if quantiser_key else None
        segment = None
        if found:
            batch, eoacs = found
            batch = batch.indexed(quantiser, eoacs, self._checkpoint) if quantiser else batch
            name = uuid.uuid4().hex
            try:
                checksum = write_segment(segments.segment_path(self._catalog, name), batch)
            except OSError as error:
                raise ShapeseekError(
                    Reason.STORE_UNAVAILABLE, f"A segment cannot be written: {error}."
                ) from error
            segment = segments.Segment(
                name,
                collection.key,
                quantiser_key,
                span.after_key,
                span.last_key,
                len(batch.images) + len(batch.page_images),
                checksum,
            )
        with self._catalog.writing() as connection:
            segments.replace_segments(
                connection, collection.key, span.after_key, span.last_key, built_at, segment
            )
