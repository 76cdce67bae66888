"""The `monitor` command."""

import json
import os
import sys
import time
from collections.abc import Callable, Mapping
from copy import copy
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NoReturn

import typer

from shapeseek.cli.connection import Target
from shapeseek.cli.options import Alignment, Collection, Filter, Json, setting
from shapeseek.cli.output.printing import (
    counted,
    escaped,
    place_notes,
    print_error,
    print_failure,
    print_note,
)
from shapeseek.cli.output.report.file import Html, write_report
from shapeseek.errors.arguments import invalid

if TYPE_CHECKING:
    from shapeseek.cli.monitoring.monitor import Monitor
    from shapeseek.client import Hit

DEFAULT_MIN_SCORE = 0.85
# A new image ends a wait at once, and a new mark is noticed after this long.
WAIT_SECONDS = 1
RETRY_SECONDS = 1
PROGRESS_SECONDS = 30
# A followed report is written again only after so many times as long as it last took.
REPORT_PAUSES = 4


def monitor(
    against: Annotated[str, typer.Option(metavar="NAME", help="The collection of marks to look for.")],
    collection: Collection = "default",
    follow: Annotated[bool, typer.Option("--follow", help="Go on as images and marks arrive.")] = False,
    min_score: Annotated[
        float, setting("min_score", "The minimum score of a match.", min=0, max=1)
    ] = DEFAULT_MIN_SCORE,
    filter: Filter = None,
    against_filter: Annotated[
        str | None, typer.Option(metavar="EXPRESSION", help="Only marks whose metadata meets this.")
    ] = None,
    state: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            dir_okay=False,
            help="Where to remember what has been reported.",
            show_default="in your user state folder",
        ),
    ] = None,
    again: Annotated[bool, typer.Option("--again", help="Check and report every image again.")] = False,
    html: Html = None,
    as_json: Json = False,
    *,
    alignment: Alignment,
    target: Target,
) -> None:
    """Print a line, once, for each image of a collection that matches a mark in another."""
    from shapeseek.cli.monitoring.monitor import Monitor, Output, OutputError, Watched
    from shapeseek.cli.monitoring.state import open_state

    started, options = time.time(), {"min_score": min_score, **alignment.options()}
    output = Output(
        _json_line if as_json else _plain_line,
        lambda name, error: print_failure(as_json, "id", name, error.reason, error.message),
    )
    with target.connect(collection or "default") as images:
        marks = copy(images)
        marks.collection = os.fsencode(against or "default").decode(errors="replace")
        # These also refuse a wrong name or filter before a state file is made.
        marks.changes(existing=False, filter=against_filter)
        store_id = images.changes(existing=False, filter=filter).store_id
        names = f"{images.collection} against {marks.collection}"
        with open_state(state or _default_state(store_id, names, filter, against_filter)) as memory:
            with memory.transaction:
                if (known := memory.setting("collections") or names) != names:
                    raise invalid(f"The state file {state} is for {known}. Give another with --state.")
                memory.save("collections", names)
                if again:
                    memory.forget_reported()
            checker = Monitor(
                Watched(images, filter), Watched(marks, against_filter), options, memory, output
            )

            def report() -> None:
                if html:
                    from shapeseek.cli.output.report.contents import monitor_report

                    given = {**options, "filter": filter, "against_filter": against_filter}
                    findings = memory.findings(min_score)
                    write_report(
                        html, monitor_report(images, marks, target.place(), given, findings, started)
                    )

            try:
                _follow(checker, report, names) if follow else _catch_up(checker)
            except OutputError as error:
                print_error(f"Cannot print: {error}. The next run goes on from here.")
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Or Python would try again.
                raise typer.Exit(1) from error
            report()
            print_note(_summary(checker, len({one.id for one in memory.findings(min_score)})))
    raise typer.Exit(checker.failed > 0)


def _default_state(store_id: str, *watched: str | None) -> Path:
    """Name the file by the store's id, which stays the same under any address or path."""
    import platformdirs

    digest = sha256(json.dumps([one or None for one in watched]).encode()).hexdigest()[:16]
    return platformdirs.user_state_path("shapeseek") / "monitors" / f"{store_id}-{digest}.sqlite"


def _catch_up(checker: "Monitor") -> bool:
    """Check all that has arrived, and say whether anything had."""
    has_news, note_at = bool(checker.pull()), time.monotonic() + PROGRESS_SECONDS
    while checker.step():
        has_news = True
        if time.monotonic() > note_at:
            print_note(f"Checked {counted(checker.checked, 'image')}; {checker.waiting:,} to go.")
            note_at = time.monotonic() + PROGRESS_SECONDS
    return has_news


def _follow(checker: "Monitor", report: Callable[[], None], names: str) -> NoReturn:
    """Check images until the process is stopped, and wait out any time when the server or store is away."""
    from shapeseek.cli.monitoring.monitor import TRANSIENT

    is_following, trouble, is_report_due, report_at = False, "", True, 0.0
    while True:
        try:
            is_report_due |= _catch_up(checker)
            if is_report_due and (began := time.monotonic()) > report_at:
                report()
                is_report_due, report_at = False, began + (1 + REPORT_PAUSES) * (time.monotonic() - began)
            if not is_following:
                print_note(f"Up to date. Following {names}.")
            is_following, trouble = True, ""
            checker.wait(WAIT_SECONDS)
        except TRANSIENT as error:
            if error.reason != trouble:
                print_note(f"{error.message} Nothing is missed, and the monitor keeps trying.")
            is_following, trouble, is_report_due = False, error.reason, True
            time.sleep(RETRY_SECONDS)


def _summary(checker: "Monitor", matching: int) -> str:
    if not checker.has_marks:
        return "There are no marks to look for."
    earlier = matching - checker.reported
    summary = f"Checked {counted(checker.checked, 'image')}, and reported {checker.reported:,}."
    return summary + (f" Earlier runs reported {earlier:,}, which --again repeats." if earlier > 0 else "")


def _plain_line(image_id: str, _: Mapping[str, Any], hits: "list[Hit]") -> str:
    marks = (
        f"{hit.id} ({'; '.join([f'{hit.score:.2f}', *place_notes(hit, 'image', 'mark')])})" for hit in hits
    )
    return escaped(f"{image_id} matches {', '.join(marks)}")


def _json_line(image_id: str, metadata: Mapping[str, Any], hits: "list[Hit]") -> str:
    best = {"mark": hits[0].id, "score": hits[0].score}
    return json.dumps({"id": image_id, **best, "metadata": metadata, "hits": hits}, default=vars)
