"""index and indexer."""

from collections.abc import Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli import supervisor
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
from shapeseek.cli.output import plain, print_failure, print_json, start_logging
from shapeseek.errors import ShapeseekError

if TYPE_CHECKING:
    from shapeseek.indexer.folder_sync import Folder, Summary


class Reporter:
    """Prints each folder's summary, and remembers whether anything failed."""

    def __init__(self, as_json: bool) -> None:
        from shapeseek.cli.progress import ProgressDisplay

        self._as_json = as_json
        self.progress = ProgressDisplay()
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
            "removed": result.removed,
            "unchanged": result.unchanged,
        }
        counts |= {"failed": len(result.failures), "not named as images": result.skipped}
        told = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "no images"
        lines = [
            f"{result.name}: {told}",
            *(f"  {failure['id']}: {failure['message']}" for failure in result.failures),
        ]
        print(*map(plain, lines), sep="\n", flush=True)


def folders_for(
    paths: Sequence[Path], collection: str, name: str | None, read_as: str | None, allow_empty: bool = False
) -> list["Folder"]:
    from shapeseek.indexer.folder_sync import Folder

    if name is not None and len(paths) != 1:
        raise typer.BadParameter("--name needs exactly one folder.")
    return [Folder(str(path), collection, name, allow_empty, read_as) for path in paths]


def index(
    paths: Annotated[list[Path], typer.Argument(metavar="DIR...", help="Folders of images.")],
    watch: Annotated[bool, typer.Option("--watch", help="Keep following the folders.")] = False,
    name: Name = None,
    read_as: ReadAs = None,
    allow_empty: Annotated[
        bool, typer.Option("--allow-empty", help="Let an emptied folder remove all its images.")
    ] = False,
    workers: Workers = None,
    store: Store = DEFAULT_STORE,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Bring the store in step with folders, and return when all is searchable."""
    from shapeseek.indexer.indexer import index_folders
    from shapeseek.store.catalog import Catalog

    folders, report = folders_for(paths, collection, name, read_as, allow_empty), Reporter(as_json)
    if watch:
        return _run_service(store, folders, workers, report, supervised=False)
    start_logging("indexer")
    with Catalog(store, create=True) as catalog, closing(report.progress):
        index_folders(catalog, folders, report, workers, report.progress)
    raise typer.Exit(report.failed)


def indexer(
    paths: WatchedFolders = None,
    name: Name = None,
    read_as: ReadAs = None,
    workers: Workers = None,
    store: Store = DEFAULT_STORE,
    collection: Collection = "default",
    as_json: Json = False,
    supervised: Supervised = False,
) -> None:
    """Run the indexer: apply the API's writes, and follow any folders."""
    _run_service(
        store, folders_for(paths or [], collection, name, read_as), workers, Reporter(as_json), supervised
    )


def _run_service(
    store: Path, folders: list["Folder"], workers: int | None, report: Reporter, supervised: bool
) -> None:
    from shapeseek.indexer.indexer import open_indexer
    from shapeseek.store.catalog import Catalog

    for folder in folders:
        folder.checked()
    with (
        supervisor.as_service("indexer", supervised) as ready,
        Catalog(store, create=True) as catalog,
        open_indexer(catalog, workers, report.progress) as running,
        closing(report.progress),
    ):
        running.serve(folders, report, lambda: ready(f"Ready, on the store at {catalog.folder}"))
