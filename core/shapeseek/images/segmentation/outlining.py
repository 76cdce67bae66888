"""Choose how to outline a picture: by its labels, its transparency, thresholding, or as a photograph."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import cv2
import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.picture import MAX_UNIFORM_DEVIATION, Box, Detail, Picture, reduced, sides
from shapeseek.images.segmentation.borders import inside_border
from shapeseek.images.segmentation.boundaries import Boundary, trace
from shapeseek.images.segmentation.edge_quality import edge_quality
from shapeseek.images.segmentation.foreground import (
    Foreground,
    blank,
    despeckled,
    has_plain_background,
    threshold_alpha,
    threshold_colours,
)
from shapeseek.images.segmentation.grabcut import CUT_PRECISION, CUT_SIDE, cut_out
from shapeseek.images.segmentation.inner_regions import inner_regions
from shapeseek.images.segmentation.labels import label_boundaries
from shapeseek.images.segmentation.neighbours import without_neighbours
from shapeseek.images.segmentation.photos import PHOTO_SIDE, segment_photo
from shapeseek.images.segmentation.shadows import without_shadow
from shapeseek.images.segmentation.spots import spots
from shapeseek.images.segmentation.texture import is_textured
from shapeseek.images.sheets.parts import parts_on_sheet
from shapeseek.images.sketches.drawings import with_filled_drawing
from shapeseek.shapes.arrays import Bytes, Floats

# A picture with no outline of this many square pixels has only specks.
MIN_MAIN_AREA = 3
# In a graphic, at least this share of the foreground's pixels are just like their neighbours.
FLAT_SHARE = 0.6
# At this size even a graphic is mostly shaded edges.
ICON_SIDE = 64
# Textured foreground that holds more of the frame than this is a landscape, not an object.
MAX_ON_FRAME = 0.25
GRAIN_BLUR = 1.5
# An icon's rounded plate is opaque over less of its picture than this.
PAGE_SHARE = 0.99
# A picture up to the first side is interpolated to about the second, since its details span few pixels.
TINY_SIDE = 64
ENLARGED_SIDE = 192
MAX_ENLARGEMENT = 4
# Highlights and shadows make sharp patches in a photograph, so a small outline there must be this much wider.
PHOTO_COARSENESS = 3
# An outline that fills this much of its bounding box is an upright rectangle.
MIN_FRAME_FILL = 0.97


@dataclass(frozen=True)
class _Segmentation:
    foreground: Foreground | None
    window: tuple[slice, slice]
    """The part of the pixels that the foreground covers, though perhaps at a smaller size."""
    is_graphic: bool
    is_thresholded: bool = False
    """One threshold parted the foreground from a plain background, so its edges are the picture's own."""


@dataclass(frozen=True)
class Tracing:
    """The outlines of one page, and how far they can be trusted."""

    boundaries: list[Boundary]
    """The main object comes first. A photograph with no outline to trust has none."""
    resolution: float
    """The size of one pixel that tracing could trust, in the picture's units."""


def trace_picture(picture: Picture, region: Box | None = None, fills_drawings: bool = True) -> Tracing:
    """Trace the outlines of a picture, or of a region of it.

    With `fills_drawings`, a line drawing also gets the shape that it encloses.
    """
    if picture.labels is not None:
        cells = _largest_first(label_boundaries(picture.labels))
        return Tracing(_within(cells, region) if region else cells, 1.0)
    if exact := list(picture.boundaries):
        return Tracing(_within(exact, region, slack=0) if region else exact, 0.0)
    whole = picture.detail or Detail(picture, (0, 0))
    if not region and (sheet := parts_on_sheet(whole.picture)):
        return _moved(Tracing(sheet[0][: picture.max_outlines], sheet[1]), whole.origin)
    if region:
        tracing = _trace_region(picture, region)
    elif picture.detail:
        tracing = _moved(_trace_whole(picture.detail.picture), picture.detail.origin)
    else:
        tracing = _trace_whole(picture)
    tracing = replace(tracing, boundaries=tracing.boundaries[: picture.max_outlines])
    return replace(tracing, boundaries=with_filled_drawing(tracing.boundaries)) if fills_drawings else tracing


