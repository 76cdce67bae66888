"""What a caller searches for, and with which options."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from numpy.typing import ArrayLike

from shapeseek.errors.arguments import check_range, invalid
from shapeseek.errors.limits import MAX_EFFORT, MAX_HITS, MIN_EFFORT
from shapeseek.images.geometry.rings import Geometry
from shapeseek.server.search.sizes import SizeLimit
from shapeseek.server.search.table import DEFAULT_MODE, MODES, RANKINGS, VERIFIED
from shapeseek.shapes.descriptors.description import ReadAs
from shapeseek.shapes.distances.alignment import AlignmentLimits

DEFAULT_HITS = 10
MAX_SIZE_TOLERANCE = 100
SIZED_MODES = ("auto", "object", "figure")
"""The modes that match whole outlines, whose sizes can be compared."""


@dataclass(frozen=True)
class Query:
    """A shape, given as one of: an image file's content, a polygon, a geometry, strokes or a stored id.

    A polygon or a stroke is an (n, 2) array of x and y, or the same numbers in one flat sequence.
    """

    image: bytes | None = None
    polygon: ArrayLike | None = None
    strokes: Sequence[ArrayLike] | None = None
    id: str | None = None
    outline: int = 0
    """Which of the shape's outlines is meant. 0 is the main object."""
    region: tuple[float, float, float, float] | None = None
    """The x, y, width and height of a box round what is meant."""
    read_as: ReadAs = ReadAs.AUTO
    id_collection: str = ""
    """The collection that holds the image `id`. Empty means the one that is searched."""
    geometry: Geometry | None = None
    unit: str | None = None
    """The length of one step of the coordinates, if the caller stated it."""
    may_be_either: bool = False
    """Whether the caller left it open if the geometry is in lengths or in degrees."""


@dataclass(frozen=True)
class Options:
    """How to search. Creating options that are out of range, or that do not combine, raises an error."""

    k: int = DEFAULT_HITS
    mode: str = DEFAULT_MODE
    ranking: str | None = None
    """None means the best that the query and the other options allow."""
    exact: bool = False
    """Whether to rank every row, with no prefilter."""
    effort: float = 1
    """A factor on the usual number of candidates."""
    max_distance: float = math.inf
    min_score: float = 0
    is_range: bool = False
    """Whether to find out if more than k hits are within `max_distance` and `min_score`."""
    each_outline: bool = False
    """Whether each matching outline is a hit, and not only the best one of each image."""
    areas: tuple[float, float] | None = None
    """The minimum and maximum area of a stored outline, in square pixels."""
    limits: AlignmentLimits = AlignmentLimits()
    exclude_query: bool = False
    """Whether a search by id leaves that image out."""
    offset: int = 0
    """How many hits to pass over."""
    size_tolerance: float | None = None
    """The share of the query's real size by which a hit's may differ."""
    size_limit: SizeLimit | None = None
    """A tolerance with the query's unit, which is known once the query has been read."""

    def __post_init__(self) -> None:
        check_range("offset", self.offset, 0, MAX_HITS - 1)
        check_range("k", self.k, 1, MAX_HITS)
        check_range("offset + k", self.offset + self.k, 1, MAX_HITS)
        check_range("effort", self.effort, MIN_EFFORT, MAX_EFFORT)
        check_range("max_distance", self.max_distance, 0, math.inf)
        check_range("min_score", self.min_score, 0, 1)
        check_limits(self.limits)
        if self.size_tolerance is not None:
            check_range("size_tolerance", self.size_tolerance, 0, MAX_SIZE_TOLERANCE)
            if self.mode not in SIZED_MODES:
                raise invalid("Only `auto`, `object` and `figure` modes can limit a hit's size.")
        if self.areas and not 0 <= self.areas[0] <= self.areas[1]:
            raise invalid("min_area must be from 0 to max_area; they are {:g} and {:g}.".format(*self.areas))
        for option, name, table in (("mode", self.mode, MODES), ("ranking", self.ranking, RANKINGS)):
            if name is not None and name not in table:
                raise invalid(f"There is no {option} {name}; choose from {', '.join(table)}.")
        if (accepted := MODES[self.mode].rankings) and self.ranking not in (None, *accepted):
            raise invalid(f"`{self.mode}` mode has no `{self.ranking}` ranking, only {', '.join(accepted)}.")

    @property
    def wanted(self) -> int:
        """The number of hits to look for. In a range query, one more than k shows that k cut it short."""
        return self.k + self.is_range

    def with_effort(self, factor: float) -> "Options":
        """Return the options with their effort multiplied, as far as the limits allow."""
        return replace(self, effort=min(max(self.effort * factor, MIN_EFFORT), MAX_EFFORT))


def check_limits(limits: AlignmentLimits) -> None:
    """Raise an error if the maximum rotation is out of range."""
    check_range("max_rotation", limits.max_rotation, 0, 180, " degrees")


def selects_outlines(query: Query, options: Options) -> bool:
    """Return whether a search chooses, lists or limits single outlines."""
    return bool(query.outline or options.each_outline or options.areas)


def is_read_as_lines(query: Query, options: Options) -> bool:
    """Return whether this is the default search by strokes. A limit on distance or size is on outlines."""
    is_default = (options.mode, options.ranking) == (DEFAULT_MODE, VERIFIED)
    is_limited = math.isfinite(options.max_distance) or options.size_tolerance is not None
    return query.strokes is not None and is_default and not is_limited


def ranking_for(query: Query, options: Options) -> str:
    """Return the ranking that was chosen, or the default: `verified`, but for a search of single outlines."""
    is_whole = not selects_outlines(query, options)
    if options.ranking == VERIFIED and not is_whole:
        raise invalid(
            "The `verified` ranking matches whole figures, so it has no outlines to choose or list."
        )
    verifies = VERIFIED in (MODES[options.mode].rankings or [VERIFIED])
    is_ring = query.polygon is not None or (query.geometry and query.geometry.ring_count == 1)
    return options.ranking or (VERIFIED if verifies and is_whole and not is_ring else "median")
