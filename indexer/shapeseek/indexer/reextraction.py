"""After an upgrade, describe again the images that an older extractor described."""

from collections.abc import Callable
from itertools import groupby

from sqlalchemy import Connection

from shapeseek.indexer.extractors import Extraction
from shapeseek.indexer.jobs import Extracted, Job
from shapeseek.shapes.description import Description, ReadAs
from shapeseek.store import images
from shapeseek.store.catalog import Catalog
from shapeseek.store.image_changes import NewImage, put_images
from shapeseek.store.images import Origin, Record

IMAGES_A_TURN = 64
BYTES_A_TURN = 64 << 20


def redo_some(catalog: Catalog, extractors: Extraction, meanwhile: Callable[[], None]) -> int:
    """Redo a few, from their originals or, failing those, from what is kept. Say how many."""
    origins: dict[Record, Origin] = {}
    room = BYTES_A_TURN
    with catalog.reading() as connection:
        for record in images.outdated(connection, IMAGES_A_TURN):
            origin = origins[record] = images.origin_of(connection, record.key)
            if (room := room - len(origin.picture or origin.polygon or b"")) <= 0:
                break
    if not origins:
        return 0
    jobs = (Job(one.path, one.picture, one.polygon, read_as=one.read_as) for one in origins.values())
    redone = {
        record: result.description
        for record, result in zip(origins, extractors.run(jobs, len(origins), meanwhile), strict=True)
        if isinstance(result, Extracted) and result.digest == record.digest
    }
    with catalog.reading() as connection:
        kept = {record: _kept(connection, record) for record in origins if record not in redone}
    results = extractors.run((Job(kept=one) for one in kept.values()), len(kept), meanwhile)
    for record, result in zip(kept, results, strict=True):
        redone[record] = result.description if isinstance(result, Extracted) else kept[record]

    with catalog.writing(promising=False) as connection:
        for collection, group in groupby(origins, lambda record: record.collection):
            records = list(group)
            now = images.records(connection, collection, [record.id for record in records])
            new = [
                NewImage(
                    record.id,
                    redone[record],
                    record.digest,
                    record.metadata,
                    record.source,
                    None if record in kept else record.file_stamp,  # So that a rescan reads the file.
                    origins[record].picture,
                    origins[record].polygon,
                    ReadAs(record.read_as),
                    record.listed_metadata,
                )
                for record in records
                if now.get(record.id) == record  # Or a write has overtaken it.
            ]
            put_images(connection, collection, new)
    return len(origins)


def _kept(connection: Connection, record: Record) -> Description:
    return Description(
        record.width,
        record.height,
        tuple(images.outlines_of(connection, record.key)),
        images.eoacs_of(connection, record.key),
        images.preview_of(connection, record.key) or None,
    )
