import re
from concurrent.futures import ThreadPoolExecutor

import pytest

from shapeseek.client import Client, DeadlineError, Item, NotFoundError, WriteError
from tests.drawing import FLAG, SQUARE, blob, png, star
from tests.processes import running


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
        Item("nan", polygon=SQUARE, metadata={"x": float("nan")}),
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
