"""The `serve` and `up` commands."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from shapeseek.cli import stopping, supervisor
from shapeseek.cli.commands.clustering import PANEL as CLUSTER
from shapeseek.cli.commands.clustering import ClusterOptions
from shapeseek.cli.commands.indexing import IndexOptions
from shapeseek.cli.groups import as_variables
from shapeseek.cli.options import (
    DEFAULT_HTTP_PORT,
    DEFAULT_PORT,
    DEFAULT_STORE,
    HttpPort,
    Port,
    Store,
    Supervised,
    WatchedFolders,
    setting,
)
from shapeseek.cli.output.logs import Logs
from shapeseek.errors.limits import MAX_CALLS, MAX_PENDING_WRITES

if TYPE_CHECKING:
    from shapeseek.server.settings import ServerSettings

ACCESS, LOAD = "Access", "Load"
# Within the ten seconds that Docker gives a container to stop.
DRAIN_SECONDS = 8.0
STALL_SECONDS = 30.0


@dataclass(frozen=True)
class ServerOptions:
    """The options of the commands that run a server."""

    port: Port = DEFAULT_PORT
    http_port: HttpPort = None
    no_http: Annotated[bool, setting("no_http", "Serve no page, JSON or metrics.", flag=True)] = False
    host: Annotated[str, setting("host", "Listen here. Any but loopback needs a key.", ACCESS)] = "127.0.0.1"
    api_key: Annotated[
        list[str] | None,
        setting("api_key", "A key that may read and write. Repeatable.", ACCESS, metavar="KEY"),
    ] = field(default=None, repr=False)
    read_only_api_key: Annotated[
        list[str] | None, setting("read_only_api_key", "A key that may only read.", ACCESS, metavar="KEY")
    ] = field(default=None, repr=False)
    tls_cert: Annotated[Path | None, setting("tls_cert", "Serve TLS with this PEM chain.", ACCESS)] = None
    tls_key: Annotated[Path | None, setting("tls_key", "Its private key.", ACCESS)] = None
    tls_client_ca: Annotated[
        Path | None, setting("tls_client_ca", "Serve only clients that this authority certified.", ACCESS)
    ] = None
    public_url: Annotated[
        list[str] | None,
        setting("public_url", "The page's address behind a proxy. Repeatable.", ACCESS, metavar="URL"),
    ] = None
    max_calls: Annotated[
        int, setting("max_calls", "The limit on concurrent reads, on writes, and on watches.", LOAD, min=1)
    ] = MAX_CALLS
    processes: Annotated[
        int | None,
        setting("processes", "The most processes that search; by default one a core.", LOAD, min=1),
    ] = None
    stall_seconds: Annotated[
        float,
        setting("stall_seconds", "How long a request or its reader may stall.", LOAD, min=0.1, max=3_600),
    ] = STALL_SECONDS
    max_pending_writes: Annotated[
        int, setting("max_pending_writes", "The maximum length of the write queue.", LOAD, min=1)
    ] = MAX_PENDING_WRITES
    drain_seconds: Annotated[
        float, setting("drain_seconds", "How long calls may go on after SIGTERM.", LOAD, min=0, max=3_600)
    ] = DRAIN_SECONDS
    replicas: Annotated[int, setting("replicas", "Workers that hold each segment.", CLUSTER, min=1)] = 2

    def settings(self, cluster: ClusterOptions) -> "ServerSettings":
        """Validate the options, and return them as the server's settings."""
        from shapeseek.server.settings import ServerSettings

        lists = ("api_key", "read_only_api_key", "public_url")
        given: dict[str, Any] = vars(self) | {name: tuple(getattr(self, name) or ()) for name in lists}
        if given.pop("no_http"):
            given["http_port"] = None
        elif self.http_port is None:  # A server off its usual port may well be a second one.
            given["http_port"] = DEFAULT_HTTP_PORT if self.port == DEFAULT_PORT else 0
        return ServerSettings(**given, cluster=cluster.settings())


def serve(
    *,
    store: Store = DEFAULT_STORE,
    supervised: Supervised = False,
    server: ServerOptions,
    cluster: ClusterOptions,
    logs: Logs,
) -> None:
    """Run the server."""
    stopping.allow(server.drain_seconds)
    ready = supervisor.start_service("server", supervised, logs)
    settings = server.settings(cluster)
    from shapeseek.server import running
    from shapeseek.store.catalog import Catalog

    with Catalog(store, create=True) as catalog:
        running.serve(catalog, settings, lambda *addresses: ready(supervisor.listening_message(*addresses)))


def up(
    paths: WatchedFolders = None,
    *,
    indexing: IndexOptions,
    server: ServerOptions,
    cluster: ClusterOptions,
    logs: Logs,
) -> None:
    """Run an indexer that watches the folders and a server, and restart either if it dies."""
    server.settings(cluster)  # A mistake in either is reported before anything starts.
    indexing.folders(paths or [])
    with supervise(paths or [], indexing, server, cluster, logs) as processes:
        processes.keep_running()


def supervise(
    paths: list[str], indexing: IndexOptions, server: ServerOptions, cluster: ClusterOptions, logs: Logs
) -> supervisor.Supervisor:
    """Start a server and an indexer as supervised child processes."""
    logs.start("up")
    of_both = {**as_variables(cluster, logs), "SHAPESEEK_STORE": indexing.store}
    return supervisor.Supervisor(
        of_both | as_variables(server),
        [*indexing.arguments(), "--", *paths],
        of_both,
        server.drain_seconds,
    )
