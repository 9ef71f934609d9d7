"""CSV and TSV text: its separator, its header line, and its decimal mark."""

from __future__ import annotations

import codecs
import csv
import io
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import islice
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from bayes_est.data.cells import NUMBER_GAPS, Source
from bayes_est.data.columns import RawColumns
from bayes_est.data.headers import Wanted
from bayes_est.data.sheets import HEADER_ROWS, Sheet, header_rank
from bayes_est.errors import BayesEstError

# The comma comes last, so that in a file of one column it is read as a decimal mark.
_SEPARATORS = ";\t|,"
_HEAD_CHARACTERS = 2**20
_BLOCK_BYTES = 2**24
_MARK_NAMES = {",": "comma", ".": "point"}


@dataclass(frozen=True)
class _Header:
    names: list[str]
    separator: str
    line: int
    text: str
    """The file from its start to the end of the header."""
    skipped: int = 0
    """The lines between the header and the block that is being read."""


def read_delimited(data: bytes, wanted: Wanted) -> RawColumns:
    """The wanted columns as text, with decimal commas made into points."""
    return _read_columns(*_split(data, wanted), wanted)


def read_blocks(stream: BinaryIO, wanted: Wanted, size: int) -> Iterator[RawColumns]:
    """The same, for about `size` bytes of whole rows at a time."""
    header, body = _split(stream.read(size) + stream.readline(), wanted)
    rows = 0
    while body := body + _rest_of_row(stream, body, size):
        _decode(body, header.line + header.skipped)
        columns, places = _read_columns(header, body, wanted)
        yield columns, replace(places, index=places.index + rows)
        rows += len(places.index)
        header = replace(header, skipped=header.skipped + body.count(b"\n"))
        body = stream.read(size) + stream.readline()


def _rest_of_row(stream: BinaryIO, body: bytes, most: int) -> bytes:
    """The further lines of a quoted cell that is still open at the end of `body`."""
    rest, quotes = bytearray(), body.count(b'"')
    while quotes % 2 and len(rest) < most and (line := stream.readline()):
        rest += line
        quotes += line.count(b'"')
    return bytes(rest)


def _split(data: bytes, wanted: Wanted) -> tuple[_Header, bytes]:
    data = data.removeprefix(codecs.BOM_UTF8)
    header = _find_header(_decode(data)[:_HEAD_CHARACTERS], wanted)
    wanted.locate(header.names)  # A misspelt name explains more than the ragged rows that follow.
    return header, data[len(header.text.encode()) :]


def _read_columns(header: _Header, body: bytes, wanted: Wanted) -> RawColumns:
    sheet = _read_body(body or b"\n", header)
    columns, places = sheet.columns(wanted)
    if b' "' in body:
        # Arrow takes a quote that follows a space for part of the cell.
        columns = {
            name: pc.replace_substring_regex(cells, r'^\s+"(.*)"\s*$', r"\1")
            for name, cells in columns.items()
        }
    if header.separator != "," or b'"' in body:
        columns = {
            name: _with_points(cells, sheet, header, Source(name, wanted.requests[name], places))
            for name, cells in columns.items()
        }
    return columns, places


def _decode(data: bytes, lines_before: int = 0) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = lines_before + data.count(b"\n", 0, error.start) + 1
        near = data[max(0, error.start - 12) : error.start + 12]
        raise BayesEstError(
            f"The file is not UTF-8 text: line {line} has the byte {data[error.start]:#x}, in "
            f'{near!r}. Save it as "CSV UTF-8", or pass pandas.read_csv(path, encoding=...).'
        ) from None


def _find_header(head: str, wanted: Wanted) -> _Header:
    candidates = [each for separator in _SEPARATORS for each in _first_rows(head, separator)]
    if not any(name.strip() for each in candidates for name in each.names):
        raise BayesEstError("The file is empty. It needs a header line, then rows of data.")
    return max(candidates, key=lambda each: (header_rank(each.names, wanted), -each.line))


def _first_rows(head: str, separator: str) -> Iterator[_Header]:
    stream = io.StringIO(head, newline="")
    rows = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
    with suppress(csv.Error):  # Under the wrong separator, a field can outgrow the module's limit.
        for line, row in enumerate(islice(rows, HEADER_ROWS), start=1):
            yield _Header(row, separator, line, head[: stream.tell()])


