"""Read stored images and their outlines."""

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from operator import attrgetter
from typing import Any, Self

from sqlalchemy import (
    ColumnElement,
    Connection,
    Executable,
    Row,
    Select,
    bindparam,
    func,
    select,
    true,
    tuple_,
)

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.descriptors.description import EXTRACTOR_VERSION, SCENE_ROWS, Outline, ReadAs
from shapeseek.shapes.lengths import Unit, unit_of
from shapeseek.shapes.units import PICTURE_EOAC_SHAPE
from shapeseek.store.backends.buckets import Location, location
from shapeseek.store.descriptors import STORED, Per
from shapeseek.store.originals import content_hash, file_of
from shapeseek.store.tables.bulk import Among
from shapeseek.store.tables.checksums import damaged, is_intact
from shapeseek.store.tables.schema import contents, images, outlines, pages, sources, store

# SQLite takes 32,766 parameters in a statement.
IDS_AT_ONCE = 10_000
# Rows to fetch at a time from a table of uploads, each of which may be as large as an image.
UPLOADS_AT_ONCE = 32

AnyRow = Row[*tuple[Any, ...]]
Selection = tuple[int, int | None] | tuple[int, int | None, int | None]
"""Some of an image's outlines: those of a page, perhaps of one label only, and perhaps of one part only."""

SCENE_COUNT = func.coalesce(images.c.scene_count, 0)
PLAIN_ROWS = images.c.row_count - SCENE_ROWS * SCENE_COUNT
"""An image's number of outlines and pages."""
WITH_IDS = (images.c.collection == bindparam("within")) & Among(images.c.id, "ids")


@dataclass(frozen=True)
class Record:
    """What the indexer needs to know of a stored image in order to change it."""

    key: int
    collection: int
    id: str
    source: int | None
    file_stamp: str | None
    digest: bytes
    extractor_version: int
    width: float
    height: float
    read_as: str
    metadata: str
    listed_metadata: str
    listed_id: str | None
    resolution: float | None
    unit: str | None
    stated_unit: str | None
    is_intact: bool
    """A damaged image can be replaced or removed, but nothing may be taken over from it."""

    def verified(self) -> Self:
        """Return the record, or raise if it is damaged."""
        if not self.is_intact:
            raise damaged(f"the image {self.id!r}")
        return self


@dataclass(frozen=True)
class Origin:
    """An uploaded picture or polygon, or the path of a folder's file."""

    picture: bytes | None
    polygon: bytes | None
    path: Location | None
    digest: bytes
    read_as: ReadAs


@dataclass(frozen=True)
class StoredImage:
    """What the API reports of a stored image."""

    key: int
    id: str
    source: str | None
    width: float
    height: float
    outline_count: int
    indexed_at: float
    metadata: dict[str, Any]
    resolution: float
    """See `Description.resolution`. One that was never measured is estimated."""
    content_hash: bytes
    unit: Unit


def rows_by_id(
    connection: Connection, statement: Executable, collection: int, ids: Sequence[str]
) -> list[AnyRow]:
    """Run a statement whose condition is WITH_IDS."""
    return [
        row
        for start in range(0, len(ids), IDS_AT_ONCE)
        for row in connection.execute(
            statement, {"within": collection, "ids": list(ids[start : start + IDS_AT_ONCE])}
        )
    ]


def rows_among(
    connection: Connection,
    statement: Select[*tuple[Any, ...]],
    column: ColumnElement[Any],
    values: Iterable[Any],
) -> list[AnyRow]:
    """Run a statement for the rows in which a column has one of any number of values."""
    chosen, listed = statement.where(Among(column, "values")), list(values)
    pieces = (listed[start : start + IDS_AT_ONCE] for start in range(0, len(listed), IDS_AT_ONCE))
    return [row for piece in pieces for row in connection.execute(chosen, {"values": piece})]


def verified(row: AnyRow) -> AnyRow:
    """Return a whole row of an image, or of its outlines, pages or contents; raise if it is damaged."""
    if not is_intact(row):
        raise damaged(f"the image {row.id!r}" if "id" in row._fields else "an image")
    return row


_RECORD_COLUMNS = attrgetter(*(column.name for column in fields(Record)[:-1]))
_RECORDS_WITH_IDS = select(images).where(WITH_IDS)
_OUTDATED = images.c.extractor_version < EXTRACTOR_VERSION


