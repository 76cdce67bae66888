"""Verify where one figure lies in one picture, and report the places as a hit."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from shapeseek.images.picture import Box
from shapeseek.images.scene import Scene
from shapeseek.server.search.results import Hit, Instance
from shapeseek.shapes.arrays import Complexes, Floats
from shapeseek.shapes.containment.fitting import Fit, Fitter, linear_part
from shapeseek.shapes.containment.lettering import is_in_word
from shapeseek.shapes.containment.poses import MAX_TILT, decomposed
from shapeseek.shapes.containment.scoring import log_odds, score_of, short_of_found
from shapeseek.shapes.containment.templates import templates_of
from shapeseek.shapes.distances.alignment import AlignmentLimits, Match
from shapeseek.shapes.verification.verdicts import TracedFigure

# A find that covers this share of the figure settles its place.
SETTLED = 0.9
# Two finds are in one place if this share of the smaller box lies in the larger.
SAME_PLACE = 0.5
# A find is explained away by another in its place that is likelier, and better covered by this much.
BETTER_COVERED = 0.05
# A figure whose box has this share of the area of a graphic's is all of that graphic, and not inside it.
WHOLE_SHARE = 0.75


def fitter_of(figure: TracedFigure) -> Fitter:
    """Prepare a figure, as it is drawn, to be fitted."""
    outlines = [figure.outlines[number] for number in figure.readings[0]]
    curves = np.array([one.curve for one in outlines])
    placements = np.array([(*one.centre, one.perimeter) for one in outlines])
    signs = np.array([figure.sign(number) for number in figure.readings[0]])
    return Fitter(templates_of(curves, placements, signs, np.array([0, len(outlines)], np.int32)))


@dataclass(eq=False)
class Place:
    """One fit of a figure, with its box in the page's units."""

    fit: Fit
    box: Box
    odds: float
    to_page: Floats
    """The (3, 3) map from the figure's radii to the page's units."""
    fills_graphic: bool


@dataclass(eq=False)
class Pair:
    """A figure and a picture, one of which is the query, and the places where it has been tried."""

    hit: Hit
    fitter: Fitter
    scene: Scene | None
    """None once its pixels have been let go. No more poses can be tried then."""
    edge_length: float
    """The length of all the picture's edges, in its pixels."""
    is_query_inside: bool
    regions: Complexes | None = None
    """The frames of the picture's regions, if it is the query."""
    places: list[Place] = field(default_factory=list)
    _tried: list[tuple[complex, float, bool]] = field(default_factory=list)

    def is_new(self, pose: Complexes, tries: int) -> bool:
        """Say whether a pose's place has had fewer than so many tries, and none that settled it."""
        centre, radius = circle_of(pose)
        near = [
            is_settled
            for other, size, is_settled in self._tried
            if abs(centre - other) + abs(radius - size) < radius / 2
        ]
        return bool(self.scene) and len(near) < tries and not any(near)

    def try_pose(self, pose: Complexes, anchor: Complexes, limits: AlignmentLimits) -> bool:
        """Fit the figure from a pose in the picture's pixels, and say whether that found a new instance."""
        assert self.scene
        self._tried.append((*circle_of(pose), False))
        if not (fit := self.fitter.fit(self.scene.pyramid, pose, anchor)):
            return False
        to_page = self.scene.to_page @ fit.homography
        _, tilt, is_mirrored, rotation = decomposed(*linear_part(to_page))
        is_allowed = limits.mirror or not is_mirrored
        if not (
            tilt < MAX_TILT and is_allowed and abs(math.degrees(rotation)) <= limits.effective_max_rotation
        ):
            return False
        box = self.fitter.box(to_page)
        is_whole = math.prod(box[2:]) > WHOLE_SHARE * self.scene.content_area and not self.scene.is_photograph
        is_one_piece = np.count_nonzero(self.fitter.template.signs > 0) == 1
        is_letter = is_one_piece and self.regions is not None and is_in_word(fit.homography, self.regions)
        new = Place(
            fit,
            box,
            log_odds(fit, self.scene.is_plain or self.scene.is_mainly(box), is_letter),
            to_page,
            is_whole,
        )
        if fit.agreement.covered > SETTLED and new.odds > 0:
            self._tried[-1] = *circle_of(pose), True
        rivals = [place for place in self.places if _overlap(place.box, new.box) > SAME_PLACE]
        if all(place.odds < new.odds for place in rivals):
            self.places = [place for place in self.places if place not in rivals] + [new]
        return new.odds > 0 and not any(place.odds > 0 for place in rivals)

    @cached_property
    def _from_radii(self) -> Floats:
        x, y, radius = self.fitter.template.frames[0].tolist()
        return np.array([[radius, 0, x], [0, radius, y], [0, 0, 1]])

    def result(self) -> Hit:
        """Return the hit, with every place where the figure was found, or else the likeliest."""
        best, *others = sorted(self.places, key=lambda place: -place.odds)
        instances = tuple(map(self._instance, [best, *(place for place in others if place.odds > 0)]))
        to_page, to_figure = best.to_page, self._from_radii
        ours, theirs = (to_figure, to_page) if self.is_query_inside else (to_page, to_figure)
        angles, seen = best.fit.angles, best.fit.agreement
        match = Match(
            float(np.median(angles)), float(angles.mean()), instances[0].score, *_pose(ours, theirs)
        )
        shares = seen.covered, min(seen.length / (self.edge_length or 1), 1)
        query_covered, covered = shares if self.is_query_inside else shares[::-1]
        return replace(
            self.hit,
            match=match,
            query_covered=query_covered,
            covered=covered,
            instances=instances,
            fills_graphic=best.fills_graphic,
        )

    def _instance(self, place: Place) -> Instance:
        boxes = self.fitter.box(self._from_radii), place.box
        to_page = place.to_page @ np.linalg.inv(self._from_radii)
        to_stored = to_page if self.is_query_inside else np.linalg.inv(to_page)
        entries = tuple((to_stored / to_stored[2, 2]).ravel().tolist())
        return Instance(
            round(score_of(place.odds), 6), *(boxes if self.is_query_inside else boxes[::-1]), entries
        )


