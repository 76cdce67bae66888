"""Jobs that a test sends to workers, which import this module."""

import os
import threading


def names_unless_hung(hung_cache, snapshot):
    """The worker that has this cache never answers, though its heart goes on beating."""
    if os.environ["SHAPESEEK_CACHE"] == hung_cache:
        threading.Event().wait(60)
    return [segment.name for segment in snapshot.segments]
