"""Searching, and keeping one's place."""

import json
import re
from uuid import uuid4

import numpy as np
import pytest
from playwright.sync_api import expect

from shapeseek.client import Item
from shapeseek.server.search.table import MODES
from shapeseek.shapes.geometry.curves import resample
from tests.drawing import (
    FLAG,
    blob,
    coverage,
    encoded,
    fitted,
    moved,
    png,
    star,
    svg,
    svg_polygon,
    write_blobs,
)
from tests.marks import mark, mark_picture, photograph, stamped
from tests.page.browsing import (
    LEFT,
    PAIR,
    RIGHT,
    button,
    drag,
    drop,
    expect_hit,
    link,
    new_page,
    on_screen,
    paste,
    search_for,
    swipe,
    tile,
    tiles,
    visit,
)
from tests.processes import run, running

MARKUP = '<img src=x onerror="window.ran=1">'
SCRIPTED = svg(
    svg_polygon(fitted(star())) + "<script>top.ran=1</script>", 'viewBox="0 0 160 160" onload="top.ran=1"'
)


def choose_pair(page):
    search_for(page, PAIR)
    expect(page.locator("#found")).to_contain_text("result")
    expect(page.locator("#picture .handle")).to_have_count(2)


def box_of(shape):
    """In the pixels of the picture that it is on."""
    return np.array(shape.evaluate("one => ['x', 'y', 'width', 'height'].map(name => one.getBBox()[name])"))


def centre_of(shape):
    box = box_of(shape)
    return box[:2] + box[2:] / 2


def searched(page, action):
    """The body of the search that an action sets off."""
    with page.expect_request("**/v1/Search*") as sent:
        action()
    return sent.value.post_data_json


def test_a_picture_may_be_chosen_dropped_pasted_or_cleared(home, tmp_path):
    search_for(home, png(blob(5)))
    expect_hit(home, "blobs/5.png")
    expect(home.locator("#timings")).to_contain_text(re.compile("describing .*, retrieving .*, ranking "))
    (tmp_path / "query").write_bytes(encoded(coverage(fitted(blob(2))), "TIFF"))
    drop(home, tmp_path / "query")
    expect_hit(home, "blobs/2.png")
    paste(home, png(blob(1)))
    expect_hit(home, "blobs/1.png")
    search_for(home, b"some notes")
    expect(home.locator("#results").get_by_role("alert")).to_contain_text("Not an image")
    button(home, "Clear").click()
    expect(home.locator("#results")).to_contain_text("Draw a shape, or drop a picture")
    expect(home.locator("#picture")).to_be_empty()


def test_results_follow_each_stroke_and_undo(home):
    curve = fitted(blob(9), 300)[::3] + 50
    request = searched(home, lambda: drag(home, "#sketch", curve[:35]))
    assert not request.keys() & {"mode", "ranking"}
    drag(home, "#sketch", curve[35:-1])
    expect_hit(home, "blobs/9.png")
    home.keyboard.press("Control+z")
    expect(home.locator("#sketch polyline")).to_have_count(1)
    button(home, "Undo").click()
    expect(home.locator("#results")).to_contain_text("Draw a shape")


def test_on_a_phone_a_finger_draws_scrolls_or_marks_and_every_screen_fits(browser, service):
    with new_page(browser, viewport={"width": 320, "height": 640}, has_touch=True, is_mobile=True) as page:
        visit(page, service)
        swipe(page, "#sketch", fitted(blob(4), 360)[:-4:5])
        expect_hit(page, "blobs/4.png")
        choose_pair(page)
        page.touchscreen.tap(*on_screen(page, "#picture", RIGHT.mean(axis=0)).tolist())
        expect_hit(page, "blobs/7.png")
        page.get_by_label("Mark a region").check()
        swipe(page, "#picture", [(5, 5), (100, 100), (205, 205)])
        expect_hit(page, "blobs/3.png")
        assert page.evaluate("scrollY") == 0
        marked = page.url
        swipe(page, "#picture", [(300, y) for y in range(380, 0, -60)])
        expect(page.locator("header")).not_to_be_in_viewport(ratio=1)
        assert page.url == marked

        tiles(page).first.click()
        expect(page.locator("#detail .overlay")).to_be_visible()
        assert page.locator("#detail").evaluate("one => one.scrollWidth - one.clientWidth") == 0
        button(page, "Close").click()
        for screen in ("Browse", "Duplicates", "Status", "Search"):
            link(page, screen).click()
            expect(page.locator(f"#{screen.lower()}-view [aria-busy=false]").first).to_be_visible()
            assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_an_object_is_chosen_by_a_click_inside_it_or_by_the_keyboard(home):
    choose_pair(home)
    home.mouse.click(*on_screen(home, "#picture", RIGHT.mean(axis=0)).tolist())
    expect(home.locator("#found")).to_contain_text("one outline")
    expect_hit(home, "blobs/7.png")
    expect(home.locator("#mode")).to_have_value("object")
    button(home, "Outline 2").press("Enter")
    expect_hit(home, "blobs/3.png")
    expect(button(home, "Outline 2")).to_be_focused()


