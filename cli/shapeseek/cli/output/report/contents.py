"""Say what goes into the report of each command."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from copy import copy
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any

from shapeseek.cli.monitoring.state import Finding
from shapeseek.cli.output.printing import counted
from shapeseek.cli.output.report.document import MAX_PICTURED, Report, Row, Section
from shapeseek.cli.output.report.panels import Pair
from shapeseek.cli.output.report.subjects import Subject
from shapeseek.client import (
    Client,
    DuplicateGroup,
    Hit,
    InvalidInputError,
    Match,
    NotFoundError,
    Query,
    SearchResult,
    ShapeseekError,
)
from shapeseek.shapes.distances.alignment import COPY_SCORE

Searched = tuple[str, Query, SearchResult | ShapeseekError]

_LABELS = {"k": "Maximum hits", "min_score": "Minimum score", "max_distance": "Maximum distance"}
_LABELS |= {"against_filter": "Filter on marks", "exclude_query": "Query left out"}


def _collection(client: Client) -> str:
    name = client.collection or "default"
    images = sum(one.images for one in client.collections() if one.name == name)
    return f"{name}, with {counted(images, 'image')}"


def _options(options: Mapping[str, Any]) -> dict[str, str]:
    """Put the client's keyword arguments into words, less those that are not set."""
    given = dict(options)
    mirror, limit = given.pop("mirror"), given.pop("max_rotation")
    rotation = "Any rotation" if limit is None else f"Rotation up to {limit:g}°"
    return {
        _LABELS.get(name, name.replace("_", " ").capitalize()): "yes" if value is True else str(value)
        for name, value in given.items()
        if value is not None and value is not False and (name, value) != ("offset", 0)
    } | {"Poses": f"{rotation}, {'and' if mirror else 'but no'} mirror images"}


def search_report(
    client: Client, place: str, options: Mapping[str, Any], searches: Sequence[Searched]
) -> Report:
    """Return the report on some searches, which were made with the same options."""
    stored, sections = cache(lambda image_id, page: Subject(client, Query(id=image_id), page)), []
    for name, query, result in searches:
        if isinstance(result, ShapeseekError):
            sections.append(Section(name, f"Not searched. {result.message}"))
            continue
        home = copy(client)
        home.collection = query.id_collection or client.collection
        subject, single = Subject(home, query), result.mode in ("object", "part")
        rows = [
            Row(
                hit.id,
                Pair(subject, stored(hit.id, hit.page), hit, single and hit.covered is None),
                hit.metadata,
            )
            for hit in result.hits
        ]
        origin = f" The query is stored in {home.collection}." if query.id else ""
        more = " More are in range." * result.truncated
        sections.append(Section(name, f"{counted(len(rows), 'hit')}.{more}{origin}", rows, subject))
    matched = sum(any(row.pair.hit.score >= COPY_SCORE for row in one.rows) for one in sections)
    summary = f"{matched:,} of {len(sections):,} queries found a hit that scores {COPY_SCORE} or more."
    if len(sections) == 1:
        summary = f"The query found {'a' if matched else 'no'} hit that scores {COPY_SCORE} or more."
    if failed := sum(isinstance(result, ShapeseekError) for _, _, result in searches):
        summary = f"{summary} {failed:,} could not be searched." if sections[1:] else "The search failed."
    facts = {"Searched": place, "Collection": _collection(client), **_options(options)}
    return Report("Shape search report", summary, facts, ("query", "hit"), "Query", sections)


def duplicates_report(
    client: Client, place: str, options: Mapping[str, Any], groups: Sequence[DuplicateGroup]
) -> Report:
    """Return the report on groups of duplicates, in which each image is laid on the first of its group."""
    sections, room = [], MAX_PICTURED
    limits = {name: options[name] for name in ("mirror", "max_rotation")}
    for number, group in enumerate(groups, 1):
        first, rows = Subject(client, Query(id=group.ids[0])), []
        for image_id, score in zip(group.ids[1:], group.scores[1:], strict=True):
            other, hit = (
                Subject(client, Query(id=image_id)),
                _hit(image_id, Match(0, 0, score, False, 0, 1, 0, 0)),
            )
            with suppress(NotFoundError, InvalidInputError):  # It may have changed since it was grouped.
                if (room := room - 1) >= 0:
                    found = client.compare(first.query, other.query, **limits)
                    details = {
                        name: getattr(found, name) for name in ("query_covered", "covered", "difference_box")
                    }
                    hit = _hit(image_id, replace(found.verified, score=score))
                    hit = replace(hit, metadata=other.metadata(), **details)
            rows.append(Row(image_id, Pair(first, other, hit), hit.metadata))
        note = f"Group {number:,}, of {len(group.ids):,} images. The others are compared with this first one."
        sections.append(Section(first.name, note, rows, first))
    images = sum(len(group.ids) for group in groups)
    summary = (
        f"{images:,} images form {counted(len(groups), 'group')} of duplicates."
        if groups
        else "No duplicates."
    )
    options = {**options, "min_score": COPY_SCORE if options["min_score"] is None else options["min_score"]}
    facts = {"Searched": place, "Collection": _collection(client), **_options(options)}
    return Report("Duplicates report", summary, facts, ("first", "duplicate"), "Group", sections)


def _hit(image_id: str, match: Match) -> Hit:
    unused: dict[str, Any] = dict.fromkeys(
        ("outline", "page", "centre_x", "centre_y", "area", "query_outline"), 0
    )
    return Hit(image_id, **vars(match), **unused, hole=False, label=None, stretch=None, metadata={})


def monitor_report(
    images: Client,
    marks: Client,
    place: str,
    options: Mapping[str, Any],
    findings: Sequence[Finding],
    new_since: float,
) -> Report:
    """Return the report on a monitor's findings, by mark, with the latest first."""
    stored = cache(lambda client, image_id, page: Subject(client, Query(id=image_id), page))
    by_mark: dict[str, list[Row]] = defaultdict(list)
    for one in sorted(findings, key=lambda one: -one.found_at):
        pair = Pair(stored(images, one.id, 0), stored(marks, one.hit.id, one.hit.page), one.hit)
        found = {"First found": f"{datetime.fromtimestamp(one.found_at):%Y-%m-%d %H:%M}"}
        by_mark[one.hit.id].append(Row(one.id, pair, one.metadata, one.found_at >= new_since, found))
    sections = [
        Section(mark, f"Found in {counted(len(rows), 'image')}.", rows, rows[0].pair.second)
        for mark, rows in by_mark.items()
    ]
    new = _count_images([one for one in findings if one.found_at >= new_since])
    summary = (
        f"{counted(len(sections), 'mark')} found in {counted(_count_images(findings), 'image')}, "
        f"of which {new:,} {'is' if new == 1 else 'are'} new in this run."
    )
    facts = {
        "Searched": place,
        "Images": _collection(images),
        "Marks": _collection(marks),
        **_options(options),
    }
    summary = summary if findings else "No image matches a mark."
    return Report("Monitoring report", summary, facts, ("image", "mark"), "Mark", sections)


def _count_images(findings: Collection[Finding]) -> int:
    return len({one.id for one in findings})
