"""Parse an SVG within the limits on its size."""

import base64
import gzip
import io
import zlib
from contextlib import suppress
from urllib.parse import unquote_to_bytes

from lxml import etree

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_SVG_BYTES, MAX_SVG_ELEMENTS, MAX_SVG_NESTING, refuse_above
from shapeseek.images.formats.file_types import GZIP_SIGNATURE, looks_like_xml

Element = etree._Element

NUMBER = r"[-+]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?"
NESTING = "levels of nesting in an SVG"
ELEMENTS = "elements in an SVG, with each reference counted in full"
_HARMLESS = ("WAR_NS_URI", "DTD_")


def inflated(data: bytes) -> bytes:
    """Return the markup of an SVG file, which may be compressed with gzip."""
    if not data.startswith(GZIP_SIGNATURE):
        return data
    try:
        markup = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_SVG_BYTES + 1)
    except (OSError, EOFError, zlib.error) as error:
        raise ShapeseekError(
            Reason.DAMAGED_IMAGE, f"The gzip file is truncated or damaged: {error}."
        ) from error
    if not looks_like_xml(markup):
        raise ShapeseekError(Reason.NOT_AN_IMAGE, "Not an image: it is a gzip file that holds no SVG.")
    if len(markup) > MAX_SVG_BYTES:
        message = f"Too many bytes in an SVG once it is inflated: the limit is {MAX_SVG_BYTES:,}."
        raise ShapeseekError(Reason.LIMIT_EXCEEDED, message)
    return markup


def parse(markup: bytes) -> Element:
    """Return the root element of an SVG in any declared encoding. No DTD or external entity is read."""
    refuse_above(len(markup), MAX_SVG_BYTES, "bytes in an SVG")
    not_svg = ShapeseekError(Reason.NOT_AN_IMAGE, "Not an image: it is markup, but not SVG.")
    events = etree.iterparse(  # type: ignore[call-overload]
        io.BytesIO(markup.lstrip()),
        ("start", "end"),
        resolve_entities="internal",
        recover=True,  # The errors are judged below.
        remove_comments=True,
        remove_pis=True,
        collect_ids=False,
        huge_tree=True,  # An embedded picture may be longer than the 10 MB that an attribute has otherwise.
    )
    depth = count = 0
    with suppress(etree.XMLSyntaxError):
        for event, element in events:
            if not count and local_name(element.tag) != "svg":
                raise not_svg
            depth, count = (depth + 1, count + 1) if event == "start" else (depth - 1, count)
            refuse_above(depth, MAX_SVG_NESTING, NESTING)
            refuse_above(count, MAX_SVG_ELEMENTS, ELEMENTS)
    if not count and b"<svg" not in markup:
        raise not_svg
    # Some editors write namespaces that are no URIs, or ids that are no names, which does no harm.
    errors = [one for one in events.error_log.filter_from_errors() if not one.type_name.startswith(_HARMLESS)]
    if errors and "amplification" in errors[0].message:
        raise ShapeseekError(Reason.LIMIT_EXCEEDED, "The SVG's entities expand past the limit on its size.")
    if errors or not count:
        cause = f"{errors[0].message}, line {errors[0].line}" if errors else "it has no element"
        raise ShapeseekError(Reason.DAMAGED_IMAGE, f"The SVG is truncated or malformed: {cause}.")
    root: Element = element
    return root


def serialised(root: Element) -> bytes:
    """Return an element's markup in UTF-8."""
    return etree.tostring(root, encoding="utf-8")


def local_name(name: object) -> str:
    """Return a tag's or an attribute's name without its namespace."""
    return str(name).rpartition("}")[2]


def links(element: Element) -> list[tuple[str, str]]:
    """Return the name and value of each `href` attribute, whatever its namespace or prefix."""
    return [(name, link.strip()) for name, link in element.items() if name.endswith("href")]


def data_url_content(link: str) -> bytes:
    """Return what a data URL holds, or nothing for a malformed one or any other link."""
    header, _, body = link.partition(",")
    if not header.lower().startswith("data:"):
        return b""
    content = unquote_to_bytes(body)
    try:
        return base64.b64decode(content + b"==") if header.lower().rstrip().endswith("base64") else content
    except ValueError:
        return b""


def data_url(content: bytes) -> str:
    """Return a data URL for an SVG or a raster image. Given text/plain, resvg goes by the content."""
    kind = "image/svg+xml" if looks_like_xml(content) else "text/plain"
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"
