"""Choose the regions of a picture that are most likely to belong to a mark."""

import math
from collections.abc import Iterator

import cv2
import numpy as np

from shapeseek.shapes.arrays import Bytes, Flags, Vectors
from shapeseek.shapes.kernels.jit import kernel
from shapeseek.shapes.regions.curves import Curves, joined
from shapeseek.shapes.regions.level_lines import (
    AREA,
    CENTRE_X,
    CENTRE_Y,
    CONTRAST,
    LENGTH,
    MARGIN,
    ROUGHNESS,
    closed_level_lines,
)

# A region has at least this many of its plane's pixels. Beyond the second area, size earns it nothing more.
MIN_AREA, FULL_AREA = 12, 3_000
# In a textured picture, lines start only at edges that are this many times as strong as the average.
SEED_OVER_MEAN = 1.2
# A region's rating is the logarithm of its contrast, plus these multiples of that of its area and of its
# roughness. It loses these multiples of the logarithms of how many better ones are like it, and near it.
AREA_WEIGHT, ROUGHNESS_WEIGHT, LIKE_WEIGHT, NEAR_WEIGHT = 0.2, -5.0, 0.3, 0.2
# Nearness is judged on a grid of this many cells along the longer side.
GRID_CELLS = 8
_NEIGHBOURHOOD = np.ones((3, 3), np.uint8)


def best_regions(pixels: Bytes, count: int) -> tuple[Curves, float]:
    """Return up to `count` regions of a (rows, columns, 3) RGB picture, and the length of all that it has.

    The body text of a page has the best contrast, and would take every place if crowding cost nothing.
    """
    lines, measured = [], []
    for plane, zoom, gain in _planes(pixels):
        border = int(np.median(np.concatenate([plane[0], plane[-1], plane[:, 0], plane[:, -1]])))
        padded = np.pad(plane, MARGIN, constant_values=border)
        ranges = np.asarray(cv2.morphologyEx(padded, cv2.MORPH_GRADIENT, _NEIGHBOURHOOD), np.uint8)
        points, starts, measures = closed_level_lines(
            padded, ranges, int(SEED_OVER_MEAN * cv2.mean(ranges)[0])
        )
        lines.append(Curves(points * np.float32(zoom), starts))
        is_large = np.abs(measures[:, [AREA]]) >= MIN_AREA
        measured.append(measures * np.array([zoom, zoom, zoom**2, zoom, gain, 1], np.float32) * is_large)
    measures = np.concatenate(measured)
    order = np.flatnonzero(measures[:, AREA])
    areas, contrasts, roughness = np.abs(measures[order][:, [AREA, CONTRAST, ROUGHNESS]]).T
    ratings = np.log(contrasts + 1) + AREA_WEIGHT * np.log(np.minimum(areas, FULL_AREA))
    ratings += ROUGHNESS_WEIGHT * roughness
    best = np.argsort(-ratings, kind="stable")
    best = best[_are_distinct(measures[order[best]], *pixels.shape[:2])]
    ratings = ratings[best] - _crowding(measures[order[best]], max(pixels.shape[:2]) / GRID_CELLS)
    chosen = order[best[np.sort(np.argsort(-ratings, kind="stable")[:count])]]
    return joined(lines).take(chosen), float(measures[order[best], LENGTH].sum())


def halved(pixels: Bytes) -> Bytes:
    """Return a picture at half its size, without any odd last row and column."""
    even = pixels[: len(pixels) // 2 * 2, : pixels.shape[1] // 2 * 2]
    return np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)


def _planes(pixels: Bytes) -> Iterator[tuple[Bytes, int, float]]:
    """Yield each plane with the size of its pixels and a factor on its contrasts.

    Any colour differs from white in its lowest channel, and from black in its highest. The planes at half
    the size find soft edges, and those between two colours of one brightness.
    """
    red, green, blue = cv2.split(pixels)
    lowest, highest = cv2.min(cv2.min(red, green), blue), cv2.max(cv2.max(red, green), blue)
    is_grey = np.array_equal(lowest, highest)
    planes = [(lowest, 1, 1.0)] + [(highest, 1, 1.0)] * (not is_grey)
    if min(pixels.shape[:2]) >= 2:
        half = halved(pixels)
        planes.append((cv2.cvtColor(half, cv2.COLOR_RGB2GRAY), 2, 0.8))
        red, green, blue = cv2.split(half)
        for warm, cool in ((red, green), (cv2.addWeighted(red, 0.5, green, 0.5, 0), blue))[2 * is_grey :]:
            planes.append((cv2.addWeighted(warm, 0.5, cool, -0.5, 128), 2, 1.5))
    return ((np.asarray(plane, np.uint8), zoom, gain) for plane, zoom, gain in planes)


@kernel
def _are_distinct(measures: Vectors, height: int, width: int) -> Flags:
    """Say which lines do not repeat an earlier one, as those of another plane often do."""
    cell, distinct = 8, np.ones(len(measures), np.bool_)
    # Each cell has a linked list of the lines whose centres lie in it.
    latest = np.full((height // cell + 3, width // cell + 3), -1, np.int32)
    previous = np.empty(len(measures), np.int32)
    for line in range(len(measures)):
        x, y = measures[line, CENTRE_X], measures[line, CENTRE_Y]
        area, length = abs(measures[line, AREA]), measures[line, LENGTH]
        row, column = int(min(max(y, 0), height)) // cell + 1, int(min(max(x, 0), width)) // cell + 1
        for near in range(9):
            other = latest[row + near // 3 - 1, column + near % 3 - 1]
            while other >= 0 and distinct[line]:
                apart = (measures[other, CENTRE_X] - x) ** 2 + (measures[other, CENTRE_Y] - y) ** 2
                distinct[line] = (
                    apart > 0.6 + 0.004 * area
                    or abs(abs(measures[other, AREA]) - area) > 0.45 * length + 0.03 * area
                    or abs(measures[other, LENGTH] - length) > 0.12 * length + 3
                )
                other = previous[other]
        if distinct[line]:
            previous[line], latest[row, column] = latest[row, column], line
    return distinct


@kernel
def _crowding(measures: Vectors, cell: float) -> Vectors:
    """Return what each line loses for the earlier ones of a like size and contrast, and for those near it."""
    costs = np.empty(len(measures), np.float32)
    like, near = np.zeros((2, 32, 32), np.float32), np.zeros((GRID_CELLS + 3, GRID_CELLS + 3), np.float32)
    for line in range(len(measures)):
        polarity, size = int(measures[line, AREA] > 0), min(int(math.log2(abs(measures[line, AREA]))), 30)
        contrast = min(max(int(4 * math.log2(measures[line, CONTRAST] + 1)) - 8, 1), 30)
        row = int(min(max(measures[line, CENTRE_Y] / cell, 0), GRID_CELLS)) + 1
        column = int(min(max(measures[line, CENTRE_X] / cell, 0), GRID_CELLS)) + 1
        like_count = near_count = 4.0
        for at in range(9):
            like_count += like[polarity, size + at // 3 - 1, contrast + at % 3 - 1]
            near_count += near[row + at // 3 - 1, column + at % 3 - 1]
        costs[line] = LIKE_WEIGHT * math.log(like_count) + NEAR_WEIGHT * math.log(near_count)
        like[polarity, size, contrast] += 1
        near[row, column] += 1
    return costs
