"""The catalog's record of segments, their quantisers, and the deletions that they do not yet reflect."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from sqlalchemy import Connection, bindparam, delete, func, insert, select, update

from shapeseek.shapes.arrays import Integers
from shapeseek.store.catalog import Catalog, advance_generation
from shapeseek.store.collections import Collection
from shapeseek.store.lock import in_turn
from shapeseek.store.schema import collections, deletions, quantisers, segments
from shapeseek.store.segment_files import SUFFIX

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser


@dataclass(frozen=True)
class Segment:
    name: str
    collection: int
    quantiser: int | None
    after_key: int
    last_key: int
    row_count: int
    checksum: int


def segment_path(catalog: Catalog, name: str) -> Path:
    return catalog.segment_folder / (name + SUFFIX)


_SEGMENTS = select(segments).where(segments.c.collection == bindparam("within")).order_by(segments.c.last_key)
_DELETED_SINCE = select(deletions.c.image).where(
    deletions.c.collection == bindparam("within"), deletions.c.generation > bindparam("since")
)


def segments_of(connection: Connection, collection: int) -> list[Segment]:
    return [Segment(*row) for row in connection.execute(_SEGMENTS, {"within": collection})]


def deleted_since(connection: Connection, collection: int, generation: int) -> Integers:
    keys = connection.execute(_DELETED_SINCE, {"within": collection, "since": generation}).scalars().all()
    return np.array(keys, np.int64)


def deleted_rows(connection: Connection, collection: int, after_key: int, last_key: int) -> int:
    within = (deletions.c.collection == collection) & deletions.c.image.between(after_key + 1, last_key)
    return int(connection.execute(select(func.sum(deletions.c.row_count)).where(within)).scalar() or 0)


def replace_segments(
    connection: Connection, collection: int, after_key: int, last_key: int, built_at: int, new: Segment | None
) -> None:
    """Put one segment, read at generation `built_at`, in place of whatever held a range of keys."""
    connection.execute(
        delete(segments).where(
            segments.c.collection == collection, segments.c.last_key.between(after_key + 1, last_key)
        )
    )
    if new:
        connection.execute(insert(segments).values(asdict(new)))
    connection.execute(
        delete(deletions).where(
            deletions.c.collection == collection,
            deletions.c.image.between(after_key + 1, last_key),
            deletions.c.generation <= built_at,
        )
    )
    behind = (collections.c.key == collection) & (collections.c.sealed_key < last_key)
    connection.execute(update(collections).where(behind).values(sealed_key=last_key))
    in_use = select(segments.c.quantiser).where(segments.c.quantiser.is_not(None))
    newest = select(func.max(quantisers.c.key)).where(quantisers.c.collection == collection).scalar_subquery()
    retired = (
        (quantisers.c.collection == collection)
        & (quantisers.c.key < newest)
        & quantisers.c.key.not_in(in_use)
    )
    connection.execute(delete(quantisers).where(retired))
    advance_generation(connection, collection)


@contextmanager
def building(catalog: Catalog) -> Iterator[None]:
    """Be the one process that may change the store's segments."""
    with catalog.explained(), in_turn(catalog.folder / "segments.lock"):
        yield


def remove_unnamed_files(catalog: Catalog) -> None:
    """Only for the holder of `building`, and not while it writes a segment.

    A reader that has mapped such a file keeps its content; one that has yet to, reads the catalog instead.
    """
    with catalog.reading() as connection:
        named = set(connection.execute(select(segments.c.name)).scalars())
    for path in catalog.segment_folder.glob("*" + SUFFIX):
        if path.stem not in named:
            path.unlink()


def newest_quantiser(connection: Connection, collection: int) -> tuple[int, int] | None:
    """Its key, and how many rows the collection had ever been given when it was trained."""
    known = select(*quantisers.c["key", "rows_ever_added"]).where(quantisers.c.collection == collection)
    row = connection.execute(known.order_by(quantisers.c.key.desc()).limit(1)).first()
    return (row.key, row.rows_ever_added) if row else None


def load_quantiser(connection: Connection, key: int) -> "Quantiser":
    from shapeseek.shapes.quantiser import Quantiser  # A small store never pays for importing FAISS.

    return Quantiser.from_bytes(
        connection.execute(select(quantisers.c.centroids).where(quantisers.c.key == key)).scalar_one()
    )


def add_quantiser(connection: Connection, collection: Collection, quantiser: "Quantiser") -> None:
    connection.execute(
        insert(quantisers).values(
            collection=collection.key,
            rows_ever_added=collection.rows_ever_added,
            centroids=quantiser.to_bytes(),
        )
    )
