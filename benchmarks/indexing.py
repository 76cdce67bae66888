"""The CPU time of `shapeseek index`, start-up and workers included, against DINOv2-small. Linux only."""

import ctypes
import os
import resource
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import labelled_files, print_table, shapeseek
from benchmarks.peers import run_peer_script

PR_SET_CHILD_SUBREAPER = 36
PEER_SAMPLE = 50
PHOTO_COPIES = 9


def _children_seconds() -> float:
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _index(folder: Path) -> tuple[float, float]:
    """CPU and wall seconds."""
    with TemporaryDirectory() as store:
        before, started = _children_seconds(), time.perf_counter()
        shapeseek("index", folder, "--store", store)
        wall = time.perf_counter() - started
        return _children_seconds() - before, wall


def run(settings: Namespace) -> None:
    # The workers' parent outlives the command by a moment; adopting it is the only way to count their time.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _index(settings.data / "kimia99")  # The kernels are compiled once for each installation.
    rows = []
    # Start-up would outweigh eth80's 160 photos, so each is indexed under several names.
    with TemporaryDirectory() as copies:
        for number in range(PHOTO_COPIES):
            Path(copies, str(number)).symlink_to((settings.data / "eth80" / "images").resolve())
        for name, folder, files in (
            ("mpeg7", settings.data / "mpeg7", labelled_files(settings.data / "mpeg7")),
            ("eth80", Path(copies), PHOTO_COPIES * labelled_files(settings.data / "eth80" / "images")),
        ):
            cpu, wall = _index(folder)
            row = [name, f"{len(files) / wall:.0f}", f"{1000 * cpu / len(files):.2f}", "", ""]
            if settings.peer_python:
                sample = files[:: len(files) // PEER_SAMPLE]
                with TemporaryDirectory() as home:
                    peer = run_peer_script(settings, "dinov2.py", Path(home, "embeddings.npy"), *sample)
                row[3:] = f"{1000 * peer:.0f}", f"{peer * len(files) / cpu:.0f}x"
            rows.append(row)
    print_table(("Set", "Images a second", "CPU ms an image", "DINOv2-small", "Ratio"), rows)
