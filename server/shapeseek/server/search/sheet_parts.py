"""Look again at a stored sheet of several parts, of which a search verifies only the first that it meets."""

from dataclasses import replace

from shapeseek.server.search.describing import Describer
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import Hit, SearchResult
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.server.search.table import VERIFIED
from shapeseek.server.search.views import Search, has_copy, merged
from shapeseek.shapes.descriptors.description import Outline
from shapeseek.shapes.verification.verdicts import TracedFigure, verify

# This many sheets are looked at again, and on each the parts that have most nearly the query's outline count.
MAX_SHEETS, MAX_PARTS = 3, 48


def search_other_parts(search: Search, describer: Describer, options: Options) -> SearchResult:
    """Search, and if that finds no copy, verify the best sheets' other parts and each of them as a whole."""
    found = search(describer, options)
    sheets = {
        hit.id: hit for hit in [hit for hit in found.hits if hit.part and not hit.instances][:MAX_SHEETS]
    }
    if not (sheets and describer.catalog and options.ranking == VERIFIED) or has_copy(
        found.hits, describer.own_id
    ):
        return found
    wanted = {hit.id: (hit.page, None, None) for hit in sheets.values()}
    pages = load_figures(describer.catalog(), describer.collection, wanted)
    query = describer.shape().traced_figure()
    hits = [hit for name, page in pages.items() for hit in _hits_on(page, sheets[name], query, options)]
    return merged(found, hits, options)


def _hits_on(page: TracedFigure, hit: Hit, query: TracedFigure, options: Options) -> list[Hit]:
    parts: dict[int | None, dict[int, Outline]] = {}
    for number, outline in page.outlines.items():
        if outline.part:
            parts.setdefault(outline.part, {})[number] = outline
    likely = sorted(parts, key=lambda part: abs(len(parts[part]) - len(query.outlines)))[:MAX_PARTS]
    figures = {None: page} | {part: TracedFigure(parts[part], page.resolution) for part in likely}
    hits = []
    for part, verdict in zip(figures, verify(query, list(figures.values()), options.limits), strict=True):
        outline = page.outlines[verdict.outline]
        about = {name: getattr(outline, name) for name in ("hole", "centre", "area")}
        hits.append(replace(hit, **verdict._asdict(), **about, part=part))
    return hits
