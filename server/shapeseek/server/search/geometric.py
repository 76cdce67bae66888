"""What real geometry adds to any search: real sizes, the parts of a sheet, and longitude and latitude."""

import cmath
import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import numpy as np

from shapeseek.errors.arguments import invalid
from shapeseek.images.scene import box_of
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.places import search_places
from shapeseek.server.search.query import SIZED_MODES, Options
from shapeseek.server.search.results import Hit, Instance, SearchResult
from shapeseek.server.search.sheet_parts import search_other_parts
from shapeseek.server.search.sizes import SizeLimit
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.server.search.table import VERIFIED
from shapeseek.server.search.views import Search, search_views
from shapeseek.shapes.distances.alignment import COPY_SCORE, Match
from shapeseek.shapes.lengths import NUMBERS, PIXELS, Unit, conversion

# Copies whose verified scores are this close differ only by noise and by their poses.
EQUAL_SCORES = 0.02
# Sizes within this share of each other are the same size.
EQUAL_SIZES = 0.01
# Where equal matches fill the list, those nearest in size are sought within each of these shares in turn.
NEAR_SIZES = (0.01, 0.1, 0.5)
# A lone ring may tie with every part that has its contour, so this many ties are looked at.
MAX_TIES = 1_000


def search_geometry(search: Search, describer: Describer, options: Options, is_default: bool) -> SearchResult:
    """Search. `is_default` says that the caller chose no mode, no ranking and no outlines."""
    for step in (search_other_parts, _search_by_size, search_views):
        search = partial(step, search)
    search = partial(search_places, search) if is_default else search
    found = _search_either_way(search, describer, options)
    if options.mode not in SIZED_MODES:
        return found
    return replace(found, hits=_with_parts(found.hits, describer))


def _search_either_way(search: Search, describer: Describer, options: Options) -> SearchResult:
    """Read a query both as lengths and as degrees, if it states neither and could be either."""
    query, found = describer.query, search(describer, options)
    if query.geometry and query.may_be_either and not _is_copy(found) and query.geometry.may_be_geographic:
        other = replace(query.geometry, is_geographic=not query.geometry.is_geographic)
        second = search(replace(describer, query=replace(query, geometry=other)), options)
        if second.hits and (_is_copy(second) or second.hits[0].unit.name == "m"):
            return max(found, second, key=lambda one: one.hits[0].match.score if one.hits else -1)
    return found


def _is_copy(found: SearchResult) -> bool:
    return bool(found.hits) and found.hits[0].match.score >= COPY_SCORE


def _search_by_size(search: Search, describer: Describer, options: Options) -> SearchResult:
    if options.mode not in SIZED_MODES:
        return search(describer, options)
    started = time.perf_counter()
    is_default = options.ranking == VERIFIED
    unit, query = describer.shape(outlined=not (is_default and describer.clutter)).unit, describer.query
    seconds = time.perf_counter() - started

    def within(tolerance: float | None, k: int = options.k) -> SearchResult:
        limit = None if tolerance is None else SizeLimit(tolerance, unit)
        found = search(describer, replace(options, size_limit=limit, k=k))
        hits = (replace(hit, size_ratio=_size_ratio(hit, unit, found.mode)) for hit in found.hits)
        return replace(found, hits=[hit for hit in hits if not limit or limit.admits(hit.size_ratio)])

    if unit.name == PIXELS or (unit.name == NUMBERS and query.polygon is not None):
        # Neither has a real size, so ties stay in the order of their ids.
        found = within(options.size_tolerance)
        if options.size_tolerance is not None and unit.name == PIXELS and not found.hits:
            _require_pixels(within(None, 1).hits)
    else:
        is_ring = bool(query.geometry) and options.ranking != VERIFIED and options.mode != "object"
        found = _nearest_first(within, options, is_ring)
    return replace(found, describe_seconds=seconds + found.describe_seconds)


def _require_pixels(nearest: list[Hit]) -> None:
    if nearest and nearest[0].unit.is_real:
        raise invalid(
            f"The query is in pixels, and {nearest[0].id!r} is in {nearest[0].unit.name}, so their sizes "
            "cannot be compared. Give the length of a pixel as the query's unit, such as '0.2 mm'."
        )


