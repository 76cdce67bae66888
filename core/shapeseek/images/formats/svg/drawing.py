"""Draw an SVG, no larger than its details need."""

import math
import re
from collections.abc import Mapping
from dataclasses import replace
from functools import reduce
from typing import cast

import cv2
import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.formats.svg.animation import show_animated
from shapeseek.images.formats.svg.checks import checked_document
from shapeseek.images.formats.svg.parsing import NUMBER, Element, inflated, links, serialised
from shapeseek.images.formats.svg.renderer import draw
from shapeseek.images.formats.svg.symbols import show_only_symbol
from shapeseek.images.picture import MIN_AREA, Box, Detail, Picture, square
from shapeseek.images.segmentation.foreground import blank
from shapeseek.shapes.arrays import Bytes

# Each is the geometric mean of the sides, so that a long wordmark gets as many pixels as an icon.
# Shaded edges place a shape to a fraction of a pixel, but regions of colour are found in whole pixels. So a
# drawing is enlarged from the second size to the first, and a bold icon of one colour is read at the third.
READ_SIDE = 256
DRAWN_SIDE = 192
ICON_SIDE = 128
# The longest side over that mean.
MAX_STRETCH = 8
# Longer markup is likely to hold fine detail.
ICON_BYTES = 2_500
# A bold icon spans this share of its page, and few of its pixels are in lines or gaps too thin to be filled.
MIN_SPAN = 0.5
MAX_THIN_PIXELS = 24
# Opacities this near to either end are transparent or opaque, and the ends of an edge are this near to them.
FLAT_WITHIN = 32
EDGE_WITHIN = 96
# Content is drawn again by itself where that makes it this many times as large.
MIN_GAIN = 2.5
# The margin round it is this share of its longer side, and too wide for a frame to be taken for a border.
MARGIN = 0.12
# Small marks far apart cover less of their page than this. Each is then drawn about MARK_SIDE long.
SPARSE_SHARE = 0.01
MARK_SIDE = 96
MAX_SIDE = 1024
# A further view is drawn only if it enlarges the last by this much.
MIN_STEP = 1.5
MAX_VIEWS = 4
# A lone hole or dot that touches no more than the first number of pixels across is drawn again at the second.
MAX_SMALL_FEATURE = 4
FEATURE_WIDTH = 5
MAX_FEATURE_SIDE = 512
# A pixel is touched by a feature that changes it by this many grey levels.
TOUCHED = 24
# A marked region is drawn at this side, with its surroundings.
REGION_SIDE = 384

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
_PHYSICAL_UNITS = ("pt", "pc", "mm", "cm", "in")
_SHADOW_MARKUP = re.compile(rb"filter|opacity|image")

_Size = tuple[float, float]


def picture_of_svg(data: bytes, region: Box | None = None) -> Picture:
    """Draw an SVG or SVGZ file's page, with a closer view of a region, or of content that is small."""
    markup = inflated(data)
    root = checked_document(markup)
    unit = _unit(root)
    return replace(_picture_of(markup, root, region), unit=unit)


def _unit(root: Element) -> str | None:
    """Return the length of a pixel, in the physical unit in which the page's width or height is given."""
    for length in (root.get("width", ""), root.get("height", "")):
        if _length(length) and (name := length.strip()[-2:]) in _PHYSICAL_UNITS:
            return f"{1 / _PIXELS_PER_UNIT[name]!r} {name}"
    return None


