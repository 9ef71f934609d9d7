"""A table after reading: each column is numbers or categories."""

from __future__ import annotations

import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers, Mask
from bayes_est.errors import BayesEstError

TRUTH = ("False", "True")
FILE_AND_ROW = ["file", "row"]
"""The index of a table that was joined from several files."""
_INVISIBLE = dict.fromkeys(map(ord, "\0\u200b\ufeff"))


@dataclass(frozen=True)
class Categories:
    """A column of levels."""

    codes: Integers
    """Positions in `levels`, and -1 for a missing value."""
    levels: tuple[str, ...]
    ordered: bool
    """Whether the order is a ranking, as that of numbers or of an ordered categorical is."""
    na_is_missing: bool = False
    """Whether the text ``NA`` was read as a missing value, where it might have been a level."""

    @property
    def is_truth(self) -> bool:
        """Whether the levels are truth values, which count as 0 and 1 in arithmetic."""
        return set(self.levels) <= set(TRUTH)

    def lookup(self, values: Sequence[float] | Floats, missing: float) -> np.ndarray:
        """For each row, the one of `values` that belongs to its level."""
        return np.array([*values, missing])[self.codes]

    def recode(self, levels: Sequence[str]) -> Integers:
        """Positions in other `levels`, and -1 where a row's level is not among them."""
        positions = {level: i for i, level in enumerate(levels)}
        return self.lookup([positions.get(level, -1) for level in self.levels], -1)

    def renamed(self, names: Sequence[str], order: Sequence[str]) -> Categories:
        """Give the levels new `names` and `order`. Equal ones merge; an empty one is missing."""
        levels = tuple(dict.fromkeys(filter(None, order)))
        return Categories(replace(self, levels=tuple(names)).recode(levels), levels, self.ordered)

    def present(self) -> tuple[str, ...]:
        """The levels that occur, in order."""
        counts = np.bincount(self.codes + 1)[1:]
        return tuple(self.levels[i] for i in np.flatnonzero(counts))


type Column = Floats | Categories
"""Numbers have NaN for a missing value."""


@dataclass(frozen=True)
class Request:
    """How a column is to be read."""

    kind: Literal["number", "category", "either"] = "either"
    levels: tuple[str, ...] = ()
    """Levels already known, which are never taken for a missing value."""
    required: bool = True


@dataclass(frozen=True)
class Places:
    """Where each row came from."""

    index: pd.Index
    lines: Integers | None = None
    """Line numbers, if the table is a text file or a worksheet."""

    def label(self, i: int) -> str:
        """Row `i` in the words of a message."""
        label, file = self.index[i], ""
        if self.index.names == FILE_AND_ROW:
            label, file = label[1], f" of {label[0]!r}"
        if self.lines is not None:
            return f"line {self.lines[i]}{file}"
        return f"row {label!r}{file}" if isinstance(label, str) else f"row {label}{file}"

    def take(self, rows: Integers) -> Places:
        return Places(self.index[rows], None if self.lines is None else self.lines[rows])

    def followed_by(self, other: Places) -> Places:
        lines = self.lines
        if lines is not None and other.lines is not None:
            lines = np.concatenate([lines, other.lines])
        return Places(self.index.append(other.index), lines)


type RawColumns = tuple[Mapping[str, Any], Places]
"""Columns as they are stored: pandas series or Arrow arrays."""


@dataclass(frozen=True)
class Table:
    """The used columns of a table."""

    columns: Mapping[str, Column]
    places: Places

    def __len__(self) -> int:
        return len(self.places.index)

    def complete(self) -> Mask:
        """Which rows have no missing value."""
        missing = np.zeros(len(self), dtype=bool)
        for column in self.columns.values():
            missing |= is_missing(column)
        return ~missing

    def take(self, rows: Integers) -> Table:
        """The rows at increasing positions."""
        if len(rows) == len(self):
            return self
        columns = {
            name: replace(each, codes=each.codes[rows])
            if isinstance(each, Categories)
            else each[rows]
            for name, each in self.columns.items()
        }
        return Table(columns, self.places.take(rows))

    def followed_by(self, other: Table) -> Table:
        """The rows of both tables, which have the same columns on the same levels."""
        columns: dict[str, Column] = {}
        for name, first in self.columns.items():
            second: Any = other.columns[name]
            columns[name] = (
                replace(first, codes=np.concatenate([first.codes, second.codes]))
                if isinstance(first, Categories)
                else np.concatenate([first, second])
            )
        return Table(columns, self.places.followed_by(other.places))

    def to_frame(self) -> pd.DataFrame:
        """Floats and categoricals, which read back as this table."""
        columns = {
            name: pd.Categorical.from_codes(each.codes, each.levels, each.ordered, validate=False)
            if isinstance(each, Categories)
            else each
            for name, each in self.columns.items()
        }
        return pd.DataFrame(columns, index=self.places.index, copy=False)


def is_missing(column: Column) -> Mask:
    """Which rows are missing."""
    return column.codes < 0 if isinstance(column, Categories) else np.isnan(column)


def level_name(value: object) -> str:
    """A value as a level, spelt the same whatever its type: 1.0 is ``1``."""
    if isinstance(value, float | np.floating) and value.is_integer() and -1e18 < value < 1e18:
        return str(int(value))
    if isinstance(value, datetime):
        return str(value).removesuffix(" 00:00:00")
    return tidy(str(value))


def tidy(text: str) -> str:
    """Text without the differences that cannot be seen: spacing, and how accents are stored."""
    return " ".join(unicodedata.normalize("NFC", text.translate(_INVISIBLE)).split())


@contextmanager
def valid_text(owner: str) -> Iterator[None]:
    """Refuse text with a lone surrogate, which no file or frame can hold."""
    try:
        yield
    except UnicodeEncodeError as error:
        raise BayesEstError(
            f"{owner} has {error.object!r}, which is not valid Unicode. Decode the text again with "
            "its true encoding, or take the character out."
        ) from None


def categories_of(column: Column) -> Categories:
    """Take each distinct number as a level, in increasing order."""
    if isinstance(column, Categories):
        return column
    codes, values = pd.factorize(column, sort=True)
    return Categories(codes, tuple(map(level_name, values.tolist())), ordered=True)
