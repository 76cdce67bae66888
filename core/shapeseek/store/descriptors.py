"""Declare each descriptor once. Its column, its writing and reading, and its segment array follow from that.

A new `Stored` descriptor also needs an attribute in `Outline` or `Description`, and a migration. A new
`Derived` one needs neither: a segment that lacks it is read from the catalog until it has been rebuilt.
"""

# ruff: noqa: RUF009
# The calls in the dataclass below return fields, and no shared defaults.

import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sqlalchemy import Row

from shapeseek.shapes.arrays import Bytes, Flags, Floats, Indices, SignedBytes, Vectors
from shapeseek.shapes.descriptors.description import CURVE_POINTS
from shapeseek.shapes.units import OUTLINE_EOAC_SIZE, PICTURE_EOAC_SIZE, SAMPLES

if TYPE_CHECKING:
    from shapeseek.shapes.containment.templates import Templates
    from shapeseek.shapes.descriptors.edge_points import Contours
    from shapeseek.shapes.descriptors.figures import Figures
    from shapeseek.shapes.descriptors.orientation_grid import Grids

# Deflate's smallest window, which is quick to set up.
_WINDOW_BITS = 9


class Per(Enum):
    """What an array has one row for. Outlines and pages are sorted by cell, and figures by image and page."""

    OUTLINE = auto()
    PAGE = auto()
    FIGURE = auto()
    FIGURE_OUTLINE = auto()
    """An entry of `figure_rows`. These run along the array's last axis."""


@dataclass(frozen=True)
class Stored:
    """A descriptor that extraction computes, and that the catalog keeps in a binary column."""

    per: Per
    column: str
    attribute: str
    """Its name in `Outline`, or that of its mapping by page in `Description`."""
    shape: tuple[int, ...]
    stored_type: str
    """The dtype in the column, which is little-endian on every machine."""
    dtype: DTypeLike

    def encode(self, value: NDArray[Any]) -> bytes:
        """Return the column's value for one descriptor."""
        return value.astype(self.stored_type, copy=False).tobytes()

    def decode(self, blobs: Sequence[bytes]) -> NDArray[Any]:
        """Return an (n, *shape) array of `dtype` from n values of the column."""
        stacked = np.frombuffer(b"".join(blobs), self.stored_type).reshape(len(blobs), *self.shape)
        return stacked.astype(self.dtype, copy=False)

    def compute(self, chunk: "Chunk") -> NDArray[Any]:
        """Return the descriptors of a chunk's rows."""
        return self.decode(chunk.values(self.column))


class StoredCurve(Stored):
    """A smooth curve, kept without loss in a third of its size: its second differences, deflated.

    A value of the full size holds the points as they are, as every curve of store format 3 does.
    """

    def encode(self, value: NDArray[Any]) -> bytes:
        """Return the column's value for one curve."""
        bends = value.astype(np.int16)
        for _ in range(2):  # The differences wrap round, and so do the sums that undo them.
            bends[1:] -= bends[:-1].copy()
        # Zigzag coding puts the sign in the lowest bit, which leaves nearly every high byte 0.
        zigzag = ((bends << 1) ^ (bends >> 15)).astype("<i2", copy=False)
        deflater = zlib.compressobj(1, zlib.DEFLATED, -_WINDOW_BITS, 4, zlib.Z_RLE)
        packed = deflater.compress(zigzag.view(np.uint8).reshape(-1, 2).T.tobytes()) + deflater.flush()
        return packed if len(packed) < bends.nbytes else super().encode(value)

    def decode(self, blobs: Sequence[bytes]) -> NDArray[Any]:
        """Return an (n, *shape) int16 array from n values of the column."""
        size = 2 * math.prod(self.shape)
        plain = [place for place, blob in enumerate(blobs) if len(blob) == size]
        inflated = (
            blob if len(blob) == size else zlib.decompress(blob, -_WINDOW_BITS, size) for blob in blobs
        )
        planes = np.frombuffer(b"".join(inflated), np.uint8).reshape(len(blobs), 2, *self.shape)
        zigzag = planes[:, 1].astype(np.uint16) << 8 | planes[:, 0]
        bends = ((zigzag >> 1) ^ -(zigzag & 1)).view(np.int16)
        curves = bends.cumsum(axis=1, dtype=np.int16).cumsum(axis=1, dtype=np.int16)
        if plain:
            curves[plain] = super().decode([blobs[place] for place in plain])
        return curves


