"""Collect the rows of chosen cells."""

import numpy as np

from shapeseek.shapes.arrays import Flags, Indices, Integers
from shapeseek.shapes.jit import kernel


@kernel
def collect_rows(
    cells: Integers,
    starts: Indices,
    rows: Indices,
    owners: Indices,
    alive: Flags,
    taken: Flags,
    found: Indices,
) -> int:
    """Write the cells' rows to `found` and mark them, if their owners are alive and they are not yet taken.

    Says how many there were. `found` needs room for one more.
    """
    count = np.uint64(0)
    for cell in cells:
        for at in range(np.uint64(starts[cell]), np.uint64(starts[cell + 1])):
            row = np.uint32(rows[at])
            found[count] = row
            # With no branch, which under a filter would be mispredicted half of the time.
            count += np.uint64(alive[np.uint32(owners[row])] & (not taken[row]))
            taken[row] = True
    return int(count)
