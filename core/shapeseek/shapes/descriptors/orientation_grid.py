"""The orientation grid: how much of a figure's lines runs in each direction, in each cell of a square.

It is the EOAC's kin, with orientations counted by place instead of by distance. Half of its planes count all
lines, modulo half a turn, so that a line and the edge of a filled shape agree. The others count the exposed
sides by the way that they face, which describes what the lines enclose.
"""

import cmath
import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Bytes, Floats, SignedBytes, Vectors
from shapeseek.shapes.descriptors.centre_lines import LEFT, lines_of_figure, magnitude
from shapeseek.shapes.descriptors.edge_points import TANGENT_X, TANGENT_Y, WEIGHT, Contours, X, Y
from shapeseek.shapes.kernels.jit import helper, kernel

SIDE, BINS = 10, 8
CELLS, PLANES = SIDE * SIDE, 2 * BINS
"""A grid is a (CELLS, PLANES) float32 array of unit length, with the cells in rows."""

# A figure is stretched towards a square: first by this power of its second moments, then of its proportions.
WHITENING, SQUARING = 0.1, 0.65
# Its centre and size come this much from its moments, which a stray stroke hardly moves, and else its box.
MOMENT_SHARE, DEVIATIONS = 0.5, 3.2
# It then fills this share of the grid. A side counts as at least this share of the other.
FILL, MIN_PROPORTION = 0.9, 0.15
# Each count also adds this much to the neighbouring cells, and to the neighbouring bins.
CELL_BLUR, BIN_BLUR = 0.19, 0.044
# The planes of exposed sides have this share of the squared length.
SILHOUETTE_SHARE = 0.38
# The embedding keeps each plane's cosine coefficients whose two frequencies add up to less than this.
FREQUENCIES = 4
_WAVES = np.cos(np.pi * np.outer(np.arange(FREQUENCIES), np.arange(SIDE) + 0.5) / SIDE)
_WAVES /= np.linalg.norm(_WAVES, axis=1, keepdims=True)
_BASIS = np.array(
    [np.outer(_WAVES[i], _WAVES[j]).ravel() for i in range(FREQUENCIES) for j in range(FREQUENCIES - i)],
    np.float32,
)
EMBEDDING_SIZE, EMBEDDING_SCALE = len(_BASIS) * PLANES, 127
# An alignment needs only this many points of a figure. They are stored in this many units to its radius.
GUIDE_POINTS, GUIDE_SCALE = 64, 40


class Grids(NamedTuple):
    """What is kept of n figures to compare them with a sketch."""

    packed: Bytes
    """(n, BINS, CELLS): planes p and BINS + p of a grid, in the low and the high four bits."""
    embeddings: SignedBytes
    """(n, EMBEDDING_SIZE), of length EMBEDDING_SCALE."""
    guides: SignedBytes
    """(n, 4, GUIDE_POINTS): places and tangents, evenly spread over the lines, for aligning a hit."""
    frames: Floats
    """(n, 4): the x, y and radius of the guide points in the image, and the lines' length in radii."""


@kernel
def moments(points: Vectors) -> tuple[complex, float, complex, float]:
    """Return line points' centre, root mean square radius, mean of z squared over that of |z|, and length."""
    length, centre, spread, square = 0.0, 0j, 0.0, 0j
    for at in range(points.shape[1]):
        place, weight = complex(points[X, at], points[Y, at]), float(points[WEIGHT, at])
        length, centre, square = length + weight, centre + weight * place, square + weight * place * place
        spread += weight * (place.real * place.real + place.imag * place.imag)
    centre *= 1 / length
    spread = max(spread / length - magnitude(centre) ** 2, 1e-6)
    return centre, math.sqrt(spread), (square * (1 / length) - centre * centre) * (1 / spread), length


