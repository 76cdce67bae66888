"""Decode an image file into pictures that are upright, 8 bits deep and of a size that is quick to process."""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_IMAGE_BYTES, refuse_above
from shapeseek.images.formats.bit_depth import BAND_ROWS, stretched
from shapeseek.images.formats.file_types import format_of, not_an_image
from shapeseek.images.formats.raster_files import WORKING_SIDE, Page, explained, read_page
from shapeseek.images.picture import Box, Detail, Picture
from shapeseek.images.segmentation.foreground import MIN_CONTRAST
from shapeseek.images.segmentation.labels import labels_of, shown
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.descriptors.description import ReadAs

SHOWN_LABELS_SIDE = 512
# Content that reduction leaves shorter than this is cut from the picture at its own size.
SMALL_CONTENT_SIDE = 128


def decode(data: bytes, read_as: ReadAs = ReadAs.AUTO, region: Box | None = None) -> Iterator[Picture]:
    """Yield each page of an image file's content, whatever its name says.

    A page that is reduced or drawn gets a closer view of the region, if one is given.
    """
    if not data:
        raise ShapeseekError(Reason.EMPTY_IMAGE, "The image is empty: it has 0 bytes.")
    refuse_above(len(data), MAX_IMAGE_BYTES, "bytes in an image")
    format, is_mask = format_of(data), read_as is ReadAs.LABELS
    if format is None:
        raise not_an_image(data)
    # These readers are imported late, so that their libraries do not slow every start.
    if format == "SVG":
        from shapeseek.images.formats.svg.drawing import picture_of_svg

        yield picture_of_svg(data, region)
    elif format == "PDF":
        from shapeseek.images.formats.pdf.pages import pictures_of_pdf

        yield from pictures_of_pdf(data, region)
    elif format == "DXF":
        from shapeseek.images.formats.dxf.drawing import picture_of_dxf

        yield picture_of_dxf(data)
    elif format == "TIFF":
        from shapeseek.images.formats.tiff_files import read_pages

        yield from map(partial(_picture, read_as=read_as, region=region), read_pages(data, is_mask))
    else:
        with explained():
            picture = _picture(
                read_page(data, format, is_mask), read_as, region, data if format == "JPEG" else None
            )
        yield picture


@explained()
def _picture(page: Page, read_as: ReadAs, region: Box | None, jpeg: bytes | None = None) -> Picture:
    declared, is_jpeg = read_as is ReadAs.LABELS, jpeg is not None
    may_be_mask = declared or (read_as is ReadAs.AUTO and not is_jpeg)
    if may_be_mask and (labels := labels_of(page.pixels, declared)) is not None:
        return Picture(shown(labels, SHOWN_LABELS_SIDE), None, page.width, page.height, labels)
    picture = Picture(*_planes(page.pixels), page.width, page.height, is_jpeg=is_jpeg)
    if picture.pixels.shape[1] == page.width:
        return picture
    if (box := picture.surroundings(region) if region else _small_content(picture)) is None:
        return picture
    # A large JPEG was decoded at a fraction of its size.
    whole = read_page(jpeg, "JPEG", is_mask=True).pixels if jpeg else page.pixels
    left, top, right, bottom = np.rint([*box[:2], *np.add(box[:2], box[2:])]).astype(int).tolist()
    part = (
        whole.crop((left, top, right, bottom))
        if isinstance(whole, Image.Image)
        else whole[top:bottom, left:right]
    )
    closer = Picture(*_planes(part), right - left, bottom - top, is_jpeg=is_jpeg)
    return replace(picture, detail=Detail(closer, (left, top)))


def _small_content(picture: Picture) -> Box | None:
    """Return a box round all that is on a plain page, if that is small."""
    plane = picture.opaque()
    corner = plane[0, 0].astype(np.float64).reshape(-1)
    bare = cv2.inRange(plane, corner - MIN_CONTRAST, corner + MIN_CONTRAST)
    left, top, width, height = cv2.boundingRect(cv2.bitwise_not(bare))
    if not 0 < max(width, height) < SMALL_CONTENT_SIDE:
        return None
    return picture.surroundings(tuple(np.tile(picture.zoom(plane), 2) * (left, top, width, height)))


def _planes(image: Image.Image | NDArray[Any]) -> tuple[Bytes, Bytes | None]:
    if not isinstance(image, Image.Image):
        return stretched(image, math.ceil(max(image.shape) / WORKING_SIDE)), None
    mode, factor = _working_mode(image), math.ceil(max(image.size) / WORKING_SIDE)
    if factor > 1:
        # By bands, so that a huge picture is never held twice.
        small = Image.new(mode, (math.ceil(image.width / factor), math.ceil(image.height / factor)))
        for top in range(0, small.height, BAND_ROWS):
            band = image.crop((0, top * factor, image.width, min((top + BAND_ROWS) * factor, image.height)))
            small.paste(band.convert(mode).reduce(factor), (0, top))
        image = small
    elif (image.mode, mode) == ("P", "L"):  # Pillow looks up a palette five times as slowly.
        return np.asarray(cv2.LUT(np.asarray(image), _palette(image)[:, 0].copy()), np.uint8), None
    elif image.mode != mode:
        image = image.convert(mode)
    if mode in ("L", "RGB"):
        return np.asarray(image), None
    return np.asarray(image.convert(mode[:-1])), np.asarray(image.getchannel("A"))


def _working_mode(image: Image.Image) -> str:
    if image.has_transparency_data:
        return "LA" if image.mode == "LA" else "RGBA"
    return "L" if image.mode in ("1", "L") or _uses_only_greys(image) else "RGB"


def _uses_only_greys(image: Image.Image) -> bool:
    if image.mode != "P":
        return False
    palette = _palette(image)
    colourful = (palette[:, 0] != palette[:, 1]) | (palette[:, 0] != palette[:, 2])
    return not colourful.any() or not np.array(image.histogram())[colourful].any()


def _palette(image: Image.Image) -> Bytes:
    """Return the (256, 3) uint8 palette, with black for the entries that the file leaves out."""
    return np.frombuffer(bytes(image.getpalette() or ()).ljust(256 * 3, b"\0"), np.uint8).reshape(256, 3)
