"""Sort the closed loops of a drawing into parts, their holes, and the frame round them."""

import math
from collections import defaultdict
from typing import NamedTuple

import numpy as np
import shapely

from shapeseek.images.geometry.joining import Geometries, Joined
from shapeseek.shapes.arrays import Integers, Points

# A loop is inside another that covers this share of it, and repeats one that it covers this much of in turn.
INSIDE_SHARE, REPEAT_SHARE = 0.98, 0.995
# Holes that only touch stay apart. They are one hole if they share this much of the smaller.
MIN_OVERLAP = 1e-3
# An upright rectangle fills this share of its bounding box.
RECTANGLE_FILL = 0.995
# A line ends on a frame if it is within this share of the frame's size.
ON_FRAME = 0.002
# A border inside a frame has this share of its area, and a title block's cell no more than the second.
BORDER_SHARE, MAX_CELL_SHARE = 0.75, 0.15
# A rectangle is stock that parts are cut from if they take this share of it, and not a plate with holes.
STOCK_SHARE = 0.8
# An island whose centre is within this share of its hole's size from the hole's own is a counterbore.
CONCENTRIC = 0.02


class Loop(NamedTuple):
    """The edge of a part or of a hole. Loops are listed from the largest."""

    points: Points
    area: float
    hole: bool
    parent: int | None
    """The place in the list of the loop that encloses this one."""
    part: int | None
    """The number of its part, from 1, if the drawing has several."""


def nested(joined: Joined, texts: Points) -> list[Loop]:
    """Nest loops by the even-odd rule. `texts` has the (n, 2) places of texts and dimensions."""
    tree = _Tree(joined.loops)
    if len(fused := tree.with_holes_fused()) < tree.count:
        tree = _Tree(fused)
    roots = tree.children[None]
    while len(roots) == 1 and (inside := tree.inside_frame(roots[0], joined.open_ends, texts)):
        roots = inside
    stock = roots[0] if len(roots) == 1 and tree.is_stock(roots[0]) else None
    # Each loop has its parent, whether it is a hole, and the loop that its part starts with.
    found: dict[int, tuple[int | None, bool, int | None]] = {root: (None, False, root) for root in roots}
    waiting = list(roots)
    while waiting:
        _, is_hole, start = found[parent := waiting.pop()]
        for child in tree.children[parent]:
            is_part = parent == stock or (is_hole and not tree.is_concentric(child, parent))
            found[child] = parent, not (is_hole or is_part), child if is_part else start
            waiting.append(child)
    places = {number: place for place, number in enumerate(sorted(found))}
    starts = sorted({start for _, _, start in found.values() if start != stock and start is not None})
    parts = (
        {start: part for part, start in enumerate(starts, 1)} if len(starts) > 1 or stock is not None else {}
    )
    return [
        Loop(tree.points(number), tree.areas[number], is_hole, places.get(parent), parts.get(start))  # type: ignore[arg-type]
        for number, (parent, is_hole, start) in sorted(found.items())
    ]


