"""A figure as something to look for: its curves about their centre, points along them, and its features."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Floats, Indices, SignedBytes, Vectors
from shapeseek.shapes.descriptors.description import CURVE_POINTS, CURVE_UNITS
from shapeseek.shapes.kernels.jit import kernel
from shapeseek.shapes.regions.curves import Curves, starts_of
from shapeseek.shapes.regions.features import Features, Quota, features_of
from shapeseek.shapes.units import SCREEN_SAMPLES, STEPS

X, Y, TANGENT_X, TANGENT_Y, OUTLINE, LENGTH = range(6)
"""The rows of a figure's samples. The figure lies on the same side of every tangent, and LENGTH is how much
of the outline a sample stands for."""

# This many of a figure's first outlines give features. A piece has this much area, in square radii.
FEATURED_OUTLINES = 16
QUOTA = Quota(neighbours=1, concavities=6, arcs=3, min_piece_area=0.02)
# An outline gets samples by this power of its length, so that small ones are not passed over.
LENGTH_POWER = 0.85
# A coarse sample's coordinates are stored in these steps to a radius.
STEPS_A_RADIUS = 48
# Coarse samples are stored in steps of the golden ratio along the figure.
SCREEN_ORDER = np.arange(SCREEN_SAMPLES) * 39 % SCREEN_SAMPLES


class Templates(NamedTuple):
    """Some figures, each in units of its radius and about its centre."""

    curves: Curves
    groups: Indices
    """Figure f has the curves from groups[f] up to groups[f + 1]."""
    signs: Floats
    """For each curve, 1 if it adds area to its figure, and -1 if it takes area away."""
    frames: Floats
    """(figures, 3): the centre's x and y and the root mean square radius, in the image's pixels."""

    def samples(self, count: int) -> Vectors:
        """Return `count` points along each figure's outlines, as (figures, 6, count)."""
        return _samples(self.curves, self.groups, self.signs, count)

    def coarse_samples(self) -> SignedBytes:
        """Return the x, y and direction of a few points of each figure, as (figures, 3, SCREEN_SAMPLES).

        Any run of them is spread over the whole figure, so that screening can stop early.
        """
        x, y, across, down = self.samples(SCREEN_SAMPLES).transpose(1, 0, 2)[:OUTLINE]
        rows = x * STEPS_A_RADIUS, y * STEPS_A_RADIUS, np.arctan2(down, across) * (STEPS / math.tau)
        return np.ascontiguousarray(
            np.rint(np.stack(rows, axis=1)[..., SCREEN_ORDER]).clip(-127, 127), np.int8
        )

    def features(self) -> tuple[Features, Indices]:
        """Return the figures' local features, and each one's figure."""
        sizes = np.diff(self.groups)
        ranks = np.arange(self.groups[-1]) - np.repeat(self.groups[:-1], sizes)
        featured = self.curves.take(np.flatnonzero(ranks < FEATURED_OUTLINES))
        return features_of(featured, starts_of(np.minimum(sizes, FEATURED_OUTLINES)), QUOTA)


def templates_of(curves: NDArray[np.int16], placements: Floats, signs: Floats, groups: Indices) -> Templates:
    """Make templates of outlines, given their curves as stored and their centres' x and y and perimeters."""
    points, frames = _normalised(np.array(curves[:, ::2]), placements, np.array(groups))
    starts = np.arange(len(curves) + 1, dtype=np.int32) * points.shape[1]
    return Templates(Curves(points.ravel(), starts), np.array(groups), signs, frames)


@kernel
def _normalised(
    curves: NDArray[np.int16], placements: Floats, groups: Indices
) -> tuple[NDArray[np.complex64], Floats]:
    size = CURVE_POINTS // 2
    points, frames = np.empty((len(curves), size), np.complex64), np.empty((len(groups) - 1, 3))
    for figure in range(len(groups) - 1):
        first, end = groups[figure], groups[figure + 1]
        # From the first outline and in its perimeters, so that no origin or unit costs precision.
        origin, unit = complex(placements[first, 0], placements[first, 1]), placements[first, 2]
        total, moment, spread = 0.0, 0j, 0.0
        for outline in range(first, end):
            centre = (complex(placements[outline, 0], placements[outline, 1]) - origin) / unit
            length = placements[outline, 2] / unit
            for at in range(size):
                point = centre + complex(curves[outline, at, 0], curves[outline, at, 1]) * (
                    length / CURVE_UNITS
                )
                points[outline, at], total, moment = point, total + length, moment + length * point
                spread += length * (point.real**2 + point.imag**2)
        centre = moment / total
        radius = math.sqrt(spread / total - abs(centre) ** 2)
        for outline in range(first, end):
            for at in range(size):
                points[outline, at] = (points[outline, at] - centre) * (1 / radius)
        centre = origin + centre * unit
        frames[figure, 0], frames[figure, 1], frames[figure, 2] = centre.real, centre.imag, radius * unit
    return points, frames


@kernel
def _samples(curves: Curves, groups: Indices, signs: Floats, count: int) -> Vectors:
    samples = np.empty((len(groups) - 1, 6, count), np.float32)
    lengths, weights = np.full(len(signs), 1e-12), np.empty(len(signs))
    for figure in range(len(groups) - 1):
        length = weight = passed = 0.0
        for outline in range(groups[figure], groups[figure + 1]):
            for at in range(curves.starts[outline] + 1, curves.starts[outline + 1]):
                step = curves.points[at] - curves.points[at - 1]
                lengths[outline] += math.sqrt(step.real**2 + step.imag**2)
            weights[outline] = lengths[outline] ** LENGTH_POWER
            length, weight = length + lengths[outline], weight + weights[outline]
        outline = groups[figure]
        for sample in range(count):
            along = (sample + 0.5) * weight / count
            while along >= passed + weights[outline] and outline + 1 < groups[figure + 1]:
                passed, outline = passed + weights[outline], outline + 1
            curve = curves.points[curves.starts[outline] : curves.starts[outline + 1]]
            size = len(curve)
            place = (along - passed) / weights[outline] * size
            at, span = int(place) % size, min(int(length / lengths[outline] * size / 600), size // 24)
            point = curve[at] + (curve[(at + 1) % size] - curve[at]) * (place - int(place))
            tangent = (curve[(at + 1 + span) % size] - curve[at - span]) * signs[outline]
            tangent *= 1 / (math.sqrt(tangent.real**2 + tangent.imag**2) + 1e-12)
            rows = samples[figure]
            rows[X, sample], rows[Y, sample], rows[OUTLINE, sample] = point.real, point.imag, outline
            rows[TANGENT_X, sample], rows[TANGENT_Y, sample] = tangent.real, tangent.imag
            rows[LENGTH, sample] = weight / count * lengths[outline] / weights[outline]
    return samples
