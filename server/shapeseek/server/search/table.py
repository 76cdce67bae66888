"""The modes and rankings that exist, and which of them combine.

Validation, warm-up, the command line and the web page all read this table. It names each implementation
without importing it, so reading it loads no kernel.
"""

from functools import cache
from pkgutil import resolve_name
from typing import Any, NamedTuple

DEFAULT_MODE, VERIFIED = "auto", "verified"


class RankingRow(NamedTuple):
    """A ranking's class, an `OutlineRanking` for all but the first, and the words that offer it."""

    implementation: str
    label: str


class ModeRow(NamedTuple):
    """A mode's `describe` function, the words that offer it to a user, and the options that it takes."""

    implementation: str
    label: str
    rankings: tuple[str, ...]
    """The rankings that it accepts. A mode with none has a distance of its own, and refuses no ranking."""
    selects_outlines: bool = False
    """Whether it takes the options that choose, list or limit single outlines."""
    unit: str = "outlines"
    """What its counts of candidates count."""


RANKINGS = {
    VERIFIED: RankingRow("verification:VerifiedSearch", "The best match"),
    "median": RankingRow("rankings.median:MedianRanking", "Near copies"),
    "euclidean": RankingRow("rankings.euclidean:EuclideanRanking", "Least squared difference"),
    "elastic": RankingRow("rankings.elastic:ElasticRanking", "Similar shapes"),
    "context": RankingRow("rankings.context:ContextRanking", "The whole class"),
}
STROKES = RANKINGS[VERIFIED]._replace(implementation="strokes:StrokeSearch")
"""The `verified` ranking of strokes."""
OUTLINE_RANKINGS = tuple(name for name in RANKINGS if name != VERIFIED)
MODES = {
    "auto": ModeRow("modes.auto:describe", "Whatever suits the query", (*RANKINGS,), selects_outlines=True),
    "object": ModeRow("modes.object:describe", "One outline", OUTLINE_RANKINGS, selects_outlines=True),
    "figure": ModeRow("modes.figure:describe", "The whole figure", ("median", "elastic")),
    "part": ModeRow("modes.part:describe", "Part of an outline", ("median",)),
    "sketch": ModeRow("modes.sketch:describe", "A drawing, in any style", ("median",), unit="figures"),
    "scene": ModeRow("modes.scene:describe", "One inside the other", ()),
    "edges": ModeRow("modes.edges:describe", "A photograph's edges", (), unit="pictures"),
}


@cache
def load(row: ModeRow | RankingRow) -> Any:
    """Import and return the function or class that a row names."""
    return resolve_name(f"{__package__}.{row.implementation}")
