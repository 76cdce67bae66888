"""`figure` mode: all the outlines of a query, and their arrangement, against every stored figure."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.prefilter import SHORTLIST_ROWS_A_HIT, Candidates, Rows, coarse_scan
from shapeseek.server.search.query import Options
from shapeseek.server.search.rankings.elastic import profiles_in
from shapeseek.server.search.rankings.median import MedianRanking
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, RankedRow, outline_hit
from shapeseek.server.search.top_k import top_k_of_fits
from shapeseek.shapes.arrays import Floats, Indices, Vectors
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.descriptors.figures import figure_of
from shapeseek.shapes.distances.alignment import Match
from shapeseek.shapes.distances.elastic_matching import ElasticMatcher, Profiles, elastic_scores
from shapeseek.shapes.distances.figure_estimates import FigureProbe, estimate_scores
from shapeseek.shapes.distances.figure_matching import ANCHORS, SCORE, figure_distances, match_figures
from shapeseek.shapes.distances.sort_keys import distances_of
from shapeseek.shapes.distances.top_k import KEY, ROW
from shapeseek.store.index.segment_data import SegmentData
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

# At least this many figures are matched in full, and at most so many times the root of all, and that share.
MIN_SHORTLIST, SHORTLIST_PER_ROOT, SHORTLIST_SHARE = 160, 10, 0.1
# Between those, a figure is matched if its estimate reaches this share of the k-th score among the first few.
# The share falls as this power of the effort.
ESTIMATE_MARGIN, EFFORT_POWER = 0.97, 0.2
# Where a minimum score is the only bound, an estimate need reach only this share of it.
CLOSE_MARGIN = 0.8
# Of those, k and this many come from the heaviest outline alone, and never more, since it may be a very
# common one. They only add to the others, so a share of `object` mode's candidates is enough.
NEAREST_OUTLINES = 15
NEAREST_BREADTH = 0.15
# This many stored outlines take a few milliseconds to match.
OUTLINES_AT_ONCE = 2000
# Under the `elastic` ranking, this share of a score is the heaviest outline's elastic score.
ELASTIC_SHARE = 0.5


def describe(describer: Describer, options: Options) -> list["FigureReading"]:
    """Read the outlines of the query's first page as one figure."""
    return [FigureReading(list(describer.shape().traced_figure().outlines.values()), options)]


class FigureRows(Reading[Sequence[Outline]]):
    """A reading whose rows are figures: there is one for each page of an image that has outlines."""

    mode = "figure"

    def all_rows(self, reader: SegmentReader) -> Rows:
        """Return the live figures that are within any limit on size, as an (n,) int64 array."""
        if limit := self.options.size_limit:
            return limit.figures(reader, max(outline.area for outline in self.query)).astype(np.int64)
        return np.flatnonzero(reader.alive_images.take(reader.data.figure_images))

    def hit(self, ranked: RankedRow) -> Hit:
        """Report the match of the whole figure."""
        score, residual, mirrored, rotation, scale, x, y, _ = ranked.fit.tolist()
        match = Match(ranked.key, residual, score, bool(mirrored), math.degrees(rotation), scale, (x, y))
        return figure_hit(ranked.reader, ranked.row, match)


def figure_hit(reader: SegmentReader, figure: int, match: Match) -> Hit:
    """Return the hit for a match with a whole stored figure, which names its first outline."""
    data = reader.data
    rows = data.figure_rows[data.figure_starts[figure] : data.figure_starts[figure + 1]]
    hit = outline_hit(reader, rows.item(data.outlines[rows].argmin()), match)
    return replace(hit, part=None) if hit.part and (data.parts[rows] != hit.part).any() else hit


