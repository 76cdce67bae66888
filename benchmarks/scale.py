"""Speed and recall of the top ten on a large collection, against a NumPy scan in the same run."""

import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks.harness import print_table, server
from benchmarks.icons import build_store, query_families, shuffled_icons
from shapeseek.server import pipeline
from shapeseek.server.modes import Hit, ObjectMode, Options
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.matching import Ranking
from shapeseek.shapes.outline import describe_outline
from shapeseek.shapes.signature import mirror
from shapeseek.shapes.units import SAMPLES, STEP_RADIANS
from shapeseek.store.batch import RowKind
from shapeseek.store.catalog import Catalog
from shapeseek.store.snapshot import Snapshot, Snapshots

BASELINE_PAIRS = 20_000
EUCLIDEAN_QUERIES = 40


def numpy_seconds_a_pair(query: Bytes, stored: Bytes) -> float:
    """The baseline: sort the differences at all 256 alignments, one pair at a time."""
    shifts = np.array(
        [np.roll(one, shift) for one in (query, mirror(query)) for shift in range(SAMPLES)], np.float32
    )
    others = stored[:: max(len(stored) // BASELINE_PAIRS, 1)].astype(np.float32)
    started = time.perf_counter()
    for other in others:
        np.sort(np.abs(shifts - other), axis=1)[:, 64].min()
    return (time.perf_counter() - started) / len(others)


def recall(found: Sequence[Hit], exhaustive: Sequence[Hit]) -> float:
    """The share of hits as good as the exhaustive tenth: nearer, or as near and within a step's residual."""
    tenth = exhaustive[-1].match
    allowed = (tenth.distance, tenth.residual + STEP_RADIANS + 1e-9)
    return sum((hit.match.distance, hit.match.residual) <= allowed for hit in found) / len(exhaustive)


def timed(search: Callable[..., Any], queries: Sequence[Any], *arguments: Any) -> tuple[list[Any], float]:
    """The results, and the mean seconds a query."""
    search(queries[0], *arguments)
    started = time.perf_counter()
    results = [search(query, *arguments) for query in queries]
    return results, (time.perf_counter() - started) / len(queries)


def _milliseconds(exhaustive: float, staged: float, baseline: float) -> tuple[str, ...]:
    return (
        f"{1000 * exhaustive:.2f} ({baseline / exhaustive:,.0f}x)",
        f"{1000 * staged:.2f} ({baseline / staged:,.0f}x)",
        f"{exhaustive / staged:.1f}x",
    )


def run(settings: Namespace) -> None:
    icons = shuffled_icons(settings.icons)
    store, families = build_store(settings, icons), query_families(settings, icons)
    del icons
    with Catalog(store) as catalog:
        snapshot = Snapshots(catalog).current("default")
    outlines = {
        name: [describe_outline(points) for points in polygons] for name, polygons in families.items()
    }
    pair = numpy_seconds_a_pair(outlines["Unseen icons"][0].signature, snapshot.parts[0].batch.signatures)
    size = snapshot.sizes[RowKind.OUTLINE]
    baseline = pair * size
    print(f"{size:,} outlines. NumPy: {1e6 * pair:.1f} us a pair, {baseline:.2f} s a scan.\n")

    headings = ("Exhaustive, ms", "Two-stage, ms", "Two-stage over exhaustive")
    print_table(
        ("One thread", *headings, "Recall@10", "Candidates", "Euclidean recall@10"),
        [(name, *_measure(snapshot, queries, baseline)) for name, queries in outlines.items()],
    )
    with server(store) as client:
        rows = []
        for name, polygons in families.items():
            exhaustive, staged = (
                timed(lambda points, exact: client.search(polygon=points, exact=exact), polygons, exact)[1]
                for exact in (True, False)
            )
            rows.append((name, *_milliseconds(exhaustive, staged, baseline)))
    print_table(("Python client, over gRPC", *headings), rows)


def _measure(snapshot: Snapshot, queries: Sequence[Any], baseline: float) -> tuple[str, ...]:
    def search(query: Any, exact: bool, ranking: Ranking = Ranking.MEDIAN) -> pipeline.Found:
        options = Options(exact=exact, ranking=ranking)
        return pipeline.search(snapshot, ObjectMode(query, options), options)

    truths, exhaustive = timed(search, queries, True)
    results, staged = timed(search, queries, False)
    by_euclidean = mean(
        recall(search(query, False, Ranking.EUCLIDEAN).hits, search(query, True, Ranking.EUCLIDEAN).hits)
        for query in queries[:EUCLIDEAN_QUERIES]
    )
    return (
        *_milliseconds(exhaustive, staged, baseline),
        f"{mean(recall(found.hits, truth.hits) for found, truth in zip(results, truths, strict=True)):.3f}",
        f"{median(sum(map(len, found.candidates.rows)) for found in results):,.0f}",
        f"{by_euclidean:.3f}",
    )
