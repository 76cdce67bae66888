"""A batch, less its deleted images."""

from dataclasses import dataclass, field, replace
from enum import Enum, auto
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from shapeseek.shapes.arrays import Flags, Indices, Integers
from shapeseek.store.batch import Batch, InvertedLists
from shapeseek.store.filters import Filter, matching

if TYPE_CHECKING:
    from shapeseek.shapes.quantiser import Quantiser


# Applications repeat a few filters, and each that is kept takes up to five bytes a row.
FILTERS_KEPT = 4


class RowKind(Enum):
    OUTLINE = auto()
    PAGE = auto()


@dataclass(frozen=True, eq=False)
class LiveRows:
    """A batch's rows of one kind."""

    alive: Flags
    channels: list[InvertedLists]
    """Empty where the rows are in no cells."""

    @cached_property
    def size(self) -> int:
        return int(np.count_nonzero(self.alive))

    @cached_property
    def rows(self) -> Indices:
        return np.flatnonzero(self.alive).astype(np.int32)

    @cached_property
    def cell_sizes(self) -> list[Integers]:
        """For each channel, the live rows in each cell."""
        return [np.diff(np.append(0, self.alive[rows].cumsum())[starts]) for starts, rows in self.channels]


@dataclass(frozen=True, eq=False)
class Part:
    batch: Batch
    alive_images: Flags
    quantiser: "Quantiser | None" = None
    _filtered: dict[Filter, "Part"] = field(default_factory=dict, init=False)

    @classmethod
    def whole(cls, batch: Batch, quantiser: "Quantiser | None" = None) -> Self:
        return cls(batch, np.ones(len(batch.keys), np.bool_), quantiser)

    def without(self, deleted_keys: Integers) -> Self:
        if len(deleted_keys) and (gone := np.isin(self.batch.keys, deleted_keys)).any():
            return replace(self, alive_images=self.alive_images & ~gone)
        return self

    def filtered(self, condition: Filter) -> "Part":
        """As if the images that fail the condition were deleted."""
        part = self._filtered.pop(condition, None) or replace(
            self, alive_images=self.alive_images & matching(condition, self.batch.terms, len(self.batch.keys))
        )
        self._filtered[condition] = part
        for stale in list(self._filtered)[:-FILTERS_KEPT]:
            self._filtered.pop(stale, None)
        return part

    @cached_property
    def live(self) -> dict[RowKind, LiveRows]:
        batch = self.batch
        outline_lists = [(batch.wavelet_starts, batch.wavelet_rows), (batch.eoac_starts, batch.eoac_rows)]
        page_lists = [(batch.page_starts, batch.page_rows)]
        return {
            kind: LiveRows(self.alive_images[owners], lists if len(lists[0][0]) else [])
            for kind, owners, lists in (
                (RowKind.OUTLINE, batch.images, outline_lists),
                (RowKind.PAGE, batch.page_images, page_lists),
            )
        }

    @cached_property
    def outline_ranks(self) -> Indices:
        """Each outline's place in the order of ids and then of outline numbers."""
        counts = np.bincount(self.batch.images)
        ranks: Indices = ((counts.cumsum() - counts)[self.batch.images] + self.batch.outlines).astype(
            np.int32
        )
        ranks.flags.writeable = False
        return ranks
