import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from shapeseek.client import Client, DeadlineError, Item, MetadataUpdate, NotFoundError, WriteError
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables import writes
from shapeseek.store.tables.writes import Action, Write
from shapeseek.v1 import shapeseek_pb2 as api
from tests.drawing import FLAG, SQUARE, blob, png, star
from tests.processes import run, running
from tests.stocking import metadata_by_id

pytestmark = pytest.mark.both_stores


def test_an_upsert_is_searchable_replaces_and_can_be_deleted(client):
    metadata = {
        "kind": "logo",
        "year": 2**60,
        "weight": 1.0,
        "live": True,
        "tags": ["é", None],
        "size": {"x": 1},
    }
    client.upsert([Item("a", image=png(star()), metadata=metadata), Item("b", polygon=FLAG)], wait=True)
    hit = client.search(polygon=star()).hits[0]
    assert (hit.id, hit.metadata) == ("a", metadata)
    stored = client.get("a")
    assert (stored.width, stored.outline_count, stored.source) == (160, 1, None)
    assert {name: type(value) for name, value in stored.metadata.items()} == {
        name: type(value) for name, value in metadata.items()
    }
    assert client.search(image=client.preview("a")).hits[0].id == "a"

    client.upsert([Item("a", polygon=SQUARE)], wait=True)
    assert [(hit.id, hit.score == 1) for hit in client.search(polygon=SQUARE).hits] == [
        ("a", True),
        ("b", False),
    ]

    client.delete(["a", "never stored"], wait=True)
    assert [hit.id for hit in client.search(polygon=SQUARE).hits] == ["b"]
    with pytest.raises(NotFoundError):
        client.get("a")


def test_writes_apply_in_order(client):
    client.upsert([Item("a", polygon=FLAG), Item("b", polygon=FLAG)])
    client.delete(["a", "b"])
    client.upsert([Item("a", polygon=star()), Item("a", polygon=SQUARE)], wait=True)
    assert [(hit.id, hit.score) for hit in client.search(polygon=SQUARE).hits] == [("a", 1)]


def test_bad_items_fail_alone_and_leave_what_was_stored(client, tmp_path):
    client.upsert([Item("kept", polygon=FLAG)], wait=True)
    items = [
        Item("kept", image=b"not an image"),
        Item("flat", polygon=[(0, 0), (1, 1), (2, 2)]),
        Item("missing", image=tmp_path / "missing.png"),
        Item("good", polygon=SQUARE),
        Item("", polygon=SQUARE),
        Item("infinite", polygon=SQUARE, metadata={"x": float("inf")}),
        Item("wordy", polygon=SQUARE, metadata={"x": "x" * 70_000}),
        Item("empty", image=b""),
    ]
    with pytest.raises(WriteError, match="7 of 8 writes failed") as caught:
        client.upsert(items, wait=True)
    assert [write.reason for write in caught.value.writes] == [
        *("NOT_AN_IMAGE", "INVALID_POLYGON", "UNREADABLE_FILE", None),
        *("INVALID_ARGUMENT", "INVALID_ARGUMENT", "LIMIT_EXCEEDED", "EMPTY_IMAGE"),
    ]
    assert [image.id for image in client.list()] == ["good", "kept"]
    assert client.search(polygon=FLAG).hits[0].score == 1


def test_an_outcome_can_be_looked_up_later(client):
    written = client.upsert([Item("good", polygon=FLAG), Item("bad", image=b"junk")])
    outcomes = client.writes([write.write_id for write in written], wait=True)
    assert [(write.id, write.state, write.reason) for write in outcomes] == [
        ("good", "applied", None),
        ("bad", "failed", "NOT_AN_IMAGE"),
    ]
    with pytest.raises(NotFoundError):
        client.writes([10**12])


