"""Dispatch every call of the API by its name, for gRPC, HTTP and the command line alike."""

import re
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

from shapeseek.errors.limits import MAX_PENDING_WRITES
from shapeseek.server.api.catalog_calls import CatalogCalls
from shapeseek.server.api.watch_calls import WatchCalls
from shapeseek.server.api.write_throttle import WriteThrottle
from shapeseek.server.transport.faults import faults_as_internal
from shapeseek.server.views import Views
from shapeseek.store.catalog import Catalog

if TYPE_CHECKING:
    from shapeseek.server.api.search_calls import SearchCalls
    from shapeseek.server.api.write_calls import KeepWaiting, WriteCalls
    from shapeseek.server.shards.router import ShardRouter

WATCH_METHODS = ("Watch", "ListChanges")


class Service:
    """The API without a transport. Each group of calls loads on first use, so that commands start quickly."""

    def __init__(
        self,
        catalog: Callable[[], Catalog],
        max_pending: int = MAX_PENDING_WRITES,
        router: "ShardRouter | None" = None,
        processes: int = 1,
    ) -> None:
        self.catalog, self._max_pending, self._processes = catalog, max_pending, processes
        self._throttle = WriteThrottle()
        self.views, self._is_sharded = cache(lambda: Views(catalog(), router)), router is not None

    @cached_property
    def _searches(self) -> "SearchCalls":
        from shapeseek.server.api.search_calls import SearchCalls

        return SearchCalls(self.catalog, self.views, self._is_sharded, self._processes)

    @cached_property
    def _writes(self) -> "WriteCalls":
        from shapeseek.server.api.write_calls import WriteCalls

        return WriteCalls(self.catalog(), self._max_pending, self.views().snapshots, self._throttle)

    @cached_property
    def records(self) -> CatalogCalls:
        """The calls that only read the catalog."""
        return CatalogCalls(self.catalog(), self.views())

    @cached_property
    def _watches(self) -> WatchCalls:
        return WatchCalls(self.catalog(), self.views().snapshots)

    def warm_up(self) -> None:
        """Load the kernels and the code of every call, so that no caller waits for them."""
        self._searches.warm_up()
        _ = self._writes, self._watches

    def call(self, method: str, request: Any, keep_waiting: "KeepWaiting") -> Any:
        """Answer one request to the named method. It raises only ShapeseekError."""
        with faults_as_internal(method):
            return self._dispatch(method, request, keep_waiting)

    def stream(self, method: str, requests: Any, keep_waiting: "KeepWaiting") -> Iterator[Any]:
        """Yield a streaming method's replies to its request or requests. It raises only ShapeseekError."""
        with faults_as_internal(method):
            yield from self._dispatch(method, requests, keep_waiting)

    def _dispatch(self, method: str, request: Any, keep_waiting: "KeepWaiting") -> Any:
        name = _snake_case(method)
        if method in ("Search", "SearchStream", "Compare", "Inspect", "FindDuplicates"):
            self._throttle.note_search()
            return getattr(self._searches, name)(request)
        if method in ("Get", "List", "ListFailedFiles", "Status"):
            return getattr(self.records, name)(request)
        return getattr(self._watches if method in WATCH_METHODS else self._writes, name)(
            request, keep_waiting
        )


@cache
def _snake_case(method: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", method).lower()
