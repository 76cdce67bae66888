from functools import partial
from statistics import mean

import pytest

from shapeseek.client.recall import measure_recall, sample_ids
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.local import LocalClient
from shapeseek.server.search import pipeline
from shapeseek.server.search.modes.sketch import SketchReading
from shapeseek.server.search.query import Options
from shapeseek.shapes.descriptors.sketches import Sketch
from shapeseek.shapes.distances.alignment import AlignmentLimits
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.snapshot import Snapshots
from tests import stocking
from tests.drawing import blob
from tests.processes import run, run_json
from tests.stocking import described, ids, put, remove

SIZE = 16_000
UNSEEN = range(SIZE, SIZE + 40)
# At the usual effort, so small a collection is scanned.
search = partial(stocking.search, effort=0.4)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    with Catalog(tmp_path_factory.mktemp("large"), create=True) as catalog:
        put(catalog, {str(seed): described(seed) for seed in range(SIZE)}, lambda name: {"n": int(name)})
        Compactor(catalog, Policy(segment_cap=8_000, train_at=1_000)).settle()
        yield catalog, Snapshots(catalog)


def test_two_stages_find_most_of_what_a_scan_finds_among_few_candidates(large):
    _, snapshots = large
    pairs = [(search(snapshots, seed), search(snapshots, seed, exact=True)) for seed in UNSEEN]
    assert mean(len(set(ids(staged)) & set(ids(exact))) for staged, exact in pairs) >= 9
    for staged, exact in pairs:
        assert staged.candidates.proposed["wavelet"] > staged.candidates.proposed["eoac"] > 0
        assert staged.candidates.proposed.total() + staged.candidates.scanned < SIZE / 3
        assert (exact.candidates.exact, exact.candidates.scanned) == (
            True,
            SIZE,
        )


@pytest.mark.parametrize("limit", [AlignmentLimits(mirror=False), AlignmentLimits(max_rotation=15)])
def test_an_alignment_limit_costs_no_recall(large, limit):
    pairs = [
        [ids(search(large[1], seed, exact=exact, limits=limit)) for exact in (False, True)] for seed in UNSEEN
    ]
    assert mean(len(set(staged) & set(exact)) for staged, exact in pairs) >= 9


def test_the_grid_channel_finds_most_of_what_a_scan_finds(large):
    snapshot = large[1].current("default")
    for seed in UNSEEN[:4]:
        sketch = Sketch.of([blob(seed)], are_outlines=False)
        staged, exact = (
            pipeline.search([SketchReading(sketch, Options(effort=0.4, exact=exact))], snapshot)
            for exact in (False, True)
        )
        assert 0 < staged.candidates.proposed["grid"] < SIZE / 3
        assert (staged.candidates.scanned, exact.candidates.scanned) == (0, SIZE)
        assert len(set(ids(staged)) & set(ids(exact))) >= 6


def test_a_stored_shape_always_finds_itself(large):
    assert all(ids(search(large[1], seed, k=1)) == [str(seed)] for seed in range(0, SIZE, 160))


def test_a_range_that_is_not_full_is_exact(large):
    _, snapshots = large
    options = {
        "k": 10,
        "is_range": True,
        "max_distance": search(snapshots, SIZE, exact=True).hits[0].match.distance,
    }
    assert search(snapshots, SIZE, **options).hits == search(snapshots, SIZE, exact=True, **options).hits


def test_a_filter_counts_inside_the_prefilter_and_gives_k_hits_whenever_k_exist(large):
    _, snapshots = large
    nearest = ids(search(snapshots, SIZE, k=30, exact=True))
    found = search(snapshots, SIZE, f"n not in [{', '.join(nearest)}]")
    assert (found.candidates.exact, len(set(ids(found)) - set(nearest))) == (False, 10)
    for condition, count in (("n < 160", 10), ("n in [77, 9077, 15999]", 3)):
        hits = search(snapshots, SIZE, condition).hits
        assert (len(hits), hits) == (count, search(snapshots, SIZE, condition, exact=True).hits)


def test_deletions_and_fresh_rows_count_inside_the_prefilter(large):
    catalog, snapshots = large
    seed = UNSEEN[-1] + 1
    nearest = ids(search(snapshots, seed, k=30, exact=True))
    remove(catalog, nearest)
    put(catalog, {"fresh": described(seed)})
    try:
        found = search(snapshots, seed)
        assert not found.candidates.exact
        assert (ids(found)[0], len(found.hits), found.candidates.scanned) == ("fresh", 10, 1)
        assert not set(ids(found)) & set(nearest)
    finally:
        remove(catalog, ["fresh"])
        put(catalog, {image_id: described(int(image_id)) for image_id in nearest})


def test_more_effort_finds_more_and_check_measures_it(large):
    [measured] = run_json("check", "--recall", "--object-only", "--store", large[0].store)
    recalls = [one["recall"] for one in measured["efforts"]]
    assert 0.8 < recalls[0] < recalls[1] <= measured["recall"] == 1


def test_the_default_search_finds_most_of_what_its_exact_form_finds(large):
    with LocalClient(large[0].store) as client:
        [measured] = measure_recall(client, [1], sample_ids(client, 3), "auto")
    assert measured.recall > 0.8


def test_check_measures_the_default_search_too(local_catalog):
    put(local_catalog, {str(seed): described(seed) for seed in range(3)})
    [measured] = run_json("check", "--recall", "--store", local_catalog.store)
    assert [(one["effort"], one["recall"]) for one in measured["default"]["efforts"]] == [(1, 1), (4, 1)]
    assert "default" in run("check", "--recall", "--store", local_catalog.store).stdout
