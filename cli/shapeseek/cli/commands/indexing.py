"""The `index` and `indexer` commands."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli import supervisor
from shapeseek.cli.commands.clustering import ClusterOptions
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
    setting,
)
from shapeseek.cli.output.logs import LogFormat, Logs
from shapeseek.cli.output.printing import escaped, print_failure, print_json
from shapeseek.errors import ShapeseekError

if TYPE_CHECKING:
    from shapeseek.indexer.folders.folder import Folder, Summary
    from shapeseek.indexer.worker_settings import WorkerSettings
    from shapeseek.store.catalog import Catalog

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class IndexOptions:
    """The options of the commands that index folders."""

    name: Name = None
    metadata: Annotated[
        str | None,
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
    segment_rows: Annotated[
        int | None,
        setting(
            "segment_rows",
            "The maximum number of outlines and pages in a segment. The collection keeps it.",
            min=16,
            max=1 << 22,
            show_default="up to 262,144",
        ),
    ] = None
    store: Store = DEFAULT_STORE
    collection: Collection = "default"
    as_json: Json = False

    def folders(self, paths: Sequence[str]) -> list["Folder"]:
        """Return a folder to index for each path, with these options."""
        from shapeseek.indexer.folders.folder import Folder
        from shapeseek.store.backends.buckets import absolute

        for option in ("name", "metadata"):
            if getattr(self, option) is not None and len(paths) != 1:
                raise typer.BadParameter(f"--{option} needs exactly one folder.")
        sidecar = absolute(self.metadata) if self.metadata else None
        return [
            Folder(path, self.collection, self.name, self.allow_empty, self.read_as, sidecar)
            for path in paths
        ]

    def worker_settings(self, cluster: ClusterOptions) -> "WorkerSettings":
        """Return the settings of the processes or the cluster that extract images."""
        from shapeseek.indexer.worker_settings import WorkerSettings

        return WorkerSettings(self.workers, cluster.settings())

    @contextmanager
    def catalog(self, create: bool = True) -> Iterator["Catalog"]:
        """Open the store, and record --segment-rows in it if that was given."""
        from shapeseek.store.catalog import Catalog
        from shapeseek.store.tables.collections import checked_name, set_segment_rows

        with Catalog(self.store, create) as catalog:
            if self.segment_rows:
                with catalog.writing() as connection:
                    set_segment_rows(connection, checked_name(self.collection), self.segment_rows)
            yield catalog

    def arguments(self) -> list[str]:
        """Return the options as a child's arguments, except the store, whose URL may hold a password."""
        options = {
            f"--{name.removeprefix('as_').replace('_', '-')}": value
            for name, value in vars(self).items()
            if name != "store"
        }
        return [
            option if value is True else f"{option}={value}"
            for option, value in options.items()
            if value is not None and value is not False
        ]


class Reporter:
    """Prints each folder's summary, and remembers whether anything failed."""

    def __init__(self, as_json: bool, logs: Logs) -> None:
        from shapeseek.cli.output.progress import ProgressDisplay

        self._as_json = as_json or logs.log_format is LogFormat.JSON
        self.progress = ProgressDisplay(log.info if logs.log_format is LogFormat.JSON else None)
        self.failed = False

    def __call__(self, folder: "Folder", result: "Summary | ShapeseekError") -> None:
        """Print a folder's summary or its error."""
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
        kinds = ", ".join(f"{count:,} {kind}" for kind, count in result.skipped_kinds.items())
        counts |= {"failed": len(result.failures), f"passed over ({kinds})": result.skipped}
        summary = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count) or "no images"
        lines = [
            f"{result.name}: {summary}",
            *(f"  {note}" for note in result.notes),
            *(f"  {failure['id']}: {failure['message']}" for failure in result.failures),
        ]
        print(*map(escaped, lines), sep="\n", flush=True)


def index(
    paths: Annotated[list[str], typer.Argument(metavar="DIR...", help="Folders of images, or s3:// URLs.")],
    watch: Annotated[bool, typer.Option("--watch", help="Keep following the folders.")] = False,
    forget: Annotated[
        bool, typer.Option("--forget", help="Take the folders out of the store, even if they are gone.")
    ] = False,
    *,
    indexing: IndexOptions,
    cluster: ClusterOptions,
    logs: Logs,
) -> None:
    """Bring the store in step with folders, and return when all is searchable."""
    from shapeseek.indexer.running import check_cluster, index_folders

    if watch and forget:
        raise typer.BadParameter("A folder cannot be both watched and forgotten.")
    if watch:
        return indexer(paths, indexing=indexing, cluster=cluster, logs=logs)
    folders = [replace(folder, forget=forget) for folder in indexing.folders(paths)]
    report = Reporter(indexing.as_json, logs)
    logs.start("indexer")
    check_cluster(worker_settings := indexing.worker_settings(cluster))
    with indexing.catalog(create=not forget) as catalog, closing(report.progress):
        index_folders(catalog, folders, report, worker_settings, report.progress)
    raise typer.Exit(report.failed)


def indexer(
    paths: WatchedFolders = None,
    supervised: Supervised = False,
    *,
    indexing: IndexOptions,
    cluster: ClusterOptions,
    logs: Logs,
) -> None:
    """Run the indexer: apply the API's writes, and follow any folders."""
    ready = supervisor.start_service("indexer", supervised, logs)
    from shapeseek.indexer import running

    folders, report = indexing.folders(paths or []), Reporter(indexing.as_json, logs)
    for folder in folders:
        folder.check_for_watching(indexing.store)
    running.check_cluster(worker_settings := indexing.worker_settings(cluster))
    with indexing.catalog() as catalog, closing(report.progress):
        running.serve(catalog, folders, report, worker_settings, report.progress, ready)
