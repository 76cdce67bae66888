"""Segment arrays follow from the declarations, however the rows are cut into chunks or sorted by cell."""

from dataclasses import replace

import numpy as np
from hypothesis import given
from hypothesis.extra.numpy import arrays

from shapeseek.shapes.descriptors.description import CURVE_POINTS, Description
from shapeseek.shapes.descriptors.figures import group_figures
from shapeseek.shapes.descriptors.invariants import blocks_of, invariants_of
from shapeseek.store.descriptors import DECLARED
from shapeseek.store.index import loading
from shapeseek.store.tables.collections import find_collection
from tests.stocking import described, put


def test_figures_are_whole_and_in_the_order_of_ids_whatever_the_chunks(local_catalog, monkeypatch):
    random = np.random.default_rng(0)

    def image(pages):
        outlines = (
            replace(described(int(random.integers(9))).outlines[0], page=page, area=area, centre=(area, page))
            for page in range(pages)
            for area in np.sort(random.uniform(10, 99, random.integers(1, 5)))[::-1].tolist()
        )
        return Description(100, 100, tuple(outlines))

    put(local_catalog, {str(number): image(number % 4) for number in random.permutation(20)})
    monkeypatch.setattr(loading, "OUTLINES_AT_ONCE", 5)
    with local_catalog.reading() as connection:
        data, _ = loading.load_segment_data(connection, find_collection(connection, "default").key, 0, 20)

    columns = data.signatures, data.angles, data.holes, data.placements
    whole = group_figures(*columns, data.images, data.outline_pages, data.outlines)
    assert len(data.figure_images) == 30
    for ours, expected in zip(data.figures, whole, strict=True):
        np.testing.assert_array_equal(ours, expected, strict=True)
    np.testing.assert_array_equal(data.figure_images, data.images[whole.rows[whole.starts[:-1]]], strict=True)
    blocks = blocks_of(invariants_of(whole), whole.starts)
    np.testing.assert_allclose(data.figure_blocks, blocks.figure_blocks.astype(int), atol=1)
    np.testing.assert_array_equal(data.block_figures, blocks.block_figures, strict=True)
    assert all(array.flags.c_contiguous for array in data.arrays().values())


@given(arrays(np.int16, (CURVE_POINTS, 2)))
def test_any_curve_is_kept_exactly_beside_those_of_an_earlier_format(curve):
    column, smooth = DECLARED["curves"], described(1).outlines[0].curve
    noise = np.random.default_rng(0).integers(-(2**15), 2**15, curve.shape, np.int16)
    blobs = [*map(column.encode, (curve, smooth, noise)), curve.astype("<i2").tobytes()]
    np.testing.assert_array_equal(column.decode(blobs), np.array([curve, smooth, noise, curve]), strict=True)
    assert len(blobs[1]) < smooth.nbytes / 2
