"""A grid of text cells as people keep one: a title, a header, blank rows, perhaps totals."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_est.arrays import Floats, Integers
from bayes_est.data.columns import Places, Table
from bayes_est.data.headers import Wanted
from bayes_est.errors import BayesEstError

HEADER_ROWS = 100
"""The header is looked for among this many rows."""

_TOTAL = r"^\s*(grand |sub[- ]?)?totals?:?\s*$"
_SUMMARY = re.compile(
    r"(\w+ )?totals?\b.*|(sum|summe|gesamt|mean|average|avg|median|overall):?", re.IGNORECASE
)
_LAST_ROWS = 3
_FEWEST_SUMMANDS = 8
"""With fewer, a last row equals the sum above it by chance too often."""
_KEEP_IT = "Delete that row, or, if it is data, read the file with pandas and pass the frame."


def header_rank(row: Sequence[str], wanted: Wanted) -> tuple[int, int]:
    """How much a row looks like the header: by the wanted names, else by its count of words."""
    words = [any(map(str.isalpha, cell)) for cell in row]
    matches = wanted.matches(row)
    return matches, any(row[1:]) if matches else sum(words) + any(row)


def header_position(rows: Sequence[Sequence[str]], wanted: Wanted) -> int:
    """The first of the rows that look most like the header."""
    return max(range(len(rows)), key=lambda i: header_rank(rows[i], wanted))


@dataclass(frozen=True)
class Sheet:
    """The cells below a header."""

    header: Sequence[str]
    cells: Sequence[pa.Array]
    lines: Integers

    @classmethod
    def from_rows(cls, rows: Sequence[Sequence[str]], position: int) -> Sheet:
        """From equally long rows, of which the one at `position` is the header."""
        header, body = rows[position], rows[position + 1 :]
        cells = [pa.array([row[i] for row in body], pa.string()) for i in range(len(header))]
        return cls(header, cells, position + 2 + np.arange(len(body)))

    def columns(self, wanted: Wanted) -> tuple[dict[str, pa.Array], Places]:
        """The wanted columns at the rows that are not blank."""
        positions = wanted.locate(self.header)
        sheet = self._without_blank_rows()
        sheet._refuse_totals()
        sheet._refuse_second_header()
        places = Places(pd.RangeIndex(len(sheet.lines)), sheet.lines)
        return {name: sheet.cells[i] for name, i in positions.items()}, places

    def _rows_like(self, row: Sequence[str]) -> Integers:
        rows = np.arange(len(self.lines))
        for cells, text in zip(self.cells, row, strict=True):
            same = pc.equal(pc.utf8_trim_whitespace(cells.take(rows)), text.strip())
            rows = rows[same.to_numpy(zero_copy_only=False)]
        return rows

    def _without_blank_rows(self) -> Sheet:
        blank = self._rows_like([""] * len(self.header))
        if not len(blank):
            return self
        rows = np.delete(np.arange(len(self.lines)), blank)
        return Sheet(self.header, [cells.take(rows) for cells in self.cells], self.lines[rows])

    def _refuse_second_header(self) -> None:
        repeats = self._rows_like(self.header)
        if len(repeats) and len(self.header) > 1:
            raise BayesEstError(f"Line {self.lines[repeats[0]]} repeats the header. {_KEEP_IT}")

    def _refuse_totals(self) -> None:
        for name, cells in zip(self.header, self.cells, strict=True):
            for row in self._summary_rows(cells):
                raise BayesEstError(
                    f"Line {self.lines[row]} looks like a totals row: column {name!r} has "
                    f"{cells[row].as_py()!r}. {_KEEP_IT}"
                )

    def _summary_rows(self, cells: pa.Array) -> Iterator[int]:
        """Rows labelled as totals. An ordinary level or name can be Total too."""
        for row in range(len(cells))[-_LAST_ROWS:]:
            labelled = _SUMMARY.fullmatch(cells[row].as_py().strip())
            if labelled and pc.sum(pc.equal(cells, cells[row])).as_py() == 1:
                yield row
        # Higher up, a total shows itself by its name or by cells that are empty only there.
        found = pc.match_substring_regex(cells, _TOTAL, ignore_case=True)
        if rows := pc.indices_nonzero(found).to_pylist():
            empty = (pc.indices_nonzero(pc.equal(each, "")).to_pylist() for each in self.cells)
            if "sub" in cells[rows[0]].as_py().lower() or rows in empty:
                yield rows[0]


def refuse_unlabelled_totals(table: Table) -> None:
    """Refuse a sheet whose last row is the sum of the others in each column of numbers."""
    numbers: dict[str, Floats] = {
        name: column
        for name, column in table.columns.items()
        if isinstance(column, np.ndarray) and len(column) > 3 and not np.isnan(column[-1])
    }
    summands = [column[:-1][np.abs(column[:-1]) > 0] for column in numbers.values()]
    if sum(len(each) for each in summands if len(each) > 2) >= _FEWEST_SUMMANDS and all(
        np.isclose(each.sum(), column[-1], rtol=1e-9, atol=0)
        for each, column in zip(summands, numbers.values(), strict=True)
    ):
        name, column = next(iter(numbers.items()))
        raise BayesEstError(
            f"The last row, {table.places.label(len(table) - 1)}, looks like a totals row: column "
            f"{name!r} has {column[-1]:g}, the sum of the cells above. {_KEEP_IT}"
        )
