"""Regions, their features and the poses that those give, against plain NumPy and known maps."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapeseek.shapes.containment.poses import decomposed, poses_of
from shapeseek.shapes.regions.curves import Curves, starts_of
from shapeseek.shapes.regions.features import Quota, features_of
from shapeseek.shapes.regions.inverted_file import Cells, cluster, nearest
from shapeseek.shapes.regions.pieces import pieces_of
from shapeseek.shapes.regions.selection import best_regions
from shapeseek.shapes.units import FEATURE_SIZE
from tests.drawing import blob, coverage, star

ALONE = Quota(neighbours=0, concavities=0, arcs=0, min_piece_area=0)
ONE_GROUP = np.array([0, 1], np.int32)
seeds = st.integers(0, 10_000)


def curves_of(*outlines):
    return Curves(np.concatenate(outlines).astype(np.complex64), starts_of([len(one) for one in outlines]))


def area(points):
    return abs((points.conj() * np.roll(points, -1)).imag.sum()) / 2


@given(seeds, st.floats(-math.pi, math.pi), st.floats(0, 0.4), st.booleans(), st.integers(0, 199))
def test_a_feature_gives_back_any_affine_view_of_its_region(seed, angle, squash, mirrored, start):
    points, turn = blob(seed) @ (1, 1j), np.exp(1j * angle)
    a, b = (30 * turn, 30 * squash * turn**3)[:: -1 if mirrored else 1]
    viewed = 200 + 90j + a * points + b * points.conj()
    ours, theirs = (
        features_of(curves_of(one), ONE_GROUP, ALONE)[0] for one in (points, np.roll(viewed, start))
    )
    assert np.abs(ours.magnitudes.astype(int) - theirs.magnitudes).max() < 16

    maps = poses_of(ours, theirs, np.zeros((1, 2), np.int32), True, math.pi).maps
    errors = [np.abs(c + a * points + b * points.conj() - viewed).max() for c, a, b in maps]
    assert min(errors) < 2
    assert decomposed(*maps[np.argmin(errors), 1:].tolist())[1:3] == (
        pytest.approx((1 + squash) / (1 - squash), rel=0.05),
        mirrored,
    )


@pytest.mark.parametrize("direction", [1, -1])
def test_a_stars_concavities_are_the_triangles_between_its_tips(direction):
    corners = (star(4) @ (100, 100j))[::direction]
    points = np.linspace(corners, np.roll(corners, -1), 20, endpoint=False).T.ravel()
    pieces, _ = pieces_of(curves_of(points), ONE_GROUP, False, 10, 0.0)
    expected = (2 * 100**2 - area(corners)) / 4
    assert [area(one) for one in np.split(pieces.points, pieces.starts[1:-1])] == pytest.approx(
        [expected] * 4, rel=0.01
    )


@given(
    seeds,
    st.sampled_from(
        [((0, 0, 0), (255, 255, 255)), ((250, 250, 0), (20, 20, 90)), ((200, 60, 60), (60, 200, 60))]
    ),
)
def test_a_shape_is_a_region_in_any_two_colours(seed, colours):
    outline = blob(seed) / np.abs(blob(seed)).max() * 60 + 80
    share = np.asarray(coverage(outline))[..., None] / 255
    regions, _ = best_regions((share * colours[0] + (1 - share) * colours[1]).astype(np.uint8), 5)
    best = regions.points[: regions.starts[1]]
    assert area(best) == pytest.approx(share.sum(), rel=0.04)


@given(seeds, st.integers(1, 40), st.integers(1, 40))
def test_any_pixels_give_a_bounded_number_of_regions_inside_the_picture(seed, rows, columns):
    pixels = np.random.default_rng(seed).integers(0, 2, (rows, columns, 3), np.uint8) * 255
    regions, _ = best_regions(pixels.repeat(3, axis=0).repeat(3, axis=1), 8)
    assert len(regions.starts) <= 9
    assert all(
        ((side >= -3) & (side <= 3 * size + 3)).all()
        for side, size in ((regions.points.real, columns), (regions.points.imag, rows))
    )


def test_the_inverted_file_finds_the_live_nearest_exactly_or_nearly():
    chance = np.random.default_rng(0)
    centres = chance.uniform(30, 220, (50, FEATURE_SIZE))
    stored, queries = (
        chance.normal(centres[chance.integers(0, 50, n)], 12).clip(0, 255).astype(np.uint8)
        for n in (4_000, 30)
    )
    centroids, cells = cluster(stored)
    stored, rows = stored[np.argsort(cells, kind="stable")], np.arange(0, 4_000, 2, dtype=np.int32)
    stored.flags.writeable = False
    starts = np.sort(cells).searchsorted(np.arange(len(centroids) + 1))
    live = Cells(centroids, rows.searchsorted(starts).astype(np.int32), rows)
    expected = np.sort(((queries[:, None].astype(int) - stored[rows]) ** 2).sum(axis=2))[:, :5]

    found, distances = nearest(queries, stored, live, 5, 1)
    assert (np.sort(distances) == expected).all() and not (found % 2).any()
    assert (((queries[:, None].astype(int) - stored[found]) ** 2).sum(axis=2) == distances).all()
    assert (np.sort(nearest(queries, stored, live, 5, 0.1)[1]) == expected).mean() > 0.95
