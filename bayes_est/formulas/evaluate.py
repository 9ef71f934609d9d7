"""The values of a formula's expressions on complete rows."""

import ast
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.expressions import (
    ELEMENTWISE,
    Expression,
    column_of,
    function_name,
    label_of,
    settings,
)
from bayes_est.formulas.transforms import TRANSFORMS, Constants
from bayes_est.numerics.precision import ties
from bayes_est.tables import limits
from bayes_est.tables.columns import TRUTH, Categories, Column, Table, categories_of, level_name

OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Mod: np.mod,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Not: np.logical_not,
    ast.And: np.logical_and,
    ast.Or: np.logical_or,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
    ast.Eq: np.equal,
    ast.NotEq: np.not_equal,
}


@dataclass(frozen=True)
class Evaluator:
    """Evaluates expressions on a table, with the constants that the transforms have learnt."""

    table: Table
    constants: Mapping[str, Constants]
    _values: dict[str, Column] = field(default_factory=dict)

    def value(self, expression: Expression) -> Column:
        """Levels, a vector, or the (n, k) basis of ``poly``, ``bs`` or ``ns``."""
        if expression.key not in self._values:
            with np.errstate(all="ignore"):
                self._values[expression.key] = self._evaluate(expression.tree)
        return self._values[expression.key]

    def numbers(self, expression: Expression) -> Floats:
        """One number for each row."""
        return _as_numbers(self.value(expression), expression.tree)

    def categories(self, expression: Expression) -> Categories:
        """One level for each row."""
        return categories_of(_single(self.value(expression), expression.tree))

    def argument(self, call: ast.Call) -> Floats:
        """The numbers that a function is given."""
        with np.errstate(all="ignore"):
            return self._numbers(call.args[0])

    def constants_for(self, call: ast.Call, x: Floats) -> Constants:
        """What the transform in `call` has learnt."""
        return self.constants[ast.unparse(call)]

    def check_comparisons(self, expressions: Iterable[Expression]) -> None:
        """Refuse ``==`` or ``!=`` between sides that can never be equal, as with a misspelt level.

        So too a reference that is no level.
        The table's columns must have the levels of the whole data, since a part may lack any.
        """
        nodes = [node for expression in expressions for node in ast.walk(expression.tree)]
        for call in (x for x in nodes if isinstance(x, ast.Call) and _reference(x) is not None):
            if _reference(call) not in (levels := self._factor(call).present()):
                raise BayesEstError(
                    f"The reference {_reference(call)!r} is not a level of "
                    f"{label_of(call.args[0])!r}. Choose one of {listing(levels)}."
                )
        for node in (node for node in nodes if isinstance(node, ast.Compare)):
            sides = [node.left, *node.comparators]
            for left, operator, right in zip(sides, node.ops, sides[1:], strict=False):
                if isinstance(operator, ast.Eq | ast.NotEq):
                    self._check_sides(*((left, right) if self._inputs(left) else (right, left)))

    def _check_sides(self, subject: ast.expr, other: ast.expr) -> None:
        own, given = self._possible(subject), self._possible(other)
        if own is None or given is None:
            can_match = own == given or TRUTH in (own, given) or _has_number(own or given or ())
        else:
            as_numbers = own == TRUTH and not isinstance(self._evaluate(other), Categories)
            can_match = not set(given).isdisjoint(("0", "1") if as_numbers else own)
        if not can_match:
            holds = "numbers" if own is None else f"the levels {listing(own)}"
            raise BayesEstError(
                f"{label_of(subject)!r} never equals {label_of(other)}: it holds {holds}. Compare "
                f"it with {'a number' if own is None else 'one of those'}."
            )

    def _possible(self, node: ast.expr) -> tuple[str, ...] | None:
        """The levels that one side of a comparison can take, or None for any number."""
        with np.errstate(all="ignore"):
            value = _single(self._evaluate(node), node)
        if isinstance(value, Categories) and value.is_truth:
            return TRUTH
        inputs = self._inputs(node).values()
        if inputs and not all(isinstance(x, Categories) for x in (value, *inputs)):
            return None
        return categories_of(value).levels

    def _inputs(self, node: ast.expr) -> dict[str, Column]:
        names = [column_of(x) for x in ast.walk(node) if isinstance(x, ast.Name)]
        return {name: self.table.columns[name] for name in names if name in self.table.columns}

    def _evaluate(self, node: Any) -> Column:
        if isinstance(node, ast.Name):
            return self.table.columns[column_of(node)]
        if isinstance(node, ast.Constant):
            return self._constant(node.value)
        if isinstance(node, ast.Compare):
            sides = [node.left, *node.comparators]
            return _truth(reduce(np.logical_and, map(self._compare, sides, node.ops, sides[1:])))
        result = self._call(node) if isinstance(node, ast.Call) else self._operate(node)
        if not isinstance(result, Categories) and not np.isfinite(result).all():
            raise self._not_finite(node, result)
        return result

    def _numbers(self, node: ast.expr) -> Floats:
        return _as_numbers(self._evaluate(node), node)

    def _constant(self, value: Any) -> Column:
        rows = len(self.table)
        if isinstance(value, str):
            return Categories(np.zeros(rows, dtype=np.int64), (value,), ordered=False)
        return np.full(rows, float(value if isinstance(value, bool) else str(value)))

    def _operate(self, node: Any) -> Column:
        operands = [self._numbers(x) for x in ast.iter_child_nodes(node) if isinstance(x, ast.expr)]
        operator = OPERATORS[type(node.op)]
        if operator is np.power and not any(isinstance(x, ast.Name) for x in ast.walk(node.right)):
            power = float(np.abs(operands[1]).max(initial=0))
            limits.check_limit(power, limits.POWER, f"The power in {label_of(node)}", "Lower it.")
        result = reduce(operator, operands) if len(operands) > 1 else operator(operands[0])
        return _truth(result) if result.dtype == bool else result

    def _compare(self, left: ast.expr, operator: ast.cmpop, right: ast.expr) -> Mask:
        compare = OPERATORS[type(operator)]
        first, second = (_single(self._evaluate(side), side) for side in (left, right))
        text = any(isinstance(x, Categories) and not x.is_truth for x in (first, second))
        if text and isinstance(operator, ast.Eq | ast.NotEq):
            first, second = categories_of(first), categories_of(second)
            return compare(first.codes, second.recode(first.levels))
        x, y = _as_numbers(first, left), _as_numbers(second, right)
        return compare(x, np.where(ties(x, y), x, y))

    def _call(self, call: ast.Call) -> Column:
        function, argument = function_name(call), call.args[0]
        if function == "I":
            return self._evaluate(argument)
        if function == "C":
            return self._factor(call)
        x = self.argument(call)
        if function == "offset":
            return x
        if function in ELEMENTWISE:
            return getattr(np, function)(x)
        try:
            return TRANSFORMS[function].apply(x, self.constants_for(call, x), **settings(call))
        except BayesEstError as error:
            raise BayesEstError(f"In {label_of(call)}, {error}") from None

    def _factor(self, call: ast.Call) -> Categories:
        argument = call.args[0]
        column = categories_of(_single(self._evaluate(argument), argument))
        levels = stated_levels(call)
        column = self.conform(column, levels, label_of(argument)) if levels else column
        if (reference := _reference(call)) not in column.levels:
            return column
        return column.renamed(column.levels, (reference, *column.levels))

    def conform(self, column: Categories, levels: tuple[str, ...], name: str) -> Categories:
        """Put a column on the known `levels`, which must cover it."""
        codes = column.codes if column.levels == levels else column.recode(levels)
        if (codes < 0).any():
            row = int(codes.argmin())
            raise BayesEstError(
                f"Column {name!r} has {column.levels[column.codes[row]]!r} in "
                f"{self.table.places.label(row)}, which is not among its known levels: "
                f"{listing(levels)}. Use one of those, or leave the row out."
            )
        return Categories(codes, levels, ordered=True)

    def _not_finite(self, node: ast.expr, result: Floats) -> BayesEstError:
        row = int(np.nonzero(~np.isfinite(result))[0][0])
        where = "".join(
            f", where column {name!r} is {column[row]:g}"
            for name, column in self._inputs(node).items()
            if not isinstance(column, Categories)
        )
        return BayesEstError(
            f"{label_of(node)} is not finite in {self.table.places.label(row)}{where}. "
            "Correct or remove the row, or use another transform."
        )


