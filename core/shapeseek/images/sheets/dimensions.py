"""Recognise dimensions, which show that a page with no title block is a drawing."""

import math
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import NDArray

from shapeseek.images.picture import square
from shapeseek.images.sheets.ink import Ink
from shapeseek.shapes.arrays import Flags, Points

# As shares of the sheet's side: the shortest line, how far apart lines may be where they meet, and how near
# to the part an extension line starts.
MIN_LENGTH, MAX_GAP, NEAR_PART = 0.012, 0.012, 0.03
# A dimension line is at least this share of the part's size, and square to its extension lines within this.
MIN_SPAN, MAX_COSINE = 0.25, 0.06
MAX_LINES = 400
# More letters than this along a line are a sentence, and not its measurement.
MAX_DIGITS = 30
_AS_COMPLEX = np.array([1, 1j])


@dataclass(frozen=True)
class Dimensions:
    """The straight lines round the views of a sheet."""

    ink: Ink
    is_inside: Flags
    """It marks the pixels of all the views."""
    line_width: float

    @cached_property
    def _lines(self) -> NDArray[np.complex128]:
        """The (n, 2) ends of the longest lines."""
        ink, shortest = self.ink, round(MIN_LENGTH * self.ink.side)
        inside = cv2.dilate(self.is_inside.view(np.uint8), square(2 * math.ceil(self.line_width) + 1))
        # Only the middles of the lines are kept, and no letters, so that each line is found about once.
        depths = cv2.distanceTransform(ink.mask, cv2.DIST_L2, 3)
        drawn = (ink.mask > inside) & (depths >= 0.7 * cv2.dilate(depths, square(3)))
        for left, top, width, height in ink.letters[
            ink.letters[:, 2:].min(axis=1) > 2 * self.line_width
        ].astype(int):
            drawn[top : top + height, left : left + width] &= (
                ink.strokes[top : top + height, left : left + width] > 0
            )
        found = cv2.HoughLinesP(
            drawn.view(np.uint8), 1, math.pi / 180, shortest, None, shortest, shortest / 2
        )
        ends = np.reshape([] if found is None else found, (-1, 2, 2)) @ _AS_COMPLEX
        return np.asarray(ends[np.argsort(-np.abs(ends[:, 1] - ends[:, 0]))[:MAX_LINES]])

    def measure(self, edge: Points) -> bool:
        """Say whether a line has a number by it, and at each end one that leads to a view's (n, 2) edge."""
        ends, gap, boxes = self._lines, MAX_GAP * self.ink.side, self.ink.letters
        lengths = np.abs(along := ends[:, 1] - ends[:, 0])
        points = edge[:: len(edge) // 500 + 1] @ _AS_COMPLEX
        from_edge = np.abs(ends[..., None] - points).min(axis=(1, 2))
        leads, letters = (
            ends[from_edge < NEAR_PART * self.ink.side],
            (boxes[:, :2] + boxes[:, 2:] / 2) @ _AS_COMPLEX,
        )
        for line in np.flatnonzero(lengths > MIN_SPAN * np.ptp(edge, axis=0).min()):
            # In these coordinates the line runs along the real axis from 0.
            turn, start, length = lengths[line] / along[line], ends[line, 0], lengths[line]
            others, marks = (leads - start) * turn, (letters - start) * turn
            shadow = ((points - start) * turn).real
            if shadow.min() > 1.5 * gap or shadow.max() < length - 1.5 * gap:  # It is longer than the view.
                continue
            runs = others[:, 1] - others[:, 0]
            is_square = np.abs(runs.real) <= MAX_COSINE * np.abs(runs.imag) + 1
            places = others[
                is_square & ((np.abs(others.imag).min(axis=1) < 1.5 * gap) | (others.imag.prod(axis=1) < 0)),
                0,
            ].real
            # The number may stand in a break of the line, which then stops halfway.
            has_ends = any(
                (np.abs(places - near) < 2 * gap).any() and ((places - near) * way > length - gap).any()
                for near, way in ((0, 1), (length, -1))
            )
            is_by = (np.abs(marks.imag) < 2.5 * gap) & (marks.real > 0) & (marks.real < length + 2 * gap)
            if has_ends and 0 < is_by.sum() < MAX_DIGITS:
                return True
        return False
