"""The `compare` and `inspect` commands."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli.commands.searching import MATCH_HEADINGS, difference_note, match_cells
from shapeseek.cli.connection import Target
from shapeseek.cli.options import Alignment, Collection, Json, Plot, ReadAs, Region, Unit, parsed_region
from shapeseek.cli.output.printing import escaped, extent, print_failure, print_json, print_table, rounded

if TYPE_CHECKING:
    from shapeseek.client import Inspection, Outline

MAX_PLOTTED = 24


def _refuse_to_overwrite(plot: Path | None, images: list[str]) -> None:
    if plot and any(plot.resolve() == Path(name).resolve() for name in images):
        raise typer.BadParameter("--plot names one of the images, which it would overwrite.")


def compare(
    first: Annotated[str, typer.Argument(metavar="A", help="An image file.")],
    second: Annotated[str, typer.Argument(metavar="B", help="Another image file.")],
    plot: Plot = None,
    read_as: ReadAs = None,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    alignment: Alignment,
    target: Target,
) -> None:
    """Say whether two images are copies, how A lies on B, and how far apart their main objects are."""
    from shapeseek.client import InvalidInputError, Query

    _refuse_to_overwrite(plot, [first, second])
    with target.connect(collection) as client:
        try:
            found = client.compare(
                Query(first, read_as=read_as or "auto"),
                Query(second, read_as=read_as or "auto"),
                **alignment.options(),
            )
        except InvalidInputError as error:
            print_failure(as_json, "query", f"{first}, {second}", error.reason, error.message)
            raise typer.Exit(1) from None
        if plot:
            from shapeseek.cli.output.plots import plot_comparison

            plot_comparison(
                plot,
                [(name, client.inspect(name, read_as=read_as or "auto")) for name in (first, second)],
                found,
            )
    if as_json:
        headline = vars(found.verified) | {
            "distance": found.median.distance,
            "residual": found.median.residual,
        }
        print_json({"first": first, "second": second, **headline, **vars(found)})
    else:
        names = ("verified", "median", "euclidean", "elastic")[: 4 if found.first_signature else 1]
        print_table((*MATCH_HEADINGS, "ranking"), [(*match_cells(getattr(found, one)), one) for one in names])
        where = f"; B {difference_note(found.difference_box)}" if found.difference_box else ""
        print(f"{found.query_covered:.0%} of A's edges are in B, and {found.covered:.0%} of B's in A{where}.")


def inspect(
    images: Annotated[list[str], typer.Argument(metavar="IMAGE...", help="Image files.")],
    region: Region = None,
    unit: Unit = None,
    plot: Plot = None,
    read_as: ReadAs = None,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    target: Target,
) -> None:
    """List the outlines found in each image, the main object first."""
    from shapeseek.client import InvalidInputError

    _refuse_to_overwrite(plot, images)
    if plot and len(images) > MAX_PLOTTED:
        raise typer.BadParameter(f"--plot draws at most {MAX_PLOTTED} images.")
    box, failed, plotted = parsed_region(region), False, []
    with target.connect(collection) as client:
        for name in images:
            try:
                found = client.inspect(name, region=box, read_as=read_as or "auto", unit=unit)
            except InvalidInputError as error:
                failed = True
                print_failure(as_json, "image", name, error.reason, error.message)
                continue
            plotted += [(name, found)] if plot else []
            if as_json:
                print_json({"image": name, **vars(found)})
            else:
                _print_outlines(name, found)
    if plot and plotted:
        from shapeseek.cli.output.plots import plot_inspections

        plot_inspections(plot, plotted)
    raise typer.Exit(failed)


def _print_outlines(name: str, found: "Inspection") -> None:
    print(escaped(f"{name}: {extent(found)}"))
    rows = [
        (
            number,
            f"{rounded(one.real_area)} {found.unit}\u00b2" if one.real_area else f"{one.area:,.0f}",
            f"{rounded(one.real_perimeter)} {found.unit}" if one.real_perimeter else f"{one.perimeter:,.0f}",
            f"{one.centre_x:.0f}, {one.centre_y:.0f}",
            _kind(one),
        )
        for number, one in enumerate(found.outlines)
    ]
    if rows:
        print_table(("outline", "area", "perimeter", "centre", "kind"), rows)
    else:
        print("No outline to trust, so it is searched by its edges. Mark an object with --region.")
    print()


def _kind(outline: "Outline") -> str:
    kind = "hole" if outline.hole else "filled drawing" if outline.filled else "object"
    notes = {
        f" in {outline.parent}": outline.parent is not None,
        f", label {outline.label}": outline.label,
        f", page {outline.page}": outline.page,
        f", part {outline.part}": outline.part,
    }
    return kind + "".join(note for note, applies in notes.items() if applies)
