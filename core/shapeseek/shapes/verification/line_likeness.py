"""Score pairs by their lines, which a line icon and its filled twin share although their outlines differ."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from shapeseek.shapes.arrays import Floats
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.descriptors.edge_points import Contours
from shapeseek.shapes.descriptors.orientation_grid import Grids, grids_of
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances.alignment import COPY_SCORE, AlignmentLimits, Match
from shapeseek.shapes.distances.grid_matching import ANGLES, MIRRORED, GridMatcher
from shapeseek.shapes.verification.scoring import grid_scores, line_scores
from shapeseek.shapes.verification.sketch_alignment import place_sketch

# The outlines' alignment stands if it is within this angle of the grids', since it is the more exact.
SAME_POSE = math.radians(30)


def better_as_lines(
    sketch: Sketch,
    query: Sequence[Outline],
    figures: Sequence[Sequence[Outline]],
    matches: Sequence[Match],
    limits: AlignmentLimits,
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the place of each figure that scores more as lines, and the fields of its verdict that change.

    The grids are compared both in their own best pose and in that of the figure's match.
    """
    places = [at for at, match in enumerate(matches) if match.score < COPY_SCORE]
    if not places:
        return
    figures, matches = [figures[at] for at in places], [matches[at] for at in places]
    grids, matcher = grids_of_outlines(figures), GridMatcher(sketch, limits)
    in_views, views = matcher.distances(grids, np.arange(len(places), dtype=np.int32))
    mirrored = np.array([one.mirrored for one in matches])
    angles, before = -np.radians([one.rotation for one in matches]), np.array([one.score for one in matches])
    as_matched = matcher.distances_in_poses(grids, mirrored, angles)
    distances = np.minimum(in_views, as_matched)
    ours = 1 if sketch.is_pen else thinness_of([query], sketch.length).item()
    theirs = thinness_of(figures, grids.frames[:, 2:].prod(axis=1))
    scores = line_scores(before, distances, ours, theirs, is_lone=len(query) == 1)
    # A picture of a pen drawing scores at least what its strokes would.
    scores = np.maximum(scores, sketch.is_pen * grid_scores(distances)).round(6)
    apart = np.abs(np.angle(np.exp(1j * (angles - ANGLES[views]))))
    stands = (as_matched <= in_views) | ((mirrored == MIRRORED[views]) & (apart <= SAME_POSE))
    for row in np.flatnonzero(scores > before).tolist():
        match = replace(matches[row], score=scores.item(row))
        if stands[row]:
            yield places[row], {"match": match}
        else:
            pose = place_sketch(sketch, grids, row, views.item(row), limits)._asdict()
            covered = {name: pose.pop(name) for name in ("query_covered", "covered")}
            yield places[row], {"match": replace(match, **pose), "difference_box": None, **covered}


def thinness_of(figures: Sequence[Sequence[Outline]], line_lengths: Floats | float) -> Floats:
    """Return the share of each figure's edges that lie along thin lines and gaps, where two make one line."""
    perimeters = np.array([sum(one.perimeter for one in figure) for figure in figures])
    return np.asarray(np.clip(2 - 2 * line_lengths / perimeters, 0, 1))


def grids_of_outlines(figures: Sequence[Sequence[Outline]]) -> Grids:
    """Describe figures, each given as its outlines, as a segment does."""
    outlines = [outline for figure in figures for outline in figure]
    starts, ones = np.cumsum([0, *map(len, figures)], dtype=np.int32), np.ones(len(outlines))
    placements = np.array([(*one.centre, one.perimeter) for one in outlines], np.float64)
    return grids_of(Contours(np.array([one.curve for one in outlines]), placements, ones, ones, starts))
