"""Bring the store in step with one folder, or with the parts of it that have changed."""

import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePath, PurePosixPath

from sqlalchemy import Connection

from shapeseek.errors import OutageError, Reason, ShapeseekError
from shapeseek.indexer import renames
from shapeseek.indexer.extractors import Extraction
from shapeseek.indexer.folders import Folder, Summary
from shapeseek.indexer.jobs import IMAGES_A_COMMIT, OUTLINES_A_COMMIT, Job, Result, commits, outline_count
from shapeseek.indexer.sidecars import Sidecar
from shapeseek.indexer.walking import EVERYTHING, Listing, id_of, walk
from shapeseek.store import folder_files, images
from shapeseek.store.buckets import Location
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import drop_source, still_exists
from shapeseek.store.folder_files import Rejection
from shapeseek.store.image_changes import NewImage, put_images, remove_images, revise_images
from shapeseek.store.metadata import EMPTY
from shapeseek.store.originals import digest_of, file_of, printable, read_file

# No more than an interruption should lose.
SECONDS_A_COMMIT = 1.0
# These may pass with no change to the file, and say nothing against what is stored for it.
PASSING = (Reason.UNREADABLE_FILE, Reason.EXTRACTION_FAILED, Reason.ID_TAKEN, Reason.UNSUPPORTED_IMAGE)
NOT_OF_THE_FILE = (Reason.STORE_UNAVAILABLE, Reason.INVALID_SETTING)
SIDECAR_ID = "metadata file"

Progress = Callable[[str, int, int], None]
"""Told the step's name, how much of it is done, and its total (0 if unknown)."""


@dataclass(frozen=True)
class Workshop:
    """What a sync needs of its indexer."""

    catalog: Catalog
    extractors_for: Callable[[int], Extraction]
    progress: Progress
    meanwhile: Callable[[], None]
    """Called often, outside any transaction, so that the API's writes do not wait for a long sync."""


