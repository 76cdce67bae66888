"""The default search: several readings propose hits cheaply, and verification decides among them.

The cheapest readings that suit the query come first. The others are tried only if those find no copy.
"""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import Any

from shapeseek.errors.limits import MAX_HITS
from shapeseek.images.clutter import PAGE_OUTLINES
from shapeseek.server.search import pipeline
from shapeseek.server.search.containment.scene_filter import AmongScenes, has_scenes
from shapeseek.server.search.describing import Describer, Shape
from shapeseek.server.search.modes import edges, scene
from shapeseek.server.search.modes.figure import CloseFigureReading, FigureReading
from shapeseek.server.search.modes.sketch import SketchReading
from shapeseek.server.search.photographs import may_be_photograph
from shapeseek.server.search.polar import PolarReading, WhitenedPolarReading
from shapeseek.server.search.query import Options
from shapeseek.server.search.rankings.elastic import ElasticRanking
from shapeseek.server.search.rankings.median import MedianRanking
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.server.search.verified_hits import VerifiedHits
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.distances.alignment import COPY_SCORE, ROUNDING_ALLOWANCE
from shapeseek.shapes.verification.scoring import MAX_LIKENESS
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
# For a page, or once there is a copy, containments among graphics get this share of the effort.
LIGHT_EFFORT = 0.15
# A figure that fits all of a graphic this well is verified as a copy.
MIN_WHOLE_SCORE = 0.7
# Among graphics, a part that is not quite found keeps this share of what it scores above the second number,
# or a letter that nearly fits would outrank the same logo by another designer.
NEAR_PART_SHARE, NEAR_PART_SCORE = 0.4, 0.45


class VerifiedSearch:
    """One search by a picture, strokes or a stored image, ordered by the verified score."""

    def __init__(self, describer: Describer, options: Options) -> None:
        self._describer, self._options = describer, options
        describer.has_scene()  # A query that cannot be read is refused before any snapshot is opened.

    def __call__(self, searched: Searchable) -> SearchResult:
        """Search one snapshot of a collection. If that goes stale, the search is called again on another."""
        started, k = time.perf_counter(), self._options.k
        search = _Search(self._describer, self._options, searched)
        search.run()
        ranked, results = search.hits.ranked(), search.results
        whole = next((one for one in results if one.mode != "scene"), results[0])
        retrieve_seconds = sum(one.retrieve_seconds for one in results)
        return SearchResult(
            ranked[0][0] if ranked and ranked[0][0] in ("edges", "scene") else whole.mode,
            [hit for _, hit in ranked[:k]],
            self._options.is_range and (len(ranked) > k or search.is_truncated),
            replace(reduce(add, (one.candidates for one in results)), stored=whole.candidates.stored),
            retrieve_seconds,
            time.perf_counter() - started - retrieve_seconds,
        )


