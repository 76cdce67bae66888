"""`part` mode: an open piece of outline against every stretch of every stored outline."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.modes import Hit, Options, outline_hit
from shapeseek.server.shares import Found
from shapeseek.server.shortlists import search_by
from shapeseek.shapes.arrays import Floats, Indices, Integers, Points, Vectors
from shapeseek.shapes.matching import Turns
from shapeseek.shapes.piece_matching import DISTANCE, RESIDUAL, fit_piece, glance, probe_of
from shapeseek.shapes.piece_placing import place_piece
from shapeseek.shapes.pieces import Piece, checked_piece, describe_piece
from shapeseek.store.batch import RowKind
from shapeseek.store.parts import Part
from shapeseek.store.snapshot import Searchable, Snapshot

# Outlines on which the piece is fitted, times the root of their number: chance fits grow with a collection.
SHORTLIST_PER_ROOT = 5
# Outlines that take a few milliseconds to glance at, and to fit.
GLANCES_AT_ONCE = 8192
FITS_AT_ONCE = 256


def search_part(searched: Searchable, points: Points, options: Options) -> Found:
    """`points` is an open polyline, at any scale and in either direction."""
    return search_by(
        partial(_PartMeasure, describe_piece(checked_piece(points)), options.turns), searched, options
    )


class _PartMeasure:
    def __init__(self, piece: Piece, turns: Turns, snapshot: Snapshot) -> None:
        self._piece, self._probe = piece, probe_of(piece, turns)
        self.shortlist = round(SHORTLIST_PER_ROOT * math.sqrt(snapshot.sizes[RowKind.OUTLINE]))

    def live(self, part: Part) -> Integers:
        return part.rows(RowKind.OUTLINE).astype(np.int64)

    def images(self, part: Part) -> Indices:
        return part.batch.images

    def promises(self, live: dict[Part, Integers]) -> Vectors:
        costs = []
        for part, rows in live.items():
            for start in range(0, len(rows), GLANCES_AT_ONCE):
                checkpoint()
                chunk = rows[start : start + GLANCES_AT_ONCE]
                costs.append(glance(self._probe, part.batch.signatures, part.batch.angles, chunk))
        return -np.concatenate(costs).astype(np.float32)

    def results(self, part: Part, entries: Integers) -> Iterator[Floats]:
        for start in range(0, len(entries), FITS_AT_ONCE):
            chunk = entries[start : start + FITS_AT_ONCE]
            yield fit_piece(self._probe, part.batch.signatures, part.batch.angles, chunk)

    def distances(self, results: Floats) -> Floats:
        return results[..., DISTANCE] + results[..., RESIDUAL]

    def hit(self, part: Part, entry: int, result: Floats) -> Hit:
        batch = part.batch
        match, stretch = place_piece(
            self._piece, result, batch.signatures[entry], batch.angles.item(entry), batch.placements[entry]
        )
        return replace(outline_hit(batch, entry, match), stretch=stretch)
