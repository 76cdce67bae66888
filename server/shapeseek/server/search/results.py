"""What a search finds: from one ranked row, to a shard's hits, to the final list."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from shapeseek.shapes.distances.alignment import Match
from shapeseek.shapes.distances.piece_placing import Stretch
from shapeseek.shapes.lengths import PIXELS, Unit
from shapeseek.store.index.segment_data import RowKind
from shapeseek.store.index.segment_reader import SegmentReader


class RankedRow(NamedTuple):
    """A stored row with its exact distance. Rows sort by the first three fields, which never all tie."""

    key: float
    """The distance, or an integer that sorts as the distance and its tie-breakers do."""
    id: str
    number: int
    """The number of the outline or page within its image."""
    reader: SegmentReader
    row: int
    fit: Any = None
    """The alignment as an (m,) float64 array, where the key does not hold it."""


class Instance(NamedTuple):
    """One place where a shape lies inside a picture. Each box is x, y, width and height."""

    score: float
    query_box: tuple[float, float, float, float]
    box: tuple[float, float, float, float]
    homography: tuple[float, ...]
    """The 3 x 3 map from the query's pixels to the stored image's, row by row."""


@dataclass(frozen=True)
class Hit:
    """A stored image that matches, and how the query lies on it. The API's `Hit` explains each field."""

    id: str
    match: Match
    metadata: dict[str, Any]
    page: int
    outline: int = 0
    hole: bool = False
    label: int | None = None
    centre: tuple[float, float] = (0, 0)
    area: float = 0
    query_outline: int = 0
    stretch: Stretch | None = None
    query_covered: float | None = None
    """The share of the query's edges that the image has too. None unless the hit was verified."""
    covered: float | None = None
    difference_box: tuple[float, float, float, float] | None = None
    instances: tuple[Instance, ...] = ()
    """Where one shape was found inside the other picture, the best first."""
    unit: Unit = Unit(PIXELS)  # noqa: RUF009
    size_ratio: float | None = None
    part: int | None = None
    query_view: tuple[int, ...] = ()
    """The numbers of the query's outlines, if only one of its parts was matched."""
    is_whole: bool = False
    """Whether the outline is its image's only one."""
    query_page: int = 0
    fills_graphic: bool = False
    """Whether a shape that was sought inside a plain graphic is all of it, and so at best a copy."""

    def capped(self, ceiling: float) -> "Hit":
        """Return the hit with no score above a ceiling."""
        instances = tuple(one._replace(score=min(one.score, ceiling)) for one in self.instances)
        return replace(
            self, match=replace(self.match, score=min(self.match.score, ceiling)), instances=instances
        )


def outline_hit(reader: SegmentReader, row: int, match: Match, query_outline: int = 0) -> Hit:
    """Return the hit for a match with the stored outline in a row."""
    data = reader.data
    image, (x, y, area) = data.images.item(row), data.placements[row].tolist()
    outline = data.outline_pages.item(row), data.outlines.item(row), data.holes.item(row)
    label = data.labels.item(row) or None
    return Hit(
        *(data.image_id(image), match, data.metadata(image), *outline, label, (x, y), area, query_outline),
        unit=data.unit(image),
        part=data.parts.item(row) or None,
        is_whole=data.row_counts.item(RowKind.OUTLINE, image) == 1,
    )


class ScoredHit(NamedTuple):
    """A hit that sorts as its `RankedRow` did. It refers to no segment, so a worker can send it."""

    key: float
    id: str
    number: int
    hit: Hit
    descriptor: Any = None
    """What `Reading.rerank` needs to know of the stored row."""


@dataclass(frozen=True)
class CandidateCounts:
    """How many rows were candidates, and where they came from."""

    proposed: Counter[str] = field(default_factory=Counter)
    """The rows that each channel of a prefilter added, by the channel's name."""
    scanned: int = 0
    """The rows that were taken without a prefilter."""
    pruned: int = 0
    """The number of shards in which some candidates were then dropped by an approximate distance."""
    stored: int = 0
    """The live rows that pass the filter."""

    @property
    def exact(self) -> bool:
        """Whether every row was given its exact distance, so that no hit can have been missed."""
        return not (self.pruned or self.proposed.total())

    def __add__(self, other: "CandidateCounts") -> "CandidateCounts":
        return CandidateCounts(*(ours + vars(other)[name] for name, ours in vars(self).items()))


class ShardResult(NamedTuple):
    """The best hits of one reading in one shard, in order."""

    hits: list[ScoredHit]
    candidates: CandidateCounts
    retrieve_seconds: float
    rank_seconds: float


@dataclass(frozen=True)
class SearchResult:
    """The hits of a search, best first, and what finding them took."""

    mode: str
    """The mode that answered, which is never `auto`."""
    hits: list[Hit]
    truncated: bool
    """Whether a range query has more than k hits."""
    candidates: CandidateCounts
    retrieve_seconds: float
    rank_seconds: float
    describe_seconds: float = 0


class Member(NamedTuple):
    """An image in a group of duplicates, with its score and how the group's first image lies on it."""

    id: str
    score: float = 1.0
    rotation: float = 0.0
    mirrored: bool = False
    scale: float = 1.0
