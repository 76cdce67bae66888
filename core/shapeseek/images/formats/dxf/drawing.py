"""Make a picture of a DXF file, which carries the exact outlines of its parts."""

import math

import cv2
import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import DXF_SECONDS, DXF_SECONDS_A_MIB
from shapeseek.images.formats.file_types import NEEDS_CAD_EXTRA, can_read_dxf
from shapeseek.images.formats.isolation import isolated
from shapeseek.images.picture import Picture
from shapeseek.images.segmentation.boundaries import Boundary
from shapeseek.shapes.arrays import Bytes, Points

# Parts are drawn only for their preview. Open lines are drawn to be traced, with a pen and a margin.
PART_SIDE = 256
LINE_SIDE, LINE_WIDTH, LINE_MARGIN = 512, 3, 0.04
_SUBPIXELS = 4


def picture_of_dxf(data: bytes) -> Picture:
    """Draw a DXF's parts or else its lines. Points are in drawing units from the top left, with y down."""
    if not can_read_dxf():
        raise ShapeseekError(Reason.UNSUPPORTED_IMAGE, NEEDS_CAD_EXTRA)
    seconds = DXF_SECONDS + DXF_SECONDS_A_MIB * len(data) / (1 << 20)
    [(unit, loops, lines)] = isolated("DXF", f"{__package__}.reading:read_drawing", seconds, data)
    curves = lines or [points for points, *_ in loops]
    axes = np.concatenate(curves).T.copy()
    (left, bottom), (right, top) = axes.min(axis=1).tolist(), axes.max(axis=1).tolist()
    if not (extent := max(right - left, top - bottom)):
        raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the drawing's lines have no length.")
    margin = LINE_MARGIN * extent if lines else 0
    curves = [(curve - (left - margin, top + margin)) * (1, -1) for curve in curves]
    size = right - left + 2 * margin, top - bottom + 2 * margin
    alpha = _drawn(curves, size, is_filled=not lines)
    boundaries: list[Boundary] = []
    for points, (_, area, hole, parent, part) in zip(curves, loops, strict=False):
        boundaries.append(
            Boundary(points, area, hole, None if parent is None else boundaries[parent], part=part)
        )
    return Picture(np.zeros_like(alpha), alpha, *size, is_exact=True, unit=unit, boundaries=boundaries)


def _drawn(curves: list[Points], size: tuple[float, float], is_filled: bool) -> Bytes:
    zoom = (PART_SIDE if is_filled else LINE_SIDE) / max(size)
    columns, rows = (max(math.ceil(round(length * zoom, 6)), 1) for length in size)
    scale, alpha = np.divide((columns, rows), size) * (1 << _SUBPIXELS), np.zeros((rows, columns), np.uint8)
    placed = [(curve * scale - (1 << _SUBPIXELS) / 2).astype(np.int32) for curve in curves]
    if is_filled:
        cv2.fillPoly(alpha, placed, (255,), shift=_SUBPIXELS)
    else:
        cv2.polylines(alpha, placed, False, (255,), LINE_WIDTH, cv2.LINE_AA, _SUBPIXELS)
    return alpha
