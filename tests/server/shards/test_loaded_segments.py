import numpy as np
import pytest

from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.server.shards.loaded_segments import LoadedSegments
from shapeseek.server.shards.protocol import StaleViewError, UnknownViewError, View
from shapeseek.store.index.listing import list_ids
from shapeseek.store.index.snapshot import Snapshots
from tests.stocking import described, put, remove, segment_file

NAMES = list("abcdefgh")


@pytest.fixture
def view(catalog):
    """Gives a sharded server's view of the store's one segment, as it is by then."""
    put(catalog, dict.fromkeys(NAMES, described(0)))
    Compactor(catalog, Policy(seal_at=4)).settle()
    snapshots = Snapshots(catalog, opens_segments=False)

    def current():
        [(segment, deleted)] = snapshots.newest("default").elsewhere.items()
        return View(segment, len(deleted), deleted)

    return current


def shown(loaded_segments, view):
    return list_ids(loaded_segments.snapshot([view]), "", "", 99)[0]


def test_each_server_is_shown_its_own_moment_in_any_order(catalog, view):
    loaded_segments, views = LoadedSegments(catalog), [view()]
    for name in NAMES[:6]:
        remove(catalog, [name])
        views.append(view())
    for gone in np.random.default_rng(0).integers(0, len(views), 30):
        assert shown(loaded_segments, views[gone]) == NAMES[gone:]


def test_deletions_are_sent_once_and_asked_for_if_unknown(catalog, view):
    remove(catalog, ["a"])
    loaded_segments, bare = LoadedSegments(catalog), view()._replace(deleted=None)
    with pytest.raises(UnknownViewError):
        shown(loaded_segments, bare)
    assert shown(loaded_segments, view()) == shown(loaded_segments, bare) == NAMES[1:]


def test_a_moment_that_is_past_recall_is_refused(catalog, view):
    old = view()
    segment_file(catalog, old.segment.name).unlink()
    remove(catalog, ["a"])
    loaded_segments = LoadedSegments(catalog)
    with pytest.raises(StaleViewError):  # The catalog no longer has that image.
        shown(loaded_segments, old)
    later = view()
    assert shown(loaded_segments, later) == NAMES[1:]

    Compactor(catalog, Policy(seal_at=4)).settle()
    with pytest.raises(StaleViewError):  # Another segment has taken its place.
        shown(LoadedSegments(catalog), later)


@pytest.mark.parametrize("new_store", ["shared"], indirect=True)
def test_deletions_are_forgotten_when_the_database_goes_back_in_time(backends, catalog, view):
    def newest():
        [(segment, deleted)] = Snapshots(catalog, opens_segments=False).newest("default").elsewhere.items()
        return View(segment, len(deleted), deleted)

    loaded_segments, restore = LoadedSegments(catalog), backends.postgres.back_up(catalog.store)
    remove(catalog, ["a"])
    assert shown(loaded_segments, view()) == NAMES[1:]
    restore()
    remove(catalog, ["h"])
    assert shown(loaded_segments, newest()) == NAMES[:-1]
