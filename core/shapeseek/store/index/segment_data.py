"""The flat arrays that a search reads: in memory for fresh rows, and mapped from a file for a segment."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property, lru_cache, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrays import Bytes, Floats, Indices, Integers, Vectors
from shapeseek.shapes.lengths import NAMES, Unit
from shapeseek.shapes.units import SUBSAMPLE_STRIDE
from shapeseek.store.descriptors import IN_SEGMENTS, DescriptorArrays, Per
from shapeseek.store.filters.substrings import SubstringIndex
from shapeseek.store.filters.terms import TermIndex
from shapeseek.store.index.feature_files import FeatureArrays

if TYPE_CHECKING:
    from shapeseek.shapes.descriptors.figures import Figures
    from shapeseek.shapes.descriptors.invariants import FigureBlocks
    from shapeseek.shapes.ivf.quantiser import Quantiser

# Indexes that filters have called for are kept for this many sets of names.
TERM_INDEXES_KEPT = 8

InvertedLists = tuple[Indices, Indices]
"""Cell c has rows[starts[c] : starts[c + 1]]. With no `rows`, the arrays are in that order."""


class RowKind(IntEnum):
    """The kinds of row that a search scans."""

    OUTLINE = 0
    PAGE = 1
    FIGURE = 2


def _no_rows() -> Indices:
    return np.empty(0, np.int32)


_IN_ORDER = _no_rows()
_IN_ORDER.flags.writeable = False


@dataclass(frozen=True, eq=False, kw_only=True)
class SegmentData(DescriptorArrays, FeatureArrays):
    """The read-only arrays of a range of images: their ids, metadata, descriptors and inverted lists."""

    # One entry for each image, in the order of the ids, so that its number breaks ties as its id would.
    keys: Integers
    text_starts: Integers
    """Where each image's id, and then its metadata, start in `text`; and last, the end."""
    text: Bytes
    row_counts: NDArray[np.uint16]
    """(3, images): each image's number of rows of each RowKind."""
    unit_names: Bytes
    """The place of each image's unit in `lengths.NAMES`."""
    unit_sizes: Floats

    # The metadata's TermIndex. Only a segment's file has one, so that no search waits for it to be built.
    term_text: Bytes = field(default_factory=lambda: np.empty(0, np.uint8))
    term_starts: Integers = field(default_factory=lambda: np.empty(0, np.int64))
    term_images: Indices = field(default_factory=_no_rows)
    term_image_starts: Integers = field(default_factory=lambda: np.empty(0, np.int64))

    # Figure f has the outlines figure_rows[figure_starts[f] : figure_starts[f + 1]].
    figure_starts: Indices
    figure_rows: Indices

    # The figures' FigureBlocks.
    figure_blocks: Bytes
    block_starts: Indices
    block_figures: Indices

    # Each channel's inverted lists. Empty without a quantiser.
    wavelet_starts: Indices = field(default_factory=_no_rows)
    eoac_starts: Indices = field(default_factory=_no_rows)
    eoac_rows: Indices = field(default_factory=_no_rows)
    page_starts: Indices = field(default_factory=_no_rows)
    grid_starts: Indices = field(default_factory=_no_rows)
    grid_rows: Indices = field(default_factory=_no_rows)
    subsamples: Bytes = field(default_factory=lambda: np.empty((0, 0), np.uint8))
    """Part of each signature, kept apart so that a search of the cells reads a quarter of the memory."""

    def __post_init__(self) -> None:
        for array in self.arrays().values():
            array.flags.writeable = False

    def arrays(self) -> dict[str, NDArray[Any]]:
        """Return every array by its name."""
        return {column.name: getattr(self, column.name) for column in fields(self)}

    def image_id(self, image: int) -> str:
        """Return the id of the image that has a number."""
        return self._text(2 * image)

    def metadata(self, image: int) -> dict[str, Any]:
        """Return the metadata of the image that has a number."""
        text = self._text(2 * image + 1)
        return {} if text == "{}" else dict(json.loads(text))

    def unit(self, image: int) -> Unit:
        """Return the unit of the image that has a number."""
        return Unit(NAMES[self.unit_names.item(image)], self.unit_sizes.item(image))

    def owners(self, kind: RowKind) -> Indices:
        """Return the number of each row's image, as (rows,) int32."""
        return (self.images, self.page_images, self.figure_images)[kind]

    def channels(self, kind: RowKind) -> list[InvertedLists]:
        """Return each prefilter channel's inverted lists, or none if the rows are in no cells."""
        outline_lists = [(self.wavelet_starts, _IN_ORDER), (self.eoac_starts, self.eoac_rows)]
        lists = (outline_lists, [(self.page_starts, _IN_ORDER)], [(self.grid_starts, self.grid_rows)])[kind]
        return lists if len(lists[0][0]) else []

    @cached_property
    def key_range(self) -> tuple[int, int]:
        """The minimum and maximum of the images' keys."""
        return int(self.keys.min()), int(self.keys.max())

    @cached_property
    def outline_ranks(self) -> Indices:
        """Each outline's place in the order of ids and then of outline numbers, as (outlines,) int32."""
        counts = self.row_counts[RowKind.OUTLINE].astype(np.int32)
        ranks: Indices = (counts.cumsum(dtype=np.int32) - counts)[self.images] + self.outlines
        ranks.flags.writeable = False
        return ranks

    @cached_property
    def figures(self) -> "Figures":
        """The outlines, grouped into one figure for each page."""
        from shapeseek.shapes.descriptors.figures import Figures

        columns = self.signatures, self.angles, self.holes, self.placements
        return Figures(*columns, self.figure_starts, self.figure_rows, self.figure_shares)

    @cached_property
    def blocks(self) -> "FigureBlocks":
        """The invariants of the figures' outlines."""
        from shapeseek.shapes.descriptors.invariants import FigureBlocks

        return FigureBlocks(self.figure_blocks, self.block_starts, self.block_figures)

    def terms(self, names: frozenset[bytes]) -> list[TermIndex]:
        """Return inverted indexes that together hold every value of the names with these prefixes."""
        if not len(self.term_starts):
            return [self._terms_on_demand(names)]
        stored = TermIndex(self.term_text, self.term_starts, self.term_images, self.term_image_starts)
        long = frozenset(name for name in names if len(stored.left_out(name)))
        return [stored, self._terms_on_demand(long)] if long else [stored]

    @cached_property
    def _terms_on_demand(self) -> Callable[[frozenset[bytes]], TermIndex]:
        # A bound method would make a cycle, and keep the segment's file mapped after its last use.
        return lru_cache(TERM_INDEXES_KEPT)(partial(_term_index, self.text, self.text_starts))

    def with_terms(self) -> Self:
        """Return a copy with the inverted index of its metadata."""
        return replace(self, **_term_index(self.text, self.text_starts, None)._asdict())

    @cached_property
    def id_index(self) -> SubstringIndex:
        """The trigram index of the ids. It is built on first use, since most stores never need it."""
        return SubstringIndex(map(self.image_id, range(len(self.keys))))

    def _text(self, number: int) -> str:
        return str(self.text.data[self.text_starts.item(number) : self.text_starts.item(number + 1)], "utf-8")

    def indexed(self, quantiser: "Quantiser", eoacs: Vectors) -> Self:
        """Return a copy with inverted lists, and with each cell's rows side by side for a quick scan.

        `eoacs` is (outlines, OUTLINE_EOAC_SIZE) float32, in the present order of the outlines.
        """
        changes: dict[str, Any] = {}
        if len(quantiser.wavelet_centroids):
            wavelet_cells, eoac_cells = quantiser.assign_outlines(self.signatures, eoacs)
            order = np.argsort(wavelet_cells, kind="stable")
            changes |= self._reordered(Per.OUTLINE, order)
            changes["figure_rows"] = np.argsort(order).astype(np.int32)[self.figure_rows]
            changes["subsamples"] = np.ascontiguousarray(changes["signatures"][:, ::SUBSAMPLE_STRIDE])
            changes["wavelet_starts"] = _starts(wavelet_cells, len(quantiser.wavelet_centroids))
            changes["eoac_starts"] = _starts(eoac_cells, len(quantiser.eoac_centroids))
            changes["eoac_rows"] = np.argsort(eoac_cells[order], kind="stable").astype(np.int32)
        if len(quantiser.page_centroids):
            page_cells = quantiser.assign_pages(self.page_eoacs)
            order = np.argsort(page_cells, kind="stable")
            changes |= self._reordered(Per.PAGE, order)
            changes["page_starts"] = _starts(page_cells, len(quantiser.page_centroids))
        if len(quantiser.grid_centroids):
            grid_cells = quantiser.assign_figures(self.grid_embeddings)
            changes["grid_starts"] = _starts(grid_cells, len(quantiser.grid_centroids))
            changes["grid_rows"] = np.argsort(grid_cells, kind="stable").astype(np.int32)
        return replace(self, **changes)

    def _reordered(self, per: Per, order: Integers) -> dict[str, NDArray[Any]]:
        return {name: getattr(self, name)[order] for name, one in IN_SEGMENTS.items() if one.per is per}


def _term_index(text: Bytes, starts: Integers, names: frozenset[bytes] | None) -> TermIndex:
    def metadata() -> Iterator[str]:
        for start, end in zip(starts[1::2].tolist(), starts[2::2].tolist(), strict=True):
            checkpoint()
            yield str(text.data[start:end], "utf-8")

    return TermIndex.of(enumerate(metadata()), names)


def _starts(cells: Integers, count: int) -> Indices:
    return np.append(0, np.bincount(cells, minlength=count).cumsum()).astype(np.int32)
