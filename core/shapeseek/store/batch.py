"""What search reads of a run of images, as flat arrays: in memory for fresh rows, mapped for a segment."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray
from sqlalchemy import ColumnElement, Connection, Table, select

from shapeseek.shapes.arrays import Bytes, Flags, Floats, Indices, Integers, SignedBytes, Vectors
from shapeseek.shapes.units import OUTLINE_EOAC_SIZE, PICTURE_EOAC_SIZE, SAMPLES
from shapeseek.store.images import CURVE_TYPE, EOAC_TYPE, IDS_AT_ONCE
from shapeseek.store.schema import images, outlines, pages
from shapeseek.store.terms import TermIndex

if TYPE_CHECKING:
    from shapeseek.shapes.figures import Figures
    from shapeseek.shapes.quantiser import Quantiser

InvertedLists = tuple[Indices, Indices]
"""Cell c has rows[starts[c] : starts[c + 1]]."""

_BY_OUTLINE = (
    "signatures",
    "angles",
    "images",
    "outlines",
    "holes",
    "placements",
    "outline_pages",
    "labels",
    "profiles",
)
_BY_PAGE = ("page_eoacs", "page_images", "page_numbers")


class RowKind(IntEnum):
    OUTLINE = 0
    PAGE = 1


def _no_rows() -> Indices:
    return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Batch:
    # One entry for each image, in the order of the ids, so that its number breaks ties as its id would.
    keys: Integers
    text_starts: Integers
    """Where each image's id, and then its metadata, start in `text`; and last, the end."""
    text: Bytes
    row_counts: NDArray[np.uint16]
    """A line for each RowKind."""

    # The metadata's TermIndex.
    term_text: Bytes
    term_starts: Integers
    term_images: Indices
    term_image_starts: Integers

    # One row for each outline.
    signatures: Bytes
    angles: NDArray[np.uint16]
    images: Indices
    outlines: NDArray[np.uint16]
    holes: Flags
    placements: Floats
    """The centre's x and y, and the area."""
    outline_pages: NDArray[np.uint16]
    labels: NDArray[np.integer]
    """0 for none. Of the smallest type that holds them."""
    profiles: SignedBytes

    # One row for each page of a picture.
    page_eoacs: Bytes
    page_images: Indices
    page_numbers: NDArray[np.uint16]

    # Each channel's inverted lists. Empty without a quantiser.
    wavelet_starts: Indices = field(default_factory=_no_rows)
    wavelet_rows: Indices = field(default_factory=_no_rows)
    eoac_starts: Indices = field(default_factory=_no_rows)
    eoac_rows: Indices = field(default_factory=_no_rows)
    page_starts: Indices = field(default_factory=_no_rows)
    page_rows: Indices = field(default_factory=_no_rows)

    # The outlines as `Figures`, with each figure's image and each of its rows' digests.
    figure_starts: Indices = field(default_factory=_no_rows)
    figure_rows: Indices = field(default_factory=_no_rows)
    figure_shares: Vectors = field(default_factory=lambda: np.empty(0, np.float32))
    figure_images: Indices = field(default_factory=_no_rows)
    figure_digests: Bytes = field(default_factory=lambda: np.empty(0, np.uint8))

    def __post_init__(self) -> None:
        for array in self.arrays():
            array.flags.writeable = False

    def arrays(self) -> list[NDArray[Any]]:
        return [getattr(self, column.name) for column in fields(self)]

    def image_id(self, image: int) -> str:
        return self._text(2 * image)

    def metadata(self, image: int) -> dict[str, Any]:
        text = self._text(2 * image + 1)
        return {} if text == "{}" else dict(json.loads(text))

    def owners(self, kind: RowKind) -> Indices:
        """Each row's image."""
        return self.images if kind is RowKind.OUTLINE else self.page_images

    def channels(self, kind: RowKind) -> list[InvertedLists]:
        """Empty where the rows are in no cells."""
        outline_lists = [(self.wavelet_starts, self.wavelet_rows), (self.eoac_starts, self.eoac_rows)]
        lists = outline_lists if kind is RowKind.OUTLINE else [(self.page_starts, self.page_rows)]
        return lists if len(lists[0][0]) else []

    @cached_property
    def key_range(self) -> tuple[int, int]:
        return int(self.keys.min()), int(self.keys.max())

    @cached_property
    def outline_ranks(self) -> Indices:
        """Each outline's place in the order of ids and then of outline numbers."""
        counts = self.row_counts[RowKind.OUTLINE].astype(np.int32)
        ranks: Indices = (counts.cumsum(dtype=np.int32) - counts)[self.images] + self.outlines
        ranks.flags.writeable = False
        return ranks

    @cached_property
    def figures(self) -> "Figures":
        from shapeseek.shapes.figures import Figures

        columns = self.signatures, self.angles, self.holes, self.placements
        return Figures(*columns, self.figure_starts, self.figure_rows, self.figure_shares)

    def with_figures(self) -> Self:
        from shapeseek.shapes.digests import digests_of
        from shapeseek.shapes.figures import group_figures

        columns = self.signatures, self.angles, self.holes, self.placements
        figures = group_figures(*columns, self.images, self.outline_pages, self.outlines)
        return replace(
            self,
            figure_starts=figures.starts,
            figure_rows=figures.rows,
            figure_shares=figures.shares,
            figure_images=self.images[figures.rows[figures.starts[:-1]]],
            figure_digests=digests_of(figures),
        )

    @property
    def terms(self) -> TermIndex:
        return TermIndex(self.term_text, self.term_starts, self.term_images, self.term_image_starts)

    def _text(self, number: int) -> str:
        return str(self.text.data[self.text_starts.item(number) : self.text_starts.item(number + 1)], "utf-8")

    def indexed(self, quantiser: "Quantiser", eoacs: Vectors) -> Self:
        """With inverted lists, and with a cell's rows side by side, where a scan is quickest."""
        changes: dict[str, Any] = {}
        if len(quantiser.wavelet_centroids):
            wavelet_cells, eoac_cells = quantiser.assign_outlines(self.signatures, eoacs)
            order = np.argsort(wavelet_cells, kind="stable")
            changes |= {name: getattr(self, name)[order] for name in _BY_OUTLINE}
            changes["figure_rows"] = np.argsort(order).astype(np.int32)[self.figure_rows]
            changes |= _lists("wavelet", wavelet_cells[order], len(quantiser.wavelet_centroids))
            changes |= _lists("eoac", eoac_cells[order], len(quantiser.eoac_centroids))
        if len(quantiser.page_centroids):
            page_cells = quantiser.assign_pages(self.page_eoacs)
            order = np.argsort(page_cells, kind="stable")
            changes |= {name: getattr(self, name)[order] for name in _BY_PAGE}
            changes |= _lists("page", page_cells[order], len(quantiser.page_centroids))
        return replace(self, **changes)


