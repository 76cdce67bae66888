"""Reduce strokes, line icons and filled icons to one form: the lines that a person would draw for them.

Where a figure is thin, or has a thin gap, both edges are moved to the middle. The width comes from a ray
along the normal, as in Epshtein, Ofek and Wexler's stroke width transform (2010). Each side of a line also
gets its exposure: the share of rays from outside that reach it. Exposed sides make the silhouette of what
the lines enclose, whether or not they are closed.
"""

import math

import numpy as np

from shapeseek.shapes.arrays import Bytes, Floats, Integers, Points, Vectors
from shapeseek.shapes.descriptors.description import CURVE_POINTS, CURVE_UNITS
from shapeseek.shapes.descriptors.edge_points import TANGENT_X, TANGENT_Y, WEIGHT, Contours, X, Y
from shapeseek.shapes.kernels.jit import helper, kernel

LEFT, RIGHT = WEIGHT + 1, WEIGHT + 2
"""Line points are a (7, n) float32 array. To the rows of edge points it adds the exposure of the side towards
(-tangent y, tangent x), and of the other. A weight is a length, and the lines' box is 1 long and centred."""

# Points lie this far apart, or farther if there would be more than this many.
STEP, MAX_POINTS = 1 / 40, 1024
# A line, and a gap, are half way to their middle at this width. The move fades over a quarter of it each way.
LINE_WIDTH, GAP_WIDTH = 0.13, 0.08
# Widths are measured on a mask of this many pixels for the box, with a margin that no ray can cross.
MASK_PIXELS, MASK_MARGIN = 128, 26
# Rays come along this many axes, from both ends, and this many to the box's length.
RAY_AXES, RAYS = 8, 32
# A ray reaches this far behind the first line that it meets, so that a line drawn twice is all exposed.
RAY_DEPTH = 0.05


@kernel
def lines_of_paths(corners: Points, starts: Integers, are_outlines: bool) -> tuple[Vectors, Floats]:
    """Return the line points of some paths, and the (3,) x, y and length of their box.

    Path p has corners[starts[p] : starts[p + 1]], of (n, 2) `corners` that are not all equal. The paths are
    the closed outlines of an area, by the even-odd rule, or else open strokes.
    """
    left, right, top, bottom = math.inf, -math.inf, math.inf, -math.inf
    for at in range(len(corners)):
        left, right = min(left, corners[at, 0]), max(right, corners[at, 0])
        top, bottom = min(top, corners[at, 1]), max(bottom, corners[at, 1])
    box, places = np.empty(3), np.empty(len(corners), np.complex128)
    box[0], box[1], box[2] = (left + right) / 2, (top + bottom) / 2, max(right - left, bottom - top)
    for at in range(len(corners)):
        places[at] = complex((corners[at, 0] - box[0]) / box[2], (corners[at, 1] - box[1]) / box[2])
    points = _sample(places, starts, are_outlines)
    if are_outlines:
        _thin(points, _fill(places, starts))
    _expose(points)
    return points, box


@kernel
def lines_of_figure(contours: Contours, figure: int) -> tuple[Vectors, Floats]:
    """Return the line points and the box of one figure of `contours`."""
    first, end = contours.starts[figure], contours.starts[figure + 1]
    corners, starts = np.empty(((end - first) * CURVE_POINTS, 2)), np.zeros(end - first + 1, np.int64)
    for outline in range(end - first):
        x, y, perimeter = contours.placements[first + outline]
        curve, start = contours.curves[first + outline], starts[outline]
        for at in range(CURVE_POINTS):
            corners[start + at, 0] = curve[at, 0] * (perimeter / CURVE_UNITS) + x
            corners[start + at, 1] = curve[at, 1] * (perimeter / CURVE_UNITS) + y
        starts[outline + 1] = start + CURVE_POINTS
    return lines_of_paths(corners, starts, True)


