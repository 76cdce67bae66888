"""Bring the store in step with one folder, or with the parts of it that have changed."""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath

from sqlalchemy import Connection

from shapeseek.errors import OutageError, Reason, ShapeseekError
from shapeseek.indexer.extraction.extractors import Extraction
from shapeseek.indexer.extraction.jobs import (
    IMAGES_A_COMMIT,
    OUTLINES_A_COMMIT,
    TRANSIENT,
    Extracted,
    Job,
    Result,
    commits,
    outline_count,
)
from shapeseek.indexer.folders.folder import Folder, Summary
from shapeseek.indexer.folders.moves import Moves
from shapeseek.indexer.folders.scanning import Scanner
from shapeseek.indexer.folders.skipping import advice, named_kinds, take_unreadable
from shapeseek.indexer.folders.walking import EVERYTHING, size_and_time
from shapeseek.indexer.metadata.sidecars import Sidecar
from shapeseek.store.backends.buckets import Location
from shapeseek.store.catalog import Catalog
from shapeseek.store.originals import digest_of, file_of, printable, read_file
from shapeseek.store.tables import departed_files, folder_files, images
from shapeseek.store.tables.collections import drop_source, still_exists
from shapeseek.store.tables.directories import replace_directories
from shapeseek.store.tables.folder_files import Rejection
from shapeseek.store.tables.image_changes import NewImage, put_images, remove_images, revise_images

# An interruption loses no more work than this.
SECONDS_A_COMMIT = 1.0
FATAL_TO_SYNC = (Reason.STORE_UNAVAILABLE, Reason.INVALID_SETTING)
SIDECAR_ID = "metadata file"

Progress = Callable[[str, int, int], None]
"""Told the step's name, how much of it is done, and its total (0 if unknown)."""


@dataclass(frozen=True)
class SyncContext:
    """What a sync needs from its indexer."""

    catalog: Catalog
    extractors_for: Callable[[int], Extraction]
    progress: Progress
    on_idle: Callable[[], None]
    """Called often, outside any transaction, so that the API's writes do not wait for a long sync."""


