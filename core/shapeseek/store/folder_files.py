"""What the catalog remembers of a folder's files, so that a rescan reads only those that changed."""

import time
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain
from typing import Any

from sqlalchemy import Connection, Row, Table, bindparam, delete, func, insert, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.description import EXTRACTOR_VERSION
from shapeseek.store.bulk import Among
from shapeseek.store.images import Record
from shapeseek.store.metadata import EMPTY
from shapeseek.store.schema import departed_files, images, rejected_files, sources

DEPARTED_DAYS = 7


@dataclass(frozen=True)
class Rejection:
    id: str
    error: ShapeseekError
    file_stamp: str | None = None
    """None where the fault may pass without the file changing, so that the next scan tries again."""


def _within(
    connection: Connection, table: Table, source: int, scopes: Collection[str], *columns: str
) -> Iterator[Iterable[Row[*tuple[Any, ...]]]]:
    """For each scope, an id of a file or a folder, the rows that have that id or lie below it."""
    ranged = select(*table.c["id", *columns]).where(
        table.c.source == source, table.c.id >= bindparam("low"), table.c.id < bindparam("high")
    )
    for scope in scopes:
        for low, high in ((scope, scope + "\x01"), (scope + "/", scope + "0")):  # "0" follows "/".
            yield connection.execute(ranged, {"low": low, "high": high}).yield_per(256)


def indexed_stamps(connection: Connection, source: int, scopes: Collection[str]) -> dict[str, str | None]:
    """Each image's file stamp; None where its file must be described again."""
    rows: Any = chain.from_iterable(_within(connection, images, source, scopes, "file_stamp"))
    return dict(rows)


def listed_rows(connection: Connection, source: int) -> dict[str, str]:
    """Each image's row of the metadata file, as last seen."""
    rows = connection.execute(select(*images.c["id", "listed_metadata"]).where(images.c.source == source))
    return {row.id: row.listed_metadata for row in rows}


def restamp(connection: Connection, collection: int, stamps: Mapping[str, str]) -> None:
    """Note that files were touched, with their content unchanged."""
    if stamps:
        touched = update(images).where(images.c.collection == collection, images.c.id == bindparam("touched"))
        connection.execute(
            touched, [{"touched": image_id, "file_stamp": stamp} for image_id, stamp in stamps.items()]
        )


def rejections_of(connection: Connection, source: int, scopes: Collection[str]) -> dict[str, Rejection]:
    columns = ("reason", "message", "file_stamp", "extractor_version")
    return {
        row.id: Rejection(
            row.id,
            ShapeseekError(Reason(row.reason), row.message),
            row.file_stamp if row.extractor_version == EXTRACTOR_VERSION else None,
        )
        for rows in _within(connection, rejected_files, source, scopes, *columns)
        for row in rows
    }


def _delete_ids(connection: Connection, table: Table, source: int, ids: Collection[str]) -> None:
    if ids:
        chosen = delete(table).where(table.c.source == source, table.c.id == bindparam("gone"))
        connection.execute(chosen, [{"gone": image_id} for image_id in ids])


def replace_rejections(
    connection: Connection, source: int, old: Collection[str], new: Collection[Rejection]
) -> None:
    _delete_ids(connection, rejected_files, source, {*old, *(rejection.id for rejection in new)})
    rows = [
        {
            "source": source,
            "id": rejection.id,
            "file_stamp": rejection.file_stamp,
            "extractor_version": EXTRACTOR_VERSION,
            "reason": rejection.error.reason,
            "message": rejection.error.message,
        }
        for rejection in new
    ]
    if rows:
        connection.execute(insert(rejected_files), rows)


def list_rejections(connection: Connection, collection: int, after_id: str, most: int) -> list[Rejection]:
    later = (
        select(rejected_files)
        .join(sources)
        .where(sources.c.collection == collection, rejected_files.c.id > after_id)
    )
    rows = connection.execute(later.order_by(rejected_files.c.id).limit(most))
    return [Rejection(row.id, ShapeseekError(Reason(row.reason), row.message)) for row in rows]


def count_rejections(connection: Connection, collection: int) -> int:
    counted = (
        select(func.count())
        .select_from(rejected_files.join(sources))
        .where(sources.c.collection == collection)
    )
    return connection.execute(counted).scalar_one()


def keep_metadata(connection: Connection, source: int, leaving: Collection[Record], spoilt: bool) -> None:
    """Set aside the metadata of images that are about to be removed."""
    rows = [
        {
            "source": source,
            "id": record.id,
            "digest": record.digest,
            "metadata": record.metadata,
            "listed_metadata": record.listed_metadata,
            "left_at": None if spoilt else time.time(),
        }
        for record in leaving
        if record.metadata != EMPTY
    ]
    _delete_ids(connection, departed_files, source, [record.id for record in leaving])
    if rows:
        connection.execute(insert(departed_files), rows)


def reclaim_metadata(
    connection: Connection, source: int, digests: Mapping[str, bytes]
) -> dict[str, tuple[str, str]]:
    """For new files, by id, the metadata and the listed row of one that left: moved, put back, or mended."""
    table = departed_files
    ours = select(table).where(table.c.source == source)
    same_id = connection.execute(ours.where(Among(table.c.id, "ids")), {"ids": list(digests)})
    by_id = {row.id: row for row in same_id}
    claims = {
        image_id: by_id[image_id]
        for image_id in by_id
        if by_id[image_id].left_at is None or by_id[image_id].digest == digests[image_id]
    }
    by_digest = {
        row.digest: row
        for row in connection.execute(
            ours.where(Among(table.c.digest, "digests")), {"digests": [*digests.values()]}
        )
        if row.id not in claims
    }
    for image_id, digest in digests.items():
        if image_id not in claims and digest in by_digest:
            claims[image_id] = by_digest.pop(digest)
    _delete_ids(connection, table, source, [row.id for row in claims.values()])
    return {
        image_id: (row.metadata, row.listed_metadata if row.id == image_id else EMPTY)
        for image_id, row in claims.items()
    }


def forget_departed(connection: Connection) -> None:
    """A bad file's metadata is kept for as long as the file is there, and then like any other's."""
    table, now = departed_files, time.time()
    still_bad = select(rejected_files.c.id).where(
        rejected_files.c.source == table.c.source, rejected_files.c.id == table.c.id
    )
    connection.execute(
        update(table).where(table.c.left_at.is_(None), ~still_bad.exists()).values(left_at=now)
    )
    connection.execute(delete(table).where(table.c.left_at < now - DEPARTED_DAYS * 86_400))
