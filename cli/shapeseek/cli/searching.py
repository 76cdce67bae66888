"""search, compare and inspect."""

from enum import StrEnum, auto
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli.connection import connect
from shapeseek.cli.options import DEFAULT_STORE, Collection, Json, Server, Store
from shapeseek.cli.output import plain, print_failure, print_json, print_table, say
from shapeseek.errors.limits import MAX_HITS

if TYPE_CHECKING:
    from shapeseek.client import Match, SearchResult


class Mode(StrEnum):
    AUTO = auto()
    OBJECT = auto()


class Ranking(StrEnum):
    MEDIAN = auto()
    EUCLIDEAN = auto()


MATCH_HEADINGS = ("score", "distance", "residual", "rotation", "scale", "mirrored")


def search(
    context: typer.Context,
    images: Annotated[list[str] | None, typer.Argument(metavar="IMAGE...", help="Image files.")] = None,
    ids: Annotated[
        list[str] | None, typer.Option("--id", metavar="ID", help="Search for a stored image.")
    ] = None,
    k: Annotated[
        int | None,
        typer.Option(
            "-k",
            envvar="SHAPESEEK_K",
            min=1,
            max=MAX_HITS,
            help="The most hits.",
            show_default="10; all of a range",
        ),
    ] = None,
    mode: Annotated[
        Mode, typer.Option(envvar="SHAPESEEK_MODE", help="object: one outline against all.")
    ] = Mode.AUTO,
    ranking: Annotated[
        Ranking, typer.Option(envvar="SHAPESEEK_RANKING", help="The distance.")
    ] = Ranking.MEDIAN,
    exact: Annotated[
        bool, typer.Option("--exact", envvar="SHAPESEEK_EXACT", help="Rank every outline.")
    ] = False,
    max_distance: Annotated[
        float | None,
        typer.Option(envvar="SHAPESEEK_MAX_DISTANCE", min=0, help="Only hits this near, in radians."),
    ] = None,
    min_score: Annotated[
        float | None,
        typer.Option(envvar="SHAPESEEK_MIN_SCORE", min=0, max=1, help="Only hits that score this much."),
    ] = None,
    outline: Annotated[
        int, typer.Option(min=0, help="Which outline of the query, as `inspect` numbers them.")
    ] = 0,
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Find the stored images most like each image."""
    from shapeseek.client import Query, ShapeseekError

    queries = [(name, Query(image=name, outline=outline)) for name in images or []]
    queries += [(name, Query(id=name, outline=outline)) for name in ids or []]
    if not queries:
        raise typer.BadParameter("Give an image file, or a stored --id.")
    failed = False
    with connect(context, store, server, collection) as client:
        results = client.search_many(
            (query for _, query in queries),
            k=k,
            mode=mode,
            ranking=ranking,
            exact=exact,
            max_distance=max_distance,
            min_score=min_score,
        )
        for (name, _), result in zip(queries, results, strict=True):
            if isinstance(result, ShapeseekError):
                failed = True
                print_failure(as_json, "query", name, result.reason, result.message)
            elif as_json:
                print_json({"query": name, **vars(result)})
            else:
                print_hits(name, result)
    raise typer.Exit(failed)


def print_hits(name: str, result: "SearchResult") -> None:
    counts = result.candidates
    ranked = "all" if result.exact else f"{counts.wavelet + counts.eoac + counts.scanned:,} of"
    work = f"ranked {ranked} {counts.stored:,} outlines in {result.took_ms:.1f} ms"
    print(plain(f"{name}: {result.mode} mode, {work}"))
    if result.hits:
        rows = [(*_match_cells(hit), f"{hit.outline}{' (hole)' * hit.hole}", hit.id) for hit in result.hits]
        print_table((*MATCH_HEADINGS, "outline", "id"), rows)
    else:
        print("No hits.")
    if result.truncated:
        say(f"More images are in range than these {len(result.hits):,}.")
    print(flush=True)


def _match_cells(match: "Match") -> tuple[str, ...]:
    figures = (
        f"{match.score:.2f}",
        f"{match.distance:.3f}",
        f"{match.residual:.3f}",
        f"{round(match.rotation)}",
    )
    return (*figures, f"{match.scale:.3g}", "yes" if match.mirrored else "no")


def compare(
    context: typer.Context,
    first: Annotated[str, typer.Argument(metavar="A", help="An image file.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another.")],
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """Give the distances between two images' main objects, and how A lies on B."""
    from shapeseek.client import InvalidInputError

    with connect(context, store, server, collection) as client:
        try:
            found = client.compare(Path(first), Path(second))
        except InvalidInputError as error:
            print_failure(as_json, "query", f"{first}, {second}", error.reason, error.message)
            raise typer.Exit(1) from None
    if as_json:
        print_json({"first": first, "second": second, **vars(found.median), **vars(found)})
    else:
        print_table(
            (*MATCH_HEADINGS, "ranking"),
            [(*_match_cells(match), name) for name, match in vars(found).items()],
        )


def inspect(
    context: typer.Context,
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Image files.")],
    store: Store = DEFAULT_STORE,
    server: Server = None,
    collection: Collection = "default",
    as_json: Json = False,
) -> None:
    """List the outlines found in each image, the main object first."""
    from shapeseek.client import InvalidInputError

    failed = False
    with connect(context, store, server, collection) as client:
        for name in images:
            try:
                found = client.inspect(Path(name))
            except InvalidInputError as error:
                failed = True
                print_failure(as_json, "image", name, error.reason, error.message)
                continue
            if as_json:
                print_json({"image": name, **vars(found)})
                continue
            print(plain(f"{name}: {found.width:g} x {found.height:g}"))
            rows = [
                (
                    number,
                    f"{outline.area:,.0f}",
                    f"{outline.perimeter:,.0f}",
                    f"{outline.centre_x:.0f}, {outline.centre_y:.0f}",
                    ("hole" if outline.hole else "object")
                    + ("" if outline.parent is None else f" in {outline.parent}"),
                )
                for number, outline in enumerate(found.outlines)
            ]
            print_table(("outline", "area", "perimeter", "centre", "kind"), rows)
            print()
    raise typer.Exit(failed)