class _Search:
    def __init__(self, describer: Describer, options: Options, searched: Searchable) -> None:
        self._describer, self._options, self._searched = describer, options, searched
        self._verified: dict[str, Hit] = {}
        self.hits, self.results = VerifiedHits(options, describer.own_id), list[SearchResult]()
        self.is_truncated = False

    def run(self) -> None:
        options, query = self._options, self._describer.query
        # A limit on distance or on size is one on whole figures, and a drawing is never exact enough.
        may_contain = math.isinf(options.max_distance) and not options.size_limit and query.strokes is None
        is_scene = may_contain and self._describer.has_scene()
        holds_scenes = may_contain and any(self._searched.gather(has_scenes))
        if is_scene and self._finds_mark():
            self._add_copies_of_scene(holds_scenes)
            return
        if self._shape.filled:
            self._add_figures()
        self._add_photographs()
        if may_contain and self._shape.filled:
            self._add_containments(is_scene, holds_scenes)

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

    @cached_property
    def _by_edges(self) -> list[Hit]:
        found = self._search(*edges.describe(self._describer, self._options))
        self.is_truncated = self.results[-1].truncated
        return found

    def _add_photographs(self) -> None:
        """A picture that could be outlined may still be a photograph, whose copies its edges find."""
        shape = self._shape
        if not shape.filled or may_be_photograph(self._describer, shape):
            self.hits.add("edges", (hit for hit in self._by_edges if not self._differs_in_detail(hit.id)))
        elif shape.figure and shape.figure.is_framed and not self.hits.has_copy:
            # A preview is too coarse to prove that a graphic is a copy, but it finds one without its frame.
            likely = (hit for hit in self._by_edges if hit.match.score >= COPY_SCORE)
            self.hits.add("edges", (hit.capped(MAX_LIKENESS * hit.match.score) for hit in likely))

    def _differs_in_detail(self, image_id: str) -> bool:
        """Clean outlines show a small difference that a preview is too coarse for."""
        hit = self._verified.get(image_id)
        return bool(hit and hit.difference_box and max(hit.covered or 0, hit.query_covered or 0) == 1)

    def _finds_mark(self) -> bool:
        """Look for stored figures in the query, and say whether any was found and none is its subject."""
        found = self._contain(*scene.as_picture(self._describer, self._options_for(self._options.wanted)))
        scenes = self._describer.scenes()
        found = [hit for hit in found if hit.match.score >= COPY_SCORE]
        return bool(found) and not any(
            scenes[hit.query_page].is_mainly(hit.instances[0].query_box) for hit in found
        )

    def _add_copies_of_scene(self, holds_scenes: bool) -> None:
        """Once a mark has been found in a picture, only a copy of the whole can rank above it."""
        if self._describer.clutter:
            self._searched = AmongScenes(self._searched)
            if not (holds_scenes and any(hit.match.score >= MIN_WHOLE_SCORE for hit in self._by_edges)):
                return
        is_page = self._shape.on_first_page >= PAGE_OUTLINES
        if is_page:
            self._searched = AmongScenes(self._searched)
        if self._shape.filled and (holds_scenes or not is_page):
            likest = self._search(FigureReading(self._outlines, self._options_for(self._options.wanted)))
            self._verify((hit for hit in likest if hit.match.score >= MIN_WHOLE_SCORE), copies_only=True)
        if holds_scenes:
            self._searched = AmongScenes(self._searched)
            self._add_photographs()

    def _add_containments(self, is_scene: bool, holds_scenes: bool) -> None:
        describer, options = self._describer, self._options_for(self._options.wanted)
        if holds_scenes:
            self._contain(scene.InScenesReading.of(describer, options))
        if self.hits.has_copy or (is_scene and self._shape.on_first_page >= PAGE_OUTLINES):
            options = options.with_effort(LIGHT_EFFORT)
        self._contain(scene.InFiguresReading.of(describer, options), are_graphics=True)
        if not is_scene and len(self._outlines) > 1:
            self._contain(*scene.as_picture(describer, options), are_graphics=True)

    def _contain(self, *readings: Reading[Any], are_graphics: bool = False) -> list[Hit]:
        """A shape that is all of a graphic is a copy or is not, which only the whole figures can tell."""
        found = self._search(*readings)
        whole = [hit for hit in found if hit.fills_graphic and hit.match.score >= MIN_WHOLE_SCORE]
        self._verify(replace(hit, instances=()) for hit in whole)
        for hit in (hit for hit in found if not hit.fills_graphic):
            # A part says less than a whole that fits better, however stretched that is.
            rivals = [one for one in whole if one.match.score > hit.match.score and one.id in self._verified]
            if hit.match.score >= COPY_SCORE:
                self.hits.add("scene", [hit, *rivals])
            else:
                ceiling = max((self._verified[one.id].match.score for one in rivals), default=1)
                if are_graphics:
                    ceiling = min(
                        ceiling, NEAR_PART_SCORE + NEAR_PART_SHARE * (hit.match.score - NEAR_PART_SCORE)
                    )
                self.hits.add("scene", [hit.capped(ceiling - ROUNDING_ALLOWANCE)])
        return found
