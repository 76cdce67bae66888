"""`scene` mode: the stored figures that lie inside the query, and the stored pictures that hold it.

Each shard matches local features and proposes poses. The server then fits the whole figure at the likeliest
of them, since only the catalog has the curves and the pictures.
"""

import math
from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from shapeseek.images.scene import Scene
from shapeseek.server.search.containment.matching import hypotheses, neighbours
from shapeseek.server.search.containment.placing import Pair, explain_away, fitter_of
from shapeseek.server.search.containment.scheduling import Budget, fit_likeliest
from shapeseek.server.search.describing import Describer, drawn_scene
from shapeseek.server.search.modes.figure import figure_hit
from shapeseek.server.search.prefilter import Candidates
from shapeseek.server.search.query import Options
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, RankedRow, ScoredHit
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.shapes.arrays import Indices
from shapeseek.shapes.containment.fitting import Fitter
from shapeseek.shapes.containment.hypotheses import FULL_RADIUS, Hypotheses, screened, voted
from shapeseek.shapes.containment.pyramid import Pyramid
from shapeseek.shapes.distances.alignment import COPY_SCORE, ROUNDING_ALLOWANCE, Match
from shapeseek.shapes.regions.features import Features
from shapeseek.shapes.verification.verdicts import TracedFigure
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.feature_files import Owner
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot
from shapeseek.store.tables.scenes import scenes_of

# Each hit that is wanted adds this many images to those that a shard proposes.
IMAGES_A_HIT = 3
# This many matches of features are turned into poses, and this many more for each hit that is wanted.
MATCHES, MATCHES_A_HIT = 2_500, 50
# A page or a photograph in which nothing was found is searched again with this many times the effort. A plain
# graphic has fewer features, and is searched once with the second factor.
SECOND_EFFORT, GRAPHIC_EFFORT = 4, 2
UNPLACED = Match(math.pi / 2, math.pi / 2, 0, False, 0, 1, (0, 0))

Extra = TypeVar("Extra")


def describe(describer: Describer, options: Options) -> list["ContainmentReading[Any]"]:
    """Read each page of the query as a picture, and its outlines as a figure."""
    readings: list[ContainmentReading[Any]] = [*as_picture(describer, options)]
    if describer.shape().filled or not readings:
        readings += [kind.of(describer, options) for kind in (InScenesReading, InFiguresReading)]
    return readings


def as_picture(describer: Describer, options: Options) -> Iterator["PictureReading"]:
    """Read each of the query's pages as a picture that may hold stored figures."""
    for page, scene in describer.scenes().items():
        query = scene.description[0], scene.orientation_maps()
        reading = PictureReading(query, options.with_effort(GRAPHIC_EFFORT if scene.is_plain else 1))
        reading.scene, reading.page, reading.describer = scene, page, describer
        yield reading


class ContainmentReading(Reading[tuple[Features, Extra]]):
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
        self._budget = self.budget._replace(fits=self.budget.fits * self.options.effort)
        self.rerank_depth = (
            math.ceil(self._budget.fits / (1 + self.budget.image_cost)) + IMAGES_A_HIT * self.options.wanted
        )

    def scan(self, snapshot: Snapshot) -> Candidates:
        """Match each feature with its nearest among all that are stored."""
        return self._matches(snapshot, math.inf)

    def retrieve(self, snapshot: Snapshot) -> Candidates:
        """Match each feature with its nearest in the nearest cells."""
        return self._matches(snapshot, self.breadth * math.sqrt(self.options.effort))

    def _matches(self, snapshot: Snapshot, breadth: float) -> Candidates:
        effort, wanted = self.options.effort, self.options.wanted
        k = math.ceil(self.neighbours * math.sqrt(effort) + wanted * self.is_query_inside)
        limit = math.ceil(MATCHES * effort**1.5 + MATCHES_A_HIT * wanted)
        return neighbours(self.query[0], snapshot, self.owner, k, breadth, limit)

    def rank(self, candidates: Candidates, k: int) -> list[RankedRow]:
        """Return the k figures or scenes that have the likeliest poses."""
        best, sides = [], (self.owner, self.is_query_inside, self.options.limits)
        for reader, unordered, voters in hypotheses(self.query[0], candidates, *sides):
            found, data = self._ordered(reader, unordered, voters), reader.data
            images = data.figure_images if self.owner == "figure" else data.scene_images
            owners, starts, counts = np.unique(found.owners, return_index=True, return_counts=True)
            for at in np.argsort(-found.priorities[starts], kind="stable")[:k].tolist():
                row, poses = owners.item(at), found.take(slice(starts[at], starts[at] + counts[at]))
                best.append(
                    RankedRow(
                        -poses.priorities.item(0), data.image_id(images.item(row)), row, reader, row, poses
                    )
                )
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
        options, hits = self.options, hits[: max(self.options.wanted, self.rerank_depth)]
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


