"""Wobbly drawings of plain symbols, as a hand with a mouse makes them."""

from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Points

# In shares of the drawing's extent: how far a stroke wanders, and how far it is misplaced.
WANDER, MISPLACEMENT = 0.012, 0.012
# The whole drawing is also stretched and slanted by about this much.
DISTORTION = 0.06


class Doodle(NamedTuple):
    """A symbol's strokes in a square of 100, and a pattern for the names of the icons that fit it."""

    strokes: list[Points | list[tuple[int, int]]]
    fitting: str


def _arc(x: float, y: float, radius: float, first: float = 0, last: float = 360) -> Points:
    angles = np.radians(np.linspace(first, last, 32))
    return np.column_stack([x + radius * np.cos(angles), y + radius * np.sin(angles)])


DOODLES = {
    "plus": Doodle([[(50, 0), (50, 100)], [(0, 50), (100, 50)]], "plus"),
    "tick": Doodle([[(0, 55), (33, 88), (100, 12)]], "check"),
    "cross": Doodle([[(0, 0), (100, 100)], [(100, 0), (0, 100)]], "x|xmark"),
    "arrow": Doodle(
        [[(0, 50), (100, 50)], [(68, 22), (100, 50), (68, 78)]], "arrow-right(-long)?|move-right"
    ),
    "magnifying glass": Doodle([_arc(35, 35, 35), [(60, 60), (100, 100)]], "magnifying-glass|search"),
    "smiley": Doodle(
        [_arc(50, 50, 50), _arc(33, 36, 3), _arc(67, 36, 3), _arc(50, 50, 28, 25, 155)],
        "face-(smile|grin)(-beam|-wide)?|smile|face-slightly-smiling",
    ),
    "beamed note": Doodle(
        [_arc(14, 86, 13), _arc(76, 74, 13), [(27, 86), (27, 14), (89, 0), (89, 74)]],
        "music|(eigh|sixteen)th-notes",
    ),
    "house": Doodle(
        [
            [(8, 45), (8, 100), (92, 100), (92, 45)],
            [(0, 50), (50, 0), (100, 50)],
            [(38, 100), (38, 65), (62, 65), (62, 100)],
        ],
        "house(-chimney)?|home",
    ),
    "key": Doodle(
        [_arc(17, 50, 17), [(34, 50), (100, 50)], [(96, 50), (96, 66)], [(80, 50), (80, 64)]],
        "key(-round|-square)?",
    ),
}


def wobbly(doodle: Doodle, chance: np.random.Generator) -> list[Points]:
    """Draw a symbol once, as strokes of (n, 2) points."""
    distortion, strokes = np.eye(2) + chance.normal(0, DISTORTION, (2, 2)), []
    for corners in doodle.strokes:
        path = np.asarray(corners, float) @ (1, 1j)
        lengths = np.append(0, np.abs(np.diff(path)).cumsum())
        along = np.linspace(0, lengths[-1], max(round(lengths[-1] / 2), 8))
        knots = np.arange(0, lengths[-1] + 25, 25)
        wander = np.interp(along, knots, chance.normal(0, 100 * WANDER, (len(knots), 2)) @ (1, 1j))
        line = np.interp(along, lengths, path) + wander + chance.normal(0, 100 * MISPLACEMENT, 2) @ (1, 1j)
        strokes.append(np.column_stack([line.real, line.imag]) @ distortion)
    return strokes
