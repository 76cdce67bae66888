"""Retrieval accuracy of each ranking, through `shapeseek index` and `shapeseek search`, beside the peers'."""

import os
import sys
import time
from argparse import Namespace
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.embeddings import EIGHT_ROTATIONS, dinov2_order
from benchmarks.false_matches import print_false_matches
from benchmarks.harness import print_table, shapeseek
from benchmarks.peers import PEERS, shape_context
from benchmarks.trials import SCENES, Answers, Hit, Trial, trials

SEARCHES = {
    "default": (),
    "median": ("--ranking", "median"),
    "object": ("--mode", "object"),
    "euclidean": ("--ranking", "euclidean"),
    "elastic": ("--ranking", "elastic"),
    "context": ("--ranking", "context"),
}
# Each has its query's rotations, and says whether diffusion follows.
DINOV2 = {
    "dinov2": ((0,), False),
    "dinov2-diffusion": ((0,), True),
    "dinov2-rotations": (EIGHT_ROTATIONS, False),
    "dinov2-both": (EIGHT_ROTATIONS, True),
}
# They cost eight embeddings a query, so they get only the sample.
SAMPLED = ("dinov2-rotations", "dinov2-both")
METHODS = (*SEARCHES, *DINOV2, *PEERS, "shape-context")
DEFAULT_HITS = 10
# A pair takes tens of milliseconds, so it gets every third query of the smallest set.
SHAPE_CONTEXT_STEP = 3


def _applies(settings: Namespace, method: str, trial: Trial) -> bool:
    if method in ("default", "median"):
        return True
    if trial.name in SCENES or (method not in (*SEARCHES, *PEERS) and not settings.peer_python):
        return False
    if method == "context":  # It is for finding a class, and takes a fifth of a second a query.
        return trial.name in ("bullseye", "bullseye-rotated", "kimia", "leaves", "sheared")
    if method == "shape-context":
        return trial.name == "kimia"
    return not (method in PEERS and trial.is_of_marks)


def _searched(trial: Trial, store: Path, options: tuple[str, ...]) -> Answers:
    """Share the queries among one command for each core."""
    if not store.exists():
        shapeseek("index", trial.folder, "--store", store)
    given = (*options, "--store", store, *(("-k", trial.depth) if trial.depth > DEFAULT_HITS else ()))
    count = min(os.cpu_count() or 1, len(trial.queries))
    with ThreadPoolExecutor(count) as threads:
        shares = threads.map(lambda at: shapeseek("search", *trial.queries[at::count], *given), range(count))
    return {
        Path(result["query"]): [
            Hit(trial.folder.parent / hit["id"], hit["score"]) for hit in result.get("hits", [])
        ]
        for share in shares
        for result in share
    }


def _peer_answers(settings: Namespace, method: str, trial: Trial) -> Answers:
    queries = trial.queries
    if method in DINOV2:
        queries = trial.sample(settings.sample) if method in SAMPLED else queries
        order = dinov2_order(settings, trial, queries, *DINOV2[method])
    elif method in PEERS:
        order = np.argsort(PEERS[method](queries, trial.gallery), kind="stable")
    else:
        queries = queries[::SHAPE_CONTEXT_STEP]
        order = np.argsort(shape_context(settings, queries, trial.gallery)[0], kind="stable")
    return {
        query: [Hit(trial.gallery[at]) for at in row[: trial.depth]]
        for query, row in zip(queries, order, strict=True)
    }


def chosen_among(given: list[str] | None, names: list[str]) -> list[str]:
    if unknown := set(given or ()) - set(names):
        raise SystemExit(f"There is no {min(unknown)}. Choose from: {', '.join(names)}.")
    return given or names


def _print_scores(
    title: str, chosen: list[Trial], answers: dict[str, dict[str, Answers]], cell: Callable[..., str]
) -> None:
    rows = [
        (method, *(cell(trial, found[trial.name]) if trial.name in found else "" for trial in chosen))
        for method, found in answers.items()
    ]
    if rows := [row for row in rows if any(row[1:])]:
        print_table((title, *(trial.name for trial in chosen)), rows)


def run(settings: Namespace) -> None:
    """Print each method's scores on the held-out queries, on all of them, and on the sample."""
    known = {trial.name: trial for trial in trials(settings)}
    chosen = [known[name] for name in chosen_among(settings.sets, list(known))]
    if settings.sample_only:
        chosen = [trial._replace(queries=trial.sample(settings.sample)) for trial in chosen]
    answers: dict[str, dict[str, Answers]] = {
        name: {} for name in chosen_among(settings.methods, list(METHODS))
    }
    with TemporaryDirectory() as home:
        for method, found in answers.items():
            for trial in (one for one in chosen if _applies(settings, method, one)):
                started = time.perf_counter()
                found[trial.name] = (
                    _searched(trial, Path(home, trial.folder.name), SEARCHES[method])
                    if method in SEARCHES
                    else _peer_answers(settings, method, trial)
                )
                score, took = _both(trial, found[trial.name]), time.perf_counter() - started
                print(f"{method}, {trial.name}: {score} in {took:.0f} s", file=sys.stderr, flush=True)

    def on_sample(trial: Trial, found: Answers) -> str:
        sample = trial.sample(settings.sample)
        return trial.score(sample, found) if found.keys() >= set(sample) else ""

    whole = {method: found for method, found in answers.items() if method not in SAMPLED}
    alone, scenes = ([one for one in chosen if (one.name in SCENES) == wanted] for wanted in (False, True))
    for some in (alone, [one for one in scenes if one.name != "none"]):
        _print_scores("Held out (all)", some, whole, _both)
    _print_scores(f"A sample of up to {settings.sample} held out", alone, answers, on_sample)
    marks = [trial for trial in chosen if trial.is_of_marks]
    print_false_matches(settings, marks, {one: answers[one] for one in answers if one in SEARCHES})


def _both(trial: Trial, found: Answers) -> str:
    return f"{trial.score(trial.held_out, found)} ({trial.score(trial.queries, found)})"
