"""serve and up."""

import time
from contextlib import suppress

from shapeseek.cli import supervisor
from shapeseek.cli.indexing import folders_for
from shapeseek.cli.options import (
    DEFAULT_PORT,
    DEFAULT_STORE,
    Collection,
    Json,
    Name,
    Port,
    ReadAs,
    Store,
    Supervised,
    WatchedFolders,
    Workers,
)


def serve(port: Port = DEFAULT_PORT, store: Store = DEFAULT_STORE, supervised: Supervised = False) -> None:
    """Run the gRPC server."""
    with supervisor.as_service("server", supervised) as ready:
        from shapeseek.server.grpc_server import serving
        from shapeseek.store.catalog import Catalog

        with Catalog(store, create=True) as catalog, serving(catalog, port) as address:
            ready(f"Listening for gRPC on {address}")
            while True:
                time.sleep(supervisor.POLL_SECONDS)


def up(
    paths: WatchedFolders = None,
    port: Port = DEFAULT_PORT,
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
    with suppress(KeyboardInterrupt), supervisor.Supervisor(store, port, indexing) as processes:
        processes.keep_running()
