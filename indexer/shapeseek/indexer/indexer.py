"""The indexer: holds a store's lock, and makes every change to it."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.background_upkeep import BackgroundUpkeep
from shapeseek.indexer.extractors import Extractors
from shapeseek.indexer.folder_sync import FolderSync, Progress, Workshop
from shapeseek.indexer.folders import Folder, Report, Summary
from shapeseek.indexer.jobs import IMAGES_A_COMMIT, PROMPT_IMAGES
from shapeseek.indexer.planning import Policy
from shapeseek.indexer.processes import BACKGROUND_NICENESS
from shapeseek.indexer.queued_writes import apply_next_writes
from shapeseek.indexer.reextraction import redo_some
from shapeseek.indexer.upkeep import Upkeep
from shapeseek.indexer.walking import EVERYTHING
from shapeseek.shapes.cores import usable_cores
from shapeseek.store import images, writes
from shapeseek.store.catalog import Catalog
from shapeseek.store.lock import has_server, indexer_lock, running_indexer
from shapeseek.store.writes import Action, State, Write

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.005
RETRY_SECONDS = 2
# A folder of this many changes puts off merges and training until it is loaded.
BULK_IMAGES = 2_000
# A single run waits less than a watch for a bad file to be finished, and not for ever.
PATIENCE_SECONDS = 1
MOST_WAITS = 30


def _quietly(*_: object) -> None:
    pass


class Indexer:
    def __init__(self, catalog: Catalog, workers: int, progress: Progress) -> None:
        self._catalog, self._progress, self._policy = catalog, progress, Policy()
        self._prompt = Extractors(workers)
        self._bulk = Extractors(workers, BACKGROUND_NICENESS)
        self._upkeep = BackgroundUpkeep(catalog.folder, self._policy)
        self._workshop = Workshop(catalog, self._extractors_for, self._note_progress, self._attend_to_writes)
        self._attend_at = 0.0

    def close(self) -> None:
        for helper in (self._upkeep, self._prompt, self._bulk):
            helper.close()

    def _extractors_for(self, jobs: int) -> Extractors:
        return self._bulk if jobs > PROMPT_IMAGES and has_server(self._catalog.folder) else self._prompt

    def _note_progress(self, step: str, done: int, total: int) -> None:
        if total >= BULK_IMAGES and (done % IMAGES_A_COMMIT == 0 or done == total):
            self._upkeep.expect_bulk(done < total)
            if has_server(self._catalog.folder):  # Or segments built now would only be built again.
                self._upkeep.keep_running()
        self._progress(step, done, total)

    def _attend_to_writes(self) -> None:
        """In the midst of other work, which keeps half of the time."""
        if (started := time.monotonic()) > self._attend_at:
            if writes.first_pending(self._catalog):
                apply_next_writes(self._catalog, self._extractors_for)
            self._attend_at = max(2 * time.monotonic() - started, started + IDLE_SECONDS)

    def sync(self, folder: Folder) -> Summary | ShapeseekError:
        try:
            sync = FolderSync(self._workshop, folder)
            if folder.forget:
                sync.forget()
                return sync.summary
            sync.run(EVERYTHING, PATIENCE_SECONDS)
            for waits_left in reversed(range(MOST_WAITS)):
                if sync.unsettled:
                    self._pause(PATIENCE_SECONDS)
                    sync.run(sync.unsettled, PATIENCE_SECONDS if waits_left else 0)
            return sync.summary
        except ShapeseekError as error:
            return error

    def _pause(self, seconds: float) -> None:
        until = time.monotonic() + seconds
        while time.monotonic() < until:
            self._attend_to_writes()
            time.sleep(IDLE_SECONDS)

    def work_on_queue(self) -> bool:
        """Do some of what is queued, and say whether there was any."""
        if not writes.backlog(self._catalog).writes:
            return False
        apply_next_writes(self._catalog, self._extractors_for)
        with self._catalog.reading() as connection:
            handed_over = writes.oldest_pending(connection, 1, 1, [Action.SYNC])
        for key, write in handed_over.items():
            result = self.sync(Folder(**json.loads(write.details or "")))
            with self._catalog.writing() as connection:
                if isinstance(result, Summary):
                    writes.finish(connection, handed_over, {}, json.dumps(asdict(result)))
                else:
                    writes.finish(connection, handed_over, {key: result})
        return True

    def _redo_some(self) -> int:
        return redo_some(self._catalog, self._extractors_for(BULK_IMAGES), self._attend_to_writes)

    def redo_outdated(self) -> None:
        with self._catalog.reading() as connection:
            done, total = 0, images.count_outdated(connection)
        while done < total and (more := self._redo_some()):
            self._progress("Describing again", done := min(done + more, total), total)

    def catch_up(self) -> None:
        """Empty the queue, and build whatever segments are due."""
        while self.work_on_queue():
            pass
        self._progress("Building the index", 0, 0)
        self._upkeep.close()
        upkeep = Upkeep(self._catalog, self._policy)
        upkeep.settle()
        upkeep.tidy()
        self._catalog.promise(self._catalog.latest_generation())
        self._progress("Building the index", 1, 1)

    def serve(self, folders: Sequence[Folder], report: Report, ready: Callable[[], None]) -> NoReturn:
        """Sync the folders, then follow them and the queue until interrupted."""
        from shapeseek.indexer.following import Follower  # Only a service needs a watcher.

        followers = [Follower(self._workshop, folder, report) for folder in folders]
        with ExitStack() as watching:
            self._prompt.warm_up()
            self._upkeep.keep_running()
            for follower in followers:
                watching.enter_context(follower.watcher.in_background())
                follower.sync(EVERYTHING, always_report=True)
            ready()
            outdated = True
            while True:
                try:
                    self._upkeep.keep_running()
                    for follower in followers:
                        follower.catch_up()
                    busy = self.work_on_queue()
                    outdated = outdated and self._redo_some() > 0
                    time.sleep(0 if busy or outdated else IDLE_SECONDS)
                except ShapeseekError as error:
                    log.error("%s Queued writes are kept, and will be tried again.", error)
                    time.sleep(RETRY_SECONDS)


@contextmanager
def open_indexer(
    catalog: Catalog, workers: int | None = None, progress: Progress = _quietly
) -> Iterator[Indexer]:
    """Raises STORE_LOCKED if another process is the store's indexer."""
    with ExitStack() as stack:
        with catalog.explained():
            stack.enter_context(indexer_lock(catalog.folder))
        yield stack.enter_context(closing(Indexer(catalog, workers or usable_cores(), progress)))


