"""The durable queue of writes, which the API and the commands add to and the indexer applies."""

import hashlib
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from sqlalchemy import Connection, bindparam, delete, func, select

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.descriptors.description import ReadAs
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables.bulk import insert_rows
from shapeseek.store.tables.checksums import damaged, is_intact, update_integers, update_rows
from shapeseek.store.tables.collections import Collection
from shapeseek.store.tables.folder_files import Rejection
from shapeseek.store.tables.images import UPLOADS_AT_ONCE, AnyRow
from shapeseek.store.tables.schema import images, store, writes

FAILURE_DAYS = 7
# Older successes are known only by not being failures, so that a busy store does not grow.
WRITES_LISTED = 50_000
# A call is recognised for at least this long, however many writes follow it, so that a retry undoes nothing.
RETRY_SECONDS = 600


class Action(StrEnum):
    """What a write asks for."""

    UPSERT = auto()
    CREATE = auto()
    """An upsert that fails if its id is stored."""
    DELETE = auto()
    MERGE_METADATA = auto()
    REPLACE_METADATA = auto()
    CREATE_COLLECTION = auto()
    DELETE_COLLECTION = auto()
    SYNC = auto()
    """A folder that one `shapeseek index` hands to the running indexer. The API cannot ask for it."""


UPLOADS = Action.UPSERT, Action.CREATE
"""The actions that carry an image."""


class State(StrEnum):
    """How far a write has come."""

    PENDING = auto()
    APPLIED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Write:
    """One change that is queued for the indexer."""

    collection: str
    action: Action
    target: str
    details: str | None = None
    picture: bytes | None = None
    polygon: bytes | None = None
    read_as: ReadAs = ReadAs.AUTO
    unit: str | None = None
    """The length of one step of the coordinates, if the caller stated it."""
    refusal: ShapeseekError | None = None
    """Why it fails at once. It still gets a key, so that every item has an outcome to look up."""

    @property
    def content(self) -> bytes:
        """The uploaded picture or polygon, or no bytes if there is neither."""
        return self.picture or self.polygon or b""

    @property
    def size(self) -> int:
        """The size that this write adds to the backlog."""
        return len(self.content) + len(self.details or "")


@dataclass(frozen=True)
class Outcome:
    """The state of a write, with its error if it failed."""

    key: int
    target: str
    state: State
    error: ShapeseekError | None = None
    details: str | None = None


@dataclass(frozen=True)
class Backlog:
    """The number and the total size of the pending writes."""

    writes: int
    bytes: int


def _result(error: ShapeseekError | None, otherwise: State) -> dict[str, str | None]:
    if error:
        return {"state": State.FAILED, "reason": error.reason, "message": error.message}
    return {"state": otherwise, "reason": None, "message": None}


def fingerprint(request_id: str, new: Sequence[Write]) -> bytes:
    """Hash a request's id and its content, so that an id which is reused by mistake drops no write."""
    digest = hashlib.sha256(request_id.encode())
    for write in new:
        fields = (write.collection, write.action, write.target, write.details, write.read_as, write.size)
        digest.update(repr((*fields, write.unit) if write.unit else fields).encode())
        digest.update(write.content)
    return digest.digest()[:16]


_BY_REQUEST = select(writes.c.key).where(writes.c.request == bindparam("request"))


def first_key_of(connection: Connection, request: bytes) -> int | None:
    """Return the key of the first write of the request that has a fingerprint, or None if it is new."""
    return connection.execute(_BY_REQUEST, {"request": request}).scalar()


_LAST_KEY = select(func.max(writes.c.key))
_COUNT = update_integers(
    store,
    pending_writes=store.c.pending_writes + bindparam("writes"),
    pending_bytes=store.c.pending_bytes + bindparam("bytes"),
)


def enqueue(connection: Connection, new: Sequence[Write], request: bytes | None = None) -> range:
    """Queue writes in order, and return their keys, which are consecutive."""
    if not new:
        return range(0)
    first = (connection.execute(_LAST_KEY).scalar() or 0) + 1
    rows = [
        {
            "key": key,
            "collection_name": write.collection,
            "action": write.action,
            "target": write.target,
            "queued_at": time.time(),
            "details": write.details,
            "read_as": write.read_as,
            "unit": write.unit,
            "picture": write.picture,
            "polygon": write.polygon,
            "request": request if key == first else None,
            **_result(write.refusal, State.PENDING),
        }
        for key, write in enumerate(new, first)
    ]
    insert_rows(connection, writes, rows)
    sizes = [write.size for write in new if not write.refusal]
    connection.execute(_COUNT, {"writes": len(sizes), "bytes": sum(sizes)})
    return range(first, first + len(new))


_PENDING = select(writes).where(writes.c.state == State.PENDING).order_by(writes.c.key)
_HEAD = (
    _PENDING.where((writes.c.action == Action.SYNC) == bindparam("syncs"))
    .limit(bindparam("limit"))
    .execution_options(yield_per=UPLOADS_AT_ONCE)
)


def oldest_pending(
    connection: Connection, limit: int, max_bytes: int, syncs: bool = False
) -> dict[int, Write]:
    """Return by key up to `limit` of the API's next writes, or of syncs, until they hold `max_bytes`."""
    head: dict[int, Write] = {}
    with connection.execute(_HEAD, {"syncs": syncs, "limit": limit}) as rows:
        for row in rows:
            head[row.key] = _queued(row)
            if (max_bytes := max_bytes - head[row.key].size) <= 0:
                break
    return head


