"""Find how one figure lies best on each of some others, by a similarity map and by an affine one."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Floats, Integers, Vectors
from shapeseek.shapes.descriptors.edge_points import Contours, edge_points, frame_of, whitening
from shapeseek.shapes.kernels.jit import helper, kernel, shared
from shapeseek.shapes.verification.difference import worst_difference
from shapeseek.shapes.verification.icp import (
    MAX_POINTS,
    PAIRING_ANGLE_COST,
    coverage,
    pair_up,
    refine,
    soft_coverage,
)
from shapeseek.shapes.verification.landmarks import MIN_LANDMARKS, align_centres

MIRRORED, ROTATION, SCALE, SHIFT_X, SHIFT_Y = range(5)
QUERY_COVERED, COVERED, CLOSE_FIT, LOOSE_FIT, CLOSE_AFFINE_FIT, LOOSE_AFFINE_FIT, WORST, BOX = range(5, 13)
"""The columns of a result. The rotation is in radians. A fit is the product of both sides' soft coverages.
WORST is the largest difference, or 1 if the figures are too unlike to look for it; BOX has four columns."""

# Poses are tried on few points, the best are refined on more, and the winner on many.
TRIAL_POINTS, ROUGH_POINTS, FINE_POINTS = 40, 80, 256
# A figure with long edges gets one fine point for each step of this many radii.
FINE_STEP = 0.065
ROTATIONS, KEPT_POSES = 24, 3
# In radii: how far an edge may be from its partner in each round, and in each measure.
TRIAL_SCALE, ROUGH_SCALES, FINE_SCALES = 0.15, (0.25, 0.15, 0.1), (0.07, 0.04)
CLOSE_SCALE, LOOSE_SCALE = 0.04, 0.12
# An edge is covered within this many radii, or within this many of the coarser picture's pixels.
COVER_RADII, COVER_PIXELS = 0.04, 1.5
RIGID, FREE = 100.0, 0.001
# Only figures that fit this loosely can be copies. Nearly symmetric ones are then tried in more poses, in
# all that fit nearly as well as the best, since a small feature hardly changes a fit.
COPY_FIT, COPY_POSES, NEARLY_AS_WELL = 0.62, 8, 0.85
# A mirrored or rotated pose must fit better than an upright one by this much, or noise would choose.
POSE_COST = 0.02
# Maps whose coefficients differ by less than this in all are the same pose.
SAME_POSE = 0.06
# With a worst difference below this, no better pose is sought.
CLEAR_COPY = 0.2

Lengths = tuple[float, float]
"""The lengths of two figures' edges, each in its own radii."""


class Samples(NamedTuple):
    """A figure's centre, radius and length, and its edge points at three densities."""

    centre: complex
    radius: float
    length: float
    trial: Vectors
    rough: Vectors
    fine: Vectors


@shared
def write_similarity(mirrored: bool, turn: complex, shift: complex, affine: Floats) -> None:
    """Fill in the map that mirrors x, multiplies by `turn` and adds `shift`."""
    side = -1.0 if mirrored else 1.0
    affine[0], affine[1], affine[2] = turn.real * side, -turn.imag, shift.real
    affine[3], affine[4], affine[5] = turn.imag * side, turn.real, shift.imag


@helper
def pose_of(affine: Floats) -> tuple[bool, complex]:
    """The mirroring and the `turn` of the nearest similarity."""
    mirrored = affine[0] * affine[4] < affine[1] * affine[3]
    side = -1.0 if mirrored else 1.0
    return mirrored, complex(affine[0] * side + affine[4], affine[3] * side - affine[1]) / 2


@shared
def _pose_cost(affine: Floats) -> float:
    mirrored, turn = pose_of(affine)
    return POSE_COST * (mirrored + 0.5 * math.sqrt(abs(cmath.phase(turn)) / math.pi))


