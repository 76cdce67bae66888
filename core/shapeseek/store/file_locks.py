"""The locks of a store on one machine. The system frees each if its holder dies, and never otherwise."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store.database import PATIENCE_SECONDS


@contextmanager
def in_turn(path: Path, kind: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Wait in the kernel's queue. Those who poll for a lock, as SQLite does, starve beside a busy holder."""
    with path.open("a") as file:
        fcntl.flock(file, kind)
        yield


def is_locked(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False


class FileLocks:
    def __init__(self, store: Path) -> None:
        self._store = store
        self.terms: list[int] = []

    def _indexer_lock(self) -> FileLock:
        return FileLock(self._store / "indexer.lock")

    @contextmanager
    def indexer(self, patience: float = PATIENCE_SECONDS) -> Iterator[None]:
        try:
            held = self._indexer_lock().acquire(timeout=patience)
        except Timeout:
            message = f"Another indexer ({self.running_indexer()}) holds the store at {self._store}."
            raise ShapeseekError(Reason.STORE_LOCKED, message) from None
        with held:
            with suppress(OSError):  # It only improves a message, and the disk may be full.
                (self._store / "indexer.pid").write_text(str(os.getpid()))
            yield

    def running_indexer(self) -> str | None:
        # Two glances at once would each take the other for an indexer.
        with in_turn(self._store / "glance.lock"):
            try:
                with self._indexer_lock().acquire(blocking=False):
                    return None
            except Timeout:
                note = self._store / "indexer.pid"
                return f"process {(note.exists() and note.read_text()) or 'unknown'}"

    def building(self) -> AbstractContextManager[None]:
        return in_turn(self._store / "segments.lock")

    def server_mark(self) -> AbstractContextManager[None]:
        return in_turn(self._store / "servers.lock", fcntl.LOCK_SH)

    def has_server(self) -> bool:
        return is_locked(self._store / "servers.lock")

    def check(self) -> None:
        """None can be lost."""
