"""Damaged queries: accuracy against occlusion and impulsive noise, and pieces in `part` mode."""

from argparse import Namespace
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from matplotlib.figure import Figure
from PIL import Image, ImageDraw

from benchmarks.harness import labelled_files, print_table, server, shapeseek
from benchmarks.peers import main_outline
from shapeseek.shapes.arrays import Points

RANKINGS = ("euclidean", "median", "elastic")
QUERY_STEP = 5
# A spike's height, as a share of the shape's extent.
SPIKE = 0.08
PIECE_SHARES = (0.25, 0.4, 0.6)
PAGE = 400

Chance = np.random.Generator


def _posed(points: Points, chance: Chance) -> Points:
    """Turned, scaled and begun at random."""
    turned = np.roll(points @ (1, 1j), chance.integers(len(points))) * np.exp(2j * np.pi * chance.random())
    return np.column_stack([turned.real, turned.imag]) * chance.uniform(0.5, 2)


def _occluded(points: Points, share: float, _: Chance) -> Points:
    return points[round(share * len(points)) :]


def _spiked(points: Points, share: float, chance: Chance) -> Points:
    along = np.roll(points, -1, axis=0) - np.roll(points, 1, axis=0)
    normals = along[:, ::-1] * (1, -1) / np.linalg.norm(along, axis=1, keepdims=True)
    heights = (chance.random(len(points)) < share) * chance.uniform(-1, 1, len(points))
    return points + normals * (heights * SPIKE * np.ptp(points, axis=0).max())[:, None]


DAMAGES: dict[str, tuple[Callable[[Points, float, Chance], Points], tuple[float, ...]]] = {
    "Share of the outline cut away": (_occluded, (0, 0.05, 0.1, 0.15, 0.2, 0.3, 0.4)),
    "Share of the points that are spikes": (_spiked, (0, 0.01, 0.02, 0.04, 0.06, 0.1, 0.15)),
}


def _id(path: Path) -> str:
    return "/".join(path.parts[-3:])


def _pieces(files: list[Path], store: Path, share: float) -> str:
    """Each is drawn as a line, and goes through `shapeseek search`."""
    chance, drawn = (
        np.random.default_rng(1),
        [store.with_name(f"{number}.png") for number in range(len(files))],
    )
    for file, path in zip(files, drawn, strict=True):
        piece = _posed(main_outline(file), chance)
        piece = piece[: round(share * len(piece))]
        piece = (piece - piece.min(axis=0)) * (0.9 * PAGE / np.ptp(piece, axis=0).max()) + 0.05 * PAGE
        ImageDraw.Draw(page := Image.new("L", (PAGE, PAGE), 255)).line(piece.ravel().tolist(), 0, 3, "curve")
        page.save(path)
    results = shapeseek("search", *drawn, "--mode", "part", "--store", store)
    found = [
        _id(file) in [hit["id"] for hit in one.get("hits", [])]
        for file, one in zip(files, results, strict=True)
    ]
    return f"{100 * np.mean(found):.1f}"


def run(settings: Namespace) -> None:
    files = labelled_files(settings.data / "mpeg7")[::QUERY_STEP]
    figure = Figure((9, 3.6), layout="constrained")
    with TemporaryDirectory() as home:
        shapeseek("index", settings.data / "mpeg7", "--store", store := Path(home, "store"))
        with server(store) as client:

            def share_found(queries: list[Points], **options: str) -> float:
                lists = (client.search(polygon=points, **options).hits for points in queries)
                return 100 * np.mean(
                    [_id(file) in [hit.id for hit in hits] for file, hits in zip(files, lists, strict=True)]
                )

            for axes, (name, (damage, shares)) in zip(
                figure.subplots(1, 2, sharey=True), DAMAGES.items(), strict=True
            ):
                chance, rows = np.random.default_rng(1), []
                queries = [
                    [damage(_posed(main_outline(file), chance), share, chance) for file in files]
                    for share in shares
                ]
                for ranking in RANKINGS:
                    found = [share_found(some, ranking=ranking) for some in queries]
                    axes.plot(shares, found, "o-", label=ranking)
                    rows.append((ranking, *(f"{one:.1f}" for one in found)))
                axes.set(xlabel=name, ylim=(0, 102))
                axes.grid(alpha=0.3)
                print_table((name, *(f"{share:.0%}" for share in shares)), rows)
            whole = [_posed(main_outline(file), chance) for file in files]
            strokes = [
                share_found([one[: round(share * len(one))] for one in whole], mode="part")
                for share in PIECE_SHARES
            ]
        print_table(
            ("`part`, by the piece's share", *(f"{share:.0%}" for share in PIECE_SHARES)),
            [
                ("As points", *(f"{one:.1f}" for one in strokes)),
                ("As a picture of a line", *(_pieces(files, store, share) for share in PIECE_SHARES)),
            ],
        )
    figure.axes[0].set_ylabel("Source in the first ten, %")
    figure.axes[0].legend(loc="lower left")
    figure.savefig(plot := settings.cache / "damage.png", dpi=90)
    print(f"The plot is {plot}.")