@helper
def magnitude(value: complex) -> float:
    """Return the absolute value, without the cost of `abs`'s guard against overflow."""
    return math.sqrt(value.real * value.real + value.imag * value.imag)


@helper
def _sample(places: np.ndarray, starts: Integers, is_closed: bool) -> Vectors:
    """Cut each path into equal pieces, and give each piece a point."""
    paths, sides = len(starts) - 1, np.empty(len(places))
    lengths, total = np.zeros(paths), 0.0
    for path in range(paths):
        first, last = starts[path], starts[path + 1] - 1
        for at in range(first, last):
            sides[at] = magnitude(places[at + 1] - places[at])
            lengths[path] += sides[at]
        sides[last] = magnitude(places[first] - places[last]) if is_closed else 0.0
        lengths[path] += sides[last]
        total += lengths[path]
    step, count = max(STEP, total / MAX_POINTS), 0
    for path in range(paths):
        count += max(int(lengths[path] / step + 0.5), 3)
    points, ends, count = np.zeros((7, count), np.float32), np.empty(MAX_POINTS + 4, np.complex128), 0
    for path in range(paths):
        pieces, at, passed = max(int(lengths[path] / step + 0.5), 3), starts[path], 0.0
        last = starts[path + 1] - 1
        for end in range(pieces + 1):
            along = lengths[path] * end / pieces
            while at < last and passed + sides[at] < along:
                passed, at = passed + sides[at], at + 1
            ahead = places[at + 1 if at < last else starts[path] if is_closed else at]
            ends[end] = places[at] + (ahead - places[at]) * min((along - passed) / (sides[at] + 1e-12), 1.0)
        for piece in range(pieces):
            # Neighbouring pieces steady the tangent, against a mouse's or a raster's steps.
            way = ends[min(piece + 2, pieces)] - ends[max(piece - 1, 0)] + 2 * (ends[piece + 1] - ends[piece])
            way = way * (1 / magnitude(way)) if magnitude(way) > 1e-9 else 1 + 0j
            middle = (ends[piece] + ends[piece + 1]) * 0.5
            points[X, count], points[Y, count] = middle.real, middle.imag
            points[TANGENT_X, count], points[TANGENT_Y, count] = way.real, way.imag
            points[WEIGHT, count] = lengths[path] / pieces
            count += 1
    return points


@helper
def _pixel(coordinate: float) -> float:
    return (coordinate + 0.5) * MASK_PIXELS + MASK_MARGIN


@helper
def _fill(places: np.ndarray, starts: Integers) -> Bytes:
    """Fill closed paths: mark where they cross each column, and carry the parity down."""
    side = MASK_PIXELS + 2 * MASK_MARGIN
    mask = np.zeros((side, side), np.uint8)
    for path in range(len(starts) - 1):
        before = places[starts[path + 1] - 1]
        for at in range(starts[path], starts[path + 1]):
            x, y = _pixel(before.real), _pixel(before.imag)
            to_x, to_y, before = _pixel(places[at].real), _pixel(places[at].imag), places[at]
            for column in range(int(min(x, to_x) + 0.5), int(max(x, to_x) + 0.5)):
                share = min(max((column + 0.5 - x) / (to_x - x), 0.0), 1.0)
                mask[int(y + share * (to_y - y) + 0.5), column] ^= 1
    for row in range(MASK_MARGIN, side - MASK_MARGIN + 2):
        for column in range(side):
            mask[row, column] ^= mask[row - 1, column]
    return mask


@helper
def _width(mask: Bytes, x: float, y: float, across: float, down: float, limit: float) -> float:
    """Return how far a ray stays on the value that it starts on, or 1 if it does so beyond `limit`."""
    value = mask[int(y + down), int(x + across)]
    for step in range(2, int(limit * MASK_PIXELS) + 2):
        if mask[int(y + step * down), int(x + step * across)] != value:
            return (step - 0.5) / MASK_PIXELS
    return 1.0


