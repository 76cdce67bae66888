"""Refine a figure's pose in a picture to a homography, by pulling its points onto the nearest edges.

This is the point-to-line least squares of edge trackers, as in Drummond and Cipolla, "Real-time visual
tracking of complex structures" (2002), from coarse to fine.
"""

import math

import numpy as np

from shapeseek.shapes.arrays import Complexes, Floats, Vectors
from shapeseek.shapes.containment.pyramid import Pyramid, dot, level_at, nearest_edge, step_across
from shapeseek.shapes.containment.templates import TANGENT_X, TANGENT_Y, X, Y
from shapeseek.shapes.kernels.jit import helper, kernel

# For each round: the figure's radius in the level's pixels, how many of those an edge may be away, the
# stride through the samples, the residual at which a point's weight is halved, and the least share found.
ROUNDS = (
    (22.0, 3, 4, 2.0, 0.25),
    (22.0, 3, 3, 1.5, 0.25),
    (30.0, 2, 3, 1.0, 0.3),
    (45.0, 2, 3, 0.8, 0.3),
    (64.0, 2, 2, 0.7, 0.3),
    (64.0, 2, 2, 0.6, 0.3),
)
FINEST_RADIUS = ROUNDS[-1][0]
# An edge runs the figure's way if the angle between them has at least this squared cosine: 33 degrees.
MIN_ALIGNMENT = 0.7
# Damping keeps a circle from spinning. Perspective is pulled towards none, and may not exceed the last value.
DAMPING, PERSPECTIVE_PRIOR, MAX_PERSPECTIVE = 0.002, 0.0003, 0.35
WORK_SIZE = 64


@helper
def projected(
    homography: Floats, x: float, y: float, across: float, down: float
) -> tuple[complex, complex, float]:
    """Map a point and a tangent by the first eight entries of a homography. Also return 1 / w."""
    h = homography
    inverse = 1 / (h[6] * x + h[7] * y + 1)
    point = complex(h[0] * x + h[1] * y + h[2], h[3] * x + h[4] * y + h[5]) * inverse
    tangent = complex(h[0] * across + h[1] * down, h[3] * across + h[4] * down)
    return point, (tangent - point * (h[6] * across + h[7] * down)) * inverse, inverse


@helper
def placed(
    homography: Floats, samples: Vectors, at: int, winding: float
) -> tuple[complex, complex, float, float]:
    """Return a sample's place in the picture, its unit normal, 1 / w, and how much the map stretches it."""
    tangent_x, tangent_y = samples[TANGENT_X, at], samples[TANGENT_Y, at]
    point, tangent, inverse = projected(homography, samples[X, at], samples[Y, at], tangent_x, tangent_y)
    stretch = math.sqrt(tangent.real**2 + tangent.imag**2) + 1e-12
    return point, tangent * complex(0, -winding / stretch), inverse, stretch


@helper
def determinant(homography: Floats) -> float:
    """Return the signed factor by which a homography scales areas at the origin."""
    h = homography
    return float((h[0] - h[2] * h[6]) * (h[4] - h[5] * h[7]) - (h[1] - h[2] * h[7]) * (h[3] - h[5] * h[6]))


@kernel
def refine(
    pyramid: Pyramid,
    samples: Vectors,
    pose: Complexes,
    anchor: Complexes,
    homography: Floats,
    polarity: Floats,
) -> bool:
    """Refine an affine pose, and say whether it held. `anchor` is the frame of the feature that gave it.

    The results are written to the (8,) `homography`, and to the (3,) `polarity`, which is the usual change
    of colour across the figure's edges. That tells the two sides of a thin stroke apart.
    """
    h, (shift, a, b) = homography, (pose[0], pose[1], pose[2])
    h[0], h[1], h[2], h[3], h[4], h[5] = (
        (a + b).real,
        (b - a).imag,
        shift.real,
        (a + b).imag,
        (a - b).real,
        shift.imag,
    )
    h[6] = h[7] = polarity[0] = polarity[1] = polarity[2] = 0
    radius, winding = math.sqrt(abs(determinant(h))), math.copysign(1.0, determinant(h))
    work, system, row, steps = np.empty(WORK_SIZE, np.float32), np.empty((8, 9)), np.empty(9), np.empty(3)
    level = level_at(pyramid, 2**0.5 * radius / ROUNDS[0][0])
    for at in range(0, samples.shape[1], 2):
        point, normal, _, _ = placed(h, samples, at, winding)
        _add(polarity, step_across(pyramid.values, level, point * level.zoom, 0.7 * normal))
    for number in range(len(ROUNDS)):
        level_radius, reach, stride, softness, min_share = ROUNDS[number]
        level, count, found = level_at(pyramid, 2**0.5 * radius / level_radius), samples.shape[1] / stride, 0
        system[:], steps[:] = 0, 0
        for at in range(number % stride, samples.shape[1], stride):
            point, normal, inverse, _ = placed(h, samples, at, winding)
            offset, step, alignment = nearest_edge(
                pyramid.values, level, point * level.zoom, normal, reach, polarity, work
            )
            if alignment < MIN_ALIGNMENT:
                continue
            x, y, found = samples[X, at], samples[Y, at], found + 1
            weight = (1 if dot(step, polarity) >= 0 else 0.4) / (1 + (offset / softness) ** 2)
            if number < 2:  # The pose is right near its feature, and less so the farther from it.
                away = (x - anchor[0].real) ** 2 + (y - anchor[0].imag) ** 2
                weight /= 1 + away / (anchor[1].real ** 2 * (4 + 12 * number))
            # Perspective is taken about the figure's centre and in radii, which keeps the system well scaled.
            depth = -(normal.real * (point.real - h[2]) + normal.imag * (point.imag - h[5])) / radius
            for first, factor in (
                (0, normal.real * inverse),
                (3, normal.imag * inverse),
                (6, depth * inverse),
            ):
                row[first], row[first + 1], row[first + 2] = factor * x, factor * y, factor
            row[8] = offset / level.zoom
            _add(steps, step)
            for i in range(8):
                for j in range(9):
                    system[i, j] += weight * row[i] * row[j]
        if found < min_share * count:
            return False
        polarity[0], polarity[1], polarity[2] = steps[0], steps[1], steps[2]
        _step(h, system, count * DAMPING * (1 if number else 10), count, radius)
        if not abs(h[6]) + abs(h[7]) < MAX_PERSPECTIVE:
            return False
    return determinant(h) * winding > 0


@helper
def _add(total: Floats, colour: tuple[float, float, float]) -> None:
    total[0], total[1], total[2] = total[0] + colour[0], total[1] + colour[1], total[2] + colour[2]


@helper
def _step(h: Floats, system: Floats, perspective_damping: float, count: float, radius: float) -> None:
    """Solve the (8, 9) normal equations by elimination, and move the homography by the solution."""
    for i in range(8):
        system[i, i] += DAMPING * count if i < 6 else perspective_damping
        system[i, 8] -= 0 if i < 6 else PERSPECTIVE_PRIOR * count * h[i] * radius
    for i in range(8):
        for j in range(8):
            factor = 0 if j == i else system[j, i] / system[i, i]
            for column in range(i, 9):
                system[j, column] -= factor * system[i, column]
    for i in range(6):
        h[i] += system[i, 8] / system[i, i]
    for axis in range(2):
        change = system[6 + axis, 8] / system[6 + axis, 6 + axis] / radius
        h[axis], h[3 + axis], h[6 + axis] = (
            h[axis] + h[2] * change,
            h[3 + axis] + h[5] * change,
            h[6 + axis] + change,
        )
