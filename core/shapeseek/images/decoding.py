"""Bytes to pixels: upright, 8 bits deep and of a size that is quick to work on."""

import math
from collections.abc import Iterator

import cv2
import numpy as np
from PIL import Image, ImageOps

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_IMAGE_BYTES, MAX_PIXELS, refuse_above
from shapeseek.images.labels import labels_of, shown
from shapeseek.images.picture import Picture
from shapeseek.images.raster_files import explained, open_pages
from shapeseek.images.svg import picture_of_svg
from shapeseek.images.svg_checks import looks_like_svg
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.description import ReadAs

# Larger pictures are reduced: a signature has 128 samples, and gains nothing from more pixels.
WORKING_SIDE = 2048
# JPEG can skip most of its work for a picture that is wanted at a half, a quarter or an eighth.
LEAST_DRAFT_SIDE = 1000
BAND_ROWS = 128
SHOWN_LABELS_SIDE = 512


def decode(data: bytes, read_as: ReadAs = ReadAs.AUTO) -> Iterator[Picture]:
    """Each page of an image file's content, whatever its name says."""
    if not data:
        raise ShapeseekError(Reason.EMPTY_IMAGE, "The image is empty: it has 0 bytes.")
    refuse_above(len(data), MAX_IMAGE_BYTES, "bytes in an image")
    if looks_like_svg(data):
        yield picture_of_svg(data)
        return
    with explained(data):
        image, frames = open_pages(data)
    for frame in frames:
        with explained(data):
            image.seek(frame)
            picture = _decode_page(image, read_as)
        yield picture


def _decode_page(image: Image.Image, read_as: ReadAs) -> Picture:
    refuse_above(image.width * image.height, MAX_PIXELS, "pixels in an image")
    (width, height), is_jpeg = image.size, image.format in ("JPEG", "MPO")
    if max(image.size) > WORKING_SIDE and read_as is not ReadAs.LABELS:
        shrink = max(image.size) / LEAST_DRAFT_SIDE
        image.draft(None, (max(int(width / shrink), 1), max(int(height / shrink), 1)))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if (image.width - image.height) * (width - height) < 0:
        width, height = height, width
    declared = read_as is ReadAs.LABELS
    labels = labels_of(image, declared) if declared or (read_as is ReadAs.AUTO and not is_jpeg) else None
    if labels is not None:
        return Picture(shown(labels, SHOWN_LABELS_SIDE), None, width, height, labels)
    return Picture(*_planes(image), width, height, is_jpeg=is_jpeg)


def _planes(image: Image.Image) -> tuple[Bytes, Bytes | None]:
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
    if mode == "F":
        return _stretched(image), None
    if mode in ("L", "RGB"):
        return np.asarray(image), None
    return np.asarray(image.convert(mode[:-1])), np.asarray(image.getchannel("A"))


def _working_mode(image: Image.Image) -> str:
    if image.mode[0] in "IF":
        return "F"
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
    """(256, 3), with black for the entries that the file leaves out."""
    return np.frombuffer(bytes(image.getpalette() or ()).ljust(256 * 3, b"\0"), np.uint8).reshape(256, 3)


def _stretched(image: Image.Image) -> Bytes:
    # Pillow's own conversion clips deep images to white.
    values = np.array(image, np.float32)
    known = np.isfinite(values)
    if not known.any():
        return np.zeros(values.shape, np.uint8)
    values[~known] = values.min(where=known, initial=np.inf)
    # A sensor's few hot pixels must not set the range, unless the picture has nothing else.
    low, high = cv2.minMaxLoc(cv2.medianBlur(values, 3))[:2]
    if low == high:
        low, high = cv2.minMaxLoc(values)[:2]
    return np.asarray(
        np.rint((values.clip(low, high).astype(np.float64) - low) * (255 / ((high - low) or 1))), np.uint8
    )