def explain_away(pairs: Sequence[Pair]) -> None:
    """Among figures that were found in one picture, give up those whose place another explains better."""
    found = [place for pair in pairs for place in pair.places if place.odds > 0]
    for place in sorted(found, key=lambda place: place.odds):
        covered = place.fit.agreement.covered + BETTER_COVERED
        better = (one for one in found if one.odds > place.odds and one.fit.agreement.covered > covered)
        if any(_overlap(place.box, one.box) > SAME_PLACE for one in better):
            place.odds = short_of_found(place.odds)


def circle_of(pose: Complexes) -> tuple[complex, float]:
    """Return the centre and the radius that a pose gives a figure."""
    centre, a, b = pose.tolist()
    return centre, math.sqrt(abs(abs(a) ** 2 - abs(b) ** 2))


def _overlap(first: Box, second: Box) -> float:
    """Return the share of the smaller of two boxes that lies in the other."""
    sides = (
        max(min(first[at] + first[at + 2], second[at] + second[at + 2]) - max(first[at], second[at]), 0)
        for at in (0, 1)
    )
    return math.prod(sides) / (min(math.prod(first[2:]), math.prod(second[2:])) or 1)


def _pose(ours: Floats, theirs: Floats) -> tuple[bool, float, float, tuple[float, float]]:
    """Return the similarity from the query to the hit at the figure's centre, given its map to each."""
    our_size, _, our_side, our_turn = decomposed(*linear_part(ours))
    their_size, _, their_side, their_turn = decomposed(*linear_part(theirs))
    is_mirrored, scale = our_side != their_side, their_size / our_size
    rotation = their_turn + (our_turn if is_mirrored else -our_turn)
    start = complex(-ours[0, 2] if is_mirrored else ours[0, 2], ours[1, 2])
    shift = complex(*theirs[:2, 2]) - start * scale * complex(math.cos(rotation), -math.sin(rotation))
    return is_mirrored, 180 - (180 - math.degrees(rotation)) % 360, scale, (shift.real, shift.imag)
