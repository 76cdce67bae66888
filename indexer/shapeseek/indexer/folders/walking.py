"""List a folder's image files."""

import heapq
import os
import stat
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath

from shapeseek.errors.limits import MAX_FILE_ID_BYTES
from shapeseek.indexer.folders.mounts import directory_at
from shapeseek.store.backends.buckets import BucketPath, Status
from shapeseek.store.originals import printable
from shapeseek.store.tables.collections import Source
from shapeseek.store.tables.directories import Directory

SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".ico", ".svg", ".svgz", ".heic", ".heif"),
    *(".pdf", ".ai", ".dxf"),
)
MAX_EXTENSION = 10
EVERYTHING = frozenset([PurePath()])

_Tree = dict[str, "_Tree | None"]
"""The names to look at in a folder, each with those to look at below it; None for all."""


@dataclass
class Listing:
    """What a walk found in a folder."""

    stamps: dict[str, str] = field(default_factory=dict)
    """By id, text that changes whenever the file or its settings do."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By id, why a file or subfolder could not be looked at."""
    directories: dict[str, Directory] = field(default_factory=dict)
    linked: set[str] = field(default_factory=set)
    """The directories that were reached through a link."""
    others: Counter[str] = field(default_factory=Counter)
    """By extension, the number of files that are not named as images."""


def id_of(source: Source, inside: PurePath) -> str:
    """Return the id of the file or directory at a path inside a folder."""
    return "/".join([source.name, *map(printable, inside.parts)])


def size_and_time(stamp: str) -> tuple[str, str]:
    """Return the size and the modification time in a stamp, which a rename does not change."""
    _, size, modified, _ = stamp.split(":")
    return size, modified


def walk(
    source: Source, scopes: Collection[PurePath], on_idle: Callable[[], None], first_only: bool = False
) -> Listing:
    """List the files at or below some paths inside the folder. `on_idle` is called for each subfolder.

    Hidden files and folders are passed over. Links are followed, but each directory is listed only once:
    under its own path if that is inside the folder, or else through the shortest link. With `first_only`,
    the walk ends at the first directory that holds an image.
    """
    if isinstance(source.path, BucketPath):
        return _list_bucket(source, source.path, on_idle, first_only) if scopes else Listing()
    listing, settings, seen = Listing(), source.read_as.value, set()
    waiting: list[tuple[bool, int, str, str, _Tree | None]] = [
        (False, 0, source.name, str(source.path), _tree(scopes))
    ]
    while waiting and not (first_only and listing.stamps):
        on_idle()
        is_linked, depth, prefix, path, wanted = heapq.heappop(waiting)
        try:
            if (directory := directory_at(path)).identity in seen:
                continue
            entries = list(os.scandir(path)) if wanted is None else _present(Path(path), wanted)
        except OSError as error:
            listing.unreadable[prefix] = str(error.strerror)
            continue
        seen.add(directory.identity)
        listing.directories[prefix] = directory
        if is_linked:
            listing.linked.add(prefix)
        for entry in entries:
            if (name := entry.name).startswith("."):
                continue
            entry_id = f"{prefix}/{name if name.isascii() else printable(name)}"
            if len(entry_id) > MAX_FILE_ID_BYTES // 4 and len(entry_id.encode()) > MAX_FILE_ID_BYTES:
                shown = f"{entry_id[:200]}...{entry_id[-200:]}"
                listing.unreadable[shown] = f"its id would be over {MAX_FILE_ID_BYTES:,} bytes long"
                continue
            try:
                status = entry.stat()
            except FileNotFoundError as error:
                if os.path.lexists(entry):  # A link to nowhere, not a file that has just gone.
                    listing.unreadable[entry_id] = str(error.strerror)
                continue
            except OSError as error:
                listing.unreadable[entry_id] = str(error.strerror)
                continue
            if stat.S_ISREG(status.st_mode) and name.lower().endswith(SUFFIXES):
                listing.stamps[entry_id] = _stamp(settings, status)
            elif not stat.S_ISDIR(status.st_mode):
                listing.others[_extension(name)] += 1
            else:
                below = entry_id, os.fspath(entry), wanted and wanted[name]
                heapq.heappush(waiting, (is_linked or entry.is_symlink(), depth + 1, *below))
    return listing


def _extension(name: str) -> str:
    _, dot, extension = name.rpartition(".")
    return f".{extension.lower()}" if dot and extension.isalnum() and len(extension) <= MAX_EXTENSION else ""


def _stamp(settings: str, status: os.stat_result | Status) -> str:
    # The change time shows a replacement that kept its size and modification time.
    return f"{settings}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _list_bucket(
    source: Source, folder: BucketPath, on_idle: Callable[[], None], first_only: bool
) -> Listing:
    """List every object below a prefix, since a bucket does not say which have changed."""
    listing = Listing()
    try:
        for page in folder.below():
            for inside, status in page.items():
                if "/." in f"/{inside}":
                    continue
                if inside.lower().endswith(SUFFIXES):
                    listing.stamps[f"{source.name}/{inside}"] = _stamp(source.read_as.value, status)
                elif status.st_size:  # An empty one may stand for a subfolder.
                    listing.others[_extension(inside)] += 1
            on_idle()
            if first_only and listing.stamps:
                break
    except OSError as error:
        listing.unreadable[source.name] = str(error.strerror)
    return listing


def _tree(scopes: Iterable[PurePath]) -> _Tree | None:
    top: _Tree = {"": {}}
    for scope in scopes:
        *folders, last = "", *scope.parts
        branch: _Tree | None = top
        for name in folders:
            branch = None if branch is None else branch.setdefault(name, {})
        if branch is not None:
            branch[last] = None
    return top[""]


def _present(folder: Path, names: Iterable[str]) -> list[Path]:
    found = []
    for name in names:
        with suppress(FileNotFoundError):
            (folder / name).lstat()
            found.append(folder / name)
    return found
