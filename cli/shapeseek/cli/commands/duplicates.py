"""The `duplicates` command."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from shapeseek.cli.connection import Target
from shapeseek.cli.options import Alignment, Collection, Filter, Json
from shapeseek.cli.output.printing import print_json, print_note, print_table
from shapeseek.cli.output.report.file import Html, write_report

if TYPE_CHECKING:
    from shapeseek.client import DuplicateGroup


def duplicates(
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The minimum score of a duplicate.", show_default="0.85"),
    ] = None,
    filter: Filter = None,
    html: Html = None,
    collection: Collection = "default",
    as_json: Json = False,
    *,
    alignment: Alignment,
    target: Target,
) -> None:
    """List the groups of near-identical shapes, the largest first."""
    options: dict[str, Any] = {"min_score": min_score, "filter": filter, **alignment.options()}
    with target.connect(collection, timeout=None) as client:
        _print_groups(groups := client.duplicates(**options), as_json)
        if html:
            from shapeseek.cli.output.report.contents import duplicates_report

            write_report(html, duplicates_report(client, target.place(), options, groups))


def _print_groups(groups: "list[DuplicateGroup]", as_json: bool) -> None:
    if as_json:
        for group in groups:
            print_json(group)
    elif groups:
        rows = [
            (number, f"{score:.2f}", round(rotation), f"{scale:.3g}", "yes" if mirrored else "no", image_id)
            for number, group in enumerate(groups, 1)
            for image_id, score, rotation, mirrored, scale in zip(*vars(group).values(), strict=True)
        ]
        print_table(("group", "score", "rotation", "scale", "mirrored", "id"), rows)
    else:
        print_note("No duplicates.")
