"""The coarse quantiser of the prefilter's inverted file (IVF), trained and searched with FAISS."""

import io
import math
from dataclasses import dataclass, field
from typing import Self

import faiss
import numpy as np

from shapeseek.shapes.arrays import Bytes, Integers, SignedBytes, Vectors
from shapeseek.shapes.descriptors.orientation_grid import EMBEDDING_SCALE
from shapeseek.shapes.descriptors.wavelets import EMBEDDING_SIZE, wavelet_views
from shapeseek.shapes.units import SAMPLES

# Cells number this many times the root of the row count, which balances choosing them against reading them.
CELLS_PER_ROOT = 4
SAMPLES_PER_CELL = 20
TRAINING_ROUNDS = 6
# A signature starts on its best mirror axis, so a stored outline is tried only from that axis's two ends.
# All shifts would cost 16 times as much, and add under 0.005 of recall. A query does try them all.
STORED_SHIFT_STEP = SAMPLES // 2
# A loose cell counts as nearer by this share of its spread, since its members may be.
SPREAD_CREDIT = 0.2
# The similarities of this many outlines fit the processor's cache at once.
CHUNK = 32
SEED = 0


def sample_size(rows: int) -> int:
    """Return how many rows to train on, for a collection of this many."""
    return math.ceil(CELLS_PER_ROOT * math.sqrt(rows)) * SAMPLES_PER_CELL


@dataclass(frozen=True, eq=False)
class Quantiser:
    """Holds the (cells, dimensions) float32 k-means centroids of each of the prefilter's channels."""

    wavelet_centroids: Vectors
    """They have unit length. An outline belongs to the one that any of its views is most like."""
    wavelet_spreads: Vectors
    """Each is the mean angle between a centroid and its members."""
    eoac_centroids: Vectors
    page_centroids: Vectors
    """A channel has no centroids where the sample had too little for it."""
    grid_centroids: Vectors = field(default_factory=lambda: np.empty((0, 0), np.float32))
    """A quantiser of an earlier release has none, and its figures are scanned until it is trained again."""

    @classmethod
    def train(cls, signatures: Bytes, eoacs: Vectors, page_eoacs: Bytes, grids: SignedBytes) -> Self:
        """Learn the centroids from a sample of n outlines, m pages and f figures.

        The arrays are (n, SAMPLES) uint8, (n, OUTLINE_EOAC_SIZE) float32, (m, PICTURE_EOAC_SIZE) uint8
        and the f int8 embeddings of orientation grids.
        """
        outline_cells, page_cells = len(signatures) // SAMPLES_PER_CELL, len(page_eoacs) // SAMPLES_PER_CELL
        # Copies, such as a collection's many circles, would all claim centroids and leave them empty.
        signatures, eoacs = np.unique(signatures, axis=0), np.unique(eoacs, axis=0)
        page_eoacs, grid_cells = np.unique(page_eoacs, axis=0), len(grids) // SAMPLES_PER_CELL
        grids = np.unique(grids, axis=0)
        return cls(
            *_aligned_means(signatures, min(outline_cells, len(signatures))),
            _means(eoacs, min(outline_cells, len(eoacs))),
            _means(page_eoacs.astype(np.float32), min(page_cells, len(page_eoacs))),
            _means(_unit_length(grids), min(grid_cells, len(grids))),
        )

    def assign_outlines(self, signatures: Bytes, eoacs: Vectors) -> tuple[Integers, Integers]:
        """Return each of n outlines' cell in the wavelet channel and in the EOAC channel, as (n,) int64."""
        return _best_views(signatures, self.wavelet_centroids)[0], _nearest(eoacs, self.eoac_centroids)

    def assign_pages(self, eoacs: Bytes) -> Integers:
        """Return the (n,) int64 cells of (n, PICTURE_EOAC_SIZE) uint8 EOACs."""
        return _nearest(eoacs.astype(np.float32), self.page_centroids)

    def assign_figures(self, grids: SignedBytes) -> Integers:
        """Return the (n,) int64 cells of the n int8 embeddings of orientation grids."""
        return _nearest(_unit_length(grids), self.grid_centroids)

    def nearest_grid_cells(self, views: Vectors, factors: Vectors) -> Integers:
        """Order all grid cells by distance from the nearest of n embeddings, times its one of n factors."""
        faiss.omp_set_num_threads(1)
        return np.argsort(
            (faiss.pairwise_distances(views, self.grid_centroids) * factors[:, None]).min(axis=0)
        )

    def nearest_page_cells(self, views: Bytes) -> Integers:
        """Order all page cells by distance from the nearest of a query's (n, PICTURE_EOAC_SIZE) views."""
        faiss.omp_set_num_threads(1)
        return np.argsort(faiss.pairwise_distances(views.astype(np.float32), self.page_centroids).min(axis=0))

    def nearest_outline_cells(self, signature: Bytes, eoac: Vectors) -> tuple[Integers, Integers]:
        """Order all the wavelet channel's cells, and all the EOAC channel's, by distance from one outline."""
        views = wavelet_views(signature[None])[0]
        faiss.normalize_L2(views)
        angles = _angles(_similarities(views, self.wavelet_centroids).max(axis=0))
        distances = faiss.pairwise_distances(eoac[None], self.eoac_centroids)
        return np.argsort(angles - SPREAD_CREDIT * self.wavelet_spreads), np.argsort(distances[0])

    def to_bytes(self) -> bytes:
        """Serialise the arrays in NumPy's .npz format."""
        buffer = io.BytesIO()
        np.savez(buffer, **vars(self))
        return buffer.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        """Load what `to_bytes` wrote."""
        return cls(**np.load(io.BytesIO(data)))


