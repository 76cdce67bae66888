"""Joining loose curves into loops, and nesting those."""

from itertools import pairwise

import numpy as np
import pytest
import shapely
from hypothesis import example, given, settings
from hypothesis import strategies as st
from shapely import affinity

from shapeseek.images.geometry.joining import closed_loops
from shapeseek.images.geometry.nesting import nested
from tests.drawing import blob
from tests.parts import plate, rings_of

NO_TEXTS = np.empty((0, 2))


def loops_of(curves):
    joined = closed_loops([np.array(curve, np.float64) for curve in curves])
    return nested(joined, NO_TEXTS) if joined else []


def part_of(seed):
    edge = shapely.Polygon(blob(seed, 40))
    size = edge.area**0.5
    middle = edge.buffer(-0.2 * size).representative_point()
    return (
        edge - middle.buffer(0.1 * size, 3)
        if seed % 2
        else affinity.rotate(plate([(20, 20, 4), (70, 30, 9)]), seed)
    )


@settings(max_examples=200)
@given(
    seed=st.integers(0, 10_000),
    gap=st.sampled_from([0, 1e-7, 1e-5, 3e-4]),
    doubled=st.sampled_from([0, 0.2, 1]),
    is_shuffled=st.booleans(),
    scale=st.sampled_from([1e-4, 1, 1e5]),
    offset=st.sampled_from([0, 1e4]),
)
def test_a_part_survives_any_order_direction_gaps_and_repeats(seed, gap, doubled, is_shuffled, scale, offset):
    chance, part = np.random.default_rng(seed), part_of(seed)
    part = affinity.scale(part, *[scale / part.area**0.5] * 2)
    part, curves = affinity.translate(part, offset * scale, -offset * scale), []
    for ring in rings_of(part):
        cuts = np.unique([0, *chance.integers(1, len(ring) - 1, 8), len(ring) - 1])
        for start, end in pairwise(cuts):
            piece = ring[start : end + 1] + chance.uniform(-gap, gap, 2) * scale
            curves += [piece[:: chance.choice([1, -1])] for _ in range(1 + (chance.random() < doubled))]
    loops = loops_of([curves[at] for at in chance.permutation(len(curves))] if is_shuffled else curves)
    assert [loop.hole for loop in loops] == [False] + [True] * len(part.interiors)
    found = shapely.Polygon(loops[0].points, [loop.points for loop in loops[1:]])
    assert (found ^ part).area < 0.005 * part.area


_PLACE = st.builds(
    lambda whole, nudge: whole + nudge, st.integers(0, 6), st.sampled_from([0, 0, 0, 1e-9, 1e-4, 0.02])
)
_CURVE = st.builds(
    lambda points, is_closed: points + points[:is_closed],
    st.lists(st.tuples(_PLACE, _PLACE), min_size=2, max_size=5),
    st.booleans(),
)


@settings(max_examples=200)
@example([[(0, 2.02), (5, 0), (1, 5)], [(5.0001, 0), (1, 1e-9), (6, 6.02), (0, 0)]])
@given(st.lists(_CURVE, min_size=1, max_size=10))
def test_any_tangle_gives_valid_loops_inside_their_parents(curves):
    loops = loops_of(curves)
    shapes = [shapely.Polygon(loop.points) for loop in loops]
    assert [loop.area for loop in loops] == sorted((loop.area for loop in loops), reverse=True)
    for at, (loop, shape) in enumerate(zip(loops, shapes, strict=True)):
        assert shape.is_valid and shape.area == pytest.approx(loop.area) and loop.area > 0
        if loop.parent is None:
            assert not loop.hole
        else:
            assert loop.parent < at and (shape & shapes[loop.parent]).area > 0.97 * loop.area


SQUARE = [[(0, 0), (9, 0)], [(9, 0), (9, 9)], [(9, 9), (0, 9)], [(0, 9), (0, 0)]]


@pytest.mark.parametrize(
    "curves",
    [
        [[(-1, 0), (10, 0)], [(9, -1), (9, 10)], [(10, 9), (-1, 9)], [(0, 10), (0, -1)]],
        [[(0, 0), (6, 0)], [(3, 0), (9, 0)], *SQUARE[1:]],
        [*SQUARE, [(0, 0), (9, 9)]],
        [*SQUARE, [(4, 0), (4, 9)]],
        [*SQUARE, *SQUARE, [(2, 2), (2, 2)]],
        [*SQUARE, [(1e7, 0), (1e7, 1)]],
        [*SQUARE, *([(1 + at / 30, 1), (2 + at / 30, 8)] for at in range(60))],
    ],
    ids=["overshooting", "overlapping", "diagonal", "bend line", "twice", "far mark", "hatching"],
)
def test_stray_lines_leave_one_part(curves):
    assert [loop.area for loop in loops_of(curves)] == [pytest.approx(81, 0.002)]


def test_a_wide_gap_is_not_closed():
    assert loops_of([[(1, 0), (9, 0)], *SQUARE[1:]]) == []


def test_an_island_in_a_hole_is_another_part_unless_it_is_concentric():
    def parts(x):
        shapes = plate([(50, 25, 20)]), shapely.Point(x, 25).buffer(5)
        return [loop.part for loop in loops_of([ring for shape in shapes for ring in rings_of(shape)])]

    assert (parts(50), parts(58)) == ([None] * 3, [1, 1, 2])
