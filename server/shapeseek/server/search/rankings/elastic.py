"""The `elastic` ranking: two outlines' points are paired by dynamic time warping, which forgives stretching.

Points are described by height functions, after Wang, Bai, You, Liu and Latecki, "Shape matching and
classification using height functions" (2012).
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from shapeseek.errors.limits import MAX_OUTLINES
from shapeseek.server.search.prefilter import Candidates, Rows
from shapeseek.server.search.rankings.base import OutlineRanking
from shapeseek.server.search.results import RankedRow
from shapeseek.server.search.top_k import first_of_each
from shapeseek.shapes.arrays import Indices, Integers
from shapeseek.shapes.distances.alignment import Match
from shapeseek.shapes.distances.elastic_matching import (
    ElasticMatcher,
    Profiles,
    elastic_ceiling,
    explain_elastic,
)
from shapeseek.store.index.segment_reader import SegmentReader

# The coarse and the fine alignment see at least so many rows, and so many for each hit that is wanted.
COARSE_ROWS, COARSE_ROWS_A_HIT = 1500, 50
FINE_ROWS, FINE_ROWS_A_HIT = 250, 4
# In a large collection the hits lie deeper in the order of the margins, so this share of the rows goes on.
COARSE_SHARE = 0.1

Measure = Callable[[Profiles, Indices], Integers]


class ElasticRanking(OutlineRanking):
    """Ranks outlines by the elastic distance, after a cascade of two cheaper ones."""

    breadth = 3

    def prepare(self) -> None:
        """Compute the query's height functions."""
        self._profiles = Profiles.of(self.query)
        self._matcher = ElasticMatcher(self._profiles, 0, self.options.limits)
        self.ceiling = elastic_ceiling(self.options.max_distance, self.options.min_score)

    def prune(self, candidates: Candidates, k: int) -> Candidates:
        """Keep the best candidates by their margins, and the best of those by a coarse alignment."""
        if self.options.exact:
            return candidates
        # Margins know nothing of the alignment limits, so under those the hits lie deeper in their order.
        size = int(max(COARSE_ROWS, COARSE_ROWS_A_HIT * k) * self.widening)
        size = max(size, int(COARSE_SHARE * candidates.size))
        candidates = self._best(candidates, self._matcher.margin_differences, size, k)
        return self._best(candidates, self._matcher.coarse_keys, max(FINE_ROWS, FINE_ROWS_A_HIT * k), k)

    def _best(self, candidates: Candidates, measure: Measure, size: int, k: int) -> Candidates:
        """Keep the best `size` rows, or more where a few images own so many that k hits could not be made."""
        if size < candidates.size:
            values = candidates.measure(lambda reader, rows: measure(profiles_in(reader), rows))
            owners = candidates.measure(self._owners)
        while size < candidates.size:
            kept = np.argpartition(values, size)[:size]
            if len(set(owners[kept].tolist())) >= min(size // 2, 2 * k):
                return Candidates(candidates.take(kept), replace(candidates.counts, pruned=1))
            size *= 2
        return candidates

    def _owners(self, reader: SegmentReader, rows: Rows) -> Integers:
        """Return a number for each row, which is equal for the rows that compete for one hit."""
        keys = reader.data.keys[reader.data.images[rows]]
        return keys * MAX_OUTLINES + reader.data.outlines[rows] if self.options.each_outline else keys

    def rank(self, candidates: Candidates, k: int) -> list[RankedRow]:
        """Return the k best whatever the range, since a scan to prove a range complete would be too slow."""
        best = []
        for reader, rows in candidates.rows.items():
            keys = self._matcher.keys(profiles_in(reader), rows)
            images, numbers = reader.data.images[rows], reader.data.outlines[rows]
            for at in first_of_each(np.lexsort((numbers, images, keys)), self._owners(reader, rows), k):
                image_id = reader.data.image_id(images.item(at))
                best.append(RankedRow(keys.item(at), image_id, numbers.item(at), reader, rows.item(at)))
        return sorted(best)[:k]

    def explain(self, key: int, x: float, y: float, area: float) -> Match:
        """Return the match, whose score follows from the elastic distance alone."""
        return explain_elastic(self.query, key, x, y, area)


def profiles_in(reader: SegmentReader) -> Profiles:
    """Return what the elastic distance reads of a segment's outlines."""
    return Profiles(reader.data.profiles, reader.data.angles)
