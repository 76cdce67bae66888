import numpy as np
import pytest

from shapeseek.errors.cancellation import cancellable
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.server.search import pipeline
from shapeseek.server.search.modes.figure import CloseFigureReading, FigureReading
from shapeseek.server.search.query import Options
from shapeseek.shapes.descriptors.figures import figure_of
from shapeseek.shapes.distances.alignment import AlignmentLimits, Ranking
from shapeseek.shapes.distances.figure_estimates import FigureProbe, estimate_scores
from shapeseek.shapes.distances.figure_matching import SCORE, match_figures
from shapeseek.shapes.distances.pairwise import compare
from shapeseek.store.catalog import Catalog
from tests.drawing import FLAG, LEFT_ARROW, SQUARE, blob, disc, moved, star
from tests.figures import at, dots, figure, scattered, stocked
from tests.stocking import ids, remove

CROWD = 1200
DOTS = [(0.5, 0), (-0.1, 0.6), (-0.3, -0.2)]


def find(snapshot, outlines, **options):
    return pipeline.search([FigureReading(outlines, Options(**options))], snapshot)


def scores(snapshot, outlines, **options):
    return {hit.id: hit.match.score for hit in find(snapshot, outlines, **options).hits}


@pytest.fixture(scope="module")
def crowd(tmp_path_factory):
    """Emblems in the same round frame, in several segments."""
    with Catalog(tmp_path_factory.mktemp("crowd"), create=True) as catalog:
        framed = {str(seed): figure(disc(), holes=[at(blob(seed, 64), 0.3)]) for seed in range(CROWD)}
        stocked(catalog, framed | {"dots": figure(disc(), holes=dots(*DOTS))})
        Compactor(catalog, Policy(segment_cap=1_000, train_at=500)).settle()
        yield catalog


@pytest.mark.parametrize("seed", range(8))
def test_a_moved_copy_comes_first_with_the_transform_that_made_it(catalog, seed):
    chance = np.random.default_rng(seed)
    move = {
        "rotation": chance.uniform(-179, 179),
        "scale": chance.uniform(0.1, 50),
        "shift": chance.uniform(-99, 99, 2),
        "mirrored": bool(seed % 2),
    }
    others = {str(other): figure(*scattered(other)) for other in range(10, 20)}
    snapshot = stocked(catalog, others | {"copy": figure(*scattered(seed), **move)})
    first, second = find(snapshot, figure(*scattered(seed)), k=2).hits
    match, points = first.match, np.concatenate(scattered(seed))
    assert (first.id, match.mirrored) == ("copy", move["mirrored"])
    assert match.score > 0.98 > 0.6 > second.match.score
    laid = moved(points, match.rotation, match.scale, match.translation, match.mirrored)
    assert np.abs(laid - moved(points, **move)).max() < 0.05 * move["scale"]


def test_lone_outlines_score_as_in_object_mode(catalog):
    stored = {str(seed): figure(blob(seed)) for seed in range(20)}
    query = figure(blob(99))
    found = scores(stocked(catalog, stored), query, k=20)
    apart = [found[key] - compare(query[0], one[0], Ranking.MEDIAN).score for key, one in stored.items()]
    assert np.abs(apart).mean() < 0.03


def test_a_ring_is_not_a_disc_but_a_speck_costs_little(catalog):
    ring, specked = figure(disc(), holes=[at(disc(), 0.6)]), figure(disc(), holes=[at(FLAG, 0.01, 0.5)])
    snapshot = stocked(catalog, {"ring": ring, "disc": figure(disc()), "specked": specked})
    assert scores(snapshot, ring)["disc"] < 0.8
    by_disc = scores(snapshot, figure(disc()))
    assert by_disc["ring"] < 0.8 < 0.93 < by_disc["specked"]


def test_an_emblem_counts_for_more_than_its_frame(catalog):
    emblem = at(star(), 0.6)
    stored = {
        "same": figure(disc(), holes=[emblem], rotation=20),
        "other plate": figure(at(SQUARE - 5, 0.18), holes=[emblem]),
        "bare": figure(emblem),
        "other emblem": figure(disc(), holes=[at(FLAG - 4, 0.09)]),
    }
    found = scores(stocked(catalog, stored), figure(disc(), holes=[emblem]))
    assert list(found) == list(stored)
    assert found["other plate"] < 0.9 and found["other emblem"] < 0.6


def test_circles_are_told_apart_and_rotated_by_their_places(catalog):
    stored = {
        "turned": figure(*dots(*DOTS), rotation=77),
        "in a row": figure(*dots((-0.5, 0), (0, 0), (0.5, 0))),
    }
    turned, other = find(stocked(catalog, stored), figure(*dots(*DOTS))).hits
    assert (turned.id, round(turned.match.rotation)) == ("turned", 77)
    assert turned.match.score > 0.98 > 0.8 > other.match.score


