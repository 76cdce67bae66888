"""A large collection of real outlines, built by the real indexer, and queries that are not in it."""

import io
import json
import random
from argparse import Namespace
from pathlib import Path

import numpy as np
from PIL import Image

from benchmarks.harness import labelled_files, shapeseek
from shapeseek.errors import ShapeseekError
from shapeseek.images.figure import figure_of_image
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.descriptors.description import EXTRACTOR_VERSION
from shapeseek.shapes.geometry.curves import resample
from shapeseek.store.tables.schema import FORMAT_VERSION

SEED = 1
# About the true mean.
OUTLINES_AN_ICON = 4.8
DRAWS = 10_000
CUT_SHARE = 0.15
POLYGON_POINTS = 256


def shuffled_icons(package: Path) -> list[tuple[str, str]]:
    """The name and markup of every icon of every set."""
    icons = []
    for path in sorted((package / "json").glob("*.json")):
        collection = json.loads(path.read_bytes())
        for name, icon in collection["icons"].items():
            sides = {"left": 0, "top": 0, "width": 16, "height": 16}
            box = " ".join(str(icon.get(side, collection.get(side, usual))) for side, usual in sides.items())
            spaces = 'xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"'
            icons.append((f"{path.stem}/{name}", f'<svg {spaces} viewBox="{box}">{icon["body"]}</svg>'))
    random.Random(SEED).shuffle(icons)
    return icons


def write_icons(folder: Path, icons: list[tuple[str, str]]) -> None:
    for name, markup in icons:
        path = folder / f"{name}.svg"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(markup)


def build_store(settings: Namespace, outlines: int) -> Path:
    """MPEG-7 and the first icons, until the store has enough outlines. A later run reuses it.

    Each icon's metadata is a `draw` from 0 up to DRAWS, for filters.
    """
    home = settings.cache / f"{outlines}-format-{FORMAT_VERSION}-extractor-{EXTRACTOR_VERSION}"
    store, folder = home / "store", home / "icons"
    icons, written = [], sum(1 for _ in folder.glob("*/*.svg"))
    shapeseek("index", settings.data / "mpeg7", *[folder] * bool(written), "--store", store)
    while (missing := outlines - shapeseek("status", "--store", store)[0]["outlines"]) > 0:
        icons = icons or shuffled_icons(settings.icons)
        write_icons(folder, more := icons[written : written + int(missing / OUTLINES_AN_ICON) + 20])
        written += len(more)
        rows = (f"{name}.svg,{number % DRAWS}\n" for number, (name, _) in enumerate(icons[:written]))
        folder.with_suffix(".csv").write_text("file,draw\n" + "".join(rows))
        shapeseek("index", folder, "--store", store)
    return store


def query_families(settings: Namespace) -> dict[str, list[Points]]:
    """Polygons for three kinds of query, traced from pictures as the server would trace them."""
    chance = random.Random(SEED)
    silhouettes = labelled_files(settings.data / "mpeg7")
    unseen = []
    for _, markup in reversed(shuffled_icons(settings.icons)):
        try:
            unseen.append(main_outline(markup.encode()))
        except ShapeseekError:
            continue
        if len(unseen) == settings.queries:
            break
    rotated = [
        main_outline(_turned(path, chance.uniform(0, 360)))
        for path in chance.sample(silhouettes, settings.queries)
    ]
    cut = [cut_outline(path, chance) for path in chance.sample(silhouettes, settings.queries)]
    return {"Unseen icons": unseen, "Rotated MPEG-7": rotated, "MPEG-7, 15% cut away": cut}


def cut_outline(path: Path, chance: random.Random) -> Points:
    points = np.roll(main_outline(path.read_bytes()), chance.randrange(POLYGON_POINTS), axis=0)
    return points[round(CUT_SHARE * POLYGON_POINTS) :]


def main_outline(image: bytes) -> Points:
    return resample(figure_of_image(image).boundaries[0].points, POLYGON_POINTS, 0.0)


def _turned(path: Path, degrees: float) -> bytes:
    buffer = io.BytesIO()
    Image.open(path).convert("L").rotate(degrees, Image.Resampling.BILINEAR, expand=True).save(buffer, "PNG")
    return buffer.getvalue()
