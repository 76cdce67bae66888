"""Searches by strokes, by pictures of drawings, and across line and filled styles, among the demo's icons."""

import re
from importlib.resources import files
from pathlib import Path
from statistics import fmean

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter

from benchmarks.doodles import DOODLES, wobbly
from shapeseek.client import InvalidInputError, Item, Query
from shapeseek.local import LocalClient
from tests.drawing import blob, encoded, moved, png
from tests.stocking import ids

COPY = 0.85
STYLES = Path(str(files("fontawesomefree"))) / "static" / "fontawesomefree" / "svgs"


@pytest.fixture(scope="module")
def solid(tmp_path_factory):
    with LocalClient(tmp_path_factory.mktemp("solid") / "store") as client:
        paths = sorted((STYLES / "solid").glob("*.svg"))
        client.upsert((Item(one.stem, image=one, metadata={"name": one.stem}) for one in paths), wait=True)
        yield client


def doodle(name, seed=0):
    return wobbly(DOODLES[name], np.random.default_rng(seed))


def fits(name, result):
    return any(re.fullmatch(DOODLES[name].fitting, one) for one in ids(result))


def on_a_napkin(strokes):
    """A blue pen on warm paper that is lit from one side, a little out of focus and noisy."""
    paper = Image.new("RGB", (520, 440), (236, 229, 212))
    for stroke in strokes:
        ImageDraw.Draw(paper).line((2.6 * stroke + (120, 90)).ravel().tolist(), (40, 50, 130), 4, "curve")
    lit = np.asarray(paper.filter(ImageFilter.GaussianBlur(0.8))) * np.linspace(1, 0.75, 520)[:, None]
    noisy = lit + np.random.default_rng(0).normal(0, 3, lit.shape)
    return encoded(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)), "JPEG", quality=80)


@pytest.mark.parametrize("name", DOODLES)
def test_a_wobbly_symbol_finds_a_fitting_icon_nine_times_in_ten(solid, name):
    assert sum(fits(name, solid.search(strokes=doodle(name, seed))) for seed in range(10)) >= 9


@pytest.mark.parametrize("name", DOODLES)
def test_a_photograph_of_a_drawing_finds_one_too(solid, name):
    assert fits(name, solid.search(on_a_napkin(doodle(name))))


def test_inner_strokes_count_and_so_do_dots(solid):
    circle, _, _, mouth = doodle("smiley")
    bare, face = (solid.search(strokes=one) for one in ([circle], [circle, [(33, 36)], [(67, 36)], mouth]))
    assert (ids(bare)[0].startswith("circle"), fits("smiley", bare)) == (True, False)
    assert (ids(face)[0].startswith("face"), fits("smiley", face)) == (True, True)


def test_a_half_finished_drawing_finds_its_icon(solid):
    walls, roof, _ = doodle("house")
    assert fits("house", solid.search(strokes=[roof, walls[: 3 * len(walls) // 4]]))


@pytest.mark.parametrize(("rotation", "way"), [(0, "right"), (90, "up"), (180, "left"), (270, "down")])
def test_the_upright_icon_comes_before_its_rotated_twins(solid, rotation, way):
    first = solid.search(strokes=[moved(one, rotation) for one in doodle("arrow")]).hits[0]
    assert (way in first.id, abs(first.rotation) < 15) == (True, True)


@pytest.mark.parametrize(("rotation", "mirrored"), [(0, False), (70, False), (-130, True)])
def test_a_hit_lays_the_strokes_on_the_icon(solid, rotation, mirrored):
    strokes = [moved(one, rotation, 3, (500, -80), mirrored) for one in doodle("beamed note")]
    [hit] = solid.search(strokes=strokes, filter="name = 'music'").hits
    laid = moved(
        np.concatenate(strokes), hit.rotation, hit.scale, (hit.translation_x, hit.translation_y), hit.mirrored
    )
    icon = np.concatenate([one.points for one in solid.inspect(id="music").outlines])
    gaps = np.linalg.norm(laid[:, None] - icon, axis=2).min(axis=1) / np.ptp(icon, axis=0).max()
    assert (hit.mirrored, gaps.mean() < 0.05, hit.query_covered > 0.8) == (mirrored, True, True)


def test_alignment_limits_hold(solid):
    strokes = [moved(one, 120, mirrored=True) for one in doodle("key")]
    for hit in solid.search(strokes=strokes, k=30, mirror=False, max_rotation=20).hits:
        assert (hit.mirrored, abs(hit.rotation) <= 20.01) == (False, True)


def test_a_list_of_sketch_hits_falls_in_score_pages_and_stops_at_a_minimum(solid):
    strokes = doodle("house")
    result = solid.search(strokes=strokes, mode="sketch", exact=True, k=20)
    scores = [hit.score for hit in result.hits]
    assert (result.mode, result.exact, result.candidates.stored) == ("sketch", True, solid.count())
    assert scores == sorted(scores, reverse=True) and scores[0] < COPY
    assert ids(solid.search(strokes=strokes, exact=True, offset=10)) == ids(result)[10:]
    assert ids(solid.search(strokes=strokes, min_score=fmean(scores[4:6]))) == ids(result)[:5]


@pytest.mark.parametrize("mode", ["auto", "sketch"])
def test_a_line_icon_finds_its_filled_twin(solid, mode):
    lines = sorted((STYLES / "regular").glob("*.svg"))[::6]
    assert fmean(ids(solid.search(one, mode=mode))[0] == one.stem for one in lines) >= 0.75


def test_a_filled_twin_is_no_copy_and_compare_agrees(solid):
    line = STYLES / "regular" / "envelope.svg"
    first = solid.search(line).hits[0]
    assert (first.id, 0.5 < first.score < COPY) == ("envelope", True)
    assert solid.compare(Query(image=line), Query(id="envelope")).verified.score == pytest.approx(first.score)


def test_a_traced_outline_is_verified_at_any_rotation(blobs):
    for seed, rotation in enumerate(range(10, 360, 50)):
        traced = moved(blob(seed), rotation, 80)
        [by_picture], [hit] = (
            blobs.search(png(blob(seed)), k=1).hits,
            blobs.search(strokes=[traced], k=1).hits,
        )
        assert (hit.id, hit.score > 0.7) == (by_picture.id, True)


def test_sketch_mode_has_no_outlines_to_choose(solid):
    with pytest.raises(InvalidInputError, match="Only `object` mode"):
        solid.search(strokes=doodle("plus"), mode="sketch", each_outline=True)
