"""`sketch` mode: the lines of a drawing or of any figure, against every stored figure's orientation grid."""

from dataclasses import replace

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.modes.figure import figure_hit
from shapeseek.server.search.prefilter import Candidates, Rows, probe_cells
from shapeseek.server.search.query import Options
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, RankedRow
from shapeseek.server.search.top_k import top_k_of_fits
from shapeseek.shapes.arrays import Floats, Indices, Vectors
from shapeseek.shapes.descriptors.orientation_grid import Grids
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances.alignment import Match
from shapeseek.shapes.distances.grid_matching import GridMatcher
from shapeseek.shapes.verification.scoring import grid_scores
from shapeseek.shapes.verification.sketch_alignment import place_sketch
from shapeseek.store.index.segment_data import RowKind
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

# A factor on the prefilter's usual number of candidates.
BREADTH = 2
# The whole grids of this many figures are compared, and of this many more for each hit that is wanted.
SHORTLIST, SHORTLIST_A_HIT = 110, 3
# This many embeddings take a few milliseconds to scan.
SCANS_AT_ONCE = 32_768


def describe(describer: Describer, options: Options) -> list["SketchReading"]:
    """Read strokes, or the figure on the query's first page, as lines."""
    return [SketchReading(describer.sketch(), options)]


class SketchReading(Reading[Sketch]):
    """Ranks stored figures by the distance between orientation grids, whose cells may move a little."""

    mode, kind = "sketch", RowKind.FIGURE

    def prepare(self) -> None:
        """Make the sketch's views."""
        self._matcher = GridMatcher(self.query, self.options.limits)

    def retrieve(self, snapshot: Snapshot) -> Candidates:
        """Probe the grid channel's cells that are nearest to any view."""
        views, breadth = self._matcher.views, BREADTH * self.options.effort
        return probe_cells(
            snapshot, self.kind, lambda cells: [cells.nearest_grid_cells(*views())], self.options.k, breadth
        )

    def prune(self, candidates: Candidates, k: int) -> Candidates:
        """Keep the figures with the nearest embeddings, or more where a few images own too many of them."""
        size = round(SHORTLIST * self.options.effort) + SHORTLIST_A_HIT * k
        if self.options.exact or size >= candidates.size:
            return candidates
        estimates = candidates.measure(self._estimates)
        while size < candidates.size:
            kept = candidates.take(np.argpartition(estimates, size)[:size])
            if sum(len(set(reader.data.figure_images[rows].tolist())) for reader, rows in kept.items()) >= k:
                return Candidates(kept, replace(candidates.counts, pruned=1))
            size *= 2
        return candidates

    def _estimates(self, reader: SegmentReader, rows: Rows) -> Vectors:
        found, embeddings = [], reader.data.grid_embeddings
        for start in range(0, len(rows), SCANS_AT_ONCE):
            checkpoint()
            found.append(self._matcher.coarse_distances(embeddings, rows[start : start + SCANS_AT_ONCE]))
        return np.concatenate(found)

    def rank(self, candidates: Candidates, k: int) -> list[RankedRow]:
        """Compare the whole grids, and return the k nearest images."""
        return top_k_of_fits(self.options, candidates, k, self._fit)

    def _fit(self, reader: SegmentReader, rows: Rows) -> tuple[Floats, Floats, Indices]:
        distances, views = self._matcher.distances(_grids_in(reader), rows)
        return distances, np.column_stack([grid_scores(distances), views]), reader.data.figure_images[rows]

    def hit(self, ranked: RankedRow) -> Hit:
        """Align the sketch with the figure, from the view that fitted."""
        score, view = ranked.fit.tolist()
        laid = place_sketch(self.query, _grids_in(ranked.reader), ranked.row, int(view), self.options.limits)
        hit = figure_hit(ranked.reader, ranked.row, Match(ranked.key, 0, score, *laid[:4]))
        return replace(hit, query_covered=laid.query_covered, covered=laid.covered)


def _grids_in(reader: SegmentReader) -> Grids:
    data = reader.data
    return Grids(data.grids, data.grid_embeddings, data.grid_guides, data.grid_frames)
