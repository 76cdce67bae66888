"""Verify one figure against others: align each pair, and give it the score that searches are ordered by."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrays import Floats, Indices, Points
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.descriptors.edge_points import contours_of, whitened_curves
from shapeseek.shapes.descriptors.figures import group_figures
from shapeseek.shapes.descriptors.polar import FULL_SCALE, polar_descriptors
from shapeseek.shapes.descriptors.profiles import profiles_of
from shapeseek.shapes.descriptors.sketches import PEN_WIDTH, Sketch
from shapeseek.shapes.distances import figure_matching
from shapeseek.shapes.distances.alignment import AlignmentLimits, Match, Ranking
from shapeseek.shapes.distances.elastic_matching import ElasticMatcher, Profiles
from shapeseek.shapes.distances.rigid_matching import Columns, RigidMatcher
from shapeseek.shapes.distances.sort_keys import distances_of
from shapeseek.shapes.verification import alignment, scoring
from shapeseek.shapes.verification.alignment import align_figures
from shapeseek.shapes.verification.line_likeness import better_as_lines, thinness_of

# A drawing's enclosed area is not quite the drawing, and one outline is not the whole of a picture.
FILLED_COST, PART_COST = 0.05, 0.3
# A line icon has at most this many outlines, unlike a logo with its name.
MAX_ICON_OUTLINES = 8
# A word has this many outlines, and is this many times as long as it is tall.
MIN_LETTERS, LETTERING_ELONGATION = 4, 2.2
# Cancellation is checked after this many pairs.
PAIRS_AT_ONCE = 16


@dataclass(frozen=True, eq=False)
class TracedFigure:
    """The outlines of one page, or of one cell of a mask, by their numbers in the image."""

    outlines: dict[int, Outline]
    resolution: float
    """The size of the smallest detail that tracing could see, in the image's pixels."""
    drawn: tuple[Points, ...] = ()
    """For a pen drawing that was just traced: the edges of its lines, which `outlines` has in part."""

    @cached_property
    def sketch(self) -> Sketch:
        """The figure's lines."""
        paths, outlines = self.drawn or [one.points() for one in self.as_drawn], self.as_drawn
        area = sum(self.sign(number) * self.outlines[number].area for number in self.readings[0])
        width = 2 * area / sum(one.perimeter for one in outlines)
        is_thin = 0 < width <= PEN_WIDTH * np.ptp(np.concatenate(paths), axis=0).max()
        return Sketch.of(paths, are_outlines=True, is_pen=outlines[0].filled or bool(is_thin))

    @property
    def is_lettering(self) -> bool:
        """Whether the figure is a row of outlines. The lines of any two such rows are much alike."""
        if len(outlines := self.as_drawn) < MIN_LETTERS:
            return False
        short, long = np.linalg.eigvalsh(np.cov(np.concatenate([one.points()[::8] for one in outlines]).T))
        return bool(long > LETTERING_ELONGATION**2 * short) or len(outlines) > 2 * MAX_ICON_OUTLINES

    @property
    def is_line_icon(self) -> bool:
        """Whether the figure is a few thin lines."""
        thinness = thinness_of([self.as_drawn], self.sketch.length).item()
        return len(self.as_drawn) <= MAX_ICON_OUTLINES and thinness > scoring.LINE_THINNESS[0]

    @property
    def as_drawn(self) -> list[Outline]:
        """The outlines of the first reading."""
        return [self.outlines[number] for number in self.readings[0]]

    @cached_property
    def readings(self) -> list[list[int]]:
        """The outlines as they are drawn and, for a thin line, also the area that it encloses."""
        numbers = list(self.outlines)
        if [self.outlines[number].filled for number in numbers[:2]] == [False, True]:
            return [numbers[:1] + numbers[2:], numbers[1:2]]
        return [numbers]

    def sign(self, number: int) -> float:
        """Return -1 for a hole or for a region of another colour inside an object, and 1 for an object."""
        outline = self.outlines[number]
        parent = self.outlines.get(-1 if outline.parent is None else outline.parent)
        return -1.0 if outline.hole or (parent and not parent.hole) else 1.0


