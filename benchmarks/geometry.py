"""Real geometry: DXF files, families of parts and their drawing sheets, countries, and loading features."""

import json
import logging
import math
import random
import subprocess
import sys
import time
from argparse import Namespace
from collections import Counter
from contextlib import suppress
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import ezdxf
import numpy as np
import psutil
import shapely
from ezdxf import DXFError, disassemble, recover
from shapely import affinity
from shapely.geometry import shape

from benchmarks.harness import COMMAND, print_table, shapeseek
from shapeseek.client import Item
from shapeseek.images.formats.dxf.reading import read_drawing
from shapeseek.local import LocalClient
from tests.drawing import blob
from tests.parts import picture_of
from tests.sheets import Style, families, sheet_of

PARTS, PARTS_A_FILE = 300, 6
# Constants were chosen on the sheets of seeds 0 and 2.
SEED = 1
TWIN_SCALES = (0.5, 1.05)
# Hits that score within this of the first are tied with it.
TIE = 0.005
EARTH_RADIUS = 6_371_008.8


def percent(rights: list[bool]) -> str:
    return f"{sum(rights)} of {len(rights)} ({100 * sum(rights) / len(rights):.1f}%)"


def cpu_seconds(work, *arguments) -> float:
    """The least of three runs."""
    times = []
    for _ in range(3):
        started = time.process_time()
        work(*arguments)
        times.append(time.process_time() - started)
    return min(times)


def largest_part(path: Path) -> shapely.Polygon | None:
    """The largest face that ezdxf's own curves enclose, with its holes. shapeseek's reader is not used."""
    try:
        entities = disassemble.recursive_decompose(recover.readfile(path)[0].modelspace())
        curves = [
            np.array([point.xyz for point in one.path.flattening(math.inf, 24)])[:, :2]
            for one in disassemble.to_primitives(e for e in entities if e.dxftype() not in ("TEXT", "MTEXT"))
            if one.path
        ]
        grid = 1e-4 * np.ptp(np.concatenate(curves), axis=0).max()
    except Exception:  # ezdxf refuses some files, and finds no curve in others.
        return None
    lines = shapely.union_all([shapely.LineString(curve) for curve in curves], grid_size=grid)
    faces = shapely.get_parts(shapely.polygonize(shapely.get_parts(lines)))
    return max(faces, key=lambda face: shapely.Polygon(face.exterior).area, default=None)


def parts_read(path: Path) -> list[shapely.MultiPolygon]:
    """The loops of each of the largest parts that shapeseek reads in a file."""
    [(_, loops, _)], parts = read_drawing(path.read_bytes()), {}
    for points, *_, part in loops:
        parts.setdefault(part, []).append(shapely.Polygon(points))
    return [shapely.MultiPolygon(one) for part, one in parts.items() if part or len(parts) == 1][
        :PARTS_A_FILE
    ]


def dxf(settings: Namespace, home: Path) -> None:
    logging.getLogger("ezdxf").setLevel(logging.ERROR)
    folder, chance, ratios = settings.data / "dxf", random.Random(SEED), []
    rights = {"The largest face of ezdxf's curves": [], "Each part as shapeseek reads it": []}
    with LocalClient(home / "store") as client:
        summary = client.index(folder)
        print(f"{summary.added} files are stored, and {len(summary.failures)} fail.", *summary.failures)
        for path in sorted(one for one in folder.rglob("*") if one.suffix.lower() == ".dxf"):
            name = f"dxf/{path.relative_to(folder)}"
            with suppress(DXFError, KeyError):  # ezdxf refuses a few of the files.
                theirs = cpu_seconds(ezdxf.readfile, path)
                ratios.append(cpu_seconds(lambda one: list(read_drawing(one.read_bytes())), path) / theirs)
            for row, parts in zip(rights, ([largest_part(path)], parts_read(path)), strict=True):
                for part in filter(None, parts):
                    picture = picture_of(affinity.rotate(part, chance.uniform(0, 360)), 600)
                    hits = client.search(picture, k=20).hits
                    rights[row].append(
                        any(hit.id == name and hit.score >= hits[0].score - TIE for hit in hits)
                    )
                    if not rights[row][-1]:
                        print(f"  {row}: {name} finds {hits[0].id}.")
    rows = [(row, percent(some)) for row, some in rights.items()]
    print_table(("A rotated picture of", "Its file is first, or tied"), rows)
    print(f"CPU time over `ezdxf.readfile`'s: median {median(ratios):.2f}, maximum {max(ratios):.2f}.\n")