def _picture_of(markup: bytes, root: Element, region: Box | None) -> Picture:
    size = _stated_size(root)
    if size and not region and _may_be_plain_icon(markup):
        icon = _picture(_drawn(root, size, ICON_SIDE), size, MIN_AREA * (ICON_SIDE / READ_SIDE) ** 2)
        if _is_bold_and_plain(icon) and not _smallest_feature(cast(Bytes, icon.alpha)):
            return replace(icon, is_exact=True)
    drawn = _drawn(root, size, DRAWN_SIDE)
    if _is_clear(drawn) and (show_only_symbol(root) | show_animated(root)):
        size = _stated_size(root)
        drawn = _drawn(root, size, DRAWN_SIDE)
    if _is_clear(drawn) and not all(map(links, root.iter("{*}image"))):
        raise blank("but for a picture that is damaged, in another file, or not PNG, JPEG, GIF or WebP")
    page, is_exact = _enlarged(drawn, size), not _SHADOW_MARKUP.search(markup)
    if size and region and (window := page.surroundings(region)):
        detail = _view(root, size, window, REGION_SIDE)[1]
    else:
        is_icon = len(markup) <= ICON_BYTES or size is None or size[0] == size[1]
        detail = _detail(root, size, drawn, is_icon) if size else None
    if detail:
        detail = replace(detail, picture=replace(detail.picture, is_exact=is_exact))
    return replace(page, detail=detail, is_exact=is_exact)


def _is_clear(drawn: Bytes) -> bool:
    return not cv2.countNonZero(drawn.reshape(len(drawn), -1))


def _enlarged(drawn: Bytes, size: _Size | None) -> Picture:
    zoom = READ_SIDE / DRAWN_SIDE
    # Linear, since the ringing of a sharper filter parts regions that touch.
    pixels = cast(Bytes, cv2.resize(drawn, None, fx=zoom, fy=zoom))
    return replace(_picture(pixels, size, MIN_AREA), enlargement=zoom)


def _detail(root: Element, size: _Size, drawn: Bytes, is_icon: bool) -> Detail | None:
    """Draw the content again until it has enough pixels. The first view may place it only to a pixel."""
    window: Box = (0, 0, *size)
    detail, side = None, DRAWN_SIDE
    for _ in range(MAX_VIEWS):
        if (view := _closer_view(drawn, window, is_icon)) is None:
            break
        closer, found = _view(root, size, *view)
        if found is None:
            return detail
        (window, side), drawn, detail = view, closer, found
    if side < MAX_FEATURE_SIDE and (smallest := _smallest_feature(_contrast(drawn))):
        side = min(round(side * max(FEATURE_WIDTH / smallest, MIN_STEP)), MAX_FEATURE_SIDE)
        return _view(root, size, window, side)[1] or detail
    return detail


def _view(root: Element, size: _Size, window: Box, side: int) -> tuple[Bytes, Detail | None]:
    """Draw part of the page. There is no detail if that part is empty, or costs too much to draw."""
    try:
        drawn = _drawn_window(root, size, window, side)
    except ShapeseekError as error:
        if error.reason is not Reason.LIMIT_EXCEEDED:
            raise
        # Filters and patterns cost more when enlarged, and the page itself was within the limits.
        return np.zeros((1, 1, 4), np.uint8), None
    return drawn, Detail(_enlarged(drawn, window[2:]), window[:2]) if _content(drawn).any() else None


def _contrast(drawn: Bytes) -> Bytes:
    """Return how far each pixel is from the page's own colour, or its opacity on a transparent page."""
    if min(drawn.shape[:2]) < 3 or not drawn[1, 1, 3]:
        return cast(Bytes, cv2.extractChannel(drawn, 3))
    distance = reduce(cv2.max, cv2.split(cv2.absdiff(drawn, drawn[1, 1].astype(np.float64))))
    return cast(Bytes, cv2.normalize(distance, distance, 255, 0, cv2.NORM_INF))


