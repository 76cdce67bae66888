import asyncio
import json
import random
import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from hashlib import sha256
from itertools import islice

import grpc
import pytest

from shapeseek.client import (
    AsyncClient,
    BusyError,
    Client,
    HistoryLostError,
    InvalidInputError,
    Item,
    NotFoundError,
)
from shapeseek.indexer.checking import check
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.indexer.folders.folder import Folder
from shapeseek.local import LocalClient
from shapeseek.server.api import watch_calls
from shapeseek.store.backups import back_up, restore
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables import change_log, schema
from shapeseek.store.tables.collections import ensure_collection
from shapeseek.store.tables.image_changes import NewImage, put_images, revise_images
from shapeseek.v1 import shapeseek_pb2 as api
from shapeseek.v1.shapeseek_pb2_grpc import ShapeSeekServiceStub
from tests.drawing import FLAG, blob, png
from tests.processes import eventually, free_port, http, running
from tests.server.monitoring import metric
from tests.stocking import DIGEST, described, metadata_by_id, overwrite, put, remove
from tests.store.test_formats import unpack_sample


def told(events):
    return [(event.kind, event.id) for event in events if event.kind != "caught_up"]


def token_now(client):
    return client.changes(existing=False).resume_token


def since(client, token, **options):
    return told(client.watch(token, follow=False, **options))


@pytest.fixture
def local(catalog):
    with LocalClient(catalog.store, isolated=False) as opened:
        yield opened


def test_each_kind_of_write_is_told_once_and_in_order(client):
    client.upsert([Item("old", polygon=FLAG)], wait=True)
    events = client.watch()
    assert [(one.kind, one.id) for one in islice(events, 2)] == [("existing", "old"), ("caught_up", None)]

    picture = png(FLAG)
    client.upsert([Item("a", picture, metadata={"n": 1})], wait=True)
    added = next(events)
    assert (added.kind, added.image, added.sha256) == ("added", client.get("a"), sha256(picture).hexdigest())
    for write in (
        partial(client.upsert, [Item("a", picture, metadata={"n": 1})]),
        partial(client.update_metadata, {"a": {"n": 1}}),
        partial(client.delete, ["never stored"]),
        partial(client.update_metadata, {"a": {"n": 2}}),
        partial(client.upsert, [Item("a", polygon=blob(1))]),
        partial(client.delete, ["a"]),
        partial(client.delete_collection, client.collection),
        partial(client.upsert, [Item("b", polygon=FLAG)]),
    ):
        write(wait=True)
    expected = [("metadata_changed", "a"), ("replaced", "a"), ("deleted", "a"), ("deleted", "old")]
    expected += [("collection_deleted", None), ("collection_created", None), ("added", "b")]
    later = list(islice((one for one in events if one.kind != "caught_up"), len(expected)))
    assert told(later) == expected
    for done, event in enumerate(later, 1):
        assert since(client, event.resume_token) == expected[done:]


def test_a_folders_moves_and_a_reextraction_are_told(catalog, indexer, folder, local):
    indexer.sync(Folder(str(folder)))
    token = token_now(local)
    (folder / "0.png").rename(folder / "moved.png")
    (folder / "1.png").unlink()
    (folder / "2.png").touch()
    indexer.sync(Folder(str(folder)))
    overwrite(catalog, schema.images, schema.images.c.id == "art/2.png", extractor_version=1)
    indexer.redo_outdated()
    events = local.changes(token).events
    assert told(events) == [("moved", "art/moved.png"), ("deleted", "art/1.png"), ("reindexed", "art/2.png")]
    assert [event.previous_id for event in events] == ["art/0.png", None, None]