def record_of(row: AnyRow) -> Record:
    """Make the record of a whole row of `images`."""
    return Record(*_RECORD_COLUMNS(row), is_intact=is_intact(row))  # type: ignore[misc]


def records(connection: Connection, collection: int, ids: Sequence[str]) -> dict[str, Record]:
    """Return by id the records of those of the ids that are stored."""
    return {row.id: record_of(row) for row in rows_by_id(connection, _RECORDS_WITH_IDS, collection, ids)}


def outdated(connection: Connection, after: Record | None, limit: int) -> list[Record]:
    """Return the next images, of any collection, that an older extractor described."""
    order = images.c["extractor_version", "key"]
    later = tuple_(*order) > ((after.extractor_version, after.key) if after else (-1, 0))
    rows = connection.execute(select(images).where(_OUTDATED, later).order_by(*order).limit(limit))
    return list(map(record_of, rows))


def count_outdated(connection: Connection) -> int:
    """Count the images, of any collection, that an older extractor described."""
    return connection.execute(select(func.count()).where(_OUTDATED)).scalar_one()


_STORED = select(images, sources.c.name).outerjoin_from(images, sources, images.c.source == sources.c.key)


def _stored(row: AnyRow) -> StoredImage:
    if not is_intact(row[:-1]):
        raise damaged(f"the image {row.id!r}")
    sizes = row.width, row.height, row.outline_count, row.indexed_at
    details = json.loads(row.metadata), _resolution(row), content_hash(row.digest), unit_in(row)
    return StoredImage(row.key, row.id, row.name, *sizes, *details)


def unit_in(row: AnyRow) -> Unit:
    """Return the unit in a whole row of `images`. What the caller stated overrides the content's own."""
    return unit_of(row.stated_unit or row.unit, row.resolution)


def _resolution(row: AnyRow) -> float:
    """Where none was measured, assume a pixel; but a polygon or an SVG may be only a few units wide."""
    return float(min(1, max(row.width, row.height) / 256) if row.resolution is None else row.resolution)


def find_image(connection: Connection, collection: int, image_id: str) -> StoredImage:
    """Return the image that has an id, or raise IMAGE_NOT_FOUND."""
    row = connection.execute(
        _STORED.where(images.c.collection == collection, images.c.id == image_id)
    ).first()
    if row is None:
        raise not_found(image_id)
    return _stored(row)


def not_found(image_id: str) -> ShapeseekError:
    """Make the error for an id that the collection does not have."""
    return ShapeseekError(Reason.IMAGE_NOT_FOUND, f"The collection has no image {image_id[:200]!r}.")


def list_images(
    connection: Connection, collection: int, after_id: str, limit: int, offset: int = 0
) -> list[StoredImage]:
    """List in order up to `limit` images whose ids follow an id, after the first `offset` of those."""
    page = _STORED.where(images.c.collection == collection, images.c.id > after_id).order_by(images.c.id)
    return [_stored(row) for row in connection.execute(page.limit(limit).offset(offset))]


def first_ids(connection: Connection, collection: int, limit: int) -> Sequence[str]:
    """Return the first few ids of a collection, of damaged images too."""
    ids = select(images.c.id).where(images.c.collection == collection).order_by(images.c.id)
    return connection.execute(ids.limit(limit)).scalars().all()


def find_images(connection: Connection, collection: int, ids: Sequence[str]) -> list[StoredImage]:
    """Return the images for those of the ids that are stored, in the order of ids."""
    found = map(_stored, rows_by_id(connection, _STORED.where(WITH_IDS), collection, ids))
    return sorted(found, key=lambda image: image.id)


def key_range(
    connection: Connection, collection: int, after_key: int, last_key: int, max_rows: int
) -> tuple[int, int]:
    """Return the last key and the row count of the longest start of a range that fits `max_rows`."""
    within = select(*images.c["key", "row_count"]).where(
        images.c.collection == collection, images.c.key.between(after_key + 1, last_key)
    )
    total, in_order = 0, within.order_by(images.c.key)
    with connection.execute(in_order.execution_options(yield_per=min(max_rows + 1, IDS_AT_ONCE))) as rows:
        for key, count in rows:
            if total and total + count > max_rows:
                return key - 1, total
            total += count
    return last_key, total


