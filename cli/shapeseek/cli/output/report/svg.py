"""Write pictures, curves and boxes as SVG, in the coordinates of an image."""

import base64
import io
from collections.abc import Iterable, Sequence

import cv2
import numpy as np
from PIL import Image

from shapeseek.images.picture import Box, reduced
from shapeseek.shapes.arrays import Bytes, Points

# The longer side of every drawing has this many units, so whole numbers are exact enough.
UNITS = 1_000
# A box stands this many units off what it marks, which its own line would otherwise hide.
BOX_MARGIN = 20
WEBP_QUALITY = 80


def bounds(curves: Iterable[Points]) -> Box:
    """Return the x, y, width and height of the box round some (n, 2) arrays of points."""
    points = np.concatenate(list(curves))
    return (*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist())


def corners(box: Sequence[float]) -> Points:
    """Return a box's corners as a (4, 2) array."""
    return np.asarray(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * box[2:] + box[:2], float)


def padded(box: Sequence[float], share: float) -> Box:
    """Return a box with a margin that is a share of its longer side."""
    margin = share * max(box[2:])
    return box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin


class Frame:
    """A view of one box of an image. Its methods take the image's coordinates and return SVG elements."""

    def __init__(self, box: Box) -> None:
        self._corner, self._zoom = np.array(box[:2]), UNITS / (max(box[2:]) or 1)
        self._box = box

    def _placed(self, box: Sequence[float]) -> str:
        start, _, end, _ = (corners(box) - self._corner) * self._zoom
        return 'x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}"'.format(*start, *(end - start))

    def drawing(self, *elements: str) -> str:
        """Return the whole drawing."""
        size = " ".join(f"{side * self._zoom:.1f}" for side in self._box[2:])
        return f'<svg viewBox="0 0 {size}" aria-hidden="true">{"".join(elements)}</svg>'

    def box(self, kind: str, box: Sequence[float]) -> str:
        """Return a rectangle of a class, on a white one that sets it off from any picture."""
        margin = BOX_MARGIN / self._zoom
        placed = self._placed((box[0] - margin, box[1] - margin, box[2] + 2 * margin, box[3] + 2 * margin))
        return f'<rect class="halo" {placed}/><rect class="{kind}" {placed}/>'

    def curves(self, kind: str, curves: Iterable[Points]) -> str:
        """Return closed curves, each an (n, 2) array, as one path of a class."""
        scaled = (((curve - self._corner) * self._zoom).astype(np.float32) for curve in curves)
        simple = (cv2.approxPolyDP(curve, 0.7, closed=True) for curve in scaled)
        path = "".join("M" + " ".join(f"{value:.0f}" for value in curve.flat) + "Z" for curve in simple)
        return f'<path class="{kind}" d="{path}"/>'

    def image(self, kind: str, pixels: Bytes, box: Sequence[float], side: int) -> str:
        """Return (rows, columns, 3) RGB pixels that cover a box, reduced to at most `side` a side."""
        Image.fromarray(reduced(pixels, side)).save(
            file := io.BytesIO(), "WEBP", quality=WEBP_QUALITY, method=2
        )
        source = f"data:image/webp;base64,{base64.b64encode(file.getvalue()).decode()}"
        return f'<image class="{kind}" {self._placed(box)} preserveAspectRatio="none" href="{source}"/>'
