"""Local files: the ending of a name tells which library reads it."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

from bayes_est.errors import BayesEstError, listing
from bayes_est.lazy import parquet
from bayes_est.runtime.paths import expand_home
from bayes_est.tables.columns import Places, RawColumns, Request, level_name
from bayes_est.tables.delimited import read_blocks
from bayes_est.tables.headers import Wanted
from bayes_est.tables.sheets import HEADER_ROWS, Sheet

PARQUET = (".parquet", ".pq")


def read_file(name: str | os.PathLike[str], wanted: Wanted) -> RawColumns:
    """The wanted columns of a file, as they are stored."""
    if "://" in str(name):
        raise BayesEstError(f"data must be a local file, not {str(name)!r}. Download it first.")
    path = Path(expand_home(name))
    with reading(path):
        if path.suffix.lower() in PARQUET:
            return _read_parquet(path, wanted)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            return _read_workbook(path, wanted).columns(wanted)
        if path.suffix.lower() in (".dta", ".sav", ".sas7bdat"):
            return _read_labelled(path, wanted)
        with path.open("rb") as stream:
            return next(read_blocks(stream, wanted))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a fault of the system or of a library as one of this file."""
    try:
        yield
    except BayesEstError:
        raise
    except (OSError, ValueError, pa.ArrowException, CalamineError) as error:
        raise BayesEstError(
            f"Cannot read the file {str(path)!r}: {getattr(error, 'strerror', None) or error}. "
            "Pass a table, or the path of a CSV, TSV, Parquet, xlsx, Stata, SPSS or SAS file."
        ) from None


def _read_parquet(path: Path, wanted: Wanted) -> RawColumns:
    with path.open("rb") as stream, parquet.ParquetFile(stream) as file:
        header = file.schema_arrow.names
        names = {name: header[i] for name, i in wanted.locate(header).items()}
        table = file.read(list(dict.fromkeys(names.values())))
    return {name: table[own] for name, own in names.items()}, Places(pd.RangeIndex(len(table)))


def _read_workbook(path: Path, wanted: Wanted) -> Sheet:
    """The one worksheet whose header has most of the wanted columns."""
    with path.open("rb") as stream:
        book = CalamineWorkbook.from_filelike(stream)
    sheets = {
        each.name: book.get_sheet_by_name(each.name, load_merged_cells=True)
        for each in book.sheets_metadata
        if each.typ == SheetTypeEnum.WorkSheet
    }
    heads = {name: _text_rows(sheet, HEADER_ROWS) for name, sheet in sheets.items()}
    scores = {name: max(map(wanted.rank, rows))[0] for name, rows in heads.items() if rows}
    if not scores:
        raise ValueError("it is empty")
    best = max(scores, key=scores.__getitem__)
    if len(rivals := [name for name in scores if scores[name] == scores[best] > 0]) > 1:
        raise BayesEstError(
            f"Several sheets of {str(path)!r} have these columns: {listing(rivals)}. Save the "
            "one you mean on its own, or pass pandas.read_excel(path, sheet_name=...)."
        )
    header = max(heads[best], key=wanted.rank)
    line = heads[best].index(header) + 1
    body = _text_rows(sheets[best])[line:]
    cells = [pa.array([row[i] for row in body], pa.string()) for i in range(len(header))]
    return Sheet(header, cells, line + 1 + np.arange(len(body)))


def _text_rows(sheet: Any, count: int | None = None) -> list[list[str]]:
    """Cells as text. A float's text reads back exactly, and an error cell keeps its code."""
    rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    text = [[level_name(getattr(cell, "value", cell)) for cell in row] for row in rows]
    # A cell merged downwards holds its value only in the top row, and means it for all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in text[top + 1 : bottom + 1]:
            row[left : left + 1] = text[top][left : left + 1]
    return text


def _read_labelled(path: Path, wanted: Wanted) -> RawColumns:
    """A Stata, SPSS or SAS file. The library reads every missing code as a missing value."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{path.suffix[1:].lower()}")
    try:
        header = read(path, metadataonly=True)[1].column_names
        names = {name: header[i] for name, i in wanted.locate(header).items()}
        frame, about = read(path, usecols=list(names.values()) or header[:1])
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, OverflowError) as error:
        raise OSError(error) from None
    singles = [name for name, kind in about.readstat_variable_types.items() if kind == "float"]
    frame, labels = frame.astype(dict.fromkeys(singles, "float32")), about.variable_value_labels
    return {
        name: _with_labels(frame[stored], labels.get(stored, {}), wanted.requests[name])
        for name, stored in names.items()
    }, Places(frame.index)


def _with_labels(codes: pd.Series, labels: Mapping[object, str], request: Request) -> pd.Series:
    """Levels in the order of their codes. Numbers of which only some have a label stay numbers."""
    if not labels or request.kind == "number":
        return codes
    levels = pd.Categorical(codes, ordered=pd.api.types.is_numeric_dtype(codes.infer_objects()))
    if request.kind == "either" and levels.ordered and not set(levels.categories) <= set(labels):
        return codes
    shared = {text for text, uses in Counter(labels.values()).items() if uses > 1}
    apart = {x: f"{text} ({level_name(x)})" for x, text in labels.items() if text in shared}
    return pd.Series(levels.rename_categories({**labels, **apart}))
