"""Let long work stop once its caller has gone, without passing a flag through every function."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

WAIT_SECONDS = 0.05

_check: ContextVar[Callable[[], None] | None] = ContextVar("check", default=None)


@contextmanager
def cancellable(check: Callable[[], None]) -> Iterator[None]:
    """Within the block, each `checkpoint` of this thread calls `check`, which raises to stop the work."""
    token = _check.set(check)
    try:
        yield
    finally:
        _check.reset(token)


def checkpoint() -> None:
    if check := _check.get():
        check()


@contextmanager
def holding(lock: "threading.Lock | threading.Semaphore") -> Iterator[None]:
    """As `with lock`, but the wait for it ends if the caller goes."""
    while not lock.acquire(timeout=WAIT_SECONDS):
        checkpoint()
    try:
        yield
    finally:
        lock.release()
