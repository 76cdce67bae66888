"""Turn what an alignment measured into one score.

A pair is a copy if a similarity map covers both figures and leaves no place that differs. It then scores from
COPY_SCORE to 1, by its worst place. Any other pair scores less, by a weighted sum of how well the figures fit
rigidly and affinely, and of the distances between their descriptors.
"""

import math

import numpy as np

from shapeseek.shapes.arrays import Floats
from shapeseek.shapes.distances.alignment import COPY_SCORE
from shapeseek.shapes.verification.alignment import (
    CLOSE_FIT,
    COVERED,
    LOOSE_AFFINE_FIT,
    MIRRORED,
    QUERY_COVERED,
    ROTATION,
    WORST,
)

# A copy differs by less than this at its worst place, and has this share of each side's edges covered.
MAX_COPY_DIFFERENCE, MIN_COPY_COVERAGE = 0.47, 0.8
# A copy loses this much for being mirrored, or rotated by half a turn, so a left arrow finds left ones first.
COPY_POSE_COST = 0.004
MAX_LIKENESS = 0.84
# The score of orientation grids falls to 1/e of that at this distance.
GRID_SCALE = 0.4
# As lines, a pair costs these shares of its outlines' cost and of its grids', and a fixed amount.
OUTLINE_SHARE, GRID_SHARE, LINE_COST = 0.3, 0.6, 0.1
# Outlines say more than grids do of solid figures. So a solid pair costs more as lines, and so does a query
# whose thinness falls from the second of these values to the first.
SOLID_PAIR_COST, SOLID_QUERY_COST, LINE_THINNESS = 0.1, 0.17, (0.7, 0.85)
# So does a query of one outline, which the elastic distance suits.
LONE_OUTLINE_COST = 0.15
# A pair that fits only in part, as an emblem fits the logo with its name, keeps its figure score up to this.
MAX_PARTIAL_LIKENESS = 0.45
# What each term costs for a query of one outline, and for one of many. They were fitted on half of each of
# the accuracy benchmark's sets.
WEIGHTS = np.array(
    [
        (0.05, 0.12),  # The close misfit.
        (0.06, 0.21),  # The loose misfit.
        (0.04, 0.22),  # The close affine misfit.
        (0.14, 0.29),  # The loose affine misfit.
        (0.02, 0.06),  # The worst place.
        (0.02, 0.10),  # Being mirrored or rotated.
        (0.26, 0.00),  # The elastic distance between the heaviest outlines.
        (0.22, 0.07),  # The elastic distance to the nearest of the three heaviest.
        (0.14, 0.00),  # The elastic distance between the heaviest outlines, whitened.
        (0.00, 0.16),  # One less the score of `figure` mode.
        (0.00, 0.04),  # The distance between the polar descriptors.
        (0.00, 0.08),  # The same, whitened.
    ]
)


def grid_scores(distances: Floats) -> Floats:
    """Return the (n,) scores for (n,) distances between orientation grids, which never show a copy."""
    return np.asarray(MAX_LIKENESS * np.exp(-distances / GRID_SCALE))


def line_scores(
    outline_scores: Floats, distances: Floats, ours: float, theirs: Floats, is_lone: bool
) -> Floats:
    """Return the scores of n pairs as lines, from their `scores` and the distances between their grids.

    `ours` and `theirs` are the shares of the figures' edges that lie along thin lines. All arrays are (n,).
    """
    costs = GRID_SHARE * distances / GRID_SCALE + LINE_COST + SOLID_PAIR_COST * (1 - np.maximum(ours, theirs))
    costs += np.interp(ours, LINE_THINNESS, (SOLID_QUERY_COST, 0)) + LONE_OUTLINE_COST * is_lone
    return np.asarray(MAX_LIKENESS * (outline_scores / MAX_LIKENESS) ** OUTLINE_SHARE * np.exp(-costs))


def scores(results: Floats, distances: Floats, longest_share: float, costs: Floats) -> Floats:
    """Return (n,) scores from `align_figures`'s (n, 16) results and the last six terms, (n, 6) `distances`.

    `longest_share` is the share of the query's edges that its longest outline has. A pair with a cost above 0
    among the (n,) `costs` is no copy, and scores less.
    """
    poses = results[:, MIRRORED] + np.sqrt(np.abs(results[:, ROTATION]) / math.pi)
    misfits, worst = 1 - results[:, CLOSE_FIT : LOOSE_AFFINE_FIT + 1], results[:, WORST]
    terms = np.column_stack([misfits, worst, np.minimum(2 * poses, 1), distances])
    several = 1 - longest_share**3
    likeness = MAX_LIKENESS * np.exp(-(terms @ WEIGHTS @ (1 - several, several)) - costs)
    partial = np.minimum(1 - distances[:, 3], MAX_PARTIAL_LIKENESS) + 0.01 * likeness
    likeness = np.maximum(likeness, several * partial)

    is_covered = results[:, [QUERY_COVERED, COVERED]].min(axis=1) >= MIN_COPY_COVERAGE
    flaws = 0.75 * (worst / MAX_COPY_DIFFERENCE) ** 3 + 0.25 * misfits[:, 0]
    as_copy = np.maximum(1 - (1 - COPY_SCORE) * flaws - COPY_POSE_COST * poses**2, COPY_SCORE)
    return np.where((worst < MAX_COPY_DIFFERENCE) & is_covered & (costs == 0), as_copy, likeness)
