"""Read a segment's data without its deleted images."""

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from shapeseek.shapes.arrays import Flags, Indices, Integers
from shapeseek.store.filters.conditions import Filter, matching, names_in
from shapeseek.store.index.segment_data import RowKind, SegmentData

if TYPE_CHECKING:
    from shapeseek.shapes.ivf.quantiser import Quantiser

# Applications repeat a few filters. Each that is kept takes a byte an image, and its rows if it was scanned.
FILTERS_KEPT = 4


@dataclass(frozen=True, eq=False)
class SegmentReader:
    """A segment's data, with a mask of live images.

    Each deletion or filter makes one, so that must be cheap.
    """

    data: SegmentData
    alive_images: Flags
    quantiser: "Quantiser | None" = None
    _filtered: dict[Filter, "SegmentReader"] = field(default_factory=dict, init=False)
    _rows: dict[RowKind, Indices] = field(default_factory=dict, init=False)

    @classmethod
    def whole(cls, data: SegmentData, quantiser: "Quantiser | None" = None) -> Self:
        """Make a reader in which every image is live."""
        return cls(data, np.ones(len(data.keys), np.bool_), quantiser)

    def without(self, deleted_keys: Integers) -> Self:
        """Return a reader without the images that have some keys, given as (n,) int64."""
        first, last = self.data.key_range
        ours = deleted_keys[(first <= deleted_keys) & (deleted_keys <= last)]
        if not len(ours):
            return self
        return replace(self, alive_images=self.alive_images & ~np.isin(self.data.keys, ours))

    def filtered(self, condition: Filter) -> "SegmentReader":
        """Return a reader in which the images that fail a condition count as deleted."""
        if not (reader := self._filtered.pop(condition, None)):
            passing = matching(condition, self.data.terms(names_in(condition)), len(self.data.keys))
            reader = replace(self, alive_images=self.alive_images & passing)
        self._filtered[condition] = reader
        for stale in list(self._filtered)[:-FILTERS_KEPT]:
            self._filtered.pop(stale, None)
        return reader

    @cached_property
    def with_scenes(self) -> "SegmentReader":
        """A reader in which the images that have no scene count as deleted."""
        has_scene = np.bincount(self.data.scene_images, minlength=len(self.alive_images)) > 0
        return replace(self, alive_images=self.alive_images & has_scene)

    def with_id_part(self, part: str) -> Self:
        """Return a reader in which the images whose ids do not contain some text count as deleted."""
        return replace(self, alive_images=self.alive_images & self.data.id_index.containing(part))

    def ids_after(self, after_id: str, limit: int) -> Iterator[str]:
        """Yield in order up to `limit` ids of live images that follow an id."""
        start = bisect_right(range(len(self.data.keys)), after_id, key=self.data.image_id)
        return map(self.data.image_id, (start + np.flatnonzero(self.alive_images[start:])[:limit]).tolist())

    @cached_property
    def sizes(self) -> list[int]:
        """The number of live rows of each RowKind."""
        return list((self.data.row_counts * self.alive_images).sum(axis=1, dtype=np.uint32).tolist())

    def rows(self, kind: RowKind) -> Indices:
        """Return the live rows of a kind in ascending order, as (n,) int32."""
        if kind not in self._rows:
            alive = self.alive_images.take(self.data.owners(kind))
            self._rows[kind] = np.flatnonzero(alive).astype(np.int32)
        return self._rows[kind]
