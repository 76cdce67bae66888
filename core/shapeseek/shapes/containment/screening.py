"""Screen thousands of poses by whether the picture has edges of the right orientation near a few points.

Each pixel holds one bit for each orientation that is near it, as in Hinterstoisser and others, "Gradient
response maps for real-time detection of textureless objects" (2012). Where many bits are set, as in
foliage, to find one says little, and it counts for that much less.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Complexes, Indices, SignedBytes, Vectors
from shapeseek.shapes.containment.pyramid import Pyramid, level_at, pyramid_of
from shapeseek.shapes.containment.templates import STEPS_A_RADIUS
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.units import SCREEN_SAMPLES, STEPS

# An edge has this Sobel magnitude, and this share of the strongest that is near it.
MIN_GRADIENT, MIN_LOCAL_SHARE = 32, 0.6
# A figure is screened at the level where its radius is from this many pixels to twice as many.
RADIUS = 20
# A pose is given up if the first of its points have less than this mean support.
FIRST_POINTS, HOPELESS = 20, -0.5
# A true pose finds its orientation at about this share of its points.
TRUE_RATE = 0.85

_CHANCES = (np.bitwise_count(np.arange(256)) + 0.5) / 9
_GAINS = np.log(TRUE_RATE / np.minimum(_CHANCES, TRUE_RATE)).astype(np.float32)
_TANGENTS = np.exp(1j * math.tau / STEPS * np.arange(STEPS)).astype(np.complex64)
_NEAR = np.ones((5, 5), np.uint8)


def orientation_maps(levels: list[Bytes]) -> Pyramid:
    """Return a pyramid with one bit for each of 8 orientations that an RGB level has beside each pixel."""
    maps = []
    for pixels in levels:
        edges = np.zeros(pixels.shape[:2], np.int32)
        for channel in cv2.split(pixels):
            across, down = (np.asarray(one, np.int16).ravel() for one in cv2.spatialGradient(channel))
            _keep_stronger(across, down, edges.ravel())
        sizes, bits = (edges >> 8).astype(np.int16), edges.astype(np.uint8)
        strongest = np.asarray(cv2.dilate(sizes, _NEAR), np.int16)
        _spread(sizes.ravel(), strongest.ravel(), bits.ravel(), pixels.shape[1])
        maps.append(bits)
    return pyramid_of(maps)


@helper
def _orientation(x: np.float32, y: np.float32) -> np.float32:
    """Return the bit for a direction's sector of 22.5 degrees. It is a float, which lets loops use SIMD."""
    cosine, sine, one = x * x - y * y, np.float32(2) * x * y, np.float32(1)
    bit = (np.float32(2) if cosine < 0 else one) * (np.float32(4) if sine < 0 else one)
    return bit * (np.float32(16) if abs(cosine) < abs(sine) else one)


@kernel
def _keep_stronger(across: NDArray[np.int16], down: NDArray[np.int16], edges: Indices) -> None:
    """An edge has its gradient's magnitude above the low byte, and its orientation's bit in that byte."""
    for at in range(len(edges)):
        x, y = np.float32(across[at]), np.float32(down[at])
        edge = np.floor(np.sqrt(x * x + y * y)) * np.float32(256) + _orientation(x, y)
        edges[at] = max(np.int32(edge), edges[at])


@kernel
def _spread(sizes: NDArray[np.int16], strongest: NDArray[np.int16], bits: Bytes, width: int) -> None:
    for at in range(len(bits)):
        floor = max(np.float32(MIN_GRADIENT), np.float32(MIN_LOCAL_SHARE) * np.float32(strongest[at]))
        bits[at] *= np.float32(sizes[at]) >= floor
    sideways = np.zeros(len(bits), np.uint8)
    for source, target, step in ((bits, sideways, 1), (sideways, bits, width)):
        before, here, after, middle = source, source[step:], source[2 * step :], target[step:]
        for at in range(len(after)):
            middle[at] = before[at] | here[at] | after[at]


@kernel
def supports(poses: Complexes, figures: Indices, samples: SignedBytes, maps: Pyramid) -> Vectors:
    """Return each pose's mean log likelihood ratio, from -1 up, given each figure's coarse samples."""
    found, unit = np.empty(len(poses), np.float32), np.float32(1 / STEPS_A_RADIUS)
    for pose in range(len(poses)):
        shift, a, b = poses[pose, 0], poses[pose, 1], poses[pose, 2]
        level = level_at(maps, math.sqrt(abs(a.real**2 + a.imag**2 - b.real**2 - b.imag**2)) / RADIUS)
        zoom, points = np.float32(level.zoom), samples[figures[pose]]
        xx, xy, yx, yy = (a + b).real * zoom, (b - a).imag * zoom, (a + b).imag * zoom, (a - b).real * zoom
        total, count = np.float32(0), 0
        while count < SCREEN_SAMPLES and (count != FIRST_POINTS or total > HOPELESS * FIRST_POINTS):
            across, down = np.float32(points[0, count]) * unit, np.float32(points[1, count]) * unit
            x, y = shift.real * zoom + xx * across + xy * down, shift.imag * zoom + yx * across + yy * down
            bits = np.uint8(0)
            if 0 <= x < level.columns and 0 <= y < level.rows:
                bits = maps.values[np.uint64(level.start + int(y) * level.columns + int(x))]
            tangent = _TANGENTS[np.uint8(points[2, count])]
            wanted = _orientation(
                yx * tangent.real + yy * tangent.imag, -xx * tangent.real - xy * tangent.imag
            )
            total += np.float32(bits & np.uint8(wanted) != 0) * (_GAINS[bits] + np.float32(1)) - np.float32(1)
            count += 1
        found[pose] = total / count
    return found
