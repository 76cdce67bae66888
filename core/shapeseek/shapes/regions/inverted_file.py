"""An inverted file (IVF) of local features. FAISS trains and searches its cells.

Each segment has cells of its own, since the features of marks and of photographs differ so much.
"""

import math
from typing import NamedTuple

import numpy as np

from shapeseek.shapes.arrays import Bytes, Indices, Integers, Vectors
from shapeseek.shapes.kernels.feature_simd import squared_distance
from shapeseek.shapes.kernels.jit import kernel
from shapeseek.shapes.units import FEATURE_SIZE

# Fewer features than this make one cell. More make this many cells times the root of their number.
MIN_INDEXED, CELLS_PER_ROOT = 2_000, 1.5
SAMPLES_PER_CELL, TRAINING_ROUNDS = 24, 5
# These many are converted to floats at once.
ASSIGNED_AT_ONCE = 16_384
NO_DISTANCE = np.iinfo(np.int32).max


class Cells(NamedTuple):
    """The live features of an inverted file. Cell c has rows[starts[c] : starts[c + 1]]."""

    centroids: Vectors
    starts: Indices
    rows: Indices


def cluster(magnitudes: Bytes) -> tuple[Vectors, Integers]:
    """Return (cells, FEATURE_SIZE) centroids for some features' magnitudes, and each feature's cell."""
    if len(magnitudes) < MIN_INDEXED:
        return np.zeros((1, FEATURE_SIZE), np.float32), np.zeros(len(magnitudes), np.int64)
    import faiss  # Small stores need no FAISS.

    faiss.omp_set_num_threads(1)
    count = round(CELLS_PER_ROOT * math.sqrt(len(magnitudes)))
    means = faiss.Kmeans(FEATURE_SIZE, count, niter=TRAINING_ROUNDS, seed=0, min_points_per_centroid=1)
    means.train(magnitudes[:: max(len(magnitudes) // (SAMPLES_PER_CELL * count), 1)].astype(np.float32))
    chunks = np.split(magnitudes, range(ASSIGNED_AT_ONCE, len(magnitudes), ASSIGNED_AT_ONCE))
    cells = [faiss.knn(chunk.astype(np.float32), means.centroids, 1)[1][:, 0] for chunk in chunks]
    return np.asarray(means.centroids), np.concatenate(cells)


def nearest(queries: Bytes, magnitudes: Bytes, cells: Cells, k: int, share: float) -> tuple[Indices, Indices]:
    """Return for each of n queries the k nearest features in a share of the cells, and their distances.

    Both results are (n, k) and unsorted. A place that is not filled has NO_DISTANCE.
    """
    count = len(cells.centroids)
    probes = math.ceil(count * share)
    if probes < count:
        import faiss

        faiss.omp_set_num_threads(1)
        distances = faiss.pairwise_distances(queries.astype(np.float32), cells.centroids)
        chosen = _least(distances, probes)
    else:
        chosen = np.tile(np.arange(count, dtype=np.int32), (len(queries), 1))
    return _scan(queries, magnitudes, cells.starts, cells.rows, chosen, k)


@kernel
def _least(distances: Vectors, count: int) -> Indices:
    """Return the columns of each row's least values, in order. It is quicker than a sort, for few."""
    columns = np.zeros((len(distances), count), np.int32)
    for row in range(len(distances)):
        values, filled, worst = distances[row], 0, np.float32(np.inf)
        for column in range(len(values)):
            if values[column] < worst:
                at, filled = min(filled, count - 1), filled + 1
                while at and values[columns[row, at - 1]] > values[column]:
                    columns[row, at] = columns[row, at - 1]
                    at -= 1
                columns[row, at] = column
                worst = values[columns[row, -1]] if filled >= count else worst
    return columns


@kernel
def _scan(
    queries: Bytes, magnitudes: Bytes, starts: Indices, rows: Indices, cells: Indices, k: int
) -> tuple[Indices, Indices]:
    found = np.zeros((len(queries), k), np.int32)
    distances = np.full((len(queries), k), NO_DISTANCE, np.int32)
    for query in range(len(queries)):
        # A max-heap of the nearest so far.
        heap, members = distances[query], found[query]
        for cell in cells[query]:
            for place in range(starts[cell], starts[cell + 1]):
                row = rows[np.uint32(place)]
                distance = squared_distance(queries, query, magnitudes, row)
                if distance < heap[0]:
                    at, child = 0, 1
                    while child < k:
                        child += child + 1 < k and heap[child + 1] > heap[child]
                        if heap[child] <= distance:
                            break
                        heap[at], members[at], at, child = heap[child], members[child], child, 2 * child + 1
                    heap[at], members[at] = distance, row
    return found, distances
