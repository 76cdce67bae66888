"""Bring the store in step with one folder."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.extractors import Extractors
from shapeseek.indexer.jobs import Job, Result
from shapeseek.indexer.walking import Listing, printable, walk
from shapeseek.shapes.description import ReadAs
from shapeseek.store import folder_files, images
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import (
    DEFAULT_COLLECTION,
    checked_name,
    ensure_collection,
    ensure_source,
    set_read_as,
)
from shapeseek.store.folder_files import Rejection

# A commit waits for the disk, so each takes many files; but no more than an interruption should lose.
FILES_A_COMMIT = 500
SECONDS_A_COMMIT = 1.0
# These may pass with no change to the file, and say nothing against what is stored for it.
PASSING = (Reason.UNREADABLE_FILE, Reason.EXTRACTION_FAILED, Reason.ID_TAKEN, Reason.UNSUPPORTED_IMAGE)

Progress = Callable[[str, int, int], None]
"""Told the step's name, how much of it is done, and its total (0 if unknown)."""


@dataclass(frozen=True)
class Folder:
    path: str
    collection: str = DEFAULT_COLLECTION
    name: str | None = None
    allow_empty: bool = False
    read_as: str | None = None
    """None keeps what the folder was last given."""

    def checked(self) -> tuple[Path, str]:
        """The resolved path, and the name that starts its ids."""
        checked_name(self.collection)
        path = Path(self.path).resolve()
        if not path.is_dir():
            problem = "is not a folder" if path.exists() else "does not exist"
            raise ShapeseekError(Reason.FOLDER_NOT_FOUND, f"{printable(self.path)} {problem}.")
        typed = Path(self.path).absolute().name
        name = printable((path.name if typed == ".." else typed) if self.name is None else self.name)
        if not name or "/" in name:
            raise ShapeseekError(
                Reason.INVALID_ARGUMENT, "Give the folder a --name that is not empty and has no '/'."
            )
        return path, name


@dataclass
class Summary:
    name: str
    added: int = 0
    updated: int = 0
    removed: int = 0
    unchanged: int = 0
    skipped: int = 0
    """Files that are not named as images."""
    failures: list[dict[str, str]] = field(default_factory=list)
    """Each has an id, a reason and a message."""


class FolderSync:
    def __init__(self, catalog: Catalog, folder: Folder) -> None:
        self._catalog, self._folder = catalog, folder
        path, name = folder.checked()
        with catalog.writing() as connection:
            self._collection = ensure_collection(connection, folder.collection)
            self._source = ensure_source(connection, self._collection, path, name, folder.name is not None)
            if folder.read_as:
                self._source = set_read_as(connection, self._source, ReadAs(folder.read_as))
            self._stamps = folder_files.indexed_stamps(connection, self._source.key)
            self._rejected_before = folder_files.rejections_of(connection, self._source.key)
        self._rejected: list[Rejection] = []
        self._summary = Summary(self._source.name)

    def run(
        self, extractors: Extractors, progress: Progress, between_commits: Callable[[], object]
    ) -> Summary:
        listing = walk(self._source.path, self._source.name, self._source.read_as)
        self._summary.skipped = listing.others
        self._remove_missing(listing)
        changed = self._changed(listing)
        results = extractors.run(self._jobs(changed, listing), len(changed))
        uncommitted: list[tuple[str, str, Result]] = []
        committed_at = time.monotonic()
        for done, image_id in enumerate(changed):
            progress(self._source.name, done, len(changed))
            uncommitted.append((image_id, listing.files[image_id][1], next(results)))
            if len(uncommitted) >= FILES_A_COMMIT or time.monotonic() > committed_at + SECONDS_A_COMMIT:
                self._commit(uncommitted)
                between_commits()
                uncommitted, committed_at = [], time.monotonic()
        self._commit(uncommitted)
        progress(self._source.name, len(changed), len(changed))
        with self._catalog.writing() as connection:
            folder_files.replace_rejections(connection, self._source.key, self._rejected)
        self._summary.failures = [
            {"id": rejection.id, "reason": rejection.error.reason, "message": rejection.error.message}
            for rejection in sorted(self._rejected, key=lambda rejection: rejection.id)
        ]
        return self._summary

    def _remove_missing(self, listing: Listing) -> None:
        for entry_id, cause in listing.unreadable.items():
            self._rejected.append(
                Rejection(entry_id, ShapeseekError(Reason.UNREADABLE_FILE, f"It cannot be read: {cause}."))
            )
        missing = [
            image_id
            for image_id in self._stamps.keys() - listing.files.keys()
            if listing.unreadable.keys().isdisjoint([image_id, *map(str, PurePosixPath(image_id).parents)])
        ]
        if missing and not listing.files and not self._folder.allow_empty:
            raise ShapeseekError(
                Reason.FOLDER_EMPTY,
                f"{printable(self._folder.path)} had {len(missing):,} images and now has none. "
                "In case it is just not mounted, nothing was removed; --allow-empty removes them.",
            )
        with self._catalog.writing() as connection:
            self._summary.removed = images.remove_images(connection, self._collection, missing)

    def _changed(self, listing: Listing) -> list[str]:
        changed = []
        for image_id, (_, stamp) in listing.files.items():
            if self._stamps.get(image_id) == stamp:
                self._summary.unchanged += 1
            elif (rejection := self._rejected_before.get(image_id)) and rejection.file_stamp == stamp:
                self._rejected.append(rejection)
            else:
                changed.append(image_id)
        return sorted(changed)

    def _jobs(self, changed: list[str], listing: Listing) -> Iterator[Job]:
        for start in range(0, len(changed), FILES_A_COMMIT):
            ids = changed[start : start + FILES_A_COMMIT]
            with self._catalog.reading() as connection:
                digests = folder_files.current_digests(
                    connection, self._collection, [i for i in ids if i in self._stamps]
                )
            yield from (
                Job(
                    listing.files[image_id][0],
                    read_as=self._source.read_as,
                    known_digest=digests.get(image_id),
                )
                for image_id in ids
            )

    def _commit(self, results: list[tuple[str, str, Result]]) -> None:
        new, touched, spoilt = [], {}, []
        with self._catalog.writing() as connection:
            owners = images.sources_by_id(
                connection, self._collection, [image_id for image_id, _, _ in results]
            )
            for image_id, stamp, result in results:
                if image_id in owners and owners[image_id] is None:
                    message = "An uploaded image has this id. Delete it, or give the folder another --name."
                    result = ShapeseekError(Reason.ID_TAKEN, message)
                if isinstance(result, ShapeseekError):
                    lasting = result.reason not in PASSING
                    self._rejected.append(Rejection(image_id, result, stamp if lasting else None))
                    spoilt += [image_id] if lasting else []
                elif result.description is None:
                    touched[image_id] = stamp
                else:
                    new.append(
                        images.NewImage(
                            image_id,
                            result.description,
                            result.digest,
                            source=self._source.key,
                            file_stamp=stamp,
                            read_as=self._source.read_as,
                        )
                    )
            images.put_images(connection, self._collection, new)
            folder_files.restamp(connection, self._collection, touched)
            self._summary.removed += images.remove_images(connection, self._collection, spoilt)
        updated = sum(image.id in owners for image in new)
        self._summary.updated += updated
        self._summary.added += len(new) - updated
        self._summary.unchanged += len(touched)
