"""The default search: several readings propose hits cheaply, and verification decides among them.

The cheapest readings that suit the query come first. The others are tried only if those find no copy.
"""

import math
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import reduce
from operator import add
from typing import Any

from shapeseek.errors.limits import MAX_HITS
from shapeseek.server.search import pipeline
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.modes import edges
from shapeseek.server.search.modes.figure import FigureReading
from shapeseek.server.search.modes.sketch import SketchReading
from shapeseek.server.search.photographs import may_be_photograph
from shapeseek.server.search.polar import PolarReading, WhitenedPolarReading
from shapeseek.server.search.query import Options
from shapeseek.server.search.rankings.elastic import ElasticRanking
from shapeseek.server.search.rankings.median import MedianRanking
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.stored_figures import load_figures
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


class VerifiedSearch:
    """One search by a picture, strokes or a stored image, ordered by the verified score."""

    def __init__(self, describer: Describer, options: Options) -> None:
        self._describer, self._options = describer, options
        self._shape = describer.shape()
        self._query = self._shape.traced_figure() if self._shape.filled else None

    def __call__(self, searched: Searchable) -> SearchResult:
        """Search one snapshot of a collection."""
        if not self._query:
            return pipeline.search(edges.describe(self._describer, self._options), searched)
        started, options = time.perf_counter(), self._options
        self._searched, self._results, self._hits = searched, list[SearchResult](), dict[str, Hit]()
        self._outlines = [self._query.outlines[number] for number in self._query.readings[0]]
        k = min(options.wanted, FIRST_RANGE_HITS) if options.is_range else options.k
        found = self._verify(self._propose_first(k + SPARE_HITS))
        if math.isinf(options.max_distance) and not self._has_copy():
            self._propose_further()
        while options.is_range and found and k < options.wanted and len(self._in_range()) < options.wanted:
            found = self._verify(self._propose_first((k := 2 * k) + SPARE_HITS))
        photographs = self._add_photographs()
        hits = self._in_range()
        retrieve_seconds = sum(one.retrieve_seconds for one in self._results)
        counts = reduce(add, (one.candidates for one in self._results))
        return SearchResult(
            "edges" if hits and hits[0].id in photographs else self._results[0].mode,
            hits[: options.k],
            options.is_range and len(hits) > options.k,
            replace(counts, stored=self._results[0].candidates.stored),
            retrieve_seconds,
            time.perf_counter() - started - retrieve_seconds,
        )

    def _options_for(self, k: int) -> Options:
        return replace(self._options, k=min(k, MAX_HITS), ranking="median", min_score=0, is_range=False)

    def _search(self, *readings: Reading[Any]) -> list[Hit]:
        self._results.append(pipeline.search(readings, self._searched))
        return self._results[-1].hits

    def _each_reading(self, ranking: type[Reading[Any]], k: int) -> list[Hit]:
        """A thin line is searched both as it is drawn and as the area that it encloses."""
        assert self._query
        numbers = [numbers[0] for numbers in self._query.readings]
        return self._search(
            *(ranking(self._query.outlines[one], self._options_for(k), one) for one in numbers)
        )

    def _propose_first(self, k: int) -> Iterator[Hit]:
        lengths, is_ranged = (
            [one.perimeter for one in self._outlines],
            math.isfinite(self._options.max_distance),
        )
        if len(lengths) == 1:
            yield from self._each_reading(MedianRanking, k if is_ranged else k // 2)
        if len(lengths) > 1 or not is_ranged:  # Only one reading's distance is the hits' own.
            is_main = len(lengths) > 1
            yield from self._search(
                FigureReading(self._outlines, self._options_for(k if is_main else SPARE_HITS))
            )
        if max(lengths) >= SILHOUETTE_SHARE * sum(lengths) and not is_ranged:
            yield from self._each_reading(ElasticRanking, k + k // 4)
            yield from self._search(WhitenedPolarReading(self._outlines, self._options_for(FURTHER_HITS)))

    def _propose_further(self) -> None:
        for reading in (PolarReading, WhitenedPolarReading):
            self._verify(self._search(reading(self._outlines, self._options_for(FURTHER_HITS))))
        if self._query and not (self._has_copy() or self._options.size_limit):
            options = self._options_for(self._options.k + FURTHER_HITS // 2)
            self._verify(self._search(SketchReading(self._query.sketch, options)))
        if self._has_copy() or not any(one.difference_box for one in self._hits.values()):
            return
        options = replace(self._options_for(CROWD_HITS), min_score=CROWD_SCORE)
        crowd = [
            hit for hit in self._search(FigureReading(self._outlines, options)) if hit.id not in self._hits
        ]
        for start in range(0, len(crowd), HITS_AT_ONCE):
            if self._verify(crowd[start : start + HITS_AT_ONCE], copies_only=True) and self._has_copy():
                return

    def _verify(self, proposed: Iterable[Hit], copies_only: bool = False) -> bool:
        """Verify the hits that are new, and say whether any is within the range."""
        assert self._query and self._describer.catalog
        new: dict[str, Hit] = {}
        for hit in proposed:
            if hit.id not in self._hits:
                new.setdefault(hit.id, hit)
        is_one_cell = len({outline.label for outline in self._outlines}) == 1
        hits, found = list(new.values()), False
        for start in range(0, len(hits), HITS_AT_ONCE):
            some = hits[start : start + HITS_AT_ONCE]
            wanted = {hit.id: (hit.page, hit.label if is_one_cell else None, hit.part) for hit in some}
            figures = load_figures(self._describer.catalog(), self._describer.collection, wanted)
            verdicts = verify(self._query, list(figures.values()), self._options.limits, copies_only)
            for (image_id, figure), verdict in zip(figures.items(), verdicts, strict=True):
                if not copies_only or verdict.match.score >= COPY_SCORE:
                    outline = figure.outlines[verdict.outline]
                    about = {name: getattr(outline, name) for name in ("hole", "label", "centre", "area")}
                    self._hits[image_id] = replace(new[image_id], **verdict._asdict(), **about)
                    found |= self._is_in_range(self._hits[image_id])
        return found

    def _has_copy(self) -> bool:
        own = self._describer.own_id
        return any(hit.match.score >= COPY_SCORE and hit.id != own for hit in self._hits.values())

    def _add_photographs(self) -> set[str]:
        """A picture that could be outlined may still be a photograph. Return the hits that its edges win."""
        is_photograph, figure = may_be_photograph(self._describer, self._shape), self._shape.figure
        if not (is_photograph or (figure and figure.is_framed and not self._has_copy())):
            return set()
        found = pipeline.search(edges.describe(self._describer, self._options), self._searched).hits
        if not is_photograph:
            # A preview is too coarse to prove that a graphic is a copy, but it finds one without its frame.
            likely = (hit for hit in found if hit.match.score >= COPY_SCORE)
            found = [
                replace(hit, match=replace(hit.match, score=MAX_LIKENESS * hit.match.score)) for hit in likely
            ]
        # A copy by its outlines stays so, since those give the more exact alignment.
        better = {
            hit.id: hit
            for hit in found
            if hit.id not in self._hits or self._hits[hit.id].match.score < min(hit.match.score, COPY_SCORE)
            if not (is_photograph and self._differs_in_detail(hit.id))
        }
        self._hits |= better
        return set(better)

    def _differs_in_detail(self, image_id: str) -> bool:
        """Clean outlines show a small difference that a preview is too coarse for."""
        hit = self._hits.get(image_id)
        return bool(hit and hit.difference_box and max(hit.covered or 0, hit.query_covered or 0) == 1)

    def _is_in_range(self, hit: Hit) -> bool:
        options, match = self._options, hit.match
        is_near = match.distance <= options.max_distance + ROUNDING_ALLOWANCE
        return is_near and match.score >= options.min_score - ROUNDING_ALLOWANCE

    def _in_range(self) -> list[Hit]:
        return sorted(
            filter(self._is_in_range, self._hits.values()), key=lambda hit: (-hit.match.score, hit.id)
        )
