"""The interface between the pipeline and every mode and ranking."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, TypeVar

from shapeseek.server.search.prefilter import Candidates, Rows
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit, RankedRow, ScoredHit
from shapeseek.store.index.segment_data import RowKind
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

Descriptor = TypeVar("Descriptor")


class Reading(ABC, Generic[Descriptor]):
    """One interpretation of a query, with the means to search by it.

    In each shard the pipeline calls `retrieve`, `prune`, `rank` and `hit`, in that order. It then merges the
    shards' hits and calls `rerank`. A subclass must define the three abstract methods.
    """

    mode: ClassVar[str]
    """The mode's name in the table."""
    kind: ClassVar[RowKind] = RowKind.OUTLINE
    rerank_depth: int = 0
    """How many hits `rerank` must see, whatever k and the range are."""
    is_by_score: ClassVar[bool] = False
    """Whether several readings' hits are merged by score, and not by distance."""
    scans_if_short: ClassVar[bool] = True
    """Whether finding fewer hits than are wanted calls for a scan."""
    ceiling: float = math.inf
    """The largest key that is within the query's range."""

    def __init__(self, query: Descriptor, options: Options, query_outline: int = 0) -> None:
        self.query, self.options, self.query_outline = query, options, query_outline
        self.prepare()

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker prepares the tables again, which is quicker than sending them.
        return type(self), (self.query, self.options, self.query_outline)

    def prepare(self) -> None:
        """Derive from the query and the options whatever the other methods share."""

    def all_rows(self, reader: SegmentReader) -> Rows:
        """Return the rows of a segment that a scan ranks, as an (n,) integer array."""
        return reader.rows(self.kind)

    def scan(self, snapshot: Snapshot) -> Candidates:
        """Return every row as a candidate."""
        return Candidates.scanned({reader: self.all_rows(reader) for reader in snapshot.readers})

    @abstractmethod
    def retrieve(self, snapshot: Snapshot) -> Candidates:
        """Return the rows that are likely to hold the best hits, at much less cost than ranking all."""

    def prune(self, candidates: Candidates, k: int) -> Candidates:
        """Drop candidates by an approximate distance, where the exact one is too slow even for a scan."""
        return candidates

    @abstractmethod
    def rank(self, candidates: Candidates, k: int) -> list[RankedRow]:
        """Return the k best candidates by the exact distance, in order, with one row for each hit."""

    @abstractmethod
    def hit(self, ranked: RankedRow) -> Hit:
        """Say which image a ranked row belongs to, and how the query lies on it."""

    def scored_hit(self, ranked: RankedRow) -> ScoredHit:
        """Return a ranked row in the form in which it leaves its shard."""
        return ScoredHit(*ranked[:3], self.hit(ranked))

    def rerank(self, hits: list[ScoredHit]) -> list[ScoredHit]:
        """Reorder the merged hits of all shards, by evidence that no single shard has."""
        return hits

    def retry(self, hits: list[Hit]) -> "Reading[Any] | None":
        """Return a more thorough reading to search by as well, if these hits call for one."""
        return None
