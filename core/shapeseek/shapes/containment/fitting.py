"""Fit one figure to a picture, from a rough pose."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Complexes, Floats
from shapeseek.shapes.containment.evidence import Agreement, agreement_of, clutter_of
from shapeseek.shapes.containment.pyramid import Pyramid
from shapeseek.shapes.containment.refinement import projected, refine
from shapeseek.shapes.containment.templates import OUTLINE, TANGENT_X, TANGENT_Y, Templates
from shapeseek.shapes.kernels.jit import kernel

FIT_SAMPLES = 192
MIN_COVERED = 0.25
# A plain figure has at most this many outlines. Each bends inward by less than the second number of
# radians, where a step's first few are taken for noise.
PLAIN_OUTLINES, MAX_CONCAVITY, BEND_NOISE = 2, 0.15, 0.06


class Fit(NamedTuple):
    """Where a figure lies in a picture, and what the picture shows there."""

    homography: Floats
    """(3, 3), from the figure's radii to the picture's pixels."""
    agreement: Agreement
    inner_clutter: float
    outer_clutter: float
    angles: Floats
    """At each sample, the angle in radians between the figure's edge and the picture's nearest."""
    is_plain: bool
    """Whether the figure is only a convex outline or two."""


@dataclass(eq=False)
class Fitter:
    """Fits the one figure of some templates."""

    template: Templates

    def __post_init__(self) -> None:
        self._samples = self.template.samples(FIT_SAMPLES)[0]

    @cached_property
    def _is_plain(self) -> bool:
        if (count := len(self.template.signs)) > PLAIN_OUTLINES:
            return False
        # Every third sample, so that the noise of a traced outline adds little.
        x, y, outlines = self._samples[[TANGENT_X, TANGENT_Y, OUTLINE], ::3]
        tangents = (x[outlines == one] + 1j * y[outlines == one] for one in range(count))
        bends = (np.angle(one * np.roll(one, 1).conj()) for one in tangents)
        inward = (np.maximum(-np.sign(one.sum()) * one - BEND_NOISE, 0).sum() for one in bends)
        return bool(max(inward) < MAX_CONCAVITY)

    def fit(self, pyramid: Pyramid, pose: Complexes, anchor: Complexes) -> Fit | None:
        """Refine a pose and measure the result. Return None if the picture has too little of the figure."""
        entries, polarity, angles, samples = np.ones(9), np.empty(3), np.empty(FIT_SAMPLES), self._samples
        if not refine(pyramid, samples, pose, anchor, entries, polarity):
            return None
        agreement = agreement_of(pyramid, samples, entries, polarity, angles)
        if agreement.covered < MIN_COVERED:
            return None
        clutter = clutter_of(pyramid, self.template.curves, self.template.signs, samples, entries, agreement)
        return Fit(entries.reshape(3, 3), agreement, *clutter, angles, self._is_plain)

    def box(self, homography: Floats) -> tuple[float, float, float, float]:
        """Return the upright box round the figure under a (3, 3) map from its radii."""
        return _box(self.template.curves.points, homography.ravel())


@kernel
def _box(points: Complexes, homography: Floats) -> tuple[float, float, float, float]:
    left, top, right, bottom = math.inf, math.inf, -math.inf, -math.inf
    for point in points:
        place = projected(homography, point.real, point.imag, 0.0, 0.0)[0]
        left, top = min(left, place.real), min(top, place.imag)
        right, bottom = max(right, place.real), max(bottom, place.imag)
    return left, top, right - left, bottom - top


def linear_part(homography: Floats) -> tuple[complex, complex]:
    """Return the a and b of the map z -> a z + b conj(z) that a (3, 3) homography is at the origin."""
    (xx, xy, x), (yx, yy, y), (wx, wy, _) = (homography / homography[2, 2]).tolist()
    xx, xy, yx, yy = xx - x * wx, xy - x * wy, yx - y * wx, yy - y * wy
    return complex(xx + yy, yx - xy) / 2, complex(xx - yy, yx + xy) / 2
