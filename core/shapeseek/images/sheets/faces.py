"""The faces that a sheet's lines enclose, and the borders between them."""

from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple, cast

import cv2
import numpy as np

from shapeseek.images.picture import square
from shapeseek.images.sheets.ink import Ink
from shapeseek.shapes.arrays import Bytes, Flags, Floats, Indices, Integers

# A sheet with more faces is a map, a texture or a page of small print.
MAX_FACES = 6_000
# A border's weight is this percentile along it, since crossings and arrowheads only add to it.
WEIGHT_PERCENTILE = 35
# A straight run is at least this many times as long as the lines are wide.
MIN_RUN = 4
# An extension line runs on past its dimension line by well under this share of the sheet's side.
OVERSHOOT = 0.025


class Ends(IntFlag):
    """How a level or upright line ends. An end is loose if it leads nowhere."""

    LOOSE = 1
    BOTH_LOOSE = 2
    LOOSE_NEARBY = 4


class Border(NamedTuple):
    """The lines between two faces."""

    first: int
    second: int
    weight: float
    peak: float
    """The greatest weight along it."""
    ends: Ends
    """The ends of the straight lines that form a stretch of it."""


@dataclass(frozen=True)
class Faces:
    """Each pixel belongs to the nearest face, so faces meet at the middles of lines."""

    numbers: Indices
    """The (rows, columns) number of each pixel's face, from 1."""
    areas: Integers
    boxes: Integers
    """The (n, 4) left, top, width and height of each face's bare paper."""
    borders: list[Border]
    line_width: float
    loose_weight: float | None
    """The usual weight of the lines that enclose nothing, which are all annotations."""


def faces_of(ink: Ink) -> Faces | None:
    """Find the faces of a sheet. Return None if it has too few or too many to be a drawing."""
    count, bare, boxes, _ = cv2.connectedComponentsWithStats(1 - ink.mask, connectivity=4)
    if not 2 < count <= MAX_FACES:
        return None
    depths, nearest = cv2.distanceTransformWithLabels(
        ink.mask, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    numbers = np.append(np.int32(0), bare[ink.mask == 0])[cast(Integers, nearest)]
    # A step is a pixel whose face is not that of the pixel below it, or else of the one to its right.
    steps = [np.nonzero(numbers[:-1] != numbers[1:]), np.nonzero(numbers[:, :-1] != numbers[:, 1:])]
    on_border = np.zeros_like(ink.mask)
    on_border[steps[0]] = on_border[steps[1]] = 1
    if not len(middles := depths[(on_border & ink.strokes) > 0]):
        return None
    width = max(2 * float(np.percentile(middles, 75)) - 1, 2)
    is_loose = ink.mask > cv2.dilate(on_border, square(2 * round(width / 2 + 1.5) + 1))
    run = round(MIN_RUN * width) | 1
    weights = np.where(cv2.dilate(ink.fill_edges, square(round(width) | 1)), np.float32(255), ink.weights)
    rows = []
    for (ys, xs), (down, right) in zip(steps, ((1, 0), (0, 1)), strict=True):
        ends = _loose_ends(ink.mask, is_loose, run, is_level=bool(down))[ys, xs]
        pairs = np.sort([numbers[ys, xs], numbers[ys + down, xs + right]], axis=0).astype(np.int64)
        rows.append((pairs[0] * MAX_FACES + pairs[1], weights[ys, xs], ends, (ys if down else xs) // 3))
    keys, along, ends, lanes = map(np.concatenate, zip(*rows, strict=True))
    borders = _borders(keys, along, ends, lanes, run)
    loose = weights[is_loose & (ink.strokes > 0)]
    loose_weight = float(np.median(loose)) if len(loose) > run * width else None
    areas = np.bincount(numbers.ravel(), minlength=count)
    return Faces(numbers, areas, boxes[:, :4].astype(np.int64), borders, width, loose_weight)


def _loose_ends(mask: Bytes, is_loose: Flags, run: int, is_level: bool) -> Bytes:
    """Return for each pixel of a level line, or of an upright one, its `Ends`."""
    plane, loose = (mask, is_loose) if is_level else (cast(Bytes, cv2.transpose(mask)), is_loose.T)
    changes = np.diff(np.pad(plane, ((0, 0), (1, 1))).view(np.int8)).ravel()
    stride = plane.shape[1] + 1
    (rows, starts), stops = (
        np.divmod(np.flatnonzero(changes > 0), stride),
        np.flatnonzero(changes < 0) % stride,
    )
    lengths, reach = stops - starts, OVERSHOOT * max(mask.shape)
    first, last = (np.repeat(loose[rows, at] & (lengths >= run), lengths) for at in (starts, stops - 1))
    places = np.arange(len(first)) - np.repeat(lengths.cumsum() - lengths, lengths)
    is_near = (first & (places < reach)) | (last & (np.repeat(lengths, lengths) - places < reach))
    found = np.zeros_like(plane)
    found[plane > 0] = (
        (first | last) * Ends.LOOSE + (first & last) * Ends.BOTH_LOOSE + is_near * Ends.LOOSE_NEARBY
    )
    # A step may lie beside the middle of a line that is one pixel wide.
    found[:-1] |= found[1:]
    return found if is_level else found.T


def _borders(keys: Integers, weights: Floats, ends: Bytes, lanes: Integers, run: int) -> list[Border]:
    """Gather the steps of each pair of faces. A step's lane is its place across its own direction."""
    pairs, owners, lengths = np.unique(keys, return_inverse=True, return_counts=True)
    ordered, starts = weights[np.lexsort((weights, owners))], lengths.cumsum() - lengths
    kinds = np.zeros(len(pairs), np.int64)
    for kind in Ends:
        # Crossings are scattered along a border, while a stretch keeps to one lane.
        is_on = ends & int(kind) > 0
        is_stretch = np.bincount(owners[is_on], minlength=len(pairs)) > 0.6 * lengths
        places, counts = np.unique(owners[is_on] << 16 | lanes[is_on], return_counts=True)
        is_stretch[places[counts >= 1.5 * run] >> 16] = True
        kinds += is_stretch * int(kind)
    usual, peaks = ordered[starts + lengths * WEIGHT_PERCENTILE // 100], ordered[starts + lengths - 1]
    return [
        Border(pair // MAX_FACES, pair % MAX_FACES, weight, peak, Ends(kind))
        for pair, weight, peak, kind in zip(
            *(one.tolist() for one in (pairs, usual, peaks, kinds)), strict=True
        )
    ]
