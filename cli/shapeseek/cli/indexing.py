"""index and indexer."""

import logging
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli import supervisor
from shapeseek.cli.logs import LogFormat, Logs
from shapeseek.cli.options import (
    DEFAULT_STORE,
    Collection,
    Json,
    Name,
    ReadAs,
    Store,
    Supervised,
    WatchedFolders,
    Workers,
)
from shapeseek.cli.output import plain, print_failure, print_json
from shapeseek.errors import ShapeseekError

if TYPE_CHECKING:
    from shapeseek.indexer.folders import Folder, Summary

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Indexing:
    name: Name = None
    metadata: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="The folder's metadata, in CSV or JSON Lines.",
            show_default="DIR.csv or DIR.jsonl",
        ),
    ] = None
    read_as: ReadAs = None
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Let an emptied folder remove all its images.")
    ] = False
    workers: Workers = None
    store: Store = DEFAULT_STORE
    collection: Collection = "default"
    as_json: Json = False

    def folders(self, paths: Sequence[Path]) -> list["Folder"]:
        from shapeseek.indexer.folders import Folder

        for option in ("name", "metadata"):
            if getattr(self, option) is not None and len(paths) != 1:
                raise typer.BadParameter(f"--{option} needs exactly one folder.")
        sidecar = str(self.metadata.absolute()) if self.metadata else None
        return [
            Folder(str(path), self.collection, self.name, self.allow_empty, self.read_as, sidecar)
            for path in paths
        ]

    def arguments(self) -> list[str]:
        options = {
            f"--{name.removeprefix('as_').replace('_', '-')}": value for name, value in vars(self).items()
        }
        return [
            option if value is True else f"{option}={value}"
            for option, value in options.items()
            if value is not None and value is not False
        ]


class Reporter:
    """Prints each folder's summary, and remembers whether anything failed."""

    def __init__(self, as_json: bool, logs: Logs) -> None:
        from shapeseek.cli.progress import ProgressDisplay

        self._as_json = as_json or logs.log_format is LogFormat.JSON
        self.progress = ProgressDisplay(log.info if logs.log_format is LogFormat.JSON else None)
        self.failed = False

    def __call__(self, folder: "Folder", result: "Summary | ShapeseekError") -> None:
        self.progress.close()
        if isinstance(result, ShapeseekError):
            self.failed = True
            print_failure(self._as_json, "folder", folder.path, result.reason, result.message)
            return
        self.failed |= bool(result.failures)
        if self._as_json:
            print_json({"folder": folder.path, **vars(result), "failed": len(result.failures)})
            return
        counts = {
            "added": result.added,
            "updated": result.updated,
            "renamed": result.renamed,
            "removed": result.removed,
            "unchanged": result.unchanged,
            "given new metadata": result.metadata_changed,
        }
        counts |= {"failed": len(result.failures), "not named as images": result.skipped}
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "no images"
        lines = [
            f"{result.name}: {told}",
            *(f"  {note}" for note in result.notes),
            *(f"  {failure['id']}: {failure['message']}" for failure in result.failures),
        ]
        print(*map(plain, lines), sep="\n", flush=True)


def index(
    paths: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders of images.")],
    watch: Annotated[bool, typer.Option("--watch", help="Keep following the folders.")] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Take the folders out of the store, even if they are gone.")
    ] = False,
    *,
    indexing: Indexing,
    logs: Logs,
) -> None:
    """Bring the store in step with folders, and return when all is searchable."""
    from shapeseek.indexer.indexer import index_folders
    from shapeseek.store.catalog import Catalog

    if watch and forget:
        raise typer.BadParameter("A folder cannot be both watched and forgotten.")
    if watch:
        return indexer(paths, indexing=indexing, logs=logs)
    folders = [replace(folder, forget=forget) for folder in indexing.folders(paths)]
    report = Reporter(indexing.as_json, logs)
    logs.start("indexer")
    with Catalog(indexing.store, create=not forget) as catalog, closing(report.progress):
        index_folders(catalog, folders, report, indexing.workers, report.progress)
    raise typer.Exit(report.failed)


def indexer(
    paths: WatchedFolders = None, supervised: Supervised = False, *, indexing: Indexing, logs: Logs
) -> None:
    """Run the indexer: apply the API's writes, and follow any folders."""
    from shapeseek.indexer.indexer import open_indexer
    from shapeseek.store.catalog import Catalog

    folders, report = indexing.folders(paths or []), Reporter(indexing.as_json, logs)
    for folder in folders:
        folder.check_for_watching(indexing.store)
    with (
        supervisor.as_service("indexer", supervised, logs) as ready,
        Catalog(indexing.store, create=True) as catalog,
        open_indexer(catalog, indexing.workers, report.progress) as running,
        closing(report.progress),
    ):
        running.serve(folders, report, lambda: ready(f"Ready, on the store at {catalog.folder}"))
