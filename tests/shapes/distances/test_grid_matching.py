"""Centre lines, orientation grids and the distance between them."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapeseek.errors import ShapeseekError
from shapeseek.images.figure import figure_of_polygon
from shapeseek.images.sketches.strokes import checked_strokes
from shapeseek.shapes.descriptors.centre_lines import LEFT
from shapeseek.shapes.descriptors.orientation_grid import (
    BINS,
    EMBEDDING_SCALE,
    PLANES,
    SIDE,
    embedding,
    orientation_grid,
)
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances import grid_matching
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.shapes.distances.grid_matching import ANGLES, DRAWN_VIEWS, MIRRORED, GridMatcher
from shapeseek.shapes.verification.line_likeness import grids_of_outlines
from shapeseek.shapes.verification.sketch_alignment import place_sketch
from tests.drawing import FLAG, blob, disc, moved

ANY_POSE, UPRIGHT = AlignmentLimits(), AlignmentLimits(mirror=False, max_rotation=0)
ROWS = np.arange(6, dtype=np.int32)


@pytest.fixture(scope="module")
def stored():
    return grids_of_outlines([[figure_of_polygon(blob(seed)).outline(0)] for seed in ROWS])


def grid_of(paths, are_outlines=False):
    return orientation_grid(Sketch.of(paths, are_outlines).points, 0.0)


def plain_distortion(ours, theirs):
    """The image distortion model in NumPy, for two (CELLS, PLANES) grids."""
    reach, share = grid_matching.REACH, grid_matching.FORWARD_SHARE
    ours, theirs = (np.pad(one.reshape(SIDE, SIDE, -1), [(4, 4), (4, 4), (0, 0)]) for one in (ours, theirs))
    forward, backward = [], []
    for move in np.ndindex(2 * reach + 1, 2 * reach + 1):
        if np.abs(move := np.subtract(move, reach)).sum() < 2 * reach:
            costs = ((ours - np.roll(theirs, -move, (0, 1))) ** 2).sum(axis=2)
            forward.append(cv2.blur(costs, (3, 3)) + grid_matching.MOVE_COST * move @ move)
            backward.append(np.roll(forward[-1], move, (0, 1)))
    return (share * np.min(forward, axis=0) + (1 - share) * np.min(backward, axis=0))[4:-4, 4:-4].sum()


def test_both_edges_of_a_thin_ring_become_its_centre_line():
    sketch = Sketch.of([disc(), 0.84 * disc()], are_outlines=True)
    assert np.hypot(*sketch.points[:2]) * sketch.box[2] == pytest.approx(0.92, abs=0.02)
    assert sketch.length == pytest.approx(2 * np.pi * 0.92, rel=0.02)


def test_a_thick_ring_keeps_both_edges_and_only_the_outer_is_exposed():
    sketch = Sketch.of([disc(), 0.5 * disc()], are_outlines=True)
    is_outer = np.hypot(*sketch.points[:2]) > 0.4
    assert sketch.length == pytest.approx(2 * np.pi * 1.5, rel=0.02)
    exposures = sketch.points[LEFT:].max(axis=0)
    assert (exposures[is_outer].min() > 0.8, exposures[~is_outer].max()) == (True, 0)


def test_a_stroke_a_line_icon_and_a_filled_icon_have_one_grid():
    stroke, filled = grid_of([np.vstack([disc(), disc()[:1]])]), grid_of([disc()], True)
    assert min((stroke * other).sum() for other in (filled, grid_of([disc(), 0.84 * disc()], True))) > 0.98
    assert (stroke * grid_of([FLAG], True)).sum() < 0.7


@given(st.integers(0, 1_000), st.floats(1e-3, 1e4), st.permutations(range(4)))
def test_a_grid_ignores_place_size_and_the_order_and_direction_of_strokes(seed, scale, order):
    strokes = np.array_split(blob(seed), 4)
    redrawn = [moved(strokes[at], 0, scale, (7, -9))[:: 1 if at % 2 else -1] for at in order]
    assert grid_of(redrawn) == pytest.approx(grid_of(strokes), abs=0.01)


def test_each_rearranged_view_is_the_embedding_of_the_moved_sketch():
    views, _ = GridMatcher(Sketch.of([FLAG], False, is_pen=False), ANY_POSE).views()
    for view in range(DRAWN_VIEWS):
        posed = moved(FLAG, -np.degrees(ANGLES[view]), mirrored=MIRRORED[view])
        assert views[view] @ embedding(grid_of([posed])) > 0.995


def test_both_distances_are_those_of_plain_numpy(stored):
    matcher, ours = GridMatcher(Sketch.of([FLAG], True, is_pen=False), UPRIGHT), grid_of([FLAG], True)
    theirs = np.concatenate([stored.packed & 15, stored.packed >> 4], axis=1).transpose(0, 2, 1)
    assert theirs.shape[2] == PLANES == 2 * BINS
    expected = [plain_distortion(ours, one / np.linalg.norm(one)) for one in theirs.astype(float)]
    assert matcher.distances(stored, ROWS)[0] == pytest.approx(expected, rel=0.05)
    coarse = 2 - 2 * stored.embeddings @ embedding(ours) / EMBEDDING_SCALE
    assert matcher.coarse_distances(stored.embeddings, ROWS) == pytest.approx(coarse, abs=1e-4)


@pytest.mark.parametrize("mirrored", [False, True])
def test_a_figure_is_nearest_in_its_true_pose(stored, mirrored):
    sketch = Sketch.of([moved(blob(0), 33, mirrored=mirrored)], True, is_pen=False)
    matcher, back = GridMatcher(sketch, ANY_POSE), np.radians(-33 if mirrored else 33)
    exact = matcher.distances_in_poses(stored, np.full(len(ROWS), mirrored), np.full(len(ROWS), back))
    assert exact[0] < min(0.02, matcher.distances(stored, ROWS)[0][0], exact[1:].min())


COORDINATES = st.one_of(st.integers(-2, 2).map(float), st.floats(-1e9, 1e9), st.floats(-1e-6, 1e-6))


@given(st.lists(st.lists(st.tuples(COORDINATES, COORDINATES), max_size=5), max_size=5))
def test_any_strokes_are_refused_or_give_finite_answers(stored, strokes):
    try:
        sketch = Sketch.of(checked_strokes(strokes), are_outlines=False)
    except ShapeseekError as error:
        assert "no length" in str(error)
        return
    distances, views = GridMatcher(sketch, ANY_POSE).distances(stored, ROWS)
    laid = place_sketch(sketch, stored, 0, views.item(0), ANY_POSE)
    assert np.isfinite([*distances, laid.rotation, laid.scale, *laid.translation, laid.covered]).all()
