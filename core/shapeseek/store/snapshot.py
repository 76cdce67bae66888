"""The segments, deletions and fresh rows that one query sees, kept in step with the catalog."""

import heapq
import logging
import threading
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sqlalchemy import Connection

from shapeseek.errors import ShapeseekError
from shapeseek.shapes.arrays import Floats
from shapeseek.store.batch import RowKind
from shapeseek.store.batch_reading import read_batch
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.collections import Collection, all_collections, find_collection
from shapeseek.store.filters import Filter
from shapeseek.store.images import last_image_key
from shapeseek.store.parts import Part
from shapeseek.store.segment_files import DamagedSegmentError, file_stamp, map_segment
from shapeseek.store.segments import Segment, deleted_since, load_quantiser, segment_path, segments_of

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser

log = logging.getLogger(__name__)

# Each refresh adds its new rows as a batch, and each batch costs every search a little. So once there are
# this many, the small ones at the end are read again as one.
MOST_FRESH_BATCHES = 8


class Cells(NamedTuple):
    """The segments that share a quantiser."""

    parts: list[Part]
    sizes: list[Floats]
    """For each channel, the live rows that each cell would hold if the dead were spread evenly."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    collection: Collection | None = None
    last_key: int = 0
    segments: dict[Segment, Part] = field(default_factory=dict)
    fresh: tuple[Part, ...] = ()
    quantisers: dict[int, "Quantiser"] = field(default_factory=dict)
    stamps: dict[Path, tuple[int, int] | None] = field(default_factory=dict)
    """Of the segments' files, when they were opened."""
    _cells: dict[RowKind, dict["Quantiser", Cells]] = field(default_factory=dict, init=False)

    def filtered(self, condition: Filter | None) -> "Snapshot":
        """As if the images that fail the condition were deleted, so that no search needs to know of it."""
        if condition is None:
            return self
        return replace(
            self,
            segments={segment: part.filtered(condition) for segment, part in self.segments.items()},
            fresh=tuple(part.filtered(condition) for part in self.fresh),
        )

    def ids_after(self, after_id: str, most: int) -> list[str]:
        return list(islice(heapq.merge(*(part.ids_after(after_id, most) for part in self.parts)), most))

    def is_intact(self) -> bool:
        """Reading a mapped file that has been cut short would kill the process. A removed one is safe."""
        return all(file_stamp(path) in (stamp, None) for path, stamp in self.stamps.items())

    @cached_property
    def parts(self) -> list[Part]:
        return [*self.segments.values(), *self.fresh]

    @cached_property
    def sizes(self) -> dict[RowKind, int]:
        return {kind: sum(part.sizes[kind] for part in self.parts) for kind in RowKind}

    def cells(self, kind: RowKind) -> dict["Quantiser", Cells]:
        if kind not in self._cells:
            found: dict[Quantiser, Cells] = {}
            for part in self.parts:
                if part.quantiser and part.sizes[kind] and (channels := part.batch.channels(kind)):
                    share = part.sizes[kind] / len(part.batch.owners(kind))
                    sizes = [share * np.diff(starts) for starts, _ in channels]
                    parts, before = found.get(part.quantiser, Cells([], [0 * one for one in sizes]))
                    found[part.quantiser] = Cells([*parts, part], list(map(np.add, before, sizes)))
            self._cells[kind] = found
        return self._cells[kind]


class Snapshots:
    """Gives each query a snapshot that holds every change promised before it asked."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._latest: dict[str, tuple[int, Snapshot]] = {}
        """By collection: a generation of the store, and the snapshot as of then."""
        self._refreshing = threading.Lock()

    def current(self, collection: str) -> Snapshot:
        return self._as_of(collection, self._catalog.promised_generation())

    def _as_of(self, collection: str, wanted: int) -> Snapshot:
        seen, snapshot = self._latest.get(collection, _NOTHING)
        if seen >= wanted and snapshot.is_intact():
            return snapshot
        with self._refreshing:
            seen, snapshot = self._latest.get(collection, _NOTHING)
            if not snapshot.is_intact():
                seen, snapshot = _NOTHING
            if seen < wanted:
                with self._catalog.reading() as connection:
                    seen = generation(connection)
                    snapshot = self._refreshed(connection, find_collection(connection, collection), snapshot)
                self._latest[collection] = seen, snapshot
            return snapshot

    def follow(self) -> int:
        """Take in every collection's changes before a query has to, and say up to which generation."""
        with self._catalog.reading() as connection:
            now, collections = generation(connection), all_collections(connection)
        for name in set(self._latest) - {collection.name for collection in collections}:
            self._latest.pop(name, None)
        for collection in collections:
            if (known := self._latest.get(collection.name)) and known[1].collection != collection:
                with suppress(ShapeseekError):  # A query will meet the same fault, and report it.
                    self._as_of(collection.name, now)
        return now

    def promise_all(self) -> None:
        """Make every server's later searches see all changes so far. This one's need not wait for them."""
        if self._catalog.latest_generation() > self._catalog.promised_generation():
            self._catalog.promise(self.follow())

    def _refreshed(self, connection: Connection, collection: Collection, old: Snapshot) -> Snapshot:
        if old.collection == collection:
            return old
        before = old.collection
        if before is None or before.key != collection.key:
            old, before = (
                Snapshot(),
                Collection(collection.key, collection.name, sealed_key=-1, generation=-1),
            )
        last_key = last_image_key(connection)
        segments = segments_of(connection, collection.key)
        quantisers = {
            key: old.quantisers.get(key) or load_quantiser(connection, key)
            for key in {segment.quantiser for segment in segments}
            if key is not None
        }
        paths = (segment_path(self._catalog, segment.name) for segment in segments)
        stamps = {path: old.stamps.get(path) or file_stamp(path) for path in paths}
        all_known = all(segment in old.segments for segment in segments)
        deleted = deleted_since(connection, collection.key, before.generation if all_known else -1)
        parts = {
            segment: part.without(deleted)
            for segment in segments
            if (part := old.segments.get(segment) or self._open(connection, segment, quantisers))
        }

        fresh: list[Part] = []
        read_to = collection.sealed_key
        if collection.sealed_key == before.sealed_key:
            fresh, read_to = _large_ones(old.fresh, old.last_key)
        fresh = [part.without(deleted) for part in fresh]
        if added := read_batch(connection, collection.key, read_to, last_key):
            fresh.append(Part.whole(added[0]))
        return Snapshot(collection, last_key, parts, tuple(fresh), quantisers, stamps)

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


_NOTHING = -1, Snapshot()


def _large_ones(fresh: tuple[Part, ...], last_key: int) -> tuple[list[Part], int]:
    """The fresh batches to keep as they are, and the key after which to read."""
    kept, dropped = list(fresh), 0
    if len(kept) >= MOST_FRESH_BATCHES:
        while len(kept) > MOST_FRESH_BATCHES - 2 or (kept and len(kept[-1].batch.keys) <= dropped):
            keys = kept.pop().batch.keys
            dropped, last_key = dropped + len(keys), int(keys.min()) - 1
    return kept, last_key
