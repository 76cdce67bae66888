"""Draw an SVG, no larger than its details need: most of resvg's time goes to compressing the pixels."""

import math
import re
from typing import cast
from xml.etree import ElementTree

import cv2
import numpy as np

from shapeseek.images.picture import ONE_COLOUR, SMALLEST_AREA, Picture, square
from shapeseek.images.svg_checks import checked_document
from shapeseek.images.svg_renderer import draw
from shapeseek.shapes.arrays import Bytes

# Each is the geometric mean of the sides, so that a long wordmark gets as many pixels as an icon.
# Shaded edges place a shape to a fraction of a pixel, but regions of colour are found in whole pixels. So a
# drawing is enlarged from the second size to the first, and a bold icon of one colour is read at the third.
READ_SIDE = 256
DRAWN_SIDE = 192
ICON_SIDE = 128
# The longest side over that mean.
MOST_STRETCH = 8
# Longer markup is likely to hold fine detail.
ICON_BYTES = 2_500
# A bold icon spans this share of its page, and few of its pixels are in lines or gaps too thin to be filled.
LEAST_SPAN = 0.5
MOST_THIN_PIXELS = 24
# Opacities this near to either end are bare or filled, and the ends of an edge are this near to them.
FLAT_WITHIN = 32
EDGE_WITHIN = 96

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

_Size = tuple[float, float]


def picture_of_svg(data: bytes) -> Picture:
    root = checked_document(data)
    size = _stated_size(root)
    if size and _may_be_plain_icon(data):
        icon = _picture(_drawn(root, size, ICON_SIDE), size, SMALLEST_AREA * (ICON_SIDE / READ_SIDE) ** 2)
        if _is_bold_and_plain(icon):
            return icon
    zoom = READ_SIDE / DRAWN_SIDE
    # Linear, since the ringing of a sharper filter parts regions that touch.
    drawn = cv2.resize(_drawn(root, size, DRAWN_SIDE), None, fx=zoom, fy=zoom)
    return _picture(cast(Bytes, drawn), size, SMALLEST_AREA)


def _may_be_plain_icon(data: bytes) -> bool:
    """Only a guess, which spares most other drawings being drawn twice."""
    if len(data) > ICON_BYTES or b"opacity" in data or b"url(" in data:
        return False
    return len(set(re.findall(rb"(?:fill|stroke)[=:]\W*(\w+)", data)) - {b"none"}) <= 1


def _is_bold_and_plain(icon: Picture) -> bool:
    alpha = cast(Bytes, icon.alpha)
    filled = (alpha == 255).view(np.uint8)
    span = max(np.divide(cv2.boundingRect(filled)[2:], alpha.shape[::-1]))
    if span < LEAST_SPAN or filled[1:-1, 1:-1].all():
        return False
    shaded = (alpha >= FLAT_WITHIN) & (alpha <= 255 - FLAT_WITHIN)
    thin = (cv2.dilate(alpha, square(3)) < 255 - EDGE_WITHIN) | (cv2.erode(alpha, square(3)) > EDGE_WITHIN)
    return bool(
        np.count_nonzero(shaded & thin) <= MOST_THIN_PIXELS
        and cv2.meanStdDev(icon.pixels, mask=filled)[1].max() < ONE_COLOUR
    )


def _drawn(root: ElementTree.Element, size: _Size | None, side: int) -> Bytes:
    """Blue, green, red and opacity."""
    if size:
        # resvg would round the size and stretch the drawing to it; a viewBox keeps the proportions.
        zoom = side * min(1 / math.sqrt(math.prod(size)), MOST_STRETCH / max(size))
        columns, rows = (math.ceil(round(length * zoom, 6)) or 1 for length in size)
        root.attrib.setdefault("viewBox", f"0 0 {size[0]} {size[1]}")
        root.attrib.update(width=str(columns), height=str(rows))
        side = max(columns, rows)
    png = draw(ElementTree.tostring(root, encoding="unicode"), side)
    return cast(Bytes, cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_UNCHANGED))


def _picture(drawn: Bytes, size: _Size | None, smallest_area: float) -> Picture:
    blue, green, red, alpha = planes = cast(list[Bytes], cv2.split(drawn))
    if all(plane.min() == plane.max() for plane in reversed(planes)) and drawn[0, 0].min() < 255:
        # A drawing that paints its whole page one colour is a rectangle, where a scan would be blank.
        alpha[[0, -1]] = alpha[:, [0, -1]] = 0
    # Most icons have no colour, and one plane is a third of the work.
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    pixels = red if is_grey else cast(Bytes, cv2.merge([red, green, blue]))
    width, height = size or alpha.shape[::-1]
    return Picture(pixels, alpha, width, height, smallest_area=smallest_area)


def _length(text: str) -> float | None:
    found = re.fullmatch(rf"\s*({_NUMBER})([a-z]*)\s*", text)
    pixels = float(found[1]) * _PIXELS_PER_UNIT.get(found[2], 0) if found else 0
    return pixels if 1e-9 < pixels < 1e9 else None


def _stated_size(root: ElementTree.Element) -> _Size | None:
    width, height = _length(root.get("width", "")), _length(root.get("height", ""))
    if width and height:
        return width, height
    box = [_length(number) for number in re.findall(_NUMBER, root.get("viewBox", ""))]
    if len(box) != 4 or not box[2] or not box[3]:
        return None
    zoom = width / box[2] if width else height / box[3] if height else 1
    return box[2] * zoom, box[3] * zoom