class PictureReading(ContainmentReading[Pyramid]):
    """Finds stored figures in one page of the query, whose orientation maps screen their poses."""

    owner, is_query_inside = "figure", False
    neighbours, breadth, budget = 24, 4.5, Budget(fits=16, image_cost=0, batch=8, tries=4)
    scene: Scene
    page: int
    is_second = False

    def retry(self, hits: list[Hit]) -> "PictureReading | None":
        """Look harder at a page or a photograph in which nothing was found."""
        if self.is_second or self.scene.is_plain or any(hit.match.score >= COPY_SCORE for hit in hits):
            return None
        again = PictureReading(self.query, self.options.with_effort(SECOND_EFFORT))
        again.scene, again.page, again.describer, again.is_second = (
            self.scene,
            self.page,
            self.describer,
            True,
        )
        return again

    def _ordered(self, reader: SegmentReader, found: Hypotheses, voters: Indices) -> Hypotheses:
        return screened(found, reader.data.template_samples, self.query[1])

    def _pairs(self, hits: Sequence[ScoredHit]) -> Iterator[tuple[Pair, Hypotheses] | None]:
        for one, figure in zip(hits, self._figures(hits), strict=True):
            if figure:
                hit, fitter = replace(one.hit, query_page=self.page), fitter_of(figure)
                poses = _moved(one.descriptor[0], one.descriptor[1], fitter)
                yield Pair(hit, fitter, self.scene, self.scene.description[1], False), poses
            else:
                yield None


class FigureInsideReading(ContainmentReading[None]):
    """Finds the query's figure in stored pictures, whose poses are ordered by votes."""

    is_query_inside = True
    fitter: Fitter

    @classmethod
    def of(cls, describer: Describer, options: Options) -> "FigureInsideReading":
        """Read the outlines of the query's first page."""
        fitter = fitter_of(describer.shape().traced_figure())
        reading = cls((fitter.template.features()[0], None), options)
        reading.fitter, reading.describer = fitter, describer
        return reading


class InScenesReading(FigureInsideReading):
    """Finds it in the pages and photographs that the indexer kept."""

    owner = "scene"
    neighbours, breadth, budget = 96, 40.0, Budget(fits=120, image_cost=5, batch=2, tries=16)

    def _ordered(self, reader: SegmentReader, found: Hypotheses, voters: Indices) -> Hypotheses:
        return voted(found, voters)

    def hit(self, ranked: RankedRow) -> Hit:
        """Name a stored page."""
        data = ranked.reader.data
        image, page = data.scene_images.item(ranked.row), data.scene_pages.item(ranked.row)
        return Hit(ranked.id, UNPLACED, data.metadata(image), page, unit=data.unit(image))

    def _pairs(self, hits: Sequence[ScoredHit]) -> Iterator[tuple[Pair, Hypotheses] | None]:
        with self._catalog.reading() as connection:
            stored = scenes_of(connection, [one.descriptor[1] for one in hits])
        for one in hits:
            if scene := stored[one.descriptor[1]].get(one.hit.page):
                yield (
                    Pair(one.hit, self.fitter, Scene.decoded(scene), scene.edge_length, True),
                    one.descriptor[0],
                )
            else:
                yield None


class InFiguresReading(FigureInsideReading):
    """Finds it in stored graphics, which are drawn again from their outlines."""

    owner = "figure"
    neighbours, breadth, budget = 48, 20.0, Budget(fits=40, image_cost=2, batch=6, tries=8)

    def _ordered(self, reader: SegmentReader, found: Hypotheses, voters: Indices) -> Hypotheses:
        # The poses are in the stored figures' radii, and any graphic is drawn large enough.
        found = voted(found._replace(maps=found.maps * np.float32(4 * FULL_RADIUS)), voters)
        return found._replace(maps=found.maps / np.float32(4 * FULL_RADIUS))

    def _pairs(self, hits: Sequence[ScoredHit]) -> Iterator[tuple[Pair, Hypotheses] | None]:
        for one, figure in zip(hits, self._figures(hits), strict=True):
            if not figure or one.hit.label is not None:  # The cells of a mask touch, and would merge.
                yield None
                continue
            poses, (x, y, radius) = one.descriptor
            scene = drawn_scene(figure, radius * float(np.abs(poses.maps[0, 1:]).max()))
            size, (left, top) = scene.to_page.item(0), scene.box[:2]
            maps = poses.maps * np.float32(radius / size)
            maps[:, 0] += complex(x - left, y - top) / size
            length = sum(outline.perimeter for outline in figure.outlines.values()) / size
            yield Pair(one.hit, self.fitter, scene, length, True), poses._replace(maps=maps)


def _moved(poses: Hypotheses, frame: Sequence[float], fitter: Fitter) -> Hypotheses:
    """Restate poses for a template whose frame is not quite the segment's, as when a line was read twice."""
    (x, y, radius), (own_x, own_y, own_radius) = frame, fitter.template.frames[0].tolist()
    shift, (centre, a, b) = complex(own_x - x, own_y - y) / radius, poses.maps.T
    maps = centre + a * shift + b * shift.conjugate(), a * (own_radius / radius), b * (own_radius / radius)
    return poses._replace(maps=np.column_stack(maps).astype(np.complex64))
