"""What each mode matches: the rows that it reads, how it ranks them, and what a hit says."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from shapeseek.shapes.arrays import Bytes, Indices, Integers
from shapeseek.shapes.description import Outline
from shapeseek.shapes.edge_matching import EdgeMatcher, scan_edges
from shapeseek.shapes.matching import (
    NO_POLLS,
    Columns,
    Match,
    Matcher,
    Ranking,
    Turns,
    elastic_ceiling,
    explain_elastic,
)
from shapeseek.shapes.piece_placing import Stretch
from shapeseek.store.batch import Batch, RowKind
from shapeseek.store.parts import Part

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser

# Times the prefilter's usual candidates. The median affords more, since a poll dismisses most.
BREADTHS = {Ranking.MEDIAN: 3, Ranking.EUCLIDEAN: 2.5, Ranking.ELASTIC: 2, Ranking.CONTEXT: 2}
# Hits that score this much are copies of the query, and lead whatever its other reading or context says.
COPY_SCORE = 0.85

Leader = tuple[int, str, int, Part, int]
"""The key, the id and the outline or page, which give the order; then the part and the row."""


@dataclass(frozen=True)
class Options:
    k: int = 10
    ranking: Ranking = Ranking.MEDIAN
    exact: bool = False
    max_distance: float = math.inf
    min_score: float = 0.0
    is_range: bool = False
    each_outline: bool = False
    areas: tuple[float, float] | None = None
    """The least and the most area of a stored outline."""
    mirror: bool = True
    max_rotation: float = 180
    effort: float = 1
    """Times the usual number of candidates."""

    @property
    def wanted(self) -> int:
        return self.k + self.is_range  # One more shows whether the range was cut short.

    @property
    def turns(self) -> Turns:
        return Turns(self.mirror, self.max_rotation)


@dataclass(frozen=True)
class Hit:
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


def outline_hit(batch: Batch, row: int, match: Match, query_outline: int = 0) -> Hit:
    image, (x, y, area) = batch.images.item(row), batch.placements[row].tolist()
    return Hit(
        batch.image_id(image),
        match,
        batch.metadata(image),
        batch.outline_pages.item(row),
        batch.outlines.item(row),
        batch.holes.item(row),
        batch.labels.item(row) or None,
        (x, y),
        area,
        query_outline,
    )


class ObjectMode:
    """One outline against every stored outline."""

    kind = RowKind.OUTLINE

    def __init__(self, query: Outline, options: Options, number: int = 0) -> None:
        self.query, self._options, self._number = query, options, number
        # Cells ignore the limits on turns, so the hits lie as deep in them as those of a larger k would.
        self.widening = options.effort / math.sqrt(options.turns.share)
        self.breadth = BREADTHS[options.ranking] * self.widening
        self.explain: Callable[[int, float, float, float], Match]
        self._matcher = Matcher(
            query, options.ranking, options.max_distance, options.min_score, options.turns
        )
        self.ceiling, self.explain = self._matcher.ceiling, self._matcher.explain
        if options.ranking.is_elastic:
            self.ceiling = elastic_ceiling(options.max_distance, options.min_score)
            self.explain = partial(explain_elastic, query)

    def __reduce__(self) -> tuple[Any, ...]:
        """The matcher's tables are quicker to make again than to send."""
        return ObjectMode, (self.query, self._options, self._number)

    def nearest_cells(self, quantiser: "Quantiser") -> Sequence[Integers]:
        return quantiser.nearest_outline_cells(self.query.signature, self.query.eoac)

    def all_rows(self, part: Part) -> Indices:
        rows = part.rows(self.kind)
        if self._options.areas is None:
            return rows
        areas, (least, most) = part.batch.placements[rows, 2], self._options.areas
        return np.compress((least <= areas) & (areas <= most), rows)

    def best(self, part: Part, rows: Indices, k: int, ceiling: int, hasty: bool) -> Integers:
        batch = part.batch
        # A scan keeps one hit for each owner, which is the outline itself where each is to be a hit.
        owners, total = (
            (batch.outline_ranks, len(batch.images))
            if self._options.each_outline
            else (batch.images, len(batch.keys))
        )
        return self._matcher.best(
            Columns(batch.signatures, batch.angles, owners, batch.outlines, total),
            rows,
            k,
            ceiling,
            batch.polls if hasty else NO_POLLS,
        )

    def image_id(self, part: Part, row: int) -> str:
        return part.batch.image_id(part.batch.images.item(row))

    def hit(self, key: int, image_id: str, outline: int, part: Part, row: int) -> Hit:
        match = self.explain(key, *part.batch.placements[row].tolist())
        return outline_hit(part.batch, row, match, self._number)


class EdgesMode:
    """A picture's EOAC against every stored picture's."""

    kind = RowKind.PAGE

    def __init__(self, eoac: Bytes, options: Options) -> None:
        self._eoac, self._options, self.breadth = eoac, options, options.effort
        self._matcher = EdgeMatcher(eoac, options.max_distance, options.min_score)
        self.ceiling = self._matcher.ceiling

    def __reduce__(self) -> tuple[Any, ...]:
        return EdgesMode, (self._eoac, self._options)

    def nearest_cells(self, quantiser: "Quantiser") -> Sequence[Integers]:
        return [quantiser.nearest_page_cells(self._matcher.views)]

    def all_rows(self, part: Part) -> Indices:
        return part.rows(self.kind)

    def best(self, part: Part, rows: Indices, k: int, ceiling: int, hasty: bool) -> Integers:
        batch = part.batch
        return scan_edges(
            self._matcher.views,
            batch.page_eoacs,
            batch.page_images,
            batch.page_numbers,
            len(batch.keys),
            rows,
            k,
            ceiling,
        )

    def image_id(self, part: Part, row: int) -> str:
        return part.batch.image_id(part.batch.page_images.item(row))

    def hit(self, key: int, image_id: str, page: int, part: Part, row: int) -> Hit:
        return Hit(
            image_id, self._matcher.explain(key), part.batch.metadata(part.batch.page_images.item(row)), page
        )


Mode = ObjectMode | EdgesMode
