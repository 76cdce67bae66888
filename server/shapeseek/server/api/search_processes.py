"""Spread a busy server's searches over further processes, since one process's threads share the GIL.

The server still takes every call, so there is one port, one set of limits and one set of metrics. It answers
a search itself unless it is already at work on one. The processes map the same segments, and start only once
searches keep overlapping.
"""

import logging
import os
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from multiprocessing.connection import Connection

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import WAIT_SECONDS, cancellable, checkpoint, in_background
from shapeseek.errors.retrying import Attempts
from shapeseek.store.catalog import Catalog, Reference
from shapeseek.v1 import shapeseek_pb2 as api

log = logging.getLogger(__name__)

# Another process starts once this many searches have found all the others at work.
OVERLAPS_A_PROCESS = 50
FOLLOW_SECONDS = 1

Search = Callable[[api.SearchRequest], api.SearchResponse]


class SearchProcesses:
    """Up to `limit` processes that search a store beside the server's own. Threads may share it."""

    def __init__(self, store: Reference, limit: int) -> None:
        self._store, self._room = store, limit
        self._idle: list[_Process] = []
        self._searches_here = self._overlaps = 0
        self._is_starting, self._lock = False, threading.Lock()

    def search(self, request: api.SearchRequest, here: Search) -> api.SearchResponse:
        """Answer a search in an idle process if this one is busy, and otherwise, or if that fails, `here`."""
        if (process := self._idle_process()) and (reply := self._ask(process, request)):
            if isinstance(reply, ShapeseekError):
                raise reply
            return api.SearchResponse.FromString(reply)
        with self._lock:
            self._searches_here += 1
        try:
            return here(request)
        finally:
            with self._lock:
                self._searches_here -= 1

    def _idle_process(self) -> "_Process | None":
        with self._lock:
            if not self._searches_here:
                return None
            if self._idle:
                return self._idle.pop()
            self._overlaps += 1
            if self._overlaps >= OVERLAPS_A_PROCESS and self._room and not self._is_starting:
                self._room, self._is_starting = self._room - 1, True
                in_background(self._start)
            return None

    def _start(self) -> None:
        try:
            process = _Process()
            process.send(self._store)
            if self._reply(process):
                log.info("Searches keep overlapping, so process %d now takes some of them.", process.pid)
        finally:
            with self._lock:
                self._overlaps, self._is_starting = 0, False

    def _ask(self, process: "_Process", request: api.SearchRequest) -> bytes | ShapeseekError | None:
        process.send(request.SerializeToString())
        try:
            while not process.connection.poll(WAIT_SECONDS):
                checkpoint()
        except ShapeseekError:
            process.send(None)
            in_background(lambda: self._reply(process))
            raise
        return self._reply(process)

    def _reply(self, process: "_Process") -> bytes | ShapeseekError | None:
        """Wait for a process's next message, after which it is idle. There is none if it has ended."""
        try:
            reply: bytes | ShapeseekError | None = process.connection.recv()
        except (EOFError, OSError):
            log.warning("The search process %d ended with status %d.", process.pid, process.wait())
            with self._lock:
                self._room += process.has_answered  # One that could not even start is not tried again.
            return None
        with self._lock:
            process.has_answered = True
            self._idle.append(process)
        return reply


class _Process(subprocess.Popen[bytes]):
    """A child that is out of reach of Ctrl-C, and ends when the server's end of its connection closes."""

    has_answered = False

    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            command = [sys.executable, "-P", "-m", __name__]
            super().__init__(command, stdin=theirs.fileno(), stderr=subprocess.DEVNULL, process_group=0)
        self.connection = Connection(ours.detach())

    def send(self, message: object) -> None:
        with suppress(OSError):  # Reading the reply will show that it has ended.
            self.connection.send(message)


def _stop_if_told() -> None:
    if select.select([sys.stdin], [], [], 0)[0]:
        raise ShapeseekError(Reason.CANCELLED, "The call was cancelled, and the work was stopped.")


def _serve(server: Connection) -> None:
    """Answer each request with a reply, an error, or None for a fault that the server should meet and log."""
    from shapeseek.server.api.service import Service
    from shapeseek.server.running import tune_interpreter

    catalog = Catalog.of(server.recv())
    service = Service(lambda: catalog)
    service.warm_up()
    tune_interpreter()
    Attempts("Following the store").repeat(
        service.views().snapshots.follow, FOLLOW_SECONDS, threading.Event()
    )
    server.send(b"ready")
    while True:
        if (request := server.recv()) is None:  # It cancels a search that has ended meanwhile.
            continue
        try:
            with cancellable(_stop_if_told):
                reply = service.call("Search", api.SearchRequest.FromString(request), lambda: True)
            server.send(reply.SerializeToString())
        except ShapeseekError as error:
            server.send(None if error.reason is Reason.INTERNAL else error)


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _serve(Connection(os.dup(0)))
