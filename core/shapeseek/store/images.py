"""Stored images and their outlines. Only the indexer changes them."""

import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, Row, delete, insert, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.description import EXTRACTOR_VERSION, Description, Outline, ReadAs
from shapeseek.shapes.units import PICTURE_EOAC_SHAPE
from shapeseek.store.catalog import advance_generation
from shapeseek.store.schema import collections, contents, deletions, images, outlines, pages, sources, store

# Blobs are little-endian whatever the machine.
EOAC_TYPE = "<f2"
CURVE_TYPE = "<i2"
# SQLite takes 32,766 parameters in a statement.
IDS_AT_ONCE = 10_000


@dataclass(frozen=True)
class NewImage:
    id: str
    description: Description
    digest: bytes
    metadata: str = "{}"
    source: int | None = None
    file_stamp: str | None = None
    picture: bytes | None = None
    polygon: bytes | None = None
    read_as: ReadAs = ReadAs.AUTO


@dataclass(frozen=True)
class StoredImage:
    key: int
    id: str
    source: str | None
    width: float
    height: float
    outline_count: int
    indexed_at: float
    metadata: dict[str, Any]


def put_images(connection: Connection, collection: int, new: Sequence[NewImage]) -> None:
    """Store images whose ids differ, in place of any that have those ids."""
    if not new:
        return
    remove_images(connection, collection, [image.id for image in new])
    counter = store.c.last_image_key
    last_key = connection.execute(
        update(store).values({counter: counter + len(new)}).returning(counter)
    ).scalar_one()
    keyed = list(enumerate(new, last_key - len(new) + 1))
    outline_rows = [
        _outline_row(key, number, outline)
        for key, image in keyed
        for number, outline in enumerate(image.description.outlines)
    ]
    connection.execute(insert(images), [_image_row(key, collection, image) for key, image in keyed])
    page_rows = [
        {"image": key, "number": number, "eoac": eoac.tobytes()}
        for key, image in keyed
        for number, eoac in image.description.eoacs.items()
    ]
    for table, rows in ((outlines, outline_rows), (pages, page_rows)):
        if rows:
            connection.execute(insert(table), rows)
    connection.execute(
        insert(contents),
        [
            {
                "image": key,
                "preview": image.description.preview,
                "picture": image.picture,
                "polygon": image.polygon,
            }
            for key, image in keyed
        ],
    )
    _count(connection, collection, len(new), len(outline_rows), len(outline_rows) + len(page_rows))
    advance_generation(connection)


def remove_images(connection: Connection, collection: int, ids: Sequence[str]) -> int:
    """Remove those of the ids that exist, and say how many did."""
    removed: list[Row[*tuple[Any, ...]]] = []
    for start in range(0, len(ids), IDS_AT_ONCE):
        chosen = (images.c.collection == collection) & images.c.id.in_(ids[start : start + IDS_AT_ONCE])
        removed += connection.execute(
            delete(images).where(chosen).returning(*images.c["key", "outline_count", "row_count"])
        )
    if removed:
        shared = {"collection": collection, "generation": advance_generation(connection)}
        connection.execute(
            insert(deletions), [{"image": key, "row_count": rows, **shared} for key, _, rows in removed]
        )
        _count(
            connection,
            collection,
            -len(removed),
            -sum(row[1] for row in removed),
            -sum(row[2] for row in removed),
        )
    return len(removed)


def _count(
    connection: Connection, collection: int, more_images: int, more_outlines: int, more_rows: int
) -> None:
    connection.execute(
        update(collections)
        .where(collections.c.key == collection)
        .values(
            image_count=collections.c.image_count + more_images,
            outline_count=collections.c.outline_count + more_outlines,
            row_count=collections.c.row_count + more_rows,
            rows_ever_added=collections.c.rows_ever_added + max(more_rows, 0),
        )
    )


