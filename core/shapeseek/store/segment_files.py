"""A segment's file: a batch's arrays, one after another in NumPy's .npy format, mapped when read."""

import math
import mmap
import os
import zlib
from dataclasses import fields
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from shapeseek.store.batch import Batch

SUFFIX = ".segment"


class DamagedSegmentError(Exception):
    """The file is missing, or is not what was written. The catalog still has everything in it."""


def write_segment(path: Path, batch: Batch) -> int:
    """Write a new file through to the disk, and return its checksum."""
    path.parent.mkdir(exist_ok=True)
    with path.open("x+b") as file:
        for array in batch.arrays():
            file.write(bytes(-file.tell() % npy.ARRAY_ALIGN))
            npy.write_array(file, array, version=(1, 0))
        file.flush()
        os.fsync(file.fileno())
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
            checksum = zlib.crc32(content)
    sync_folder(path.parent)
    return checksum


def sync_folder(path: Path) -> None:
    """Make the folder's new names outlive a power cut."""
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def file_stamp(path: Path) -> tuple[int, int] | None:
    """It differs once anything has written to the file. None if there is no file."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_size, status.st_mtime_ns


def map_segment(path: Path, checksum: int) -> Batch:
    try:
        with path.open("rb") as file:
            content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    except (OSError, ValueError) as error:
        raise DamagedSegmentError(
            f"{path.name} cannot be read: {getattr(error, 'strerror', error)}"
        ) from error
    # The kernels check no bounds, so they must never see a damaged array.
    if zlib.crc32(content) != checksum:
        raise DamagedSegmentError(f"{path.name} does not match its checksum")
    arrays = []
    for _ in fields(Batch):
        content.seek(-content.tell() % npy.ARRAY_ALIGN, os.SEEK_CUR)
        npy.read_magic(content)
        shape, _, dtype = npy.read_array_header_1_0(content)
        arrays.append(np.frombuffer(content, dtype, math.prod(shape), content.tell()).reshape(shape))
        content.seek(arrays[-1].nbytes, os.SEEK_CUR)
    return Batch(*arrays)
