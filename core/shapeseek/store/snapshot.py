"""The segments, deletions and fresh rows that one query sees, kept in step with the catalog."""

import logging
import threading
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import Connection

from shapeseek.shapes.arrays import Integers
from shapeseek.store.batch import read_batch
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.collections import find_collection
from shapeseek.store.filters import Filter
from shapeseek.store.images import last_image_key
from shapeseek.store.parts import Part, RowKind
from shapeseek.store.segment_files import DamagedSegmentError, map_segment
from shapeseek.store.segments import Segment, deleted_since, load_quantiser, segment_path, segments_of

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser

log = logging.getLogger(__name__)

# Each refresh adds its new rows as a batch. Past this many, they are read again as one.
MOST_FRESH_BATCHES = 8


@dataclass(frozen=True, eq=False)
class Snapshot:
    generation: int = -1
    sealed_key: int = -1
    last_key: int = 0
    segments: dict[Segment, Part] = field(default_factory=dict)
    fresh: tuple[Part, ...] = ()
    quantisers: dict[int, "Quantiser"] = field(default_factory=dict)

    def filtered(self, condition: Filter | None) -> "Snapshot":
        """As if the images that fail the condition were deleted, so that no search needs to know of it."""
        if condition is None:
            return self
        return replace(
            self,
            segments={segment: part.filtered(condition) for segment, part in self.segments.items()},
            fresh=tuple(part.filtered(condition) for part in self.fresh),
        )

    @cached_property
    def parts(self) -> list[Part]:
        return [*self.segments.values(), *self.fresh]

    @cached_property
    def sizes(self) -> dict[RowKind, int]:
        return {kind: sum(part.live[kind].size for part in self.parts) for kind in RowKind}

    @cached_property
    def cell_sizes(self) -> dict[RowKind, dict["Quantiser", list[Integers]]]:
        """By quantiser and channel, the live rows in each cell of all its segments."""
        sizes: dict[RowKind, dict[Quantiser, list[Integers]]] = {kind: {} for kind in RowKind}
        for part in self.parts:
            for kind, live in part.live.items():
                if part.quantiser and live.channels:
                    before = sizes[kind].get(part.quantiser)
                    sizes[kind][part.quantiser] = (
                        list(map(np.add, before, live.cell_sizes)) if before else live.cell_sizes
                    )
        return sizes


class Snapshots:
    """Gives each query a snapshot that holds every change committed before it asked."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._latest: dict[str, Snapshot] = {}
        self._refreshing = threading.Lock()

    def current(self, collection: str) -> Snapshot:
        wanted = self._catalog.latest_generation()
        if (snapshot := self._latest.get(collection)) and snapshot.generation >= wanted:
            return snapshot
        with self._refreshing:
            snapshot = self._latest.get(collection, Snapshot())
            if snapshot.generation < wanted:
                with self._catalog.reading() as connection:
                    snapshot = self._latest[collection] = self._refreshed(connection, collection, snapshot)
            return snapshot

    def _refreshed(self, connection: Connection, name: str, old: Snapshot) -> Snapshot:
        now = generation(connection)
        collection = find_collection(connection, name)
        last_key = last_image_key(connection)
        segments = segments_of(connection, collection.key)
        quantisers = {
            key: old.quantisers.get(key) or load_quantiser(connection, key)
            for key in {segment.quantiser for segment in segments}
            if key is not None
        }
        all_known = all(segment in old.segments for segment in segments)
        deleted = deleted_since(connection, collection.key, old.generation if all_known else -1)
        parts = {
            segment: part.without(deleted)
            for segment in segments
            if (part := old.segments.get(segment) or self._open(connection, segment, quantisers))
        }

        extends = collection.sealed_key == old.sealed_key and len(old.fresh) < MOST_FRESH_BATCHES
        fresh = [part.without(deleted) for part in old.fresh] if extends else []
        if added := read_batch(
            connection, collection.key, old.last_key if extends else collection.sealed_key, last_key
        ):
            fresh.append(Part.whole(added[0]))
        return Snapshot(now, collection.sealed_key, last_key, parts, tuple(fresh), quantisers)

    def _open(
        self, connection: Connection, segment: Segment, quantisers: dict[int, "Quantiser"]
    ) -> Part | None:
        try:
            batch = map_segment(segment_path(self._catalog, segment.name), segment.checksum)
        except DamagedSegmentError as error:
            # Also the way out when a merge has removed the file since this transaction began.
            log.warning("Reading a segment from the catalog instead, since %s.", error)
            found = read_batch(connection, segment.collection, segment.after_key, segment.last_key)
            return Part.whole(found[0]) if found else None
        return Part.whole(batch, quantisers.get(segment.quantiser or 0))
