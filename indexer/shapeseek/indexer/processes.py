"""Start the indexer's helper processes, which end with it."""

import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")

# Bulk work yields the cores to searches, yet still gets a share where they never pause.
BACKGROUND_NICENESS = 15

# Never a plain fork: this process has threads, and FAISS hangs in a forked child.
CONTEXT: Any = multiprocessing.get_context("forkserver" if sys.platform == "linux" else "spawn")
CONTEXT.set_forkserver_preload(["__main__", __name__, "shapeseek.indexer.warm_start"])

# Processes start from this thread, where no interrupt can leave one half started. They inherit its mask,
# which leaves Ctrl-C to the indexer.
_starter = ThreadPoolExecutor(
    1, initializer=signal.pthread_sigmask, initargs=(signal.SIG_BLOCK, [signal.SIGINT])
)


def starting(start: Callable[[], T]) -> T:
    """Call a function that may start processes."""
    return _starter.submit(start).result()


def wait_for_starts() -> None:
    starting(lambda: None)


def prepare_child(niceness: int) -> None:
    os.nice(niceness)
    threading.Thread(target=_exit_with_indexer, daemon=True).start()


def _exit_with_indexer() -> None:
    if indexer := multiprocessing.parent_process():
        indexer.join()
        os._exit(1)
