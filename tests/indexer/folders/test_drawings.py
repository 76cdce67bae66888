"""Folders of DXF and PDF files, through the command."""

import sys

import pytest
import shapely
from shapely import affinity

from shapeseek.client import Item
from shapeseek.indexer.folders.folder import Folder
from tests.parts import FLAG, dxf_of, filling, pdf_of, picture_of, plate
from tests.processes import run, run_json

PART = plate([(20, 20, 3), (70, 40, 6)])


def test_a_part_is_found_on_a_sheet_or_a_page_and_other_files_are_named(tmp_path):
    (folder := tmp_path / "parts").mkdir()
    (folder / "nest.DXF").write_bytes(dxf_of(plate([(50, 20, 9)], 140), affinity.translate(PART, 200)))
    (folder / "logos.ai").write_bytes(pdf_of("9 9 30 40 re f", filling(affinity.translate(FLAG, 9, 9))))
    for name in ("a.dwg", "b.DWG", "notes.txt", "README"):
        (folder / name).write_text("unread")
    store = "--store", tmp_path / "store"
    assert run("index", folder, *store).stdout.splitlines() == [
        "parts: 2 added, 4 passed over (2 .dwg, 1 .txt, 1 other)",
        "  The .dwg files were passed over. Save them as DXF.",
    ]
    queries = [tmp_path / name for name in ("part.png", "flag.dxf")]
    queries[0].write_bytes(picture_of(affinity.rotate(PART, 50)))
    queries[1].write_bytes(dxf_of(FLAG))
    part, flag = (result["hits"][0] for result in run_json("search", *queries, *store))
    assert (part["id"], part["part"], part["unit"], part["mirrored"]) == ("parts/nest.DXF", 2, "mm", False)
    assert part["box"] == pytest.approx([200, 0, 100, 60], abs=0.5) and part["score"] > 0.9
    assert (flag["id"], flag["page"], flag["mirrored"]) == ("parts/logos.ai", 1, False)
    assert flag["size_ratio"] == pytest.approx(25.4 / 72, 0.01)


def test_a_sheet_is_found_by_each_of_several_like_parts_and_as_a_whole(client):
    parts = [affinity.translate(plate([(20 + 15 * at, 20, 3)]), 110 * at) for at in range(4)]
    client.upsert([Item("sheet", dxf_of(*parts))], wait=True)
    boxes = [client.search(picture_of(affinity.rotate(part, 30))).hits[0].box for part in parts]
    assert [box[0] for box in boxes] == pytest.approx([0, 110, 220, 330], abs=0.5)
    [whole] = client.search(picture_of(shapely.MultiPolygon(parts), 900)).hits
    assert whole.part is None and whole.score >= 0.85


def test_without_its_extra_a_new_dxf_is_passed_over_and_a_stored_one_stays(indexer, folder, monkeypatch):
    (folder / "old.dxf").write_bytes(dxf_of(PART))
    assert indexer.sync(Folder(str(folder))).added == 4
    (folder / "new.dxf").write_bytes(dxf_of(FLAG))
    with monkeypatch.context() as patch:
        patch.setitem(sys.modules, "ezdxf", None)
        summary = indexer.sync(Folder(str(folder)))
    assert (summary.changes, summary.failures, summary.skipped_kinds) == (0, [], {".dxf": 1})
    assert "the `cad` extra" in summary.notes[0]
    assert indexer.sync(Folder(str(folder))).added == 1
