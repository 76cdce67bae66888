"""Start a shard's service inside a Dask worker, without holding up the event loop that asks for it."""

import threading
from concurrent.futures import Future
from typing import Any

from shapeseek.server.shards.protocol import Contact
from shapeseek.store.catalog import Reference

_started: dict[Reference, Future[tuple[Contact, Any]]] = {}


def contact_for(store: Reference, host: str) -> Contact | None:
    """None while it starts. After an error, the next call starts it afresh."""
    if store not in _started:
        _started[store] = Future()
        threading.Thread(target=_start, args=(store, host, _started[store]), daemon=True).start()
    if not (started := _started[store]).done():
        return None
    if started.exception():
        del _started[store]
    return started.result()[0]


def _start(store: Reference, host: str, started: Future[tuple[Contact, Any]]) -> None:
    try:
        from shapeseek.server.shards.service import serve_shard

        started.set_result(serve_shard(store, host))
    except Exception as error:
        started.set_exception(error)
