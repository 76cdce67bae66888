"""One shape inside another picture, in both directions, through the client."""

import math
from functools import cache
from uuid import uuid4

import cv2
import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont

from shapeseek.client import Client, Item
from tests.drawing import SQUARE, blob, coverage, disc, encoded, moved, scene
from tests.figures import at
from tests.marks import MARK_SIDE, mark, mark_picture, page, photograph, stamped
from tests.stocking import ids

FOUND = 0.85
MARKS = 24
BRACKET = np.array([(-1, -0.8), (1, -0.8), (1, -0.1), (0.7, 0.1), (0, 0.1), (0, 0.8), (-0.8, 0.8), (-1, 0.6)])
DRILLED = [BRACKET, at(disc(), 0.12, -0.6, -0.4), at(disc(), 0.12, 0.5, -0.4), at(disc(), 0.12, -0.5, 0.4)]


def found(result):
    return [hit.id for hit in result.hits if hit.score >= FOUND]


def centre(box):
    return np.add(box[:2], np.divide(box[2:], 2))


def mapped(homography, points):
    return cv2.perspectiveTransform(np.array([points], float), np.reshape(homography, (3, 3)))[0]


def collection_of(service, pictures, metadata=lambda _: {}):
    with Client(service.address, collection=uuid4().hex) as client:
        client.upsert(
            (Item(name, image, metadata=metadata(name)) for name, image in pictures.items()), wait=True
        )
        yield client


@pytest.fixture(scope="module")
def register(service):
    plain = {"disc": [disc()], "ring": [disc(), at(disc(), 0.7)], "square": [at(SQUARE - 5, 0.15)]}
    pictures = {str(seed): mark_picture(mark(seed)) for seed in range(MARKS)}
    pictures |= {name: mark_picture(outlines) for name, outlines in plain.items()}
    yield from collection_of(service, pictures, lambda name: {"odd": name[-1] in "13579"})


@cache
def holder(seed):
    """A page or a photograph with one mark in it."""
    background = page(seed) if seed % 2 else photograph(seed)
    return encoded(stamped(background, mark(seed), (300, 200), 90, rotation=15 * seed), "JPEG", quality=90)


@pytest.fixture(scope="module")
def holders(service):
    pictures = {str(seed): holder(seed) for seed in range(8)}
    yield from collection_of(service, pictures, lambda name: {"n": int(name)})


@pytest.mark.parametrize("seed", range(12))
def test_a_mark_is_found_in_any_view_and_colours_with_its_box_and_map(register, seed):
    chance = np.random.default_rng(seed)
    colours = [tuple(chance.integers(*levels, 3).tolist()) for levels in ((0, 110), (150, 256))][
        :: (-1) ** seed
    ]
    view = {
        "rotation": chance.uniform(-180, 180),
        "squash": chance.uniform(0.6, 1),
        "lean": chance.uniform(-0.1, 0.1),
    }
    place, size = chance.uniform(110, 250, 2), chance.uniform(80, 150)
    background = photograph(seed) if seed % 3 else page(seed)
    picture = stamped(background, mark(seed), place, size, colours, **view)

    result = register.search(image=encoded(picture, "JPEG", quality=85))
    assert (result.mode, found(result)) == ("scene", [str(seed)])
    hit, corners = result.hits[0], np.concatenate(mark(seed))
    stored, seen = corners * MARK_SIDE / 2.4 + MARK_SIDE / 2, mapped(picture.info["map"], corners)
    assert hit.query_box == pytest.approx([*seen.min(axis=0), *np.ptp(seen, axis=0)], abs=2.5)
    assert hit.box == pytest.approx([*stored.min(axis=0), *np.ptp(stored, axis=0)], abs=2.5)
    assert np.abs(mapped(hit.homography, seen) - stored).max() < 4
    assert hit.covered > 0.8 and hit.query_covered < 0.5


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rotation", [50, -120])
def test_the_alignment_is_that_of_any_other_hit_and_obeys_the_limits(register, client, rotation, mirrored):
    picture = stamped(photograph(1), mark(3), (200, 170), 120, rotation=rotation, mirrored=mirrored)
    client.upsert([Item("3", encoded(picture))], wait=True)
    seen, stored = mapped(picture.info["map"], mark(3)[0]), mark(3)[0] * MARK_SIDE / 2.4 + MARK_SIDE / 2
    for searched, query, start, end in (
        (register, encoded(picture), seen, stored),
        (client, mark_picture(mark(3)), stored, seen),
    ):
        hit = searched.search(image=query).hits[0]
        laid = moved(start, hit.rotation, hit.scale, (hit.translation_x, hit.translation_y), hit.mirrored)
        assert (hit.id, hit.mirrored) == ("3", mirrored) and np.abs(laid - end).max() < 4
        assert found(searched.search(image=query, max_rotation=abs(rotation) + 5)) == ["3"]
        assert found(searched.search(image=query, max_rotation=abs(rotation) - 10)) == []
        assert found(searched.search(image=query, mirror=False)) == ["3"] * (not mirrored)


