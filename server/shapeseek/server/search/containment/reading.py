"""What the readings of `scene` mode share.

Each shard matches local features and proposes poses. The server then fits the whole figure at the likeliest
of them, since only the catalog has the curves and the pictures.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import ClassVar, NamedTuple, Self

import numpy as np

from shapeseek.server.search.containment.matching import hypotheses, neighbours
from shapeseek.server.search.containment.placing import Pair, explain_away
from shapeseek.server.search.containment.scheduling import Budget, fit_likeliest
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.modes.figure import figure_hit
from shapeseek.server.search.prefilter import Candidates
from shapeseek.server.search.query import Options
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, RankedRow, ScoredHit
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.shapes.arrays import Indices
from shapeseek.shapes.containment.hypotheses import Hypotheses
from shapeseek.shapes.containment.pyramid import Pyramid
from shapeseek.shapes.distances.alignment import COPY_SCORE, ROUNDING_ALLOWANCE, Match
from shapeseek.shapes.regions.features import Features
from shapeseek.shapes.verification.verdicts import TracedFigure
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.feature_files import Owner
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

# Each hit that is expected adds this many images to those that a shard proposes.
IMAGES_A_HIT = 3
# This many matches of features are turned into poses, and this many more for each hit that is expected.
MATCHES, MATCHES_A_HIT = 2_500, 50
# A search is sized for this many hits, and repeated for this many times more if it finds half of them.
FIRST_DEPTH, DEEPER = 12, 4
# With less effort it is sized for fewer, down to this.
MIN_DEPTH = 3
UNPLACED = Match(math.pi / 2, math.pi / 2, 0, False, 0, 1, (0, 0))


class Probe(NamedTuple):
    """What a shard is sent of a query."""

    features: Features
    maps: Pyramid | None = None
    """The orientation maps of a picture."""
    depth: int = FIRST_DEPTH
    """How many hits are expected. A range query allows thousands, and seldom has more than a few."""


class ContainmentReading(Reading[Probe]):
    """Proposes poses by the query's local features, and verifies them. Its candidates are matches."""

    mode, is_by_score, scans_if_short = "scene", True, False
    owner: ClassVar[Owner]
    is_query_inside: ClassVar[bool]
    neighbours: ClassVar[int]
    """How many stored features each of the query's is matched with."""
    breadth: ClassVar[float]
    """They are chosen from this many times the root of the number that are stored."""
    budget: ClassVar[Budget]
    describer: Describer
    """It stays in the server, since only `rerank` needs it."""

    def prepare(self) -> None:
        """Take enough images from each shard for a picture that holds many marks."""
        self._depth = max(math.ceil(self.query.depth * min(self.options.effort, 1)), MIN_DEPTH)
        self._budget = self.budget._replace(fits=self.budget.fits * self.options.effort)
        self.rerank_depth = (
            math.ceil(self._budget.fits / (1 + self.budget.image_cost)) + IMAGES_A_HIT * self._depth
        )

    def scan(self, snapshot: Snapshot) -> Candidates:
        """Match each feature with its nearest among all that are stored."""
        return self._matches(snapshot, math.inf)

    def retrieve(self, snapshot: Snapshot) -> Candidates:
        """Match each feature with its nearest in the nearest cells."""
        return self._matches(snapshot, self.breadth * math.sqrt(self.options.effort))

    def _matches(self, snapshot: Snapshot, breadth: float) -> Candidates:
        effort, depth = self.options.effort, self._depth
        k = math.ceil(self.neighbours * math.sqrt(effort) + depth * self.is_query_inside)
        limit = math.ceil(MATCHES * effort**1.5 + MATCHES_A_HIT * depth)
        return neighbours(self.query.features, snapshot, self.owner, k, breadth, limit)

    def rank(self, candidates: Candidates, k: int) -> list[RankedRow]:
        """Return the figures or scenes that have the likeliest poses."""
        k = self.rerank_depth
        best, sides = [], (self.owner, self.is_query_inside, self.options.limits)
        for reader, unordered, voters in hypotheses(self.query.features, candidates, *sides):
            found, data = self._ordered(reader, unordered, voters), reader.data
            images = data.figure_images if self.owner == "figure" else data.scene_images
            owners, starts, counts = np.unique(found.owners, return_index=True, return_counts=True)
            for at in np.argsort(-found.priorities[starts], kind="stable")[:k].tolist():
                row, poses = owners.item(at), found.take(slice(starts[at], starts[at] + counts[at]))
                key, image_id = -poses.priorities.item(0), data.image_id(images.item(row))
                best.append(RankedRow(key, image_id, row, reader, row, poses))
        return sorted(best, key=lambda row: row[:3])[:k]

    @abstractmethod
    def _ordered(self, reader: SegmentReader, found: Hypotheses, voters: Indices) -> Hypotheses:
        """Give a segment's poses their priorities, and sort them by owner and then best first."""

    def hit(self, ranked: RankedRow) -> Hit:
        """Name a stored figure."""
        return figure_hit(ranked.reader, ranked.row, UNPLACED)

    def scored_hit(self, ranked: RankedRow) -> ScoredHit:
        """Add the poses to a hit, and the figure's frame or the scene's key."""
        data, row = ranked.reader.data, ranked.row
        where = (
            data.template_frames[row].tolist()
            if self.owner == "figure"
            else data.keys.item(data.scene_images.item(row))
        )
        return super().scored_hit(ranked)._replace(descriptor=(ranked.fit, where))

    @abstractmethod
    def _pairs(self, hits: Sequence[ScoredHit]) -> Iterator[tuple[Pair, Hypotheses] | None]:
        """Read each hit from the catalog, unless it is gone, and give its poses in the picture's pixels."""

    def rerank(self, hits: list[ScoredHit]) -> list[ScoredHit]:
        """Fit the likeliest poses, for as long as they find something, and sort the images by score."""
        options, hits = self.options, hits[: self.rerank_depth]
        pairs = fit_likeliest(
            [one.descriptor[0] for one in hits],
            lambda numbers: self._pairs([hits[number] for number in numbers]),
            self._budget,
            options.limits,
        )
        if not self.is_query_inside:
            explain_away(pairs)
        best: dict[str, ScoredHit] = {}
        for pair in sorted(pairs, key=lambda pair: (-max(place.odds for place in pair.places), pair.hit.id)):
            if len(best) == options.wanted:
                break
            hit = pair.result()
            is_near = hit.match.distance <= options.max_distance + ROUNDING_ALLOWANCE
            if is_near and hit.match.score >= options.min_score - ROUNDING_ALLOWANCE:
                best.setdefault(hit.id, ScoredHit(-hit.match.score, hit.id, 0, hit))
        return list(best.values())

    def retry(self, hits: list[Hit]) -> Self | None:
        """Go deeper if so much was found that there may be more."""
        found = sum(hit.match.score >= COPY_SCORE for hit in hits)
        if 2 * found < self._depth or found >= self.options.k:
            return None
        return self._again(self.query._replace(depth=DEEPER * self.query.depth), self.options)

    def _again(self, query: Probe, options: Options) -> Self:
        again = type(self)(query, options)
        vars(again).update(vars(self) | vars(again))
        return again

    @property
    def _catalog(self) -> Catalog:
        assert self.describer.catalog
        return self.describer.catalog()

    def _figures(self, hits: Sequence[ScoredHit]) -> Iterator[TracedFigure | None]:
        wanted = {one.id: (one.hit.page, None, one.hit.part) for one in hits}
        figures = load_figures(self._catalog, self.describer.collection, wanted)
        for one in hits:
            if wanted[one.id] == (one.hit.page, None, one.hit.part):
                yield figures.get(one.id)
            else:  # Another page or part of the same image took its place.
                yield from self._figures([one])
