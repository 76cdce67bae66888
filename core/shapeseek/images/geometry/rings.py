"""Polygons with holes and several parts: their checks, their form in the store, and their boundaries."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np
from numpy.typing import ArrayLike

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_OUTLINES, MAX_POLYGON_POINTS, refuse_above
from shapeseek.images.geometry.projection import is_small_place, is_within_degrees, projected
from shapeseek.images.segmentation.boundaries import Boundary
from shapeseek.shapes.arrays import Points
from shapeseek.shapes.descriptors.description import POLYGON_TYPE
from shapeseek.shapes.descriptors.outline import checked_points, checked_polygon
from shapeseek.shapes.geometry.curves import measure

# As a coordinate these bytes are NaN, which no plain polygon in a store starts with.
_MARK = b"rings\0\xf8\x7f"
_HEADER = struct.Struct("<8s???xI")
_FLIP = np.array([1.0, -1.0])
# A hole is inside its polygon if one of about this many of its points is.
POINTS_TESTED = 8


@dataclass(frozen=True)
class Geometry:
    """Polygons as they were sent. Each is a list of (n, 2) float64 rings: its outer edge, then its holes."""

    polygons: list[list[Points]]
    y_up: bool = False
    is_geographic: bool = False
    """The coordinates are longitude and latitude, in degrees."""
    is_multi: bool = False
    """It was sent as a MultiPolygon, though it may have only one part."""

    @classmethod
    def of(
        cls, polygons: Sequence[Sequence[ArrayLike]], y_up: bool, is_geographic: bool | None, is_multi: bool
    ) -> Self:
        """Check rings of x, y, x, y, ... If `is_geographic` is None, only a small place is taken to be so."""
        refuse_above(sum(map(len, polygons)), MAX_OUTLINES, "rings in a polygon")
        rings = [[checked_points(ring, "polygon") for ring in polygon] for polygon in polygons]
        refuse_above(
            sum(len(ring) for one in rings for ring in one), MAX_POLYGON_POINTS, "points in a polygon"
        )
        if not any(len(ring) for polygon in rings for ring in polygon):
            raise _invalid("The polygon is empty.")
        if is_geographic is None:
            is_geographic = y_up and is_small_place(_cloud(rings))
        elif is_geographic and not is_within_degrees(_cloud(rings), 360):  # Some files count up to 360.
            raise _invalid(
                "The polygon is not in longitude and latitude, in that order: a coordinate is out of range. "
                "If it is in lengths, give its unit."
            )
        return cls(rings, y_up or is_geographic, is_geographic, is_multi)

    @property
    def ring_count(self) -> int:
        """The number of outer edges and holes."""
        return sum(map(len, self.polygons))

    @property
    def may_be_geographic(self) -> bool:
        """Whether the coordinates could be longitude and latitude."""
        return self.y_up and is_within_degrees(_cloud(self.polygons))

    def encode(self) -> bytes:
        """Return the bytes that the store keeps."""
        header = _HEADER.pack(_MARK, self.y_up, self.is_geographic, self.is_multi, len(self.polygons))
        rings = [ring for polygon in self.polygons for ring in polygon]
        counts = [*map(len, self.polygons), *map(len, rings)]
        coordinates = (ring.astype(POLYGON_TYPE, copy=False).tobytes() for ring in rings)
        return b"".join([header, struct.pack(f"<{len(counts)}I", *counts), *coordinates])

    @classmethod
    def decode(cls, data: bytes) -> Self | None:
        """Read what `encode` wrote. Return None for the bytes of a plain polygon."""
        if not data.startswith(_MARK):
            return None
        _, y_up, is_geographic, is_multi, count = _HEADER.unpack_from(data)
        ring_counts = struct.unpack_from(f"<{count}I", data, _HEADER.size)
        lengths = iter(struct.unpack_from(f"<{sum(ring_counts)}I", data, _HEADER.size + 4 * count))
        start = _HEADER.size + 4 * (count + sum(ring_counts))
        points, at = np.frombuffer(data, POLYGON_TYPE, offset=start).astype(np.float64).reshape(-1, 2), 0
        polygons = [[points[at : (at := at + next(lengths))] for _ in range(rings)] for rings in ring_counts]
        return cls(polygons, y_up, is_geographic, is_multi)

    def check(self) -> None:
        """Raise the error that `boundaries` would. A lone ring that is sound need not be projected."""
        if self.ring_count == 1:
            with suppress(ShapeseekError):
                checked_polygon(_cloud(self.polygons))
                return
        self.boundaries()

    def boundaries(self) -> list[Boundary]:
        """Return the rings with y down, and in metres if they are geographic. The largest comes first.

        A ring with no area is left out, since maps have such slivers. Any other fault is an error.
        """
        planar = projected(self.polygons) if self.is_geographic else self.polygons
        found: list[Boundary] = []
        for part, polygon in enumerate(planar):
            outer = None
            for number, ring in enumerate(polygon):
                name = f"Ring {number} of part {part}" if self.ring_count > 1 else "The polygon"
                if not (area := _area(ring, name, is_alone=self.ring_count == 1)):
                    continue
                points = ring * _FLIP if self.y_up else ring
                if number and not (outer and area < outer.area and _lies_in(points, outer.points)):
                    raise _invalid(
                        f"{name} is a hole, but does not lie inside ring 0. Give each separate part as a "
                        "polygon of its own, as in a MultiPolygon."
                    )
                found.append(Boundary(points, area, number > 0, outer))
                outer = outer or found[-1]
        if not found:
            raise _invalid("The polygon encloses no area.")
        return sorted(found, key=lambda boundary: -boundary.area)


def _cloud(polygons: list[list[Points]]) -> Points:
    rings = [ring for polygon in polygons for ring in polygon]
    return rings[0] if len(rings) == 1 else np.concatenate(rings)


def _area(ring: Points, name: str, is_alone: bool) -> float:
    """Return a ring's area, or 0 for one among others that has none."""
    try:
        return abs(measure(checked_polygon(ring))[0])
    except ShapeseekError as error:
        if is_alone or "crosses itself" in error.message:
            raise _invalid(error.message.replace("The polygon", name)) from None
        return 0.0


def _lies_in(hole: Points, outer: Points) -> bool:
    # OpenCV takes 32 bits, so the points are moved to the origin and scaled to about 1.
    origin, size = outer[0], np.abs(outer - outer[0]).max()
    edge = ((outer - origin) / size).astype(np.float32)
    tested = ((hole[:: len(hole) // POINTS_TESTED + 1] - origin) / size).tolist()
    return any(cv2.pointPolygonTest(edge, point, False) >= 0 for point in tested)


def _invalid(message: str) -> ShapeseekError:
    return ShapeseekError(Reason.INVALID_POLYGON, message)
