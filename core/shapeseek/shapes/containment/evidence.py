"""Measure what a picture shows of a figure that has been laid on it."""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Floats, Vectors
from shapeseek.shapes.containment.pyramid import Pyramid, colour_at, dot, level_at, nearest_edge
from shapeseek.shapes.containment.refinement import (
    FINEST_RADIUS,
    MIN_ALIGNMENT,
    WORK_SIZE,
    determinant,
    placed,
    projected,
)
from shapeseek.shapes.containment.templates import LENGTH, OUTLINE, X, Y
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.regions.curves import Curves

# An edge may lie this many pixels off, plus this share of the figure's radius, at one standard deviation.
PIXEL_TOLERANCE, RADIUS_TOLERANCE = 0.55, 0.012
# An edge with less than this share of the figure's mean contrast counts in proportion.
MIN_CONTRAST_SHARE = 0.2
# Bends are measured over this many pixels, since the picture cannot confirm finer ones. None exceeds this.
BEND_PIXELS, MAX_BEND = 2.5, 1.8
# A run of edge that turns through fewer radians than this is found anywhere.
PLAIN_RUN = 2.5
# Clutter is sought on a grid of at most this many cells a side, which reaches this many radii further out.
MAX_GRID, GRID_MARGIN = 80, 0.25
# A step between cells counts in part from the first share of the figure's contrast, and fully at the second.
FAINT_STEP, FULL_STEP = 0.15, 0.5


class Agreement(NamedTuple):
    """How well the picture's edges follow the figure's."""

    covered: float
    """The share of the figure's samples that have an edge, each weighted by how near it is."""
    covered_bends: float
    """The same share of the figure's turning. Straight lines are everywhere, and bends are not."""
    length: float
    """The length that is covered, in pixels."""
    runs: float
    """The radians by which each outline's best unbroken run turns further than a plain one, summed."""
    gap: float
    """The longest run that is missing, as a share of the figure."""
    contrast: float
    tolerance: float
    """In the picture's pixels."""


