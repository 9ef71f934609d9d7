"""CSV and TSV text: its separator, its header line, and its decimal mark."""

import codecs
import csv
import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import BinaryIO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv as arrow_csv

from bayes_est.errors import BayesEstError
from bayes_est.tables.cells import Source
from bayes_est.tables.columns import RawColumns
from bayes_est.tables.headers import Wanted
from bayes_est.tables.sheets import HEADER_ROWS, Sheet

# The comma comes last, so that in a file of one column it is read as a decimal mark.
_SEPARATORS = ";\t|,"
_HEAD_CHARACTERS = 2**20
_BLOCK_BYTES = 2**24
_PADDED = r'^\s+"(.*)"\s*$'
_MARKED = r"^\s*[+−-]?\d*[{}]\d+([eE][+-]?\d+)?\s*$"
_THOUSANDS = r"^\s*[+−-]?[1-9]\d{0,2}[.,]\d{3}\s*$"


class _Header(NamedTuple):
    names: list[str]
    separator: str
    line: int
    text: str
    """The file from its start to the end of the header."""


def read_blocks(stream: BinaryIO, wanted: Wanted, size: int = -1) -> Iterator[RawColumns]:
    """The wanted columns as text with decimal points: all at once, or `size` bytes at a time."""
    block = _whole_rows(stream, size).removeprefix(codecs.BOM_UTF8)
    header = _find_header(_decode(block, 0)[:_HEAD_CHARACTERS], wanted)
    wanted.locate(header.names)  # A misspelt name explains more than the ragged rows that follow.
    block, lines, rows = block[len(header.text.encode()) :] or b"\n", header.line, 0
    while block:
        sheet = _read_body(block, header, lines)
        columns, places = sheet.columns(wanted, rows)
        if b' "' in block:  # Arrow takes a quote that follows a space for part of the cell.
            columns = {x: pc.replace_substring_regex(columns[x], _PADDED, r"\1") for x in columns}
        for name in columns if header.separator != "," or b'"' in block else ():
            source = Source(name, wanted.requests[name], places)
            columns[name] = _with_points(columns[name], sheet, header.separator, source)
        yield columns, places
        lines, rows = lines + block.count(b"\n"), rows + len(places.index)
        _decode(block := _whole_rows(stream, size), lines)


def _whole_rows(stream: BinaryIO, size: int) -> bytes:
    """About `size` bytes, up to the end of a line on which no quoted cell is open."""
    block = stream.read(size) + stream.readline()
    rest, quotes = bytearray(), block.count(b'"')
    while quotes % 2 and len(rest) < size and (line := stream.readline()):
        rest += line
        quotes += line.count(b'"')
    return block + rest


def _decode(data: bytes, lines_before: int) -> str:
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        line = lines_before + data.count(b"\n", 0, error.start) + 1
        raise BayesEstError(
            f"The file is not UTF-8 text: line {line} has the byte {data[error.start]:#x}. Save it "
            'as "CSV UTF-8", or pass pandas.read_csv(path, encoding=...).'
        ) from None


def _find_header(head: str, wanted: Wanted) -> _Header:
    """The first row that names most of the wanted columns, under any separator."""
    candidates = []
    for separator in _SEPARATORS:
        stream = io.StringIO(head, newline="")
        rows = csv.reader(iter(stream.readline, ""), delimiter=separator, skipinitialspace=True)
        with suppress(csv.Error):  # Under the wrong separator, a field can outgrow its limit.
            for line, row in enumerate(islice(rows, HEADER_ROWS), start=1):
                candidates.append(_Header(row, separator, line, head[: stream.tell()]))
    if not head.strip() or not candidates:
        raise BayesEstError("The file is empty. It needs a header line, then rows of data.")
    return max(candidates, key=lambda each: (wanted.rank(each.names), -each.line))


def _read_body(body: bytes, header: _Header, before: int) -> Sheet:
    odd: list[arrow_csv.InvalidRow] = []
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
    lines = before + np.delete(np.arange(len(table) + len(odd) + 1), [0, *(x.number for x in odd)])
    sheet = Sheet(header.names, [column.combine_chunks() for column in table.columns], lines)
    # A quote that is never closed would take the lines after it into one cell.
    for name, cells in zip(sheet.header, sheet.cells, strict=True) if body.count(b'"') % 2 else ():
        if (at := pc.index(pc.match_substring(cells, "\n"), True).as_py()) >= 0:
            raise BayesEstError(
                f"Column {name!r} has {cells[at].as_py()[:40]!r} in line {lines[at]}, which opens "
                "a quote that is not closed. Close or remove the quote."
            )
    return sheet


def _decimal_marks(columns: Sequence[pa.Array]) -> set[str]:
    """The marks that some cell uses where a thousands separator cannot be."""
    clear = [x.filter(pc.invert(pc.match_substring_regex(x, _THOUSANDS))) for x in columns]
    return {mark for mark in ",." if any(_marked(cells, mark).true_count for cells in clear)}


def _marked(cells: pa.Array, mark: str) -> pa.Array:
    return pc.match_substring_regex(cells, _MARKED.format(mark))


def _with_points(cells: pa.Array, sheet: Sheet, separator: str, source: Source) -> pa.Array:
    """Settle a column's decimal mark. A comma that stays is refused as any stray cell is."""
    commas, points = _marked(cells, ","), _marked(cells, ".")
    if not (commas.true_count or (separator == ";" and points.true_count)):
        return cells
    marks = _decimal_marks([cells]) or _decimal_marks(sheet.cells if separator != "," else [])
    if marks == {","} and not points.true_count:
        return pc.if_else(commas, pc.replace_substring(cells, ",", "."), cells)
    if marks == {"."} or not points.true_count or source.request.kind == "category":
        return cells
    row = pc.index(points, True).as_py()
    mixed = ", while other cells have a comma" if "," in marks else ""
    problem = "the point could mark decimals or thousands. Save it without thousands separators."
    raise source.error(row, cells[row].as_py().strip(), f"{mixed}, and {problem}")
