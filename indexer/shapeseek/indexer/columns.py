"""Give a CSV column one type, which its header states or all its cells show."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from shapeseek.errors import Reason, ShapeseekError

# What spreadsheets and data tools write for no value. Among text, they are text.
_BLANKS = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_FLAGS = {"true": True, "false": False}
_STATED_FLAGS = {**_FLAGS, "yes": True, "no": False, "1": True, "0": False}
# No leading zeros: 007 is a code.
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,17})")
_NUMBER = re.compile(r"[-+]?((0|[1-9][0-9]{0,17})(\.[0-9]+)?|\.[0-9]+)([eE][-+][0-9]{1,2})?")
# 1,5 or 1,234.50 or 1 234 or 1.234,5: a number, but in whose notation?
_LOCAL_NUMBER = re.compile(r"[-+\u2212]?([0-9]{1,3}([,.'\s][0-9]{3})+|[0-9]+)([.,][0-9]+)?")
_DECIMAL_COMMA = re.compile(r"[-+]?[0-9]+,([0-9]{1,2}|[0-9]{4,})|[-+]?(0|[0-9]{4,}),[0-9]+")


@dataclass(frozen=True)
class Column:
    name: str
    kind: str
    values: list[Any]
    """None for an empty cell."""


def _number(cell: str) -> float:
    return int(cell) if _INTEGER.fullmatch(cell) else float(cell)


def _list(cell: str) -> list[Any]:
    return (
        list(json.loads(cell)) if cell[0] == "[" else [*filter(None, map(str.strip, re.split("[,;|]", cell)))]
    )


_READERS: dict[str, Callable[[str], Any]] = {
    "text": str,
    "number": _number,
    "flag": lambda cell: _STATED_FLAGS[cell.lower()],
    "list": _list,
}


def typed_column(heading: str, cells: Sequence[str], lines: Sequence[int]) -> Column:
    """A heading such as `code:text` states the type."""
    name, _, kind = (part.strip() for part in heading.rpartition(":"))
    if not name or kind not in _READERS:
        name, kind = heading, ""
    filled = {cell for cell in cells if cell.lower() not in _BLANKS}
    if kind in ("", "number") and _has_decimal_commas(filled):
        cells, kind = [cell.replace(",", ".") for cell in cells], "number"
    kind = kind or _evident_kind(filled)
    values = []
    for cell, line in zip(cells, lines, strict=True):
        try:
            blank = not cell or (kind != "text" and cell.lower() in _BLANKS)
            if not (blank or kind or _NUMBER.fullmatch(cell)):
                raise ValueError
            values.append(None if blank else _READERS[kind or "number"](cell))
        except (ValueError, KeyError, RecursionError):
            fix = "Write numbers as in 1234.5, or head" if kind in ("", "number") else "Mend it, or head"
            message = (
                f"line {line}: {cell[:40]!r} is no plain {kind or 'number'}. {fix} the column `{name}:text`."
            )
            raise ShapeseekError(Reason.INVALID_METADATA_FILE, message) from None
    return Column(name, kind, values)


def _has_decimal_commas(cells: set[str]) -> bool:
    """In at least one cell the comma cannot mark thousands, and no cell has a point."""
    return any(map(_DECIMAL_COMMA.fullmatch, cells)) and all(
        "." not in cell and _NUMBER.fullmatch(cell.replace(",", ".")) for cell in cells
    )


def _evident_kind(cells: set[str]) -> str:
    """Empty for numbers that could be read in two ways."""
    if not cells:
        return "text"
    if all(cell.lower() in _FLAGS for cell in cells):
        return "flag"
    odd = [cell for cell in cells if not _NUMBER.fullmatch(cell)]
    if not odd:
        return "number"
    return "" if all(_LOCAL_NUMBER.fullmatch(cell) and not cell.isdigit() for cell in odd) else "text"
