"""Reading every batch of a partitioned table as it would be read within the whole.

What a cell means can depend on the rest of its column: ``NA`` is a region beside ``EU``, and
``none`` is a missing value among numbers. So the distinct cells of each column of levels are
collected from all partitions, and read together.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import psutil

from bayes_est.errors import BayesEstError, listing
from bayes_est.partitions.batches import Partition
from bayes_est.partitions.sources import Source
from bayes_est.tables import limits
from bayes_est.tables.columns import Categories, Places, RawColumns, Request, Table, is_missing
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import as_series, convert

MOST_LEVELS = 5_000_000
COPIES = 6
"""How many times over a fit holds the used columns: as read, as a design, and for the row loop."""


@dataclass(frozen=True)
class Reader:
    """How each column is read."""

    wanted: Wanted
    levels: Mapping[str, Categories]
    """For each column of levels, all of them in order. It has no rows."""

    def table(self, batch: RawColumns) -> Table:
        table = convert(*batch, self.wanted)
        columns = dict(table.columns)
        for name, whole in self.levels.items():
            own = table.columns[name]
            assert isinstance(own, Categories)
            codes = own.recode(whole.levels)
            if len(unknown := np.flatnonzero((codes < 0) & ~is_missing(own))):
                raise BayesEstError(
                    f"Column {name!r} has {own.levels[own.codes[unknown[0]]]!r} in "
                    f"{table.places.label(unknown[0])}, which the other partitions store in "
                    "another way. Give the column one type in all of them."
                )
            columns[name] = replace(whole, codes=codes)
        return Table(columns, table.places)


@dataclass(frozen=True)
class _Cells:
    """The distinct cells of a column, and where each first occurs."""

    name: str
    values: pd.Series
    places: Places

    def distinct(self) -> _Cells:
        rows = np.flatnonzero(self.values.notna() & ~self.values.duplicated())
        remedy = "If it is an identifier, take it out of the model."
        limits.check_limit(len(rows), MOST_LEVELS, f"Levels of {self.name!r}", remedy)
        return _Cells(self.name, self.values.iloc[rows], self.places.take(rows))

    def followed_by(self, other: _Cells) -> _Cells:
        if self.values.empty or other.values.empty:
            return other if self.values.empty else self
        both = [self.values, other.values]
        if all(isinstance(each.dtype, pd.CategoricalDtype) for each in both):
            dtypes = sorted((x.dtype for x in both), key=lambda x: -len(x.categories))
            order = self._common_order(*dtypes)
            both = [each.cat.set_categories(order) for each in both]
        values = pd.concat(both, ignore_index=True)
        return _Cells(self.name, values, self.places.followed_by(other.places)).distinct()

    def _common_order(self, wide: pd.CategoricalDtype, narrow: pd.CategoricalDtype) -> pd.Index:
        """The order of the categorical that contains the other, or else sorted order."""
        if wide.categories[wide.categories.isin(narrow.categories)].equals(narrow.categories):
            return wide.categories
        if wide.ordered or narrow.ordered:
            raise BayesEstError(
                f"The partitions order the levels of {self.name!r} differently: "
                f"{listing(wide.categories)} and {listing(narrow.categories)}. Give them all the "
                "same categories."
            )
        return wide.categories.union(narrow.categories, sort=True)


def reader_for(source: Source, wanted: Wanted) -> Reader:
    """It takes one pass over the columns of levels, and none if every column holds numbers."""
    numbers = _numeric_columns(source, wanted)
    rest = {name: request for name, request in wanted.requests.items() if name not in numbers}
    cells = source.fold(replace(wanted, requests=rest), _cells_of, _merge_cells) if rest else None
    requests, levels = dict.fromkeys(wanted.requests, Request("number")), {}
    for each in cells or ():
        column = convert({each.name: each.values}, each.places, wanted).columns[each.name]
        if isinstance(column, Categories):
            known = wanted.requests[each.name].levels + column.levels
            requests[each.name] = Request("category", known)
            levels[each.name] = replace(column, codes=column.codes[:0])
    return Reader(replace(wanted, requests=requests), levels)


def gather(source: Source, wanted: Wanted, advice: str) -> Table:
    """The wanted columns of every row, if they fit in memory. If not, the error gives `advice`."""
    rows, width = source.count(), len(wanted.requests)
    needed, free = 8 * COPIES * rows * (width + 1), psutil.virtual_memory().available
    if needed > free:
        raise BayesEstError(
            f"This needs every row in memory: about {needed / 2**30:,.1f} GiB for {rows:,} rows "
            f"of {width} columns, where {free / 2**30:,.1f} GiB is free. {advice}"
        )
    reader = reader_for(source, wanted)

    def read(batch: RawColumns, partition: Partition) -> Table:
        table = reader.table(batch)
        return Table(table.columns, partition.located(table.places))

    table = source.fold(reader.wanted, read, Table.followed_by)
    if table is None:
        raise BayesEstError("data has no rows. Pass a table with at least one.")
    return table


def _numeric_columns(source: Source, wanted: Wanted) -> set[str]:
    """A column that may hold either is judged by the first batch in which it has a value."""
    numbers = {name for name, request in wanted.requests.items() if request.kind == "number"}
    pending = {name for name, request in wanted.requests.items() if request.kind == "either"}

    def judge(batch: RawColumns, _: Partition) -> dict[str, bool] | None:
        raw, places = batch
        columns = convert({name: raw[name] for name in pending}, places, wanted).columns
        filled = {name: column for name, column in columns.items() if not is_missing(column).all()}
        return {name: isinstance(column, np.ndarray) for name, column in filled.items()} or None

    while pending and (verdicts := source.first(wanted, judge)):
        numbers |= {name for name, is_number in verdicts.items() if is_number}
        pending -= verdicts.keys()
    return numbers


def _cells_of(batch: RawColumns, partition: Partition) -> list[_Cells]:
    raw, places = batch
    cells = [_Cells(name, as_series(values), places).distinct() for name, values in raw.items()]
    return [replace(each, places=partition.located(each.places)) for each in cells]


def _merge_cells(first: list[_Cells], second: list[_Cells]) -> list[_Cells]:
    return [a.followed_by(b) for a, b in zip(first, second, strict=True)]