def _size_ratio(hit: Hit, unit: Unit, mode: str) -> float | None:
    factor = conversion(hit.unit.name, unit.name) if mode != "edges" else None
    return factor and hit.match.scale * hit.unit.size * factor / unit.size


def _nearest_first(within: Callable[..., SearchResult], options: Options, is_ring: bool) -> SearchResult:
    """Search, and order the equal matches at the head of the list by how near they are in size."""
    found, is_verified = within(options.size_tolerance), options.ranking == VERIFIED
    if not _is_copy(found) or found.mode == "scene":
        return found
    best = found.hits[0].match

    def is_equal(hit: Hit) -> bool:
        if is_verified:
            return hit.match.score >= max(best.score - EQUAL_SCORES, COPY_SCORE) and not hit.instances
        return (hit.match.distance, hit.match.residual) <= (best.distance, best.residual)

    equal = {(hit.id, hit.outline if options.each_outline else 0): hit for hit in found.hits if is_equal(hit)}
    others = found.hits[len(equal) :]
    if len(equal) == options.k:
        for more in _further_ties(within, options, equal.values(), is_ring):
            for hit in filter(is_equal, more):
                equal.setdefault((hit.id, hit.outline if options.each_outline else 0), hit)
    hits = _by_size(list(equal.values()), is_ring)
    if is_verified:  # A score never rises down the list.
        scores = np.minimum.accumulate([hit.match.score for hit in hits + others]).tolist()
        pairs = zip(hits + others, scores, strict=True)
        hits, others = [replace(hit, match=replace(hit.match, score=score)) for hit, score in pairs], []
    return replace(found, hits=(hits + others)[: options.k])


def _further_ties(
    within: Callable[..., SearchResult], options: Options, equal: Iterable[Hit], is_ring: bool
) -> Iterable[list[Hit]]:
    """Yield more hits for as long as a better tie may have been cut off. `equal` grows meanwhile."""
    if is_ring and not any(hit.is_whole and _misfit(hit) <= EQUAL_SIZES for hit in equal):
        yield within(options.size_tolerance, max(options.k, MAX_TIES)).hits
        return
    for tolerance in NEAR_SIZES:
        is_too_wide = options.size_tolerance is not None and tolerance >= options.size_tolerance
        if is_too_wide or not tolerance < min(map(_misfit, equal)) < math.inf:
            return
        yield within(tolerance).hits


def _misfit(hit: Hit) -> float:
    return abs(math.log(hit.size_ratio)) if hit.size_ratio else math.inf


def _by_size(hits: list[Hit], is_ring: bool) -> list[Hit]:
    """Sort hits by size, and keep the order of those of one size. A lone ring's own likes come first."""
    steps, floor = {}, -math.inf
    for misfit in sorted(map(_misfit, hits)):
        floor = steps[misfit] = misfit if misfit > floor + EQUAL_SIZES else floor
    return sorted(hits, key=lambda hit: (is_ring and not hit.is_whole, steps[_misfit(hit)]))


def _with_parts(hits: list[Hit], describer: Describer) -> list[Hit]:
    """Give each hit on one part of a sheet that part's box."""
    wanted = {hit.id: (hit.page, None, hit.part) for hit in hits if hit.part and not hit.instances}
    if not (wanted and describer.catalog and describer.shape().filled):
        return hits
    figures, shape = load_figures(describer.catalog(), describer.collection, wanted), describer.shape()
    placed = []
    for hit in hits:
        if hit.id in figures and wanted[hit.id][2] == hit.part:
            box = box_of([outline.points() for outline in figures[hit.id].outlines.values()])
            query_box = box_of(
                [shape.points(number) for number in hit.query_view or range(shape.on_first_page)]
            )
            hit = replace(hit, instances=(Instance(hit.match.score, query_box, box, _matrix(hit.match)),))
        placed.append(hit)
    return placed


def _matrix(match: Match) -> tuple[float, ...]:
    turn, side = cmath.rect(match.scale, -math.radians(match.rotation)), -1 if match.mirrored else 1
    x, y = match.translation
    return side * turn.real, -turn.imag, x, side * turn.imag, turn.real, y, 0, 0, 1
