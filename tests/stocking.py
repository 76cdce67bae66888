"""Fill and search a store in this process, with no workers."""

from functools import cache

from shapeseek.images.figure import figure_of_polygon
from shapeseek.server import pipeline
from shapeseek.server.modes import ObjectMode, Options
from shapeseek.store import images
from shapeseek.store.collections import ensure_collection
from tests.drawing import blob


@cache
def described(seed):
    return figure_of_polygon(blob(seed, 64)).describe()


def put(catalog, descriptions):
    with catalog.writing() as connection:
        new = [images.NewImage(image_id, description, b"") for image_id, description in descriptions.items()]
        images.put_images(connection, ensure_collection(connection, "default"), new)


def remove(catalog, ids):
    with catalog.writing() as connection:
        images.remove_images(connection, ensure_collection(connection, "default"), list(ids))


def search(snapshots, seed, **options):
    chosen = Options(**options)
    return pipeline.search(
        snapshots.current("default"), ObjectMode(described(seed).outlines[0], chosen), chosen
    )


def ids(found):
    return [hit.id for hit in found.hits]
