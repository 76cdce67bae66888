"""Search only those images of a collection that have scenes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

from shapeseek.store.index.snapshot import Searchable, Snapshot

T = TypeVar("T")


def has_scenes(snapshot: Snapshot) -> bool:
    """Say whether any live image of a shard has a scene."""
    return any(reader.alive_images.take(reader.data.scene_images).any() for reader in snapshot.readers)


@dataclass(frozen=True)
class AmongScenes:
    """A snapshot in which the plain graphics count as deleted."""

    whole: Searchable

    def gather(self, job: Callable[[Snapshot], T]) -> list[T]:
        """Run a job on what is left of each shard."""
        return self.whole.gather(partial(_among_scenes, job))


def _among_scenes(job: Callable[[Snapshot], T], snapshot: Snapshot) -> T:
    return job(snapshot.narrowed(lambda reader: reader.with_scenes))
