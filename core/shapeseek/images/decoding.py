"""Bytes to pixels: upright, 8 bits deep and of a size that is quick to work on."""

import io
import math
import warnings
from dataclasses import dataclass

import numpy as np
from PIL import Image, ImageDraw, ImageOps, UnidentifiedImageError

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_IMAGE_BYTES, MAX_PIXELS, refuse_above
from shapeseek.images.svg import looks_like_svg, render_svg
from shapeseek.shapes.arrays import Bytes

# Pillow reads many more, some by running other programs.
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM", "ICO")
# Larger pictures are reduced: a signature has 128 samples, and gains nothing from more pixels.
WORKING_SIDE = 2048

# MAX_PIXELS replaces Pillow's warning. Its refusal, at twice this, still guards pictures inside containers.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


@dataclass(frozen=True)
class Picture:
    pixels: Bytes
    """(rows, columns) grey, or (rows, columns, 3) RGB."""
    alpha: Bytes | None
    width: float
    """Of the upright picture at its own size, which `pixels` may not have."""
    height: float


def decode(data: bytes) -> Picture:
    """Read an image file's content, whatever its name says."""
    if not data:
        raise ShapeseekError(Reason.EMPTY_IMAGE, "The image is empty: it has 0 bytes.")
    refuse_above(len(data), MAX_IMAGE_BYTES, "bytes in an image")
    if looks_like_svg(data):
        return _decode_svg(data)
    try:
        return _decode_raster(data)
    except ShapeseekError:
        raise
    except UnidentifiedImageError as error:
        raise _unidentified(data) from error
    except Image.DecompressionBombError as error:
        raise ShapeseekError(
            Reason.LIMIT_EXCEEDED, f"Too many pixels in an image: the limit is {MAX_PIXELS:,}."
        ) from error
    except Exception as error:  # Pillow's readers raise all kinds on damaged files.
        raise ShapeseekError(Reason.DAMAGED_IMAGE, f"The image is truncated or damaged: {error}.") from error


def _unidentified(data: bytes) -> ShapeseekError:
    for name in FORMATS:
        accepts = Image.OPEN[name][1]
        if accepts and accepts(data[:16]) is True:
            message = f"The {name} image's header is truncated, damaged or of a kind that cannot be read."
            return ShapeseekError(Reason.DAMAGED_IMAGE, message)
    return ShapeseekError(Reason.NOT_AN_IMAGE, f"Not an image: expected {', '.join(FORMATS)} or SVG.")


def _decode_svg(data: bytes) -> Picture:
    png, width, height = render_svg(data)
    drawn = Image.open(io.BytesIO(png), formats=["PNG"])
    colours = drawn.getcolors(1)
    if colours and colours[0][1] != (255, 255, 255, 255):
        # A drawing that paints its whole page one colour is a rectangle, where a scan would be blank.
        ImageDraw.Draw(drawn).rectangle((0, 0, drawn.width - 1, drawn.height - 1), outline=(0, 0, 0, 0))
    return Picture(*_planes(drawn), width or drawn.width, height or drawn.height)


def _decode_raster(data: bytes) -> Picture:
    image: Image.Image = Image.open(io.BytesIO(data), formats=FORMATS)
    refuse_above(image.width * image.height, MAX_PIXELS, "pixels in an image")
    width, height = image.size
    if max(image.size) > WORKING_SIDE:
        shrink = max(image.size) / (WORKING_SIDE / 2)
        image.draft(None, (math.ceil(width / shrink), math.ceil(height / shrink)))
    image.load()
    ImageOps.exif_transpose(image, in_place=True)
    if (image.width - image.height) * (width - height) < 0:
        width, height = height, width
    return Picture(*_planes(image), width, height)


def _planes(image: Image.Image) -> tuple[Bytes, Bytes | None]:
    image = _eight_bit(image)
    if (factor := math.ceil(max(image.size) / WORKING_SIDE)) > 1:
        size = (math.ceil(image.width / factor), math.ceil(image.height / factor))
        image = image.resize(size, Image.Resampling.BOX)
    if image.mode in ("L", "RGB"):
        return np.asarray(image), None
    return np.asarray(image.convert(image.mode[:-1])), np.asarray(image.getchannel("A"))


def _eight_bit(image: Image.Image) -> Image.Image:
    """The image in mode L, LA, RGB or RGBA."""
    if image.mode[0] in "IF":
        return _stretched(image)
    if image.has_transparency_data:
        return image if image.mode in ("LA", "RGBA") else image.convert("RGBA")
    mode = "L" if image.mode in ("1", "L") or _uses_only_greys(image) else "RGB"
    return image if image.mode == mode else image.convert(mode)


def _uses_only_greys(image: Image.Image) -> bool:
    if image.mode != "P":
        return False
    palette = np.array(image.getpalette(), np.uint8).reshape(-1, 3)
    colourful = palette.min(axis=1) != palette.max(axis=1)
    return not colourful.any() or not np.array(image.histogram())[: len(palette)][colourful].any()


def _stretched(image: Image.Image) -> Image.Image:
    # Pillow's own conversion clips deep images to white.
    values = np.array(image, np.float32)
    known = np.isfinite(values)
    low, high = values.min(where=known, initial=np.inf), values.max(where=known, initial=-np.inf)
    if not high > low:
        return Image.new("L", image.size)
    values[~known] = low
    return Image.fromarray(np.rint((values - low) * (255 / (high - low))).astype(np.uint8))
