"""Read a line drawing as the shape that it encloses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import cv2
import numpy as np

from shapeseek.images.picture import square
from shapeseek.images.segmentation.boundaries import Boundary, trace
from shapeseek.images.sketches.line_ends import ends_of_outline, ends_of_stroke, gaps
from shapeseek.shapes.arrays import Bytes, Floats, Indices, Points
from shapeseek.shapes.descriptors.sketches import PEN_WIDTH
from shapeseek.shapes.geometry.curves import measure
from shapeseek.shapes.raster.watershed import enclosed, flooding_order

# Up to this share of the drawing's extent, a line may be a pen's or a thin shape. A wider one is a band.
MAX_LINE_WIDTH = 0.11
# A line is at least this many times as long as it is wide, unlike each of a field of cells.
ELONGATION = 8
# A line is nowhere much thicker than its mean, even where it crosses itself; a lizard is.
EVENNESS = 2.3
# The widest gap that is closed, as a share of the extent. Strokes are known to be a sketch, so allow more.
MAX_GAP = 0.2
MAX_STROKE_GAP = 0.6
# The shape's minimum share of the drawing's convex hull and of its extent. The gaps in a word have less.
MIN_FILL = 0.18
MIN_SPAN = 0.6
# A line whose outer edge holds this share of the hull is closed, and that edge is the shape already.
CLOSED_FILL = 0.6
MIN_LINE_COVERAGE = 0.93
CANVAS_SIDE = 224
_SUBPIXELS = 4


def with_filled_drawing(boundaries: list[Boundary]) -> list[Boundary]:
    """Add the shape that a line drawing encloses, if these boundaries are those of a line drawing.

    The filled shape comes first if the line is as thin as a pen's, and otherwise after the main object.
    """
    major = [boundary for boundary in boundaries if not boundary.is_minor]
    width = _line_width(major)
    if width is None:
        return boundaries
    cloud = np.concatenate([curve.points for curve in major])
    extent = _bounds(cloud)[1].max()
    if width > MAX_LINE_WIDTH * extent:
        return boundaries
    is_pen = width <= PEN_WIDTH * extent
    hull = cv2.contourArea(cv2.convexHull((cloud - cloud[0]).astype(np.float32)))
    if not is_pen and boundaries[0].area > CLOSED_FILL * hull:
        return boundaries
    canvas = _Canvas(cloud)
    cv2.fillPoly(canvas.pixels, [canvas.place(curve.points) for curve in major], (1,), shift=_SUBPIXELS)
    if canvas.thickest() > max(EVENNESS * width, 1.3 * PEN_WIDTH * extent):  # Pen lines may run together.
        return boundaries
    max_gap = MAX_GAP if is_pen else MAX_LINE_WIDTH
    # Flooding closes a gap only where the shape is wide; in a leg or a stalk, the ends must be joined.
    ends = [end for curve in major for end in ends_of_outline(curve.points, max(width, extent / 200))]
    canvas.draw(gaps(ends, max_gap * extent))
    shape = canvas.enclosed_shape(max_gap)
    if shape is None or shape.area < MIN_FILL * hull or _bounds(shape.points)[1].max() < MIN_SPAN * extent:
        return boundaries
    if is_pen:
        inner = (boundary for boundary in boundaries if not canvas.runs_along(boundary, shape, width))
        return [replace(shape, drawn=tuple(curve.points for curve in major)), *inner]
    return [boundaries[0], shape, *boundaries[1:]] if shape.area > 1.2 * boundaries[0].area else boundaries


def _bounds(points: Points) -> tuple[Floats, Floats]:
    """Return the top left corner and the size. NumPy reduces rows many times as fast as columns."""
    axes = points.T.copy()
    corner = axes.min(axis=1)
    return corner, axes.max(axis=1) - corner


def _line_width(boundaries: list[Boundary]) -> float | None:
    """Return the foreground's mean width if nearly all of it is lines, and otherwise None."""
    areas, lengths = dict.fromkeys(boundaries, 0.0), dict.fromkeys(boundaries, 0.0)
    for boundary in boundaries:
        owner = (
            boundary.parent if boundary.hole and boundary.parent and boundary.parent in areas else boundary
        )
        areas[owner] += boundary.area if owner is boundary else -boundary.area
        lengths[owner] += measure(boundary.points)[1] / 2
    lines = [owner for owner, area in areas.items() if lengths[owner] ** 2 > ELONGATION * area > 0]
    area = sum(areas[line] for line in lines)
    if area <= 0.8 * sum(areas.values()):
        return None
    return area / sum(lengths[line] for line in lines)


