"""Make a figure of a picture, a polygon or strokes, and compute the descriptors that the store keeps."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.cancellation import checkpoint
from shapeseek.errors.limits import MAX_OUTLINES, MAX_POLYGON_POINTS, MAX_SCENE_PAGES, refuse_above
from shapeseek.images import preview
from shapeseek.images.formats.decoding import decode
from shapeseek.images.geometry.rings import Geometry
from shapeseek.images.picture import Box, Picture, in_colour
from shapeseek.images.scene import Scene
from shapeseek.images.segmentation.boundaries import Boundary
from shapeseek.images.segmentation.outlining import Tracing, is_frame, trace_picture
from shapeseek.images.segmentation.texture import is_textured
from shapeseek.images.sketches.drawings import shape_of_strokes
from shapeseek.shapes.arrays import Bytes, Points, Vectors
from shapeseek.shapes.descriptors.description import POLYGON_TYPE, Description, Outline, ReadAs
from shapeseek.shapes.descriptors.eoac import eoac, picture_eoac
from shapeseek.shapes.descriptors.outline import checked_points, checked_polygon, describe_outline
from shapeseek.shapes.geometry.curves import measure
from shapeseek.shapes.geometry.winding import loops_cancel


@dataclass(frozen=True)
class Figure:
    """The boundaries that were found in one image, from which descriptors are computed on demand."""

    width: float
    """The width and the height are those of the first page."""
    height: float
    boundaries: list[Boundary]
    pages: list[int] = field(default_factory=list)
    """Each boundary's page; empty for a polygon."""
    previews: dict[int, Picture] = field(default_factory=dict)
    """A small copy of each page that is not blank, by page number."""
    resolution: float = 0.0
    """The size, in the image's units, of one pixel that tracing could trust, on the coarsest page.

    It is 1 for a clean raster that is traced at its own size, more for one that is reduced, blurred or noisy,
    and 0 for a polygon or strokes.
    """
    unit: str | None = None
    """The real length of one step of the coordinates, if the image states one."""
    scenes: dict[int, Scene] = field(default_factory=dict)
    """The first pages that are not blank, by page number. A label mask has none."""

    @cached_property
    def is_graphic(self) -> bool:
        """Return False if the first page may be a photograph, whether or not it has outlines."""
        return self._first_page is None or (bool(self.boundaries) and not is_textured(self._first_page))

    @property
    def is_framed(self) -> bool:
        """Return whether the main outline may be only the edge of a picture that was given a border."""
        main, *others = self.boundaries
        return is_frame(main) and any(one.parent is main and not one.hole for one in others)

    @cached_property
    def _numbers(self) -> dict[Boundary | None, int]:
        return {boundary: number for number, boundary in enumerate(self.boundaries)}

    def outline(self, number: int) -> Outline:
        """Compute the descriptors of the boundary with this number."""
        checkpoint()
        boundary = self.boundaries[number]
        return replace(
            describe_outline(boundary.points),
            hole=boundary.hole,
            parent=self._numbers.get(boundary.parent) if boundary.parent else None,
            label=boundary.label,
            filled=boundary.filled,
            part=boundary.part,
            page=self.pages[number] if self.pages else 0,
        )

    @property
    def _first_page(self) -> Picture | None:
        return next(iter(self.previews.values()), None)

    def first_eoac(self) -> Bytes | None:
        """Return the first page's EOAC as a uint8 vector, or None if the figure has no picture."""
        return picture_eoac(self._first_page.opaque()) if self._first_page else None

    def plain_eoac(self) -> Vectors | None:
        """Return the first page's EOAC as the paper defines it, as a float32 matrix for display."""
        if self._first_page is None:
            return None
        grey = cv2.cvtColor(in_colour(self._first_page.opaque()), cv2.COLOR_RGB2GRAY)
        return eoac(np.asarray(grey, np.uint8))

    def describe(self) -> Description:
        """Compute every outline's descriptors, every page's EOAC, the preview and the scenes."""
        outlines = tuple(self.outline(number) for number in range(len(self.boundaries)))
        eoacs = {page: picture_eoac(small.opaque()) for page, small in self.previews.items()}
        shown = preview.encode(self._first_page) if self._first_page else None
        scenes = {page: scene.stored() for page, scene in self.scenes.items() if not scene.is_plain}
        return Description(
            self.width, self.height, outlines, eoacs, shown, self.resolution, self.unit, scenes
        )


def figure_of_image(
    data: bytes, read_as: ReadAs = ReadAs.AUTO, region: Box | None = None, outlined: bool = True
) -> Figure:
    """Decode an image file's content and trace the outlines on all its pages.

    With a region, only that part of the first page is read. Unless `outlined` is set, the figure has only the
    first page's preview.
    """
    return figure_of_pages(decode(data, read_as, region), region, outlined)


