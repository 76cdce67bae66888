"""Find icons from people's drawings, from wobbly symbols, and across line and filled styles."""

import json
import re
import time
from argparse import Namespace
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cv2
import numpy as np

from benchmarks.accuracy import chosen_among
from benchmarks.doodles import DOODLES, wobbly
from benchmarks.harness import print_table
from benchmarks.icons import build_store, write_icons
from benchmarks.logos import markups_of
from benchmarks.peers import main_outline
from benchmarks.trials import SEED, is_held_out
from shapeseek.client.recall import recall
from shapeseek.local import LocalClient
from shapeseek.shapes.arrays import Points

PARTS = ("drawings", "styles", "doodles", "speed", "speed-large")
MODES = ("auto", "sketch")
TRIES = 20
# A picture of a drawing has this many pixels for the drawing, for its margin and for the pen.
DRAWN_PIXELS, MARGIN, PEN = 300, 50, 3
# One in this many queries is timed.
TIMED_STEP = 4


class Case(NamedTuple):
    """A query as arguments of `search`, its class, and the names of the icons that fit it."""

    query: dict[str, Any]
    label: str
    fitting: Sequence[str]


def drawings(data: Path) -> list[Case]:
    """Return the people's drawings, as strokes."""
    records = map(json.loads, (data / "sketches.jsonl").read_text().splitlines())
    return [
        Case(
            {"strokes": [np.array(stroke, float) for stroke in one["strokes"]]}, one["class"], one["fitting"]
        )
        for one in records
    ]


def _begun(strokes: list[Points], share: float) -> dict[str, Any]:
    """The drawing when the pen has gone this share of its way."""
    lengths = [np.append(0, np.linalg.norm(np.diff(one, axis=0), axis=1).cumsum()) for one in strokes]
    starts = np.cumsum([0, *(along[-1] for along in lengths)])
    parts = zip(strokes, lengths, starts, strict=False)
    return {"strokes": [one[start + along <= share * starts[-1]] for one, along, start in parts]}


def _pictured(strokes: list[Points]) -> dict[str, Any]:
    cloud, paper = np.concatenate(strokes), np.full((DRAWN_PIXELS + 2 * MARGIN,) * 2, 255, np.uint8)
    zoom = DRAWN_PIXELS / np.ptp(cloud, axis=0).max()
    lines = [((one - cloud.min(axis=0)) * zoom + MARGIN).astype(np.int32) for one in strokes]
    cv2.polylines(paper, lines, False, (30,), PEN, cv2.LINE_AA)
    return {"image": cv2.imencode(".png", paper)[1].tobytes()}


@contextmanager
def _indexed(folder: Path) -> Iterator[LocalClient]:
    with TemporaryDirectory() as home, LocalClient(Path(home, "store")) as client:
        client.index(folder)
        yield client


def _names(client: LocalClient, **query: Any) -> list[str]:
    return [Path(hit.id).stem for hit in client.search(**query).hits]


def _row(title: str, client: LocalClient, cases: list[Case], modes: Sequence[str] = MODES) -> list[str]:
    """For each mode, the share of held-out cases with a fitting icon first, and in the first ten."""
    held_out, cells = [case for case in cases if is_held_out(case.label)], dict.fromkeys(MODES, "")
    for mode in modes:
        fits = [[name in one.fitting for name in _names(client, **one.query, mode=mode)] for one in held_out]
        cells[mode] = " / ".join(f"{100 * fmean(any(one[:depth]) for one in fits):.1f}" for depth in (1, 10))
    return [title, str(len(held_out)), *cells.values()]


def _drawing_rows(data: Path) -> Iterator[list[str]]:
    cases = drawings(data)

    def changed(change: Callable[[list[Points]], dict[str, Any]]) -> list[Case]:
        return [case._replace(query=change(case.query["strokes"])) for case in cases]

    with _indexed(data / "styles" / "solid") as client:
        yield _row("Drawings", client, cases)
        for share in (0.75, 0.5):
            yield _row(f"The first {share:.0%} of each", client, changed(partial(_begun, share=share)))
        yield _row("Pictures of every third drawing", client, changed(_pictured)[::3])


def _style_rows(data: Path) -> Iterator[list[str]]:
    for queries, gallery in (("outlined", "filled"), ("other-family", "solid")):
        cases = [Case({"image": one}, one.stem, [one.stem]) for one in (data / "styles" / queries).iterdir()]
        with _indexed(data / "styles" / gallery) as client:
            yield _row(f"{queries} among {gallery}", client, cases)


def _doodle_row(title: str, folder: Path) -> list[str]:
    chance, row = np.random.default_rng(SEED), [title]
    with _indexed(folder) as client:
        for doodle in DOODLES.values():
            answers = (_names(client, strokes=wobbly(doodle, chance)) for _ in range(TRIES))
            row.append(str(sum(any(re.fullmatch(doodle.fitting, one) for one in ten) for ten in answers)))
    return row


def print_speed(client: LocalClient, data: Path) -> None:
    """Print the processor time of a search by a drawing, beside that of `object` mode by a polygon."""
    strokes = [case.query for case in drawings(data)[::TIMED_STEP]]
    icons = sorted((data / "styles" / "outlined").iterdir())[::TIMED_STEP]
    kinds = {
        "`object`, by a polygon": [{"polygon": main_outline(one), "mode": "object"} for one in icons],
        "`sketch`": [one | {"mode": "sketch"} for one in strokes],
        "The default, by strokes": strokes,
    }
    times: dict[str, list[float]] = {}
    for name, queries in [*kinds.items()] * 2:  # The first round loads the kernels and the segments.
        times[name] = []
        for query in queries:
            started = time.process_time()
            client.search(**query)
            times[name].append(1000 * (time.process_time() - started))
    base, count = (
        median(next(iter(times.values()))),
        client.search(**strokes[0], mode="sketch").candidates.stored,
    )
    print_table(
        (f"CPU ms among {count:,} figures", "Median", "Mean", "Ratio of medians"),
        [
            (name, f"{median(ms):.1f}", f"{fmean(ms):.1f}", f"{median(ms) / base:.1f}")
            for name, ms in times.items()
        ],
    )
    recalls = (
        recall(*(client.search(**one, mode="sketch", exact=exact).hits for exact in (False, True)))
        for one in strokes[:: TIMED_STEP**2]
    )
    print(f"Recall@10 of `sketch` mode against `exact`: {fmean(recalls):.2f}\n", flush=True)


def run(settings: Namespace) -> None:
    """Print the accuracy on the held-out classes, the doodles that are found, and the speed."""
    parts, data, lucide = chosen_among(settings.sets, list(PARTS)), settings.data, settings.cache / "lucide"
    write_icons(lucide, list(markups_of(settings.icons, "lucide").items()))
    for part, rows in (("drawings", _drawing_rows), ("styles", _style_rows)):
        if part in parts:
            print_table(("Held out: first / in ten, %", "Queries", "Default", "`sketch`"), rows(data))
    if "doodles" in parts:
        families = {"Font Awesome": data / "styles" / "solid", "Lucide": lucide}
        print_table((f"In ten, of {TRIES} tries", *DOODLES), map(_doodle_row, families, families.values()))
    if "speed" in parts:
        with _indexed(lucide) as client:
            print_speed(client, data)
    if "speed-large" in parts:
        with LocalClient(settings.large_store or build_store(settings, settings.outlines)) as client:
            print_speed(client, data)
