"""Formulaic's term algebra, with a bound on the terms that each operator may produce."""

from collections.abc import Callable, Sequence
from typing import Any

from formulaic.errors import FormulaicError
from formulaic.parser import DefaultFormulaParser, DefaultOperatorResolver
from formulaic.parser.types import Operator, OrderedSet, Term

from bayes_est.errors import BayesEstError
from bayes_est.formulas.expressions import Expression
from bayes_est.tables import limits

type Item = Expression | str
"""An expression, or an operator, bracket or number between expressions."""
type Product = tuple[Expression, ...]
"""The factors of one term. The intercept has none."""

_FEWER_TERMS = "Name the interactions that you need, or cap their order as in (a + b + c)^2."


def expand(items: Sequence[Item], *, intercept: bool) -> tuple[Product, ...]:
    """Multiply out a sum of terms, and put lower orders first."""
    expressions = dict.fromkeys(item for item in items if isinstance(item, Expression))
    symbols = {expression: f"f{i}" for i, expression in enumerate(expressions)}
    text = " ".join(item if isinstance(item, str) else symbols[item] for item in items)
    parser = DefaultFormulaParser(operator_resolver=_Bounded(), include_intercept=intercept)
    try:
        terms: Any = parser.get_terms(text)
    except FormulaicError:
        raise BayesEstError("An operator lacks a term on one side, or a term lacks one.") from None
    by_symbol = {symbol: expression for expression, symbol in symbols.items()}
    products = [
        tuple(by_symbol[factor.expr] for factor in term.factors if factor.expr in by_symbol)
        for term in terms.root
    ]
    order = max(map(len, products), default=0)
    limits.check_limit(order, limits.INTERACTION_ORDER, "Factors in one term", _FEWER_TERMS)
    return tuple(sorted(products, key=len))


class _Bounded(DefaultOperatorResolver):
    @property
    def operators(self) -> list[Operator]:
        binary: dict[str, Callable[..., Any]] = {
            "+": lambda left, right: _counted(left | right),
            "-": _without,
            ":": _interact,
            "*": _cross,
            "/": _nest,
            "^": _power,
            "**": _power,
        }
        return [
            Operator(
                each.symbol,
                arity=2,
                precedence=each.precedence,
                associativity=each.associativity,
                to_terms=binary[each.symbol],
            )
            if each.arity == 2
            else each
            for each in super().operators
            if each.symbol in binary
        ]


def _counted(terms: Any) -> OrderedSet[Term]:
    limits.check_limit(len(terms), limits.TERMS, "Terms", _FEWER_TERMS)
    return terms


def _interact(left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
    terms: dict[Term, None] = {}
    for first in left:
        terms.update(dict.fromkeys(first * second for second in right))
        _counted(terms)
    return OrderedSet(terms)


def _cross(left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
    return _counted(left | right | _interact(left, right))


def _nest(left: OrderedSet[Term], right: OrderedSet[Term]) -> OrderedSet[Term]:
    parent = Term(factor for term in left for factor in term.factors)
    return _counted(left | _interact(OrderedSet([parent]), right))


def _power(base: OrderedSet[Term], exponent: OrderedSet[Term]) -> OrderedSet[Term]:
    order = "+".join(map(str, exponent))
    if len(base) < 2 or not order.isdecimal():
        raise BayesEstError(
            "Outside I(), a power crosses the terms of a sum, as in (a + b + c)^2. "
            "For the square of x, write I(x^2)."
        )
    limits.check_limit(int(order), limits.INTERACTION_ORDER, "Factors in one term", _FEWER_TERMS)
    terms = base
    for _ in range(int(order) - 1):
        terms = _cross(terms, base)
    return terms


def _without(left: OrderedSet[Term], right: OrderedSet[Term]) -> Any:
    if all(term.degree and term not in left for term in right):
        raise BayesEstError(
            "A minus sign removes a term that is not in the model. For a difference write "
            "I(a - b), and put a name with a hyphen in back-quotes, as in `pre-test`."
        )
    return left - right
