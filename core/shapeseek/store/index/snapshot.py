"""The segments, deletions and fresh rows that one query sees, kept in step with the catalog."""

import logging
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol, TypeVar
from weakref import WeakValueDictionary

import numpy as np
from sqlalchemy import Connection

from shapeseek.errors import ShapeseekError
from shapeseek.errors.cancellation import holding, time_limit
from shapeseek.shapes.arrays import Floats, Integers
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.filters.conditions import Filter
from shapeseek.store.index.epochs import epoch_of
from shapeseek.store.index.loading import load_segment_data
from shapeseek.store.index.segment_data import RowKind
from shapeseek.store.index.segment_files import DamagedSegmentError, Stamp, file_stamp, is_untouched
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.tables.collections import Collection, all_collections, find_collection
from shapeseek.store.tables.images import last_image_key
from shapeseek.store.tables.segments import Segment, deleted_since, load_quantiser, segments_of

if TYPE_CHECKING:
    from shapeseek.shapes.ivf.quantiser import Quantiser

log = logging.getLogger(__name__)

T = TypeVar("T")

# Each refresh adds its new rows as a reader, and each reader slows every search a little. So once there are
# this many, the small ones at the end are read again as one.
MAX_FRESH_READERS = 8
# The longest that a write's reply waits for segments to load. They may be another collection's.
FOLLOW_SECONDS = 1


class Searchable(Protocol):
    """One snapshot of a collection, whether it lies in this process or in several."""

    def gather(self, job: Callable[["Snapshot"], T]) -> list[T]:
        """Run a job on each shard, and return the results.

        Each image is in one shard. Both may be pickled.
        """


class Cells(NamedTuple):
    """The segments that share a quantiser."""

    readers: list[SegmentReader]
    sizes: list[Floats]
    """For each channel, the live rows that each cell would hold if the dead were spread evenly."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A collection as of one generation: readers of its segments, and of its fresh rows."""

    collection: Collection | None = None
    last_key: int = 0
    segments: dict[Segment, SegmentReader] = field(default_factory=dict)
    fresh: tuple[SegmentReader, ...] = ()
    quantisers: dict[int, "Quantiser"] = field(default_factory=dict)
    stamps: dict[Path, Stamp] = field(default_factory=dict)
    """The stamps of the segments' files when they were opened."""
    elsewhere: dict[Segment, Integers] = field(default_factory=dict)
    """The segments that other processes hold in this one's place, each with the keys deleted from it."""
    epoch: Hashable = None
    """The store's epoch, outside which the snapshot is void."""
    _cells: dict[RowKind, dict["Quantiser", Cells]] = field(default_factory=dict, init=False)

    def filtered(self, condition: Filter | None) -> "Snapshot":
        """Return a snapshot in which the images that fail a condition count as deleted."""
        return self if condition is None else self.narrowed(lambda reader: reader.filtered(condition))

    def narrowed(self, narrow: Callable[[SegmentReader], SegmentReader]) -> "Snapshot":
        """Return a snapshot with a reader of fewer images in place of each."""
        segments = {segment: narrow(reader) for segment, reader in self.segments.items()}
        return replace(self, segments=segments, fresh=tuple(map(narrow, self.fresh)))

    def gather(self, job: Callable[["Snapshot"], T]) -> list[T]:
        """Run a job on this snapshot, which is the only shard."""
        return [job(self)]

    def is_intact(self) -> bool:
        """Say whether every mapped file is still safe to read."""
        return all(is_untouched(path, stamp) for path, stamp in self.stamps.items())

    @cached_property
    def readers(self) -> list[SegmentReader]:
        """The readers of the segments, and then of the fresh rows."""
        return [*self.segments.values(), *self.fresh]

    @cached_property
    def sizes(self) -> dict[RowKind, int]:
        """The number of live rows of each kind."""
        return {kind: sum(reader.sizes[kind] for reader in self.readers) for kind in RowKind}

    def cells(self, kind: RowKind) -> dict["Quantiser", Cells]:
        """Group by quantiser the readers whose rows of a kind are in cells."""
        if kind not in self._cells:
            found: dict[Quantiser, Cells] = {}
            for reader in self.readers:
                if reader.quantiser and reader.sizes[kind] and (channels := reader.data.channels(kind)):
                    share = reader.sizes[kind] / len(reader.data.owners(kind))
                    sizes = [share * np.diff(starts) for starts, _ in channels]
                    readers, before = found.get(reader.quantiser, Cells([], [0 * one for one in sizes]))
                    found[reader.quantiser] = Cells([*readers, reader], list(map(np.add, before, sizes)))
            self._cells[kind] = found
        return self._cells[kind]


class Opened(NamedTuple):
    """A segment that has been opened, with the stamp of the file that it maps."""

    reader: SegmentReader | None
    """None if no image of it is left."""
    stamps: dict[Path, Stamp]
    is_as_built: bool
    """If false, it was read from the catalog, and lacks the images deleted by then."""


def open_segment(
    catalog: Catalog, connection: Connection, segment: Segment, quantiser: "Quantiser | None"
) -> Opened:
    """Map a segment's file, or read its images from the catalog if the file cannot be used."""
    path = catalog.files.mapped_path(segment.name)
    stamp = file_stamp(path)
    try:
        reader = SegmentReader.whole(catalog.files.open(segment.name, segment.checksum), quantiser)
    except DamagedSegmentError as error:
        # Also the way out when a merge has removed the file since this transaction began.
        log.warning("Reading a segment from the catalog instead, since %s.", error)
        found = load_segment_data(connection, segment.collection, segment.after_key, segment.last_key)
        return Opened(SegmentReader.whole(found[0]) if found else None, {}, is_as_built=False)
    return Opened(reader, {path: stamp or file_stamp(path)}, is_as_built=True)


