"""Parse an SVG, hold it to the limits, and cut its links to anything outside it."""

import base64
import io
import re
from collections.abc import Iterator
from urllib.parse import unquote_to_bytes
from xml.etree.ElementTree import Element, ParseError, iterparse

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_PIXELS, MAX_SVG_BYTES, MAX_SVG_ELEMENTS, MAX_SVG_NESTING, refuse_above
from shapeseek.images.raster_files import explained, open_pages

_NESTING = "levels of nesting in an SVG"
_ELEMENTS = "elements in an SVG, with each reference counted in full"


def looks_like_svg(data: bytes) -> bool:
    """Whether it starts as XML does, in UTF-8 or UTF-16. No raster format starts so."""
    return data[:4096].lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n").startswith(b"<")


def checked_document(data: bytes) -> Element:
    refuse_above(len(data), MAX_SVG_BYTES, "bytes in an SVG")
    root = _parse(data)
    by_link = {f"#{element.get('id')}": element for element in root.iter() if element.get("id")}
    pixels = 0
    for element in root.iter():
        for name, link in _links(element):
            # resvg opens as a file any picture link that is neither a data URL nor a known element.
            if link in by_link and "/" not in link and _local_name(element.tag) != "image":
                continue
            del element.attrib[name]
            if content := _data_url_content(link):
                pixels += _embedded_pixels(content)
                # Written afresh, so that resvg can read nothing else into it than was checked.
                # Given text/plain, it goes by the content.
                kind = "image/svg+xml" if looks_like_svg(content) else "text/plain"
                element.set(name, f"data:{kind};base64," + base64.b64encode(content).decode())
    # resvg holds all of them at once, at four bytes a pixel and more.
    refuse_above(pixels, MAX_PIXELS // 2, "pixels in the pictures inside an SVG")
    _expanded_size(root, by_link, {}, 1)
    return root


def _local_name(name: str) -> str:
    return name.rpartition("}")[2]


def _parse(data: bytes) -> Element:
    not_svg = ShapeseekError(Reason.NOT_AN_IMAGE, "Not an image: it is markup, but not SVG.")
    depth = count = 0
    try:
        for event, element in iterparse(io.BytesIO(data.lstrip()), ("start", "end")):
            if not count and _local_name(element.tag) != "svg":
                raise not_svg
            depth, count = (depth + 1, count + 1) if event == "start" else (depth - 1, count)
            refuse_above(depth, MAX_SVG_NESTING, _NESTING)
            refuse_above(count, MAX_SVG_ELEMENTS, _ELEMENTS)
    except (ParseError, ValueError, LookupError) as error:
        if "amplification" in str(error):
            raise ShapeseekError(
                Reason.LIMIT_EXCEEDED, "The SVG's entities expand past the limit on its size."
            ) from error
        if b"<svg" not in data and not count:
            raise not_svg from error
        raise ShapeseekError(Reason.DAMAGED_IMAGE, f"The SVG is truncated or malformed: {error}.") from error
    root: Element = element
    return root


def _links(element: Element) -> list[tuple[str, str]]:
    return [(name, link.strip()) for name, link in element.attrib.items() if _local_name(name) == "href"]


def _data_url_content(link: str) -> bytes:
    header, _, body = link.partition(",")
    if not header.lower().startswith("data:"):
        return b""
    content = unquote_to_bytes(body)
    try:
        return base64.b64decode(content + b"==") if header.lower().rstrip().endswith("base64") else content
    except ValueError:
        return b""


def _embedded_pixels(content: bytes) -> int:
    if looks_like_svg(content):
        if any(
            _links(element)
            for element in _parse(content).iter()
            if _local_name(element.tag) in ("image", "feImage")
        ):
            raise ShapeseekError(
                Reason.UNSUPPORTED_IMAGE, "The SVG holds an SVG that links to pictures of its own."
            )
        checked_document(content)
        return 0
    with explained(content):
        picture, _ = open_pages(content)
    return picture.width * picture.height


def _drawn_with(element: Element, by_link: dict[str, Element]) -> Iterator[Element]:
    yield from element
    links = [link for _, link in _links(element)] if _local_name(element.tag) != "a" else []
    links += [
        found
        for value in element.attrib.values()
        if "url(" in value
        for found in re.findall(r"url\(\W?(#[^)'\"]+)", value)
    ]
    yield from (by_link[link] for link in links if link in by_link)


def _expanded_size(
    element: Element, by_link: dict[str, Element], known: dict[Element, int], depth: int
) -> int:
    """A few references to references can stand for billions of elements."""
    if element not in known:
        refuse_above(depth, MAX_SVG_NESTING, _NESTING)
        known[element] = 0  # A circle of references is cut here, as resvg cuts it.
        known[element] = 1 + sum(
            _expanded_size(inner, by_link, known, depth + 1) for inner in _drawn_with(element, by_link)
        )
        refuse_above(known[element], MAX_SVG_ELEMENTS, _ELEMENTS)
    return known[element]