def index_folders(
    catalog: Catalog,
    folders: Sequence[Folder],
    report: Report,
    workers: int | None = None,
    progress: Progress = _quietly,
) -> None:
    """Return once the folders are searchable, whether this process or a running indexer did the work."""
    with ExitStack() as stack:
        try:
            indexer = stack.enter_context(open_indexer(catalog, workers, progress))
        except ShapeseekError as error:
            if error.reason is not Reason.STORE_LOCKED:
                raise
            for folder in folders:
                progress(f"Handed to the running indexer (process {running_indexer(catalog.folder)})", 0, 0)
                report(folder, _hand_over(catalog, folder, workers))
            return
        for folder in folders:
            report(folder, indexer.sync(folder))
        if folders:
            indexer.redo_outdated()
        indexer.catch_up()


def _hand_over(catalog: Catalog, folder: Folder, workers: int | None) -> Summary | ShapeseekError:
    request = json.dumps(asdict(replace(folder, path=str(Path(folder.path).absolute()))))
    with catalog.writing() as connection:
        keys = writes.enqueue(connection, [Write(folder.collection, Action.SYNC, "", request)])
    while True:
        with catalog.reading() as connection:
            [outcome] = writes.outcomes(connection, keys)
        if outcome.state is not State.PENDING:
            return outcome.error or Summary(**json.loads(outcome.details or ""))
        stand_in(catalog, workers)
        time.sleep(10 * IDLE_SECONDS)


def stand_in(catalog: Catalog, workers: int | None = None) -> None:
    """Work off the queue in this process, if the store has no indexer."""
    if running_indexer(catalog.folder) is None:
        index_folders(catalog, [], _quietly, workers)
