"""Keep one folder in step for as long as the indexer runs."""

import time
from collections.abc import Callable, Collection
from pathlib import Path, PurePath

from shapeseek.errors import ShapeseekError
from shapeseek.indexer.folder_sync import FolderSync, Workshop
from shapeseek.indexer.folders import Folder, Report
from shapeseek.indexer.sidecars import sidecar_stamp
from shapeseek.indexer.walking import EVERYTHING
from shapeseek.indexer.watching import RETRY_SECONDS, Watcher

# A copy over a network may stall for seconds. Until then, a bad file keeps its stored image.
PATIENCE_SECONDS = 5
# The metadata file may lie outside the watched folder.
SIDECAR_POLL_SECONDS = 0.5


class Follower:
    def __init__(self, workshop: Workshop, folder: Folder, report: Report) -> None:
        self._workshop, self._folder, self._report = workshop, folder, report
        self.watcher = Watcher(Path(folder.path), workshop.catalog.folder)
        self._told: set[str] = set()
        self._stamp_now: Callable[[], str | None] = lambda: None
        self._stamp: str | None = None
        self._poll_at = 0.0

    def catch_up(self) -> None:
        paths, sidecar_changed = self.watcher.changed(), False
        if time.monotonic() > self._poll_at:
            self._poll_at = time.monotonic() + SIDECAR_POLL_SECONDS
            before, self._stamp = self._stamp, self._stamp_now()
            sidecar_changed = before != self._stamp
        if paths or sidecar_changed:
            self.sync(paths)

    def sync(self, paths: Collection[PurePath], always_report: bool = False) -> None:
        """Only news is reported: changes, and trouble that has not been told already."""
        try:
            sync = FolderSync(self._workshop, self._folder)
            self._stamp_now, self._stamp = lambda: sidecar_stamp(sync.source), sidecar_stamp(sync.source)
            sync.run(paths, PATIENCE_SECONDS)
        except ShapeseekError as error:
            self.watcher.look_again(EVERYTHING, RETRY_SECONDS)
            if error.message not in self._told:
                self._report(self._folder, error)
            self._told = {error.message}
            return
        self.watcher.look_again(sync.unsettled, PATIENCE_SECONDS)
        trouble = {*map(str, sync.summary.failures), *sync.summary.notes}
        if always_report or sync.summary.changes or trouble - self._told:
            self._report(self._folder, sync.summary)
        self._told = trouble if PurePath() in paths else self._told | trouble
