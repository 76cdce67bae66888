"""The default search: several readings propose hits cheaply, and verification decides among them.

The cheapest readings that suit the query come first. The others are tried only if those find no copy.
"""

import math
import time
from dataclasses import replace
from functools import cached_property, reduce
from operator import add
from typing import Any

from shapeseek.images.clutter import PAGE_OUTLINES
from shapeseek.server.search.containment.scene_filter import AmongScenes, has_scenes
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.figure_search import FigureSearch
from shapeseek.server.search.modes import edges, scene
from shapeseek.server.search.modes.figure import FigureReading
from shapeseek.server.search.photographs import may_be_photograph
from shapeseek.server.search.query import Options
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.shapes.distances.alignment import COPY_SCORE, ROUNDING_ALLOWANCE
from shapeseek.shapes.verification.scoring import MAX_LIKENESS
from shapeseek.store.index.snapshot import Searchable

# For a page, or once there is a copy, containments among graphics get this share of the effort.
LIGHT_EFFORT = 0.15
# A figure that fits all of a graphic this well is verified as a copy.
MIN_WHOLE_SCORE = 0.7
# A cluttered picture with this many outlines is searched as a figure only if one of its first few hits is
# this alike.
CLUTTER_OUTLINES, CLUTTER_HITS, MIN_LIKENESS = 8, 3, 0.5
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


class _Search(FigureSearch):
    """Adds the steps for photographs and for containment, and chooses among all of them."""

    is_truncated = False

    def run(self) -> None:
        options, query = self._options, self._describer.query
        # A limit on distance or on size is one on whole figures, and a drawing is never exact enough.
        may_contain = math.isinf(options.max_distance) and not options.size_limit and query.strokes is None
        is_scene = may_contain and self._describer.has_scene()
        holds_scenes = may_contain and any(self._searched.gather(has_scenes))
        if is_scene and self._finds_mark():
            self._add_copies_of_scene(holds_scenes)
            return
        is_figure = bool(self._shape.filled) and not (is_scene and self._is_only_clutter())
        if is_figure:
            self._add_figures()
        self._add_photographs()
        if holds_scenes and self._shape.filled:
            self._contain(scene.InScenesReading.of(self._describer, self._options_for(options.wanted)))
        if may_contain and is_figure:
            self._add_graphic_containments(is_scene)

    def _is_only_clutter(self) -> bool:
        """Say whether a cluttered picture has many outlines that are like no stored figure."""
        if not self._describer.clutter or self._shape.on_first_page < CLUTTER_OUTLINES:
            return False
        self._verify(self._search(FigureReading(self._outlines, self._options_for(CLUTTER_HITS))))
        return not any(hit.match.score >= MIN_LIKENESS for hit in self._verified.values())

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

    def _add_graphic_containments(self, is_scene: bool) -> None:
        describer, options = self._describer, self._options_for(self._options.wanted)
        if self.hits.has_copy or (is_scene and self._shape.on_first_page >= PAGE_OUTLINES):
            options = options.with_effort(LIGHT_EFFORT)
        self._contain(scene.InFiguresReading.of(describer, options), near_share=NEAR_PART_SHARE)
        if not is_scene and len(self._outlines) > 1:
            # Rings, bars and arrows nearly fit in any line icon, and would hide its twin in another style.
            share = 0 if self._shape.traced_figure().is_line_icon else NEAR_PART_SHARE
            self._contain(*scene.as_picture(describer, options), near_share=share)

    def _contain(self, *readings: Reading[Any], near_share: float = 1) -> list[Hit]:
        """A shape that is all of a graphic is a copy or is not, which only the whole figures can tell."""
        found = self._search(*readings)
        whole = [hit for hit in found if hit.fills_graphic and hit.match.score >= MIN_WHOLE_SCORE]
        self._verify(replace(hit, instances=()) for hit in whole)
        for hit in (hit for hit in found if not hit.fills_graphic):
            # A part says less than a whole that fits better, however stretched that is.
            rivals = [one for one in whole if one.match.score > hit.match.score and one.id in self._verified]
            if hit.match.score >= COPY_SCORE:
                self.hits.add("scene", [hit, *rivals])
            elif near_share:
                ceiling = max((self._verified[one.id].match.score for one in rivals), default=1)
                kept = NEAR_PART_SCORE + near_share * (hit.match.score - NEAR_PART_SCORE)
                self.hits.add("scene", [hit.capped(min(ceiling - ROUNDING_ALLOWANCE, kept))])
        return found
