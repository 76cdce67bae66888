"""Draw an SVG at a standard size."""

import math
import re
from xml.etree import ElementTree

from shapeseek.images.svg_checks import checked_document
from shapeseek.images.svg_renderer import draw

# The geometric mean of a rendering's sides, so that a long wordmark gets as many pixels as an icon.
RENDERED_SIDE = 256
LONGEST_SIDE = 2048

_PIXELS_PER_UNIT = {
    "": 1,
    "px": 1,
    "pt": 96 / 72,
    "pc": 16,
    "mm": 96 / 25.4,
    "cm": 96 / 2.54,
    "in": 96,
    "em": 16,
}
_NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"


def render_svg(data: bytes) -> tuple[bytes, float | None, float | None]:
    """A PNG of the drawing, and the width and height that the drawing states."""
    root = checked_document(data)
    width, height = _stated_size(root)
    if width and height:
        # resvg would round the size and stretch the drawing to it; a viewBox keeps the proportions.
        zoom = min(RENDERED_SIDE / math.sqrt(width * height), LONGEST_SIDE / max(width, height))
        root.attrib.setdefault("viewBox", f"0 0 {width} {height}")
        root.attrib.update(width=str(math.ceil(width * zoom)), height=str(math.ceil(height * zoom)))
        side = max(math.ceil(width * zoom), math.ceil(height * zoom))
    else:
        side = RENDERED_SIDE
    return draw(ElementTree.tostring(root, encoding="unicode"), side), width, height


def _length(text: str) -> float | None:
    found = re.fullmatch(rf"\s*({_NUMBER})([a-z]*)\s*", text)
    pixels = float(found[1]) * _PIXELS_PER_UNIT.get(found[2], 0) if found else 0
    return pixels if 1e-9 < pixels < 1e9 else None


def _stated_size(root: ElementTree.Element) -> tuple[float, float] | tuple[None, None]:
    width, height = _length(root.get("width", "")), _length(root.get("height", ""))
    if width and height:
        return width, height
    box = [_length(number) for number in re.findall(_NUMBER, root.get("viewBox", ""))]
    if len(box) != 4 or not box[2] or not box[3]:
        return None, None
    zoom = width / box[2] if width else height / box[3] if height else 1
    return box[2] * zoom, box[3] * zoom
