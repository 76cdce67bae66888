"""What the indexer asks of a worker process, and what comes back."""

from dataclasses import dataclass

from shapeseek.errors import ShapeseekError
from shapeseek.shapes.description import Description, ReadAs


@dataclass(frozen=True)
class Job:
    """One of a file's path, an uploaded picture, or an uploaded polygon."""

    path: str | None = None
    picture: bytes | None = None
    polygon: bytes | None = None
    read_as: ReadAs = ReadAs.AUTO
    known_digest: bytes | None = None


@dataclass(frozen=True)
class Extracted:
    digest: bytes
    """Of the content and how it was read."""
    description: Description | None
    """None if the content still has its known digest."""


Result = Extracted | ShapeseekError


def outline_count(result: Result) -> int:
    return len(result.description.outlines) if isinstance(result, Extracted) and result.description else 0
