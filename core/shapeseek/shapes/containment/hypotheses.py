"""Order the poses that matches gave, so that the few which are refined are likely to hold the true one."""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Complexes, Flags, Floats, Indices, Integers, SignedBytes
from shapeseek.shapes.containment.pyramid import Pyramid
from shapeseek.shapes.containment.screening import supports
from shapeseek.shapes.containment.templates import SCREEN_ORDER
from shapeseek.shapes.kernels.jit import helper, kernel

# What a screened pose's priority gains by each term, as logistic regression found it: its support, its
# match's distinctness, the logarithms of its figure's turning, its radius and its tilt, and being mirrored
# or rotated.
SCREENED_WEIGHTS = np.array([8.4, 2.2, 1.3, 1.3, -4.0, -2.0, -2.7])
# The same where there is no picture to screen by. The first term is the logarithm of the votes.
VOTED_WEIGHTS = np.array([4.0, 2.2, 0.0, 1.0, -3.0, -1.5, -1.5])
# A pose is rotated beyond this many radians. A radius beyond this many pixels says no more.
UPRIGHT, FULL_RADIUS = 0.6, 64
# This many of the best supported poses of a segment are ordered.
SCREENED_POSES = 1_500
# Two poses are the same if they differ by this share of the radius, and vote for each other at the second.
SAME_POSE, NEAR_POSE = 0.15, 0.45
MAX_POSES_AN_OWNER = 64
# Only this many poses in one picture vote, since the time grows as their square.
MAX_VOTES = 256


class Hypotheses(NamedTuple):
    """Some poses of figures in pictures. One side is the query, and the other is stored."""

    owners: Indices
    """The stored figure or scene."""
    maps: Complexes
    """(n, 3), as in `Poses`."""
    anchors: Complexes
    """(n, 3): the frame of the figure's feature that gave each."""
    priorities: Floats

    def take(self, rows: Integers | Flags | slice) -> "Hypotheses":
        """Return some of them."""
        return Hypotheses._make(array[rows] for array in self)


def screened(found: Hypotheses, samples: SignedBytes, maps: Pyramid) -> Hypotheses:
    """Order poses of stored figures by the query's edges. Their priorities so far are their distinctness."""
    support = supports(found.maps, found.owners, samples, maps)
    best = np.argpartition(-support, min(SCREENED_POSES, len(support)) - 1)[:SCREENED_POSES]
    found, directions = found.take(best), samples[found.owners[best], 2][:, np.argsort(SCREEN_ORDER)]
    turning = np.abs(np.diff(directions).astype(np.int16)).sum(axis=1)
    terms = [support[best], found.priorities, np.log(turning + 1), *_pose_terms(found.maps)]
    return _distinct(found._replace(priorities=SCREENED_WEIGHTS @ terms))


def voted(found: Hypotheses, voters: Indices) -> Hypotheses:
    """Order poses of the query in stored pictures by how many of its features, the `voters`, agree."""
    best = np.lexsort((-found.priorities, found.owners))
    best = best[np.arange(len(best)) - found.owners[best].searchsorted(found.owners[best]) < MAX_VOTES]
    order = best[np.lexsort((voters[best], found.owners[best]))]
    found = found.take(order)
    # A feature counts by its size, or the many tips of a small star would outvote the rest of the figure.
    sizes = np.sqrt(np.minimum(found.anchors[:, 1].real, 1))
    votes = _votes(found.owners, found.maps, voters[order], sizes * (np.maximum(found.priorities, 0) + 0.3))
    terms = [np.log(votes), found.priorities, 0 * votes, *_pose_terms(found.maps)]
    return _distinct(found._replace(priorities=VOTED_WEIGHTS @ terms))


def _pose_terms(maps: Complexes) -> list[Floats]:
    plain, mirrored = np.abs(maps[:, 1:].T).astype(np.float64)
    long, short, is_mirrored = plain + mirrored, np.abs(plain - mirrored), mirrored > plain
    is_rotated = np.abs(np.angle(np.where(is_mirrored, -maps[:, 2], maps[:, 1]))) > UPRIGHT
    radius = np.minimum(np.sqrt(long * short), FULL_RADIUS)
    return [np.log(radius), np.log(long / short), is_mirrored.astype(float), is_rotated.astype(float)]


def _distinct(found: Hypotheses) -> Hypotheses:
    """Sort poses by owner and then best first, without those that repeat a better one."""
    found = found.take(np.lexsort((-found.priorities, found.owners)))
    return found.take(_are_new(found.owners, found.maps))


@helper
def _difference(maps: Complexes, one: int, other: int) -> float:
    """Return how far two poses move a figure's points apart, in its radii."""
    apart = size = 0.0
    for part in range(3):
        step, own = maps[one, part] - maps[other, part], maps[one, part]
        apart += step.real**2 + step.imag**2
        size += (own.real**2 + own.imag**2) * (part > 0)
    return math.sqrt(apart / size)


@kernel
def _are_new(owners: Indices, maps: Complexes) -> Flags:
    are_new, kept, count = np.zeros(len(owners), np.bool_), np.empty(MAX_POSES_AN_OWNER, np.int64), 0
    for pose in range(len(owners)):
        count *= owners[pose] == owners[pose - 1]
        are_new[pose] = count < MAX_POSES_AN_OWNER
        for at in range(count * are_new[pose]):
            are_new[pose] &= _difference(maps, kept[at], pose) > SAME_POSE
        if are_new[pose]:
            kept[count], count = pose, count + 1
    return are_new


@kernel
def _votes(owners: Indices, maps: Complexes, voters: Indices, weights: Floats) -> Floats:
    """Sum for each pose the weights of those near it, once for each voter. Owners and voters are sorted."""
    votes, first = np.zeros(len(owners)), 0
    for pose in range(len(owners)):
        first = pose if owners[pose] != owners[first] else first
        other, best = first, 0.0
        while other < len(owners) and owners[other] == owners[pose]:
            if other > first and voters[other] != voters[other - 1]:
                votes[pose], best = votes[pose] + best, 0.0
            best = max(best, weights[other] * (1 - (_difference(maps, pose, other) / NEAR_POSE) ** 2))
            other += 1
        votes[pose] += best
    return votes
