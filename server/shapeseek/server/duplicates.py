"""Groups of images whose whole figures are near copies.

Images are taken in the order of their ids. Each joins the group whose first it matches best, or starts one.
Only firsts are indexed, so a thousand equal circles cost no more than a thousand different shapes, and no
chain of small changes can join unlike ones.
"""

import heapq
import math
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import faiss
import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.shapes.arrangement import BULK_SCORE, SCORE, match_figures
from shapeseek.shapes.arrays import Vectors
from shapeseek.shapes.digests import DIGEST_SIZE
from shapeseek.shapes.figures import Figures
from shapeseek.shapes.matching import ROUNDING_ALLOWANCE, Turns
from shapeseek.store.parts import Part
from shapeseek.store.snapshot import Snapshot

# Most pictures keep this score when they are turned or resized, and few different logos reach it.
DUPLICATE_SCORE = 0.9
# The firsts with the nearest mean digests that an image is matched with.
NEIGHBOURS = 6
# Under a limit on turns, one shape leads a group in each pose, and their digests are all the same.
MOST_NEIGHBOURS = 256
# A first's links in the graph that finds its neighbours.
GRAPH_LINKS = 12


class Member(NamedTuple):
    id: str
    score: float
    """Against the group's first, whose own is 1."""


class _Image(NamedTuple):
    id: str
    figures: Figures
    pages: range
    """Its numbers among `figures`."""


def duplicate_groups(
    snapshot: Snapshot, min_score: float = DUPLICATE_SCORE, turns: Turns = Turns()
) -> list[list[Member]]:
    """The groups of two or more, the largest first. A group's members are in the order of their ids."""
    faiss.omp_set_num_threads(1)
    neighbours = min(math.ceil(NEIGHBOURS / turns.share), MOST_NEIGHBOURS)
    graph = faiss.IndexHNSWFlat(DIGEST_SIZE, GRAPH_LINKS)
    graph.hnsw.efSearch = max(graph.hnsw.efSearch, neighbours)
    firsts: list[_Image] = []
    copies: defaultdict[int, list[Member]] = defaultdict(list)
    for image, digest in heapq.merge(*map(_images, snapshot.parts), key=lambda pair: pair[0].id):
        nearest = [first for first in graph.search(digest, neighbours)[1][0].tolist() if first >= 0]
        scores = [(_score(image, firsts[first], turns), first) for first in nearest]
        score, first = max(scores, default=(-1.0, 0))
        if score >= min_score - ROUNDING_ALLOWANCE:
            copies[first].append(Member(image.id, score))
        else:
            firsts.append(image)
            graph.add(digest)
    groups = [[Member(firsts[first].id, 1.0), *members] for first, members in copies.items()]
    return sorted(groups, key=lambda group: (-len(group), group[0].id))


def _images(part: Part) -> Iterator[tuple[_Image, Vectors]]:
    """The live images that have outlines, by id, each with the mean digest of its first figure."""
    figures = part.batch.figures
    bounds = np.searchsorted(part.batch.figure_images, np.arange(len(part.alive_images) + 1))
    for image in np.flatnonzero(part.alive_images & (np.diff(bounds) > 0)):
        checkpoint()
        pages = range(bounds.item(image), bounds.item(image + 1))
        outlines = slice(*figures.starts[pages[0] : pages[0] + 2])
        digest = part.batch.figure_digests[:, outlines] @ figures.shares[outlines]
        yield _Image(part.batch.image_id(int(image)), figures, pages), digest[None]


def _score(image: _Image, first: _Image, turns: Turns) -> float:
    """That of the least alike pages. A search forgives another frame; by its bulk, a copy does not."""
    if len(image.pages) != len(first.pages):
        return -1.0
    least = 1.0
    for ours, theirs in zip(image.pages, first.pages, strict=True):
        checkpoint()
        result = match_figures(
            image.figures, ours, first.figures, np.array([theirs]), turns.mirror, math.radians(turns.reach)
        )
        least = min(least, result.item(0, SCORE), result.item(0, BULK_SCORE))
    return least
