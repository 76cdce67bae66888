"""Search by a sheet of several parts or views: as a whole, and then by each of its largest."""

from collections.abc import Callable
from dataclasses import replace

from shapeseek.server.search.describing import Describer, Shape
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.table import VERIFIED
from shapeseek.server.search.verified_hits import VerifiedHits
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.distances.alignment import COPY_SCORE

MAX_VIEWS = 4

Search = Callable[[Describer, Options], SearchResult]


def search_views(search: Search, describer: Describer, options: Options) -> SearchResult:
    """Search, and if that finds no copy of a sheet, add the hits of its largest part that has one.

    If none has, the largest part's hits are added, since a side view is like too many things.
    """
    found, own = search(describer, options), describer.own_id
    if options.ranking != VERIFIED or found.mode == "edges" or has_copy(found.hits, own):
        return found
    if describer.clutter and found.hits and found.hits[0].match.score >= COPY_SCORE:
        return found  # It holds a mark, and is no sheet.
    shape, added = describer.shape(), None
    for numbers in _parts(shape)[:MAX_VIEWS]:
        of_part = describer.with_shape(_only(shape, numbers))
        hits = [
            replace(hit, query_outline=numbers[hit.query_outline], query_view=tuple(numbers))
            for hit in search(of_part, options).hits
        ]
        if has_copy(hits, own):
            added = hits
            break
        added = hits if added is None else added
    return merged(found, added, options) if added else found


def has_copy(hits: list[Hit], own_id: str | None = None) -> bool:
    """Say whether any hit but the query's own image is a copy."""
    return any(hit.match.score >= COPY_SCORE and not hit.instances and hit.id != own_id for hit in hits)


def merged(found: SearchResult, added: list[Hit], options: Options) -> SearchResult:
    """Add hits to a result in the order of their scores, and keep each image's best."""
    hits = VerifiedHits(options, None)
    for hit in found.hits + added:
        hits.add("scene" if hit.instances else "figure", [hit])
    best = [hit for _, hit in hits.ranked()]
    truncated = found.truncated or (options.is_range and len(best) > options.k)
    return replace(found, hits=best[: options.k], truncated=truncated)


def _parts(shape: Shape) -> list[list[int]]:
    """Return the numbers of the outlines of each part on the first page, from the largest part."""
    parts: dict[int, list[int]] = {}
    for number in range(shape.on_first_page):
        if part := (shape.figure.boundaries[number] if shape.figure else shape.described(number)).part:
            parts.setdefault(part, []).append(number)
    return list(parts.values())


def _only(shape: Shape, numbers: list[int]) -> Shape:
    places = {number: place for place, number in enumerate(numbers)}

    def described(place: int) -> Outline:
        outline = shape.described(numbers[place])
        return replace(outline, parent=None if outline.parent is None else places.get(outline.parent))

    pages, figure = shape.pages[: len(numbers)], shape.figure
    if figure:
        boundaries = [figure.boundaries[number] for number in numbers]
        figure = replace(figure, boundaries=boundaries, pages=pages, scenes={})
    filled = [False] * len(numbers)
    return replace(shape, filled=filled, pages=pages, described=described, figure=figure, key=None)
