"""The default search, which verifies its hits, through the client."""

from dataclasses import asdict
from uuid import uuid4

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from shapeseek.client import Client, InvalidInputError, Item, Query
from shapeseek.errors.cancellation import cancellable
from shapeseek.server.search import query as engine
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.verification import VerifiedSearch
from shapeseek.store.index.snapshot import Snapshots
from tests.drawing import (
    FLAG,
    LEFT_ARROW,
    SQUARE,
    blob,
    coverage,
    disc,
    encoded,
    fitted,
    moved,
    png,
    scene,
    star,
)
from tests.figures import at
from tests.stocking import described, ids, put, remove

COPY = 0.85
BAR = at(SQUARE - 5, (0.09, 0.02))
PLUS = np.vstack([moved(np.array([(0.1, 0.1), (0.45, 0.1), (0.45, -0.1)]), 90 * n) for n in range(4)])
CLOUD = blob(7)
# Each is a list of outlines of about unit radius, and each outline inverts what is under it.
ICONS = {
    "disc": [disc()],
    "disc, ring": [disc(), at(disc(), 0.6)],
    "disc, minus": [disc(), BAR],
    "disc, plus": [disc(), PLUS],
    "disc, star": [disc(), at(star(), 0.6)],
    "cloud": [CLOUD],
    "cloud, minus": [CLOUD, BAR],
    "cloud, dot": [CLOUD, at(disc(), 0.15)],
    "cloud, beside a dot": [CLOUD, at(disc(), 0.15, 1.05, 1.05)],
    "flag": [at(FLAG - (4, 6), 0.17)],
    "star": [star()],
    "arrow": [at(LEFT_ARROW - (6, 5), 0.17)],
    "two blobs": [at(blob(1), 0.5, -0.7, 0), at(blob(2), 0.4, 0.7, 0.3)],
}

PLATE = np.array([(-100, -60), (100, -60), (100, 30), (60, 60), (-100, 60)], float)
HOLES = [at(disc(), 9, -70, -30), at(disc(), 6, 55, -25)]
# Each plate's outlines, and the place of the feature by which it differs from the plain one.
PLATES = {
    "plain": ([PLATE, *HOLES], None),
    "hole": ([PLATE, *HOLES, at(disc(), 2, -20, 25)], (-20, 25)),
    "hole elsewhere": ([PLATE, *HOLES, at(disc(), 2, 10, 25)], (10, 25)),
    "notch": ([np.insert(PLATE, 1, [(0, -60), (0, -54), (6, -54), (6, -60)], axis=0), *HOLES], (3, -57)),
    "chamfer": ([np.vstack([PLATE[:-1], [(-92, 60), (-100, 52)]]), *HOLES], (-97.5, 57.5)),
}


def drawn(outlines, side=200, reach=1.8, **move):
    """A picture of the square that reaches this far from the origin, after `moved`."""
    placed = (moved(one, scale=side / 2 / reach, shift=side / 2, **move) for one in outlines)
    return encoded(coverage(*placed, side=side))


def drawn_plate(name, side=390, **move):
    return drawn(PLATES[name][0], side, 130, **move)


def filled_collection(service, pictures):
    with Client(service.address, collection=uuid4().hex) as client:
        client.upsert((Item(name, image=picture) for name, picture in pictures.items()), wait=True)
        yield client


@pytest.fixture(scope="module")
def icons(service):
    yield from filled_collection(service, {name: drawn(outlines) for name, outlines in ICONS.items()})


@pytest.fixture(scope="module")
def plates(service):
    yield from filled_collection(service, {name: drawn_plate(name) for name in PLATES})


def copies(result):
    return [hit.id for hit in result.hits if hit.score >= COPY and not hit.box]


@pytest.mark.parametrize("name", ICONS)
def test_an_icon_is_its_own_only_copy_and_scores_never_rise(icons, name):
    for query in ({"image": drawn(ICONS[name], 260, rotation=40)}, {"id": name}):
        result = icons.search(**query, k=20)
        assert (copies(result), sorted(ids(result))) == ([name], sorted(ICONS))
        assert (np.diff([hit.score for hit in result.hits]) <= 0).all()
        assert min(result.hits[0].query_covered, result.hits[0].covered) > 0.95
        assert result.hits[0].difference_box is None


