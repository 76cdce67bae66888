"""Fetch the pixels and the outlines of the images that a report shows."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import cv2
import numpy as np

from shapeseek import errors
from shapeseek.client import Client, InvalidInputError, NotFoundError, Outline, Query
from shapeseek.client.pictures import image_bytes
from shapeseek.images.formats.decoding import decode
from shapeseek.images.picture import Box, Detail, Picture, in_colour
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.descriptors.description import ReadAs

# Transparent pictures are shown on white or, if they are lighter than this, on dark grey.
LIGHT_CONTENT, DARK_BACKGROUND = 200, 64
# A box with fewer pixels than this along its longer side is decoded again, more closely.
CLOSE_UP_SIDE = 200


@dataclass(frozen=True)
class Subject:
    """One page of a file or of a stored image. A stored one must be in the client's collection."""

    client: Client
    query: Query
    page: int = 0

    @property
    def name(self) -> str:
        """The image's id or the file's path."""
        return self.query.id or str(self.query.image)

    @cached_property
    def outlines(self) -> dict[int, Outline]:
        """The outlines on the page by their numbers. An image that has since been removed has none."""
        with suppress(NotFoundError, InvalidInputError):
            found = self.client.inspect(**vars(self.query)).outlines
            return {number: one for number, one in enumerate(found) if one.page == self.page}
        return {}

    def metadata(self) -> dict[str, Any]:
        """Return a stored image's metadata. A file has none."""
        with suppress(NotFoundError):
            return self.client.get(self.query.id).metadata if self.query.id else {}
        return {}

    def picture(self) -> Picture | None:
        """Return the page with opaque RGB pixels, or None for a polygon or an image that cannot be had."""
        return _picture(self, None)

    def close_up(self, box: Box) -> Detail | None:
        """Return the opaque RGB pixels in and around a box, or None if there are none."""
        if not (picture := self.picture()) or not (around := picture.surroundings(box)):
            return None
        is_coarse = max(box[2:]) < CLOSE_UP_SIDE * picture.pixel_size
        closer = _picture(self, box) if is_coarse and picture.pixels.shape[1] != picture.width else None
        return closer.detail if closer and closer.detail else picture.cropped(around)


@lru_cache(8)
def _picture(subject: Subject, region: Box | None) -> Picture | None:
    client, query = subject.client, subject.query
    # The reader of SVG files cannot be imported on Windows.
    with suppress(NotFoundError, InvalidInputError, errors.ShapeseekError, ImportError):
        content = client.original(query.id) if query.id else image_bytes(query.image)
        if not isinstance(content, bytes):
            return None
        for picture in islice(decode(content, ReadAs(query.read_as), region), subject.page, None):
            return _opaque(picture)
    if query.id and not subject.page:
        with suppress(NotFoundError, errors.ShapeseekError):
            record, preview = client.get(query.id), next(decode(client.preview(query.id), ReadAs.PICTURE))
            return _opaque(replace(preview, width=record.width, height=record.height))
    return None


def _opaque(picture: Picture, background: int | None = None) -> Picture:
    pixels: Bytes = in_colour(picture.pixels)
    if picture.alpha is not None:
        is_light = sum(cv2.mean(pixels, picture.alpha)) > 3 * LIGHT_CONTENT
        background = background or (DARK_BACKGROUND if is_light else 255)
        alpha = picture.alpha[..., None] / np.float32(255)
        pixels = np.rint(pixels * alpha + background * (1 - alpha)).astype(np.uint8)
    detail = picture.detail and replace(picture.detail, picture=_opaque(picture.detail.picture, background))
    return replace(picture, pixels=pixels, alpha=None, labels=None, detail=detail)
