import json
import operator

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shapeseek.errors import ShapeseekError
from shapeseek.indexer.compaction.compactor import Compactor
from shapeseek.indexer.compaction.planning import Policy
from shapeseek.store.filters.conditions import matching, passing
from shapeseek.store.filters.syntax import parse_filter
from shapeseek.store.filters.terms import TermIndex
from shapeseek.store.index.snapshot import Snapshots
from tests.stocking import described, ids, put, search

SIGNS = {"=": operator.eq, "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
names = st.sampled_from(["a", "b", "unit price", "and"])
ordered = (
    st.integers(-2, 2)
    | st.integers(2**63 - 3, 2**63 - 1)
    | st.sampled_from([-0.0, 0.5, 1.0, -1.5, 2.0**63, 1e300, -(2**63)])
    | st.text("a\0é\"\\'", max_size=2)
)
scalars = ordered | st.booleans()
records = st.dictionaries(names, scalars | st.none() | st.lists(scalars, max_size=2))


def kind(value):
    return type(value) if isinstance(value, bool | str) else float


def condition(name, sign, wanted):
    def holds(record):
        values = record.get(name)
        values = values if isinstance(values, list) else [values] * (values is not None)
        if wanted is None:
            return not values
        return any(kind(value) is kind(wanted) and SIGNS[sign](value, wanted) for value in values)

    return f"{json.dumps(name)} {sign} {json.dumps(wanted)}", holds


def joined(word, several):
    combine = all if word == "and" else any
    text = f" {word} ".join(f"({text})" for text, _ in several)
    return text, lambda record: combine(holds(record) for _, holds in several)


expressions = st.recursive(
    st.builds(condition, names, st.sampled_from(list(SIGNS)), ordered)
    | st.builds(condition, names, st.just("="), scalars | st.none()),
    lambda inner: (
        st.builds(joined, st.sampled_from(["and", "or"]), st.lists(inner, min_size=2, max_size=3))
        | inner.map(lambda one: (f"not ({one[0]})", lambda record: not one[1](record)))
    ),
    max_leaves=4,
)


def chosen(text, metadata):
    condition, terms = parse_filter(text), TermIndex.of(enumerate(map(json.dumps, metadata)))
    found = matching(condition, [terms], len(metadata))
    assert found.tolist() == passing(condition, metadata).tolist()
    return found.nonzero()[0].tolist()


@settings(max_examples=300)
@given(expressions, st.lists(records, min_size=5, max_size=12))
def test_the_index_agrees_with_reading_each_record(expression, metadata):
    text, holds = expression
    assert chosen(text, metadata) == [number for number, record in enumerate(metadata) if holds(record)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("kind=logo", [0]),
        ("kind == 'it''s'", [1]),
        ("kind != logo", [1, 2]),
        ('kind IN (logo, "it\'s",) AND year >= 2021', [1]),
        ("kind not in [logo]", [1, 2]),
        ("kind in []", []),
        ("year > 2020 or kind = logo and live = false", [1]),
        ("not year < 2021 and year != null", [1]),
        ("year = 2020.0", [0]),
        ('year = "2020"', []),
        ("sku = 007", [2]),
        ("added >= 2024-02-01", [2]),
        ("tags = b and size.x <= .5", [0]),
        ("size != null and live = True", [0]),
    ],
)
def test_an_expression_reads_as_people_type_it(text, expected):
    metadata = [
        {"kind": "logo", "year": 2020, "live": True, "tags": ["a", "b"], "size": {"x": 0.25}},
        {"kind": "it's", "year": 2021, "added": "2024-01-31"},
        {"sku": "007", "added": "2024-11-05"},
    ]
    assert chosen(text, metadata) == expected


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("kind", "ends, where it needs one of = !="),
        ("kind = red car", "'car' at character 12.*needs quotes"),
        ("kind = “logo”", "straight quotes"),
        ('kind = "logo', "straight quotes"),
        ('kind = "\\ud800"', "JSON's escapes"),
        ("a = 1 && b = 2", "'&' at character 7"),
        ("a in 1, 2", "a list"),
        ("(a = 1", r"`\)`"),
        ("a < null", "a number or text"),
        ("a < 1e999", "finite"),
        ("(" * 5_000 + "a = 1", "Too many levels"),
        (" or ".join(["a = 1"] * 1_001), "Too many conditions"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_expression_is_explained(text, cause):
    with pytest.raises(ShapeseekError, match=cause):
        parse_filter(text)


def test_a_long_list_is_left_out_of_segments_and_still_filters(local_catalog):
    def metadata(name):
        return {
            "n": int(name),
            "vector": [int(name) + at / 1000 for at in range(768 if int(name) % 2 else 2)],
        }

    put(local_catalog, {str(seed): described(seed) for seed in range(4)}, metadata)
    Compactor(local_catalog, Policy(seal_at=1)).settle()
    put(local_catalog, {"5": described(5)}, metadata)
    snapshots = Snapshots(local_catalog)
    segment, fresh = (reader.data for reader in snapshots.current("default").readers)
    assert (len(segment.term_images), len(fresh.term_images)) == (4 + 2 + 2 * 2, 0)
    for text, expected in {
        "vector = 1.5": ["1"],
        "vector > 2 and n != 3": ["2", "5"],
        "not vector < 3.001": ["5"],
        "vector = null": [],
    }.items():
        assert sorted(ids(search(snapshots, 0, text))) == expected