@pytest.mark.parametrize("name", ["cloud", "disc, plus", "two blobs"])
def test_each_hit_has_the_figures_that_compare_gives_it(icons, name):
    picture = drawn(ICONS[name], 150, rotation=25)
    for hit in icons.search(image=picture).hits:
        pair = icons.compare(picture, Query(id=hit.id))
        own = asdict(pair.verified) | {
            name: getattr(pair, name) for name in ("query_covered", "covered", "difference_box")
        }
        assert {name: getattr(hit, name) for name in own} == own


@pytest.mark.parametrize(("plain", "decorated"), [("cloud", "cloud, dot"), ("disc", "disc, minus")])
def test_coverage_says_which_side_has_edges_to_spare(icons, plain, decorated):
    lengths = [one.perimeter for one in icons.inspect(id=decorated).outlines]
    for first, second, order in ((plain, decorated, 1), (decorated, plain, -1)):
        pair = icons.compare(Query(id=first), Query(id=second))
        expected = [1, lengths[0] / sum(lengths)][::order]
        assert [pair.query_covered, pair.covered] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("name", PLATES)
def test_plates_that_differ_in_a_detail_each_find_themselves(plates, name):
    assert copies(plates.search(image=drawn_plate(name, 460, rotation=117))) == [name]


def test_plates_that_differ_in_a_detail_are_no_duplicates(plates):
    assert plates.duplicates() == []


def test_the_difference_box_lies_on_the_feature(plates):
    _, *others = plates.search(image=drawn_plate("plain", 460, rotation=-33, mirrored=True)).hits
    assert len(others) == len(PLATES) - 1
    for hit in others:
        corner, size = np.reshape(hit.difference_box, (2, 2))
        feature = np.multiply(PLATES[hit.id][1], 1.5) + 195
        assert (corner <= feature).all() and (feature <= corner + size).all() and size.max() < 20, hit


@pytest.mark.parametrize("name", ["flag", "cloud", "two blobs", "disc, star"])
def test_a_stretched_copy_is_first_but_is_no_copy(icons, name):
    result = icons.search(image=drawn([one * (1, 0.7) for one in ICONS[name]], rotation=20))
    assert (ids(result)[0], copies(result)) == (name, [])


@pytest.mark.parametrize("name", ["flag", "cloud, dot", "two blobs"])
@pytest.mark.parametrize(("rotation", "mirrored"), [(0, False), (-100, False), (170, True)])
def test_the_transform_lays_the_query_on_the_hit(icons, name, rotation, mirrored):
    hit = icons.search(image=drawn(ICONS[name], 300, rotation=rotation, mirrored=mirrored)).hits[0]
    points = np.vstack(ICONS[name])
    sent = moved(points, rotation, 150 / 1.8, 150, mirrored)
    laid = moved(sent, hit.rotation, hit.scale, (hit.translation_x, hit.translation_y), hit.mirrored)
    assert (hit.id, hit.mirrored) == (name, mirrored)
    assert np.abs(laid - (points * 100 / 1.8 + 100)).max() < 1


@pytest.mark.parametrize("name", ["flag", "two blobs"])
@pytest.mark.parametrize(
    ("move", "limits", "is_copy"),
    [
        ({"mirrored": True}, {"mirror": False}, False),
        ({"mirrored": True}, {"max_rotation": 0}, True),
        ({"rotation": 25}, {"mirror": False, "max_rotation": 30}, True),
        ({"rotation": 45}, {"max_rotation": 30}, False),
    ],
    ids=str,
)
def test_alignment_limits_hold_for_every_hit(icons, name, move, limits, is_copy):
    result = icons.search(image=drawn(ICONS[name], **move), **limits)
    assert copies(result) == [name] * is_copy
    # A limit is never less than half a sample of a signature.
    assert max(abs(hit.rotation) for hit in result.hits) <= max(limits.get("max_rotation", 180), 1.41) + 1e-6
    assert limits.get("mirror", True) or not any(hit.mirrored for hit in result.hits)


