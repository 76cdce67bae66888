"""One search of a snapshot: prefilter, rank exactly, and explain the hits."""

import math
import time
from dataclasses import dataclass
from typing import Any

from shapeseek.server.prefilter import Candidates, everything, propose
from shapeseek.shapes.description import Outline
from shapeseek.shapes.matching import Columns, Match, Matcher, Ranking
from shapeseek.store.batch import Batch
from shapeseek.store.snapshot import Snapshot


@dataclass(frozen=True)
class Options:
    k: int = 10
    ranking: Ranking = Ranking.MEDIAN
    exact: bool = False
    max_distance: float = math.inf
    min_score: float = 0.0
    is_range: bool = False


@dataclass(frozen=True)
class Hit:
    id: str
    outline: int
    hole: bool
    match: Match
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    truncated: bool
    candidates: Candidates
    prefilter_seconds: float
    rank_seconds: float


def search(snapshot: Snapshot, query: Outline, options: Options) -> Found:
    started = time.perf_counter()
    candidates = everything(snapshot) if options.exact else propose(snapshot, query, options.k)
    proposed = time.perf_counter()
    matcher = Matcher(query, options.ranking, options.max_distance, options.min_score)
    wanted = options.k + options.is_range  # One more shows whether the range was cut short.
    best = _rank(snapshot, candidates, matcher, wanted)
    if len(best) < wanted and not candidates.exact:
        # A short list claims that there are no more, which only a scan can know.
        candidates = everything(snapshot)
        best = _rank(snapshot, candidates, matcher, wanted)
    hits = [
        Hit(
            image_id,
            outline,
            batch.holes.item(row),
            matcher.explain(key, *batch.placements[row].tolist()),
            batch.metadata(image),
        )
        for key, image_id, batch, image, outline, row in best[: options.k]
    ]
    return Found(hits, len(best) > options.k, candidates, proposed - started, time.perf_counter() - proposed)


def _rank(
    snapshot: Snapshot, candidates: Candidates, matcher: Matcher, k: int
) -> list[tuple[int, str, Batch, int, int, int]]:
    best: list[tuple[int, str, Batch, int, int, int]] = []
    for part, rows in zip(snapshot.parts, candidates.rows, strict=True):
        batch = part.batch
        columns = Columns(batch.signatures, batch.angles, batch.images, batch.outlines, len(batch.keys))
        leaders = matcher.best(columns, rows, k, best[-1][0] if len(best) == k else matcher.ceiling)
        best += [
            (key, batch.image_id(image), batch, image, outline, row)
            for key, image, outline, row in leaders.tolist()
        ]
        best.sort()  # Ids differ, so nothing after them is compared.
        del best[k:]
    return best