@helper
def _thin(points: Vectors, mask: Bytes) -> None:
    """Move the edges of thin lines and gaps to their middle, where the two count as one."""
    for at in range(points.shape[1]):
        x, y = _pixel(points[X, at]), _pixel(points[Y, at])
        across, down = -float(points[TANGENT_Y, at]), float(points[TANGENT_X, at])
        ahead, behind = mask[int(y + down), int(x + across)], mask[int(y - down), int(x - across)]
        if ahead < behind:
            across, down = -across, -down
        line = _width(mask, x, y, across, down, 1.25 * LINE_WIDTH) if ahead != behind else 0.0
        gap = _width(mask, x, y, -across, -down, 1.25 * GAP_WIDTH)
        is_gap = gap < min(line, 1.25 * GAP_WIDTH)
        share = min(max(2.5 - 2 * (gap / GAP_WIDTH if is_gap else line / LINE_WIDTH), 0.0), 1.0)
        move = share * (-gap if is_gap else line) / 2
        points[X, at] += move * across
        points[Y, at] += move * down
        points[WEIGHT, at] *= 1 - share / 2


@helper
def _expose(points: Vectors) -> None:
    """Fill in the exposures. Each ray counts by how squarely it meets the line."""
    count = points.shape[1]
    totals, depths, rays = (
        np.zeros(count, np.float32),
        np.empty(count, np.float32),
        np.empty(count, np.uint32),
    )
    nearest, farthest = np.empty(2 * RAYS + 2, np.float32), np.empty(2 * RAYS + 2, np.float32)
    for axis in range(RAY_AXES):
        cos, sin = (
            np.float32(math.cos(math.pi * axis / RAY_AXES)),
            np.float32(math.sin(math.pi * axis / RAY_AXES)),
        )
        for ray in range(len(nearest)):
            nearest[ray], farthest[ray] = 9, -9
        for at in range(count):
            depths[at] = cos * points[X, at] + sin * points[Y, at]
            rays[at] = np.uint32((cos * points[Y, at] - sin * points[X, at] + 1) * RAYS * 2)
        for at in range(count):  # A point stops both rays that it lies between, so that none slips through.
            for ray in range((np.int64(rays[at]) - 1) // 2, (np.int64(rays[at]) + 3) // 2):
                nearest[ray], farthest[ray] = min(nearest[ray], depths[at]), max(farthest[ray], depths[at])
        for at in range(count):
            facing, ray = sin * points[TANGENT_X, at] - cos * points[TANGENT_Y, at], rays[at] // 2
            is_far, is_near = depths[at] > farthest[ray] - RAY_DEPTH, depths[at] < nearest[ray] + RAY_DEPTH
            forward, backward = max(facing, np.float32(0)), max(-facing, np.float32(0))
            points[LEFT, at] += forward * is_far + backward * is_near
            points[RIGHT, at] += forward * is_near + backward * is_far
            totals[at] += forward + backward
    for at in range(count):
        points[LEFT, at] /= totals[at]
        points[RIGHT, at] /= totals[at]


@kernel
def inked(points: Vectors, radius: float, pixels: int) -> Bytes:
    """Draw line points with a round pen, at `pixels` to the box, amid a uint8 square of 0 and 1."""
    reach = radius * pixels
    side = int(1.4 * pixels + 2 * reach) + 4
    mask = np.zeros((side, side), np.uint8)
    for at in range(points.shape[1]):
        x, y = points[X, at] * pixels + side / 2, points[Y, at] * pixels + side / 2
        for row in range(int(y - reach + 0.5), int(y + reach + 0.5)):
            half = math.sqrt(max(reach * reach - (row + 0.5 - y) ** 2, 0.0))
            for column in range(np.uint64(x - half + 0.5), np.uint64(x + half + 0.5)):
                mask[row, column] = 1
    return mask
