"""The edge orientation autocorrelogram (Mahmoudi, Shanbehzadeh, Eftekhari-Moghadam and Soltanian-Zadeh).

`eoac` is the paper's six steps. `picture_eoac` and `outline_eoac` prepare a picture or an outline for it.
"""

import math
from typing import cast

import cv2
import numpy as np

from shapeseek.shapes.arrays import Bytes, Floats, Integers, Points, Vectors
from shapeseek.shapes.jit import helper, kernel
from shapeseek.shapes.units import EOAC_SCALE, ORIENTATIONS, OUTLINE_EOAC_SIZE, PICTURE_EOAC_SHAPE

DISTANCES = (1, 3, 5, 7)
# Grey levels of contrast across an edge: the paper's T1.
PROMINENT = 25
# The paper leaves open how alike two edges must be. Orientations are in 256ths of half a turn.
SIMILAR_ORIENTATION = 8
SIMILAR_AMPLITUDE = 128

# The counts change with scale and contrast, so both are fixed first.
PICTURE_SIDE = 128
PICTURE_DEVIATION = 64
# Pixels. Without it, how a copy was resampled moves the orientations of fine texture.
PICTURE_BLUR = 1.0
# The quarters span this many standard deviations of the edges' places: a little more than a full picture.
QUARTERS_SPAN = 4
SILHOUETTE_SIDE = 48
# Higher harmonics of the orientations are mostly the pixel grid's.
HARMONICS = OUTLINE_EOAC_SIZE // len(DISTANCES)

_REACH = max(DISTANCES)


def _distance_set() -> Integers:
    """Step 4: for each pixel that lies one of the distances away, its row, its column and which distance."""
    span = range(-_REACH, _REACH + 1)
    apart = {(down, across): round(math.hypot(down, across)) for down in span for across in span}
    return np.array([(*offset, DISTANCES.index(far)) for offset, far in apart.items() if far in DISTANCES])


_NEIGHBOURS = _distance_set()


@helper
def detect_edge(pixels: Bytes, y: int, x: int, channel: int) -> tuple[int, int]:
    """Step 1: the Sobel gradient at a pixel, four times the contrast across it."""
    falling = np.int32(pixels[y + 1, x + 1, channel]) - np.int32(pixels[y - 1, x - 1, channel])
    rising = np.int32(pixels[y - 1, x + 1, channel]) - np.int32(pixels[y + 1, x - 1, channel])
    across = np.int32(pixels[y, x + 1, channel]) - np.int32(pixels[y, x - 1, channel])
    down = np.int32(pixels[y + 1, x, channel]) - np.int32(pixels[y - 1, x, channel])
    return int(falling + rising + 2 * across), int(falling - rising + 2 * down)


@kernel
def find_prominent_edges(pixels: Bytes, gain: float) -> tuple[Bytes, Bytes]:
    """Step 2: amplitudes (0 off the edges) and orientations, with a margin all round.

    The channels' gradients are summed as a structure tensor, so that a change of hue moves no edge.
    """
    height, width, channels = pixels.shape
    amplitudes = np.zeros((height + 2 * _REACH, width + 2 * _REACH), np.uint8)
    orientations = np.zeros((height + 2 * _REACH, width + 2 * _REACH), np.uint8)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            level = upright = slanted = 0
            for channel in range(channels):
                across, down = detect_edge(pixels, y, x, channel)
                level, upright, slanted = (
                    level + across * across,
                    upright + down * down,
                    slanted + across * down,
                )
            squared = (level + upright) * (gain * gain / 16 / channels)
            if squared > PROMINENT**2:
                amplitudes[y + _REACH, x + _REACH] = min(math.sqrt(squared), 255.0)
                doubled = math.atan2(2 * slanted, level - upright)
                orientations[y + _REACH, x + _REACH] = math.floor(doubled * 128 / math.pi + 0.5) & 255
    return amplitudes, orientations


@helper
def quantise_orientation(orientation: int) -> tuple[int, float]:
    """Step 3: the five-degree bin below, and the share that goes to the next, so no edge jumps a bin."""
    position = orientation * ORIENTATIONS / 256
    return int(position), position - int(position)


@helper
def count_similar_edges(amplitudes: Bytes, orientations: Bytes, stride: int, neighbours: Integers) -> Bytes:
    """Step 5: for each distance and pixel, how many edges at that distance are like the pixel's."""
    margin = _REACH * stride + _REACH
    length = len(amplitudes) - 2 * margin
    similar = np.zeros((len(DISTANCES), len(amplitudes)), np.uint8)
    strength, direction = amplitudes[margin:], orientations[margin:]
    for n in range(len(neighbours)):
        start = margin + neighbours[n, 0] * stride + neighbours[n, 1]
        other_strength, other_direction = amplitudes[start:], orientations[start:]
        counts = similar[neighbours[n, 2], margin:]
        for i in range(length):
            turned = np.uint8(direction[i] - other_direction[i] + SIMILAR_ORIENTATION)
            gap = np.uint8(max(strength[i], other_strength[i]) - min(strength[i], other_strength[i]))
            counts[i] += (
                (turned <= 2 * SIMILAR_ORIENTATION) & (gap <= SIMILAR_AMPLITUDE) & (other_strength[i] > 0)
            )
    return similar


