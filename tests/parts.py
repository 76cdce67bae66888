"""Flat parts as Shapely geometry with y up, and the same parts as files."""

import io
import math

import cv2
import ezdxf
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


def dxf_of(*shapes, draw=None, form="asc", version="R2010"):
    """A DXF in millimetres, with a polyline for each ring. `draw` is given its model space to add more."""
    document = ezdxf.new(version, units=4)
    for ring in (ring for shape in shapes for ring in rings_of(shape)):
        document.modelspace().add_polyline2d(ring[:-1].tolist(), close=True)
    if draw:
        draw(document.modelspace())
    document.write(stream := io.BytesIO() if form == "bin" else io.StringIO(), form)
    return stream.getvalue() if form == "bin" else stream.getvalue().encode()


def filling(shape):
    """The PDF operators that fill a shape that is given in points."""
    rings = ([f"{x:.3f} {y:.3f}" for x, y in ring] for ring in rings_of(shape))
    return "".join(f"{first} m {' l '.join(others)} l h " for first, *others in rings) + "f*"


def pdf_of(*pages, page="/MediaBox[0 0 200 100]", objects=(), trailer=""):
    """A PDF with a page for each text of operators. `objects` are numbered from 3."""
    first = 3 + len(objects)
    kids = " ".join(f"{first + 2 * at} 0 R" for at in range(len(pages)))
    bodies = ["<</Type/Catalog/Pages 2 0 R>>", f"<</Type/Pages/Kids[{kids}]/Count {len(pages)}>>", *objects]
    for content in pages:
        bodies += [f"<</Type/Page/Parent 2 0 R{page}/Contents {len(bodies) + 2} 0 R>>", pdf_stream(content)]
    text, table = "%PDF-1.4\n", f"xref\n0 {len(bodies) + 1}\n0000000000 65535 f \n"
    for number, body in enumerate(bodies, 1):
        table += f"{len(text):010} 00000 n \n"
        text += f"{number} 0 obj\n{body}\nendobj\n"
    ending = f"trailer<</Size {len(bodies) + 1}/Root 1 0 R{trailer}>>\nstartxref\n{len(text)}\n%%EOF\n"
    return (text + table + ending).encode()


def pdf_stream(content, entries=""):
    return f"<<{entries}/Length {len(content)}>>\nstream\n{content}\nendstream"


def in_degrees(shape, longitude, latitude):
    """Lay a shape in metres on the WGS 84 ellipsoid, by its radii of curvature at one place."""
    squeeze = 1 - 0.00669438 * math.sin(math.radians(latitude)) ** 2
    radii = 6378137 * np.array([math.cos(math.radians(latitude)) / squeeze**0.5, 0.99330562 / squeeze**1.5])

    def placed(points):
        degrees = np.degrees(points / radii) + np.array([longitude, latitude])
        return np.where(degrees > 180, degrees - 360, degrees)

    return shapely.transform(shape, placed)