@kernel
def agreement_of(
    pyramid: Pyramid, samples: Vectors, homography: Floats, polarity: Floats, angles: Floats
) -> Agreement:
    """Compare the figure with the picture's edges, and write the angle between them at each sample."""
    count, area = samples.shape[1], determinant(homography)
    radius, winding = math.sqrt(abs(area)), math.copysign(1.0, area)
    level = level_at(pyramid, 2**0.5 * radius / FINEST_RADIUS)
    tolerance = PIXEL_TOLERANCE + RADIUS_TOLERANCE * radius * level.zoom
    reach, work = min(int(2.2 * tolerance + 0.5), WORK_SIZE // 2 - 2), np.empty(WORK_SIZE, np.float32)
    columns = np.zeros((6, count))
    offsets, strengths, sides, directions, lengths, fits = (
        columns[0],
        columns[1],
        columns[2],
        columns[3],
        columns[4],
        columns[5],
    )
    found, contrast, bias = 1e-9, 1e-9, 0.0
    for at in range(count):
        point, normal, _, stretch = placed(homography, samples, at, winding)
        directions[at], lengths[at] = math.atan2(normal.imag, normal.real), stretch * samples[LENGTH, at]
        offset, step, aligned = nearest_edge(
            pyramid.values, level, point * level.zoom, normal, reach, polarity, work
        )
        angles[at] = math.acos(math.sqrt(aligned))
        if aligned >= MIN_ALIGNMENT:
            offsets[at], strengths[at], sides[at] = (
                offset,
                math.sqrt(dot(step, step)),
                dot(step, polarity) > 0,
            )
            found, contrast = found + 1, contrast + strengths[at]
            bias += offset * sides[at]
    # A bolder or a thinner print moves all edges alike.
    contrast, bias = contrast / found, min(max(bias / found, -0.6 * tolerance), 0.6 * tolerance)
    covered = length = gap = missing = 0.0
    for at in range(count):
        nearness = math.exp(-0.5 * ((offsets[at] - bias * sides[at]) / tolerance) ** 2)
        fits[at] = nearness * min(strengths[at] / (MIN_CONTRAST_SHARE * contrast), 1)
        covered, length = covered + fits[at], length + fits[at] * lengths[at]
        missing = max(missing + 1 - fits[at] / 0.6, 0)
        gap = max(gap, missing)
    bends, runs = _bends(samples[OUTLINE], directions, lengths, fits)
    return Agreement(covered / count, bends, length, runs, gap / count, contrast, tolerance / level.zoom)


@helper
def _bends(outlines: Vectors, directions: Floats, lengths: Floats, fits: Floats) -> tuple[float, float]:
    """Return the share of the turning that is covered, and `Agreement.runs`."""
    total, covered, runs, run, best, passed, last = 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0
    for at in range(1, len(fits)):
        passed += lengths[at]
        if outlines[at] != outlines[last]:
            runs, run, best, passed, last = runs + max(best - PLAIN_RUN, 0), 0.0, 0.0, 0.0, at
        elif passed >= BEND_PIXELS:
            bend = min(abs((directions[at] - directions[last] + math.pi) % math.tau - math.pi), MAX_BEND)
            fit = (fits[at] + fits[last]) / 2
            total, covered, run = total + bend, covered + bend * fit, max(run + bend * (fit - 0.5), 0)
            best, passed, last = max(best, run), 0.0, at
    return covered / total, runs + max(best - PLAIN_RUN, 0)


@kernel
def clutter_of(
    pyramid: Pyramid,
    curves: Curves,
    signs: Floats,
    samples: Vectors,
    homography: Floats,
    agreement: Agreement,
) -> tuple[float, float]:
    """Measure the picture's edges that the figure does not have.

    The results are their length inside the figure's own area, over the length of its outlines, and the
    share of its surroundings that they take up.
    """
    radius, left, top, right, bottom, length = (
        math.sqrt(abs(determinant(homography))),
        0.0,
        0.0,
        0.0,
        0.0,
        0.0,
    )
    for at in range(samples.shape[1]):
        left, right = min(left, samples[X, at]), max(right, samples[X, at])
        top, bottom, length = (
            min(top, samples[Y, at]),
            max(bottom, samples[Y, at]),
            length + samples[LENGTH, at],
        )
    corner, width, height = (
        complex(left, top) - GRID_MARGIN * (1 + 1j),
        right - left + 2 * GRID_MARGIN,
        bottom - top + 2 * GRID_MARGIN,
    )
    cell = max(math.sqrt(width * height) / min(max(2.4 * radius, 24), MAX_GRID), 1.3 / radius)
    rows, columns = int(height / cell) + 3, int(width / cell) + 3
    windings, near = np.zeros((rows, columns), np.int32), np.zeros((rows, columns), np.bool_)
    reach = max((1.6 * agreement.tolerance + 0.5) / radius / cell, 1.0)
    for curve in range(len(signs)):
        last = (curves.points[curves.starts[curve + 1] - 1] - corner) * (1 / cell)
        for at in range(curves.starts[curve], curves.starts[curve + 1]):
            here = (curves.points[at] - corner) * (1 / cell)
            _draw(last, here, int(signs[curve]), reach, windings, near)
            last = here
    level, colours = level_at(pyramid, cell * radius / 1.2), np.empty((rows, columns, 3))
    inside = outside = 0.0
    outside_cells = 1
    for row in range(rows):
        winding = 0
        for column in range(columns):
            winding += windings[row, column]
            if near[row, column]:
                continue
            point = projected(homography, corner.real + column * cell, corner.imag + row * cell, 0.0, 0.0)[0]
            colour, largest = colour_at(pyramid.values, level, point * level.zoom), 0.0
            colours[row, column, 0], colours[row, column, 1], colours[row, column, 2] = colour
            for y, x in ((row - 1, column), (row, column - 1)):
                if min(x, y) >= 0 and not near[y, x]:
                    step = (
                        colour[0] - colours[y, x, 0],
                        colour[1] - colours[y, x, 1],
                        colour[2] - colours[y, x, 2],
                    )
                    largest = max(largest, dot(step, step))
            edge = min(
                max(math.sqrt(largest) / agreement.contrast - FAINT_STEP, 0) / (FULL_STEP - FAINT_STEP), 1
            )
            if winding:
                inside += edge
            else:
                outside, outside_cells = outside + edge, outside_cells + 1
    return inside * cell / length, outside / outside_cells


@helper
def _draw(
    start: complex, end: complex, sign: int, reach: float, windings: np.ndarray, near: np.ndarray
) -> None:
    """Record where a short segment crosses the grid's rows, and mark the cells that are near it."""
    rows, columns = near.shape
    for row in range(
        max(math.ceil(min(start.imag, end.imag)), 0), min(math.ceil(max(start.imag, end.imag)), rows)
    ):
        x = start.real + (row - start.imag) / (end.imag - start.imag) * (end.real - start.real)
        windings[row, min(max(math.ceil(x), 0), columns - 1)] += sign if end.imag > start.imag else -sign
    steps = int(abs((end - start).real) + abs((end - start).imag)) + 1
    for step in range(steps):
        point = start + (end - start) * (step / steps)
        for row in range(max(math.ceil(point.imag - reach), 0), min(int(point.imag + reach) + 1, rows)):
            for column in range(
                max(math.ceil(point.real - reach), 0), min(int(point.real + reach) + 1, columns)
            ):
                near[row, column] = True
