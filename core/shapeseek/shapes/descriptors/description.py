"""The results of extraction, which the store keeps. They are plain data, so reading them compiles nothing."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum, auto

import numpy as np
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Bytes, Points, Vectors
from shapeseek.shapes.units import FEATURE_SIZE

EXTRACTOR_VERSION = 3
"""Raise it with any change that describes the same image differently; a rescan then redoes old files."""

POLYGON_TYPE = "<f8"
"""How an uploaded polygon's x, y, x, y, ... are kept as bytes."""

CURVE_POINTS = 256
# No point is farther from the centre than half the perimeter, so this many to a perimeter fit 16 bits.
CURVE_UNITS = 65_000

FEATURE_TYPE = np.dtype(
    [("frames", "<c8", 3), ("magnitudes", "u1", FEATURE_SIZE), ("phases", "u1", FEATURE_SIZE)]
)
"""How each of a scene's local features is kept as bytes."""
SCENE_ROWS = 32
"""A scene takes about as much room in a segment as this many outlines, and counts as that many rows."""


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
class StoredScene:
    """Holds what is needed to find a shape inside one page."""

    picture: bytes
    """It is a JPEG."""
    features: bytes
    """They are records of FEATURE_TYPE, in that picture's pixels."""
    box: tuple[float, float, float, float]
    """It is the part of the page that the picture shows."""
    edge_length: float
    """It is the length of all the picture's regions, in its pixels."""
    content_area: float
    """It is the area of the box round the page's outlines."""
    is_photograph: bool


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
    scenes: Mapping[int, StoredScene] = field(default_factory=dict)
    """Each page has one if it is a photograph or has too many outlines to be one graphic."""
