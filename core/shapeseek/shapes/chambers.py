"""What a pen line encloses, though it has gaps."""

import numpy as np

from shapeseek.shapes.arrays import Flags, Indices, Integers, Vectors
from shapeseek.shapes.jit import helper, kernel

# A chamber is closed if its way out is narrower than this share of its own width.
NECK_SHARE = 0.6


@kernel
def enclosed(clearance: Vectors, order: Integers, widest_neck: float) -> Flags:
    """Flood the page from its most open places, and mark what floods apart from the outside.

    `clearance` is each pixel's distance from the ink, negative within it, so that floods meet along the
    middle of the line and straight across its gaps. `order` lists the flat indices from the highest
    clearance down. The frame must be bare and no neck's equal.
    """
    rows, columns = clearance.shape
    heights = clearance.ravel()
    outside = rows * columns
    leaders = np.full(outside + 1, -1, np.int32)
    leaders[outside] = outside
    for at in range(outside):
        if at < columns or at >= outside - columns or (at + 1) % columns < 2:
            leaders[at] = outside
    for at in order:
        if leaders[at] >= 0:
            continue
        # Join the flood of the most open neighbour. A flood's leader is its most open pixel.
        leaders[at], highest = at, -np.inf
        for other in (at - 1, at + 1, at - columns, at + columns):
            if leaders[other] >= 0 and heights[other] > highest:
                leaders[at], highest = _leader(leaders, other), heights[other]
        for other in (at - 1, at + 1, at - columns, at + columns):
            if leaders[other] < 0:
                continue
            larger, smaller = _leader(leaders, at), _leader(leaders, other)
            if smaller == outside or (larger != outside and heights[smaller] > heights[larger]):
                larger, smaller = smaller, larger
            if larger != smaller and (
                heights[at] > widest_neck or heights[at] > NECK_SHARE * heights[smaller] - 1
            ):
                leaders[smaller] = larger
    inside = np.empty(outside, np.bool_)
    for at in range(outside):
        inside[at] = _leader(leaders, at) != outside
    return inside.reshape(rows, columns)


@helper
def _leader(leaders: Indices, at: int) -> int:
    while leaders[at] != at:
        leaders[at] = leaders[leaders[at]]
        at = leaders[at]
    return at
