"""A page as something to look for shapes in: its pixels at a bounded size, and its local features."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import cv2
import numpy as np

from shapeseek.images.clutter import is_page
from shapeseek.images.picture import Box, Detail, Picture, in_colour, reduced
from shapeseek.images.segmentation.texture import is_textured
from shapeseek.shapes.arrays import Bytes, Complexes, Floats, Points
from shapeseek.shapes.containment.pyramid import Pyramid, halvings, pyramid_of
from shapeseek.shapes.containment.screening import orientation_maps
from shapeseek.shapes.descriptors.description import FEATURE_TYPE, StoredScene
from shapeseek.shapes.regions.features import Features, Quota, features_of
from shapeseek.shapes.regions.selection import best_regions, halved

MAX_SCENE_PIXELS = 1_500_000
# The kernels interpolate between rows and between columns.
MIN_SIDE = 2
JPEG_QUALITY = 75
# A picture of up to this many pixels gets these regions and features. A larger one gets more, by its side.
USUAL_PIXELS = 600_000
QUERY_REGIONS, QUERY_QUOTA = 150, Quota(neighbours=2, concavities=100, arcs=50, min_piece_area=40)
STORED_REGIONS, STORED_QUOTA = 110, Quota(neighbours=1, concavities=60, arcs=20, min_piece_area=40)
# The subject of a page takes this share of its content's area, and that of a photograph the second.
SUBJECT_SHARE, PHOTO_SUBJECT_SHARE = 0.1, 0.25
# Outlines are drawn at up to this size, with a margin of this many pixels.
MAX_DRAWN_SIDE, DRAWN_MARGIN = 1_024, 8
_FRACTION_BITS = 4


class SceneFeatures(NamedTuple):
    """What was found in a scene, in its `pixels`."""

    features: Features
    regions: Complexes
    """The (n, 3) frames of those features that are single regions."""
    edge_length: float
    """The length of all the regions, also of those that were not kept."""


@dataclass(frozen=True, eq=False)
class Scene:
    """A page, or a part of one."""

    view: Detail
    content_area: float
    """The area of the box round its outlines, in the page's units. With none, it is the whole view's."""
    is_photograph: bool = False
    is_plain: bool = False
    """It is a graphic whose outlines say all that there is, so the store keeps no more of it."""

    @classmethod
    def of(
        cls, picture: Picture, small: Picture, region: Box | None = None, curves: Sequence[Points] = ()
    ) -> Self:
        """Take a picture's closest view, or a region of that, given its preview and any outlines."""
        view = picture.detail or Detail(picture, (0, 0))
        if region:
            corners = np.reshape(region, (2, 2)).cumsum(axis=0) - view.origin
            start, end = corners.clip(0, (view.picture.width, view.picture.height))
            if (start < end).all():
                part = view.picture.cropped((*start.tolist(), *(end - start).tolist()))
                view = Detail(part.picture, tuple(np.add(part.origin, view.origin).tolist()))
        shape = view.picture.pixels.shape[:2]
        if (zoom := math.sqrt(MAX_SCENE_PIXELS / math.prod(shape))) < 1:
            pixels = reduced(view.picture.opaque(), int(zoom * max(shape)))
            view = replace(view, picture=Picture(pixels, None, view.picture.width, view.picture.height))
        area = math.prod(box_of(curves)[2:]) if curves else view.picture.width * view.picture.height
        is_photograph = not picture.is_exact and is_textured(small)
        is_plain = bool(curves) and not (is_photograph or is_page(replace(picture, detail=view), curves))
        return cls(view, area, is_photograph, is_plain)

    @classmethod
    def drawn(cls, curves: Sequence[Points], pixel_size: float) -> Self:
        """Fill some outlines, with pixels of at least this size."""
        content = box_of(curves)
        size = max(pixel_size, max(content[2:]) / MAX_DRAWN_SIDE)
        origin = np.array(content[:2]) - DRAWN_MARGIN * size
        columns, rows = (math.ceil(side / size) + 2 * DRAWN_MARGIN for side in content[2:])
        # At twice the size, since OpenCV's own antialiasing makes a shape bolder.
        fine = [np.rint(((one - origin) * (2 / size) - 0.5) * 2**_FRACTION_BITS) for one in curves]
        canvas = np.zeros((2 * rows, 2 * columns), np.uint8)
        cv2.fillPoly(canvas, [one.astype(np.int32) for one in fine], (255,), shift=_FRACTION_BITS)
        picture = Picture(halved(canvas), None, columns * size, rows * size)
        return cls(Detail(picture, tuple(origin.tolist())), math.prod(content[2:]), is_plain=True)

    @classmethod
    def decoded(cls, stored: StoredScene) -> Self:
        """Read back what `stored` wrote."""
        pixels = cv2.imdecode(np.frombuffer(stored.picture, np.uint8), cv2.IMREAD_COLOR_RGB)
        view = Detail(Picture(np.asarray(pixels, np.uint8), None, *stored.box[2:]), stored.box[:2])
        return cls(view, stored.content_area, stored.is_photograph)

    def stored(self) -> StoredScene:
        """Return what the store keeps."""
        features, _, edge_length = self._described(STORED_REGIONS, STORED_QUOTA)
        records = np.empty(len(features.frames), FEATURE_TYPE)
        for name, values in features._asdict().items():
            records[name] = values
        blue_first = cv2.cvtColor(self.pixels, cv2.COLOR_RGB2BGR)
        jpeg = cv2.imencode(".jpg", blue_first, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1]
        return StoredScene(
            jpeg.tobytes(), records.tobytes(), self.box, edge_length, self.content_area, self.is_photograph
        )

    @property
    def box(self) -> Box:
        """The part of the page that is shown."""
        return *self.view.origin, self.view.picture.width, self.view.picture.height

    def is_mainly(self, box: Box) -> bool:
        """Say whether a box holds the picture's subject, and not merely a mark somewhere in it."""
        return (
            math.prod(box[2:])
            > (PHOTO_SUBJECT_SHARE if self.is_photograph else SUBJECT_SHARE) * self.content_area
        )

    @cached_property
    def pixels(self) -> Bytes:
        """The picture as (rows, columns, 3) RGB."""
        pixels = in_colour(self.view.picture.opaque())
        if min(pixels.shape[:2]) < MIN_SIDE:
            return pixels.repeat(MIN_SIDE, axis=0).repeat(MIN_SIDE, axis=1)
        return np.ascontiguousarray(pixels)

    @cached_property
    def to_page(self) -> Floats:
        """The 3 x 3 map from `pixels` to the page's own units."""
        (across, down), (left, top) = self.view.picture.zoom(self.pixels), self.view.origin
        return np.array([[across, 0, left], [0, down, top], [0, 0, 1]])

    @cached_property
    def _levels(self) -> list[Bytes]:
        return halvings(self.pixels)

    @cached_property
    def pyramid(self) -> Pyramid:
        """The picture at each halving of its size."""
        return pyramid_of(self._levels)

    def orientation_maps(self) -> Pyramid:
        """Return the orientations of the edges at each level of the pyramid."""
        return orientation_maps(self._levels)

    @cached_property
    def description(self) -> SceneFeatures:
        """What a query is matched by."""
        return self._described(QUERY_REGIONS, QUERY_QUOTA)

    def _described(self, count: int, quota: Quota) -> SceneFeatures:
        growth = max(math.sqrt(math.prod(self.pixels.shape[:2]) / USUAL_PIXELS), 1)
        regions, edge_length = best_regions(self.pixels, round(count * growth))
        count = len(regions.starts) - 1
        features, _ = features_of(regions, np.array([0, count], np.int32), quota)
        return SceneFeatures(features, features.frames[:count], edge_length)


def box_of(curves: Sequence[Points]) -> Box:
    """Return the upright box round some curves."""
    cloud = np.concatenate(curves)
    return *cloud.min(axis=0).tolist(), *np.ptp(cloud, axis=0).tolist()
