"""Groups of images that are copies of each other.

This is leader clustering (Hartigan, "Clustering Algorithms", 1975). Images are taken in the order of their
ids, and each joins the nearest group whose first image it is verified against, or starts one. Only first
images are indexed, so a thousand equal circles cost no more than a thousand different shapes, and no chain
of small changes can join unlike ones. The index is an HNSW graph (Malkov and Yashunin, 2020) of polar
descriptors. Photographs are grouped first, in the same way, by their pixels.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.search.photo_copies import photo_groups
from shapeseek.server.search.photographs import stored_photographs
from shapeseek.server.search.results import Member
from shapeseek.server.search.stored_figures import load_figures
from shapeseek.shapes.arrays import Vectors
from shapeseek.shapes.descriptors.figures import Figures
from shapeseek.shapes.descriptors.polar import AS_IT_IS, FULL_SCALE, POLAR_SIZE
from shapeseek.shapes.distances.alignment import COPY_SCORE, ROUNDING_ALLOWANCE, AlignmentLimits
from shapeseek.shapes.distances.figure_matching import SCORE, match_figures
from shapeseek.shapes.verification.verdicts import TracedFigure, verify
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

# An image is verified against at most this many first images, those with the nearest descriptors.
NEIGHBOURS = 6
# Under alignment limits, one shape starts a group in each pose, and all those have the same descriptors.
MAX_NEIGHBOURS = 256
# The descriptors of copies are nearer than this, so most images need no verification.
COPY_DISTANCE = 0.3
# Those that are farther apart than this also have this figure score, which is far cheaper to find.
NEAR_DISTANCE, COPY_FIGURE_SCORE = 0.18, 0.75
# Each first image has this many links in the graph.
GRAPH_LINKS = 12
FIGURES_KEPT = 4_096


class _Image(NamedTuple):
    id: str
    pages: list[int]
    figures: Figures
    figure: int
    """The place of its first figure among its segment's `figures`."""


def duplicate_groups(
    snapshot: Snapshot, catalog: Catalog, collection: str, min_score: float, limits: AlignmentLimits
) -> list[list[Member]]:
    """Return the groups of two or more, the largest first, with their members in the order of their ids."""
    import faiss  # It is slow to import, and a search of a small store does without it.

    @lru_cache(FIGURES_KEPT)
    def figure(image_id: str, page: int) -> TracedFigure | None:
        return load_figures(catalog, collection, {image_id: (page, None)}).get(image_id)

    faiss.omp_set_num_threads(1)
    neighbours = min(math.ceil(NEIGHBOURS / limits.allowed_fraction), MAX_NEIGHBOURS)
    graph = faiss.IndexHNSWFlat(POLAR_SIZE, GRAPH_LINKS)
    graph.hnsw.efSearch = max(graph.hnsw.efSearch, neighbours)
    copies_only = min_score >= COPY_SCORE
    farthest = COPY_DISTANCE**2 if copies_only else math.inf
    firsts: list[_Image] = []
    copies: defaultdict[str, list[Member]] = defaultdict(list)
    photographs = {*stored_photographs(snapshot, catalog)}
    copies |= {
        group[0].id: group[1:] for group in photo_groups(snapshot, catalog, photographs, min_score, limits)
    }
    grouped = {member.id for members in copies.values() for member in members}
    for image, descriptor in heapq.merge(*map(_images, snapshot.readers), key=lambda pair: pair[0].id):
        if image.id in grouped:
            continue
        distances, nearest = (found[0] for found in graph.search(descriptor, neighbours))
        tried = (nearest >= 0) & (distances < farthest) & (image.id not in copies)
        for first, distance in zip(nearest[tried].tolist(), distances[tried].tolist(), strict=True):
            if copies_only and distance > NEAR_DISTANCE**2 and not _figures_agree(firsts[first], image):
                continue
            member = _member(firsts[first], image, figure, limits, copies_only)
            if member and member.score >= min_score - ROUNDING_ALLOWANCE:
                copies[firsts[first].id].append(member)
                break
        else:
            firsts.append(image)
            graph.add(descriptor)
    groups = [[Member(first), *sorted(members)] for first, members in copies.items()]
    return sorted(groups, key=lambda group: (-len(group), group[0].id))


def _images(reader: SegmentReader) -> Iterator[tuple[_Image, Vectors]]:
    """Yield the live images that have outlines, by id, each with its first figure's descriptor."""
    data = reader.data
    bounds = np.searchsorted(data.figure_images, np.arange(len(reader.alive_images) + 1))
    pages = data.outline_pages[data.figure_rows[data.figure_starts[:-1]]]
    for image in np.flatnonzero(reader.alive_images & (np.diff(bounds) > 0)).tolist():
        checkpoint()
        first, end = bounds[image : image + 2]
        descriptor = data.polar_descriptors[first : first + 1, AS_IT_IS] * np.float32(FULL_SCALE / 255)
        own_pages = list(dict.fromkeys(pages[first:end].tolist()))  # A sheet's parts repeat its page.
        yield _Image(data.image_id(image), own_pages, data.figures, int(first)), descriptor


def _figures_agree(first: _Image, image: _Image) -> bool:
    theirs = np.array([image.figure])
    fits = match_figures(first.figures, first.figure, image.figures, theirs, True, math.pi)
    return bool(fits[0, SCORE] >= COPY_FIGURE_SCORE)


def _member(
    first: _Image,
    image: _Image,
    figure: Callable[[str, int], TracedFigure | None],
    limits: AlignmentLimits,
    copies_only: bool,
) -> Member | None:
    """Score an image by its least alike page. None if the pages do not pair off, or one has been removed."""
    if len(first.pages) != len(image.pages):
        return None
    matches = []
    for our_page, their_page in zip(first.pages, image.pages, strict=True):
        if not ((ours := figure(first.id, our_page)) and (theirs := figure(image.id, their_page))):
            return None
        matches.append(verify(ours, [theirs], limits, copies_only)[0].match)
    pose = matches[0].rotation, matches[0].mirrored, matches[0].scale
    return Member(image.id, min(match.score for match in matches), *pose)
