"""The two ways to choose the rows that are worth ranking: probing an inverted file, and a coarse scan."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from shapeseek.server.search.query import Options
from shapeseek.server.search.results import CandidateCounts
from shapeseek.shapes.arrays import Floats, Indices, Integers, Vectors
from shapeseek.shapes.ivf.cell_rows import collect_rows
from shapeseek.store.index.segment_data import RowKind
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

if TYPE_CHECKING:
    from shapeseek.shapes.ivf.quantiser import Quantiser

# Ten hits get this many candidates times the root of the collection's size. They grow as the root of k.
CANDIDATES_PER_ROOT = 28
# For outlines, the EOAC channel finds few hits that the wavelet channel misses, so it gets few candidates.
CHANNEL_SHARES = {
    RowKind.OUTLINE: {"wavelet": 0.97, "eoac": 0.03},
    RowKind.PAGE: {"eoac": 1.0},
    RowKind.FIGURE: {"grid": 1.0},
}
# A cell of copies, such as circles, counts as at most this share, so that it cannot crowd out its neighbours.
MAX_CELL_SHARE = 0.125
# Cells that yield less of their expected rows than this have been emptied by a filter or by deletions.
MIN_YIELD = 0.7
# A prefilter that would keep more than this share of the rows saves too little to risk a miss.
MAX_PROBED_SHARE, MAX_SHORTLIST_SHARE = 0.5, 0.25
# A coarse scan keeps this many more rows for each hit that is wanted.
SHORTLIST_ROWS_A_HIT = 3

Rows = NDArray[Any]
"""An (n,) integer array that numbers some of a segment's outlines, pages or figures."""


class Candidates(NamedTuple):
    """The rows to rank, for each segment that has any, and where they came from."""

    rows: dict[SegmentReader, Rows]
    counts: CandidateCounts

    @classmethod
    def scanned(cls, rows: dict[SegmentReader, Rows]) -> Self:
        """Return rows that no prefilter has chosen as candidates."""
        return cls(_non_empty(rows), CandidateCounts(scanned=sum(map(len, rows.values()))))

    @property
    def size(self) -> int:
        """The number of rows in all segments."""
        return sum(map(len, self.rows.values()))

    def measure(self, function: Callable[[SegmentReader, Rows], NDArray[Any]]) -> NDArray[Any]:
        """Apply a function to each segment's rows, and join its (n,) arrays into one."""
        return np.concatenate([function(reader, rows) for reader, rows in self.rows.items()])

    def take(self, places: Integers) -> dict[SegmentReader, Rows]:
        """Return the rows at some places, an (n,) int64 array that counts through all segments in turn."""
        places, taken = np.sort(places), {}
        for reader, rows in self.rows.items():
            count = places.searchsorted(len(rows))
            taken[reader], places = rows.take(places[:count]), places[count:] - len(rows)
        return _non_empty(taken)


def probe_cells(
    snapshot: Snapshot,
    kind: RowKind,
    nearest_cells: Callable[["Quantiser"], Sequence[Integers]],
    k: int,
    breadth: float,
) -> Candidates:
    """Return the live rows of each channel's nearest cells, and every row that is in no cell.

    `nearest_cells` gives, for each channel, an int64 array of all its cells with the nearest first. `breadth`
    is a factor on the number of candidates. This is multiple-probe search of an inverted file, as in Jégou,
    Douze and Schmid, "Product quantization for nearest neighbor search" (2011), but without their codes.
    """
    shares = CHANNEL_SHARES[kind]
    chosen: dict[SegmentReader, Indices] = {}
    counts = np.zeros(len(shares), np.int64)
    for quantiser, (readers, sizes) in snapshot.cells(kind).items():
        total = sum(reader.sizes[kind] for reader in readers)
        budget = probed = breadth * CANDIDATES_PER_ROOT * math.sqrt(total * max(k / 10, 1))
        orders = nearest_cells(quantiser) if budget < MAX_PROBED_SHARE * total else ()
        while orders and probed < total:
            channels = zip(orders, sizes, shares.values(), strict=True)
            cells = [_first_cells(order, size, share * probed) for order, size, share in channels]
            rows, found = zip(*(_rows_in_cells(reader, kind, cells) for reader in readers), strict=True)
            if sum(map(len, rows)) >= MIN_YIELD * budget:
                chosen |= zip(readers, rows, strict=True)
                counts += np.sum(found, axis=0)
                break
            probed *= 2
    scanned = sum(reader.sizes[kind] for reader in snapshot.readers if reader not in chosen)
    return Candidates(
        _non_empty(
            {reader: chosen[reader] if reader in chosen else reader.rows(kind) for reader in snapshot.readers}
        ),
        CandidateCounts(Counter(dict(zip(shares, counts.tolist(), strict=True))), scanned),
    )


def among(probed: Candidates, allowed: Candidates) -> Candidates:
    """Return the probed rows that are also allowed. If nothing was left out, that is every allowed row."""
    if probed.counts.exact:
        return allowed
    rows = {
        reader: rows[np.isin(rows, allowed.rows[reader], kind="table")]
        for reader, rows in probed.rows.items()
        if reader in allowed.rows
    }
    return Candidates(_non_empty(rows), CandidateCounts(Counter(wavelet=sum(map(len, rows.values())) or 1)))


def coarse_scan(
    everything: Candidates, scores: Callable[[Candidates], Vectors], shortlist: int, options: Options
) -> Candidates:
    """Give every row an approximate score, and keep the best `shortlist` rows and a few for each hit.

    `scores` returns an (n,) float32 array for the rows of all segments in turn, in which higher is better.
    A row that scores minus infinity is never kept.
    """
    budget = round(options.effort * shortlist) + SHORTLIST_ROWS_A_HIT * options.wanted
    if budget > MAX_SHORTLIST_SHARE * everything.size:
        return everything
    scored = scores(everything)
    best = np.flatnonzero(scored > -np.inf)
    if len(best) > budget:
        best = best[np.argpartition(scored[best], -budget)[-budget:]]
    return Candidates(everything.take(best), CandidateCounts(Counter(coarse_scan=len(best))))


def _non_empty(rows: dict[SegmentReader, Rows]) -> dict[SegmentReader, Rows]:
    return {reader: chosen for reader, chosen in rows.items() if len(chosen)}


def _first_cells(order: Integers, sizes: Floats, budget: float) -> Integers:
    running = np.minimum(sizes.take(order), MAX_CELL_SHARE * budget).cumsum()
    return order[: running.searchsorted(budget) + 1]


def _rows_in_cells(reader: SegmentReader, kind: RowKind, cells: list[Integers]) -> tuple[Indices, list[int]]:
    """Return the live rows of each channel's cells without repeats, and how many each channel added."""
    owners = reader.data.owners(kind)
    counts: list[int] = []
    taken, rows = np.zeros(len(owners), np.bool_), np.empty(len(owners) + 1, np.int32)
    for wanted, lists in zip(cells, reader.data.channels(kind), strict=True):
        counts.append(collect_rows(wanted, *lists, owners, reader.alive_images, taken, rows[sum(counts) :]))
    return rows[: sum(counts)], counts
