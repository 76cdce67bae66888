"""The pixels of one page of an image, and small operations on planes of pixels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import TYPE_CHECKING, Any, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Floats

if TYPE_CHECKING:
    from shapeseek.images.segmentation.boundaries import Boundary

# An outline of fewer square pixels shows the pixel grid, not a shape, and is kept only if it is the largest.
MIN_AREA = 16
# A foreground is all one colour if its standard deviation is below this many grey levels.
MAX_UNIFORM_DEVIATION = 3

Box = tuple[float, float, float, float]
"""Left, top, width and height."""


@dataclass(frozen=True)
class Picture:
    """One upright page of an image, with 8 bits a channel, at a size that is quick to process."""

    pixels: Bytes
    """(rows, columns) grey, or (rows, columns, 3) RGB."""
    alpha: Bytes | None
    width: float
    """The width and the height are those of the original, which `pixels` may not have."""
    height: float
    labels: NDArray[np.integer] | None = None
    """A label mask's values, at its own size. `pixels` then only shows them."""
    is_jpeg: bool = False
    min_area: float = MIN_AREA
    """The area in square pixels below which an outline is dropped. A noiseless drawing may lower it."""
    is_exact: bool = False
    """It was drawn from plain vector shapes, so it has no shadow, blur or noise."""
    enlargement: float = 1
    """The factor by which `pixels` were interpolated from those that were decoded or drawn."""
    detail: "Detail | None" = None
    """A closer view of all the content or of a marked region, where `pixels` shows that too small."""
    unit: str | None = None
    """The real length of one step of the width and the height, such as "0.25 mm", if the file states one."""
    boundaries: "Sequence[Boundary]" = ()
    """The exact outlines that a CAD drawing has, the largest first. `pixels` then only shows them."""
    max_outlines: int | None = None
    """Only this many of the largest outlines are kept."""

    @property
    def pixel_size(self) -> float:
        """Return the size of one decoded or drawn pixel, in the picture's units."""
        return float(self.zoom(self.pixels).max() * self.enlargement)

    def opaque(self) -> Bytes:
        """Return the pixels composited on black. Dark content is inverted first, so that it stands out."""
        if self.alpha is None:
            return self.pixels
        is_grey = self.pixels.ndim == 2
        is_dark = sum(cv2.mean(self.pixels, self.alpha)) < (1 if is_grey else 3) * 128
        alpha = self.alpha if is_grey else in_colour(self.alpha)
        return cast(Bytes, cv2.multiply(~self.pixels if is_dark else self.pixels, alpha, scale=1 / 255))

    def zoom(self, plane: NDArray[Any]) -> Floats:
        """Return the (2,) scale from the pixels of a plane that covers the picture to the picture's units."""
        return np.array([self.width / plane.shape[1], self.height / plane.shape[0]])

    def window(self, plane: NDArray[Any], box: Box) -> tuple[slice, slice]:
        """Return the rows and columns that a box touches, in a plane that covers the picture."""
        corners = np.array([box[:2], np.add(box[:2], box[2:])]) / self.zoom(plane)
        (left, top), (right, bottom) = np.floor(corners[0]).astype(int), np.ceil(corners[1]).astype(int)
        return slice(top, bottom), slice(left, right)

    def surroundings(self, box: Box) -> Box | None:
        """Return the part of the picture that a box and a margin round it cover, if they cover any."""
        if not np.isfinite(box).all() or min(box[2:]) <= 0:
            return None
        corner, margin = np.array(box[:2]), max(box[2:]) / 4 + 2 * self.zoom(self.pixels)
        start, end = np.clip([corner - margin, corner + box[2:] + margin], 0, (self.width, self.height))
        is_seen = (end - start >= self.zoom(self.pixels)).all()
        return (*start.tolist(), *(end - start).tolist()) if is_seen else None

    def cropped(self, box: Box) -> "Detail":
        """Return the pixels that a box touches, as a picture of their own."""
        rows, columns = window = self.window(self.pixels, box)
        pixels = np.ascontiguousarray(self.pixels[window])
        alpha = None if self.alpha is None else np.ascontiguousarray(self.alpha[window])
        zoom = self.zoom(self.pixels)
        (left, top), (width, height) = (zoom * [(columns.start, rows.start), pixels.shape[1::-1]]).tolist()
        return Detail(replace(self, pixels=pixels, alpha=alpha, width=width, height=height), (left, top))


@dataclass(frozen=True)
class Detail:
    """Part of a page, drawn with more pixels."""

    picture: Picture
    """Its width and height are in the page's units."""
    origin: tuple[float, float]
    """Where its top left corner is on the page."""


def reduced(plane: Bytes, side: int) -> Bytes:
    """Downscale a (rows, columns) or (rows, columns, 3) uint8 plane until no side exceeds `side`."""
    zoom = side / max(plane.shape[:2])
    if zoom >= 1:
        return plane
    size = (max(round(plane.shape[1] * zoom), 1), max(round(plane.shape[0] * zoom), 1))
    # Exact halving is many times as quick as averaging over uneven areas, and leaves little to alias.
    while plane.shape[1] >= 2 * size[0] and plane.shape[0] >= 2 * size[1]:
        even = plane[: plane.shape[0] // 2 * 2, : plane.shape[1] // 2 * 2]
        plane = cast(Bytes, cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return cast(Bytes, cv2.resize(plane, size, interpolation=cv2.INTER_LINEAR))


def in_colour(pixels: Bytes) -> Bytes:
    """Return grey or RGB uint8 pixels as (rows, columns, 3) RGB."""
    return pixels if pixels.ndim == 3 else cast(Bytes, cv2.cvtColor(pixels, cv2.COLOR_GRAY2RGB))


def sides(plane: NDArray[Any]) -> list[NDArray[Any]]:
    """Return the top row, the bottom row, the left column and the right column of a plane."""
    return [plane[0], plane[-1], plane[:, 0], plane[:, -1]]


@cache
def square(side: int) -> Bytes:
    """Return a (side, side) uint8 structuring element of ones."""
    return np.ones((side, side), np.uint8)
