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
from shapeseek.shapes.curves import resample
from shapeseek.shapes.description import EXTRACTOR_VERSION

SEED = 1
# A little above the true mean, so that the collection grows to its size from below.
OUTLINES_AN_ICON = 5.2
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


def build_store(settings: Namespace, icons: list[tuple[str, str]]) -> Path:
    """MPEG-7 and the first icons, until the store has enough outlines. A later run reuses it."""
    home = settings.cache / f"{settings.outlines}-extractor-{EXTRACTOR_VERSION}"
    store, folder = home / "store", home / "icons"
    folder.mkdir(parents=True, exist_ok=True)
    written = sum(1 for _ in folder.glob("*/*.svg"))
    while True:
        shapeseek("index", settings.data / "mpeg7", folder, "--store", store)
        missing = settings.outlines - shapeseek("status", "--store", store)[0]["outlines"]
        if missing <= 0:
            return store
        for name, markup in icons[written : written + int(missing / OUTLINES_AN_ICON) + 20]:
            path = folder / f"{name}.svg"
            path.parent.mkdir(exist_ok=True)
            path.write_text(markup)
            written += 1


def query_families(settings: Namespace, icons: list[tuple[str, str]]) -> dict[str, list[Points]]:
    """Polygons for three kinds of query, traced from pictures as the server would trace them."""
    chance = random.Random(SEED)
    silhouettes = labelled_files(settings.data / "mpeg7")
    unseen = []
    for _, markup in reversed(icons):
        try:
            unseen.append(_main_outline(markup.encode()))
        except ShapeseekError:
            continue
        if len(unseen) == settings.queries:
            break
    rotated = [
        _main_outline(_turned(path, chance.uniform(0, 360)))
        for path in chance.sample(silhouettes, settings.queries)
    ]
    cut = [
        np.roll(_main_outline(path.read_bytes()), chance.randrange(POLYGON_POINTS), axis=0)[
            round(CUT_SHARE * POLYGON_POINTS) :
        ]
        for path in chance.sample(silhouettes, settings.queries)
    ]
    return {"Unseen icons": unseen, "Rotated MPEG-7": rotated, "MPEG-7, 15% cut away": cut}


def _main_outline(image: bytes) -> Points:
    return resample(figure_of_image(image).boundaries[0].points, POLYGON_POINTS, 0.0)


def _turned(path: Path, degrees: float) -> bytes:
    buffer = io.BytesIO()
    Image.open(path).convert("L").rotate(degrees, Image.Resampling.BILINEAR, expand=True).save(buffer, "PNG")
    return buffer.getvalue()
