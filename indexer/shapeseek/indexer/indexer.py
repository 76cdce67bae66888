"""The indexer: holds a store's lock, and makes every change to it."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import NoReturn

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.extractors import Extractors
from shapeseek.indexer.folder_sync import Folder, FolderSync, Progress, Summary
from shapeseek.indexer.planning import Policy
from shapeseek.indexer.queued_writes import apply_next_writes
from shapeseek.indexer.upkeep import RETRY_SECONDS, Upkeep
from shapeseek.shapes.cores import usable_cores
from shapeseek.store import writes
from shapeseek.store.catalog import Catalog
from shapeseek.store.lock import indexer_lock, running_indexer
from shapeseek.store.writes import Action, State, Write

log = logging.getLogger(__name__)

IDLE_SECONDS = 0.02

Report = Callable[[Folder, Summary | ShapeseekError], None]


def _quietly(*_: object) -> None:
    pass


class Indexer:
    def __init__(self, catalog: Catalog, extractors: Extractors, upkeep: Upkeep, progress: Progress) -> None:
        self._catalog, self._extractors, self._upkeep, self._progress = catalog, extractors, upkeep, progress

    def sync(self, folder: Folder) -> Summary | ShapeseekError:
        try:
            return FolderSync(self._catalog, folder).run(
                self._extractors, self._progress, self._between_commits
            )
        except ShapeseekError as error:
            return error
        finally:
            self._upkeep.bulk_loading = False

    def _between_commits(self) -> None:
        self._upkeep.bulk_loading = True
        apply_next_writes(self._catalog, self._extractors)

    def work_on_queue(self) -> bool:
        """Do some of what is queued, and say whether there was any."""
        with self._catalog.reading() as connection:
            if not writes.any_pending(connection):
                return False
            handed_over = writes.oldest_pending(connection, 1, 1, [Action.SYNC])
        apply_next_writes(self._catalog, self._extractors)
        for key, write in handed_over.items():
            result = self.sync(Folder(**json.loads(write.details or "")))
            with self._catalog.writing() as connection:
                if isinstance(result, Summary):
                    writes.finish(connection, {key: None}, json.dumps(asdict(result)))
                else:
                    writes.finish(connection, {key: result})
        return True

    def catch_up(self) -> None:
        """Empty the queue, and build whatever segments are due."""
        while self.work_on_queue():
            pass
        self._progress("Building the index", 0, 0)
        self._upkeep.settle()
        self._progress("Building the index", 1, 1)

    def serve(self, folders: Sequence[Folder], report: Report, ready: Callable[[], None]) -> NoReturn:
        """Sync the folders, then follow them and the queue until interrupted."""
        from shapeseek.indexer.watching import Watcher  # Only a service needs it.

        last: dict[Folder, object] = {}

        def sync_and_report_news(folder: Folder) -> None:
            result = self.sync(folder)
            trouble = result.failures if isinstance(result, Summary) else result.message
            if last.get(folder) != trouble or (
                isinstance(result, Summary) and result.added + result.updated + result.removed
            ):
                report(folder, result)
            last[folder] = trouble

        watcher = Watcher(folders, self._catalog.folder)
        with watcher.in_background():
            self._extractors.warm_up()
            for folder in folders:
                sync_and_report_news(folder)
            ready()
            while True:
                try:
                    for folder in watcher.changed():
                        sync_and_report_news(folder)
                    if not self.work_on_queue():
                        time.sleep(IDLE_SECONDS)
                except ShapeseekError as error:
                    log.error("%s Queued writes are kept, and will be tried again.", error)
                    time.sleep(RETRY_SECONDS)


@contextmanager
def open_indexer(
    catalog: Catalog, workers: int | None = None, progress: Progress = _quietly
) -> Iterator[Indexer]:
    """Raises STORE_LOCKED if another process is the store's indexer."""
    with indexer_lock(catalog.folder), ExitStack() as running:
        extractors, upkeep = Extractors(workers or usable_cores()), Upkeep(catalog, Policy())
        running.callback(extractors.close)
        running.enter_context(upkeep.in_background())
        yield Indexer(catalog, extractors, upkeep, progress)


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
        time.sleep(5 * IDLE_SECONDS)


def stand_in(catalog: Catalog, workers: int | None = None) -> None:
    """Work off the queue in this process, if the store has no indexer."""
    if running_indexer(catalog.folder) is None:
        index_folders(catalog, [], _quietly, workers)
