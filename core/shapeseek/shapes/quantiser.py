"""Cells of similar outlines, learnt and searched by FAISS, for each of the prefilter's two channels."""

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
from shapeseek.shapes.wavelets import wavelet_views

# Times the root of the number of outlines, which balances choosing cells against reading them.
CELLS_PER_ROOT = 4
SAMPLES_PER_CELL = 20
TRAINING_ROUNDS = 6
# Outlines whose views are in memory at once.
CHUNK = 256
SEED = 0


def cell_count(outlines: int) -> int:
    return math.ceil(CELLS_PER_ROOT * math.sqrt(outlines))


@dataclass(frozen=True, eq=False)
class Quantiser:
    wavelet_centroids: Vectors
    """Of unit length. An outline belongs to the one that any of its views is most like."""
    eoac_centroids: Vectors

    @classmethod
    def train(cls, signatures: Bytes, eoacs: Vectors, cells: int, checkpoint: Callable[[], None]) -> Self:
        """Learn at most `cells` cells a channel from a sample. `checkpoint` may raise to stop the work."""
        # Copies, such as a collection's many circles, would all claim centroids and leave them empty.
        signatures, eoacs = np.unique(signatures, axis=0), np.unique(eoacs, axis=0)
        eoac_means = faiss.Kmeans(
            eoacs.shape[1],
            min(cells, len(eoacs)),
            niter=TRAINING_ROUNDS,
            seed=SEED,
            min_points_per_centroid=1,
        )
        eoac_means.train(eoacs)
        return cls(
            _aligned_means(signatures, min(cells, len(signatures)), checkpoint),
            np.asarray(eoac_means.centroids),
        )

    def assign(
        self, signatures: Bytes, eoacs: Vectors, checkpoint: Callable[[], None]
    ) -> tuple[Integers, Integers]:
        """Each outline's cell in each channel."""
        wavelet_cells, _ = _best_views(signatures, self.wavelet_centroids, checkpoint)
        return wavelet_cells, faiss.knn(eoacs, self.eoac_centroids, 1)[1][:, 0]

    def nearest_cells(self, signature: Bytes, eoac: Vectors) -> tuple[Integers, Integers]:
        """Each channel's cells, the most promising first."""
        likeness = _likeness(wavelet_views(signature[None])[0], self.wavelet_centroids)
        distances = faiss.pairwise_distances(eoac[None], self.eoac_centroids)
        return np.argsort(-likeness.max(axis=0)), np.argsort(distances[0])

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, wavelet_centroids=self.wavelet_centroids, eoac_centroids=self.eoac_centroids)
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        return cls(**np.load(io.BytesIO(data)))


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