def test_every_mark_and_every_instance_gets_its_box(register):
    places = {
        (90 + 140 * (n % 4), 80 + 140 * (n // 4)): seed for n, seed in enumerate([5, 5, 6, 5, 7, 5, 8, 5, 5])
    }
    picture = photograph(2, (620, 450))
    for n, (place, seed) in enumerate(places.items()):
        picture = stamped(picture, mark(seed), place, 70 + 4 * n, rotation=10 * n)
    hits = register.search(image=encoded(picture), min_score=FOUND).hits
    boxes = {(hit.id, tuple(centre(one.query_box))) for hit in hits for one in hit.instances}
    assert len(boxes) == len(places)
    assert all(
        any(name == str(seed) and math.dist(place, middle) < 20 for name, middle in boxes)
        for place, seed in places.items()
    )


@pytest.mark.parametrize("seed", range(4))
def test_a_partly_hidden_mark_comes_first(register, seed):
    picture = stamped(photograph(seed), mark(seed), (220, 170), 170)
    lowest = max(mapped(picture.info["map"], mark(seed)[0]).astype(int).tolist(), key=lambda point: point[1])
    picture.paste(photograph(9).crop((0, 0, 50, 50)), (lowest[0] - 25, lowest[1] - 25))
    hit = register.search(image=encoded(picture)).hits[0]
    assert hit.id == str(seed) and hit.covered < 0.97


@pytest.mark.parametrize("seed", range(3))
def test_nothing_is_found_where_nothing_stored_is(register, seed):
    rings = stamped(page(seed), [disc(), at(disc(), 0.7)], (300, 200), 90)
    for picture in (photograph(seed), rings, stamped(photograph(seed), mark(100 + seed), (200, 170), 120)):
        assert found(register.search(image=encoded(picture))) == []


@pytest.mark.parametrize("seed", range(8))
def test_a_mark_finds_the_picture_that_holds_it(holders, seed):
    for how in ({}, {"mode": "scene"}):
        result = holders.search(image=mark_picture(mark(seed)), **how)
        assert (result.mode, found(result)) == ("scene", [str(seed)])
        assert math.dist(centre(result.hits[0].box), (300, 200)) < 20


def test_stored_ids_and_geometry_search_in_both_directions(register, holders):
    assert found(register.search(id="2", id_collection=holders.collection)) == ["2"]
    assert found(holders.search(id="2", id_collection=register.collection)) == ["2"]
    assert found(holders.search(polygon=mark(2)[:2], mode="scene")) == ["2"]


def test_filters_and_deletions_apply(register, holders, client):
    assert found(register.search(image=holder(3), filter="odd = true")) == ["3"]
    assert "3" not in ids(register.search(image=holder(3), filter="odd = false"))
    assert "3" not in ids(holders.search(image=mark_picture(mark(3)), filter="n != 3"))
    client.upsert([Item("a", holder(3)), Item("b", holder(3))], wait=True)
    client.delete(["a"], wait=True)
    client.update_metadata({"b": {"seen": True}}, wait=True)
    assert found(client.search(image=mark_picture(mark(3)))) == ["b"]


def test_regions_are_no_outlines_and_make_no_duplicates(client):
    pictures = [stamped(scene(seed, (480, 360)), mark(4), (200, 170), 100) for seed in (1, 2)]
    client.upsert(
        [
            Item("mark", mark_picture(mark(4))),
            *(Item(str(n), encoded(one)) for n, one in enumerate(pictures)),
        ],
        wait=True,
    )
    assert sorted(found(client.search(id="mark"))) == ["0", "1", "mark"]
    assert found(client.search(id="mark", mode="object")) == ["mark"]
    assert client.duplicates() == []


def lock_up(outlines):
    picture = stamped(Image.new("RGB", (390, 150), "white"), outlines, (75, 75), 110)
    ImageDraw.Draw(picture).text((150, 50), "Brandname", "navy", ImageFont.load_default(42))
    return picture


def on_badge(outlines):
    picture = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(picture).ellipse((8, 8, 248, 248), "darkgreen")
    return stamped(picture, outlines, (128, 128), 140, ("white", "darkgreen"), margin=1)


def beside_ruler(outlines):
    picture = stamped(Image.new("RGB", (380, 380), "white"), outlines, (190, 160), 260)
    ImageDraw.Draw(picture).rectangle((20, 345, 360, 352), "black")
    for x in range(20, 360, 34):
        ImageDraw.Draw(picture).rectangle((x, 330, x + 2, 345), "black")
    return picture


@pytest.mark.parametrize("graphic", [lock_up, on_badge, beside_ruler])
def test_graphics_find_each_other_and_a_copy_comes_first(client, graphic):
    shapes = {seed: mark(seed)[: 1 if graphic is beside_ruler else None] for seed in range(4)}
    pictures = {f"mark {seed}": mark_picture(one) for seed, one in shapes.items()}
    pictures |= {f"whole {seed}": encoded(graphic(one)) for seed, one in shapes.items()}
    client.upsert((Item(*one) for one in pictures.items()), wait=True)
    for seed in shapes:
        for pair in ([f"mark {seed}", f"whole {seed}"], [f"whole {seed}", f"mark {seed}"]):
            for query in ({"image": pictures[pair[0]]}, {"id": pair[0]}):
                result = client.search(**query)
                assert found(result) == pair
                assert [bool(hit.box) for hit in result.hits[:2]] == [False, True]


def test_a_copy_of_a_scene_outranks_the_mark_in_it(client):
    client.upsert([Item("mark", mark_picture(mark(1))), Item("other", mark_picture(mark(2)))], wait=True)
    client.upsert([Item("page", holder(1)), Item("photograph", holder(2))], wait=True)
    assert found(client.search(image=holder(1))) == ["page", "mark"]
    assert found(client.search(image=holder(2))) == ["photograph", "other"]


@pytest.mark.parametrize("mode", ["auto", "scene"])
@pytest.mark.parametrize("holes", range(4))
def test_a_plate_is_not_in_one_with_other_holes(client, holes, mode):
    client.upsert((Item(str(count), mark_picture(DRILLED[: count + 1])) for count in range(4)), wait=True)
    plate = DRILLED[: holes + 1]
    for picture in (
        mark_picture(plate),
        encoded(beside_ruler(plate)),
        encoded(stamped(photograph(3), plate, (240, 180), 200)),
    ):
        assert found(client.search(image=picture, mode=mode)) == [str(holes)]


def test_a_later_page_is_searched_and_named(register, client):
    pages = [page(1), page(2), stamped(page(3), mark(9), (300, 200), 100)]
    document = encoded(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    client.upsert([Item("document", document)], wait=True)
    [inside], [outside] = (
        searched.search(image=query, min_score=FOUND).hits
        for searched, query in ((register, document), (client, mark_picture(mark(9))))
    )
    assert (inside.id, inside.query_page, outside.page) == ("9", 2, 2)


def test_boxes_are_in_a_large_pictures_own_pixels_and_a_region_limits_the_search(register, client):
    picture = stamped(photograph(4).resize((4000, 3000)), mark(1), (3100, 700), 400)
    data = encoded(stamped(picture, mark(2), (800, 2200), 500), "JPEG")
    client.upsert([Item("large", data)], wait=True)
    assert sorted(found(register.search(image=data))) == ["1", "2"]
    [inside] = register.search(image=data, region=(2000, 100, 1900, 1400), min_score=FOUND).hits
    [outside] = client.search(image=mark_picture(mark(1)), min_score=FOUND).hits
    assert inside.id == "1" and inside.query_box == pytest.approx(outside.box, abs=12)
    assert math.dist(centre(outside.box), (3100, 700)) < 80


@pytest.mark.parametrize("size", [(1, 300), (300, 2), (5, 5), (3000, 9)])
def test_a_sliver_of_noise_is_stored_and_searched(register, client, size):
    noise = np.random.default_rng(0).integers(0, 256, (*size[::-1], 3), np.uint8)
    client.upsert([Item("noise", encoded(Image.fromarray(noise)))], wait=True)
    assert found(register.search(id="noise", id_collection=client.collection, mode="scene")) == []
    assert found(client.search(image=encoded(coverage(blob(1) * 40 + 80)), mode="scene")) == []


def test_a_range_query_finds_a_mark_in_all_of_many_pictures(client):
    backgrounds = [photograph(seed, (200, 160)) for seed in range(5)]
    pictures = (
        stamped(backgrounds[n % 5], mark(n % 8 == 0), (100, 80), 70 + n % 30, rotation=n) for n in range(112)
    )
    client.upsert(
        (Item(str(n), encoded(one, "JPEG", quality=90)) for n, one in enumerate(pictures)), wait=True
    )
    result = client.search(image=mark_picture(mark(0)), min_score=FOUND)
    assert (sorted(map(int, ids(result))), result.truncated) == ([n for n in range(112) if n % 8], False)
    assert client.search(image=mark_picture(mark(0)), min_score=FOUND, k=20).truncated


def test_a_stored_letter_is_found_alone_but_not_in_a_word(client):
    def written(text, size, place, background):
        picture = background.copy()
        ImageDraw.Draw(picture).text(place, text, "black", ImageFont.load_default(size))
        return encoded(picture)

    client.upsert([Item("S", written("S", 160, (50, 0), Image.new("RGB", (200, 200), "white")))], wait=True)
    sheet = Image.new("RGB", (560, 560), "white")
    sheet.paste(page(1), (0, 160))
    assert found(client.search(image=written("S", 56, (40, 30), sheet))) == ["S"]
    assert found(client.search(image=written("Service", 56, (40, 30), sheet))) == []
