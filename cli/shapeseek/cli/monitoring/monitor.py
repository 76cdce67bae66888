"""Find each image that matches a mark, and report it once, in whichever order the two arrive.

Every image is searched for among the marks. A mark that arrives later is searched for among the images, and
those that it finds are checked again. A search names its query by id, so its result counts only if the
changes that are read after it do not touch that id.
"""

import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from shapeseek.cli.monitoring.state import Progress, Side, State
from shapeseek.cli.output.printing import print_note
from shapeseek.client import (
    BusyError,
    Client,
    DeadlineError,
    HistoryLostError,
    Hit,
    NotFoundError,
    SearchResult,
    ShapeseekError,
    UnavailableError,
)

# These say nothing of an image, and the same call may work later.
TRANSIENT = (UnavailableError, BusyError, DeadlineError)
_OF_ONE_IMAGE = ("NO_SHAPE_FOUND", "INVALID_ARGUMENT", "LIMIT_EXCEEDED", "STORE_DAMAGED", "INTERNAL")
# A pair's score differs a little with which of the two is the query.
REVERSE_ALLOWANCE = 0.05


class OutputError(Exception):
    """A line could not be printed. The next run reports its image."""


@dataclass(frozen=True)
class Watched:
    """A client of one collection, and the filter that chooses its images."""

    client: Client
    filter: str | None


@dataclass(frozen=True)
class Output:
    """Where a monitor's results go."""

    line_for: Callable[[str, Mapping[str, Any], list[Hit]], str]
    """Turns an image's id, its metadata and its new hits into the line to print."""
    print_failure: Callable[[str, ShapeseekError], None]


class Monitor:
    """Checks one collection against another. `options` are keyword arguments of `Client.search`."""

    def __init__(
        self, images: Watched, marks: Watched, options: Mapping[str, Any], state: State, output: Output
    ) -> None:
        self._watched = {Side.IMAGES: images, Side.MARKS: marks}
        self._options, self._state, self._output = options, state, output
        self.checked = self.reported = self.failed = 0
        """How many images this run has checked, printed a line for, and failed on."""
        if line := state.setting("printing"):
            print_note(f"The last run ended just as it printed this line, which is not repeated: {line}")
        with state.transaction:
            state.save("printing", None)
            for side, watched in self._watched.items():
                state.move_all(side, Progress.FAILED, Progress.UNCHECKED)
                if self._has_changed(f"{side.name} filter", watched.filter or None):
                    state.list_again(side)
            if self._has_changed("options", options):
                state.move_all(Side.IMAGES, Progress.CHECKED, Progress.UNCHECKED)

    def _has_changed(self, name: str, value: Any) -> bool:
        old, new = self._state.setting(name), json.dumps(value, sort_keys=True)
        self._state.save(name, new)
        return old != new

    @property
    def has_marks(self) -> bool:
        """Whether there is anything to look for."""
        return any(self._state.ids(Side.MARKS, progress, 1) for progress in Progress)

    @property
    def waiting(self) -> int:
        """The number of images that are yet to be checked."""
        return self._state.count(Side.IMAGES, Progress.UNCHECKED)

    def step(self) -> bool:
        """Deal with one mark or one image, and say whether any was waiting."""
        state = self._state
        if marks := state.count(Side.MARKS, Progress.UNCHECKED):
            # A search for each image is then no more work than one for each mark.
            if len(state.ids(Side.IMAGES, Progress.CHECKED, marks + 1)) <= marks:
                with state.transaction:
                    state.move_all(Side.IMAGES, Progress.CHECKED, Progress.UNCHECKED)
                    state.move_all(Side.MARKS, Progress.UNCHECKED, Progress.CHECKED)
            else:
                self._check_mark(*state.ids(Side.MARKS, Progress.UNCHECKED, 1))
            return True
        if self.has_marks and (waiting := state.ids(Side.IMAGES, Progress.UNCHECKED, 1)):
            self._check_image(*waiting)
            return True
        return False

    def wait(self, seconds: float) -> None:
        """Wait until the images change, or for so long."""
        with suppress(HistoryLostError):
            self._watched[Side.IMAGES].client.changes(self._state.token(Side.IMAGES), wait_seconds=seconds)

    def pull(self) -> set[tuple[Side, str | None]]:
        """Read the changes of both collections, and return the ids whose shapes they touch."""
        state, touched = self._state, set[tuple[Side, str | None]]()
        for side, watched in self._watched.items():
            caught_up = False
            while not caught_up:
                try:
                    page = watched.client.changes(state.token(side), filter=watched.filter)
                except HistoryLostError:
                    print_note(f"The changes of {watched.client.collection} are lost, so it is listed again.")
                    with state.transaction:
                        state.list_again(side)
                    continue
                with state.transaction:
                    state.apply(side, page)
                    if caught_up := page.caught_up:
                        state.drop_unlisted(side)
                for one in page.events:
                    if not (one.kind == "metadata_changed" and one.image):
                        touched |= {(side, one.id), (side, one.previous_id)}
        return touched

    def _search(self, side: Side, image_id: str, **changed: Any) -> SearchResult | None:
        """Search for an id of one collection in the other. None means a failure, or a stale result."""
        own, other = self._watched[side], self._watched[Side(1 - side)]
        try:
            found = other.client.search(
                id=image_id,
                id_collection=own.client.collection,
                filter=other.filter,
                exclude_query=True,
                **{**self._options, **changed},
            )
        except NotFoundError:
            if not self.pull():
                raise
            return None
        except ShapeseekError as error:
            if error.reason not in _OF_ONE_IMAGE:
                raise
            self.failed += 1
            self._output.print_failure(image_id, error)
            with self._state.transaction:
                self._state.set_progress(side, image_id, Progress.FAILED)
            return None
        named = {(side, image_id), *((Side(1 - side), hit.id) for hit in found.hits)}
        return None if named & self.pull() else found

    def _check_mark(self, mark: str) -> None:
        state, min_score = self._state, max(self._options["min_score"] - REVERSE_ALLOWANCE, 0)
        if found := self._search(Side.MARKS, mark, min_score=min_score):
            with state.transaction:
                state.set_progress(Side.MARKS, mark, Progress.CHECKED)
                for hit in found.hits:
                    state.set_progress(Side.IMAGES, hit.id, Progress.UNCHECKED)
                if found.truncated:
                    state.move_all(Side.IMAGES, Progress.CHECKED, Progress.UNCHECKED)

    def _check_image(self, image_id: str) -> None:
        state = self._state
        if not (found := self._search(Side.IMAGES, image_id)):
            return
        try:
            metadata = self._watched[Side.IMAGES].client.get(image_id).metadata if found.hits else {}
        except NotFoundError:
            return
        # A line and a commit cannot be one step. So the line is saved first, and is never printed twice.
        with state.transaction:
            state.set_progress(Side.IMAGES, image_id, Progress.CHECKED)
            if new := state.record(image_id, metadata, found.hits):
                state.save("printing", line := self._output.line_for(image_id, metadata, new))
        if new:
            try:
                print(line + "\n", end="", flush=True)
            except OSError as error:
                with state.transaction:
                    state.take_back(image_id, new)
                    state.save("printing", None)
                raise OutputError(error.strerror) from error
            with state.transaction:
                state.save("printing", None)
        self.checked, self.reported = self.checked + 1, self.reported + bool(new)
