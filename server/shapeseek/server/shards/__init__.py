"""Sharded search: Dask's workers hold the segments and search them, and the server merges."""
