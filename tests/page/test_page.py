import base64
import re
from uuid import uuid4

import numpy as np
import pytest
from playwright.sync_api import expect

from shapeseek.client import Client, Item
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
from tests.page.browsing import as_file, drag, expect_first, on_screen, tiles
from tests.processes import run, running

MARKUP = '<img src=x onerror="window.ran=1">'
SCRIPTED = svg(
    svg_polygon(fitted(star())) + "<script>top.ran=1</script>", 'viewBox="0 0 160 160" onload="top.ran=1"'
)
LEFT, RIGHT = fitted(blob(3), 200), fitted(blob(7), 160) + np.array([220, 120])
PAIR = encoded(coverage(LEFT, RIGHT, side=400))


@pytest.fixture
def home(page, service):
    page.goto(f"http://127.0.0.1:{service.http_port}")
    expect(tiles(page).first).to_be_visible()
    return page


def open_collection(page, service, client, screen):
    client.create_collection()
    page.goto(f"http://127.0.0.1:{service.http_port}/#{screen}")
    page.get_by_label("Collection").select_option(client.collection)


def choose_pair(page):
    page.set_input_files("#query-file", as_file("pair.png", PAIR))
    expect(page.locator("#found")).to_contain_text("the whole figure")
    expect(page.locator("#picture .handle")).to_have_count(2)


def test_a_picture_may_be_chosen_dropped_or_pasted(home):
    home.set_input_files("#query-file", as_file("query.png", png(blob(5))))
    expect_first(home, "blobs/5.png")
    expect(home.locator("#timings")).to_contain_text(re.compile("describing .*, retrieving .*, ranking "))
    send = """([kind, text]) => {
        const data = new DataTransfer();
        data.items.add(new File([Uint8Array.from(atob(text), (one) => one.charCodeAt())], "query"));
        const Kind = kind === "drop" ? DragEvent : ClipboardEvent;
        dispatchEvent(new Kind(kind, {dataTransfer: data, clipboardData: data}));
    }"""
    for seed, kind in enumerate(("drop", "paste")):
        home.evaluate(send, [kind, base64.b64encode(encoded(coverage(fitted(blob(seed))), "TIFF")).decode()])
        expect_first(home, f"blobs/{seed}.png")
    home.set_input_files("#query-file", as_file("notes.png", b"some notes"))
    expect(home.locator("#results").get_by_role("alert")).to_contain_text("Not an image")


def test_results_follow_each_stroke_and_undo(home):
    curve = fitted(blob(9), 300)[::3] + 50
    drag(home, "#sketch", curve[:35])
    expect(home.locator("#found")).to_contain_text("results")
    drag(home, "#sketch", curve[35:-1])
    expect_first(home, "blobs/9.png")
    home.keyboard.press("Control+z")
    expect(home.locator("#sketch polyline")).to_have_count(1)
    home.get_by_role("button", name="Undo").click()
    expect(home.locator("#results")).to_contain_text("Draw a shape")


def test_a_finger_draws_on_a_phone(home):
    home.set_viewport_size({"width": 375, "height": 740})
    touch = home.context.new_cdp_session(home)
    for number, (x, y) in enumerate(on_screen(home, "#sketch", fitted(blob(4), 360)[:-4:3]).tolist()):
        kind = "touchMove" if number else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    expect_first(home, "blobs/4.png")
    for screen in ("Search", "Browse", "Duplicates", "Status"):
        home.get_by_role("link", name=screen).click()
        assert home.evaluate("document.documentElement.scrollWidth") == 375


def test_an_outline_is_picked_by_mouse_or_keyboard(home):
    choose_pair(home)
    home.mouse.click(*on_screen(home, "#picture", RIGHT[0]).tolist())
    expect(home.locator("#found")).to_contain_text("one outline")
    expect_first(home, "blobs/7.png")
    home.get_by_role("button", name="Outline 2").press("Enter")
    expect_first(home, "blobs/3.png")


def test_a_region_or_a_stretch_is_marked_by_dragging(home):
    choose_pair(home)
    drag(home, "#picture", [(215, 115), (300, 200), (390, 290)])
    expect(home.locator("#picture .handle")).to_have_count(1)
    expect_first(home, "blobs/7.png")
    home.get_by_role("button", name="Use all").click()
    expect(home.locator("#picture .handle")).to_have_count(2)
    home.get_by_label("Trace a part").check()
    drag(home, "#picture", LEFT[10:130:5])
    expect(home.locator("#found")).to_contain_text("part of an outline")
    expect_first(home, "blobs/3.png")
    tiles(home).first.click()
    expect(home.locator("#detail .overlay .end")).to_have_count(2)


def test_a_hit_opens_with_the_outlines_aligned_and_leads_to_more(home):
    home.set_input_files("#query-file", as_file("query.png", png(moved(blob(5), 70, mirrored=True), 300)))
    expect_first(home, "blobs/5.png")
    tiles(home).first.press("Enter")
    expect(home.locator("#detail .plot")).to_have_count(2)
    ours, theirs = (home.locator(f".overlay .{one}").bounding_box() for one in ("ours", "theirs"))
    assert ours == pytest.approx(theirs, abs=4)
    expect(home.locator("#detail")).to_contain_text("Mirroredyes")
    expect(home.get_by_role("button", name="Delete")).to_be_hidden()
    home.keyboard.press("Escape")
    home.keyboard.press("ArrowRight")
    second = home.evaluate("document.activeElement.title")
    home.keyboard.press("Enter")
    home.get_by_role("button", name="More like this").click()
    assert second != "blobs/5.png"
    expect_first(home, second)


