"""A batch's figures and their digests, worked out when first needed and kept as long as the batch."""

from dataclasses import dataclass
from weakref import WeakKeyDictionary

import numpy as np

from shapeseek.shapes.arrays import Bytes, Indices, Integers
from shapeseek.shapes.digests import digests_of
from shapeseek.shapes.figures import Figures, group_figures
from shapeseek.store.batch import Batch
from shapeseek.store.parts import Part


@dataclass(frozen=True)
class FigureIndex:
    figures: Figures
    digests: Bytes
    images: Indices
    """Each figure's, in rising order."""

    def live(self, part: Part) -> Integers:
        return np.flatnonzero(part.alive_images.take(self.images))

    def figure_at(self, batch: Batch, row: int) -> int:
        """The figure of an outline's image and page."""
        figure, figures = int(self.images.searchsorted(batch.images[row])), self.figures
        while batch.outline_pages[figures.rows[figures.starts[figure]]] != batch.outline_pages[row]:
            figure += 1
        return figure


_indexes: WeakKeyDictionary[Batch, FigureIndex] = WeakKeyDictionary()


def figure_index(batch: Batch) -> FigureIndex:
    if (index := _indexes.get(batch)) is None:
        figures = group_figures(
            batch.signatures,
            batch.angles,
            batch.holes,
            batch.placements,
            batch.images,
            batch.outline_pages,
            batch.outlines,
        )
        images = batch.images[figures.rows[figures.starts[:-1]]]
        index = _indexes[batch] = FigureIndex(figures, digests_of(figures), images)
    return index