def _queued(row: AnyRow) -> Write:
    """A damaged write fails alone, so that the queue goes on."""
    content = row.details, row.picture, row.polygon
    if not is_intact(row):
        return Write(row.collection_name, Action.DELETE, row.target, *content, refusal=damaged("this write"))
    return Write(row.collection_name, Action(row.action), row.target, *content, ReadAs(row.read_as), row.unit)


def finish(
    connection: Connection,
    done: Mapping[int, Write],
    errors: Mapping[int, ShapeseekError],
    details: str | None = None,
) -> None:
    """Record each write's outcome and drop its content."""
    pending, emptied = _result(None, State.PENDING), {"picture": None, "polygon": None, "details": details}
    changes = (
        ({"key": key, **vars(write), **pending}, emptied | _result(errors.get(key), State.APPLIED))
        for key, write in done.items()
    )
    update_rows(connection, writes, changes)
    connection.execute(_COUNT, {"writes": -len(done), "bytes": -sum(write.size for write in done.values())})


_OUTCOMES = select(*writes.c["key", "target", "state", "reason", "message", "details"]).where(
    writes.c.key.in_(bindparam("keys"))
)


def outcomes(connection: Connection, keys: Sequence[int]) -> list[Outcome]:
    """Return the outcome of each key, or raise if one is unknown or has expired."""
    found = {
        key: Outcome(key, target, State(state), reason and ShapeseekError(Reason(reason), message), details)
        for key, target, state, reason, message, details in connection.execute(_OUTCOMES, {"keys": [*keys]})
    }
    if unlisted := set(keys) - found.keys():
        forgotten = connection.execute(select(store.c.forgotten_write)).scalar_one()
        last = connection.execute(_LAST_KEY).scalar() or 0
        for key in unlisted:
            if not forgotten < key <= last:
                message = f"There is no write {key}. Outcomes are kept for {FAILURE_DAYS} days."
                raise ShapeseekError(Reason.WRITE_NOT_FOUND, message)
            found[key] = Outcome(key, "", State.APPLIED)
    return [found[key] for key in keys]


def backlog(catalog: Catalog) -> Backlog:
    """Return the number and the total size of the pending writes."""
    return Backlog(*catalog.quick_query("SELECT pending_writes, pending_bytes FROM store")[0])


def first_pending(catalog: Catalog) -> tuple[int, float] | None:
    """Return the key and the time of the API's oldest pending write. All before it have an outcome."""
    rows = catalog.quick_query(
        "SELECT key, queued_at FROM writes WHERE state = 'pending' AND action != 'sync' ORDER BY key LIMIT 1"
    )
    return rows[0] if rows else None


def lag_seconds(catalog: Catalog) -> float:
    """Return how long the API's oldest pending write has waited, or 0 if there is none."""
    first = first_pending(catalog)
    return max(time.time() - first[1], 0) if first else 0


def any_pending_for(connection: Connection, collection: str) -> bool:
    """Say whether any write to a collection is pending."""
    waiting = select(writes.c.key).where(
        writes.c.state == State.PENDING, writes.c.collection_name == collection
    )
    return connection.execute(waiting.limit(1)).first() is not None


def failed_uploads(
    connection: Connection, collection: Collection, after_id: str, limit: int
) -> list[Rejection]:
    """List in order up to `limit` ids that follow an id, and whose upload failed and was not made good."""
    stored_since = select(images.c.key).where(
        images.c.collection == collection.key,
        images.c.id == writes.c.target,
        images.c.indexed_at > writes.c.queued_at,
    )
    latest = select(func.max(writes.c.key)).where(
        writes.c.state == State.FAILED,
        writes.c.collection_name == collection.name,
        writes.c.action.in_(UPLOADS),
        writes.c.reason != Reason.ID_TAKEN,
        writes.c.target > after_id,
        writes.c.queued_at > time.time() - FAILURE_DAYS * 86_400,
        ~stored_since.exists(),
    )
    chosen = writes.c.key.in_(latest.group_by(writes.c.target).correlate(None))
    rows = select(*writes.c["target", "reason", "message"]).where(chosen).order_by(writes.c.target)
    return [
        Rejection(target, ShapeseekError(Reason(reason), message))
        for target, reason, message in connection.execute(rows.limit(limit))
    ]


def forget_old_outcomes(connection: Connection) -> None:
    """Delete old outcomes. The newest writes always stay, since the next key follows from them."""
    old = writes.c.key <= (connection.execute(_LAST_KEY).scalar() or 0) - WRITES_LISTED
    applied = (writes.c.state == State.APPLIED) & (writes.c.action != Action.SYNC)
    may_be_retried = writes.c.request.is_not(None) & (writes.c.queued_at > time.time() - RETRY_SECONDS)
    connection.execute(delete(writes).where(old, applied, ~may_be_retried))
    expired = writes.c.state.in_([State.FAILED, State.APPLIED]) & (
        writes.c.queued_at < time.time() - FAILURE_DAYS * 86_400
    )
    if keys := connection.execute(delete(writes).where(old, expired).returning(writes.c.key)).scalars().all():
        behind = store.c.forgotten_write < max(keys)
        connection.execute(update_integers(store, forgotten_write=max(keys)).where(behind))
