"""A store as one file: a ZIP archive, with checksums, of its catalog and its segments."""

import os
import sqlite3
import zipfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from sqlalchemy import exc, select

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store import schema
from shapeseek.store.catalog import CATALOG_FILE, Catalog
from shapeseek.store.segment_files import sync_folder
from shapeseek.store.segments import segment_path


@contextmanager
def _workspace(target: Path) -> Iterator[Path]:
    """A folder beside the target, so that the target appears whole or not at all."""
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=f".{target.name}.", dir=target.parent) as folder:
            yield Path(folder)
        sync_folder(target.parent)
    except (OSError, exc.OperationalError) as error:
        message = f"{target} cannot be written: {getattr(error, 'orig', error)}."
        raise ShapeseekError(Reason.STORE_UNAVAILABLE, message) from error


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())


def back_up(catalog: Catalog, archive: Path) -> None:
    """It holds every write that was acknowledged before this began, applied or not."""
    if os.path.lexists(archive):
        raise ShapeseekError(
            Reason.INVALID_ARGUMENT, f"{archive} already exists. Give the name of a new file."
        )
    with _workspace(archive) as folder:
        catalog.copy_to(folder / CATALOG_FILE)
        with closing(sqlite3.connect(folder / CATALOG_FILE)) as copy:
            copy.execute("PRAGMA journal_mode=WAL")  # A copy does not inherit it.
            names = [name for (name,) in copy.execute("SELECT name FROM segments")]
        with zipfile.ZipFile(folder / "archive", "x", strict_timestamps=False) as packed:
            for path in (segment_path(catalog, name) for name in names):
                with suppress(FileNotFoundError):  # Merged away since: a restore builds it again.
                    packed.write(path, path.relative_to(catalog.folder))
            packed.write(folder / CATALOG_FILE, CATALOG_FILE)
        _sync(folder / "archive")
        (folder / "archive").rename(archive)


def restore(archive: Path, store: Path) -> None:
    """Make a new store. It may lack segments, which a check rebuilds."""
    if store.exists() and (not store.is_dir() or any(one.name != "lost+found" for one in store.iterdir())):
        message = (
            f"{store} is not empty, and a restore replaces nothing. Move it away, or give another --store."
        )
        raise ShapeseekError(Reason.INVALID_ARGUMENT, message)
    if not archive.is_file():
        raise ShapeseekError(Reason.INVALID_BACKUP, f"There is no file {archive}.")
    try:
        # Inside the store, which may be a mount point.
        with zipfile.ZipFile(archive) as packed, _workspace(store / CATALOG_FILE) as folder:
            _sync(Path(packed.extract(CATALOG_FILE, folder)))
            with Catalog(folder) as catalog, catalog.reading() as connection:
                names = connection.execute(select(schema.segments.c.name)).scalars().all()
                wanted = {str(segment_path(catalog, name).relative_to(catalog.folder)) for name in names}
                catalog.segment_folder.mkdir(exist_ok=True)
            for member in wanted.intersection(packed.namelist()):
                _sync(Path(packed.extract(member, folder)))
            for name in (catalog.segment_folder.name, CATALOG_FILE):
                (folder / name).rename(store / name)
    except (zipfile.BadZipFile, KeyError, EOFError) as error:
        message = f"{archive} is not a whole shapeseek backup: {error}."
        raise ShapeseekError(Reason.INVALID_BACKUP, message) from error