class FolderSync:
    """Syncs one folder, and counts the changes in `summary`. Making one records the folder as a source."""

    def __init__(self, context: SyncContext, folder: Folder) -> None:
        self._context, self._catalog, self._folder = context, context.catalog, folder
        checked = None if folder.forget else folder.checked()  # A slow disk or bucket must hold up no writer.
        with self._catalog.writing() as connection:
            known = folder.known(connection)
            if not (found := folder.ensure(connection, *checked) if checked else known):
                message = f"{printable(folder.path)} is not indexed in the collection {folder.collection!r}."
                raise ShapeseekError(Reason.FOLDER_NOT_FOUND, message)
        self._collection, self.source = found
        self._is_new = known is None
        self._sidecar = Sidecar(self._catalog, self.source, context.on_idle)
        self._rejected: list[Rejection] = []
        self._digests: dict[str, bytes] = {}
        self.summary = Summary(self.source.name)
        self.unsettled: set[PurePath] = set()
        """Bad files that may still be being written, to be looked at again."""

    def forget(self) -> None:
        """Remove the folder's images from the store, and free its name."""
        with self._catalog.reading() as connection:
            stored = folder_files.indexed_stamps(connection, self.source.key, [self.source.name])
        self._remove(list(stored))
        with self._writing() as connection:
            drop_source(connection, self.source.key)

    def run(self, scopes: Collection[PurePath], patience: float) -> None:
        """Sync the files at or below some paths inside the folder.

        A file counts as bad only once it has been unchanged for `patience` seconds. Until then it is listed
        in `unsettled`.
        """
        scopes, self._is_new = EVERYTHING if self._is_new else scopes, False
        scan = Scanner(self._catalog, self._folder, self.source, self._context.on_idle).scan(scopes)
        with self._writing() as connection:
            rejected = folder_files.rejections_of(connection, self.source.key, [*scan.scopes, SIDECAR_ID])
            replace_directories(connection, self.source.key, scan.directories_before, scan.directories_now())
        changed, self._rejected, self.unsettled = scan.changed, scan.unreachable, set()
        self.summary.unchanged += len(scan.listing.stamps) - len(changed)
        skipped = scan.listing.others + take_unreadable(changed)
        self.summary.skipped += skipped.total()
        self.summary.skipped_kinds = named_kinds(skipped + Counter(self.summary.skipped_kinds))
        self._skip_known_bad(changed, rejected)
        self._skip_touched(changed, scan.stored)
        self._moves = Moves(self._catalog, self._collection, self.source, changed, scan.deleted, self._digest)
        self._remove(self._follow_renames(changed, {one: scan.stored[one] for one in scan.deleted}))
        self._extract(changed, patience)
        self._apply_sidecar()
        self.summary.notes = self.summary.notes + advice(self.summary.skipped_kinds)
        with self._writing() as connection:
            folder_files.replace_rejections(connection, self.source.key, rejected, self._rejected)
        failures = {failure["id"]: failure for failure in self.summary.failures} | {
            one.id: {"id": one.id, "reason": one.error.reason, "message": one.error.message}
            for one in self._rejected
        }
        self.summary.failures = [failures[image_id] for image_id in sorted(failures)]

    @contextmanager
    def _writing(self, publish: bool = True) -> Iterator[Connection]:
        self._context.on_idle()
        with self._catalog.writing(publish) as connection:
            if not still_exists(connection, self._collection):
                message = (
                    f"The collection {self._folder.collection!r} was deleted while it was being indexed."
                )
                raise ShapeseekError(Reason.COLLECTION_NOT_FOUND, message)
            yield connection

    def _path(self, image_id: str) -> Location:
        return file_of(self.source.path, image_id)

    def _skip_known_bad(self, changed: dict[str, str], rejected: dict[str, Rejection]) -> None:
        for rejection in rejected.values():
            if rejection.file_stamp and changed.get(rejection.id) == rejection.file_stamp:
                del changed[rejection.id]
                self._rejected.append(rejection)

    def _digest(self, image_id: str) -> bytes | None:
        if image_id not in self._digests:
            self._context.on_idle()
            try:
                self._digests[image_id] = digest_of(read_file(self._path(image_id)), self.source.read_as)
            except OutageError:
                raise
            except ShapeseekError:  # Extraction will report it.
                return None
        return self._digests[image_id]

    def _skip_touched(self, changed: dict[str, str], stamps: dict[str, str | None]) -> None:
        self._digests.clear()
        suspects = [
            one for one, new in changed.items() if (old := stamps.get(one)) and _size(old) == _size(new)
        ]
        for some in commits(suspects):
            digests = {image_id: self._digest(image_id) for image_id in some}
            with self._writing() as connection:
                stored = images.records(connection, self._collection, some).values()
                touched = [record for record in stored if record.digest == digests[record.id]]
                folder_files.restamp(connection, touched, changed)
            self.summary.unchanged += len(touched)
            for record in touched:
                del changed[record.id]

    def _follow_renames(self, changed: dict[str, str], missing: dict[str, str | None]) -> list[str]:
        """Give renamed files their stored descriptions, and take them out of `changed`. Return the rest."""
        sizes = {_size(stamp) for stamp in missing.values() if stamp}
        for some in commits(
            [image_id for image_id, stamp in changed.items() if sizes and _size(stamp) in sizes]
        ):
            digests = {image_id: digest for image_id in some if (digest := self._digest(image_id))}
            renamed = {
                new: old
                for new, old in self._moves.find(digests).items()
                if missing.get(old.id) and old.digest == digests[new]
            }
            if not renamed:
                continue
            self._sidecar.load()
            with self._writing() as connection:
                taken = images.records(connection, self._collection, list(renamed)).values()
                for upload in (record for record in taken if record.source is None):
                    del renamed[upload.id]
                changes = {
                    old.id: {
                        "id": new,
                        "file_stamp": changed.pop(new),
                        **self._sidecar.applied(new, old)._asdict(),
                    }
                    for new, old in self._moves.take(connection, renamed).items()
                }
                departed_files.forget(connection, self.source.key, renamed)
                revise_images(connection, self._collection, changes)
            self.summary.renamed += len(changes)
            for old_id in changes:
                del missing[old_id]
        return list(missing)

    def _remove(self, ids: list[str]) -> None:
        for some in commits(ids):
            with self._writing() as connection:
                if not self._folder.forget:
                    leaving = images.records(connection, self._collection, some).values()
                    departed_files.keep_metadata(connection, self.source.key, leaving, is_bad=False)
                self.summary.removed += remove_images(connection, self._collection, some)

    def _extract(self, changed: dict[str, str], patience: float) -> None:
        ids, context = sorted(changed), self._context
        jobs = (Job(self._path(image_id), read_as=self.source.read_as) for image_id in ids)
        results = context.extractors_for(len(ids)).run(jobs, len(ids), context.on_idle)
        uncommitted: dict[str, Result] = {}
        outlines, commit_at = 0, time.monotonic() + SECONDS_A_COMMIT
        for done, image_id in enumerate(ids):
            context.progress(self.source.name, done, len(ids))
            result = next(results)
            if isinstance(result, ShapeseekError):
                if result.reason in FATAL_TO_SYNC:
                    raise result
                # An object in a bucket appears whole.
                if isinstance(path := self._path(image_id), Path) and _changed_lately(path, patience):
                    self.unsettled.add(path.relative_to(str(self.source.path)))
                    continue
            uncommitted[image_id] = result
            outlines += outline_count(result)
            if (
                len(uncommitted) >= IMAGES_A_COMMIT
                or outlines > OUTLINES_A_COMMIT
                or time.monotonic() > commit_at
            ):
                self._commit(uncommitted, changed, publish=False)
                uncommitted, outlines, commit_at = {}, 0, time.monotonic() + SECONDS_A_COMMIT
        if uncommitted:
            self._commit(uncommitted, changed)
        context.progress(self.source.name, len(ids), len(ids))

    def _commit(self, results: dict[str, Result], stamps: dict[str, str], publish: bool = True) -> None:
        self._sidecar.load()
        good, bad, now_bad, source = {}, [], [], self.source
        origins = self._moves.find(
            {image_id: one.digest for image_id, one in results.items() if isinstance(one, Extracted)}
        )
        with self._writing(publish) as connection:
            stored = images.records(connection, self._collection, list(results))
            for image_id, result in results.items():
                if image_id in stored and stored[image_id].source is None:
                    message = "An uploaded image has this id. Delete it, or give the folder another --name."
                    result = ShapeseekError(Reason.ID_TAKEN, message)
                if not isinstance(result, ShapeseekError):
                    good[image_id] = result
                    continue
                is_permanent = result.reason not in TRANSIENT
                bad.append(Rejection(image_id, result, stamps[image_id] if is_permanent else None))
                now_bad += [stored[image_id]] if is_permanent and image_id in stored else []
            moved = self._moves.take(connection, {one: origins[one] for one in origins.keys() & good.keys()})
            self._moves.remove_origins(connection, moved.values())
            known = departed_files.files_named(connection, source.key, good) | moved
            new = [
                NewImage(
                    image_id,
                    result.description,
                    result.digest,
                    source=source.key,
                    file_stamp=stamps[image_id],
                    read_as=source.read_as,
                    **self._sidecar.applied(image_id, known.get(image_id))._asdict(),
                )
                for image_id, result in good.items()
            ]
            put_images(connection, self._collection, new)
            departed_files.forget(connection, source.key, known)
            folder_files.replace_rejections(connection, source.key, [], bad)
            departed_files.keep_metadata(connection, source.key, now_bad, is_bad=True)
            self.summary.removed += remove_images(connection, self._collection, [one.id for one in now_bad])
        self._rejected += bad
        self.summary.added += len(good.keys() - stored.keys())
        self.summary.updated += len(good.keys() & stored.keys())

    def _apply_sidecar(self) -> None:
        self.summary.metadata_changed += self._sidecar.apply_changes(self._collection, self._writing)
        self.summary.notes = self._sidecar.notes
        if self._sidecar.error:
            self._rejected.append(Rejection(SIDECAR_ID, self._sidecar.error))


def _size(stamp: str) -> str:
    return size_and_time(stamp)[0]


def _changed_lately(path: Path, seconds: float) -> bool:
    try:
        return abs(time.time() - path.stat().st_ctime) < seconds
    except OSError as error:
        return seconds > 0 and isinstance(error, FileNotFoundError)