def test_the_options_narrow_the_results(page, service, client):
    shapes = {"flag": FLAG, "mirrored": moved(FLAG, mirrored=True), "turned": moved(FLAG, 90), "star": star()}
    client.upsert(
        (Item(name, polygon=points, metadata={"name": name}) for name, points in shapes.items()), wait=True
    )
    open_collection(page, service, client, "search")
    page.set_input_files("#query-file", as_file("query.png", png(FLAG)))
    expect(tiles(page)).to_have_count(4)
    for change, left in (
        (lambda: page.get_by_label("Minimum score").fill("0.85"), 3),
        (lambda: page.get_by_label("Mirror images count").uncheck(), 2),
        (lambda: page.get_by_label("Rotation", exact=True).fill("20"), 1),
    ):
        change()
        expect(tiles(page)).to_have_count(left)
    for text, said in (("name = star", "Nothing matches"), ("name =", "The filter ends")):
        page.locator("#filter").fill(text)
        page.keyboard.press("Enter")
        expect(page.locator("#results")).to_contain_text(said)


def test_images_are_added_grouped_and_deleted(page, service, client):
    open_collection(page, service, client, "browse")
    expect(page.locator("#images")).to_contain_text("No images here")
    white = svg(svg_polygon(fitted(FLAG), 'fill="white"'))
    files = {"black.svg": svg(svg_polygon(fitted(FLAG))), "white.svg": white, "bad.png": b"text"}
    page.set_input_files("#add-files", [as_file(*one) for one in files.items()])
    expect(page.locator("#adding")).to_contain_text(
        re.compile("Added 2 of 3 images.*bad.pngNot an image", re.DOTALL)
    )
    expect(page.locator("#images .thumb")).to_have_class(["thumb on-light", "thumb on-dark"])
    page.once("dialog", lambda question: question.dismiss())
    page.set_input_files("#add-files", as_file("white.svg", png(star())))
    expect(page.locator("#adding")).to_contain_text("was kept")

    page.get_by_role("link", name="Duplicates").click()
    tiles(page, "#groups").nth(1).click()
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete for good?").click()
    expect(page.locator("#groups")).to_contain_text("No duplicates")
    assert [image.id for image in client.list()] == ["black.svg"]


def test_a_collection_is_browsed_a_page_at_a_time(page, service, client):
    client.upsert((Item(f"{n:03}", polygon=blob(n, 16), metadata={"n": n}) for n in range(130)), wait=True)
    open_collection(page, service, client, "browse")
    for button, first in (("Next", "060"), ("Next", "120"), ("Previous", "060")):
        page.get_by_role("button", name=button).click()
        expect(tiles(page, "#images").first).to_have_attribute("title", first)
    page.get_by_label("Filter the list").fill("n >= 128")
    page.keyboard.press("Enter")
    expect(page.locator("#images .solid")).to_have_count(2)


def test_markup_stays_text_and_an_svg_never_runs(page, service, client, tmp_path):
    folder = write_blobs(tmp_path / uuid4().hex, [1])
    (folder / f"{MARKUP}.png").write_text("not an image")
    (query := tmp_path / f"{MARKUP}.svg").write_bytes(SCRIPTED)
    place = ("--store", service.store, "--collection", client.collection)
    run("index", folder, *place, status=1)
    client.upsert([Item(MARKUP, image=SCRIPTED, metadata={MARKUP: ["</dd>" + MARKUP]})], wait=True)
    open_collection(page, service, client, "status")
    expect(page.locator("#failed")).to_contain_text(f"{MARKUP}.pngNot an image")
    expect(page.locator("#figures")).to_contain_text("IndexerRunning")
    page.set_input_files("#query-file", query)
    expect_first(page, MARKUP)
    tiles(page).first.click()
    expect(page.locator("#detail .facts")).to_contain_text(f"{MARKUP}</dd>{MARKUP}")
    expect(page.locator("#detail img")).to_have_attribute("src", re.compile("^data:image/svg"))
    assert (page.evaluate("window.ran"), page.locator("img[src=x]").count()) == (None, 0)

    run(
        "search", query, tmp_path / "<b>missing", "--html", sheet := tmp_path / "sheet.html", *place, status=1
    )
    page.goto(sheet.as_uri())
    expect(page.locator("main h2")).to_have_text([str(query), str(tmp_path / "<b>missing")])
    expect(page.locator("article").first).to_contain_text(re.compile(f"1.00 .*{re.escape(MARKUP)}"))
    expect(page.locator("article").first.locator("dt").last).to_have_text(MARKUP)
    assert page.locator("image").count() == 3


def test_a_key_signs_in_and_a_stopped_server_is_told(page, tmp_path):
    with running(
        "up", "--store", tmp_path, "--port", 0, "--api-key", "writer", "--read-only-api-key", "reader"
    ) as up:
        with Client(up.address, api_key="writer") as client:
            client.upsert([Item("flag", polygon=FLAG)], wait=True)
        page.goto(f"http://127.0.0.1:{up.http_port}/#browse")
        for key, refusal in (("wrong", "That key was refused."), ("reader", None)):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")
            expect(page.get_by_text(refusal) if refusal else tiles(page, "#images")).to_be_visible()
        page.set_input_files("#add-files", as_file("star.png", png(star())))
        expect(page.locator("#adding")).to_contain_text("read-only")
    page.get_by_role("link", name="Search").click()
    expect(page.locator("#results").get_by_role("alert")).to_contain_text("does not answer")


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


def test_the_menus_offer_the_servers_modes_and_their_rankings(home):
    expect(home.locator("#mode option")).to_have_text([row.label for row in MODES.values()])
    home.get_by_label("Match", exact=True).select_option("MODE_FIGURE")
    drag(home, "#sketch", fitted(blob(7)) * 2)
    expect(home.locator("#ranking option:enabled")).to_have_text(
        [re.compile("best match"), re.compile("median"), re.compile("elastic")]
    )
