"""Test that the catalog is sound, and that the segments say what it does."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Table, func, or_, select, update

from shapeseek.shapes.description import ReadAs
from shapeseek.store.batch_reading import read_batch
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import Collection
from shapeseek.store.images import UPLOADS_AT_ONCE
from shapeseek.store.originals import digest_of
from shapeseek.store.parts import Part
from shapeseek.store.schema import collections, contents, images, outlines, pages, store, writes
from shapeseek.store.segment_files import SUFFIX, DamagedSegmentError, unpacked
from shapeseek.store.segments import Segment, deleted_since, segments_of
from shapeseek.store.writes import State

FAULTS_TOLD = 10


def catalog_faults(catalog: Catalog, connection: Connection) -> Iterator[str]:
    if own := list(catalog.database.faults(connection, FAULTS_TOLD)):
        yield from own
        return

    def rows_in(table: Table) -> ColumnElement[int]:
        return select(func.count()).where(table.c.image == images.c.key).scalar_subquery()

    incomplete = select(images.c.id).where(
        (rows_in(outlines) != images.c.outline_count)
        | (rows_in(pages) != images.c.row_count - images.c.outline_count)
        | (rows_in(contents) != 1)
    )
    for image_id in connection.execute(incomplete.limit(FAULTS_TOLD)).scalars():
        yield f"Part of the image {image_id!r} is missing from the catalog."
    uploads = select(*images.c["id", "digest", "read_as"], *contents.c["picture", "polygon"])
    uploads = uploads.join_from(images, contents).where(images.c.source.is_(None))
    for row in connection.execute(uploads.execution_options(yield_per=UPLOADS_AT_ONCE)):
        if digest_of(row.picture or row.polygon or b"", ReadAs(row.read_as)) != row.digest:
            yield f"The original of {row.id!r} is not what was uploaded."


def _true_counts() -> dict[Table, dict[str, ColumnElement[Any]]]:
    def total(of: ColumnElement[Any], where: ColumnElement[bool]) -> ColumnElement[Any]:
        return select(func.coalesce(of, 0)).where(where).scalar_subquery()

    within, pending = images.c.collection == collections.c.key, writes.c.state == State.PENDING
    size = func.coalesce(func.length(writes.c.picture), func.length(writes.c.polygon), 0) + func.coalesce(
        func.length(writes.c.details), 0
    )
    return {
        collections: {
            "image_count": total(func.count(images.c.key), within),
            "outline_count": total(func.sum(images.c.outline_count), within),
            "row_count": total(func.sum(images.c.row_count), within),
        },
        store: {
            "pending_writes": total(func.count(writes.c.key), pending),
            "pending_bytes": total(func.sum(size), pending),
        },
    }


def counts_are_right(connection: Connection) -> bool:
    return not any(
        connection.execute(
            select(table).where(or_(*(table.c[name] != count for name, count in counts.items())))
        ).first()
        for table, counts in _true_counts().items()
    )


def recount(connection: Connection) -> None:
    for table, counts in _true_counts().items():
        connection.execute(update(table).values(counts))


def segment_fault(catalog: Catalog, connection: Connection, segment: Segment) -> str | None:
    try:
        held = Part.whole(unpacked(catalog.files.read(segment.name), segment.name, segment.checksum))
    except DamagedSegmentError as error:
        return str(error)
    held = held.without(deleted_since(connection, segment.collection, -1))
    found = read_batch(connection, segment.collection, segment.after_key, segment.last_key)
    agrees = (
        _live_content(held) == _live_content(Part.whole(found[0])) if found else not held.alive_images.any()
    )
    return None if agrees else f"{segment.name}{SUFFIX} does not agree with the catalog"


def _live_content(part: Part) -> list[object]:
    """In an order that does not depend on the cells."""
    batch, alive = part.batch, part.alive_images
    content: list[object] = [
        (batch.keys.item(image), batch.image_id(image), batch.metadata(image))
        for image in np.flatnonzero(alive).tolist()
    ]
    for owners, numbers, values in (
        (batch.images, batch.outlines, batch.signatures),
        (batch.page_images, batch.page_numbers, batch.page_eoacs),
    ):
        order = np.lexsort((numbers, owners))
        content.append(values[order[alive[owners[order]]]].tobytes())
    return content


def gaps(connection: Connection, collection: Collection) -> Iterator[tuple[int, int]]:
    """The ranges of keys that hold images which are neither fresh nor in a segment."""
    held = segments_of(connection, collection.key)
    ends, starts = (
        [0, *(one.last_key for one in held)],
        [*(one.after_key for one in held), collection.sealed_key],
    )
    for after_key, last_key in zip(ends, starts, strict=True):
        between = (images.c.collection == collection.key) & images.c.key.between(after_key + 1, last_key)
        if connection.execute(select(images.c.key).where(between).limit(1)).first():
            yield after_key, last_key
