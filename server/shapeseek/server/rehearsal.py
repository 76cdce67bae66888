"""Run each kind of search once, so that no caller waits for a kernel to load or compile."""

from sqlalchemy import create_engine

from shapeseek.errors.limits import LEAST_EFFORT
from shapeseek.server import pipeline
from shapeseek.server.figure_search import search_figure
from shapeseek.server.modes import EdgesMode, ObjectMode, Options
from shapeseek.server.part_search import search_part
from shapeseek.shapes.description import CURVE_POINTS, Description
from shapeseek.shapes.matching import Ranking
from shapeseek.shapes.quantiser import Quantiser
from shapeseek.store.batch_reading import read_batch
from shapeseek.store.collections import ensure_collection
from shapeseek.store.image_changes import NewImage, put_images
from shapeseek.store.migrations import create_newest
from shapeseek.store.parts import Part
from shapeseek.store.snapshot import Snapshot

# At the least effort, enough for every prefilter to be used.
COPIES = 64


def rehearse(sample: Description) -> None:
    """On a collection of its own, since the store's may be empty now and large later."""
    snapshot, outline = _copies_of(sample), sample.outlines[0]
    for ranking in Ranking:
        options = Options(k=1, ranking=ranking, effort=LEAST_EFFORT)
        pipeline.search(snapshot, ObjectMode(outline, options), options)
    options = Options(k=1, effort=LEAST_EFFORT)
    pipeline.search(snapshot, EdgesMode(sample.eoacs[0], options), options)
    search_figure(snapshot, sample.outlines, options)
    search_part(snapshot, outline.points()[: CURVE_POINTS // 2], options)


def _copies_of(sample: Description) -> Snapshot:
    engine = create_engine("sqlite://")
    with engine.connect() as connection:
        create_newest(connection)
        collection = ensure_collection(connection, "rehearsal")
        put_images(connection, collection, [NewImage(str(number), sample, b"") for number in range(COPIES)])
        found = read_batch(connection, collection, 0, COPIES)
    engine.dispose()
    assert found
    batch, eoacs = found
    quantiser = Quantiser.train(batch.signatures, eoacs, batch.page_eoacs)
    return Snapshot(fresh=(Part.whole(batch.indexed(quantiser, eoacs), quantiser),))
