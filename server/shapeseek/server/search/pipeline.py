"""Retrieve and rank in each shard, and merge the hits of all shards and all readings.

A collection on one machine is a single shard, so local and sharded searches run the same code.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial, reduce
from operator import add
from typing import Any

from shapeseek.server.search.query import Options
from shapeseek.server.search.reading import Reading
from shapeseek.server.search.results import Hit, SearchResult, ShardResult
from shapeseek.shapes.distances.alignment import COPY_SCORE
from shapeseek.store.index.snapshot import Searchable, Snapshot


def search(readings: Sequence[Reading[Any]], searched: Searchable) -> SearchResult:
    """Search one snapshot of a collection by each reading of a query, and return one list of hits."""
    results = (result for reading in readings for result in _with_retries(reading, searched))
    return reduce(partial(merge_readings, readings[0].options, by_score=readings[0].is_by_score), results)


def _with_retries(reading: Reading[Any] | None, searched: Searchable) -> Iterator[SearchResult]:
    while reading:
        yield (result := merge_shards(reading, searched.gather(partial(search_shard, reading))))
        reading = reading.retry(result.hits)


def search_shard(reading: Reading[Any], snapshot: Snapshot) -> ShardResult:
    """Retrieve and rank the rows of one shard. In a sharded search, a worker runs this."""
    options, started = reading.options, time.perf_counter()
    depth = max(options.wanted, reading.rerank_depth)
    candidates = reading.scan(snapshot) if options.exact else reading.retrieve(snapshot)
    retrieved = time.perf_counter()
    ranked = reading.rank(candidates := reading.prune(candidates, depth), depth)
    if reading.scans_if_short and len(ranked) < options.wanted and not candidates.counts.exact:
        # A short list claims that there are no more hits, which only a scan can know.
        ranked = reading.rank(candidates := reading.prune(reading.scan(snapshot), depth), depth)
    hits = [
        reading.scored_hit(row)
        for place, row in enumerate(ranked)
        if row.key <= reading.ceiling or place < reading.rerank_depth
    ]
    counts = replace(candidates.counts, stored=snapshot.sizes[reading.kind])
    return ShardResult(hits, counts, retrieved - started, time.perf_counter() - retrieved)


def merge_shards(reading: Reading[Any], shards: list[ShardResult]) -> SearchResult:
    """Merge and rerank the shards' hits. Shards run side by side, so each stage's time is the longest."""
    options, started = reading.options, time.perf_counter()
    merged = reading.rerank(sorted(hit for shard in shards for hit in shard.hits))
    hits = [one.hit for one in merged if one.key <= reading.ceiling][: options.wanted]
    return SearchResult(
        reading.mode,
        hits[: options.k],
        len(hits) > options.k,
        reduce(add, (shard.candidates for shard in shards)),
        max(shard.retrieve_seconds for shard in shards),
        max(shard.rank_seconds for shard in shards) + time.perf_counter() - started,
    )


def merge_readings(
    options: Options, first: SearchResult, second: SearchResult, by_score: bool = False
) -> SearchResult:
    """Merge two readings' hits by score, or else by distance with the first reading's copies leading."""
    hits = first.hits + second.hits
    if by_score:
        hits.sort(key=lambda hit: (-hit.match.score, hit.id))
    else:
        hits.sort(key=lambda hit: (hit.match.distance, hit.match.residual))
        hits[:0] = (hit for hit in first.hits if hit.match.score >= COPY_SCORE)
    best: dict[tuple[str, int], Hit] = {}
    for hit in hits:
        best.setdefault((hit.id, hit.outline if options.each_outline else 0), hit)
    return SearchResult(
        first.mode,
        list(best.values())[: options.k],
        first.truncated or second.truncated or (options.is_range and len(best) > options.k),
        replace(first.candidates + second.candidates, stored=first.candidates.stored),
        first.retrieve_seconds + second.retrieve_seconds,
        first.rank_seconds + second.rank_seconds,
    )
