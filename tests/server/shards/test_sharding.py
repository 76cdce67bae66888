import pickle
import shutil
import threading
import time
import zlib
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from itertools import chain, count
from types import SimpleNamespace

import grpc
import psutil
import pytest

from shapeseek.client import Client, Item, UnavailableError
from shapeseek.cluster.connection import Cluster
from shapeseek.cluster.settings import ClusterSettings
from shapeseek.images.figure import figure_of_image
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.indexer.running import open_indexer
from shapeseek.server.shards import gathering, placement, protocol
from shapeseek.server.shards.hosting import contact_for
from shapeseek.server.shards.router import ShardRouter
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables.collections import set_segment_rows
from tests.cluster.dask_cluster import dask_cluster, held_by_name, settled
from tests.cluster.jobs import names_unless_hung
from tests.drawing import blob, encoded, png
from tests.marks import mark, mark_picture, photograph, stamped
from tests.processes import eventually, http, run, running
from tests.stocking import described, put, remove, segment_file

SIZE, PICTURES, WORKERS = 12_000, 120, 3
SEGMENT_ROWS = 300
ONLY_THE_NEW = Policy(seal_at=8)  # More than the fresh rows of the main collection.
UNSEEN = range(SIZE, SIZE + 30)
RING = b'<svg viewBox="0 0 99 99"><path d="M9 9H90V70L40 90Z" fill="none" stroke="#000"/></svg>'


def figure(seed):
    """Two blobs side by side."""
    shapes = (
        '<polygon points="{}"/>'.format(" ".join(map(str, (20 * one / abs(one).max() + (x, 25)).ravel())))
        for one, x in (
            (blob(seed) - blob(seed).mean(axis=0), 25),
            (blob(seed + 1) - blob(seed + 1).mean(axis=0), 75),
        )
    )
    return f'<svg viewBox="0 0 100 50">{"".join(shapes)}</svg>'.encode()


