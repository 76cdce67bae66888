"""Give a command a client, on a server or on a store in this process, so that both give the same results."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli.options import DEFAULT_STORE, Store, setting
from shapeseek.cli.output.printing import print_error

if TYPE_CHECKING:
    from shapeseek.client import Client

PANEL = "Through a server"
# Long enough for a server to restart, and short enough for a person who mistyped the address.
RETRY_SECONDS = 2


@contextmanager
def exiting_on_error() -> Iterator[None]:
    """Print a client's error that the block does not handle, and end the command with status 1."""
    from shapeseek.client import ShapeseekError

    try:
        yield
    except ShapeseekError as error:
        print_error(error.message)
        raise typer.Exit(1) from None


@dataclass(frozen=True)
class Target:
    """The options that choose the store or the server on which a command works."""

    context: typer.Context
    store: Store = DEFAULT_STORE
    server: Annotated[
        str | None, setting("server", "Go through this server, not to a store.", PANEL, metavar="HOST:PORT")
    ] = None
    api_key: Annotated[str, setting("api_key", "One of its keys.", PANEL, metavar="KEY")] = field(
        default="", repr=False
    )
    tls: Annotated[bool, setting("tls", "Use TLS, and trust the public authorities.", PANEL, flag=True)] = (
        False
    )
    tls_ca: Annotated[Path | None, setting("tls_ca", "Use TLS, and trust this authority.", PANEL)] = None
    tls_client_cert: Annotated[Path | None, setting("tls_client_cert", "For mutual TLS.", PANEL)] = None
    tls_client_key: Annotated[Path | None, setting("tls_client_key", "Its private key.", PANEL)] = None

    @contextmanager
    def connect(
        self, collection: str = "", create: bool = False, timeout: float | None = 60
    ) -> Iterator["Client"]:
        """Open a client. An error that the command does not handle ends it with status 1."""
        name = os.fsencode(collection).decode(errors="replace")
        with exiting_on_error(), self._client(name, create, timeout) as client:
            yield client

    def _client(self, collection: str, create: bool, timeout: float | None) -> "Client":
        from shapeseek.client import Client, Tls

        if not (address := self.address()):
            from shapeseek.local import LocalClient

            return LocalClient(self.store, collection=collection, create=create, isolated=False)
        files = (self.tls_ca, self.tls_client_cert, self.tls_client_key)
        return Client(
            address,
            collection=collection,
            timeout=timeout,
            api_key=next(iter(self.api_key.split()), None),  # A server's variable may list several.
            tls=Tls(*files) if self.tls or any(files) else None,
            retry_for=RETRY_SECONDS,
        )

    def place(self) -> str:
        """Name the server or the store for a reader, without any password."""
        if address := self.address():
            return f"The server at {address}"
        from shapeseek.store.catalog import Catalog

        with Catalog(self.store) as catalog:
            return f"The store at {catalog.name}"

    def address(self) -> str | None:
        """Return the server's address, or None for a store. An option overrides a variable."""
        store_source, server_source = (
            getattr(self.context.get_parameter_source(name), "name", "") for name in ("store", "server")
        )
        if self.server and store_source == server_source:
            both = (
                "SHAPESEEK_STORE and SHAPESEEK_SERVER"
                if store_source == "ENVIRONMENT"
                else "--store and --server"
            )
            raise typer.BadParameter(f"{both} are both set; choose one.")
        return None if store_source == "COMMANDLINE" else self.server
