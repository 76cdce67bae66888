"""Decide whether a picture is a drawing sheet, and trace its parts along the middles of their lines."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import cast

import cv2
import numpy as np

from shapeseek.images.picture import Picture, sides, square
from shapeseek.images.segmentation.boundaries import Boundary, trace
from shapeseek.images.sheets.annotations import MIN_PAGE_SHARE, OUTSIDE, without_annotations
from shapeseek.images.sheets.dimensions import Dimensions
from shapeseek.images.sheets.faces import Faces, faces_of
from shapeseek.images.sheets.ink import FRAME_SPAN, MAX_LETTER, Ink, ink_of
from shapeseek.shapes.arrays import Bytes, Flags, Floats, Indices, Integers, Points

# Any other view has this share of the largest one's area.
MIN_VIEW_SHARE = 0.04
MAX_VIEWS, MAX_LETTERS = 64, 1_000
# A cell of a table is a rectangle if it fills this share of the smallest one round it.
RECTANGLE_FILL = 0.93
# A hole of a letter's size is a letter's own if it is this much longer than wide, or has another beside it.
MAX_ELONGATION = 1.2
# The smallest hole is this share of the sheet's side.
MIN_HOLE = 0.004


@dataclass(frozen=True)
class _View:
    """A connected area that is not outside, as planes that cover its box and a margin."""

    corner: tuple[int, int]
    groups: Indices
    """Each pixel's group of faces, which is OUTSIDE beyond the view."""
    area: int

    def edge(self) -> Points:
        """Return the (n, 2) pixels on its outer edge."""
        mask = (self.groups != OUTSIDE).view(np.uint8)
        edges, _ = cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_NONE, offset=self.corner)
        return np.concatenate(edges).reshape(-1, 2).astype(np.float64)


def parts_on_sheet(picture: Picture) -> tuple[list[Boundary], float] | None:
    """If a picture is a drawing sheet, return its parts' outlines, the largest first, and a resolution."""
    if not ((ink := ink_of(picture)) and (faces := faces_of(ink))):
        return None
    outside, cells = _outside(ink, faces)
    groups = without_annotations(ink, faces, outside)
    plane = np.array([groups[face] for face in range(len(faces.areas))], np.int32)[faces.numbers]
    dimensions, views, tables = Dimensions(ink, plane != OUTSIDE, faces.line_width), list[_View](), 0
    for view in _views(plane):
        if _is_table(view, ink) and not dimensions.measure(view.edge()):
            tables += 1
        else:
            views.append(view)
    views = [view for view in views if view.area >= MIN_VIEW_SHARE * views[0].area]
    if not views:
        return None
    has_title_block = cells is not None and bool(cells or tables) and not ink.fill_edges.any()
    if not (has_title_block or dimensions.measure(views[0].edge())):
        return None
    parts = [_outlines(view, ink, faces.line_width, picture.zoom(ink.mask)) for view in views]
    boundaries = []
    for number, (edge, *holes) in enumerate(parts, 1):
        edge = replace(edge, part=number if len(parts) > 1 else None)
        boundaries += [edge, *(replace(hole, parent=edge, part=edge.part) for hole in holes)]
    return sorted(boundaries, key=lambda one: -one.area), picture.pixel_size * max(faces.line_width / 2, 1.5)


def _outside(ink: Ink, faces: Faces) -> tuple[set[int], set[int] | None]:
    """Return the faces of the margin, the frame and the paper in it. If there is a frame, also its cells."""
    outside = set(np.concatenate(sides(faces.numbers)).tolist())
    spans = (faces.boxes[:, 2:] >= FRAME_SPAN * np.array(cv2.boundingRect(ink.strokes)[2:])).all(axis=1)
    columns, rows = np.maximum(ink.letters[:, :2] - 1, 0).astype(np.int64).T
    letters = np.bincount(faces.numbers[rows, columns], minlength=len(spans))
    inner = [face for face in np.flatnonzero(spans).tolist() if face and face not in outside]
    # A plate with nothing round it spans the drawing too, but the letters are then outside it.
    paper = min(inner, key=lambda face: faces.boxes[face, 2:].prod(), default=None)
    if paper is None or letters[list(outside)].sum() > len(ink.letters) / 2:
        return outside, None
    pixels = (faces.numbers == paper).view(np.uint8)
    edge = max(cv2.findContours(pixels, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0], key=cv2.contourArea)
    hull = cv2.convexHull(edge)
    if cv2.contourArea(hull) < 0.85 * math.prod(cv2.minAreaRect(hull)[1]):
        return outside, None
    beyond = np.bincount(
        faces.numbers[cv2.fillPoly(np.zeros_like(pixels), [edge], (1,)) == 0], minlength=len(spans)
    )
    is_beyond = beyond > faces.areas / 2
    cells = set(np.flatnonzero(is_beyond & (letters > 1) & ~spans).tolist()) - outside
    return outside | {paper, *np.flatnonzero(is_beyond).tolist()}, cells


def _at_middles(plane: Indices, boxes: Floats) -> Integers:
    columns, rows = (boxes[:, :2] + boxes[:, 2:] / 2).astype(np.int64).T
    return np.asarray(plane[rows, columns])


