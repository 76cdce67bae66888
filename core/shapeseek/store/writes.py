"""The durable queue between whoever asks for a change and the indexer, which makes it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum, auto

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.description import ReadAs
from shapeseek.store.schema import writes

OUTCOME_DAYS = 7


class Action(StrEnum):
    UPSERT = auto()
    DELETE = auto()
    SYNC = auto()
    """A folder that one `shapeseek index` hands to the running indexer. The API cannot ask for it."""


class State(StrEnum):
    PENDING = auto()
    APPLIED = auto()
    FAILED = auto()


@dataclass(frozen=True)
class Write:
    collection: str
    action: Action
    target: str
    details: str | None = None
    picture: bytes | None = None
    polygon: bytes | None = None
    read_as: ReadAs = ReadAs.AUTO
    refusal: ShapeseekError | None = None
    """Why it fails at once. It still gets a key, so that every item has an outcome to look up."""


@dataclass(frozen=True)
class Outcome:
    key: int
    target: str
    state: State
    error: ShapeseekError | None = None
    details: str | None = None


def _result(error: ShapeseekError | None, otherwise: State) -> dict[str, str | None]:
    if error:
        return {"state": State.FAILED, "reason": error.reason, "message": error.message}
    return {"state": otherwise, "reason": None, "message": None}


def enqueue(connection: Connection, new: Sequence[Write]) -> list[int]:
    """Queue writes in order, and return their keys."""
    rows = [
        {
            "collection_name": write.collection,
            "action": write.action,
            "target": write.target,
            "queued_at": time.time(),
            "details": write.details,
            "read_as": write.read_as,
            "picture": write.picture,
            "polygon": write.polygon,
            **_result(write.refusal, State.PENDING),
        }
        for write in new
    ]
    if not rows:
        return []
    return list(
        connection.execute(
            insert(writes).returning(writes.c.key, sort_by_parameter_order=True), rows
        ).scalars()
    )


def oldest_pending(
    connection: Connection, most: int, most_bytes: int, actions: Sequence[Action]
) -> dict[int, Write]:
    """The head of the queue by key, cut short once it holds `most_bytes` of content."""
    waiting = select(writes).where(writes.c.state == State.PENDING, writes.c.action.in_(actions))
    head: dict[int, Write] = {}
    with connection.execute(waiting.order_by(writes.c.key).limit(most)) as rows:
        for row in rows:
            head[row.key] = Write(
                row.collection_name,
                Action(row.action),
                row.target,
                row.details,
                row.picture,
                row.polygon,
                ReadAs(row.read_as),
            )
            most_bytes -= len(row.picture or row.polygon or b"")
            if most_bytes <= 0:
                break
    return head


def finish(
    connection: Connection, errors: dict[int, ShapeseekError | None], details: str | None = None
) -> None:
    """Record each write's outcome and let go of its content."""
    done = (
        update(writes)
        .where(writes.c.key == bindparam("write"))
        .values(picture=None, polygon=None, details=details)
    )
    connection.execute(
        done, [{"write": key, **_result(error, State.APPLIED)} for key, error in errors.items()]
    )


def outcomes(connection: Connection, keys: Sequence[int]) -> list[Outcome]:
    columns = writes.c["key", "target", "state", "reason", "message", "details"]
    found = {
        key: Outcome(key, target, State(state), reason and ShapeseekError(Reason(reason), message), details)
        for key, target, state, reason, message, details in connection.execute(
            select(*columns).where(writes.c.key.in_(keys))
        )
    }
    for key in keys:
        if key not in found:
            message = f"There is no write {key}. Outcomes are kept for {OUTCOME_DAYS} days."
            raise ShapeseekError(Reason.WRITE_NOT_FOUND, message)
    return [found[key] for key in keys]


def any_pending(connection: Connection) -> bool:
    return connection.execute(_ANY_PENDING).first() is not None


_ANY_PENDING = select(writes.c.key).where(writes.c.state == State.PENDING).limit(1)


def any_pending_for(connection: Connection, collection: str) -> bool:
    return connection.execute(_ANY_PENDING.where(writes.c.collection_name == collection)).first() is not None


def count_pending(connection: Connection, keys: Sequence[int] | None = None) -> int:
    waiting = select(func.count()).where(writes.c.state == State.PENDING)
    return connection.execute(waiting if keys is None else waiting.where(writes.c.key.in_(keys))).scalar_one()


def forget_old_outcomes(connection: Connection) -> None:
    old = writes.c.queued_at < time.time() - OUTCOME_DAYS * 86_400
    connection.execute(delete(writes).where(old, writes.c.state != State.PENDING))
