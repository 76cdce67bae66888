"""Write matches as one HTML page that needs no other file, runs no script, and can be printed."""

import html
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shapeseek.cli.output.printing import counted, escaped
from shapeseek.cli.output.report.panels import Pair, Panels
from shapeseek.cli.output.report.subjects import Subject
from shapeseek.shapes.distances.alignment import COPY_SCORE

SIMILAR_SCORE = 0.4
# Each match takes some tens of kilobytes. Those after this many are listed without pictures.
MAX_PICTURED = 1_000
MAX_VALUE_CHARACTERS, MAX_FIELDS = 300, 20
_SCORES_IN_BRIEF = f"From 0 to 1, where {COPY_SCORE} or more is a match. See the key at the end."
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


@dataclass(frozen=True)
class Row:
    """One match, under the name and the metadata of the image that was found."""

    name: str
    pair: Pair
    metadata: Mapping[str, Any]
    is_new: bool = False
    facts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Section:
    """The matches of one query, group or mark."""

    title: str
    note: str
    rows: Sequence[Row] = ()
    subject: Subject | None = None
    """The query, first image or mark. It is shown alone if there are no rows."""


@dataclass(frozen=True)
class Report:
    """What a command searched, and what it found."""

    title: str
    summary: str
    facts: Mapping[str, str]
    roles: tuple[str, str]
    """What to call the first and the second image of a pair, such as "query" and "hit"."""
    heading: str
    """What to call a section."""
    sections: Sequence[Section]


def _text(value: object) -> str:
    """Return any value as HTML that shows it as it is, and that cannot reorder the text beside it."""
    return f"<bdi>{html.escape(escaped(str(value)))}</bdi>"


def _facts(facts: Iterable[tuple[str, object]]) -> str:
    return (
        "<dl>" + "".join(f"<dt>{_text(name)}</dt><dd>{_text(value)}</dd>" for name, value in facts) + "</dl>"
    )


def _beside(name: str) -> str:
    return Path(__file__).with_name(name).read_text("utf-8")


def _score(score: float) -> str:
    """Round a score, but never up to that of a copy."""
    return f"{score if score >= COPY_SCORE else min(score, COPY_SCORE - 0.01):.2f}"


def as_html(report: Report) -> str:
    """Return a report's page. This fetches the images that it shows."""
    panels, sections, room = Panels(), [], MAX_PICTURED
    for number, section in enumerate(report.sections):
        articles = [_article(row, report.roles, panels) for row in section.rows[:room]]
        if not section.rows and section.subject and room:
            shown = _figure(panels.alone(section.subject), report.heading)
            articles.append(f'<article><div class="panels">{shown}</div></article>')
        sections.append(
            f'<section id="s{number}"><div class="heading"><h2>{_text(section.title)}</h2>'
            f'<p class="quiet">{_text(section.note)}</p>'
            f"{_facts(_metadata(section.subject.metadata() if section.subject and room else {}))}</div>\n"
            + "\n".join([*articles, _unpictured(section.rows[room:]), "</section>"])
        )
        room -= len(articles)
    now = datetime.now().astimezone()
    made = f"{now.day} {now:%B %Y, %H:%M} (UTC{now.isoformat()[-6:]}), by shapeseek {version('shapeseek')}"
    return f"""<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{report.title}, {now:%Y-%m-%d}</title>
<style>{_beside("style.css")}</style>
<header><h1>{report.title}</h1><p class="lead">{_text(report.summary)}</p>
{_facts([("Made", made), *report.facts.items(), ("Scores", _SCORES_IN_BRIEF)])}</header>
{_contents(report)}
<main>{"".join(sections)}</main>
{_beside("key.html").format(*report.roles, copy=COPY_SCORE, similar=SIMILAR_SCORE)}
<svg class="definitions" aria-hidden="true"><defs>{"".join(panels.definitions)}</defs></svg>
"""


def _contents(report: Report) -> str:
    if len(report.sections) < 2:
        return ""
    rows = ""
    for number, section in enumerate(report.sections):
        scores = [row.pair.hit.score for row in section.rows]
        rows += (
            f'<tr><td><a href="#s{number}">{_text(section.title)}</a></td>'
            f"<td>{sum(score >= COPY_SCORE for score in scores):,}</td>"
            f"<td>{_score(max(scores)) if scores else ''}</td></tr>"
        )
    head = f"<th>{report.heading}</th><th>Matches</th><th>Best score</th>"
    return f"<nav><table><thead><tr>{head}</tr></thead>{rows}</table></nav>"


