"""The table of commands, and what is done around each."""

import sys
from collections.abc import Callable
from functools import wraps
from typing import Any

import typer

from shapeseek.cli import stopping
from shapeseek.cli.commands import (
    clustering,
    demo,
    duplicates,
    evaluating,
    explaining,
    indexing,
    maintenance,
    monitoring,
    overview,
    records,
    searching,
    serving,
)
from shapeseek.cli.groups import with_groups
from shapeseek.cli.options import Version, drop_kubernetes_variables
from shapeseek.cli.output.printing import print_error
from shapeseek.errors import Reason, ShapeseekError

# These run until they are stopped, as `index --watch` and `monitor --follow` do, so a stop is their success.
SERVICES = (demo.demo, serving.up, indexing.indexer, serving.serve, clustering.worker)

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def _guarded(command: Callable[..., None]) -> Callable[..., None]:
    @wraps(command)
    def guarded(**given: Any) -> None:
        is_service = command in SERVICES or given.get("watch") or given.get("follow")
        with stopping.stoppable(0 if is_service else stopping.INTERRUPTED_STATUS):
            if not ("target" in given and given["target"].address()):
                _require_posix()
            command(**given)

    return guarded


def _require_posix() -> None:
    try:
        import fcntl  # noqa: F401
    except ImportError:
        raise ShapeseekError(
            Reason.INVALID_SETTING,
            "The server, and any command that opens a store, needs Linux or macOS. On Windows, run it in "
            "WSL. Commands that take --server HOST:PORT work here with that option.",
        ) from None


for command in (
    demo.demo,
    serving.up,
    indexing.index,
    indexing.indexer,
    serving.serve,
    clustering.worker,
    searching.search,
    explaining.compare,
    explaining.inspect,
    duplicates.duplicates,
    monitoring.monitor,
    evaluating.evaluate,
    records.add,
    records.update,
    records.delete,
    records.get,
    records.list_images,
    overview.collections,
    overview.status,
    maintenance.check,
    maintenance.backup,
    maintenance.restore,
):
    app.command(command.__name__.removesuffix("_images"))(with_groups(_guarded(command)))


@app.callback()
def shapeseek(version: Version = False) -> None:
    """Find images by shape. Start with `shapeseek demo`."""


def run() -> None:
    """Parse the arguments and run their command. An expected error ends the process with status 1."""
    drop_kubernetes_variables()
    try:
        app(prog_name="shapeseek")
    except ShapeseekError as error:
        print_error(error.message)
        sys.exit(1)
