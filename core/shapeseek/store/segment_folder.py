"""The segments of a store on one machine."""

import mmap
import os
from collections.abc import Hashable
from pathlib import Path

from shapeseek.store.segment_files import SUFFIX, SegmentFiles, file_stamp, unreadable


class SegmentFolder(SegmentFiles):
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def mapped_path(self, name: str) -> Path:
        return self._folder / (name + SUFFIX)

    def write(self, name: str, content: bytes) -> None:
        self._folder.mkdir(exist_ok=True)
        self.mapped_path(name).write_bytes(content)
        sync(self.mapped_path(name))
        sync(self._folder)

    def read(self, name: str) -> mmap.mmap:
        try:
            with self.mapped_path(name).open("rb") as file:
                return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except (OSError, ValueError) as error:
            raise unreadable(name, error) from error

    def remove(self, name: str) -> None:
        self.mapped_path(name).unlink(missing_ok=True)

    def stamps(self) -> dict[str, Hashable]:
        return {path.stem: file_stamp(path) for path in self._folder.glob("*" + SUFFIX)}


def sync(path: Path) -> None:
    """Make a file's content, or a folder's new names, outlive a power cut."""
    opened = os.open(path, os.O_RDONLY)
    try:
        os.fsync(opened)
    finally:
        os.close(opened)
