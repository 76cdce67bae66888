"""Score pairs by their lines, which a line icon and its filled twin share although their outlines differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.descriptors.edge_points import Contours
from shapeseek.shapes.descriptors.orientation_grid import Grids, grids_of
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances.alignment import COPY_SCORE, AlignmentLimits, Match
from shapeseek.shapes.distances.grid_matching import ANGLES, MIRRORED, GridMatcher
from shapeseek.shapes.verification.scoring import line_scores
from shapeseek.shapes.verification.sketch_alignment import place_sketch

# The outlines' alignment stands if it is within this many degrees of the grids', since it is the more exact.
SAME_POSE = 30


def better_as_lines(
    sketch: Sketch, figures: Sequence[Sequence[Outline]], matches: Sequence[Match], limits: AlignmentLimits
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the place of each figure that scores more as lines, and the fields of its verdict that change."""
    places = [at for at, match in enumerate(matches) if match.score < COPY_SCORE]
    if not places:
        return
    grids, before = _grids([figures[at] for at in places]), np.array([matches[at].score for at in places])
    distances, views = GridMatcher(sketch, limits).distances(grids, np.arange(len(places), dtype=np.int32))
    scores = line_scores(before, distances).round(6)
    for row in np.flatnonzero(scores > before).tolist():
        match, view = replace(matches[places[row]], score=scores.item(row)), views.item(row)
        apart = abs(math.remainder(match.rotation + math.degrees(ANGLES[view]), 360))
        if match.mirrored == MIRRORED[view] and apart <= SAME_POSE:
            yield places[row], {"match": match}
        else:
            pose = place_sketch(sketch, grids, row, view, limits)._asdict()
            covered = {name: pose.pop(name) for name in ("query_covered", "covered")}
            yield places[row], {"match": replace(match, **pose), "difference_box": None, **covered}


def _grids(figures: Sequence[Sequence[Outline]]) -> Grids:
    outlines = [outline for figure in figures for outline in figure]
    starts, ones = np.cumsum([0, *map(len, figures)], dtype=np.int32), np.ones(len(outlines))
    placements = np.array([(*one.centre, one.perimeter) for one in outlines], np.float64)
    return grids_of(Contours(np.array([one.curve for one in outlines]), placements, ones, ones, starts))