@pytest.fixture(scope="module")
def world(backends):
    """One store with pictures, copies, deletions and fresh rows; a server with workers, and one without."""
    url = backends.postgres.new_store()
    with ExitStack() as stack:
        catalog = stack.enter_context(Catalog(url, create=True))
        scheduler, workers = stack.enter_context(dask_cluster(WORKERS))
        for start in range(0, SIZE, step := SIZE // PICTURES):
            shapes = {str(seed): described(seed) for seed in range(start, start + step)}
            others = {
                f"{start}.svg": figure_of_image(figure(start)).describe(),
                f"{-start} copy": described(7),
            }
            put(catalog, shapes | others, lambda name: {"n": zlib.crc32(name.encode()) % 50})
        with catalog.writing() as connection:
            set_segment_rows(connection, "default", SEGMENT_ROWS)
        Compactor(catalog, Policy(train_at=1_000)).settle()
        remove(catalog, map(str, range(0, SIZE, 17)))
        put(catalog, {"fresh": described(3), "fresh.svg": figure_of_image(figure(5)).describe()})
        segments = len(catalog.files.stamps())
        servers = [
            stack.enter_context(running("serve", "--store", url, "--port", 0, *how))
            for how in (scheduler.arguments, [])
        ]
        sharded, single = (stack.enter_context(Client(one.address, retry_for=0)) for one in servers)
        yield SimpleNamespace(**locals())


@pytest.fixture
def whole(world):
    """The same, with every worker up and at rest."""
    for worker in world.workers:
        if worker.process.poll() is not None:
            worker.start()
    settled(world.sharded, WORKERS, 2 * len(world.catalog.files.stamps()))
    return world


def answer(client, **query):
    result = client.search(**query)
    return result.mode, result.hits, result.truncated, result.exact, result.candidates.stored


@contextmanager
def under_load(world):
    """Every search meanwhile must succeed and be right. Gives a function that waits for some more."""
    queries = [{"polygon": blob(seed), "exact": True, "k": 30} for seed in UNSEEN[:5]]
    expected, done, stop = [answer(world.single, **query) for query in queries], [], threading.Event()

    def search():
        for number in count():
            if stop.is_set():
                return
            assert answer(world.sharded, **queries[number % 5]) == expected[number % 5]
            done.append(number)

    def some_more():
        target = len(done) + 20
        eventually(lambda: len(done) > target or any(one.done() for one in loads), "searches go on")

    with ThreadPoolExecutor() as threads:
        loads = [threads.submit(search) for _ in range(3)]
        try:
            some_more()
            yield some_more
            some_more()
        finally:
            stop.set()
        for one in loads:
            one.result()


@pytest.mark.parametrize(
    "query",
    [
        *({"polygon": blob(SIZE), "ranking": one} for one in ("median", "euclidean", "elastic", "context")),
        {"polygon": blob(7), "k": 50},
        {"polygon": blob(3), "k": 10_000},
        {"polygon": blob(SIZE), "k": 500, "ranking": "context", "min_score": 0.3},
        {"polygon": blob(SIZE), "ranking": "elastic", "min_score": 0.3, "k": 5},
        {"polygon": blob(SIZE), "min_score": 0.4},
        {"polygon": blob(SIZE), "filter": "n < 9", "mirror": False, "max_rotation": 40},
        {"image": figure(100), "mode": "object", "each_outline": True, "min_area": 100, "k": 99},
        *(
            query | how
            for query in ({"image": RING}, {"id": "200.svg"})
            for how in ({}, {"ranking": "median"})
        ),
        {"image": png(blob(SIZE)), "filter": "n < 25", "mirror": False, "max_rotation": 40},
        {"image": png(blob(7)), "min_score": 0.85},
        {"id": "300.svg", "exclude_query": True, "k": 30},
        {"strokes": [blob(SIZE)]},
        {"image": RING, "mode": "sketch", "filter": "n > 30"},
        {"image": figure(SIZE), "mode": "figure", "ranking": "elastic", "filter": "n > 30"},
        {"polygon": blob(SIZE)[:70], "mode": "part", "filter": "n > 40"},
        {"image": png(blob(SIZE)), "mode": "edges", "k": 20},
    ],
    ids=lambda query: " ".join(
        f"{name}={value}"[:16] for name, value in query.items() if name not in ("image", "polygon", "strokes")
    ),
)
def test_an_exact_search_is_the_same_hit_for_hit(whole, query):
    expected = answer(whole.single, **query, exact=True)
    assert len(expected[1]) >= 5
    assert answer(whole.sharded, **query, exact=True) == expected


def test_lists_duplicates_and_an_empty_result_are_the_same(whole):
    for call in (
        lambda client: list(client.list(filter="n = 20", page_size=50)),
        lambda client: (client.count(id_contains="12"), list(client.list(id_contains="12", page_size=50))),
        lambda client: client.duplicates(filter="n < 20"),
    ):
        assert call(whole.sharded) == call(whole.single) != []
    assert whole.sharded.search(polygon=blob(0), filter="n < 0").hits == []


@pytest.mark.parametrize("options", [{}, {"ranking": "elastic"}, {"mode": "figure"}], ids=str)
def test_two_stages_find_no_less(whole, options):
    found = dict.fromkeys((whole.single, whole.sharded), 0)
    for seed in UNSEEN[: 8 if options else None]:
        truth = {hit.id for hit in whole.single.search(polygon=blob(seed), exact=True, **options).hits}
        for client in found:
            result = client.search(polygon=blob(seed), effort=0.1, **options)
            assert not result.exact
            found[client] += len(truth & {hit.id for hit in result.hits})
    assert 0 < found[whole.single] <= found[whole.sharded]


def test_each_worker_holds_about_its_share(whole):
    share, held = 2 / WORKERS * whole.segments, held_by_name(whole.sharded)
    assert whole.segments > 40 and all(0.55 * share < count < 1.45 * share for count in held.values())
    assert "w0" in run("status", "--server", whole.servers[0].address).stdout
    assert 'shapeseek_worker_answering{worker="w0"} 1' in http(whole.servers[0].http_port, "/metrics")[1]


def test_a_worker_answers_only_those_that_dask_has_let_in(whole):
    with closing(Cluster(ClusterSettings(*whole.scheduler.arguments[1::2]))) as cluster:
        contact = cluster.run_beside(cluster.workers()["w0"], contact_for, whole.catalog.reference)

    def call(*identity):
        options = [("grpc.ssl_target_name_override", protocol.TLS_NAME)]
        credentials = grpc.ssl_channel_credentials(*identity)
        with (
            grpc.secure_channel(contact.address, credentials, options)
            if identity
            else grpc.insecure_channel(contact.address) as channel
        ):
            method = channel.unary_unary(f"/{protocol.SERVICE}/{protocol.METHOD}", pickle.dumps, pickle.loads)
            return method(protocol.Heartbeat([]), timeout=10)

    listening = {
        one.laddr.ip
        for one in psutil.Process(whole.workers[0].process.pid).net_connections()
        if one.status == "LISTEN"
    }
    assert listening and listening <= {"127.0.0.1", "::ffff:127.0.0.1"}
    assert call(contact.certificate, contact.key, contact.certificate).names
    for identity in ([], [contact.certificate], [contact.certificate, *protocol.new_identity()[::-1]]):
        with pytest.raises(grpc.RpcError):
            call(*identity)


def test_a_killed_or_frozen_worker_fails_no_search(whole):
    with under_load(whole) as some_more:
        whole.workers[0].stop()
        some_more()
        settled(whole.sharded, WORKERS - 1, 2 * whole.segments)
        whole.workers[0].start()
        settled(whole.sharded, WORKERS, 2 * whole.segments)
        with whole.workers[1].frozen():
            some_more()
            settled(whole.sharded, WORKERS - 1, 2 * whole.segments)
        settled(whole.sharded, WORKERS, 2 * whole.segments)


def test_a_worker_that_hangs_while_its_heart_beats_is_covered_by_a_replica(whole, monkeypatch):
    monkeypatch.setattr(gathering, "SLOW_SECONDS", 0.5)
    job = partial(names_unless_hung, str(whole.workers[0].cache))
    with closing(ShardRouter(whole.catalog, ClusterSettings(*whole.scheduler.arguments[1::2]), 2)) as router:
        segments = router.snapshots.current("default").elsewhere
        router.wait_until_loaded()
        assert any(router.route(segment, []).name == "w0" for segment in segments)
        started = time.monotonic()
        shares = gathering.on_shards(router, "default", None, lambda searched: searched.gather(job))
    assert sorted(chain(*shares)) == sorted(segment.name for segment in segments)
    assert time.monotonic() < started + 50  # Before the hang ends by itself.


def test_placement_goes_on_after_an_unexpected_exception(whole, monkeypatch):
    faults = [KeyError("once")]

    def ranked(*arguments):
        if faults:
            raise faults.pop()
        return placement.ranked(*arguments)

    monkeypatch.setattr("shapeseek.server.shards.router.ranked", ranked)
    with closing(ShardRouter(whole.catalog, ClusterSettings(*whole.scheduler.arguments[1::2]), 2)) as router:
        router.snapshots.current("default")
        eventually(lambda: all(one.assigned for one in router.connections.values()), "segments are placed")
    assert not faults


def test_a_restart_of_postgres_or_s3_gives_clear_errors_and_then_all_goes_on(whole, backends):
    with backends.postgres.stopped(), pytest.raises(UnavailableError, match="postgresql://"):
        whole.sharded.search(polygon=blob(3))
    put(whole.catalog, {str(seed): described(seed) for seed in range(10)}, collection="new")
    with Client(whole.servers[0].address, collection="new", retry_for=0) as client, ExitStack() as away:
        with whole.workers[0].frozen(), whole.workers[1].frozen(), whole.workers[2].frozen():
            Compactor(whole.catalog, ONLY_THE_NEW).settle()
            away.enter_context(backends.s3.stopped())
        eventually(lambda: len(held_by_name(client)) == WORKERS, "they answer")
        with pytest.raises(UnavailableError, match=r"nothing is returned: the worker w\d says: s3://shapes"):
            client.search(polygon=blob(3))
        assert whole.sharded.search(polygon=blob(3)).hits[0].id == "3"  # What is held needs no bucket.
        away.close()
        assert len(client.search(polygon=blob(3)).hits) == 10
    run("collections", "--delete", "new", "--store", whole.url)


def test_a_restart_of_the_scheduler_fails_no_search(whole):
    with under_load(whole) as some_more:
        with whole.scheduler.stopped():
            whole.servers[0].wait_for("scheduler at .* is out of reach")
            some_more()
        eventually(lambda: all(one.output().count("Joined") > 1 for one in whole.workers), "they join again")
        whole.workers[2].stop()
        some_more()
        whole.workers[2].start()
        settled(whole.sharded, WORKERS, 2 * whole.segments)


def test_where_no_worker_can_answer_the_call_fails_and_says_so(whole):
    whole.workers[0].stop()
    with whole.workers[1].frozen(), whole.workers[2].frozen():
        with pytest.raises(UnavailableError, match="nothing is returned") as caught:
            whole.sharded.search(polygon=blob(3))
        assert caught.value.reason == "SHARD_UNAVAILABLE"
    settled(whole.sharded, WORKERS - 1, 2 * whole.segments)
    assert answer(whole.sharded, polygon=blob(3), exact=True) == answer(
        whole.single, polygon=blob(3), exact=True
    )


def test_a_search_sees_one_snapshot_while_images_move_between_segments(whole):
    """Each write takes an image out of a segment and adds it afresh, so a torn view has it twice or never."""
    names = [f"{number:03}" for number in range(100)]
    with (
        running("indexer", "--store", whole.url, "--collection", "moving", "--segment-rows", 16) as indexer,
        Client(whole.servers[0].address, collection="moving", retry_for=0) as client,
        Client(whole.servers[1].address, collection="moving") as other,
        ThreadPoolExecutor() as threads,
    ):
        client.upsert((Item(name, polygon=blob(int(name))) for name in names), wait=True)

        def move():
            for turn in range(40):
                other.update_metadata({name: {"turn": turn} for name in names[turn % 9 :: 9]}, wait=True)
                assert [one.id for one in client.list(filter=f"turn = {turn}")] == names[turn % 9 :: 9]
                Compactor(whole.catalog, Policy()).settle()

        moving, searches = threads.submit(move), 0
        while not moving.done():
            assert sorted(hit.id for hit in client.search(polygon=blob(0), k=999).hits) == names
            searches += 1
        moving.result()
        assert searches > 40 and "try again" not in indexer.output()
    run("collections", "--delete", "moving", "--store", whole.url)


def test_a_segment_lost_from_the_bucket_is_searched_from_the_catalog(whole):
    with Client(whole.servers[0].address, collection="lost", retry_for=0) as client:
        before = whole.catalog.files.stamps().keys()
        with whole.workers[0].frozen(), whole.workers[1].frozen(), whole.workers[2].frozen():
            put(whole.catalog, {str(seed): described(seed) for seed in range(10)}, collection="lost")
            Compactor(whole.catalog, ONLY_THE_NEW).settle()
            for name in whole.catalog.files.stamps().keys() - before:
                segment_file(whole.catalog, name).unlink()
            remove(whole.catalog, ["0"], collection="lost")
        eventually(lambda: len(held_by_name(client)) == WORKERS, "they answer")
        for gone in (1, 2):
            assert sorted(hit.id for hit in client.search(polygon=blob(0)).hits) == list(
                map(str, range(gone, 10))
            )
            remove(whole.catalog, [str(gone)], collection="lost")
        assert any("from the catalog instead" in worker.output() for worker in whole.workers)
    run("collections", "--delete", "lost", "--store", whole.url)


@pytest.mark.slow
def test_dasks_own_workers_serve_a_folder_and_then_another_made_in_its_place(tmp_path):
    store = tmp_path / "store"
    with dask_cluster(1, plain=1) as (scheduler, _):
        for seeds in (range(40), range(40, 90)):
            shutil.rmtree(store, ignore_errors=True)
            with Catalog(store, create=True) as catalog:
                put(catalog, {str(seed): described(seed) for seed in seeds})
                Compactor(catalog, Policy(seal_at=4, train_at=20)).settle()
            with (
                running("up", "--store", store, "--port", 0, *scheduler.arguments) as up,
                Client(up.address) as client,
            ):
                assert {hit.id for hit in client.search(polygon=blob(0), k=99).hits} == set(map(str, seeds))
                assert held_by_name(client) == {"w0": 1}


def test_workers_find_one_shape_inside_another_in_both_directions(whole):
    pictures = {f"mark {seed}": mark_picture(mark(seed)) for seed in range(6)}
    pictures |= {
        f"photo {seed}": encoded(stamped(photograph(seed), mark(seed), (200, 170), 110)) for seed in range(6)
    }
    described = {name: figure_of_image(one).describe() for name, one in pictures.items()}
    put(whole.catalog, described, lambda name: {"kind": name.split()[0]}, "scenes")
    Compactor(whole.catalog, Policy(seal_at=4)).settle()
    with Client(whole.servers[0].address, collection="scenes") as sharded:
        try:
            assert next(one for one in sharded.status().collections if one.name == "scenes").segments
            for pair in (["mark 2", "photo 2"], ["photo 2", "mark 2"]):
                assert [
                    hit.id for hit in sharded.search(image=pictures[pair[0]], min_score=0.85).hits
                ] == pair
                kept = sharded.search(
                    id=pair[0], min_score=0.85, filter=f"kind = '{pair[1].split()[0]}'"
                ).hits
                assert [(hit.id, bool(hit.box)) for hit in kept] == [(pair[1], True)]
        finally:
            with open_indexer(whole.catalog) as indexer:
                sharded.delete_collection("scenes", wait=False)
                indexer.work_on_queue()