def _views(plane: Indices) -> Iterator[_View]:
    """Yield the areas that are large enough to be a part, from the largest."""
    inside = (plane != OUTSIDE).view(np.uint8)
    _, numbers, boxes, _ = cv2.connectedComponentsWithStats(inside, connectivity=4)
    for number in np.argsort(-boxes[1:, cv2.CC_STAT_AREA])[:MAX_VIEWS] + 1:
        left, top, width, height, area = boxes[number].tolist()
        if area >= MIN_PAGE_SHARE * plane.size:
            window = np.s_[top : top + height, left : left + width]
            yield _View(
                (left - 2, top - 2),
                np.pad(np.where(numbers[window] == number, plane[window], OUTSIDE), 2),
                area,
            )


def _is_rectangle(mask: Flags) -> bool:
    edges = cv2.findContours(mask.view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]
    return sum(map(cv2.contourArea, edges)) >= RECTANGLE_FILL * math.prod(
        cv2.minAreaRect(np.concatenate(edges))[1]
    )


def _is_table(view: _View, ink: Ink) -> bool:
    """A table is made of rectangles, in which there are words and nothing larger."""
    boxes = ink.letters - (*view.corner, 0, 0)
    is_within = (boxes[:, :2] >= 0).all(axis=1) & (boxes[:, :2] + boxes[:, 2:] < view.groups.shape[::-1]).all(
        axis=1
    )
    boxes = boxes[is_within & _are_glyphs(ink)][:MAX_LETTERS]
    if (_has_neighbour(boxes, boxes) & (_at_middles(view.groups, boxes) != OUTSIDE)).sum() < 3:
        return False
    areas = np.bincount(view.groups.ravel())
    cells = np.flatnonzero(areas[1:] > (MAX_LETTER * ink.side / 2) ** 2)[:MAX_VIEWS] + 1
    return all(_is_rectangle(view.groups == cell) for cell in cells)


def _are_glyphs(ink: Ink) -> Flags:
    """Say which of the letters are not dashes or dots."""
    sizes = ink.letters[:, 2:]
    return np.asarray((sizes.min(axis=1) > sizes.max(axis=1) / 3) & (sizes.max(axis=1) > MIN_HOLE * ink.side))


def _has_neighbour(boxes: Floats, letters: Floats) -> Flags:
    """Say for each of (n, 4) boxes whether a letter of about its size is next to it, as in a word."""
    sizes, others = boxes[:, None, 2:].max(axis=2), letters[None, :, 2:].max(axis=2)
    offsets = boxes[:, None, :2] + boxes[:, None, 2:] / 2 - (letters[:, :2] + letters[:, 2:] / 2)
    apart = np.abs(offsets).max(axis=2)
    is_alike = (others > 0.7 * sizes) & (others < 3 * sizes)
    return np.asarray((is_alike & (apart > 0.4 * others) & (apart < 1.2 * others)).any(axis=1))


def _outlines(view: _View, ink: Ink, line_width: float, zoom: Floats) -> list[Boundary]:
    """Return a view's edge, and then its holes. The material is all the faces that reach the edge."""
    rim = cv2.dilate((view.groups == OUTSIDE).view(np.uint8), square(3)) > 0
    areas, pocket = np.bincount(view.groups.ravel()), round(MAX_LETTER * ink.side / 2) | 1
    is_material = np.bincount(view.groups[rim], minlength=len(areas)) > 0
    is_material[OUTSIDE] = False
    mask, is_large = is_material[view.groups], is_material & (areas > pocket**2 / 2)
    if is_large.any() and (is_large != is_material).any():
        # Lines that cross near the edge cut off small pockets, and those that stand out are not material.
        large = np.pad(is_large[view.groups], pocket).view(np.uint8)
        mask &= cv2.morphologyEx(large, cv2.MORPH_CLOSE, square(pocket))[pocket:-pocket, pocket:-pocket] > 0
    shaded = cast(Bytes, cv2.GaussianBlur(mask.view(np.uint8) * np.uint8(255), (0, 0), 0.8))
    edge, *others = trace(shaded, 127.5, 0, view.corner, zoom, resolution=1, is_exact=True)
    holes = [
        one for one in others if one.parent is edge and not _is_lettering(one.points / zoom, ink, line_width)
    ]
    return [edge, *holes]


def _is_lettering(points: Floats, ink: Ink, line_width: float) -> bool:
    """Say whether a hole is only the inside of a letter or of an arrowhead."""
    corner, size = points.min(axis=0), np.ptp(points, axis=0)
    if size.max() > MAX_LETTER * ink.side * 0.6:
        return False
    if (
        size.min() < max(2 * line_width + 1, MIN_HOLE * ink.side)
        or size.max() > MAX_ELONGATION * size.min() + 1
    ):
        return True
    is_plump = cv2.contourArea(points.astype(np.float32)) > 0.65 * size.prod()
    return not is_plump or bool(
        _has_neighbour(np.append(corner, size)[None], ink.letters[_are_glyphs(ink)])[0]
    )
