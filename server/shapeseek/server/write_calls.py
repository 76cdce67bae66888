"""The calls that queue changes and report on them: Upsert, Delete and GetWrites."""

import time
from collections.abc import Callable, Sequence

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_BATCH_ITEMS, refuse_above
from shapeseek.server import replies, requests
from shapeseek.store import writes
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import checked_name, find_collection
from shapeseek.store.lock import running_indexer
from shapeseek.v1 import shapeseek_pb2 as api

FIRST_PAUSE_SECONDS = 0.002
LONGEST_PAUSE_SECONDS = 0.05

KeepWaiting = Callable[[], bool]
"""Asked while writes are pending; false once the caller's time is nearly up."""


class WriteCalls:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def upsert(self, request: api.UpsertRequest, keep_waiting: KeepWaiting) -> api.UpsertResponse:
        refuse_above(len(request.items), MAX_BATCH_ITEMS, "items in a call")
        collection = checked_name(request.collection)
        keys = self._enqueue([requests.upsert_write(collection, item) for item in request.items])
        return api.UpsertResponse(writes=self._outcomes(keys, request.wait, keep_waiting))

    def delete(self, request: api.DeleteRequest, keep_waiting: KeepWaiting) -> api.DeleteResponse:
        refuse_above(len(request.ids), MAX_BATCH_ITEMS, "ids in a call")
        collection = checked_name(request.collection)
        with self._catalog.reading() as connection:
            if not writes.any_pending_for(connection, collection):
                find_collection(connection, collection)  # A mistyped name must not pass for a deletion.
        keys = self._enqueue([requests.delete_write(collection, image_id) for image_id in request.ids])
        return api.DeleteResponse(writes=self._outcomes(keys, request.wait, keep_waiting))

    def get_writes(self, request: api.GetWritesRequest, keep_waiting: KeepWaiting) -> api.GetWritesResponse:
        refuse_above(len(request.write_ids), MAX_BATCH_ITEMS, "write ids in a call")
        return api.GetWritesResponse(
            writes=self._outcomes(list(request.write_ids), request.wait, keep_waiting)
        )

    def _enqueue(self, new: Sequence[writes.Write]) -> list[int]:
        with self._catalog.writing() as connection:
            return writes.enqueue(connection, new)

    def _outcomes(self, keys: list[int], wait: bool, keep_waiting: KeepWaiting) -> list[api.Write]:
        pause = FIRST_PAUSE_SECONDS
        while True:
            with self._catalog.reading() as connection:
                pending = writes.count_pending(connection, keys) if wait else 0
                if not pending:
                    return [replies.write(outcome) for outcome in writes.outcomes(connection, keys)]
            if not keep_waiting():
                raise self._still_pending(pending, keys)
            time.sleep(pause)
            pause = min(1.25 * pause, LONGEST_PAUSE_SECONDS)

    def _still_pending(self, pending: int, keys: list[int]) -> ShapeseekError:
        busy = running_indexer(self._catalog.folder) is not None
        cause = "the indexer is busy" if busy else "no indexer is running: start `shapeseek indexer`"
        return ShapeseekError(
            Reason.WRITE_PENDING,
            f"The deadline came with {pending} of {len(keys)} writes pending, as {cause}. "
            f"Each write is kept, and will be applied. Their write ids run from {min(keys)} to {max(keys)}.",
        )
