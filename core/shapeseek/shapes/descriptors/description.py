"""The results of extraction, which the store keeps. They are plain data, so reading them compiles nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Points, Vectors

EXTRACTOR_VERSION = 3
"""Raise it with any change that describes the same image differently; a rescan then redoes old files."""

POLYGON_TYPE = "<f8"
"""How an uploaded polygon's x, y, x, y, ... are kept as bytes."""

CURVE_POINTS = 256
# No point is farther from the centre than half the perimeter, so this many to a perimeter fit 16 bits.
CURVE_UNITS = 65_000


class ReadAs(StrEnum):
    """Says whether a picture's values are labels or brightness, where the user has to choose."""

    AUTO = auto()
    LABELS = auto()
    PICTURE = auto()


@dataclass(frozen=True)
class Outline:
    """Holds the descriptors of one closed curve, and its position in its image.

    `signature` is (SAMPLES,) uint8, and `eoac` is (OUTLINE_EOAC_SIZE,) float32.
    """

    signature: Bytes
    angle: int
    """It is the median angle that the signature subtracted, in TURN units."""
    eoac: Vectors
    curve: NDArray[np.int16]
    """It is (CURVE_POINTS, 2): the unsmoothed outline about its centre, in perimeters times CURVE_UNITS."""
    centre: tuple[float, float]
    area: float
    perimeter: float
    hole: bool = False
    parent: int | None = None
    """It is the number, within the image, of the outline that encloses this one."""
    label: int | None = None
    filled: bool = False
    """It is the shape that a line drawing encloses."""
    page: int = 0
    part: int | None = None
    """On a sheet of several parts, it is the number of the one that this outline belongs to, from 1."""

    def points(self) -> Points:
        """Return the stored curve as (CURVE_POINTS, 2) float64, in the image's pixels."""
        return np.asarray(self.curve * (self.perimeter / CURVE_UNITS) + self.centre)


@dataclass(frozen=True)
class Description:
    """Holds all that is extracted from one image."""

    width: float
    height: float
    outlines: tuple[Outline, ...]
    """The main object comes first. A photograph may have none."""
    eoacs: Mapping[int, Bytes] = field(default_factory=dict)
    """Each page has a PICTURE_EOAC_SHAPE uint8 EOAC. A polygon has none, and no preview."""
    preview: bytes | None = None
    resolution: float | None = None
    """The size, in the image's units, of one pixel that tracing could trust. It is 0 for a polygon, and
    None for an image that was described before resolutions were measured."""
    unit: str | None = None
    """The real length of one step of the coordinates, such as "0.25 mm", if the image states one."""
