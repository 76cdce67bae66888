"""Locks between a store's processes. The system frees each if its holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from shapeseek.errors import Reason, ShapeseekError

# Long enough to outlast another process's glance at the lock, or an indexer on its way out.
PATIENCE_SECONDS = 0.5


@contextmanager
def in_turn(path: Path) -> Iterator[None]:
    """Wait in the kernel's queue. Those who poll for a lock, as SQLite does, starve beside a busy holder."""
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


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
        with suppress(OSError):  # It only improves a message, and the disk may be full.
            (store / "indexer.pid").write_text(str(os.getpid()))
        yield


def running_indexer(store: Path) -> int | None:
    """The id of the process that holds the lock, if any does; 0 in the moment before it has said."""
    # Two glances at once would each take the other for an indexer.
    with in_turn(store / "glance.lock"):
        try:
            with _lock(store).acquire(blocking=False):
                return None
        except Timeout:
            note = store / "indexer.pid"
            return int(note.read_text() or 0) if note.exists() else 0


@contextmanager
def server_mark(store: Path) -> Iterator[None]:
    with (store / "servers.lock").open("a") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def has_server(store: Path) -> bool:
    with (store / "servers.lock").open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
