"""Retrieval accuracy of each ranking, through `shapeseek index` and `shapeseek search`, beside the peers'."""

import sys
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.harness import print_table, shapeseek
from benchmarks.peers import peers, shape_context
from benchmarks.trials import DEPTH, Trial, trials
from shapeseek.shapes.arrays import Floats

SEARCHES = {
    "Default": (),
    "`--mode object`": ("--mode", "object"),
    "`--ranking euclidean`": ("--ranking", "euclidean"),
    "`--ranking elastic`": ("--ranking", "elastic"),
    "`--ranking context`": ("--ranking", "context"),
}
# It is for finding a class, and takes a fifth of a second a query.
IN_CONTEXT = ("Bullseye", "Turned", "Kimia", "Leaves")
# A pair takes tens of milliseconds, so it gets every third query of the smallest set.
SHAPE_CONTEXT_STEP = 3


def _searched(trial: Trial, store: Path, options: tuple[str, ...]) -> str:
    if "context" in options and trial.name not in IN_CONTEXT:
        return ""
    results = shapeseek("search", *trial.queries, "-k", DEPTH, *options, "--store", store)
    answers = [[trial.folder.parent / hit["id"] for hit in result.get("hits", [])] for result in results]
    return trial.score(trial.queries, answers)


def _ranked(trial: Trial, queries: list[Path], distances: Floats) -> str:
    order = np.argsort(distances, axis=1, kind="stable")[:, :DEPTH]
    return trial.score(queries, [[trial.gallery[at] for at in row] for row in order])


def run(settings: Namespace) -> None:
    chosen, rows = trials(settings), []
    with TemporaryDirectory() as home:
        stores = {trial.folder: Path(home, trial.folder.name) for trial in chosen}
        for folder, store in stores.items():
            shapeseek("index", folder, "--store", store)
        for name, options in SEARCHES.items():
            rows.append((name, *(_searched(trial, stores[trial.folder], options) for trial in chosen)))
            print(rows[-1], file=sys.stderr, flush=True)
    for name, peer in {} if settings.no_peers else peers(settings).items():
        rows.append((name, *(_ranked(one, one.queries, peer(one.queries, one.gallery)) for one in chosen)))
    if settings.peer_python and not settings.no_peers:
        [kimia] = (trial for trial in chosen if trial.name == "Kimia")
        sample = kimia.queries[::SHAPE_CONTEXT_STEP]
        score = _ranked(kimia, sample, shape_context(settings, sample, kimia.gallery)[0])
        rows.append(("OpenCV's shape context", *(score if trial is kimia else "" for trial in chosen)))
    print_table(("", *(trial.name for trial in chosen)), rows)
