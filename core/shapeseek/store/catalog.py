"""Open a store's catalog, and run transactions on it."""

import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from filelock import FileLock
from sqlalchemy import URL, Connection, create_engine, event, exc, inspect, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store import schema

CATALOG_FILE = "catalog.sqlite"
BUSY_SECONDS = 60


class Catalog:
    """The source of truth. Threads and processes may share it."""

    def __init__(self, folder: Path, create: bool = False) -> None:
        self.folder = folder.absolute()
        self.segment_folder = self.folder / "segments"
        path = self.folder / CATALOG_FILE
        if not create and not path.is_file():
            message = f"There is no store at {folder}. Make one with `shapeseek index DIR`, or give --store."
            raise ShapeseekError(Reason.STORE_NOT_FOUND, message)
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(url, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)
        event.listen(self._engine, "connect", _configure)
        with self._explained():
            self.folder.mkdir(parents=True, exist_ok=True)
            if self._format_version() < schema.FORMAT_VERSION:
                self._upgrade()
            self._watcher = self._engine.raw_connection()
        self._watcher_lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._watcher.close()
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        """A connection that sees the catalog as of one moment."""
        with self._explained(), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends."""
        with self._explained(), self._engine.begin() as connection:
            # A reader that turns writer fails at once if another has written; this way it waits its turn.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def latest_generation(self) -> int:
        """Every search asks this, so it bypasses SQLAlchemy, which would take ten times as long."""
        with self._watcher_lock:
            cursor = self._watcher.cursor()
            cursor.execute("SELECT generation FROM store")
            return int(cursor.fetchall()[0][0])

    def _format_version(self) -> int:
        with self.reading() as connection:
            if not inspect(connection).has_table(schema.store.name):
                return 0
            version: int = connection.execute(select(schema.store.c.format_version)).scalar_one()
        if version > schema.FORMAT_VERSION:
            raise ShapeseekError(
                Reason.STORE_TOO_NEW,
                f"The store at {self.folder} has format {version}, and this release reads up to "
                f"{schema.FORMAT_VERSION}. Upgrade shapeseek.",
            )
        return version

    def _upgrade(self) -> None:
        from shapeseek.store.migrations import migrate  # Alembic is slow to import and seldom needed.

        # Switching to WAL does not wait for other connections, so processes take turns.
        with FileLock(self.folder / "upgrade.lock"):
            self.segment_folder.mkdir(exist_ok=True)
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.writing() as connection:
                migrate(connection)
                connection.execute(update(schema.store).values(format_version=schema.FORMAT_VERSION))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (exc.IntegrityError, exc.ProgrammingError):
            raise
        except (exc.DatabaseError, OSError) as error:
            cause = error.orig if isinstance(error, exc.DatabaseError) else error
            message = f"The store at {self.folder} cannot be used: {cause}."
            raise ShapeseekError(Reason.STORE_UNAVAILABLE, message) from error


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver's own BEGIN would leave reads outside the transaction.
    connection.execute("PRAGMA synchronous=FULL")  # Or a power cut could undo an acknowledged write.
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute(f"PRAGMA journal_size_limit={64 << 20}")


def generation(connection: Connection) -> int:
    return int(connection.execute(select(schema.store.c.generation)).scalar_one())


def advance_generation(connection: Connection) -> int:
    """Tell readers that this transaction changes what a search sees."""
    counter = schema.store.c.generation
    return int(
        connection.execute(
            update(schema.store).values(generation=counter + 1).returning(counter)
        ).scalar_one()
    )
