"""Find the regions of another colour inside an object, such as the emblem on a badge."""

from dataclasses import replace

import cv2
import numpy as np

from shapeseek.images.picture import MAX_UNIFORM_DEVIATION, MIN_AREA, in_colour, reduced, square
from shapeseek.images.segmentation.boundaries import Boundary, trace_mask
from shapeseek.images.segmentation.photos import closed_edges
from shapeseek.shapes.arrays import Bytes, Floats

REGION_SIDE = 384
# A region is kept between these shares of its object. A larger one is the object again.
MIN_SHARE = 0.015
MAX_SHARE = 0.85
MAX_REGIONS = 64
# A region differs from its surroundings by at least this many grey levels in some channel.
MIN_CONTRAST = 32
# A smaller one, such as a letter on a badge, must differ by this much and be of one colour itself.
MIN_SPOT_CONTRAST = 80
MAX_SPOT_DEVIATION = 16


def inner_regions(
    pixels: Bytes, mask: Bytes, objects: list[Boundary], origin: Floats, size: Floats, blur: float
) -> list[Boundary]:
    """Trace the colour regions inside the objects, by a watershed that is seeded between Canny's edges.

    The grey or RGB uint8 `pixels` and the foreground's uint8 `mask` both cover the part of the picture that
    starts at `origin` and is `size` large. The objects' edges are shaded over `blur` of
    the picture's units, which must not be taken for another colour. Small regions are marked as minor.
    """
    if pixels.shape[:2] == mask.shape:
        core = cv2.erode(mask, square(2 * max(round(blur * len(mask) / size[1]), 1) + 3))
        if cv2.meanStdDev(pixels, mask=core)[1].max() < MAX_UNIFORM_DEVIATION:
            return []
    small = reduced(pixels, REGION_SIDE)
    pixels = np.ascontiguousarray(in_colour(small))
    foreground = cv2.resize(mask, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT)
    edges = closed_edges(cv2.GaussianBlur(small, (3, 3), 0).astype(np.uint8, copy=False))
    count, marks, stats, _ = cv2.connectedComponentsWithStats(
        (foreground > edges).view(np.uint8), connectivity=4
    )
    if count < 3:
        return []
    marks[foreground == 0] = count
    seeds = marks.copy()
    cv2.watershed(pixels, marks)  # Each edge pixel joins the neighbouring region that it is most like.

    zoom = size / pixels.shape[1::-1]
    core = cv2.erode(foreground, square(2 * max(round(blur / zoom.max()), 1) + 1))
    regions = []
    for number in 1 + np.argsort(-stats[1:, cv2.CC_STAT_AREA], kind="stable")[:MAX_REGIONS]:
        left, top, width, height, area = stats[number].tolist()
        if area < MIN_AREA:
            break
        window = slice(max(top - 4, 0), top + height + 4), slice(max(left - 4, 0), left + width + 4)
        region = marks[window] == number
        if (contrast := _contrast(pixels[window], region.view(np.uint8), core[window])) < MIN_CONTRAST:
            continue
        corner = np.array([window[1].start, window[0].start]) + origin / zoom
        seed = (left + (seeds[top, left:] == number).argmax(), top)
        inner_point = (np.array(seed) + 0.5) * zoom + origin
        owner, traced = owner_of(objects, inner_point), trace_mask(region, corner, zoom)
        if not (owner and traced) or (share := traced[0].area / owner.area) > MAX_SHARE:
            continue
        deviation = cv2.meanStdDev(pixels[window], mask=(seeds[window] == number).view(np.uint8))[1].max()
        if share >= MIN_SHARE or (contrast >= MIN_SPOT_CONTRAST and deviation <= MAX_SPOT_DEVIATION):
            regions.append(replace(traced[0], parent=owner, is_minor=share < MIN_SHARE))
    return regions


def _contrast(pixels: Bytes, region: Bytes, core: cv2.typing.MatLike) -> float:
    """Return how much a region differs from what is round it. Those that noise closes hardly do."""
    inside = cv2.mean(pixels, region)
    around = (cv2.dilate(region, square(7)) > region) & (core > 0)
    if not around.any():
        return 0
    # On bytes, a stable sort is a radix sort, and several times as quick as np.median.
    ordered = np.sort(pixels.reshape(-1, 3).compress(around.ravel(), axis=0), axis=0, kind="stable")
    median = ordered[len(ordered) // 2] / 2 + ordered[(len(ordered) - 1) // 2] / 2
    return float(np.abs(median - inside[:3]).max())


def owner_of(boundaries: list[Boundary], point: Floats) -> Boundary | None:
    """Return the innermost object round an x and a y, among boundaries that come largest first."""
    for boundary in reversed(boundaries[: 4 * MAX_REGIONS]):
        if (
            not boundary.hole
            and cv2.pointPolygonTest(boundary.points.astype(np.float32), point.tolist(), False) > 0
        ):
            return boundary
    return None
