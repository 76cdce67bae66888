import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapeseek.indexer import renames
from shapeseek.indexer.extractors import Extractors
from shapeseek.indexer.folders import Folder
from shapeseek.store.snapshot import Snapshots
from tests.drawing import blob, png
from tests.stocking import metadata_by_id, search, set_metadata


@pytest.fixture
def sync(catalog, indexer, folder):
    """Of a folder in which n.png has the metadata {"seed": n}."""
    indexer.sync(Folder(str(folder)))
    set_metadata(catalog, indexer, {f"art/{seed}.png": {"seed": seed} for seed in range(3)})
    return lambda: indexer.sync(Folder(str(folder)))


@pytest.mark.parametrize(
    ("moves", "seeds"),
    [
        ([("0.png", "new/a.png")], {"new/a.png": 0, "1.png": 1, "2.png": 2}),
        ([("2.png", "3.png"), ("1.png", "2.png"), ("0.png", "1.png")], {"1.png": 0, "2.png": 1, "3.png": 2}),
        ([("0.png", "t"), ("1.png", "0.png"), ("t", "1.png")], {"0.png": 1, "1.png": 0, "2.png": 2}),
        ([("0.png", "1.png")], {"1.png": 0, "2.png": 2}),
    ],
)
def test_a_rename_keeps_the_metadata_and_extracts_nothing(catalog, folder, sync, monkeypatch, moves, seeds):
    monkeypatch.delattr(Extractors, "_submit")
    for old, new in moves:
        (folder / new).parent.mkdir(exist_ok=True)
        (folder / old).rename(folder / new)
    summary = sync()
    assert (summary.added, summary.updated) == (0, 0)
    assert metadata_by_id(catalog) == {f"art/{name}": {"seed": seed} for name, seed in seeds.items()}
    for name, seed in seeds.items():
        best = search(Snapshots(catalog), seed).hits[0]
        assert (best.id, best.metadata) == (f"art/{name}", {"seed": seed})
    assert sync().unchanged == len(seeds)


def test_copies_of_one_file_each_keep_their_own(catalog, indexer, folder, sync):
    (folder / "old").mkdir()
    for name in "abc":
        shutil.copy2(folder / "0.png", folder / "old" / f"{name}.png")
    sync()
    set_metadata(catalog, indexer, {f"art/old/{name}.png": {"name": name} for name in "abc"})
    (folder / "old" / "a.png").unlink()
    (folder / "old").rename(folder / "new")
    assert (sync().renamed, metadata_by_id(catalog)["art/new/b.png"]) == (2, {"name": "b"})


def test_metadata_outlives_an_edit_a_spell_as_a_bad_file_and_a_trip_outside(catalog, folder, sync, tmp_path):
    (folder / "0.png").write_bytes(png(blob(7)))
    (folder / "1.png").write_bytes(b"")
    (folder / "2.png").rename(tmp_path / "away.png")
    assert sync().removed == 2
    (folder / "1.png").write_bytes(png(blob(8)))
    (folder / "2.png").write_bytes(png(blob(9)))
    (tmp_path / "away.png").rename(folder / "back.png")
    sync()
    assert list(metadata_by_id(catalog).values()) == [{"seed": 0}, {"seed": 1}, {}, {"seed": 2}]


@given(st.permutations(range(8)), st.sets(st.integers(0, 7)))
def test_no_commit_takes_a_name_that_a_later_one_has_yet_to_leave(targets, moved):
    moves = {str(old): str(targets[old]) for old in moved if old != targets[old]}
    left = dict(moves)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(renames, "IMAGES_A_COMMIT", 1)
        for commit in renames.in_commits(moves):
            assert commit == {old: left.pop(old) for old in commit}
            assert left.keys().isdisjoint(commit.values())
    assert not left
