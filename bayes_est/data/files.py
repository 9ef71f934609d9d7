"""Local files: CSV, TSV, Parquet and xlsx."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa

from bayes_est.data.columns import Places, RawColumns, level_name
from bayes_est.data.delimited import read_delimited
from bayes_est.data.headers import Wanted
from bayes_est.data.sheets import HEADER_ROWS, Sheet, header_position
from bayes_est.errors import BayesEstError, listing
from bayes_est.paths import expand_home

PARQUET = (".parquet", ".pq")


def read_file(name: str | os.PathLike[str], wanted: Wanted) -> RawColumns:
    """The wanted columns of a file, as Arrow arrays. Its ending tells its format."""
    if "://" in str(name):
        raise BayesEstError(f"data must be a local file, not {str(name)!r}. Download it first.")
    path = Path(expand_home(name))
    with reading(path):
        if path.suffix.lower() in PARQUET:
            return _read_parquet(path, wanted)
        if path.suffix.lower() in (".xlsx", ".xlsm", ".xls"):
            return _read_workbook(path, wanted).columns(wanted)
        return read_delimited(path.read_bytes(), wanted)


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Report a fault of the system or of Arrow as one of this file."""
    try:
        yield
    except BayesEstError:
        raise
    except (OSError, ValueError, pa.ArrowException) as error:
        raise _unreadable(path, getattr(error, "strerror", None) or error) from None


def _unreadable(path: Path, reason: object) -> BayesEstError:
    return BayesEstError(
        f"Cannot read the file {str(path)!r}: {reason}. data must be a table, or the path of a "
        "CSV, TSV, Parquet or xlsx file."
    )


def _read_parquet(path: Path, wanted: Wanted) -> RawColumns:
    from pyarrow.parquet import ParquetFile

    with path.open("rb") as stream, ParquetFile(stream) as file:
        header = file.schema_arrow.names
        names = {name: header[i] for name, i in wanted.locate(header).items()}
        table = file.read(list(dict.fromkeys(names.values())))
        places = Places(pd.RangeIndex(file.metadata.num_rows))
    return {name: table[stored] for name, stored in names.items()}, places


def _read_workbook(path: Path, wanted: Wanted) -> Sheet:
    """The one worksheet whose header has most of the wanted columns."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum

    try:
        with path.open("rb") as stream:
            book = CalamineWorkbook.from_filelike(stream)
        sheets = {
            each.name: book.get_sheet_by_name(each.name, load_merged_cells=True)
            for each in book.sheets_metadata
            if each.typ == SheetTypeEnum.WorkSheet
        }
    except CalamineError as error:
        raise _unreadable(path, error) from None
    heads = {name: _text_rows(sheet, HEADER_ROWS) for name, sheet in sheets.items()}
    scores = {name: max(map(wanted.matches, rows)) for name, rows in heads.items() if rows}
    if not scores:
        raise _unreadable(path, "it is empty")
    best = max(scores, key=scores.__getitem__)
    rivals = [name for name, score in scores.items() if score == scores[best] > 0]
    if len(rivals) > 1:
        raise BayesEstError(
            f"Several sheets of {str(path)!r} have these columns: {listing(rivals)}. Save the "
            "one you mean on its own, or pass pandas.read_excel(path, sheet_name=...)."
        )
    return Sheet.from_rows(_text_rows(sheets[best]), header_position(heads[best], wanted))


def _text_rows(sheet: Any, count: int | None = None) -> list[list[str]]:
    """Cells as text. A float's text reads back exactly, and an error cell keeps its code."""
    rows = sheet.to_python(skip_empty_area=False, nrows=count, preserve_errors=True)
    text = [[level_name(getattr(cell, "value", cell)) for cell in row] for row in rows]
    # A cell merged downwards holds its value only in the top row, and means it for all.
    for (top, left), (bottom, _) in sheet.merged_cell_ranges:
        for row in text[top + 1 : bottom + 1]:
            row[left : left + 1] = text[top][left : left + 1]
    return text