@shared
def limit_rotation(affine: Floats, max_rotation: float) -> None:
    """Rotate a map back to within the limit, in place."""
    angle = cmath.phase(pose_of(affine)[1])
    back = cmath.rect(1.0, min(max(angle, -max_rotation), max_rotation) - angle)
    for column in range(2):
        moved = complex(affine[column], affine[column + 3]) * back
        affine[column], affine[column + 3] = moved.real, moved.imag


@shared
def _fit(ours: Vectors, theirs: Vectors, affine: Floats, lengths: Lengths, scale: float) -> float:
    moved, our_partners, their_partners = pair_up(ours, theirs, affine, max(2 * scale, PAIRING_ANGLE_COST))
    fit = soft_coverage(moved, theirs, our_partners, lengths[1] / theirs.shape[1], scale)
    fit *= soft_coverage(theirs, moved, their_partners, lengths[0] / ours.shape[1], scale)
    return fit if fit > 0 else 0.0  # A map that has collapsed gives NaN.


@shared
def _align(
    ours: Vectors, theirs: Vectors, affine: Floats, lengths: Lengths, stiffness: float, limit: float
) -> float:
    """Refine a map in place, roughly or finely as the number of points suggests, and return its fit."""
    step, is_rough = (
        max(lengths[0] / ours.shape[1], lengths[1] / theirs.shape[1]),
        ours.shape[1] == ROUGH_POINTS,
    )
    for at in range(len(ROUGH_SCALES) if is_rough else len(FINE_SCALES)):
        refine(ours, theirs, affine, step, ROUGH_SCALES[at] if is_rough else FINE_SCALES[at], stiffness)
        limit_rotation(affine, limit)
    return _fit(ours, theirs, affine, lengths, 1.5 * CLOSE_SCALE if is_rough else CLOSE_SCALE)


