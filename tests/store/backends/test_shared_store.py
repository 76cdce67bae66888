import signal
from concurrent.futures import ThreadPoolExecutor

import pytest

from shapeseek.client import Client, Item, ShapeseekError, UnavailableError
from shapeseek.errors import OutageError, Reason
from shapeseek.indexer.checking import check
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.store.catalog import Catalog, advance_generation
from shapeseek.store.index.snapshot import Snapshots
from shapeseek.store.tables import schema
from tests.backends import PASSWORD
from tests.drawing import blob
from tests.processes import children_of, eventually, free_port, run, run_json, running
from tests.stocking import described, ids, put, remove, search

SMALL = Policy(seal_at=4, segment_cap=16)


@pytest.fixture
def url(backends):
    return backends.postgres.new_store(lease=2)


def end_lock_sessions(backends):
    backends.postgres.execute(
        "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity "
        "WHERE application_name LIKE 'shapeseek process%' AND datname IN "
        "(SELECT datname FROM pg_database ORDER BY oid DESC LIMIT 1)"
    )


def test_an_indexer_that_has_lost_the_lock_commits_nothing(backends, url):
    with Catalog(url, create=True) as old, Catalog(url) as new, old.locks.indexer():
        put(old, {"kept": described(0)})
        before = old.latest_generation()
        with pytest.raises(OutageError, match="lost its lock"), old.writing() as connection:
            advance_generation(connection)
            end_lock_sessions(backends)  # In the midst of a transaction.
        with new.locks.indexer():
            for attempt in (lambda: put(old, {"late": described(1)}), Compactor(old, SMALL).settle):
                with pytest.raises(OutageError) as caught:
                    attempt()
                assert caught.value.reason is Reason.STORE_LOCKED
            assert new.latest_generation() == before
            put(new, {"next": described(2)})
        assert sorted(ids(search(Snapshots(new), 0))) == ["kept", "next"]


def test_a_writer_that_stalls_is_ended_and_commits_nothing(url):
    with Catalog(url, create=True) as stalled, Catalog(url) as other, ThreadPoolExecutor() as threads:
        with pytest.raises(OutageError), stalled.writing() as connection:
            connection.exec_driver_sql("UPDATE store SET generation = 1000")
            threads.submit(put, other, {"a": described(0)}).result()
        assert 0 < other.latest_generation() < 1000


def test_a_standby_goes_on_when_the_indexer_is_killed_or_frozen(url, folder):
    store, names = ("--store", url), []

    def write_and_find(name):
        client.upsert([Item(name, polygon=blob(len(names) + 10))], wait=True)
        names.append(name)
        assert [image.id for image in client.list() if not image.source] == sorted(names)

    with running("serve", *store, "--port", 0) as server, running("indexer", folder, *store) as first:
        first.wait_for("Ready")
        with running("indexer", folder, *store) as second, Client(server.address) as client:
            second.wait_for(f"Standing by.*process {first.process.pid} on")
            write_and_find("before")

            first.process.send_signal(signal.SIGSTOP)
            try:
                write_and_find("while frozen")
                second.wait_for("3 unchanged")
            finally:
                first.process.send_signal(signal.SIGCONT)
            first.wait_for(f"(?s)lost its lock.*Standing by.*process {second.process.pid} on")

            second.process.kill()
            write_and_find("after the kill")
    assert run_json("check", "--no-repair", *store) == [
        {"ok": True, "images": 6, "segments": 0, "problems": []}
    ]


