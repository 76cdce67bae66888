"""Open a store's catalog, and run transactions on it."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

from sqlalchemy import URL, Connection, bindparam, create_engine, event, exc, inspect, select, update

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import checkpoint
from shapeseek.store import schema
from shapeseek.store.lock import in_turn
from shapeseek.store.migrations import create_newest, migrate

CATALOG_FILE = "catalog.sqlite"
BUSY_SECONDS = 60
LOG_BYTES = 16 << 20
# Free pages are used again, so they go back to the file system only when there are this many.
SPARE_SHARE = 0.25
PAGES_A_SHRINK = 4_096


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
        self._engine = create_engine(
            url, connect_args={"timeout": BUSY_SECONDS}, pool_size=16, max_overflow=-1, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        self._writer = threading.Lock()
        with self.explained():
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
        with self.explained(), self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self, promising: bool = True) -> Iterator[Connection]:
        """A transaction that is on disk when the block ends.

        If `promising`, every later search sees all changes so far. Otherwise they do so soon.
        """
        with self._turn_to_write(), self._engine.begin() as connection:
            # A reader that turns writer fails at once if another has written; this way it waits its turn.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection
            if promising:
                connection.execute(_PROMISE)

    @contextmanager
    def _turn_to_write(self) -> Iterator[None]:
        # One thread of each process queues for the file, so that a server cannot crowd out the indexer.
        while not self._writer.acquire(timeout=0.1):
            checkpoint()
        try:
            with self.explained(), in_turn(self.folder / "writer.lock"):
                yield
        finally:
            self._writer.release()

    def glance(self, statement: str) -> list[Any]:
        """For what is asked all the time. It bypasses SQLAlchemy, which would take ten times as long."""
        with self._watcher_lock, self.explained():
            cursor = self._watcher.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())

    def latest_generation(self) -> int:
        return int(self.glance("SELECT generation FROM store")[0][0])

    def promised_generation(self) -> int:
        return int(self.glance("SELECT promised FROM store")[0][0])

    def promise(self, generation: int) -> None:
        if generation > self.promised_generation():
            with self.writing(promising=False) as connection:
                behind = schema.store.c.promised < generation
                connection.execute(update(schema.store).where(behind).values(promised=generation))

    def copy_to(self, path: Path) -> None:
        """Write the catalog, as of one moment, to a new file. Readers and writers go on meanwhile."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))

    def shrink(self) -> None:
        """Give back some of the disk space that the files hold in vain."""
        with self._turn_to_write(), closing(sqlite3.connect(self.folder / CATALOG_FILE, 0.2)) as connection:
            [(free,)], [(pages,)] = (
                connection.execute(f"PRAGMA {count}").fetchall() for count in ("freelist_count", "page_count")
            )
            if free > max(SPARE_SHARE * pages, PAGES_A_SHRINK):
                connection.executescript(f"PRAGMA incremental_vacuum({PAGES_A_SHRINK})")
            # The log starts afresh only at a moment with no reader, which a busy store may never have.
            if (self.folder / f"{CATALOG_FILE}-wal").stat().st_size > LOG_BYTES:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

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
        # Switching to WAL does not wait for other connections, so processes take turns.
        with in_turn(self.folder / "upgrade.lock"):
            self.segment_folder.mkdir(exist_ok=True)
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.writing() as connection:
                if inspect(connection).has_table(schema.store.name):
                    migrate(connection)
                else:
                    create_newest(connection)

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a failure of the database or the disk into an error that names the store and the cause."""
        try:
            yield
        except (exc.IntegrityError, exc.ProgrammingError):
            raise
        except (exc.DatabaseError, sqlite3.DatabaseError, OSError) as error:
            raise _failure(self.folder, getattr(error, "orig", error)) from error


def _failure(folder: Path, cause: BaseException) -> ShapeseekError:
    code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
    if code == sqlite3.SQLITE_FULL or getattr(cause, "errno", 0) in (errno.ENOSPC, errno.EDQUOT):
        message = f"The disk of the store at {folder} is full. Nothing is lost; free some space."
        return ShapeseekError(Reason.STORE_FULL, message)
    if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
        message = f"The catalog of the store at {folder} is damaged: {cause}. Restore a backup."
        return ShapeseekError(Reason.STORE_DAMAGED, message)
    hint = " Is its disk full, or failing?" if code == sqlite3.SQLITE_IOERR else ""
    return ShapeseekError(Reason.STORE_UNAVAILABLE, f"The store at {folder} cannot be used: {cause}.{hint}")


def _configure(connection: sqlite3.Connection, _: Any) -> None:
    connection.isolation_level = None  # The driver's own BEGIN would leave reads outside the transaction.
    connection.execute("PRAGMA synchronous=FULL")  # Or a power cut could undo an acknowledged write.
    connection.execute("PRAGMA foreign_keys=ON")
    connection.execute(f"PRAGMA journal_size_limit={LOG_BYTES}")


_GENERATION = select(schema.store.c.generation)
_ADVANCE = (
    update(schema.store).values(generation=schema.store.c.generation + 1).returning(schema.store.c.generation)
)
_PROMISE = (
    update(schema.store)
    .where(schema.store.c.promised < schema.store.c.generation)
    .values(promised=schema.store.c.generation)
)
_MARK = update(schema.collections).where(schema.collections.c.key == bindparam("changed"))


def generation(connection: Connection) -> int:
    return int(connection.execute(_GENERATION).scalar_one())


def advance_generation(connection: Connection, collection: int | None = None) -> int:
    """Tell readers that this transaction changes what a search of the collection sees."""
    now = int(connection.execute(_ADVANCE).scalar_one())
    if collection is not None:
        connection.execute(_MARK, {"changed": collection, "generation": now})
    return now
