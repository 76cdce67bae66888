"""What a search finds in one share of a snapshot, and how all the shares' findings become one list."""

from dataclasses import dataclass
from typing import NamedTuple

from shapeseek.server.modes import Hit, Options
from shapeseek.shapes.arrays import SignedBytes


@dataclass(frozen=True)
class Counts:
    """Of rows."""

    wavelet: int = 0
    eoac: int = 0
    scanned: int = 0
    narrowed: int = 0
    """The shares whose ranking dropped some candidates by a rough measure."""
    stored: int = 0

    @property
    def exact(self) -> bool:
        return not (self.wavelet or self.eoac or self.narrowed)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(*map(int.__add__, vars(self).values(), vars(other).values()))


class Contender(NamedTuple):
    """It refers to no segment, so it can be sent. The first three give the order, and are never all equal."""

    key: float
    id: str
    number: int
    hit: Hit
    profile: tuple[SignedBytes, int] | None = None
    """With its angle, for the context ranking."""


class Share(NamedTuple):
    contenders: list[Contender]
    counts: Counts
    prefilter_seconds: float
    rank_seconds: float


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    truncated: bool
    candidates: Counts
    prefilter_seconds: float
    rank_seconds: float


def in_order(shares: list[Share]) -> list[Contender]:
    return sorted(contender for share in shares for contender in share.contenders)


def found(best: list[Contender], shares: list[Share], options: Options) -> Found:
    """The shares were searched side by side, so the times are the longest."""
    return Found(
        [contender.hit for contender in best[: options.k]],
        options.is_range and len(best) > options.k,
        sum((share.counts for share in shares), Counts()),
        max(share.prefilter_seconds for share in shares),
        max(share.rank_seconds for share in shares),
    )
