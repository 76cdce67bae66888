"""Give a call its view of a collection: a snapshot in this process, or one that workers hold."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from shapeseek.store.catalog import Catalog
from shapeseek.store.filters import Filter
from shapeseek.store.snapshot import Searchable, Snapshot, Snapshots

if TYPE_CHECKING:
    from shapeseek.server.shards.fleet import Fleet

T = TypeVar("T")


class Views:
    def __init__(self, catalog: Catalog, fleet: "Fleet | None") -> None:
        self._catalog, self.fleet = catalog, fleet
        self.snapshots = fleet.snapshots if fleet else Snapshots(catalog)

    def search(self, collection: str, condition: Filter | None, work: Callable[[Searchable], T]) -> T:
        if not self.fleet:
            return work(self.whole(collection, condition))
        from shapeseek.server.shards.gathering import on_fleet

        return on_fleet(self.fleet, collection, condition, work)

    def whole(self, collection: str, condition: Filter | None) -> Snapshot:
        """For work that cannot be split. A server that has workers opens the segments just for it."""
        snapshots = Snapshots(self._catalog) if self.fleet else self.snapshots
        return snapshots.current(collection).filtered(condition)
