"""The derivative of a design with respect to one column, by the chain rule."""

from __future__ import annotations

import ast
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.term import Effects, Nonlinear
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Encoding
from bayes_est.formulas.evaluate import Evaluator
from bayes_est.formulas.expressions import Expression, column_of, function_name, label_of, settings
from bayes_est.formulas.records import Predictor
from bayes_est.formulas.transforms import TRANSFORMS
from bayes_est.tables.columns import Column

type Probe = Callable[[Sequence[Predictor]], list[Floats]]
"""The linear predictors of a design, at some typical values of the parameters."""

STEP = 1e-6
"""Of a central difference, in sds."""
_DERIVATIVES: dict[str, Any] = {
    "I": np.ones_like,
    "offset": np.ones_like,
    "center": np.ones_like,
    "log": lambda x: 1 / x,
    "log2": lambda x: 1 / (x * np.log(2)),
    "log10": lambda x: 1 / (x * np.log(10)),
    "log1p": lambda x: 1 / (1 + x),
    "exp": np.exp,
    "sqrt": lambda x: 0.5 / np.sqrt(x),
    "abs": np.sign,
    "sin": np.cos,
    "cos": lambda x: -np.sin(x),
}
_PARTIALS: dict[type, Any] = {
    ast.Add: lambda a, b: (1.0, 1.0),
    ast.Sub: lambda a, b: (1.0, -1.0),
    ast.Mult: lambda a, b: (b, a),
    ast.Div: lambda a, b: (1 / b, -a / b / b),
    ast.Mod: lambda a, b: (1.0, -np.floor(a / b)),
    ast.Pow: lambda a, b: (_chain(a ** (b - 1), b), _chain(np.log(a), a**b)),
}


@dataclass(frozen=True)
class Rows(Evaluator):
    """Rows, with some columns or some whole factors set to other values."""

    given: dict[str, Column] = field(default_factory=dict)
    """The factors that are set, by their keys."""
    groups: bool = True
    allow_new_groups: bool = False
    fitted: Rows | None = None
    """The fitted rows, if they were kept, which give each column's range."""

    def with_column(self, name: str, values: Column) -> Rows:
        table = replace(self.table, columns={**self.table.columns, name: values})
        return replace(self, table=table, _values={}, given={})

    def with_factor(self, factor: Expression, values: Column) -> Rows:
        return replace(self, given={factor.key: values})

    def value(self, expression: Expression) -> Column:
        if expression.key in self.given:
            return self.given[expression.key]
        return super().value(expression)

    def at(self, node: ast.expr) -> Floats:
        """The numbers of any part of an expression."""
        return self.numbers(Expression(ast.unparse(node), label_of(node), node, ()))

    def spread(self, node: ast.expr) -> float:
        """A length on which any part of an expression varies."""
        x = (self.fitted or self).at(node)
        return float(x.std() if np.ptp(x) else abs(x[0]) or 1.0)

    def predictors(self, encoding: Encoding) -> tuple[Predictor, ...]:
        builder = encoding.builder(self)
        return replace(builder, groups=self.groups, allow_new_groups=self.allow_new_groups).build()


def uses(node: ast.AST, column: str) -> bool:
    return any(isinstance(x, ast.Name) and column_of(x) == column for x in ast.walk(node))


def design_slope(
    rows: Rows, encoding: Encoding, column: str, etas: Probe
) -> list[Predictor] | None:
    """Predictors whose arrays are the derivatives of the rows' own; None if one is infinite.

    Levels and comparisons stay as they are. The design is linear in each numeric factor, so the
    product rule is a sum of designs, each with one factor replaced by its derivative. A term need
    not be linear in the numbers that it is given, so that is moved a little to either side.
    """
    specification, base = encoding.specification, rows.predictors(encoding)
    total, numbers = combined(base, base, -1.0), specification.read_as("number")
    own = (call for call in specification.calls() if call.label)
    numbers += tuple(x for call in own for term in call.read_as("columns") for x in term)
    for factor in dict.fromkeys(specification.factors() + specification.offsets + numbers):
        if column in factor.columns and factor.key not in encoding.levels:
            with np.errstate(all="ignore"):
                slope = _derivative(rows, factor.tree, column)
            if not np.isfinite(slope).all():
                return None
            if slope.any() and factor in numbers:
                if (moved := _central_difference(rows, encoding, factor, slope, etas)) is None:
                    return None
                total = combined(total, *moved)
            elif slope.any():
                with_it, without = (
                    rows.with_factor(factor, each).predictors(encoding)
                    for each in (slope, 0 * slope)
                )
                total = combined(total, combined(with_it, without, -1.0), 1.0)
    return total


