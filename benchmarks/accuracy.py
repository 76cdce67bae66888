"""Retrieval accuracy through `shapeseek index` and `shapeseek search`, with default settings."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import labelled_files, print_table, shapeseek

RANKINGS = ("median", "euclidean")


def _same_class(query: Path, ids: list[str]) -> int:
    return sum(hit.split("/")[1] == query.parent.name for hit in ids)


def _others(query: Path, ids: list[str]) -> list[str]:
    return [hit for hit in ids if hit != "/".join(query.parts[-3:])]


# Each is the set, the measure's name, and one query's part of it, given its hits and the number of queries.
PROTOCOLS: list[tuple[str, str, Callable[[Path, list[str], int], float]]] = [
    ("mpeg7", "bullseye, %", lambda query, ids, n: 100 * _same_class(query, ids[:40]) / 20 / n),
    ("kimia99", "total of 990", lambda query, ids, _: _same_class(query, _others(query, ids)[:10])),
    (
        "mpeg7-rotation",
        "class in the first six, %",
        lambda query, ids, n: 100 * _same_class(query, ids[:6]) / 6 / n,
    ),
    (
        "mpeg7-scale",
        "class in the first six, %",
        lambda query, ids, n: 100 * _same_class(query, ids[:6]) / 6 / n,
    ),
    ("leaves", "1-NN, %", lambda query, ids, n: 100 * _same_class(query, _others(query, ids)[:1]) / n),
]


def run(settings: Namespace) -> None:
    rows = []
    for name, measure, share in PROTOCOLS:
        files, scores = labelled_files(settings.data / name), []
        with TemporaryDirectory() as store:
            shapeseek("index", settings.data / name, "--store", store)
            for ranking in RANKINGS:
                results = shapeseek("search", *files, "-k", 40, "--ranking", ranking, "--store", store)
                found = ([hit["id"] for hit in result.get("hits", [])] for result in results)
                total = sum(share(query, ids, len(files)) for query, ids in zip(files, found, strict=True))
                scores.append(f"{round(total, 1):g}")
        rows.append((name, measure, *scores))
    print_table(("Set", "Measure", *RANKINGS), rows)