_LAST_KEY = select(store.c.last_image_key)


def last_image_key(connection: Connection) -> int:
    """Return the highest key that any image has been given."""
    return int(connection.execute(_LAST_KEY).scalar_one())


_OUTLINE_VALUES = ("angle", "area", "perimeter", "hole", "parent", "label", "filled", "page", "part")


def _outlines(rows: Sequence[AnyRow]) -> list[Outline]:
    if not rows:
        return []
    column = dict(zip(rows[0]._fields, zip(*map(verified, rows), strict=True), strict=True))
    values = {name: column[name] for name in _OUTLINE_VALUES}
    values["centre"] = tuple(zip(column["centre_x"], column["centre_y"], strict=True))
    values |= {one.attribute: tuple(one.decode(column[one.column])) for one in STORED[Per.OUTLINE].values()}
    return [Outline(**dict(zip(values, one, strict=True))) for one in zip(*values.values(), strict=True)]


def outlines_of(connection: Connection, image: int, limit: int | None = None) -> list[Outline]:
    """Return an image's first outlines, or all of them."""
    chosen = select(outlines).where(outlines.c.image == image).order_by(outlines.c.number).limit(limit)
    return _outlines(connection.execute(chosen).all())


_SIZES = select(*images.c["key", "id", "outline_count", "width", "height", "resolution"]).where(WITH_IDS)
_OF_IMAGES = select(outlines).where(Among(outlines.c.image, "keys")).order_by(*outlines.primary_key)


def figure_outlines(
    connection: Connection, collection: int, wanted: Mapping[str, Selection], limit: int
) -> dict[str, tuple[dict[int, Outline], float]]:
    """Return, by id, the numbered outlines that are selected, and their resolution."""
    found = {row.key: row for row in rows_by_id(connection, _SIZES, collection, list(wanted))}
    rows = list(
        connection.execute(_OF_IMAGES, {"keys": [key for key in found if found[key].outline_count <= limit]})
    )
    for image in (one for one in found.values() if one.outline_count > limit):
        page, label, part = (*wanted[image.id], None)[:3]
        chosen = _OF_IMAGES.where(
            outlines.c.page == page,
            true() if label is None else outlines.c.label == label,
            true() if part is None else outlines.c.part == part,
        )
        rows += connection.execute(chosen.limit(limit), {"keys": [image.key]})
    figures: dict[str, tuple[dict[int, Outline], float]] = {}
    for (key, number, *_), outline in zip(rows, _outlines(rows), strict=True):
        image_id = found[key].id
        page, label, part = (*wanted[image_id], None)[:3]
        if page == outline.page and label in (None, outline.label) and part in (None, outline.part):
            figures.setdefault(image_id, ({}, _resolution(found[key])))[0][number] = outline
    return figures


def eoacs_of(connection: Connection, image: int) -> dict[int, Bytes]:
    """Return the EOAC of each of an image's pages, in order, as PICTURE_EOAC_SHAPE uint8."""
    chosen = select(pages).where(pages.c.image == image).order_by(pages.c.number)
    rows = map(verified, connection.execute(chosen))
    return {
        row.number: STORED[Per.PAGE]["page_eoacs"].decode([row.eoac]).reshape(PICTURE_EOAC_SHAPE)
        for row in rows
    }


def preview_of(connection: Connection, image: int) -> bytes:
    """Return an image's encoded preview, which is empty for a polygon."""
    return connection.execute(select(contents.c.preview).where(contents.c.image == image)).scalar() or b""


def origin_of(connection: Connection, image: int) -> Origin:
    """Return what an image was made from, or raise if that record is damaged."""
    content = connection.execute(select(contents).where(contents.c.image == image)).first()
    row = connection.execute(
        select(sources.c.path, *images.c["id", "digest", "read_as"])
        .select_from(images.outerjoin(sources))
        .where(images.c.key == image)
    ).one()
    if not (content and is_intact(content)):
        raise damaged(f"the image {row.id!r}")
    path = file_of(location(os.fsdecode(row.path)), row.id) if row.path else None
    return Origin(content.picture, content.polygon, path, row.digest, ReadAs(row.read_as))
