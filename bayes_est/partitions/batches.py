"""The pieces of a large table. Each is read a batch of rows at a time, which bounds the memory."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_est.lazy import parquet
from bayes_est.tables.columns import FILE_AND_ROW, Places, RawColumns
from bayes_est.tables.delimited import read_blocks
from bayes_est.tables.files import PARQUET, reading
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import raw_columns

BATCH_CELLS = 2**21
"""16 MiB of numbers: enough that the work on each batch outweighs its bookkeeping."""
TEXT_BYTES = 2**24
PARTITION_ROWS = 1_000_000
"""A Parquet file is cut between row groups into partitions of at least this many rows."""
HIVE_MISSING = "__HIVE_DEFAULT_PARTITION__"


type Partition = FramePartition | FilePartition
"""Some rows of a table. A message calls them by their `name`."""


@dataclass(frozen=True)
class FramePartition:
    """One partition of a Dask DataFrame."""

    frame: pd.DataFrame
    number: int

    @property
    def name(self) -> str:
        return f"partition {self.number}"

    def count(self) -> int:
        return len(self.frame)

    def batches(self, wanted: Wanted) -> Iterator[RawColumns]:
        step = _batch_rows(wanted)
        for first in range(0, len(self.frame), step):
            yield raw_columns(self.frame.iloc[first : first + step], wanted)

    def located(self, places: Places) -> Places:
        return places


@dataclass(frozen=True)
class FilePartition:
    """A text file, or a run of a Parquet file's row groups."""

    path: Path
    row_groups: range = range(0)
    rows: range | None = None
    """Of a Parquet file, the rows that those groups hold."""

    @property
    def name(self) -> str:
        return repr(str(self.path))

    def count(self) -> int:
        """The number of rows, or a bound on it."""
        if self.rows is not None:
            return len(self.rows)
        with reading(self.path), self.path.open("rb") as stream:
            return sum(block.count(b"\n") for block in iter(partial(stream.read, TEXT_BYTES), b""))

    @property
    def folder_columns(self) -> dict[str, str]:
        """A folder named ``column=value`` above the file gives a column that the file lacks."""
        pairs = (folder.partition("=") for folder in self.path.parent.parts if "=" in folder)
        return {unquote(name): unquote(value) for name, _, value in pairs}

    def batches(self, wanted: Wanted) -> Iterator[RawColumns]:
        given = self.folder_columns
        stored = {
            name: replace(request, required=name not in given)
            for name, request in wanted.requests.items()
        }
        with reading(self.path):
            for raw, places in self._stored(replace(wanted, requests=stored)):
                rows = len(places.index)
                yield {x: raw[x] if x in raw else _repeated(given[x], rows) for x in stored}, places

    def _stored(self, wanted: Wanted) -> Iterator[RawColumns]:
        if self.rows is None:
            with self.path.open("rb") as stream:
                yield from read_blocks(stream, wanted, TEXT_BYTES)
            return
        # Without a buffer, Arrow would load each column of a row group whole.
        with parquet.ParquetFile(self.path, buffer_size=2**20, pre_buffer=False) as file:
            header, first = file.schema_arrow.names, self.rows.start
            names = {name: header[i] for name, i in wanted.locate(header).items()}
            used = list(dict.fromkeys(names.values()))
            step = _batch_rows(wanted)
            for batch in file.iter_batches(step, self.row_groups, used, use_threads=False):
                places = Places(pd.RangeIndex(first, first + len(batch)))
                first += len(batch)
                yield {name: batch[stored] for name, stored in names.items()}, places

    def located(self, places: Places) -> Places:
        """The places of some of its rows within the whole table."""
        files = pd.Categorical.from_codes(np.zeros(len(places.index), np.int8), [str(self.path)])
        index = pd.MultiIndex.from_arrays([files, places.index], names=FILE_AND_ROW)
        return replace(places, index=index)


def partitions_of(path: Path) -> list[FilePartition]:
    """A file's partitions, which depend on the file alone."""
    if path.suffix.lower() not in PARQUET:
        return [FilePartition(path)]
    with reading(path):
        metadata = parquet.read_metadata(path)
    partitions, group, first, row = [], 0, 0, 0
    for end in range(1, metadata.num_row_groups + 1):
        row += metadata.row_group(end - 1).num_rows
        if row - first >= PARTITION_ROWS or end == metadata.num_row_groups:
            partitions.append(FilePartition(path, range(group, end), range(first, row)))
            group, first = end, row
    return partitions


def _batch_rows(wanted: Wanted) -> int:
    return BATCH_CELLS // max(len(wanted.requests), 8)


def _repeated(value: str, rows: int) -> pa.Array:
    return pa.repeat(pa.scalar(None if value == HIVE_MISSING else value, pa.string()), rows)
