"""The elastic and context rankings: narrow all parts' candidates together, by ever truer measures."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.modes import COPY_SCORE, Hit, Leader, ObjectMode, Options
from shapeseek.server.shares import Contender
from shapeseek.shapes.arrays import Indices, Integers, SignedBytes
from shapeseek.shapes.context import kinship
from shapeseek.shapes.matching import ElasticMatcher, Profiles, elastic_ceiling
from shapeseek.shapes.order import with_distances
from shapeseek.store.parts import Part

# The rows that the coarse and the fine alignment see: the least, and for each hit that is wanted.
# More find hardly more of what an exact search finds.
COARSE_ROWS, COARSE_ROWS_A_HIT = 1500, 50
FINE_ROWS, FINE_ROWS_A_HIT = 100, 4
# The hits that context reorders. More finds more of a kind's far members, at a cost that grows as the square.
CONTEXT_HITS = 400


@dataclass(frozen=True)
class _Shortlist:
    """Rows of several parts, one part's after another's."""

    parts: list[Part]
    part_numbers: Integers
    rows: Indices
    owners: Integers
    """Equal for the rows that compete for one hit."""

    @classmethod
    def of(cls, parts: list[Part], rows: list[Indices], each_outline: bool) -> Self:
        numbers = np.repeat(np.arange(len(parts)), [len(chosen) for chosen in rows])
        images = [
            part.batch.keys[part.batch.images[chosen]] for part, chosen in zip(parts, rows, strict=True)
        ]
        return cls(
            parts,
            numbers,
            np.concatenate(rows),
            np.arange(len(numbers)) if each_outline else np.concatenate(images),
        )

    def measured(self, measure: Callable[[Profiles, Indices], Integers]) -> Integers:
        pieces = np.split(self.rows, self.part_numbers.searchsorted(range(1, len(self.parts))))
        return np.concatenate(
            [measure(_profiles(part), rows) for part, rows in zip(self.parts, pieces, strict=True)]
        )

    def narrowed(self, measure: Callable[[Profiles, Indices], Integers], size: int, hits: int) -> Self:
        """The best `size` rows, or more where a few images own so many that `hits` could not be made."""
        values = self.measured(measure) if size < len(self.rows) else None
        while values is not None and size < len(self.rows):
            kept = np.sort(np.argpartition(values, size)[:size])
            if len(set(self.owners[kept].tolist())) >= min(size // 2, 2 * hits):
                return replace(
                    self, part_numbers=self.part_numbers[kept], rows=self.rows[kept], owners=self.owners[kept]
                )
            size *= 2
        return self


def rank(
    parts: list[Part], rows: list[Indices], mode: ObjectMode, options: Options, hits: int
) -> tuple[list[Leader], bool]:
    """The best hits whatever the range, and whether any row was dropped without its exact distance."""
    if not parts:
        return [], False
    matcher = ElasticMatcher(Profiles.of(mode.query), 0, options.turns)
    shortlist = everything = _Shortlist.of(parts, rows, options.each_outline)
    if not options.exact:
        # Margins know nothing of the limits on turns, so the hits lie deeper in their order.
        coarse_rows = int(max(COARSE_ROWS, COARSE_ROWS_A_HIT * hits) * mode.widening)
        shortlist = shortlist.narrowed(matcher.margin_differences, coarse_rows, hits)
        shortlist = shortlist.narrowed(matcher.coarse_keys, max(FINE_ROWS, FINE_ROWS_A_HIT * hits), hits)
    return _leaders(shortlist, shortlist.measured(matcher.keys), mode, hits), shortlist is not everything


def _leaders(shortlist: _Shortlist, keys: Integers, mode: ObjectMode, k: int) -> list[Leader]:
    """The best k owners, each by its best row, in order."""
    best: dict[int, Leader] = {}
    last_key = 0
    for at in np.argsort(keys):
        checkpoint()
        key, part, row = keys.item(at), shortlist.parts[shortlist.part_numbers[at]], shortlist.rows.item(at)
        if len(best) >= k and key > last_key:  # Ties go on, since the ids decide them.
            break
        leader = (key, mode.image_id(part, row), part.batch.outlines.item(row), part, row)
        owner, last_key = shortlist.owners.item(at), key
        best[owner] = min(best.get(owner, leader), leader)
    return sorted(best.values())[:k]


def profile_of(leader: Leader) -> tuple[SignedBytes, int]:
    *_, part, row = leader
    return part.batch.profiles[row], part.batch.angles.item(row)


def in_context(mode: ObjectMode, best: list[Contender], options: Options) -> list[Contender]:
    """Reordered by kinship, behind the query's copies. Each place keeps its distance and score."""
    head, query = best[:CONTEXT_HITS], Profiles.of(mode.query)
    keys = np.array([one.key for one in head], np.int64)
    copies = int((keys <= elastic_ceiling(min_score=COPY_SCORE)).sum())
    if len(head) - copies < 2:
        return best
    profiles, angles = zip(*(one.profile for one in head if one.profile), strict=True)
    outlines = Profiles.frozen(
        np.vstack([query.profiles, *profiles]), np.array([*query.angles, *angles], np.uint16)
    )
    kin = kinship(outlines, options.turns)
    kin[:copies] = np.inf
    order = np.argsort(-kin, kind="stable")[: options.wanted]
    placed = zip(
        with_distances(keys[order], keys[: len(order)]).tolist(), (head[at] for at in order), strict=True
    )
    return [one._replace(key=key, hit=_explained_again(mode, key, one.hit)) for key, one in placed] + best[
        CONTEXT_HITS:
    ]


def _explained_again(mode: ObjectMode, key: int, hit: Hit) -> Hit:
    return replace(hit, match=mode.explain(key, hit.centre[0], hit.centre[1], hit.area))


def _profiles(part: Part) -> Profiles:
    return Profiles(part.batch.profiles, part.batch.angles)
