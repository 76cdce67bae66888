"""Local features: regions, pairs of regions and pieces of them, described alike in every affine view.

A feature's frame is the ellipse that has its second moments. Mapping that to a disc leaves only a rotation
and a mirroring unknown, as in Obdržálek and Matas, "Object recognition using local affine frames on
distinguished regions" (2002). The descriptor is then the circular harmonics of the boundary in each of a few
rings. Their magnitudes do not change with rotation, so they can be indexed; their phases give the rotation.
"""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Bytes, Complexes, Indices, Integers
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.regions.curves import Curves
from shapeseek.shapes.regions.pieces import pieces_of
from shapeseek.shapes.units import FEATURE_SIZE, HARMONICS, RINGS, STEPS

# The rings' radii, where the frame's disc has a radius of 1.
FIRST_RING, RING_STEP = 0.3, 0.27
# A magnitude is stored to this power, so that weak harmonics count for more in the index.
MAGNITUDE_POWER = 0.7
# A boundary is read at no more than about this many points.
BOUNDARY_POINTS = 96
# Two regions make a pair only within this many times the sum of their radii, and this ratio of areas.
MAX_PAIR_DISTANCE, MAX_PAIR_RATIO = 3.5, 30.0


class Features(NamedTuple):
    """The frames and descriptors of n features."""

    frames: Complexes
    """(n, 3): the c, a and b of the map z -> c + a z + b conj(z), from the unit disc to the frame."""
    magnitudes: Bytes
    """(n, FEATURE_SIZE), by ring and then by harmonic."""
    phases: Bytes
    """The same shape, in STEPS to a turn."""

    def take(self, rows: Integers | Indices) -> "Features":
        """Return the features in some rows."""
        return Features._make(array[rows] for array in self)


class Quota(NamedTuple):
    """How many features one figure or picture gets, besides one for each region."""

    neighbours: int
    """Each region is paired with this many others."""
    concavities: int
    arcs: int
    min_piece_area: float


def features_of(regions: Curves, groups: Indices, quota: Quota) -> tuple[Features, Indices]:
    """Return the features of groups of regions, and each one's group.

    Group g has the regions from groups[g] up to groups[g + 1], the most telling first.
    """
    owners = np.repeat(np.arange(len(groups) - 1, dtype=np.int32), np.diff(groups))
    parts = [(_each_alone(regions), owners)]
    pairs = _pairs(parts[0][0].frames, groups, quota.neighbours)
    pairs = pairs[np.unique(pairs.view(np.int64), return_index=True)[1]]
    parts.append((_describe(regions, pairs), owners[pairs[:, 0]]))
    for are_arcs, limit in ((False, quota.concavities), (True, quota.arcs)):
        pieces, owners = pieces_of(
            regions, groups, are_arcs, limit, quota.min_piece_area * (1 + 2 * are_arcs)
        )
        parts.append((_each_alone(pieces), owners))
    features, all_owners = zip(*parts, strict=True)
    return Features(*map(np.concatenate, zip(*features, strict=True))), np.concatenate(all_owners)


def _each_alone(curves: Curves) -> Features:
    return _describe(curves, np.arange(len(curves.starts) - 1, dtype=np.int32).reshape(-1, 1))


