import json
import re
import sqlite3
import subprocess
from contextlib import closing
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from uuid import uuid4

import pytest

from shapeseek.cli.monitoring.monitor import Monitor, Output, Watched
from shapeseek.cli.monitoring.state import open_state
from shapeseek.client import Client, Item
from shapeseek.indexer.folders.folder import Folder
from shapeseek.indexer.running import open_indexer
from shapeseek.local import LocalClient
from shapeseek.store.backups import back_up, restore
from shapeseek.store.catalog import Catalog
from shapeseek.store.tables import schema
from shapeseek.store.tables.collections import ensure_collection
from shapeseek.store.tables.image_changes import revise_images
from tests.drawing import blob, encoded, moved, png, write_blobs
from tests.marks import mark, mark_picture, page, stamped
from tests.processes import COMMAND, Restartable, eventually, free_port, run, run_json, running
from tests.stocking import described, overwrite, put


def copy_of(seed, name, **metadata):
    return Item(name, png(moved(blob(seed), 40), 200), metadata=metadata)


@pytest.fixture
def watched(service, client, tmp_path):
    """Images and marks on the shared server, with a function that runs the command on them."""
    with Client(service.address, collection=uuid4().hex) as marks:
        marks.upsert([Item(f"mark {seed}", png(blob(seed))) for seed in (1, 2)], wait=True)
        client.create_collection()
        command = ("monitor", "--collection", client.collection, "--against", marks.collection)

        def found(*options, place=("--server", service.address)):
            lines = run_json(*command, *place, *options, XDG_STATE_HOME=str(tmp_path))
            return [(line["id"], *(hit["id"] for hit in line["hits"])) for line in lines]

        yield SimpleNamespace(marks=marks, found=found, command=(*command, "--server", service.address))


def test_each_match_is_reported_once_by_any_way_to_the_store(service, client, watched):
    client.upsert([copy_of(1, "a"), copy_of(5, "unrelated"), copy_of(1, "twin")], wait=True)
    assert watched.found() == [("a", "mark 1"), ("twin", "mark 1")]

    client.update_metadata({"a": {"seen": True}}, wait=True)
    watched.marks.upsert([Item("mark 1", png(blob(1), 180))], wait=True)
    client.upsert([copy_of(2, "twin"), copy_of(2, "b")], wait=True)
    assert watched.found(place=("--store", service.store)) == [("twin", "mark 2"), ("b", "mark 2")]

    client.delete_collection(client.collection)
    client.upsert([copy_of(1, "a"), copy_of(1, "c")], wait=True)
    assert watched.found("--min-score", 0.86) == [("c", "mark 1")]
    assert watched.found("--again") == [("a", "mark 1"), ("c", "mark 1")]


@pytest.mark.parametrize("others", [0, 4], ids=["few images", "many images"])
def test_a_later_mark_is_looked_for_in_the_earlier_images(client, watched, others):
    unrelated = [copy_of(10 + seed, str(seed)) for seed in range(others)]
    client.upsert([copy_of(1, "a"), copy_of(3, "b"), *unrelated], wait=True)
    assert watched.found() == [("a", "mark 1")]
    watched.marks.upsert([Item("mark 3", png(blob(3))), Item("like 1", png(blob(1), 180))], wait=True)
    assert sorted(watched.found()) == [("a", "like 1"), ("b", "mark 3")]


def test_the_filters_choose_images_and_marks_as_their_metadata_changes(client, watched):
    found = partial(watched.found, "--filter", "shop = x", "--against-filter", "ours = true")
    watched.marks.update_metadata({"mark 1": {"ours": True}}, wait=True)
    client.upsert([copy_of(1, "a", shop="x"), copy_of(1, "b"), copy_of(2, "c", shop="x")], wait=True)
    assert found() == [("a", "mark 1")]
    client.update_metadata({"b": {"shop": "x"}}, wait=True)
    watched.marks.update_metadata({"mark 2": {"ours": True}}, wait=True)
    assert sorted(found()) == [("b", "mark 1"), ("c", "mark 2")]


def test_a_line_that_could_not_be_printed_is_not_lost(client, watched, tmp_path):
    client.upsert([copy_of(1, "a\N{SNOWMAN}")], wait=True)
    command = (*watched.command, "--state", tmp_path / "state")
    with Path("/dev/full").open("w") as full:
        failed = subprocess.run([COMMAND, *command], stdout=full, stderr=subprocess.PIPE, text=True)
    assert (failed.returncode != 0, "Traceback" in failed.stderr) == (True, False)
    assert run(*command).stdout.startswith("a\N{SNOWMAN} matches mark 1 (")
    assert "Earlier runs reported 1" in run(*command).stderr


