"""The small copy of a picture that the store keeps, and from which its EOAC is made."""

from typing import cast

import cv2
import numpy as np

from shapeseek.images.picture import Box, Picture, reduced
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.descriptors.eoac import PICTURE_SIDE

JPEG_QUALITY = 85
# Higher levels take twice as long, to save a sixth.
PNG_LEVEL = 3


def shrink(picture: Picture, region: Box | None = None) -> Picture:
    """Return the picture, or a region of it, reduced to the size of a preview."""
    window = picture.window(picture.pixels, region) if region else (slice(None), slice(None))
    alpha = None if picture.alpha is None else reduced(picture.alpha[window], PICTURE_SIDE)
    return Picture(reduced(picture.pixels[window], PICTURE_SIDE), alpha, picture.width, picture.height)


def encode(picture: Picture) -> bytes:
    """Encode a picture as JPEG if it is opaque and in colour, and otherwise as PNG."""
    pixels = picture.pixels
    if picture.alpha is not None:
        import imagecodecs  # Queries never need it.

        # What has transparency is mostly a graphic, whose flat colours compress best without a filter.
        layers = cv2.merge([pixels, picture.alpha])
        return bytes(imagecodecs.png_encode(layers, level=PNG_LEVEL, filter=imagecodecs.PNG.FILTER.NONE))
    if pixels.ndim == 2:
        return cv2.imencode(".png", pixels)[1].tobytes()
    blue_first = np.ascontiguousarray(pixels[..., ::-1])
    return cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def decode(data: bytes) -> Bytes | None:
    """Return what `Picture.opaque` gives for an encoded preview, or None if the bytes are damaged."""
    pixels = cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_UNCHANGED)
    if pixels is None or pixels.ndim == 2:
        return cast(Bytes | None, pixels)
    alpha = cast(Bytes, pixels[..., 3].copy()) if pixels.shape[2] == 4 else None
    return Picture(cast(Bytes, cv2.cvtColor(pixels, cv2.COLOR_BGR2RGB)), alpha, 0, 0).opaque()
