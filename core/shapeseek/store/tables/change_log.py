"""The log of changes to images and collections, which callers read to keep their own data in step.

An entry is written in the transaction that makes its change. Writers take turns, so the keys have no gaps and
become visible in order. A restored backup gives keys out again, so each entry also has a random tag.
"""

import secrets
import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, func, select

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store.tables.bulk import insert_rows
from shapeseek.store.tables.checksums import damaged, is_intact
from shapeseek.store.tables.schema import TAG_BITS, changes, collections, store

# An entry is dropped once it is this old, and has this many after it.
KEPT_DAYS, KEPT_ENTRIES = 30, 100_000
# One read passes over at most this many entries of other collections.
MAX_SCANNED = 50_000


class Kind(StrEnum):
    """What a change did."""

    ADDED = auto()
    REPLACED = auto()
    METADATA_CHANGED = auto()
    REINDEXED = auto()
    MOVED = auto()
    DELETED = auto()
    COLLECTION_CREATED = auto()
    COLLECTION_DELETED = auto()


class Change(NamedTuple):
    """One change to a collection. One to the collection itself has no id, and only a move has two."""

    kind: str
    id: str | None = None
    previous_id: str | None = None


class Position(NamedTuple):
    """The place just after an entry. Key 0 is the start of the log, and its tag is the store's id."""

    key: int
    tag: int


@dataclass(frozen=True)
class Entry:
    """A change as the log holds it."""

    change: Change
    position: Position
    time: float


_LAST = select(*changes.c["key", "tag"]).order_by(changes.c.key.desc()).limit(1)
_NAME = select(collections.c.name).where(collections.c.key == bindparam("collection"))
_TAG = select(changes.c.tag).where(changes.c.key == bindparam("key"))
_BETWEEN = changes.c.key.between(bindparam("first"), bindparam("last"))
_COUNT = select(func.count()).where(_BETWEEN)
_PAGE = (
    select(changes)
    .where(_BETWEEN, changes.c.collection_name == bindparam("name"))
    .order_by(changes.c.key)
    .limit(bindparam("limit"))
)
_STORE_ID = select(store.c.id)


def record(connection: Connection, collection: int, made: Sequence[Change]) -> None:
    """Append the changes that this transaction makes to a collection, which must still exist."""
    if made:
        name = connection.execute(_NAME, {"collection": collection}).scalar_one()
        last = connection.execute(_LAST).first()
        _insert(connection, last.key + 1 if last else 1, name, made)


def _insert(connection: Connection, first_key: int, name: str, made: Sequence[Change]) -> None:
    shared = {"tag": secrets.randbits(TAG_BITS), "collection_name": name, "made_at": time.time()}
    rows = ({"key": key, **one._asdict(), **shared} for key, one in enumerate(made, first_key))
    insert_rows(connection, changes, rows)


def store_id(connection: Connection) -> int:
    """Return the number that tells this store, with its copies and backups, from all others."""
    return int(connection.execute(_STORE_ID).scalar_one())


def end(connection: Connection) -> Position:
    """Return the position after the newest entry."""
    last = connection.execute(_LAST).first()
    return Position(*last) if last else Position(0, store_id(connection))


def _position(connection: Connection, key: int) -> Position | None:
    tag = connection.execute(_TAG, {"key": key}).scalar() if key else store_id(connection)
    return None if tag is None else Position(key, tag)


def entries_after(
    connection: Connection, name: str, start: Position, limit: int
) -> tuple[list[Entry], Position]:
    """Return up to `limit` of a collection's entries that follow a position, and how far they reach.

    Raises HISTORY_LOST unless the log still leads on from that position.
    """
    if _position(connection, start.key) != start:
        raise _history_lost()
    span = {"first": start.key + 1, "last": min(end(connection).key, start.key + MAX_SCANNED)}
    rows = connection.execute(_PAGE, {**span, "name": name, "limit": limit}).all()
    if not all(map(is_intact, rows)):
        raise damaged("a change")
    if len(rows) == limit:
        span["last"] = rows[-1].key
    reached = _position(connection, span["last"])
    if not reached or connection.execute(_COUNT, span).scalar() != reached.key - start.key:
        raise _history_lost()
    return [
        Entry(Change(row.kind, row.id, row.previous_id), Position(row.key, row.tag), row.made_at)
        for row in rows
    ], reached


def _history_lost() -> ShapeseekError:
    return ShapeseekError(
        Reason.HISTORY_LOST,
        f"The store cannot go on from this resume token. The token is over {KEPT_DAYS} days old, or is from "
        "another store, or the store has since been restored or repaired. Start again without a token.",
    )


def forget_old(connection: Connection) -> None:
    """Drop the oldest entries, as far as they have expired."""
    kept_key = end(connection).key - KEPT_ENTRIES
    recent = select(func.min(changes.c.key)).where(
        changes.c.key < kept_key, changes.c.made_at > time.time() - KEPT_DAYS * 86_400
    )
    # The last expired entry stays, since the tokens that were given out after it still name it.
    first_kept = (connection.execute(recent).scalar() or kept_key) - 1
    connection.execute(delete(changes).where(changes.c.key < first_kept))


def restart(connection: Connection) -> None:
    """Empty the log, so that every reader learns that history is lost."""
    connection.execute(delete(changes))
    # It belongs to no collection, and the gap before it stops a reader who is still at the start.
    _insert(connection, 2, "", [Change(Kind.COLLECTION_DELETED)])
