"""Descriptors of a figure's outlines, invariant to rotation, mirroring, scale and translation.

Each starts with Fourier magnitudes of an outline's direction and quantiles of its turns, whose L1 distance
tracks the median distance plus the residual. Its position, size and weight in the figure follow.
"""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrays import Bytes, Floats, Indices
from shapeseek.shapes.descriptors.figures import (
    AREA_SHARE,
    HOLE,
    SHARE,
    SIZE,
    Figures,
    X,
    Y,
    lay_out,
    new_layout,
)
from shapeseek.shapes.kernels.jit import kernel
from shapeseek.shapes.kernels.lanes_simd import LANES
from shapeseek.shapes.units import SAMPLES, STEP_RADIANS, STEPS

# The terms were chosen greedily, and weighed by least squares, on pairs of outlines of icons and logos.
# For a multiple of the direction: each harmonic, and the steps of a byte that a magnitude of 1 is worth.
HARMONICS = {1: {-8: 184, -5: 140, -4: 181, 0: 66, 1: 194, 2: 115, 3: 84}, 2: {-3: 82, -2: 130}}
# For the turns over a number of samples: each rank among them, and the steps that a step of turn is worth.
QUANTILES = {4: {6: 1.25, 32: 5.5, 64: 5.0}, 16: {32: 0.9, 96: 1.2}, 32: {32: 1.1}, 64: {96: 1.4}}
SHAPE_SIZE = sum(map(len, HARMONICS.values())) + sum(map(len, QUANTILES.values()))

X_AT, Y_AT, SIZE_AT, SHARE_AT, AREA_SHARE_AT, HOLE_AT, INVARIANTS_SIZE = range(SHAPE_SIZE, SHAPE_SIZE + 7)
"""These bytes follow the shape's. The size and the share are kept as square roots."""
# One radius of the figure is this many steps from the middle of a byte, and a size of one radius this many.
POSITION_STEPS, MIDDLE, SIZE_STEPS = 50, 128, 128
# Lighter outlines than these seldom change which figures lead.
MAX_SLOTS = 128

_TURNS = np.arange(STEPS) * STEP_RADIANS
_DIRECTIONS = {multiple: np.exp(1j * multiple * _TURNS).astype(np.complex64) for multiple in HARMONICS}
_WAVES = {
    multiple: np.array(
        [
            np.exp(-1j * math.tau * harmonic * np.arange(SAMPLES) / SAMPLES) * steps / SAMPLES
            for harmonic, steps in terms.items()
        ],
        np.complex64,
    )
    for multiple, terms in HARMONICS.items()
}
# This many outlines at a time keep the work in the processor's cache.
_CHUNK = 2048


class FigureBlocks(NamedTuple):
    """Holds the invariants of LANES figures side by side, so that one instruction reads all of them."""

    figure_blocks: Bytes
    """It is (slots, INVARIANTS_SIZE, LANES). A block's slot j has each figure's outline j, or zeros."""
    block_starts: Indices
    """Block b has the slots from block_starts[b] to block_starts[b + 1]."""
    block_figures: Indices
    """The figure in each lane of each block. The last block may have fewer."""


def invariants_of(figures: Figures) -> Bytes:
    """Compute (INVARIANTS_SIZE, n) uint8 descriptors, with a column for each of the figures' n `rows`."""
    invariants = np.empty((INVARIANTS_SIZE, len(figures.rows)), np.uint8)
    for start in range(0, len(figures.rows), _CHUNK):
        checkpoint()
        signatures = figures.signatures[figures.rows[start : start + _CHUNK]]
        terms = [np.abs(_WAVES[one] @ _DIRECTIONS[one].take(signatures).T) for one in HARMONICS]
        for span, ranks in QUANTILES.items():
            turns = np.sort((signatures - np.roll(signatures, span, axis=1)).view(np.int8).astype(np.int32))
            terms += [MIDDLE + steps * turns[None, :, rank] for rank, steps in ranks.items()]
        invariants[:SHAPE_SIZE, start : start + _CHUNK] = np.rint(np.concatenate(terms)).clip(0, 255)
    layout = layouts_of(figures).T
    places = (
        *(MIDDLE + POSITION_STEPS * layout[[X, Y]]),
        (SIZE_STEPS * np.sqrt(layout[SIZE])).clip(1),
        (255 * np.sqrt(layout[SHARE])).clip(1),
        255 * layout[AREA_SHARE],
        layout[HOLE],
    )
    invariants[SHAPE_SIZE:] = np.rint(places).clip(0, 255)
    return invariants


@kernel
def layouts_of(figures: Figures) -> Floats:
    """Return the rows of every figure's layout in turn, as (n, 7) float64."""
    layout = new_layout()
    layouts = np.empty((len(figures.rows), layout.shape[1]))
    for figure in range(len(figures.starts) - 1):
        for i in range(lay_out(figures, figure, layout)[0]):
            for column in range(layout.shape[1]):
                layouts[figures.starts[figure] + i, column] = layout[i, column]
    return layouts


def blocks_of(invariants: Bytes, starts: Indices) -> FigureBlocks:
    """Lay figures side by side with others of as many outlines. Figure f's columns begin at starts[f]."""
    counts = np.minimum(np.diff(starts), MAX_SLOTS)
    figures = np.argsort(counts, kind="stable")
    counts = counts[figures]
    block_starts = np.append(0, np.maximum.reduceat(counts, np.arange(0, len(counts), LANES)).cumsum())
    places = np.repeat(np.arange(len(figures)), counts)
    slots = np.arange(len(places)) - (counts.cumsum() - counts)[places]
    blocks = np.zeros((block_starts[-1], INVARIANTS_SIZE, LANES), np.uint8)
    blocks[block_starts[places // LANES] + slots, :, places % LANES] = invariants.T[
        starts[figures][places] + slots
    ]
    return FigureBlocks(blocks, block_starts.astype(np.int32), figures.astype(np.int32))