@dataclass(frozen=True)
class Derived:
    """An array that is computed from a chunk of pages, if it is per page, or else from one of outlines."""

    per: Per
    compute: Callable[["Chunk"], NDArray[Any]]


class Chunk:
    """The catalog's rows for all the outlines, or all the pages, of a few images. There may be none."""

    def __init__(self, rows: Sequence[Row[*tuple[Any, ...]]], image_numbers: Mapping[int, int]) -> None:
        self._columns = dict(zip(rows[0]._fields, zip(*rows, strict=True), strict=True)) if rows else {}
        self._arrays: dict[str, NDArray[Any]] = {}
        self.images: Indices = np.array([image_numbers[key] for key in self.values("image")], np.int32)

    def values(self, column: str) -> Sequence[Any]:
        """Return each row's value in a column of the catalog."""
        return self._columns[column] if self._columns else ()

    def __getitem__(self, name: str) -> NDArray[Any]:
        """Return a declared array for these rows. It is computed once."""
        if name not in self._arrays:
            self._arrays[name] = DECLARED[name].compute(self)
        return self._arrays[name]

    @cached_property
    def templates(self) -> "Templates":
        """The figures, as shapes to look for in pictures."""
        from shapeseek.shapes.containment.templates import templates_of

        rows, placements = (
            self.figures.rows,
            np.column_stack([self["placements"][:, :2], self.values("perimeter")]),
        )
        return templates_of(self["curves"][rows], placements[rows], np.ones(len(rows)), self.figures.starts)

    @cached_property
    def figures(self) -> "Figures":
        """The outlines grouped into figures, whose `rows` index this chunk's arrays."""
        from shapeseek.shapes.descriptors.figures import group_figures

        names = ("signatures", "angles", "holes", "placements", "images", "outline_pages", "outlines")
        pages = group_figures(*(self[name] for name in names))
        if not len(rows := np.flatnonzero(self["parts"]).astype(np.int32)):
            return pages
        # Each part of a sheet is a figure too, after that of its whole page.
        parts = group_figures(*(self["parts" if name == "outline_pages" else name][rows] for name in names))
        columns = {
            "starts": np.concatenate([pages.starts, parts.starts[1:] + pages.starts[-1]]),
            "rows": np.concatenate([pages.rows, rows[parts.rows]]),
            "shares": np.concatenate([pages.shares, parts.shares]),
        }
        for column in columns.values():
            column.flags.writeable = False
        return pages._replace(**columns)

    @cached_property
    def contours(self) -> "Contours":
        """The curves of `figures`."""
        from shapeseek.shapes.descriptors.edge_points import contours_of

        return contours_of(self.figures, self["curves"], np.array(self.values("perimeter"), float))

    @cached_property
    def grids(self) -> "Grids":
        """The orientation grids of `figures`."""
        from shapeseek.shapes.descriptors.orientation_grid import grids_of

        return grids_of(self.contours)


def _declare(declaration: Stored | Derived) -> Any:
    return field(metadata={"declaration": declaration})


def _derived(per: Per, compute: Callable[[Chunk], NDArray[Any]]) -> Any:
    return _declare(Derived(per, compute))


def _column(per: Per, column: str, dtype: DTypeLike) -> Any:
    return _derived(per, lambda chunk: np.array(chunk.values(column), dtype))


def _placements(chunk: Chunk) -> Floats:
    return np.column_stack([chunk.values(column) for column in ("centre_x", "centre_y", "area")])


def _labels(chunk: Chunk) -> NDArray[np.integer]:
    labels = [label or 0 for label in chunk.values("label")]
    return np.array(labels, np.int64 if any(labels) else np.int8)


def _parts(chunk: Chunk) -> NDArray[np.uint16]:
    return np.array([part or 0 for part in chunk.values("part")], np.uint16)


