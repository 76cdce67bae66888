"""Find the damaged rows of a catalog, and discard them on request."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, Connection, Table, delete, func, select, true, update

from shapeseek.shapes.descriptors.description import ReadAs
from shapeseek.store.originals import digest_of
from shapeseek.store.tables import change_log, schema
from shapeseek.store.tables.checksums import ROW_CHECKSUM, checksum_of, damaged, is_intact
from shapeseek.store.tables.image_changes import remove_images
from shapeseek.store.tables.images import PLAIN_ROWS, SCENE_COUNT, UPLOADS_AT_ONCE, AnyRow
from shapeseek.store.tables.schema import (
    collections,
    contents,
    images,
    outlines,
    pages,
    scenes,
    store,
    writes,
)
from shapeseek.store.tables.writes import State

ROWS_AT_ONCE = 2_000
# What these hold is made again from the images, or by the next sync.
SEARCH_TABLES = (schema.segments, schema.deletions, schema.quantisers)
SYNC_TABLES = (schema.rejected_files, schema.directories)


@dataclass(frozen=True)
class Damage:
    """A row that is not as it was written."""

    message: str
    table: Table
    row: AnyRow

    @property
    def loses_data(self) -> bool:
        """Whether the row holds something that cannot be made again."""
        return self.table not in (*SEARCH_TABLES, *SYNC_TABLES, schema.changes)


def all_rows(connection: Connection, table: Table) -> Iterator[list[AnyRow]]:
    """Read a table in pieces that fit in memory."""
    size = UPLOADS_AT_ONCE if "picture" in table.c or table is schema.quantisers else ROWS_AT_ONCE
    return map(list, connection.execute(select(table).execution_options(yield_per=size)).partitions())


def find_damage(connection: Connection) -> Iterator[Damage]:
    """Test every row against its checksum, and every image for all of its parts."""
    reported: set[int] = set()

    def of_image(key: int, fault: str) -> Iterator[Damage]:
        if key not in reported and (
            row := connection.execute(select(images).where(images.c.key == key)).first()
        ):
            reported.add(key)
            yield Damage(f"The image {row.id!r} {fault}.", images, row)

    for table in schema.tables.sorted_tables:
        for row in (row for rows in all_rows(connection, table) for row in rows if not is_intact(row)):
            if table in _PARTS:
                yield from of_image(row[0], f"has a damaged value among its {_PARTS[table]}")
            elif not is_intact(_recounted(connection, table, row)):
                name = next((f" for {row._mapping[one]!r}" for one in _NAMES if one in table.c), "")
                yield Damage(f"The catalog's table `{table.name}` has a damaged row{name}.", table, row)
    for key in connection.execute(_INCOMPLETE).scalars().all():
        yield from of_image(key, "has a part missing from the catalog")
    # A checksum says nothing of damage from before a migration gave it, but an upload's digest does.
    for row in connection.execute(_UPLOADS):
        if (
            row.key not in reported
            and digest_of(row.picture or row.polygon or b"", ReadAs(row.read_as)) != row.digest
        ):
            yield from of_image(row.key, "has an original that is not what was uploaded")


def _rows_in(table: Table) -> ColumnElement[int]:
    return select(func.count()).where(table.c.image == images.c.key).scalar_subquery()


_PARTS = {
    images: "metadata and sizes",
    outlines: "outlines",
    pages: "pages",
    scenes: "scenes",
    contents: "original and preview",
}
_NAMES = ("id", "name", "target")
_INCOMPLETE = select(images.c.key).where(
    (_rows_in(outlines) != images.c.outline_count)
    | (_rows_in(pages) != PLAIN_ROWS - images.c.outline_count)
    | (_rows_in(scenes) != SCENE_COUNT)
    | (_rows_in(contents) != 1)
)
_UPLOADS = (
    select(*images.c["key", "digest", "read_as"], *contents.c["picture", "polygon"])
    .join_from(images, contents)
    .where(images.c.source.is_(None))
    .execution_options(yield_per=UPLOADS_AT_ONCE)
)


def discard(connection: Connection, damage: Damage) -> None:
    """Remove a damaged row, or fail a queued write. A row that the store needs is accepted as it stands."""
    table, row = damage.table, damage.row
    if table is images:
        remove_images(connection, row.collection, [row.id])
    elif table is schema.changes:
        change_log.restart(connection)  # Without the row alone, a reader might miss a change.
    elif table is writes and row.state not in (State.APPLIED, State.FAILED):
        # The row stays, since a write that is no longer listed is reported as applied.
        error = damaged("this write")
        failed = {"state": State.FAILED, "reason": error.reason, "message": error.message}
        emptied = dict.fromkeys(("details", "picture", "polygon"))
        _rewrite(connection, table, row, tuple((row._asdict() | failed | emptied).values()))
    elif table in (store, collections, schema.sources, writes):
        _rewrite(connection, table, row, row)
    else:
        connection.execute(delete(table).where(*_is_row(table, row)))


def _is_row(table: Table, row: AnyRow) -> list[ColumnElement[bool]]:
    return [true(), *(key == row._mapping[key] for key in table.primary_key)]


def _rewrite(connection: Connection, table: Table, row: AnyRow, values: Any) -> None:
    new = dict(zip(row._fields, values, strict=True)) | {ROW_CHECKSUM: checksum_of(values[:-1])}
    connection.execute(update(table).where(*_is_row(table, row)).values(new))


def _recounted(connection: Connection, table: Table, row: AnyRow) -> tuple[Any, ...]:
    """Return a row with its true counts, if it keeps any."""
    if table is collections:
        sums = {name: func.sum(images.c[name]) for name in ("outline_count", "row_count")}
        counts, within = {"image_count": func.count(), **sums}, images.c.collection == row.key
    elif table is store:
        content = func.coalesce(func.length(writes.c.picture), func.length(writes.c.polygon), 0)
        size = func.sum(content + func.coalesce(func.length(writes.c.details), 0))
        counts, within = (
            {"pending_writes": func.count(), "pending_bytes": size},
            writes.c.state == State.PENDING,
        )
    else:
        return tuple(row)
    found = connection.execute(select(*counts.values()).where(within)).one()
    return tuple(
        (row._asdict() | {name: int(n or 0) for name, n in zip(counts, found, strict=True)}).values()
    )


def miscounted(connection: Connection) -> Iterator[tuple[Table, AnyRow, tuple[Any, ...]]]:
    """Find the rows whose only fault is a count of images or of queued writes, each with its true values."""
    for table in (store, collections):
        for row in connection.execute(select(table)).all():
            if (right := _recounted(connection, table, row)) != row and (is_intact(row) or is_intact(right)):
                yield table, row, right


def recount(connection: Connection) -> None:
    """Put the counts right."""
    for table, row, right in list(miscounted(connection)):
        _rewrite(connection, table, row, right)