def _read_body(body: bytes, header: _Header) -> Sheet:
    odd: list[arrow_csv.InvalidRow] = []
    before = header.line + header.skipped
    keys = [str(i) for i in range(len(header.names))]

    def set_aside(row: arrow_csv.InvalidRow) -> str:
        odd.append(row)
        return "skip"

    table = arrow_csv.read_csv(
        pa.BufferReader(body),
        # Only on one thread does Arrow number the rows that it cannot read.
        arrow_csv.ReadOptions(column_names=keys, use_threads=False, block_size=_BLOCK_BYTES),
        arrow_csv.ParseOptions(
            delimiter=header.separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        arrow_csv.ConvertOptions(column_types=dict.fromkeys(keys, pa.large_string())),
    )
    for row in odd:
        if row.text.replace(header.separator, "").strip(" \t\x1a"):
            raise BayesEstError(
                f"Line {before + row.number} has {row.actual_columns} cells, but the header "
                f"on line {header.line} has {row.expected_columns}: {row.text[:80]!r}. Give each "
                f"row one cell for each name, quote cells that contain {header.separator!r}, and "
                "delete any notes below the header."
            )
    numbers = np.delete(np.arange(len(table) + len(odd)), [row.number - 1 for row in odd])
    cells = [column.combine_chunks() for column in table.columns]
    sheet = Sheet(header.names, cells, before + 1 + numbers)
    if body.count(b'"') % 2:
        _refuse_open_quote(sheet)
    return sheet


def _refuse_open_quote(sheet: Sheet) -> None:
    """A quote that is never closed would take the lines after it into one cell."""
    for name, cells in zip(sheet.header, sheet.cells, strict=True):
        if (row := pc.index(pc.match_substring(cells, "\n"), True).as_py()) >= 0:
            raise BayesEstError(
                f"Column {name!r} has {cells[row].as_py()[:40]!r} in line {sheet.lines[row]}, "
                "which opens a quote that is not closed. Close or remove the quote."
            )


def _marked(cells: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(cells, rf"^\s*[+−-]?\d*[{mark}]\d+([eE][+-]?\d+)?\s*$")


def _is_decimal_mark(cells: pa.Array, mark: str) -> bool:
    """Whether some cell uses `mark` where a thousands separator cannot be."""
    thousands = rf"^\s*[+−-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}\s*$"
    marked = cells.filter(_marked(cells, mark))
    return not pc.all(pc.match_substring_regex(marked, thousands), min_count=0).as_py()


def _with_points(cells: pa.Array, sheet: Sheet, header: _Header, source: Source) -> pa.Array:
    """Settle the decimal mark of a column, from its own cells or else from the file's."""
    first = {mark: pc.index(_marked(cells, mark), True).as_py() for mark in _MARK_NAMES}
    marks = [mark for mark, row in first.items() if row >= 0]
    if not marks or (marks == ["."] and header.separator != ";") or not _is_numeric(cells):
        return cells
    mark = max(marks, key=first.__getitem__)
    other = "," if mark == "." else "."
    settled = len(marks) == 1 and (
        _is_decimal_mark(cells, mark)
        or (
            header.separator != ","
            and any(_is_decimal_mark(each, mark) for each in sheet.cells)
            and not any(_is_decimal_mark(each, other) for each in sheet.cells)
        )
    )
    if settled:
        return pc.if_else(_marked(cells, ","), pc.replace_substring(cells, ",", "."), cells)
    if source.request.kind == "category":
        return cells
    mixed = f", while other cells have a {_MARK_NAMES[other]}" if len(marks) > 1 else ""
    raise source.error(
        first[mark],
        cells[first[mark]].as_py().strip(),
        f"{mixed}, and the {_MARK_NAMES[mark]} could mark decimals or thousands. Save the file "
        "without thousands separators, as comma-separated text with decimal points.",
    )


def _is_numeric(cells: pa.Array) -> bool:
    """Whether most filled cells are digits and marks, so that any others are strays."""
    digits = pc.sum(pc.match_substring_regex(cells, r"^\s*[+−-]?[.,]?\d[\d.,eE+-]*\s*$")).as_py()
    gaps = pc.is_in(pc.utf8_lower(pc.utf8_trim_whitespace(cells)), pa.array(sorted(NUMBER_GAPS)))
    return 2 * digits >= len(cells) - pc.sum(gaps).as_py()
