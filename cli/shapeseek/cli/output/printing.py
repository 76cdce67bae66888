"""Print results to standard output, and notes and errors to standard error."""

import json
import re
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shapeseek.client import Hit


def escaped(text: str) -> str:
    """Escape control characters, so that a name from a user cannot drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda found: ascii(found[0])[1:-1], text)


def rounded(size: float) -> str:
    """Write a length or an area as a whole number, or to four digits if it is small."""
    return f"{size:,.0f}" if size >= 1_000 else f"{size:.4g}"


def extent(image: Any) -> str:
    """Write the width and height of a stored or inspected image, in its unit if it has one."""
    if image.unit:
        return f"{rounded(image.real_width)} x {rounded(image.real_height)} {image.unit}"
    return f"{image.width:g} x {image.height:g}"


def counted(number: int, noun: str) -> str:
    """Return a number with a noun, which takes an s in the plural."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def place_notes(hit: "Hit", query: str = "query", stored: str = "image") -> list[str]:
    """Say where a contained shape lies in each of a hit's two images, in the form that `--region` takes."""
    box = "{:z.0f},{:z.0f},{:.0f},{:.0f}".format
    return [
        f"{box(*one.query_box)} of the {query} is {box(*one.box)} of the {stored}" for one in hit.instances
    ]


def print_note(message: str) -> None:
    """Print a line to standard error."""
    print(escaped(message), file=sys.stderr, flush=True)


def print_error(message: str) -> None:
    """Print an error to standard error."""
    print_note(f"Error: {message}")


def print_json(record: Any) -> None:
    """Print a record as one line of JSON, with dataclasses as objects."""
    print(json.dumps(record, default=vars), flush=True)


def print_failure(as_json: bool, label: str, name: str, reason: str, message: str) -> None:
    """Report that one input failed, as a line of JSON or as an error."""
    if as_json:
        print_json({label: name, "error": {"reason": reason, "message": message}})
    else:
        print_error(f"{name}: {message}")


def print_table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """Print rows in right-aligned columns. The last column may be of any length."""
    lines = [[escaped(str(cell)) for cell in row] for row in (headings, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for *cells, last in lines:
        print("  ".join([*map(str.rjust, cells, widths), last]).rstrip())
