"""Adding, finding, editing and deleting images, and reviewing duplicates."""

import csv
import re

import pytest
import trustme
from playwright.sync_api import expect

from shapeseek.client import Item
from tests.drawing import FLAG, blob, fitted, moved, png, star, svg, svg_polygon, write_blobs
from tests.page.browsing import (
    add,
    button,
    confirm,
    delete,
    drop,
    drop_named,
    expect_first,
    expect_hit,
    link,
    new_page,
    search_for,
    tile,
    tiles,
    visit,
)
from tests.processes import run, running

STAR, BANNER = png(star()), png(FLAG)
# JavaScript's numbers can hold neither as it is.
AWKWARD = {"serial": 2**53 + 1, "ratio": 2.0}


def ids(client):
    return [image.id for image in client.list()]


def test_files_of_one_name_are_all_kept_unless_the_user_says_otherwise(page, client, show):
    contents = [png(blob(seed)) for seed in range(3)]
    show("browse")
    expect(page.locator("#images")).to_contain_text("No images here")
    drop_named(page, [("logo.png", content) for content in contents])
    expect(page.locator("#uploads")).to_contain_text(
        re.compile("Added 1 of 3.*These 2 names are taken", re.S)
    )
    expect(button(page, "Replace all")).to_have_count(0)
    page.reload()
    button(page, "Keep all").click()
    expect(page.locator("#uploads")).to_contain_text(
        re.compile(r"Added 3 of 3.*Added as logo \(3\).png", re.S)
    )
    names = ["logo.png", "logo (2).png", "logo (3).png"]
    assert [client.original(name) for name in names] == contents
    expect(tiles(page, "#images")).to_have_count(3)


def test_each_clash_is_listed_and_replacing_keeps_the_metadata(page, client, show):
    client.upsert([Item(name, image=BANNER, metadata=AWKWARD) for name in ("a.png", "b.png")], wait=True)
    show("browse")
    add(page, {"a.png": STAR, "b.png": STAR})
    expect(page.locator(".clash strong")).to_have_text(["a.png", "b.png"])
    before = tile(page, "a.png").locator("image").get_attribute("href")
    button(page.locator(".clash").first, "Replace").dblclick()
    expect(page.locator("#uploads-title")).to_contain_text("Added 1 of 2")
    button(page, "Skip").click()
    expect(page.locator("#uploads-counts")).to_have_text("1 in place of a stored image, 1 skipped")
    assert (client.original("a.png"), client.original("b.png")) == (STAR, BANNER)
    assert repr(client.get("a.png").metadata) == repr(client.get("b.png").metadata)
    expect(tile(page, "a.png").locator("image")).not_to_have_attribute("href", before)


def test_a_folder_is_dropped_or_chosen_and_status_lists_what_failed(page, client, show, tmp_path):
    inner = write_blobs(tmp_path / "art" / "old", [1])
    (inner / "bad.png").write_text("text")
    (inner / ".DS_Store").write_text("hidden")
    white = svg(svg_polygon(fitted(FLAG), 'fill="white"'))
    (tmp_path / "art" / "white.svg").write_bytes(white)
    (tmp_path / "art" / "black.svg").write_bytes(svg(svg_polygon(fitted(FLAG))))
    show("search")
    expect(page.locator("#results")).to_contain_text("This collection is empty")
    drop(page, tmp_path / "art")
    confirm(page, "Add")
    expect(page.locator("#uploads")).to_contain_text(re.compile("Added 3 of 4.*bad.pngNot an image", re.S))
    assert ids(client) == ["art/black.svg", "art/old/1.png", "art/white.svg"]
    button(page, "Dismiss the uploads").click()
    link(page, "Status").click()
    expect(page.locator("#failed-uploads")).to_contain_text("art/old/bad.pngNot an image")
    link(page, "Browse").click()
    expect(page.locator("#images .thumb")).to_have_class(["thumb on-light", "thumb on-dark", "thumb on-dark"])
    page.set_input_files("#add-folder", inner)
    expect(page.locator("#uploads")).to_contain_text("Added 1 of 2")
    write_blobs(inner, [2]).joinpath("2.png").replace(inner / "bad.png")
    (inner / "1.png").unlink()
    drop(page, inner)
    expect(page.locator("#uploads-title")).to_contain_text("Added 1 of 1")
    assert ids(client)[-2:] == ["old/1.png", "old/bad.png"]


