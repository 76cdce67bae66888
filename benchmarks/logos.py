"""The logo benchmark's pictures: one icon set as the gallery, and the same logos by other designers."""

import io
import json
import random
from pathlib import Path
from typing import NamedTuple

import resvg_py
from PIL import Image

GALLERY_SET = "simple-icons"
QUERY_SET = "fa6-brands"
WIDTH = 256
SEED = 1


class Logos(NamedTuple):
    """A query's right answer is the gallery file of the same name."""

    gallery: list[Path]
    upright: list[Path]
    rotated: list[Path]


def write_logos(package: Path, cache: Path) -> Logos:
    """Draw the logos of the `@iconify/json` package dark on white. A later run reuses the files."""
    gallery = markups_of(package, GALLERY_SET)
    redrawn = {name.replace("-", ""): markup for name, markup in markups_of(package, QUERY_SET).items()}
    queries = {name: markup for name, markup in redrawn.items() if name in gallery}
    chance, home = random.Random(SEED), cache / "logos"
    return Logos(
        [_drawn(markup, home / "gallery" / f"{name}.png") for name, markup in gallery.items()],
        [_drawn(markup, home / "upright" / f"{name}.png") for name, markup in queries.items()],
        [
            _drawn(markup, home / "rotated" / f"{name}.png", chance.uniform(0, 360))
            for name, markup in queries.items()
        ],
    )


def rendered(markup: str) -> Image.Image:
    """Draw an SVG on white, WIDTH pixels wide."""
    drawn = resvg_py.svg_to_bytes(svg_string=markup, width=WIDTH, background="white")
    return Image.open(io.BytesIO(bytes(drawn)))


def markups_of(package: Path, name: str) -> dict[str, str]:
    """Return the SVG of each icon of a set, by name."""
    collection = json.loads((package / "json" / f"{name}.json").read_bytes())
    markups = {}
    for icon_name, icon in collection["icons"].items():
        width, height = (icon.get(side, collection.get(side, 16)) for side in ("width", "height"))
        frame = f'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}"'
        markups[icon_name] = f"<svg {frame}>{icon['body']}</svg>"
    return markups


def _drawn(markup: str, path: Path, degrees: float = 0) -> Path:
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        grey = rendered(markup).convert("L")
        grey.rotate(degrees, Image.Resampling.BILINEAR, expand=True, fillcolor=255).save(path)
    return path