def test_a_region_or_a_stretch_is_marked_and_more_like_this_starts_afresh(home):
    choose_pair(home)
    drag(home, "#picture", [(215, 115), (300, 200), (390, 290)])
    expect(home.locator("#picture .handle")).to_have_count(1)
    expect_hit(home, "blobs/7.png")
    button(home, "Use all").click()
    expect(home.locator("#picture .handle")).to_have_count(2)
    home.get_by_label("Trace a part").check()
    expect(home.locator("#results")).to_contain_text("Drag along an outline")
    drag(home, "#picture", LEFT[10:130:5])
    expect(home.locator("#found")).to_contain_text("part of an outline")
    expect_hit(home, "blobs/3.png")
    expect(home.locator("#mode")).to_have_value("part")
    expect(home.locator("#ranking")).to_be_disabled()
    home.reload()
    expect_hit(home, "blobs/3.png")
    tiles(home).first.click()
    expect(home.locator("#detail .overlay .end")).to_have_count(2)

    assert "mode" not in searched(home, button(home, "More like this").click)
    expect_hit(home, "blobs/3.png")
    expect(home.get_by_label("Choose an object")).to_be_checked()
    request = searched(home, lambda: drag(home, "#picture", [(2, 2), (80, 80), (158, 158)]))
    assert request["query"].keys() == {"image", "region"}


def test_a_hit_opens_with_the_outlines_aligned_and_leads_to_more(home):
    search_for(home, png(moved(blob(5), 70, mirrored=True), 300))
    expect_hit(home, "blobs/5.png")
    tiles(home).first.press("Enter")
    expect(home.locator("#detail .plot")).to_have_count(2)
    ours, theirs = (home.locator(f".overlay .{one}").bounding_box() for one in ("ours", "theirs"))
    assert ours == pytest.approx(theirs, abs=4)
    expect(home.locator(".overlay .unmatched")).to_have_attribute("d", "")
    expect(home.locator("#detail")).to_contain_text("Mirroredyes")
    expect(button(home, "Delete")).to_be_hidden()
    home.keyboard.press("Escape")
    expect(tiles(home).first).to_be_focused()
    home.keyboard.press("ArrowRight")
    second = home.evaluate("document.activeElement.title")
    home.keyboard.press("Enter")
    button(home, "More like this").click()
    assert second != "blobs/5.png"
    expect_hit(home, second)


def test_a_hits_differences_are_marked(home):
    hole = fitted(star(8, 0.9), 20, 1) + 70
    search_for(home, encoded(coverage(fitted(blob(5)), hole)))
    expect_hit(home, "blobs/5.png")
    tiles(home).first.click()
    assert box_of(home.locator(".overlay .unmatched")) == pytest.approx([71, 71, 18, 18], abs=2)
    assert centre_of(home.locator("#detail .difference").first) == pytest.approx((80, 80), abs=12)


def test_a_scenes_matches_are_boxed_on_whichever_picture_holds_them(page, client, show):
    places = {"0": (150, 130), "1": (430, 260)}
    picture = photograph(0)
    for name, place in places.items():
        picture = stamped(picture, mark(int(name)), place, 100, rotation=30)
    client.upsert([Item(str(seed), mark_picture(mark(seed))) for seed in range(4)], wait=True)
    show("search")
    search_for(page, photo := encoded(picture, "JPEG", quality=90))
    expect(page.locator("#picture .found")).to_have_count(2)
    for name, place in places.items():
        tile(page, name).hover()
        assert centre_of(page.locator(".lit .match")) == pytest.approx(place, abs=15)
        expect(page.locator(".lit text")).to_have_text(tile(page, name).locator(".place").inner_text())
    tile(page, "1").click()
    assert centre_of(page.locator(".overlay .theirs")) == pytest.approx(places["1"], abs=15)

    client.upsert([Item("photo", photo)], wait=True)
    button(page, "More like this").click()
    assert centre_of(tile(page, "photo").locator(".match")) == pytest.approx(places["1"], abs=15)
    expect(page.locator("#picture .found")).to_have_count(0)
    tile(page, "photo").click()
    assert centre_of(page.locator(".overlay .ours")) == pytest.approx(places["1"], abs=15)


