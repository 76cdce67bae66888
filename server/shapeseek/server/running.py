"""Run a server: listen, warm up, follow the store, and drain."""

import gc
import logging
import resource
import sys
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, NoReturn

from shapeseek.cluster.settings import is_loopback
from shapeseek.errors.retrying import Attempts
from shapeseek.server.api.service import Service
from shapeseek.server.settings import ServerSettings
from shapeseek.server.transport.admission import Admission
from shapeseek.server.transport.grpc_server import GrpcServer
from shapeseek.shapes.cores import usable_cores
from shapeseek.store.catalog import Catalog

if TYPE_CHECKING:
    from shapeseek.server.transport.http_server import HttpServer

log = logging.getLogger(__name__)

FOLLOW_SECONDS = 0.25
# The longest wait for a background thread to stop.
STOP_SECONDS = 0.5
# A search takes the GIL back some twenty times, and by default would wait 5 ms each time for a busy thread.
SWITCH_SECONDS = 0.0002


def serve(catalog: Catalog, settings: ServerSettings, ready: Callable[[str, str | None], None]) -> NoReturn:
    """Run a server until interrupted. `ready` is called with the addresses of gRPC and of any HTTP."""
    _raise_file_limit()
    if not settings.cluster:
        processes = settings.processes or usable_cores()
        _serve(Service(lambda: catalog, settings.max_pending_writes, processes=processes), settings, ready)
    from shapeseek.server.shards.router import ShardRouter

    with closing(ShardRouter(catalog, settings.cluster, settings.replicas)) as router:
        _serve(Service(lambda: catalog, settings.max_pending_writes, router), settings, ready)


def tune_interpreter() -> None:
    """Set Python's garbage collector and thread switching for low latency. Call it after the warm-up."""
    gc.freeze()  # Or each full collection would pause every call to look through numba's objects.
    sys.setswitchinterval(SWITCH_SECONDS)


def _raise_file_limit() -> None:
    """Under the usual soft limit of 1,024, idle connections could leave none for the store."""
    with suppress(ValueError, OSError):  # macOS may refuse its own hard limit.
        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))


def _serve(service: Service, settings: ServerSettings, ready: Callable[[str, str | None], None]) -> NoReturn:
    admission = Admission(service, settings)
    grpc_server = GrpcServer(admission)
    ports: list[GrpcServer | HttpServer] = [grpc_server]
    http_address, stop, readers = None, threading.Event(), []

    def drop_stalled_callers() -> None:
        for port in ports:
            port.peers.drop_overdue()

    try:
        if settings.http_port is not None:
            from shapeseek.server.transport import http_server

            ports.append(http := http_server.HttpServer(admission, settings.http_port))
            http_address = http.address
        Attempts("Dropping stalled callers").repeat(drop_stalled_callers, FOLLOW_SECONDS, stop)
        if not (settings.tls_cert or is_loopback(settings.host)):
            log.warning(
                "Keys and images cross the network in clear, unless a proxy adds TLS. See --tls-cert."
            )
        service.warm_up()
        tune_interpreter()
        with service.catalog().serving():
            # Each has a thread, since either may wait for long, and neither must hold up the other.
            readers += [
                Attempts("Probing the store").repeat(admission.store_health.probe, FOLLOW_SECONDS, stop),
                Attempts("Following the store").repeat(_follower(admission), FOLLOW_SECONDS, stop),
            ]
            admission.open()
            grpc_server.report_health(is_serving=True)
            ready(grpc_server.address, http_address)
            while True:
                time.sleep(FOLLOW_SECONDS)
                service.catalog().locks.check()
                grpc_server.report_health(admission.is_serving)
    finally:
        admission.drain()
        waits = [port.drain() for port in ports]
        stop.set()
        for wait in waits:
            wait()
        for reader in readers:  # The catalog is closed next.
            reader.join(STOP_SECONDS)


def _follower(admission: Admission) -> Callable[[], None]:
    """Return a step that takes in changes between queries, which also frees the files of merged segments."""
    service, followed = admission.service, -1

    def follow() -> None:
        nonlocal followed
        if not admission.store_health.failure and service.catalog().latest_generation() != followed:
            followed = service.views().snapshots.follow()

    return follow