def test_a_wrong_name_or_state_file_is_refused(service, watched, tmp_path):
    state, other = ("--state", tmp_path / "state"), tmp_path / "other.db"
    wrong = ("monitor", "--server", service.address, *state, "--against")
    assert "no collection 'absent'" in run(*wrong, "absent", status=1).stderr
    assert list(tmp_path.iterdir()) == []
    with running(*watched.command, *state, "--follow") as first:
        first.wait_for("Following")
        assert "in use by another monitor" in run(*watched.command, *state, status=1).stderr
    assert first.process.returncode == 0
    assert f"against {watched.marks.collection}" in run(*wrong, "default", status=1).stderr
    with closing(sqlite3.connect(other)) as database:
        database.execute("CREATE TABLE precious (x)")
    before = other.read_bytes()
    assert "not a monitor's" in run(*watched.command, "--state", other, status=1).stderr
    assert other.read_bytes() == before


def test_following_outlives_a_kill_of_the_monitor_and_of_the_server(local_catalog, tmp_path):
    def printed(process):
        return [json.loads(line)["id"] for line in process.output().splitlines() if line.startswith("{")]

    put(local_catalog, {"mark": described(0)}, collection="marks")
    put(local_catalog, {f"{number:02}": described(number % 2) for number in range(40)})
    with Restartable("serve", "--store", local_catalog.store, "--port", free_port()) as server:
        command = ("monitor", "--against", "marks", "--server", server.running.address, "--follow", "--json")
        command += ("--state", tmp_path / "state", "--html", tmp_path / "report.html")
        with running(*command) as killed:
            killed.wait_for('"id": "04"')
            killed.process.kill()
            killed.process.wait()
            lines = printed(killed)
        with running(*command) as second:
            second.wait_for("Following")
            server.kill_and_restart()
            put(local_catalog, {"late": described(0)})
            second.wait_for('"id": "late"')
            put(local_catalog, {"late mark": described(1)}, collection="marks")
            eventually(
                lambda: "2 marks found in 41" in (tmp_path / "report.html").read_text(), "all is reported"
            )
            lines += printed(second)
            # If the kill came just as a line was printed, the next run shows that line in a note.
            noted = re.findall(r'not repeated: {"id": "(\d+)"', second.output())
    assert len(lines) == len(set(lines))
    assert {*lines, *noted} == {"late", *(f"{number:02}" for number in range(40))}


def test_moves_a_reextraction_and_a_restored_backup_repeat_nothing(local_catalog, tmp_path):
    def found(store):
        command = ("monitor", "--against", "marks", "--store", store)
        return [line["id"] for line in run_json(*command, XDG_STATE_HOME=str(tmp_path))]

    new, marks = write_blobs(tmp_path / "new", [0, 1]), write_blobs(tmp_path / "marks", [0, 2])
    with open_indexer(local_catalog) as indexer:

        def sync():
            indexer.sync(Folder(str(new)))
            indexer.sync(Folder(str(marks), "marks"))

        sync()
        assert found(local_catalog.store) == ["new/0.png"]
        for folder in (new, marks):
            (folder / "0.png").rename(folder / "renamed.png")
        sync()
        overwrite(local_catalog, schema.images, extractor_version=1)
        indexer.redo_outdated()
        assert found(local_catalog.store) == []
        back_up(local_catalog, tmp_path / "backup.zip")
        put(local_catalog, {"lost": described(0)})
        assert found(local_catalog.store) == ["lost"]

    restore(tmp_path / "backup.zip", tmp_path / "restored")
    with Catalog(tmp_path / "restored") as restored:
        put(restored, {"after": described(2)})
    assert found(tmp_path / "restored") == ["after"]


@pytest.mark.parametrize(("collection", "old"), [("default", "image"), ("marks", "mark")])
def test_a_move_between_reading_the_changes_and_searching_loses_nothing(
    local_catalog, tmp_path, capsys, collection, old
):
    put(local_catalog, {"image": described(0)})
    put(local_catalog, {"mark": described(0)}, collection="marks")
    with (
        LocalClient(local_catalog.store) as images,
        LocalClient(local_catalog.store, collection="marks") as marks,
        open_state(tmp_path / "state") as state,
    ):
        output = Output(lambda name, _, hits: f"{name} {hits[0].id}", print)
        monitor = Monitor(Watched(images, None), Watched(marks, None), {"min_score": 0.85}, state, output)
        monitor.pull()
        with local_catalog.writing() as connection:
            revise_images(connection, ensure_collection(connection, collection), {old: {"id": "moved"}})
        put(local_catalog, {old: described(1)}, collection=collection)
        while monitor.step() or monitor.pull():
            pass
    assert capsys.readouterr().out == "image mark\n".replace(old, "moved")


def test_a_mark_is_reported_in_a_page_whichever_came_first(client, watched):
    pages = {f"page {seed}": encoded(stamped(page(seed), mark(seed), (300, 200), 100)) for seed in range(5)}
    watched.marks.upsert([Item("early", mark_picture(mark(1)))], wait=True)
    client.upsert((Item(*one) for one in pages.items()), wait=True)
    assert watched.found() == [("page 1", "early")]
    watched.marks.upsert([Item("late", mark_picture(mark(3)))], wait=True)
    assert watched.found() == [("page 3", "late")]