def _central_difference(
    rows: Rows, encoding: Encoding, factor: Expression, slope: Floats, etas: Probe
) -> tuple[list[Predictor], float] | None:
    """The change across a small move of a factor, and one over its length; None at a jump."""
    x: Any = rows.value(factor)
    step = (
        STEP * (rows.spread(factor.tree) if x.ndim == 1 else x.std() or 1.0) / np.abs(slope).max()
    )
    try:
        moved = [
            rows.with_factor(factor, x + share * step * slope).predictors(encoding)
            for share in (1, -1, 0.1, -0.1)
        ]
    except BayesEstError:
        return None
    ahead, behind, just_ahead, just_behind = (np.array(etas(each)) for each in moved)
    # Unlike a slope's change, a jump does not shrink with the move.
    excess = np.abs(just_ahead - just_behind) - np.abs(ahead - behind) / 2
    first, second = ([x for each in side for x in each.effects] for side in moved[:2])
    regrouped = (s.is_grouping and not s.groups_like(t) for s, t in zip(first, second, strict=True))
    if any(regrouped) or not np.all(excess <= 1e-9 * np.abs(ahead).max(axis=1, keepdims=True)):
        return None
    return combined(moved[0], moved[1], -1.0), 0.5 / step


def combined(first: Any, second: Any, sign: float) -> list[Predictor]:
    """The predictors of the same rows whose values are ``first + sign * second``."""
    return [
        replace(
            a,
            matrix=a.matrix + sign * b.matrix,
            offset=None if a.offset is None else a.offset + sign * b.offset,
            effects=tuple(map(partial(_joined, sign), a.effects, b.effects)),
            nonlinear=tuple(map(partial(_sum, sign), a.nonlinear, b.nonlinear)),
        )
        for a, b in zip(first, second, strict=True)
    ]


def _joined(sign: float, first: Effects, second: Effects) -> Effects:
    # A row keeps its group, even where the grouping's column is a numeric factor too.
    if first.is_grouping or np.array_equal(first.codes, second.codes):
        return replace(first, values=first.values + sign * second.values)
    values = np.hstack([first.values, sign * second.values])
    return replace(first, values=values, codes=np.hstack([first.codes, second.codes]))


def _sum(sign: float, first: Nonlinear, second: Nonlinear) -> Nonlinear:
    def function(**given: Any) -> Any:
        own = [{x: given.pop(f"{k}{x}") for x in part.arrays} for k, part in enumerate(parts)]
        return first.function(**own[0], **given) + sign * second.function(**own[1], **given)

    parts = first, second
    arrays = {f"{k}{x}": part.arrays[x] for k, part in enumerate(parts) for x in part.arrays}
    return replace(first, function=function, arrays=arrays)


def _derivative(rows: Rows, node: ast.expr, column: str) -> Floats:
    if uses(node, column):
        match node:
            case ast.Name():
                return np.ones(len(rows.table))
            case ast.UnaryOp(op=ast.USub() | ast.UAdd()):
                sign = -1.0 if isinstance(node.op, ast.USub) else 1.0
                return sign * _derivative(rows, node.operand, column)
            case ast.BinOp():
                left, right = _PARTIALS[type(node.op)](rows.at(node.left), rows.at(node.right))
                through_left = _chain(left, _derivative(rows, node.left, column))
                return through_left + _chain(right, _derivative(rows, node.right, column))
            case ast.Call() if function_name(node) != "C":
                inner = _derivative(rows, node.args[0], column)
                if inner.any():
                    return _chain(_outer_derivative(rows, node).T, inner).T
    return np.zeros(len(rows.table))


def _chain(outer: Any, inner: Floats) -> Floats:
    """A product in which what does not move stays still, even under an infinite slope."""
    return np.where(inner == 0, 0.0, outer * inner)


def _outer_derivative(rows: Rows, call: ast.Call) -> Floats:
    name, x = function_name(call), rows.argument(call)
    if name in _DERIVATIVES:
        return _DERIVATIVES[name](x)
    # The learnt transforms are polynomials, or are so between knots, so a difference will do.
    constants = rows.constants_for(call, x)
    width: Any = rows.spread(call.args[0])
    if name in ("bs", "ns"):
        knots, piece = np.array(constants), np.searchsorted(constants[1:-1], x)
        room = np.minimum(x - knots[piece], knots[piece + 1] - x)
        width = np.maximum(room, np.diff(knots).min())
    step = np.maximum(1e-5 * width, 4 * np.spacing(np.abs(x)))
    low, high = x - step, x + step
    before, after = (TRANSFORMS[name].apply(at, constants, **settings(call)) for at in (low, high))
    return ((after - before).T / (high - low)).T