@helper
def _normalised(points: Vectors, rotation: float) -> Vectors:
    """Rotate line points and stretch them over the grid. Return (4, n) places in cells, and tangents."""
    (centre, _, square, length), turn, count = moments(points), cmath.rect(1.0, rotation), points.shape[1]
    elongation = magnitude(square)
    long, short = (1 + elongation) ** -WHITENING, max(1 - elongation, 0.03) ** -WHITENING
    a, b = turn * ((long + short) / 2), turn * square * ((long - short) / 2 / (elongation + 1e-9))
    moved, middles, sizes = np.empty((4, count), np.float32), np.empty(2), np.empty(2)
    for at in range(count):
        place = complex(points[X, at], points[Y, at]) - centre
        way = complex(points[TANGENT_X, at], points[TANGENT_Y, at])
        place, way = a * place + b * place.conjugate(), a * way + b * way.conjugate()
        moved[X, at], moved[Y, at] = place.real, place.imag
        moved[TANGENT_X, at], moved[TANGENT_Y, at] = way.real, way.imag
    for axis in range(2):
        low, high, spread = np.float32(9), np.float32(-9), 0.0
        for at in range(count):
            low, high = min(low, moved[axis, at]), max(high, moved[axis, at])
            spread += points[WEIGHT, at] * moved[axis, at] * moved[axis, at]
        middles[axis] = (1 - MOMENT_SHARE) * (low + high) / 2
        sizes[axis] = (1 - MOMENT_SHARE) * (high - low) + MOMENT_SHARE * DEVIATIONS * math.sqrt(
            spread / length
        )
    largest = max(sizes[0], sizes[1], 1e-3)
    for axis in range(2):
        zoom = FILL * SIDE / (largest * max(sizes[axis] / largest, MIN_PROPORTION) ** SQUARING)
        for at in range(count):
            cell = (moved[axis, at] - middles[axis]) * zoom + (SIDE - 1) / 2
            moved[axis, at] = min(max(cell, 0.0), SIDE - 1.001)
            moved[TANGENT_X + axis, at] *= zoom
    return moved


@helper
def _count(counts: Vectors, x: float, y: float, first: int, place: float, weight: float) -> None:
    """Share a weight among four cells, and between the two bins of planes from `first` about `place`."""
    column, row, low = int(x), int(y), int(place)
    across, down, cell = x - column, y - row, ((row + 1) * (SIDE + 2) + column + 1) * PLANES + first
    for higher in range(2):
        share = weight * (place - low if higher else 1 - place + low)
        at = np.uint64(cell + (low + higher) % BINS)
        counts[at] += share * (1 - across) * (1 - down)
        counts[at + np.uint64(PLANES)] += share * across * (1 - down)
        counts[at + np.uint64((SIDE + 2) * PLANES)] += share * (1 - across) * down
        counts[at + np.uint64((SIDE + 3) * PLANES)] += share * across * down


@helper
def _blurred(counts: Vectors, stride: int) -> Vectors:
    blurred, size = np.zeros(len(counts), np.float32), len(counts) - 2 * stride
    before, here, after, target = counts[:size], counts[stride:], counts[2 * stride :], blurred[stride:]
    for at in range(size):
        target[at] = here[at] + np.float32(CELL_BLUR) * (before[at] + after[at])
    return blurred


