"""Tables that come in partitions, and the passes that are made over them."""

from __future__ import annotations

import glob
import operator
import os
import re
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial, reduce
from pathlib import Path
from typing import Any

from bayes_est.errors import BayesEstError, listing
from bayes_est.partitions.batches import FramePartition, Partition, partitions_of
from bayes_est.runtime.paths import expand_home
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.runtime.workers import check_client, in_order, results_of
from bayes_est.tables.columns import RawColumns
from bayes_est.tables.files import PARQUET
from bayes_est.tables.headers import Wanted

TEXT = (".csv", ".tsv")
NOT_DATA = ("_", ".", "README")
"""How the names begin that a folder may hold beside its table."""
LARGE_FILE_BYTES = 2**30
LARGE_FILE_ROWS = 10_000_000
"""A single file with more bytes, or a Parquet file with more rows, is read in partitions too."""

type Job = Callable[[Partition], Any]
type Reading[T] = Callable[[RawColumns, Partition], T | None]
"""What to make of one batch of rows. None stands for nothing."""


@dataclass(frozen=True)
class Resources:
    """Where partitions are read: on a Dask client's cluster, or else by local workers."""

    client: Any = None
    workers: int | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        check_client(self.client)


@dataclass(frozen=True)
class Source(ABC):
    """A table in partitions."""

    pieces: Sequence[Any]
    """One for each partition. A Dask DataFrame has none until `only` has chosen its columns."""
    resources: Resources

    @abstractmethod
    def _run(self, job: Job, numbers: range) -> Generator[Any]:
        """The job's result for each of those partitions, in order."""

    def only(self, wanted: Wanted) -> Source:
        """The same rows, without the work of making columns that are not wanted."""
        return self

    def count(self) -> int:
        """The number of rows, or a bound on it."""
        return sum(self._run(lambda partition: partition.count(), range(len(self.pieces))))

    def first[T](self, wanted: Wanted, read: Reading[T]) -> T | None:
        """The first thing that `read` makes of a batch."""
        for number in range(len(self.pieces)):
            (found,) = self._run(
                lambda partition: next(_readings(partition, wanted, read), None),
                range(number, number + 1),
            )
            if found is not None:
                return found
        return None

    def fold[T](self, wanted: Wanted, read: Reading[T], merge: Callable[[T, T], T]) -> T | None:
        """One pass: what `read` makes of every batch, merged in an order that the table fixes."""
        results = self._run(
            lambda partition: pairwise(merge, _readings(partition, wanted, read)),
            range(len(self.pieces)),
        )
        with closing(results), Progress(self.resources.progress, "Reading", "parts") as progress:
            progress.expect(len(self.pieces))
            return pairwise(merge, _with_progress(results, progress))


class Files(Source):
    """Files, which the workers open themselves."""

    def _run(self, job: Job, numbers: range) -> Generator[Any]:
        pieces, resources = [self.pieces[number] for number in numbers], self.resources
        return results_of(operator.call, pieces, job, resources.client, resources.workers)


@dataclass(frozen=True)
class DaskFrame(Source):
    """A Dask DataFrame, whose own graph brings each partition to its job."""

    frame: Any

    def only(self, wanted: Wanted) -> Source:
        used = sorted(set(wanted.locate(list(self.frame.columns)).values()))
        return replace(self, pieces=self.frame[list(self.frame.columns[used])].to_delayed())

    def _run(self, job: Job, numbers: range) -> Generator[Any]:
        import dask

        run = dask.delayed(partial(_on_frame, job), pure=False)
        tasks = [run(self.pieces[number], number) for number in numbers]
        if (client := self.resources.client) is None:
            yield from dask.compute(*tasks, num_workers=self.resources.workers)
        else:
            yield from in_order(tasks, client)


def find_source(data: Any, resources: Resources) -> Source | None:
    """The partitions of a Dask DataFrame, a folder, a glob or a very large file; else None."""
    if isinstance(data, getattr(sys.modules.get("dask.dataframe"), "DataFrame", ())):
        return DaskFrame((), resources, data)
    if not isinstance(data, str | os.PathLike) or "://" in str(data):
        return None
    name = expand_home(data)
    if os.path.isfile(name):  # noqa: PTH113 (Path.is_file raises on an overlong name)
        return _large_file(Path(name).absolute(), resources)
    if name and os.path.isdir(name):  # noqa: PTH112
        matches = [name]
    elif glob.escape(name) != name:
        matches = glob.glob(name, recursive=True)  # noqa: PTH207 (the pattern may be absolute)
    else:
        return None
    paths = {path for match in matches for path in _files(Path(match).absolute())}
    paths -= {x for x in paths if x.name.startswith(NOT_DATA) and x.suffix not in PARQUET + TEXT}
    _check_formats(paths, name)
    ordered = sorted(paths, key=_natural_order)
    return Files([piece for path in ordered for piece in partitions_of(path)], resources)


def pairwise[T](merge: Callable[[T, T], T], items: Iterable[T]) -> T | None:
    """Merge neighbours as in a binary tree, so that rounding and memory grow only as log n."""
    stack: list[T] = []
    for count, item in enumerate(items, start=1):
        stack.append(item)
        # As in binary counting, each trailing zero of the count completes one more pair.
        for _ in range((count & -count).bit_length() - 1):
            stack[-2:] = [merge(*stack[-2:])]
    return reduce(merge, stack) if stack else None


def _large_file(path: Path, resources: Resources) -> Source | None:
    if path.suffix.lower() not in PARQUET + TEXT:
        return None
    pieces = partitions_of(path)
    rows = sum(len(piece.rows or ()) for piece in pieces)
    large = rows > LARGE_FILE_ROWS or path.stat().st_size > LARGE_FILE_BYTES
    return Files(pieces, resources) if large else None


def _files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
        return
    for child in path.iterdir():
        if not child.name.startswith(NOT_DATA) or ("=" in child.name and child.is_dir()):
            yield from _files(child)


def _check_formats(paths: set[Path], name: str) -> None:
    """Passing over a file could lose rows, and a second format is often a copy of the first."""
    if not paths:
        raise BayesEstError(f"data names no files: {name!r}. Check the folder or the pattern.")
    endings = {path.suffix.lower() for path in paths}
    if not (endings <= set(PARQUET) or endings <= set(TEXT)):
        examples = {path.suffix.lower(): path.name for path in sorted(paths, reverse=True)}
        raise BayesEstError(
            f"The files of {name!r} must be all Parquet or all CSV and TSV, but they include "
            f"{listing(sorted(examples.values()))}. Choose with a pattern, such as "
            "'folder/*.parquet'."
        )


def _natural_order(path: Path) -> tuple[list[Any], Path]:
    """``part-2`` comes before ``part-10``."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if i % 2 else piece for i, piece in enumerate(pieces)], path


def _readings[T](partition: Partition, wanted: Wanted, read: Reading[T]) -> Iterator[T]:
    try:
        for batch in partition.batches(wanted):
            if (result := read(batch, partition)) is not None:
                yield result
    except BayesEstError as error:
        named = partition.name in str(error)
        raise BayesEstError(str(error) if named else f"In {partition.name}: {error}") from None


def _with_progress[T](results: Iterable[T | None], progress: Progress) -> Iterator[T]:
    for result in results:
        progress.advance(1)
        if result is not None:
            yield result


def _on_frame(job: Job, frame: Any, number: int) -> Any:
    with one_blas_thread():
        return job(FramePartition(frame, number))
