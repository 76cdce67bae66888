"""Read the figures that verification needs from the catalog, since segments keep no curves."""

from collections.abc import Mapping

from shapeseek.shapes.descriptors.figures import MAX_FIGURE_OUTLINES
from shapeseek.shapes.verification.verdicts import TracedFigure
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables import images
from shapeseek.store.tables.collections import checked_name, find_collection


def load_figures(
    catalog: Catalog, collection: str, wanted: Mapping[str, images.Selection]
) -> dict[str, TracedFigure]:
    """Return, by id, one page of each image, or only one cell or one part on it.

    An image that has been removed since the snapshot is left out, and one that was replaced is read as it is.
    """
    with catalog.reading() as connection:
        key = find_collection(connection, checked_name(collection)).key
        found = images.figure_outlines(connection, key, wanted, MAX_FIGURE_OUTLINES)
    return {image_id: TracedFigure(*figure) for image_id, figure in found.items()}
