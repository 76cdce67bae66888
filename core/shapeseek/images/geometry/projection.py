"""Project longitude and latitude to metres, about a shape's own centre.

A point keeps its direction from the centre, and its straight distance through the WGS 84 ellipsoid. On a
sphere that is Lambert's azimuthal equal-area projection. It has no edge at the date line or at a pole.
"""

import math

import numpy as np

from shapeseek.shapes.arrays import Floats, Points

EQUATOR_RADIUS = 6_378_137.0
ECCENTRICITY_SQUARED = 6.69437999014e-3
# An edge is straight in degrees, so a longer one than this is divided before it is projected.
MAX_EDGE_DEGREES = 0.5
MAX_ADDED_POINTS = 100_000
# Within this many degrees of a point, times the cosine of its latitude, a plain scaling errs by under 0.02%.
MAX_FLAT_DEGREES = 0.01
# A file cuts shapes along the date line. The cuts lie within this many degrees of it.
SEAM_DEGREES = 1e-3
# A small place spans fewer degrees than the first number, and is farther from (0, 0) than the second.
SMALL_PLACE_SPAN, SMALL_PLACE_DISTANCE = 0.1, 1.0


def is_within_degrees(points: Points, max_longitude: float = 180) -> bool:
    """Return whether all of some (n, 2) points could be longitude and latitude, but for rounding."""
    return bool((np.abs(points) <= (max_longitude + 0.01, 90.01)).all())


def is_small_place(points: Points) -> bool:
    """Return whether (n, 2) points look like a plot in degrees. No part is drawn so small, so far out."""
    is_small = np.abs((points - points[0] + 180) % 360 - 180).max() < SMALL_PLACE_SPAN
    return bool(is_small and math.hypot(*points[0]) > SMALL_PLACE_DISTANCE and is_within_degrees(points))


def projected(polygons: list[list[Points]]) -> list[list[Points]]:
    """Turn each polygon's (n, 2) rings from degrees into metres east and north of the shape's centre."""
    rings = [ring for polygon in polygons for ring in polygon if len(ring)]
    if (flat := _on_flat_ground(polygons, rings[0])) is not None:
        return flat
    step = MAX_EDGE_DEGREES
    if is_wide := any(np.abs(ring - ring[0]).max() > step / 2 for ring in rings):
        step = max(step, sum(np.abs(_edges(ring)).sum() for ring in rings) / MAX_ADDED_POINTS)
    placed = [
        [_in_space(_divided(ring, step) if is_wide else ring) for ring in polygon if len(ring)]
        for polygon in polygons
    ]
    outer = [polygon[0] for polygon in placed if polygon]
    centre, axes = _tangent_plane(outer[0] if len(outer) == 1 else max(outer, key=_size))
    flat = [[_on_plane(ring - centre, axes) for ring in polygon] for polygon in placed]
    is_cut = (is_wide or len(rings) > 1) and any(
        (np.abs(np.abs(ring[:, 0]) - 180) < SEAM_DEGREES).sum() > 1 for ring in rings
    )
    return _without_seams(flat) if is_cut else flat


def _on_flat_ground(polygons: list[list[Points]], first: Points) -> list[list[Points]] | None:
    """Scale a plot by the radii of curvature, which is much quicker. Return None if it is too wide."""
    middle = (first.min(axis=0) + first.max(axis=0)) / 2
    cos = math.cos(math.radians(middle.item(1)))
    offsets = [[ring - middle for ring in polygon if len(ring)] for polygon in polygons]
    if any(abs(ring).max() > MAX_FLAT_DEGREES * cos for polygon in offsets for ring in polygon):
        return None
    squeeze = 1 - ECCENTRICITY_SQUARED * (1 - cos * cos)
    degree = math.radians(EQUATOR_RADIUS) / math.sqrt(squeeze)
    scale = np.array([degree * cos, degree * (1 - ECCENTRICITY_SQUARED) / squeeze])
    return [[ring * scale for ring in polygon] for polygon in offsets]


