"""The changes in one column whose effects are reported: its slope, its jumps and its contrasts."""

import ast
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design, Encoding
from bayes_est.formulas.expressions import label_of
from bayes_est.formulas.records import Predictor
from bayes_est.prediction.derivatives import Probe, Rows, design_slope, uses
from bayes_est.tables.columns import TRUTH, Categories, level_name

HALVINGS = 100
NEGLIGIBLE = 1e-6
"""A step in a column of the design is none, at this share of the column's range."""


@dataclass(frozen=True)
class Contrast:
    """The rows go from one design to another, and the difference is divided by `step`."""

    label: str
    before: Sequence[Predictor]
    after: Sequence[Predictor]
    step: float = 1.0
    among: Mask | bool = True
    """The rows to average over."""


@dataclass(frozen=True)
class Slope:
    """The rows' design, and its derivative."""

    label: str
    design: Sequence[Predictor]
    derivative: Sequence[Predictor]


@dataclass(frozen=True)
class Undefined:
    """A change that has no finite effect."""

    label: str
    reason: str


type Change = Contrast | Slope | Undefined


def changes(design: Design, column: str, etas: Probe) -> Iterator[Change]:
    """Each change, with the other columns and the groups kept as they are."""
    rows, encoding = Rows.of(design), design.encoding
    x = rows.table.columns[column]

    def set_to(value: Any) -> tuple[Predictor, ...]:
        return _with_own_groups(rows.with_column(column, value), rows, encoding)

    if isinstance(x, Categories):
        first, *others = _levels_in_the_model(encoding, column)
        reference = set_to(_all_at(x.levels, first, len(x.codes)))
        for level in others:
            after = set_to(_all_at(x.levels, level, len(x.codes)))
            yield Contrast(f"{column}[{level}]", reference, after)
    elif any(column in each.columns for each in encoding.specification.read_as("factor")):
        for value in np.unique(x)[1:]:
            before, after = (set_to(np.full_like(x, each)) for each in (x.min(), value))
            yield Contrast(f"{column}[{level_name(value)}]", before, after)
    elif (low := x.min()) < (high := x.max()) and np.all((x == low) | (x == high)):
        before, after = (set_to(np.full_like(x, end)) for end in (low, high))
        yield Contrast(column, before, after, high - low)
    else:
        if (derivative := design_slope(rows, encoding, column, etas)) is None:
            yield Undefined(column, "its slope is infinite in some rows, as a root's is at zero")
        else:
            yield Slope(column, design.predictors, derivative)
        yield from _jumps(rows, design, column, x)
        yield from _derived_levels(rows, encoding, column)


def _all_at(levels: tuple[str, ...], level: str, count: int) -> Categories:
    return Categories(np.full(count, levels.index(level)), levels, ordered=True)


def _with_own_groups(moved: Rows, rows: Rows, encoding: Encoding) -> tuple[Predictor, ...]:
    """The design of moved rows, each still in its group even if the moved column defines that."""
    factors = {each.key for each in encoding.specification.read_as("columns", "factor")}
    for each in (part for grouping in encoding.specification.groupings for part in grouping):
        if each.key not in factors:
            moved.given[each.key] = rows.value(each)
    return moved.predictors(encoding)


def _levels_in_the_model(encoding: Encoding, column: str) -> tuple[str, ...]:
    """The column's levels in the order of its coefficients, so with the reference first."""
    own = encoding.column_levels[column] or ()
    for factor in encoding.specification.factors():
        whole = factor.columns == (column,) and factor.label == column
        if whole and set(stated := encoding.levels.get(factor.key, ())) == set(own):
            return stated
    return own


def _derived_levels(rows: Rows, encoding: Encoding, column: str) -> Iterator[Change]:
    """The contrasts of each factor that numbers were made into, as by ``C(month % 3)``."""
    for factor in encoding.specification.factors():
        levels = encoding.levels.get(factor.key)
        if column in factor.columns and levels and not set(levels) <= set(TRUTH):
            first, *others = (
                rows.with_factor(factor, _all_at(levels, level, len(rows.table))).predictors(
                    encoding
                )
                for level in levels
            )
            for level, after in zip(levels[1:], others, strict=True):
                yield Contrast(f"{factor.label}[{level}]", first, after)


def _comparisons(encoding: Encoding, column: str) -> Iterator[ast.Compare]:
    """Each comparison of two sides that the column enters."""
    specification = encoding.specification
    for factor in specification.read_as("columns", "number") + specification.offsets:
        for node in (x for x in ast.walk(factor.tree) if isinstance(x, ast.Compare)):
            sides = [node.left, *node.comparators]
            for left, operator, right in zip(sides, node.ops, sides[1:], strict=False):
                if uses(link := ast.Compare(left, [operator], [right]), column):
                    yield link


def _jumps(rows: Rows, design: Design, column: str, x: Floats) -> Iterator[Change]:
    """The step in the design where each comparison turns from false to true, if there is one."""
    encoding, seen = design.encoding, list[Floats]()
    for comparison in _comparisons(encoding, column):
        false, true, crosses = _turning_points(rows, comparison, column, x)
        rounding = 1e-12 * np.ptp(x)
        if not crosses.any() or any(np.allclose(true, other, 1e-14, rounding) for other in seen):
            continue
        seen.append(true)
        label, farther = label_of(comparison), false + 100 * (false - true)
        try:
            before, after, beyond = (
                _with_own_groups(rows.with_column(column, at), rows, encoding)
                for at in (false, true, farther)
            )
        except BayesEstError as error:
            yield Undefined(label, f"the design cannot be evaluated there ({error})")
            continue
        if _differ(before, beyond, design.predictors):
            yield Undefined(label, "the design is unbounded beside that point")
        elif _differ(before, after, design.predictors):
            yield Contrast(label, before, after, among=crosses)


def _turning_points(
    rows: Rows, comparison: ast.Compare, column: str, x: Floats
) -> tuple[Floats, Floats, Mask]:
    """For each row, neighbouring values of the column that make the comparison false and true.

    The mask is of the rows that have such a pair within the column's range. The rest keep their x.
    """

    def holds(at: Floats) -> Mask:
        return rows.with_column(column, at).at(comparison) > 0

    own, partner = holds(x), x.copy()
    for value in (x[own.argmax()], x[own.argmin()], x.min(), x.max()):
        try:
            partner[(partner == x) & (holds(np.full_like(x, value)) != own)] = value
        except BayesEstError:
            continue  # Some row's other columns do not allow this value.
    false, true = np.where(own, partner, x), np.where(own, x, partner)
    for _ in range(HALVINGS):
        middle = false + (true - false) / 2
        if np.all((middle == false) | (middle == true)):
            break
        inside = holds(middle)
        false, true = np.where(inside, false, middle), np.where(inside, middle, true)
    return false, true, partner != x


def _differ(first: Any, second: Any, fitted: Sequence[Predictor]) -> bool:
    def arrays(predictors: Sequence[Predictor]) -> Iterator[Floats]:
        for each in predictors:
            yield from (each.matrix, *(term.values for term in each.effects))
            yield from (array for part in each.nonlinear for array in part.arrays.values())
            if each.offset is not None:
                yield each.offset

    each = zip(arrays(first), arrays(second), arrays(fitted), strict=True)
    return any(
        (np.abs(1.0 * a - b) > NEGLIGIBLE * np.ptp(1.0 * x, axis=0)).any() for a, b, x in each
    )