class Snapshots:
    """Gives each query a snapshot that holds every change published before it asked."""

    def __init__(self, catalog: Catalog, opens_segments: bool = True) -> None:
        self._catalog, self._opens_segments = catalog, opens_segments
        self._latest: dict[str, tuple[int, Snapshot]] = {}
        """By collection: a generation of the store, and the snapshot as of then."""
        # One for each collection that is being refreshed, so that a slow download holds up no other.
        self._locks: WeakValueDictionary[str, threading.Semaphore] = WeakValueDictionary()
        self._locks_lock = threading.Lock()

    def current(self, collection: str) -> Snapshot:
        """Return a snapshot of a collection that holds every published change."""
        return self._as_of(collection, self._catalog.published_generation())

    def newest(self, collection: str) -> Snapshot:
        """Return a snapshot of a collection that holds the unpublished changes too."""
        return self._as_of(collection, self._catalog.latest_generation())

    def known(self) -> list[Snapshot]:
        """Return the last snapshot of each collection that has been asked for."""
        return [snapshot for _, snapshot in list(self._latest.values())]

    def _as_of(self, collection: str, wanted: int) -> Snapshot:
        epoch = epoch_of(self._catalog)
        seen, snapshot = self._usable(collection, epoch)
        if seen >= wanted:
            return snapshot
        with self._locks_lock:
            lock = self._locks.setdefault(collection, threading.Semaphore())
        with holding(lock):
            seen, snapshot = self._usable(collection, epoch)
            if seen < wanted:
                with self._catalog.reading() as connection:
                    seen = generation(connection)
                    snapshot = self._refreshed(connection, find_collection(connection, collection), snapshot)
                if snapshot.epoch != epoch:
                    snapshot = replace(snapshot, epoch=epoch)
                self._latest[collection] = seen, snapshot
            return snapshot

    def _usable(self, collection: str, epoch: Hashable) -> tuple[int, Snapshot]:
        seen, snapshot = self._latest.get(collection, _NOTHING)
        return (seen, snapshot) if snapshot.epoch == epoch and snapshot.is_intact() else _NOTHING

    def follow(self) -> int:
        """Load every collection's changes before a query has to, and return the generation reached."""
        with self._catalog.reading() as connection:
            now, collections = generation(connection), all_collections(connection)
        for name in set(self._latest) - {collection.name for collection in collections}:
            self._latest.pop(name, None)
        for collection in collections:
            known = self._latest.get(collection.name)
            # Workers load a new collection only once it is known here, and that costs this process little.
            if known[1].collection != collection if known else not self._opens_segments:
                with suppress(ShapeseekError):  # A query will meet the same fault, and report it.
                    self._as_of(collection.name, now)
        return now

    def publish_all(self) -> None:
        """Make every server's later searches see all changes so far. This one's need not wait for them."""
        if (latest := self._catalog.latest_generation()) > self._catalog.published_generation():
            with suppress(ShapeseekError), time_limit(FOLLOW_SECONDS):
                latest = self.follow()
            self._catalog.publish(latest)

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
        all_known = all(segment in old.segments or segment in old.elsewhere for segment in segments)
        deleted = deleted_since(connection, collection.key, before.generation if all_known else -1)
        sealed = (
            self._opened(connection, segments, deleted, old)
            if self._opens_segments
            else Snapshot(elsewhere=_with_deletions(segments, np.sort(deleted), old.elsewhere))
        )

        fresh: list[SegmentReader] = []
        read_to = collection.sealed_key
        if collection.sealed_key == before.sealed_key:
            fresh, read_to = _readers_to_keep(old.fresh, old.last_key)
        fresh = [reader.without(deleted) for reader in fresh]
        if added := load_segment_data(connection, collection.key, read_to, last_key):
            fresh.append(SegmentReader.whole(added[0]))
        return replace(sealed, collection=collection, last_key=last_key, fresh=tuple(fresh))

    def _opened(
        self, connection: Connection, segments: list[Segment], deleted: Integers, old: Snapshot
    ) -> Snapshot:
        quantisers = {
            key: old.quantisers.get(key) or load_quantiser(connection, key)
            for key in {segment.quantiser for segment in segments}
            if key is not None
        }
        paths = (self._catalog.files.mapped_path(segment.name) for segment in segments)
        readers, stamps = {}, {path: old.stamps[path] for path in paths if path in old.stamps}
        for segment in segments:
            if not (reader := old.segments.get(segment)):
                opened = open_segment(
                    self._catalog, connection, segment, quantisers.get(segment.quantiser or 0)
                )
                reader, stamps = opened.reader, stamps | opened.stamps
            if reader:
                readers[segment] = reader.without(deleted)
        return Snapshot(segments=readers, quantisers=quantisers, stamps=stamps)


def _with_deletions(
    segments: list[Segment], deleted: Integers, old: dict[Segment, Integers]
) -> dict[Segment, Integers]:
    found = {}
    for segment in segments:
        first, end = deleted.searchsorted([segment.after_key, segment.last_key], side="right")
        before = old.get(segment, deleted[:0])
        found[segment] = np.union1d(before, deleted[first:end]) if first < end else before
    return found


_NOTHING = -1, Snapshot()


def _readers_to_keep(fresh: tuple[SegmentReader, ...], last_key: int) -> tuple[list[SegmentReader], int]:
    """Return the fresh readers to keep as they are, and the key after which to read."""
    kept, dropped = list(fresh), 0
    if len(kept) >= MAX_FRESH_READERS:
        while len(kept) > MAX_FRESH_READERS - 2 or (kept and len(kept[-1].data.keys) <= dropped):
            keys = kept.pop().data.keys
            dropped, last_key = dropped + len(keys), int(keys.min()) - 1
    return kept, last_key
