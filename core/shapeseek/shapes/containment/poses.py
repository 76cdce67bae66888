"""Turn matches of local features into affine poses of a figure in a picture.

A pose is a row of three complex numbers: the c, a and b of the map z -> c + a z + b conj(z).
"""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Complexes, Indices, Vectors
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.regions.features import MAGNITUDE_POWER, Features
from shapeseek.shapes.units import HARMONICS, RINGS, STEPS

ANGLES = 64
# Features must correlate this well. A symmetric one gives a pose for each peak within this much of its best.
MIN_CORRELATION, PEAK_SLACK, MAX_POSES_A_MATCH = 0.72, 0.04, 8
# A view may shorten one direction by this factor, as one from 73 degrees aside does.
MAX_TILT = 3.5
# Refinement may still bring a pose that is this many radians outside the limit on rotation back inside it.
ROTATION_SLACK = 0.2

_WAVES = np.exp(1j * math.tau / ANGLES * np.outer(np.arange(HARMONICS), np.arange(ANGLES)))
_COS, _SIN = _WAVES.real.astype(np.float32), _WAVES.imag.astype(np.float32)
_TURNS = np.exp(1j * math.tau / STEPS * np.arange(STEPS)).astype(np.complex64)
_MAGNITUDES = ((np.arange(256) / 255) ** (1 / MAGNITUDE_POWER)).astype(np.float32)


class Poses(NamedTuple):
    """The n poses that m matches gave."""

    maps: Complexes
    """(n, 3), from a figure's radii to the picture's pixels."""
    matches: Indices
    correlations: Vectors
    """(m,): each match's best, which is at least MIN_CORRELATION."""


@kernel
def poses_of(
    figure: Features, picture: Features, matches: Indices, mirror: bool, max_rotation: float
) -> Poses:
    """Return the poses within the limits that lay a figure's features on a picture's.

    `matches` is (m, 2), with a row of each. `max_rotation` is in radians.
    """
    room = len(matches) * MAX_POSES_A_MATCH
    found = Poses(
        np.empty((room, 3), np.complex64), np.empty(room, np.int32), np.empty(len(matches), np.float32)
    )
    heights, count = np.empty((2, ANGLES), np.float32), 0
    for match in range(len(matches)):
        ours, theirs = matches[match, 0], matches[match, 1]
        best = _correlate(figure, ours, picture, theirs, heights)
        found.correlations[match] = min(max(best, MIN_CORRELATION), 1)
        if best < MIN_CORRELATION:
            continue
        centre, a, b = figure.frames[ours, 0], figure.frames[ours, 1].real, figure.frames[ours, 2]
        determinant, end = a * a - b.real**2 - b.imag**2, count + MAX_POSES_A_MATCH
        a, b = a / determinant, b * (-1 / determinant)
        for at in range(2 * ANGLES):
            mirrored, step = at // ANGLES, at % ANGLES
            height = heights[mirrored, step]
            if height < best - PEAK_SLACK or count == end:
                continue
            before, after, offset = heights[mirrored, step - 1], heights[mirrored, (step + 1) % ANGLES], 0.0
            if before < height >= after:
                offset = (before - after) / (2 * (before - 2 * height + after))
            elif step or height < best - PEAK_SLACK / 16:  # A circle has no peak, and is taken upright.
                continue
            angle = (step + offset) * (math.tau / ANGLES)
            turn = complex(math.cos(angle), math.sin(angle))
            first, second = (turn * b.conjugate(), turn * a) if mirrored else (turn * a, turn * b)
            to_a, to_b = picture.frames[theirs, 1], picture.frames[theirs, 2]
            linear, conjugate = (
                to_a * first + to_b * second.conjugate(),
                to_a * second + to_b * first.conjugate(),
            )
            _, tilt, is_mirrored, rotation = decomposed(linear, conjugate)
            if (
                tilt < MAX_TILT
                and (mirror or not is_mirrored)
                and abs(rotation) <= max_rotation + ROTATION_SLACK
            ):
                shift = picture.frames[theirs, 0] - linear * centre - conjugate * centre.conjugate()
                found.maps[count, 0], found.maps[count, 1], found.maps[count, 2] = shift, linear, conjugate
                found.matches[count] = match
                count += 1
    return Poses(found.maps[:count], found.matches[:count], found.correlations)


@helper
def _correlate(figure: Features, ours: int, picture: Features, theirs: int, heights: Vectors) -> float:
    """Write the correlation at each rotation, plain and then mirrored, and return the highest."""
    for step in range(ANGLES):
        heights[0, step] = heights[1, step] = 0
    for harmonic in range(HARMONICS):
        plain = mirrored = np.complex64(0)
        for ring in range(RINGS):
            at = ring * HARMONICS + harmonic
            size = _MAGNITUDES[figure.magnitudes[ours, at]] * _MAGNITUDES[picture.magnitudes[theirs, at]]
            first, second = figure.phases[ours, at], picture.phases[theirs, at]
            plain += size * _TURNS[np.uint8(second - first)]
            mirrored += size * _TURNS[np.uint8(second + first)]
        for step in range(ANGLES):
            cos, sin = _COS[harmonic, step], _SIN[harmonic, step]
            heights[0, step] += plain.real * cos + plain.imag * sin
            heights[1, step] += mirrored.real * cos + mirrored.imag * sin
    best = np.float32(0)
    for step in range(ANGLES):
        best = max(best, heights[0, step], heights[1, step])
    return float(best)


@kernel
def decomposed(a: complex, b: complex) -> tuple[float, float, bool, float]:
    """Return the scale, tilt, mirroring and rotation of the map z -> a z + b conj(z).

    The tilt is the longest stretch over the shortest. The rotation is in radians, counter-clockwise as seen.
    """
    plain, mirrored = math.sqrt(a.real**2 + a.imag**2), math.sqrt(b.real**2 + b.imag**2)
    long, short, main = plain + mirrored, abs(plain - mirrored), -b if mirrored > plain else a
    return (
        math.sqrt(long * short),
        long / (short + 1e-30),
        mirrored > plain,
        -math.atan2(main.imag, main.real),
    )
