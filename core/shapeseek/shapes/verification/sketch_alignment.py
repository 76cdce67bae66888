"""Lay a sketch on a stored figure, starting from the pose that their grids agreed on."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Floats, SignedBytes, Vectors
from shapeseek.shapes.descriptors.edge_points import TANGENT_X, WEIGHT
from shapeseek.shapes.descriptors.orientation_grid import GUIDE_POINTS, GUIDE_SCALE, Grids
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.shapes.distances.grid_matching import ANGLES, MIRRORED
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.verification.alignment import RIGID, limit_rotation, pose_of, write_similarity
from shapeseek.shapes.verification.icp import PAIRING_ANGLE_COST, coverage, pair_up, refine

# In radii: how far a line may be from its partner in each round, and to count as covered. A hand is unsure.
SCALES, COVER_RADII = (0.3, 0.2, 0.12), 0.2


class Placement(NamedTuple):
    """How a sketch lies on a figure, as in a `Match`, and the share of each that the other covers."""

    mirrored: bool
    rotation: float
    scale: float
    translation: tuple[float, float]
    query_covered: float
    covered: float


def place_sketch(sketch: Sketch, stored: Grids, row: int, view: int, limits: AlignmentLimits) -> Placement:
    """Align a sketch with one row of stored grids, from the view that fitted it."""
    mirrored, limit = MIRRORED.item(view), math.radians(limits.effective_max_rotation)
    theirs = stored.guides[row], stored.frames[row]
    rotation, scale, x, y, *covered = _align(*sketch.guide, *theirs, mirrored, ANGLES.item(view), limit)
    return Placement(mirrored, rotation, scale, (x, y), *covered)


@helper
def _edge_points(guide: SignedBytes) -> Vectors:
    points = np.empty((5, GUIDE_POINTS), np.float32)
    for at in range(GUIDE_POINTS):
        for row in range(WEIGHT):
            points[row, at] = guide[row, at] / (GUIDE_SCALE if row < TANGENT_X else 127)
        points[WEIGHT, at] = 1 / GUIDE_POINTS
    return points


@kernel
def _align(
    our_guide: SignedBytes,
    our_frame: Floats,
    their_guide: SignedBytes,
    their_frame: Floats,
    mirrored: bool,
    angle: float,
    max_rotation: float,
) -> tuple[float, float, float, float, float, float]:
    """Refine a pose of one guide on another, each with its frame as in `Grids`. The `angle` is clockwise.

    Return a `Match`'s rotation, scale and translation, and the covered shares of our lines and theirs.
    """
    ours, theirs, affine = _edge_points(our_guide), _edge_points(their_guide), np.zeros(6)
    our_step, their_step = our_frame[3] / GUIDE_POINTS, their_frame[3] / GUIDE_POINTS
    write_similarity(mirrored, cmath.rect(1.0, angle), 0j, affine)
    for scale in SCALES:
        refine(ours, theirs, affine, max(our_step, their_step), scale, RIGID)
        limit_rotation(affine, max_rotation)
    is_mirrored, turn = pose_of(affine)
    if is_mirrored != mirrored or not 0.5 < abs(turn) < 2:  # Unlike shapes can shrink to one line.
        turn = cmath.rect(1.0, angle)
        write_similarity(mirrored, turn, 0j, affine)
    moved, our_partners, their_partners = pair_up(ours, theirs, affine, PAIRING_ANGLE_COST)
    turn *= their_frame[2] / our_frame[2]
    shift = complex(their_frame[0], their_frame[1]) + complex(affine[2], affine[5]) * their_frame[2]
    shift -= turn * complex(-our_frame[0] if mirrored else our_frame[0], our_frame[1])
    return (
        180 - (180 + math.degrees(cmath.phase(turn))) % 360,
        abs(turn),
        shift.real,
        shift.imag,
        coverage(moved, theirs, our_partners, their_step, COVER_RADII),
        coverage(theirs, moved, their_partners, our_step, COVER_RADII),
    )
