"""Measure what the prefilter misses, against exact searches of the same collection."""

import math
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean, median

from shapeseek.client.client import Client
from shapeseek.client.options import Mode
from shapeseek.client.results import Hit, SearchResult

HITS = 10
# One step of a signature, in radians, with room for rounding.
RESIDUAL_ALLOWANCE = math.tau / 256 + 1e-9
# Verified scores are rounded to this.
SCORE_ALLOWANCE = 1e-6


@dataclass(frozen=True)
class Recall:
    """The recall at one effort, and the time that it takes beside an exact search."""

    effort: float
    recall: float
    milliseconds: float
    exact_milliseconds: float
    """Medians, on the server."""


def recall(found: Sequence[Hit], exact: Sequence[Hit]) -> float:
    """Return the share of hits that are as good as the last exact hit, within one step of residual."""
    if not exact:
        return 1
    allowed = (exact[-1].distance, exact[-1].residual + RESIDUAL_ALLOWANCE)
    return sum((hit.distance, hit.residual) <= allowed for hit in found) / len(exact)


def recall_by_score(found: Sequence[Hit], exact: Sequence[Hit]) -> float:
    """Return the share of hits that score as much as the last exact hit."""
    if not exact:
        return 1
    return min(sum(hit.score >= exact[-1].score - SCORE_ALLOWANCE for hit in found) / len(exact), 1)


def sample_ids(client: Client, count: int) -> list[str]:
    """Choose at random among the stored images that have outlines."""
    ids = [image.id for image in client.list() if image.outline_count]
    return random.Random(0).sample(ids, min(count, len(ids)))


def measure_recall(client: Client, efforts: Sequence[float], ids: Sequence[str], mode: Mode) -> list[Recall]:
    """Measure recall at each effort, with stored images as the queries, whose own hits do not count."""
    judge: Callable[[Sequence[Hit], Sequence[Hit]], float] = recall if mode == "object" else recall_by_score

    def search(effort: float | None) -> list[SearchResult]:
        return [
            client.search(id=one, k=HITS, mode=mode, exact=not effort, effort=effort, exclude_query=True)
            for one in ids
        ]

    def milliseconds(results: list[SearchResult]) -> float:
        return median(result.timings.prefilter_ms + result.timings.rank_ms for result in results)

    truths, measured = search(None), []
    for effort in efforts:
        results = search(effort)
        share = fmean(judge(one.hits, truth.hits) for one, truth in zip(results, truths, strict=True))
        measured.append(Recall(effort, share, milliseconds(results), milliseconds(truths)))
    return measured
