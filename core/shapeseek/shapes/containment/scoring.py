"""Turn a fit into the score of a containment.

Logistic regression gives the log odds that the figure is really there. A circle, a bar or one letter fits
well somewhere in every page, so the terms weigh how much was confirmed, and what lies in and round it.
"""

import math

import numpy as np

from shapeseek.shapes.arrays import Floats
from shapeseek.shapes.containment.fitting import Fit, linear_part
from shapeseek.shapes.containment.hypotheses import FULL_RADIUS, UPRIGHT
from shapeseek.shapes.containment.poses import decomposed
from shapeseek.shapes.distances.alignment import COPY_SCORE

# They were fitted on half of each of the benchmark's sets, and give log odds of 0 at COPY_SCORE.
WEIGHTS = np.array(
    [
        -20.2,  # The constant.
        3.55,  # The share of the figure's bends that is covered.
        1.0,  # The logarithm of one over the share of the figure that is not.
        2.45,  # The logarithm of the covered length, in tolerances.
        0.65,  # The logarithm of its radius.
        1.0,  # The logarithm of its unbroken runs.
        -10.8,  # The longest gap.
        -0.7,  # The root of the inner clutter.
        -5.9,  # The root of the outer clutter.
        -1.65,  # The root of the logarithm of the tilt.
        -3.5,  # Being a disc, a ring or a frame.
        -1.5,  # Being rotated, and being mirrored.
    ]
)
# A containment scores less than this, so that nearly every copy ranks above it.
MAX_SCORE = 0.92
# The score's distance from its limit falls by 1/e over this much of the log odds, above and below a find.
RISE, FALL = 8.0, 6.0
# This share of what a pose costs is left out in deciding whether a fit is a find.
FORGIVEN_POSE = 0.7
# Some stored shape is like any letter, so one in a word loses up to this much.
LETTER_COST = 3.0
# Where this share of a figure is seen, this much inner clutter is a detail that differs, not a cover.
WHOLE, MAX_INNER_CLUTTER = 0.9, 0.012
# Where nothing is hidden, a gap of this share of the figure is a detail that differs too.
MAX_GAP = 0.025


def terms_of(fit: Fit) -> Floats:
    """Return the terms that WEIGHTS multiply."""
    seen, (radius, tilt, is_mirrored, rotation) = fit.agreement, decomposed(*linear_part(fit.homography))
    amounts = 1 / (1.03 - seen.covered), seen.length / seen.tolerance, min(radius, FULL_RADIUS), 1 + seen.runs
    costs = fit.inner_clutter, fit.outer_clutter, math.log(max(tilt, 1))
    pose = min(abs(rotation) / UPRIGHT, 1) + is_mirrored
    logarithms, roots = map(math.log, amounts), map(math.sqrt, costs)
    return np.array([1, seen.covered_bends, *logarithms, seen.gap, *roots, fit.is_plain, pose])


def log_odds(fit: Fit, is_in_full_view: bool, is_letter: bool) -> float:
    """Return the log odds of a fit. They are above 0 only if the figure counts as found."""
    terms, seen = terms_of(fit), fit.agreement
    odds = float(WEIGHTS @ terms)
    odds = max(odds - LETTER_COST * is_letter, min(odds, odds / 4 - LETTER_COST / 2))
    # A rotated or mirrored fit is less likely than an upright rival, but is hardly less of a find.
    if (forgiven := odds - FORGIVEN_POSE * WEIGHTS.item(-1) * terms.item(-1)) > 0:
        odds = max(odds, forgiven / 4)
    is_marked = fit.inner_clutter > MAX_INNER_CLUTTER and (is_in_full_view or seen.covered > WHOLE)
    differs = is_marked or (is_in_full_view and seen.gap > MAX_GAP)
    return short_of_found(odds) if differs or fit.is_plain else odds


def short_of_found(odds: float) -> float:
    """Bring log odds below 0, and keep their order."""
    return odds if odds < -1 else -1 / (odds + 2)


def score_of(odds: float) -> float:
    """Return the score for some log odds."""
    if odds < 0:
        return COPY_SCORE * math.exp(odds / FALL)
    return MAX_SCORE - (MAX_SCORE - COPY_SCORE) * math.exp(-odds / RISE)
