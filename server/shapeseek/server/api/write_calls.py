"""The calls that queue changes and report on them."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Protocol

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.errors.cancellation import checkpoint
from shapeseek.errors.limits import MAX_BATCH_ITEMS, MAX_PENDING_BYTES, refuse_above
from shapeseek.server.api import replies
from shapeseek.server.api.changes import Change, unwrapped, write_for
from shapeseek.server.api.write_throttle import WriteThrottle
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.snapshot import Snapshots
from shapeseek.store.tables import writes
from shapeseek.store.tables.collections import checked_name, find_collection
from shapeseek.store.tables.writes import UPLOADS, Action, Outcome, State, Write
from shapeseek.v1 import shapeseek_pb2 as api

FEW_CHANGES = 32
FIRST_PAUSE_SECONDS = 0.002
MAX_PAUSE_SECONDS = 0.05

KeepWaiting = Callable[[], bool]
"""Asked while writes are pending; false once the caller's time is nearly up."""


class _Request(Protocol):
    collection: str
    wait: bool
    request_id: str


class WriteCalls:
    """Answers the API's calls that queue writes for the indexer, or ask for their outcomes."""

    def __init__(
        self, catalog: Catalog, max_pending: int, snapshots: Snapshots, throttle: WriteThrottle
    ) -> None:
        self._snapshots, self._throttle = snapshots, throttle
        self._catalog, self._max_pending = catalog, max_pending

    def upsert(self, request: api.UpsertRequest, keep_waiting: KeepWaiting) -> api.UpsertResponse:
        """Queue images or polygons, each of which replaces any that has its id."""
        return api.UpsertResponse(writes=self._change(request, request.items, keep_waiting))

    def delete(self, request: api.DeleteRequest, keep_waiting: KeepWaiting) -> api.DeleteResponse:
        """Queue the deletion of images."""
        return api.DeleteResponse(writes=self._change(request, request.ids, keep_waiting))

    def update_metadata(
        self, request: api.UpdateMetadataRequest, keep_waiting: KeepWaiting
    ) -> api.UpdateMetadataResponse:
        """Queue changes to the metadata of stored images."""
        return api.UpdateMetadataResponse(writes=self._change(request, request.updates, keep_waiting))

    def write_stream(
        self, stream: Iterable[api.WriteStreamRequest], keep_waiting: KeepWaiting
    ) -> Iterator[api.WriteStreamResponse]:
        """Queue each batch of a stream. When the queue is full, wait for room instead of refusing."""
        for request in stream:
            changes = [unwrapped(change) for change in request.changes]
            yield api.WriteStreamResponse(
                writes=self._change(request, changes, keep_waiting, waits_for_room=True)
            )

    def create_collection(
        self, request: api.CreateCollectionRequest, keep_waiting: KeepWaiting
    ) -> api.CreateCollectionResponse:
        """Queue the creation of a collection."""
        name = checked_name(request.collection)
        new = [Write(name, Action.CREATE_COLLECTION, name)]
        return api.CreateCollectionResponse(writes=self._write(request, new, keep_waiting))

    def delete_collection(
        self, request: api.DeleteCollectionRequest, keep_waiting: KeepWaiting
    ) -> api.DeleteCollectionResponse:
        """Queue the deletion of a collection, which must be named explicitly."""
        if not request.collection:
            raise invalid("Name the collection to delete.")
        name = checked_name(request.collection)
        new = [Write(name, Action.DELETE_COLLECTION, name)]
        return api.DeleteCollectionResponse(writes=self._write(request, new, keep_waiting))

    def get_writes(self, request: api.GetWritesRequest, keep_waiting: KeepWaiting) -> api.GetWritesResponse:
        """Return the outcomes of earlier writes, after waiting for them if the request says so."""
        refuse_above(len(request.write_ids), MAX_BATCH_ITEMS, "write ids in a call")
        return api.GetWritesResponse(writes=self._outcomes(request.write_ids, request.wait, keep_waiting))

    def _change(
        self,
        request: _Request,
        changes: Sequence[Change],
        keep_waiting: KeepWaiting,
        waits_for_room: bool = False,
    ) -> list[api.Write]:
        refuse_above(len(changes), MAX_BATCH_ITEMS, "items in a call")
        collection = checked_name(request.collection)
        new = []
        for change in changes:
            if len(changes) > FEW_CHANGES:
                self._throttle.give_way()
            new.append(write_for(collection, change))
        return self._write(request, new, keep_waiting, waits_for_room)

    def _write(
        self, request: _Request, new: list[Write], keep_waiting: KeepWaiting, waits_for_room: bool = False
    ) -> list[api.Write]:
        if not new:
            return []
        fingerprint = writes.fingerprint(request.request_id, new) if request.request_id else None
        while (keys := self._enqueue(new, fingerprint)) is None:
            if not (waits_for_room and _wait_until(lambda: not self._is_full(), keep_waiting)):
                raise self._queue_full()
        return self._outcomes(keys, request.wait, keep_waiting)

    def _enqueue(self, new: list[Write], fingerprint: bytes | None) -> range | None:
        """Queue writes and return their keys, or return None if the queue is full."""
        with self._catalog.writing(publish=False) as connection:
            checkpoint()
            if fingerprint and (first := writes.first_key_of(connection, fingerprint)):
                return range(first, first + len(new))
            if self._is_full():
                return None
            creates = any(write.action in (*UPLOADS, Action.CREATE_COLLECTION) for write in new)
            if not creates and not writes.any_pending_for(connection, new[0].collection):
                # A mistyped name must not pass for a deletion.
                find_collection(connection, new[0].collection)
            return writes.enqueue(connection, new, fingerprint)

    def _is_full(self) -> bool:
        """Say whether the queue is full. Any room admits a whole call, so a large one cannot starve."""
        backlog = writes.backlog(self._catalog)
        return backlog.writes >= self._max_pending or backlog.bytes >= MAX_PENDING_BYTES

    def _outcomes(self, keys: Sequence[int], wait: bool, keep_waiting: KeepWaiting) -> list[api.Write]:
        def read() -> list[Outcome]:
            with self._catalog.reading() as connection:
                return writes.outcomes(connection, keys)

        found = read()
        while wait and (pending := [one.key for one in found if one.state is State.PENDING]):
            if not _wait_until(partial(self._has_passed, max(pending)), keep_waiting):
                raise self._still_pending(keys)
            found = read()
        if any(one.state is State.APPLIED for one in found):
            self._snapshots.publish_all()
        return [replies.write(outcome) for outcome in found]

    def _has_passed(self, key: int) -> bool:
        first = writes.first_pending(self._catalog)
        return first is None or first[0] > key

    def _cause_of_delay(self) -> str:
        if self._catalog.running_indexer() is None:
            return "no indexer is running: start `shapeseek indexer`"
        return f"the indexer is {writes.lag_seconds(self._catalog):.1f} seconds behind"

    def _queue_full(self) -> ShapeseekError:
        waiting = writes.backlog(self._catalog).writes
        return ShapeseekError(
            Reason.QUEUE_FULL,
            f"The queue is full, with {waiting:,} writes, and {self._cause_of_delay()}. "
            "Nothing of this call was written; send it again later.",
        )

    def _still_pending(self, keys: Sequence[int]) -> ShapeseekError:
        return ShapeseekError(
            Reason.WRITE_PENDING,
            f"The wait ended with writes pending, as {self._cause_of_delay()}. "
            f"Each write is kept, and will be applied. Their write ids run from {min(keys)} to {max(keys)}.",
        )


def _wait_until(condition: Callable[[], bool], keep_waiting: KeepWaiting) -> bool:
    pause = FIRST_PAUSE_SECONDS
    while keep_waiting():
        time.sleep(pause)
        if condition():
            return True
        pause = min(1.15 * pause, MAX_PAUSE_SECONDS)
    return False