def test_a_restart_of_postgres_gives_clear_errors_and_then_all_goes_on(backends, url):
    with running("up", "--store", url, "--port", 0) as up, Client(up.address) as client:
        client.upsert([Item("applied", polygon=blob(0))], wait=True)
        client.upsert(Item(str(seed), polygon=blob(seed)) for seed in range(1, 300))
        children = children_of(up.process.pid)
        with backends.postgres.stopped():
            for call in (
                lambda: client.search(polygon=blob(0)),
                lambda: client.delete(["applied"]),
                client.status,
            ):
                with pytest.raises(UnavailableError, match=r"postgresql://127\.0\.0\.1:.*refused") as caught:
                    call()
                assert caught.value.reason == "STORE_UNAVAILABLE"
            up.wait_for("indexer: .*will try again")
        client.upsert([Item("after", polygon=blob(300))], wait=True)
        assert len(client.search(polygon=blob(0), k=999).hits) == 301
        assert children_of(up.process.pid) == children
        assert PASSWORD not in up.output() + "".join(children.values())


def test_searches_follow_a_database_that_goes_back_in_time(backends, url):
    with Catalog(url, create=True) as catalog:
        put(catalog, {"kept": described(0)})
        snapshots, restore = Snapshots(catalog), backends.postgres.back_up(url)
        put(catalog, {"lost": described(1)})
        assert ids(search(snapshots, 0)) == ["kept", "lost"]
        restore()
        put(catalog, {"new": described(2)})
        assert ids(search(snapshots, 0)) == ["kept", "new"]


def test_a_restart_of_s3_gives_clear_errors_and_then_all_goes_on(backends, url, tmp_path):
    store = ("--store", url)
    with (
        Catalog(url, create=True) as catalog,
        running("serve", *store, "--port", 0, SHAPESEEK_CACHE=str(tmp_path)) as server,
        Client(server.address) as client,
    ):
        put(catalog, {str(seed): described(seed) for seed in range(20)})
        Compactor(catalog, SMALL).settle()
        with backends.s3.stopped(), running("indexer", *store, "--segment-rows", 16) as indexer:
            with pytest.raises(
                UnavailableError, match=r"s3://shapes at http://127\.0\.0\.1:\d+ is out of reach"
            ):
                client.search(polygon=blob(0))
            client.upsert(Item(str(seed), polygon=blob(seed)) for seed in range(20, 60))
            indexer.wait_for("Compaction will try again: s3://shapes")
            backends.s3.start()
            eventually(lambda: client.status().collections[0].segments == 5, "the new rows are sealed")
            settled = Snapshots(catalog).newest("default")
            assert ([one.row_count for one in settled.segments], settled.fresh) == ([16, 4, 16, 16, 8], ())
        assert len(client.search(polygon=blob(0), k=99).hits) == 60
    assert run_json("check", "--no-repair", *store)[0]["problems"] == []


def test_the_cache_keeps_to_its_bound_and_searches_stay_whole(url, tmp_path, monkeypatch):
    def cached():
        return sum(path.stat().st_size for path in tmp_path.glob("*.segment"))

    with Catalog(url, create=True) as catalog:
        put(catalog, {str(seed): described(seed) for seed in range(160)})
        Compactor(catalog, SMALL).settle()
        size = max(status.st_size for status in catalog.files.stamps().values())
        expected = search(Snapshots(catalog), 0, k=999).hits
    monkeypatch.setenv("SHAPESEEK_CACHE", str(tmp_path))
    monkeypatch.setenv("SHAPESEEK_CACHE_GIB", str(3.5 * size / 2**30))
    with Catalog(url) as catalog:
        snapshots = Snapshots(catalog)
        assert (search(snapshots, 0, k=999).hits, len(expected)) == (expected, 160)
        assert 2.5 * size < cached() <= 3.5 * size
        in_use = set(tmp_path.glob("*.segment"))
        assert in_use == {
            catalog.files.mapped_path(one.name) for one in list(snapshots.current("default").segments)[:3]
        }

        del snapshots
        remove(catalog, map(str, range(150)))
        Compactor(catalog, SMALL).settle()
        assert len(search(Snapshots(catalog), 0, k=999).hits) == 10
        assert set(tmp_path.glob("*.segment")) == set(map(catalog.files.mapped_path, catalog.files.stamps()))


