import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from shapeseek.client import InvalidInputError
from shapeseek.server.search.paging import later_page
from shapeseek.server.search.query import Options
from shapeseek.server.search.results import CandidateCounts, Hit, SearchResult
from tests.drawing import FLAG, png
from tests.processes import run_json


def test_an_offset_passes_over_the_first_hits(blobs, service):
    whole = blobs.search(polygon=FLAG, k=40).hits
    for offset, k in ((5, 5), (15, 5), (3, 10), (35, 10), (40, 10)):
        assert blobs.search(polygon=FLAG, k=k, offset=offset).hits == whole[offset : offset + k]
    in_range = blobs.search(polygon=FLAG, max_distance=9, offset=10)
    assert (in_range.hits, in_range.truncated) == (whole[10:], False)
    assert blobs.search(polygon=FLAG, max_distance=9, offset=20, k=10).truncated

    query = ("search", "--id", "blobs/1.png", "--ranking", "median", "--server", service.address)
    [first], [later] = run_json(*query, "-k", 6), run_json(*query, "-k", 2, "--offset", 4)
    assert later["hits"] == first["hits"][4:]


def test_the_pages_of_a_default_search_give_each_image_once(blobs):
    pages = [blobs.search(png(FLAG), k=8, offset=offset).hits for offset in range(0, 48, 8)]
    assert sorted(hit.id for hits in pages for hit in hits) == [image.id for image in blobs.list()]


@given(st.integers(1, 9), st.integers(0, 60))
def test_pages_neither_repeat_nor_skip_when_a_deeper_search_changes_the_order(k, stored):
    def search(options):
        order = np.random.default_rng(options.k).permutation(stored)[: options.k]
        return SearchResult(
            "object", [Hit(str(one), None, {}, 0) for one in order], False, CandidateCounts(), 0, 0
        )

    hits = search(Options(k=k)).hits
    for offset in range(k, stored + k, k):
        hits += later_page(search, Options(k=k, offset=offset)).hits
    assert sorted(int(hit.id) for hit in hits) == list(range(stored))


@pytest.mark.parametrize("options", [{"offset": -1}, {"offset": 9_995, "k": 10}])
def test_an_offset_out_of_range_is_refused(blobs, options):
    with pytest.raises(InvalidInputError, match="offset"):
        blobs.search(polygon=FLAG, **options)
