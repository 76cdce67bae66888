"""Search features in metres, whose size says much about which place they are.

A coarse map's outline of a country is as like many an islet as it is like that country on a finer map.
"""

import math
from dataclasses import replace

from shapeseek.server.search.describing import Describer
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.table import VERIFIED
from shapeseek.server.search.views import Search, has_copy, merged

# Short of a copy, a hit loses up to this share of its score, which it does at this many times the size.
MAX_SIZE_COST, FULL_COST_RATIO = 0.3, 2
# Features within this share of the query's size are also searched by themselves.
NEAR_SIZE = 0.25


def search_places(search: Search, describer: Describer, options: Options) -> SearchResult:
    """Search. If GeoJSON finds features in metres but no copy, those near it in size score the better."""
    found, geometry = search(describer, options), describer.query.geometry
    if not (geometry and geometry.y_up and found.hits and found.hits[0].unit.name == "m"):
        return found
    if options.ranking != VERIFIED:
        found = search(describer, options := replace(options, ranking=VERIFIED))
    if has_copy(found.hits):
        return found
    is_wider = options.size_tolerance is None or options.size_tolerance > NEAR_SIZE
    near = search(describer, replace(options, size_tolerance=NEAR_SIZE)).hits if is_wider else []
    if has_copy(near):
        return merged(found, near, options)
    hits = [hit if hit.instances else _discounted(hit) for hit in found.hits + near]
    return merged(replace(found, hits=[]), hits, options)


def _discounted(hit: Hit) -> Hit:
    misfit = min(abs(math.log(hit.size_ratio, FULL_COST_RATIO)), 1) if hit.size_ratio else 1
    return replace(hit, match=replace(hit.match, score=hit.match.score * (1 - MAX_SIZE_COST * misfit)))
