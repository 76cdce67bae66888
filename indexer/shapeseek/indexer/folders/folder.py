"""Describe a folder to index, as the user names it, and the summary of its sync."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from sqlalchemy import Connection

from shapeseek.errors import OutageError, Reason, ShapeseekError
from shapeseek.errors.arguments import invalid
from shapeseek.shapes.descriptors.description import ReadAs
from shapeseek.store.backends.buckets import Location, location
from shapeseek.store.catalog import Catalog, Store
from shapeseek.store.originals import printable
from shapeseek.store.tables.collections import (
    DEFAULT_COLLECTION,
    Source,
    checked_name,
    collection_named,
    ensure_collection,
    ensure_source,
    save_source,
    sources_of,
)


@dataclass(frozen=True)
class Folder:
    """A request to index a local folder or an S3 prefix."""

    path: str
    collection: str = DEFAULT_COLLECTION
    name: str | None = None
    allow_empty: bool = False
    read_as: str | None = None
    """None keeps what the folder was last given."""
    sidecar: str | None = None
    """The absolute path of its metadata file. None keeps that too."""
    forget: bool = False
    """Remove its images and free its name, whether or not it is still there."""

    def _resolved(self) -> Location:
        path = location(self.path)
        return path.resolve() if isinstance(path, Path) else path

    def checked(self) -> tuple[Location, str]:
        """Return the resolved path and the name that starts its ids, or raise if it cannot be indexed."""
        checked_name(self.collection)
        path = self._resolved()
        try:
            if problem := self._problem(path):
                raise ShapeseekError(Reason.FOLDER_NOT_FOUND, f"{printable(self.path)} {problem}.")
            has_sidecar = not self.sidecar or location(self.sidecar).is_file()
        except OSError as error:
            message = f"{printable(error.filename)} cannot be read: {error.strerror}."
            raise ShapeseekError(Reason.UNREADABLE_FILE, message) from error
        typed = Path(self.path).absolute().name
        name = printable((path.name if typed == ".." else typed) if self.name is None else self.name)
        if not name or "/" in name:
            raise invalid("Give the folder a --name that is not empty and has no '/'.")
        if self.sidecar and not has_sidecar:
            message = f"The metadata file {printable(self.sidecar)} does not exist."
            raise ShapeseekError(Reason.INVALID_METADATA_FILE, message)
        return path, name

    def _problem(self, path: Location) -> str | None:
        if isinstance(path, Path):
            return None if path.is_dir() else "is not a folder" if path.exists() else "does not exist"
        # A bucket has no empty folders.
        return None if self.allow_empty or path.exists() else "does not exist, or has nothing below it"

    def check_for_watching(self, store: Store) -> None:
        """Raise as `checked` does, except for a missing folder that was indexed before.

        Such a folder may be mounted later, and must not keep the service down.
        """
        try:
            self.checked()
        except ShapeseekError as error:
            if not (error.reason is Reason.FOLDER_NOT_FOUND or isinstance(error, OutageError)):
                raise
            with suppress(ShapeseekError), Catalog(store) as catalog, catalog.reading() as connection:
                if self.known(connection):
                    return
            raise

    def known(self, connection: Connection) -> tuple[int, Source] | None:
        """Return the key of its collection and its source, or None if it has not been indexed."""
        collection, path = collection_named(connection, self.collection), self._resolved()
        for source in sources_of(connection, collection.key) if collection else []:
            if collection and source.path == path and self.name in (None, source.name):
                return collection.key, source
        return None

    def ensure(self, connection: Connection, path: Location, name: str) -> tuple[int, Source]:
        """Create or update its collection and source from what `checked` gave, and return both."""
        collection = ensure_collection(connection, self.collection)
        source = ensure_source(connection, collection, path, name, self.name is not None)
        given = replace(
            source,
            read_as=ReadAs(self.read_as or source.read_as),
            sidecar=location(self.sidecar) if self.sidecar else source.sidecar,
        )
        return collection, source if given == source else save_source(connection, given)


@dataclass
class Summary:
    """The counts of the files that a sync dealt with, and its failures and notes."""

    name: str
    added: int = 0
    updated: int = 0
    renamed: int = 0
    removed: int = 0
    unchanged: int = 0
    metadata_changed: int = 0
    skipped: int = 0
    """Files that are not named as images, or whose extra is not installed."""
    skipped_kinds: dict[str, int] = field(default_factory=dict)
    """Their numbers by extension."""
    failures: list[dict[str, str]] = field(default_factory=list)
    """Each has an id, a reason and a message."""
    notes: list[str] = field(default_factory=list)

    @property
    def changes(self) -> int:
        """The number of changes that the sync made to the store."""
        return self.added + self.updated + self.renamed + self.removed + self.metadata_changed


Report = Callable[[Folder, Summary | ShapeseekError], None]
