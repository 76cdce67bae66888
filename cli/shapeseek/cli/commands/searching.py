"""The `search` command."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapeseek.cli.connection import Target
from shapeseek.cli.options import (
    DEFAULT_MODE,
    Alignment,
    Collection,
    Effort,
    Filter,
    Json,
    ModeOption,
    Ranking,
    ReadAs,
    Region,
    Unit,
    labels,
    parsed_region,
    setting,
)
from shapeseek.cli.output.printing import (
    escaped,
    place_notes,
    print_failure,
    print_json,
    print_note,
    print_table,
    rounded,
)
from shapeseek.cli.output.report.file import Html, write_report
from shapeseek.errors.limits import MAX_HITS
from shapeseek.server.search.table import MODES, RANKINGS

if TYPE_CHECKING:
    from shapeseek.client import Hit, Match, SearchResult


MATCH_HEADINGS = ("score", "distance", "residual", "rotation", "scale", "mirrored")


def search(
    images: Annotated[list[str] | None, typer.Argument(metavar="IMAGE...", help="Image files.")] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="ID", help="Search for a stored image.")
    ] = None,
    id_collection: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", help="The collection that holds each --id, if it is not the one searched."
        ),
    ] = None,
    exclude_query: Annotated[
        bool, typer.Option("--exclude-query", help="Leave the image of each --id out of its own hits.")
    ] = False,
    k: Annotated[
        int | None,
        typer.Option(
            "-k",
            envvar="SHAPESEEK_K",
            min=1,
            max=MAX_HITS,
            help="The maximum number of hits.",
            show_default="10; all of a range",
        ),
    ] = None,
    offset: Annotated[int, typer.Option(min=0, help="Pass over this many hits, to get a later page.")] = 0,
    mode: ModeOption = DEFAULT_MODE,
    ranking: Annotated[
        Ranking | None, setting("ranking", labels(RANKINGS), show_default="verified, in auto mode")
    ] = None,
    exact: Annotated[bool, setting("exact", "Rank every outline.", flag=True)] = False,
    effort: Effort = None,
    max_distance: Annotated[float | None, setting("max_distance", "The maximum distance.", min=0)] = None,
    min_score: Annotated[float | None, setting("min_score", "The minimum score.", min=0, max=1)] = None,
    outline: Annotated[
        int, typer.Option(min=0, help="Which outline of the query, as `inspect` numbers them.")
    ] = 0,
    region: Region = None,
    each_outline: Annotated[
        bool, setting("each_outline", "A hit for each outline, such as each cell.", flag=True)
    ] = False,
    min_area: Annotated[
        float | None, setting("min_area", "An outline's minimum area, in square pixels.", min=0)
    ] = None,
    max_area: Annotated[float | None, setting("max_area", "Its maximum area.", min=0)] = None,
    size_tolerance: Annotated[
        float | None,
        setting("size_tolerance", "Only hits whose real size is within this share of the query's.", min=0),
    ] = None,
    unit: Unit = None,
    filter: Filter = None,
    html: Html = None,
    read_as: ReadAs = None,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    alignment: Alignment,
    target: Target,
) -> None:
    """Find the stored images most like each image."""
    from shapeseek.client import Query, ShapeseekError

    part = partial(Query, outline=outline, region=parsed_region(region), read_as=read_as or "auto", unit=unit)
    queries = [(name, part(image=name)) for name in images or []] + [
        (name, part(id=name, id_collection=id_collection)) for name in ids or []
    ]
    if not queries:
        raise typer.BadParameter("Give an image file, or a stored --id.")
    failed, searched = False, []
    options: dict[str, Any] = {
        "k": k,
        "offset": offset,
        "mode": mode,
        "ranking": ranking,
        "exact": exact,
        "effort": effort,
        "max_distance": max_distance,
        "min_score": min_score,
        "each_outline": each_outline,
        "min_area": min_area,
        "max_area": max_area,
        "size_tolerance": size_tolerance,
        "filter": filter,
        "exclude_query": exclude_query,
        **alignment.options(),
    }
    with target.connect(collection) as client:
        results = client.search_many((query for _, query in queries), **options)
        for (name, query), result in zip(queries, results, strict=True):
            searched += [(name, query, result)] if html else []
            if isinstance(result, ShapeseekError):
                failed = True
                print_failure(as_json, "query", name, result.reason, result.message)
            elif as_json:
                print_json({"query": name, **vars(result)})
            else:
                print_hits(name, result)
        if html:
            from shapeseek.cli.output.report.contents import search_report

            write_report(html, search_report(client, target.place(), options, searched))
    raise typer.Exit(failed)


def print_hits(name: str, result: "SearchResult") -> None:
    """Print one query's hits as a table, under a line that says how they were found."""
    counts, rows = result.candidates, MODES[result.mode].unit
    ranked = sum(vars(counts).values()) - counts.stored
    # The readings of one search each have their own candidates, so those can outnumber the rows.
    how = "ranked all" if result.exact else f"ranked {ranked:,} of" if ranked < counts.stored else "searched"
    print(escaped(f"{name}: {result.mode} mode, {how} {counts.stored:,} {rows} in {result.took_ms:.1f} ms"))
    if result.hits and rows == "pictures":
        print_table(("score", "distance", "id"), [(*match_cells(hit)[:2], hit.id) for hit in result.hits])
    elif result.hits:
        print_table(
            (*MATCH_HEADINGS, "outline", "id"),
            [(*match_cells(hit), _outline_cell(hit), hit.id) for hit in result.hits],
        )
    else:
        print("No hits.")
    for hit in result.hits:
        for note in place_notes(hit):
            print(escaped(f"{hit.id}: {note}"))
    if result.truncated:
        print_note(f"More images are in range than these {len(result.hits):,}.")
    print(flush=True)


def match_cells(match: "Match") -> tuple[str, ...]:
    """Return the text of a match's figures, in the order of `MATCH_HEADINGS`."""
    figures = (
        f"{match.score:.2f}",
        f"{match.distance:.3f}",
        f"{match.residual:.3f}",
        f"{round(match.rotation)}",
    )
    return (*figures, f"{match.scale:.3g}", "yes" if match.mirrored else "no")


def difference_note(box: list[float]) -> str:
    """Say where two shapes differ, in the form that `--region` takes."""
    return "differs at {:.0f},{:.0f},{:.0f},{:.0f}".format(*box)


def _outline_cell(hit: "Hit") -> str:
    notes = {"hole": hit.hole, f"label {hit.label}": hit.label, f"page {hit.page}": hit.page}
    if hit.part and hit.box:
        notes["part {} at {:.4g},{:.4g},{:.4g},{:.4g}".format(hit.part, *hit.box)] = True
    if hit.real_area:
        notes[f"{rounded(hit.real_area)} {hit.unit}\u00b2"] = True
        notes[f"size x{hit.size_ratio or 0:.3g}"] = bool(hit.size_ratio)
    if box := hit.difference_box:
        notes[difference_note(box)] = True
    if at := hit.stretch:
        notes[f"from {at.start_x:.0f},{at.start_y:.0f} to {at.end_x:.0f},{at.end_y:.0f}"] = True
    return " ".join([str(hit.outline), *(f"({note})" for note, applies in notes.items() if applies)])
