"""Read a segment's data, or a sample for training, from the catalog."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, Select, Table, bindparam, select

from shapeseek.shapes.arrays import Bytes, SignedBytes, Vectors
from shapeseek.shapes.lengths import NAMES
from shapeseek.store.descriptors import IN_SEGMENTS, STORED, Chunk, Per
from shapeseek.store.index.feature_files import feature_arrays, scene_arrays
from shapeseek.store.index.segment_data import SegmentData
from shapeseek.store.tables.collections import Collection
from shapeseek.store.tables.images import PLAIN_ROWS, UPLOADS_AT_ONCE, AnyRow, rows_among, unit_in, verified
from shapeseek.store.tables.schema import images, outlines, pages, scenes

# Outlines are read in chunks, since their curves are five times the size of what is kept of them.
OUTLINES_AT_ONCE = 2_048
# A sample is drawn from at most this many times its size, so that its memory does not grow with a collection.
POOL_SAMPLES = 16

_IN_RANGE = (
    (images.c.collection == bindparam("within"))
    & (images.c.key > bindparam("after"))
    & (images.c.key <= bindparam("last"))
)
_IMAGES = select(images).where(_IN_RANGE)


def _rows_in_range(table: Table) -> Select[Any]:
    # PostgreSQL does not carry a range across a join, and might read the table from its start.
    again = (table.c.image > bindparam("after")) & (table.c.image <= bindparam("last"))
    return select(table).join(images).where(_IN_RANGE, again).order_by(images.c.key, table.c.number)


_OUTLINES = _rows_in_range(outlines).execution_options(yield_per=OUTLINES_AT_ONCE)
_PAGES = _rows_in_range(pages)
_SCENES = _rows_in_range(scenes).execution_options(yield_per=UPLOADS_AT_ONCE)


def _chunks(rows: Iterable[AnyRow], numbers: dict[int, int]) -> Iterator[Chunk]:
    """Cut rows into at least one chunk, and only between images, so that no figure is split."""
    held: list[AnyRow] = []
    for _, of_one_image in groupby(map(verified, rows), itemgetter(0)):
        if len(held) >= OUTLINES_AT_ONCE:
            yield Chunk(held, numbers)
            held = []
        held += of_one_image
    yield Chunk(held, numbers)


def _outline_arrays(chunks: Iterable[Chunk]) -> dict[str, NDArray[Any]]:
    """Join the chunks' arrays for outlines and figures, with the outlines' EOACs among them."""
    from shapeseek.shapes.descriptors.invariants import blocks_of  # Most commands never need numba.

    kinds = {name: one.per for name, one in IN_SEGMENTS.items() if one.per is not Per.PAGE}
    kinds |= {"eoacs": Per.OUTLINE, "invariants": Per.FIGURE_OUTLINE}
    pieces, first_row = defaultdict(list), 0
    features, featured, first_figure = [], [], 0
    for chunk in chunks:
        for name in kinds:
            pieces[name].append(chunk[name])
        pieces["figure_rows"].append(chunk.figures.rows + first_row)
        pieces["figure_sizes"].append(np.diff(chunk.figures.starts))
        first_row += len(chunk.images)
        of_chunk, figures = chunk.templates.features()
        features.append(of_chunk)
        featured.append(figures + first_figure)
        first_figure += len(chunk.figures.starts) - 1
    kinds |= {"figure_rows": Per.FIGURE_OUTLINE, "figure_sizes": Per.FIGURE}
    axes = {name: -1 if per is Per.FIGURE_OUTLINE else 0 for name, per in kinds.items()}
    arrays = {name: np.concatenate(pieces.pop(name), axis) for name, axis in axes.items()}
    # Chunks come in the order of keys, but figures go in that of their images' numbers.
    owners = {
        Per.FIGURE: arrays["figure_images"],
        Per.FIGURE_OUTLINE: arrays["images"][arrays["figure_rows"]],
    }
    places = np.argsort(np.argsort(owners[Per.FIGURE], kind="stable")).astype(np.int32)
    arrays |= feature_arrays("figure", features, places[np.concatenate(featured)])
    for per, owner in owners.items():
        order = np.argsort(owner, kind="stable")
        arrays |= {name: arrays[name].take(order, axes[name]) for name in kinds if kinds[name] is per}
    arrays["figure_starts"] = np.append(0, arrays.pop("figure_sizes").cumsum()).astype(np.int32)
    arrays |= blocks_of(arrays.pop("invariants"), arrays["figure_starts"])._asdict()
    return arrays


def load_segment_data(
    connection: Connection, collection: int, after_key: int, last_key: int
) -> tuple[SegmentData, Vectors] | None:
    """Read the images with after_key < key <= last_key, or return None if there are none.

    The second result is their outlines' EOACs, as (outlines, OUTLINE_EOAC_SIZE) float32.
    """
    bounds = {"within": collection, "after": after_key, "last": last_key}
    rows = map(verified, connection.execute(_IMAGES, bounds))
    records = sorted((row.id, row.metadata, row.key, unit_in(row)) for row in rows)
    if not records:
        return None
    numbers = {key: number for number, (_, _, key, _) in enumerate(records)}
    texts = [text.encode() for record in records for text in record[:2]]
    arrays = _outline_arrays(_chunks(connection.execute(_OUTLINES, bounds), numbers))
    eoacs = arrays.pop("eoacs")
    all_pages = Chunk(list(map(verified, connection.execute(_PAGES, bounds))), numbers)
    arrays |= {name: all_pages[name] for name, one in IN_SEGMENTS.items() if one.per is Per.PAGE}
    owners = "images", "page_images", "figure_images"
    counts = [np.bincount(arrays[name], minlength=len(numbers)) for name in owners]
    arrays |= scene_arrays(map(verified, connection.execute(_SCENES, bounds)), numbers)
    data = SegmentData(
        keys=np.array(list(numbers), np.int64),
        text_starts=np.cumsum([0, *map(len, texts)], dtype=np.int64),
        text=np.frombuffer(b"".join(texts), np.uint8),
        row_counts=np.array(counts, np.uint16),
        unit_names=np.array([NAMES.index(unit.name) for *_, unit in records], np.uint8),
        unit_sizes=np.array([unit.size for *_, unit in records], np.float64),
        **arrays,
    )
    return data, eoacs


def sample_rows(
    connection: Connection, collection: Collection, count: int
) -> tuple[Bytes, Vectors, Bytes, SignedBytes]:
    """Return the descriptors of randomly chosen images, about `count` rows in all.

    They are (n, SAMPLES) uint8 signatures, (n, OUTLINE_EOAC_SIZE) float32 outline EOACs,
    (m, PICTURE_EOAC_SIZE) uint8 page EOACs and the int8 embeddings of the figures' orientation grids.
    """
    stride = collection.row_count // (POOL_SAMPLES * count) + 1
    pool = (images.c.collection == collection.key) & (images.c.key % stride == 0)
    sizes = select(images.c.key, PLAIN_ROWS).where(pool).order_by(images.c.key)
    found = np.array([tuple(row) for row in connection.execute(sizes)], np.int64).reshape(-1, 2)
    shuffled = np.random.default_rng(0).permutation(found)
    keys = np.sort(shuffled[: np.searchsorted(shuffled[:, 1].cumsum(), count) + 1, 0]).tolist()

    def sampled(table: Table, per: Per, name: str) -> NDArray[Any]:
        stored = STORED[per][name]
        chosen = select(table.c[stored.column]).order_by(*table.primary_key)
        return stored.decode([row[0] for row in rows_among(connection, chosen, table.c.image, keys)])

    rows = rows_among(connection, select(outlines).order_by(*outlines.primary_key), outlines.c.image, keys)
    chunks = _chunks(rows, {key: number for number, key in enumerate(keys)})
    return (
        sampled(outlines, Per.OUTLINE, "signatures"),
        sampled(outlines, Per.OUTLINE, "eoacs"),
        sampled(pages, Per.PAGE, "page_eoacs"),
        np.concatenate([chunk["grid_embeddings"] for chunk in chunks]),
    )
