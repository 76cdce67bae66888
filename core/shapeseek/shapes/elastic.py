"""The elastic distance: two outlines' points matched by dynamic programming, with their hulls and margins.

A point is described by the heights of other points above its tangent (Wang, Bai, You, Liu and Latecki).
The cheapest closed path through the costs of all pairs of points may stretch either outline.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Floats, Indices, Integers, SignedBytes
from shapeseek.shapes.jit import helper, kernel
from shapeseek.shapes.order import ROTATION_MASK, UNIT_RADIANS, order_key, pose_of
from shapeseek.shapes.profiles import HULL_AT, HULL_POINTS, MARGIN_AT, MARGIN_GAIN, MARGIN_SIZE, PROFILE_SIZE
from shapeseek.shapes.units import SAMPLES, TURN
from shapeseek.shapes.warping import HEIGHTS, describer, pricer, walker

# How many points away the heights are taken: from a finger's width to a third of the way round.
FINE_REACHES = (3, 10, 22, 44)
COARSE_REACHES = (1, 3, 6, 11)
COARSE_POINTS = HULL_POINTS

# The cost of a point that one step between two margins is worth. More helps leaves, and harms silhouettes.
MARGIN_WEIGHT = 90 / MARGIN_GAIN / MARGIN_SIZE
# Like hulls shrink the distance, so that a deep cut costs less. The floor keeps them from erasing it.
HULL_FLOOR = 10
HULL_POWER = 0.35
# Plain outlines are fairly near to everything, so costs count against the two reliefs, plus this.
RELIEF_FLOOR = 20
# Brings the distance between two unrelated silhouettes to about 1.
UNRELATED = 13.0
# The cost of a point for each sample's turn that a path strays beyond the limit on rotation.
STRAYING_COST = 16

# The query's heights are laid out by mirroring and by these.
FINE, COARSE, HULL = range(3)
_VIEW_SIZE = HEIGHTS * 2 * SAMPLES

_describe_fine = describer(SAMPLES, SAMPLES, FINE_REACHES)
_describe_coarse = describer(COARSE_POINTS, SAMPLES, COARSE_REACHES)
_describe_hull = describer(HULL_POINTS, HULL_POINTS, COARSE_REACHES)


def _aligner(size: int) -> Any:
    price, walk = pricer(size), walker(size)

    @helper
    def align(
        views: Bytes, view: int, heights: Bytes, surcharges: Bytes, costs: Bytes, to_beat: float
    ) -> tuple[float, float, int]:
        """The mean cost of a point on the closed path and at the best rigid shift, and that shift."""
        rigid, shift = price(views, view * _VIEW_SIZE, heights, surcharges, costs)
        # The best open path shows where to close one, and no closed path costs less.
        total, end = walk(costs, -1)
        if total <= to_beat * size:
            total = min(walk(costs, end)[0], rigid)
        return total / size, rigid / size, shift * (SAMPLES // size)

    return align


_align_fine, _align_coarse = _aligner(SAMPLES), _aligner(COARSE_POINTS)


@kernel
def lay_out(profile: SignedBytes) -> tuple[Bytes, Floats]:
    """A query's heights, by mirroring and then as FINE, COARSE and HULL, and the reliefs of the first two."""
    views, reliefs = np.zeros((2, 3, _VIEW_SIZE), np.uint8), np.empty(2)
    points = np.empty(MARGIN_AT, np.int8)
    for mirrored in range(2):
        for at, size in ((0, SAMPLES), (HULL_AT, HULL_POINTS)):
            for i in range(size):
                source = at + (-i % size if mirrored else i)
                points[at + i] = -profile[source] if mirrored else profile[source]
                points[at + size + i] = profile[source + size]
        reliefs[FINE] = _describe_fine(points, 0, views[mirrored, FINE])
        reliefs[COARSE] = _describe_coarse(points, 0, views[mirrored, COARSE])
        _describe_hull(points, HULL_AT, views[mirrored, HULL])
    return views, reliefs


@helper
def _margin_difference(profile: SignedBytes, profiles: SignedBytes, row: int) -> int:
    total = 0
    for i in range(MARGIN_AT, PROFILE_SIZE):
        total += abs(profile[i] - profiles[row, i])
    return total


@kernel
def margin_differences(profile: SignedBytes, profiles: SignedBytes, rows: Indices) -> Integers:
    differences = np.empty(len(rows), np.int64)
    for number in range(len(rows)):
        differences[number] = _margin_difference(profile, profiles, rows[number])
    return differences


@kernel
def elastic_keys(
    profile: SignedBytes,
    views: Bytes,
    reliefs: Floats,
    query_angle: int,
    last_pose: int,
    profiles: SignedBytes,
    angles: NDArray[np.uint16],
    rows: Indices,
    level: int,
) -> Integers:
    """Each row's match as a key, at the FINE or COARSE level. The residual allows no stretching."""
    keys = np.empty(len(rows), np.int64)
    heights, costs = np.empty(_VIEW_SIZE, np.uint8), np.empty(SAMPLES * SAMPLES, np.uint8)
    surcharges, free = np.zeros(SAMPLES, np.uint8), np.zeros(SAMPLES, np.uint8)
    ways = 2 if last_pose > ROTATION_MASK else 1
    step = 1 if level == FINE else SAMPLES // COARSE_POINTS
    # Some shift must be free of surcharge, and coarse ones lie farther apart.
    most_turn = max(last_pose & ROTATION_MASK, step * TURN // SAMPLES + 1)
    for number in range(len(rows)):
        row = rows[number]
        at = row * PROFILE_SIZE
        relief = (
            _describe_fine(profiles, at, heights)
            if level == FINE
            else _describe_coarse(profiles, at, heights)
        )
        outline, rigid, alignment = np.inf, np.inf, 0
        for mirrored in range(ways):
            if most_turn < TURN:
                for lane in range(SAMPLES // step):
                    pose = pose_of(_alignment(mirrored, lane * step), query_angle, angles[row], SAMPLES)
                    beyond = max((pose & ROTATION_MASK) - most_turn, 0)
                    surcharges[lane] = min(-(-beyond * STRAYING_COST * SAMPLES // (2 * TURN)), 255)
            if level == FINE:
                found = _align_fine(views, 3 * mirrored + FINE, heights, surcharges, costs, outline)
            else:
                found = _align_coarse(views, 3 * mirrored + COARSE, heights, surcharges, costs, outline)
            if found[0] < outline:
                outline, rigid, alignment = found[0], found[1], _alignment(mirrored, found[2])
        _describe_hull(profiles, at + HULL_AT, heights)
        hull = np.inf
        for mirrored in range(ways):
            hull = min(hull, _align_coarse(views, 3 * mirrored + HULL, heights, free, costs, hull)[0])
        margin = MARGIN_WEIGHT * _margin_difference(profile, profiles, row)
        scale = (hull + HULL_FLOOR) ** HULL_POWER / (reliefs[level] + relief + RELIEF_FLOOR)
        scale /= UNRELATED * UNIT_RADIANS
        pose = pose_of(alignment, query_angle, angles[row], SAMPLES)
        keys[number] = order_key(int((outline + margin) * scale), int((rigid + margin) * scale), pose)
    return keys


@helper
def _alignment(mirrored: int, shift: int) -> int:
    """As the signatures count it: they shift the query, where a row of costs shifts the stored outline."""
    return mirrored * SAMPLES + (-shift & (SAMPLES - 1))
