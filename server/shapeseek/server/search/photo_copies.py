"""Find copies of pictures: verify one against another, or group those of a collection."""

import math
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.images import preview
from shapeseek.server.search.describing import Describer, Shape
from shapeseek.server.search.photo_verification import Photo, Verification, verify_poses
from shapeseek.server.search.results import Member
from shapeseek.shapes.arrays import Bytes
from shapeseek.shapes.descriptors.eoac import crop_eoacs, picture_eoac
from shapeseek.shapes.distances.alignment import ROUNDING_ALLOWANCE, AlignmentLimits
from shapeseek.shapes.distances.edge_matching import EdgeMatcher
from shapeseek.shapes.units import PICTURE_EOAC_SHAPE, PICTURE_EOAC_SIZE
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.snapshot import Snapshot
from shapeseek.store.tables.collections import find_collection
from shapeseek.store.tables.images import find_image
from shapeseek.store.tables.previews import StoredPreview, previews_of

# An image is verified against this many first images of groups, those with the nearest EOACs.
NEIGHBOURS = 4
# Each first image has this many links in the graph.
GRAPH_LINKS = 12
# The previews of this many first images are kept decoded.
CACHED_PHOTOS = 256


class _Image(NamedTuple):
    id: str
    key: int
    eoacs: list[Bytes]
    """A (PICTURE_EOAC_SIZE,) array for each page, in order."""


def stored_photo(stored: StoredPreview | None) -> Photo | None:
    """Decode a stored preview. The result is None if there is none, or if it is damaged."""
    pixels = preview.decode(stored.data) if stored else None
    return Photo(pixels, (0, 0, stored.width, stored.height)) if stored and pixels is not None else None


def query_photo(describer: Describer, shape: Shape) -> Photo | None:
    """Return the preview of a query's first page or region, or None if the query is not a picture.

    `shape` is what the describer has loaded, with or without outlines.
    """
    query = describer.query
    if not shape.figure and query.id is not None and describer.catalog:
        with describer.catalog().reading() as connection:
            collection = find_collection(connection, describer.query_collection)
            key = find_image(connection, collection.key, query.id).key
            return stored_photo(previews_of(connection, [key]).get(key))
    if not (shape.figure and shape.figure.previews):
        return None
    page = next(iter(shape.figure.previews.values()))
    left, top, width, height = query.region or (0, 0, page.width, page.height)
    right, bottom = min(left + width, page.width), min(top + height, page.height)
    left, top = max(left, 0), max(top, 0)
    return Photo(page.opaque(), (left, top, right - left, bottom - top))


def query_eoacs(photo: Photo, whole: Bytes) -> Bytes:
    """Return a picture's own EOAC and then those of its other framings, as (n, *PICTURE_EOAC_SHAPE) uint8."""
    return np.concatenate([whole.reshape(1, *PICTURE_EOAC_SHAPE), crop_eoacs(photo.pixels)])


def verify_match(
    query: Photo, matcher: EdgeMatcher, stored: Photo, eoac: Bytes, limits: AlignmentLimits
) -> Verification | None:
    """Verify a query, whose views `matcher` holds, against a picture and its uint8 EOAC."""
    distance, poses = matcher.nearest_poses(eoac)
    found = verify_poses(query, stored, poses, limits)
    if found and distance == 0:
        # The picture is the same, and only the preview's own compression tells the two apart.
        return replace(found, score=1.0, query_covered=1.0, covered=1.0, difference_box=None)
    return found


def verify_photos(
    first: Photo, second: Photo, limits: AlignmentLimits = AlignmentLimits()
) -> Verification | None:
    """Lay the first picture on the second, as a search does. The result is None if they cannot be aligned."""
    matcher = EdgeMatcher(query_eoacs(first, picture_eoac(first.pixels)), limits)
    return verify_match(first, matcher, second, picture_eoac(second.pixels), limits)


def photo_groups(
    snapshot: Snapshot,
    catalog: Catalog,
    ids: Collection[str],
    min_score: float,
    limits: AlignmentLimits = AlignmentLimits(),
) -> list[list[Member]]:
    """Group the copies among some stored images, by the leader method of `duplicates`.

    The groups have two or more members in the order of their ids, and the largest group comes first. Only a
    first page can be verified, so any later pages must have equal EOACs.
    """
    import faiss  # It is slow to import, and a search of a small store does without it.

    def load(key: int) -> Photo | None:
        with catalog.reading() as connection:
            return stored_photo(previews_of(connection, [key]).get(key))

    faiss.omp_set_num_threads(1)
    graph, load_first = faiss.IndexHNSWFlat(PICTURE_EOAC_SIZE, GRAPH_LINKS), lru_cache(CACHED_PHOTOS)(load)
    firsts: list[_Image] = []
    copies: defaultdict[int, list[Member]] = defaultdict(list)
    for image in _images(snapshot, set(ids)):
        checkpoint()
        if not (photo := load(image.key)):
            continue
        matcher = EdgeMatcher(query_eoacs(photo, image.eoacs[0]), limits)
        distances, labels = graph.search(matcher.views.astype(np.float32), NEIGHBOURS)
        nearest = dict.fromkeys(labels.ravel()[distances.argsort(axis=None, kind="stable")].tolist())
        best, chosen = Member(image.id, -math.inf), 0
        for number in [number for number in nearest if number >= 0][:NEIGHBOURS]:
            first = firsts[number]
            if np.array_equal(image.eoacs[1:], first.eoacs[1:]) and (other := load_first(first.key)):
                found = verify_match(photo, matcher, other, first.eoacs[0], limits)
                if found and found.score > best.score:
                    # A member says how the first lies on it, which is the other way round.
                    rotation = found.rotation if found.mirrored else -found.rotation
                    best = Member(image.id, found.score, rotation, found.mirrored, 1 / found.scale)
                    chosen = number
        if best.score >= min_score - ROUNDING_ALLOWANCE:
            copies[chosen].append(best)
        else:
            firsts.append(image)
            graph.add(image.eoacs[0][None].astype(np.float32))
    groups = [[Member(firsts[first].id), *members] for first, members in copies.items()]
    return sorted(groups, key=lambda group: (-len(group), group[0].id))


def _images(snapshot: Snapshot, ids: set[str]) -> list[_Image]:
    """Return the live images that have pages and one of the ids, in the order of their ids."""
    found: dict[str, _Image] = {}
    for reader in snapshot.readers:
        data = reader.data
        for row in np.argsort(data.page_numbers, kind="stable").tolist():
            image = data.page_images.item(row)
            if reader.alive_images[image] and (image_id := data.image_id(image)) in ids:
                pages = found.setdefault(image_id, _Image(image_id, data.keys.item(image), [])).eoacs
                pages.append(data.page_eoacs[row])
    return [found[image_id] for image_id in sorted(found)]