def _means(sample: Vectors, count: int) -> Vectors:
    if not count:
        return sample[:0]
    means = faiss.Kmeans(sample.shape[1], count, niter=TRAINING_ROUNDS, seed=SEED, min_points_per_centroid=1)
    means.train(sample)
    return np.asarray(means.centroids)


def _unit_length(grids: SignedBytes) -> Vectors:
    return grids * np.float32(1 / EMBEDDING_SCALE)


def _nearest(vectors: Vectors, centroids: Vectors) -> Integers:
    return np.asarray(faiss.knn(vectors, centroids, 1)[1][:, 0])


def _similarities(views: Vectors, centroids: Vectors) -> Vectors:
    faiss.omp_set_num_threads(1)  # For this thread alone: whole queries run side by side instead.
    # Three times as quick as `faiss.knn`, which leaves so few vectors to a plain loop.
    return np.asarray(faiss.pairwise_distances(views, centroids, faiss.METRIC_INNER_PRODUCT))


def _angles(cosines: Vectors) -> Vectors:
    return np.arccos(np.clip(cosines, -1, 1))


def _best_views(signatures: Bytes, centroids: Vectors) -> tuple[Integers, Vectors]:
    """Return for each signature the centroid nearest to any of its stored views, and that view."""
    cells = np.empty(len(signatures), np.int64)
    aligned = np.empty((len(signatures), EMBEDDING_SIZE), np.float32)
    for start in range(0, len(signatures), CHUNK):
        chunk = slice(start, start + CHUNK)
        views = wavelet_views(signatures[chunk], STORED_SHIFT_STEP)
        similarities = _similarities(views.reshape(-1, EMBEDDING_SIZE), centroids).reshape(len(views), -1)
        best, cells[chunk] = np.divmod(similarities.argmax(axis=1), len(centroids))
        aligned[chunk] = views[np.arange(len(views)), best]
    return cells, aligned


def _aligned_means(signatures: Bytes, count: int) -> tuple[Vectors, Vectors]:
    """Run spherical k-means, aligning each outline with its centroid. Return the centroids and spreads."""
    if not count:
        return np.empty((0, EMBEDDING_SIZE), np.float32), np.empty(0, np.float32)
    seeds = np.random.default_rng(SEED).choice(len(signatures), count, replace=False)
    centroids = wavelet_views(signatures[seeds], SAMPLES)[:, 0].copy()
    faiss.normalize_L2(centroids)
    for _ in range(TRAINING_ROUNDS):
        cells, aligned = _best_views(signatures, centroids)
        faiss.normalize_L2(aligned)
        centroids[cells] = 0  # One that drew no outline stays where it is.
        np.add.at(centroids, cells, aligned)
        faiss.normalize_L2(centroids)
    angles = _angles((aligned * centroids[cells]).sum(axis=1))
    # One average member is added to each cell, since a few members give a poor estimate.
    spreads = (np.bincount(cells, angles, count) + angles.mean()) / (np.bincount(cells, minlength=count) + 1)
    return centroids, spreads.astype(np.float32)
