"""The calls that follow a collection's changes: ListChanges and Watch."""

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext, suppress

from sqlalchemy import Connection

from shapeseek.errors import ShapeseekError
from shapeseek.errors.arguments import check_range
from shapeseek.errors.cancellation import checkpoint, holding
from shapeseek.server.api import replies
from shapeseek.server.api.catalog_calls import PAGE_BYTES, checked_page_size
from shapeseek.server.api.resume_tokens import Cursor, cursor_of, token_for
from shapeseek.store.catalog import Catalog
from shapeseek.store.filters.conditions import Filter, passing
from shapeseek.store.filters.syntax import parse_filter
from shapeseek.store.index.snapshot import Snapshots
from shapeseek.store.tables import change_log, images
from shapeseek.store.tables.collections import checked_name, collection_named, find_collection
from shapeseek.store.tables.images import StoredImage
from shapeseek.v1 import shapeseek_pb2 as api

# A waiting call looks for news this often. All the calls of a server share one reading of the catalog.
POLL_SECONDS = 0.1
MAX_WAIT_SECONDS = 50
# An idle stream sends its token this often, which also keeps proxies from closing it.
HEARTBEAT_SECONDS = 20
# A change wakes all of a collection's followers, and they must leave the GIL and the database to searches.
READS_AT_ONCE = 2

Request = api.ListChangesRequest | api.WatchRequest


class WatchCalls:
    """Answers the API's calls that read the change log."""

    def __init__(self, catalog: Catalog, snapshots: Snapshots) -> None:
        self._catalog, self._snapshots = catalog, snapshots
        self._reading, self._polling = threading.Semaphore(READS_AT_ONCE), threading.Lock()
        self._generations: dict[str, int] = {}
        self._polled_at = -math.inf

    def list_changes(
        self, request: api.ListChangesRequest, keep_waiting: Callable[[], bool]
    ) -> api.ListChangesResponse:
        """Read the next page of changes, after waiting for one if the request says so."""
        check_range("wait_seconds", request.wait_seconds, 0, MAX_WAIT_SECONDS)
        return self._next_page(request, request.resume_token, request.wait_seconds, keep_waiting)

    def watch(
        self, request: api.WatchRequest, keep_waiting: Callable[[], bool]
    ) -> Iterator[api.WatchResponse]:
        """Yield pages of changes without end. The first comes at once, even if it is empty."""
        token, seconds = request.resume_token, 0
        while True:
            page = self._next_page(request, token, seconds, keep_waiting)
            yield api.WatchResponse(**{field.name: value for field, value in page.ListFields()})
            token, seconds = page.resume_token, HEARTBEAT_SECONDS if page.caught_up else 0
            while not keep_waiting():  # The deadline is a moment away.
                time.sleep(POLL_SECONDS)
                checkpoint()

    def _next_page(
        self, request: Request, token: str, seconds: float, keep_waiting: Callable[[], bool]
    ) -> api.ListChangesResponse:
        name, size = checked_name(request.collection), checked_page_size(request.page_size)
        condition, until = parse_filter(request.filter), time.monotonic() + seconds
        while True:
            seen = self._generation(name)
            with holding(self._reading), self._catalog.reading() as connection:
                cursor = cursor_of(name, token) if token else _start(connection, name, request.skip_existing)
                page = _page(connection, name, cursor, size, condition)
            if page.events:
                # A search must see every change that a caller has been told of. This process's will anyway.
                with suppress(ShapeseekError) if self._catalog.read_only else nullcontext():
                    self._snapshots.publish_all()
            if page.events or not page.caught_up:
                return page
            token = page.resume_token
            while time.monotonic() < until and keep_waiting() and self._generation(name) == seen:
                time.sleep(POLL_SECONDS)
                checkpoint()
            if time.monotonic() >= until or not keep_waiting():
                return page

    def _generation(self, name: str) -> int | None:
        """Return a number that differs soon after any change to a collection."""
        with holding(self._polling):
            if time.monotonic() > self._polled_at + POLL_SECONDS / 2:
                self._generations = dict(
                    self._catalog.quick_query("SELECT name, generation FROM collections")
                )
                self._polled_at = time.monotonic()
            return self._generations.get(name)


def _start(connection: Connection, name: str, skip_existing: bool) -> Cursor:
    find_collection(connection, name)  # Or a mistyped name would be followed in silence.
    return Cursor(change_log.end(connection), None if skip_existing else "")


def _page(
    connection: Connection, name: str, cursor: Cursor, size: int, condition: Filter | None
) -> api.ListChangesResponse:
    collection = found.key if (found := collection_named(connection, name)) else 0
    # During a listing this only shows that the log still leads on from where the listing began.
    entries, reached = change_log.entries_after(
        connection, name, cursor.position, size if cursor.listed_id is None else 1
    )
    if cursor.listed_id is None:
        ids = {entry.change.id for entry in entries if entry.change.id}
        stored = images.find_images(connection, collection, list(ids))
        current: dict[str | None, StoredImage] = {image.id: image for image in _passing(stored, condition)}
        events = (
            _event(*entry.change, current.get(entry.change.id), entry.time, name, Cursor(entry.position))
            for entry in entries
        )
        after = Cursor(reached)
    else:
        stored = images.list_images(connection, collection, cursor.listed_id, size)
        events = (
            _event("existing", one.id, None, one, one.indexed_at, name, Cursor(cursor.position, one.id))
            for one in _passing(stored, condition)
        )
        after = Cursor(cursor.position, stored[-1].id if len(stored) == size else None)
    page = api.ListChangesResponse(
        resume_token=token_for(name, after),
        caught_up=after == Cursor(change_log.end(connection)),
        store_id=f"{change_log.store_id(connection):012x}",
    )
    room = PAGE_BYTES
    for event in events:
        if room <= 0:
            page.resume_token, page.caught_up = page.events[-1].resume_token, False
            break
        page.events.append(event)
        room -= event.ByteSize()
    return page


def _passing(stored: Sequence[StoredImage], condition: Filter | None) -> Sequence[StoredImage]:
    if condition is None:
        return stored
    flags = passing(condition, [image.metadata for image in stored])
    return [image for image, passes in zip(stored, flags, strict=True) if passes]


def _event(
    kind: str,
    image_id: str | None,
    previous_id: str | None,
    image: StoredImage | None,
    made_at: float,
    collection: str,
    after: Cursor,
) -> api.ChangeEvent:
    return api.ChangeEvent(
        kind=api.ChangeKind.Value(f"CHANGE_KIND_{kind.upper()}"),
        id=image_id or "",
        previous_id=previous_id or "",
        image=replies.image(image) if image else None,
        sha256=image.content_hash.hex() if image else "",
        time=made_at,
        resume_token=token_for(collection, after),
    )