@pytest.mark.parametrize("name", ["star", "arrow", "disc, plus", "disc, star"])
def test_an_unmirrored_copy_of_a_symmetric_shape_is_not_called_mirrored(icons, name):
    for side, rotation in ((90, 0), (131, 0), (170, 13), (240, 77), (111, 160)):
        hit = icons.search(image=drawn(ICONS[name], side, rotation=rotation)).hits[0]
        assert (hit.id, hit.mirrored) == (name, False)
        assert rotation or abs(hit.rotation) < 2


@pytest.mark.parametrize("name", ["cloud", "disc, plus"])
def test_a_range_holds_every_hit_within_its_limit(icons, name):
    everything = icons.search(id=name, k=100).hits
    score, distance = everything[4].score, sorted(hit.distance for hit in everything)[4]
    for limit, expected in (
        ({"min_score": score}, [hit for hit in everything if hit.score >= score]),
        ({"max_distance": distance}, [hit for hit in everything if hit.distance <= distance]),
    ):
        for k in (None, len(expected), 2):
            result = icons.search(id=name, k=k, **limit)
            assert (result.hits, result.truncated) == (expected[:k], k == 2)


def test_a_range_holds_every_one_of_many_copies(client):
    turned = [Item(f"copy {n:02}", polygon=moved(FLAG, 5 * n, 1 + n)) for n in range(70)]
    client.upsert([*turned, *(Item(str(seed), polygon=blob(seed)) for seed in range(30))], wait=True)
    result = client.search(image=png(FLAG), min_score=COPY)
    assert (sorted(ids(result)), result.truncated) == ([item.id for item in turned], False)
    for k, is_truncated in ((25, True), (69, True), (70, False)):
        result = client.search(image=png(FLAG), min_score=COPY, k=k)
        assert (len(copies(result)), result.truncated) == (k, is_truncated)


