from sqlalchemy import update

from shapeseek.client import Client, Item
from shapeseek.shapes.units import PICTURE_EOAC_SIZE
from shapeseek.store import schema
from tests.drawing import blob, png
from tests.processes import eventually, run, run_json, running


def test_after_an_upgrade_every_image_is_described_again(catalog, folder, tmp_path):
    store = ("--store", catalog.store)
    run("index", folder, *store)
    with running("serve", *store, "--port", 0) as server, Client(server.address) as client:
        client.upsert(
            [Item("picture", image=png(blob(3)), metadata={"x": 1}), Item("polygon", polygon=blob(4))]
        )
        run("update", "art/0.png", "--metadata", '{"x": 2}', *store)
        before = [client.search(polygon=blob(seed), k=1).hits[0] for seed in range(5)]
        with catalog.writing() as connection:
            connection.execute(update(schema.images).values(extractor_version=0))
            connection.execute(update(schema.outlines).values(signature=bytes(128)))
            connection.execute(update(schema.pages).values(eoac=bytes(PICTURE_EOAC_SIZE)))
        (folder / "1.png").rename(tmp_path / "away.png")
        assert client.status().outdated_images == 5

        with running("indexer", *store):
            eventually(lambda: client.status().outdated_images == 0, "all are redone")
        after = [client.search(polygon=blob(seed), k=1).hits[0] for seed in range(5)]
        from_curves = after.pop(1)
        assert (from_curves.id, from_curves.score > 0.9, after) == (before.pop(1).id, True, before)
        assert client.search(image=png(blob(1)), mode="edges").hits[0].id == "art/1.png"
        assert client.original("picture") == png(blob(3))

    (tmp_path / "away.png").rename(folder / "1.png")
    [summary] = run_json("index", folder, *store)
    assert (summary["updated"], summary["unchanged"]) == (1, 2)
