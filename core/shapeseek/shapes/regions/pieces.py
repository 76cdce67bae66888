"""Cut closed curves into pieces that outlast occlusion: concavities, and arcs between corners.

Each piece is closed by its chord, and is then a region like any other. The bitangent of a concavity is the
same in every view, as in Lamdan, Schwartz and Wolfson, "Object recognition by affine invariant matching".
"""

import numpy as np

from shapeseek.shapes.arrays import Complexes, Flags, Indices
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.regions.curves import Curves

# A curve is thinned to at most this many points, and a chord gets this many.
MAX_POINTS, CHORD_POINTS = 200, 12
# For concavities and for arcs: how many one curve may give, and the smallest share of its area.
CONCAVITIES_A_CURVE, MIN_CONCAVITY_SHARE = 4, 0.04
ARCS_A_CURVE, MIN_ARC_SHARE = 2, 0.15
# A piece with less area than this times its chord squared is a straight line with noise.
MIN_BULGE = 0.05
# At a corner the curve turns by more than the angle that has this cosine.
CORNER_COSINE = 0.4


@kernel
def pieces_of(
    curves: Curves, groups: Indices, arcs: bool, limit: int, min_area: float
) -> tuple[Curves, Indices]:
    """Return the largest concavities, or else arcs, of the first curves of each group, and their groups.

    Group g has the curves from groups[g] up to groups[g + 1], and gives at most `limit` pieces.
    """
    room = (len(groups) - 1) * limit
    points = np.empty(len(curves.points) + room * CHORD_POINTS, np.complex64)
    starts, owners, count = np.zeros(room + 1, np.int32), np.empty(room, np.int32), 0
    thinned, are_ends = np.empty(MAX_POINTS, np.complex64), np.empty(MAX_POINTS, np.bool_)
    areas, lengths = np.empty(MAX_POINTS), np.empty(MAX_POINTS, np.int64)
    for group in range(len(groups) - 1):
        end = count + limit
        for number in range(groups[group], groups[group + 1]):
            if count == end:
                break
            first, whole = curves.starts[number], curves.starts[number + 1] - curves.starts[number]
            size = min(whole, MAX_POINTS)
            for at in range(size):
                thinned[at], are_ends[at], areas[at] = curves.points[first + at * whole // size], False, 0
            curve = thinned[:size]
            if arcs:
                _mark_corners(curve, are_ends)
            else:
                _mark_hull(curve, are_ends)
            for at in range(size):
                if are_ends[at]:
                    steps = 1
                    while not are_ends[(at + steps) % size]:
                        steps += 1
                    area, chord = _area(curve, at, steps), curve[(at + steps) % size] - curve[at]
                    is_piece = area > MIN_BULGE * (chord.real**2 + chord.imag**2) and steps < 0.9 * size
                    areas[at], lengths[at] = area * is_piece, steps
            floor = max((MIN_ARC_SHARE if arcs else MIN_CONCAVITY_SHARE) * _area(curve, 0, size), min_area)
            for _ in range(min(ARCS_A_CURVE if arcs else CONCAVITIES_A_CURVE, end - count)):
                at = 0
                for other in range(size):
                    at = other if areas[other] > areas[at] else at
                if areas[at] <= floor:
                    break
                piece, steps, areas[at] = points[starts[count] :], lengths[at], 0
                for step in range(steps):
                    piece[step] = curve[(at + step) % size]
                last = curve[(at + steps) % size]
                for step in range(CHORD_POINTS):
                    piece[steps + step] = last + (curve[at] - last) * (step / CHORD_POINTS)
                owners[count], starts[count + 1] = group, starts[count] + steps + CHORD_POINTS
                count += 1
    return Curves(points[: starts[count]], starts[: count + 1]), owners[:count]


@helper
def _area(curve: Complexes, first: int, steps: int) -> float:
    """Return the area between some steps of a curve and their chord."""
    twice, last, at = 0.0, 0j, first
    for _ in range(steps):
        at = at + 1 if at + 1 < len(curve) else 0
        here = curve[at] - curve[first]
        twice, last = twice + last.real * here.imag - last.imag * here.real, here
    return abs(twice) / 2


@helper
def _mark_corners(curve: Complexes, marks: Flags) -> None:
    size = len(curve)
    span, cosines = max(size // 64, 2), np.empty(size)
    for at in range(size):
        turn = (curve[(at + span) % size] - curve[at]) * (curve[at] - curve[at - span]).conjugate()
        cosines[at] = turn.real / ((turn.real**2 + turn.imag**2) ** 0.5 + 1e-12)
    for at in range(size):
        marks[at] = cosines[at] < CORNER_COSINE
        for step in range(1, span + 1 if marks[at] else 0):
            marks[at] &= cosines[at - step] > cosines[at] <= cosines[(at + step) % size]


@helper
def _mark_hull(curve: Complexes, marks: Flags) -> None:
    """Mark the corners of the convex hull, as Quickhull finds them. They come in the curve's own order."""
    size, left, right = len(curve), 0, 0
    for at in range(size):
        left = at if curve[at].real < curve[left].real else left
        right = at if curve[at].real > curve[right].real else right
    outward = 0.0
    for at in range(size):
        outward += ((curve[at] - curve[0]).conjugate() * (curve[at - 1] - curve[0])).imag
    marks[left] = marks[right] = True
    start, end = left, left
    while True:
        end = (start + 1) % size
        while not marks[end]:
            end = (end + 1) % size
        chord, farthest, distance, at = (curve[end] - curve[start]).conjugate(), -1, 0.0, (start + 1) % size
        while at != end:
            away = outward * (chord * (curve[at] - curve[start])).imag
            if away > distance:
                farthest, distance = at, away
            at = at + 1 if at + 1 < size else 0
        if farthest >= 0:
            marks[farthest] = True
        elif (start := end) == left:
            return
