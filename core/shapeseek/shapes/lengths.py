"""The real length that one step of an image's coordinates stands for."""

import re
from functools import lru_cache
from typing import NamedTuple

from shapeseek.errors.arguments import invalid

METRES = {
    "nm": 1e-9,
    "um": 1e-6,
    "mm": 1e-3,
    "cm": 1e-2,
    "dm": 0.1,
    "m": 1.0,
    "km": 1e3,
    "mil": 0.0254e-3,
    "pt": 0.0254 / 72,
    "pc": 0.0254 / 6,
    "in": 0.0254,
    "ft": 0.3048,
    "yd": 0.9144,
    "mi": 1609.344,
}
PIXELS, NUMBERS = "px", ""
"""A picture that states no unit is in pixels, and a geometry that states none is in plain numbers."""
DEGREES = "degree"
"""A caller's word for longitude and latitude, which are projected to metres."""
NAMES = (PIXELS, NUMBERS, *METRES)
"""Segments keep a unit as its place in this list, so new names go last."""

_UNIT = re.compile(r"\s*((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)?\s*([a-z]+)\s*")


class Unit(NamedTuple):
    """One step of an image's coordinates is `size` of the unit `name`."""

    name: str
    size: float = 1.0

    @property
    def is_real(self) -> bool:
        """Whether this is a physical length, and not pixels or plain numbers."""
        return self.name in METRES

    def __str__(self) -> str:
        return f"{self.size!r} {self.name}"


@lru_cache(256)
def parse_unit(text: str) -> Unit:
    """Read a unit such as "mm" or "0.65 um", or raise an error that lists the names."""
    if text == PIXELS:
        return Unit(PIXELS)
    found = _UNIT.fullmatch(re.sub("[\u00b5\u03bc]", "u", text[:100]))
    if not (found and found[2] in METRES and 1e-12 <= (size := float(found[1] or 1)) <= 1e12):
        raise invalid(
            f"There is no unit {text[:40]!r}. Give one of {', '.join(METRES)}, or a length such as "
            f"'0.65 um'. A geometry may also be in '{DEGREES}' or '{PIXELS}'."
        )
    return Unit(found[2], size)


def unit_of(text: str | None, resolution: float | None) -> Unit:
    """Return an image's unit from its text. Without one, only a geometry has a resolution of 0."""
    if text:
        return Unit(PIXELS) if text.endswith(PIXELS) else parse_unit(text)
    return Unit(NUMBERS if resolution == 0 else PIXELS)


def conversion(source: str, target: str) -> float | None:
    """Return the factor that turns lengths in one named unit into another, or None if there is none.

    Plain numbers are taken to be in the other unit. Pixels have no physical length.
    """
    if source == target or NUMBERS in (source, target):
        return 1.0
    return None if PIXELS in (source, target) else METRES[source] / METRES[target]
