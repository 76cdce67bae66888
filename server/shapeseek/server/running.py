"""A server's life: listen, warm up, follow the store, and drain."""

import gc
import logging
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from typing import NoReturn

from shapeseek.cluster.settings import is_loopback
from shapeseek.errors import ShapeseekError
from shapeseek.server.admission import Admission
from shapeseek.server.grpc_server import GrpcServer
from shapeseek.server.service import Service
from shapeseek.server.settings import ServerSettings
from shapeseek.store.catalog import Catalog

log = logging.getLogger(__name__)

FOLLOW_SECONDS = 0.25
# A search takes the GIL back some twenty times, and by default would wait 5 ms each time for a busy thread.
SWITCH_SECONDS = 0.0002


def serve(catalog: Catalog, settings: ServerSettings, ready: Callable[[str, str | None], None]) -> NoReturn:
    """Until interrupted. `ready` is told the addresses of gRPC and of any HTTP."""
    if not settings.cluster:
        _serve(Service(lambda: catalog, settings.max_pending_writes), settings, ready)
    from shapeseek.server.shards.fleet import Fleet

    with closing(Fleet(catalog, settings.cluster, settings.replicas)) as fleet:
        _serve(Service(lambda: catalog, settings.max_pending_writes, fleet), settings, ready)


def tune_interpreter() -> None:
    """For a process that searches, once it is warm."""
    gc.freeze()  # Or each full collection would pause every call to look through numba's objects.
    sys.setswitchinterval(SWITCH_SECONDS)


def _serve(service: Service, settings: ServerSettings, ready: Callable[[str, str | None], None]) -> NoReturn:
    admission = Admission(service, settings)
    grpc_server = GrpcServer(admission)
    drains, http_address = [grpc_server.drain], None
    try:
        if settings.http_port is not None:
            from shapeseek.server.http_server import HttpServer

            http_server = HttpServer(admission, settings.http_port)
            drains.append(http_server.drain)
            http_address = http_server.address
        if not (settings.tls_cert or is_loopback(settings.host)):
            log.warning(
                "Keys and images cross the network in clear, unless a proxy adds TLS. See --tls-cert."
            )
        service.warm_up()
        tune_interpreter()
        with ExitStack() as marked:
            with service.catalog().explained():  # The indexer then keeps bulk work from slowing searches.
                marked.enter_context(service.catalog().locks.server_mark())
            admission.open()
            grpc_server.open()
            ready(grpc_server.address, http_address)
            _follow(service)
    finally:
        admission.drain()
        for wait in [drain() for drain in drains]:
            wait()


def _follow(service: Service) -> NoReturn:
    """Take in changes between queries, which also lets the disk have the files of merged segments back."""
    followed = -1
    while True:
        time.sleep(FOLLOW_SECONDS)
        with suppress(ShapeseekError):
            if (latest := service.catalog().latest_generation()) != followed:
                followed = latest
                service.views().snapshots.follow()
