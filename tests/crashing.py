"""Kill a real indexer and server at random under writes, and hold the store to what was acknowledged."""

import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

from shapeseek.client import Client, Item
from shapeseek.store.catalog import Catalog
from tests.drawing import blob, png, write_blobs
from tests.processes import Restartable, eventually, free_port, run_json

WRITERS = 3
PATIENCE_SECONDS = 300
KILLS_A_CHECK = 10


def shape(seed):
    return blob(seed, 24)


class Writer:
    """Changes ids of its own, and knows what each must hold."""

    def __init__(self, client, name, ids, seed):
        self.client, self.chance = client, random.Random(seed)
        self.ids, self.stored, self.writes = [f"{name}-{number}" for number in range(ids)], {}, 0

    def step(self):
        chosen = self.chance.sample(self.ids, self.chance.choice([1, 10, 200]))
        kind, wait = self.chance.random(), self.chance.random() < 0.5
        if kind < 0.7:
            new = {name: {"seed": self.chance.randrange(10**6)} for name in chosen}
            self.client.upsert(
                (Item(name, polygon=shape(one["seed"]), metadata=one) for name, one in new.items()), wait=wait
            )
            self.stored |= new
        elif kind < 0.85:
            chosen = [name for name in chosen if name in self.stored]
            self.client.update_metadata({name: {"at": self.writes} for name in chosen}, wait=wait)
            self.stored |= {name: self.stored[name] | {"at": self.writes} for name in chosen}
        else:
            self.client.delete(chosen, wait=wait)
            for name in chosen:
                last = self.stored.pop(name, None)
            if wait and last:
                assert chosen[-1] not in [hit.id for hit in self.found(last)]
        self.writes += len(chosen)
        if wait and chosen and chosen[-1] in self.stored:
            self.verify(chosen[-1])

    def found(self, metadata):
        return self.client.search(polygon=shape(metadata["seed"]), exact=True, min_score=1).hits

    def verify(self, name):
        assert (name, self.stored[name]) in [(hit.id, hit.metadata) for hit in self.found(self.stored[name])]


def change_a_file(folder, chance):
    path, other = (folder / f"{chance.randrange(1, 40)}.png" for _ in range(2))
    if not path.exists() or chance.random() < 0.4:
        path.write_bytes(png(blob(chance.randrange(1_000))))
    elif chance.random() < 0.5:
        path.rename(other)
    else:
        path.unlink()
    time.sleep(chance.random() / 2)


def survive_kills(home, place, kills, ids, seed):
    """Raises AssertionError on any loss. Returns counts of what happened."""
    chance, stopping, counts = random.Random(seed), threading.Event(), Counter()
    store, folder, port = ("--store", place), write_blobs(home / "art", [0]), free_port()
    segments = set()

    def repeat(step):
        while not stopping.is_set():
            step()

    def check():
        [findings] = run_json("check", "--no-repair", *store)
        assert findings["problems"] == []
        counts["clean checks"] += 1

    with (
        Catalog(place, create=True) as catalog,
        Restartable("serve", *store, "--port", port) as server,
        Restartable("indexer", folder, *store) as indexer,
        Client(server.running.address, timeout=PATIENCE_SECONDS, retry_for=PATIENCE_SECONDS) as client,
        ThreadPoolExecutor(WRITERS + 1) as threads,
    ):
        client.create_collection()
        writers = [Writer(client, number, ids // WRITERS, chance.random()) for number in range(WRITERS)]
        files = random.Random(chance.random())
        steps = [*(writer.step for writer in writers), lambda: change_a_file(folder, files)]
        work = [threads.submit(repeat, step) for step in steps]
        try:
            for kill in range(1, kills + 1):
                if chance.random() < 0.8:  # The others may fall while they start.
                    server.running.wait_for("gRPC")
                    indexer.running.wait_for("Ready")
                time.sleep(1.5 * chance.random())
                name, victim = chance.choice([("indexer kills", indexer), ("server kills", server)])
                victim.kill_and_restart()
                counts[name] += 1
                segments.update(catalog.files.stamps())
                if kill % KILLS_A_CHECK == 0:
                    check()
                if any(one.done() for one in work):
                    break
        finally:
            stopping.set()
        for one in work:
            one.result()

        client.delete(["the last write"], wait=True)
        expected = {name: one for writer in writers for name, one in writer.stored.items()}
        assert {image.id: image.metadata for image in client.list() if not image.source} == expected
        assert {image.id: image.metadata for image in client.list(filter="seed != null")} == expected
        for writer in writers:
            for name in chance.sample(sorted(writer.stored), min(200, len(writer.stored))):
                writer.verify(name)
        on_disk = {f"art/{path.name}": path.read_bytes() for path in folder.iterdir()}
        eventually(
            lambda: {one.id for one in client.list(filter="seed = null")} == on_disk.keys(), "files agree"
        )
        indexer.running.wait_for("Ready")
        run_json("index", folder, *store)
        assert {name: client.original(name) for name in on_disk} == on_disk
        check()
    writes = sum(writer.writes for writer in writers)
    return {**counts, "acknowledged writes": writes, "segments seen": len(segments), "images": len(expected)}
