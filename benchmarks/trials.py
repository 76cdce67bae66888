"""The retrieval protocols. Each has a gallery, queries, and a score of their ranked answers."""

import random
from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks.harness import labelled_files
from benchmarks.logos import write_logos

DEPTH = 40
SEED = 1


class Trial(NamedTuple):
    name: str
    folder: Path
    gallery: list[Path]
    queries: list[Path]
    credit: Callable[[Path, list[Path]], float]
    """For one query and its first DEPTH answers. The score is the mean."""

    def score(self, queries: list[Path], answers: list[list[Path]]) -> str:
        mean = sum(map(self.credit, queries, answers)) / len(queries)
        return f"{mean:.0f}" if self.name.startswith("Kimia") else f"{mean:.1f}"


def _same_class(query: Path, found: list[Path]) -> int:
    return sum(one.parent.name == query.parent.name for one in found)


def _others(query: Path, found: list[Path]) -> list[Path]:
    return [one for one in found if one != query]


def _turned(files: list[Path], folder: Path) -> list[Path]:
    chance, turned = random.Random(SEED), []
    for file in files:
        degrees, path = chance.uniform(0, 360), folder / file.parent.name / f"{file.stem}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.open(file).convert("L").rotate(degrees, Image.Resampling.BILINEAR, expand=True).save(path)
        turned.append(path)
    return turned


def trials(settings: Namespace) -> list[Trial]:
    def own(name: str, folder: str, credit: Callable[[Path, list[Path]], float]) -> Trial:
        files = labelled_files(settings.data / folder)
        return Trial(name, settings.data / folder, files, files, credit)

    def first_is_right(query: Path, found: list[Path]) -> float:
        return 100 * any(one.stem == query.stem for one in found[:1])

    bullseye = own("Bullseye", "mpeg7", lambda query, found: 100 * _same_class(query, found) / 20)
    logos = write_logos(settings.icons, settings.cache)
    return [
        bullseye,
        bullseye._replace(name="Turned", queries=_turned(bullseye.queries, settings.cache / "mpeg7-turned")),
        own("Kimia", "kimia99", lambda query, found: 99 * _same_class(query, _others(query, found)[:10])),
        own("Leaves", "leaves", lambda query, found: 100 * _same_class(query, _others(query, found)[:1])),
        Trial("Logos", logos.gallery[0].parent, logos.gallery, logos.upright, first_is_right),
        Trial("Logos, turned", logos.gallery[0].parent, logos.gallery, logos.turned, first_is_right),
        own("Rotation", "mpeg7-rotation", lambda query, found: 100 * _same_class(query, found[:6]) / 6),
        own("Scale", "mpeg7-scale", lambda query, found: 100 * _same_class(query, found[:6]) / 6),
    ]
