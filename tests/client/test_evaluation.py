from types import SimpleNamespace

import pytest

from shapeseek.client.evaluation import evaluate


def test_the_measures_are_as_defined():
    lists = {
        "a1": [("a1", 1), ("a2", 0.9), ("b1", 0.7), ("a3", 0.6), ("b2", 0.2)],
        "b1": [("b1", 1), ("a1", 0.7), ("a2", 0.3), ("a3", 0.2), ("b2", 0.1)],
    }
    client = SimpleNamespace(
        search=lambda id, k: SimpleNamespace(
            hits=[SimpleNamespace(id=one, score=score) for one, score in lists[id]]
        )
    )
    found = evaluate(client, {name: name[0] for name, _ in lists["a1"]}, list(lists))
    assert (found.bullseye, found.nearest_neighbour) == (0.75, 0.5)
    assert found.mean_average_precision == pytest.approx(((1 + 2 / 3) / 2 + 1 / 4) / 2)
    assert (found.precisions[0], found.precisions[-1]) == pytest.approx(
        ((1 + 1 / 4) / 2, (2 / 3 + 1 / 4) / 2)
    )
    assert (found.min_score, found.precision_at_min_score, found.recall_at_min_score) == (0.6, 0.5, 2 / 3)
