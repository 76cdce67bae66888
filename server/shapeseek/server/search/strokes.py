"""The default search by strokes: by their lines and, if they are one outline, by what that encloses."""

import time
from dataclasses import replace

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.server.search import pipeline
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.modes.sketch import SketchReading
from shapeseek.server.search.query import Options
from shapeseek.server.search.rankings.elastic import ElasticRanking
from shapeseek.server.search.rankings.median import MedianRanking
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.shapes.distances.alignment import ROUNDING_ALLOWANCE
from shapeseek.shapes.verification.verdicts import TracedFigure, verify
from shapeseek.store.index.snapshot import Searchable

# A hit by the median is verified from this score. The less of its outline was drawn, the more it needs.
MIN_MEDIAN_SCORE = 0.7
# At most this many are, since each takes as long as a whole search by the median.
VERIFIED_HITS = 4
# With this share of it drawn, an outline is also matched elastically, which finds a silhouette in another
# pose and other proportions. Those hits are verified from the second score.
CLOSED_SHARE, MIN_ELASTIC_SCORE = 0.85, 0.3


class StrokeSearch:
    """One search by strokes, in which each image gets the better of its two scores."""

    def __init__(self, describer: Describer, options: Options) -> None:
        self._describer, self._options, self._sketch = describer, options, describer.sketch()
        self._reading, self._enclosed = SketchReading(self._sketch, options), None
        if self._sketch.is_outline:
            try:
                self._enclosed = describer.shape().traced_figure()
            except ShapeseekError as error:
                if error.reason is not Reason.NO_SHAPE_FOUND:
                    raise

    def __call__(self, searched: Searchable) -> SearchResult:
        """Search one snapshot of a collection."""
        found, options = pipeline.search([self._reading], searched), self._options
        if not self._enclosed:
            return found
        started, hits = time.perf_counter(), {hit.id: hit for hit in found.hits}
        for hit in self._by_outline(self._enclosed, searched):
            floor = hits[hit.id].match.score if hit.id in hits else options.min_score - ROUNDING_ALLOWANCE
            if hit.match.score >= floor:
                hits[hit.id] = hit
        return replace(
            found,
            hits=sorted(hits.values(), key=lambda hit: -hit.match.score)[: options.k],
            truncated=found.truncated or (options.is_range and len(hits) > options.k),
            rank_seconds=found.rank_seconds + time.perf_counter() - started,
        )

    def _by_outline(self, enclosed: TracedFigure, searched: Searchable) -> list[Hit]:
        describer, outline = self._describer, enclosed.outlines[0]
        options = replace(self._options, k=VERIFIED_HITS, ranking="median", min_score=0, is_range=False)
        floor = 1 - (1 - MIN_MEDIAN_SCORE) * min(self._sketch.length / outline.perimeter, 1) ** 1.5
        nearest = pipeline.search([MedianRanking(outline, options)], searched).hits
        near = {hit.id: hit for hit in nearest if hit.match.score >= floor}
        if self._sketch.length >= CLOSED_SHARE * outline.perimeter:
            alike = pipeline.search([ElasticRanking(outline, options)], searched).hits
            near = {hit.id: hit for hit in alike if hit.match.score >= MIN_ELASTIC_SCORE} | near
        if not (near and describer.catalog):
            return []
        wanted = {hit.id: (hit.page, hit.label, hit.part) for hit in near.values()}
        figures = load_figures(describer.catalog(), describer.collection, wanted)
        verdicts = verify(enclosed, list(figures.values()), options.limits)
        return [replace(near[name], **one._asdict()) for name, one in zip(figures, verdicts, strict=True)]
