"""A search that no cells can serve: glance at every entry, and measure the most promising."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Protocol

import numpy as np

from shapeseek.errors.cancellation import checkpoint
from shapeseek.server.modes import Hit, Options
from shapeseek.server.shares import Contender, Counts, Found, Share, found, in_order
from shapeseek.shapes.arrays import Floats, Indices, Integers, Vectors
from shapeseek.shapes.matching import ROUNDING_ALLOWANCE
from shapeseek.store.batch import RowKind
from shapeseek.store.parts import Part
from shapeseek.store.snapshot import Searchable, Snapshot

# Entries for each hit that is wanted, beyond a measure's own shortlist.
ENTRIES_A_HIT = 3
# A shortlist of more than this share of the entries saves too little to risk a miss.
WORTHWHILE_SHARE = 0.25


class Measure(Protocol):
    """How a query is held against a part's numbered entries: its figures, or its outlines."""

    shortlist: int
    """The entries to measure, however few hits are wanted."""

    def live(self, part: Part) -> Integers: ...

    def images(self, part: Part) -> Indices:
        """Each entry's."""

    def promises(self, live: dict[Part, Integers]) -> Vectors:
        """For all the parts' entries in turn, higher for those that are likelier to be hits."""

    def results(self, part: Part, entries: Integers) -> Iterator[Floats]:
        """A line for each entry, whose first column is its score, a few milliseconds' work at a time."""

    def distances(self, results: Floats) -> Floats: ...

    def hit(self, part: Part, entry: int, result: Floats) -> Hit: ...


def search_by(measure_for: Callable[[Snapshot], Measure], searched: Searchable, options: Options) -> Found:
    shares = searched.gather(partial(_search_share, measure_for, options))
    return found(in_order(shares), shares, options)


def _search_share(measure_for: Callable[[Snapshot], Measure], options: Options, snapshot: Snapshot) -> Share:
    started, measure = time.perf_counter(), measure_for(snapshot)
    live = {part: entries for part in snapshot.parts if len(entries := measure.live(part))}
    total, wanted = sum(map(len, live.values())), options.wanted
    budget = round(options.effort * measure.shortlist) + ENTRIES_A_HIT * wanted
    scans = options.exact or budget > WORTHWHILE_SHARE * total
    chosen = live if scans else _most_promising(measure, live, budget)
    proposed = time.perf_counter()
    best = _best(measure, chosen, options, wanted)
    if len(best) < wanted and not scans:
        # A short list claims that there are no more, which only a scan can know.
        scans, best = True, _best(measure, live, options, wanted)
    counts = Counts(
        wavelet=budget * (not scans), scanned=total * scans, stored=snapshot.sizes[RowKind.OUTLINE]
    )
    return Share(best, counts, proposed - started, time.perf_counter() - proposed)


def _most_promising(measure: Measure, live: dict[Part, Integers], budget: int) -> dict[Part, Integers]:
    promises = measure.promises(live)
    kept = np.zeros(len(promises), np.bool_)
    kept[np.argpartition(promises, -budget)[-budget:]] = True
    by_part = np.split(kept, np.cumsum([len(entries) for entries in live.values()])[:-1])
    return {part: live[part][flags] for part, flags in zip(live, by_part, strict=True) if flags.any()}


def _best(measure: Measure, chosen: dict[Part, Integers], options: Options, wanted: int) -> list[Contender]:
    """The nearest images within the limits, each by its nearest entry. Ties go by id."""
    leaders = []
    for part, entries in chosen.items():
        chunks = []
        for chunk in measure.results(part, entries):
            chunks.append(chunk)
            checkpoint()
        results = np.concatenate(chunks)
        distances, images = measure.distances(results), measure.images(part)[entries]
        within = np.flatnonzero(
            (distances <= options.max_distance + ROUNDING_ALLOWANCE)
            & (results[:, 0] >= options.min_score - ROUNDING_ALLOWANCE)
        )
        order = within[np.lexsort((images[within], distances[within]))]
        firsts = np.sort(np.unique(images[order], return_index=True)[1])
        leaders += [
            (
                distances.item(at),
                part.batch.image_id(images.item(at)),
                part,
                entries.item(at),
                results[at].copy(),
            )
            for at in order[firsts[:wanted]].tolist()
        ]
    leaders.sort(key=lambda leader: leader[:2])
    return [
        Contender(distance, image_id, 0, measure.hit(part, entry, result))
        for distance, image_id, part, entry, result in leaders[:wanted]
    ]
