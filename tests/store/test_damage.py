import shutil
import sqlite3
import struct
import zipfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import select, update

from shapeseek.client import Client, Item, UnavailableError
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.checking import check
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.indexer.folders.folder import Folder
from shapeseek.store.backends.catalog_file import CATALOG_FILE
from shapeseek.store.backups import back_up
from shapeseek.store.catalog import Catalog
from shapeseek.store.index.segment_data import SegmentData
from shapeseek.store.index.segment_files import packed
from shapeseek.store.index.snapshot import Snapshots
from shapeseek.store.tables import schema
from shapeseek.store.tables.checksums import checksum_of
from shapeseek.store.tables.writes import Action, Write, enqueue, outcomes
from tests.drawing import FLAG, blob, encoded, png, scene
from tests.processes import eventually, run, run_json, running
from tests.stocking import described, metadata_by_id, overwrite, put, remove


def execute(catalog, statement):
    with catalog.writing(publish=False) as connection:
        connection.exec_driver_sql(statement)


@pytest.mark.parametrize(
    ("statement", "cause"),
    [
        (None, "cannot be read"),
        ("UPDATE segments SET checksum = 1, row_checksum = row_checksum - checksum + 1", "checksum"),
        ("UPDATE segments SET last_key = 7", "`segments` has a damaged row"),
        ("DELETE FROM segments", "in no segment"),
        ("metadata", "does not agree"),
        ("UPDATE collections SET image_count = 5", "counts"),
    ],
)
def test_check_finds_and_repairs(catalog, sealed, statement, cause):
    if statement == "metadata":
        overwrite(catalog, schema.images, schema.images.c.id == "7", metadata='{"x":1}')
    else:
        execute(catalog, statement) if statement else sealed.unlink()
    [problem] = check(catalog, repair=False).problems
    assert (cause in problem.message, problem.repaired) == (True, False)
    assert [one.repaired for one in check(catalog, repair=True).problems] == [True]
    assert vars(check(catalog, repair=True)) == {"images": 200, "segments": 1, "problems": []}


def test_the_command_reports_and_repairs(catalog, sealed):
    sealed.unlink()
    store = ("--store", catalog.store)
    assert "cannot be read" in run("check", "--no-repair", *store, status=1).stdout
    assert "Repaired." in run("check", *store).stdout
    assert run_json("check", *store) == [{"ok": True, "images": 200, "segments": 1, "problems": []}]


def test_check_rebuilds_nothing_from_a_damaged_catalog(catalog, sealed):
    execute(catalog, "DELETE FROM outlines WHERE image = 3")
    execute(catalog, "DELETE FROM segments")
    assert "Restore a backup" in run("check", "--store", catalog.store, status=1).stdout
    assert sealed.is_file()


def with_a_bit_flipped(value):
    match value:
        case bool():
            return not value
        case int():
            return value ^ 64
        case float():
            return struct.unpack("<d", with_a_bit_flipped(struct.pack("<d", value)))[0]
        case str():
            return with_a_bit_flipped(value.encode()).decode()
    return bytes([value[0] ^ 1]) + value[1:]


@given(
    st.lists(st.integers(-(2**63), 2**63 - 1) | st.floats() | st.binary(min_size=1), min_size=1), st.data()
)
def test_a_flipped_bit_in_any_value_changes_the_checksum(values, data):
    at = data.draw(st.integers(0, len(values) - 1))
    changed = [*values[:at], with_a_bit_flipped(values[at]), *values[at + 1 :]]
    assert checksum_of(changed) != checksum_of(values) and 0 <= abs(checksum_of(values)) < 2**63


