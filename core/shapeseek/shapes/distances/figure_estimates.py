"""Estimate the scores of `figure_matching` from invariants alone, for LANES stored figures at a time.

As there, each of the heaviest outlines is laid on each of the other figure's, which fixes the scale. No
rotation is known, so the others pair off by their shapes, their sizes and their distances from that anchor.
"""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from shapeseek.shapes.arrays import Bytes, Vectors
from shapeseek.shapes.descriptors.figures import SIZE, Figures, X, Y
from shapeseek.shapes.descriptors.invariants import (
    AREA_SHARE_AT,
    HOLE_AT,
    INVARIANTS_SIZE,
    MAX_SLOTS,
    MIDDLE,
    POSITION_STEPS,
    SHAPE_SIZE,
    SHARE_AT,
    SIZE_AT,
    SIZE_STEPS,
    X_AT,
    Y_AT,
    FigureBlocks,
    invariants_of,
    layouts_of,
)
from shapeseek.shapes.distances.figure_matching import (
    ANCHORS,
    CROWD_COST,
    MAX_MISPLACEMENT,
    OFFSET_COST,
    SIZE_COST,
)
from shapeseek.shapes.kernels.jit import helper, kernel
from shapeseek.shapes.kernels.lanes_simd import (
    LANES,
    filled,
    l1_distances,
    maximum,
    minimum,
    read_lanes,
    square_root,
    write_lanes,
)

# This many of the query's outlines are compared. Lighter ones seldom change which figures lead.
MAX_COMPARED = 8
# Shapes whose bytes differ by this much in all are unrelated.
UNRELATED = 750
# A pair adds nothing at this misplacement, which is here a lower bound of the true one.
FAR_MISPLACEMENT = 0.8
# An anchor's other pairs may not agree on a rotation, so they count for this much.
UNCHECKED_WEIGHT = 0.9
# Only the anchors' areas are compared, with this weight beside the content's.
ANCHOR_AREA_WEIGHT = 0.3

_RATIO_COST = 2 * math.sqrt(SIZE_COST / FAR_MISPLACEMENT)
_shape_distances = l1_distances(SHAPE_SIZE)
# The working array has these rows of LANES for each stored outline: its place, and each pair's gain and area.
# _INVERSE is one over the square root of its size.
_X, _Y, _INVERSE, _GAINS = range(4)
_AREAS = _GAINS + MAX_COMPARED
_ROWS = _AREAS + MAX_COMPARED
# Stands for the figures' centres, where they are laid on each other in place of two outlines.
_CENTRE = -1


class FigureProbe(NamedTuple):
    """Holds the heaviest n outlines of a query as the kernel reads them."""

    invariants: Bytes
    """It is (n, INVARIANTS_SIZE)."""
    roots: Vectors
    """The square roots of the sizes."""
    distances: Vectors
    """It is (n + 1, n): to each outline from each outline, and last from the figure's centre."""

    @classmethod
    def of(cls, figure: Figures) -> Self:
        """Prepare one figure."""
        layout = layouts_of(figure)[:MAX_COMPARED]
        places = layout[:, X] + 1j * layout[:, Y]
        distances = np.abs(np.append(places, 0)[:, None] - places)
        roots = np.sqrt(layout[:, SIZE]).astype(np.float32)
        return cls(invariants_of(figure).T[:MAX_COMPARED].copy(), roots, distances.astype(np.float32))


@kernel
def estimate_scores(probe: FigureProbe, stored: FigureBlocks) -> Vectors:
    """Return a (figures,) float32 estimate for each stored figure, in which higher is better."""
    found, lanes = np.empty(len(stored.block_figures), np.float32), np.empty(LANES, np.float32)
    theirs = np.empty(MAX_SLOTS * _ROWS * LANES, np.float32)
    ours = np.empty(MAX_COMPARED * LANES, np.float32)
    invariants, roots, distances = probe
    for block in range(len(stored.block_starts) - 1):
        first = stored.block_starts[block]
        count = stored.block_starts[block + 1] - first
        crowd = _compare_shapes(invariants, stored.figure_blocks, first, count, theirs)
        best = square_root(_gains(roots, distances, _CENTRE, theirs, count, _CENTRE, filled(1), crowd, ours))
        for j in range(min(ANCHORS, count)):
            root, radius = 1 / _read(theirs, j, _INVERSE), _distance(theirs, j, _CENTRE)
            for i in range(min(ANCHORS, len(roots))):
                others = _gains(roots, distances, i, theirs, count, j, root * (1 / roots[i]), crowd, ours)
                score = square_root(_read(theirs, j, _GAINS + i) + UNCHECKED_WEIGHT * others)
                score = score + _read(theirs, j, _AREAS + i)
                if i + j:  # The matcher tries no other anchors that are out of place.
                    offset = radius - distances[_CENTRE, i]
                    cost = _misplacement(filled(roots[i] ** 2), root * root, offset, crowd)
                    score = minimum(score, 1e6 * (MAX_MISPLACEMENT - cost))
                best = maximum(best, score)
        write_lanes(lanes, 0, best)
        for lane in range(min(LANES, len(found) - block * LANES)):
            found[stored.block_figures[block * LANES + lane]] = lanes[lane]
    return found


