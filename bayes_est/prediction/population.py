"""The weighted rows that a mean or an effect is averaged over, split into cells."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers
from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.formulas.encoding import Encoding, table_of
from bayes_est.formulas.fitted_rows import option_columns
from bayes_est.models import OPTIONS
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.tables.columns import (
    TRUTH,
    Categories,
    Column,
    Places,
    Request,
    Table,
    categories_of,
    is_missing,
    level_name,
)
from bayes_est.tables.headers import Wanted
from bayes_est.tables.read import read_columns

COUNTS = ("weights", "trials")
"""The response options that say how many observations a row stands for."""
MOST_COMBINATIONS = 2_000_000
ROWS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Population:
    """Distinct rows in the order of their cells. Each cell has one mean."""

    table: Table
    weights: Floats
    cells: Integers
    keys: pd.DataFrame
    """A row for each cell, with the values that name it."""
    dropped: int = 0

    def batches(self, at: Grid, most: int) -> Iterator[Population]:
        """Each cell at each point of the grid, in populations of at most `most` whole cells."""
        starts = np.searchsorted(self.cells, np.arange(len(self.keys) + 1))
        cell, point = np.divmod(np.arange(len(self.keys) * len(at.keys)), len(at.keys))
        sizes = np.diff(starts)[cell]
        before = np.cumsum(sizes) - sizes
        batch = before // ROWS_AT_ONCE + np.arange(len(cell)) // most
        for own in np.split(np.arange(len(cell)), np.flatnonzero(np.diff(batch)) + 1):
            cells = np.repeat(own - own[0], sizes[own])
            rows = np.arange(len(cells)) + (starts[cell[own]] - before[own] + before[own[0]])[cells]
            table = _taken(self.table, rows)
            columns = {**table.columns, **_taken(at.table, point[own][cells]).columns}
            keys = [self.keys.iloc[cell[own]], at.keys.iloc[point[own]]]
            named = pd.concat([each.reset_index(drop=True) for each in keys], axis=1)
            yield Population(replace(table, columns=columns), self.weights[rows], cells, named)


@dataclass(frozen=True)
class Grid:
    """Every combination of the values that ``at=`` gives."""

    table: Table
    keys: pd.DataFrame
    """The columns that were given a list, which index the answer."""

    @classmethod
    def of(cls, encoding: Encoding, at: Any, by: Sequence[str]) -> Grid:
        if not isinstance(at := {} if at is None else at, Mapping):
            raise BayesEstError(f"at must be a dict such as {{'x': [1, 2]}}; got {at!r}.")
        valid = (*encoding.specification.predictor_columns(groups=True), *known_columns(encoding))
        for name in (name for name in at if name not in valid):
            raise unknown_name("column in at", name, valid)
        given = {name: read_values(encoding, "at", name, at[name]) for name in at}
        places = _crossed([len(column) for column in given.values()], "at")
        columns, keys = {}, {}
        for (name, table), rows in zip(given.items(), places, strict=True):
            columns[name] = _taken(table, rows).columns[name]
            if pd.api.types.is_list_like(at[name]) or name in by:
                keys[name] = _labels(columns[name])
        index = pd.RangeIndex(places.shape[1])
        return cls(Table(columns, Places(index)), pd.DataFrame(keys, index))


def population_of(
    problem: FormulaProblem,
    by: Sequence[str],
    data: object,
    weights: Any,
    balanced: bool,
    needed: Sequence[str],
    optional: Sequence[str],
) -> Population:
    """The fitted rows or those of `data`, with the columns `needed` and any that are `optional`."""
    encoding = problem.design.encoding
    roles = {x: name for x, name in encoding.specification.roles.items() if x in COUNTS}
    named = [weights] if isinstance(weights, str) else []
    if data is None and not (problem.has_rows or needed or by or named or optional):
        table = Table({}, Places(pd.RangeIndex(1)))  # Every column is set, so the rows are alike.
    elif data is None:
        table = _fitted(problem, [*by, *named])
    else:
        spare = [*optional, *(roles.values() if weights is None else ())]
        requests = {x: replace(_request(encoding, x), required=False) for x in spare}
        requests |= {x: _request(encoding, x) for x in (*needed, *by)}
        table = read_columns(data, Wanted(requests | dict.fromkeys(named, Request("number"))))
    counts = _weights(table, weights, roles)
    used = [x for x in dict.fromkeys((*needed, *optional, *by)) if x in table.columns]
    table = replace(table, columns={name: table.columns[name] for name in used})
    complete = table.complete() & ~np.isnan(counts)
    dropped, rows = int(np.sum(~complete & (counts != 0))), np.flatnonzero(complete & (counts > 0))
    if not len(rows):
        raise BayesEstError(
            "There is no row to average over: each has a missing value or a weight of 0, or data "
            "has no rows. Pass a table with a complete row of positive weight."
        )
    if dropped and weights is not None:
        message = f"Rows with a missing value are left out with their weights: {dropped:,} of them."
        warnings.warn(message, stacklevel=5)
    table, counts = table.take(rows), counts[rows] / counts[rows].max()
    if balanced:
        table = _balanced(encoding, table, counts, by, needed)
        counts = np.ones(len(table))
    return replace(_in_cells(table, counts, by), dropped=dropped)


def distinct(columns: Iterable[np.ndarray], rows: int) -> tuple[Integers, Integers]:
    """The first of each set of equal rows, and the set that each row is in."""
    codes, count = np.zeros(rows, dtype=np.int64), 1
    for column in columns:
        if count == rows:
            break
        own, values = pd.factorize(column, use_na_sentinel=False)
        if len(values) > 1:
            codes, sets = pd.factorize(codes * len(values) + own)
            count = len(sets)
    first = np.empty(count, dtype=np.int64)
    first[codes[::-1]] = np.arange(rows)[::-1]
    return first, codes


def known_columns(encoding: Encoding) -> list[str]:
    """The columns that stand in for a parameter, as known standard errors do."""
    return [name for role, name in encoding.specification.roles.items() if OPTIONS[role].replaces]


def _request(encoding: Encoding, name: str) -> Request:
    return encoding._request(name) if name in encoding.column_levels else Request("category")


def read_values(encoding: Encoding, option: str, name: str, values: Any) -> Table:
    """The values that an option gives a column."""
    listed = list(values) if pd.api.types.is_list_like(values) else [values]
    try:
        table = read_columns({name: listed}, Wanted({name: _request(encoding, name)}))
    except BayesEstError as error:
        raise BayesEstError(f"In {option}: {error}") from None
    column = table.columns[name]
    if not listed or is_missing(column).any() or len(np.unique(_codes(column))) < len(listed):
        raise BayesEstError(
            f"{option} needs values for {name!r} that differ and are not missing; got "
            f"{values!r:.60}."
        )
    if isinstance(column, Categories) and (levels := encoding.column_levels[name]):
        for level in (level for level in column.present() if level not in levels):
            raise unknown_name(f"level of {name!r} in {option}", level, levels)
    return table


def _fitted(problem: FormulaProblem, names: Sequence[str]) -> Table:
    if not problem.has_rows:
        raise BayesEstError(
            "An average needs the fitted rows, and this fit kept only a summary of its partitioned "
            "table. Pass the rows to average over as data=."
        )
    table = table_of(problem.design)
    for name in (name for name in names if name not in table.columns):
        raise BayesEstError(
            f"{unknown_name('column', name, table.columns)} A fit keeps only the columns that its "
            "model uses; for any other, pass the table as data=."
        )
    return table


def _weights(table: Table, weights: Any, roles: Mapping[str, str]) -> Floats:
    """Each trial counts as an observation, so that grouping trials into rows changes nothing."""
    if weights is None or weights is False:
        counts = option_columns(table, roles if weights is None else {})
        return math.prod(counts.values(), start=np.ones(len(table)))
    values: Any = None
    if isinstance(weights, pd.Series) and weights.index.is_unique:
        labels = table.places.index
        weights = weights.loc[labels] if labels.isin(weights.index).all() else weights
    with suppress(TypeError, ValueError):
        values = np.asarray(table.columns[weights] if isinstance(weights, str) else weights, float)
    if np.shape(values) != (len(table),):
        raise BayesEstError(
            f"weights must name a column of numbers, or be one number for each of the "
            f"{len(table):,} rows, or be False to count each row once; got {weights!r:.60}."
        )
    if (wrong := (values < 0) | np.isinf(values)).any():
        row = int(wrong.argmax())
        raise BayesEstError(
            f"weights has {values[row]:g} in {table.places.label(row)}. A weight must be finite, "
            "and 0 or more."
        )
    return values


def _in_cells(table: Table, weights: Floats, by: Sequence[str]) -> Population:
    first, sets = distinct(map(_codes, table.columns.values()), len(table))
    table, weights = _taken(table, first), np.bincount(sets, weights)
    order = np.lexsort([first, *(_codes(table.columns[name]) for name in reversed(by))])
    table = _taken(table, order)
    heads, cells = distinct((_codes(table.columns[name]) for name in by), len(table))
    named = _taken(table, heads).columns
    keys = pd.DataFrame({name: _labels(named[name]) for name in by}, pd.RangeIndex(len(heads)))
    return Population(table, weights[order], cells, keys)


def _balanced(
    encoding: Encoding, table: Table, weights: Floats, by: Sequence[str], needed: Sequence[str]
) -> Table:
    """Every combination of levels once, with numbers at their means."""
    products = encoding.specification.groupings
    groupings = [[name for each in own for name in each.columns] for own in products]
    as_levels = {*by, *(name for own in groupings for name in own)}
    factors, numbers = [], {}
    for name, column in table.columns.items():
        if not (isinstance(column, Categories) or name in as_levels):
            numbers[name] = np.average(column, weights=weights)
        elif name in needed or name in by:
            factors.append(name)
    sets = _tied(encoding, table, factors, groupings)
    seen = [distinct((_codes(table.columns[x]) for x in own), len(table))[0] for own in sets]
    places = _crossed([len(rows) for rows in seen], "balanced=True")
    columns: dict[str, Column] = {x: np.full(places.shape[1], v) for x, v in numbers.items()}
    for own, rows, place in zip(sets, seen, places, strict=True):
        columns |= {name: _rows(table.columns[name], rows[place]) for name in own}
    return Table(columns, Places(pd.RangeIndex(places.shape[1])))


def _tied(
    encoding: Encoding, table: Table, factors: Sequence[str], groupings: Sequence[Sequence[str]]
) -> list[list[str]]:
    """Sets of columns that take only the combinations that occur, as nested groups do."""

    def count(*names: str) -> int:
        return len(distinct((_codes(table.columns[x]) for x in names), len(table))[0])

    groups = [name for name in factors if name in group_columns(encoding)]
    nested = [(a, b) for a in groups for b in groups if a != b and count(a, b) == count(a)]
    sets = [[name] for name in factors]
    for tie in (*groupings, *nested):
        joined = [name for own in sets if set(own) & set(tie) for name in own]
        sets = [own for own in sets if not set(own) & set(tie)] + [joined] * bool(joined)
    return sets


def moved_columns(encoding: Encoding) -> list[str]:
    """The columns that can have an effect."""
    specification = encoding.specification
    used = specification.read_as("columns", "number", "factor") + specification.offsets
    return list(dict.fromkeys(name for each in used for name in each.columns))


def group_columns(encoding: Encoding) -> list[str]:
    """The columns that say only which group a row is in."""
    moved = moved_columns(encoding)
    return [x for x in encoding.specification.predictor_columns(groups=True) if x not in moved]


def _crossed(sizes: Sequence[int], option: str) -> Integers:
    """(len(sizes), combinations): every combination of positions, the last moving fastest."""
    if (count := math.prod(sizes)) > MOST_COMBINATIONS:
        raise BayesEstError(
            f"{option} makes {count:,} combinations, of {' by '.join(map(str, sizes))} values; "
            f"the most is {MOST_COMBINATIONS:,}. Set some columns to one value with at=, or leave "
            "the groups out with groups='typical' or 'average'."
        )
    return np.indices(sizes).reshape(len(sizes), count)


def _codes(column: Column) -> np.ndarray:
    return column.codes if isinstance(column, Categories) else column


def _rows(column: Column, rows: Integers) -> Column:
    if isinstance(column, Categories):
        return replace(column, codes=column.codes[rows])
    return column[rows]


def _taken(table: Table, rows: Integers) -> Table:
    """Rows in any order, and any number of times."""
    columns = {name: _rows(column, rows) for name, column in table.columns.items()}
    return Table(columns, table.places.take(rows))


def _labels(column: Column) -> np.ndarray:
    """A column's values as a user would write them: levels that spell numbers are numbers."""
    column = categories_of(column)
    levels: Sequence[Any] = column.levels
    if column.is_truth:
        levels = [bool(TRUTH.index(level)) for level in levels]
    else:
        for kind in (int, float):
            with suppress(ValueError):
                if all(level_name(kind(level)) == level for level in levels):
                    return np.array([kind(level) for level in levels])[column.codes]
    return pd.Index(levels).to_numpy()[column.codes]
