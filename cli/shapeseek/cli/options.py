"""The options that several commands share."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from shapeseek.errors.limits import MAX_EFFORT, MIN_EFFORT
from shapeseek.server.search import table
from shapeseek.server.search.table import MODES, RANKINGS, ModeRow, RankingRow

DEFAULT_STORE = ".shapeseek"
DEFAULT_PORT = 50051  # As in shapeseek.v1, whose import would load protobuf for every command.
DEFAULT_HTTP_PORT = 8080


if TYPE_CHECKING:
    from shapeseek.client.options import Mode as Mode
    from shapeseek.client.options import Ranking as Ranking
    from shapeseek.client.options import ReadAs as Reading
else:
    Mode, Ranking = StrEnum("Mode", list(MODES)), StrEnum("Ranking", list(RANKINGS))
    Reading = StrEnum("Reading", ["auto", "labels", "picture"])

DEFAULT_MODE = cast(Mode, table.DEFAULT_MODE)


def labels(rows: Mapping[str, ModeRow | RankingRow]) -> str:
    """Return the help text that explains each of the modes, or each of the rankings."""
    return " ".join(f"{name}: {row.label.lower()}." for name, row in rows.items())


def setting(name: str, help: str, panel: str | None = None, flag: bool = False, **more: Any) -> Any:
    """Declare an option that a SHAPESEEK_* environment variable can also set."""
    names = [f"--{name.replace('_', '-')}"] if flag else []
    return typer.Option(*names, envvar=f"SHAPESEEK_{name.upper()}", help=help, rich_help_panel=panel, **more)


def drop_kubernetes_variables() -> None:
    """Remove the variables in which Kubernetes gives a Service's address, such as SHAPESEEK_PORT=tcp://..."""
    for name, value in list(os.environ.items()):
        if re.match(r"SHAPESEEK_(\w+_)?PORT=(tcp|udp|sctp)://", f"{name}={value}"):
            del os.environ[name]


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("shapeseek"))
        raise typer.Exit


Version = Annotated[
    bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
]
Store = Annotated[
    str,
    typer.Option(
        envvar="SHAPESEEK_STORE", metavar="PATH|URL", help="The store's folder, or a shared store's URL."
    ),
]
Collection = Annotated[
    str, typer.Option(envvar="SHAPESEEK_COLLECTION", metavar="NAME", help="The collection.")
]
Json = Annotated[
    bool, typer.Option("--json", envvar="SHAPESEEK_JSON", help="Print a line of JSON for each result.")
]
Port = Annotated[
    int,
    typer.Option(envvar="SHAPESEEK_PORT", min=0, max=65535, help="The gRPC port; 0 picks a free one."),
]
Workers = Annotated[
    int | None,
    typer.Option(envvar="SHAPESEEK_WORKERS", min=1, help="Extraction processes.", show_default="one a core"),
]
Name = Annotated[str | None, typer.Option(help="Start the folder's ids with this, not with its own name.")]
WatchedFolders = Annotated[
    list[str] | None, typer.Argument(metavar="[DIR...]", help="Folders, or s3:// URLs, to index and watch.")
]
Filter = Annotated[
    str | None,
    setting(
        "filter",
        "Only images whose metadata meets this: 'kind = logo and year >= 2020'.",
        metavar="EXPRESSION",
    ),
]
Supervised = Annotated[bool, typer.Option("--supervised", hidden=True)]
ReadAs = Annotated[
    Reading | None,
    typer.Option(
        envvar="SHAPESEEK_READ_AS",
        help="Say that the images are label masks, or are not.",
        show_default="auto",
    ),
]
Unit = Annotated[
    str | None,
    typer.Option(
        metavar="LENGTH",
        help="The length of one pixel or step of the coordinates, such as mm or '0.65 um'.",
        show_default="the file's own",
    ),
]
Region = Annotated[
    str | None,
    typer.Option(metavar="X,Y,W,H", help="A box around the object or the part that you mean, in pixels."),
]


def parsed_region(text: str | None) -> tuple[float, ...] | None:
    """Parse the text of --region as x, y, width and height."""
    if text is None:
        return None
    try:
        x, y, width, height = map(float, text.split(","))
    except ValueError:
        raise typer.BadParameter("--region takes four numbers, such as 40,10,200,150.") from None
    return x, y, width, height


HttpPort = Annotated[
    int | None,
    setting(
        "http_port",
        "The port of the page, JSON and metrics.",
        min=0,
        max=65535,
        show_default="8080, or a free one with --port",
    ),
]
Effort = Annotated[
    float | None,
    setting(
        "effort",
        "A multiplier for the number of candidates. More is slower, and misses less.",
        min=MIN_EFFORT,
        max=MAX_EFFORT,
        show_default="1",
    ),
]
ModeOption = Annotated[Mode, setting("mode", labels(MODES))]


def _plot_file(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".png", ".svg", ".pdf", ".jpg"):
        raise typer.BadParameter("The plot's name must end in .png, .svg, .pdf or .jpg.")
    if path and not path.absolute().parent.is_dir():
        raise typer.BadParameter(f"There is no folder {path.parent}.")
    return path


Plot = Annotated[
    Path | None,
    typer.Option(metavar="FILE", callback=_plot_file, dir_okay=False, help="Draw it, as PNG, SVG or PDF."),
]


@dataclass(frozen=True)
class Alignment:
    """The options that limit how a query may be rotated and mirrored."""

    no_mirror: Annotated[bool, setting("no_mirror", "Do not match mirror images.", flag=True)] = False
    max_rotation: Annotated[
        float | None,
        setting("max_rotation", "The maximum rotation, either way.", min=0, max=180, metavar="DEGREES"),
    ] = None

    def options(self) -> dict[str, Any]:
        """Return the limits as the client's keyword arguments."""
        return {"mirror": not self.no_mirror, "max_rotation": self.max_rotation}
