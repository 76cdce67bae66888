"""How quickly a server with 2 GB of address space refuses an image past each limit. Linux only."""

import time
from argparse import Namespace
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import print_table, server
from shapeseek.client import InvalidInputError
from tests.images import oversized


def run(_: Namespace) -> None:
    rows = []
    with TemporaryDirectory() as store, server(Path(store), address_space=2 << 30) as client:
        for name, (content, _words) in oversized.images().items():
            started, outcome = time.perf_counter(), "accepted"
            try:
                client.search(image=content)
            except InvalidInputError as error:
                outcome = error.reason
            rows.append((name, outcome, f"{time.perf_counter() - started:.2f}"))
    print_table(("Input", "Outcome", "Seconds"), rows)
