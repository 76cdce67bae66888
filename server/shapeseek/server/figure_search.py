"""`figure` mode: all the outlines of a query, and their arrangement, against every stored figure."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.modes import Hit, ObjectMode, Options, outline_hit
from shapeseek.server.prefilter import propose
from shapeseek.server.shares import Found
from shapeseek.server.shortlists import search_by
from shapeseek.shapes.arrangement import ANCHORS, SCORE, match_figures
from shapeseek.shapes.arrays import Floats, Indices, Integers, Vectors
from shapeseek.shapes.description import Outline
from shapeseek.shapes.digests import digests_of, promises
from shapeseek.shapes.figures import figure_of
from shapeseek.shapes.leaders import KEY, ROW
from shapeseek.shapes.matching import SCORE_SCALE, ElasticMatcher, Match, Profiles, elastic_scores
from shapeseek.shapes.order import distances_of
from shapeseek.store.batch import Batch
from shapeseek.store.parts import Part
from shapeseek.store.snapshot import Searchable, Snapshot

# Figures that are matched in full.
SHORTLIST = 160
# Of those, this many more than the hits come from the heaviest outline alone, and never more: it may be
# a very common one. They only add to the digests', so a share of `object` mode's candidates is enough.
NEAREST_OUTLINES = 15
NEAREST_BREADTH = 0.15
# Stored outlines that take a few milliseconds to match.
OUTLINES_AT_ONCE = 2000
# Under `elastic`, the share of a score that is the heaviest outline's elastic one.
ELASTIC_SHARE = 0.5
# A figure with no outline in place scores this, so that its distance is finite.
LEAST_SCORE = 1e-9


def search_figure(searched: Searchable, outlines: Sequence[Outline], options: Options) -> Found:
    """`outlines` are an image's, in its own order. Only the first page's are read."""
    return search_by(partial(_FigureMeasure, outlines, options), searched, options)


class _FigureMeasure:
    def __init__(self, outlines: Sequence[Outline], options: Options, snapshot: Snapshot) -> None:
        self._snapshot, self._query, self._turns = snapshot, figure_of(outlines), options.turns
        self._heaviest = outlines[self._query.rows.item(0)]
        self._elastic = (
            ElasticMatcher(Profiles.of(self._heaviest), 0, options.turns)
            if options.ranking.is_elastic
            else None
        )
        self._nearest_count = options.k + NEAREST_OUTLINES
        # Digests ignore the limits on turns, so the hits lie deeper among them.
        self.shortlist = round(SHORTLIST / math.sqrt(options.turns.share))

    def live(self, part: Part) -> Integers:
        return np.flatnonzero(part.alive_images.take(part.batch.figure_images))

    def images(self, part: Part) -> Indices:
        return part.batch.figure_images

    def promises(self, live: dict[Part, Integers]) -> Vectors:
        ours, found = digests_of(self._query), {}
        for part in live:
            checkpoint()
            stored, digests = part.batch.figures, part.batch.figure_digests
            found[part] = promises(ours, self._query.shares, digests, stored.shares, stored.starts)
        for part, row in self._nearest_outlines():
            found[part][_figure_at(part.batch, row)] = np.inf
        return np.concatenate([found[part][entries] for part, entries in live.items()])

    def _nearest_outlines(self) -> list[tuple[Part, int]]:
        """The rows that `object` mode finds for the heaviest outline, which digests see only coarsely."""
        count, turns = self._nearest_count, self._turns
        mode = ObjectMode(self._heaviest, Options(mirror=turns.mirror, max_rotation=turns.max_rotation))
        candidates = propose(
            self._snapshot, mode.kind, mode.nearest_cells, count, NEAREST_BREADTH * mode.breadth
        )
        leaders = [
            (leader[KEY], part, leader[ROW])
            for part, rows in zip(self._snapshot.parts, candidates.rows, strict=True)
            for leader in mode.best(part, rows, count, mode.ceiling, not candidates.exact).tolist()
        ]
        return [(part, row) for _, part, row in sorted(leaders, key=lambda leader: leader[0])[:count]]

    def results(self, part: Part, entries: Integers) -> Iterator[Floats]:
        stored, reach = part.batch.figures, math.radians(self._turns.reach)
        chunks = (stored.starts[entries + 1] - stored.starts[entries]).cumsum() // OUTLINES_AT_ONCE
        for chunk in np.split(entries, np.flatnonzero(np.diff(chunks)) + 1):
            results = match_figures(self._query, 0, stored, chunk, self._turns.mirror, reach)
            if self._elastic:
                stretched = _elastic_likeness(self._elastic, part.batch, chunk)
                results[:, SCORE] = (1 - ELASTIC_SHARE) * results[:, SCORE] + ELASTIC_SHARE * stretched
            yield results

    def distances(self, results: Floats) -> Floats:
        return SCORE_SCALE * np.log(1 / np.maximum(results[..., SCORE], LEAST_SCORE))

    def hit(self, part: Part, entry: int, result: Floats) -> Hit:
        batch, figures = part.batch, part.batch.figures
        rows = figures.rows[figures.starts[entry] : figures.starts[entry + 1]]
        row = rows.item(batch.outlines[rows].argmin())
        score, residual, mirrored, rotation, scale, shift_x, shift_y, _ = result.tolist()
        distance = float(self.distances(result))
        match = Match(
            distance, residual, score, bool(mirrored), math.degrees(rotation), scale, (shift_x, shift_y)
        )
        return outline_hit(batch, row, match)


def _elastic_likeness(matcher: ElasticMatcher, batch: Batch, figures: Integers) -> Floats:
    """For each figure, the best elastic score among its heaviest outlines."""
    places = np.minimum(
        batch.figure_starts[figures, None] + np.arange(ANCHORS), batch.figure_starts[figures + 1, None] - 1
    )
    rows, repeats = np.unique(batch.figure_rows[places], return_inverse=True)
    keys = matcher.keys(Profiles(batch.profiles, batch.angles), rows)
    return np.asarray(elastic_scores(distances_of(keys))[repeats].max(axis=1))


def _figure_at(batch: Batch, row: int) -> int:
    """The figure of an outline's image and page."""
    figure = int(batch.figure_images.searchsorted(batch.images[row]))
    while batch.outline_pages[batch.figure_rows[batch.figure_starts[figure]]] != batch.outline_pages[row]:
        figure += 1
    return figure
