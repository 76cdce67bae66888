"""Find a folder's metadata file, and keep the folder's images in step with its rows."""

import time
import unicodedata
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from dataclasses import replace

from sqlalchemy import Connection

from shapeseek.errors import OutageError, Reason, ShapeseekError
from shapeseek.indexer.jobs import commits
from shapeseek.indexer.metadata_files import MetadataFile, UnrelatedFileError, read_metadata_file
from shapeseek.store import folder_files, images, metadata
from shapeseek.store.buckets import BucketPath, Location, location
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import Source, save_source
from shapeseek.store.image_changes import revise_images
from shapeseek.store.originals import printable

# A file that is being written would seem to have lost rows, so it is read once it has been still.
STILL_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 10

# By source: a stamp, and what was read. A watch need not read the file again for each new image.
_read: dict[tuple[Location, str], tuple[str, MetadataFile | ShapeseekError]] = {}


def _found(source: Source) -> dict[Location, tuple[int, int, int]]:
    """The size and times of the file that the user named or, failing that, of any in the usual places."""
    folder = source.path
    is_whole_bucket = isinstance(folder, BucketPath) and not folder.key  # Beside it lie only others' buckets.
    stems = [folder] * (not is_whole_bucket) + [folder / "metadata"]
    usual = [location(f"{stem}{suffix}") for stem in stems for suffix in (".csv", ".jsonl")]
    for paths in ([source.sidecar] if source.sidecar else [], usual):
        found = {}
        for path in paths:
            with suppress(OSError):
                status = path.stat()
                found[path] = status.st_size, status.st_mtime_ns, status.st_ctime_ns
        if found:
            break
    return found


def sidecar_stamp(source: Source) -> str | None:
    """It changes with the metadata file. None if there is none."""
    found = _found(source)
    return repr([(str(path), *status) for path, status in found.items()]) if found else None


class Sidecar:
    """The metadata file as one sync sees it. One that is missing or bad changes no metadata."""

    def __init__(self, catalog: Catalog, source: Source, meanwhile: Callable[[], None]) -> None:
        self._catalog, self._source, self._meanwhile = catalog, source, meanwhile
        self._loaded = False
        self._stamp = sidecar_stamp(source)
        self._file: MetadataFile | None = None
        self.error: ShapeseekError | None = None
        self.notes: list[str] = []

    def load(self) -> None:
        """Call it outside any transaction, before `applied`."""
        if self._loaded or self._stamp is None:
            return
        self._loaded, give_up_at = True, time.monotonic() + LONGEST_WAIT_SECONDS
        while time.monotonic() < give_up_at and any(
            abs(time.time() - changed / 1e9) < STILL_SECONDS
            for _, _, changed in _found(self._source).values()
        ):
            self._meanwhile()
            time.sleep(STILL_SECONDS / 50)
        self._stamp, paths = sidecar_stamp(self._source), list(_found(self._source))
        if not (self._stamp and paths):
            return
        key = self._source.path, self._source.name
        if key not in _read or _read[key][0] != self._stamp:
            _read[key] = self._stamp, self._parsed(paths)
        match _read[key][1]:
            case MetadataFile() as file:
                self._file = file
            case UnrelatedFileError() as unrelated if paths != [self._source.sidecar]:
                self.notes = [unrelated.message]
            case error:
                self.error = error

    def _parsed(self, paths: list[Location]) -> MetadataFile | ShapeseekError:
        try:
            if len(paths) > 1:
                both = " and ".join(printable(str(path)) for path in paths)
                raise ShapeseekError(
                    Reason.INVALID_METADATA_FILE, f"There are {both}. Choose with --metadata."
                )
            return read_metadata_file(paths[0], self._meanwhile)
        except OutageError:
            raise
        except ShapeseekError as error:
            return error

    def _spelling(self, image_id: str) -> str | None:
        """How the file names an image: by its path inside the folder, beside the folder, or from the root."""
        inside, folder = image_id.partition("/")[2], self._source.path
        for spelling in (inside, image_id, f"{folder.name}/{inside}", f"{folder}/{inside}"):
            if self._file and (composed := unicodedata.normalize("NFC", spelling)) in self._file.rows:
                return composed
        return None

    def _row(self, image_id: str) -> str:
        spelling = self._spelling(image_id)
        return self._file.rows[spelling] if self._file and spelling else metadata.EMPTY

    def applied(self, image_id: str, text: str, old_row: str) -> tuple[str, str]:
        """The metadata and the row of an image that takes an id. With no row there, it keeps what it has."""
        row = self._row(image_id)
        return (text, row) if row == metadata.EMPTY else self._relisted(image_id, text, old_row, row)

    def _relisted(self, image_id: str, text: str, old_row: str, row: str) -> tuple[str, str]:
        try:
            return metadata.relisted(text, old_row, row), row
        except ShapeseekError as error:
            self.error = ShapeseekError(Reason.INVALID_METADATA_FILE, f"With the row of {image_id}: {error}")
            return text, old_row

    def apply_changes(
        self, collection: int, writing: Callable[[], AbstractContextManager[Connection]]
    ) -> int:
        """If the file has changed, follow the rows that have. Say how many images that changed."""
        if self._stamp == self._source.sidecar_stamp:
            return 0
        self.load()
        changed: list[str] = []
        if self._file:
            with self._catalog.reading() as connection:
                listed = folder_files.listed_rows(connection, self._source.key)
            changed = self._changed(self._file, listed)
        for ids in commits(changed):
            with writing() as connection:
                changes = {}
                for one in images.records(connection, collection, ids).values():
                    text, row = self._relisted(one.id, one.metadata, one.listed_metadata, self._row(one.id))
                    changes[one.id] = {"metadata": text, "listed_metadata": row}
                revise_images(connection, collection, changes)
        with writing() as connection:
            stamp = self._stamp if self._file and not self.error else None
            self._source = save_source(connection, replace(self._source, sidecar_stamp=stamp))
        return len(changed)

    def _changed(self, file: MetadataFile, listed: dict[str, str]) -> list[str]:
        strays = file.rows.keys() - set(map(self._spelling, listed))
        self.notes = [file.description]
        if strays:
            note = f"{len(strays):,} of its rows name no indexed image, such as {min(strays)!r}."
            if listed and len(strays) == len(file.rows):
                advice = "Give each file's path inside the folder, with its extension."
                self.error = ShapeseekError(Reason.INVALID_METADATA_FILE, f"{file.name}: {note} {advice}")
                return []
            self.notes.append(note)
        return (
            [image_id for image_id, row in listed.items() if self._row(image_id) != row] if file.rows else []
        )