class FolderSync:
    def __init__(self, workshop: Workshop, folder: Folder) -> None:
        self._workshop, self._catalog, self._folder = workshop, workshop.catalog, folder
        checked = None if folder.forget else folder.checked()  # A slow disk or bucket must hold up no writer.
        with self._catalog.writing() as connection:
            known = folder.known(connection)
            if not (found := folder.ensure(connection, *checked) if checked else known):
                message = f"{printable(folder.path)} is not indexed in the collection {folder.collection!r}."
                raise ShapeseekError(Reason.FOLDER_NOT_FOUND, message)
        self._collection, self.source = found
        self._is_new = known is None
        self._sidecar = Sidecar(self._catalog, self.source, workshop.meanwhile)
        self._rejected: list[Rejection] = []
        self.summary = Summary(self.source.name)
        self.unsettled: set[PurePath] = set()
        """Bad files that may still be being written, to be looked at again."""

    def forget(self) -> None:
        with self._catalog.reading() as connection:
            stored = folder_files.indexed_stamps(connection, self.source.key, [self.source.name])
        self._remove(list(stored))
        with self._writing() as connection:
            drop_source(connection, self.source.key)

    def run(self, scopes: Collection[PurePath], patience: float) -> None:
        """A file counts as bad only once it has been still for `patience` seconds."""
        scopes, self._is_new = EVERYTHING if self._is_new else scopes, False
        scope_ids = [id_of(self.source, scope) for scope in scopes]
        with self._catalog.reading() as connection:
            stamps = folder_files.indexed_stamps(connection, self.source.key, scope_ids)
            rejected = folder_files.rejections_of(connection, self.source.key, [*scope_ids, SIDECAR_ID])
        listing = walk(self.source, scopes, self._attend)
        self._rejected, self.unsettled = [], set()
        self.summary.skipped += listing.others
        changed = {
            image_id: stamp for image_id, stamp in listing.stamps.items() if stamps.get(image_id) != stamp
        }
        self.summary.unchanged += len(listing.stamps) - len(changed)
        # Counting is quicker than looking for each, and usually none is missing.
        all_there = len(stamps) == len(listing.stamps) - sum(image_id not in stamps for image_id in changed)
        missing = self._missing({} if all_there else stamps, listing)
        self._pass_over_known_bad(changed, rejected)
        changed, gone = self._follow_renames(changed, missing, stamps)
        self._remove(gone)
        self._extract(changed, patience)
        self._apply_sidecar()
        with self._writing() as connection:
            folder_files.replace_rejections(connection, self.source.key, rejected, self._rejected)
        failures = {failure["id"]: failure for failure in self.summary.failures} | {
            one.id: {"id": one.id, "reason": one.error.reason, "message": one.error.message}
            for one in self._rejected
        }
        self.summary.failures = [failures[image_id] for image_id in sorted(failures)]

    def _attend(self, _: Listing) -> bool:
        self._workshop.meanwhile()
        return True

    @contextmanager
    def _writing(self, promising: bool = True) -> Iterator[Connection]:
        self._workshop.meanwhile()
        with self._catalog.writing(promising) as connection:
            if not still_exists(connection, self._collection):
                message = (
                    f"The collection {self._folder.collection!r} was deleted while it was being indexed."
                )
                raise ShapeseekError(Reason.COLLECTION_NOT_FOUND, message)
            yield connection

    def _path(self, image_id: str) -> Location:
        return file_of(self.source.path, image_id)

    def _missing(self, stamps: dict[str, str | None], listing: Listing) -> list[str]:
        for entry_id, cause in listing.unreadable.items():
            self._rejected.append(
                Rejection(entry_id, ShapeseekError(Reason.UNREADABLE_FILE, f"It cannot be read: {cause}."))
            )
        missing = [image_id for image_id in stamps if image_id not in listing.stamps]
        if unreadable := listing.unreadable.keys():
            missing = [
                one for one in missing if unreadable.isdisjoint([one, *map(str, PurePosixPath(one).parents)])
            ]
        if (
            missing
            and not self._folder.allow_empty
            and not walk(self.source, EVERYTHING, lambda found: not found.stamps).stamps
        ):
            raise ShapeseekError(
                Reason.FOLDER_EMPTY,
                f"{printable(self._folder.path)} had images and now has none. "
                "In case it is just not mounted, nothing was removed; --allow-empty removes them.",
            )
        return missing

    def _pass_over_known_bad(self, changed: dict[str, str], rejected: dict[str, Rejection]) -> None:
        for rejection in rejected.values():
            if rejection.file_stamp and changed.get(rejection.id) == rejection.file_stamp:
                del changed[rejection.id]
                self._rejected.append(rejection)

    def _digest(self, image_id: str) -> bytes | None:
        self._workshop.meanwhile()
        try:
            return digest_of(read_file(self._path(image_id)), self.source.read_as)
        except OutageError:
            raise
        except ShapeseekError:  # Extraction will report it.
            return None

    def _records(self, ids: list[str]) -> dict[str, images.Record]:
        with self._catalog.reading() as connection:
            return images.records(connection, self._collection, ids)

    def _follow_renames(
        self, changed: dict[str, str], missing: list[str], stamps: dict[str, str | None]
    ) -> tuple[dict[str, str], list[str]]:
        """Deal with files whose content is already stored. Returns the other changed and missing ones."""
        leaving = {image_id: stamp for image_id in [*missing, *changed] if (stamp := stamps.get(image_id))}
        touched, moves = renames.recognise(changed, leaving, self._digest, self._records)
        for some in commits(list(touched)):
            with self._writing() as connection:
                folder_files.restamp(connection, self._collection, {one: changed[one] for one in some})
        for some_moves in renames.in_commits(moves):
            self._rename(some_moves, changed)
        self.summary.unchanged += len(touched)
        self.summary.renamed += len(moves)
        settled = touched | set(moves.values())
        return (
            {image_id: stamp for image_id, stamp in changed.items() if image_id not in settled},
            [image_id for image_id in missing if image_id not in moves],
        )

    def _rename(self, moves: dict[str, str], stamps: dict[str, str]) -> None:
        self._sidecar.load()
        with self._writing() as connection:
            stored = images.records(connection, self._collection, [*moves, *moves.values()])
            changes = {}
            for old, new in moves.items():
                # An editor saves under a passing name, and then renames that over the file.
                saved_over = stored[old].metadata == EMPTY and new in stored and new not in moves
                giver = stored[new if saved_over else old]
                text, row = self._sidecar.applied(new, giver.metadata, giver.listed_metadata)
                changes[old] = {
                    "id": new,
                    "file_stamp": stamps[new],
                    "metadata": text,
                    "listed_metadata": row,
                }
            revise_images(connection, self._collection, changes)

    def _remove(self, ids: list[str]) -> None:
        for some in commits(ids):
            with self._writing() as connection:
                leaving = images.records(connection, self._collection, some).values()
                folder_files.keep_metadata(connection, self.source.key, leaving, spoilt=False)
                self.summary.removed += remove_images(connection, self._collection, some)

    def _extract(self, changed: dict[str, str], patience: float) -> None:
        ids, workshop = sorted(changed), self._workshop
        jobs = (Job(self._path(image_id), read_as=self.source.read_as) for image_id in ids)
        results = workshop.extractors_for(len(ids)).run(jobs, len(ids), workshop.meanwhile)
        uncommitted: dict[str, Result] = {}
        outlines, commit_at = 0, time.monotonic() + SECONDS_A_COMMIT
        for done, image_id in enumerate(ids):
            workshop.progress(self.source.name, done, len(ids))
            result = next(results)
            if isinstance(result, ShapeseekError):
                if result.reason in NOT_OF_THE_FILE:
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
                self._commit(uncommitted, changed, promising=False)
                uncommitted, outlines, commit_at = {}, 0, time.monotonic() + SECONDS_A_COMMIT
        if uncommitted:
            self._commit(uncommitted, changed)
        workshop.progress(self.source.name, len(ids), len(ids))

    def _commit(self, results: dict[str, Result], stamps: dict[str, str], promising: bool = True) -> None:
        self._sidecar.load()
        good, bad, spoilt, source = {}, [], [], self.source
        with self._writing(promising) as connection:
            stored = images.records(connection, self._collection, list(results))
            for image_id, result in results.items():
                if image_id in stored and stored[image_id].source is None:
                    message = "An uploaded image has this id. Delete it, or give the folder another --name."
                    result = ShapeseekError(Reason.ID_TAKEN, message)
                if not isinstance(result, ShapeseekError):
                    good[image_id] = result
                    continue
                lasting = result.reason not in PASSING
                bad.append(Rejection(image_id, result, stamps[image_id] if lasting else None))
                spoilt += [stored[image_id]] if lasting and image_id in stored else []
            arrived = {image_id: result.digest for image_id, result in good.items() if image_id not in stored}
            earlier = folder_files.reclaim_metadata(connection, source.key, arrived)
            earlier |= {one.id: (one.metadata, one.listed_metadata) for one in stored.values()}
            new = []
            for image_id, result in good.items():
                text, row = self._sidecar.applied(image_id, *earlier.get(image_id, (EMPTY, EMPTY)))
                new.append(
                    NewImage(
                        image_id,
                        result.description,
                        result.digest,
                        text,
                        source.key,
                        stamps[image_id],
                        read_as=source.read_as,
                        listed_metadata=row,
                    )
                )
            put_images(connection, self._collection, new)
            folder_files.replace_rejections(connection, source.key, [], bad)
            folder_files.keep_metadata(connection, source.key, spoilt, spoilt=True)
            self.summary.removed += remove_images(connection, self._collection, [one.id for one in spoilt])
        self._rejected += bad
        self.summary.added += len(arrived)
        self.summary.updated += len(good) - len(arrived)

    def _apply_sidecar(self) -> None:
        self.summary.metadata_changed += self._sidecar.apply_changes(self._collection, self._writing)
        self.summary.notes = self._sidecar.notes
        if self._sidecar.error:
            self._rejected.append(Rejection(SIDECAR_ID, self._sidecar.error))


def _changed_lately(path: Path, seconds: float) -> bool:
    try:
        return abs(time.time() - path.stat().st_ctime) < seconds
    except OSError as error:
        return seconds > 0 and isinstance(error, FileNotFoundError)
