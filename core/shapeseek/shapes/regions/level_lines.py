"""Find the closed level lines of a plane that run along its edges.

Well-contrasted level lines are the shape elements of Cao, Lisani, Morel, Musé and Sur, "A Theory of Shape
Identification" (2008). They do not depend on the colours on either side.
"""

import math

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Complexes, Indices, Vectors
from shapeseek.shapes.kernels.jit import helper, kernel

MARGIN = 2
"""A plane needs a border this wide of one value, which no level line crosses."""
# Levels are this far apart, so that one 32-bit word a pixel records which have been followed.
LEVEL_STEP = 8
# A line starts where neighbouring pixels differ by the first amount, across an edge of at least the second.
MIN_SEED_STEP, MIN_CONTRAST = 5, 14
# A step is weak below this share of the contrast at the start.
WEAK_CONTRAST = 0.3
# A line is given up once it has this many weak steps, and this share of all its steps.
WEAK_STEPS, WEAK_SHARE = 6, 0.15
MIN_STEPS, MAX_STEPS, MAX_LINES = 14, 8_000, 20_000
SEED_ROW_STEP = 3

CENTRE_X, CENTRE_Y, AREA, LENGTH, CONTRAST, ROUGHNESS = range(6)
"""The columns of a line's measures. The sign of its area says which side is brighter."""


@kernel
def closed_level_lines(plane: Bytes, ranges: Bytes, min_range: int) -> tuple[Complexes, Indices, Vectors]:
    """Follow the level line through the middle of each edge, and keep those that close with good contrast.

    `plane` is (rows, columns) uint8 with a MARGIN, and `ranges` its morphological gradient. No line starts
    where that is below `min_range`. The results are all the lines' points, counted from inside the margin;
    the (n + 1,) places at which the lines start; and their (n, 6) measures. Starting only at edges makes the
    cost follow their length, where thresholding at each level would read every pixel many times.
    """
    width, pixels, contrasts = plane.shape[1], plane.ravel(), ranges.ravel()
    followed = np.zeros(len(pixels), np.uint32)
    points, gaps = np.empty(2 * len(pixels) + MAX_STEPS, np.complex64), np.empty(MAX_STEPS, np.int32)
    starts, measures = np.zeros(MAX_LINES + 1, np.int32), np.empty((MAX_LINES, 6), np.float32)
    seeds, count = np.zeros(width, np.uint8), 0
    for y in range(MARGIN + 1, len(plane) - MARGIN, SEED_ROW_STEP):
        _mark_seeds(plane[y], seeds)
        for x in range(MARGIN, width - MARGIN):
            if not seeds[x] or ranges[y, x] < min_range:
                continue
            at = y * width + x
            low, high = int(min(pixels[at - 1], pixels[at])), int(max(pixels[at - 1], pixels[at]))
            middle = (int(pixels[at - 2]) + pixels[at + 1]) // 2
            number = (min(max(middle, low + LEVEL_STEP // 2), high - LEVEL_STEP // 2)) // LEVEL_STEP
            level, first = number * LEVEL_STEP + LEVEL_STEP // 2 - 1, starts[count]
            if not low <= level < high or followed[at] >> number & 1:
                continue
            steps, contrast = _follow(pixels, contrasts, width, x, y, level, followed, points[first:], gaps)
            if steps < MIN_STEPS:
                continue
            # Lines at nearby levels would repeat this one.
            spread = max(int(contrast) // (3 * LEVEL_STEP), 1)
            near = np.uint32(((2 << 2 * spread) - 1 << number >> spread) & 0xFFFFFFFF)
            for step in range(steps):
                followed[gaps[step]] |= near
            _measure(points[first : first + steps], measures[count])
            measures[count, CONTRAST] = contrast
            count += 1
            starts[count] = first + steps
            if count == MAX_LINES or starts[count] + MAX_STEPS > len(points):
                return points[: starts[count]], starts[: count + 1], measures[:count]
    return points[: starts[count]], starts[: count + 1], measures[:count]


@helper
def _mark_seeds(row: Bytes, seeds: Bytes) -> None:
    """Mark the pixels that differ from the one on their left more than their neighbours do."""
    for x in range(len(row) - 3):
        a, b, c, d = np.int16(row[x]), np.int16(row[x + 1]), np.int16(row[x + 2]), np.int16(row[x + 3])
        step = abs(c - b)
        is_peak = (step > abs(b - a)) & (step >= abs(d - c))
        seeds[x + 2] = is_peak & (step >= MIN_SEED_STEP) & (abs(d - a) >= MIN_CONTRAST)


@helper
def _follow(
    pixels: Bytes,
    contrasts: Bytes,
    width: int,
    x: int,
    y: int,
    level: int,
    followed: NDArray[np.uint32],
    points: Complexes,
    gaps: Indices,
) -> tuple[int, float]:
    """Walk round a line by marching squares. Return its steps, or 0, and its harmonic mean contrast."""
    # The state is a pixel above the level, and the step from it to a neighbour below.
    out_x, out_y, bit = -1, 0, np.uint32(1 << level // LEVEL_STEP)
    if pixels[y * width + x] <= level:
        x, out_x = x - 1, 1
    first, weak, inverse = (x, y, out_x, out_y), 0, np.float32(0)
    floor = max(MIN_CONTRAST, int(contrasts[y * width + x] * WEAK_CONTRAST))
    for step in range(MAX_STEPS):
        at, out, ahead = y * width + x, out_y * width + out_x, out_x * width - out_y
        gaps[step] = at + max(out_x, 0) if out_y == 0 else 0
        if out_y == 0:
            if followed[gaps[step]] & bit:  # This line has been tried before.
                break
            followed[gaps[step]] |= bit
        inside, outside = int(pixels[at]), int(pixels[at + out])
        contrast = max(contrasts[at], contrasts[at + out])
        weak += contrast < floor
        if weak > WEAK_STEPS + WEAK_SHARE * step:
            break
        inverse += np.float32(1) / np.float32(contrast + 4)
        part = np.float32(inside - level - 0.5) / np.float32(inside - outside)
        points[step] = complex(x + (0.5 - MARGIN) + part * out_x, y + (0.5 - MARGIN) + part * out_y)
        beside, across = int(pixels[at + ahead]), int(pixels[at + ahead + out])
        if across > level and (beside > level or inside + outside + beside + across > 4 * level + 2):
            x, y, out_x, out_y = x - out_y + out_x, y + out_x + out_y, out_y, -out_x
        elif beside > level:
            x, y = x - out_y, y + out_x
        else:
            out_x, out_y = -out_y, out_x
        if (x, y, out_x, out_y) == first:
            return step + 1, (step + 1) / float(inverse) - 4
    return 0, 0.0


@helper
def _measure(points: Complexes, measures: Vectors) -> None:
    area = length = bend = 0.0
    moment, last, before = 0j, points[-1] - points[0], points[-1] - points[-3]
    for at in range(len(points)):
        here = points[at] - points[0]
        cross = last.real * here.imag - last.imag * here.real
        area, moment = area + cross, moment + cross * (last + here)
        length += math.sqrt((here - last).real ** 2 + (here - last).imag ** 2)
        last = here
        if at % 2:
            chord = points[at] - points[at - 2]
            turn = chord * before.conjugate()
            bend += min(abs(turn.imag) / (max(turn.real, 0) + 1e-6), 0.5)
            before = chord
    centre = points[0] + moment / (3 * area + 1e-9)
    measures[CENTRE_X], measures[CENTRE_Y], measures[AREA] = centre.real, centre.imag, area / 2
    measures[LENGTH], measures[ROUGHNESS] = length, 4 * bend / len(points)