def _edges(ring: Points) -> Points:
    """Return the step from each point to the next. One across the date line goes the short way."""
    steps = np.roll(ring, -1, axis=0) - ring
    across = np.abs(steps[:, 0])
    # A box may be drawn wider than half the globe, but no edge that wraps is nearly that long.
    wraps = (across > 270) & ((across < 360 - SEAM_DEGREES) | (len(ring) > 5))
    steps[wraps, 0] -= np.copysign(360, steps[wraps, 0])
    return steps


def _divided(ring: Points, step: float) -> Points:
    edges = _edges(ring)
    counts = np.maximum(np.ceil(np.abs(edges).max(axis=1) / step), 1).astype(np.int64)
    edge = np.repeat(np.arange(len(ring)), counts)
    shares = (np.arange(len(edge)) - (counts.cumsum() - counts)[edge]) / counts[edge]
    return np.asarray(ring[edge] + shares[:, None] * edges[edge])


def _in_space(ring: Points) -> Floats:
    """Return (n, 3) Earth-centred coordinates, in metres."""
    angles = np.radians(ring)
    cosines, sines = np.cos(angles), np.sin(angles)
    radii = EQUATOR_RADIUS / np.sqrt(1 - ECCENTRICITY_SQUARED * sines[:, 1] ** 2)
    points = np.empty((len(ring), 3))
    points[:, 0], points[:, 1] = cosines[:, 0] * (across := radii * cosines[:, 1]), sines[:, 0] * across
    points[:, 2] = (1 - ECCENTRICITY_SQUARED) * radii * sines[:, 1]
    return points


def _size(ring: Floats) -> float:
    offsets = ring - ring[0]
    return float(np.linalg.norm(np.cross(offsets[:-1], offsets[1:]).sum(axis=0)))


def _tangent_plane(ring: Floats) -> tuple[Floats, Floats]:
    """Return the (3,) point of the surface over a ring's middle, and the (3, 2) east and north there."""
    x, y, z = (ring.min(axis=0) + ring.max(axis=0)).tolist()
    longitude, latitude = math.atan2(y, x), math.atan2(z, (1 - ECCENTRICITY_SQUARED) * math.hypot(x, y))
    cos, sin, cos_up, sin_up = (
        math.cos(longitude),
        math.sin(longitude),
        math.cos(latitude),
        math.sin(latitude),
    )
    radius = EQUATOR_RADIUS / math.sqrt(1 - ECCENTRICITY_SQUARED * sin_up**2)
    centre = radius * cos_up * cos, radius * cos_up * sin, (1 - ECCENTRICITY_SQUARED) * radius * sin_up
    return np.array(centre), np.array([(-sin, -sin_up * cos), (cos, -sin_up * sin), (0, cos_up)])


def _on_plane(chords: Floats, axes: Floats) -> Points:
    flat = chords @ axes
    stretch = np.sqrt((chords * chords).sum(axis=1) / ((flat * flat).sum(axis=1) + 1e-18))
    return np.asarray(flat * stretch[:, None])


def _without_seams(polygons: list[list[Points]]) -> list[list[Points]]:
    """Join the pieces on both sides of the date line, and close a slit that runs to a pole."""
    import shapely  # Few shapes need it.

    areas = [
        shapely.make_valid(shapely.Polygon(polygon[0], [hole for hole in polygon[1:] if len(hole) > 3]))
        for polygon in polygons
        if polygon and len(polygon[0]) > 3
    ]
    gap = 1e-5 * math.sqrt(sum(area.area for area in areas))
    joined = shapely.union_all(shapely.buffer(areas, gap, join_style="mitre")).buffer(
        -gap, join_style="mitre"
    )
    return [
        [shapely.get_coordinates(ring) for ring in shapely.get_rings(part)]
        for part in shapely.get_parts(joined)
    ]
