"""The `--html` option, and the writing of its file. It loads nothing else until there is a report."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from shapeseek.cli.output.printing import print_error

if TYPE_CHECKING:
    from shapeseek.cli.output.report.document import Report


def _checked(path: Path | None) -> Path | None:
    if path and (path.suffix.lower() not in (".html", ".htm") or not path.absolute().parent.is_dir()):
        raise typer.BadParameter("--html needs a name that ends in .html, in a folder that exists.")
    return path


Html = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE", callback=_checked, dir_okay=False, help="Also write a report with pictures."
    ),
]


def write_report(path: Path, report: "Report") -> None:
    """Write a report, or end the command with status 1. The file is touched only once the page is whole."""
    from shapeseek.cli.output.report.document import as_html

    page = as_html(report)
    try:
        path.write_text(page, "utf-8")
    except OSError as error:
        print_error(f"Cannot write {path}: {error.strerror}.")
        raise typer.Exit(1) from error
