import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapeseek.client import InvalidInputError, Item
from shapeseek.images.figure import figure_of_image, figure_of_polygon, figure_of_strokes
from shapeseek.shapes.distances.alignment import Ranking
from shapeseek.shapes.distances.pairwise import compare
from shapeseek.shapes.geometry.curves import resample
from tests.drawing import FLAG, blob, coverage, disc, encoded, fitted, star
from tests.images.variants import SIDE, pen_line

CIRCLE = resample(disc() * 100 + 128, 200, 0.0)


def kinds(image):
    return [
        "filled" if one.filled else "hole" if one.hole else "object"
        for one in figure_of_image(encoded(image)).boundaries
    ]


@pytest.mark.parametrize(
    ("width", "gaps", "expected"),
    [
        (3, [], ["filled"]),
        (3, [(0, 8)], ["filled"]),
        (3, [(0, 70)], ["object"]),
        (14, [], ["object", "hole"]),
        (14, [(0, 8)], ["object", "filled"]),
        (45, [], ["object", "hole"]),
        (45, [(0, 20)], ["object"]),
    ],
)
def test_width_tells_a_pen_line_from_a_ring(width, gaps, expected):
    assert kinds(pen_line(CIRCLE, width, gaps)) == expected


def test_a_field_of_small_cells_is_no_drawing():
    assert kinds(coverage(*(disc() * 4 + centre for centre in CIRCLE[::4]), side=SIDE)) == ["object"] * 50


def test_both_readings_are_searched_and_the_literal_one_leads(client):
    band = pen_line(CIRCLE, 14, [(0, 8)])
    others = [Item(str(seed), polygon=blob(seed)) for seed in range(30)]
    client.upsert(
        [Item("a disc", polygon=disc()), Item("the band", image=band.rotate(40)), *others], wait=True
    )
    hits = client.search(image=band).hits
    assert [(hit.id, hit.query_outline) for hit in hits[:2]] == [("the band", 0), ("a disc", 1)]


@given(st.integers(0, 10_000), st.integers(1, 5))
def test_strokes_in_any_order_and_direction_give_the_shape(seed, count):
    chance, shape = np.random.default_rng(seed), resample(fitted(blob(seed)), 200, 0.0)
    strokes = [
        piece[3:][:: chance.choice([1, -1])]
        for piece in np.array_split(shape + chance.normal(0, 0.4, shape.shape), count)
    ]
    drawn = figure_of_strokes([strokes[number] for number in chance.permutation(count)]).outline(0)
    match = compare(drawn, figure_of_polygon(shape).outline(0), Ranking.MEDIAN)
    assert (match.score > 0.8, match.scale) == (True, pytest.approx(1, abs=0.05))


def test_strokes_may_cross_overshoot_or_stay_wide_open(client):
    shapes = {
        "star": star(),
        "flag": FLAG,
        "square": [(0, 0), (1, 0), (1, 1), (0, 1)],
        "wedge": [(0, 0), (3, 0), (0, 4)],
    }
    client.upsert([Item(name, polygon=points) for name, points in shapes.items()], wait=True)
    tips = star()[::2]
    sketches = {
        "star": [tips[[0, 2, 4, 1, 3, 0]]],
        "square": [[(-2, 0), (12, 0)], [(10, 12), (10, -2)], [(-2, 10), (12, 10)], [(0, -2), (0, 12)]],
        "wedge": [[(30, 0), (0, 0), (0, 40)]],
    }
    assert {name: client.search(strokes=strokes).hits[0].id for name, strokes in sketches.items()} == {
        name: name for name in sketches
    }


@pytest.mark.parametrize(
    ("strokes", "cause"),
    [
        ([], "no area"),
        ([[(1, 1)]], "no area"),
        ([[(0, 0), (np.nan, 1)]], "NaN"),
        ([(0, 0), (1, 1)], "pairs"),
    ],
)
def test_bad_strokes_are_refused_with_their_cause(blobs, strokes, cause):
    with pytest.raises(InvalidInputError, match=cause):
        blobs.search(strokes=strokes)


def test_a_straight_line_is_a_sketch_but_no_outline(blobs):
    strokes = [[(0, 0), (5, 5)], [(6, 6), (9, 9)]]
    assert blobs.search(strokes=strokes).hits
    with pytest.raises(InvalidInputError, match="no area"):
        blobs.search(strokes=strokes, mode="object")


def test_a_gap_in_a_narrow_stalk_does_not_cut_it_off():
    lollipop = np.array([(0, 0), (10, 0), (10, 8), (5.5, 8), (5.5, 20), (4.5, 20), (4.5, 8), (0, 8)], float)
    points = resample(fitted(lollipop, SIDE), 200, 0.0)
    drawn = figure_of_image(encoded(pen_line(points, 2, [(90, 4)]))).outline(0)
    assert compare(drawn, figure_of_polygon(points).outline(0), Ranking.MEDIAN).score > 0.85


@pytest.mark.parametrize("gaps", [[], [(20, 3)]])
def test_a_bay_with_a_narrow_mouth_is_not_taken_for_a_gap(gaps):
    claw = np.array(
        [
            (0, 0),
            (12, 0),
            (12, 5.4),
            (10, 5.4),
            (10, 2),
            (2, 2),
            (2, 10),
            (10, 10),
            (10, 6.6),
            (12, 6.6),
            (12, 12),
            (0, 12),
        ]
    )
    points = resample(fitted(claw, SIDE), 200, 0.0)
    stroke = np.roll(points, -23, axis=0)[: -3 if gaps else None]
    for figure in (figure_of_image(encoded(pen_line(points, 2, gaps))), figure_of_strokes([stroke])):
        assert compare(figure.outline(0), figure_of_polygon(points).outline(0), Ranking.MEDIAN).score > 0.85
