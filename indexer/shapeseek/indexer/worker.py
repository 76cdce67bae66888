"""Extraction, inside a worker process. Importing this loads the kernels, so forked workers start warm."""

import hashlib
import signal
from pathlib import Path

import numpy as np

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.errors.limits import MAX_IMAGE_BYTES, refuse_above
from shapeseek.images.figure import figure_of_image, figure_of_polygon, warm_up
from shapeseek.indexer.jobs import Extracted, Job, Result
from shapeseek.shapes.description import POLYGON_TYPE

# A decoder that hangs cannot be interrupted, so the alarm ends its process.
SECONDS_AN_IMAGE = 60


def extract(job: Job) -> Result:
    signal.alarm(SECONDS_AN_IMAGE)
    try:
        content = _read(Path(job.path)) if job.path else job.polygon or job.picture or b""
        digest = hashlib.sha256(content).digest() + job.read_as[0].encode()
        if digest == job.known_digest:
            return Extracted(digest, None)
        figure = (
            figure_of_polygon(np.frombuffer(content, POLYGON_TYPE))
            if job.polygon
            else figure_of_image(content, job.read_as)
        )
        return Extracted(digest, figure.describe())
    except ShapeseekError as error:
        return error
    except Exception as error:  # Whatever one image does, the others go on.
        return ShapeseekError(Reason.EXTRACTION_FAILED, f"The image could not be described: {error!r}.")
    finally:
        signal.alarm(0)


def _read(path: Path) -> bytes:
    try:
        refuse_above(path.stat().st_size, MAX_IMAGE_BYTES, "bytes in an image")
        return path.read_bytes()
    except OSError as error:
        raise ShapeseekError(Reason.UNREADABLE_FILE, f"The file cannot be read: {error.strerror}.") from error


warm_up()
