"""What the catalog remembers of a folder's files, so that a rescan reads only those that changed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.description import EXTRACTOR_VERSION
from shapeseek.store.schema import images, rejected_files, sources


@dataclass(frozen=True)
class Rejection:
    id: str
    error: ShapeseekError
    file_stamp: str | None = None
    """None where the fault may pass without the file changing, so that the next scan tries again."""


def indexed_stamps(connection: Connection, source: int) -> dict[str, str | None]:
    """Each image's file stamp; None where an older extractor described it."""
    rows = select(*images.c["id", "file_stamp", "extractor_version"]).where(images.c.source == source)
    return {
        image_id: stamp if version == EXTRACTOR_VERSION else None
        for image_id, stamp, version in connection.execute(rows)
    }


def current_digests(connection: Connection, collection: int, ids: Sequence[str]) -> dict[str, bytes]:
    """The content digests of those images that this extractor described."""
    chosen = (
        (images.c.collection == collection)
        & images.c.id.in_(ids)
        & (images.c.extractor_version == EXTRACTOR_VERSION)
    )
    return {row.id: row.digest for row in connection.execute(select(*images.c["id", "digest"]).where(chosen))}


def restamp(connection: Connection, collection: int, stamps: Mapping[str, str]) -> None:
    """Note that files were touched, with their content unchanged."""
    if stamps:
        touched = update(images).where(images.c.collection == collection, images.c.id == bindparam("touched"))
        connection.execute(
            touched, [{"touched": image_id, "file_stamp": stamp} for image_id, stamp in stamps.items()]
        )


def rejections_of(connection: Connection, source: int) -> dict[str, Rejection]:
    return {
        row.id: Rejection(
            row.id,
            ShapeseekError(Reason(row.reason), row.message),
            row.file_stamp if row.extractor_version == EXTRACTOR_VERSION else None,
        )
        for row in connection.execute(select(rejected_files).where(rejected_files.c.source == source))
    }


def replace_rejections(connection: Connection, source: int, rejections: Sequence[Rejection]) -> None:
    connection.execute(delete(rejected_files).where(rejected_files.c.source == source))
    rows = [
        {
            "source": source,
            "id": rejection.id,
            "file_stamp": rejection.file_stamp,
            "extractor_version": EXTRACTOR_VERSION,
            "reason": rejection.error.reason,
            "message": rejection.error.message,
        }
        for rejection in rejections
    ]
    if rows:
        connection.execute(insert(rejected_files), rows)


def count_rejections(connection: Connection, collection: int) -> int:
    counted = (
        select(func.count())
        .select_from(rejected_files.join(sources))
        .where(sources.c.collection == collection)
    )
    return connection.execute(counted).scalar_one()
