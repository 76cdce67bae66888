"""Store, revise and remove images. Only the indexer does so."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection, bindparam, delete, select, update

from shapeseek.shapes.descriptors.description import (
    EXTRACTOR_VERSION,
    SCENE_ROWS,
    Description,
    Outline,
    ReadAs,
)
from shapeseek.store.catalog import advance_generation
from shapeseek.store.descriptors import STORED, Per
from shapeseek.store.tables import change_log
from shapeseek.store.tables.bulk import insert_rows
from shapeseek.store.tables.change_log import Change, Kind
from shapeseek.store.tables.checksums import update_integers
from shapeseek.store.tables.images import WITH_IDS, AnyRow, rows_by_id, verified
from shapeseek.store.tables.metadata import EMPTY
from shapeseek.store.tables.scenes import scene_row
from shapeseek.store.tables.schema import (
    collections,
    contents,
    deletions,
    images,
    outlines,
    pages,
    scenes,
    store,
)


@dataclass(frozen=True)
class NewImage:
    """An image to be stored, with its description and its origin."""

    id: str
    description: Description
    digest: bytes
    metadata: str = EMPTY
    source: int | None = None
    file_stamp: str | None = None
    picture: bytes | None = None
    polygon: bytes | None = None
    read_as: ReadAs = ReadAs.AUTO
    listed_metadata: str = EMPTY
    listed_id: str | None = None
    stated_unit: str | None = None


# Built once, since building a statement takes longer than running it.
_REMOVED = images.c["key", "id", "digest", "metadata", "outline_count", "row_count"]
_DELETE = delete(images).where(WITH_IDS).returning(*_REMOVED)
_SELECT = select(images).where(WITH_IDS)
_RENAME = update(images).where(images.c.key == bindparam("old")).values(id=bindparam("new"))
_MOVE_PARTS = [
    update_integers(table, image=bindparam("new")).where(table.c.image == bindparam("old"))
    for table in (outlines, pages, scenes, contents)
]
_TAKE_KEYS = update_integers(store, last_image_key=store.c.last_image_key + bindparam("count")).returning(
    store.c.last_image_key
)
_COUNT = update_integers(
    collections,
    image_count=collections.c.image_count + bindparam("images"),
    outline_count=collections.c.outline_count + bindparam("outlines"),
    row_count=collections.c.row_count + bindparam("rows"),
    rows_ever_added=collections.c.rows_ever_added + bindparam("new_rows"),
).where(collections.c.key == bindparam("counted"))


def put_images(connection: Connection, collection: int, new: Sequence[NewImage]) -> None:
    """Store images whose ids differ, in place of any that have those ids."""
    if not new:
        return
    old = {row.id: row for row in _remove(connection, collection, [image.id for image in new])}
    change_log.record(connection, collection, [Change(_kind(old.get(one.id), one), one.id) for one in new])
    keys = _insert_images(connection, collection, [_image_row(image) for image in new], unseen=True)
    keyed = list(zip(keys, new, strict=True))
    outline_rows = [
        _outline_row(key, number, outline)
        for key, image in keyed
        for number, outline in enumerate(image.description.outlines)
    ]
    page_rows = [
        _page_row(key, number, image.description)
        for key, image in keyed
        for number in image.description.eoacs
    ]
    scene_rows = [scene_row(key, *one) for key, image in keyed for one in image.description.scenes.items()]
    content_rows = [
        {
            "image": key,
            "preview": image.description.preview,
            "picture": image.picture,
            "polygon": image.polygon,
        }
        for key, image in keyed
    ]
    parts = {outlines: outline_rows, pages: page_rows, scenes: scene_rows, contents: content_rows}
    for table, rows in parts.items():
        insert_rows(connection, table, rows)


def _kind(old: AnyRow | None, new: NewImage) -> Kind:
    if old is None:
        return Kind.ADDED
    if old.digest != new.digest:
        return Kind.REPLACED
    return Kind.REINDEXED if old.metadata == new.metadata else Kind.METADATA_CHANGED


def revise_images(connection: Connection, collection: int, changes: Mapping[str, Mapping[str, Any]]) -> None:
    """Give stored images, by id, other values in some columns, and keep their descriptions.

    The ids may change. An image that has an id which another is given is removed.
    """
    old = rows_by_id(connection, _SELECT, collection, list(changes))
    if not old:
        return
    new = [{**verified(row)._mapping, **changes[row.id]} for row in old]
    # No real id starts with a control character and lacks a slash.
    stepped_aside = [{"old": row.key, "new": f"\x01{row.key}"} for row in old]
    connection.execute(_RENAME, stepped_aside)
    remove_images(connection, collection, [row["id"] for row in new])
    keys = _insert_images(connection, collection, new, unseen=False)
    for statement in _MOVE_PARTS:
        connection.execute(
            statement, [{"old": row.key, "new": key} for row, key in zip(old, keys, strict=True)]
        )
    _remove(connection, collection, [row["new"] for row in stepped_aside])
    made = [
        Change(Kind.METADATA_CHANGED, was.id)
        if was.id == now["id"]
        else Change(Kind.MOVED, now["id"], was.id)
        for was, now in zip(old, new, strict=True)
        if (was.id, was.metadata) != (now["id"], now["metadata"])
    ]
    change_log.record(connection, collection, made)


def remove_images(connection: Connection, collection: int, ids: Sequence[str]) -> int:
    """Remove those of the ids that exist, and say how many did."""
    removed = _remove(connection, collection, ids)
    change_log.record(connection, collection, [Change(Kind.DELETED, row.id) for row in removed])
    return len(removed)


def _remove(connection: Connection, collection: int, ids: Sequence[str]) -> list[AnyRow]:
    removed = rows_by_id(connection, _DELETE, collection, ids)
    if removed:
        shared = {"collection": collection, "generation": advance_generation(connection, collection)}
        gone = [{"image": row.key, "row_count": row.row_count, **shared} for row in removed]
        insert_rows(connection, deletions, gone)
        _count(connection, collection, [row._asdict() for row in removed], -1)
    return removed


def _insert_images(
    connection: Connection, collection: int, rows: Sequence[Mapping[str, Any]], unseen: bool
) -> range:
    last_key = connection.execute(_TAKE_KEYS, {"count": len(rows)}).scalar_one()
    keys = range(last_key - len(rows) + 1, last_key + 1)
    insert_rows(
        connection,
        images,
        [{**row, "key": key, "collection": collection} for key, row in zip(keys, rows, strict=True)],
    )
    _count(connection, collection, rows, 1, unseen)
    advance_generation(connection, collection)
    return keys


def _count(
    connection: Connection,
    collection: int,
    rows: Sequence[Mapping[str, Any]],
    sign: int,
    unseen: bool = False,
) -> None:
    searched = sum(row["row_count"] for row in rows)
    connection.execute(
        _COUNT,
        {
            "counted": collection,
            "images": sign * len(rows),
            "outlines": sign * sum(row["outline_count"] for row in rows),
            "rows": sign * searched,
            "new_rows": searched if unseen else 0,
        },
    )


def _image_row(image: NewImage) -> dict[str, Any]:
    description = image.description
    return {
        "id": image.id,
        "source": image.source,
        "file_stamp": image.file_stamp,
        "digest": image.digest,
        "extractor_version": EXTRACTOR_VERSION,
        "indexed_at": time.time(),
        "width": description.width,
        "height": description.height,
        "resolution": description.resolution,
        "unit": description.unit,
        "stated_unit": image.stated_unit,
        "outline_count": len(description.outlines),
        "metadata": image.metadata,
        "listed_metadata": image.listed_metadata,
        "listed_id": image.listed_id,
        "row_count": len(description.outlines)
        + len(description.eoacs)
        + SCENE_ROWS * len(description.scenes),
        "scene_count": len(description.scenes) or None,
        "read_as": image.read_as,
    }


def _outline_row(key: int, number: int, outline: Outline) -> dict[str, Any]:
    return {
        "image": key,
        "number": number,
        "parent": outline.parent,
        "hole": outline.hole,
        "label": outline.label,
        "filled": outline.filled,
        "page": outline.page,
        "part": outline.part,
        "centre_x": outline.centre[0],
        "centre_y": outline.centre[1],
        "area": outline.area,
        "perimeter": outline.perimeter,
        "angle": outline.angle,
        **{one.column: one.encode(getattr(outline, one.attribute)) for one in STORED[Per.OUTLINE].values()},
    }


def _page_row(key: int, number: int, description: Description) -> dict[str, Any]:
    stored = STORED[Per.PAGE].values()
    blobs = {one.column: one.encode(getattr(description, one.attribute)[number]) for one in stored}
    return {"image": key, "number": number, **blobs}
