"""A connection to a running Dask scheduler."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bayes_est.errors import BayesEstError

ANSWER_SECONDS = 10


@contextmanager
def connect(address: str | None) -> Iterator[Any]:
    """A client of the scheduler at `address`, closed on leaving. None stands for the local cores.

    Examples
    --------
    >>> with connect(None) as client:
    ...     print(client)
    None
    """
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise BayesEstError(
            f"The scheduler at {address!r} needs Dask: pip install 'bayes-est[dask]'. "
            "Without a scheduler, the work runs on the local cores."
        ) from error
    try:
        client = Client(address, timeout=ANSWER_SECONDS, set_as_default=False)
    except Exception as error:  # Each of Dask's protocols fails in a way of its own.
        raise BayesEstError(
            f"No Dask scheduler answers at {address!r} ({error}). "
            "Give the address that `dask scheduler` prints, such as tcp://127.0.0.1:8786. For "
            "tls://, name the certificates in Dask's configuration, under distributed.comm.tls."
        ) from error
    with client:
        yield client
