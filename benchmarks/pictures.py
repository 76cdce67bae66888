"""The default search and the other modes on a large collection of icons: time over `object`, and recall."""

import io
import json
import random
import time
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean, median
from typing import Any

import numpy as np
import psutil

from benchmarks.harness import print_table, shapeseek
from benchmarks.icons import POLYGON_POINTS, SEED, main_outline, shuffled_icons, write_icons
from benchmarks.logos import rendered
from shapeseek.client import Client, Hit
from shapeseek.client.recall import recall_by_score
from shapeseek.errors import ShapeseekError
from shapeseek.shapes.descriptors.description import EXTRACTOR_VERSION
from shapeseek.store.tables.schema import FORMAT_VERSION
from tests.processes import running

ICONS_A_MILLION = 210_000
LOGO_SETS = ("simple-icons", "devicon", "logos")
# The collection has no logos, so that those have no near match. Nor has it the sets that are slowest to draw.
LEFT_OUT_CATEGORIES = ("Logos", "Programming")
LEFT_OUT = (
    *LOGO_SETS,
    *("fa-brands", "fa6-brands", "fa7-brands", "brandico", "bxl", "cib", "cbi", "cryptocurrency"),
    *("entypo-social", "thesvg", "token", "selfhst", "skill-icons", "streamline-logos", "vscode-icons"),
    *("file-icons", "arcticons", "material-icon-theme", "catppuccin", "nonicons", "unjs", "gcp", "k8s"),
    *("academicons", "withicons-", "fluent-emoji/"),
)
PIECE_POINTS = round(0.4 * POLYGON_POINTS)
# Each search's options, and the form of its query.
SEARCHES: dict[str, tuple[dict[str, Any], str]] = {
    "object": ({"ranking": "median"}, "polygon"),
    "default": ({}, "picture"),
    "figure": ({"mode": "figure", "ranking": "median"}, "picture"),
    "sketch": ({"mode": "sketch"}, "picture"),
    "elastic": ({"ranking": "elastic"}, "polygon"),
    "context": ({"ranking": "context"}, "polygon"),
    "part": ({"mode": "part"}, "piece"),
}

Query = dict[str, dict[str, Any]]


def _store(settings: Namespace, icons: list[tuple[str, str]]) -> Path:
    """Index the icons, unless an earlier run has."""
    home = settings.cache / f"{len(icons)}-icons-format-{FORMAT_VERSION}-extractor-{EXTRACTOR_VERSION}"
    if not (home / "built").exists():
        write_icons(home / "icons", icons)
        shapeseek("index", home / "icons", "--store", home / "store")
        (home / "built").touch()
    return home / "store"


def _queries(icons: list[tuple[str, str]], count: int) -> list[Query]:
    """Each icon as a picture, as its main outline, and as a piece of that."""
    queries, chance = [], random.Random(SEED)
    for _, markup in icons:
        rendered(markup).save(picture := io.BytesIO(), "PNG")
        try:
            outline = main_outline(picture.getvalue())
        except ShapeseekError:
            continue
        piece = np.roll(outline, chance.randrange(POLYGON_POINTS), axis=0)[:PIECE_POINTS]
        forms = {"picture": {"image": picture.getvalue()}, "polygon": {"polygon": outline}}
        queries.append(forms | {"piece": {"polygon": piece}})
        if len(queries) == count:
            break
    return queries


@contextmanager
def _served(store: Path) -> Iterator[tuple[Client, psutil.Process]]:
    with (
        running("serve", "--store", store, "--port", 0) as server,
        Client(server.address, timeout=3_600) as client,
    ):
        yield client, psutil.Process(server.process.pid)


def _searched(
    client: Client, server: psutil.Process, name: str, queries: list[Query], **more: Any
) -> tuple[list[list[Hit]], float, float]:
    """Return the hits, a call's median milliseconds, and the mean CPU milliseconds of both its ends."""

    def cpu() -> float:
        return time.process_time() + sum(server.cpu_times()[:2])

    (options, form), hits, times, before = SEARCHES[name], [], [], cpu()
    for query in queries:
        started = time.perf_counter()
        hits.append(client.search(**query[form], **options, **more).hits)
        times.append(1000 * (time.perf_counter() - started))
    return hits, median(times), 1000 * (cpu() - before) / len(queries)


def _measure(store: Path, families: dict[str, list[Query]], settings: Namespace) -> None:
    rows, everything = [], [query for queries in families.values() for query in queries]
    with _served(store) as served:
        print(f"{served[0].status().collections[0].outlines:,} outlines\n")
        _searched(*served, "object", everything)  # The segments are read once.
        for name in settings.methods or SEARCHES:
            for family, queries in families.items():
                plain = _searched(*served, "object", everything)[2]
                found, wall, cpu = _searched(*served, name, queries)
                row = [name, family, f"{wall:.1f}", f"{cpu:.1f}", f"{cpu / plain:.1f}"]
                if name not in ("object", "context") and (judged := queries[: settings.exact_queries]):
                    truths, _, exact = _searched(*served, name, judged, exact=True)
                    pairs = list(zip(found, truths, strict=False))
                    shares = (fmean(recall_by_score(a[:k], b[:k]) for a, b in pairs) for k in (10, 1))
                    row += [f"{exact:,.0f}", *(f"{share:.3f}" for share in shares)]
                rows.append(row + [""] * (8 - len(row)))
    times = "Median ms", "CPU ms", "Over `object`", "Exact, CPU ms"
    print_table(("Search", "Queries", *times, "Recall@10", "First hit"), rows)


def run(settings: Namespace) -> None:
    sets = json.loads((settings.icons / "collections.json").read_bytes())
    icons = shuffled_icons(settings.icons)
    plain = [
        (name, markup)
        for name, markup in icons
        if not name.startswith(LEFT_OUT)
        if sets.get(name.partition("/")[0], {}).get("category") not in LEFT_OUT_CATEGORIES
    ]
    # The prefilter's constants were chosen with the first of the logos, and the last of the other icons.
    logos = [icon for icon in reversed(icons) if icon[0].partition("/")[0] in LOGO_SETS]
    count = round(ICONS_A_MILLION * settings.outlines / 1e6)
    families = {"Unseen icons": plain[max(count, ICONS_A_MILLION) :], "Logos": logos}
    queries = {name: _queries(some, settings.queries) for name, some in families.items()}
    _measure(_store(settings, plain[:count]), queries, settings)
