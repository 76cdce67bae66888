"""What search reads of a run of images, as flat arrays: in memory for fresh rows, mapped for a segment."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import Connection, select

from shapeseek.shapes.arrays import Bytes, Flags, Floats, Indices, Integers, Vectors
from shapeseek.shapes.units import SAMPLES
from shapeseek.store.images import EOAC_TYPE, IDS_AT_ONCE
from shapeseek.store.schema import images, outlines

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser


def _no_rows() -> Indices:
    return np.empty(0, np.int32)


@dataclass(frozen=True, eq=False)
class Batch:
    # One entry for each image, in the order of the ids, so that its number breaks ties as its id would.
    keys: Integers
    text_starts: Integers
    """Where each image's id, and then its metadata, start in `text`; and last, the end."""
    text: Bytes

    # One row for each outline.
    signatures: Bytes
    angles: NDArray[np.uint16]
    images: Indices
    outlines: NDArray[np.uint16]
    holes: Flags
    placements: Floats
    """The centre's x and y, and the area."""

    # Each channel's inverted lists: cell c has rows[starts[c]:starts[c + 1]]. Empty without a quantiser.
    wavelet_starts: Indices = field(default_factory=_no_rows)
    wavelet_rows: Indices = field(default_factory=_no_rows)
    eoac_starts: Indices = field(default_factory=_no_rows)
    eoac_rows: Indices = field(default_factory=_no_rows)

    def __post_init__(self) -> None:
        for array in self.arrays():
            array.flags.writeable = False

    def arrays(self) -> list[NDArray[Any]]:
        return [getattr(self, column.name) for column in fields(self)]

    def inverted_lists(self) -> tuple[tuple[Indices, Indices], ...]:
        return (self.wavelet_starts, self.wavelet_rows), (self.eoac_starts, self.eoac_rows)

    def image_id(self, image: int) -> str:
        return self._text(2 * image)

    def metadata(self, image: int) -> dict[str, Any]:
        text = self._text(2 * image + 1)
        return {} if text == "{}" else dict(json.loads(text))

    def _text(self, number: int) -> str:
        return str(self.text.data[self.text_starts.item(number) : self.text_starts.item(number + 1)], "utf-8")

    def indexed(self, quantiser: "Quantiser", eoacs: Vectors, checkpoint: Callable[[], None]) -> Self:
        """With inverted lists, and with each wavelet cell's rows side by side, where a scan is quickest."""
        wavelet_cells, eoac_cells = quantiser.assign(self.signatures, eoacs, checkpoint)
        order = np.argsort(wavelet_cells, kind="stable")
        by_row = ("signatures", "angles", "images", "outlines", "holes", "placements")
        return replace(
            self,
            **{name: getattr(self, name)[order] for name in by_row},
            wavelet_starts=_starts(wavelet_cells, len(quantiser.wavelet_centroids)),
            wavelet_rows=np.arange(len(order), dtype=np.int32),
            eoac_starts=_starts(eoac_cells, len(quantiser.eoac_centroids)),
            eoac_rows=np.argsort(eoac_cells[order], kind="stable").astype(np.int32),
        )


def _starts(cells: Integers, count: int) -> Indices:
    return np.append(0, np.bincount(cells, minlength=count).cumsum()).astype(np.int32)


def _stack_signatures(blobs: Sequence[bytes]) -> Bytes:
    return np.frombuffer(b"".join(blobs), np.uint8).reshape(len(blobs), SAMPLES)


def _stack_eoacs(blobs: Sequence[bytes]) -> Vectors:
    return np.frombuffer(b"".join(blobs), EOAC_TYPE).reshape(len(blobs), -1).astype(np.float32)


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
    columns = outlines.c[
        "image", "number", "hole", "angle", "signature", "eoac", "centre_x", "centre_y", "area"
    ]
    rows = connection.execute(select(*columns).select_from(outlines.join(images)).where(chosen)).all()
    owners, outline_numbers, holes, angles, signatures, eoacs, *placements = zip(*rows, strict=True)
    batch = Batch(
        keys=np.array(list(numbers), np.int64),
        text_starts=np.cumsum([0, *map(len, texts)], dtype=np.int64),
        text=np.frombuffer(b"".join(texts), np.uint8),
        signatures=_stack_signatures(signatures),
        angles=np.array(angles, np.uint16),
        images=np.array([numbers[key] for key in owners], np.int32),
        outlines=np.array(outline_numbers, np.uint16),
        holes=np.array(holes, np.bool_),
        placements=np.column_stack(placements),
    )
    return batch, _stack_eoacs(eoacs)


def sample_outlines(connection: Connection, collection: int, count: int) -> tuple[Bytes, Vectors]:
    """The signatures and EOACs of randomly chosen images, until there are about `count` outlines."""
    sizes = select(*images.c["key", "outline_count"]).where(images.c.collection == collection)
    shuffled = np.random.default_rng(0).permutation([tuple(row) for row in connection.execute(sizes)])
    keys = np.sort(shuffled[: np.searchsorted(shuffled[:, 1].cumsum(), count) + 1, 0]).tolist()
    rows = [
        row
        for start in range(0, len(keys), IDS_AT_ONCE)
        for row in connection.execute(
            select(*outlines.c["signature", "eoac"]).where(
                outlines.c.image.in_(keys[start : start + IDS_AT_ONCE])
            )
        )
    ]
    return _stack_signatures([row.signature for row in rows]), _stack_eoacs([row.eoac for row in rows])
