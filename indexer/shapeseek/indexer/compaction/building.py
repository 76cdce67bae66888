"""Run compaction's long tasks. They only read the catalog, so any machine may run them, and repeatedly."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from shapeseek.indexer.compaction.planning import Span
from shapeseek.shapes.descriptors.description import SCENE_ROWS
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.index.loading import load_segment_data, sample_rows
from shapeseek.store.index.segment_files import packed
from shapeseek.store.tables.collections import Collection
from shapeseek.store.tables.segments import Segment, load_quantiser

if TYPE_CHECKING:
    from shapeseek.shapes.ivf.quantiser import Quantiser

T = TypeVar("T")


class Built(NamedTuple):
    """A new segment, and the generation of the catalog that it was built from."""

    generation: int
    segment: Segment | None
    """None if the span has no images."""


class Builders(Protocol):
    """Runs segment builds and quantiser training, here or on a cluster."""

    def width(self) -> int:
        """Return how many tasks can run at once."""

    def run(self, task: Callable[..., T], each: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        """Call `task` with a catalog and each tuple of arguments, and yield the results in order."""


class BuildHere:
    """Runs tasks one at a time, in this process."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def width(self) -> int:
        """Return 1, since tasks run in turn."""
        return 1

    def run(self, task: Callable[..., T], each: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        """Call `task` with the catalog and each tuple of arguments, and yield the results."""
        return (task(self._catalog, *arguments) for arguments in each)


def build_segment(catalog: Catalog, collection: int, span: Span, quantiser_key: int | None) -> Built:
    """Write a span's images to a new segment file, which the caller must then record in the catalog."""
    with catalog.reading() as connection:
        built_at = generation(connection)
        if not (found := load_segment_data(connection, collection, span.after_key, span.last_key)):
            return Built(built_at, None)
        quantiser = load_quantiser(connection, quantiser_key) if quantiser_key else None
    data, eoacs = found
    data = data.indexed(quantiser, eoacs) if quantiser else data
    name, (content, checksum) = uuid.uuid4().hex, packed(data.with_terms())
    with catalog.explained():
        catalog.files.write(name, content)
    rows = len(data.images) + len(data.page_images) + SCENE_ROWS * len(data.scene_images)
    return Built(
        built_at, Segment(name, collection, quantiser_key, span.after_key, span.last_key, rows, checksum)
    )


def train_quantiser(catalog: Catalog, collection: Collection) -> "Quantiser":
    """Train the centroids of an inverted file (IVF) index on a sample of a collection's rows."""
    from shapeseek.shapes.ivf.quantiser import Quantiser, sample_size  # Small stores need no FAISS.

    with catalog.reading() as connection:
        sample = sample_rows(connection, collection, sample_size(collection.row_count))
    return Quantiser.train(*sample)
