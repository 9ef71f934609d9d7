"""A grid of text cells as people keep one: a title, a header, blank rows, perhaps totals."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bayes_est.arrays import Floats, Integers
from bayes_est.errors import BayesEstError
from bayes_est.tables.cells import MISSING
from bayes_est.tables.columns import Places
from bayes_est.tables.headers import Wanted
from bayes_est.tables.tokens import NUMBER

HEADER_ROWS = 100
"""The header is looked for among this many rows."""
_SUMMARY = r"^\s*((grand |sub[- ]?)?totals?|summ?e?|gesamt|overall|mean|average|avg|median):?\s*$"
_SUMMARY_ROWS = 15


@dataclass(frozen=True)
class Sheet:
    """The cells below a header."""

    header: Sequence[str]
    cells: Sequence[pa.Array]
    lines: Integers

    def columns(self, wanted: Wanted, rows_before: int = 0) -> tuple[dict[str, pa.Array], Places]:
        """The wanted columns at the rows that are not blank."""
        sheet = self
        if len(blank := self._rows_like([""] * len(self.header))):
            rows = np.delete(np.arange(len(self.lines)), blank)
            sheet = Sheet(self.header, [cells.take(rows) for cells in self.cells], self.lines[rows])
        used = {name: sheet.cells[i] for name, i in wanted.locate(self.header).items()}
        if len(sheet.lines):
            sheet._refuse_further_headers(list(used.values()), at_top=not rows_before)
            sheet._refuse_totals(list(used.values()))
        return used, Places(pd.RangeIndex(len(sheet.lines)) + rows_before, sheet.lines)

    def _rows_like(self, row: Sequence[str]) -> Integers:
        rows = np.arange(len(self.lines))
        for cells, text in zip(self.cells, row, strict=True):
            same = pc.equal(pc.utf8_trim_whitespace(cells.take(rows)), text.strip())
            rows = rows[same.to_numpy(zero_copy_only=False)]
        return rows

    def _not_data(self, row: int, why: str) -> BayesEstError:
        return BayesEstError(
            f"Line {self.lines[row]} {why}. Delete every such row, or, if it is data, read the "
            "file with pandas and pass the frame."
        )

    def _refuse_further_headers(self, used: Sequence[pa.Array], at_top: bool) -> None:
        if len(repeats := self._rows_like(self.header)) and len(self.header) > 1:
            raise self._not_data(repeats[0], "repeats the header")
        votes = list(map(_heading_vote, used)) if at_top and len(self.lines) > 6 else []
        if min(votes, default=-1) < 0:
            return
        if np.count_nonzero(votes) > 1 or sum(map(_heading_vote, self.cells)) > 1:
            example = next(cells[0].as_py() for cells in self.cells if _heading_vote(cells) > 0)
            raise self._not_data(0, f"looks like a further header: it has {example[:60]!r}")

    def _refuse_totals(self, used: Sequence[pa.Array]) -> None:
        """A label alone proves nothing, since Total and Average are ordinary levels too."""
        for name, cells in zip(self.header, self.cells, strict=True):
            if len(rows := _matching(cells, f"total|{_SUMMARY}")):
                for row in self._summaries(cells, rows):
                    label = f"column {name!r} has {cells[row].as_py()!r}"
                    raise self._not_data(row, f"looks like a totals row: {label}")
        if _end_in_sums(map(_numbers, used)):
            raise self._not_data(-1, "looks like a totals row: it is the sum of the rows above")

    def _summaries(self, labels: pa.Array, rows: Integers) -> Iterator[int]:
        """Those of the labelled rows that the other cells give away."""
        # A column that is constant or counts the rows says nothing.
        numbers = [x for x in map(_numbers, self.cells) if np.diff(x, 2).any()]
        bare, every = _matching(labels, _SUMMARY), np.arange(len(labels))
        others, sections = np.delete(every, rows), zip([0, *rows + 1], rows[:20], strict=False)
        if np.mean([_sums_up(numbers, i, [every[top:i], others]) for top, i in sections]) > 0.5:
            yield from rows
        if any(np.array_equal(_matching(cells, r"^\s*$"), bare) for cells in self.cells):
            yield from bare if 3 * len(bare) <= len(labels) else ()
        for row in bare[bare >= len(labels) - _SUMMARY_ROWS]:
            # The data may end higher up, before rows such as N and SD.
            spans = [every[:end] for end in range(max(row - _SUMMARY_ROWS, row // 2), row + 1)]
            is_single = pc.equal(labels, labels[row]).true_count == 1
            if is_single and _sums_up(numbers, row, spans, closing=True):
                yield row


def _matching(cells: pa.Array, pattern: str) -> Integers:
    return np.flatnonzero(pc.match_substring_regex(cells, pattern, ignore_case=True))


def _numbers(cells: pa.Array) -> Floats:
    cells = pc.replace_substring(pc.utf8_trim_whitespace(cells), ",", ".")
    cells = pc.if_else(pc.match_substring_regex(cells, rf"^[+-]?{NUMBER}$"), cells, None)
    return np.asarray(cells.cast(pa.float64()))


def _heading_vote(cells: pa.Array) -> int:
    """In a column of numbers or repeats, -1 if the first cell belongs; else how many do not."""
    head = pc.if_else(np.isnan(_numbers(cells[:1000])), cells[:1000], "0").to_pylist()
    counts = Counter(head)
    is_free_text = sum(counts[cell] == 1 for cell in head[2:]) > len(head) / 5
    if is_free_text or head[0].strip().lower() in MISSING:
        return 0
    return -1 if counts[head[0]] > 1 else 1 + (counts[head[1]] == 1)


def _sums_up(numbers: list[Floats], row: int, spans: list[Integers], closing: bool = False) -> bool:
    """Whether, for one of those spans of rows, the row's numbers average over half a vote."""
    filled = [x for x in numbers if np.isfinite(x[row])]
    return any(2 * sum(_vote(x[row], x[at], closing) for x in filled) > len(filled) for at in spans)


def _vote(value: float, parts: Floats, closing: bool) -> int:
    """A sum has a vote for each part. In a closing row it may be far over, and a centre has one."""
    sizes = np.abs(parts := parts[np.isfinite(parts)])
    if (count := int(np.count_nonzero(sizes))) < 3:
        return 0
    if abs(value) > sizes.max():
        slack = 0.15 if count >= 8 else 1e-3  # Suppressed cells leave a sum some way off.
        is_sum = math.isclose(parts.sum(), value, rel_tol=slack)
        return count if is_sum or (closing and abs(value) > 0.9 * sizes.sum()) else 0
    rounding = 0.5 * 10.0 ** -len(np.format_float_positional(value).partition(".")[2])
    return int(closing and np.isclose([parts.mean(), np.median(parts)], value, atol=rounding).any())


def _end_in_sums(numbers: Iterable[Floats]) -> bool:
    """Whether each column that ends in a number ends in its sum, too often for chance."""
    summands = 0
    for x in (x for x in numbers if np.isfinite(x[-1])):
        if not math.isclose(np.nansum(x[:-1]), x[-1]):
            return False
        summands += count if (count := int(np.sum(np.abs(x[:-1]) > 0))) > 2 else 0
    return summands >= 8
