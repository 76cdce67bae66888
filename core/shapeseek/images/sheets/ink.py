"""Separate the lines and lettering of a drawing sheet from its paper and its filled areas."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import cv2
import numpy as np

from shapeseek.images.picture import Picture, square
from shapeseek.shapes.arrays import Bytes, Floats, Integers, Vectors

# A smaller picture cannot show both a part and legible dimensions.
MIN_SIDE = 480
# Paper is within this many grey levels of the commonest, and covers this share of a sheet.
PAPER_RANGE, MIN_PAPER_SHARE = 20, 0.55
# As shares of the longer side: the widest line, and the largest letter.
MAX_LINE_WIDTH, MAX_LETTER = 0.006, 0.03
MIN_LETTERS = 4
# A line is darker than what is round it by this share of the darkest ink. A hairline is far from black.
LINE_CONTRAST = 0.16
# A filled area differs from the paper by this many grey levels, and has this share of the page.
FILL_CONTRAST, MIN_FILL_SHARE = 14, 0.002
# Fills are flat if this share of them has one tone, unlike a photograph's.
FLAT_SHARE = 0.85
# A frame spans this share of the page, both across and down.
FRAME_SPAN = 0.8
# A page with more ink in its letters than this, over that in its lines, is text.
MAX_LETTERING, MAX_FRAMED_LETTERING = 1, 2.5


@dataclass(frozen=True)
class Ink:
    """What is drawn on a sheet, as (rows, columns) planes."""

    darkness: Bytes
    """How much darker each pixel of a line is than its surroundings."""
    mask: Bytes
    """It is 1 on lines, on letters and on the edges of filled areas."""
    letters: Floats
    """The (n, 4) left, top, width and height of each mark that is small enough to be a letter."""
    strokes: Bytes
    """It is 1 on the rest of the mask."""
    fill_edges: Bytes

    @property
    def side(self) -> int:
        """The length of the sheet's longer side."""
        return int(max(self.mask.shape))

    @cached_property
    def weights(self) -> Vectors:
        """On a line, a value that grows with its width and its darkness, and not with its direction."""
        darkness = self.darkness.astype(np.float32)
        return cast(Vectors, cv2.GaussianBlur(darkness, (0, 0), MAX_LINE_WIDTH * self.side / 5))


def ink_of(picture: Picture) -> Ink | None:
    """Return a picture's ink, or None unless it is mostly bare paper with some lettering and long lines."""
    if (side := max(picture.pixels.shape)) < MIN_SIDE or (plane := _against_paper(picture)) is None:
        return None
    darkest = cv2.minMaxLoc(plane)[1]
    marks, _ = cv2.findContours((plane > darkest / 3).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    if sum(max(cv2.boundingRect(mark)[2:]) < MAX_LETTER * side for mark in marks[:200]) < MIN_LETTERS:
        return None
    fills = cv2.morphologyEx(plane, cv2.MORPH_OPEN, square(round(MAX_LINE_WIDTH * side) | 1))
    darkness = cast(Bytes, cv2.subtract(plane, fills))
    edges, is_flat = _fill_edges(cast(Bytes, fills))
    mask = (darkness > max(LINE_CONTRAST * darkest, PAPER_RANGE)).view(np.uint8) | edges
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(mask)
    is_stroke = boxes[:, 2:4].max(axis=1) >= MAX_LETTER * side
    letters, is_stroke[0] = boxes[~is_stroke & (boxes[:, 4] > 5), :4].astype(np.float64), False
    if len(letters) < MIN_LETTERS or not is_stroke.any():
        return None
    areas, spans = (
        boxes[:, cv2.CC_STAT_AREA],
        boxes[is_stroke, 2:4] >= FRAME_SPAN * np.array(mask.shape[::-1]),
    )
    lettering = areas[1:][~is_stroke[1:]].sum() / areas[is_stroke].sum()
    # Inside a frame there may also be long notes, and a shaded view.
    if lettering > MAX_FRAMED_LETTERING or not (
        spans.all(axis=1).any() or (is_flat and lettering < MAX_LETTERING)
    ):
        return None
    return Ink(darkness, mask, letters, is_stroke.view(np.uint8)[cast(Integers, numbers)], edges)


def _against_paper(picture: Picture) -> Bytes | None:
    """Return how far each pixel's grey is from the paper's, if the picture is mostly paper."""
    step = max(picture.pixels.shape) // 64
    sample = _grey(picture.pixels[::step, ::step].copy())
    if picture.alpha is None and (abs(sample - np.median(sample)) < PAPER_RANGE).mean() < MIN_PAPER_SHARE:
        return None
    grey = _grey(picture.opaque())
    plane = cast(Bytes, cv2.absdiff(grey, np.array([np.median(grey[::step, ::step])])))
    return plane if (plane[::step, ::step] < PAPER_RANGE).mean() >= MIN_PAPER_SHARE else None


def _grey(pixels: Bytes) -> Bytes:
    return pixels if pixels.ndim == 2 else cast(Bytes, cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY))


def _fill_edges(fills: Bytes) -> tuple[Bytes, bool]:
    """Return the edges of large filled areas, which are read as lines, and whether those areas are flat."""
    sample = fills[::3, ::3]
    if len(tones := sample[sample > FILL_CONTRAST]) < MIN_FILL_SHARE * sample.size:
        return np.zeros_like(fills), True
    level = np.median(tones) / 2
    is_flat = bool((abs(tones - 2 * level) < PAPER_RANGE).mean() > FLAT_SHARE)
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats((fills > level).view(np.uint8))
    is_large = boxes[:, cv2.CC_STAT_AREA] >= MIN_FILL_SHARE * fills.size
    is_large[0] = False
    large = is_large.view(np.uint8)[cast(Integers, numbers)]
    return cast(Bytes, cv2.morphologyEx(large, cv2.MORPH_GRADIENT, square(3))), is_flat