def _trace_whole(picture: Picture) -> Tracing:
    picture = without_shadow(picture)
    segmentation = _segment(picture)
    if segmentation.foreground is None:
        return Tracing([], picture.pixel_size)
    tracing = _traced(picture, segmentation, segmentation.foreground)
    return Tracing([], picture.pixel_size) if _frames_photograph(picture, tracing.boundaries[0]) else tracing


def is_frame(boundary: Boundary) -> bool:
    """Return whether an outline is an upright rectangle."""
    return bool(boundary.area >= MIN_FRAME_FILL * np.ptp(boundary.points, axis=0).prod())


def _frames_photograph(picture: Picture, main: Boundary) -> bool:
    """The edge of a cluttered photograph on a page is no shape: all such photographs would be copies."""
    corner, size = main.points.min(axis=0), np.ptp(main.points, axis=0)
    if not (is_frame(main) and is_textured(picture)):
        return False
    with suppress(ShapeseekError):
        inside = picture.cropped((*(corner + 0.02 * size).tolist(), *(0.96 * size).tolist()))
        return _segment(inside.picture).foreground is None
    return False


def _trace_region(picture: Picture, region: Box) -> Tracing:
    """Trace a graphic in a box as if it had been cropped first, and cut out an object in a photograph."""
    if picture.detail:
        view = picture.detail.picture
        start = np.subtract(region[:2], picture.detail.origin)
        start, end = np.clip([start, start + region[2:]], 0, (view.width, view.height))
        if (start >= end).any():
            raise blank("all one colour")
        return _moved(_trace_region(view, (*start.tolist(), *(end - start).tolist())), picture.detail.origin)
    crop = picture.cropped(region)
    try:
        cleaned = without_shadow(crop.picture)
        segmentation = _segment(cleaned)
        if segmentation.foreground and (
            segmentation.is_thresholded or not is_textured(crop.picture) or not is_textured(picture)
        ):
            tracing = _moved(_traced(cleaned, segmentation, segmentation.foreground), crop.origin)
            return replace(tracing, boundaries=without_neighbours(tracing.boundaries, picture, region))
    except ShapeseekError as error:
        if error.reason is not Reason.NO_SHAPE_FOUND:
            raise
        if not is_textured(crop.picture):
            # A box that fits a rectangle exactly is all one colour.
            tracing = _trace_whole(picture)
            if not (inside := _within(tracing.boundaries, region)):
                raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the region is blank.") from error
            return replace(tracing, boundaries=inside)
    resolution = max(picture.pixel_size, max(region[2:]) / CUT_SIDE) * CUT_PRECISION
    return Tracing(cut_out(picture, region), resolution)


def _moved(tracing: Tracing, origin: tuple[float, float]) -> Tracing:
    @cache
    def moved(boundary: Boundary) -> Boundary:
        parent = boundary.parent and moved(boundary.parent)
        return replace(boundary, points=boundary.points + origin, parent=parent)

    return replace(tracing, boundaries=list(map(moved, tracing.boundaries)))


def _segment(picture: Picture) -> _Segmentation:
    if (
        picture.alpha is not None
        and (foreground := threshold_alpha(picture.alpha))
        and not _is_page(picture, foreground)
    ):
        window = inside_border(picture.alpha)
        foreground = replace(foreground, strength=foreground.strength[window])
        with suppress(ShapeseekError):  # A translucent part is a pale shape, unless it has no edge.
            if not has_plain_background(foreground) and (
                objects := segment_photo(~picture.alpha[window], is_graphic=True)
            ):
                return _Segmentation(objects, window, True)
        return _Segmentation(despeckled(foreground), window, True, is_thresholded=True)
    window = inside_border(picture.pixels)
    pixels = picture.pixels[window]
    foreground = threshold_colours(pixels)
    is_flat = max(pixels.shape) <= ICON_SIDE or _is_flat(foreground)
    if has_plain_background(foreground, picture.is_jpeg) and (is_flat or _keeps_off_frame(foreground)):
        return _Segmentation(despeckled(foreground), window, is_flat, is_thresholded=True)
    is_graphic = is_flat and _is_flat(foreground.inverted())
    if (objects := segment_photo(pixels, is_graphic)) or is_graphic:
        return _Segmentation(objects or foreground, window, is_graphic)
    # Grain can hide a background that is plain.
    with suppress(ShapeseekError):  # A fine texture blurs to nothing, and is still not blank.
        foreground = threshold_colours(
            np.asarray(cv2.GaussianBlur(reduced(pixels, PHOTO_SIDE), (0, 0), GRAIN_BLUR), np.uint8)
        )
        if has_plain_background(foreground) and _keeps_off_frame(foreground):
            return _Segmentation(foreground, window, False)
    return _Segmentation(None, window, False)