@kernel
def orientation_grid(points: Vectors, rotation: float) -> Vectors:
    """Return the grid of (7, n) line points that are rotated by some radians, clockwise as seen."""
    moved, counts = _normalised(points, rotation), np.zeros((SIDE + 2) ** 2 * PLANES, np.float32)
    for at in range(points.shape[1]):
        way = complex(moved[TANGENT_X, at], moved[TANGENT_Y, at])
        turns, weight = cmath.phase(way) / math.tau + 1, points[WEIGHT, at] * magnitude(way)
        x, y = moved[X, at], moved[Y, at]
        _count(counts, x, y, 0, 2 * BINS * turns, weight)
        for side in range(2):
            exposure = points[LEFT + side, at]
            if exposure > 0:
                facing = BINS * (turns + 0.25 + side / 2)
                _count(counts, x, y, BINS, facing, weight * exposure * math.sqrt(exposure))
    counts = _blurred(_blurred(counts, PLANES), (SIDE + 2) * PLANES)
    grid, totals = np.empty((CELLS, PLANES), np.float32), np.zeros(PLANES, np.float32)
    for cell in range(CELLS):
        start = ((cell // SIDE + 1) * (SIDE + 2) + cell % SIDE + 1) * PLANES
        for plane in range(PLANES):
            first = start + plane // BINS * BINS
            beside = (
                counts[np.uint64(first + (plane + 1) % BINS)] + counts[np.uint64(first + (plane - 1) % BINS)]
            )
            grid[cell, plane] = counts[np.uint64(start + plane)] + np.float32(BIN_BLUR) * beside
            totals[plane] += grid[cell, plane]
    lines, sides = 1e-12, 1e-12
    for plane in range(BINS):
        lines, sides = lines + totals[plane], sides + totals[BINS + plane]
    for plane in range(PLANES):
        totals[plane] = (1 - SILHOUETTE_SHARE) / lines if plane < BINS else SILHOUETTE_SHARE / sides
    for cell in range(CELLS):  # Square roots keep a line that is drawn twice from counting double.
        for plane in range(PLANES):
            grid[cell, plane] = np.sqrt(grid[cell, plane] * totals[plane])
    return grid


@kernel
def embedding(grid: Vectors) -> Vectors:
    """Return a grid's lowest spatial frequencies, as an (EMBEDDING_SIZE,) float32 vector of unit length."""
    values, total = np.zeros(EMBEDDING_SIZE, np.float32), np.float32(0)
    for wave in range(len(_BASIS)):
        sums = values[wave * PLANES : (wave + 1) * PLANES]
        for cell in range(CELLS):
            for plane in range(PLANES):
                sums[plane] += _BASIS[wave, cell] * grid[cell, plane]
    for at in range(EMBEDDING_SIZE):
        total += values[at] * values[at]
    for at in range(EMBEDDING_SIZE):
        values[at] /= np.sqrt(total)
    return values


@kernel
def guide_of(points: Vectors, box: Floats) -> tuple[SignedBytes, Floats]:
    """Return the guide points and the frame, as in `Grids`, of line points and their box."""
    (centre, radius, _, length), guide = moments(points), np.empty((4, GUIDE_POINTS), np.int8)
    at, passed, frame = 0, 0.0, np.empty(4)
    for number in range(GUIDE_POINTS):
        while passed + points[WEIGHT, at] < (number + 0.5) * length / GUIDE_POINTS:
            passed, at = passed + points[WEIGHT, at], at + 1
        for axis in range(2):
            place = (points[axis, at] - (centre.imag if axis else centre.real)) / radius
            guide[axis, number] = round(min(max(place * GUIDE_SCALE, -127.0), 127.0))
            guide[TANGENT_X + axis, number] = round(points[TANGENT_X + axis, at] * 127)
    frame[0], frame[1] = box[0] + centre.real * box[2], box[1] + centre.imag * box[2]
    frame[2], frame[3] = radius * box[2], length / radius
    return guide, frame


@kernel
def _store(grid: Vectors, packed: Bytes, embedded: SignedBytes) -> None:
    largest, values = np.float32(0), embedding(grid)
    for cell in range(CELLS):
        for plane in range(PLANES):
            largest = max(largest, grid[cell, plane])
    for cell in range(CELLS):
        for plane in range(BINS):
            low, high = grid[cell, plane] * (15 / largest), grid[cell, BINS + plane] * (15 / largest)
            packed[plane, cell] = int(low + 0.5) | int(high + 0.5) << 4
    for at in range(EMBEDDING_SIZE):
        embedded[at] = round(values[at] * EMBEDDING_SCALE)


def grids_of(contours: Contours) -> Grids:
    """Describe each figure of `contours`. The arrays are read-only, as a segment's are."""
    count = len(contours.starts) - 1
    grids = Grids(
        np.empty((count, BINS, CELLS), np.uint8),
        np.empty((count, EMBEDDING_SIZE), np.int8),
        np.empty((count, 4, GUIDE_POINTS), np.int8),
        np.empty((count, 4)),
    )
    for figure in range(count):
        points, box = lines_of_figure(contours, figure)
        _store(orientation_grid(points, 0.0), grids.packed[figure], grids.embeddings[figure])
        grids.guides[figure], grids.frames[figure] = guide_of(points, box)
    for array in grids:
        array.flags.writeable = False
    return grids
