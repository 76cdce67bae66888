"""Find a thin border round a picture, which would otherwise be traced in place of what it frames."""

import numpy as np

from shapeseek.shapes.arrays import Bytes

# Shares of the shorter side: the thickest line that is a border, and the widest margin outside it.
THICKEST = 0.035
WIDEST_MARGIN = 0.08
# Grey levels within which a line is of one colour.
TOLERANCE = 24
PROBES = 24
# Unevenly spaced, so that no pattern can pass for a line.
_PLACES = np.arange(PROBES) * (5**0.5 - 1) / 2 % 1


def inside_border(pixels: Bytes) -> tuple[slice, slice]:
    """The rows and columns within the border: all of them, where there is none."""
    rows, columns = pixels.shape[:2]
    whole = slice(0, rows), slice(0, columns)
    shorter = min(rows, columns)
    if shorter < 32:
        return whole
    thickest = max(round(THICKEST * shorter), 3)
    depth = round(WIDEST_MARGIN * shorter) + thickest + 3
    upright, turned = pixels, pixels.swapaxes(0, 1)
    edges = []
    for side in (upright, upright[::-1], turned, turned[::-1]):
        edges.append(_inner_edge(side[:depth], thickest))
        if edges[-1] is None:
            return whole
    (top, bottom, left, right), colours = zip(*filter(None, edges), strict=True)
    inside = slice(top, rows - bottom), slice(left, columns - right)
    # A square that nearly fills the picture has such a margin too, but frames nothing.
    if (
        np.ptp(colours, axis=0).max() > 2 * TOLERANCE
        or np.ptp(pixels[inside], axis=(0, 1)).max() <= TOLERANCE
    ):
        return whole
    # The line must go on to the corners: the edge of a rounded plate or a rounded box is no border.
    ends = pixels[np.ix_([top - 2, rows - bottom + 1], [left + 1, columns - right - 2])].astype(np.int16)
    middles = pixels[[top - 2, rows - bottom + 1], columns // 2][:, None]
    inner = pixels[np.ix_([top + 1, rows - bottom - 2], [left + 1, columns - right - 2])].astype(np.int16)
    is_rounded = np.abs(ends - middles).max() > 2 * TOLERANCE or np.abs(inner - colours[0]).max() <= TOLERANCE
    return whole if is_rounded else inside


def _inner_edge(strip: Bytes, thickest: int) -> tuple[int, Bytes] | None:
    """How deep the border reaches into a side whose lines are the strip's rows, and its colour."""
    depth, length = strip.shape[:2]
    probes = (
        strip[:, (depth + _PLACES * (length - 2 * depth)).astype(int)]
        .reshape(depth, PROBES, -1)
        .astype(np.int16)
    )
    colours = np.sort(probes, axis=1)[:, PROBES // 2]
    plain = (np.abs(probes - colours[:, None]).max(axis=2) <= TOLERANCE).sum(axis=1) >= PROBES - 1
    # Lines where the colour turns, for many of the probes, after plain lines only.
    turns = (
        np.flatnonzero((np.abs(np.diff(probes, axis=0)).max(axis=2) > TOLERANCE).sum(axis=1) > PROBES // 4)
        + 1
    )
    turns = turns[turns <= np.append(plain, False).argmin()].tolist()
    if not turns:
        return None
    # The line lies within `thickest` of its first turn if a margin comes before it, or else of the frame.
    end = max(turn for turn in turns if turn <= turns[0] + thickest + 1)
    has_margin = np.abs(colours[turns[0] : end] - colours[min(end, depth - 1)]).max(
        initial=0
    ) > TOLERANCE and (np.abs(colours[0] - colours[min(end, depth - 1)]).max() <= TOLERANCE)
    if not has_margin and turns[0] > thickest:
        return None
    line = colours[:end][np.abs(colours[:end] - colours[min(end, depth - 1)]).max(axis=1).argmax()]
    return end + 1, line
