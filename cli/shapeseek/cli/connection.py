"""Give a command a client, on a server or on a store in this process, so that both give the same results."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from shapeseek import errors
from shapeseek.cli.output import complain

if TYPE_CHECKING:
    from shapeseek.client import Client


class LocalTransport:
    def __init__(self, store: Path, create: bool) -> None:
        from shapeseek.server.service import Service
        from shapeseek.store.catalog import Catalog

        self._opened = ExitStack()
        self._catalog = cache(lambda: self._opened.enter_context(Catalog(store, create)))
        self._service = Service(self._catalog)

    def call(self, method: str, request: Any) -> Any:
        from shapeseek.client.errors import error_for

        try:
            reply = self._service.call(method, request, self._see_to_writes)
            return list(reply) if isinstance(reply, Iterator) else reply
        except errors.ShapeseekError as error:
            raise error_for(error.reason, error.message) from None

    def _see_to_writes(self) -> bool:
        from shapeseek.indexer.indexer import stand_in

        stand_in(self._catalog())
        return True

    def close(self) -> None:
        self._opened.close()


@contextmanager
def connect(
    context: typer.Context, store: Path, server: str | None, collection: str, create: bool = False
) -> Iterator["Client"]:
    """An error that the command does not handle ends it with status 1."""
    from shapeseek.client import Client, ShapeseekError

    store_source, server_source = (
        getattr(context.get_parameter_source(name), "name", "") for name in ("store", "server")
    )
    if server and store_source == server_source:
        both = (
            "SHAPESEEK_STORE and SHAPESEEK_SERVER"
            if store_source == "ENVIRONMENT"
            else "--store and --server"
        )
        raise typer.BadParameter(f"{both} are both set; choose one.")
    address = server if server and store_source != "COMMANDLINE" else LocalTransport(store, create)
    try:
        with Client(address, collection=os.fsencode(collection).decode(errors="replace")) as client:
            yield client
    except ShapeseekError as error:
        complain(error.message)
        raise typer.Exit(1) from None