def test_a_folders_ids_cannot_be_written(blobs):
    for write in (
        lambda: blobs.delete(["blobs/1.png"], wait=True),
        lambda: blobs.upsert([Item("blobs/1.png", polygon=FLAG)], wait=True),
        lambda: blobs.upsert([Item("blobs/new.png", polygon=FLAG)], wait=True),
    ):
        with pytest.raises(WriteError, match="Change the file"):
            write()
    assert blobs.search(polygon=blob(1)).hits[0].id == "blobs/1.png"


def test_a_long_iterable_is_stored_sealed_and_listed_whole(client):
    names = [f"ü {number:04}" for number in range(2_500)]
    client.upsert((Item(name, polygon=blob(seed, 32)) for seed, name in enumerate(names)), wait=True)
    assert [image.id for image in client.list(page_size=333)] == names
    assert client.search(polygon=blob(2_222, 32)).hits[0].id == names[2_222]


def test_each_of_many_writers_reads_its_own_writes(client):
    def write_and_read(seed):
        client.upsert([Item(str(seed), polygon=blob(seed))], wait=True)
        stored = client.search(polygon=blob(seed)).hits[0].id
        client.delete([str(seed)], wait=True)
        return stored, str(seed) in [hit.id for hit in client.search(polygon=blob(seed)).hits]

    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(write_and_read, range(48))) == [(str(seed), False) for seed in range(48)]


def test_a_write_outlives_a_killed_server_and_waits_for_an_indexer(tmp_path):
    serve = ("serve", "--store", tmp_path, "--port", 0)
    with running(*serve) as server, Client(server.address, timeout=1.5) as client:
        with pytest.raises(DeadlineError, match=r"no indexer is running.*write is kept") as caught:
            client.upsert([Item("a", polygon=FLAG)], wait=True)
        assert (client.status().pending_writes, client.status().indexer_running) == (1, False)
        assert client.search(polygon=FLAG).hits == []
        server.process.kill()
    write_id = int(re.search(r"from (\d+)", caught.value.message)[1])
    with running(*serve) as server, Client(server.address) as client, running("indexer", "--store", tmp_path):
        assert client.writes([write_id], wait=True)[0].state == "applied"
        assert client.search(polygon=FLAG).hits[0].id == "a"
        assert client.status().indexer_running


def test_metadata_changes_without_touching_the_shape(client):
    client.upsert([Item("a", image=png(star()), metadata={"kind": "logo", "year": 1998, "old": True})])
    client.update_metadata({"a": {"year": 2020, "old": None}}, wait=True)
    [hit] = client.search(image=png(star())).hits
    assert (hit.score, hit.metadata, client.original("a")) == (1, {"kind": "logo", "year": 2020}, png(star()))

    changes = [MetadataUpdate("missing", {}), MetadataUpdate("a", {"x": 1}, replace=True)]
    with pytest.raises(WriteError) as caught:
        client.update_metadata(changes, wait=True)
    assert [write.reason for write in caught.value.writes] == ["IMAGE_NOT_FOUND", None]
    assert client.get("a").metadata == {"x": 1}


def test_metadata_cannot_grow_past_its_limit_by_merging(client):
    client.upsert([Item("a", polygon=FLAG, metadata={"x": "x" * 40_000})])
    with pytest.raises(WriteError, match="bytes of metadata"):
        client.update_metadata({"a": {"y": "y" * 40_000}}, wait=True)
    assert list(client.get("a").metadata) == ["x"]


def test_repeating_an_upsert_changes_nothing(service, client):
    items = [Item("a", image=png(star()), metadata={"x": 1}), Item("b", polygon=FLAG)]
    client.upsert(items, wait=True)
    with Catalog(service.store) as catalog:
        before = catalog.latest_generation()
        client.upsert(items, wait=True)
        assert catalog.latest_generation() == before
    client.delete(["a"])
    client.upsert([Item("a", image=png(star()))], wait=True)
    assert (client.get("a").metadata, client.original("b")) == ({}, list(map(tuple, FLAG.tolist())))