@kernel
def _describe(curves: Curves, members: Indices) -> Features:
    """Describe the curves in each row of the (n, m) `members` as one feature."""
    shape = len(members), FEATURE_SIZE
    found = Features(
        np.empty((shape[0], 3), np.complex64), np.empty(shape, np.uint8), np.empty(shape, np.uint8)
    )
    sums, powers = np.empty((RINGS + 1, 2 * HARMONICS), np.float32), np.empty(2 * HARMONICS, np.float32)
    for feature in range(len(members)):
        centre, a, b = _frame(curves, members[feature])
        found.frames[feature, 0], found.frames[feature, 1], found.frames[feature, 2] = centre, a, b
        a, b = a / (a * a - abs(b) ** 2), -b / (a * a - abs(b) ** 2)
        sums[:] = 0
        for curve in members[feature]:
            first, end = curves.starts[curve], curves.starts[curve + 1]
            stride = (end - first) // BOUNDARY_POINTS + 1
            last = curves.points[first + (end - 1 - first) // stride * stride] - centre
            last = a * last + b * last.conjugate()
            for at in range(first, end, stride):
                here = curves.points[at] - centre
                here = a * here + b * here.conjugate()
                middle, step, last = (here + last) * 0.5, here - last, here
                radius = max(math.sqrt(middle.real**2 + middle.imag**2), FIRST_RING)
                turn = np.complex64(middle * (1 / radius))
                # The odd and the even harmonics advance side by side, so that neither waits for the other.
                even = np.complex64(math.sqrt(step.real**2 + step.imag**2))
                odd, twice = even * turn, turn * turn
                for harmonic in range(0, HARMONICS, 2):
                    powers[harmonic], powers[HARMONICS + harmonic] = even.real, even.imag
                    powers[harmonic + 1], powers[HARMONICS + harmonic + 1] = odd.real, odd.imag
                    even, odd = even * twice, odd * twice
                place = min((radius - FIRST_RING) / RING_STEP, RINGS - 1.0)
                ring, outer = int(place), np.float32(place - int(place))
                for column in range(2 * HARMONICS):
                    sums[ring, column] += (np.float32(1) - outer) * powers[column]
                    sums[ring + 1, column] += outer * powers[column]
        energy = 1e-12
        for ring in range(RINGS):
            sums[ring, 0] /= 2  # All features have much the same mean, which says little.
            for column in range(2 * HARMONICS):
                energy += sums[ring, column] ** 2
        for at in range(FEATURE_SIZE):
            real, imaginary = (
                sums[at // HARMONICS, at % HARMONICS],
                sums[at // HARMONICS, HARMONICS + at % HARMONICS],
            )
            share = np.float32((real**2 + imaginary**2) / energy)
            found.magnitudes[feature, at] = int(255 * share ** np.float32(MAGNITUDE_POWER / 2) + 0.5)
            found.phases[feature, at] = round(math.atan2(imaginary, real) * (STEPS / math.tau)) % STEPS
    return found


@helper
def _frame(curves: Curves, members: Indices) -> tuple[complex, float, complex]:
    """Return the frame of the area that some curves enclose, each counted as filled."""
    origin = curves.points[curves.starts[members[0]]]
    area, first, second, spread = 1e-12, 0j, 0j, 0.0
    for curve in members:
        own_area, own_first, own_second, own_spread = 0.0, 0j, 0j, 0.0
        last = complex(curves.points[curves.starts[curve + 1] - 1] - origin)
        for at in range(curves.starts[curve], curves.starts[curve + 1]):
            here = complex(curves.points[at] - origin)
            cross, both = last.real * here.imag - last.imag * here.real, last + here
            own_area, own_first = own_area + cross, own_first + cross * both
            own_second += cross * (last * both + here * here)
            own_spread += cross * ((last * both.conjugate()).real + here.real**2 + here.imag**2)
            last = here
        sign = math.copysign(1.0, own_area)
        area, first = area + sign / 2 * own_area, first + sign / 6 * own_first
        second, spread = second + sign / 12 * own_second, spread + sign / 12 * own_spread
    centre = first / area
    second, spread = second / area - centre * centre, abs(spread / area - abs(centre) ** 2) + 1e-12
    long, short = (
        math.sqrt(2 * (spread + abs(second))),
        math.sqrt(2 * max(spread - abs(second), spread / 1000)),
    )
    return origin + centre, (long + short) / 2, (long - short) / 2 * second / (abs(second) + 1e-30)


@kernel
def _pairs(frames: Complexes, groups: Indices, neighbours: int) -> Indices:
    """Pair each region with the nearest of a like size in its group. A pair may come twice."""
    pairs, count = np.empty((len(frames) * neighbours, 2), np.int32), 0
    costs, sizes = np.empty(len(frames)), np.empty(len(frames))
    for one in range(len(frames)):
        sizes[one] = math.log(frames[one, 1].real ** 2 - abs(frames[one, 2]) ** 2)
    for group in range(len(groups) - 1):
        first, end = groups[group], groups[group + 1]
        for one in range(first, end):
            for other in range(first, end):
                step, unlike = frames[other, 0] - frames[one, 0], abs(sizes[other] - sizes[one])
                apart = math.sqrt(step.real**2 + step.imag**2) / (frames[one, 1] + frames[other, 1]).real
                # Two level lines of one edge, or the two sides of a thin stroke, say no more than one.
                is_repeat = apart < 0.15 and unlike < 0.5
                is_pair = apart < MAX_PAIR_DISTANCE and unlike < math.log(MAX_PAIR_RATIO) and not is_repeat
                costs[other] = apart + 0.15 * unlike if is_pair else math.inf
            for _ in range(neighbours):
                best = one
                for other in range(first, end):
                    best = other if costs[other] < costs[best] else best
                if best != one:
                    pairs[count, 0], pairs[count, 1], costs[best] = min(one, best), max(one, best), math.inf
                    count += 1
    return pairs[:count]
