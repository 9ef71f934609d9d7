"""Work that is spread over processes: huge tables and many fits, on local cores or on Dask."""

from bayes_est.cluster.scheduler import connect

__all__ = ["connect"]