@kernel
def _populations(
    amplitudes: Bytes, orientations: Bytes, neighbours: Integers, down: Floats, across: Floats
) -> Floats:
    """An autocorrelogram for each window; `down` and `across` give the windows' weights by row and column."""
    height, width = amplitudes.shape
    similar = count_similar_edges(amplitudes.ravel(), orientations.ravel(), width, neighbours)
    populations = np.zeros((len(down) * len(across), ORIENTATIONS, len(DISTANCES)))
    for y in range(height):
        for x in range(width):
            if amplitudes[y, x]:
                below, share = quantise_orientation(orientations[y, x])
                above = (below + 1) % ORIENTATIONS
                for row in range(len(down)):
                    for column in range(len(across)):
                        window, weight = row * len(across) + column, down[row, y] * across[column, x]
                        for distance in range(len(DISTANCES)):
                            count = weight * similar[distance, y * width + x]
                            populations[window, below, distance] += (1 - share) * count
                            populations[window, above, distance] += share * count
    return populations


def normalise(populations: Floats) -> Vectors:
    """Step 6: shares of the whole; all zero for a picture without edges."""
    return (populations / max(populations.sum(), 1e-9)).astype(np.float32)


def eoac(grey: Bytes) -> Vectors:
    """The paper's (ORIENTATIONS, DISTANCES) autocorrelogram of a grey picture."""
    amplitudes, orientations = find_prominent_edges(grey.reshape(*grey.shape, 1).copy(), 1.0)
    evenly = np.ones((1, max(amplitudes.shape)))
    return normalise(_populations(amplitudes, orientations, _NEIGHBOURS, evenly, evenly)[0])


def picture_eoac(pixels: Bytes) -> Bytes:
    """The EOACs of a picture's four quarters at a standard size and contrast, as PICTURE_EOAC_SHAPE.

    One EOAC for the whole confuses pictures whose edges only run the same ways. The quarters overlap, fade
    toward the frame and are centred on the edges, so that a crop or a shift changes them little.
    """
    zoom = PICTURE_SIDE / max(pixels.shape[:2])
    size = (max(round(pixels.shape[1] * zoom), 1), max(round(pixels.shape[0] * zoom), 1))
    sized = cv2.GaussianBlur(cv2.resize(pixels, size), (0, 0), PICTURE_BLUR)
    gain = PICTURE_DEVIATION / max(float(cv2.meanStdDev(sized)[1].mean()), 1)
    amplitudes, orientations = find_prominent_edges(cast(Bytes, sized.reshape(*sized.shape[:2], -1)), gain)
    down, across = (_halves(np.count_nonzero(amplitudes, axis=axis)) for axis in (1, 0))
    populations = _populations(amplitudes, orientations, _NEIGHBOURS, down, across)
    shares = normalise(populations.reshape(*PICTURE_EOAC_SHAPE, -1).sum(axis=3))
    return np.asarray(np.minimum(np.sqrt(shares) * EOAC_SCALE + 0.5, 255), np.uint8)


def _halves(edges_by_line: Integers) -> Floats:
    """Each line's weight in the first half and in the second."""
    lines, total = np.arange(len(edges_by_line)), max(edges_by_line.sum(), 1)
    offsets = lines - lines @ edges_by_line / total
    along = np.clip(offsets / (QUARTERS_SPAN * math.sqrt(offsets**2 @ edges_by_line / total) + 1), -0.5, 0.5)
    second = np.clip(0.5 + 2 * along, 0, 1)
    return np.asarray(np.cos(np.pi * along) * [1 - second, second])


def outline_eoac(centred: Points) -> Vectors:
    """An embedding of the filled outline's EOAC that rotation and mirroring leave alone.

    Both only shift or reverse the orientations, which keeps their Fourier magnitudes.
    """
    # Drawn at twice the size, in 16ths of a pixel, then reduced: orientations need shaded edges.
    radius = math.sqrt(np.einsum("ij,ij->i", centred, centred).max())
    corners = (centred * (16 * (SILHOUETTE_SIDE - 6) / radius) + 16 * SILHOUETTE_SIDE).astype(np.int32)
    canvas = np.zeros((2 * SILHOUETTE_SIDE, 2 * SILHOUETTE_SIDE), np.uint8)
    cv2.fillPoly(canvas, [corners], (255,), shift=4)
    return (np.abs(_FOURIER @ np.sqrt(eoac(cast(Bytes, cv2.pyrDown(canvas))))).ravel()).astype(np.float32)


_FOURIER = np.fft.fft(np.eye(ORIENTATIONS), norm="ortho")[:HARMONICS]