def test_stores_that_share_a_prefix_leave_each_others_files_alone(backends):
    with Catalog(backends.postgres.new_store(), create=True) as one:
        put(one, {str(seed): described(seed) for seed in range(10)})
        Compactor(one, SMALL).settle()
        with Catalog(backends.postgres.new_store(), create=True) as other:
            Compactor(other, SMALL).settle()
        assert len(one.files.stamps()) == 1


def test_any_id_is_answered_and_listed_as_on_one_machine(catalog):
    names = ["a", "B", "a b", "a/b", "a0", "é", "Z", "_", "ロ", "😀", "x" * 1_024]
    put(catalog, dict.fromkeys(names, described(0)))
    with running("serve", "--store", catalog.store, "--port", 0) as server, Client(server.address) as client:
        assert [image.id for image in client.list(page_size=2)] == sorted(names)
        for call, reason in (
            (lambda: client.get("a\0"), "IMAGE_NOT_FOUND"),
            (lambda: client.search(id="a\0"), "IMAGE_NOT_FOUND"),
            (lambda: client.delete(["a\0"]), "INVALID_ARGUMENT"),
        ):
            with pytest.raises(ShapeseekError) as caught:
                call()
            assert caught.value.reason == reason


def test_a_mistake_in_the_settings_is_named_and_the_password_is_not(backends, url, folder):
    bare, port = url.partition("?")[0], str(backends.postgres.port)
    no_keys = dict.fromkeys(("AWS_ACCESS_KEY_ID", "AWS_METADATA_ENDPOINT"), "")
    for store, variables, cause in (
        (bare, {}, "add `?files=s3://BUCKET/PREFIX`"),
        (f"{bare}?files=/tmp/files", {}, "must look like s3://"),
        (f"{url}&sslmod=require", {}, "no parameter `sslmod`"),
        (url.replace("@", "x@"), {}, "password authentication failed"),
        (url.replace(PASSWORD, f"a@{PASSWORD}"), {}, "percent-encoded"),
        (url.replace(PASSWORD, f"{PASSWORD}/a"), {}, "percent-encoded"),
        (url.replace(PASSWORD, f"{PASSWORD}?a"), {}, "percent-encoded"),
        (url.replace(port, str(free_port())), {}, "refused"),
        (url.replace("postgresql", "mysql"), {}, "A store is a folder, or a URL"),
        (url, {"AWS_SECRET_ACCESS_KEY": "wrong"}, "SignatureDoesNotMatch"),
        (url, no_keys, "needs keys"),
    ):
        told = run("index", folder, "--store", store, status=1, **variables).stderr
        assert cause in told and PASSWORD not in told
    run("index", folder, "--store", url)
    for place in (bare, bare.replace("@", f"@127.0.0.1:{free_port()},")):
        assert run_json("status", "--store", place)[0]["images"] == 3
    assert (
        "keeps its files in s3://shapes/stores"
        in run("status", "--store", f"{bare}?files=s3://b", status=1).stderr
    )


def test_the_migrations_run_on_postgres(url):
    with Catalog(url, create=True) as catalog:
        put(catalog, {"old": described(0)})
        with catalog.writing(publish=False) as connection:
            connection.exec_driver_sql(
                "".join(f"ALTER TABLE {table} DROP row_checksum; " for table in schema.tables.tables)
                + "DROP TABLE directories; DROP INDEX images_by_digest; ALTER TABLE images DROP listed_id; "
                "ALTER TABLE images DROP resolution, DROP unit, DROP stated_unit, DROP scene_count; "
                "ALTER TABLE outlines DROP part; ALTER TABLE writes DROP unit; ALTER TABLE store DROP id; "
                "DROP TABLE scenes; DROP TABLE changes; "
                "ALTER TABLE departed_files DROP listed_id, DROP file_stamp; "
                "ALTER TABLE sources DROP column_types; UPDATE store SET format_version = 3; "
                "UPDATE alembic_version SET version_num = '3'"
            )
    with Catalog(url) as catalog:
        assert (ids(search(Snapshots(catalog), 0)), check(catalog, repair=False).problems) == (["old"], [])
