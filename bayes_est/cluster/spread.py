"""One function over many items, in this process, on the local cores or on a Dask cluster."""

import pickle
import signal
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from itertools import batched
from typing import Any

import cloudpickle

from bayes_est.errors import BayesEstError
from bayes_est.sampling.settings import whole
from bayes_est.threads import one_blas_thread

START_SECONDS = 3.0
"""Roughly what a new process spends on imports and on loading compiled code."""
IDLE_SECONDS = 60
"""After this long without work a local worker leaves, even if its parent was killed."""
BATCHES_PER_WORKER = 32
"""Enough that workers finish together, and that little is redone when one of them dies."""

type Batches = Generator[list[Any]]

_local_task = b""
"""In a local worker, the pickled function and what its items share."""


def spread[Item, Result](
    function: Callable[[Any, Item], Result],
    items: Iterable[Item],
    *,
    shared: Any = None,
    client: Any = None,
    workers: int | None = None,
    advance: Callable[[int], None] | None = None,
) -> list[Result]:
    """``[function(shared, item) for item in items]``, computed in parallel.

    The function runs with BLAS on one thread. It may run twice for an item, and must depend on
    its arguments alone. If it raises, the error of the earliest such item is raised here.

    Parameters
    ----------
    function, items, shared
        Anything that cloudpickle can send, lambdas included. `shared` is sent once to a worker.
    client : distributed.Client, optional
        The cluster to run on. By default, the local cores.
    workers : int, optional
        The number of local processes; 1 is this process. By default work begins here, and moves
        to one process for each core once enough is left to repay starting them.
    advance : callable, optional
        Called in this process with the number of items that have just finished.

    Examples
    --------
    >>> spread(pow, [1, 2, 3], shared=2)
    [2, 4, 8]
    """
    results: list[Result] = []
    with closing(in_batches(function, list(items), shared, client, workers)) as batches:
        for batch in batches:
            results += batch
            if advance is not None:
                advance(len(batch))
    return results


def in_batches(
    function: Callable[..., Any],
    items: Sequence[Any],
    shared: Any,
    client: Any,
    workers: int | None,
) -> Batches:
    """The results of `spread` a few at a time, in order. Closing it stops the work."""
    check_client(client)
    if workers is not None:
        workers = whole("workers", workers, 1)
    if client is not None:
        yield from _on_cluster(_packed((function, shared)), items, client)
        return
    from joblib import cpu_count

    done, seconds = 0, [0.0]
    while done < len(items):
        size = min(workers or cpu_count(), len(items) - done)
        # The lesser of two short timings, since the first item also loads compiled code.
        per_item = seconds[-1] if seconds[-1] > START_SECONDS else min(seconds[-2:])
        saving = per_item * (len(items) - done) * (1 - 1 / size)
        if size > 1 and (workers or saving > START_SECONDS):
            yield from _on_cores(_packed((function, shared)), items[done:], size)
            return
        began = time.monotonic()
        batch = _apply(function, shared, [items[done]])
        seconds.append(time.monotonic() - began)
        done += 1
        yield batch


def check_client(client: Any) -> None:
    if client is not None and not hasattr(client, "nthreads"):
        raise BayesEstError(
            f"client must be a distributed.Client, such as Client(address); got {client!r}. "
            "Leave it out to run on the local cores."
        )


def _on_cores(task: bytes, items: Sequence[Any], size: int) -> Batches:
    """loky starts fresh interpreters that do not import the main script, so it needs no guard."""
    from joblib.externals.loky import BrokenProcessPool, ProcessPoolExecutor

    pool = ProcessPoolExecutor(size, timeout=IDLE_SECONDS, initializer=_start, initargs=(task,))
    futures: list[Any] = []
    try:
        for batch in _batches(items, size):
            # loky stops cleanly only if it holds no more than its queue does: two for each worker.
            if len(unfinished := [each for each in futures if not each.done()]) >= 2 * size:
                wait(unfinished, return_when=FIRST_COMPLETED)
            while futures and futures[0].done():
                yield futures.pop(0).result()
            futures.append(pool.submit(_run_local, batch))
        yield from in_order(futures)
    except BrokenProcessPool as error:
        raise BayesEstError(
            f"One of the {size} worker processes ended abruptly, as happens when memory runs out. "
            "Use fewer workers, or a Dask client, which redoes lost work."
        ) from error
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(task: bytes, items: Sequence[Any], client: Any) -> Batches:
    # The scheduler can redo a submitted task when its worker dies; scattered data would be lost.
    held = client.submit(bytes, task, pure=False)
    size = max(sum(client.nthreads().values()), 1)
    futures = [client.submit(_run, held, batch, pure=False) for batch in _batches(items, size)]
    try:
        yield from in_order(futures)
    finally:
        client.cancel([held, *futures])


def in_order(futures: list[Any]) -> Generator[Any]:
    """Each future is let go once it is read, which frees its result."""
    while futures:
        yield futures.pop(0).result()


def _batches(items: Sequence[Any], workers: int) -> Iterator[bytes]:
    length = max(len(items) // (BATCHES_PER_WORKER * workers), 1)
    return map(_packed, batched(items, length))


def _packed(value: object) -> bytes:
    """As bytes, so that Dask does not search the value for tasks of its own."""
    try:
        return cloudpickle.dumps(value)
    except (pickle.PicklingError, TypeError) as error:
        raise BayesEstError(
            f"The work cannot be sent to other processes ({error}). "
            "Pass workers=1 and no client to keep it in this one."
        ) from error


def _start(task: bytes) -> None:
    global _local_task
    _local_task = task
    # Ctrl-C reaches the whole process group. The parent answers it, and ends the workers.
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def _run_local(batch: bytes) -> list[Any]:
    return _run(_local_task, batch)


def _run(task: bytes, batch: bytes) -> list[Any]:
    function, shared = pickle.loads(task)
    return _apply(function, shared, pickle.loads(batch))


def _apply(function: Callable[..., Any], shared: Any, items: Iterable[Any]) -> list[Any]:
    with one_blas_thread():
        return [function(shared, item) for item in items]