def _is_page(picture: Picture, opaque: Foreground) -> bool:
    """A screenshot's clear corners do not make the whole of it the shape, if it shows anything."""
    mask = opaque.mask
    is_full = cv2.countNonZero(mask) > PAGE_SHARE * mask.size
    return is_full and bool(cv2.meanStdDev(picture.pixels, mask=mask)[1].max() >= MAX_UNIFORM_DEVIATION)


def _keeps_off_frame(foreground: Foreground) -> bool:
    return bool(np.concatenate(sides(foreground.mask)).mean() <= MAX_ON_FRAME)


def _is_flat(foreground: Foreground) -> bool:
    rows = foreground.strength[:: max(len(foreground.strength) // 48, 1)]
    inside = (rows[:, 1:] > foreground.level) & (rows[:, :-1] > foreground.level)
    return bool(
        np.count_nonzero(inside & (rows[:, 1:] == rows[:, :-1])) >= FLAT_SHARE * np.count_nonzero(inside)
    )


def _placement(picture: Picture, segmentation: _Segmentation) -> tuple[Floats, Floats]:
    """Return the window's corner and size, in the picture's own pixels."""
    rows, columns = segmentation.window
    zoom = picture.zoom(picture.pixels)
    return zoom * (columns.start, rows.start), zoom * (columns.stop - columns.start, rows.stop - rows.start)


def _traced(picture: Picture, segmentation: _Segmentation, foreground: Foreground) -> Tracing:
    corner, size = _placement(picture, segmentation)
    pixel = resolution = max(picture.pixel_size, float((size / foreground.strength.shape[::-1]).max()))
    if not picture.is_exact:
        resolution = max(pixel, pixel / picture.enlargement * edge_quality(foreground).resolution)
    pixels = picture.opaque()[segmentation.window]
    if max(pixels.shape) <= TINY_SIDE:
        pixels, foreground = _enlarged(pixels), replace(foreground, strength=_enlarged(foreground.strength))
    zoom = size / foreground.strength.shape[::-1]
    is_photo = not (segmentation.is_thresholded or segmentation.is_graphic)
    trusted = resolution / zoom.max() * (PHOTO_COARSENESS if is_photo else 1)
    plane = foreground.strength, foreground.level, foreground.background
    boundaries = trace(*plane, corner / zoom, zoom, None, picture.min_area, trusted, picture.is_exact)
    if not boundaries or boundaries[0].area < MIN_MAIN_AREA * (pixel / picture.enlargement) ** 2:
        raise blank("but for specks")
    blur = resolution if segmentation.is_thresholded else 0
    regions = inner_regions(pixels, foreground.mask, boundaries, corner, size, blur)
    boundaries = _largest_first(boundaries + [one for one in regions if not one.is_minor])
    if segmentation.is_graphic and pixels.shape[:2] == foreground.mask.shape:
        # On a plain object, thresholding places small spots more exactly than the watershed does.
        exact = spots(pixels, foreground.mask, boundaries, corner / zoom, zoom, trusted, picture.is_exact)
        boundaries += exact or [one for one in regions if one.is_minor]
    return Tracing(_largest_first(boundaries), resolution)


def _enlarged(plane: Bytes) -> Bytes:
    factor = min(ENLARGED_SIDE // max(plane.shape), MAX_ENLARGEMENT)
    return cast(Bytes, cv2.resize(plane, None, fx=factor, fy=factor, interpolation=cv2.INTER_CUBIC))


def _largest_first(boundaries: list[Boundary]) -> list[Boundary]:
    return sorted(boundaries, key=lambda boundary: -boundary.area)


def _within(boundaries: list[Boundary], region: Box, slack: float = 1) -> list[Boundary]:
    """Return the boundaries inside a box, with some slack for a box that was drawn by hand."""
    size = np.array(region[2:])
    middle = region[:2] + size / 2
    return [
        one
        for one in boundaries
        if (np.abs(one.points - middle) <= 0.53 * size + slack).all(axis=1).mean() > 0.9
    ]