# These import their modules late, because most commands never need numba.
def _profiles(chunk: Chunk) -> SignedBytes:
    from shapeseek.shapes.descriptors.profiles import profiles_of

    return profiles_of(list(chunk["curves"]), chunk["angles"])


def _invariants(chunk: Chunk) -> Bytes:
    from shapeseek.shapes.descriptors.invariants import invariants_of

    return invariants_of(chunk.figures)


def _polar_descriptors(chunk: Chunk) -> Bytes:
    from shapeseek.shapes.descriptors.polar import polar_descriptors

    return polar_descriptors(chunk.contours)


@dataclass(frozen=True, eq=False, kw_only=True)
class DescriptorArrays:
    """The arrays of a segment that describe its outlines, pages and figures."""

    signatures: Bytes = _declare(Stored(Per.OUTLINE, "signature", "signature", (SAMPLES,), "u1", np.uint8))
    profiles: SignedBytes = _derived(Per.OUTLINE, _profiles)
    angles: NDArray[np.uint16] = _column(Per.OUTLINE, "angle", np.uint16)
    images: Indices = _derived(Per.OUTLINE, lambda chunk: chunk.images)
    outlines: NDArray[np.uint16] = _column(Per.OUTLINE, "number", np.uint16)
    outline_pages: NDArray[np.uint16] = _column(Per.OUTLINE, "page", np.uint16)
    holes: Flags = _column(Per.OUTLINE, "hole", np.bool_)
    placements: Floats = _derived(Per.OUTLINE, _placements)
    """The centre's x and y, and the area."""
    labels: NDArray[np.integer] = _derived(Per.OUTLINE, _labels)
    """0 stands for none. The type is int8 if there are none, and int64 otherwise."""
    parts: NDArray[np.uint16] = _derived(Per.OUTLINE, _parts)
    """On a sheet of several parts, the one that the outline belongs to, from 1. Otherwise 0."""

    page_eoacs: Bytes = _declare(Stored(Per.PAGE, "eoac", "eoacs", (PICTURE_EOAC_SIZE,), "u1", np.uint8))
    page_images: Indices = _derived(Per.PAGE, lambda chunk: chunk.images)
    page_numbers: NDArray[np.uint16] = _column(Per.PAGE, "number", np.uint16)

    figure_images: Indices = _derived(
        Per.FIGURE, lambda chunk: chunk.images[chunk.figures.rows[chunk.figures.starts[:-1]]]
    )
    polar_descriptors: Bytes = _derived(Per.FIGURE, _polar_descriptors)
    grids: Bytes = _derived(Per.FIGURE, lambda chunk: chunk.grids.packed)
    grid_embeddings: SignedBytes = _derived(Per.FIGURE, lambda chunk: chunk.grids.embeddings)
    grid_guides: SignedBytes = _derived(Per.FIGURE, lambda chunk: chunk.grids.guides)
    grid_frames: Floats = _derived(Per.FIGURE, lambda chunk: chunk.grids.frames)
    template_frames: Floats = _derived(Per.FIGURE, lambda chunk: chunk.templates.frames)
    template_samples: SignedBytes = _derived(Per.FIGURE, lambda chunk: chunk.templates.coarse_samples())
    figure_shares: Vectors = _derived(Per.FIGURE_OUTLINE, lambda chunk: chunk.figures.shares)


IN_SEGMENTS: dict[str, Stored | Derived] = {
    array.name: array.metadata["declaration"] for array in fields(DescriptorArrays)
}
DECLARED: dict[str, Stored | Derived] = IN_SEGMENTS | {
    # A segment keeps these in another order, as its `figure_blocks`.
    "invariants": Derived(Per.FIGURE_OUTLINE, _invariants),
    # Only the catalog keeps these.
    "eoacs": Stored(Per.OUTLINE, "eoac", "eoac", (OUTLINE_EOAC_SIZE,), "<f2", np.float32),
    "curves": StoredCurve(Per.OUTLINE, "curve", "curve", (CURVE_POINTS, 2), "<i2", np.int16),
}
STORED = {
    per: {name: one for name, one in DECLARED.items() if isinstance(one, Stored) and one.per is per}
    for per in (Per.OUTLINE, Per.PAGE)
}