def _smallest_feature(contrast: Bytes) -> float | None:
    """Return the width in pixels of the smallest lone hole or dot, if one is too small to be traced well."""
    widths = []
    for shade in (contrast, ~contrast):
        # Every pixel that a feature touches counts, so the pieces of a thin line or gap stay joined.
        for contour in cv2.findContours(
            (shade > TOUCHED).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )[0]:
            left, top, width, height = cv2.boundingRect(contour)
            if (
                max(width, height) <= MAX_SMALL_FEATURE
                and shade[top + height // 2, left + width // 2] > 2 * TOUCHED
            ):
                widths.append(math.sqrt(shade[top : top + height, left : left + width].sum() / 255))
    return min(widths, default=None)


def _content(drawn: Bytes) -> Bytes:
    """Return a plane that is 0 where the page is empty."""
    if min(drawn.shape[:2]) < 3 or not drawn[1, 1, 3]:
        return cast(Bytes, cv2.extractChannel(drawn, 3))
    # The page has a colour, which may cover its outermost pixels only in part.
    colours = drawn.view(np.uint32)[..., 0]
    return np.asarray(np.pad(colours[1:-1, 1:-1] != colours[1, 1], 1), np.uint8)


def _closer_view(drawn: Bytes, window: Box, is_icon: bool) -> tuple[Box, int] | None:
    """Return the part of the window that holds the content and a side to draw it at, if it needs one."""
    content = _content(drawn)
    left, top, width, height = cv2.boundingRect(content)
    if not width:  # A drawing may be too small to shade a pixel.
        return window, MAX_SIDE
    # An icon that spans its page is drawn as large as it was meant to be seen, however thin it is.
    gain = DRAWN_SIDE * (1 / max(width, height) if is_icon else _zoom((width, height)))
    margin = MARGIN * max(width, height) + 1
    pixel = np.divide(window[2:], content.shape[::-1])
    start = np.maximum(np.array([left, top]) - margin, 0) * pixel
    extent = np.minimum(np.array([left + width, top + height]) + margin, content.shape[::-1]) * pixel - start
    side = DRAWN_SIDE * (1 + 2 * MARGIN) if gain >= MIN_GAIN else 0
    if cv2.countNonZero(content) < SPARSE_SHARE * content.size:
        stats = cv2.connectedComponentsWithStats(content)[2]
        longest = stats[1:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max()
        if MIN_GAIN * longest < MARK_SIDE:
            side = max(side, min(MARK_SIDE / (longest * pixel[0] * _zoom(tuple(extent))), MAX_SIDE))
    if side * _zoom(tuple(extent)) * pixel[0] < MIN_STEP:
        return None
    return (*(start + window[:2]).tolist(), *extent.tolist()), round(side)


def _may_be_plain_icon(data: bytes) -> bool:
    """Only a guess, which spares most other drawings being drawn twice."""
    if len(data) > ICON_BYTES or b"opacity" in data or b"url(" in data:
        return False
    return len(set(re.findall(rb"(?:fill|stroke)[=:]\W*(\w+)", data)) - {b"none"}) <= 1


def _is_bold_and_plain(icon: Picture) -> bool:
    alpha = cast(Bytes, icon.alpha)
    filled = (alpha == 255).view(np.uint8)
    span = max(np.divide(cv2.boundingRect(filled)[2:], alpha.shape[::-1]))
    if span < MIN_SPAN or filled[1:-1, 1:-1].all():
        return False
    shaded = (alpha >= FLAT_WITHIN) & (alpha <= 255 - FLAT_WITHIN)
    thin = (cv2.dilate(alpha, square(3)) < 255 - EDGE_WITHIN) | (cv2.erode(alpha, square(3)) > EDGE_WITHIN)
    return bool(
        np.count_nonzero(shaded & thin) <= MAX_THIN_PIXELS
        and cv2.meanStdDev(icon.pixels, mask=filled)[1].max() < 1
    )


def _zoom(size: _Size) -> float:
    """Return the scale at which a page's mean side is one pixel."""
    return min(1 / math.sqrt(math.prod(size)), MAX_STRETCH / max(size))


def _pixel_size(size: _Size, side: int) -> list[int]:
    # At the largest side a long page gets no more than a square one's length, twice over.
    zoom = min(side * _zoom(size), 2 * MAX_SIDE / max(size))
    return [math.ceil(round(length * zoom, 6)) or 1 for length in size]


def _drawn(root: Element, size: _Size | None, side: int) -> Bytes:
    """Draw the page as (rows, columns, 4) bytes of red, green, blue and opacity."""
    if size is None:
        # A sprite sheet often hides behind a size of 0, which resvg refuses.
        zeros = [name for name in ("width", "height") if re.fullmatch(r"0[a-z%]*", root.get(name, ""))]
        return _pixels(_markup(root, dict.fromkeys(zeros, "100%")), side, is_sized=False)
    # resvg would round the size and stretch the drawing to it; a viewBox keeps the proportions.
    columns, rows = _pixel_size(size, side)
    page = {"viewBox": root.get("viewBox", f"0 0 {size[0]} {size[1]}"), "width": columns, "height": rows}
    return _pixels(_markup(root, page), max(columns, rows))


def _drawn_window(root: Element, size: _Size, window: Box, side: int) -> Bytes:
    """Draw part of the page. The page is nested whole, so that its percentages keep their meaning."""
    columns, rows = _pixel_size(window[2:], side)
    start = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{columns}" height="{rows}" '
        f'viewBox="{" ".join(map(str, window))}" preserveAspectRatio="none">'
    )
    page = _markup(root, {"x": 0, "y": 0, "width": size[0], "height": size[1]})
    return _pixels(start.encode() + page + b"</svg>", max(columns, rows))


def _markup(root: Element, attributes: Mapping[str, object]) -> bytes:
    """Serialise the document with these attributes on its root, which keeps its own."""
    own = {name: root.get(name) for name in attributes}
    root.attrib.update({name: str(value) for name, value in attributes.items()})
    markup = serialised(root)
    for name, value in own.items():
        if value is None:
            del root.attrib[name]
        else:
            root.set(name, value)
    return markup


def _pixels(markup: bytes, side: int, is_sized: bool = True) -> Bytes:
    drawing = draw(markup, side, is_sized)
    content = np.frombuffer(drawing.content, np.uint8)
    if drawing.shape:
        return cast(Bytes, cv2.cvtColor(content.reshape(drawing.shape), cv2.COLOR_mRGBA2RGBA))
    return cast(
        Bytes, cv2.cvtColor(cast(Bytes, cv2.imdecode(content, cv2.IMREAD_UNCHANGED)), cv2.COLOR_BGRA2RGBA)
    )


def _picture(drawn: Bytes, size: _Size | None, min_area: float) -> Picture:
    red, green, blue, alpha = planes = cast(list[Bytes], cv2.split(drawn))
    # The page's size is rounded up, so its outermost pixels may be covered only in part.
    inside = (slice(2, -2),) * 2 if min(alpha.shape) > 4 else (slice(None),) * 2
    is_plain = all(plane[inside].min() == plane[inside].max() for plane in reversed(planes))
    if is_plain and alpha[inside][0, 0] and drawn[inside][0, 0].min() < 255:
        # A drawing that paints its whole page one colour is a rectangle, where a scan would be blank.
        alpha[[0, -1]] = alpha[:, [0, -1]] = 0
    # Most icons have no colour, and one plane is a third of the work.
    is_grey = np.array_equal(red, green) and np.array_equal(red, blue)
    pixels = red if is_grey else cast(Bytes, cv2.merge([red, green, blue]))
    width, height = size or alpha.shape[::-1]
    return Picture(pixels, alpha, width, height, min_area=min_area)


def _length(text: str) -> float | None:
    found = re.fullmatch(rf"\s*({NUMBER})([a-z]*)\s*", text)
    pixels = float(found[1]) * _PIXELS_PER_UNIT.get(found[2], 0) if found else 0
    return pixels if 1e-9 < pixels < 1e9 else None


def _stated_size(root: Element) -> _Size | None:
    width, height = _length(root.get("width", "")), _length(root.get("height", ""))
    if width and height:
        return width, height
    box = [_length(number) for number in re.findall(NUMBER, root.get("viewBox", ""))]
    if len(box) != 4 or not box[2] or not box[3]:
        return None
    zoom = width / box[2] if width else height / box[3] if height else 1
    return box[2] * zoom, box[3] * zoom
