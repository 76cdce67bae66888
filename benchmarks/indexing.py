"""The CPU time of `shapeseek index`, start-up and workers included, against DINOv2-small. Linux only."""

import ctypes
import os
import resource
import subprocess
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import labelled_files, print_table, shapeseek

PR_SET_CHILD_SUBREAPER = 36
PEER_SAMPLE = 50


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
    files = labelled_files(settings.data / "mpeg7")
    cpu, wall = _index(settings.data / "mpeg7")
    rows = [("shapeseek index", f"{1000 * cpu / len(files):.2f}", f"{len(files) / wall:.0f} images/s")]
    if settings.peer_python:
        command = [
            settings.peer_python,
            Path(__file__).with_name("dinov2.py"),
            *files[:: len(files) // PEER_SAMPLE],
        ]
        peer = float(subprocess.check_output(command))
        rows.append(("DINOv2-small", f"{1000 * peer:.0f}", f"{peer * len(files) / cpu:.0f} times as much"))
    print_table(("MPEG-7", "CPU ms an image", ""), rows)
