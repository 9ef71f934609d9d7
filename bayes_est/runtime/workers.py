"""One function over many items, in this process, on the local cores or on a Dask cluster."""

import multiprocessing
import pickle
import signal
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, wait
from contextlib import closing
from itertools import batched
from typing import Any, NoReturn

import cloudpickle

from bayes_est.errors import BayesEstError
from bayes_est.runtime.arguments import whole
from bayes_est.runtime.threads import one_blas_thread

START_SECONDS = 3.0
"""Roughly what a new process spends on imports and on loading compiled code."""
IDLE_SECONDS = 60
"""After this long without work a local worker leaves, even if its parent was killed."""
BATCHES_PER_WORKER = 32
"""Enough that workers finish together, and that little is redone when one of them dies."""
KILLED = "The worker process ended abruptly each time it ran this, as when memory runs out."

type Results = Generator[Any]
type Lost = Callable[[str], Any]

_local_task = b""
"""In a local worker, the pickled function and what its items share."""


def _refuse(reason: str) -> NoReturn:
    raise BayesEstError(f"A part of the work cannot be done. {reason} Give it more memory.")


def parallel_map[Item, Result](
    function: Callable[[Any, Item], Result],
    items: Iterable[Item],
    *,
    shared: Any = None,
    client: Any = None,
    workers: int | None = None,
    advance: Callable[[int], None] = lambda _: None,
    lost: Lost = _refuse,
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
        to one process for each core once enough is left to repay starting them. A daemonic
        process, such as a pool's or Dask's worker, may start none, and does the work itself.
    advance : callable, optional
        Called in this process with the number of items that have just finished.
    lost : callable, optional
        From the reason, to the result of an item that kills its worker. By default, an error.

    Examples
    --------
    >>> parallel_map(pow, [1, 2, 3], shared=2)
    [2, 4, 8]
    """
    results: list[Result] = []
    with closing(results_of(function, list(items), shared, client, workers, lost)) as coming:
        for result in coming:
            results.append(result)
            advance(1)
    return results


def results_of(
    function: Callable[..., Any],
    items: Sequence[Any],
    shared: Any,
    client: Any,
    workers: int | None,
    lost: Lost = _refuse,
) -> Results:
    """The results of `parallel_map` one at a time, in order. Closing it stops the work."""
    check_client(client)
    if workers is not None:
        workers = whole("workers", workers, 1)
    if client is not None:
        yield from _on_cluster(_packed((function, shared)), items, client, lost)
        return
    if multiprocessing.current_process().daemon:
        workers = 1
    from joblib import cpu_count

    done, seconds = 0, [0.0]
    while done < len(items):
        size = min(workers or cpu_count(), len(items) - done)
        # The lesser of two short timings, since the first item also loads compiled code.
        per_item = seconds[-1] if seconds[-1] > START_SECONDS else min(seconds[-2:])
        saving = per_item * (len(items) - done) * (1 - 1 / size)
        if size > 1 and (workers or saving > START_SECONDS):
            yield from _on_cores(_packed((function, shared)), items[done:], size, lost)
            return
        began = time.monotonic()
        (result,) = _apply(function, shared, [items[done]])
        seconds.append(time.monotonic() - began)
        done += 1
        yield result


def check_client(client: Any) -> None:
    if client is not None and not hasattr(client, "nthreads"):
        raise BayesEstError(
            f"client must be a distributed.Client, such as Client(address); got {client!r}. "
            "Leave it out to run on the local cores."
        )


def _on_cores(task: bytes, items: Sequence[Any], size: int, lost: Lost) -> Results:
    """When a worker dies, the items that were under way are run in turn, to find the cause."""
    from joblib.externals.loky import BrokenProcessPool

    length, done, suspected = _batch_length(items, size), 0, 0
    while done < len(items):
        in_turn = done < suspected
        work = (items[done:suspected], 1, 1) if in_turn else (items[done:], size, length)
        try:
            with closing(_in_pool(task, *work)) as results:
                for result in results:
                    done += 1
                    yield result
        except BrokenProcessPool:
            if in_turn:
                done += 1
                yield lost(KILLED)
            suspected = done if in_turn else done + 2 * size * length


def _in_pool(task: bytes, items: Sequence[Any], size: int, length: int) -> Results:
    """loky starts fresh interpreters that do not import the main script, so it needs no guard."""
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(size, timeout=IDLE_SECONDS, initializer=_start, initargs=(task,))
    futures: list[Any] = []
    try:
        for batch in batched(items, length):
            # loky stops cleanly only if it holds no more than its queue does: two for each worker.
            if len(unfinished := [each for each in futures if not each.done()]) >= 2 * size:
                wait(unfinished, return_when=FIRST_COMPLETED)
            while futures and futures[0].done():
                yield from futures.pop(0).result()
            futures.append(pool.submit(_run, _packed(batch)))
        while futures:
            yield from futures.pop(0).result()
    finally:
        pool.shutdown(kill_workers=True)


def _on_cluster(task: bytes, items: Sequence[Any], client: Any, lost: Lost) -> Results:
    """Dask blames every task of a worker that dies, so a blamed item is tried again alone."""
    from distributed import KilledWorker

    def submit(batches: Iterable[Sequence[Any]]) -> list[Any]:
        # The scheduler can redo a task when its worker dies; scattered data would be lost.
        held = client.submit(bytes, task, pure=False)
        return [client.submit(_run, _packed(batch), held, pure=False) for batch in batches]

    def alone(item: Any) -> Any:
        for other in futures:
            other.exception()  # This waits for it to end.
        try:
            return submit([[item]])[0].result()[0]
        except KilledWorker:
            return lost(KILLED)

    size = max(sum(client.nthreads().values()), 1)
    futures = submit(batches := list(batched(items, _batch_length(items, size))))
    try:
        for batch in batches:
            try:
                yield from futures.pop(0).result()
            except KilledWorker:
                yield from map(alone, batch)
    finally:
        client.cancel(futures)


def in_order(tasks: list[Any], client: Any) -> Results:
    """The results of Dask's own tasks. Each is let go once it is read, which frees its memory."""
    from distributed import KilledWorker

    futures = client.compute(tasks)
    try:
        while futures:
            yield futures.pop(0).result()
    except KilledWorker:
        _refuse(KILLED)
    finally:
        client.cancel(futures)


def _batch_length(items: Sequence[Any], workers: int) -> int:
    return max(len(items) // (BATCHES_PER_WORKER * workers), 1)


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


def _run(batch: bytes, task: bytes | None = None) -> list[Any]:
    function, shared = pickle.loads(task or _local_task)
    return _apply(function, shared, pickle.loads(batch))


def _apply(function: Callable[..., Any], shared: Any, items: Iterable[Any]) -> list[Any]:
    with one_blas_thread():
        return [function(shared, item) for item in items]
