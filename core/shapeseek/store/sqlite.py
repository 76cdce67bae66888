"""The catalog of a store on one machine: a SQLite file in the store's folder."""

import errno
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Connection, PoolProxiedConnection, create_engine, event, exc

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store.database import BUSY_SECONDS
from shapeseek.store.file_locks import FileLocks, in_turn
from shapeseek.store.segment_folder import SegmentFolder

CATALOG_FILE = "catalog.sqlite"
SEGMENT_FOLDER = "segments"
LOG_BYTES = 16 << 20
# Free pages are used again, so they go back to the file system only when there are this many.
SPARE_SHARE = 0.25
PAGES_A_SHRINK = 4_096


class Sqlite:
    def __init__(self, folder: Path, create: bool) -> None:
        self.folder = folder.absolute()
        self.name, self.locks = str(self.folder), FileLocks(self.folder)
        path = self.folder / CATALOG_FILE
        if not create and not path.is_file():
            message = f"There is no store at {folder}. Make one with `shapeseek index DIR`, or give --store."
            raise ShapeseekError(Reason.STORE_NOT_FOUND, message)
        url = URL.create("sqlite", database=str(path))
        self._engine = create_engine(
            url, connect_args={"timeout": BUSY_SECONDS}, pool_size=16, max_overflow=-1, hide_parameters=True
        )
        event.listen(self._engine, "connect", _configure)
        with self.explained():
            self.folder.mkdir(parents=True, exist_ok=True)
        self._watcher: PoolProxiedConnection | None = None
        self._watcher_lock = threading.Lock()

    def segment_files(self) -> SegmentFolder:
        return SegmentFolder(self.folder / SEGMENT_FOLDER)

    def identity(self) -> str:
        return str((self.folder / CATALOG_FILE).stat().st_ino)

    def close(self) -> None:
        if self._watcher:
            self._watcher.close()
        self._engine.dispose()

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self._engine.connect() as connection:
            connection.exec_driver_sql("BEGIN")
            yield connection

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        with in_turn(self.folder / "writer.lock"), self._engine.begin() as connection:
            # A reader that turns writer fails at once if another has written; this way it waits its turn.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    @contextmanager
    def upgrading(self) -> Iterator[Connection]:
        # Switching to WAL does not wait for other connections, so processes take turns.
        with in_turn(self.folder / "upgrade.lock"):
            (self.folder / SEGMENT_FOLDER).mkdir(exist_ok=True)
            with self._engine.connect() as connection:
                connection.exec_driver_sql("PRAGMA auto_vacuum=INCREMENTAL")
                connection.exec_driver_sql("PRAGMA journal_mode=WAL")
            with self.writing() as connection:
                yield connection

    def glance(self, statement: str) -> list[Any]:
        with self._watcher_lock:
            self._watcher = self._watcher or self._engine.raw_connection()
            cursor = self._watcher.cursor()
            cursor.execute(statement)
            return list(cursor.fetchall())

    def copy_to(self, path: Path) -> None:
        """Write the catalog, as of one moment, to a new file. Readers and writers go on meanwhile."""
        with self._engine.connect() as connection:
            connection.exec_driver_sql("VACUUM INTO ?", (str(path),))
        with closing(sqlite3.connect(path)) as copy:
            copy.execute("PRAGMA journal_mode=WAL")  # A copy does not inherit it.

    def shrink(self) -> None:
        with (
            in_turn(self.folder / "writer.lock"),
            closing(sqlite3.connect(self.folder / CATALOG_FILE, 0.2)) as connection,
        ):
            [(free,)], [(pages,)] = (
                connection.execute(f"PRAGMA {count}").fetchall() for count in ("freelist_count", "page_count")
            )
            if free > max(SPARE_SHARE * pages, PAGES_A_SHRINK):
                connection.executescript(f"PRAGMA incremental_vacuum({PAGES_A_SHRINK})")
            # The log starts afresh only at a moment with no reader, which a busy store may never have.
            if (self.folder / f"{CATALOG_FILE}-wal").stat().st_size > LOG_BYTES:
                connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def faults(self, connection: Connection, most: int) -> Iterator[str]:
        found = connection.exec_driver_sql(f"PRAGMA integrity_check({most})").scalars().all()
        if found != ["ok"]:
            yield from (f"The catalog is damaged: {' '.join(fault.split())}." for fault in found)
            return
        for table in {row[0] for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}:
            yield f"The catalog's table of {table} has rows that belong to nothing."

    @contextmanager
    def explained(self) -> Iterator[None]:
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