def _image_row(key: int, collection: int, image: NewImage) -> dict[str, Any]:
    description = image.description
    return {
        "key": key,
        "collection": collection,
        "id": image.id,
        "source": image.source,
        "file_stamp": image.file_stamp,
        "digest": image.digest,
        "extractor_version": EXTRACTOR_VERSION,
        "indexed_at": time.time(),
        "width": description.width,
        "height": description.height,
        "outline_count": len(description.outlines),
        "metadata": image.metadata,
        "row_count": len(description.outlines) + len(description.eoacs),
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
        "centre_x": outline.centre[0],
        "centre_y": outline.centre[1],
        "area": outline.area,
        "perimeter": outline.perimeter,
        "angle": outline.angle,
        "signature": outline.signature.tobytes(),
        "eoac": outline.eoac.astype(EOAC_TYPE).tobytes(),
        "curve": outline.curve.astype(CURVE_TYPE).tobytes(),
    }


_STORED = select(
    images.c.key,
    images.c.id,
    sources.c.name,
    images.c.width,
    images.c.height,
    images.c.outline_count,
    images.c.indexed_at,
    images.c.metadata,
).outerjoin_from(images, sources, images.c.source == sources.c.key)


def _stored(row: Sequence[Any]) -> StoredImage:
    key, image_id, source, width, height, outline_count, indexed_at, metadata = row
    return StoredImage(key, image_id, source, width, height, outline_count, indexed_at, json.loads(metadata))


def find_image(connection: Connection, collection: int, image_id: str) -> StoredImage:
    row = connection.execute(
        _STORED.where(images.c.collection == collection, images.c.id == image_id)
    ).first()
    if row is None:
        raise ShapeseekError(Reason.IMAGE_NOT_FOUND, f"The collection has no image {image_id[:200]!r}.")
    return _stored(row)


def list_images(connection: Connection, collection: int, after_id: str, limit: int) -> list[StoredImage]:
    page = _STORED.where(images.c.collection == collection, images.c.id > after_id).order_by(images.c.id)
    return [_stored(row) for row in connection.execute(page.limit(limit))]


def sources_by_id(connection: Connection, collection: int, ids: Sequence[str]) -> dict[str, int | None]:
    """For each of the ids that is stored, its source; None for an upload."""
    found = select(images.c.id, images.c.source).where(
        images.c.collection == collection, images.c.id.in_(ids)
    )
    return {row.id: row.source for row in connection.execute(found)}


def key_range(connection: Connection, collection: int, after_key: int, most_rows: int) -> tuple[int, int]:
    """The last key of the longest run after `after_key` within `most_rows`, and the run's rows."""
    later = select(*images.c["key", "row_count"]).where(
        images.c.collection == collection, images.c.key > after_key
    )
    total = 0
    with connection.execute(later.order_by(images.c.key)) as rows:
        for key, count in rows:
            if total and total + count > most_rows:
                return key - 1, total
            total += count
    return last_image_key(connection), total


def last_image_key(connection: Connection) -> int:
    return int(connection.execute(select(store.c.last_image_key)).scalar_one())


def outlines_of(connection: Connection, image: int) -> list[Outline]:
    return [
        Outline(
            np.frombuffer(row.signature, np.uint8),
            row.angle,
            np.frombuffer(row.eoac, EOAC_TYPE).astype(np.float32),
            np.frombuffer(row.curve, CURVE_TYPE).reshape(-1, 2),
            (row.centre_x, row.centre_y),
            row.area,
            row.perimeter,
            row.hole,
            row.parent,
            row.label,
            row.filled,
            row.page,
        )
        for row in connection.execute(
            select(outlines).where(outlines.c.image == image).order_by(outlines.c.number)
        )
    ]


def first_eoac_of(connection: Connection, image: int) -> Bytes | None:
    blob = connection.execute(
        select(pages.c.eoac).where(pages.c.image == image).order_by(pages.c.number).limit(1)
    ).scalar()
    return None if blob is None else np.frombuffer(blob, np.uint8).reshape(PICTURE_EOAC_SHAPE)


def preview_of(connection: Connection, image: int) -> bytes:
    return connection.execute(select(contents.c.preview).where(contents.c.image == image)).scalar() or b""
