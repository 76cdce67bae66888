"""Open a raster image with Pillow, within the limits, and name the cause where that fails."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec

from PIL import Image, UnidentifiedImageError

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_PAGES, MAX_PIXELS, refuse_above

# Pillow reads many more, some by running other programs.
FORMATS = ("PNG", "JPEG", "GIF", "BMP", "TIFF", "WEBP", "AVIF", "PPM", "ICO")
HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
SUBFILE_TYPE_TAG = 254
THUMBNAIL_OR_MASK = 0b101

# MAX_PIXELS replaces Pillow's warning. Its refusal, at twice its own limit, guards pictures inside icons.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Damaged tags are passed over, and a fault in the pixels is raised.
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\.")


@contextmanager
def explained(data: bytes) -> Iterator[None]:
    try:
        yield
    except ShapeseekError:
        raise
    except UnidentifiedImageError as error:
        raise _unidentified(data) from error
    except Image.DecompressionBombError as error:
        raise ShapeseekError(
            Reason.LIMIT_EXCEEDED, f"Too many pixels in an image: the limit is {MAX_PIXELS:,}."
        ) from error
    except MemoryError as error:
        raise ShapeseekError(
            Reason.EXTRACTION_FAILED, "There is not enough memory to read the image."
        ) from error
    except Exception as error:  # Pillow's readers raise all kinds on damaged files.
        raise ShapeseekError(
            Reason.DAMAGED_IMAGE, f"The image is truncated or damaged: {str(error).strip()}."
        ) from error


def open_pages(data: bytes) -> tuple[Image.Image, list[int]]:
    """The file, with only headers read, and its frames that are pages: all of a TIFF's, else the first."""
    formats = (*FORMATS, "HEIF") if _is_heif(data) and _heif_is_installed() else FORMATS
    image = Image.open(io.BytesIO(data), formats=formats)
    if image.format != "TIFF":
        return image, [image.tell()]
    pages, pixels = [], 0
    for frame in range(MAX_PAGES + 1):
        try:
            image.seek(frame)
        except EOFError:
            break
        refuse_above(frame + 1, MAX_PAGES, "pages in an image")
        if not image.getexif().get(SUBFILE_TYPE_TAG, 0) & THUMBNAIL_OR_MASK:
            pages.append(frame)
            pixels += image.width * image.height
    # Pages are read one at a time, so together they may be larger than a single picture.
    refuse_above(pixels, 8 * MAX_PIXELS, "pixels in an image's pages")
    return image, pages or [0]


def _is_heif(data: bytes) -> bool:
    return data[4:8] == b"ftyp" and data[8:12] in HEIF_BRANDS


@cache
def _heif_is_installed() -> bool:
    if find_spec("pillow_heif") is None:
        return False
    import pillow_heif  # An extra, since its wheels are under the GPL.

    pillow_heif.register_heif_opener(thumbnails=False)
    return True


def _unidentified(data: bytes) -> ShapeseekError:
    if _is_heif(data) and not _heif_is_installed():
        return ShapeseekError(
            Reason.UNSUPPORTED_IMAGE, "A HEIC image needs the `heic` extra: `pip install pillow-heif`."
        )
    if data.startswith(b"\xff\xd8") and (
        frame := re.search(rb"\xff[\xc1-\xc3\xc9-\xcb]\0[\x0b\x11\x14]([\x0c\x10])", data)
    ):
        return ShapeseekError(
            Reason.UNSUPPORTED_IMAGE,
            f"A {frame[1][0]}-bit JPEG cannot be read. Save it as 8-bit, PNG or TIFF.",
        )
    for name in ("HEIF",) if _is_heif(data) else FORMATS:
        accepts = Image.OPEN[name][1]
        if accepts and accepts(data[:16]) is True:
            message = f"The {name} image's header is truncated, damaged or of a kind that cannot be read."
            return ShapeseekError(Reason.DAMAGED_IMAGE, message)
    return ShapeseekError(Reason.NOT_AN_IMAGE, f"Not an image: expected {', '.join(FORMATS)}, HEIC or SVG.")
