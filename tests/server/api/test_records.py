from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from shapeseek.client import Item, WriteError
from shapeseek.v1 import shapeseek_pb2 as api
from tests.drawing import FLAG, SQUARE, blob, png
from tests.processes import run

pytestmark = pytest.mark.both_stores


def test_a_create_only_write_never_replaces_an_image(client, service, tmp_path):
    def create(image_id, n):
        return Item(image_id, polygon=blob(n), metadata={"n": n}, create_only=True)

    with pytest.raises(WriteError) as caught:
        client.upsert([create("a", 1), create("a", 2), create("b", 3)], wait=True)
    assert [write.reason for write in caught.value.writes] == [None, "ID_TAKEN", None]
    client.delete(["b"])
    client.upsert([create("b", 4)], wait=True)
    (path := tmp_path / "flag.png").write_bytes(png(FLAG))
    place = ("--server", service.address, "--collection", client.collection)
    assert "was kept" in run("add", path, "--id", "a", "--create-only", *place, status=1).stderr
    assert [image.metadata for image in client.list()] == [{"n": 1}, {"n": 4}]

    def race(n):
        with suppress(WriteError):
            return client.upsert([create("raced", n)], wait=True) and {"n": n}

    with ThreadPoolExecutor(8) as threads:
        assert list(filter(None, threads.map(race, range(8)))) == [client.get("raced").metadata]


def test_images_are_found_and_counted_by_part_of_their_ids(client, stub, service):
    names = [f"{folder}/{word}-{n}.svg" for folder in "ab" for word in ("Logo", "icon") for n in range(3)]
    client.upsert(Item(name, polygon=SQUARE, metadata={"in": name[0]}) for name in names)
    client.delete(["a/Logo-0.svg"], wait=True)
    logos = [name for name in names[1:] if "Logo" in name]
    assert [image.id for image in client.list(id_contains="lOGO", page_size=2)] == logos
    counts = [client.count(id_contains=part) for part in ("", "logo", "-", "svga", "%", "\0")]
    assert (counts, client.count(id_contains="logo", filter={"in": "b"})) == ([11, 5, 11, 0, 0, 0], 3)
    for part, listed in (("", names[1:]), ("logo", logos)):
        page = stub.List(
            api.ListRequest(collection=client.collection, id_contains=part, offset=3, page_size=2)
        )
        assert ([image.id for image in page.images], page.total_size) == (listed[3:5], len(listed))
    command = (
        "list",
        "--server",
        service.address,
        "--collection",
        client.collection,
        "--id-contains",
        "logo",
    )
    assert (run(*command).stdout.split(), run(*command, "--count").stdout) == (logos, "5\n")


def test_a_failed_upload_is_listed_until_its_id_is_stored(client):
    items = [Item(name, image=b"text") for name in "aab"] + [Item("c", polygon=FLAG, create_only=True)] * 2
    with pytest.raises(WriteError):
        client.upsert(items, wait=True)
    assert [(one.id, one.reason) for one in client.failed_files(uploads=True)] == [
        ("a", "NOT_AN_IMAGE"),
        ("b", "NOT_AN_IMAGE"),
    ]
    client.upsert([Item("a", polygon=FLAG)], wait=True)
    assert [one.id for one in client.failed_files(uploads=True)] == ["b"]


def test_metadata_from_pandas_is_accepted(client):
    table = pd.DataFrame(
        {
            "weight": [1.5, np.nan],
            "count": pd.array([7, None], "Int64"),
            "day": pd.to_datetime(["2024-01-31", None]),
            "seen": pd.to_datetime(["2024-01-31 08:30:00Z", None]),
            "took": pd.to_timedelta(["90s", None]),
        }
    )
    scalars = {
        "at": np.datetime64("2024-01-31T08:30", "ns"),
        "none": np.datetime64("NaT", "ns"),
        "on": np.True_,
    }
    scalars |= {"sizes": np.array([2, np.nan], np.float32), "price": Decimal("1.5"), "days": table["day"]}
    rows = [table.iloc[0], table.to_dict("records")[1], scalars]
    client.upsert((Item(str(n), polygon=FLAG, metadata=row) for n, row in enumerate(rows)), wait=True)
    assert [image.metadata for image in client.list()] == [
        {"weight": 1.5, "count": 7, "day": "2024-01-31", "seen": "2024-01-31T08:30:00+00:00", "took": 90},
        dict.fromkeys(table),
        {
            "at": "2024-01-31T08:30:00",
            "none": None,
            "on": True,
            "sizes": [2, None],
            "price": 1.5,
            "days": ["2024-01-31", None],
        },
    ]
