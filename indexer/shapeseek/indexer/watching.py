"""Notice when folders change."""

import logging
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import watchfiles

from shapeseek.indexer.folder_sync import Folder

log = logging.getLogger(__name__)

# Changes are reported once files have been still this long, so that most are read whole.
STILL_MILLISECONDS = 200
# Network file systems report nothing, nor does a folder that was removed and made again.
RESCAN_SECONDS = 300


class Watcher:
    def __init__(self, folders: Sequence[Folder], store: Path) -> None:
        self._store = store.resolve()
        self._changed = {folder: threading.Event() for folder in folders}
        self._stopping = threading.Event()

    @contextmanager
    def in_background(self) -> Iterator[None]:
        threads = [threading.Thread(target=self._watch, args=(folder,)) for folder in self._changed]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            for thread in threads:
                thread.join()

    def changed(self) -> Iterator[Folder]:
        for folder, flag in self._changed.items():
            if flag.is_set():
                flag.clear()
                yield folder

    def _watch(self, folder: Folder) -> None:
        while not self._stopping.is_set():
            try:
                self._watch_for_a_while(folder)
            except (OSError, RuntimeError) as error:
                log.warning("Cannot watch %s, and will rescan it instead: %s", folder.path, error)
                self._stopping.wait(RESCAN_SECONDS / 10)
                self._changed[folder].set()

    def _watch_for_a_while(self, folder: Folder) -> None:
        root, started, first = Path(folder.path).resolve(), time.monotonic(), True
        for changes in watchfiles.watch(
            root,
            watch_filter=lambda _, path: not Path(path).is_relative_to(self._store),
            step=STILL_MILLISECONDS,
            stop_event=self._stopping,
            rust_timeout=STILL_MILLISECONDS,
            yield_on_timeout=True,
            ignore_permission_denied=True,
        ):
            # The first turn covers whatever changed before the watch began.
            if changes or first:
                self._changed[folder].set()
            first = False
            if time.monotonic() > started + RESCAN_SECONDS or any(Path(path) == root for _, path in changes):
                return
