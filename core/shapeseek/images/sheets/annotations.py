"""Erase dimension lines, extension lines and centre lines, by merging the faces on their two sides.

Three signs tell them from a part's edges. They are thinner, where the drawing has two weights of line. They
run on past what they meet, to an end that leads nowhere. Or they close a narrow strip, and have a number or
arrowheads.
"""

import math
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from shapeseek.images.sheets.faces import Border, Ends, Faces
from shapeseek.images.sheets.ink import Ink
from shapeseek.shapes.arrays import Integers

# A view has at least this share of the page.
MIN_PAGE_SHARE = 0.003
# A drawing has two weights if its annotations have less than this share of its edges' weight.
THIN_SHARE = 0.8
# A line with this share of the edges' weight is then an edge, however it ends.
THICK_SHARE = 0.88
# The edges' weight is the greatest whose lines enclose this share of a view.
ENCLOSED_SHARE = 0.3
# As shares of the sheet's side: the widest strip between a part and its dimension, and the number's distance.
MAX_STRIP, NEAR_STRIP = 0.08, 0.018
# An arrowhead has this many times the weight of its line.
ARROWHEAD = 2.2


class Groups:
    """Disjoint sets of faces, with their areas."""

    def __init__(self, areas: Integers) -> None:
        self._parents = list(range(len(areas)))
        self.areas: list[int] = areas.tolist()

    def __getitem__(self, face: int) -> int:
        while self._parents[face] != face:
            self._parents[face] = face = self._parents[self._parents[face]]
        return face

    def merge(self, first: int, second: int) -> None:
        """Join two faces' groups. The lower number names the result."""
        first, second = sorted((self[first], self[second]))
        if first != second:
            self._parents[second] = first
            self.areas[first] += self.areas[second]


OUTSIDE = 0
"""The group of the faces that belong to no part."""


def without_annotations(ink: Ink, faces: Faces, outside: Iterable[int]) -> Groups:
    """Group the faces that only annotations divide, starting from those that are known to be outside."""
    groups, views = Groups(faces.areas), Groups(faces.areas)
    for face in outside:
        groups.merge(OUTSIDE, face)
    for border in faces.borders:
        if groups[border.first] != OUTSIDE and groups[border.second] != OUTSIDE:
            views.merge(border.first, border.second)
    by_view = defaultdict(list)
    for border in faces.borders:
        if inner := groups[border.first] or groups[border.second]:
            by_view[views[inner]].append(border)
    for view, borders in by_view.items():
        if views.areas[view] >= MIN_PAGE_SHARE * ink.mask.size:
            _erase(borders, groups, ink, faces, views.areas[view])
    return groups


def _erase(view: list[Border], groups: Groups, ink: Ink, faces: Faces, area: int) -> None:
    """Erase the annotations among the borders of one view."""
    borders, thick, thin = (
        view,
        _edge_weight(view, groups, area),
        faces.loose_weight or min(border.weight for border in view),
    )
    if thin < THIN_SHARE * thick:
        for border in borders:
            if border.weight < math.sqrt(thin * min(thick, 2.5 * thin)):
                groups.merge(border.first, border.second)
        borders = [border for border in borders if border.weight < THICK_SHARE * thick]
    # An extension line may touch the edge that it continues, and that edge then seems to have loose ends too.
    # So the surest signs are followed first, and the largest face is never opened.
    for outer_ends, inner_ends in ((Ends.LOOSE_NEARBY, Ends.BOTH_LOOSE), (Ends.LOOSE, Ends.LOOSE)):
        inner = {groups[face] for border in view for face in border[:2]} - {OUTSIDE}
        body = max(inner, key=groups.areas.__getitem__, default=OUTSIDE)
        _peel([border for border in borders if outer_ends in border.ends], groups, body)
        _merge_inside([border for border in borders if inner_ends in border.ends], groups)
    _peel([border for border in borders if _closes_strip(border, groups, ink, faces)], groups, groups[body])


def _closes_strip(border: Border, groups: Groups, ink: Ink, faces: Faces) -> bool:
    face = border.second if groups[border.first] == OUTSIDE else border.first
    corner, size = faces.boxes[face, :2], faces.boxes[face, 2:]
    if not (
        size.min() < MAX_STRIP * ink.side
        and 2 * size.min() < size.max()
        and faces.areas[face] > 0.9 * size.prod()
    ):
        return False
    reach = np.where(size == size.min(), size / 2 + NEAR_STRIP * ink.side, size / 6)
    offsets = ink.letters[:, :2] + ink.letters[:, 2:] / 2 - (corner + size / 2)
    return border.peak > ARROWHEAD * border.weight or bool((np.abs(offsets) < reach).all(axis=1).sum() > 1)


def _peel(borders: list[Border], groups: Groups, body: int) -> None:
    """Open the faces that these borders part from the outside, and then those behind them."""
    is_peeling = True
    while is_peeling:
        is_peeling = False
        for border in borders:
            first, second = sorted((groups[border.first], groups[border.second]))
            if first == OUTSIDE and second not in (OUTSIDE, body):
                groups.merge(first, second)
                is_peeling = True


def _merge_inside(borders: list[Border], groups: Groups) -> None:
    for border in borders:
        if OUTSIDE not in (groups[border.first], groups[border.second]):
            groups.merge(border.first, border.second)


def _edge_weight(borders: list[Border], groups: Groups, area: int) -> float:
    """Erase a view's lines from the thinnest, and return the weight at which most of it opens."""
    faces = sorted({OUTSIDE} | {groups[face] for border in borders for face in border[:2]})
    places = {face: place for place, face in enumerate(faces)}
    trial = Groups(np.array([0, *(groups.areas[face] for face in faces[1:])]))
    for border in sorted(borders, key=lambda border: border.weight):
        trial.merge(places[groups[border.first]], places[groups[border.second]])
        if trial.areas[OUTSIDE] > (1 - ENCLOSED_SHARE) * area:
            return border.weight
    return 0
