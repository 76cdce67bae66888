"""Drive the page in a real browser."""

import os
import shutil
from contextlib import contextmanager
from urllib.parse import urlencode

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.drawing import blob, coverage, encoded, fitted

PATIENCE_MILLISECONDS = 60_000
expect.set_options(timeout=PATIENCE_MILLISECONDS)

LEFT, RIGHT = fitted(blob(3), 200), fitted(blob(7), 160) + np.array([220, 120])
PAIR = encoded(coverage(LEFT, RIGHT, side=400))
COPY_PNG = """(bytes) => {
    const blob = new Blob([new Uint8Array(bytes)], {type: "image/png"});
    return navigator.clipboard.write([new ClipboardItem({"image/png": blob})]);
}"""
SCREEN_MAP = "(svg) => [...'abcdef'].map((at) => svg.getScreenCTM()[at])"


def program(*names):
    path = next(filter(None, map(shutil.which, names)), None)
    if not path:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"It needs {names[0]}.")
    return path


@contextmanager
def chromium():
    """It looks up no name, so its own services reach no other host."""
    path = program("chromium", "chromium-browser", "google-chrome")
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as tools, tools.chromium.launch(executable_path=path, args=offline) as browser:
        yield browser


@contextmanager
def new_page(browser, **options):
    """The test fails if a script does, or if the page loads from elsewhere."""
    with browser.new_context(**{"viewport": {"width": 1280, "height": 900}} | options) as context:
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        page, faults = context.new_page(), []
        own = ("http://127.0.0.1:", "https://127.0.0.1:", "data:", "file:")
        page.on("pageerror", faults.append)
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda one: one.url.startswith(own) or faults.append(one))
        yield page
        assert (faults, page.evaluate("window.ran")) == ([], None)


def visit(page, server, screen="search", /, **state):
    page.goto(f"http://127.0.0.1:{server.http_port}/#{screen}?{urlencode(state)}")


def on_screen(page, surface, points):
    """From the coordinates of one of the page's SVGs."""
    expect(page.locator(surface)).to_be_visible()
    across, _, _, down, x, y = page.locator(surface).evaluate(SCREEN_MAP)
    return np.asarray(points) * (across, down) + (x, y)


def drag(page, surface, points):
    first, *rest = on_screen(page, surface, points).tolist()
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()


def swipe(page, surface, points):
    """With a finger, in Chromium."""
    touch = page.context.new_cdp_session(page)
    for number, (x, y) in enumerate(on_screen(page, surface, points).tolist()):
        kind = "touchMove" if number else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [{"x": x, "y": y}]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


def drop(page, *paths):
    """Files or folders from the disk, as a file manager hands them to Chromium."""
    session, data = page.context.new_cdp_session(page), {"items": [], "dragOperationsMask": 1}
    for kind in ("dragEnter", "dragOver", "drop"):
        event = {"type": kind, "x": 600, "y": 300, "data": data | {"files": list(map(str, paths))}}
        session.send("Input.dispatchDragEvent", event)


def drop_named(page, files):
    """Pairs of a name and its content. With `drop`, DevTools would number the files that share a name."""
    send = """(files) => {
        const dataTransfer = new DataTransfer();
        for (const [name, bytes] of files) dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
        dispatchEvent(new DragEvent("drop", {dataTransfer}));
    }"""
    page.evaluate(send, [[name, list(content)] for name, content in files])


def paste(page, png):
    """Through the browser's own clipboard."""
    page.locator("#found").click()
    page.evaluate(COPY_PNG, list(png))
    page.keyboard.press("Control+v")


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def link(page, name):
    return page.get_by_role("navigation").get_by_role("link", name=name)


def tiles(page, within="#results"):
    return page.locator(f"{within} .tile")


def tile(page, image_id):
    return page.get_by_title(image_id, exact=True).filter(visible=True)


def expect_first(page, image_id, within="#results"):
    expect(page.locator(f"{within}[aria-busy=false] .tile").first).to_have_attribute("title", image_id)


def expect_hit(page, image_id):
    expect(page.locator("#found")).to_contain_text("result")
    expect_first(page, image_id)


def as_file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}


def search_for(page, content, name="query.png"):
    page.set_input_files("#query-file", as_file(name, content))


def add(page, files):
    expect(page.locator("#images")).to_be_visible()
    page.set_input_files("#add-files", [as_file(*one) for one in files.items()])


def confirm(page, action="Delete"):
    button(page.get_by_role("alertdialog"), action).click()


def delete(page, image_id):
    tile(page, image_id).click()
    button(page, "Delete").click()
    confirm(page)
    expect(page.locator("#detail")).to_be_hidden()
