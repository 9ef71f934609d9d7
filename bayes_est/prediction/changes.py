"""The changes in one column whose effects are reported: its slope, its jumps and its contrasts."""

import ast
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Encoding
from bayes_est.formulas.expressions import label_of
from bayes_est.formulas.records import Predictor
from bayes_est.prediction.derivatives import Probe, Rows, design_slope, uses
from bayes_est.prediction.pairs import Pair
from bayes_est.tables.columns import TRUTH, Categories, Column

HALVINGS = 100
NEGLIGIBLE = 1e-6
"""A step in a column of the design is none, at this share of the column's range."""


@dataclass(frozen=True, eq=False)
class Setting:
    """One side of a contrast."""

    design: Callable[[], Sequence[Predictor]]
    among: Mask | bool = True
    """The rows to average over."""


@dataclass(frozen=True)
class Contrast:
    """The rows go from one design to another, which is `step` units away."""

    label: str
    before: Setting
    after: Setting
    step: float = 1.0


@dataclass(frozen=True, eq=False)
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


def changes(
    rows: Rows,
    encoding: Encoding,
    column: str,
    pairs: Sequence[Pair],
    etas: Probe,
    *,
    is_ratio: bool,
    is_set: bool,
) -> Iterator[Change]:
    """Each change, with the other columns and the groups kept as they are.

    Without pairs, a ratio is that of one unit more. A column that `is_set` has its slope alone.
    """
    x: Any = rows.table.columns[column]

    def design(values: Column) -> tuple[Predictor, ...]:
        return _with_own_groups(rows.with_column(column, values), rows, encoding)

    @cache
    def set_to(value: Any) -> Setting:
        if levels := encoding.column_levels[column]:
            return Setting(lambda: design(_all_at(levels, value, len(rows.table))))
        return Setting(lambda: design(np.full_like(x, value)))

    if pairs:
        yield from (Contrast(p.label, set_to(p.before), set_to(p.after), p.step) for p in pairs)
    elif is_ratio:
        yield Contrast(column, Setting(lambda: design(x)), Setting(lambda: design(x + 1)))
    else:
        if (derivative := design_slope(rows, encoding, column, etas)) is None:
            yield Undefined(column, "its slope is infinite in some rows, as a root's is at zero")
        else:
            yield Slope(column, rows.predictors(encoding), derivative)
        if not is_set:
            yield from _jumps(rows, encoding, column, x)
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


def _derived_levels(rows: Rows, encoding: Encoding, column: str) -> Iterator[Change]:
    """The contrasts of each factor that numbers were made into, as by ``C(month % 3)``."""
    for factor in encoding.specification.factors():
        levels = encoding.levels.get(factor.key)
        if column in factor.columns and levels and not set(levels) <= set(TRUTH):
            moved = (rows.with_factor(factor, _all_at(levels, x, len(rows.table))) for x in levels)
            first, *others = (Setting(partial(each.predictors, encoding)) for each in moved)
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


def _jumps(rows: Rows, encoding: Encoding, column: str, x: Floats) -> Iterator[Change]:
    """The step in the design where each comparison turns from false to true, if there is one."""
    fitted, seen = rows.fitted or rows, list[Floats]()
    for comparison in _comparisons(encoding, column):
        false, true, crosses = _turning_points(rows, comparison, column, x)
        rounding = 1e-12 * np.ptp(np.asarray(fitted.table.columns[column]))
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
        whole = fitted.predictors(encoding)
        if _differ(before, beyond, whole):
            yield Undefined(label, "the design is unbounded beside that point")
        elif _differ(before, after, whole):
            low, high = (Setting(partial(tuple, each), crosses) for each in (before, after))
            yield Contrast(label, low, high)


def _turning_points(
    rows: Rows, comparison: ast.Compare, column: str, x: Floats
) -> tuple[Floats, Floats, Mask]:
    """For each row, neighbouring values of the column that make the comparison false and true.

    The mask is of the rows that have such a pair within the column's range. The rest keep their x.
    """

    def holds(at: Floats) -> Mask:
        return rows.with_column(column, at).at(comparison) > 0

    fitted, own, partner = rows.fitted or rows, holds(x), x.copy()
    seen, truth = np.asarray(fitted.table.columns[column]), fitted.at(comparison)
    for value in (seen[truth.argmax()], seen[truth.argmin()], seen.min(), seen.max()):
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
    gaps = ((np.abs(1.0 * a - b), np.ptp(1.0 * x, axis=0)) for a, b, x in each)
    return any((gap > NEGLIGIBLE * np.where(span > 0, span, 1)).any() for gap, span in gaps)
