"""`scene` mode: the stored figures that lie inside the query, and the stored pictures that hold it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Self

import numpy as np

from shapeseek.images.scene import Scene
from shapeseek.server.search.containment.placing import Pair, fitter_of
from shapeseek.server.search.containment.reading import UNPLACED, ContainmentReading, Probe
from shapeseek.server.search.containment.scheduling import Budget
from shapeseek.server.search.describing import Describer, drawn_scene
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit, RankedRow, ScoredHit
from shapeseek.shapes.arrays import Indices
from shapeseek.shapes.containment.fitting import Fitter
from shapeseek.shapes.containment.hypotheses import FULL_RADIUS, Hypotheses, screened, voted
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.tables.scenes import scenes_of

# A page or a photograph in which nothing was found is searched again with this many times the effort. A plain
# graphic has fewer features, and is searched once with the second factor.
SECOND_EFFORT, GRAPHIC_EFFORT = 4, 2
# A weaker find than this may be chance, and does not spare the second search.
SURE_SCORE = 0.858


def describe(describer: Describer, options: Options) -> list[ContainmentReading]:
    """Read each page of the query as a picture, and its outlines as a figure."""
    readings: list[ContainmentReading] = [*as_picture(describer, options)]
    if describer.shape().filled or not readings:
        readings += [kind.of(describer, options) for kind in (InScenesReading, InFiguresReading)]
    return readings


def as_picture(describer: Describer, options: Options) -> Iterator["PictureReading"]:
    """Read each of the query's pages as a picture that may hold stored figures."""
    for page, scene in describer.scenes().items():
        query = Probe(scene.description.features, scene.orientation_maps())
        reading = PictureReading(query, options.with_effort(GRAPHIC_EFFORT if scene.is_plain else 1))
        reading.scene, reading.page, reading.describer = scene, page, describer
        yield reading


class PictureReading(ContainmentReading):
    """Finds stored figures in one page of the query, whose orientation maps screen their poses."""

    owner, is_query_inside = "figure", False
    neighbours, breadth, budget = 24, 4.5, Budget(fits=16, image_cost=0, batch=8, tries=4)
    scene: Scene
    page: int
    is_second = False

    def retry(self, hits: list[Hit]) -> Self | None:
        """Also look harder at a page or a photograph in which nothing was found."""
        if self.is_second or self.scene.is_plain or any(hit.match.score >= SURE_SCORE for hit in hits):
            return super().retry(hits)
        again = self._again(self.query, self.options.with_effort(SECOND_EFFORT))
        again.is_second = True
        return again

    def _ordered(self, reader: SegmentReader, found: Hypotheses, voters: Indices) -> Hypotheses:
        assert self.query.maps
        return screened(found, reader.data.template_samples, self.query.maps)

    def _pairs(self, hits: Sequence[ScoredHit]) -> Iterator[tuple[Pair, Hypotheses] | None]:
        for one, figure in zip(hits, self._figures(hits), strict=True):
            if figure:
                hit, fitter = replace(one.hit, query_page=self.page), fitter_of(figure)
                poses = _moved(one.descriptor[0], one.descriptor[1], fitter)
                _, regions, edge_length = self.scene.description
                yield Pair(hit, fitter, self.scene, edge_length, False, regions), poses
            else:
                yield None


class FigureInsideReading(ContainmentReading):
    """Finds the query's figure in stored pictures, whose poses are ordered by votes."""

    is_query_inside = True
    fitter: Fitter

    @classmethod
    def of(cls, describer: Describer, options: Options) -> "FigureInsideReading":
        """Read the outlines of the query's first page."""
        fitter = fitter_of(describer.shape().traced_figure())
        reading = cls(Probe(fitter.template.features()[0]), options)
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