def test_a_new_collection_outlives_a_reload_and_takes_the_next_upload(page, service, client, blobs):
    visit(page, service, by="picture", id="blobs/3.png")
    expect_hit(page, "blobs/3.png")
    button(page, "New collection").click()
    page.get_by_label("Its name").fill(client.collection)
    page.keyboard.press("Enter")
    expect(page.locator("#changes")).to_contain_text("Created the collection")
    page.reload()
    expect(page.get_by_label("Collection", exact=True)).to_have_value(client.collection)
    add(page, {"new.png": png(blob(3))})
    expect(page.locator("#uploads-title")).to_have_text(f"Added 1 of 1 file to {client.collection}")
    assert (ids(client), blobs.count()) == (["new.png"], 40)
    link(page, "Search").click()
    expect(page.locator("#query-name")).to_have_text("blobs/3.png, in default")
    expect_hit(page, "new.png")


def test_browsing_counts_what_passes_and_keeps_its_page(page, client, show):
    client.upsert((Item(f"{n:03}", polygon=blob(n, 16), metadata={"n": n}) for n in range(121)), wait=True)
    show("browse")
    for name, first in (("Next", "060"), ("Next", "120"), ("Previous", "060")):
        button(page, name).click()
        expect_first(page, first, "#images")
    page.reload()
    expect_first(page, "060", "#images")
    page.go_back()
    delete(page, "120")
    expect(page.locator("#count")).to_have_text("120 images")
    expect_first(page, "060", "#images")
    page.get_by_label("Filter the list").fill("n >= 100")
    page.keyboard.press("Enter")
    expect(page.locator("#count")).to_have_text("20 of 120 images")
    page.get_by_label("Find by name").press_sequentially("18")
    expect(page.locator("#count")).to_have_text("1 of 120 images")
    page.reload()
    expect(page.locator("#images .solid")).to_have_count(1)
    expect(page.get_by_label("Find by name")).to_have_value("18")

    client.upsert([Item("180", polygon=FLAG, metadata={"n": 180})], wait=True)
    button(page, "Refresh").click()
    expect(page.locator("#count")).to_have_text("2 of 121 images")


def test_a_long_name_is_read_whole_and_a_double_click_deletes_nothing(page, client, show):
    name = "acme_wordmark_" + "final" * 12 + "_v2.png"
    client.upsert([Item(f"brands/{name}", image=STAR)], wait=True)
    show("browse")
    caption = page.locator("#images .name")
    expect(caption).to_have_text(name)
    assert caption.evaluate(
        "one => one.scrollWidth <= one.clientWidth && one.scrollHeight <= one.clientHeight"
    )
    tiles(page, "#images").dblclick()
    button(page, "Delete").dblclick()
    # Where the confirming button lies under the pointer, the second click of a slow pair lands on it.
    yes = button(page.get_by_role("alertdialog"), "Delete")
    expect(yes).to_be_enabled()
    yes.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    expect(yes).to_be_visible()
    button(page, "Cancel").click()
    expect(page.locator("#changes")).to_be_empty()
    assert len(ids(client)) == 1


def test_metadata_is_edited_and_what_is_not_touched_stays(page, client, show):
    client.upsert([Item("a", image=STAR, metadata=AWKWARD | {"kind": "logo", "old": "x"})], wait=True)
    show("browse", open="a")
    expect(page.locator("#metadata")).to_contain_text(str(AWKWARD["serial"]))
    button(page, "Edit metadata").click()
    client.update_metadata({"a": {"ratio": 3.0}}, wait=True)
    fields = page.locator("#metadata .field")
    fields.first.get_by_label("Value").fill("1998")
    button(fields.nth(1), "Remove this field").click()
    for name, value in (("tags", '["red", 1]'), ("code", '"007"'), ("note", "x" * 70_000)):
        button(page, "Add a field").click()
        fields.last.get_by_label("Name").fill(name)
        fields.last.get_by_label("Value").fill(value)
    button(page, "Save").click()
    expect(page.locator("#metadata-news")).to_contain_text("Could not save the metadata of a. Too many bytes")
    fields.last.get_by_label("Value").fill("in review")
    page.keyboard.press("Enter")
    expect(page.locator("#metadata .facts")).to_contain_text("notein review")
    added = {"kind": 1998, "ratio": 3.0, "tags": ["red", 1], "code": "007", "note": "in review"}
    assert client.get("a").metadata == AWKWARD | added


