"""The hits that a default search has verified so far, and which of two findings about one image stands."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit
from shapeseek.shapes.distances.alignment import COPY_SCORE, ROUNDING_ALLOWANCE


@dataclass
class VerifiedHits:
    """Each image's best hit, from any mode."""

    options: Options
    own_id: str | None
    """A stored query is no copy of itself, and must not end the search."""
    _best: dict[str, tuple[str, Hit]] = field(default_factory=dict)

    def add(self, mode: str, hits: Iterable[Hit]) -> None:
        """Keep the better score for each image, but a copy over a containment and over any later copy."""
        for hit in hits:
            old_mode, old = self._best.get(hit.id, (mode, None))
            if old is None or (
                not _is_copy(old_mode, old) and (_is_copy(mode, hit) or hit.match.score > old.match.score)
            ):
                self._best[hit.id] = mode, hit

    @property
    def has_copy(self) -> bool:
        """Whether some other image is the same as the query."""
        return any(_is_copy(*one) for image_id, one in self._best.items() if image_id != self.own_id)

    def is_in_range(self, hit: Hit) -> bool:
        """Say whether a hit is within the limits on distance and score."""
        is_near = hit.match.distance <= self.options.max_distance + ROUNDING_ALLOWANCE
        return is_near and hit.match.score >= self.options.min_score - ROUNDING_ALLOWANCE

    def ranked(self) -> list[tuple[str, Hit]]:
        """Return the hits in range with their modes, best first. No containment outscores a copy."""
        found = sorted(
            self._best.values(), key=lambda one: (not _is_copy(*one), -one[1].match.score, one[1].id)
        )
        ceiling = min((hit.match.score for mode, hit in found if _is_copy(mode, hit)), default=1)
        capped = ((mode, hit.capped(ceiling) if mode == "scene" else hit) for mode, hit in found)
        return [(mode, hit) for mode, hit in capped if self.is_in_range(hit)]


def _is_copy(mode: str, hit: Hit) -> bool:
    return mode != "scene" and hit.match.score >= COPY_SCORE