@pytest.mark.parametrize("filter", ["", "n > 4"])
def test_a_copy_ends_up_equal_however_reads_and_writes_interleave(catalog, filter, monkeypatch):
    monkeypatch.setattr(change_log, "MAX_SCANNED", 7)
    monkeypatch.setattr(watch_calls, "PAGE_BYTES", 300)
    rng, names = random.Random(1), [f"{number:02}" for number in range(20)]

    def write():
        some, collection = rng.sample(names, 4), rng.choice(["default", "default", "other"])
        match rng.randrange(4):
            case 0 | 1:
                put(
                    catalog, dict.fromkeys(some, described(0)), lambda _: {"n": rng.randrange(10)}, collection
                )
            case 2:
                remove(catalog, some[:2], collection)
            case 3:
                changes = {some[0]: {"id": some[1]}, some[2]: {"metadata": f'{{"n": {rng.randrange(10)}}}'}}
                with catalog.writing() as connection:
                    revise_images(connection, ensure_collection(connection, collection), changes)

    put(catalog, dict.fromkeys(names, described(0)), lambda name: {"n": int(name) % 10})
    with LocalClient(catalog.store, isolated=False) as client:
        for _ in range(3):
            copy, token, writes_left = {}, None, 15
            while True:
                page = client.changes(token, filter=filter)
                taken = page.events[: rng.randrange(1, 6)]
                for event in taken:
                    copy.pop(event.previous_id, None)
                    copy.pop(event.id, None)
                    copy |= {event.id: event.image.metadata} if event.image else {}
                token = (page if taken == page.events else taken[-1]).resume_token
                if writes_left:
                    write()
                    writes_left -= 1
                elif page.caught_up and taken == page.events:
                    break
            stored = metadata_by_id(catalog).items()
            assert copy == {name: values for name, values in stored if values["n"] > 4 or not filter}


def test_a_search_sees_what_was_told_in_the_midst_of_a_bulk_load(catalog, local):
    put(catalog, {"first": described(0)})
    assert len(local.search(polygon=blob(1)).hits) == 1
    token = token_now(local)
    with catalog.writing(publish=False) as connection:
        put_images(
            connection, ensure_collection(connection, "default"), [NewImage("new", described(1), DIGEST)]
        )
    with LocalClient(catalog.store, isolated=False) as another:
        assert since(another, token) == [("added", "new")]
    assert local.search(polygon=blob(1)).hits[0].id == "new"


def test_history_outlives_compaction_and_ends_with_an_error_once_it_has_expired(catalog, local, monkeypatch):
    monkeypatch.setattr(change_log, "KEPT_ENTRIES", 2)
    at_start = token_now(local)
    put(catalog, {str(seed): described(seed) for seed in range(8)})
    in_listing, after_adding = local.changes().events[0].resume_token, token_now(local)
    remove(catalog, "0123")
    compactor = Compactor(catalog, Policy(seal_at=2))
    compactor.settle()
    compactor.tidy()
    assert len(since(local, at_start)) == 1 + 8 + 4

    overwrite(catalog, schema.changes, schema.changes.c.kind != "deleted", made_at=0)
    compactor.tidy()
    assert sorted(since(local, after_adding)) == [("deleted", name) for name in "0123"]
    with pytest.raises(HistoryLostError, match="without a token"):
        local.changes(at_start)

    overwrite(catalog, schema.changes, made_at=0)
    latest = token_now(local)
    compactor.tidy()
    for token in (after_adding, in_listing):
        with pytest.raises(HistoryLostError):
            local.changes(token)
    assert (since(local, latest), since(local, None)) == ([], [("existing", name) for name in "4567"])


def test_a_restored_backup_honours_only_the_tokens_from_before_it(catalog, local, new_store, tmp_path):
    empty = token_now(local)
    put(catalog, {"kept": described(0)})
    before = token_now(local)
    back_up(catalog, tmp_path / "backup.zip")
    put(catalog, {"lost": described(1)})
    after = token_now(local)
    restore(tmp_path / "backup.zip", store := new_store())
    with Catalog(store) as restored, LocalClient(store) as client:
        assert client.changes().store_id == local.changes().store_id
        for _ in range(2):  # The second time, the log is as long as it was.
            with pytest.raises(HistoryLostError):
                client.changes(after)
            put(restored, {"other": described(2)})
        assert since(client, before) == [("added", "other"), ("reindexed", "other")]
    with LocalClient(new_store()) as stranger, pytest.raises(HistoryLostError):
        stranger.changes(empty)


def test_a_repaired_log_skips_nothing_in_silence(catalog, local):
    tokens = [token_now(local)]
    for name in "ab":
        put(catalog, {name: described(0)})
        tokens.append(token_now(local))
    with catalog.writing() as connection:
        connection.exec_driver_sql("UPDATE changes SET collection_name = 'defaulu' WHERE id = 'a'")
    assert [one.repaired for one in check(catalog, repair=True).problems] == [True]
    for token in tokens:
        with pytest.raises(HistoryLostError):
            local.changes(token)
    token = token_now(local)
    remove(catalog, "a")
    assert since(local, token) == [("deleted", "a")]


