"""Find the stored outlines and figures whose real size is near a query's, without reading the others."""

import math
from typing import NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from shapeseek.shapes.arrays import Floats, Indices
from shapeseek.shapes.lengths import NAMES, Unit, conversion
from shapeseek.store.index.segment_data import SegmentData
from shapeseek.store.index.segment_reader import SegmentReader

# Curves are flattened and aligned only this exactly, so a tolerance of 0 still admits a true copy.
MIN_TOLERANCE = 0.001

_Index = dict[str, tuple[Floats, Indices]]
"""For each unit's name, the rows' sizes in that unit in ascending order, and the rows in the same order."""
_outline_indexes: WeakKeyDictionary[SegmentData, _Index] = WeakKeyDictionary()
_figure_indexes: WeakKeyDictionary[SegmentData, _Index] = WeakKeyDictionary()


class SizeLimit(NamedTuple):
    """How far a hit's real size may be from the query's, as a share of it. Size is the root of area."""

    tolerance: float
    unit: Unit
    """The query's unit."""

    def admits(self, ratio: float | None) -> bool:
        """Say whether a hit of this size, over the query's, is within the limit."""
        return ratio is not None and abs(ratio - 1) <= max(self.tolerance, MIN_TOLERANCE)

    def outlines(self, reader: SegmentReader, area: float) -> Indices:
        """Return in ascending order the live outlines that are about as large as one of the query's."""
        data = reader.data
        if data not in _outline_indexes:
            _outline_indexes[data] = _index(data, data.placements[:, 2], data.images)
        rows = self._rows(_outline_indexes[data], area)
        return rows[reader.alive_images[data.images[rows]]]

    def figures(self, reader: SegmentReader, area: float) -> Indices:
        """Return in ascending order the live figures whose largest outline is about as large as this."""
        data = reader.data
        if data not in _figure_indexes:
            areas = np.maximum.reduceat(data.placements[data.figure_rows, 2], data.figure_starts[:-1])
            _figure_indexes[data] = _index(data, areas, data.figure_images)
        rows = self._rows(_figure_indexes[data], area)
        return rows[reader.alive_images[data.figure_images[rows]]]

    def _rows(self, index: _Index, area: float) -> Indices:
        found, tolerance = [np.empty(0, np.int32)], max(self.tolerance, MIN_TOLERANCE)
        for name, (sizes, rows) in index.items():
            if factor := conversion(self.unit.name, name):
                size = math.sqrt(area) * self.unit.size * factor
                first, end = sizes.searchsorted([size * (1 - tolerance), size * (1 + tolerance)])
                found.append(rows[first:end])
        return np.sort(np.concatenate(found))


def _index(data: SegmentData, areas: Floats, images: Indices) -> _Index:
    sizes, units = np.sqrt(areas) * data.unit_sizes[images], data.unit_names[images]
    order = np.argsort(sizes).astype(np.int32)
    by_unit = {NAMES[unit]: order[units[order] == unit] for unit in np.unique(units).tolist()}
    return {name: (sizes[rows], rows) for name, rows in by_unit.items()}
