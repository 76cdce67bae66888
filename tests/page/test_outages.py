"""The indexer, the server and the network stop and start again under the page."""

import re
import signal
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from shapeseek.client import Client, Item
from tests.drawing import FLAG, blob, png, star, write_blobs
from tests.page.browsing import add, button, delete, drop, expect_hit, link, search_for, tile, tiles, visit
from tests.processes import free_port, run, running


@pytest.fixture
def store(tmp_path):
    """It has three files of a folder, and no indexer."""
    run("index", write_blobs(tmp_path / "blobs", range(3)), "--store", tmp_path / "store")
    return tmp_path / "store"


def test_writes_wait_for_a_stopped_indexer_and_say_so(page, store):
    with running("serve", "--store", store, "--port", 0) as server, Client(server.address) as client:
        with running("indexer", "--store", store):
            client.upsert([Item("old", polygon=FLAG), Item("other", polygon=star())], wait=True)
        visit(page, server, "browse")
        add(page, {"logo.png": png(FLAG), "bad.png": b"text"})
        expect(page.locator("#uploads-counts")).to_contain_text("2 with the server")
        add(page, {"logo.png": png(star())})
        delete(page, "old")
        expect(page.locator("#changes")).to_have_text("Deleting old: waiting for the indexer.")
        expect(tile(page, "old")).to_contain_text("Deleting…")
        expect(page.locator("#warning")).to_contain_text("The indexer is not running. 4 changes")
        expect(page.locator("#uploads-title")).to_have_text("Adding 3 files to default")
        tile(page, "other").click()
        expect(button(page, "Delete")).to_be_enabled()

        with running("indexer", "--store", store):
            expect(page.locator("#changes")).to_contain_text("Deleted old.")
            expect(page.locator("#detail-title")).to_have_text("other")
            expect(page.locator("#detail")).not_to_contain_text(re.compile("old|deletion"))
            button(page, "Close").click()
            expect(page.locator("#uploads")).to_contain_text(re.compile("Added 1 of 3.*name is taken", re.S))
            expect(page.locator("#warning")).to_be_hidden()
            expect(tile(page, "old")).to_have_count(0)
        assert client.original("logo.png") == png(FLAG)


def test_the_page_recovers_from_a_hung_or_a_killed_server(page, store):
    place = SimpleNamespace(http_port=free_port())
    command = ("serve", "--store", store, "--port", 0, "--http-port", place.http_port)
    with running(*command) as server:
        server.wait_for("gRPC on")
        visit(page, place, "status")
        expect(page.locator("#figures")).to_contain_text("ServerRunning")
        server.process.send_signal(signal.SIGSTOP)
        try:
            expect(page.locator("#figures")).to_have_text("ServerNo answer")
        finally:
            server.process.send_signal(signal.SIGCONT)
        expect(page.locator("#figures")).to_contain_text("ServerRunning")
        server.process.kill()
    for screen in ("Browse", "Duplicates"):
        link(page, screen).click()
    search_for(page, png(blob(1)))
    expect(page.locator("#warning")).to_contain_text("The server does not answer")
    with running(*command):
        expect_hit(page, "blobs/1.png")
        expect(page.locator("#warning")).to_be_hidden()
        link(page, "Browse").click()
        expect(page.locator("#images image")).to_have_count(3)
        link(page, "Duplicates").click()
        expect(page.locator("#groups")).to_contain_text("No duplicates")


def test_uploads_outlive_a_lost_network_a_lost_reply_and_a_reload(page, client, show, tmp_path):
    folder, warnings, lost = write_blobs(tmp_path / "art", range(40)), [], []
    page.on("dialog", lambda question: (warnings.append(question.type), question.accept()))
    show("browse")
    page.locator("#count").click()  # A browser warns only a user who has touched the page.
    expect(page.locator("#images")).to_contain_text("No images here")
    page.context.set_offline(True)
    drop(page, folder)
    expect(page.locator("#warning")).to_contain_text("The server does not answer")
    expect(page.locator("#uploads-counts")).to_have_text("40 to send")
    add(page, {"late.png": png(FLAG)})
    expect(page.locator("#uploads-counts")).to_have_text("41 to send")

    # The server takes the first batch, and the page never hears of it.
    page.route("**/v1/Upsert*", lambda route: lost.append(route.fetch()), times=1)
    page.context.set_offline(False)
    expect(tiles(page, "#images").first).to_be_visible()
    assert lost[0].ok
    page.reload()
    expect(page.locator("#uploads-title")).to_contain_text("Added 41 of 41 files")
    expect(page.locator("#count")).to_have_text("41 images")
    assert (warnings, client.count()) == (["beforeunload"], 41)


def test_another_tab_takes_over_from_one_that_is_closed(page, client, show):
    show("browse")
    closing = page.context.new_page()
    closing.goto(page.url)
    closing.route("**/v1/Upsert*", lambda _: None)
    add(closing, {"flag.png": png(FLAG)})
    expect(closing.locator("#uploads-counts")).to_have_text("1 to send")
    page.reload()
    expect(page.locator("#images")).to_contain_text("No images here")
    expect(page.locator("#uploads")).to_be_hidden()
    closing.close()
    expect(page.locator("#uploads-title")).to_contain_text("Added 1 of 1 file")
    assert client.original("flag.png") == png(FLAG)


def test_an_upload_that_a_proxy_cuts_off_fails_and_the_next_goes_on(page, client, show):
    show("browse")
    page.route(
        "**/v1/Upsert*",
        lambda route: route.abort() if "cut.png" in route.request.post_data else route.fallback(),
    )
    add(page, {"cut.png": png(FLAG)})
    add(page, {"next.png": png(star())})
    expect(page.locator("#uploads")).to_contain_text(re.compile("Added 1 of 2.*cut.png.*not known", re.S))
    assert [image.id for image in client.list()] == ["next.png"]