def test_duplicates_are_explained_switched_and_thinned_out_in_place(page, client, show):
    flags = {"flag": FLAG, "flag-mirrored": moved(FLAG, mirrored=True), "flag-turned": moved(FLAG, 90)}
    pairs = {f"{seed}{copy}": blob(seed, 40) for seed in range(10, 22) for copy in "ab"}
    client.upsert((Item(name, polygon=points) for name, points in (flags | pairs).items()), wait=True)
    show("duplicates")
    expect(page.locator("#group-count")).to_have_text("13 groups of duplicates")
    first = page.locator(".group").first
    expect(first.locator("li > small")).to_have_text(["", "mirrored", "90° counter-clockwise"])
    tile(page, "flag-turned").click()
    expect(page.locator("#detail")).to_contain_text("Rotated90° counter-clockwise")
    ours, theirs = (page.locator(f".overlay .{one}").bounding_box() for one in ("ours", "theirs"))
    assert ours == pytest.approx(theirs, abs=4)
    button(page, "Close").click()
    page.get_by_label("Mirrored copies").uncheck()
    expect(tile(page, "flag-mirrored")).to_have_count(0)
    expect(tile(page, "flag-turned")).to_be_visible()
    page.get_by_label("Rotated copies").uncheck()
    expect(page.locator("#group-count")).to_have_text("12 groups of duplicates")

    last = page.locator(".group").last
    page.get_by_label("Keep 21b").check()
    button(last, "Delete the rest").click()
    place = last.bounding_box()
    confirm(page)
    expect(last).to_contain_text("Done")
    expect(page.locator("#group-count")).to_have_text("11 groups of duplicates")
    assert last.bounding_box() == place and page.evaluate("scrollY") > 0
    assert set(ids(client)) == set(flags | pairs) - {"21a"}

    client.delete(["10a"], wait=True)
    button(first, "Delete the rest").click()
    confirm(page)
    expect(page.locator("#changes")).to_contain_text("Could not delete 10b")
    assert "10b" in ids(client)


def test_a_folders_duplicates_are_exported(page, service, client, show, tmp_path):
    (folder := tmp_path / "=art").mkdir()
    for name in ('a, "one".png', "b é.png"):
        (folder / name).write_bytes(BANNER)
    run("index", folder, "--store", service.store, "--collection", client.collection)
    show("duplicates")
    page.get_by_label("Keep =art/b é.png").check()
    expect(button(page, "Delete the rest")).to_have_count(0)
    page.reload()
    with page.expect_download() as download:
        button(page, "Export CSV").click()
    rows = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert [(row["group"], row["keep"]) for row in rows] == [("1", "false"), ("1", "true")]
    assert [tmp_path / row["id"] for row in rows] == sorted(folder.iterdir())
    assert not any(row["id"].startswith("=") for row in rows)


def test_over_tls_a_key_signs_in_and_a_read_only_one_is_told(browser, tmp_path):
    issued = trustme.CA().issue_cert("127.0.0.1")
    issued.private_key_and_cert_chain_pem.write_to_path(pem := tmp_path / "server.pem")
    options = ("--tls-cert", pem, "--tls-key", pem, "--api-key", "writer", "--read-only-api-key", "reader")
    with (
        running("up", "--store", tmp_path / "store", "--port", 0, *options) as up,
        new_page(browser, ignore_https_errors=True) as page,
    ):

        def sign_in(key):
            page.get_by_label("API key").fill(key)
            page.keyboard.press("Enter")

        page.goto(f"https://127.0.0.1:{up.http_port}/#browse")
        sign_in("wrong")
        expect(page.get_by_text("That key was refused.")).to_be_visible()
        sign_in("writer")
        add(page, {"star.png": STAR})
        expect(tile(page, "star.png")).to_be_visible()
        button(page, "Sign out").click()
        sign_in("reader")
        expect(page.get_by_text("That key is read-only.")).to_be_visible()
        button(page, "Go on with this key").click()
        search_for(page, STAR)
        expect_hit(page, "star.png")
        link(page, "Browse").click()
        tile(page, "star.png").click()
        expect(page.locator("#metadata")).to_contain_text("None.")
        expect(page.locator("#detail-facts")).to_contain_text("an upload")
        for name in ("Delete", "Edit metadata", "Add images", "New collection"):
            expect(button(page, name)).to_be_hidden()


@pytest.mark.both_stores
def test_an_image_is_added_found_and_deleted(page, client, show):
    show("browse")
    add(page, {"Star.png": STAR, "flag.png": BANNER})
    expect(page.locator("#count")).to_have_text("2 images")
    add(page, {"flag.png": BANNER})
    button(page, "Keep both").click()
    expect(page.locator("#count")).to_have_text("3 images")
    page.get_by_label("Find by name").fill("STAR")
    expect(page.locator("#count")).to_have_text("1 of 3 images")
    link(page, "Duplicates").click()
    button(page, "Delete the rest").click()
    confirm(page)
    expect(page.locator("#group-count")).to_contain_text("0 groups")
    search_for(page, STAR)
    expect_hit(page, "Star.png")
    delete(page, "Star.png")
    expect_hit(page, "flag (2).png")
    assert ids(client) == ["flag (2).png"]
