"""Marks inside pages, photographs and lock-ups, in both directions, through gRPC and beside SIFT."""

import math
import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchmarks import indexing
from benchmarks.harness import print_table, server, shapeseek
from benchmarks.sift import Sift
from benchmarks.trials import SCENES, Answers, Hit, Trial, trials
from shapeseek.client import Client, InvalidInputError
from shapeseek.images.figure import figure_of_image

FOUND = 0.85
INDEXED_FILES = 500
MADE = ("page", "photo", "angle")

Method = Callable[[Path], list[Hit]]


def _search(client: Client, home: Path, query: Path) -> list[Hit]:
    with suppress(InvalidInputError):
        return [Hit(home / hit.id, hit.score) for hit in client.search(image=query).hits]
    return []


def _timed(methods: dict[str, Method], queries: list[Path]) -> dict[str, tuple[Answers, list[float]]]:
    """Give each query to every method in turn, so that all meet the same load."""
    answers: dict[str, dict[Path, list[Hit]]] = {name: {} for name in methods}
    seconds = {name: list[float]() for name in methods}
    for query in queries:
        for name, method in methods.items():
            started = time.perf_counter()
            answers[name][query] = method(query)
            seconds[name].append(time.perf_counter() - started)
    return {name: (answers[name], seconds[name]) for name in methods}


def _both(trial: Trial, measure: Callable[[Path], bool]) -> str:
    return "{:.1f} ({:.1f})".format(
        *(100 * mean(map(measure, some)) for some in (trial.held_out, trial.queries))
    )


def _print_accuracy(title: str, chosen: list[Trial], method: Method) -> None:
    rows = []
    for trial in chosen:
        answers = {query: method(query) for query in trial.queries}
        first = {
            query: any(trial.is_right(query, hit) for hit in hits[:1]) for query, hits in answers.items()
        }
        found = {
            query: [trial.is_right(query, hit) for hit in hits if hit.score >= FOUND]
            for query, hits in answers.items()
        }
        right = {query: any(flags) for query, flags in found.items()}
        wrong = {query: flags[:1] == [False] for query, flags in found.items()}
        rows.append((trial.name, *(_both(trial, one.__getitem__) for one in (first, right, wrong))))
    print_table((f"{title}, %: held out (all)", "First", f"At {FOUND}", f"Wrong first at {FOUND}"), rows)


def _print_comparison(chosen: list[Trial], methods: dict[str, Method], sample: int) -> None:
    rows = []
    for trial in chosen:
        results = _timed(methods, queries := trial.sample(sample))
        ours = results["Default"][1]
        cells = (
            f"{trial.score(queries, answers)}%, {1000 * median(seconds):.0f} ms, "
            f"{median(seconds) / median(ours):.1f}x ({mean(seconds) / mean(ours):.1f}x)"
            for answers, seconds in results.values()
        )
        rows.append((trial.name, *cells))
    print_table((f"First, median time, its ratio (of means): up to {sample} held out", *methods), rows)


def _reversed(trial: Trial, queries: Path) -> Trial:
    """A logo may be in scenes of several kinds. Each kind is judged with the logo's other scenes left out."""
    return trial._replace(queries=[next(queries.glob(f"{one.stem}.*")) for one in trial.queries])


def _search_reversed(method: Method, kind: str, query: Path) -> list[Hit]:
    return [hit for hit in method(query) if hit.file.stem != query.stem or hit.file.parent.name == kind]


def _indexed(home: Path, marks: Path, *names: str) -> Path:
    shapeseek("index", *(marks / name for name in names), "--store", store := home / names[0])
    return store


def _forward(settings: Namespace, home: Path, known: dict[str, Trial]) -> None:
    marks = settings.data / "marks"
    with server(_indexed(home, marks, "register")) as client:
        chosen = [known[name] for name in settings.sets or SCENES]
        _print_accuracy("A scene finds its logo", chosen, partial(_search, client, marks))


def _speed(settings: Namespace, home: Path, known: dict[str, Trial]) -> None:
    marks, sift = settings.data / "marks", Sift(known["page"].gallery)
    stores = {"Default": _indexed(home, marks, "register")}
    if settings.large_store:
        shapeseek("index", marks / "register", "--store", settings.large_store)
        stores["In the large store"] = settings.large_store
    with ExitStack() as stack:
        methods: dict[str, Method] = {
            name: partial(_search, stack.enter_context(server(store)), marks)
            for name, store in stores.items()
        }
        methods["SIFT"] = lambda query: list(map(Hit, sift.search(query)))
        for method in methods.values():
            method(known["none"].queries[0])  # The first search maps the segments.
        _print_comparison([known[name] for name in settings.sets or SCENES], methods, settings.sample)


def _reverse(settings: Namespace, home: Path, known: dict[str, Trial]) -> None:
    marks = settings.data / "marks"
    for kinds, queries in ((MADE, "register"), (("lockup",), "emblem")):
        with server(_indexed(home, marks, *kinds)) as client:
            for kind in kinds:
                method = partial(_search_reversed, partial(_search, client, marks), kind)
                _print_accuracy(f"The {queries} finds it", [_reversed(known[kind], marks / queries)], method)


def _indexing(settings: Namespace, home: Path, known: dict[str, Trial]) -> None:
    indexing.prepare(settings)
    rows = []
    for name, files in (
        ("corel", sorted((settings.data / "corel").rglob("*.jpg"))),
        *((name, known[name].queries) for name in ("flickr", "photo", "page")),
    ):
        # Start-up would outweigh a small set, so each file is indexed under several names.
        (folder := home / f"copies of {name}").mkdir()
        for number, file in zip(range(INDEXED_FILES), cycle(files)):
            (folder / f"{number}{file.suffix}").write_bytes(file.read_bytes())
        cpu = indexing.index_seconds(folder)[0] / INDEXED_FILES
        peer = indexing.peer_seconds(settings, files, home) if settings.peer_python else math.nan
        scenes = [
            one
            for file in files[:50]
            for one in figure_of_image(file.read_bytes()).describe().scenes.values()
        ]
        sizes = (
            f"{mean(len(getattr(one, part)) for one in scenes) / 1000:.0f}"
            for part in ("picture", "features")
        )
        rows.append((name, f"{1000 * cpu:.1f}", f"{1000 * peer:.0f}", f"{peer / cpu:.1f}x", *sizes))
    print_table(
        ("Set", "CPU ms an image", "DINOv2-small", "Ratio", "A scene's JPEG, KB", "Its features"), rows
    )


def run(settings: Namespace) -> None:
    """Print the accuracy in each direction, the speed of searching, and the cost of indexing."""
    known = {trial.name: trial for trial in trials(settings)}
    parts = {"forward": _forward, "reverse": _reverse, "speed": _speed, "indexing": _indexing}
    with TemporaryDirectory() as home:
        for name in [settings.part] if settings.part else parts:
            parts[name](settings, Path(home), known)
