"""A picture at each halving of its size, and the ways in which kernels read it."""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Bytes, Floats, Integers, Vectors
from shapeseek.shapes.kernels.jit import helper, shared
from shapeseek.shapes.regions.selection import halved

MIN_SIDE = 24
# An edge is a step of at least this many grey levels. One of the unexpected polarity counts for this much.
MIN_STEP, OTHER_POLARITY = 2.0, 0.55

Colour = tuple[float, float, float]


class Pyramid(NamedTuple):
    """The levels of a picture, one after another in a flat array."""

    values: Bytes
    levels: Integers
    """(levels, 3): where each starts in `values`, and its rows and columns."""


class Level(NamedTuple):
    """One level of a pyramid."""

    start: int
    rows: int
    columns: int
    zoom: float
    """Its size over the whole picture's."""


def halvings(pixels: Bytes) -> list[Bytes]:
    """Return a picture, and each halving of it down to MIN_SIDE."""
    levels = [pixels]
    while min(levels[-1].shape[:2]) >= 2 * MIN_SIDE:
        levels.append(halved(levels[-1]))
    return levels


def pyramid_of(levels: list[Bytes]) -> Pyramid:
    """Join a picture's levels."""
    starts = np.cumsum([0, *(level.size for level in levels[:-1])])
    shapes = np.column_stack([starts, [level.shape[:2] for level in levels]])
    return Pyramid(np.concatenate([level.ravel() for level in levels]), shapes)


@helper
def level_at(pyramid: Pyramid, reduction: float) -> Level:
    """Return the smallest level that is reduced by no more than a factor."""
    number = min(int(math.log2(max(reduction, 1.0))), len(pyramid.levels) - 1)
    shape = pyramid.levels[number]
    return Level(shape[0], shape[1], shape[2], 1 / (1 << number))


@helper
def colour_at(values: Bytes, level: Level, point: complex) -> Colour:
    """Interpolate an RGB level at a point in its own pixels. Outside it, the nearest pixel is taken."""
    x, y = (
        max(0.0, min(level.columns - 1.001, point.real - 0.5)),
        max(0.0, min(level.rows - 1.001, point.imag - 0.5)),
    )
    right, down = np.float32(x - int(x)), np.float32(y - int(y))
    both = right * down
    weights = np.float32(1) - right - down + both, right - both, down - both, both
    at, row = level.start + (int(y) * level.columns + int(x)) * 3, level.columns * 3
    return (
        _mixed(values, at, row, weights),
        _mixed(values, at + 1, row, weights),
        _mixed(values, at + 2, row, weights),
    )


@helper
def _mixed(values: Bytes, at: int, row: int, weights: tuple[np.float32, ...]) -> float:
    # Unsigned indices spare numba a test for negative ones.
    above = weights[0] * values[np.uint64(at)] + weights[1] * values[np.uint64(at + 3)]
    return float(
        above + weights[2] * values[np.uint64(at + row)] + weights[3] * values[np.uint64(at + row + 3)]
    )


@shared
def step_across(values: Bytes, level: Level, point: complex, half_step: complex) -> Colour:
    """Return the change of colour from half a step before a point to half a step after it."""
    after, before = colour_at(values, level, point + half_step), colour_at(values, level, point - half_step)
    return after[0] - before[0], after[1] - before[1], after[2] - before[2]


@helper
def dot(first: Colour, second: Colour | Floats) -> float:
    """Return the mean product of two colours' channels."""
    return float(first[0] * second[0] + first[1] * second[1] + first[2] * second[2]) / 3


@shared
def nearest_edge(
    values: Bytes, level: Level, point: complex, normal: complex, reach: int, polarity: Floats, work: Vectors
) -> tuple[float, Colour, float]:
    """Look along a normal for the edge that is strongest, nearest and most like the (3,) `polarity`.

    Returns how far along it lies, the change of colour across it, and the squared cosine of the angle
    between its gradient and the normal, which is 0 if there is no edge. `work` has room for 2 `reach` + 3.
    """
    if not (0 < point.real < level.columns and 0 < point.imag < level.rows):
        return 0.0, (0.0, 0.0, 0.0), 0.0
    last = colour_at(values, level, point - (reach + 1.5) * normal)
    for at in range(2 * reach + 3):
        here = colour_at(values, level, point + (at - reach - 0.5) * normal)
        step, last = (here[0] - last[0], here[1] - last[1], here[2] - last[2]), here
        work[at] = math.copysign(math.sqrt(dot(step, step)), dot(step, polarity))
    best, best_merit = 0, 0.0
    for at in range(1, 2 * reach + 2):
        sign, size = math.copysign(1.0, work[at]), abs(work[at])
        if size > MIN_STEP and sign * work[at - 1] <= size > sign * work[at + 1]:
            merit = math.sqrt(size) * (1 if sign > 0 else OTHER_POLARITY)
            merit /= 1 + ((at - reach - 1) / (reach + 0.5)) ** 2
            if merit > best_merit:
                best, best_merit = at, merit
    if not best:
        return 0.0, (0.0, 0.0, 0.0), 0.0
    before, peak, after = work[best - 1], work[best], work[best + 1]
    offset = best - reach - 1 + (before - after) / (2 * (before - 2 * peak + after))
    across = step_across(values, level, point + offset * normal, normal)
    along = step_across(values, level, point + offset * normal, 1j * normal)
    return offset, across, dot(across, across) / (dot(across, across) + dot(along, along) + 1)
