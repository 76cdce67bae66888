"""Join the loose curves of a CAD drawing into closed loops.

Curves are joined end to end first, so a loop survives whatever crosses it. Only what is left, where lines
overlap, overshoot or branch, is read as the area that it encloses.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray

from shapeseek.shapes.arrays import Integers, Points

# As shares of the drawing's extent: ends this near are one point, and loose ends this near are joined.
SAME_POINT, MAX_GAP = 1e-5, 0.005
# A gap is also at most this share of the chains on its two sides, so dashes and small details stay apart.
MAX_GAP_OF_CHAINS = 0.1
# Ends that point the same way within this many radians lie side by side, as hatching does, and are no gap.
PARALLEL = 0.01
# Among tangled curves, gaps and slivers of up to this share of their extent are closed.
TANGLE_GAP = 0.002
# A loop with less area than this, over its perimeter squared, is a line that doubles back.
MIN_COMPACTNESS = 1e-4

Geometries = NDArray[np.object_]
"""An (n,) array of Shapely geometries."""


class Joined(NamedTuple):
    """What a drawing's curves make."""

    loops: Geometries
    """Valid polygons without holes. They may repeat, cross and contain each other."""
    open_ends: Points
    """The (n, 2) ends of the chains that did not close end to end."""
    closed_share: float
    """The length of the loops over that of all the curves."""
    span: float
    """The extent of the widest loop over that of the drawing."""


class _Chain(NamedTuple):
    """Curves that follow one another, and the numbers of the points at which the chain starts and ends."""

    pieces: list[Points]
    start: int
    end: int
    length: float


def closed_loops(curves: list[Points]) -> Joined | None:
    """Join polylines of (n, 2) finite points, in any order and direction. None if they close nothing."""
    cloud, counts = np.concatenate(curves), np.array([len(curve) for curve in curves])
    lasts = counts.cumsum() - 1
    firsts, extent = lasts - counts + 1, float(np.ptp(cloud.T.copy(), axis=1).max())
    along = np.append(0, np.hypot(*np.diff(cloud, axis=0).T).cumsum())
    lengths, ends = along[lasts] - along[firsts], cloud[np.column_stack([firsts, lasts]).ravel()]
    if not (extent := min(extent, lengths.sum())):  # A stray mark far away must not coarsen the rest.
        return None
    nodes = _clusters(ends, SAME_POINT * extent).reshape(-1, 2)
    middles = np.column_stack([np.interp(along[firsts] + lengths / 2, along, axis) for axis in cloud.T])
    singles = [
        _Chain([one], start, end, length)
        for one, (start, end), length in zip(curves, nodes.tolist(), lengths.tolist(), strict=True)
    ]
    chains, taken = _loops_in_order(singles)
    kept = _distinct(nodes, middles, lengths, SAME_POINT * extent)
    chains += _merged([singles[at] for at in kept if at not in taken])
    if len(loose := _open(chains)):
        chains = _closed(chains) + _merged(loose + _bridges(loose, ends, MAX_GAP * extent))
        core, dangling = _without_dangling(_open(chains))
        chains = _closed(chains) + _merged(core) + dangling
    rings = [np.concatenate(chain.pieces) for chain in _closed(chains)]
    loops = polygons_of([ring for ring in rings if len(ring) > 3])
    is_valid = shapely.is_valid(loops)
    tangled = [np.concatenate(chain.pieces) for chain in _open(chains)]
    tangled += map(shapely.get_coordinates, loops[~is_valid])
    loops = np.concatenate([loops[is_valid], _enclosed(tangled)])
    loops = loops[
        shapely.area(loops) > MIN_COMPACTNESS * shapely.length(loops) ** 2 + (SAME_POINT * extent) ** 2
    ]
    open_ends = ends[[node for chain in _open(chains) for node in (chain.start, chain.end)]]
    if not len(loops):
        return None
    span = np.ptp(shapely.bounds(loops).reshape(-1, 2, 2), axis=1).max() / extent
    return Joined(loops, open_ends, shapely.length(loops).sum() / lengths[kept].sum(), span)


