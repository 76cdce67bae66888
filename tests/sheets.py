"""Families of parts that share a contour, and dimensioned drawing sheets of them in many styles."""

import io
import math
import random
from dataclasses import dataclass

import numpy as np
import shapely
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from shapely import affinity

from tests.parts import rings_of

FAMILY_SIZE = 15
PAGE = 297, 210
POINTS_A_MM = 72 / 25.4


def _contour(kind, chance):
    width, height = chance.randrange(80, 150), chance.randrange(50, 80)
    block, share = shapely.box(0, 0, width, height), chance.uniform(0.3, 0.5)
    corner = shapely.box(share * width, (1 - share) * height, width, height)
    return [
        block,
        block.buffer(-9).buffer(9),
        block - corner,
        block - shapely.box(share * width, 0.6 * height, 0.75 * width, height),
        block - shapely.Polygon([(width, height), (width, share * height), (0.7 * width, height)]),
        shapely.convex_hull(
            shapely.Point(0, 0).buffer(height / 2) | shapely.Point(width * 0.7, 0).buffer(14)
        ),
        shapely.Point(0, 0).buffer(height * 0.7, 32) - shapely.box(-5, height * 0.55, 5, height),
        shapely.Polygon([(0, 0), (width, 0), (0.7 * width, height), (share * width / 2, height)]),
        (block - corner).buffer(-6).buffer(12).buffer(-6),
        block - shapely.Point(share * width, height).buffer(height / 3),
    ][kind % 10]


