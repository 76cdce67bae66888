"""Choose which of the proposed poses to fit, and read only the images that those need."""

import math
from collections.abc import Callable, Iterable, Sequence
from itertools import islice
from typing import NamedTuple

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.search.containment.placing import Pair, circle_of
from shapeseek.shapes.containment.hypotheses import Hypotheses
from shapeseek.shapes.distances.alignment import AlignmentLimits

# After a find, this share of the fits is allowed again, since a picture with one mark may have many.
PATIENCE = 0.4
# A pose inside a find is not tried if its priority is lower than the find's by this much.
HOPELESS = 5.0
# A mark may be in thousands of stored pictures, and only this many stay decoded.
MAX_PICTURES = 24

Loader = Callable[[list[int]], Iterable[tuple[Pair, Hypotheses] | None]]
"""Reads some of the candidates, each with its poses in the picture's pixels. One that is gone is None."""


class Budget(NamedTuple):
    """How much work verification may do."""

    fits: float
    """How many poses are fitted if none is a find."""
    image_cost: float
    """Reading an image counts as this many of those."""
    batch: int
    """The images of this many poses are read at once."""
    tries: int
    """How many poses one figure gets in one place."""


def fit_likeliest(
    proposed: Sequence[Hypotheses], load: Loader, budget: Budget, limits: AlignmentLimits
) -> list[Pair]:
    """Fit the candidates' poses in order of priority, and return the pairs for which some pose held."""
    queue = sorted(
        (-priority, at, pose)
        for at, poses in enumerate(proposed)
        for pose, priority in enumerate(poses.priorities.tolist())
    )
    left, loaded = budget.fits, dict[int, tuple[Pair, Hypotheses] | None]()
    finds: list[tuple[complex, float, float]] = []

    def is_open(entry: tuple[float, int, int]) -> bool:
        centre, radius = circle_of(proposed[entry[1]].maps[entry[2]]) if finds else (0, 0)
        return not any(
            entry[0] > cost and abs(centre - other) + radius < 2 * size for other, size, cost in finds
        )

    for place, (cost, at, pose) in enumerate(queue):
        if left <= 0:
            break
        if not is_open(queue[place]):
            continue
        checkpoint()
        if at not in loaded:
            ahead = islice(filter(is_open, queue[place:]), min(math.ceil(left), budget.batch))
            wanted = sorted({number for _, number, _ in ahead} - loaded.keys())
            loaded |= zip(wanted, load(wanted), strict=True)
            left -= budget.image_cost * len(wanted)
            for old in list(loaded.values())[-MAX_PICTURES - len(wanted) : -MAX_PICTURES]:
                if old and old[0].is_query_inside:
                    old[0].scene = None
        if (one := loaded[at]) and (pair := one[0]).is_new(one[1].maps[pose], budget.tries):
            left -= 1
            if pair.try_pose(one[1].maps[pose], one[1].anchors[pose], limits):
                left = max(PATIENCE * budget.fits, 1)
                if not pair.is_query_inside:  # Only then are all the poses in one picture.
                    finds.append((*circle_of(one[1].maps[pose]), cost + HOPELESS))
    return [one[0] for one in loaded.values() if one and one[0].places]
