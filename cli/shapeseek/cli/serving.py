"""serve and up."""

import logging
import time
from contextlib import ExitStack, suppress

from shapeseek.cli import supervisor
from shapeseek.cli.indexing import folders_for
from shapeseek.cli.options import (
    DEFAULT_PORT,
    DEFAULT_STORE,
    Collection,
    HttpPort,
    Json,
    Name,
    Port,
    ReadAs,
    Store,
    Supervised,
    WatchedFolders,
    Workers,
)

log = logging.getLogger(__name__)


def serve(
    port: Port = DEFAULT_PORT,
    http_port: HttpPort = None,
    store: Store = DEFAULT_STORE,
    supervised: Supervised = False,
) -> None:
    """Run the gRPC server."""
    with supervisor.as_service("server", supervised) as ready, ExitStack() as running:
        from shapeseek.server.grpc_server import serving_grpc
        from shapeseek.server.service import Service
        from shapeseek.store.catalog import Catalog

        catalog = running.enter_context(Catalog(store, create=True))
        service = Service(lambda: catalog)
        address = running.enter_context(serving_grpc(service, port))
        if http_port is not None:
            from shapeseek.server.http_server import serving_http

            log.info("Listening for JSON on %s", running.enter_context(serving_http(service, http_port)))
        ready(f"Listening for gRPC on {address}")
        while True:
            time.sleep(supervisor.POLL_SECONDS)


def up(
    paths: WatchedFolders = None,
    port: Port = DEFAULT_PORT,
    http_port: HttpPort = None,
    name: Name = None,
    read_as: ReadAs = None,
    workers: Workers = None,
    store: Store = DEFAULT_STORE,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Run an indexer that watches the folders and a server, and restart either if it dies."""
    indexing = [f"--collection={collection}", *["--json"] * as_json]
    indexing += [
        f"--{option}={value}"
        for option, value in (("name", name), ("workers", workers), ("read-as", read_as))
        if value is not None
    ]
    indexing += ["--", *(folder.path for folder in folders_for(paths or [], collection, name, read_as))]
    with suppress(KeyboardInterrupt), supervisor.Supervisor(store, port, http_port, indexing) as processes:
        processes.keep_running()