@helper
def _read(theirs: Vectors, j: int, row: int) -> Any:
    return read_lanes(theirs, (j * _ROWS + row) * LANES)


@helper
def _write(theirs: Vectors, j: int, row: int, values: Any) -> None:
    write_lanes(theirs, (j * _ROWS + row) * LANES, values)


@helper
def _compare_shapes(ours: Bytes, blocks: Bytes, first: int, count: int, theirs: Vectors) -> Any:
    """Fill the working array for one block, and return what crowding adds to each offset's cost."""
    outlines = filled(0)
    for j in range(count):
        at = (first + j) * INVARIANTS_SIZE * LANES
        _write(theirs, j, _X, (read_lanes(blocks, at + X_AT * LANES) - MIDDLE) * (1 / POSITION_STEPS))
        _write(theirs, j, _Y, (read_lanes(blocks, at + Y_AT * LANES) - MIDDLE) * (1 / POSITION_STEPS))
        root = maximum(read_lanes(blocks, at + SIZE_AT * LANES), 1) * (1 / SIZE_STEPS)
        _write(theirs, j, _INVERSE, 1 / root)
        share = read_lanes(blocks, at + SHARE_AT * LANES)
        outlines = outlines + minimum(share, 1)
        for i in range(len(ours)):
            like = maximum(1 - _shape_distances(ours, i * INVARIANTS_SIZE, blocks, at) * (1 / UNRELATED), 0)
            root = like * like * minimum(share, ours[i, SHARE_AT]) * (1 / 255)
            _write(theirs, j, _GAINS + i, root * root)
            if max(i, j) < ANCHORS:
                area = minimum(read_lanes(blocks, at + AREA_SHARE_AT * LANES), ours[i, AREA_SHARE_AT])
                unlike = read_lanes(blocks, at + HOLE_AT * LANES) - ours[i, HOLE_AT]
                _write(
                    theirs,
                    j,
                    _AREAS + i,
                    like * like * area * (1 - unlike * unlike) * (ANCHOR_AREA_WEIGHT / 255),
                )
    return outlines * CROWD_COST


@helper
def _distance(theirs: Vectors, j: int, anchor: int) -> Any:
    across, down = _read(theirs, j, _X), _read(theirs, j, _Y)
    if anchor != _CENTRE:
        across, down = across - _read(theirs, anchor, _X), down - _read(theirs, anchor, _Y)
    return square_root(across * across + down * down)


@helper
def _misplacement(ours: Any, theirs: Any, offset: Any, crowd: Any) -> Any:
    """Return the matcher's misplacement of outlines of two sizes."""
    inverse = 2 / (ours + theirs)
    ratio = (ours - theirs) * inverse
    return (OFFSET_COST * inverse + crowd) * offset * offset + SIZE_COST * ratio * ratio


@helper
def _gains(
    roots: Vectors,
    distances: Vectors,
    our_anchor: int,
    theirs: Vectors,
    count: int,
    their_anchor: int,
    root_scale: Any,
    crowd: Any,
    ours: Vectors,
) -> Any:
    """Return what all outlines but the anchors gain. `ours` is working space."""
    our_sum = their_sum = filled(0)
    for i in range(len(roots)):
        write_lanes(ours, i * LANES, our_sum)
    scale = root_scale * root_scale
    for j in range(count):
        if j == their_anchor:
            continue
        inverse, distance, best = _read(theirs, j, _INVERSE), _distance(theirs, j, their_anchor), filled(0)
        offset_cost = (OFFSET_COST * inverse * inverse + crowd) * (1 / FAR_MISPLACEMENT)
        relative = root_scale * inverse * _RATIO_COST
        for i in range(len(roots)):
            if i != our_anchor:
                # This is the matcher's misplacement to first order, which needs no division.
                offset, ratio = scale * distances[our_anchor, i] - distance, relative * roots[i] - _RATIO_COST
                fit = maximum(1 - offset_cost * offset * offset - ratio * ratio, 0)
                gain = fit * fit * _read(theirs, j, _GAINS + i)
                best = maximum(best, gain)
                write_lanes(ours, i * LANES, maximum(read_lanes(ours, i * LANES), gain))
        their_sum = their_sum + best
    for i in range(len(roots)):
        our_sum = our_sum + read_lanes(ours, i * LANES)
    # Either side's sum may use one outline of the other many times, so the lesser counts.
    return minimum(our_sum, their_sum)