def test_check_and_backup_find_a_flipped_bit_in_every_column(catalog, indexer, folder, tmp_path):
    (folder / "bad.png").write_bytes(b"")
    (tmp_path / "art.csv").write_text("file,kind\n0.png,logo\n1.png,icon\n")
    put(catalog, {f"blob {seed}": described(seed) for seed in range(40)})
    indexer.sync(Folder(str(folder), sidecar=str(tmp_path / "art.csv")))
    (folder / "0.png").unlink()
    (folder / "1.png").rename(folder / "moved.png")
    indexer.sync(Folder(str(folder)))
    uploads = [
        Write("default", Action.UPSERT, "picture", "{}", picture=png(FLAG)),
        Write("default", Action.UPSERT, "photograph", picture=encoded(scene(1, (90, 60)))),
        Write("default", Action.UPSERT, "polygon", polygon=FLAG.astype(float).tobytes()),
        Write("default", Action.MERGE_METADATA, "missing", "{}"),
    ]
    for _ in range(2):  # The second time, they stay pending.
        indexer.work_on_queue()
        with catalog.writing() as connection:
            enqueue(connection, uploads, b"request")
    Compactor(catalog, Policy(seal_at=4, train_at=20)).settle()
    remove(catalog, ["blob 3"])
    assert check(catalog, repair=False).problems == []

    def set_value(table, row, column, value):
        with catalog.writing(publish=False) as connection:
            key = [one == row[one.name] for one in table.primary_key]
            connection.execute(update(table).where(*key).values({column: value}))

    tried = set()
    for table in schema.tables.sorted_tables:
        with catalog.reading() as connection:
            rows = connection.execute(select(table)).mappings().all()
        # The database itself holds the keys.
        for column in (one.name for one in table.c if not (one.primary_key or one.foreign_keys)):
            if row := next((row for row in rows if row[column] is not None), None):
                tried.add(table)
                set_value(table, row, column, with_a_bit_flipped(row[column]))
                assert check(catalog, repair=False).problems, (table, column)
                if column in ("picture", "metadata", "curve", "centroids", "sealed_key", "path"):
                    with pytest.raises(ShapeseekError, match="damaged, so no backup"):
                        back_up(catalog, tmp_path / "backup.zip")
                set_value(table, row, column, row[column])
    assert (len(tried), list(tmp_path.glob("*backup*"))) == (len(schema.tables.tables), [])


def test_damaged_metadata_is_named_and_can_be_given_up(catalog, tmp_path):
    put(catalog, {str(seed): described(seed) for seed in range(3)}, lambda _: {"kind": "logo"})
    execute(catalog, """UPDATE images SET metadata = '{"kind": #logo"}' WHERE id = '1'""")
    store = ("--store", catalog.store)
    for command in (["list"], ["search", "--id", "2"], ["backup", tmp_path / "backup.zip"], ["check"]):
        done = run(*command, *store, status=1)
        assert "image '1'" in done.stdout + done.stderr
    assert "Discarded" in run("check", "--discard-damaged", *store).stdout
    assert (list(metadata_by_id(catalog)), check(catalog, repair=False).problems) == (["0", "2"], [])


def test_a_damaged_write_or_image_fails_alone_and_is_never_passed_as_sound(catalog, indexer):
    put(catalog, {str(seed): described(seed) for seed in range(2)})
    new = [
        Write("default", Action.UPSERT, "a", '{"n":1}', polygon=blob(5).tobytes()),
        Write("default", Action.MERGE_METADATA, "0", '{"n":2}'),
        Write("default", Action.UPSERT, "1", '{"n":3}', polygon=blob(6).tobytes()),
    ]
    with catalog.writing() as connection:
        keys = enqueue(connection, new)
    execute(catalog, "UPDATE writes SET action = 'upsers' WHERE target = 'a'")
    execute(catalog, "UPDATE images SET width = 5")
    indexer.work_on_queue()
    with catalog.reading() as connection:
        reasons = [one.error and one.error.reason for one in outcomes(connection, keys)]
    assert reasons == [Reason.STORE_DAMAGED, Reason.STORE_DAMAGED, None]
    assert len(check(catalog, repair=True).problems) == 2
    check(catalog, repair=True, discard=True)
    assert (metadata_by_id(catalog), check(catalog, repair=False).problems) == ({"1": {"n": 3}}, [])


def test_a_byte_that_is_not_utf8_in_the_file_is_found(tmp_path):
    with Catalog(tmp_path, create=True) as catalog:
        put(catalog, {"a": described(1)}, lambda _: {"kind": "needle"})
    path = tmp_path / CATALOG_FILE
    path.write_bytes(path.read_bytes().replace(b"needle", b"n\xe5edle"))
    with Catalog(tmp_path) as catalog:
        assert "image 'a'" in check(catalog, repair=True).problems[0].message


