"""The client that opens a store itself."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from shapeseek.client import Client, FailedFile, ReadAs, Write
from shapeseek.local.transport import LocalTransport, client_errors


@dataclass(frozen=True)
class IndexSummary:
    """The number of files that indexing a folder affected in each way. `name` starts the folder's ids."""

    name: str
    added: int
    updated: int
    renamed: int
    removed: int
    unchanged: int
    metadata_changed: int
    skipped: int
    """The number of files that are not named as images, or whose extra is not installed."""
    skipped_kinds: dict[str, int]
    """Their numbers by extension."""
    failures: list[FailedFile]
    notes: list[str]


class LocalClient(Client):
    """A `Client` that needs no server, and can also index folders. Threads may share it.

    `store` is a folder or a shared store's URL, which the first call creates if `create` is true. Each write
    is searchable when it returns, with or without `wait`. If the store has a running indexer, that process
    does the writing. Otherwise a child process does it, with `workers` processes (by default, one a core)
    that last until `close`.

    With `isolated=False` this process does the child's work, which makes the first write sooner and each
    later one slower. The program must then be safe for `multiprocessing` to import, and shapeseek may change
    the settings of `multiprocessing` and FAISS.
    """

    def __init__(
        self,
        store: str | os.PathLike[str] = ".shapeseek",
        *,
        collection: str = "default",
        create: bool = True,
        workers: int | None = None,
        isolated: bool = True,
    ) -> None:
        store = os.fspath(store)
        place = store if ":/" in store else Path(store).absolute()  # The program may change its folder.
        self._local = LocalTransport(place, create, workers, isolated)
        super().__init__(self._local, collection=collection)
        self._reconnect = partial(LocalClient, place, create=False)

    def index(
        self,
        folder: str | os.PathLike[str],
        *,
        name: str | None = None,
        metadata: str | os.PathLike[str] | None = None,
        read_as: ReadAs | None = None,
        allow_empty: bool = False,
        forget: bool = False,
        progress: Callable[[str, int, int], object] | None = None,
    ) -> IndexSummary:
        """Bring the collection in step with a folder or an s3:// URL, and return when all is searchable.

        Ids start with `name`, by default the folder's own. `metadata` is a CSV or JSON Lines file. The store
        remembers these two and `read_as`. An emptied folder is refused without `allow_empty`, and `forget`
        takes a folder out of the store. `progress` is called with the name of the current step, the number
        of images done and their total.

        A file that cannot be indexed raises nothing, and is listed in the summary's `failures`.
        """
        from shapeseek.client.inputs import READ_AS, choice
        from shapeseek.indexer.folders.folder import Folder
        from shapeseek.store.backends.buckets import absolute

        choice("read_as", read_as or "auto", READ_AS)
        path, sidecar = absolute(os.fspath(folder)), absolute(os.fspath(metadata)) if metadata else None
        request = Folder(path, self.collection or "default", name, allow_empty, read_as, sidecar, forget)
        with client_errors():
            summary = self._local.index(request, progress or (lambda *_: None))
        failures = [FailedFile(one["id"], one["reason"], one["message"]) for one in summary.failures]
        return replace(IndexSummary(**vars(summary)), failures=failures)

    def _outcomes(self, written: list[Write], wait: bool) -> list[Write]:
        """Always wait, because the store may have no indexer to apply the writes later."""
        return super()._outcomes(written, wait=True)
