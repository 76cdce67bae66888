"""A query as a sketch: its lines, read as they are drawn and as a thick pen would draw them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np

from shapeseek.shapes.arrays import Floats, Points, SignedBytes, Vectors
from shapeseek.shapes.descriptors.centre_lines import LEFT, RIGHT, inked, lines_of_paths
from shapeseek.shapes.descriptors.edge_points import TANGENT_X, WEIGHT, X
from shapeseek.shapes.descriptors.orientation_grid import guide_of

# Up to this share of a drawing's extent, a line's width is a pen's, and the line only stands for a shape.
PEN_WIDTH = 0.035
# The thick pen's radius is this over the lines' length, so that it inks about as much as a filled icon has.
INK, MAX_PEN_RADIUS = 0.24, 0.1
PEN_PIXELS = 80
# A side with less exposure than the first is hidden, and one with more than the second is open.
HIDDEN, OPEN = 0.02, 0.2
# Up to this share of an outline may be hidden in its own bays, or open on both sides where it overshoots.
OUTLINE_SLACK = 0.15


@dataclass(frozen=True, eq=False)
class Sketch:
    """Line points as a (7, n) float32 array, and the (3,) x, y and length of their box in the query."""

    points: Vectors
    box: Floats
    path_count: int
    is_pen: bool
    """Whether the lines are strokes, or so thin that they only stand for a shape."""

    @classmethod
    def of(cls, paths: Sequence[Points], are_outlines: bool, is_pen: bool = True) -> Self:
        """Read strokes, or the outlines of an area, each of (n, 2) points. Not all points may be equal."""
        starts = np.cumsum([0, *map(len, paths)], dtype=np.int64)
        return cls(
            *lines_of_paths(np.concatenate(paths, dtype=np.float64), starts, are_outlines), len(paths), is_pen
        )

    @property
    def length(self) -> float:
        """The length of all lines, in the query's units."""
        return float(self.points[WEIGHT].sum() * self.box[2])

    @property
    def is_outline(self) -> bool:
        """Whether the lines only go round a shape, with none inside it. A lone line may leave it open."""
        exposures, weights = self.points[LEFT:], self.points[WEIGHT]
        hidden, loose = weights @ (exposures.max(axis=0) < HIDDEN), weights @ (exposures.min(axis=0) > OPEN)
        return bool(max(hidden, loose * (self.path_count > 1)) <= OUTLINE_SLACK * weights.sum())

    @cached_property
    def guide(self) -> tuple[SignedBytes, Floats]:
        """The guide points and the frame, as in `Grids`."""
        return guide_of(self.points, self.box)

    def mirrored(self) -> Vectors:
        """Return the line points with x negated."""
        points = self.points.copy()
        points[[X, TANGENT_X]] *= -1
        points[[LEFT, RIGHT]] = points[[RIGHT, LEFT]]
        return points

    def thickened(self) -> Vectors:
        """Return the line points of the area that a thick pen inks, in which near lines run together."""
        radius = min(INK / float(self.points[WEIGHT].sum()), MAX_PEN_RADIUS)
        mask = inked(self.points, max(radius, 1.5 / PEN_PIXELS), PEN_PIXELS)
        outlines, _ = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        return self.of([np.asarray(one[:, 0], np.float64) for one in outlines], True).points
