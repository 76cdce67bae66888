"""Marks inside pages, photographs and lock-ups, in both directions, through gRPC and beside SIFT."""

import time
from argparse import Namespace
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from statistics import mean
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table, server, shapeseek
from benchmarks.sift import Sift
from benchmarks.trials import SCENES, Answers, Hit, Trial, trials
from shapeseek.client import Client, InvalidInputError

FOUND = 0.85
MADE = ("page", "photo", "angle")

Method = Callable[[Path], list[Hit]]


def _search(client: Client, home: Path, query: Path) -> list[Hit]:
    with suppress(InvalidInputError):
        return [Hit(home / hit.id, hit.score) for hit in client.search(image=query).hits]
    return []


def _timed(methods: dict[str, Method], queries: list[Path]) -> dict[str, tuple[Answers, float]]:
    """Give each query to every method in turn, so that all meet the same load. Times are mean seconds."""
    answers: dict[str, dict[Path, list[Hit]]] = {name: {} for name in methods}
    seconds = dict.fromkeys(methods, 0.0)
    for query in queries:
        for name, method in methods.items():
            started = time.perf_counter()
            answers[name][query] = method(query)
            seconds[name] += (time.perf_counter() - started) / len(queries)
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
            f"{trial.score(queries, answers)}%, {1000 * seconds:.0f} ms, {seconds / ours:.1f}x"
            for answers, seconds in results.values()
        )
        rows.append((trial.name, *cells))
    print_table((f"First, mean time and its ratio, on up to {sample} held out", *methods), rows)


def _reversed(trial: Trial, queries: Path) -> Trial:
    """A logo may be in scenes of several kinds. Each kind is judged with the logo's other scenes left out."""
    return trial._replace(queries=[next(queries.glob(f"{one.stem}.*")) for one in trial.queries])


def _search_reversed(method: Method, kind: str, query: Path) -> list[Hit]:
    return [hit for hit in method(query) if hit.file.stem != query.stem or hit.file.parent.name == kind]


def run(settings: Namespace) -> None:
    """Print the accuracy in each direction, and then the speed."""
    marks, known = settings.data / "marks", {trial.name: trial for trial in trials(settings)}
    chosen = [known[name] for name in settings.sets or SCENES]
    with TemporaryDirectory() as home:

        def served(*names: str) -> Path:
            shapeseek("index", *(marks / name for name in names), "--store", store := Path(home, names[0]))
            return store

        register = served("register")
        with server(register) as client:
            default = partial(_search, client, marks)
            if not settings.sample_only:
                _print_accuracy("A scene finds its logo", chosen, default)
            sift = Sift(known["page"].gallery)
            methods: dict[str, Method] = {
                "Default": default,
                "SIFT": lambda query: list(map(Hit, sift.search(query))),
            }
            timed = [trial for trial in chosen if trial.name != "badge"]
            if settings.large_store:
                shapeseek("index", marks / "register", "--store", settings.large_store)
                with server(settings.large_store) as large:
                    _print_comparison(
                        timed,
                        methods | {"In the large store": partial(_search, large, marks)},
                        settings.sample,
                    )
            else:
                _print_comparison(timed, methods, settings.sample)
        if settings.sample_only:
            return
        for kinds, queries in ((MADE, "register"), (("lockup",), "emblem")):
            with server(served(*kinds)) as client:
                for kind in kinds:
                    method = partial(_search_reversed, partial(_search, client, marks), kind)
                    _print_accuracy(
                        f"The {queries} finds it", [_reversed(known[kind], marks / queries)], method
                    )
