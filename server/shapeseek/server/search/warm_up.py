"""Run each mode with each of its rankings once, so that no caller waits for a kernel to load or compile."""

import cv2
import numpy as np
from sqlalchemy import create_engine

from shapeseek.errors.limits import MIN_EFFORT
from shapeseek.images.figure import warm_up
from shapeseek.server.search import pipeline
from shapeseek.server.search.containment.placing import Pair, fitter_of
from shapeseek.server.search.containment.reading import UNPLACED
from shapeseek.server.search.describing import Describer
from shapeseek.server.search.modes import scene
from shapeseek.server.search.photo_copies import query_photo, verify_photos
from shapeseek.server.search.polar import PolarReading
from shapeseek.server.search.query import Options, Query
from shapeseek.server.search.results import Hit
from shapeseek.server.search.table import MODES, VERIFIED, load
from shapeseek.shapes.descriptors.description import Description
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.shapes.ivf.quantiser import Quantiser
from shapeseek.shapes.verification.verdicts import TracedFigure, verify
from shapeseek.store.index.loading import load_segment_data
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot
from shapeseek.store.migrations import create_newest
from shapeseek.store.tables.collections import ensure_collection
from shapeseek.store.tables.image_changes import NewImage, put_images

# At the minimum effort, this many images are enough for every prefilter to be used.
COPIES = 64


def warm_up_searches() -> None:
    """Search a small collection in memory, since the store's own may be empty now and large later."""
    sample = warm_up()
    snapshot = _snapshot_of_copies(sample)
    _warm_up_containment(Describer(Query(sample.preview)), snapshot)
    # A picture of an open line is a query that every mode can read.
    arc = cv2.ellipse(np.zeros((64, 64), np.uint8), (32, 32), (24, 16), 0, 0, 200, (255,), 2)
    describer = Describer(Query(cv2.imencode(".png", arc)[1].tobytes()))
    for name, mode in ((name, mode) for name, mode in MODES.items() if name != "scene"):
        for ranking in {*mode.rankings, "median"} - {VERIFIED}:
            pipeline.search(load(mode)(describer, Options(1, name, ranking, effort=MIN_EFFORT)), snapshot)
    figure = describer.shape().traced_figure()
    figure.sketch.thickened()
    pipeline.search([PolarReading(list(figure.outlines.values()), Options(1))], snapshot)
    verify(figure, [figure, TracedFigure(dict(enumerate(sample.outlines)), 1)], AlignmentLimits())
    if photo := query_photo(describer, describer.shape()):
        verify_photos(photo, photo)


def _warm_up_containment(describer: Describer, snapshot: Snapshot) -> None:
    """Its verification reads the catalog, so the query is fitted to itself instead."""
    for reading in scene.describe(describer, Options(1)):
        poses = pipeline.search_shard(reading, snapshot).hits[0].descriptor[0]
        hit, fitter = Hit("", UNPLACED, {}, 0), fitter_of(describer.shape().traced_figure())
        pair = Pair(hit, fitter, describer.scenes()[0], 0, reading.is_query_inside)
        pair.try_pose(poses.maps[0], poses.anchors[0], AlignmentLimits())


def _snapshot_of_copies(sample: Description) -> Snapshot:
    engine = create_engine("sqlite://")
    with engine.connect() as connection:
        create_newest(connection)
        collection = ensure_collection(connection, "warm-up")
        put_images(connection, collection, [NewImage(str(number), sample, b"") for number in range(COPIES)])
        found = load_segment_data(connection, collection, 0, COPIES)
    engine.dispose()
    assert found
    data, eoacs = found
    quantiser = Quantiser.train(data.signatures, eoacs, data.page_eoacs, data.grid_embeddings)
    return Snapshot(fresh=(SegmentReader.whole(data.indexed(quantiser, eoacs), quantiser),))