@shared
def _trial_poses(
    ours: Vectors, theirs: Vectors, lengths: Lengths, power: float, mirror: bool, limit: float, poses: Floats
) -> None:
    """Fill (n, 6) `poses` with the best maps at even rotations between the figures, whitened to a `power`."""
    (a, b), (c, d) = whitening(ours, -power), whitening(theirs, power)
    farthest = min(int(limit / math.tau * ROTATIONS + 0.5), ROTATIONS // 2)
    each = min(2 * farthest + 1, ROTATIONS)
    tried, fits = np.zeros((each * (1 + mirror), 6)), np.zeros(each * (1 + mirror))
    for at in range(len(tried)):
        turn = cmath.rect(1.0, (at % each - farthest) * math.tau / ROTATIONS)
        for column in range(2):
            white = (a - b) * 1j if column else a + b
            white = turn * (-white.conjugate() if at >= each else white)
            moved = c * white + d * white.conjugate()
            tried[at, column], tried[at, column + 3] = moved.real, moved.imag
        fits[at] = _fit(ours, theirs, tried[at], lengths, TRIAL_SCALE) - _pose_cost(tried[at])
    for at in range(len(poses)):
        best = _best(fits)
        fits[best] -= 2
        _copy(tried[best], poses[at])


@shared
def _best(fits: Floats) -> int:
    best = 0
    for at in range(len(fits)):
        if fits[at] > fits[best]:
            best = at
    return best


@shared
def _copy(source: Floats, target: Floats) -> None:
    """A slice assignment would take numba seconds to compile."""
    for at in range(len(source)):
        target[at] = source[at]


@shared
def _samples(contours: Contours, figure: int) -> Samples:
    frame = frame_of(contours, figure)
    counts = TRIAL_POINTS, ROUGH_POINTS, min(max(int(frame[2] / FINE_STEP), FINE_POINTS), MAX_POINTS)
    return Samples(
        frame[0],
        frame[1],
        frame[2],
        edge_points(contours, figure, frame, counts[0]),
        edge_points(contours, figure, frame, counts[1]),
        edge_points(contours, figure, frame, counts[2]),
    )


@helper
def _similar_poses(
    ours: Samples, theirs: Samples, hint: Floats, mirror: bool, limit: float
) -> tuple[Floats, Floats, bool]:
    """Roughly refine the upright pose, the hint and the best trials. Also say whether a copy is possible."""
    lengths = ours.length, theirs.length
    poses, fits, may_be_copy = np.zeros((2 + COPY_POSES, 6)), np.zeros(2 + COPY_POSES), False
    write_similarity(False, 1 + 0j, 0j, poses[0])
    turn = cmath.rect(hint[SCALE], -hint[ROTATION])
    shift = turn * (-ours.centre.conjugate() if hint[MIRRORED] else ours.centre)
    shift += complex(hint[SHIFT_X], hint[SHIFT_Y]) - theirs.centre
    write_similarity(
        hint[MIRRORED] > 0, turn * (ours.radius / theirs.radius), shift * (1 / theirs.radius), poses[1]
    )
    _trial_poses(ours.trial, theirs.trial, lengths, 0.0, mirror, limit, poses[2:])
    for at in range(len(poses)):
        fits[at] = -1
    for at in range(len(poses)):
        if at == 2 + KEPT_POSES:
            may_be_copy = _fit(ours.fine, theirs.fine, poses[_best(fits)], lengths, LOOSE_SCALE) >= COPY_FIT
            if not may_be_copy:
                break
        fits[at] = _align(ours.rough, theirs.rough, poses[at], lengths, RIGID, limit) - _pose_cost(poses[at])
    for at in range(len(poses) * may_be_copy):  # Rough points miss small outlines.
        fits[at] = _fit(ours.fine, theirs.fine, poses[at], lengths, LOOSE_SCALE) - _pose_cost(poses[at])
    return poses, fits, may_be_copy


@helper
def _affine_fits(
    ours: Samples, theirs: Samples, similarity: Floats, mirror: bool, limit: float
) -> tuple[float, float]:
    """Return the close and the loose fit of the best affine map."""
    lengths = ours.length, theirs.length
    poses, fits = np.zeros((1 + KEPT_POSES, 6)), np.zeros(1 + KEPT_POSES)
    _copy(similarity, poses[0])
    _trial_poses(ours.trial, theirs.trial, lengths, 0.5, mirror, limit, poses[1:])
    for at in range(len(poses)):
        fits[at] = _align(ours.rough, theirs.rough, poses[at], lengths, FREE, limit)
    best = poses[_best(fits)]
    close = _align(ours.fine, theirs.fine, best, lengths, FREE, limit)
    return close, _fit(ours.fine, theirs.fine, best, lengths, LOOSE_SCALE)


@helper
def _try_landmarks(
    contours: Contours,
    ours: int,
    theirs: int,
    resolutions: Floats,
    hint: Floats,
    limit: float,
    result: Floats,
) -> None:
    """Replace a result's pose with the hint, refined on the outlines' centres, if that differs less."""
    starts, mirrored, affine, box = contours.starts, hint[MIRRORED] > 0, np.zeros(6), np.zeros(4)
    if min(starts[ours + 1] - starts[ours], starts[theirs + 1] - starts[theirs]) < MIN_LANDMARKS:
        return
    turn, shift = cmath.rect(hint[SCALE], -hint[ROTATION]), complex(hint[SHIFT_X], hint[SHIFT_Y])
    turn, shift, our_share, their_share = align_centres(contours, ours, theirs, mirrored, turn, shift)
    if not (min(our_share, their_share) > COPY_FIT and abs(cmath.phase(turn)) <= limit):
        return
    write_similarity(mirrored, turn, shift, affine)
    pixel = max(resolutions[ours] * abs(turn), resolutions[theirs])
    worst = worst_difference(contours, ours, theirs, affine, pixel, box)
    if worst < result[WORST] - CLEAR_COPY / 2:
        _note_pose(mirrored, turn, shift, worst, box, result)
        result[QUERY_COVERED] = max(result[QUERY_COVERED], our_share)
        result[COVERED] = max(result[COVERED], their_share)
        result[CLOSE_FIT] = max(result[CLOSE_FIT], our_share * their_share * (1 - worst))


@shared
def _note_pose(
    mirrored: bool, turn: complex, shift: complex, worst: float, box: Floats, result: Floats
) -> None:
    result[MIRRORED], result[ROTATION], result[SCALE] = mirrored, -cmath.phase(turn), abs(turn)
    result[SHIFT_X], result[SHIFT_Y], result[WORST] = shift.real, shift.imag, worst
    _copy(box, result[BOX:])


@kernel
def align_figures(
    contours: Contours,
    query: int,
    figures: Integers,
    resolutions: Floats,
    hints: Floats,
    mirror: bool,
    max_rotation: float,
    copies_only: bool,
) -> Floats:
    """Lay the figure `query` on each of n `figures`, and return an (n, 16) array of results.

    `resolutions` has every figure's, in its own pixels. `hints` is (n, 5): likely poses, as in a result's
    first columns. The rotation stays within `max_rotation` radians. `copies_only` skips the affine fits.
    """
    results, ours = np.zeros((len(figures), BOX + 4)), _samples(contours, query)
    chosen, in_pixels = np.zeros(6), np.zeros(6)
    for at in range(len(figures)):
        result, theirs = results[at], _samples(contours, figures[at])
        lengths, lowest = (ours.length, theirs.length), math.inf
        poses, fits, may_be_copy = _similar_poses(ours, theirs, hints[at], mirror, max_rotation)
        good_fit = NEARLY_AS_WELL * fits[_best(fits)]
        while lowest == math.inf or (may_be_copy and fits[_best(fits)] > max(good_fit, 0.0)):
            pose = poses[_best(fits)]
            for other in range(len(poses)):  # Several starts often end in one pose.
                if (
                    not abs(pose[0] - poses[other, 0])
                    + abs(pose[1] - poses[other, 1])
                    + abs(pose[3] - poses[other, 3])
                    > SAME_POSE
                ):
                    fits[other] = -1
            close = _align(ours.fine, theirs.fine, pose, lengths, RIGID, max_rotation)
            mirrored, turn = pose_of(pose)
            turn *= theirs.radius / ours.radius
            shift = theirs.centre + complex(pose[2], pose[5]) * theirs.radius
            shift -= turn * (-ours.centre.conjugate() if mirrored else ours.centre)
            worst, box = 1.0, np.zeros(4)
            if may_be_copy:
                write_similarity(mirrored, turn, shift, in_pixels)
                pixel = max(resolutions[query] * abs(turn), resolutions[figures[at]])
                worst = worst_difference(contours, query, figures[at], in_pixels, pixel, box)
            cost = worst - close + 3 * _pose_cost(pose)
            if lowest == math.inf or cost < lowest:
                lowest = cost if cost < 9 else 9.0
                result[CLOSE_FIT] = close
                _note_pose(mirrored, turn, shift, worst, box, result)
                _copy(pose, chosen)

        pixel = max(resolutions[query] * result[SCALE], resolutions[figures[at]])
        tolerance = max(COVER_RADII, COVER_PIXELS * pixel / theirs.radius)
        moved, our_partners, their_partners = pair_up(ours.fine, theirs.fine, chosen, PAIRING_ANGLE_COST)
        our_step, their_step = ours.length / len(our_partners), theirs.length / len(their_partners)
        result[QUERY_COVERED] = coverage(moved, theirs.fine, our_partners, their_step, tolerance)
        result[COVERED] = coverage(theirs.fine, moved, their_partners, our_step, tolerance)
        result[LOOSE_FIT] = _fit(ours.fine, theirs.fine, chosen, lengths, LOOSE_SCALE)
        if result[WORST] > CLEAR_COPY:
            _try_landmarks(contours, query, figures[at], resolutions, hints[at], max_rotation, result)
        if not copies_only:
            fit = _affine_fits(ours, theirs, chosen, mirror, max_rotation)
            result[CLOSE_AFFINE_FIT], result[LOOSE_AFFINE_FIT] = fit
    return results