class _Tree:
    """Polygons, numbered from the largest, and which lies directly inside which. Repeats are left out."""

    def __init__(self, loops: Geometries) -> None:
        self.loops = loops = loops[np.argsort(-shapely.area(loops), kind="stable")]
        areas = shapely.area(loops)
        self.areas: list[float] = areas.tolist()
        outer, inner = shapely.STRtree(loops).query(loops)
        outer, inner = outer[outer < inner], inner[outer < inner]
        shares = self._shares(outer, inner) / areas[inner]
        is_inside = shares >= INSIDE_SHARE
        is_kept = np.ones(len(loops), np.bool_)
        is_kept[inner[shares * areas[inner] >= REPEAT_SHARE * areas[outer]]] = False
        parents, are_kept = np.full(len(loops), -1), is_kept[outer] & is_kept[inner]
        np.maximum.at(parents, inner[is_inside & are_kept], outer[is_inside & are_kept])
        self.count = int(is_kept.sum())
        self.children: defaultdict[int | None, list[int]] = defaultdict(list)
        for number in np.flatnonzero(is_kept).tolist():
            self.children[None if parents[number] < 0 else parents.item(number)].append(number)
        cross = are_kept & (shares > MIN_OVERLAP) & (parents[outer] == parents[inner]) & (parents[inner] >= 0)
        self._overlapping, self._is_kept = np.union1d(outer[cross], inner[cross]), is_kept

    def _shares(self, outer: Integers, inner: Integers) -> Points:
        """Return the area that each pair has in common."""
        larger, smaller = self.loops[outer], self.loops[inner]
        shapely.prepare(larger)
        common = np.where(shapely.contains_properly(larger, smaller), shapely.area(smaller), 0)
        rest = np.flatnonzero(common == 0)
        meet = rest[shapely.intersects(larger[rest], smaller[rest])]
        common[meet] = shapely.area(shapely.intersection(larger[meet], smaller[meet]))
        return common

    def with_holes_fused(self) -> Geometries:
        """Return the loops, with those that overlap inside another one joined, as their cuts would be."""
        fused = shapely.get_parts(shapely.union_all(self.loops[self._overlapping]))
        others = np.setdiff1d(np.flatnonzero(self._is_kept), self._overlapping)
        return np.concatenate([self.loops[others], shapely.polygons(shapely.get_exterior_ring(fused))])

    def points(self, number: int) -> Points:
        """Return a loop's (n, 2) points."""
        return np.asarray(shapely.get_coordinates(self.loops[number])[:-1])

    def _is_rectangle(self, number: int) -> bool:
        left, bottom, right, top = self.loops[number].bounds
        return bool(self.areas[number] >= RECTANGLE_FILL * (right - left) * (top - bottom))

    def is_concentric(self, inner: int, outer: int) -> bool:
        """Say whether two loops have one centre."""
        apart = self.loops[inner].centroid.distance(self.loops[outer].centroid)
        return bool(apart < CONCENTRIC * math.sqrt(self.areas[outer]))

    def inside_frame(self, frame: int, open_ends: Points, texts: Points) -> list[int]:
        """If a loop is a sheet's frame, return those directly inside it, less the title block's cells.

        A frame is a rectangle round texts or dimensions, on which a title block stands, or outside which
        there are none while some are beside a loop that has holes. A plate's dimensions are outside it.
        """
        if not (len(texts) and (children := self.children[frame]) and self._is_rectangle(frame)):
            return []
        if self.areas[children[0]] > BORDER_SHARE * self.areas[frame] and self._is_rectangle(children[0]):
            return self.inside_frame(children[0], open_ends, texts)
        edge, reach = self.loops[frame].exterior, ON_FRAME * math.sqrt(self.areas[frame])
        cells = [
            child
            for child in children
            if self._is_rectangle(child) and self.areas[child] < MAX_CELL_SHARE * self.areas[frame]
            if shapely.contains_xy(self.loops[child], texts).any() and not self._holds_curves(child)
        ]
        is_inside = shapely.contains_xy(self.loops[frame], texts)
        on_edge = shapely.dwithin(edge, shapely.points(open_ends), reach).sum()
        has_block = cells or (on_edge > 1 and is_inside.any())
        has_part = any(not self.is_concentric(inner, one) for one in children for inner in self.children[one])
        is_frame = (has_block or has_part) and is_inside.mean() > 0.5
        others = [child for child in children if child not in cells]
        return (others or children[:1]) if is_frame else []

    def _holds_curves(self, number: int) -> bool:
        return not all(map(self._is_rectangle, self.children[number]))

    def is_stock(self, number: int) -> bool:
        """Say whether a loop is a rectangle that parts are laid out on: they fill it, or have holes too."""
        children = self.children[number]
        if not (children and self._is_rectangle(number)):
            return False
        is_full = (
            len(children) > 1 and sum(self.areas[one] for one in children) > STOCK_SHARE * self.areas[number]
        )
        return is_full or any(
            not self.is_concentric(inner, one) for one in children for inner in self.children[one]
        )
