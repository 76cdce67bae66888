from hypothesis import given
from hypothesis import strategies as st

from shapeseek.store.filters.substrings import SubstringIndex

LETTERS = "abAB/éß星"


@given(
    st.lists(st.text(LETTERS, min_size=1, max_size=9), max_size=30), st.text(LETTERS, min_size=1, max_size=3)
)
def test_the_index_finds_what_a_scan_finds(ids, part):
    index = SubstringIndex(ids)
    for wanted in (part, *(one[1:] or one for one in ids), "".join(ids) or part):
        assert index.containing(wanted).tolist() == [wanted.casefold() in one.casefold() for one in ids]


def test_an_accent_matches_however_it_is_encoded():
    assert SubstringIndex(["cafe\u0301.png", "CAFÉ.svg", "cafe.gif"]).containing("café").tolist() == [
        True,
        True,
        False,
    ]
