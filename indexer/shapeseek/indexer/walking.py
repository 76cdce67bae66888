"""List a folder's image files."""

import os
import stat
from dataclasses import dataclass, field
from pathlib import Path

SUFFIXES = (
    *(".png", ".apng", ".jpg", ".jpeg", ".jfif", ".gif", ".bmp", ".tif", ".tiff", ".webp", ".avif"),
    *(".pbm", ".pgm", ".ppm", ".pnm", ".pfm", ".ico", ".svg", ".heic", ".heif"),
)


@dataclass
class Listing:
    files: dict[str, tuple[str, str]] = field(default_factory=dict)
    """By id: the path, and a stamp that changes whenever the file or its settings do."""
    unreadable: dict[str, str] = field(default_factory=dict)
    """By id, why a file or subfolder could not be looked at."""
    others: int = 0
    """Files that are not named as images."""


def printable(name: str) -> str:
    """A file name as text; bytes that are not UTF-8 become escapes."""
    return os.fsencode(name).decode(errors="backslashreplace")


def walk(folder: Path, name: str, settings: str) -> Listing:
    """Follows links, but not in circles, and passes over hidden files and folders."""
    listing = Listing()
    root = folder.stat()
    waiting = [(str(folder), name, frozenset([(root.st_dev, root.st_ino)]))]
    while waiting:
        path, prefix, above = waiting.pop()
        try:
            with os.scandir(path) as found:
                entries = [entry for entry in found if not entry.name.startswith(".")]
        except OSError as error:
            listing.unreadable[prefix] = str(error.strerror)
            continue
        for entry in entries:
            entry_id = f"{prefix}/{printable(entry.name)}"
            try:
                status = entry.stat()
            except OSError as error:
                listing.unreadable[entry_id] = str(error.strerror)
                continue
            if stat.S_ISDIR(status.st_mode):
                if (place := (status.st_dev, status.st_ino)) not in above:
                    waiting.append((entry.path, entry_id, above | {place}))
            elif stat.S_ISREG(status.st_mode) and entry.name.lower().endswith(SUFFIXES):
                # The change time shows a replacement that kept its size and modification time.
                listing.files[entry_id] = (
                    entry.path,
                    f"{settings}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}",
                )
            else:
                listing.others += 1
    return listing
