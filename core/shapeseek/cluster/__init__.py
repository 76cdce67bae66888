"""The way to a Dask cluster, which the indexer and the server share."""
