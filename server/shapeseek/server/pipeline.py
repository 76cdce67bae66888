"""One search of a snapshot: prefilter, rank exactly, and explain the hits."""

import time
from dataclasses import dataclass, replace

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server import refining
from shapeseek.server.modes import COPY_SCORE, Hit, Leader, Mode, ObjectMode, Options
from shapeseek.server.prefilter import Candidates, propose, unfiltered
from shapeseek.store.snapshot import Snapshot


@dataclass(frozen=True)
class Found:
    hits: list[Hit]
    truncated: bool
    candidates: Candidates
    prefilter_seconds: float
    rank_seconds: float


def search(snapshot: Snapshot, mode: Mode, options: Options) -> Found:
    def everything() -> Candidates:
        return unfiltered([mode.all_rows(part) for part in snapshot.parts])

    def rank(candidates: Candidates) -> tuple[list[Leader], Candidates]:
        if isinstance(mode, ObjectMode) and options.ranking.is_elastic:
            best, narrowed = refining.rank(snapshot.parts, candidates.rows, mode, options, wanted)
            return best, replace(candidates, narrowed=narrowed)
        return _rank(snapshot, candidates, mode, wanted), candidates

    started = time.perf_counter()
    # Cells know nothing of area, so the few rows of the right area could all lie in far ones.
    scans = options.exact or options.areas is not None
    candidates = (
        everything() if scans else propose(snapshot, mode.kind, mode.nearest_cells, options.k, mode.breadth)
    )
    proposed = time.perf_counter()
    wanted = options.k + options.is_range  # One more shows whether the range was cut short.
    best, candidates = rank(candidates)
    if len(best) < wanted and not candidates.exact:
        # A short list claims that there are no more, which only a scan can know.
        best, candidates = rank(everything())
    # Only now for an elastic range, since a scan to prove it complete would take a hundred times as long.
    best = [leader for leader in best if leader[0] <= mode.ceiling]
    hits = [mode.hit(*leader) for leader in best[: options.k]]
    return Found(hits, len(best) > options.k, candidates, proposed - started, time.perf_counter() - proposed)


def _rank(snapshot: Snapshot, candidates: Candidates, mode: Mode, k: int) -> list[Leader]:
    best: list[Leader] = []
    for part, rows in zip(snapshot.parts, candidates.rows, strict=True):
        checkpoint()
        leaders = mode.best(
            part, rows, k, best[-1][0] if len(best) == k else mode.ceiling, not candidates.exact
        )
        best += [
            (key, mode.image_id(part, row), number, part, row) for key, _, number, row in leaders.tolist()
        ]
        best.sort()  # No two share an id and a number, so parts are never compared.
        del best[k:]
    return best


def merged(literal: Found, filled: Found, options: Options) -> Found:
    """The hits of a drawing's two readings as one list. The literal reading wins ties."""
    copies = [hit for hit in literal.hits if hit.match.score >= COPY_SCORE]
    others = sorted(literal.hits + filled.hits, key=lambda hit: (hit.match.distance, hit.match.residual))
    firsts: dict[tuple[str, int], Hit] = {}
    for hit in copies + others:
        firsts.setdefault((hit.id, hit.outline if options.each_outline else 0), hit)
    one, other = literal.candidates, filled.candidates
    return Found(
        list(firsts.values())[: options.k],
        literal.truncated or filled.truncated or (options.is_range and len(firsts) > options.k),
        Candidates(
            [],
            one.wavelet + other.wavelet,
            one.eoac + other.eoac,
            one.scanned + other.scanned,
            one.narrowed or other.narrowed,
        ),
        literal.prefilter_seconds + filled.prefilter_seconds,
        literal.rank_seconds + filled.rank_seconds,
    )
