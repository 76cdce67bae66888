"""Stage one: choose the outlines that are worth ranking."""

import math
from dataclasses import dataclass

import numpy as np

from shapeseek.shapes.arrays import Indices, Integers
from shapeseek.shapes.cell_rows import collect_rows
from shapeseek.shapes.description import Outline
from shapeseek.store.snapshot import Snapshot

# Times the root of the collection's size: the candidates for ten hits. They grow as the root of k.
CANDIDATES_PER_ROOT = 28
# The EOAC channel finds few hits that the wavelet channel misses, so it gets few of the candidates.
CHANNEL_SHARES = (0.97, 0.03)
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

    @property
    def exact(self) -> bool:
        return self.wavelet + self.eoac == 0


def everything(snapshot: Snapshot) -> Candidates:
    return Candidates([part.rows for part in snapshot.parts], scanned=snapshot.outline_count)


def propose(snapshot: Snapshot, query: Outline, k: int) -> Candidates:
    """The live rows of the most promising cells in either channel, and every row that is in no cell."""
    cells = {}
    for quantiser, sizes in snapshot.cell_sizes.items():
        outlines = int(sizes[0].sum())
        budget = CANDIDATES_PER_ROOT * math.sqrt(outlines * max(k / 10, 1))
        if budget < WORTHWHILE_SHARE * outlines:
            channels = zip(
                quantiser.nearest_cells(query.signature, query.eoac), sizes, CHANNEL_SHARES, strict=True
            )
            cells[quantiser] = [_enough(order, size, share * budget) for order, size, share in channels]

    chosen, counts, scanned = [], [0, 0], 0
    for part in snapshot.parts:
        if part.quantiser is None or part.quantiser not in cells:
            chosen.append(part.rows)
            scanned += part.size
            continue
        available, rows, filled = part.alive.copy(), np.empty(part.size, np.int32), 0
        for channel, lists in enumerate(part.batch.inverted_lists()):
            added = collect_rows(cells[part.quantiser][channel], *lists, available, rows[filled:])
            counts[channel] += added
            filled += added
        chosen.append(rows[:filled])
    return Candidates(chosen, counts[0], counts[1], scanned)


def _enough(order: Integers, sizes: Integers, budget: float) -> Integers:
    running = np.minimum(sizes[order], math.ceil(LARGEST_CELL_SHARE * budget)).cumsum()
    return order[: running.searchsorted(int(budget)) + 1]