def test_damage_from_before_a_migration_is_found(tmp_path):
    shutil.unpack_archive(Path(__file__).with_name("formats") / "3.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / CATALOG_FILE)) as connection, connection:
        connection.execute("UPDATE images SET metadata = '{year}' WHERE id = 'fresh'")
        connection.execute("UPDATE contents SET picture = x'00' WHERE picture IS NOT NULL")
    with Catalog(tmp_path) as catalog:
        assert [one.message.split("'")[1] for one in check(catalog, True).problems] == ["fresh", "picture"]


@pytest.mark.parametrize("state", ["empty", "missing", "without its tables"])
def test_a_lost_catalog_is_never_taken_for_a_new_one(tmp_path, folder, state):
    with Catalog(store := tmp_path / "store", create=True) as catalog:
        put(catalog, {str(seed): described(seed) for seed in range(8)})
        Compactor(catalog, Policy(seal_at=4)).settle()
    segments = list(store.glob("segments/*"))
    (store / CATALOG_FILE).unlink() if state == "missing" else (store / CATALOG_FILE).write_bytes(b"")
    if state == "without its tables":
        with closing(sqlite3.connect(store / CATALOG_FILE)) as connection:
            connection.execute("PRAGMA journal_mode=WAL")
    commands = (["check"], ["backup", tmp_path / "b.zip"], ["search", folder / "0.png"], ["index", folder])
    for command in commands[: 4 if state == "empty" else 1]:
        assert f"is {state}" in run(*command, "--store", store, status=1).stderr
    with pytest.raises(ShapeseekError, match=f"is {state}"):
        Catalog(store, create=True)
    assert (list(store.glob("segments/*")), (tmp_path / "b.zip").exists()) == (segments, False)


def test_a_shared_catalog_that_has_lost_its_first_row_is_damaged(backends):
    with Catalog(backends.postgres.new_store(), create=True) as catalog:
        execute(catalog, "DELETE FROM store")
    with pytest.raises(ShapeseekError) as caught:
        Catalog(catalog.store, create=True)
    assert caught.value.reason is Reason.STORE_DAMAGED


def test_a_backup_leaves_out_a_damaged_segment_and_says_so(catalog, sealed, tmp_path):
    sealed.write_bytes(with_a_bit_flipped(sealed.read_bytes()))
    assert "does not match its checksum" in run("backup", tmp_path / "b.zip", "--store", catalog.store).stderr
    assert zipfile.ZipFile(tmp_path / "b.zip").namelist() == [CATALOG_FILE]


def test_a_segments_arrays_are_found_by_name(local_catalog, monkeypatch):
    put(local_catalog, {"a": described(1)})
    batch = Snapshots(local_catalog).current("default").readers[0].data
    arrays = batch.arrays()
    monkeypatch.setattr(
        SegmentData, "arrays", lambda _: {"later": np.zeros(3), **dict(reversed(arrays.items()))}
    )
    content, checksum = packed(batch)
    local_catalog.files.write("reordered", content)
    read = local_catalog.files.open("reordered", checksum)
    assert all(np.array_equal(getattr(read, name), array) for name, array in arrays.items())


def test_services_leave_a_store_that_is_moved_away_and_go_on_with_the_one_restored(tmp_path):
    store, archive = tmp_path / "store", tmp_path / "backup.zip"
    with running("up", "--store", store, "--port", 0) as up, Client(up.address, retry_for=0) as client:
        client.upsert([Item("saved", polygon=FLAG)], wait=True)
        run("backup", archive, "--store", store)
        client.upsert([Item("later", polygon=FLAG)], wait=True)
        store.rename(tmp_path / "away")
        with pytest.raises(UnavailableError, match="moved away"):
            client.upsert([Item("refused", polygon=FLAG)], wait=True)
        run("restore", archive, "--store", store)

        def written():
            try:
                return client.upsert([Item("new", polygon=FLAG)], wait=True)
            except UnavailableError:
                return False

        eventually(written, "the services have started again")
        assert {hit.id for hit in client.search(polygon=FLAG).hits} == {"new", "saved"}
    for place, expected in ((store, ["new", "saved"]), (tmp_path / "away", ["later", "saved"])):
        with Catalog(place) as catalog:
            assert (list(metadata_by_id(catalog)), check(catalog, repair=False).problems) == (expected, [])