def test_the_options_narrow_the_results_and_a_reload_keeps_them(page, client, show):
    shapes = {"flag": FLAG, "mirrored": moved(FLAG, mirrored=True), "turned": moved(FLAG, 90), "star": star()}
    client.upsert(
        (Item(name, polygon=points, metadata={"name": name}) for name, points in shapes.items()), wait=True
    )
    show("search")
    search_for(page, png(FLAG))
    expect(page.locator("#found")).to_contain_text("4 results")
    for change, left in (
        (lambda: page.get_by_label("Min. score").fill("0.85"), 3),
        (lambda: page.get_by_label("Mirror images count").uncheck(), 2),
        (lambda: page.get_by_label("Rotation", exact=True).fill("20"), 1),
    ):
        change()
        expect(tiles(page)).to_have_count(left)
    page.reload()
    expect(page.locator("#found")).to_contain_text("1 result")
    expect(page.locator("#options output")).to_have_text(["up to 20°", "0.85"])
    for text, said in (("name = star", "Nothing matches"), ("name =", "The filter ends")):
        page.locator("#filter").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#results")).to_contain_text(said)
    button(page, "Reset the options").click()
    expect(tiles(page)).to_have_count(4)


def test_the_menus_show_the_mode_and_the_ranking_that_are_used(home):
    mode, ranking = home.locator("#mode"), home.locator("#ranking")
    expect(mode.locator("option")).to_have_text([row.label for row in MODES.values()])
    expect(mode.locator("[value=edges]")).to_be_disabled()
    choose_pair(home)
    assert searched(home, lambda: ranking.select_option("context"))["ranking"] == "context"
    request = searched(home, lambda: mode.select_option("figure"))
    assert (request["mode"], request.get("ranking")) == ("figure", None)
    expect(ranking).to_have_value("median")
    expect(ranking.locator("option")).to_have_text([re.compile("median"), re.compile("elastic")])
    assert "ranking" not in searched(home, lambda: mode.select_option("edges"))
    expect(ranking).to_be_disabled()


def test_back_forward_and_a_link_lead_to_where_one_was(browser, home):
    drag(home, "#sketch", fitted(blob(9), 300)[::5] + 50)
    expect_hit(home, "blobs/9.png")
    search_for(home, png(blob(5)))
    expect_hit(home, "blobs/5.png")
    link(home, "Browse").click()
    tile(home, "blobs/2.png").click()
    button(home, "More like this").click()
    expect_hit(home, "blobs/2.png")
    home.go_back()
    expect(home.locator("#detail-title")).to_have_text("blobs/2.png")
    button(home, "Close").click()
    expect(home.locator("#detail")).to_be_hidden()
    for step, first in ((home.go_back, 5), (home.go_back, 9), (home.go_forward, 5)):
        step()
        expect_hit(home, f"blobs/{first}.png")
    tiles(home).first.click()
    with new_page(browser) as other:
        other.goto(home.url)
        expect(other.locator("#detail .overlay")).to_be_visible()
        button(other, "Close").click()
        expect_hit(other, "blobs/5.png")


def test_a_large_picture_outlives_a_reload_and_a_link_asks_for_it(browser, home):
    large = encoded(coverage(LEFT, RIGHT, side=400), "BMP")
    search_for(home, large, "large.bmp")
    expect(home.locator("#picture .handle")).to_have_count(2)
    home.mouse.click(*on_screen(home, "#picture", RIGHT.mean(axis=0)).tolist())
    expect_hit(home, "blobs/7.png")
    home.reload()
    expect_hit(home, "blobs/7.png")
    with new_page(browser) as other:
        other.goto(home.url)
        expect(other.locator("#results")).to_contain_text("“large.bmp” was too large to travel in the link")
        search_for(other, large)
        expect_hit(other, "blobs/7.png")
        assert other.url == home.url


def test_a_damaged_link_says_so_or_falls_back_on_the_defaults(page, service):
    nonsense = {"page": "-3", "rotation": "x", "mode": "new", "ranking": "1", "outline": "9", "region": "1_2"}
    visit(page, service, "nowhere", by="picture", id="blobs/4.png", stretch="7_", strokes="*_a", **nonsense)
    expect_hit(page, "blobs/4.png")
    visit(page, service, by="picture", picture="900.iVBORw0KGgoAAAANSUhEU")
    expect(page.locator("#results").get_by_role("alert")).to_contain_text("The link is incomplete")
    visit(page, service, "browse", collection="gone", open="a")
    expect(page.locator("#detail")).to_contain_text("No such collection")


