"""Define what the indexer asks of a worker process, and what comes back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.descriptors.description import Description, ReadAs
from shapeseek.store.backends.buckets import Location
from shapeseek.store.originals import read_file

# A commit waits for the disk, so each takes many images; but no more than should be held in memory.
IMAGES_A_COMMIT = 500
OUTLINES_A_COMMIT = 100_000
# A scene takes up to as much memory as this many outlines.
OUTLINES_A_SCENE = 200
# A caller is likely to be waiting for a batch of up to this many images, so it does not yield to searches.
INTERACTIVE_IMAGES = 64
# These failures may end with no change to the image, and say nothing against what is stored for it.
TRANSIENT = (Reason.UNREADABLE_FILE, Reason.EXTRACTION_FAILED, Reason.ID_TAKEN, Reason.UNSUPPORTED_IMAGE)


@dataclass(frozen=True)
class Job:
    """One image to describe: a file, an uploaded picture or polygon, or what was kept of a lost original."""

    path: Location | None = None
    picture: bytes | None = None
    polygon: bytes | None = None
    kept: Description | None = None
    read_as: ReadAs = ReadAs.AUTO
    unread: ShapeseekError | None = None
    """Why its file could not be read."""


def with_content(job: Job) -> Job:
    """Return a job that holds its file's bytes, or the error from reading them, in place of the path."""
    try:
        return replace(job, path=None, picture=read_file(job.path)) if job.path else job
    except ShapeseekError as error:
        return Job(unread=error)


@dataclass(frozen=True)
class Extracted:
    """An image's description, and the digest of the content that it was made from."""

    digest: bytes
    description: Description


Result = Extracted | ShapeseekError


def outline_count(result: Result) -> int:
    """Count the outlines in a result, and as many more as its scenes are worth. An error has none."""
    if not isinstance(result, Extracted):
        return 0
    return len(result.description.outlines) + OUTLINES_A_SCENE * len(result.description.scenes)


def commits(ids: list[str]) -> Iterator[Sequence[str]]:
    """Split ids into batches of the size that one commit takes."""
    return (ids[start : start + IMAGES_A_COMMIT] for start in range(0, len(ids), IMAGES_A_COMMIT))
