"""Compare a sketch with stored figures by their orientation grids.

A sketch is read as drawn and, if it is a pen's, with a thick pen. Its views are each reading in several
poses. The embeddings choose a view of each reading, and the image distortion model then compares the whole
grids: each cell, with its neighbours, may move a little to where it fits best. See Keysers, Deselaers, Gollan
and Ney, "Deformation models for image recognition" (2007).
"""

import cmath
import math

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrays import Bytes, Flags, Floats, Indices, Integers, SignedBytes, Vectors
from shapeseek.shapes.descriptors.orientation_grid import (
    BINS,
    CELLS,
    EMBEDDING_SCALE,
    EMBEDDING_SIZE,
    PLANES,
    SIDE,
    Grids,
    embedding,
    moments,
    orientation_grid,
)
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.shapes.kernels.grid_simd import VIEWS, write_products
from shapeseek.shapes.kernels.jit import helper, kernel, shared
from shapeseek.shapes.kernels.median_simd import prefetch

# The drawn reading is tried at this many rotations, and the thick one at every second. Each is mirrored too.
ROTATIONS = 16
DRAWN_VIEWS = 2 * ROTATIONS
STEPS = np.concatenate([np.tile(np.arange(0, ROTATIONS, every), 2) for every in (1, 2)])
MIRRORED = np.repeat([False, True, False, True], [ROTATIONS, ROTATIONS, ROTATIONS // 2, ROTATIONS // 2])
ANGLES = (STEPS / ROTATIONS + 0.5) % 1 * math.tau - math.pi
"""Each view's rotation in radians, clockwise as seen, after any mirroring."""

# A distance grows by these shares for the thick reading, for mirroring, and for a rotation of 45 degrees.
# Long things, such as keys and pencils, lie at any angle, so their rotation costs less.
THICK_COST, MIRROR_COST, ROTATION_COST = 0.1, 0.05, 0.8
# A long pen drawing within this angle of level or upright loses this share of its tilt.
# The stretch towards a square would magnify it.
MAX_TILT, LEVELLING, MIN_ELONGATION = math.radians(12), 0.7, 0.5
# This is the power in the soft minimum over the readings.
SHARPNESS = 8
# A cell moves by at most this many cells along an axis, at this cost for the square of its move.
REACH, MOVE_COST = 2, 0.02 / CELLS
# This share of a distance is for finding the query's cells in the figure, and the rest for the reverse. So a
# drawing that lacks something is nearer than one that has too much.
FORWARD_SHARE = 0.75
# Planes are laid out flat, with blank cells after each row and at both ends, so that a move is an offset.
ROW, SPAN, MARGIN = SIDE + REACH, 128, 32
_IS_CELL = ((np.arange(SPAN) % ROW < SIDE) & (np.arange(SPAN) < SIDE * ROW)).astype(np.float32)
# Cancellation is checked after this many comparisons, which take a few milliseconds.
PAIRS_AT_ONCE = 512


def _rearrangements() -> tuple[Integers, Integers]:
    """Mirroring and quarter turns only move a grid's entries, so six grids give all the views.

    Return each view's grid, and where in it each of the view's (CELLS * PLANES,) entries is.
    """
    steps, orders, bins = np.where(MIRRORED, -STEPS, STEPS) % ROTATIONS, [], np.arange(BINS)
    for step, is_mirrored in zip(steps, MIRRORED, strict=True):
        order = np.arange(CELLS * PLANES).reshape(SIDE, SIDE, PLANES)
        for _ in range(4 * step // ROTATIONS):
            order = np.rot90(order, -1)[..., np.append((bins - 4) % BINS, BINS + (bins - 2) % BINS)]
        if is_mirrored:
            order = order[:, ::-1, np.append(-bins % BINS, BINS + (4 - bins) % BINS)]
        orders.append(order.ravel())
    return np.where(np.arange(VIEWS) < DRAWN_VIEWS, steps % 4, 4 + steps % 4 // 2), np.array(
        orders, np.uint16
    )


_SOURCES, _ORDERS = _rearrangements()


class GridMatcher:
    """Holds the views of a sketch that the alignment limits allow, and measures stored figures by them."""

    def __init__(self, sketch: Sketch, limits: AlignmentLimits) -> None:
        elongation, axis = cmath.polar(moments(sketch.points)[2])
        self._sketch, self._roundness = sketch, 1 - min(elongation, 0.98)
        tilt, limit = math.remainder(axis / 2, math.pi / 2), math.radians(limits.effective_max_rotation)
        is_tilted = sketch.is_pen and elongation > MIN_ELONGATION and abs(tilt) < min(MAX_TILT, limit)
        level = -LEVELLING * tilt * is_tilted
        step, count = math.tau / ROTATIONS, VIEWS if sketch.is_pen else DRAWN_VIEWS
        grids = [orientation_grid(sketch.points, level + step * at) for at in range(4)]
        if sketch.is_pen:
            thick = sketch.thickened()
            grids += [orientation_grid(thick, level + step * at) for at in (0, 2)]
        self._planes, self._embeddings = _views(np.array(grids), _SOURCES[:count], _ORDERS)
        factors = self._pose_factors(MIRRORED, ANGLES)
        factors[DRAWN_VIEWS:] *= 1 + THICK_COST if sketch.is_pen else np.inf
        is_allowed = np.abs(ANGLES) <= limit + 1e-9
        self._factors = np.where(is_allowed & (limits.mirror | ~MIRRORED), factors, np.inf).astype(np.float32)

    def _pose_factors(self, mirrored: Flags, angles: Floats) -> Floats:
        turning = np.minimum(np.abs(angles) / (math.pi / 4), 1) * (1 + 0.15 * np.abs(angles))
        return np.asarray(1 + MIRROR_COST * mirrored + ROTATION_COST * self._roundness * turning)

    def coarse_distances(self, embeddings: SignedBytes, rows: Indices) -> Vectors:
        """Return (n,) float32 estimates of the distances to n rows of read-only embeddings."""
        return _coarse_distances(self._embeddings, self._factors, embeddings, rows)

    def views(self) -> tuple[Vectors, Vectors]:
        """Return the allowed views' (n, EMBEDDING_SIZE) unit embeddings, and (n,) factors on distance."""
        is_allowed = np.isfinite(self._factors)
        return self._embeddings.T[is_allowed] * np.float32(EMBEDDING_SCALE), self._factors[is_allowed]

    def distances(self, stored: Grids, rows: Indices) -> tuple[Floats, Integers]:
        """Return the (n,) distances to n rows of stored grids, and the (n,) views that gave them."""
        distances, views = np.full((len(rows), 2), np.inf), np.zeros((len(rows), 2), np.int64)
        ours = self._planes, self._embeddings, self._factors
        for start in range(0, len(rows), PAIRS_AT_ONCE):
            checkpoint()
            some = slice(start, start + PAIRS_AT_ONCE)
            _compare(*ours, stored.packed, stored.embeddings, rows[some], distances[some], views[some])
        # This is a soft minimum, so that a figure which fits both readings is a little nearer.
        nearer = (np.maximum(distances, 1e-9) ** -SHARPNESS).sum(axis=1) ** (-1 / SHARPNESS)
        return nearer, np.where(distances[:, 0] <= distances[:, 1], views[:, 0], views[:, 1])

    def distances_in_poses(self, stored: Grids, mirrored: Flags, angles: Floats) -> Floats:
        """Return the (n,) distances to n stored grids, each from the sketch as drawn in a pose of its own."""
        sides = self._sketch.points, self._sketch.mirrored()
        grids = [
            orientation_grid(sides[side], angle)
            for side, angle in zip(mirrored.tolist(), angles, strict=True)
        ]
        return _compare_pairs(np.array(grids), stored.packed) * self._pose_factors(mirrored, angles)


@helper
def _lay_flat(grid: Vectors, planes: Vectors) -> None:
    for cell in range(CELLS):
        place = np.uint64(cell // SIDE * ROW + cell % SIDE)
        for plane in range(PLANES):
            planes[plane, place] = grid[cell, plane]


@kernel
def _views(grids: Vectors, sources: Integers, orders: np.ndarray) -> tuple[Vectors, Vectors]:
    """Return n views' (n, PLANES, SPAN) planes, and (EMBEDDING_SIZE, VIEWS) embeddings over their scale."""
    planes, grid = np.zeros((len(sources), PLANES, SPAN), np.float32), np.empty((CELLS, PLANES), np.float32)
    embeddings, flat = np.zeros((EMBEDDING_SIZE, VIEWS), np.float32), grids.reshape(len(grids), -1)
    for view in range(len(sources)):
        source, order = flat[sources[view]], orders[view]
        for cell in range(CELLS):
            for plane in range(PLANES):
                grid[cell, plane] = source[order[cell * PLANES + plane]]
        _lay_flat(grid, planes[view])
        values = embedding(grid)
        for at in range(EMBEDDING_SIZE):
            embeddings[at, view] = values[at] / EMBEDDING_SCALE
    return planes, embeddings


@helper
def _estimate(product: float, factor: float) -> float:
    """Return a squared distance between unit vectors, kept above 0 so that the factor always counts."""
    return max(np.float32(2) - np.float32(2) * product, np.float32(0.01)) * factor  # type: ignore[return-value]


@kernel
def _coarse_distances(views: Vectors, factors: Vectors, embeddings: SignedBytes, rows: Indices) -> Vectors:
    distances, products = np.empty(len(rows), np.float32), np.empty(VIEWS, np.float32)
    flat = embeddings.reshape(-1)
    for at in range(len(rows)):
        for line in range(0, EMBEDDING_SIZE, 64):  # A cell's rows lie scattered in memory.
            prefetch(flat, np.int64(rows[min(at + 4, len(rows) - 1)]) * EMBEDDING_SIZE + line)
        write_products(views, embeddings, rows[at], products)
        lowest = np.int32(0x7FFFFFFF)
        for view in range(VIEWS):  # Floats that are not negative sort as their bits do, which is quicker.
            lowest = min(lowest, np.float32(_estimate(products[view], factors[view])).view(np.int32))
        distances[at] = np.int32(lowest).view(np.float32)
    return distances


@shared
def _unpack(packed: Bytes, planes: Vectors) -> None:
    """Write a packed grid, at unit length, to (PLANES, SPAN + 2 * MARGIN) planes."""
    total = np.int32(0)
    for plane in range(BINS):
        for cell in range(CELLS):
            low, high = np.int32(packed[plane, cell] & 15), np.int32(packed[plane, cell] >> 4)
            total = np.int32(total + low * low + high * high)
    scale = np.float32(1 / math.sqrt(total))
    for plane in range(BINS):
        for row in range(SIDE):
            for column in range(SIDE):
                both, place = packed[plane, row * SIDE + column], MARGIN + row * ROW + column
                planes[plane, place] = np.float32(both & 15) * scale
                planes[BINS + plane, place] = np.float32(both >> 4) * scale


@shared
def _distortion(ours: Vectors, theirs: Vectors, work: Vectors) -> float:
    """Return the distortion model's distance. `work` is (4, SPAN + 2 * MARGIN), and starts as zeros."""
    costs, across, forward, backward = work[0], work[1], work[2], work[3]
    for at in range(SPAN + 2 * MARGIN):
        forward[at] = backward[at] = 9
    for down in range(-REACH, REACH + 1):
        for right in range(-REACH, REACH + 1):
            if abs(down) + abs(right) == 2 * REACH:
                continue
            moved = np.uint64(MARGIN + down * ROW + right)
            cost = np.float32(MOVE_COST * (down * down + right * right))
            for at in range(SPAN):
                total = np.float32(0)
                for plane in range(PLANES):
                    difference = ours[plane, at] - theirs[plane, np.uint64(at) + moved]
                    total += difference * difference
                costs[MARGIN + at] = total
            for at in range(MARGIN, MARGIN + SPAN):
                across[at] = costs[at - 1] + costs[at] + costs[at + 1]
            for at in range(SPAN):
                here, there = MARGIN + at, np.uint64(at) + moved
                mean = (across[here - ROW] + across[here] + across[here + ROW]) * np.float32(1 / 9) + cost
                forward[here], backward[there] = min(forward[here], mean), min(backward[there], mean)
    total = np.float32(0)
    for at in range(MARGIN, MARGIN + SPAN):
        both = np.float32(FORWARD_SHARE) * forward[at] + np.float32(1 - FORWARD_SHARE) * backward[at]
        total += _IS_CELL[at - MARGIN] * both
    return float(total)


@helper
def _buffers() -> tuple[Vectors, Vectors]:
    return np.zeros((PLANES, SPAN + 2 * MARGIN), np.float32), np.zeros((4, SPAN + 2 * MARGIN), np.float32)


@kernel
def _compare_pairs(grids: Vectors, packed: Bytes) -> Floats:
    """Return the (n,) distances from each of n grids to its own one of n packed grids."""
    (theirs, work), ours, distances = _buffers(), np.zeros((PLANES, SPAN), np.float32), np.empty(len(grids))
    for at in range(len(grids)):
        _lay_flat(grids[at], ours)
        _unpack(packed[at], theirs)
        distances[at] = _distortion(ours, theirs, work)
    return distances


@kernel
def _compare(
    planes: Vectors,
    views: Vectors,
    factors: Vectors,
    packed: Bytes,
    embeddings: SignedBytes,
    rows: Indices,
    distances: Floats,
    chosen: Integers,
) -> None:
    """Write each reading's distance to each of n rows, and its view, to (n, 2) `distances` and `chosen`."""
    (theirs, work), products = _buffers(), np.empty(VIEWS, np.float32)
    for at in range(len(rows)):
        write_products(views, embeddings, rows[at], products)
        _unpack(packed[rows[at]], theirs)
        for reading in range(1 + (len(planes) > DRAWN_VIEWS)):
            best = reading * DRAWN_VIEWS
            for view in range(best, VIEWS if reading else DRAWN_VIEWS):
                if _estimate(products[view], factors[view]) < _estimate(products[best], factors[best]):
                    best = view
            distances[at, reading] = _distortion(planes[best], theirs, work) * factors[best]
            chosen[at, reading] = best
