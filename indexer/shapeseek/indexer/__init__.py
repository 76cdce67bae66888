"""The one process that changes a store: folder sync, queued writes, and segment upkeep."""
