"""Choose the outlines of a picture's shapes, and leave out its specks."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_OUTLINES, refuse_above
from shapeseek.images.decoding import Picture
from shapeseek.images.ink import find_ink
from shapeseek.shapes.arrays import Bytes, Points
from shapeseek.shapes.tracing import trace_boundaries

# In pixels. A smaller outline shows the pixel grid, not a shape; the largest object is let off with less.
SMALLEST_AREA = 16
SMALLEST_MAIN_AREA = 3
# An object below this share of the largest is a speck; a hole below this share of its object, a flaw.
SPECK_SHARE = 0.001
FLAW_SHARE = 0.01


@dataclass(frozen=True)
class Boundary:
    points: Points
    """In pixels of the upright picture at its own size, whose top left corner is (0, 0)."""
    hole: bool = False
    parent: int | None = None


def find_boundaries(picture: Picture) -> list[Boundary]:
    """The edges of the objects and their holes, largest first, so the main object leads."""
    ink = find_ink(picture)
    framed = cv2.copyMakeBorder(ink.strength, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(ink.ground,))
    points, starts, parents, areas = trace_boundaries(cast(Bytes, framed), ink.level)
    sizes = np.abs(areas)
    largest = sizes.max()
    if largest < SMALLEST_MAIN_AREA:
        raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the image is blank but for specks.")
    least = np.where(areas < 0, FLAW_SHARE * sizes[parents], 0)
    least = np.maximum(least, min(max(SPECK_SHARE * largest, SMALLEST_AREA), largest))
    kept = np.flatnonzero(sizes >= least)
    refuse_above(len(kept), MAX_OUTLINES, "outlines in an image")

    rows, columns = ink.strength.shape
    zoom = np.array([picture.width / columns, picture.height / rows])
    numbers: dict[int, int | None] = {-1: None}
    boundaries: list[Boundary] = []
    for i in kept[np.argsort(-sizes[kept], kind="stable")].tolist():
        if parents[i] in numbers:
            numbers[i] = len(boundaries)
            boundaries.append(
                Boundary(points[starts[i] : starts[i + 1]] * zoom, bool(areas[i] < 0), numbers[parents[i]])
            )
    return boundaries
