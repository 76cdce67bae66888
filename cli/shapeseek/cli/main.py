"""The entry point."""

import os
import signal
import sys

import typer

from shapeseek.cli import (
    clustering,
    demo,
    duplicates,
    evaluating,
    explaining,
    indexing,
    maintenance,
    overview,
    records,
    searching,
    serving,
)
from shapeseek.cli.groups import with_groups
from shapeseek.cli.options import Version
from shapeseek.cli.output import complain
from shapeseek.errors import ShapeseekError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)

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
    app.command(command.__name__.removesuffix("_images"))(with_groups(command))


@app.callback()
def shapeseek(version: Version = False) -> None:
    """Find images by shape. Start with `shapeseek demo`."""


def main() -> None:
    # Work runs side by side as whole images or queries; the libraries' own threads would only spin.
    for name in ("OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"):
        os.environ.setdefault(name, "1")
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # Each of its failures is reported in plainer words.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="shapeseek")
    except ShapeseekError as error:
        complain(error.message)
        sys.exit(1)
