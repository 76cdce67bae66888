"""Flatten one DXF entity into a polyline of (n, 3) float64 points, in the coordinates of its block."""

import math
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np
from ezdxf.entities import factory
from ezdxf.lldxf.extendedtags import ExtendedTags
from ezdxf.lldxf.tagger import tag_compiler
from ezdxf.lldxf.types import DXFTag
from ezdxf.math import OCS, BSpline, Vec3, closed_uniform_bspline, fit_points_to_cad_cv
from ezdxf.path import from_hatch

from shapeseek.images.formats.dxf.records import Record
from shapeseek.shapes.arrays import Floats

# At this step a circle loses a two-thousandth of its area.
ARC_STEP, MIN_ARC_STEPS = math.radians(3), 4
STEPS_A_SPAN = 16
CLOSED = 1
POLYLINE_3D, POLYLINE_MESH, FRAME_VERTEX = 8, 16 | 64, 16

_SHARES = np.linspace(0, 1, STEPS_A_SPAN + 1)[:, None]
_CUBIC_BASIS = (1, 3, 3, 1) * _SHARES ** np.arange(4) * (1 - _SHARES) ** np.arange(3, -1, -1)


@cache
def _axes(extrusion: tuple[float, float, float]) -> Floats:
    system = OCS(extrusion if any(extrusion) else (0, 0, 1))
    return np.array([system.ux.xyz, system.uy.xyz, system.uz.xyz])


def object_axes(entity: Record) -> Floats:
    """Return as (3, 3) rows the axes of an entity's own coordinates. A mirrored one's z points down."""
    return _axes(entity.point(210, 1))


def _placed(entity: Record, points: Sequence[complex] | np.ndarray, elevation: float) -> Floats:
    flat, axes = np.asarray(points, np.complex128), object_axes(entity)
    return np.asarray(flat.view(np.float64).reshape(-1, 2) @ axes[:2] + elevation * axes[2])


def _turns(start: float, sweep: float) -> np.ndarray:
    """Return points of the unit circle as complex numbers, both ends included."""
    steps = max(math.ceil(abs(sweep) / ARC_STEP), MIN_ARC_STEPS)
    return np.exp(1j * (start + np.arange(steps + 1) * (sweep / steps)))


def _sweep(start: float, end: float) -> float:
    """Ends that differ by a whole turn, but for rounding, make a whole turn."""
    sweep = (end - start) % math.tau
    return math.tau if sweep < 1e-6 and abs(end - start) > 1 else sweep


def _line(entity: Record) -> Floats:
    return np.array([entity.point(10), entity.point(11)])


def _arc(entity: Record) -> Floats:
    x, y, z = entity.point(10)
    start, end = math.radians(entity.number(50)), math.radians(entity.number(51, 360))
    return _placed(entity, complex(x, y) + abs(entity.number(40)) * _turns(start, _sweep(start, end)), z)


def _ellipse(entity: Record) -> Floats:
    major, start, end = Vec3(entity.point(11)), entity.number(41), entity.number(42, math.tau)
    minor = Vec3(object_axes(entity)[2]).cross(major) * entity.number(40, 1)
    circle = _turns(start, _sweep(start, end) or math.tau).view(np.float64).reshape(-1, 2)
    return np.asarray(circle @ (major.xyz, minor.xyz) + entity.point(10))


def _with_bulges(corners: list[complex], bulges: list[float], is_closed: bool) -> list[complex]:
    """A bulge is the tangent of a quarter of the angle that its edge turns through."""
    points = corners[:1]
    for start, end, bulge in zip(corners, corners[1:] + corners[:is_closed], bulges, strict=False):
        if abs(bulge) > 1e-6:
            centre = (start + end) / 2 + (end - start) * 1j * (1 - bulge * bulge) / (4 * bulge)
            points += (centre + (start - centre) * _turns(0, 4 * math.atan(bulge))[1:-1]).tolist()
        points.append(end)
    return points


