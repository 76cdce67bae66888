"""Render an SVG by resvg, without letting it reach another file."""

import math
import re
import sys
from typing import Any
from xml.etree import ElementTree

import resvg_py

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_SVG_BYTES, MAX_SVG_NESTING, refuse_above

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
# resvg's default families are those of Windows and macOS; without a font it drops the text.
_FONTS: dict[str, Any] = (
    {
        "serif_family": "DejaVu Serif",
        "sans_serif_family": "DejaVu Sans",
        "monospace_family": "DejaVu Sans Mono",
    }
    if sys.platform == "linux"
    else {}
)


def looks_like_svg(data: bytes) -> bool:
    """Whether it starts as XML does, in UTF-8 or UTF-16. No raster format starts so."""
    return data[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def render_svg(data: bytes) -> tuple[bytes, float | None, float | None]:
    """A PNG of the drawing, and the width and height that the drawing states."""
    refuse_above(len(data), MAX_SVG_BYTES, "bytes in an SVG")
    root = _parse(data)
    _check_nesting(root)
    _drop_outside_links(root)
    width, height = _stated_size(root)
    if width and height:
        # resvg would round the size and stretch the drawing to it; a viewBox keeps the proportions.
        zoom = min(RENDERED_SIDE / math.sqrt(width * height), LONGEST_SIDE / max(width, height))
        root.attrib.setdefault("viewBox", f"0 0 {width} {height}")
        root.attrib.update(width=str(math.ceil(width * zoom)), height=str(math.ceil(height * zoom)))
        side = max(math.ceil(width * zoom), math.ceil(height * zoom))
    else:
        side = RENDERED_SIDE
    try:
        markup = ElementTree.tostring(root, encoding="unicode")
        png = resvg_py.svg_to_bytes(svg_string=markup, width=side, height=side, dpi=96, **_FONTS)
    except ValueError as error:
        raise ShapeseekError(Reason.DAMAGED_IMAGE, f"The SVG cannot be drawn: {error}.") from error
    return png, width, height


def _local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _parse(data: bytes) -> ElementTree.Element:
    not_svg = ShapeseekError(Reason.NOT_AN_IMAGE, "Not an image: it is markup, but not SVG.")
    try:
        root = ElementTree.fromstring(data.lstrip())
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        if b"<svg" not in data or b"<html" in data[:4096].lower():
            raise not_svg from error
        raise ShapeseekError(Reason.DAMAGED_IMAGE, f"The SVG is truncated or malformed: {error}.") from error
    if _local_name(root.tag) != "svg":
        raise not_svg
    return root


def _check_nesting(root: ElementTree.Element) -> None:
    depth, level = 0, [root]
    while level:
        depth, level = depth + 1, [child for element in level for child in element]
    refuse_above(depth, MAX_SVG_NESTING, "levels of nesting in an SVG")


def _drop_outside_links(root: ElementTree.Element) -> None:
    """resvg opens as a file any picture link that is neither a valid data URL nor a known element."""
    inside = {f"#{element.get('id')}" for element in root.iter()}
    for element in root.iter():
        for name, link in list(element.attrib.items()):
            if _local_name(name) != "href":
                continue
            is_element = link.strip() in inside and "/" not in link and _local_name(element.tag) != "image"
            if not is_element and not re.match(r"\s*data:[^,#]*,", link):
                del element.attrib[name]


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