def sheets(_: Namespace, home: Path) -> None:
    chance, parts = random.Random(SEED), dict(enumerate(families(SEED, PARTS)))
    rights: dict[str, list[bool]] = {}

    def note(row: str, number: int, hits) -> None:
        rights.setdefault(row, []).append(bool(hits) and hits[0].id == str(number))

    with LocalClient(home / "store") as client:
        client.upsert([Item(str(number), polygon=part, unit="mm") for number, part in parts.items()])
        drawn, other_sizes = [], Counter()
        for number, part in parts.items():
            style, form = Style.random(chance), ("png", "pdf")[number % 2]
            drawn.append(
                (data := sheet_of(part, style, form), None if number % 2 else f"{25.4 / style.dpi} mm")
            )
            note(f"Sheet as {form.upper()}", number, hits := client.search(data).hits)
            if not hits or hits[0].id != str(number):
                print(f"  Sheet {number} is missed: {style}")
        client.upsert(
            Item(f"{number}x{scale}", polygon=affinity.scale(part, scale, scale), unit="mm")
            for number, part in parts.items()
            for scale in TWIN_SCALES
        )
        for (number, part), (data, unit) in zip(parts.items(), drawn, strict=True):
            query = {"polygon": affinity.rotate(part, chance.uniform(0, 360)), "unit": "mm"}
            note("Rotated geometry, among twins", number, client.search(**query).hits)
            for row, asked in (("Rotated geometry", query), ("Sheet", {"image": data, "unit": unit})):
                hits = client.search(**asked, size_tolerance=0.02).hits
                note(f"{row}, among twins, with `--size-tolerance 0.02`", number, hits)
                other_sizes[row] += any(hit.id.startswith(f"{number}x") for hit in hits)
    print_table(("Query", "The exact part is first"), [(row, percent(some)) for row, some in rights.items()])
    print(f"Lists with the part at another size: {dict(other_sizes)}.\n")


def in_metres(country):
    """The spherical azimuthal equidistant projection about a point of the largest part."""
    main = max(shapely.get_parts(country), key=lambda one: one.area)
    longitude, latitude = np.radians(main.representative_point().coords[0])

    def projected(degrees):
        east, north = np.radians(degrees).T - np.array([[longitude], [0]])
        x = np.cos(north) * np.sin(east)
        y = np.cos(latitude) * np.sin(north) - np.sin(latitude) * np.cos(north) * np.cos(east)
        z = np.sin(latitude) * np.sin(north) + np.cos(latitude) * np.cos(north) * np.cos(east)
        return (np.array([x, y]) * EARTH_RADIUS / np.sinc(np.arccos(z.clip(-1, 1)) / np.pi)).T

    return shapely.transform(country, projected)


def countries(settings: Namespace, home: Path) -> None:
    folder, rights = settings.data / "countries", {"Longitude and latitude": [], "Metres": []}
    added = shapeseek("add", folder / "50m.geojson", "--id-property", "NAME", "--store", home / "store")
    stored = {line["id"] for line in added if line.get("state") == "applied"}
    print(f"{len(stored)} of {len(added)} features are stored.")
    with LocalClient(home / "store") as client:
        for feature in json.loads((folder / "110m.geojson").read_bytes())["features"]:
            if (name := feature["properties"]["NAME"]) in stored:
                queries = (
                    {"polygon": feature},
                    {"polygon": in_metres(shape(feature["geometry"]))},
                )
                for (row, some), query in zip(rights.items(), queries, strict=True):
                    some.append((first := client.search(**query).hits[0].id) == name)
                    if not some[-1]:
                        print(f"  {row}: {name} finds {first}.")
    print_table(
        ("110m query", "Its 50m self is first"), [(row, percent(some)) for row, some in rights.items()]
    )