def _unpictured(rows: Sequence[Row]) -> str:
    lines = "".join(f"<tr><td>{_score(row.pair.hit.score)} {_text(row.name)}</td></tr>" for row in rows)
    note = f"Only the report's first {MAX_PICTURED:,} matches have pictures."
    return f"<table><tr><th>{note}</th></tr>{lines}</table>" if rows else ""


def _figure(drawing: str, caption: str, large: bool = False, absent: str = "No longer available") -> str:
    panel = f'<div class="panel">{drawing or f"<p>{absent}</p>"}</div>'
    return f'<figure class="{"large" * large}">{panel}<figcaption>{caption}</figcaption></figure>'


def _article(row: Row, roles: tuple[str, str], panels: Panels) -> str:
    pair, hit = row.pair, row.pair.hit
    first, second, overlay = panels.of(pair)
    figures = (
        _figure(first, roles[0].capitalize(), pair.container is pair.first),
        _figure(second, roles[1].capitalize(), pair.container is pair.second),
        _figure(overlay, "Overlay", absent="Not aligned"),
    )
    is_same = hit.score >= COPY_SCORE and hit.covered is not None
    verdict = f"<b>{_score(hit.score)}</b> {_verdict(pair, roles)}{' <mark>New</mark>' * row.is_new}"
    return (
        f'<article><div class="panels">{"".join(figures)}</div>'
        f'<div><p class="verdict{" same" * is_same}">{verdict}</p><h3>{_text(row.name)}</h3>'
        f"{_facts([*row.facts.items(), *_alignment(pair, roles)])}"
        f"{_facts(_metadata(row.metadata))}</div></article>"
    )


def _verdict(pair: Pair, roles: tuple[str, str]) -> str:
    if pair.hit.score < COPY_SCORE:
        return "Similar" if pair.hit.score >= SIMILAR_SCORE else "Unrelated"
    if pair.container:
        inner, outer = roles if pair.container is pair.second else roles[::-1]
        return f"The {inner} is inside the {outer}"
    return "Very similar, not verified" if pair.hit.covered is None else "Same shape"


def _place(box: Sequence[float]) -> str:
    x, y, width, height = (f"{value:.{0 if max(box) > 30 else 1}f}" for value in box)
    return f"{width} \N{MULTIPLICATION SIGN} {height} at ({x}, {y})"


def _alignment(pair: Pair, roles: tuple[str, str]) -> Iterable[tuple[str, str]]:
    hit = pair.hit
    if hit.page:
        yield "Page", str(hit.page + 1)
    if hit.label is not None:
        yield "Label", str(hit.label)
    if hit.part:
        yield "Part", str(hit.part)
    if hit.unit and hit.size_ratio:
        yield "Real size", f"{hit.size_ratio:.1%} of the {roles[0]}'s"
    if pair.container:
        box = hit.box if pair.container is pair.second else hit.query_box
        yield (
            "Place",
            _place(box or ()) + (f", the best of {len(hit.instances)}" if hit.instances[1:] else ""),
        )
        if hit.mirrored:
            yield "Pose", "mirrored"
    elif hit.area or hit.covered is not None:
        turn = f"rotated {abs(hit.rotation):.0f}° {'counter-' * (hit.rotation > 0)}clockwise"
        yield "Pose", ", ".join(["mirrored"] * hit.mirrored + [turn] * bool(round(hit.rotation))) or "upright"
    if hit.covered is not None and hit.query_covered is not None:
        yield (
            "Edges shared",
            f"{hit.query_covered:.0%} of {roles[0]}, {hit.covered:.0%} of {roles[1]}",
        )
    if hit.difference_box:
        yield "Differs most", _place(hit.difference_box)


def _metadata(metadata: Mapping[str, Any]) -> Iterable[tuple[str, str]]:
    for name, value in sorted(metadata.items())[:MAX_FIELDS]:
        text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        yield name, text if len(text) <= MAX_VALUE_CHARACTERS else text[:MAX_VALUE_CHARACTERS] + "…"
    if len(metadata) > MAX_FIELDS:
        yield "…", counted(len(metadata) - MAX_FIELDS, "more field")
