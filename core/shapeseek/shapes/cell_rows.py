"""Collect the rows of chosen cells."""

from shapeseek.shapes.arrays import Flags, Indices, Integers
from shapeseek.shapes.jit import kernel


@kernel
def collect_rows(cells: Integers, starts: Indices, rows: Indices, available: Flags, found: Indices) -> int:
    """Write the cells' available rows to `found`, mark them as taken, and say how many there were."""
    count = 0
    for cell in cells:
        for at in range(starts[cell], starts[cell + 1]):
            if available[rows[at]]:
                available[rows[at]] = False
                found[count] = rows[at]
                count += 1
    return count