def stated_levels(call: ast.Call) -> tuple[str, ...]:
    """The levels in ``C(x, levels=[...])``, or none."""
    given = settings(call).get("levels")
    if given is None:
        return ()
    levels = tuple(map(level_name, given)) if isinstance(given, list | tuple) else ()
    if not levels or len(set(levels)) < len(levels):
        raise BayesEstError(f"In {label_of(call)}, levels must list each level once: ['a', 'b'].")
    return levels


def _reference(call: ast.Call) -> Any:
    """The level in ``C(x, ref=...)``, or None."""
    given = settings(call).get("ref")
    return None if given is None else level_name(given)


def _has_number(levels: Iterable[str]) -> bool:
    """Whether some level is spelt as a number's level would be."""
    for level in levels:
        with suppress(ValueError):
            if level_name(float(level)) == level:
                return True
    return False


def _truth(values: np.ndarray) -> Categories:
    return Categories(values.astype(np.int64), TRUTH, ordered=True)


def _single(value: Column, node: ast.expr) -> Column:
    if not isinstance(value, Categories) and value.ndim > 1:
        raise BayesEstError(f"{label_of(node)} has several columns. Use it only as a term.")
    return value


def _as_numbers(value: Column, node: ast.expr) -> Floats:
    value = _single(value, node)
    if not isinstance(value, Categories):
        return value
    if not value.is_truth:
        raise BayesEstError(
            f"{label_of(node)!r} must be a number here, but it holds the levels "
            f"{listing(value.levels, 5)}. Use it as a plain term, or convert it to numbers."
        )
    return value.lookup([float(TRUTH.index(level)) for level in value.levels], np.nan)