def shape_of_strokes(strokes: Sequence[Points]) -> Boundary | None:
    """Return the boundary of what pen strokes enclose, or None if they enclose nothing.

    Each stroke has (n, 2) float64 points. Strokes may have any order and direction, and may overshoot or
    leave gaps.
    """
    canvas = _Canvas(cloud := np.concatenate(strokes))
    extent = _bounds(cloud)[1].max()
    ends = [end for stroke in strokes for end in ends_of_stroke(stroke, PEN_WIDTH * extent)]
    canvas.draw([*strokes, *gaps(ends, MAX_GAP * extent)])
    return canvas.enclosed_shape(MAX_STROKE_GAP)


class _Canvas:
    """A binary raster on which lines are drawn at a standard size, with a margin."""

    _MARGIN = 4

    def __init__(self, cloud: Points) -> None:
        corner, size = _bounds(cloud)
        self._zoom = size.max() / CANVAS_SIDE
        self._origin: Floats = corner / self._zoom - self._MARGIN
        columns, rows = np.ceil(size / self._zoom).astype(int) + 2 * self._MARGIN
        self.pixels: Bytes = np.zeros((rows, columns), np.uint8)

    def place(self, points: Points) -> Indices:
        """Convert (n, 2) points to OpenCV's int32 fixed point, in which a pixel's centre is whole."""
        return np.asarray(np.rint((points / self._zoom - self._origin - 0.5) * (1 << _SUBPIXELS)), np.int32)

    def draw(self, lines: Iterable[Points]) -> None:
        """Draw open polylines, each of (n, 2) points."""
        cv2.polylines(self.pixels, [self.place(line) for line in lines], False, (1,), 2, shift=_SUBPIXELS)

    def thickest(self) -> float:
        """Return the lines' maximum width, less what drawing them at this size may have added."""
        return float(2 * cv2.distanceTransform(self.pixels, cv2.DIST_L2, 5).max() - 3) * float(self._zoom)

    def enclosed_shape(self, max_gap: float) -> Boundary | None:
        """Trace what the lines enclose by watershed, closing gaps up to this share of the extent."""
        outward, inward = (
            cv2.distanceTransform(plane, cv2.DIST_L2, 5) for plane in (1 - self.pixels, self.pixels)
        )
        clearance = np.asarray(outward - inward, np.float32)
        order = flooding_order(clearance)
        kernel = square(2 * int(inward.max()) + 3)
        # A neck between two legs looks like a gap, so none is closed unless part of the line is left over.
        for widest in (0, max_gap / 4, max_gap):
            inside = enclosed(clearance, order, widest * CANVAS_SIDE / 2)
            near = cv2.dilate(inside.view(np.uint8), kernel)
            if cv2.mean(near, self.pixels)[0] >= MIN_LINE_COVERAGE:
                break
        shaded = cv2.GaussianBlur(inside.view(np.uint8) * np.uint8(255), (3, 3), 0)
        shapes = trace(np.asarray(shaded, np.uint8), 127.5, 0, self._origin, (self._zoom, self._zoom))
        return replace(shapes[0], filled=True) if shapes else None

    def runs_along(self, boundary: Boundary, shape: Boundary, width: float) -> bool:
        """Return whether a boundary is only a side of the line that the shape follows."""
        band = np.zeros_like(self.pixels)
        cv2.polylines(
            band, [self.place(shape.points)], True, (1,), round(2 * width / self._zoom) + 3, shift=_SUBPIXELS
        )
        columns, rows = (self.place(boundary.points) >> _SUBPIXELS).T
        return bool(band[rows, columns].mean() > 0.75)
