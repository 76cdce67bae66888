"""Describe images inside a worker process. Importing this loads the kernels, so forked workers start warm."""

import signal
from dataclasses import replace

from shapeseek.errors import Reason, ShapeseekError
from shapeseek.images.figure import figure_of_image, figure_of_stored_polygon, warm_up
from shapeseek.indexer.extraction.jobs import Extracted, Job, Result, with_content
from shapeseek.shapes.descriptors.description import Description, ReadAs
from shapeseek.shapes.descriptors.outline import describe_outline
from shapeseek.store.originals import digest_of

# A decoder that hangs cannot be interrupted, so the alarm ends its process.
SECONDS_AN_IMAGE = 60


def extract(job: Job) -> Result:
    """Describe one image. Any failure is returned, and an image that takes too long ends the process."""
    signal.alarm(SECONDS_AN_IMAGE)
    try:
        if job.kept:
            return Extracted(b"", _described_again(job.kept))
        if (job := with_content(job)).unread:
            return job.unread
        content = job.polygon or job.picture or b""
        figure = figure_of_stored_polygon(content) if job.polygon else figure_of_image(content, job.read_as)
        return Extracted(digest_of(content, job.read_as), figure.describe())
    except ShapeseekError as error:
        return error
    except Exception as error:  # Whatever one image does, the others go on.
        return ShapeseekError(Reason.EXTRACTION_FAILED, f"The image could not be described: {error!r}.")
    finally:
        signal.alarm(0)


def _described_again(kept: Description) -> Description:
    """Describe an image from its stored curves and its preview, which shows only the first page."""
    outlines = []
    for old in kept.outlines:
        new = describe_outline(old.points())
        outlines.append(
            replace(old, signature=new.signature, angle=new.angle, eoac=new.eoac, curve=new.curve)
        )
    eoacs = dict(kept.eoacs)
    if kept.preview:
        eoac = figure_of_image(kept.preview, ReadAs.PICTURE, outlined=False).first_eoac()
        eoacs |= {} if eoac is None else {min(eoacs): eoac}
    return replace(kept, outlines=tuple(outlines), eoacs=eoacs)


warm_up()