def figure_of_pages(pages: Iterable[Picture], region: Box | None, outlined: bool) -> Figure:
    """Do the same for an image that is being decoded."""
    figure, blank_page = None, None
    for page, picture in enumerate(pages):
        checkpoint()
        figure = figure or Figure(picture.width, picture.height, [], unit=picture.unit)
        box = _clipped(region, picture) if region else None
        try:
            tracing = trace_picture(picture, box) if outlined else Tracing([], picture.pixel_size)
        except ShapeseekError as error:
            if error.reason is not Reason.NO_SHAPE_FOUND or region:
                raise
            blank_page = error
            continue
        figure.boundaries.extend(tracing.boundaries)
        figure.pages.extend([page] * len(tracing.boundaries))
        figure = replace(figure, resolution=max(figure.resolution, tracing.resolution))
        figure.previews[page] = preview.shrink(picture, box)
        refuse_above(len(figure.boundaries), MAX_OUTLINES, "outlines in an image")
        if outlined and picture.labels is None and len(figure.scenes) < MAX_SCENE_PAGES:
            curves = [boundary.points for boundary in tracing.boundaries]
            figure.scenes[page] = Scene.of(picture, figure.previews[page], box, curves)
        if region or not outlined:
            break
    if figure is None or not figure.previews:
        raise blank_page or ShapeseekError(Reason.EMPTY_IMAGE, "The image is empty: it has no pages.")
    return figure


def _clipped(region: Box, picture: Picture) -> Box:
    left, top = max(region[0], 0), max(region[1], 0)
    right, bottom = min(region[0] + region[2], picture.width), min(region[1] + region[3], picture.height)
    if not (all(map(math.isfinite, region)) and left < right and top < bottom):
        box = ",".join(f"{value:g}" for value in region)
        message = (
            f"The region {box} holds no part of the image, which is {picture.width:g} x {picture.height:g}."
        )
        raise ShapeseekError(Reason.INVALID_ARGUMENT, message)
    return left, top, right - left, bottom - top


def figure_of_polygon(coordinates: ArrayLike) -> Figure:
    """Make a figure with one outline from a polygon's (n, 2) coordinates."""
    points = checked_polygon(coordinates)
    return _figure_of(Boundary(points, abs(measure(points)[0])))


def figure_of_geometry(geometry: Geometry) -> Figure:
    """Make a figure with an outline for each ring of a geometry."""
    boundaries = geometry.boundaries()
    width, height = np.ptp(np.concatenate([one.points for one in boundaries]), axis=0).tolist()
    return Figure(width, height, boundaries, unit="m" if geometry.is_geographic else None)


def figure_of_stored_polygon(content: bytes) -> Figure:
    """Make a figure of the bytes that the store keeps for a polygon or a geometry."""
    geometry = Geometry.decode(content)
    return (
        figure_of_geometry(geometry) if geometry else figure_of_polygon(np.frombuffer(content, POLYGON_TYPE))
    )


def figure_of_strokes(strokes: Sequence[ArrayLike]) -> Figure:
    """Make a figure of the area that pen strokes enclose. Each stroke has (n, 2) coordinates.

    Strokes that are too open to enclose an area are joined up in order, as a polygon.
    """
    lines = [points for stroke in strokes if len(points := checked_points(stroke, "stroke"))]
    refuse_above(sum(map(len, lines)), MAX_POLYGON_POINTS, "points in strokes")
    cloud = np.concatenate(lines or [np.empty((0, 2))])
    try:
        hull = checked_polygon(_hull(cloud))
        shape = shape_of_strokes(lines)
        if shape and shape.area > abs(measure(hull)[0]) / 10:
            return _figure_of(shape)
        # The line that closes an S or a Z crosses it, and the loops on both sides of that line count.
        if loops_cancel(cloud, *measure(cloud)[2:]) and (
            shape := shape_of_strokes([np.vstack([cloud, cloud[0]])])
        ):
            return _figure_of(shape)
        return figure_of_polygon(cloud)
    except ShapeseekError as error:
        raise ShapeseekError(Reason.NO_SHAPE_FOUND, "No shape found: the strokes enclose no area.") from error


def _hull(cloud: Points) -> Points:
    if len(cloud) < 3:
        return cloud
    in_range = (cloud - cloud[0]) / (np.ptp(cloud, axis=0).max() or 1)
    return np.asarray(cloud[cv2.convexHull(in_range.astype(np.float32), returnPoints=False).ravel()])


def _figure_of(boundary: Boundary) -> Figure:
    width, height = np.ptp(boundary.points, axis=0).tolist()
    return Figure(width, height, [boundary])


def warm_up() -> Description:
    """Load or compile every kernel of extraction, so that no image has to wait for that."""
    cv2.setNumThreads(0)  # Whole images run side by side instead, and a fork would lose OpenCV's threads.
    figure_of_polygon([0, 0, 1, 0, 1, 1, 0, 1])
    ring = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 30, (255,))
    figure = figure_of_image(cv2.imencode(".png", ring)[1].tobytes())
    return replace(figure.describe(), scenes={0: figure.scenes[0].stored()})
