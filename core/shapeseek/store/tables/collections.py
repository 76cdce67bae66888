"""Collections, and the folders that feed them."""

import os
import re
from dataclasses import asdict, dataclass, replace

from sqlalchemy import Connection, bindparam, delete, select

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.descriptors.description import ReadAs
from shapeseek.store.backends.buckets import Location, location
from shapeseek.store.catalog import advance_generation
from shapeseek.store.tables import change_log, schema
from shapeseek.store.tables.bulk import insert_numbered, insert_rows
from shapeseek.store.tables.change_log import Change, Kind
from shapeseek.store.tables.checksums import damaged, is_intact, update_integers, update_where
from shapeseek.store.tables.schema import collections, sources

DEFAULT_COLLECTION = "default"


@dataclass(frozen=True)
class Collection:
    """A row of the table `collections`."""

    key: int
    name: str
    image_count: int = 0
    outline_count: int = 0
    row_count: int = 0
    rows_ever_added: int = 0
    sealed_key: int = 0
    generation: int = 0
    segment_rows: int = 0


@dataclass(frozen=True)
class Source:
    """A folder, which owns the ids that start with its name and a slash."""

    key: int
    name: str
    path: Location
    read_as: ReadAs = ReadAs.AUTO
    sidecar: Location | None = None
    sidecar_stamp: str | None = None
    column_types: str | None = None


def checked_name(name: str) -> str:
    """Return a valid collection name, or the default for an empty one. Raise for any other."""
    if not re.fullmatch(r"[\w.-]{0,100}", name):
        message = f"The collection name {name[:120]!r} must be at most 100 letters, digits, '.', '-' or '_'."
        raise ShapeseekError(Reason.INVALID_ARGUMENT, message)
    return name or DEFAULT_COLLECTION


_ALL = select(collections).order_by(collections.c.name)
_NAMED = select(collections).where(collections.c.name == bindparam("name"))
_SOURCES = select(sources).where(sources.c.collection == bindparam("collection")).order_by(sources.c.name)


def all_collections(connection: Connection) -> list[Collection]:
    """List the store's collections in the order of their names."""
    return [Collection(*row[:-1]) for row in connection.execute(_ALL)]


def collection_named(connection: Connection, name: str) -> Collection | None:
    """Return the collection that has a name, or None."""
    row = connection.execute(_NAMED, {"name": name}).first()
    return Collection(*row[:-1]) if row else None


def still_exists(connection: Connection, collection: int) -> bool:
    """Say whether a collection has this key."""
    return bool(connection.execute(select(collections.c.key).where(collections.c.key == collection)).first())


def find_collection(connection: Connection, name: str) -> Collection:
    """Return a collection, or raise. The default collection is empty, not missing, until its first write."""
    if found := collection_named(connection, name):
        return found
    if name == DEFAULT_COLLECTION:
        return Collection(0, name)
    known = ", ".join(collection.name for collection in all_collections(connection)[:20]) or "none yet"
    raise ShapeseekError(
        Reason.COLLECTION_NOT_FOUND, f"There is no collection {name!r}. The store has: {known}."
    )


def ensure_collection(connection: Connection, name: str) -> int:
    """Return the key of a collection, after creating it if it is new."""
    if found := collection_named(connection, name):
        return found.key
    key = advance_generation(connection)
    insert_rows(connection, collections, [asdict(Collection(key, name, generation=key))])
    change_log.record(connection, key, [Change(Kind.COLLECTION_CREATED)])
    return key


def set_segment_rows(connection: Connection, name: str, rows: int) -> None:
    """Set the maximum number of rows in a collection's segments. The collection is created if it is new."""
    key = ensure_collection(connection, name)
    connection.execute(update_integers(collections, segment_rows=rows).where(collections.c.key == key))
    advance_generation(connection, key)


def drop_collection(connection: Connection, collection: int) -> None:
    """Remove a collection that has no images left, with its folders and segments."""
    for source in sources_of(connection, collection):
        drop_source(connection, source.key)
    for table in (schema.deletions, schema.segments, schema.quantisers):
        connection.execute(delete(table).where(table.c.collection == collection))
    change_log.record(connection, collection, [Change(Kind.COLLECTION_DELETED)])
    connection.execute(delete(collections).where(collections.c.key == collection))
    advance_generation(connection)


def sources_of(connection: Connection, collection: int) -> list[Source]:
    """List a collection's folders in the order of their names."""
    rows = connection.execute(_SOURCES, {"collection": collection}).all()
    if not all(map(is_intact, rows)):
        raise damaged("an indexed folder")
    return [
        Source(
            row.key,
            row.name,
            location(os.fsdecode(row.path)),
            ReadAs(row.read_as),
            location(os.fsdecode(row.sidecar)) if row.sidecar else None,
            row.sidecar_stamp,
            row.column_types,
        )
        for row in rows
    ]


def drop_source(connection: Connection, source: int) -> None:
    """Remove a folder that has no images left, with all that is remembered of its files."""
    for table in (schema.rejected_files, schema.departed_files, schema.directories):
        connection.execute(delete(table).where(table.c.source == source))
    connection.execute(delete(sources).where(sources.c.key == source))


def ensure_source(
    connection: Connection, collection: int, path: Location, name: str, named_by_user: bool
) -> Source:
    """Find or add the source for a resolved folder. A name passes to a moved folder only on request."""
    known = sources_of(connection, collection)
    for source in known:
        if source.path == path and (source.name == name or not named_by_user):
            return source
    holder = next((source for source in known if source.name == name), None)
    if holder is None:
        new = {"collection": collection, "name": name, "path": os.fsencode(str(path)), "read_as": ReadAs.AUTO}
        return Source(insert_numbered(connection, sources, **new), name, path)
    if holder.path.exists() or not named_by_user:
        message = f"The name {name!r} belongs to the folder {holder.path}. Give {path} its own with --name"
        moved = "." if holder.path.exists() else f", or say `--name {name}` if it is that folder, moved."
        raise ShapeseekError(Reason.FOLDER_NAME_TAKEN, message + moved)
    connection.execute(delete(schema.directories).where(schema.directories.c.source == holder.key))
    return save_source(connection, replace(holder, path=path))


def save_source(connection: Connection, source: Source) -> Source:
    """Write a source's path and settings to the catalog, and return it."""
    update_where(
        connection,
        sources,
        sources.c.key == source.key,
        path=os.fsencode(str(source.path)),
        read_as=source.read_as,
        sidecar=os.fsencode(str(source.sidecar)) if source.sidecar else None,
        sidecar_stamp=source.sidecar_stamp,
        column_types=source.column_types,
    )
    return source
