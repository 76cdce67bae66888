"""Give the hits that follow the first `offset` of a search."""

from collections.abc import Callable
from dataclasses import replace

from shapeseek.errors.limits import MAX_HITS
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit, SearchResult


def later_page(search: Callable[[Options], SearchResult], options: Options) -> SearchResult:
    """Return k hits from `offset` on, such that pages of one size neither repeat nor skip a hit.

    A deeper search has more candidates, and may put a new one among hits that an earlier page gave. So the
    list is built from searches for k, 2k, 4k and so on, each of which only adds to its end.
    """
    end = options.offset + options.k
    is_page = options.offset % options.k == 0
    depth = options.k if is_page else end
    listed: dict[tuple[str, int], Hit] = {}
    while True:
        found = search(replace(options, k=depth, offset=0))
        for hit in found.hits:
            if len(listed) < depth:
                listed.setdefault((hit.id, hit.outline if options.each_outline else 0), hit)
        if depth >= end or len(found.hits) < depth:
            hits = list(listed.values())
            truncated = found.truncated or (options.is_range and len(hits) > end)
            return replace(found, hits=hits[options.offset : end], truncated=truncated)
        depth = min(2 * depth, MAX_HITS)
