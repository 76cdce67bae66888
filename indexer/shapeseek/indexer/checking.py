"""Verify a store, and rebuild from the catalog whatever else is damaged."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Connection

from shapeseek.indexer.planning import Policy, Span
from shapeseek.indexer.upkeep import Upkeep
from shapeseek.store import segments, verification
from shapeseek.store.catalog import Catalog
from shapeseek.store.collections import Collection, all_collections


@dataclass(frozen=True)
class Problem:
    message: str
    repaired: bool


@dataclass
class Findings:
    images: int = 0
    segments: int = 0
    problems: list[Problem] = field(default_factory=list)


_Fault = tuple[str, Callable[[], None] | None]
"""What is wrong, and how to mend it if that can be done."""


def check(catalog: Catalog, repair: bool) -> Findings:
    """An indexer and servers may be running."""
    findings, upkeep = Findings(), Upkeep(catalog, Policy())
    with catalog.building():
        with catalog.reading() as connection:
            # Nothing is rebuilt from a catalog that cannot be trusted.
            faults: list[_Fault] = [
                (fault, None) for fault in verification.catalog_faults(catalog, connection)
            ]
            for collection in [] if faults else all_collections(connection):
                findings.images += collection.image_count
                findings.segments += len(segments.segments_of(connection, collection.key))
                faults += _segment_faults(catalog, connection, collection, upkeep)
            if not verification.counts_are_right(connection):
                faults.append(
                    ("The counts of images or of queued writes are wrong.", partial(_recount, catalog))
                )
        for message, mend in faults:
            if repair and mend:
                mend()
            findings.problems.append(Problem(message, repair and mend is not None))
        if repair:
            segments.remove_unnamed_files(catalog)
    return findings


def _segment_faults(
    catalog: Catalog, connection: Connection, collection: Collection, upkeep: Upkeep
) -> Iterator[_Fault]:
    def rebuilding(after_key: int, last_key: int) -> Callable[[], None]:
        return partial(upkeep.build, collection, [Span(after_key, last_key, 0)], quantiser)

    quantiser, _ = segments.newest_quantiser(connection, collection.key) or (None, 0)
    for segment in segments.segments_of(connection, collection.key):
        if fault := verification.segment_fault(catalog, connection, segment):
            yield (
                f"In {collection.name!r}, the segment {fault}.",
                rebuilding(segment.after_key, segment.last_key),
            )
    for gap in verification.gaps(connection, collection):
        yield f"In {collection.name!r}, some images are in no segment.", rebuilding(*gap)


def _recount(catalog: Catalog) -> None:
    with catalog.writing() as connection:
        verification.recount(connection)