class Verdict(NamedTuple):
    """What verification found for one pair."""

    match: Match
    """The verified score and alignment, with the median distance of a lone outline or else the figure's."""
    query_outline: int
    outline: int
    query_covered: float
    covered: float
    difference_box: tuple[float, float, float, float] | None
    """Where two figures that are nearly copies differ most, in the second's pixels."""


class _Reading(NamedTuple):
    """Some of a figure's outlines, which are verified as a figure of their own."""

    figure: TracedFigure
    numbers: list[int]
    cost: float = 0
    share: float = 1
    """The share of the figure's edges that these outlines have."""

    @property
    def first(self) -> Outline:
        return self.figure.outlines[self.numbers[0]]


def verify(
    query: TracedFigure, others: Sequence[TracedFigure], limits: AlignmentLimits, copies_only: bool = False
) -> list[Verdict]:
    """Verify a query against each of some figures. With `copies_only`, scores short of a copy are rough."""
    if not others:
        return []
    ours = [_Reading(query, numbers, FILLED_COST * at) for at, numbers in enumerate(query.readings)]
    best: dict[int, Verdict] = {}
    for reading in ours[: 1 if copies_only else None]:
        nearest = _nearest_outlines(reading.first, others, limits) if len(reading.numbers) == 1 else None
        theirs = [
            (at, one)
            for at, other in enumerate(others)
            for one in _readings(other, nearest[at][0] if nearest else None)[: 1 if copies_only else None]
        ]
        verdicts = _verify(reading, [one for _, one in theirs], limits, copies_only)
        for (at, _), verdict in zip(theirs, verdicts, strict=True):
            if nearest:
                number, match = nearest[at]
                match = replace(verdict.match, distance=match.distance, residual=match.residual)
                verdict = verdict._replace(match=match, outline=number)
            if at not in best or verdict.match.score > best[at].match.score:
                best[at] = verdict
    if not (copies_only or query.is_lettering):
        matches, figures = [best[at].match for at in range(len(others))], [one.as_drawn for one in others]
        for at, changes in better_as_lines(query.sketch, query.as_drawn, figures, matches, limits):
            best[at] = best[at]._replace(**changes)
    return [best[at] for at in range(len(others))]


def _readings(figure: TracedFigure, nearest: int | None) -> list[_Reading]:
    readings = [_Reading(figure, numbers, FILLED_COST * at) for at, numbers in enumerate(figure.readings)]
    if nearest is not None and [nearest] not in figure.readings:
        share = figure.outlines[nearest].perimeter / sum(one.perimeter for one in figure.outlines.values())
        readings.append(_Reading(figure, [nearest], PART_COST, share))
    return readings


def _nearest_outlines(
    outline: Outline, others: Sequence[TracedFigure], limits: AlignmentLimits
) -> dict[int, tuple[int, Match]]:
    """For each figure, the outline that `object` mode would match, and that match."""
    rows = [(at, number, one) for at, other in enumerate(others) for number, one in other.outlines.items()]
    arrays = (
        np.array([one.signature for _, _, one in rows]),
        np.array([one.angle for _, _, one in rows], np.uint16),
        np.array([at for at, _, _ in rows], np.int32),
        np.array([number for _, number, _ in rows], np.uint16),
    )
    for array in arrays:
        array.flags.writeable = False
    matcher = RigidMatcher(outline, Ranking.MEDIAN, limits=limits)
    everything = np.arange(len(rows), dtype=np.int32)
    found = matcher.top_k(Columns(*arrays, len(others)), everything, len(others), matcher.ceiling)
    return {at: (number, matcher.explain(key, 0, 0, 1)) for key, at, number, _ in found.tolist()}