def test_alignment_limits_hold_and_upright_wins_a_tie(catalog):
    arrow = [LEFT_ARROW, at(disc(), 2, 16, 5)]
    snapshot = stocked(catalog, {"a right": figure(*arrow, mirrored=True), "b left": figure(*arrow)})
    assert ids(find(snapshot, figure(*arrow))) == ["b left", "a right"]
    left, right = find(snapshot, figure(*arrow), limits=AlignmentLimits(mirror=False, max_rotation=20)).hits
    assert left.match.score > 0.99 > 0.7 > right.match.score
    assert not right.match.mirrored and abs(right.match.rotation) <= 20 + 1e-9


def test_an_image_is_one_hit_by_its_best_page_and_one_without_outlines_is_none(catalog):
    pages = figure(*scattered(1)) + figure(*scattered(2), page=3)
    snapshot = stocked(catalog, {"pages": pages, "photo": ()})
    [hit] = find(snapshot, figure(*scattered(2)) + figure(*scattered(1), page=1)).hits
    assert (hit.id, hit.page, hit.outline, round(hit.match.score, 2)) == ("pages", 3, 3, 1)


def test_a_store_of_photographs_has_no_hits(catalog):
    assert find(stocked(catalog, {"photo": ()}), figure(disc())).hits == []


def test_thousands_of_outlines_find_their_copy(catalog):
    def field(seed, **move):
        chance = np.random.default_rng(seed)
        cells = zip(chance.uniform(0.1, 0.3, 1500), *chance.uniform(0, 300, (2, 1500)), strict=True)
        return figure(*(at(FLAG, *cell) for cell in cells), **move)

    found = scores(stocked(catalog, {"copy": field(0, rotation=50), "other": field(1)}), field(0))
    assert found["copy"] > 0.95 > 0.6 > found["other"]


def test_a_common_frame_does_not_crowd_out_the_right_image(crowd):
    snapshot = stocked(crowd, {})
    assert len(snapshot.readers) > 1
    for seed in range(0, CROWD, 100):
        found = find(snapshot, figure(disc(), holes=[at(blob(seed), 0.3)], rotation=seed))
        assert (ids(found)[0], len(found.hits), found.candidates.exact) == (str(seed), 10, False)
    assert ids(find(snapshot, figure(disc(), holes=dots(*DOTS), rotation=33)))[0] == "dots"


def test_ranges_and_long_lists_are_exact(crowd):
    snapshot, query = stocked(crowd, {}), figure(disc(), holes=[at(blob(CROWD), 0.3)])
    everything = find(snapshot, query, k=10_000).hits
    distances = [hit.match.distance for hit in everything]
    assert len(everything) == CROWD + 1 and distances == sorted(distances)
    for limit in ({"max_distance": distances[4]}, {"min_score": everything[4].match.score}):
        whole, cut = (find(snapshot, query, k=k, is_range=True, **limit) for k in (10, 2))
        assert (whole.hits, whole.truncated) == (everything[:5], False)
        assert (len(cut.hits), cut.truncated) == (2, True)


def test_close_figures_are_proposed_without_a_scan(crowd):
    snapshot, query = stocked(crowd, {}), figure(disc(), holes=dots(*DOTS), rotation=33)
    close = pipeline.search([CloseFigureReading(query, Options(min_score=0.8))], snapshot)
    assert ids(close) == ids(find(snapshot, query, min_score=0.8)) == ["dots"]
    assert not close.candidates.exact


def test_a_deleted_image_is_not_found(crowd):
    query = figure(disc(), holes=[at(blob(CROWD + 1), 0.3)])
    assert ids(find(stocked(crowd, {"fresh": query}), query))[0] == "fresh"
    remove(crowd, ["fresh"])
    found = ids(find(stocked(crowd, {}), query))
    assert len(found) == 10 and "fresh" not in found


def test_a_search_stops_when_its_caller_has_gone(crowd):
    def gone():
        raise EOFError

    with cancellable(gone), pytest.raises(EOFError):
        find(stocked(crowd, {}), figure(disc()), exact=True)


def test_the_estimates_put_the_best_matches_among_the_first(local_catalog):
    """The figures have from one to six outlines, so that a block holds figures of several sizes."""
    chance, shapes = np.random.default_rng(0), [blob(seed, 64) for seed in range(12)]

    def assorted():
        places = chance.uniform((0.2, -2, -2), (1, 2, 2), (chance.integers(1, 7), 3))
        return figure(*(at(shapes[chance.integers(12)], *place) for place in places))

    [reader] = stocked(local_catalog, {str(number): assorted() for number in range(300)}).readers
    data, found = reader.data, []
    for _ in range(20):
        query = figure_of(assorted())
        exact = match_figures(query, 0, data.figures, np.arange(300), True, np.pi)[:, SCORE]
        estimates = estimate_scores(FigureProbe.of(query), data.blocks)
        found.append(np.isin(np.argsort(-exact)[:5], np.argsort(-estimates)[:60]).mean())
    assert np.mean(found) > 0.9
