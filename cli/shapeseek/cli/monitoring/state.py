"""A monitor's memory, in a SQLite file: what both collections hold, what is checked, and what is reported."""

import json
import sqlite3
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict, dataclass, replace
from enum import IntEnum
from pathlib import Path
from typing import Any

from shapeseek.client import ChangeEvent, ChangePage, Hit, Instance
from shapeseek.errors import Reason, ShapeseekError
from shapeseek.shapes.distances.alignment import ROUNDING_ALLOWANCE

APPLICATION_ID = 0x53534D31
_TABLES = f"""
BEGIN;
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT);
CREATE TABLE members (
    side INTEGER, id TEXT, sha256 TEXT, progress INTEGER, is_listed INTEGER, PRIMARY KEY (side, id)
);
CREATE INDEX members_by_progress ON members (side, progress);
CREATE TABLE reported (
    id TEXT, sha256 TEXT, mark TEXT, mark_sha256 TEXT, found_at REAL, metadata TEXT, hit TEXT,
    PRIMARY KEY (id, sha256, mark)
);
CREATE INDEX reported_by_mark ON reported (mark);
PRAGMA application_id = {APPLICATION_ID};
COMMIT;
"""


class Side(IntEnum):
    """Which of the two collections."""

    IMAGES = 0
    MARKS = 1


class Progress(IntEnum):
    """How far an image or a mark has been dealt with. One that failed is tried again by the next run."""

    UNCHECKED = 0
    CHECKED = 1
    FAILED = 2


@dataclass(frozen=True)
class Finding:
    """An image that has been reported, with its hit on one mark."""

    id: str
    metadata: dict[str, Any]
    hit: Hit
    found_at: float


