"""The small copy of a picture that the store keeps."""

from typing import cast

import cv2
import numpy as np

from shapeseek.images.decoding import Picture
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.eoac import PICTURE_SIDE

# The size that the EOAC reads, so that it can be redone from the preview alone.
PREVIEW_SIDE = PICTURE_SIDE
JPEG_QUALITY = 85


def shrink(picture: Picture) -> Picture:
    alpha = None if picture.alpha is None else _fit(picture.alpha)
    return Picture(_fit(picture.pixels), alpha, picture.width, picture.height)


def _fit(plane: Bytes) -> Bytes:
    zoom = PREVIEW_SIDE / max(plane.shape[:2])
    if zoom >= 1:
        return plane
    size = (max(round(plane.shape[1] * zoom), 1), max(round(plane.shape[0] * zoom), 1))
    # Exact halving is many times as quick as averaging over uneven areas, and leaves little to alias.
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        even = plane[: plane.shape[0] // 2 * 2, : plane.shape[1] // 2 * 2]
        plane = cast(Bytes, cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return cast(Bytes, cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR))


def brightness(picture: Picture) -> Bytes:
    """The picture in grey, laid on whichever of black and white it stands out from."""
    grey = picture.pixels if picture.pixels.ndim == 2 else cv2.cvtColor(picture.pixels, cv2.COLOR_RGB2GRAY)
    if picture.alpha is None:
        return cast(Bytes, grey)
    is_dark = cv2.mean(grey, picture.alpha)[0] < 128
    return cast(Bytes, cv2.multiply(cv2.bitwise_not(grey) if is_dark else grey, picture.alpha, scale=1 / 255))


def encode(picture: Picture) -> bytes:
    """JPEG for opaque colour, else PNG."""
    pixels = picture.pixels
    if picture.alpha is not None:
        with_alpha = cv2.cvtColor(pixels, cv2.COLOR_GRAY2BGRA if pixels.ndim == 2 else cv2.COLOR_RGB2BGRA)
        with_alpha[..., 3] = picture.alpha
        return cv2.imencode(".png", with_alpha)[1].tobytes()
    if pixels.ndim == 2:
        return cv2.imencode(".png", pixels)[1].tobytes()
    blue_first = np.ascontiguousarray(pixels[..., ::-1])
    return cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()
