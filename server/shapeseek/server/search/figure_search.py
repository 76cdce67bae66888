"""The default search's steps for whole figures: several readings propose hits, and each is verified."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from typing import Any

from shapeseek.errors.limits import MAX_HITS
from shapeseek.server.search import pipeline
from shapeseek.server.search.describing import Describer, Shape
from shapeseek.server.search.modes.figure import CloseFigureReading, FigureReading
from shapeseek.server.search.modes.sketch import SketchReading
from shapeseek.server.search.polar import PolarReading, WhitenedPolarReading
from shapeseek.server.search.query import Options
from shapeseek.server.search.rankings.elastic import ElasticRanking
from shapeseek.server.search.rankings.median import MedianRanking
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.server.search.verified_hits import VerifiedHits
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.distances.alignment import COPY_SCORE
from shapeseek.shapes.verification.verdicts import verify
from shapeseek.store.index.snapshot import Searchable

# The main readings propose this many more hits than are wanted, and each of the others this many in all.
SPARE_HITS, FURTHER_HITS = 10, 8
# A range query starts as one for this many hits, and goes deeper for as long as that finds more.
FIRST_RANGE_HITS = 20
# With this share of its edges in one outline, a figure is a silhouette, which the elastic distance suits.
SILHOUETTE_SHARE = 0.6
# Parts that differ in a detail all get about this figure score. The copy among them may lie this deep.
CROWD_SCORE, CROWD_HITS = 0.8, 1_000
# This many candidates are read from the catalog at once.
HITS_AT_ONCE = 48


class FigureSearch:
    """One search of one snapshot. It keeps the hits so far, and the result of each reading."""

    def __init__(self, describer: Describer, options: Options, searched: Searchable) -> None:
        self._describer, self._options, self._searched = describer, options, searched
        self._verified: dict[str, Hit] = {}
        self.hits, self.results = VerifiedHits(options, describer.own_id), list[SearchResult]()

    @property
    def _shape(self) -> Shape:
        return self._describer.shape()

    @cached_property
    def _outlines(self) -> list[Outline]:
        figure = self._shape.traced_figure()
        return [figure.outlines[number] for number in figure.readings[0]]

    def _options_for(self, k: int) -> Options:
        return replace(self._options, k=min(k, MAX_HITS), ranking="median", min_score=0, is_range=False)

    def _search(self, *readings: Reading[Any]) -> list[Hit]:
        if not readings:
            return []
        self.results.append(pipeline.search(readings, self._searched))
        return self.results[-1].hits

    def _add_figures(self) -> None:
        options = self._options
        k = min(options.wanted, FIRST_RANGE_HITS) if options.is_range else options.k
        found = self._verify(self._propose_first(k + SPARE_HITS))
        if math.isinf(options.max_distance) and not self.hits.has_copy:
            self._propose_further()
        while options.is_range and found and k < options.wanted and len(self.hits.ranked()) < options.wanted:
            found = self._verify(self._propose_first((k := 2 * k) + SPARE_HITS))

    def _each_reading(self, ranking: type[Reading[Any]], k: int) -> list[Hit]:
        """A thin line is searched both as it is drawn and as the area that it encloses."""
        figure = self._shape.traced_figure()
        numbers = [numbers[0] for numbers in figure.readings]
        return self._search(*(ranking(figure.outlines[one], self._options_for(k), one) for one in numbers))

    @cached_property
    def _is_silhouette(self) -> bool:
        lengths = [one.perimeter for one in self._outlines]
        return max(lengths) >= SILHOUETTE_SHARE * sum(lengths)

    def _propose_first(self, k: int) -> Iterator[Hit]:
        is_lone, is_ranged = len(self._outlines) == 1, math.isfinite(self._options.max_distance)
        if is_lone:
            yield from self._each_reading(MedianRanking, k if is_ranged else k // 2)
        if not (is_lone and is_ranged):  # Only one reading's distance is the hits' own.
            yield from self._search(
                FigureReading(self._outlines, self._options_for(SPARE_HITS if is_lone else k))
            )
        if self._is_silhouette and not is_ranged:
            yield from self._each_reading(ElasticRanking, k + k // 4)
            yield from self._search(WhitenedPolarReading(self._outlines, self._options_for(FURTHER_HITS)))

    def _propose_further(self) -> None:
        for reading in (PolarReading,) if self._is_silhouette else (PolarReading, WhitenedPolarReading):
            self._verify(self._search(reading(self._outlines, self._options_for(FURTHER_HITS))))
        if not (self.hits.has_copy or self._options.size_limit):
            options = self._options_for(self._options.k + FURTHER_HITS // 2)
            self._verify(self._search(SketchReading(self._shape.traced_figure().sketch, options)))
        if self.hits.has_copy or not any(one.difference_box for one in self._verified.values()):
            return
        options = replace(self._options_for(CROWD_HITS), min_score=CROWD_SCORE)
        crowd = [
            hit
            for hit in self._search(CloseFigureReading(self._outlines, options))
            if hit.id not in self._verified
        ]
        for start in range(0, len(crowd), HITS_AT_ONCE):
            if self._verify(crowd[start : start + HITS_AT_ONCE], copies_only=True) and self.hits.has_copy:
                return

    def _verify(self, proposed: Iterable[Hit], copies_only: bool = False) -> bool:
        """Verify as whole figures the hits that are new, and say whether any is within the range."""
        assert self._describer.catalog
        new: dict[str, Hit] = {}
        for hit in proposed:
            if hit.id not in self._verified:
                new.setdefault(hit.id, hit)
        hits, found = list(new.values()), False
        for start in range(0, len(hits), HITS_AT_ONCE):
            is_one_cell = len({outline.label for outline in self._outlines}) == 1
            some = hits[start : start + HITS_AT_ONCE]
            wanted = {hit.id: (hit.page, hit.label if is_one_cell else None, hit.part) for hit in some}
            figures = load_figures(self._describer.catalog(), self._describer.collection, wanted)
            verdicts = verify(
                self._shape.traced_figure(), list(figures.values()), self._options.limits, copies_only
            )
            for (image_id, figure), verdict in zip(figures.items(), verdicts, strict=True):
                if not copies_only or verdict.match.score >= COPY_SCORE:
                    outline = figure.outlines[verdict.outline]
                    about = {name: getattr(outline, name) for name in ("hole", "label", "centre", "area")}
                    hit = self._verified[image_id] = replace(new[image_id], **verdict._asdict(), **about)
                    self.hits.add("figure", [hit])
                    found |= self.hits.is_in_range(hit)
        return found
