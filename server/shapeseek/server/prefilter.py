"""Stage one: choose the rows that are worth ranking."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapeseek.shapes.arrays import Floats, Indices, Integers
from shapeseek.shapes.cell_rows import collect_rows
from shapeseek.store.batch import RowKind
from shapeseek.store.parts import Part
from shapeseek.store.snapshot import Snapshot

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser

# Times the root of the collection's size: the candidates for ten hits. They grow as the root of k.
CANDIDATES_PER_ROOT = 28
# For outlines, the EOAC channel finds few hits that the wavelet channel misses, so it gets few candidates.
CHANNEL_SHARES = {RowKind.OUTLINE: {"wavelet": 0.97, "eoac": 0.03}, RowKind.PAGE: {"eoac": 1.0}}
# A cell of copies, such as circles, counts as at most this share, so that it cannot crowd out its neighbours.
LARGEST_CELL_SHARE = 0.125
# A prefilter that would keep more than this share of a collection saves too little to risk a miss.
WORTHWHILE_SHARE = 0.5
# Cells that yield less of their expected rows than this have been emptied by a filter or by deletions.
LEAST_YIELD = 0.7


@dataclass(frozen=True)
class Candidates:
    rows: list[Indices]
    """For each part of the snapshot."""
    wavelet: int = 0
    eoac: int = 0
    scanned: int = 0

    @property
    def exact(self) -> bool:
        return self.wavelet + self.eoac == 0


def unfiltered(rows: list[Indices]) -> Candidates:
    return Candidates(rows, scanned=sum(map(len, rows)))


def propose(
    snapshot: Snapshot,
    kind: RowKind,
    nearest_cells: Callable[["Quantiser"], Sequence[Integers]],
    k: int,
    breadth: float,
) -> Candidates:
    """The live rows of each channel's most promising cells, and every row that is in no cell."""
    shares = CHANNEL_SHARES[kind]
    chosen: dict[Part, Indices] = {}
    counts = np.zeros(len(shares), np.int64)
    for quantiser, (parts, sizes) in snapshot.cells(kind).items():
        total = sum(part.sizes[kind] for part in parts)
        budget = reach = breadth * CANDIDATES_PER_ROOT * math.sqrt(total * max(k / 10, 1))
        orders = nearest_cells(quantiser) if budget < WORTHWHILE_SHARE * total else ()
        while orders and reach < total:
            channels = zip(orders, sizes, shares.values(), strict=True)
            cells = [_enough(order, size, share * reach) for order, size, share in channels]
            rows, found = zip(*(_collected(part, kind, cells) for part in parts), strict=True)
            if sum(map(len, rows)) >= LEAST_YIELD * budget:
                chosen |= zip(parts, rows, strict=True)
                counts += np.sum(found, axis=0)
                break
            reach *= 2
    proposed = dict(zip(shares, counts.tolist(), strict=True))
    return Candidates(
        [chosen[part] if part in chosen else part.rows(kind) for part in snapshot.parts],
        proposed.get("wavelet", 0),
        proposed["eoac"],
        sum(part.sizes[kind] for part in snapshot.parts if part not in chosen),
    )


def _enough(order: Integers, sizes: Floats, budget: float) -> Integers:
    running = np.minimum(sizes.take(order), LARGEST_CELL_SHARE * budget).cumsum()
    return order[: running.searchsorted(budget) + 1]


def _collected(part: Part, kind: RowKind, cells: list[Integers]) -> tuple[Indices, list[int]]:
    """The rows, and how many each channel added."""
    owners = part.batch.owners(kind)
    counts: list[int] = []
    taken, rows = np.zeros(len(owners), np.bool_), np.empty(len(owners) + 1, np.int32)
    for wanted, lists in zip(cells, part.batch.channels(kind), strict=True):
        counts.append(collect_rows(wanted, *lists, owners, part.alive_images, taken, rows[sum(counts) :]))
    return rows[: sum(counts)], counts