def polygons_of(rings: list[Points]) -> Geometries:
    """Make a polygon of each (n, 2) ring."""
    if not rings:
        return np.empty(0, object)
    numbers = np.repeat(np.arange(len(rings)), [len(ring) for ring in rings])
    return np.asarray(shapely.polygons(shapely.linearrings(np.concatenate(rings), indices=numbers)))


def _near_pairs(points: Points, reach: float) -> Integers:
    """Return the (2, n) pairs of points that are within reach of each other, each pair both ways round."""
    squares = shapely.box(*(points - reach).T, *(points + reach).T)
    return np.asarray(shapely.STRtree(shapely.points(points)).query(squares))


def _clusters(points: Points, reach: float) -> Integers:
    """Give each point the lowest number among those that it is linked to by steps within reach."""
    cells = np.rint((points - points[0]) / (reach / 4)) @ (1, 1j)  # Most ends coincide, and are taken once.
    _, firsts, places = np.unique(cells, return_index=True, return_inverse=True)
    (ours, theirs), lowest = _near_pairs(points[firsts], reach), firsts.copy()
    while (lowest[theirs] < lowest[ours]).any():
        np.minimum.at(lowest, ours, lowest[theirs])
    return np.asarray(lowest[places])


def _distinct(nodes: Integers, middles: Points, lengths: Points, reach: float) -> list[int]:
    """Return the numbers of the curves that have some length, and that repeat no earlier one."""
    seen: defaultdict[tuple[int, ...], list[complex]] = defaultdict(list)
    kept, rows = [], zip(np.sort(nodes).tolist(), (middles @ (1, 1j)).tolist(), lengths.tolist(), strict=True)
    for at, (pair, middle, length) in enumerate(rows):
        others = seen[*pair]
        if pair[0] != pair[1] and any(abs(middle - other) < reach + 1e-3 * length for other in others):
            continue
        if pair[0] != pair[1] or length > 4 * reach:
            others.append(middle)
            kept.append(at)
    return kept


def _loops_in_order(curves: list[_Chain]) -> tuple[list[_Chain], set[int]]:
    """Return the loops that were drawn one curve after another, and the numbers of their curves.

    Only this order tells apart parts that share an edge. A loop is passed over if any other kind of curve
    ends on it, or on a loop that it touches, since it may then be only one face of a part.
    """
    runs, others, run, free = list[list[int]](), list[int](), list[int](), set[int]()
    for at, curve in enumerate(curves):
        if curve.start == curve.end:
            continue
        if free.isdisjoint(ends := {curve.start, curve.end}):
            others += run
            run, free = [], set()
        run.append(at)
        if not (free := free ^ ends):
            if len(run) > 2:
                runs.append(run)
            else:  # It may be one curve that was drawn twice.
                others += run
            run = []
    runs_at = defaultdict(list)
    for number, some in enumerate(runs):
        for node in {node for at in some for node in (curves[at].start, curves[at].end)}:
            runs_at[node].append(number)
    whole, waiting = dict(enumerate(runs)), others + run
    while waiting:
        curve = curves[waiting.pop()]
        for number in runs_at.pop(curve.start, []) + runs_at.pop(curve.end, []):
            waiting += whole.pop(number, [])
    loops = [chain for some in whole.values() for chain in _merged([curves[at] for at in some])]
    return loops, {at for some in whole.values() for at in some}


def _closed(chains: list[_Chain]) -> list[_Chain]:
    return [chain for chain in chains if chain.start == chain.end]


def _open(chains: list[_Chain]) -> list[_Chain]:
    return [chain for chain in chains if chain.start != chain.end]


def _meeting(chains: list[_Chain]) -> defaultdict[int, list[int]]:
    """Return for each point the numbers of the chains that end there."""
    meeting = defaultdict(list)
    for number, chain in enumerate(chains):
        meeting[chain.start].append(number)
        meeting[chain.end].append(number)
    return meeting


