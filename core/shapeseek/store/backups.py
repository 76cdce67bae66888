"""A store of either kind as one file: a ZIP archive, with checksums, of a SQLite catalog and the segments."""

import os
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import Connection, Table, delete, exc, func, select

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store import schema
from shapeseek.store.bulk import insert_rows
from shapeseek.store.catalog import Catalog, Store, generation, local_folder
from shapeseek.store.images import UPLOADS_AT_ONCE
from shapeseek.store.segment_files import SUFFIX, DamagedSegmentError
from shapeseek.store.segment_folder import sync
from shapeseek.store.segments import segment_names
from shapeseek.store.sqlite import CATALOG_FILE, SEGMENT_FOLDER, Sqlite

ROWS_AT_ONCE = 2_000


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """A folder beside the target, so that the target appears whole or not at all."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            yield Path(folder)
        sync(target.parent)
    except (OSError, exc.OperationalError) as error:
        message = f"{target} cannot be written: {getattr(error, 'orig', error)}."
        raise ShapeseekError(Reason.STORE_UNAVAILABLE, message) from error


def _member(segment: str) -> str:
    return f"{SEGMENT_FOLDER}/{segment}{SUFFIX}"


def back_up(catalog: Catalog, archive: Path) -> None:
    """It holds every write that was acknowledged before this began, applied or not."""
    if os.path.lexists(archive):
        raise ShapeseekError(
            Reason.INVALID_ARGUMENT, f"{archive} already exists. Give the name of a new file."
        )
    with _workspace(archive) as folder:
        if isinstance(catalog.database, Sqlite):
            catalog.database.copy_to(folder / CATALOG_FILE)
        else:
            with Catalog(folder, create=True) as copy, copy.writing(promising=False) as target:
                _copy_tables(catalog, target)
        with Catalog(folder) as copy, copy.reading() as connection:
            names = segment_names(connection)
        with zipfile.ZipFile(folder / "archive", "x", strict_timestamps=False) as packed:
            for name in names:
                # Merged away since: a restore builds it again.
                with suppress(DamagedSegmentError):
                    with catalog.explained():
                        content = catalog.files.read(name)
                    packed.writestr(_member(name), content)
            packed.write(folder / CATALOG_FILE, CATALOG_FILE)
        sync(folder / "archive")
        (folder / "archive").rename(archive)


def _copy_tables(source: Catalog, target: Connection) -> None:
    target.execute(delete(schema.store))
    for table, rows in _rows_of(source):
        if table is schema.writes:  # A refused id may hold a NUL, which only an INSERT mends.
            target.execute(table.insert(), rows)
        else:
            insert_rows(target, table, rows)


def _rows_of(catalog: Catalog) -> Iterator[tuple[Table, list[dict[str, object]]]]:
    """As of one moment. A generator, so that a failure of the target is not blamed on this store."""
    with catalog.reading() as connection:
        for table in schema.tables.sorted_tables:
            size = UPLOADS_AT_ONCE if "picture" in table.c or table is schema.quantisers else ROWS_AT_ONCE
            names = table.c.keys()
            for rows in connection.execute(select(table).execution_options(yield_per=size)).partitions():
                yield table, [dict(zip(names, row, strict=True)) for row in rows]


def restore(archive: Path, store: Store) -> None:
    """Make a new store. It may lack segments, which a check rebuilds."""
    if not archive.is_file():
        raise ShapeseekError(Reason.INVALID_BACKUP, f"There is no file {archive}.")
    try:
        if folder := local_folder(store):
            _restore_to_folder(archive, folder)
        else:
            _restore_to_shared(archive, store)
    except (zipfile.BadZipFile, KeyError, EOFError) as error:
        message = f"{archive} is not a whole shapeseek backup: {error}."
        raise ShapeseekError(Reason.INVALID_BACKUP, message) from error


def _not_empty(store: object) -> ShapeseekError:
    message = f"{store} is not empty, and a restore replaces nothing. Move it away, or give another --store."
    return ShapeseekError(Reason.INVALID_ARGUMENT, message)


def _unpack_segments(packed: zipfile.ZipFile, backup: Catalog, target: Catalog) -> None:
    with backup.reading() as connection:
        names, members = segment_names(connection), set(packed.namelist())
    for name in names:
        if _member(name) in members:
            target.files.write(name, packed.read(_member(name)))


def _restore_to_folder(archive: Path, store: Path) -> None:
    if store.exists() and (not store.is_dir() or any(one.name != "lost+found" for one in store.iterdir())):
        raise _not_empty(store)
    # Inside the store, which may be a mount point.
    with zipfile.ZipFile(archive) as packed, _workspace(store / CATALOG_FILE) as folder:
        sync(Path(packed.extract(CATALOG_FILE, folder)))
        (folder / SEGMENT_FOLDER).mkdir()
        with Catalog(folder) as backup:
            _unpack_segments(packed, backup, backup)
        for name in (SEGMENT_FOLDER, CATALOG_FILE):
            (folder / name).rename(store / name)


def _restore_to_shared(archive: Path, store: Store) -> None:
    """In one transaction, so that one which fails leaves an empty store, and can be run again."""

    def refuse_if_used(connection: Connection) -> None:
        if generation(connection) or connection.execute(select(schema.writes.c.key).limit(1)).first():
            raise _not_empty(target.name)

    with Catalog(store, create=True) as target, TemporaryDirectory(prefix="shapeseek-") as folder:
        with target.reading() as connection:
            refuse_if_used(connection)
        # With the lock, or a running indexer would remove the segments that the catalog does not yet name.
        with target.building(), zipfile.ZipFile(archive) as packed:
            packed.extract(CATALOG_FILE, folder)
            with Catalog(Path(folder)) as backup:
                _unpack_segments(packed, backup, target)
                with target.writing(promising=False) as connection:
                    refuse_if_used(connection)
                    _copy_tables(backup, connection)
                    for table in (schema.sources, schema.quantisers):
                        sequence = func.pg_get_serial_sequence(table.name, "key")
                        connection.execute(select(func.setval(sequence, func.max(table.c.key))))
                    connection.exec_driver_sql(f"ANALYZE {', '.join(schema.tables.tables)}")
