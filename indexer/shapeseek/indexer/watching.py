"""Notice which paths in a folder change."""

import logging
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path, PurePath

import watchfiles

from shapeseek.indexer.walking import EVERYTHING

log = logging.getLogger(__name__)

TICK_MILLISECONDS = 50
# Changes are handed on once the folder has been still this long, so that most files are read whole.
STILL_SECONDS = 0.2
# A folder that is never still has its changes handed on anyway. Removals wait longer, so that a folder which
# is being emptied is seen empty.
BUSY_SECONDS = 2
BUSY_REMOVING_SECONDS = 60
# Beyond this many paths, one walk is quicker than a look at each.
MOST_PATHS = 20_000
# Network file systems report nothing, nor does a folder that was removed and made again.
RESCAN_SECONDS = 300
RETRY_SECONDS = 5


class Poller:
    """For a bucket, which tells of no changes: a path is due only once someone has asked for another look."""

    def __init__(self) -> None:
        self._later: dict[PurePath, float] = {}

    def in_background(self) -> AbstractContextManager[None]:
        return nullcontext()

    def look_again(self, paths: Iterable[PurePath], seconds: float) -> None:
        self._later |= dict.fromkeys(paths, time.monotonic() + seconds)

    def changed(self) -> set[PurePath]:
        """The paths, inside the folder, that are due for a look. Each is given once."""
        return self._given(set())

    def _given(self, changed: set[PurePath]) -> set[PurePath]:
        now = time.monotonic()
        due = changed | {path for path, at in self._later.items() if at <= now}
        for path in due:
            self._later.pop(path, None)
        return due


class Watcher(Poller):
    def __init__(self, folder: Path, store: Path | None) -> None:
        super().__init__()
        self._root, self._store = folder.resolve(), store and store.resolve()
        self._lock = threading.Lock()
        self._paths: set[PurePath] = set()
        self._first_at = self._last_at = self._last_removal_at = 0.0
        self._stopping = threading.Event()
        self._started = threading.Event()

    @contextmanager
    def in_background(self) -> Iterator[None]:
        """No change after the block begins is missed."""
        thread = threading.Thread(target=self._watch)
        thread.start()
        try:
            self._started.wait()
            yield
        finally:
            self._stopping.set()
            thread.join()

    def changed(self) -> set[PurePath]:
        now = time.monotonic()
        with self._lock:
            removing = now < self._last_removal_at + STILL_SECONDS
            overdue = now > self._first_at + (BUSY_REMOVING_SECONDS if removing else BUSY_SECONDS)
            if self._paths and not (overdue or now > self._last_at + STILL_SECONDS):
                return set()
            paths, self._paths = self._paths, set()
        return self._given(paths)

    def _note(self, paths: Iterable[PurePath], removal: bool = False) -> None:
        with self._lock:
            self._last_at = time.monotonic()
            self._first_at = self._first_at if self._paths else self._last_at
            self._last_removal_at = self._last_at if removal else self._last_removal_at
            self._paths.update(paths)
            if len(self._paths) > MOST_PATHS:
                self._paths = set(EVERYTHING)

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                self._watch_for_a_while()
            except (OSError, RuntimeError) as error:
                there = self._root.is_dir()
                if there:
                    log.warning("Cannot watch %s, and will rescan it instead: %s", self._root, error)
                self._started.set()
                self._stopping.wait(RESCAN_SECONDS / 10 if there else RETRY_SECONDS)
                self._note(EVERYTHING)

    def _watch_for_a_while(self) -> None:
        started, first, identity = time.monotonic(), True, self._identity()
        for changes in watchfiles.watch(
            self._root,
            watch_filter=lambda _, path: not (self._store and Path(path).is_relative_to(self._store)),
            debounce=2 * TICK_MILLISECONDS,
            step=TICK_MILLISECONDS,
            stop_event=self._stopping,
            rust_timeout=TICK_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            if first and self._started.is_set():
                self._note(EVERYTHING)  # For whatever changed between two watches.
            first = False
            self._started.set()
            if changes:
                removal = any(change is watchfiles.Change.deleted for change, _ in changes)
                self._note((PurePath(path).relative_to(self._root) for _, path in changes), removal)
            replaced = self._identity() != identity or (watchfiles.Change.deleted, str(self._root)) in changes
            if replaced or time.monotonic() > started + RESCAN_SECONDS:
                return

    def _identity(self) -> tuple[int, int]:
        """It changes when a disk is mounted here, or another folder takes this one's place."""
        status = self._root.stat()
        return status.st_dev, status.st_ino
