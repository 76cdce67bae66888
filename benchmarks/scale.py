"""Speed, recall and footprint on a large collection, through gRPC, against a NumPy scan in the same run."""

import multiprocessing
import os
import random
import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import cycle, takewhile
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import grpc
import numpy as np

from benchmarks.harness import CHANNEL_OPTIONS, print_table, server, shapeseek
from benchmarks.icons import DRAWS, build_store, query_families
from benchmarks.soak import usage
from shapeseek.client import Client, Query, SearchResult
from shapeseek.client.inputs import search_request
from shapeseek.client.recall import recall
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.descriptors.signature import mirror
from shapeseek.shapes.units import SAMPLES
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.snapshot import Snapshots
from shapeseek.v1 import SERVICE
from tests.processes import running

BASELINE_PAIRS = 20_000
FILTER_SHARES = (0.5, 0.01, 0.0001)
CLIENTS = 6
LOAD_SECONDS = 4
STARTS = 3


def numpy_seconds_a_pair(store: Path) -> float:
    """The baseline: sort the differences at all 256 alignments, one pair at a time."""
    with Catalog(store) as catalog:
        stored = Snapshots(catalog).current("default").readers[0].data.signatures
    query, others = stored[0], stored[:: max(len(stored) // BASELINE_PAIRS, 1)].astype(np.float32)
    shifts = np.array(
        [np.roll(one, shift) for one in (query, mirror(query)) for shift in range(SAMPLES)], np.float32
    )
    started = time.perf_counter()
    for other in others:
        np.sort(np.abs(shifts - other), axis=1)[:, 64].min()
    return (time.perf_counter() - started) / len(others)


def searched(
    client: Client, polygons: Sequence[Points], **options: Any
) -> tuple[list[SearchResult], list[float]]:
    """Return the results and each call's milliseconds, by the median unless another ranking is given.

    An option that is a function is asked anew for each.
    """
    results, times, options = [], [], {"ranking": "median"} | options
    for points in [polygons[0], *polygons]:
        given = {name: value() if callable(value) else value for name, value in options.items()}
        started = time.perf_counter()
        results.append(client.search(polygon=points, **given))
        times.append(1000 * (time.perf_counter() - started))
    return results[1:], times[1:]


def mean_recall(results: Sequence[SearchResult], truths: Sequence[SearchResult]) -> str:
    return f"{fmean(recall(one.hits, truth.hits) for one, truth in zip(results, truths, strict=True)):.3f}"


def run(settings: Namespace) -> None:
    large, small = (build_store(settings, size) for size in (settings.outlines, settings.outlines // 10))
    families = query_families(settings)
    mixed = [points for polygons in families.values() for points in polygons[::3]]
    size = shapeseek("status", "--store", large)[0]["outlines"]
    baseline = 1000 * numpy_seconds_a_pair(large) * size
    print(
        f"{size:,} outlines. NumPy: {1000 * baseline / size:.1f} us a pair, {baseline / 1000:.1f} s a scan.\n"
    )
    with server(large) as client, server(small) as of_a_tenth:
        rows = []
        for name, polygons in families.items():
            (truths, _), (results, times) = (
                searched(client, polygons, exact=exact) for exact in (True, False)
            )
            (few_truths, _), (few, few_times) = (
                searched(of_a_tenth, polygons, exact=exact) for exact in (True, False)
            )
            scan, (p50, p99) = fmean(one.timings.rank_ms for one in truths), np.percentile(times, [50, 99])
            rows.append(
                (
                    name,
                    f"{scan:.1f} ({baseline / scan:,.0f}x)",
                    f"{p50:.2f} ({baseline / p50:,.0f}x)",
                    mean_recall(results, truths),
                    f"{p99 / p50:.1f}",
                    f"{median(few_times):.2f} ({p50 / median(few_times):.1f})",
                    mean_recall(few, few_truths),
                )
            )
        headings = (
            "Exhaustive, ms",
            "Two-stage p50, ms",
            "Recall@10",
            "p99 / p50",
            "p50 at a tenth",
            "Its recall",
        )
        print_table(("Queries", *headings), rows)
        _filters(client, mixed)
    _footprint(large, size, mixed)
    _cores(large, mixed)


def _filters(client: Client, polygons: list[Points]) -> None:
    def fresh(share: float) -> Callable[[], str]:
        width = round(DRAWS * share)
        return lambda: f"draw >= {(low := random.randrange(DRAWS - width))} and draw < {low + width}"

    rows = []
    for share in FILTER_SHARES:
        condition, plain = fresh(share)(), median(searched(client, polygons)[1])
        results, times = searched(client, polygons, filter=condition)
        new_each_time = searched(client, polygons, filter=fresh(share))[1]
        truths = searched(client, polygons, filter=condition, exact=True)[0]
        ratios = (f"{median(one) / plain:.2f}" for one in (times, new_each_time))
        rows.append((f"{100 * share:g}%", *ratios, mean_recall(results, truths)))
    print_table(("A filter passing", "Time over unfiltered", "If new each time", "Recall@10"), rows)


def _footprint(store: Path, size: int, polygons: list[Points]) -> None:
    def start(on: Path | str) -> tuple[float, float]:
        started = time.perf_counter()
        with running("serve", "--store", on, "--port", 0) as process, Client(process.address) as client:
            ready = time.perf_counter() - started
            searched(client, polygons)
            return ready, usage([process.process.pid])[0] * 2**20

    with TemporaryDirectory() as empty:
        (ready, memory), (ready_empty, memory_empty) = (
            np.median([start(on) for _ in range(STARTS)], axis=0) for on in (store, empty)
        )
    segments = sum(path.stat().st_size for path in (store / "segments").iterdir())
    figures = (memory - memory_empty, memory, segments, (store / "catalog.sqlite").stat().st_size)
    print_table(
        (
            "Private memory over an empty store's, B an outline",
            "All of it",
            "Segments",
            "Catalog",
            "Ready, s",
        ),
        [
            (
                *(f"{one / size:,.0f}" for one in figures),
                f"{ready:.2f} ({ready / ready_empty:.2f}x an empty store's)",
            )
        ],
    )


def _load(address: str, polygons: list[Points], bare: bool, start: float) -> int:
    """Searches done in LOAD_SECONDS. A bare load sends ready-made bytes, and reads no reply."""
    with Client(address) as client, grpc.insecure_channel(address, CHANNEL_OPTIONS) as channel:
        call = channel.unary_unary(f"/{SERVICE.full_name}/Search")
        searches = [
            partial(call, search_request("", Query(polygon=points), ranking="median").SerializeToString())
            if bare
            else partial(client.search, polygon=points, ranking="median")
            for points in polygons
        ]
        time.sleep(max(start - time.time(), 0))
        timely = takewhile(lambda _: time.time() < start + LOAD_SECONDS, cycle(searches))
        return sum(bool(search()) for search in timely)


def _cores(store: Path, polygons: list[Points]) -> None:
    """The clients, each in a process of its own, share the servers' cores."""

    def rate(cores: list[int], servers: int, bare: bool) -> float:
        os.sched_setaffinity(0, cores)
        options = ("--processes", len(cores) // servers)
        with ExitStack() as stack:
            started = [
                stack.enter_context(running("serve", "--store", store, "--port", 0, *options))
                for _ in range(servers)
            ]
            clients = stack.enter_context(ProcessPoolExecutor(CLIENTS, multiprocessing.get_context("spawn")))
            addresses = [started[number % servers].address for number in range(CLIENTS)]
            # This load also makes a server start its further processes.
            for warming in [clients.submit(_load, one, polygons, bare, time.time() + 2) for one in addresses]:
                warming.result()
            load = partial(_load, polygons=polygons, bare=bare, start=time.time() + 1)
            return sum(clients.map(load, addresses)) / LOAD_SECONDS

    cores, rows = sorted(os.sched_getaffinity(0)), []
    for name, bare in (("The Python client", False), ("Ready-made bytes", True)):
        one, *more = (rate(cores[:count], servers, bare) for count, servers in ((1, 1), (2, 1), (2, 2)))
        rows.append((name, f"{one:.0f}", *(f"{other:.0f} ({other / one:.2f}x)" for other in more)))
    os.sched_setaffinity(0, cores)
    print_table(("Searches a second", "One core", "Two cores", "Two cores, two servers"), rows)