def families(seed, count):
    """Parts in millimetres. Each one differs from the others of its family in a hole or a slot, or more."""
    chance, parts = random.Random(seed), []
    for number in range(count):
        if number % FAMILY_SIZE == 0:
            contour, places, seen = _contour(number // FAMILY_SIZE, chance), [], set()
            inner = contour.buffer(-9)
            for x, y in np.random.default_rng(seed + number).uniform(
                inner.bounds[:2], inner.bounds[2:], (999, 2)
            ):
                if shapely.contains_xy(inner, x, y) and all(math.dist((x, y), one) > 17 for one in places):
                    places.append((x, y))
        holes = frozenset()
        while holes in seen:
            some = chance.sample(places[:6], chance.randint(1, min(len(places), 4)))
            holes = frozenset((*place, chance.choice((4, 7, 11, None))) for place in some)
        seen.add(holes)
        cuts = [
            shapely.Point(x, y).buffer(size / 2)
            if size
            else shapely.LineString([(x - 4, y), (x + 4, y)]).buffer(2.5)
            for x, y, size in sorted(holes, key=lambda hole: hole[:2])
        ]
        parts.append(shapely.Polygon(contour.exterior, [cut.exterior for cut in cuts]))
    return parts


@dataclass(frozen=True)
class Style:
    """Lengths are millimetres on the page."""

    thick: float = 0.5
    thin: float = 0.25
    gap: float = 1.5
    """Between the part and an extension line."""
    ends: str = "arrows"
    centres: str | None = "marks"
    locates_holes: bool = True
    fill: str = "none"
    frames: int = 1
    has_side_view: bool = False
    dpi: int = 150

    @classmethod
    def random(cls, chance):
        thick, thin = chance.choice(
            [(0.5, 0.25), (0.7, 0.35), (0.35, 0.18), (0.5, 0.35), (0.3, 0.3), (0.4, 0.4)]
        )
        return cls(
            thick,
            thin,
            chance.choice((0, 1, 1.5)),
            chance.choice(("arrows", "arrows", "open arrows", "ticks")),
            chance.choice((None, "marks", "lines")),
            chance.random() < 0.5,
            chance.choice(["none"] * 6 + ["0.8", "black"]),
            chance.choice((0, 1, 1, 2)),
            chance.random() < 0.25,
            chance.choice((100, 150, 200, 300)),
        )


class _Sheet:
    def __init__(self, style):
        self.style, self.figure = style, Figure(np.divide(PAGE, 25.4), style.dpi)
        self.axes = self.figure.add_axes((0, 0, 1, 1), xlim=(0, PAGE[0]), ylim=(0, PAGE[1]))
        self.axes.set_axis_off()

    def line(self, *points, **options):
        self.axes.plot(*np.transpose(points), "k", lw=self.style.thin * POINTS_A_MM, **options)

    def shape(self, shape, fill="none"):
        path = Path.make_compound_path(
            *(Path(ring, closed=True) for ring in rings_of(shapely.orient_polygons(shape)))
        )
        self.axes.add_artist(PathPatch(path, fc=fill, ec="k", lw=self.style.thick * POINTS_A_MM))

    def text(self, place, text, **options):
        self.axes.text(*place, text, size=9, **{"ha": "center", "va": "center"} | options)

    def arrow(self, tip, towards):
        along = np.subtract(towards, tip) / math.dist(towards, tip)
        across = along[::-1] * (1, -1)
        barbs = [tip + 3 * along + 0.6 * across, tip, tip + 3 * along - 0.6 * across]
        if self.style.ends == "arrows":
            self.axes.fill(*np.transpose(barbs), "k", lw=0)
        else:
            self.line(
                *([tip - along - across, tip + along + across] if self.style.ends == "ticks" else barbs)
            )

    def dimension(self, first, second, axis, level):
        """Dimension two points along an axis, on a line at a level of the other axis."""
        ends, out = np.array([first, second], float), np.eye(2)[1 - axis] * np.sign(level - first[1 - axis])
        ends[:, 1 - axis] = level
        for point, end, other in zip((first, second), ends, ends[::-1], strict=True):
            self.line(point + self.style.gap * out, end + 2 * out)
            self.arrow(end, other)
        self.line(*ends)
        place = ends.mean(axis=0) + [(0, 2.2), (-2.2, 0)][axis]
        self.text(place, f"{math.dist(*ends):.1f}", rotation=90 * axis)

    def frame(self):
        for margin in (10, 5)[: self.style.frames]:
            self.shape(shapely.box(margin, margin, PAGE[0] - margin, PAGE[1] - margin))
        texts = iter(["BRACKET 08-640", "Rev. B", "Steel S235, 6 mm", "1 : 1", "Drawn: A. O.", "Sheet 1"])
        for bottom in (26, 18, 10) * bool(self.style.frames):
            for left, right in ((187, 252), (252, 287)):
                self.shape(shapely.box(left, bottom, right, bottom + 8))
                self.text((left + 2, bottom + 4), next(texts), ha="left")
        self.text((16, 16), "Break all sharp edges.", ha="left")

    def holes(self, part):
        left, bottom, right, top = part.bounds
        for at, hole in enumerate(part.interiors):
            (x, y), reach = hole.centroid.coords[0], np.subtract(hole.bounds[2:], hole.bounds[:2]) / 2 + 2
            if self.style.centres == "marks" or (self.style.centres and at):
                self.line((x - reach[0], y), (x + reach[0], y))
                self.line((x, y - reach[1]), (x, y + reach[1]))
            elif self.style.centres:
                self.line((left - 4, y), (right + 4, y), ls="-.")
                self.line((x, bottom - 4), (x, top + 4), ls="-.")
            if self.style.locates_holes and at < 2:
                self.dimension(_extreme(part, 0, min, max), np.array((x, y)), 0, top + 9 + 8 * at)
        for hole in part.interiors[-1:] if part.interiors else ():
            tip = max(np.array(hole.coords), key=sum)
            knee = tip + min(top - tip[1], right - tip[0]) + 5
            self.line(tip, knee, knee + np.array([12, 0]))
            self.arrow(tip, knee)
            self.text(knee + np.array([7, 2.2]), f"\u00d8{hole.bounds[3] - hole.bounds[1]:.0f}")


def _extreme(part, axis, first, second):
    """The corner that is furthest along an axis, and among those the furthest along the other."""
    points = np.array(part.exterior.coords)
    return second(points[abs(points[:, axis] - first(points[:, axis])) < 1e-6], key=lambda one: one[1 - axis])


def placed(part):
    """The part where a sheet has it."""
    left, bottom, right, top = part.bounds
    return affinity.translate(part, 125 - (left + right) / 2, 115 - (bottom + top) / 2)


def sheet_of(part, style, form="png"):
    """An A4 sheet at full size, as a PNG, a JPEG or a PDF."""
    sheet, part = _Sheet(style), placed(part)
    left, bottom, right, top = part.bounds
    sheet.frame()
    sheet.shape(part, style.fill)
    sheet.dimension(_extreme(part, 0, min, min), _extreme(part, 0, max, min), 0, bottom - 12)
    sheet.dimension(_extreme(part, 1, min, min), _extreme(part, 1, max, min), 1, left - 12)
    sheet.holes(part)
    if style.has_side_view:
        sheet.shape(shapely.box(right + 30, bottom, right + 38, top), style.fill)
        sheet.dimension(np.array((right + 30, bottom)), np.array((right + 38, bottom)), 0, bottom - 12)
    sheet.figure.savefig(file := io.BytesIO(), format=form)
    return file.getvalue()
