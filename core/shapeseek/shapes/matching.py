"""Rank stored outlines against a query's, and say how each match lines up."""

import math
from dataclasses import dataclass
from enum import StrEnum, auto
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Indices, Integers
from shapeseek.shapes.description import Outline
from shapeseek.shapes.euclidean import scan_euclidean
from shapeseek.shapes.leaders import KEY
from shapeseek.shapes.median import scan_median
from shapeseek.shapes.order import MAX_UNITS, UNIT_RADIANS, ceiling_key, last_pose, unpack_key
from shapeseek.shapes.signature import both_ways, mirror
from shapeseek.shapes.units import SAMPLES, TURN

# Radians of distance plus residual at which the score falls to 1/e. Unrelated shapes lie beyond it.
SCORE_SCALE = 0.75
# So that a limit copied from a hit, after any rounding of floats, still admits that hit.
ROUNDING_ALLOWANCE = 1e-6


class Ranking(StrEnum):
    MEDIAN = auto()
    EUCLIDEAN = auto()


@dataclass(frozen=True)
class Turns:
    """The ways in which a query may be laid on a stored outline."""

    mirror: bool = True
    max_rotation: float = 180.0
    """Degrees either way, after any mirroring."""

    @property
    def reach(self) -> float:
        """The rotation allowed in effect: at least half a sample's, so that some shift always qualifies."""
        return min(max(self.max_rotation, 180 / SAMPLES), 180.0)

    @property
    def share(self) -> float:
        """How many of all alignments are allowed."""
        return self.reach / (180 if self.mirror else 360)


class Columns(NamedTuple):
    """What a scan reads, one entry for each outline. Read-only, so that numba compiles one version."""

    signatures: Bytes
    angles: NDArray[np.uint16]
    images: Indices
    """Numbered from 0; ties go to the lower number."""
    outlines: NDArray[np.uint16]
    image_total: int


@dataclass(frozen=True)
class Match:
    """Mirror the query left to right if `mirrored`, turn it, scale it and move it: it lies on the match."""

    distance: float
    residual: float
    score: float
    mirrored: bool
    rotation: float
    """Degrees counter-clockwise as seen, about the origin."""
    scale: float
    translation: tuple[float, float]


class Matcher:
    def __init__(
        self,
        query: Outline,
        ranking: Ranking,
        max_distance: float = math.inf,
        min_score: float = 0,
        turns: Turns = Turns(),
    ) -> None:
        self.query = query
        self._most_dissimilar = _units(-SCORE_SCALE * math.log(min_score) if min_score else math.inf)
        # Half of the differences reach the median, so the residual is at least half of that distance.
        farthest = self._most_dissimilar * 2 // 3 if ranking is Ranking.MEDIAN else self._most_dissimilar
        self.ceiling = ceiling_key(min(_units(max_distance), farthest))
        self._last_pose = last_pose(turns.mirror, turns.reach)
        self._laid_out = both_ways(query.signature)
        self._scan = scan_median if ranking is Ranking.MEDIAN else scan_euclidean

    def best(self, columns: Columns, rows: Indices, k: int, ceiling: int) -> Integers:
        """The k best images among `rows`, unsorted, with keys up to `ceiling`, laid out as leaders."""
        return self._scan(
            self._laid_out,
            self.query.angle,
            *columns,
            rows,
            k,
            ceiling,
            self._most_dissimilar,
            self._last_pose,
        )

    def explain(self, key: int, centre_x: float, centre_y: float, area: float) -> Match:
        distance, residual, mirrored, rotation = unpack_key(key)
        scale = math.sqrt(area / self.query.area)
        x, y = self.query.centre
        turned = complex(-x if mirrored else x, y) * scale * math.e ** (-1j * math.radians(rotation))
        score = math.exp(-(distance + residual) / SCORE_SCALE)
        return Match(
            distance,
            residual,
            score,
            mirrored,
            rotation,
            scale,
            (centre_x - turned.real, centre_y - turned.imag),
        )


def compare(query: Outline, other: Outline, ranking: Ranking, turns: Turns = Turns()) -> Match:
    arrays = (
        other.signature[None].copy(),
        np.array([other.angle], np.uint16),
        np.zeros(1, np.int32),
        np.zeros(1, np.uint16),
    )
    for array in arrays:
        array.flags.writeable = False
    matcher = Matcher(query, ranking, turns=turns)
    leader = matcher.best(Columns(*arrays, 1), np.zeros(1, np.int32), 1, matcher.ceiling)[0]
    return matcher.explain(int(leader[KEY]), *other.centre, other.area)


def _units(radians: float) -> int:
    return int(min(radians / UNIT_RADIANS + ROUNDING_ALLOWANCE, MAX_UNITS))


def aligned_signature(query: Outline, other: Outline, match: Match) -> Bytes:
    """The query's signature, mirrored and shifted as a median match lays it on the other's."""
    angle = TURN // SAMPLES - query.angle if match.mirrored else query.angle
    shift = round((other.angle - angle - match.rotation * TURN / 360) * SAMPLES / TURN)
    return np.roll(mirror(query.signature) if match.mirrored else query.signature, -shift)