class FigureReading(FigureRows):
    """Ranks stored figures by how well their outlines pair off with the query's under one similarity map."""

    def prepare(self) -> None:
        """Weigh the query's outlines, and find the heaviest."""
        self._figure, self._limits = figure_of(self.query), self.options.limits
        self._heaviest = self.query[self._figure.rows.item(0)]
        if self.options.ranking == "elastic":
            self._elastic = ElasticMatcher(Profiles.of(self._heaviest), 0, self._limits)

    def retrieve(self, snapshot: Snapshot) -> Candidates:
        """Shortlist figures by their estimated scores, and by the heaviest outline alone."""
        everything = self.scan(snapshot)
        longest = min(SHORTLIST_PER_ROOT * math.sqrt(everything.size), SHORTLIST_SHARE * everything.size)
        shortlist = round(self._widened(max(longest, MIN_SHORTLIST)))
        return coarse_scan(everything, partial(self._coarse_scores, snapshot), shortlist, self.options)

    def _widened(self, count: float) -> float:
        """Estimates ignore the alignment limits, so under those the hits lie deeper in their order."""
        return count / math.sqrt(self._limits.allowed_fraction)

    def _coarse_scores(self, snapshot: Snapshot, everything: Candidates) -> Vectors:
        """Estimate each figure's score. Those that are plainly short of the k-th hit's are ruled out."""
        probe, by_reader = FigureProbe.of(self._figure), {}
        for reader in everything.rows:
            checkpoint()
            by_reader[reader] = estimate_scores(probe, reader.data.blocks)
        for _, reader, row in self._nearest_outlines(snapshot):
            if reader in by_reader:
                by_reader[reader][_figure_at(reader.data, row)] = np.inf
        scores: Vectors = everything.measure(lambda reader, figures: by_reader[reader].take(figures))
        scores[scores < self._lowest_estimate(everything, scores)] = -np.inf
        return scores

    def _lowest_estimate(self, everything: Candidates, scores: Vectors) -> float:
        """Match the first few figures in full, and return the estimate below which no other will be a hit."""
        wanted, effort = self.options.wanted, self.options.effort
        count = round(effort * self._widened(MIN_SHORTLIST)) + SHORTLIST_ROWS_A_HIT * wanted
        if SHORTLIST_SHARE * everything.size <= 2 * count:
            return -math.inf
        surest = np.argpartition(scores, -count)[-count:]
        first = surest[np.argsort(-scores[surest])[: SHORTLIST_ROWS_A_HIT * wanted + NEAREST_OUTLINES]]
        matched = Candidates(everything.take(first), everything.counts).measure(self._matches)
        bound = np.sort(matched[:, SCORE])[-wanted] * ESTIMATE_MARGIN / effort**EFFORT_POWER
        return float(min(bound, scores[surest].min()))

    def _nearest_outlines(self, snapshot: Snapshot) -> list[tuple[int, SegmentReader, int]]:
        """Return the key, segment and row of the stored outlines that are nearest to the heaviest one."""
        count = self.options.k + NEAREST_OUTLINES
        median = MedianRanking(
            self._heaviest, Options(limits=self._limits, size_limit=self.options.size_limit)
        )
        candidates = median.probe(snapshot, count, NEAREST_BREADTH)
        found = [
            (entry[KEY], reader, entry[ROW])
            for reader, rows in candidates.rows.items()
            for entry in median.heap(
                candidates.counts.exact, reader, rows, count, int(median.ceiling)
            ).tolist()
        ]
        return sorted(found, key=lambda entry: entry[0])[:count]

    def rank(self, candidates: Candidates, k: int) -> list[RankedRow]:
        """Match each figure in full, and return the k nearest images."""
        return top_k_of_fits(self.options, candidates, k, self._fit)

    def _matches(self, reader: SegmentReader, figures: Rows) -> Floats:
        stored, limits, chunks = (
            reader.data.figures,
            (self._limits.mirror, math.radians(self._limits.effective_max_rotation)),
            [],
        )
        numbers = (stored.starts[figures + 1] - stored.starts[figures]).cumsum() // OUTLINES_AT_ONCE
        for chunk in np.split(figures, np.flatnonzero(np.diff(numbers)) + 1):
            checkpoint()
            chunks.append(match_figures(self._figure, 0, stored, chunk, *limits))
        return np.concatenate(chunks)

    def _fit(self, reader: SegmentReader, figures: Rows) -> tuple[Floats, Floats, Indices]:
        fits = self._matches(reader, figures)
        if self.options.ranking == "elastic":
            elastic = self._elastic_scores(reader, figures)
            fits[:, SCORE] = (1 - ELASTIC_SHARE) * fits[:, SCORE] + ELASTIC_SHARE * elastic
        return figure_distances(fits[:, SCORE]), fits, reader.data.figure_images[figures]

    def _elastic_scores(self, reader: SegmentReader, figures: Rows) -> Floats:
        """Return, for each figure, the best elastic score among its heaviest outlines."""
        starts = reader.data.figure_starts
        places = np.minimum(starts[figures, None] + np.arange(ANCHORS), starts[figures + 1, None] - 1)
        rows, repeats = np.unique(reader.data.figure_rows[places], return_inverse=True)
        keys = self._elastic.keys(profiles_in(reader), rows)
        return np.asarray(elastic_scores(distances_of(keys))[repeats].max(axis=1))


class CloseFigureReading(FigureReading):
    """Proposes the figures that are likely to reach a minimum score. A short list calls for no scan."""

    scans_if_short = False

    def _lowest_estimate(self, everything: Candidates, scores: Vectors) -> float:
        return float(self.options.min_score * CLOSE_MARGIN / self.options.effort**EFFORT_POWER)


def _figure_at(data: SegmentData, row: int) -> int:
    """Return the figure of an outline's image and page."""
    figure = int(data.figure_images.searchsorted(data.images[row]))
    while data.outline_pages[data.figure_rows[data.figure_starts[figure]]] != data.outline_pages[row]:
        figure += 1
    return figure