def _lists(channel: str, cells: Integers, count: int) -> dict[str, Indices]:
    return {
        f"{channel}_starts": np.append(0, np.bincount(cells, minlength=count).cumsum()).astype(np.int32),
        f"{channel}_rows": np.argsort(cells, kind="stable").astype(np.int32),
    }


def _stacked(blobs: Sequence[bytes], width: int, kind: DTypeLike = np.uint8) -> NDArray[Any]:
    return np.frombuffer(b"".join(blobs), kind).reshape(len(blobs), width)


def _profiles(curves: Sequence[bytes], angles: Sequence[int]) -> SignedBytes:
    from shapeseek.shapes.profiles import profiles_of  # It loads numba, which most commands never need.

    return profiles_of([np.frombuffer(curve, CURVE_TYPE) for curve in curves], np.array(angles, np.uint16))


def _columns(
    connection: Connection, table: Table, chosen: ColumnElement[bool], *names: str
) -> list[Sequence[Any]]:
    rows = connection.execute(select(*table.c[names]).select_from(table.join(images)).where(chosen)).all()
    return list(zip(*rows, strict=True)) or [()] * len(names)


def read_batch(
    connection: Connection, collection: int, after_key: int, last_key: int
) -> tuple[Batch, Vectors] | None:
    """The images with after_key < key <= last_key and their outlines' EOACs; None if there are none."""
    chosen = (images.c.collection == collection) & (images.c.key > after_key) & (images.c.key <= last_key)
    records = sorted(map(tuple, connection.execute(select(*images.c["id", "metadata", "key"]).where(chosen))))
    if not records:
        return None
    numbers = {key: number for number, (_, _, key) in enumerate(records)}
    texts = [text.encode() for record in records for text in record[:2]]
    names = (
        "image",
        "number",
        "hole",
        "angle",
        "signature",
        "curve",
        "eoac",
        "page",
        "label",
        "centre_x",
        "centre_y",
        "area",
    )
    owners, outline_numbers, holes, angles, signatures, curves, eoacs, outline_pages, labels, *placements = (
        _columns(connection, outlines, chosen, *names)
    )
    page_owners, page_numbers, page_eoacs = _columns(connection, pages, chosen, "image", "number", "eoac")
    outline_images, page_images = (
        np.array([numbers[key] for key in keys], np.int32) for keys in (owners, page_owners)
    )
    batch = Batch(
        row_counts=np.array(
            [np.bincount(of, minlength=len(numbers)) for of in (outline_images, page_images)], np.uint16
        ),
        keys=np.array(list(numbers), np.int64),
        text_starts=np.cumsum([0, *map(len, texts)], dtype=np.int64),
        text=np.frombuffer(b"".join(texts), np.uint8),
        **TermIndex.of([metadata for _, metadata, _ in records])._asdict(),
        signatures=_stacked(signatures, SAMPLES),
        angles=np.array(angles, np.uint16),
        images=outline_images,
        outlines=np.array(outline_numbers, np.uint16),
        holes=np.array(holes, np.bool_),
        placements=np.column_stack(placements),
        outline_pages=np.array(outline_pages, np.uint16),
        labels=np.array([label or 0 for label in labels], np.int64 if any(labels) else np.int8),
        profiles=_profiles(curves, angles),
        page_eoacs=_stacked(page_eoacs, PICTURE_EOAC_SIZE),
        page_images=page_images,
        page_numbers=np.array(page_numbers, np.uint16),
    )
    return batch.with_figures(), _stacked(eoacs, OUTLINE_EOAC_SIZE, EOAC_TYPE).astype(np.float32)


