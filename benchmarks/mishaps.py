"""Kill, freeze and restart each part of a cluster at random, under writes and searches that are checked."""

import random
import signal
import threading
import time
from argparse import Namespace
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from typing import Any

from benchmarks.cluster import backends
from benchmarks.harness import print_table, shapeseek
from shapeseek.client import Client, UnavailableError
from tests.cluster.dask_cluster import dask_cluster, held_by_name
from tests.crashing import PATIENCE_SECONDS, WRITERS, Writer
from tests.processes import Restartable, eventually, running

WORKERS, IDS, SEGMENT_ROWS, LEASE_SECONDS = 3, 30_000, 2_000, 3
LONGEST_SECONDS = 7


class Insistent:
    """A client that repeats a call which fails, as each of these safely may be, and counts the failures."""

    def __init__(self, client: Client) -> None:
        self._client, self.during, self.failures = client, "", Counter[str]()

    def __getattr__(self, name: str) -> Callable[..., Any]:
        def call(*arguments: Any, **options: Any) -> Any:
            arguments = tuple(list(one) if isinstance(one, Iterator) else one for one in arguments)
            while True:
                try:
                    return getattr(self._client, name)(*arguments, **options)
                except UnavailableError:
                    self.failures[self.during] += 1
                    time.sleep(0.2)

        return call


@contextmanager
def _frozen(indexer: Restartable) -> Iterator[None]:
    indexer.running.process.send_signal(signal.SIGSTOP)
    yield
    indexer.running.process.send_signal(signal.SIGCONT)


@contextmanager
def _killed(indexer: Restartable) -> Iterator[None]:
    indexer.kill_and_restart()
    yield
    indexer.running.wait_for("Ready|Standing by")


def run(settings: Namespace) -> None:
    chance, stopping, counts = random.Random(1), threading.Event(), Counter[str]()
    with ExitStack() as stack:
        postgres, s3, _ = stack.enter_context(backends())
        scheduler, workers = stack.enter_context(dask_cluster(WORKERS))
        store = ("--store", postgres.new_store(lease=LEASE_SECONDS))
        how = (*store, *scheduler.arguments)
        indexers = [
            stack.enter_context(Restartable("indexer", *how, "--segment-rows", SEGMENT_ROWS))
            for _ in range(2)
        ]
        address = stack.enter_context(running("serve", *how, "--port", 0)).address
        client = Insistent(stack.enter_context(Client(address, timeout=PATIENCE_SECONDS, retry_for=0)))
        writers = [Writer(client, number, IDS // WRITERS, number) for number in range(WRITERS)]

        def leader() -> Restartable:
            def is_leader(indexer: Restartable) -> bool:
                output = indexer.running.output()
                return output.rfind("Ready") > max(output.rfind("Standing by"), output.rfind("lost its lock"))

            return eventually(lambda: next(filter(is_leader, indexers), None), "one leads")

        def write(writer: Writer) -> None:
            while not stopping.is_set():
                writer.step()

        mishaps: dict[str, Callable[[], Any]] = {
            "A worker is killed": lambda: chance.choice(workers).stopped(),
            "A worker freezes": lambda: chance.choice(workers).frozen(),
            "The indexer is killed": lambda: _killed(leader()),
            "The indexer freezes": lambda: _frozen(leader()),
            "The scheduler is killed": scheduler.stopped,
            "PostgreSQL is killed": postgres.stopped,
            "S3 is killed": s3.stopped,
        }
        work = [stack.enter_context(ThreadPoolExecutor(1)).submit(write, writer) for writer in writers]
        stack.callback(stopping.set)
        until = time.monotonic() + 60 * settings.minutes
        while time.monotonic() < until and not any(one.done() for one in work):
            client.during = name = chance.choice(sorted(mishaps, key=counts.__getitem__)[:3])
            with mishaps[name]():
                time.sleep(LONGEST_SECONDS * chance.random())
            eventually(lambda: len(held_by_name(client)) == WORKERS, "all answer")
            time.sleep(3)
            counts[name] += 1
        stopping.set()
        for one in work:
            one.result()

        client.delete(["the last write"], wait=True)
        expected = {name: one for writer in writers for name, one in writer.stored.items()}
        for condition in (None, "seed != null"):
            assert {image.id: image.metadata for image in client.list(filter=condition)} == expected
        [findings] = shapeseek("check", "--no-repair", *store)
    print_table(
        ("Mishap", "Times", "Calls that failed"),
        [(one, counts[one], client.failures[one]) for one in mishaps],
    )
    print(f"{sum(writer.writes for writer in writers):,} writes, all as acknowledged. Check: {findings}")
