"""The one way in for tables: pandas, Polars, Arrow, a dict of arrays, or a file."""

import os
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from bayes_est.errors import BayesEstError
from bayes_est.numerics.precision import widened
from bayes_est.runtime.paths import expand_home
from bayes_est.tables.cells import Source, read_text, read_words
from bayes_est.tables.columns import (
    TRUTH,
    Categories,
    Column,
    Places,
    RawColumns,
    Table,
    level_name,
    valid_text,
)
from bayes_est.tables.files import read_file
from bayes_est.tables.headers import Wanted, header_met


def read_columns(data: object, wanted: Wanted) -> Table:
    """Read the wanted columns into arrays that share no memory with `data`."""
    return convert(*raw_columns(data, wanted), wanted)


def header_of(data: object, wanted: Wanted) -> list[str] | None:
    """The names of all columns; None with no table, or with a pipe, which is read only once."""
    if isinstance(data, str | os.PathLike):
        with suppress(OSError, ValueError):
            if Path(expand_home(data)).is_fifo():
                return None
    return None if data is None else header_met(partial(raw_columns, data), wanted)


def convert(raw: Mapping[str, Any], places: Places, wanted: Wanted) -> Table:
    """Turn pandas series or Arrow arrays into numbers and levels."""
    columns = {
        name: _column(values, Source(name, wanted.requests[name], places))
        for name, values in raw.items()
    }
    return Table(columns, places)


def as_series(values: Any) -> pd.Series:
    """A raw column in pandas. Integers with nulls do not become floats, which would round them."""
    if isinstance(values, pd.Series) and isinstance(values.dtype, pd.ArrowDtype):
        values = pa.array(values.array)
    if not isinstance(values, pd.Series):
        if pa.types.is_dictionary(values.type):
            return _from_dictionary(values)
        values = values.to_pandas(integer_object_nulls=True)
    if values.dtype.kind == "f":
        return pd.Series(widened(values.to_numpy(na_value=np.nan)), copy=False)
    return values


def _from_dictionary(values: Any) -> pd.Series:
    """Unlike the categories of pandas, a dictionary may hold nulls and repeats."""
    chunks = getattr(values, "chunks", [values]) or [values.combine_chunks()]
    listed = [as_series(chunk.dictionary) for chunk in chunks]
    levels = pd.Index(pd.concat(listed).dropna().unique())
    codes = [
        pa.array(levels.get_indexer(own)).take(chunk.indices).fill_null(-1)
        for own, chunk in zip(listed, chunks, strict=True)
    ]
    return pd.Series(pd.Categorical.from_codes(np.concatenate(codes), levels, values.type.ordered))


def raw_columns(data: Any, wanted: Wanted) -> RawColumns:
    """The wanted columns as they are stored, in pandas series or Arrow arrays."""
    if isinstance(data, str | os.PathLike):
        return read_file(data, wanted)
    if isinstance(data, pd.DataFrame):
        header = data.columns.tolist()
        raw = {name: data[header[i]] for name, i in wanted.locate(header).items()}
        return raw, Places(data.index)
    if isinstance(data, Mapping):
        return _dict_columns(data, wanted)
    if isinstance(data, pa.Table | pa.RecordBatch):
        raw = {name: data.column(i) for name, i in wanted.locate(data.column_names).items()}
    elif hasattr(data, "to_series") and hasattr(data, "to_arrow"):
        positions = wanted.locate(data.columns)
        raw = {name: _from_polars(data.to_series(i)) for name, i in positions.items()}
    else:
        raise BayesEstError(
            "data must be a pandas, Polars or Arrow table, a dict of arrays, or the path of a "
            f"file, not {type(data).__name__}. For one array, pass {{'x': values}}."
        )
    return raw, Places(pd.RangeIndex(len(data)))


def _from_polars(series: Any) -> pa.Array:
    # Only an Enum states an order. A Categorical numbers its levels as it meets them.
    return (series.cast(str) if str(series.dtype).startswith("Categ") else series).to_arrow()


def _dict_columns(data: Mapping[Any, Any], wanted: Wanted) -> tuple[dict[str, Any], Places]:
    arrays = list(data.values())
    raw = {name: _series(name, arrays[i]) for name, i in wanted.locate(list(data)).items()}
    lengths = {name: len(values) for name, values in raw.items()}
    if len(set(lengths.values())) > 1:
        raise BayesEstError(f"The columns of data must have one length, not {lengths}.")
    rows = max(lengths.values()) if raw else max(map(np.size, arrays), default=0)
    return raw, Places(pd.RangeIndex(rows))


def _series(name: str, values: Any) -> Any:
    if hasattr(values, "to_arrow"):
        return _from_polars(values)
    if isinstance(values, pa.Array | pa.ChunkedArray | pd.Series):
        return values
    if not isinstance(values, list | tuple) and np.ndim(values) != 1:
        raise BayesEstError(f"Column {name!r} must be a list or array with one value for each row.")
    with valid_text(f"Column {name!r}"):
        series = pd.Series(values)
    # pandas makes floats of integers with a missing value, and so rounds long identifiers.
    rounded = isinstance(values, list | tuple) and series.dtype.kind == "f" and series.hasnans
    return pd.Series(values, dtype=object) if rounded else series


def _column(values: Any, source: Source) -> Column:
    with valid_text(f"Column {source.name!r}"):
        column = _read(as_series(values), source)
        for level in column.levels if isinstance(column, Categories) else ():
            level.encode()
    if not isinstance(column, Categories) and (infinite := np.isinf(column)).any():
        row = int(infinite.argmax())
        raise source.error(row, float(column[row]), ". Correct the value, or make it missing.")
    return column


def _read(series: pd.Series, source: Source) -> Column:
    dtype, kind = series.dtype, source.request.kind
    if isinstance(dtype, pd.CategoricalDtype):
        return _stated(series.array, source)
    if isinstance(dtype, pd.StringDtype):
        cells = pa.array(series.array).cast(pa.large_string())
        return read_text(cells.combine_chunks() if hasattr(cells, "chunks") else cells, source)
    if dtype.kind not in "biuf":
        return _objects(series, source)
    if dtype.kind == "b" and kind != "number":
        return Categories(series.to_numpy(np.int64, na_value=-1), TRUTH, ordered=True)
    if kind == "category":
        # Not by way of floats, which would merge neighbouring identifiers above 2^53.
        return _stated(pd.Categorical(series, ordered=True), source)
    return series.to_numpy(np.float64, na_value=np.nan, copy=True)


def _stated(values: pd.Categorical, source: Source) -> Column:
    """Levels whose order is given."""
    names = tuple(map(level_name, as_series(pd.Series(values.categories)).tolist()))
    column = Categories(values.codes.astype(np.int64), names, values.ordered).renamed(names, names)
    if source.request.kind != "number":
        return column
    return read_words(column.renamed(column.levels, column.present()), source)


def _objects(series: pd.Series, source: Source) -> Column:
    """Values of any type, read by how they are written."""
    try:
        codes, distinct = pd.factorize(series)
    except TypeError:
        raise BayesEstError(
            f"Column {source.name!r} holds lists or other containers. Give each cell one value."
        ) from None
    return read_words(Categories(codes, tuple(map(level_name, distinct)), ordered=False), source)