# The release reads no GeoJSON, so it is sent the same rings through its client.
_LOAD_RINGS = """
import json, sys
from shapeseek.client import Client, Item
with Client(sys.argv[1], timeout=3600) as client, open(sys.argv[2]) as lines:
    features = (json.loads(line.rstrip(",\\n")) for line in lines if '"Feature"' in line)
    items = (
        Item(one["properties"]["name"], polygon=one["geometry"]["coordinates"][0], metadata=one["properties"])
        for one in features
    )
    assert all(write.state == "applied" for write in client.upsert(items, wait=True))
"""


def write_features(path: Path, count: int) -> None:
    chance = np.random.default_rng(SEED)
    with path.open("w") as file:
        file.write('{"type": "FeatureCollection", "features": [\n')
        for number in range(count):
            ring = blob(number, 24)
            ring = (ring / np.ptp(ring) * 0.001 + chance.uniform((5, 45), (15, 55))).round(7).tolist()
            geometry = {"type": "Polygon", "coordinates": [ring + ring[:1]]}
            properties = {"name": f"plot {number}", "zone": number % 40}
            file.write(json.dumps({"type": "Feature", "properties": properties, "geometry": geometry}))
            file.write(",\n" if number + 1 < count else "\n]}\n")


def _load(python: str, store: Path, loader) -> tuple[float, float, float]:
    """Start a server and an indexer, and run a loader. Give its seconds, their CPU seconds and peak MiB."""
    command = [python, *COMMAND[1:], "up", f"--store={store}", "--port=0"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, cwd=store.parent) as up:
        try:
            address = next(line.split()[-1] for line in up.stderr if "Listening" in line)
            time.sleep(5)  # The indexer's workers load their kernels.
            service, used, peak = psutil.Process(up.pid), {}, 0

            def sample(*roots: psutil.Process) -> int:
                memory = 0
                for root in roots:
                    try:
                        for process in (root, *root.children(recursive=True)):
                            used[process.pid] = sum(process.cpu_times()[:2])
                            memory += process.memory_full_info().uss
                    except psutil.Error:
                        continue
                return memory

            sample(service)
            before, started = sum(used.values()), time.perf_counter()
            loading = psutil.Popen([python, *loader(address)], stdout=subprocess.DEVNULL, cwd=store.parent)
            while loading.poll() is None:
                peak = max(peak, sample(service, loading))
                time.sleep(0.25)
            if loading.returncode:
                raise SystemExit("The load failed.")
            return time.perf_counter() - started, sum(used.values()) - before, peak / 2**20
        finally:
            up.terminate()


def loading(settings: Namespace, home: Path) -> None:
    rows, path = [], home / "plots.geojson"
    for count in (settings.features // 10, settings.features):
        write_features(path, count)
        add = *COMMAND[1:], "add", path, "--id-property=name"
        runs = {"`add`": (sys.executable, lambda address, add=add: [*add, f"--server={address}"])}
        if settings.release_python:
            runs["0.1.0's `upsert`"] = (
                settings.release_python,
                lambda address: ["-c", _LOAD_RINGS, address, path],
            )
        for name, (python, loader) in runs.items():
            figures = _load(python, home / f"store-{len(rows)}", loader)
            rows.append((name, f"{count:,}", *(f"{figure:.1f}" for figure in figures)))
    print_table(("", "Features", "Seconds", "CPU seconds", "Peak memory, MiB"), rows)


def run(settings: Namespace) -> None:
    for part in (dxf, sheets, countries, loading):
        if settings.part in (None, part.__name__):
            with TemporaryDirectory(dir=settings.cache) as home:
                part(settings, Path(home))