def _merged(all_chains: list[_Chain]) -> list[_Chain]:
    """Join open chains wherever exactly two meet."""
    chains, merged = _open(all_chains), _closed(all_chains)
    meeting, is_used = _meeting(chains), [False] * len(chains)
    # A walk starts at a free end or a branch. The chains that are left then lie on loops.
    for start in sorted(meeting, key=lambda node: len(meeting[node]) == 2):
        for number in meeting[start]:
            pieces, node, length = list[Points](), start, 0.0
            while not is_used[number]:
                chain, is_used[number] = chains[number], True
                is_forward = chain.start == node
                pieces += chain.pieces if is_forward else [one[::-1] for one in reversed(chain.pieces)]
                node, length = chain.end if is_forward else chain.start, length + chain.length
                if len(meeting[node]) == 2:
                    number = sum(meeting[node]) - number
            if node != start or pieces:
                merged.append(_Chain(pieces, start, node, length))
    return merged


def _bridges(chains: list[_Chain], places: Points, reach: float) -> list[_Chain]:
    """Return straight chains across the gaps between loose ends, the shortest gaps first."""
    loose = {node: chains[numbers[0]] for node, numbers in _meeting(chains).items() if len(numbers) == 1}
    nodes = np.array(list(loose), np.int64)
    pairs = nodes[_near_pairs(places[nodes], reach)].T
    gaps = np.hypot(*(places[pairs[:, 0]] - places[pairs[:, 1]]).T)
    order, bridges = np.argsort(gaps, kind="stable"), []
    for (start, end), gap in zip(pairs[order].tolist(), gaps[order].tolist(), strict=True):
        are_loose = start < end and {start, end} <= loose.keys()
        if not are_loose or gap > MAX_GAP_OF_CHAINS * (loose[start].length + loose[end].length) / 2:
            continue
        if abs(_heading(loose[start], start) - _heading(loose[end], end)) > PARALLEL:
            bridges.append(_Chain([places[[start, end]]], start, end, gap))
            del loose[start], loose[end]
    return bridges


def _heading(chain: _Chain, node: int) -> complex:
    """Return the direction in which a chain leaves one of its ends, as a complex number of length 1."""
    points = chain.pieces[0] if node == chain.start else chain.pieces[-1][::-1]
    step = complex(*(points[1] - points[0]))
    return step / (abs(step) or 1)


def _without_dangling(chains: list[_Chain]) -> tuple[list[_Chain], list[_Chain]]:
    """Part the chains that lie on or between loops from those that lead to a loose end."""
    meeting, dangling = _meeting(chains), set()
    loose = [node for node, numbers in meeting.items() if len(numbers) == 1]
    while loose:
        for number in list(meeting[loose.pop()]):
            dangling.add(number)
            for node in (chains[number].start, chains[number].end):
                meeting[node].remove(number)
                loose += [node] * (len(meeting[node]) == 1)
    return [one for at, one in enumerate(chains) if at not in dangling], [
        chains[at] for at in sorted(dangling)
    ]


def _enclosed(lines: list[Points]) -> Geometries:
    """Return the outer edge of each group of faces that some lines enclose, across small gaps."""
    if not lines:
        return np.empty(0, object)
    cloud, numbers = np.concatenate(lines), np.repeat(np.arange(len(lines)), [len(line) for line in lines])
    radius = TANGLE_GAP / 2 * np.ptp(cloud, axis=0).max()
    strings = shapely.simplify(shapely.linestrings(cloud, indices=numbers), radius / 50)
    bands = shapely.union_all(shapely.buffer(strings, radius, cap_style="square", join_style="mitre"))
    outer_edges = []
    for band in shapely.get_parts(bands):
        # Each face is grown back to the middle of the lines, and a little more, so that neighbours merge.
        faces = shapely.buffer(shapely.polygons(shapely.get_rings(band)[1:]), 2 * radius, join_style="mitre")
        areas = shapely.polygons(shapely.get_exterior_ring(shapely.get_parts(shapely.union_all(faces))))
        # A mitred buffer may cross itself at a sharp corner.
        shrunk = shapely.buffer(areas, -radius, join_style="mitre")
        outer_edges += [
            *shapely.get_parts(shapely.make_valid(shrunk, method="structure", keep_collapsed=False))
        ]
    return np.asarray(shapely.polygons(shapely.get_exterior_ring(np.array(outer_edges, object))))
