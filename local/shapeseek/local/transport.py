"""Answer a client's calls in this process, with the same service that a server runs."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shapeseek.client.errors import error_for
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.arguments import check_range, invalid
from shapeseek.errors.cancellation import cancellable
from shapeseek.local.child import ChildIndexer
from shapeseek.server.api.service import Service
from shapeseek.store.catalog import Catalog

if TYPE_CHECKING:
    from shapeseek.indexer.folders.folder import Folder, Summary

QUEUE_PAUSE_SECONDS = 0.2
MAX_WORKERS = 1_024
_MATCHING_CALLS = ("Search", "SearchStream", "Compare", "Inspect", "FindDuplicates")

_warming_up = threading.Lock()


@contextmanager
def client_errors() -> Iterator[None]:
    """Turn the errors of the store and the indexer into those that a client raises."""
    try:
        yield
    except ShapeseekError as error:
        raise error_for(str(error.reason), error.message) from None


class LocalTransport:
    """Opens the store at the first call that needs it, and applies writes if no indexer is running."""

    def __init__(self, store: Path | str, create: bool, workers: int | None, isolated: bool) -> None:
        if workers is not None:
            with client_errors():
                check_range("workers", workers, 1, MAX_WORKERS)
        self._store, self._create, self._workers, self._isolated = store, create, workers, isolated
        self._opening, self._closed, self._is_warm = threading.Lock(), False, False
        self._opened: Catalog | None = None
        self._service = Service(self._catalog)
        self._child = ChildIndexer(store, workers)
        self._threads = ThreadPoolExecutor(thread_name_prefix="shapeseek")

    def call(self, method: str, request: Any) -> Any:
        """Return the reply to a request. A write waits for room in a full queue."""
        with client_errors():
            self._check_open()
            if self._isolated and method in _MATCHING_CALLS:
                self._warm_up()
                return self._on_own_thread(method, request)
            if method == "ListChanges":
                return self._service.call(method, request, lambda: not self._closed)
            return self._answer(method, request)

    def index(self, folder: "Folder", progress: Callable[[str, int, int], Any]) -> "Summary":
        """Index a folder, or have the running indexer do so."""
        catalog = self._catalog()
        if self._isolated:
            summary: Summary = self._child.run(folder, progress)
            return summary
        from shapeseek.local.indexing import index_folder

        return index_folder(catalog, folder, self._workers, progress)

    def close(self) -> None:
        """End the child process and the threads, and close the store."""
        with self._opening:
            self._closed, catalog, self._opened = True, self._opened, None
        with ExitStack() as closing:
            if catalog:
                closing.callback(catalog.close)
            closing.callback(self._threads.shutdown)
            self._child.close()

    def _check_open(self) -> None:
        if self._closed:
            raise invalid("The client is closed.")

    def _catalog(self) -> Catalog:
        with self._opening:
            self._check_open()
            self._opened = self._opened or Catalog(self._store, self._create)
            return self._opened

    def _answer(self, method: str, request: Any) -> Any:
        while True:
            try:
                if isinstance(request, list):
                    return list(self._service.stream(method, iter(request), self._apply_writes))
                return self._service.call(method, request, self._apply_writes)
            except ShapeseekError as error:
                if error.reason is not Reason.QUEUE_FULL:
                    raise
            self._apply_writes()
            time.sleep(QUEUE_PAUSE_SECONDS)

    def _warm_up(self) -> None:
        """Have the service load its kernels, which turns OpenCV's threads off, and turn them on again."""
        if not self._is_warm:
            import cv2

            with _warming_up, ExitStack() as afterwards:
                afterwards.callback(cv2.setNumThreads, cv2.getNumThreads())
                self._answer("SearchStream", [])
            self._is_warm = True

    def _on_own_thread(self, method: str, request: Any) -> Any:
        """Answer on another thread, because a search limits FAISS's threads for the one that runs it."""
        caller_left = threading.Event()

        def check() -> None:
            if caller_left.is_set():
                raise ShapeseekError(Reason.CANCELLED, "The call was interrupted.")

        def answer() -> Any:
            with cancellable(check):
                return self._answer(method, request)

        try:
            return self._threads.submit(answer).result()
        finally:
            caller_left.set()

    def _apply_writes(self) -> bool:
        """Empty the queue if the store has no indexer, and tell the service to keep waiting."""
        if not self._isolated:
            from shapeseek.indexer.running import stand_in

            stand_in(self._catalog())
        elif self._catalog().running_indexer() is None:
            self._child.run(None, lambda *_: None)
        return True
