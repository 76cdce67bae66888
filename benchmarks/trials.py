"""The retrieval protocols. Each has a gallery, queries, and a score of their ranked answers."""

import hashlib
import math
import random
from argparse import Namespace
from collections.abc import Callable, Mapping
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from benchmarks.harness import labelled_files
from benchmarks.logos import write_logos

SEED = 1
# Angles from zero up would be too easy: `elastic` then finds 98% of a class, and here 84%.
SHEAR_DEGREES = (25, 30)
SHEARED_COPIES = 6
# The sets of `marks` whose queries are not the mark alone. The peers, which take a whole picture, skip them.
SCENES = ("lockup", "badge", "page", "photo", "angle", "flickr", "none")

_class: Callable[[Path], str] = attrgetter("parent.name")
_stem: Callable[[Path], str] = attrgetter("stem")


def is_held_out(label: str) -> bool:
    """Tell whether a label is in the half that had no part in choosing any constant."""
    return bool(hashlib.md5(label.encode()).digest()[0] & 1)


class Hit(NamedTuple):
    """A file of the gallery, with its score if the method gives one."""

    file: Path
    score: float = 0


Answers = Mapping[Path, list[Hit]]
"""Each query's hits, best first."""


class Trial(NamedTuple):
    """A gallery and its queries. A hit is right if it has its query's label."""

    name: str
    folder: Path
    """Holds the gallery."""
    gallery: list[Path]
    queries: list[Path]
    query_label: Callable[[Path], str] = _stem
    hit_label: Callable[[Path], str] = _stem
    counted: int = 1
    """Right hits count among this many of the first."""
    points: float = 100
    """What each of them earns. The score is the mean over the queries."""
    leave_one_out: bool = False
    background: str = "white"

    @property
    def depth(self) -> int:
        """Return how many hits a query needs."""
        return self.counted + self.leave_one_out

    @property
    def is_of_marks(self) -> bool:
        """Tell whether the gallery is the register of marks."""
        return self.folder.name == "register"

    @property
    def held_out(self) -> list[Path]:
        """Return the queries whose labels had no part in choosing the verification's constants."""
        return [one for one in self.queries if is_held_out(self.query_label(one))]

    def sample(self, size: int) -> list[Path]:
        """Draw held-out queries with a fixed seed, so that a larger sample contains a smaller one."""
        random.Random(SEED).shuffle(queries := self.held_out)
        return queries[:size]

    def is_right(self, query: Path, hit: Hit) -> bool:
        """Tell whether the hit has the query's label."""
        return self.hit_label(hit.file) == self.query_label(query)

    def score(self, queries: list[Path], answers: Answers) -> str:
        """Format the mean score of those of the queries that the method was given."""
        if not (queries := [query for query in queries if query in answers]):
            return ""
        right = 0
        for query in queries:
            hits = [hit for hit in answers[query] if not (self.leave_one_out and hit.file == query)]
            right += sum(self.is_right(query, hit) for hit in hits[: self.counted])
        return f"{self.points * right / len(queries):.{0 if self.name == 'kimia' else 1}f}"


def trials(settings: Namespace) -> list[Trial]:
    """Return every trial. The pictures that they generate are kept in the cache."""

    def by_class(name: str, folder: Path, counted: int, points: float) -> Trial:
        files = labelled_files(folder)
        return Trial(name, folder, files, files, _class, _class, counted, points, background="black")

    def marks(name: str) -> Trial:
        queries = sorted((data / "marks" / name).rglob("*.[jps][pnv]g"))
        return Trial(name, register[0].parent, register, queries, _class if name == "flickr" else _stem)

    data, logos = settings.data, write_logos(settings.icons, settings.cache)
    register = sorted((data / "marks" / "register").iterdir())
    bullseye = by_class("bullseye", data / "mpeg7", 40, 100 / 20)
    rotated = _rotated(bullseye.queries, settings.cache / "mpeg7-rotated")
    _write_sheared(bullseye.gallery, sheared := settings.cache / "mpeg7-sheared")
    return [
        bullseye,
        bullseye._replace(name="bullseye-rotated", queries=rotated),
        by_class("kimia", data / "kimia99", 10, 99)._replace(leave_one_out=True, background="white"),
        by_class("leaves", data / "leaves", 1, 100)._replace(leave_one_out=True),
        by_class("sheared", sheared, 6, 100 / 6),
        by_class("rotation", data / "mpeg7-rotation", 6, 100 / 6),
        by_class("scale", data / "mpeg7-scale", 6, 100 / 6),
        Trial("logos", logos.gallery[0].parent, logos.gallery, logos.upright),
        Trial("logos-rotated", logos.gallery[0].parent, logos.gallery, logos.rotated),
        *map(marks, ("emblem", "stretched", "favicon", *SCENES)),
    ]


def _rotated(files: list[Path], folder: Path) -> list[Path]:
    chance, rotated = random.Random(SEED), []
    for file in files:
        degrees, path = chance.uniform(0, 360), folder / file.parent.name / f"{file.stem}.png"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.open(file).convert("L").rotate(degrees, Image.Resampling.BILINEAR, expand=True).save(path)
        rotated.append(path)
    return rotated


def _write_sheared(files: list[Path], folder: Path) -> None:
    """Shear each class's first member along both axes at once, each by its own angle and sign."""
    chance = random.Random(SEED)
    for file in (one for one in files if one.stem.endswith("-1")):
        for copy in range(SHEARED_COPIES):
            x, y = (
                math.tan(math.radians(chance.choice((-1, 1)) * chance.uniform(*SHEAR_DEGREES))) for _ in "xy"
            )
            if not (path := folder / file.parent.name / f"{copy}.png").exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                _transformed(Image.open(file).convert("L"), np.array([[1, x], [y, 1]])).save(path)


def _transformed(picture: Image.Image, matrix: np.ndarray) -> Image.Image:
    size, inverse = np.ceil(np.abs(matrix) @ picture.size).astype(int), np.linalg.inv(matrix)
    offset = (picture.size - inverse @ size) / 2
    coefficients = np.column_stack([inverse, offset]).ravel().tolist()
    return picture.transform(size.tolist(), Image.Transform.AFFINE, coefficients, Image.Resampling.BILINEAR)