@contextmanager
def open_state(path: Path) -> Iterator["State"]:
    """Open or create a state file, which no other monitor can use during the block."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        path.touch(0o600)  # It holds ids and metadata.
    except OSError as error:
        raise _unusable(path, f"cannot be made: {error.strerror}. Give another with --state") from error
    try:
        with closing(sqlite3.connect(path, timeout=1)) as database:
            database.execute("PRAGMA locking_mode = EXCLUSIVE")
            is_empty = not database.execute("SELECT 1 FROM sqlite_master").fetchone()
            if not is_empty and database.execute("PRAGMA application_id").fetchone() != (APPLICATION_ID,):
                raise _unusable(path, "is not a monitor's. Give another with --state")
            # A commit then outlives a kill without waiting for the disk. A power cut can only repeat lines.
            database.executescript(
                "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;" + _TABLES * is_empty
            )
            yield State(database)
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", 0) == sqlite3.SQLITE_BUSY:
            raise _unusable(path, "is in use by another monitor") from error
        raise _unusable(path, f"cannot be used: {error}") from error


def _unusable(path: Path, cause: str) -> ShapeseekError:
    return ShapeseekError(Reason.INVALID_SETTING, f"The state file {path} {cause}.")


class State:
    """The statements on an open state file. The caller groups them with `transaction`."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self.transaction, self._run = database, database.execute

    def setting(self, name: str) -> str | None:
        """Return a saved text, or None."""
        row = self._run("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return row[0] if row else None

    def save(self, name: str, value: str | None) -> None:
        """Save a text under a name."""
        self._run("REPLACE INTO settings VALUES (?, ?)", [name, value])

    def token(self, side: Side) -> str | None:
        """Return the resume token of a collection, or None if it must be listed."""
        return self.setting(side.name)

    def list_again(self, side: Side) -> None:
        """Forget a collection's token. What the next listing does not name is then dropped."""
        self.save(side.name, None)
        self._run("UPDATE members SET is_listed = 0 WHERE side = ?", [side])

    def apply(self, side: Side, page: ChangePage) -> None:
        """Bring the copy of a collection up to the end of a page."""
        for event in page.events:
            self._apply(side, event)
        if page.resume_token != self.token(side):
            self.save(side.name, page.resume_token)

    def drop_unlisted(self, side: Side) -> None:
        """Drop what a listing, which is now over, has not named."""
        self._run("DELETE FROM members WHERE side = ? AND NOT is_listed", [side])

    def _apply(self, side: Side, event: ChangeEvent) -> None:
        if event.previous_id:
            names, column = [event.id, event.previous_id], "mark" if side is Side.MARKS else "id"
            self._run("UPDATE OR REPLACE members SET id = ? WHERE id = ? AND side = ?", [*names, side])
            self._run(f"UPDATE OR REPLACE reported SET {column} = ? WHERE {column} = ?", names)
        if not event.image:
            self.drop(side, event.id or "")
            return
        # New outlines of the same content may match what the old ones did not.
        is_same = event.kind in ("existing", "metadata_changed", "moved")
        self._run(
            """INSERT INTO members VALUES (?, ?, ?, 0, 1) ON CONFLICT DO UPDATE
            SET progress = progress * (? AND sha256 = excluded.sha256),
            sha256 = excluded.sha256, is_listed = 1""",
            [side, event.id, event.sha256, is_same],
        )
        if side is Side.IMAGES and self._run("SELECT 1 FROM reported WHERE id = ?", [event.id]).fetchone():
            self._run(
                "UPDATE reported SET metadata = ? WHERE id = ?", [json.dumps(event.image.metadata), event.id]
            )

    def drop(self, side: Side, image_id: str) -> None:
        """Forget that an id is stored, but not that it was reported."""
        self._run("DELETE FROM members WHERE side = ? AND id = ?", [side, image_id])

    def ids(self, side: Side, progress: Progress, limit: int) -> list[str]:
        """Return the ids that have come so far, in the order in which they arrived."""
        chosen = "SELECT id FROM members WHERE side = ? AND progress = ? ORDER BY rowid LIMIT ?"
        return [image_id for (image_id,) in self._run(chosen, [side, progress, limit])]

    def count(self, side: Side, progress: Progress) -> int:
        """Count the ids that have come so far."""
        chosen = "SELECT count(*) FROM members WHERE side = ? AND progress = ?"
        return int(self._run(chosen, [side, progress]).fetchone()[0])

    def set_progress(self, side: Side, image_id: str, progress: Progress) -> None:
        """Note how far one id has come."""
        self._run("UPDATE members SET progress = ? WHERE side = ? AND id = ?", [progress, side, image_id])

    def move_all(self, side: Side, old: Progress, new: Progress) -> None:
        """Give all of a collection's ids that have one progress another."""
        self._run("UPDATE members SET progress = ? WHERE side = ? AND progress = ?", [new, side, old])

    def _sha256(self, side: Side, image_id: str) -> str | None:
        row = self._run("SELECT sha256 FROM members WHERE side = ? AND id = ?", [side, image_id]).fetchone()
        return row[0] if row else None

    def record(self, image_id: str, metadata: Mapping[str, Any], hits: Sequence[Hit]) -> list[Hit]:
        """Note an image's hits as reported, and return those on marks that it had not been reported for."""
        image = [image_id, self._sha256(Side.IMAGES, image_id)]
        known = {
            mark for (mark,) in self._run("SELECT mark FROM reported WHERE id = ? AND sha256 = ?", image)
        }
        for hit in hits:
            mark = [hit.id, self._sha256(Side.MARKS, hit.id)]
            self._run(
                """INSERT INTO reported VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE
                SET mark_sha256 = excluded.mark_sha256, metadata = excluded.metadata, hit = excluded.hit""",
                [*image, *mark, time.time(), json.dumps(metadata), json.dumps(asdict(hit))],
            )
        return [hit for hit in hits if hit.id not in known]

    def take_back(self, image_id: str, hits: Sequence[Hit]) -> None:
        """Undo `record` for hits that could not be printed."""
        image = [image_id, self._sha256(Side.IMAGES, image_id)]
        for hit in hits:
            self._run("DELETE FROM reported WHERE id = ? AND sha256 = ? AND mark = ?", [*image, hit.id])
        self.set_progress(Side.IMAGES, image_id, Progress.UNCHECKED)

    def forget_reported(self) -> None:
        """Forget what has been checked and reported."""
        self._run("DELETE FROM reported")
        self.move_all(Side.IMAGES, Progress.CHECKED, Progress.UNCHECKED)

    def findings(self, min_score: float) -> list[Finding]:
        """Return what has been reported, as far as both images are still stored as they were."""
        rows = self._run(
            """SELECT reported.id, metadata, hit, mark, found_at FROM reported
            JOIN members AS image ON (image.side, image.id, image.sha256) = (?, reported.id, reported.sha256)
            JOIN members AS other ON (other.side, other.id, other.sha256) = (?, mark, mark_sha256)
            WHERE json_extract(hit, '$.score') >= ?""",
            [Side.IMAGES, Side.MARKS, min_score - ROUNDING_ALLOWANCE],
        )
        return [
            Finding(image_id, json.loads(metadata), _hit(json.loads(hit) | {"id": mark}), found_at)
            for image_id, metadata, hit, mark, found_at in rows
        ]


def _hit(saved: dict[str, Any]) -> Hit:
    return replace(Hit(**saved), instances=[Instance(**one) for one in saved["instances"]])
