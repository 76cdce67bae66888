"""After an upgrade, describe again the images that an older extractor described."""

import logging
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import groupby

from sqlalchemy import Connection

from shapeseek.errors import OutageError, ShapeseekError
from shapeseek.indexer.extraction.extractors import Extraction
from shapeseek.indexer.extraction.jobs import TRANSIENT, Extracted, Job, Result
from shapeseek.shapes.descriptors.description import Description, ReadAs
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables import images
from shapeseek.store.tables.image_changes import NewImage, put_images
from shapeseek.store.tables.images import Origin, Record
from shapeseek.store.tables.scenes import scenes_of

log = logging.getLogger(__name__)

IMAGES_A_BATCH = 64
BYTES_A_BATCH = 64 << 20
# An image that could not be redone stays as it was, and outdated, until the next pass.
SECONDS_BETWEEN_PASSES = 600


class Reextraction:
    """Passes over the outdated images, a few at a time."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._after: Record | None = None
        self._next_pass_at = 0.0

    def is_due(self) -> bool:
        """Say whether a pass is under way, or the next should start."""
        return time.monotonic() >= self._next_pass_at

    def redo_some(self, extractors: Extraction, on_idle: Callable[[], None]) -> int:
        """Try the next batch of outdated images, and return its size. Zero means that the pass is over."""
        origins: dict[Record, Origin] = {}
        room, tried = BYTES_A_BATCH, []
        with self._catalog.reading() as connection:
            for record in images.outdated(connection, self._after, IMAGES_A_BATCH):
                tried.append(record)
                with suppress(ShapeseekError):  # A check reports a damaged image.
                    origin = origins[record] = images.origin_of(connection, record.verified().key)
                    room -= len(origin.picture or origin.polygon or b"")
                if room <= 0:
                    break
        if origins:
            _redo(self._catalog, origins, extractors, on_idle)
        self._after = tried[-1] if tried else None
        self._next_pass_at = 0 if tried else time.monotonic() + SECONDS_BETWEEN_PASSES
        return len(tried)


def _redo(
    catalog: Catalog, origins: dict[Record, Origin], extractors: Extraction, on_idle: Callable[[], None]
) -> None:
    """Describe images from their originals or, where those are gone or have no shape, from what is kept."""
    jobs = (Job(one.path, one.picture, one.polygon, read_as=one.read_as) for one in origins.values())
    redone, kept = {}, {}
    results = list(extractors.run(jobs, len(origins), on_idle))
    with catalog.reading() as connection:
        for record, result in zip(origins, results, strict=True):
            if isinstance(result, Extracted) and result.digest == record.digest:
                redone[record] = result.description
            elif record.source or not _is_transient(record, result):  # A rescan reads a folder's file again.
                with suppress(ShapeseekError):
                    kept[record] = _kept(connection, record)
    results = list(extractors.run((Job(kept=one) for one in kept.values()), len(kept), on_idle))
    for record, result in zip(kept, results, strict=True):
        if not _is_transient(record, result):
            redone[record] = result.description if isinstance(result, Extracted) else kept[record]

    with catalog.writing(publish=False) as connection:
        for collection, group in groupby(redone, lambda record: record.collection):
            records = list(group)
            now = images.records(connection, collection, [record.id for record in records])
            new = [
                NewImage(
                    record.id,
                    redone[record],
                    record.digest,
                    record.metadata,
                    record.source,
                    None if record in kept else record.file_stamp,
                    origins[record].picture,
                    origins[record].polygon,
                    ReadAs(record.read_as),
                    record.listed_metadata,
                    record.listed_id,
                    record.stated_unit,
                )
                for record in records
                if now.get(record.id) == record  # Or a write has overtaken it.
            ]
            put_images(connection, collection, new)


def _is_transient(record: Record, result: Result) -> bool:
    if isinstance(result, OutageError) or (isinstance(result, ShapeseekError) and result.reason in TRANSIENT):
        log.warning("%r could not be described again, and will be tried later. %s", record.id, result)
        return True
    return False


def _kept(connection: Connection, record: Record) -> Description:
    return Description(
        record.width,
        record.height,
        tuple(images.outlines_of(connection, record.key)),
        images.eoacs_of(connection, record.key),
        images.preview_of(connection, record.key) or None,
        record.resolution,
        record.unit,
        scenes_of(connection, [record.key])[record.key],
    )
