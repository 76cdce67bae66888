"""Draw a PDF's pages with PDFium. This runs in an isolated process."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pypdfium2 as pdfium

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_PDF_PAGES, refuse_above
from shapeseek.shapes.arrays import Bytes

# A page gets this many pixels for each point, which is 216 to the inch, within these lengths.
PIXELS_A_POINT, MIN_SIDE, MAX_SIDE = 3, 768, 2048
# A closer view is drawn where it makes the content or a region this many times as large.
MIN_GAIN, CLOSE_SIDE = 2.5, 1024
# The margin round it is this share of its longer side.
MARGIN = 0.12
ILLUSTRATOR_DATA = b"/AIPrivateData"
WHITE, BLACK = (255, 255, 255, 255), (0, 0, 0, 255)

_Box = tuple[float, float, float, float]


class View(NamedTuple):
    """Grey or RGB pixels, and the left, top, width and height in points of the part that they show."""

    pixels: Bytes
    box: _Box


def drawn_pages(data: bytes, region: _Box | None) -> Iterator[tuple[int, Any, Any]]:
    """For each page, yield the page count, its view, and a closer one of a region or of small content."""
    try:
        document = pdfium.PdfDocument(data)
    except pdfium.PdfiumError as error:
        if error.err_code in (pdfium.raw.FPDF_ERR_PASSWORD, pdfium.raw.FPDF_ERR_SECURITY):
            raise ShapeseekError(Reason.UNSUPPORTED_IMAGE, "The PDF needs a password.") from None
        raise ValueError("it is truncated, or its structure cannot be read.") from None
    with document:
        refuse_above(len(document), MAX_PDF_PAGES, "pages in a PDF")
        if ILLUSTRATOR_DATA in data and len(document) and _is_placeholder(document[0]):
            message = "The Illustrator file holds no PDF. Save it with Create PDF Compatible File, or as SVG."
            raise ShapeseekError(Reason.UNSUPPORTED_IMAGE, message)
        for page in document:
            whole: _Box = 0, 0, page.get_width(), page.get_height()
            side = min(max(PIXELS_A_POINT * max(whole), MIN_SIDE), MAX_SIDE)
            # A logo may be white, on a page that has no colour.
            if (view := _drawn(page, whole, side, paper := WHITE)).pixels.min() == 255:
                view = _drawn(page, whole, side, paper := BLACK)
            window = _window(region or _content(view), whole)
            is_closer = window and CLOSE_SIDE / max(window[2:]) >= MIN_GAIN * side / max(whole)
            closer = _drawn(page, window, CLOSE_SIDE, paper) if window and is_closer else ()
            # Plain tuples, so that the caller need not import PDFium to read them.
            yield len(document), (*view,), (*closer,) or None
            page.close()


def _is_placeholder(page: pdfium.PdfPage) -> bool:
    """Illustrator writes a notice in place of the artwork if it is told to save only its own data."""
    return "savedwithoutpdfcontent" in "".join(page.get_textpage().get_text_range().lower().split())


def _drawn(page: pdfium.PdfPage, box: _Box, side: float, paper: tuple[int, ...]) -> View:
    zoom, (width, height) = side / max(box[2:]), page.get_size()
    left, top = round(box[0] * zoom), round(box[1] * zoom)
    columns, rows = (max(round(length * zoom), 1) for length in box[2:])
    size = max(round(width * zoom), 1), max(round(height * zoom), 1)
    bitmap = pdfium.PdfBitmap.new_native(columns, rows, pdfium.raw.FPDFBitmap_BGR, rev_byteorder=True)
    bitmap.fill_rect(paper, 0, 0, columns, rows)
    flags = pdfium.raw.FPDF_ANNOT | pdfium.raw.FPDF_REVERSE_BYTE_ORDER
    pdfium.raw.FPDF_RenderPageBitmap(bitmap, page, -left, -top, *size, 0, flags)
    pixels = bitmap.to_numpy()
    is_grey = np.array_equal(pixels[..., 0], pixels[..., 1]) and np.array_equal(
        pixels[..., 0], pixels[..., 2]
    )
    across, down = width / size[0], height / size[1]
    shown = left * across, top * down, columns * across, rows * down
    return View((pixels[..., 0] if is_grey else pixels).copy(), shown)


def _content(view: View) -> _Box | None:
    """Return a box round all that differs from the page's corner."""
    differs = view.pixels != view.pixels[0, 0]
    rows = np.flatnonzero(differs.reshape(len(differs), -1).any(axis=1))
    columns = np.flatnonzero(differs.any(axis=0).reshape(differs.shape[1], -1).any(axis=1))
    if not len(rows):
        return None
    pixel = view.box[2] / differs.shape[1]
    return columns[0] * pixel, rows[0] * pixel, (np.ptp(columns) + 1) * pixel, (np.ptp(rows) + 1) * pixel


def _window(box: _Box | None, page: _Box) -> _Box | None:
    """Return the part of the page that a box and a margin round it cover, if that can be drawn."""
    if not (box and all(map(math.isfinite, box))):
        return None
    margin = MARGIN * max(box[2:])
    start, end = np.clip([np.subtract(box[:2], margin), np.add(box[:2], box[2:]) + margin], 0, page[2:])
    # PDFium places the enlarged page by 32-bit numbers.
    return (*start.tolist(), *(end - start).tolist()) if (end - start).min() > 1e-5 * max(page) else None
