"""Many clients mix searches and writes for a long time. Errors, memory, open files and disk are sampled."""

import random
import time
from argparse import Namespace
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.harness import labelled_files, print_table
from shapeseek.client import BusyError, Client, Item, ShapeseekError
from tests.drawing import blob
from tests.processes import children_of, run_json, running

CLIENTS = 32
IDS_A_CLIENT = 1_000
ROWS = 10
SAMPLES_A_ROW = 12


class User:
    def __init__(self, address: str, number: int, pictures: list[bytes]) -> None:
        self.client, self.chance, self.pictures = (
            Client(address, retry_for=0),
            random.Random(number),
            pictures,
        )
        self.ids = [f"{number}-{one}" for one in range(IDS_A_CLIENT)]
        self.stored: set[str] = set()

    def shape(self) -> dict[str, object]:
        if self.chance.random() < 0.2:
            return {"image": self.chance.choice(self.pictures)}
        return {"polygon": blob(self.chance.randrange(10**6), 48)}

    def upsert(self, ids: list[str], wait: bool) -> None:
        items = (Item(one, metadata={"group": self.chance.randrange(100)}, **self.shape()) for one in ids)
        self.client.upsert(items, wait=wait)
        self.stored.update(ids)

    def act(self) -> str:
        kind, wait = self.chance.random(), self.chance.random() < 0.5
        ids = self.chance.sample(self.ids, self.chance.choice([1, 1, 1, 10]))
        if kind < 0.7:
            self.client.search(
                **self.shape(), filter=self.chance.choice([None, None, "group < 50", "group = 7"])
            )
            return "searches"
        if kind < 0.92:
            self.upsert(ids, wait)
        elif kind < 0.97:
            self.client.update_metadata({one: {"group": 1} for one in ids if one in self.stored}, wait=wait)
        else:
            self.client.delete(ids, wait=wait)
            self.stored.difference_update(ids)
        return "write calls"

    def work_until(self, end: float) -> Counter[str]:
        counts = Counter({"back-pressure": 0, "errors": 0})
        while time.monotonic() < end:
            try:
                counts[self.act()] += 1
            except BusyError:
                counts["back-pressure"] += 1
                time.sleep(0.1)
            except ShapeseekError as error:
                counts.update(["errors", error.reason])
        return counts


def family(pid: int) -> list[int]:
    return [pid, *(one for child in children_of(pid) for one in family(child))]


def usage(pids: list[int]) -> tuple[float, int]:
    """Megabytes of memory that no file backs, with shared pages counted once; and open files."""
    memory = files = 0
    for pid in pids:
        with suppress(OSError):
            lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
            memory += sum(int(line.split()[1]) for line in lines if line.startswith("Pss_Anon"))
            files += len(list(Path(f"/proc/{pid}/fd").iterdir()))
    return memory / 1024, files


def disk(store: Path) -> float:
    total = 0
    for path in store.rglob("*"):
        with suppress(OSError):
            total += path.stat().st_size
    return total / 2**20


def run(settings: Namespace) -> None:
    pictures = [path.read_bytes() for path in labelled_files(settings.data / "kimia99")]
    with (
        TemporaryDirectory() as store,
        running("serve", "--store", store, "--port", 0) as server,
        running("indexer", "--store", store) as indexer,
        ThreadPoolExecutor(CLIENTS) as threads,
    ):
        users = [User(server.address, number, pictures) for number in range(CLIENTS)]
        for user in users:  # To the size at which upserts and deletions balance.
            user.upsert(user.ids[: IDS_A_CLIENT * 22 // 25], wait=True)
        started, step = time.monotonic(), 60 * settings.minutes / ROWS / SAMPLES_A_ROW
        work = [threads.submit(user.work_until, started + 60 * settings.minutes) for user in users]
        rows = []
        for row in range(ROWS):
            samples = []
            for sample in range(1, SAMPLES_A_ROW + 1):
                time.sleep(max(started + (row * SAMPLES_A_ROW + sample) * step - time.monotonic(), 0))
                of_server, of_indexer = (usage(family(one.process.pid)) for one in (server, indexer))
                samples.append((*of_server, *of_indexer, disk(Path(store))))
            medians = (f"{median(column):.0f}" for column in zip(*samples, strict=True))
            rows.append((f"{settings.minutes * (row + 1) / ROWS:g}", *medians))
        counts: Counter[str] = Counter()
        for one in work:
            counts.update(one.result())
        users[0].client.delete(["the last write"], wait=True)
        listed = {image.id for image in users[0].client.list()}
        counts["ids that differ"] = len(listed ^ {one for user in users for one in user.stored})
        counts["problems in check"] = len(run_json("check", "--store", store)[0]["problems"])
    print_table(
        ("Minute", "Server, MiB", "Its open files", "Indexer, MiB", "Its open files", "Disk, MiB"), rows
    )
    print_table(list(counts), [[f"{count:,}" for count in counts.values()]])
