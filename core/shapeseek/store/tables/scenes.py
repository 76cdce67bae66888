"""Write and read the scenes of stored images: the pages and photographs that shapes are sought in."""

from collections import defaultdict
from collections.abc import Iterable
from operator import attrgetter
from typing import Any

from sqlalchemy import Connection, select

from shapeseek.shapes.descriptors.description import StoredScene
from shapeseek.store.tables.bulk import Among
from shapeseek.store.tables.images import verified
from shapeseek.store.tables.schema import scenes

_BOX = ("box_x", "box_y", "box_width", "box_height")
_VALUES = ("picture", "features", "edge_length", "content_area", "is_photograph")
_OF_IMAGES = select(scenes).where(Among(scenes.c.image, "keys")).order_by(*scenes.primary_key)


def scene_row(key: int, page: int, scene: StoredScene) -> dict[str, Any]:
    """Return the row for one page of an image."""
    box = dict(zip(_BOX, scene.box, strict=True))
    return {"image": key, "number": page, **box, **{name: getattr(scene, name) for name in _VALUES}}


def scenes_of(connection: Connection, keys: Iterable[int]) -> dict[int, dict[int, StoredScene]]:
    """Return some images' scenes, by key and then by page. An image that is gone has none."""
    found: dict[int, dict[int, StoredScene]] = defaultdict(dict)
    for row in map(verified, connection.execute(_OF_IMAGES, {"keys": list(keys)})):
        values = {name: getattr(row, name) for name in _VALUES}
        found[row.image][row.number] = StoredScene(box=attrgetter(*_BOX)(row), **values)
    return found
