"""How long the page takes to show a screenful of a small collection and of a large one, in Chromium."""

from argparse import Namespace
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.harness import print_table, seconds, shapeseek
from benchmarks.icons import build_store, shuffled_icons, write_icons
from tests.page.browsing import chromium
from tests.processes import running

FEW = 1_000
REPEATS = 9
SHOWN = """(number) => document.querySelector("#page-number").textContent === `Page ${number}`
    && document.querySelectorAll("#images[aria-busy=false] img").length >= 27"""


def _open(page: Any, address: str) -> None:
    page.goto(f"{address}/#browse")
    page.wait_for_function(SHOWN, arg=1)


def _turn(page: Any, number: int) -> None:
    page.locator("#next").dispatch_event("click")
    page.wait_for_function(SHOWN, arg=number)


def run(settings: Namespace) -> None:
    rows = []
    with TemporaryDirectory() as home, chromium() as browser:
        write_icons(Path(home, "icons"), shuffled_icons(settings.icons)[:FEW])
        shapeseek("index", Path(home, "icons"), "--store", small := Path(home, "store"))
        for store in (small, build_store(settings, settings.outlines)):
            with running("serve", "--store", store, "--port", 0) as server:
                pages = [browser.new_page(bypass_csp=True) for _ in range(REPEATS)]
                opening = [seconds(_open, page, f"http://127.0.0.1:{server.http_port}") for page in pages]
                turning = [seconds(_turn, pages[-1], number + 2) for number in range(REPEATS)]
                for page in pages:
                    page.close()
            size = shapeseek("status", "--store", store)[0]["images"]
            rows.append((f"{size:,}", *(f"{1000 * median(one):.0f}" for one in (opening, turning))))
    print_table(("Images", "Opening the page, ms", "Turning a page, ms"), rows)
