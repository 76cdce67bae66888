"""From what a user gives, a picture or a polygon, to its figure and to what the store keeps of it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike

from shapeseek.images import preview
from shapeseek.images.decoding import Picture, decode
from shapeseek.images.outlining import Boundary, find_boundaries
from shapeseek.shapes.description import Description, Outline
from shapeseek.shapes.eoac import picture_eoac
from shapeseek.shapes.outline import checked_polygon, describe_outline


@dataclass(frozen=True)
class Figure:
    width: float
    height: float
    boundaries: list[Boundary]
    picture: Picture | None = None

    def outline(self, number: int) -> Outline:
        boundary = self.boundaries[number]
        return describe_outline(boundary.points, boundary.hole, boundary.parent)

    def describe(self) -> Description:
        outlines = tuple(self.outline(number) for number in range(len(self.boundaries)))
        if self.picture is None:
            return Description(self.width, self.height, outlines)
        small = preview.shrink(self.picture)
        eoac = picture_eoac(preview.brightness(small))
        return Description(self.width, self.height, outlines, eoac, preview.encode(small))


def figure_of_image(data: bytes) -> Figure:
    picture = decode(data)
    return Figure(picture.width, picture.height, find_boundaries(picture), picture)


def figure_of_polygon(coordinates: ArrayLike) -> Figure:
    points = checked_polygon(coordinates)
    width, height = np.ptp(points, axis=0).tolist()
    return Figure(width, height, [Boundary(points)])


def warm_up() -> Description:
    """Load or compile every kernel of extraction, so that no image has to wait for that."""
    cv2.setNumThreads(0)  # Whole images run side by side instead, and a fork would lose OpenCV's threads.
    triangle = np.tri(16, dtype=np.uint8) * np.uint8(255)
    return figure_of_image(cv2.imencode(".png", triangle)[1].tobytes()).describe()
