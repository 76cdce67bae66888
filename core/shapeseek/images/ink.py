"""Tell a picture's shapes from its ground, whatever their colours."""

from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.decoding import Picture
from shapeseek.shapes.arrays import Bytes, Flags, Floats

# Grey levels. Less than this between the two tones, with anything in between, is noise on a blank page.
FAINTEST_CONTRAST = 12
# Transparency outlines the shape only if the clearest pixel is this far below the most opaque.
CLEAR_SHARE = 0.5
# Corners count for more than the frame's length: a shape that is cropped tight seldom fills them.
CORNER_WEIGHT = 1.5


@dataclass(frozen=True)
class Ink:
    strength: Bytes
    """High on the shapes, with their edges' shading kept."""
    level: float
    """The strength at a shape's edge. It lies between two whole values."""
    ground: int
    """The ground's usual strength."""
    peak: int
    """The shapes' usual strength."""


def find_ink(picture: Picture) -> Ink:
    if picture.alpha is not None:
        clearest, densest = cv2.minMaxLoc(picture.alpha)[:2]
        if densest == 0:
            raise ShapeseekError(
                Reason.NO_SHAPE_FOUND, "No shape found: the image is blank, all transparent."
            )
        if clearest < CLEAR_SHARE * densest:
            return _split(picture.alpha)
    ink = _split(picture.pixels if picture.pixels.ndim == 2 else _distance_from_frame(picture.pixels))
    frame = [side > ink.level for side in _sides(ink.strength)]
    if _looks_like_ground(frame) > _looks_like_ground([~side for side in frame]):
        return Ink(~ink.strength, 255 - ink.level, 255 - ink.peak, 255 - ink.ground)
    return ink


def _sides(pixels: Bytes) -> list[Bytes]:
    return [pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]]


def _distance_from_frame(pixels: Bytes) -> Bytes:
    """How far each colour is from the frame's usual one, so that equally bright colours still differ."""
    frame = np.concatenate(_sides(pixels))
    usual = frame[np.abs(frame - np.median(frame, axis=0)).sum(axis=1).argmin()]
    red, green, blue = cv2.split(cv2.absdiff(pixels, np.append(usual, 0).astype(np.float64)))
    return cast(Bytes, cv2.max(cv2.max(red, green), blue))


def _looks_like_ground(frame: list[Flags]) -> float:
    top, bottom = frame[:2]
    share = sum(np.count_nonzero(side) for side in frame) / sum(len(side) for side in frame)
    corners = np.count_nonzero([top[0], top[-1], bottom[0], bottom[-1]]) / 4
    # What touches all four sides may be a shape that was cropped tight.
    return float(share + CORNER_WEIGHT * corners - all(side.any() for side in frame))


def _split(grey: Bytes) -> Ink:
    """Part two tones by Otsu's method, and put the edge halfway between them."""
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel().astype(np.float64)
    tones = np.count_nonzero(counts)
    if tones > 1:
        below, moment = np.cumsum(counts), np.cumsum(counts * np.arange(256))
        spread = (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
        cut = int(spread.argmax()) + 1
        low, high = _median(counts[:cut]), cut + _median(counts[cut:])
        if tones == 2 or high - low >= FAINTEST_CONTRAST:
            return Ink(grey, (low + high) // 2 + 0.5, low, high)
    raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the image is blank, all one colour.")


def _median(counts: Floats) -> int:
    running = np.cumsum(counts)
    return int(np.searchsorted(running, running[-1] / 2))
