"""Cells of similar outlines and pictures, learnt and searched by FAISS, for the prefilter's channels."""

import io
import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Self

import faiss
import numpy as np

from shapeseek.shapes.arrays import Bytes, Integers, Vectors
from shapeseek.shapes.cores import usable_cores
from shapeseek.shapes.wavelets import EMBEDDING_SIZE, wavelet_views

# Times the root of the number of rows, which balances choosing cells against reading them.
CELLS_PER_ROOT = 4
SAMPLES_PER_CELL = 20
TRAINING_ROUNDS = 6
# Outlines whose views are in memory at once.
CHUNK = 256
SEED = 0


def sample_size(rows: int) -> int:
    return math.ceil(CELLS_PER_ROOT * math.sqrt(rows)) * SAMPLES_PER_CELL


@dataclass(frozen=True, eq=False)
class Quantiser:
    wavelet_centroids: Vectors
    """Of unit length. An outline belongs to the one that any of its views is most like."""
    eoac_centroids: Vectors
    page_centroids: Vectors
    """A channel has no centroids where the sample had too little for it."""

    @classmethod
    def train(
        cls, signatures: Bytes, eoacs: Vectors, page_eoacs: Bytes, checkpoint: Callable[[], None]
    ) -> Self:
        """Learn from a sample. `checkpoint` may raise to stop the work."""
        outline_cells, page_cells = len(signatures) // SAMPLES_PER_CELL, len(page_eoacs) // SAMPLES_PER_CELL
        # Copies, such as a collection's many circles, would all claim centroids and leave them empty.
        signatures, eoacs = np.unique(signatures, axis=0), np.unique(eoacs, axis=0)
        page_eoacs = np.unique(page_eoacs, axis=0)
        return cls(
            _aligned_means(signatures, min(outline_cells, len(signatures)), checkpoint),
            _means(eoacs, min(outline_cells, len(eoacs))),
            _means(page_eoacs.astype(np.float32), min(page_cells, len(page_eoacs))),
        )

    def assign_outlines(
        self, signatures: Bytes, eoacs: Vectors, checkpoint: Callable[[], None]
    ) -> tuple[Integers, Integers]:
        """Each outline's cell in the wavelet channel and in the EOAC channel."""
        return _best_views(signatures, self.wavelet_centroids, checkpoint)[0], _nearest(
            eoacs, self.eoac_centroids
        )

    def assign_pages(self, eoacs: Bytes) -> Integers:
        return _nearest(eoacs.astype(np.float32), self.page_centroids)

    def nearest_page_cells(self, views: Bytes) -> Integers:
        faiss.omp_set_num_threads(1)
        return np.argsort(faiss.pairwise_distances(views.astype(np.float32), self.page_centroids).min(axis=0))

    def nearest_outline_cells(self, signature: Bytes, eoac: Vectors) -> tuple[Integers, Integers]:
        """Each channel's cells, the most promising first."""
        likeness = _likeness(wavelet_views(signature[None])[0], self.wavelet_centroids)
        distances = faiss.pairwise_distances(eoac[None], self.eoac_centroids)
        return np.argsort(-likeness.max(axis=0)), np.argsort(distances[0])

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**np.load(io.BytesIO(data)))


def _means(sample: Vectors, count: int) -> Vectors:
    if not count:
        return sample[:0]
    means = faiss.Kmeans(sample.shape[1], count, niter=TRAINING_ROUNDS, seed=SEED, min_points_per_centroid=1)
    means.train(sample)
    return np.asarray(means.centroids)


def _nearest(vectors: Vectors, centroids: Vectors) -> Integers:
    return np.asarray(faiss.knn(vectors, centroids, 1)[1][:, 0])


def _likeness(views: Vectors, centroids: Vectors) -> Vectors:
    faiss.omp_set_num_threads(1)  # For this thread alone: whole queries or chunks run side by side instead.
    # Three times as quick as `faiss.knn`, which leaves so few vectors to a plain loop.
    return np.asarray(faiss.pairwise_distances(views, centroids, faiss.METRIC_INNER_PRODUCT))


def _best_views(
    signatures: Bytes, centroids: Vectors, checkpoint: Callable[[], None]
) -> tuple[Integers, Vectors]:
    """For each signature the centroid it is most like at any shift or mirrored, and that view of it."""
    cells = np.empty(len(signatures), np.int64)
    aligned = np.empty((len(signatures), centroids.shape[1]), np.float32)

    def place_chunk(start: int) -> None:
        checkpoint()
        for row, views in enumerate(wavelet_views(signatures[start : start + CHUNK]), start):
            view, cells[row] = divmod(_likeness(views, centroids).argmax(), len(centroids))
            aligned[row] = views[view]

    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(place_chunk, range(0, len(signatures), CHUNK)))
    return cells, aligned


def _aligned_means(signatures: Bytes, count: int, checkpoint: Callable[[], None]) -> Vectors:
    """Spherical k-means in which each outline is first turned to fit its centroid."""
    if not count:
        return np.empty((0, EMBEDDING_SIZE), np.float32)
    seeds = np.random.default_rng(SEED).choice(len(signatures), count, replace=False)
    centroids = wavelet_views(signatures[seeds])[:, 0].copy()
    faiss.normalize_L2(centroids)
    for _ in range(TRAINING_ROUNDS):
        cells, aligned = _best_views(signatures, centroids, checkpoint)
        faiss.normalize_L2(aligned)
        centroids[cells] = 0  # One that drew no outline stays where it is.
        np.add.at(centroids, cells, aligned)
        faiss.normalize_L2(centroids)
    return centroids
