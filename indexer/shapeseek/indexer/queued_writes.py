"""Apply the API's queued upserts and deletes, in order."""

from itertools import groupby

from sqlalchemy import Connection

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.extractors import Extractors
from shapeseek.indexer.jobs import Job, Result, outline_count
from shapeseek.store import images, writes
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import ensure_collection, sources_of
from shapeseek.store.writes import Action, Write

WRITES_A_COMMIT = 500
BYTES_A_COMMIT = 64 << 20
OUTLINES_A_COMMIT = 100_000


def apply_next_writes(catalog: Catalog, extractors: Extractors) -> bool:
    """Apply the head of the queue, if there is any. Changes and outcomes share one commit."""
    with catalog.reading() as connection:
        head = writes.oldest_pending(
            connection, WRITES_A_COMMIT, BYTES_A_COMMIT, [Action.UPSERT, Action.DELETE]
        )
    if not head:
        return False
    jobs = {
        key: Job(picture=write.picture, polygon=write.polygon, read_as=write.read_as)
        for key, write in head.items()
        if write.action is Action.UPSERT
    }
    results, outlines = {}, 0
    for key, result in zip(jobs, extractors.run(jobs.values(), len(jobs)), strict=True):
        results[key] = result
        if (outlines := outlines + outline_count(result)) > OUTLINES_A_COMMIT:
            head = {earlier: write for earlier, write in head.items() if earlier <= key}
            break
    with catalog.writing() as connection:
        for name, keys in groupby(head, lambda key: head[key].collection):
            _apply(connection, ensure_collection(connection, name), {key: head[key] for key in keys}, results)
    return True


def _apply(
    connection: Connection, collection: int, run: dict[int, Write], results: dict[int, Result]
) -> None:
    owners = images.sources_by_id(connection, collection, [write.target for write in run.values()])
    folders = {source.name for source in sources_of(connection, collection)}
    errors: dict[int, ShapeseekError | None] = dict.fromkeys(run)
    last_versions: dict[str, images.NewImage | None] = {}
    for key, write in run.items():
        folder, slash, _ = write.target.partition("/")
        uploaded_earlier = write.target in owners and owners[write.target] is None
        result = results.get(key)
        if slash and folder in folders and not uploaded_earlier:
            message = f"This id belongs to the indexed folder {folder!r}. Change the file there instead."
            errors[key] = ShapeseekError(Reason.OWNED_BY_FOLDER, message)
        elif isinstance(result, ShapeseekError):
            errors[key] = result
        elif result and result.description:
            last_versions[write.target] = images.NewImage(
                write.target,
                result.description,
                result.digest,
                write.details or "{}",
                picture=write.picture,
                polygon=write.polygon,
                read_as=write.read_as,
            )
        else:
            last_versions[write.target] = None
    images.remove_images(
        connection, collection, [target for target, image in last_versions.items() if image is None]
    )
    images.put_images(connection, collection, [image for image in last_versions.values() if image])
    writes.finish(connection, errors)
