"""List and count the ids in a snapshot."""

import heapq
from functools import partial
from itertools import islice

from shapeseek.store.index.snapshot import Searchable, Snapshot


def list_ids(searched: Searchable, part: str, after_id: str, limit: int) -> tuple[list[str], int]:
    """Of the ids that contain `part`, return the first `limit` that follow an id, and the number of all."""
    pages, counts = zip(*searched.gather(partial(_list_shard, part, after_id, limit)), strict=True)
    return list(islice(heapq.merge(*pages), limit)), sum(counts)


def _list_shard(part: str, after_id: str, limit: int, snapshot: Snapshot) -> tuple[list[str], int]:
    readers = [reader.with_id_part(part) if part else reader for reader in snapshot.readers]
    ids = heapq.merge(*(reader.ids_after(after_id, limit) for reader in readers))
    return list(islice(ids, limit)), sum(int(reader.alive_images.sum()) for reader in readers)
