"""Tell a page or a cluttered photograph, which may hold marks anywhere, from a lone graphic."""

from collections.abc import Sequence
from functools import reduce

import cv2
import numpy as np

from shapeseek.images.picture import Picture, in_colour, reduced
from shapeseek.images.sheets.ink import PAPER_RANGE
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.geometry.curves import measure

# A graphic with this many outlines and a side of this many pixels is a page, and tracing may miss its marks.
PAGE_OUTLINES, PAGE_SIDE = 24, 400
# A vector drawing loses no small print to tracing, so a page of that kind has more. It also has a side of
# this many of its own units, which an icon has not.
EXACT_PAGE_OUTLINES, EXACT_PAGE_SIDE = 100, 100
# So is one whose edges are this many times as long as its outlines.
MAX_UNTRACED = 1.7
# Edges are found at this size, with these thresholds of Canny's.
EDGES_SIDE, EDGE_STRENGTHS = 512, (60, 150)
# At this size, clutter has this many separate edges, and they reach over this share of the picture.
CLUTTER_SIDE, CLUTTER_EDGES, CLUTTER_SHARE = 384, 50, 0.6
# A drawing sheet is paper over more than the first share, and has colour in less than the second.
MIN_SHEET_PAPER, MAX_SHEET_COLOUR, MIN_CHROMA = 0.85, 0.05, 24


def is_page(picture: Picture, curves: Sequence[Points]) -> bool:
    """Say whether a graphic is more than the outlines that were traced in it."""
    view = picture.detail.picture if picture.detail else picture
    if picture.boundaries or max(view.pixels.shape) < PAGE_SIDE:
        return False
    if picture.is_exact and max(picture.width, picture.height) < EXACT_PAGE_SIDE:
        return False
    if len(curves) >= (EXACT_PAGE_OUTLINES if picture.is_exact else PAGE_OUTLINES):
        return True
    edges = cv2.Canny(reduced(view.opaque(), EDGES_SIDE), *EDGE_STRENGTHS)
    length = cv2.countNonZero(edges) * view.zoom(edges).item(0)
    return length > MAX_UNTRACED * sum(measure(curve)[1] for curve in curves)


def is_cluttered(picture: Picture) -> bool:
    """Say, without tracing it, whether a picture is surely neither a lone object nor a drawing sheet."""
    is_raster = not (picture.is_exact or picture.boundaries or picture.detail) and picture.labels is None
    if not is_raster or picture.alpha is not None or max(picture.pixels.shape) < PAGE_SIDE:
        return False
    pixels = in_colour(reduced(picture.pixels, CLUTTER_SIDE))
    sample, grey = pixels[::4, ::4], cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY)
    is_paper = np.abs(grey[::4, ::4] - np.median(grey[::4, ::4])) < PAPER_RANGE
    is_coloured = reduce(cv2.max, cv2.split(sample)) - reduce(cv2.min, cv2.split(sample)) > MIN_CHROMA
    if is_paper.mean() > MIN_SHEET_PAPER and is_coloured.mean() < MAX_SHEET_COLOUR:
        return False
    _, _, width, height = cv2.boundingRect(edges := cv2.Canny(grey, *EDGE_STRENGTHS))
    is_spread = width * height > CLUTTER_SHARE * edges.size
    return is_spread and cv2.connectedComponents(edges)[0] > CLUTTER_EDGES
