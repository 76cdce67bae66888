"""Match a query's local features with a shard's, and turn the matches into poses."""

import math
from collections import Counter
from collections.abc import Iterator
from weakref import WeakKeyDictionary

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.search.prefilter import Candidates
from shapeseek.server.search.results import CandidateCounts
from shapeseek.shapes.arrays import Indices
from shapeseek.shapes.containment.hypotheses import Hypotheses
from shapeseek.shapes.containment.poses import poses_of
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.shapes.regions.features import Features
from shapeseek.shapes.regions.inverted_file import NO_DISTANCE, Cells, nearest
from shapeseek.store.index.feature_files import Owner
from shapeseek.store.index.segment_reader import SegmentReader
from shapeseek.store.index.snapshot import Snapshot

# A match's merit falls with the logarithm of its distance, and rises by this share of that of the feature's
# last neighbour. Rounding alone makes squared distances of about the second amount.
DISTINCTNESS, NOISE = 0.6, 200.0
# Beyond this many stored features, look-alikes crowd out the true match, so the matches grow by this power.
USUAL_FEATURES, GROWTH_POWER = 100_000, 0.2

_live_cells: WeakKeyDictionary[SegmentReader, dict[Owner, Cells]] = WeakKeyDictionary()


def _cells(reader: SegmentReader, owner: Owner) -> Cells:
    known = _live_cells.setdefault(reader, {})
    if owner not in known:
        file, data = reader.data.feature_file(owner), reader.data
        alive = reader.alive_images.take(data.figure_images if owner == "figure" else data.scene_images)
        rows = np.flatnonzero(alive.take(file.owners)).astype(np.int32)
        known[owner] = Cells(file.centroids, rows.searchsorted(file.starts).astype(np.int32), rows)
    return known[owner]


def neighbours(
    query: Features, snapshot: Snapshot, owner: Owner, k: int, breadth: float, limit: int
) -> Candidates:
    """Match each of a query's features with its k nearest, among `breadth` times the root of all.

    The best `limit` matches are kept. A segment's are an (m, 2) int32 array: a feature of the query, and a
    row of the segment's file.
    """
    live = {reader: cells for reader in snapshot.readers if len((cells := _cells(reader, owner)).rows)}
    if not (live and len(query.frames)):
        return Candidates.scanned({})
    total, found = sum(len(cells.rows) for cells in live.values()), []
    growth = max(total / USUAL_FEATURES, 1) ** GROWTH_POWER
    k, limit = round(k * growth), round(limit * growth)
    share = min(breadth / math.sqrt(total), 1)
    for reader, cells in live.items():
        checkpoint()
        magnitudes = reader.data.feature_file(owner).magnitudes
        found.append(nearest(query.magnitudes, magnitudes, cells, k, share))
    distances = np.hstack([one for _, one in found])
    farthest = np.minimum(np.partition(distances, k - 1)[:, k - 1 : k], NO_DISTANCE - 1)
    merits = DISTINCTNESS * np.log(farthest + NOISE) - np.log(distances + np.float32(NOISE))
    merits[distances > farthest] = -np.inf
    limit = min(limit, int(np.count_nonzero(distances <= farthest))) or 1
    floor = max(np.partition(merits, -limit, axis=None)[-limit], -NO_DISTANCE)
    pairs = {}
    for reader, (rows, _), kept in zip(live, found, np.hsplit(merits >= floor, len(found)), strict=True):
        if kept.any():
            pairs[reader] = np.column_stack([kept.nonzero()[0], rows[kept]]).astype(np.int32)
    counts = Counter(features=sum(map(len, pairs.values())))
    return Candidates(pairs, CandidateCounts(counts))


def hypotheses(
    query: Features, matches: Candidates, owner: Owner, is_inside: bool, limits: AlignmentLimits
) -> Iterator[tuple[SegmentReader, Hypotheses, Indices]]:
    """Yield each segment's poses, and the query's feature that gave each. The query `is_inside` or outside.

    A priority is how much better the match is than that feature's others, as in Lowe's ratio test.
    """
    found, totals, counts = [], np.zeros(len(query.frames)), np.zeros(len(query.frames))
    for reader, pairs in matches.rows.items():
        checkpoint()
        file, (ours, rows) = reader.data.feature_file(owner), pairs.T
        stored, numbers = Features(*file[:3]).take(rows), np.arange(len(rows), dtype=np.int32)
        figure, picture = (query, stored) if is_inside else (stored, query)
        sides = np.column_stack((ours, numbers) if is_inside else (numbers, ours))
        poses = poses_of(figure, picture, sides, limits.mirror, math.radians(limits.effective_max_rotation))
        misfits, at = np.log(1.01 - poses.correlations.astype(np.float64)), poses.matches
        totals += np.bincount(ours, misfits, len(totals))
        counts += np.bincount(ours, minlength=len(counts))
        unordered = Hypotheses(file.owners[rows[at]], poses.maps, figure.frames[sides[at, 0]], misfits[at])
        found.append((reader, unordered, ours[at]))
    for reader, unordered, voters in found:
        if len(voters):
            typical = totals[voters] / counts[voters]
            yield reader, unordered._replace(priorities=typical - unordered.priorities), voters
