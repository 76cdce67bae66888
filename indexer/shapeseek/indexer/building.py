"""Upkeep's long tasks. They only read the catalog, so any machine may run them, and more than once."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar

from shapeseek.indexer.planning import Span
from shapeseek.store.batch_reading import read_batch, sample_rows
from shapeseek.store.catalog import Catalog, generation
from shapeseek.store.collections import Collection
from shapeseek.store.segment_files import packed
from shapeseek.store.segments import Segment, load_quantiser

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser

T = TypeVar("T")


class Built(NamedTuple):
    generation: int
    segment: Segment | None
    """None if the span has no images."""


class Builders(Protocol):
    def width(self) -> int:
        """How many tasks can run at once."""

    def run(self, task: Callable[..., T], each: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        """The results in order. A task is called with a catalog, and then its arguments."""


class BuildHere:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog

    def width(self) -> int:
        return 1

    def run(self, task: Callable[..., T], each: Sequence[tuple[Any, ...]]) -> Iterator[T]:
        return (task(self._catalog, *arguments) for arguments in each)


def build_segment(catalog: Catalog, collection: int, span: Span, quantiser_key: int | None) -> Built:
    """Its file is written under a new name, which the catalog has yet to be told."""
    with catalog.reading() as connection:
        built_at = generation(connection)
        if not (found := read_batch(connection, collection, span.after_key, span.last_key)):
            return Built(built_at, None)
        quantiser = load_quantiser(connection, quantiser_key) if quantiser_key else None
    batch, eoacs = found
    batch = batch.indexed(quantiser, eoacs) if quantiser else batch
    name, (content, checksum) = uuid.uuid4().hex, packed(batch)
    with catalog.explained():
        catalog.files.write(name, content)
    rows = len(batch.images) + len(batch.page_images)
    return Built(
        built_at, Segment(name, collection, quantiser_key, span.after_key, span.last_key, rows, checksum)
    )


def train_quantiser(catalog: Catalog, collection: Collection) -> "Quantiser":
    from shapeseek.shapes.quantiser import Quantiser, sample_size  # Small stores need no FAISS.

    with catalog.reading() as connection:
        sample = sample_rows(connection, collection, sample_size(collection.row_count))
    return Quantiser.train(*sample)
