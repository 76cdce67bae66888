"""Every call of the API by its name, with no transport: gRPC, HTTP and the command line all use it."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from shapeseek.server.catalog_calls import CatalogCalls
from shapeseek.server.faults import faults_as_internal
from shapeseek.store.catalog import Catalog

if TYPE_CHECKING:
    from shapeseek.server.search_calls import SearchCalls
    from shapeseek.server.write_calls import KeepWaiting, WriteCalls


class Service:
    """Each group of calls loads on first use, so that a command pays only for the one it makes."""

    def __init__(self, catalog: Callable[[], Catalog]) -> None:
        self._catalog = catalog

    @cached_property
    def searches(self) -> "SearchCalls":
        from shapeseek.server.search_calls import SearchCalls

        return SearchCalls(self._catalog)

    @cached_property
    def _writes(self) -> "WriteCalls":
        from shapeseek.server.write_calls import WriteCalls

        return WriteCalls(self._catalog())

    @cached_property
    def _records(self) -> CatalogCalls:
        return CatalogCalls(self._catalog())

    def call(self, method: str, request: Any, keep_waiting: "KeepWaiting") -> Any:
        """Raises only ShapeseekError."""
        with faults_as_internal(method):
            return self._dispatch(method, request, keep_waiting)

    def _dispatch(self, method: str, request: Any, keep_waiting: "KeepWaiting") -> Any:
        match method:
            case "Search":
                return self.searches.search(request)
            case "SearchStream":
                return self.searches.search_stream(request)
            case "Compare":
                return self.searches.compare(request)
            case "Inspect":
                return self.searches.inspect(request)
            case "Upsert":
                return self._writes.upsert(request, keep_waiting)
            case "Delete":
                return self._writes.delete(request, keep_waiting)
            case "GetWrites":
                return self._writes.get_writes(request, keep_waiting)
            case "Get":
                return self._records.get(request)
            case "List":
                return self._records.list(request)
            case "Status":
                return self._records.status(request)
        raise NotImplementedError(method)
