"""Apply the API's queued writes, in order."""

import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import groupby, takewhile

from sqlalchemy import Connection

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.extraction.extractors import Extraction
from shapeseek.indexer.extraction.jobs import (
    IMAGES_A_COMMIT,
    INTERACTIVE_IMAGES,
    OUTLINES_A_COMMIT,
    Job,
    Result,
    outline_count,
)
from shapeseek.shapes.descriptors.description import EXTRACTOR_VERSION
from shapeseek.store.catalog import Catalog
from shapeseek.store.originals import digest_of
from shapeseek.store.tables import images, metadata, writes
from shapeseek.store.tables.collections import (
    collection_named,
    drop_collection,
    ensure_collection,
    sources_of,
)
from shapeseek.store.tables.image_changes import NewImage, put_images, remove_images, revise_images
from shapeseek.store.tables.images import Record
from shapeseek.store.tables.writes import UPLOADS, Action, Write

BYTES_A_COMMIT = 64 << 20

Version = NewImage | Record | None
"""What an id stands for: a new description, the stored one with perhaps other metadata, or nothing."""


def apply_next_writes(catalog: Catalog, extractors_for: Callable[[int], Extraction]) -> bool:
    """Apply the head of the queue, and say whether there was any. Changes and outcomes share one commit."""
    with catalog.reading() as connection:
        queued = writes.oldest_pending(connection, IMAGES_A_COMMIT, BYTES_A_COMMIT)
        head = dict(takewhile(lambda one: one[1].action is not Action.DELETE_COLLECTION, queued.items()))
        jobs = dict(_jobs(connection, head))
    if not head:
        if queued:
            _delete_collection(catalog, min(queued), queued[min(queued)])
        return bool(queued)
    results, outlines = {}, 0
    for key, result in zip(jobs, extractors_for(len(jobs)).run(jobs.values(), len(jobs)), strict=True):
        results[key] = result
        if (outlines := outlines + outline_count(result)) > OUTLINES_A_COMMIT:
            head = {earlier: write for earlier, write in head.items() if earlier <= key}
            break
    # Searches need not wait for a load. Whoever reports its outcomes publishes the generation.
    with catalog.writing(publish=len(head) <= INTERACTIVE_IMAGES) as connection:
        for name, run in _by_collection(head):
            _apply(connection, name, run, results)
    return True


def _by_collection(head: dict[int, Write]) -> Iterator[tuple[str, dict[int, Write]]]:
    """Group writes by collection, in their order. Collections are independent of each other."""

    def collection(key: int) -> str:
        return head[key].collection

    for name, keys in groupby(sorted(head, key=collection), collection):
        yield name, {key: head[key] for key in keys}


def _jobs(connection: Connection, head: dict[int, Write]) -> Iterator[tuple[int, Job]]:
    """Yield a job for each upsert, in order, unless its id already holds that content."""
    upserts = {key: write for key, write in head.items() if write.action in UPLOADS}
    stored = {
        name: images.records(connection, collection.key, [write.target for write in run.values()])
        for name, run in _by_collection(upserts)
        if (collection := collection_named(connection, name))
    }
    for key, write in upserts.items():
        record = stored.get(write.collection, {}).get(write.target)
        if not (
            record
            and record.is_intact
            and record.extractor_version == EXTRACTOR_VERSION
            and record.digest == digest_of(write.content, write.read_as)
        ):
            yield key, Job(picture=write.picture, polygon=write.polygon, read_as=write.read_as)


def _apply(connection: Connection, name: str, run: dict[int, Write], results: dict[int, Result]) -> None:
    if any(write.action in (*UPLOADS, Action.CREATE_COLLECTION) for write in run.values()):
        collection = ensure_collection(connection, name)
    else:
        collection = found.key if (found := collection_named(connection, name)) else 0
    stored = images.records(connection, collection, [write.target for write in run.values()])
    folders = {source.name for source in sources_of(connection, collection)}
    versions: dict[str, Version] = dict(stored)
    errors = {}
    for key, write in run.items():
        record = stored.get(write.target)
        try:
            if write.refusal:
                raise write.refusal
            if write.action in (Action.MERGE_METADATA, Action.REPLACE_METADATA):
                versions[write.target] = _with_metadata(versions.get(write.target), write)
            elif write.action is not Action.CREATE_COLLECTION:
                _refuse_folders_id(write.target, record, folders)
                if write.action is Action.CREATE and versions.get(write.target):
                    raise ShapeseekError(Reason.ID_TAKEN, "Another image has this id, and was kept.")
                versions[write.target] = _replacement(write, results.get(key), record)
        except ShapeseekError as error:
            errors[key] = error
    revised = {
        image_id: {"metadata": version.metadata, "stated_unit": version.stated_unit}
        for image_id, version in versions.items()
        if isinstance(version, Record) and version != stored[image_id]
    }
    remove_images(connection, collection, [image_id for image_id in stored if versions[image_id] is None])
    revise_images(connection, collection, revised)
    put_images(connection, collection, [one for one in versions.values() if isinstance(one, NewImage)])
    writes.finish(connection, run, errors)


def _refuse_folders_id(image_id: str, record: Record | None, folders: set[str]) -> None:
    folder, slash, _ = image_id.partition("/")
    uploaded_earlier = record is not None and record.source is None
    if slash and folder in folders and not uploaded_earlier:
        message = f"This id belongs to the indexed folder {folder!r}. Change the file there instead."
        raise ShapeseekError(Reason.OWNED_BY_FOLDER, message)


def _replacement(write: Write, result: Result | None, record: Record | None) -> Version:
    text = write.details or metadata.EMPTY
    if write.action is Action.DELETE:
        return None
    if isinstance(result, ShapeseekError):
        raise result
    if result is None:
        return record and replace(record, metadata=text, stated_unit=write.unit)
    return NewImage(
        write.target,
        result.description,
        result.digest,
        text,
        picture=write.picture,
        polygon=write.polygon,
        read_as=write.read_as,
        stated_unit=write.unit,
    )


def _with_metadata(version: Version, write: Write) -> Version:
    if version is None:
        raise images.not_found(write.target)
    if isinstance(version, Record):
        version.verified()
    text = write.details or metadata.EMPTY
    if write.action is Action.MERGE_METADATA:
        text = metadata.merged(version.metadata, json.loads(text))
    return replace(version, metadata=text)


def _delete_collection(catalog: Catalog, key: int, write: Write) -> None:
    """Delete in many commits, so that the server can queue writes between them. It resumes after a crash."""
    while True:
        with catalog.writing() as connection:
            if collection := collection_named(connection, write.collection):
                some = images.first_ids(connection, collection.key, IMAGES_A_COMMIT)
                if remove_images(connection, collection.key, some):
                    continue
                drop_collection(connection, collection.key)
            writes.finish(connection, {key: write}, {})
            return