def test_a_late_retry_does_not_bring_a_deleted_image_back(stub, client):
    request = api.UpsertRequest(
        collection=client.collection, items=[Item("a", polygon=FLAG).message()], wait=True, request_id="once"
    )
    first = stub.Upsert(request)
    client.delete(["a"], wait=True)
    assert (stub.Upsert(request), list(client.list())) == (first, [])
    request.items[0].polygon.xy[0] += 0.1  # The same id on other content is another call.
    stub.Upsert(request)
    assert [image.id for image in client.list()] == ["a"]


def test_a_stream_takes_writes_of_every_kind_in_order(stub, client):
    changes = [
        *(api.Change(upsert=Item(name, polygon=FLAG).message()) for name in "ab"),
        api.Change(update_metadata=MetadataUpdate("b", {"x": 1}).message()),
        api.Change(),
        api.Change(delete="a"),
    ]
    replies = stub.WriteStream(
        api.WriteStreamRequest(collection=client.collection, changes=[change]) for change in changes
    )
    outcomes = client.writes([write.write_id for reply in replies for write in reply.writes], wait=True)
    assert [write.reason for write in outcomes] == [None, None, None, "INVALID_ARGUMENT", None]
    assert [(image.id, image.metadata) for image in client.list()] == [("b", {"x": 1})]


def test_a_collection_is_made_deleted_and_made_again_empty(client, blobs):
    client.create_collection()
    assert client.search(polygon=FLAG).hits == []
    client.upsert((Item(str(seed), polygon=blob(seed, 16)) for seed in range(1_100)), wait=True)
    assert client.search(polygon=FLAG).hits
    client.delete_collection(client.collection, wait=False)
    client.upsert([Item("new", polygon=FLAG)], wait=True)
    assert [hit.id for hit in client.search(polygon=FLAG).hits] == ["new"]
    client.delete_collection(client.collection)
    for call in (lambda: client.search(polygon=FLAG), lambda: client.delete_collection(client.collection)):
        with pytest.raises(NotFoundError):
            call()
    assert client.collection not in [collection.name for collection in client.collections()]
    assert len(list(blobs.list())) == 40


def test_outcomes_stay_known_when_their_rows_are_cleared(catalog, monkeypatch):
    refused = Write("default", Action.DELETE, "bad", refusal=ShapeseekError(Reason.INVALID_ARGUMENT, "No."))
    good = Write("default", Action.DELETE, "good")
    monkeypatch.setattr(writes, "WRITES_LISTED", 1)
    with catalog.writing() as connection:
        keys = writes.enqueue(connection, [refused, good, good, good])
        writes.finish(connection, {keys[1]: good, keys[3]: good}, {})
        writes.forget_old_outcomes(connection)
        assert [(one.target, one.state) for one in writes.outcomes(connection, keys)] == [
            *(("bad", "failed"), ("", "applied"), ("good", "pending"), ("good", "applied"))
        ]
        monkeypatch.setattr(writes, "FAILURE_DAYS", -1)
        writes.forget_old_outcomes(connection)
        with pytest.raises(ShapeseekError, match="no write"):
            writes.outcomes(connection, keys[:1])


def test_a_load_that_one_server_reports_as_applied_is_searchable_on_another(service, client):
    with (
        running("serve", "--store", service.store, "--port", 0) as second,
        Client(second.address, collection=client.collection) as other,
    ):
        for load in range(5):
            client.upsert(
                (Item(str(n), polygon=FLAG, metadata={"load": load}) for n in range(200)), wait=True
            )
            assert len(other.search(polygon=FLAG, k=999, filter={"load": load}).hits) == 200


def test_a_file_with_any_name_can_be_given_metadata(catalog, folder):
    names = ["two\nlines.png", "/".join(["x" * 250] * 5) + "/long.png"]
    for seed, name in enumerate(names):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / f"{seed}.png").rename(folder / name)
    run("index", folder, "--store", catalog.store)
    run("update", *(f"art/{name}" for name in names), "--metadata", '{"x": 1}', "--store", catalog.store)
    assert [metadata_by_id(catalog)[f"art/{name}"] for name in names] == [{"x": 1}] * 2
