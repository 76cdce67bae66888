"""Many closed curves in one array."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Complexes, Indices, Integers


class Curves(NamedTuple):
    """Closed curves of any lengths. Curve c has points[starts[c] : starts[c + 1]]."""

    points: Complexes
    starts: Indices

    def take(self, numbers: Integers) -> "Curves":
        """Return the curves that have some numbers, in that order."""
        sizes = np.diff(self.starts)[numbers]
        starts = starts_of(sizes)
        places = np.repeat(self.starts[numbers] - starts[:-1], sizes) + np.arange(starts[-1])
        return Curves(self.points[places], starts)


def starts_of(sizes: Indices | Integers) -> Indices:
    """Return where each of n runs of some sizes starts, and then the end, as (n + 1,) int32."""
    return np.append(0, np.cumsum(sizes)).astype(np.int32)


def joined(parts: Sequence[Curves]) -> Curves:
    """Return the curves of all the parts, in order."""
    sizes = np.concatenate([np.diff(part.starts) for part in parts])
    return Curves(np.concatenate([part.points for part in parts]), starts_of(sizes))
