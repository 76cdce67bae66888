"""Stage one: choose the rows that are worth ranking."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from shapeseek.shapes.arrays import Indices, Integers
from shapeseek.shapes.cell_rows import collect_rows
from shapeseek.store.parts import RowKind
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
WORTHWHILE_SHARE = 0.25


@dataclass(frozen=True)
class Candidates:
    rows: list[Indices]
    """For each part of the snapshot."""
    wavelet: int = 0
    eoac: int = 0
    scanned: int = 0
    narrowed: bool = False
    """The ranking dropped some of them by a rough measure."""

    @property
    def exact(self) -> bool:
        return self.wavelet + self.eoac == 0 and not self.narrowed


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
    shares, cells = CHANNEL_SHARES[kind], {}
    for quantiser, sizes in snapshot.cell_sizes[kind].items():
        total = int(sizes[0].sum())
        budget = breadth * CANDIDATES_PER_ROOT * math.sqrt(total * max(k / 10, 1))
        if budget < WORTHWHILE_SHARE * total:
            channels = zip(nearest_cells(quantiser), sizes, shares.values(), strict=True)
            cells[quantiser] = [_enough(order, size, share * budget) for order, size, share in channels]

    chosen, counts = [], dict.fromkeys([*shares, "scanned"], 0)
    for part in snapshot.parts:
        live = part.live[kind]
        if part.quantiser is None or part.quantiser not in cells:
            chosen.append(live.rows)
            counts["scanned"] += live.size
            continue
        available, rows, filled = live.alive.copy(), np.empty(live.size, np.int32), 0
        for channel, wanted, lists in zip(shares, cells[part.quantiser], live.channels, strict=True):
            added = collect_rows(wanted, *lists, available, rows[filled:])
            counts[channel] += added
            filled += added
        chosen.append(rows[:filled])
    return Candidates(chosen, narrowed=False, **counts)


def _enough(order: Integers, sizes: Integers, budget: float) -> Integers:
    running = np.minimum(sizes[order], math.ceil(LARGEST_CELL_SHARE * budget)).cumsum()
    return order[: running.searchsorted(int(budget)) + 1]
