"""Check each gRPC or HTTP call against its key and the server's state and load, and record its outcome."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from google.protobuf.descriptor import MethodDescriptor
from google.protobuf.descriptor_pb2 import MethodOptions

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import acquire
from shapeseek.server.api.service import WATCH_METHODS, Service
from shapeseek.server.settings import ServerSettings
from shapeseek.server.transport.health import StoreHealth
from shapeseek.server.transport.keys import Keys
from shapeseek.server.transport.metrics import Metrics
from shapeseek.server.transport.peers import Peers
from shapeseek.v1 import MAX_MESSAGE_BYTES

log = logging.getLogger(__name__)

# A wait gives up this long before its time ends, so that its explanation arrives.
REPLY_SECONDS = 0.25
# Each port buffers this much for each of `max_calls`. The Python client sends batches of this size.
BUFFER_BYTES_A_CALL = 8 << 20
# Each has `max_calls` slots, so that a wait for the indexer or for changes cannot crowd out searches.
CALL_KINDS = ("read", "write", "watch")


def writes(method: MethodDescriptor) -> bool:
    """Say whether a method writes. It does unless the proto says otherwise, so a new one is safe."""
    return method.GetOptions().idempotency_level != MethodOptions.NO_SIDE_EFFECTS


class Admission:
    """The state, keys and slots that the server's two ports share."""

    def __init__(self, service: Service, settings: ServerSettings) -> None:
        self.service, self.settings = service, settings
        self.store_health = StoreHealth(service.catalog())
        self.keys, self.metrics = Keys(settings), Metrics(service, self.store_health)
        self._warm, self._drained_at = False, math.inf
        self._room = {kind: threading.Semaphore(settings.max_calls) for kind in CALL_KINDS}

    def open(self) -> None:
        """Start to admit calls, once the server is warm."""
        self._warm = True

    def drain(self) -> None:
        """Refuse new calls, and give those under way `drain_seconds` to finish."""
        self._drained_at = min(self._drained_at, time.monotonic() + self.settings.drain_seconds)

    @property
    def is_draining(self) -> bool:
        """Whether the server is shutting down."""
        return self._drained_at < math.inf

    def check_ready(self) -> None:
        """Raise NOT_READY if the server is starting or shutting down."""
        if self.is_draining or not self._warm:
            state = "shutting down" if self.is_draining else "starting"
            raise ShapeseekError(Reason.NOT_READY, f"The server is {state}. Try again.")

    @property
    def is_serving(self) -> bool:
        """Whether health checks should pass: the server is ready, and its store can be read."""
        return self._warm and not self.is_draining and not self.store_health.failure

    def may_wait(self, method: MethodDescriptor, seconds_left: float) -> bool:
        """Say whether a call that has `seconds_left` should go on waiting for the indexer or a change."""
        if method.name in WATCH_METHODS:
            self.check_ready()
        if self.is_draining and (
            time.monotonic() > self._drained_at - REPLY_SECONDS
            or self.service.catalog().running_indexer() is None
        ):
            message = "The server is shutting down. Writes that it has queued are kept, and a retry is safe."
            raise ShapeseekError(Reason.NOT_READY, message)
        return seconds_left > REPLY_SECONDS

    def authorise(self, method: MethodDescriptor, header: str) -> None:
        """Check a call's key. Do so before its request is read, so that a stranger's is never buffered."""
        try:
            self.keys.authorise(header, writes(method))
        except ShapeseekError as error:
            self._record(method.name, error.reason, 0)
            raise

    @contextmanager
    def admitted(self, method: MethodDescriptor) -> Iterator[None]:
        """Run a whole call, unless the server is starting or stopping, and record its outcome."""
        started, outcome = time.perf_counter(), "OK"
        try:
            self.check_ready()
            yield
        except ShapeseekError as error:
            outcome = error.reason
            raise
        finally:
            self._record(method.name, outcome, time.perf_counter() - started)

    @contextmanager
    def slot(self, method: MethodDescriptor, wait: bool = False) -> Iterator[None]:
        """Hold one of the `max_calls` slots, to work on a request that has arrived whole.

        If none is free, it waits for one if `wait`, and otherwise raises OVERLOADED.
        """
        is_watch, is_write = method.name in WATCH_METHODS, writes(method) or method.name == "GetWrites"
        room = self._room["watch" if is_watch else "write" if is_write else "read"]
        if wait:
            acquire(room)
        elif not room.acquire(blocking=False):
            message = f"The server has {self.settings.max_calls} such calls under way. Try again soon."
            raise ShapeseekError(Reason.OVERLOADED, message)
        try:
            with (self.metrics.watchers if is_watch else self.metrics.under_way).track_inprogress():
                yield
        finally:
            room.release()

    def peers(self, protocol: str, max_peers: int) -> Peers:
        """Return the limits for one port's slow callers, of which there may be `max_peers`."""
        max_bytes = max(BUFFER_BYTES_A_CALL * self.settings.max_calls, 2 * MAX_MESSAGE_BYTES)
        return Peers(max_peers, max_bytes, lambda reason: self.metrics.dropped.labels(protocol, reason).inc())

    def _record(self, method: str, outcome: str, seconds: float) -> None:
        self.metrics.record(method, outcome, seconds)
        # Nothing that the caller sent goes to the log: not its key, ids, metadata or filter.
        level = logging.DEBUG if outcome == "OK" else logging.INFO
        if log.isEnabledFor(level):
            fields = {"method": method, "outcome": outcome, "ms": round(1000 * seconds, 1)}
            log.log(level, "Call", extra={"fields": fields})
