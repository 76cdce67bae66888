"""The lock that makes one process the store's indexer. The system frees it if that process dies."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from shapeseek.errors import Reason, ShapeseekError

# Long enough to outlast another process's glance at the lock, or an indexer on its way out.
PATIENCE_SECONDS = 0.5


def _lock(store: Path) -> FileLock:
    return FileLock(store / "indexer.lock")


@contextmanager
def indexer_lock(store: Path) -> Iterator[None]:
    try:
        held = _lock(store).acquire(timeout=PATIENCE_SECONDS)
    except Timeout:
        message = f"Another indexer (process {running_indexer(store)}) holds the store at {store}."
        raise ShapeseekError(Reason.STORE_LOCKED, message) from None
    with held:
        (store / "indexer.pid").write_text(str(os.getpid()))
        yield


def running_indexer(store: Path) -> int | None:
    """The id of the process that holds the lock, if any does; 0 in the moment before it has said."""
    # Two glances at once would each take the other for an indexer.
    with FileLock(store / "glance.lock"):
        try:
            with _lock(store).acquire(blocking=False):
                return None
        except Timeout:
            note = store / "indexer.pid"
            return int(note.read_text() or 0) if note.exists() else 0
