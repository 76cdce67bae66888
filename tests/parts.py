"""Flat parts as Shapely geometry with y up, and the same parts as files."""

import math

import cv2
import numpy as np
import shapely

FLAG = shapely.Polygon([(0, 0), (12, 0), (12, 30), (70, 34), (50, 45), (75, 62), (0, 60)])


def plate(holes=(), width=100, height=60):
    """A plate with one corner cut off, and a notch. Each hole is an x, a y and a radius."""
    edge = [(0, 0), (width, 0), (width, height - 12), (width - 12, height), (35, height)]
    edge += [(35, height - 9), (25, height - 9), (25, height), (0, height)]
    return shapely.Polygon(edge, [shapely.Point(x, y).buffer(radius).exterior for x, y, radius in holes])


def rings_of(shape):
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(shape))]


def picture_of(shape, side=500):
    """A PNG of the shape, black on white and the right way up."""
    left, bottom, right, top = shape.bounds
    zoom = 4 * side / max(right - left, top - bottom)
    canvas = np.full((int((top - bottom) * zoom) + 160, int((right - left) * zoom) + 160), 255, np.uint8)
    cv2.fillPoly(canvas, [np.int32((ring - (left, top)) * (zoom, -zoom) + 80) for ring in rings_of(shape)], 0)
    return cv2.imencode(".png", cv2.resize(canvas, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA))[
        1
    ].tobytes()


def svg_of(shape):
    """An SVG of a shape that is given in millimetres."""
    left, bottom, right, top = shape.buffer(10).bounds
    path = "".join("M" + "L".join(f"{x} {-y}" for x, y in ring) + "Z" for ring in rings_of(shape))
    width, height = right - left, top - bottom
    page = f'width="{width}mm" height="{height}mm" viewBox="{left} {-top} {width} {height}"'
    content = f'<path fill-rule="evenodd" d="{path}"/>'
    return f'<svg xmlns="http://www.w3.org/2000/svg" {page}>{content}</svg>'.encode()


def in_degrees(shape, longitude, latitude):
    """Lay a shape in metres on the WGS 84 ellipsoid, by its radii of curvature at one place."""
    squeeze = 1 - 0.00669438 * math.sin(math.radians(latitude)) ** 2
    radii = 6378137 * np.array([math.cos(math.radians(latitude)) / squeeze**0.5, 0.99330562 / squeeze**1.5])

    def placed(points):
        degrees = np.degrees(points / radii) + np.array([longitude, latitude])
        return np.where(degrees > 180, degrees - 360, degrees)

    return shapely.transform(shape, placed)