def _light_polyline(entity: Record) -> Floats:
    bulges: list[float] = []
    for code, value in entity.tags:
        if code == 10:
            bulges.append(0)
        elif code == 42 and bulges:
            bulges[-1] = float(value)
    corners = list(map(complex, entity.numbers(10), entity.numbers(20)))
    return _placed(entity, _with_bulges(corners, bulges, bool(entity.flags() & CLOSED)), entity.number(38))


def _polyline(entity: Record) -> Floats:
    flags, is_closed = entity.flags(), bool(entity.flags() & CLOSED)
    vertices = [one for one in entity.vertices if not (flags & POLYLINE_MESH or one.flags() & FRAME_VERTEX)]
    points = [one.point(10) for one in vertices]
    if flags & POLYLINE_3D:
        return np.array(points + points[:is_closed])
    corners, bulges = [complex(x, y) for x, y, _ in points], [one.number(42) for one in vertices]
    return _placed(entity, _with_bulges(corners, bulges, is_closed), entity.number(30))


def _points(entity: Record, code: int) -> list[tuple[float, float, float]]:
    xs = entity.numbers(code)
    return list(zip(xs, entity.numbers(code + 10), entity.numbers(code + 20) or [0] * len(xs), strict=False))


def _spline(entity: Record) -> Floats:
    controls, knots, weights = _points(entity, 10), entity.numbers(40), entity.numbers(41)
    order, is_closed = int(entity.number(71, 3)) + 1, bool(entity.flags() & CLOSED)
    is_rational = len(set(weights)) > 1
    if order == 4 and not is_rational and len(controls) > 3 and _is_bezier_chain(knots, len(controls)):
        chain = np.array(controls)  # Most programs write these, and NumPy takes them all at once.
        spans = chain[np.arange(0, len(chain) - 1, 3)[:, None] + np.arange(4)]
        return np.concatenate([chain[:1], (_CUBIC_BASIS[1:] @ spans).reshape(-1, 3)])
    if len(controls) < order:
        if len(fitted := _points(entity, 11)) < 3:
            return np.array(fitted or controls)
        fitted += fitted[: is_closed and fitted[0] != fitted[-1]]
        tangents = [entity.point(12), entity.point(13)]
        spline = fit_points_to_cad_cv(fitted, tangents if all(map(any, tangents)) else None)
    elif len(knots) == len(controls) + order:
        spline = BSpline(controls, order, knots, weights if is_rational else None)
    else:
        spline = closed_uniform_bspline(controls, order) if is_closed else BSpline(controls, order)
    breaks = np.unique(spline.knots()[spline.degree : spline.count + 1])
    steps = STEPS_A_SPAN * (2 if is_rational else 1) if order > 2 else 1
    places = np.interp(np.arange((len(breaks) - 1) * steps + 1) / steps, np.arange(len(breaks)), breaks)
    return np.array([point.xyz for point in spline.points(places.tolist())])


def _is_bezier_chain(knots: list[float], count: int) -> bool:
    is_clamped = (
        len(knots) == count + 4 and count % 3 == 1 and knots[0] == knots[3] and knots[-4] == knots[-1]
    )
    return is_clamped and knots[1:-1:3] == knots[3::3]


def hatch_edges(entity: Record) -> list[Floats]:
    """Return the closed edges of a hatch, whose tags are intricate enough to leave to ezdxf."""
    tags = [(0, "HATCH"), *entity.tags, (0, "EOF")]
    decoded = (DXFTag(code, one.decode("latin-1") if isinstance(one, bytes) else one) for code, one in tags)
    hatch = factory.load(ExtendedTags(list(tag_compiler(decoded))[:-1]))
    paths = [one for path in from_hatch(hatch) for one in path.sub_paths()]  # type: ignore[arg-type]
    return [np.array([point.xyz for point in path.flattening(math.inf, STEPS_A_SPAN)]) for path in paths]


FLATTENERS: dict[str, Callable[[Record], Floats]] = {
    "LINE": _line,
    "ARC": _arc,
    "CIRCLE": _arc,
    "ELLIPSE": _ellipse,
    "LWPOLYLINE": _light_polyline,
    "POLYLINE": _polyline,
    "SPLINE": _spline,
}
