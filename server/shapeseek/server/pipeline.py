"""One search by an outline or by edges: in each share prefilter and rank exactly, then merge and refine."""

import time
from dataclasses import replace
from functools import partial

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server import refining
from shapeseek.server.modes import COPY_SCORE, Hit, Leader, Mode, ObjectMode, Options
from shapeseek.server.prefilter import Candidates, propose, unfiltered
from shapeseek.server.shares import Contender, Counts, Found, Share, found, in_order
from shapeseek.shapes.matching import Ranking
from shapeseek.store.snapshot import Searchable, Snapshot


def search(searched: Searchable, mode: Mode, options: Options) -> Found:
    shares = searched.gather(partial(_search_share, mode, options))
    best, started = in_order(shares), time.perf_counter()
    if _is_in_context(mode, options):
        assert isinstance(mode, ObjectMode)
        best = refining.in_context(mode, best, options)
    result = found([one for one in best[: options.wanted] if one.key <= mode.ceiling], shares, options)
    return replace(result, rank_seconds=result.rank_seconds + time.perf_counter() - started)


def _is_in_context(mode: Mode, options: Options) -> bool:
    return isinstance(mode, ObjectMode) and options.ranking is Ranking.CONTEXT


def _search_share(mode: Mode, options: Options, snapshot: Snapshot) -> Share:
    def everything() -> Candidates:
        return unfiltered([mode.all_rows(part) for part in snapshot.parts])

    def rank(candidates: Candidates) -> tuple[list[Leader], bool]:
        if isinstance(mode, ObjectMode) and options.ranking.is_elastic:
            return refining.rank(snapshot.parts, candidates.rows, mode, options, max(options.wanted, context))
        return _rank(snapshot, candidates, mode, options.wanted), False

    started, context = time.perf_counter(), refining.CONTEXT_HITS * _is_in_context(mode, options)
    # Cells know nothing of area, so the few rows of the right area could all lie in far ones.
    scans = options.exact or options.areas is not None
    candidates = (
        everything() if scans else propose(snapshot, mode.kind, mode.nearest_cells, options.k, mode.breadth)
    )
    proposed = time.perf_counter()
    best, narrowed = rank(candidates)
    if len(best) < options.wanted and (narrowed or not candidates.exact):
        # A short list claims that there are no more, which only a scan can know.
        best, narrowed = rank(candidates := everything())
    contenders = [
        Contender(*leader[:3], mode.hit(*leader), refining.profile_of(leader) if place < context else None)
        for place, leader in enumerate(best)
        # Only now for an elastic range, since a scan to prove it complete would take a hundred times as long.
        if leader[0] <= mode.ceiling or place < context
    ]
    counts = Counts(
        candidates.wavelet, candidates.eoac, candidates.scanned, narrowed, snapshot.sizes[mode.kind]
    )
    return Share(contenders, counts, proposed - started, time.perf_counter() - proposed)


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
    return Found(
        list(firsts.values())[: options.k],
        literal.truncated or filled.truncated or (options.is_range and len(firsts) > options.k),
        replace(literal.candidates + filled.candidates, stored=literal.candidates.stored),
        literal.prefilter_seconds + filled.prefilter_seconds,
        literal.rank_seconds + filled.rank_seconds,
    )
