"""Collections, and the folders that feed them."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path

from sqlalchemy import Connection, insert, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.description import ReadAs
from shapeseek.store.schema import collections, sources

DEFAULT_COLLECTION = "default"


@dataclass(frozen=True)
class Collection:
    key: int
    name: str
    image_count: int = 0
    outline_count: int = 0
    row_count: int = 0
    rows_ever_added: int = 0
    sealed_key: int = 0
    generation: int = 0


@dataclass(frozen=True)
class Source:
    """A folder, which owns the ids that start with its name and a slash."""

    key: int
    name: str
    path: Path
    read_as: ReadAs = ReadAs.AUTO


def checked_name(name: str) -> str:
    if not re.fullmatch(r"[\w.-]{0,100}", name):
        message = f"The collection name {name[:120]!r} must be at most 100 letters, digits, '.', '-' or '_'."
        raise ShapeseekError(Reason.INVALID_ARGUMENT, message)
    return name or DEFAULT_COLLECTION


def all_collections(connection: Connection) -> list[Collection]:
    return [Collection(*row) for row in connection.execute(select(collections).order_by(collections.c.name))]


def find_collection(connection: Connection, name: str) -> Collection:
    """The default collection is empty, not missing, until its first write."""
    row = connection.execute(select(collections).where(collections.c.name == name)).first()
    if row:
        return Collection(*row)
    if name == DEFAULT_COLLECTION:
        return Collection(0, name)
    known = ", ".join(collection.name for collection in all_collections(connection)) or "none yet"
    raise ShapeseekError(
        Reason.COLLECTION_NOT_FOUND, f"There is no collection {name!r}. The store has: {known}."
    )


def ensure_collection(connection: Connection, name: str) -> int:
    """The key of the collection, which is made if it is new."""
    key = connection.execute(select(collections.c.key).where(collections.c.name == name)).scalar()
    if key is None:
        new = insert(collections).values(
            name=name, image_count=0, outline_count=0, row_count=0, rows_ever_added=0, sealed_key=0
        )
        key = connection.execute(new.returning(collections.c.key)).scalar_one()
    return int(key)


def sources_of(connection: Connection, collection: int) -> list[Source]:
    rows = connection.execute(
        select(sources).where(sources.c.collection == collection).order_by(sources.c.name)
    )
    return [Source(row.key, row.name, Path(os.fsdecode(row.path)), ReadAs(row.read_as)) for row in rows]


def ensure_source(
    connection: Connection, collection: int, path: Path, name: str, named_by_user: bool
) -> Source:
    """The source for a resolved folder. A name passes to another folder only on request, after a move."""
    known = sources_of(connection, collection)
    for source in known:
        if source.path == path and (source.name == name or not named_by_user):
            return source
    holder = next((source for source in known if source.name == name), None)
    if holder is None:
        new = insert(sources).values(
            collection=collection, name=name, path=os.fsencode(path), read_as=ReadAs.AUTO
        )
        return Source(connection.execute(new.returning(sources.c.key)).scalar_one(), name, path)
    if holder.path.exists() or not named_by_user:
        message = f"The name {name!r} belongs to the folder {holder.path}. Give {path} its own with --name"
        moved = "." if holder.path.exists() else f", or say `--name {name}` if it is that folder, moved."
        raise ShapeseekError(Reason.FOLDER_NAME_TAKEN, message + moved)
    connection.execute(update(sources).where(sources.c.key == holder.key).values(path=os.fsencode(path)))
    return replace(holder, path=path)


def set_read_as(connection: Connection, source: Source, read_as: ReadAs) -> Source:
    connection.execute(update(sources).where(sources.c.key == source.key).values(read_as=read_as))
    return replace(source, read_as=read_as)
