"""What all rankings share: the candidates for one outline, and the form of a hit."""

import math
from abc import abstractmethod
from functools import partial
from typing import ClassVar

import numpy as np

from shapeseek.server.search.prefilter import Candidates, Rows, among, probe_cells
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, RankedRow, outline_hit
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.distances.alignment import Match
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot


class OutlineRanking(Reading[Outline]):
    """A reading of one outline. A subclass sets `breadth`, and defines `rank` and `explain`."""

    mode = "object"
    breadth: ClassVar[float]
    """A factor on the prefilter's usual number of candidates."""

    @property
    def widening(self) -> float:
        """A further factor. Cells ignore the alignment limits, so under those the hits lie deeper in them."""
        return self.options.effort / math.sqrt(self.options.limits.allowed_fraction)

    def all_rows(self, reader: SegmentReader) -> Rows:
        """Return the live outlines that are within the limits on area and size."""
        limit = self.options.size_limit
        rows = limit.outlines(reader, self.query.area) if limit else reader.rows(self.kind)
        if self.options.areas is None:
            return rows
        areas, (minimum, maximum) = reader.data.placements[rows, 2], self.options.areas
        return np.compress((minimum <= areas) & (areas <= maximum), rows)

    def retrieve(self, snapshot: Snapshot) -> Candidates:
        """Probe the nearest cells or, under a limit on area, scan."""
        # Cells know nothing of area, so the few rows of the right area could all lie in far ones.
        return self.scan(snapshot) if self.options.areas else self.probe(snapshot, self.options.k)

    def probe(self, snapshot: Snapshot, k: int, share: float = 1) -> Candidates:
        """Probe the wavelet and EOAC channels for a share of the candidates that k hits call for."""
        ours, breadth = (self.query.signature, self.query.eoac), share * (self.breadth * self.widening)
        probe = partial(probe_cells, snapshot, self.kind, lambda cells: cells.nearest_outline_cells(*ours), k)
        if not self.options.size_limit:
            return probe(breadth)
        # Rows of the right size are ranked as they are if few, and otherwise sought in that many more cells.
        sized = self.scan(snapshot)
        return among(probe(breadth * snapshot.sizes[self.kind] / sized.size), sized) if sized.size else sized

    @abstractmethod
    def explain(self, key: int, x: float, y: float, area: float) -> Match:
        """Return the match that a key stands for, given the stored outline's centre and area."""

    def hit(self, ranked: RankedRow) -> Hit:
        """Report the match with a stored outline."""
        match = self.explain(int(ranked.key), *ranked.reader.data.placements[ranked.row].tolist())
        return outline_hit(ranked.reader, ranked.row, match, self.query_outline)
