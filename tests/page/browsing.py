"""Drive the page in a real Chromium."""

import os
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MILLISECONDS = 60_000
expect.set_options(timeout=PATIENCE_MILLISECONDS)


@contextmanager
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if not path and not os.environ.get("CI"):
        pytest.skip("It needs Chromium.")
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=path) as browser:
        yield browser


def on_screen(page, surface, points):
    """From the coordinates of one of the page's SVGs."""
    across, _, _, down, x, y = page.locator(surface).evaluate(
        "svg => [...'abcdef'].map(at => svg.getScreenCTM()[at])"
    )
    return np.asarray(points) * (across, down) + (x, y)


def drag(page, surface, points):
    first, *rest = on_screen(page, surface, points).tolist()
    page.mouse.move(*first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(*point)
    page.mouse.up()


def tiles(page, within="#results"):
    return page.locator(f"{within} .tile")


def expect_first(page, image_id):
    expect(page.locator("#results")).to_have_attribute("aria-busy", "false")
    expect(tiles(page).first).to_have_attribute("title", image_id)


def as_file(name, content):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": content}