def _verify(
    ours: _Reading, theirs: list[_Reading], limits: AlignmentLimits, copies_only: bool
) -> list[Verdict]:
    """The query is figure 0 of the arrays that the kernels are given."""
    readings = [ours, *theirs]
    outlines = [one.figure.outlines[number] for one in readings for number in one.numbers]
    figures = group_figures(
        np.array([one.signature for one in outlines]),
        np.array([one.angle for one in outlines], np.uint16),
        np.array([one.hole for one in outlines], np.bool_),
        np.array([(*one.centre, one.area) for one in outlines], np.float64),
        np.repeat(np.arange(len(readings), dtype=np.int32), [len(one.numbers) for one in readings]),
        np.zeros(len(outlines), np.uint16),
        np.array([at for one in readings for at in range(len(one.numbers))], np.uint16),
    )
    signs = np.array([one.figure.sign(number) for one in readings for number in one.numbers])
    curves, perimeters = (
        np.array([one.curve for one in outlines]),
        np.array([one.perimeter for one in outlines]),
    )
    contours = contours_of(figures, curves, perimeters, signs)
    resolutions = np.array([one.figure.resolution for one in readings], np.float64)
    bounds, fits, found = (limits.mirror, math.radians(limits.effective_max_rotation)), [], []
    for start in range(1, len(readings), PAIRS_AT_ONCE):
        checkpoint()
        stored = np.arange(start, min(start + PAIRS_AT_ONCE, len(readings)))
        fits.append(figure_matching.match_figures(figures, 0, figures, stored, *bounds))
        hints = fits[-1][:, figure_matching.MIRRORED : figure_matching.SHIFT_Y + 1].copy()
        found.append(align_figures(contours, 0, stored, resolutions, hints, *bounds, copies_only))
    fit, results = np.concatenate(fits), np.concatenate(found)

    terms = np.ones((len(theirs), 6))
    if not copies_only:
        elastic = _elastic_distances(figures.starts, contours.curves, figures.angles[figures.rows], limits)
        polar = polar_descriptors(contours) * (FULL_SCALE / 255)
        terms = np.column_stack(
            [elastic, 1 - fit[:, figure_matching.SCORE], np.linalg.norm(polar[1:] - polar[0], axis=2)]
        )
    costs = [ours.cost + one.cost or FILLED_COST * (ours.first.filled != one.first.filled) for one in theirs]
    lengths = contours.placements[: figures.starts[1], 2]
    scores = scoring.scores(results, terms, lengths.max() / lengths.sum(), np.array(costs))

    verdicts = []
    distances = figure_matching.figure_distances(fit[:, figure_matching.SCORE])
    for at, (reading, result) in enumerate(zip(theirs, results.tolist(), strict=True)):
        mirrored, rotation, scale, x, y = result[: alignment.SHIFT_Y + 1]
        distance = distances.item(at), fit.item(at, figure_matching.RESIDUAL), round(scores.item(at), 6)
        match = Match(*distance, bool(mirrored), 180 - (180 - math.degrees(rotation)) % 360, scale, (x, y))
        is_different = result[-1] and result[alignment.WORST] >= scoring.MAX_COPY_DIFFERENCE
        box = tuple(result[alignment.BOX :]) if is_different else None
        coverage = result[alignment.QUERY_COVERED], result[alignment.COVERED] * reading.share
        verdicts.append(Verdict(match, ours.numbers[0], reading.numbers[0], *coverage, box))
    return verdicts


def _elastic_distances(
    starts: Indices, curves: NDArray[np.int16], angles: NDArray[np.uint16], limits: AlignmentLimits
) -> Floats:
    """From figure 0 to each other: between the heaviest outlines, to the nearest of three, and whitened."""
    places = np.minimum(starts[:-1, None] + np.arange(figure_matching.ANCHORS), starts[1:, None] - 1)
    (rows, repeats), heaviest = np.unique(places, return_inverse=True), places[:, 0]
    angles = angles[np.append(rows, heaviest)]
    profiles = Profiles.frozen(
        profiles_of([*curves[rows], *whitened_curves(curves[heaviest])], angles), angles
    )
    plain, white = (
        distances_of(ElasticMatcher(profiles, some.item(0), limits).keys(profiles, some))
        for some in np.split(np.arange(len(angles), dtype=np.int32), [len(rows)])
    )
    return np.column_stack([plain[repeats[1:, 0]], plain[repeats[1:]].min(axis=1), white[1:]])
