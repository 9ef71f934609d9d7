"""Threads used so that one seed gives one result on any number of cores."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import cache
from itertools import chain, islice
from typing import Any

import scipy.linalg  # noqa: F401 (its BLAS must be loaded before the controller looks for it)
from threadpoolctl import ThreadpoolController

_LOCK = threading.Lock()
_LIMITS: list[Any] = []
"""One entry for each caller inside. The first holds the settings to restore."""


@cache
def _controller() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Linear algebra on one thread, which sums in one order.

    The limit is process-wide, so it is lifted only when the last thread leaves.
    """
    with _LOCK:
        _LIMITS.append(None if _LIMITS else _controller().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            if (limit := _LIMITS.pop()) is not None:
                limit.restore_original_limits()


def in_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], threads: int
) -> Iterator[Result]:
    """``map(function, items)`` for work in NumPy, with only a few items under way at a time.

    Examples
    --------
    >>> list(in_threads(abs, range(-3, 3), threads=2))
    [3, 2, 1, 0, 1, 2]
    """
    rest = iter(items)
    first = list(islice(rest, 2))
    if threads == 1 or len(first) < 2:
        yield from map(function, chain(first, rest))
        return
    with ThreadPoolExecutor(threads) as pool:
        under_way = deque[Future[Result]]()
        for item in chain(first, rest):
            # The context carries NumPy's handling of floating-point errors.
            under_way.append(pool.submit(copy_context().run, function, item))
            if len(under_way) > 2 * threads:
                yield under_way.popleft().result()
        yield from (each.result() for each in under_way)
