"""Dask: reaching a cluster, handing out batches, and what a worker does around each task."""
