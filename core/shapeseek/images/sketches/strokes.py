"""Check pen strokes, and make each of them count."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_POLYGON_POINTS, refuse_above
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.descriptors.outline import MAX_COORDINATE, checked_points

# A stroke that fits a circle of this share of the drawing's extent is a dot, and becomes that circle.
DOT_RADIUS = 0.02
_CIRCLE = np.exp(1j * np.linspace(0, 2 * np.pi, 9))[:, None].view(np.float64)


def checked_strokes(strokes: Sequence[ArrayLike]) -> list[Points]:
    """Return the strokes that have any points, as (n, 2) float64 arrays, or raise an error."""
    lines = [points for stroke in strokes if len(points := checked_points(stroke, "stroke"))]
    refuse_above(sum(map(len, lines)), MAX_POLYGON_POINTS, "points in strokes")
    if lines:
        cloud, starts = np.concatenate(lines), np.cumsum([0, *map(len, lines[:-1])])
        lows, highs = np.minimum.reduceat(cloud, starts), np.maximum.reduceat(cloud, starts)
        radius = DOT_RADIUS * (highs.max(axis=0) - lows.min(axis=0)).max()
        if radius > 1 / MAX_COORDINATE:
            for dot in np.flatnonzero((highs - lows).max(axis=1) < 2 * radius):
                lines[dot] = (lows[dot] + highs[dot]) / 2 + radius * _CIRCLE
            return lines
    raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the strokes have no length, and no area.")