@pytest.mark.parametrize("how", [{}, {"ranking": "median"}, {"each_outline": True}], ids=str)
def test_a_search_by_id_can_leave_that_image_out(icons, how):
    everything = icons.search(id="disc, ring", k=100, **how).hits
    others = [hit for hit in everything if hit.id != "disc, ring"]
    assert len(everything) - len(others) == 1 + ("each_outline" in how)
    assert icons.search(id="disc, ring", k=5, exclude_query=True, **how).hits == others[:5]
    for k, is_truncated in ((len(others), False), (len(others) - 1, True)):
        result = icons.search(id="disc, ring", k=k, min_score=0, exclude_query=True, **how)
        assert (result.hits, result.truncated) == (others[:k], is_truncated)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"image": png(FLAG), "exclude_query": True}, "Only a search by id"),
        ({"id": "flag", "ranking": "verified", "each_outline": True}, "whole figures"),
        ({"id": "flag", "ranking": "verified", "mode": "object"}, "no `verified` ranking"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_options_that_do_not_fit_are_explained(icons, options, cause):
    with pytest.raises(InvalidInputError, match=cause):
        icons.search(**options)


def test_a_polygon_is_verified_only_on_request(icons):
    assert icons.search(polygon=disc()).hits == icons.search(polygon=disc(), ranking="median").hits
    assert icons.search(polygon=disc()).hits[0].covered is None
    assert copies(icons.search(polygon=disc(), ranking="verified")) == ["disc"]


def test_a_cell_of_a_label_mask_is_a_copy(client):
    mask = Image.new("I", (480, 160))
    for seed in range(3):
        ImageDraw.Draw(mask).polygon(
            (fitted(blob(seed)) + np.array([160 * seed, 0])).ravel().tolist(), seed + 1
        )
    client.upsert([Item("mask", image=np.asarray(mask, np.uint16), read_as="labels")], wait=True)
    for seed in range(3):
        [hit] = client.search(image=png(moved(blob(seed), 60))).hits
        assert (hit.label, hit.centre_x // 160, hit.score >= COPY) == (seed + 1, seed, True)
    [hit] = client.search(id="mask").hits
    assert hit.score == pytest.approx(1, abs=0.01)


def test_a_later_page_of_a_tiff_is_a_copy(client):
    first, *later = (
        coverage(*(one * 45 + 80 for one in ICONS[name])) for name in ("star", "flag", "disc, plus")
    )
    client.upsert([Item("scan", image=encoded(first, "TIFF", save_all=True, append_images=later))], wait=True)
    for page, name in enumerate(("star", "flag", "disc, plus")):
        [hit] = client.search(image=drawn(ICONS[name], rotation=30)).hits
        assert (hit.page, hit.outline, hit.score >= COPY) == (page, page, True)


def line_drawing(points):
    picture = Image.new("L", (800, 800), 255)
    ImageDraw.Draw(picture).line(
        (4 * fitted(np.vstack([points, points[:2]]), 200)).ravel().tolist(), 0, 12, "curve"
    )
    return encoded(picture.reduce(4))


def test_a_line_drawing_finds_its_copy_and_then_the_shape_that_it_encloses(client):
    items = [Item(f"filled {seed}", image=png(blob(seed))) for seed in range(4)]
    client.upsert(
        items + [Item(f"line {seed}", image=line_drawing(blob(seed))) for seed in range(4)], wait=True
    )
    by_line, by_area = (client.search(id=name) for name in ("line 2", "filled 2"))
    assert (ids(by_line)[:2], copies(by_line)) == (["line 2", "filled 2"], ["line 2"])
    assert (ids(by_area)[:2], copies(by_area)) == (["filled 2", "line 2"], ["filled 2"])


def test_a_graphic_in_a_border_finds_itself_without_it_but_is_no_copy(client):
    posters = [scene(seed).filter(ImageFilter.MedianFilter(5)).resize((480, 360)) for seed in range(6)]
    client.upsert([Item(str(seed), image=encoded(one)) for seed, one in enumerate(posters)], wait=True)
    result = client.search(encoded(ImageOps.expand(posters[4], 160, "white")))
    assert (ids(result)[0], copies(result)) == ("4", [])
    assert result.hits[0].score > 0.7


def test_strokes_find_the_shape_that_they_enclose(icons):
    outline = moved(CLOUD, 50, 80)
    result = icons.search(strokes=[outline[:120], outline[119:]])
    assert (ids(result)[0], result.hits[0].covered > 0.9) == ("cloud", True)
    assert (np.diff([hit.score for hit in result.hits]) <= 0).all()


def test_duplicates_say_how_the_first_lies_on_each(client):
    moves = {"a": (0, False, 200), "b": (0, False, 100), "c": (70, False, 300), "d": (-120, True, 200)}
    client.upsert(
        (
            Item(name, image=drawn(ICONS["two blobs"], side, rotation=rotation, mirrored=mirrored))
            for name, (rotation, mirrored, side) in moves.items()
        ),
        wait=True,
    )
    [group] = client.duplicates()
    assert (group.ids, group.mirrored) == (list(moves), [False, False, False, True])
    assert group.rotations == pytest.approx([0, 0, 70, -120], abs=1)
    assert group.scales == pytest.approx([1, 0.5, 1.5, 1], rel=0.02)


@pytest.fixture
def search_and_snapshot(local_catalog):
    put(local_catalog, {str(seed): described(seed) for seed in range(60)})
    describer = Describer(engine.Query(image=png(blob(3))), catalog=lambda: local_catalog)
    return VerifiedSearch(describer, engine.Options()), Snapshots(local_catalog).current("default")


def test_an_image_that_is_deleted_during_a_search_is_left_out(local_catalog, search_and_snapshot):
    search, snapshot = search_and_snapshot
    assert ids(search(snapshot))[0] == "3"
    remove(local_catalog, ["3"])
    found = ids(search(snapshot))
    assert len(found) == 10 and "3" not in found
    remove(local_catalog, map(str, range(60)))
    assert search(snapshot).hits == []


def test_a_search_can_be_cancelled_at_each_checkpoint(search_and_snapshot):
    search, snapshot = search_and_snapshot
    passed, expected = [], search(snapshot).hits  # The query is described only once.
    with cancellable(lambda: passed.append(None)):
        search(snapshot)
    assert len(passed) > 3
    for allowed in range(len(passed)):
        with cancellable(passed[:allowed].pop), pytest.raises(IndexError, match="empty list"):
            search(snapshot)
    assert search(snapshot).hits == expected
