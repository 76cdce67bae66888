"""A busy server hands searches to a further process, which callers cannot tell from the server."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
import pytest

from shapeseek.client import Client, DeadlineError, NotFoundError
from tests.drawing import blob
from tests.processes import children_of, eventually, is_gone, running
from tests.stocking import described, put


@contextmanager
def under_load(client, expected):
    """Keep two searches under way, each of which must get the expected hits."""
    stop = threading.Event()

    def search():
        while not stop.is_set():
            assert client.search(polygon=blob(1), k=3).hits == expected

    with ThreadPoolExecutor(2) as threads:
        searches = [threads.submit(search) for _ in range(2)]
        try:
            yield
        finally:
            stop.set()
        for one in searches:
            one.result()


def test_a_further_process_answers_as_the_server_does_and_ends_with_it(local_catalog):
    put(local_catalog, {str(seed): described(seed) for seed in range(200)})
    with (
        running("serve", "--store", local_catalog.store, "--port", 0, "--processes", 2) as server,
        Client(server.address, retry_for=0) as client,
    ):
        expected = client.search(polygon=blob(1), k=3).hits

        def started(but=None):
            def found():
                children = children_of(server.process.pid).items()
                return [pid for pid, command in children if "search_processes" in command and pid != but]

            with under_load(client, expected):
                [pid] = eventually(found, "a process starts")
            server.wait_for(f"process {pid} now takes")
            return psutil.Process(pid)

        first = started()
        with under_load(client, expected):
            idle = first.cpu_times().user
            for number in range(4):
                put(local_catalog, {"new": described(1_000 + number)}, collection=f"c{number}")
                with Client(server.address, collection=f"c{number}") as other:
                    assert other.search(id="new", ranking="median").hits[0].id == "new"
                with pytest.raises(NotFoundError, match="no image 'absent'"):
                    client.search(id="absent")
                with Client(server.address, timeout=0.02, retry_for=0) as hasty, pytest.raises(DeadlineError):
                    hasty.search(id="1", ranking="context")
            eventually(lambda: first.cpu_times().user > idle + 0.2, "it has done some of the work")
            first.kill()
            server.wait_for("ended with status -9")
        second = started(but=first.pid).pid
        server.process.kill()
        eventually(lambda: is_gone(second), "it has ended too")