def sample_rows(connection: Connection, collection: int, count: int) -> tuple[Bytes, Vectors, Bytes]:
    """The signatures, outline EOACs and page EOACs of randomly chosen images, about `count` rows in all."""
    sizes = select(*images.c["key", "row_count"]).where(images.c.collection == collection)
    found = np.array([tuple(row) for row in connection.execute(sizes)], np.int64).reshape(-1, 2)
    shuffled = np.random.default_rng(0).permutation(found)
    keys = np.sort(shuffled[: np.searchsorted(shuffled[:, 1].cumsum(), count) + 1, 0]).tolist()
    signatures: list[bytes] = []
    eoacs: list[bytes] = []
    page_eoacs: list[bytes] = []
    for start in range(0, len(keys), IDS_AT_ONCE):
        chosen = images.c.key.in_(keys[start : start + IDS_AT_ONCE])
        more_signatures, more_eoacs = _columns(connection, outlines, chosen, "signature", "eoac")
        signatures += more_signatures
        eoacs += more_eoacs
        page_eoacs += _columns(connection, pages, chosen, "eoac")[0]
    return (
        _stacked(signatures, SAMPLES),
        _stacked(eoacs, OUTLINE_EOAC_SIZE, EOAC_TYPE).astype(np.float32),
        _stacked(page_eoacs, PICTURE_EOAC_SIZE),
    )
