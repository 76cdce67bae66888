"""Trace a foreground into boundaries, and leave out its specks."""

import math
from dataclasses import dataclass
from typing import cast

import cv2
import numpy as np

from shapeseek.errors.limits import MAX_OUTLINES, refuse_above
from shapeseek.images.picture import MIN_AREA
from shapeseek.shapes.arrays import Bytes, Flags, Floats, Integers, Points
from shapeseek.shapes.geometry.curves import measure
from shapeseek.shapes.raster.tracing import trace_boundaries

Pair = tuple[float, float] | Floats

# An object of this share of the largest, or a hole of this share of its object, is kept in any picture.
MAJOR_OBJECT_SHARE = 0.001
MAJOR_HOLE_SHARE = 0.01
# A smaller hole must cover this many trusted pixels. Dust lies on the background, so an object needs more.
MIN_HOLE_PIXELS = 3
MIN_OBJECT_PIXELS = 16
# It must also be this many pixels wide on average, unlike the pieces of a line too thin to be traced.
MIN_WIDTH = 0.9
# Below this width in trusted pixels it must also be compact, and this many pixels from its object's edge.
SURE_WIDTH = 2.5
MIN_CIRCULARITY = 0.6
MIN_CLEARANCE = 3
# Noise comes in every size up to its largest. A feature has this many times the area of the largest.
NOISE_GAP = 3
# More small outlines than this are a texture.
MAX_MINOR_OUTLINES = 1000


@dataclass(frozen=True, eq=False)
class Boundary:
    """The closed edge of an object or of a hole, as (n, 2) float64 points."""

    points: Points
    """In pixels of the upright picture at its own size, whose top left corner is (0, 0)."""
    area: float
    hole: bool = False
    parent: "Boundary | None" = None
    label: int | None = None
    filled: bool = False
    """It is the shape that a line drawing encloses, not an edge of the foreground."""
    is_minor: bool = False
    """It is so small beside its object that it was kept only because the picture is sharp and clean."""
    part: int | None = None
    """On a sheet of several parts, the number of the one that it belongs to, from 1."""
    drawn: tuple[Points, ...] = ()
    """If it is what pen lines enclose: the edges of all of those lines."""


def trace(
    strength: Bytes,
    level: float,
    background: int,
    origin: Pair = (0, 0),
    zoom: Pair = (1, 1),
    label: int | None = None,
    min_area: float = MIN_AREA,
    resolution: float | None = None,
    is_exact: bool = False,
) -> list[Boundary]:
    """Trace the objects and holes of a (rows, columns) uint8 plane at a level, the largest first.

    The plane is taken to have the value `background` all round it. Points are shifted by `origin` and then
    scaled by `zoom`. Small outlines are kept only if `resolution` gives the size of a trusted pixel, in the
    plane's pixels. A plane that `is_exact` has no noise.
    """
    framed = cv2.copyMakeBorder(strength, 1, 1, 1, 1, cv2.BORDER_CONSTANT, value=(background,))
    points, starts, parents, areas = trace_boundaries(cast(Bytes, framed), level)
    if not len(areas):
        return []

    def curve(number: int) -> Points:
        return points[starts[number] : starts[number + 1]]

    sizes = np.abs(areas)
    minimum = min(max(MAJOR_OBJECT_SHARE * sizes.max(), min_area), sizes.max())
    is_major = sizes >= np.maximum(np.where(areas < 0, MAJOR_HOLE_SHARE * sizes[parents], 0), minimum)
    kept = np.flatnonzero(is_major)
    if resolution and len(kept) < len(areas):
        minor = _above_noise(areas / resolution**2, np.flatnonzero(~is_major), is_exact)
        if len(minor) <= min(MAX_MINOR_OUTLINES, MAX_OUTLINES - len(kept)):
            is_sharp = [
                _is_sharp(curve(i), curve(parents[i]) if parents[i] >= 0 else None, resolution, is_exact)
                for i in minor
            ]
            kept = np.union1d(kept, minor[np.array(is_sharp, np.bool_)])
    refuse_above(len(kept), MAX_OUTLINES, "outlines in an image")
    area_zoom = float(zoom[0] * zoom[1])
    found: dict[int, Boundary] = {}
    for i in kept[np.argsort(-sizes[kept], kind="stable")].tolist():
        if parents[i] < 0 or parents[i] in found:
            placed = (curve(i) + origin) * zoom
            found[i] = Boundary(
                placed,
                sizes[i] * area_zoom,
                bool(areas[i] < 0),
                found.get(parents[i]),
                label,
                is_minor=not is_major[i],
            )
    return list(found.values())


def _above_noise(areas: Floats, small: Integers, is_exact: bool) -> Integers:
    """Return those of the small outlines that stand clear of the noise. Areas are in trusted pixels."""
    sizes = np.abs(areas[small])
    if is_exact:
        return small[sizes >= MIN_HOLE_PIXELS]
    is_noise = sizes < np.where(areas[small] < 0, MIN_HOLE_PIXELS, MIN_OBJECT_PIXELS)
    if not is_noise.any():
        return small
    # One stray pixel says little, but many specks show that the picture has larger ones too.
    noise = max(sizes[is_noise].max(), min(is_noise.sum(), MIN_OBJECT_PIXELS))
    ordered = np.append(noise, np.sort(sizes[sizes > noise]))
    gap = np.append(ordered[1:] > NOISE_GAP * ordered[:-1], True).argmax()
    return np.asarray(small[sizes > ordered[gap]])


def _is_sharp(points: Points, parent: Points | None, resolution: float, is_exact: bool) -> bool:
    """Return False for a scratch, a piece of a line too thin to trace, or a pocket in a ragged edge."""
    area, perimeter, x, y = measure(points)
    width = 2 * abs(area) / perimeter
    if width < MIN_WIDTH or is_exact or width >= SURE_WIDTH * resolution:
        return width >= MIN_WIDTH
    clearance = math.inf if parent is None else cv2.pointPolygonTest(parent.astype(np.float32), (x, y), True)
    return 2 * math.pi * width / perimeter >= MIN_CIRCULARITY and clearance >= width + MIN_CLEARANCE


def trace_mask(
    mask: Flags, origin: Pair = (0, 0), zoom: Pair = (1, 1), label: int | None = None
) -> list[Boundary]:
    """Trace the objects and holes of a (rows, columns) boolean mask, as `trace` does."""
    return trace(mask.view(np.uint8), 0.5, 0, origin, zoom, label)
