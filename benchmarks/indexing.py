"""The CPU time of `shapeseek index`, start-up and workers included, against DINOv2-small. Linux only."""

import ctypes
import os
import resource
import time
from argparse import Namespace
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.harness import labelled_files, print_table, run_peer_script, shapeseek
from benchmarks.icons import shuffled_icons, write_icons
from benchmarks.logos import rendered

PR_SET_CHILD_SUBREAPER = 36
PEER_SAMPLE = 50
PHOTO_COPIES = 9
ICONS = 2_000
GROWTH = 10


def _children_seconds() -> float:
    with suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def index_seconds(folder: Path) -> tuple[float, float]:
    """CPU and wall seconds."""
    with TemporaryDirectory() as store:
        before, started = _children_seconds(), time.perf_counter()
        shapeseek("index", folder, "--store", store)
        wall = time.perf_counter() - started
        return _children_seconds() - before, wall


def peer_seconds(settings: Namespace, files: list[Path], home: Path) -> float:
    sample = files[:: len(files) // PEER_SAMPLE]
    # The peer reads no SVG, and is not charged for the drawing.
    for number, file in enumerate(sample):
        if file.suffix == ".svg":
            sample[number] = home / f"{number}.png"
            rendered(file.read_text()).save(sample[number])
    return run_peer_script(settings, "dinov2.py", home, *sample)


def prepare(settings: Namespace) -> None:
    # The workers' parent outlives the command by a moment; adopting it is the only way to count their time.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    index_seconds(settings.data / "kimia99")  # Kernels and bytecode are compiled once for each installation.


def run(settings: Namespace) -> None:
    prepare(settings)
    with TemporaryDirectory() as temporary:
        home, photos = Path(temporary), settings.data / "eth80" / "images"
        # Start-up would outweigh eth80's 160 photos, so each is indexed under several names.
        (home / "eth80").mkdir()
        for number in range(PHOTO_COPIES):
            (home / "eth80" / str(number)).symlink_to(photos.resolve())
        icons = shuffled_icons(settings.icons)[: GROWTH * ICONS]
        write_icons(home / "icons", icons[:ICONS])
        write_icons(home / "more", icons)
        rows, walls = [], {}
        for folder, files in (
            (settings.data / "mpeg7", labelled_files(settings.data / "mpeg7")),
            (home / "eth80", PHOTO_COPIES * labelled_files(photos)),
            (home / "icons", labelled_files(home / "icons")),
        ):
            cpu, walls[folder.name] = index_seconds(folder)
            rate = len(files) / walls[folder.name]
            row = [folder.name, f"{rate:.0f}", f"{1000 * cpu / len(files):.2f}", "", ""]
            if settings.peer_python:
                peer = peer_seconds(settings, files, home)
                row[3:] = f"{1000 * peer:.0f}", f"{peer * len(files) / cpu:.0f}x"
            rows.append(row)
        print_table(("Set", "Images a second", "CPU ms an image", "DINOv2-small", "Ratio"), rows)
        few, many = walls["icons"], index_seconds(home / "more")[1]
        print_table(
            (f"Seconds for {ICONS:,} icons", f"For {len(icons):,}", "Ratio"),
            [(f"{few:.1f}", f"{many:.1f}", f"{many / few:.1f}x")],
        )