def test_a_store_of_the_first_release_is_listed_and_then_followed(tmp_path):
    pages = []
    for home in (tmp_path / "one", tmp_path / "two"):
        unpack_sample(3, home)
        with LocalClient(home / ".shapeseek", isolated=False) as client:
            pages.append(client.changes())
    assert pages[0] == pages[1]
    assert told(pages[0].events) == [
        ("existing", one) for one in ("art/0.png", "art/1.png", "fresh", "picture")
    ]
    with LocalClient(home / ".shapeseek", isolated=False) as client:
        client.delete(["fresh"])
        assert {("added", "pending"), ("deleted", "fresh")} == set(since(client, pages[0].resume_token))


def test_bad_requests_say_what_is_wrong(client, blobs):
    with pytest.raises(NotFoundError):
        client.watch()
    token = token_now(blobs)
    for bad in (token, token[:-4], "é", "AAAA"):
        with pytest.raises(InvalidInputError, match="given for the collection"):
            client.changes(bad)
    with pytest.raises(InvalidInputError, match="wait_seconds"):
        blobs.changes(token, wait_seconds=float("nan"))


def test_a_change_reaches_a_stream_a_long_poll_and_an_asynchronous_client(service, client, stub):
    client.create_collection()
    stream = stub.Watch(api.WatchRequest(collection=client.collection))
    first = next(stream)
    assert (list(first.events), first.caught_up) == ([], True)
    poll = {"collection": client.collection, "resume_token": first.resume_token, "wait_seconds": 50}

    async def follow():
        async with AsyncClient(service.address, collection=client.collection) as connected:
            return await anext(one.id async for one in connected.watch(first.resume_token) if one.id)

    with ThreadPoolExecutor() as threads:
        polled = threads.submit(http, service.http_port, "/v1/ListChanges", poll)
        followed = threads.submit(asyncio.run, follow())
        eventually(lambda: metric(service, "watchers") >= 3, "all three wait")
        client.upsert([Item("a", polygon=FLAG)])
    [event] = json.loads(polled.result()[1])["events"]
    assert (event["kind"], event["id"], followed.result()) == ("CHANGE_KIND_ADDED", "a", "a")
    assert [one.id for one in next(stream).events] == ["a"]
    stream.cancel()
    eventually(lambda: metric(service, "watchers") == 0, "the server has let them go")


def test_a_local_client_follows_until_it_is_closed(local_catalog):
    with ThreadPoolExecutor() as threads, LocalClient(local_catalog.store) as client:
        events = client.watch()
        assert next(events).kind == "caught_up"
        waiting = threads.submit(lambda: told(islice(events, 2)))
        put(local_catalog, {"a": described(0)})
        assert waiting.result() == [("collection_created", None), ("added", "a")]
        rest = threads.submit(list, events)
    assert "closed" in str(rest.exception())


def test_followers_hold_up_neither_searches_nor_a_stop_and_go_on_after_it(local_catalog):
    put(local_catalog, {"a": described(0)})
    serve = ("serve", "--store", local_catalog.store, "--port", free_port(), "--http-port", 0)
    with ExitStack() as stack:
        threads = stack.enter_context(ThreadPoolExecutor())
        server = stack.enter_context(running(*serve, "--max-calls", 3, "--drain-seconds", 600))
        patient = stack.enter_context(Client(server.address, retry_for=60))
        hasty = stack.enter_context(Client(server.address, retry_for=0))
        stub = ShapeSeekServiceStub(stack.enter_context(grpc.insecure_channel(server.address)))
        token = token_now(hasty)
        stream = stub.Watch(api.WatchRequest(resume_token=token))
        followed = threads.submit(next, (one for one in patient.watch(token) if one.id))
        poll = {"resume_token": token, "wait_seconds": 50}
        polled = threads.submit(http, server.http_port, "/v1/ListChanges", poll)
        eventually(lambda: metric(server, "watchers") == 3, "every slot is taken")
        with pytest.raises(BusyError):
            hasty.changes()
        assert hasty.search(id="a").hits[0].id == "a"

        server.process.send_signal(signal.SIGTERM)
        assert server.process.wait(60) == 0
        with pytest.raises(grpc.RpcError) as ended:
            list(stream)
        assert (ended.value.code(), polled.result()[0]) == (grpc.StatusCode.UNAVAILABLE, 503)
        put(local_catalog, {"b": described(1)})
        stack.enter_context(running(*serve))
        assert followed.result().id == "b"
