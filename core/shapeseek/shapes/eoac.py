"""The edge orientation autocorrelogram (Mahmoudi, Shanbehzadeh, Eftekhari-Moghadam and Soltanian-Zadeh).

`eoac` is the paper's six steps. `picture_eoac` and `outline_eoac` prepare a picture or an outline for it.
"""

import math
from typing import cast

import cv2
import numpy as np

from shapeseek.shapes.arrays import Bytes, Floats, Integers, Points, Vectors
from shapeseek.shapes.jit import helper, kernel

ORIENTATIONS = 36
DISTANCES = (1, 3, 5, 7)
# Grey levels of contrast across an edge: the paper's T1.
PROMINENT = 25
# The paper leaves open how alike two edges must be. Orientations are in 256ths of half a turn.
SIMILAR_ORIENTATION = 16
SIMILAR_AMPLITUDE = 64

# The counts change with scale and contrast, so both are fixed first.
PICTURE_SIDE = 128
PICTURE_DEVIATION = 64
SILHOUETTE_SIDE = 48
# Higher harmonics of the orientations are mostly the pixel grid's.
HARMONICS = 8
EMBEDDING_SIZE = HARMONICS * len(DISTANCES)

_REACH = max(DISTANCES)


def _distance_set() -> Integers:
    """Step 4: for each pixel that lies one of the distances away, its row, its column and which distance."""
    span = range(-_REACH, _REACH + 1)
    apart = {(down, across): round(math.hypot(down, across)) for down in span for across in span}
    return np.array([(*offset, DISTANCES.index(far)) for offset, far in apart.items() if far in DISTANCES])


_NEIGHBOURS = _distance_set()


@helper
def detect_edge(grey: Bytes, y: int, x: int) -> tuple[int, int]:
    """Step 1: the Sobel gradient at a pixel, four times the contrast across it."""
    falling = np.int32(grey[y + 1, x + 1]) - np.int32(grey[y - 1, x - 1])
    rising = np.int32(grey[y - 1, x + 1]) - np.int32(grey[y + 1, x - 1])
    across = np.int32(grey[y, x + 1]) - np.int32(grey[y, x - 1])
    down = np.int32(grey[y + 1, x]) - np.int32(grey[y - 1, x])
    return int(falling + rising + 2 * across), int(falling - rising + 2 * down)


@helper
def find_prominent_edges(grey: Bytes, stride: int) -> tuple[Bytes, Bytes]:
    """Step 2: amplitudes (0 off the edges) and orientations, as flat arrays with a margin all round."""
    height, width = grey.shape
    amplitudes = np.zeros((height + 2 * _REACH) * stride, np.uint8)
    orientations = np.zeros((height + 2 * _REACH) * stride, np.uint8)
    for y in range(1, height - 1):
        for x in range(1, width - 1):
            across, down = detect_edge(grey, y, x)
            if across * across + down * down > (4 * PROMINENT) ** 2:
                at = (y + _REACH) * stride + x + _REACH
                amplitudes[at] = min(math.sqrt(across * across + down * down) / 4, 255.0)
                orientations[at] = math.floor(math.atan2(down, across) * 256 / math.pi + 0.5) & 255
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
def _populations(grey: Bytes, neighbours: Integers) -> Floats:
    stride = grey.shape[1] + _REACH + 1
    amplitudes, orientations = find_prominent_edges(grey, stride)
    similar = count_similar_edges(amplitudes, orientations, stride, neighbours)
    populations = np.zeros((ORIENTATIONS, len(DISTANCES)))
    for at in range(len(amplitudes)):
        if amplitudes[at]:
            below, share = quantise_orientation(orientations[at])
            for distance in range(len(DISTANCES)):
                populations[below, distance] += (1 - share) * similar[distance, at]
                populations[(below + 1) % ORIENTATIONS, distance] += share * similar[distance, at]
    return populations


def normalise(populations: Floats) -> Vectors:
    """Step 6: shares of the whole; all zero for a picture without edges."""
    return (populations / max(populations.sum(), 1)).astype(np.float32)


def eoac(grey: Bytes) -> Vectors:
    """The (ORIENTATIONS, DISTANCES) autocorrelogram of a grey picture."""
    return normalise(_populations(grey, _NEIGHBOURS))


def picture_eoac(grey: Bytes) -> Vectors:
    """The EOAC of a picture at a standard size and contrast."""
    zoom = PICTURE_SIDE / max(grey.shape)
    size = (max(round(grey.shape[1] * zoom), 1), max(round(grey.shape[0] * zoom), 1))
    sized = cv2.resize(grey, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_LINEAR)
    mean, deviation = (value.item() for value in cv2.meanStdDev(sized))
    gain = PICTURE_DEVIATION / max(deviation, 1)
    return eoac(cast(Bytes, cv2.addWeighted(sized, gain, sized, 0, 128 - gain * mean)))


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
