from sqlalchemy import delete

from shapeseek.client import Client, Item
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.indexer.extraction.extractors import Extractors
from shapeseek.shapes.units import PICTURE_EOAC_SIZE
from shapeseek.store.tables import schema
from shapeseek.store.tables.collections import find_collection
from shapeseek.store.tables.images import count_outdated, list_images
from shapeseek.store.tables.writes import Action, Write, enqueue
from tests.drawing import blob, encoded, png
from tests.marks import mark, mark_picture, photograph, stamped
from tests.processes import eventually, run, run_json, running
from tests.stocking import overwrite


def test_after_an_upgrade_every_image_is_described_again(catalog, folder, tmp_path):
    store = ("--store", catalog.store)
    run("index", folder, *store)
    with running("serve", *store, "--port", 0) as server, Client(server.address) as client:
        client.upsert(
            [Item("picture", image=png(blob(3)), metadata={"x": 1}), Item("polygon", polygon=blob(4))]
        )
        run("update", "art/0.png", "--metadata", '{"x": 2}', *store)
        before = [client.search(polygon=blob(seed), k=1).hits[0] for seed in range(5)]
        overwrite(catalog, schema.images, extractor_version=0)
        overwrite(catalog, schema.outlines, signature=bytes(128))
        overwrite(catalog, schema.pages, eoac=bytes(PICTURE_EOAC_SIZE))
        (folder / "1.png").rename(tmp_path / "away.png")
        assert client.status().outdated_images == 5

        with running("indexer", *store):
            eventually(lambda: client.status().outdated_images == 0, "all are redone")
        after = [client.search(polygon=blob(seed), k=1).hits[0] for seed in range(5)]
        from_curves = after.pop(1)
        assert (from_curves.id, from_curves.score > 0.9, after) == (before.pop(1).id, True, before)
        assert client.search(image=png(blob(1)), mode="edges").hits[0].id == "art/1.png"
        assert client.original("picture") == png(blob(3))
    with catalog.reading() as connection:
        resolutions = {
            one.id: one.resolution
            for one in list_images(connection, find_collection(connection, "default").key, "", 9)
        }
    assert [resolutions[name] for name in ("art/1.png", "picture", "polygon")] == [1, 1, 0]

    (tmp_path / "away.png").rename(folder / "1.png")
    [summary] = run_json("index", folder, *store)
    assert (summary["updated"], summary["unchanged"]) == (1, 2)


def test_an_upload_stays_outdated_while_its_worker_crashes(catalog, indexer, monkeypatch):
    def outdated_after_a_pass():
        indexer.redo_outdated()
        with catalog.reading() as connection:
            return count_outdated(connection)

    def crashing_on_pictures(self, jobs, *more, run=Extractors.run):
        jobs, crash = list(jobs), ShapeseekError(Reason.EXTRACTION_FAILED, "Its worker was killed.")
        return (crash if job.picture else one for job, one in zip(jobs, run(self, jobs, *more), strict=True))

    new = [Write("default", Action.UPSERT, "a", picture=png(blob(1)))]
    with catalog.writing() as connection:
        enqueue(connection, [*new, Write("default", Action.UPSERT, "b", polygon=blob(2).tobytes())])
    indexer.catch_up()
    overwrite(catalog, schema.images, extractor_version=0)
    with monkeypatch.context() as patch:
        patch.setattr(Extractors, "run", crashing_on_pictures)
        assert outdated_after_a_pass() == 1
    assert outdated_after_a_pass() == 0


def test_a_photograph_from_before_the_upgrade_gains_a_scene_and_keeps_it_without_its_file(catalog, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    (photo := folder / "a.png").write_bytes(encoded(stamped(photograph(1), mark(1), (200, 170), 110)))
    store = ("--store", catalog.store)
    run("index", folder, *store)
    with catalog.writing() as connection:
        connection.execute(delete(schema.scenes))
    with running("serve", *store, "--port", 0) as server, Client(server.address) as client:
        for _ in ("with its file", "without"):
            overwrite(catalog, schema.images, extractor_version=2)
            with running("indexer", *store):
                eventually(lambda: client.status().outdated_images == 0, "it is redone")
            [hit] = client.search(image=mark_picture(mark(1)), min_score=0.85).hits
            assert hit.id == "photos/a.png"
            photo.unlink(missing_ok=True)