def test_more_results_keep_the_focus_and_the_place(page, client, show):
    client.upsert((Item(f"{n:03}", polygon=blob(n, 16)) for n in range(60)), wait=True)
    show("search", by="picture", id="007", mode="object")
    expect_hit(page, "007")
    button(page, "Show more").press("Enter")
    expect(tiles(page)).to_have_count(60)
    expect(tiles(page).nth(48)).to_be_focused()
    assert len(set(tiles(page).all_inner_texts())) == 60
    for back in (page.go_back, lambda: link(page, "Search").click(), lambda: (page.go_back(), page.reload())):
        link(page, "Status").dispatch_event("click")  # A real click would scroll to it first.
        expect(page.locator("#figures")).to_be_visible()
        back()
        expect(tiles(page).nth(48)).to_be_in_viewport()
        expect(tiles(page).first).not_to_be_in_viewport()


def test_markup_stays_text_and_an_svg_never_runs(page, service, client, show, tmp_path):
    folder = write_blobs(tmp_path / uuid4().hex, [1])
    (folder / f"{MARKUP}.png").write_text("not an image")
    (query := tmp_path / f"{MARKUP}.svg").write_bytes(SCRIPTED)
    place = ("--store", service.store, "--collection", client.collection)
    run("index", folder, *place, status=1)
    client.upsert([Item(MARKUP, image=SCRIPTED, metadata={MARKUP: ["</dd>" + MARKUP]})], wait=True)
    show("status")
    expect(page.locator("#failed-files")).to_contain_text(f"{MARKUP}.pngNot an image")
    expect(page.locator("#figures")).to_contain_text("IndexerRunning")
    page.set_input_files("#query-file", query)
    expect_hit(page, MARKUP)
    tiles(page).first.click()
    expect(page.locator("#metadata")).to_contain_text(MARKUP + json.dumps(["</dd>" + MARKUP]))
    expect(page.locator("#detail image").last).to_have_attribute("href", re.compile("^data:image/svg"))
    assert (page.evaluate("window.ran"), page.locator("img[src=x]").count()) == (None, 0)

    run(
        "search", query, tmp_path / "<b>missing", "--html", sheet := tmp_path / "sheet.html", *place, status=1
    )
    page.goto(sheet.as_uri())
    expect(page.locator("main h2")).to_have_text([str(query), str(tmp_path / "<b>missing")])
    expect(page.locator("article").first).to_contain_text(re.compile(f"1.00 .*{re.escape(MARKUP)}"))
    expect(page.locator("article").first.locator("dt").last).to_have_text(MARKUP)
    assert page.locator("image").count() == 3


def _on_circle(x, y, radius, degrees):
    return [(x + radius * np.cos(one), y + radius * np.sin(one)) for one in np.radians(degrees)]


_AROUND = np.linspace(0, 2 * np.pi, 60, endpoint=False)
SKETCHES = {
    "star": star(),
    "heart": np.column_stack(
        [16 * np.sin(_AROUND) ** 3, -np.cos(np.outer(_AROUND, [1, 2, 3, 4])) @ [13, -5, -2, -1]]
    ),
    "arrow|long|left|right|up|down": [(0, 3), (6, 3), (6, 0.5), (10, 4.2), (6, 8), (6, 5.5), (0, 5.5)],
    "house": [(1, 10), (1, 5), (0, 5), (5, 0), (10, 5), (9, 5), (9, 10), (6, 10), (6, 7), (4, 7), (4, 10)],
    "key": [
        *_on_circle(3, 3, 3, np.linspace(25, 335, 20)),
        (11, 1.8),
        (11, 5.2),
        (9.8, 5.2),
        (9.8, 4.2),
        (8.6, 4.2),
        (8.6, 5.2),
        (7.4, 5.2),
        (7.4, 4.2),
    ],
}


def wobbly(points, seed):
    """As a hand draws it: shaky, a little skewed, begun anywhere, and not quite closed."""
    chance = np.random.default_rng(seed)
    even = resample(fitted(np.asarray(points, float), 400, 60), 70, chance.random())
    waves = np.sin(np.outer(np.arange(70) / 70, [7, 19, 41, 67]) + chance.uniform(0, 7, 4))
    shaky = (
        (even - 200) @ (np.eye(2) + chance.normal(0, 0.05, (2, 2)))
        + 200
        + waves @ chance.normal(0, 2.2, (4, 2))
    )
    return shaky[:-3]


def test_wobbly_drawings_find_fitting_icons_in_the_demo(page):
    with running("demo", "--port", 0) as demo:
        page.goto(demo.wait_for(r"Open (http\S+) and draw")[1])
        for seed, (names, points) in enumerate(SKETCHES.items()):
            drag(page, "#sketch", wobbly(points, seed))
            expect(page.locator("#found")).to_contain_text("results")
            expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
            first_ten = [one.get_attribute("title") for one in tiles(page).all()[:10]]
            assert any(re.search(rf"/({names})[-.]", image_id) for image_id in first_ten), (names, first_ten)
            page.get_by_role("button", name="Clear").click()
            expect(page.locator("#found")).not_to_contain_text("results")
