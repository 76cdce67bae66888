"""The changes to a collection, as the client returns them."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from shapeseek.client import results
from shapeseek.client.results import Image
from shapeseek.v1 import shapeseek_pb2 as api

ChangeKind = Literal[
    "existing",
    "added",
    "replaced",
    "metadata_changed",
    "reindexed",
    "moved",
    "deleted",
    "collection_created",
    "collection_deleted",
    "caught_up",
]


@dataclass(frozen=True)
class ChangeEvent:
    """One change to a collection, or the note `caught_up`, which says that no more are known for now.

    To keep a copy in step, drop `previous_id`, and then store `image` under `id`, or drop `id` if it is None.
    """

    kind: ChangeKind
    id: str | None
    previous_id: str | None
    """For a move, the id that the image had."""
    image: Image | None
    """The record that the id has now, which a later change may have written. None if it has none."""
    sha256: str | None
    """With `image`, the hash of its file or polygon."""
    time: float
    """Seconds since 1970."""
    resume_token: str
    """Save it once this event is dealt with."""


@dataclass(frozen=True)
class ChangePage:
    """Some changes in their order, and the token from which to ask for the next."""

    events: list[ChangeEvent]
    resume_token: str
    caught_up: bool
    store_id: str


def change_page(reply: api.ListChangesResponse) -> ChangePage:
    """Convert the reply to ListChanges."""
    return ChangePage(list(map(_event, reply.events)), reply.resume_token, reply.caught_up, reply.store_id)


def _event(event: api.ChangeEvent) -> ChangeEvent:
    kind: Any = api.ChangeKind.Name(event.kind).removeprefix("CHANGE_KIND_").lower()
    image = results.image(event.image) if event.HasField("image") else None
    ids = event.id or None, event.previous_id or None
    return ChangeEvent(kind, *ids, image, event.sha256 or None, event.time, event.resume_token)


def events_from(
    page: ChangePage, page_after: Callable[[ChangePage], ChangePage], follow: bool
) -> Iterator[ChangeEvent]:
    """Yield the events of a page and of those after it, with a note each time that they reach the present."""
    noted = None
    while True:
        yield from page.events
        if page.caught_up and page.resume_token != noted:
            noted = page.resume_token
            yield ChangeEvent("caught_up", None, None, None, None, time.time(), noted)
            if not follow:
                return
        page = page_after(page)
