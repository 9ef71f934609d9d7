"""From the text of a formula to its terms, offsets and group terms."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from textwrap import shorten
from typing import Any, TypeGuard

from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.formulas.algebra import Item, Product, expand
from bayes_est.formulas.dialects import arguments_of, respelt
from bayes_est.formulas.expressions import (
    SETTINGS,
    Expression,
    bare_column,
    parse_expression,
    unreadable,
)
from bayes_est.tables import limits
from bayes_est.tables.tokens import NAME, QUOTING, TOKEN

_OPERATORS = {"~", "+", "-", "*", "/", ":", "^", "**", "|", "||", "(", ")"}
_BARS = ("|", "||")


@dataclass(frozen=True)
class Grouped:
    """``(terms | by)`` for one grouping."""

    terms: tuple[Product, ...]
    by: Product
    correlated: bool


@dataclass(frozen=True)
class Formula:
    """One parsed formula."""

    left: tuple[Expression, ...]
    terms: tuple[Product, ...]
    offsets: tuple[Expression, ...]
    groups: tuple[Grouped, ...]
    calls: tuple[Expression, ...]
    """Of declared terms. Their keys hold them as they were written."""
    removed: tuple[Expression, ...] = ()
    """The columns that are taken from ``.``, which need not have been in it."""


def name_of(product: Product) -> str:
    """The name of a term or of a grouping."""
    return ":".join(factor.label for factor in product)


@lru_cache(maxsize=256)
def parse_formula(
    text: str, terms: tuple[str, ...] = (), dot: tuple[str, ...] = (), has_pi: bool = False
) -> Formula:
    """Parse a formula, which may call the terms of these names. Nothing in it is run.

    Until `dot` gives the columns of ``.``, a sum that holds it is read as an intercept alone.
    """
    limits.check_limit(
        len(text), limits.FORMULA_CHARACTERS, "Characters in the formula", "Use fewer terms."
    )
    try:
        _check_brackets(tokens := TOKEN.findall(text))
        return _formula(list(_items(respelt(tokens, terms, pi=has_pi), terms)), dot)
    except BayesEstError as error:
        raise BayesEstError(f"In the formula {shorten(text, 200)!r}: {error}") from None


def _depths(items: Sequence[Item]) -> list[int]:
    """How many brackets are open after each item."""
    return list(accumulate((item == "(") - (item == ")") for item in items))


def _check_brackets(tokens: list[str]) -> None:
    depths = _depths(tokens)
    if depths and (depths[-1] or min(depths) < 0):
        raise BayesEstError(f"The brackets do not match. {QUOTING}")
    limits.check_limit(max(depths, default=0), limits.NESTING, "Nested brackets", "Use fewer.")


def _items(tokens: list[str], terms: tuple[str, ...]) -> Iterator[Item]:
    """Gather each name and each call into an expression."""
    _check_brackets(tokens)
    depths, start = _depths(tokens), 0
    while start < len(tokens):
        token, end = tokens[start], start + 1
        if NAME.fullmatch(token):
            if tokens[end : end + 1] == ["("]:
                end = depths.index(depths[start], end) + 1
            yield _expression(tokens[start:end], terms)
        elif token in (*_OPERATORS, ".") or re.fullmatch("[0-9]{1,9}", token):
            yield token
        else:
            raise unreadable(token)
        start = end


def _expression(tokens: list[str], terms: tuple[str, ...]) -> Expression:
    if len(tokens) == 1 or tokens[0].removeprefix("np.") in SETTINGS:
        return parse_expression(tokens)
    if tokens[0] not in terms:
        unknown = unknown_name("function", tokens[0], [*SETTINGS, *terms])
        raise BayesEstError(f"{unknown} Compute any other as a column of the table. {QUOTING}")
    call = ast.Call(ast.Name(tokens[0]), [], [])
    return Expression(" ".join(tokens), "".join(tokens), call, ())


def _is_call(item: Item) -> bool:
    return isinstance(item, Expression) and item.function not in (None, *SETTINGS)


def _formula(items: list[Item], dot: tuple[str, ...]) -> Formula:
    _check_neighbours(items)
    tilde = items.index("~") if items.count("~") == 1 else 0
    if not 0 < tilde < len(items) - 1:
        raise BayesEstError("Write one '~' with a side on each hand, as in 'y ~ x' or 'y ~ 1'.")
    fixed: list[Item] = []
    offsets: list[Expression] = []
    groups: list[Grouped] = []
    calls: list[Any] = []
    removed: list[Expression] = []
    for sign, part in _summands(items[tilde + 1 :]):
        first = part[0]
        if sign == "-" and "." in fixed and len(part) == 1 and _is_column(first):
            removed.append(first)
            fixed += [sign, first] if first.label in dot or first in fixed else []
        elif sign == "+" and _is_group_term(part):
            groups.extend(_grouped(part[1:-1], dot))
        elif sign == "+" and len(part) == 1 and _is_offset(first):
            offsets.append(first)  # type: ignore[arg-type]
        elif sign == "+" and len(part) == 1 and _is_call(first):
            calls.append(first)
        else:
            fixed += [sign, *part]
    terms = _terms(_with_dot(fixed, dot), intercept=True)
    left, offsets, calls = (
        _left_side(items[:tilde]),
        [*dict.fromkeys(offsets)],
        [*dict.fromkeys(calls)],
    )
    return Formula(left, terms, tuple(offsets), tuple(groups), tuple(calls), tuple(removed))


def _is_column(item: Item) -> TypeGuard[Expression]:
    return isinstance(item, Expression) and item.function is None


def _with_dot(items: Sequence[Item], dot: tuple[str, ...]) -> Sequence[Item]:
    if "." in items and not dot:
        return ["1"]
    columns: list[Item] = [x for name in dot for x in ("+", bare_column(name))]
    return [x for item in items for x in (["(", *columns[1:], ")"] if item == "." else [item])]


def _check_neighbours(items: Sequence[Item]) -> None:
    for pair in pairwise(items):
        if not any(item in _OPERATORS for item in pair):
            first, second = (item if isinstance(item, str) else item.label for item in pair)
            raise BayesEstError(
                f"There is no operator between {first!r} and {second!r}. Join terms with '+', "
                f"and put a name with spaces in back-quotes: `{first} {second}`."
            )


def _left_side(items: Sequence[Item]) -> tuple[Expression, ...]:
    left = tuple(item for item in items[::2] if isinstance(item, Expression))
    joined = len(items) == 2 * len(left) - 1 and all(item == "+" for item in items[1::2])
    if not joined or any(map(_is_call, left)):
        raise BayesEstError(
            "The left side must be a column, or a function such as log(y) or I(a / b). Put a "
            "name with symbols in back-quotes, as in `km/h` or `pre-test`."
        )
    return left


def _summands(items: Sequence[Item]) -> Iterator[tuple[Item, Sequence[Item]]]:
    """Split at the signs that stand outside all brackets."""
    if not items or items[0] not in ("+", "-"):
        items = ["+", *items]
    depths = _depths(items)
    signs = [i for i, item in enumerate(items) if item in ("+", "-") and not depths[i]]
    for start, end in pairwise([*signs, len(items)]):
        if end > start + 1:
            yield items[start], items[start + 1 : end]
        elif items[start] == "-" or end == len(items):
            raise BayesEstError(f"A term is missing beside {items[start]!r}.")


def _is_offset(item: Item) -> bool:
    return isinstance(item, Expression) and item.function == "offset"


def _is_group_term(part: Sequence[Item]) -> bool:
    bracketed = part[0] == "(" and _depths(part).index(0) == len(part) - 1
    return bracketed and any(item in _BARS for item in part)


def _grouped(items: Sequence[Item], dot: tuple[str, ...]) -> Iterator[Grouped]:
    bar = next(i for i, item in enumerate(items) if item in _BARS)
    effects, by = items[:bar], items[bar + 1 :]
    terms = _terms(_with_dot(effects, dot), intercept=True) if effects else ()
    if not terms or not by or any(isinstance(x, str) and x not in ":/()" for x in by):
        raise BayesEstError(
            "Write a group term as (1 | g), (x | g), (0 + x | g), (x || g), (1 | a/b) or "
            f"(1 | a:b), and crossed groups as (1 | a) + (1 | b). {QUOTING}"
        )
    for grouping in _terms(by, intercept=False):
        yield Grouped(terms, grouping, correlated=items[bar] == "|")


def _terms(items: Sequence[Item], *, intercept: bool) -> tuple[Product, ...]:
    for _, part in _summands(items) if items else ():
        for before, item in pairwise(["", *part]):
            _check_in_term(item, alone=len(part) == 1, exponent=before in ("^", "**"))
    return expand(items, intercept=intercept)


def _check_in_term(item: Item, *, alone: bool, exponent: bool) -> None:
    if item == ".":
        raise unreadable(".")
    if item in _BARS:
        raise BayesEstError("A group term is added on its own, in brackets: y ~ x + (1 | g).")
    if isinstance(item, Expression) and _is_call(item):
        raise BayesEstError(
            f"{item.label} is a whole term. Add it on its own: y ~ x + {item.label}."
        )
    if _is_offset(item):
        raise BayesEstError("An offset is added on its own: y ~ x + offset(log(t)).")
    if isinstance(item, str) and item.isdecimal():
        allowed = int(item) > 0 if exponent else alone and item in ("0", "1")
        if not allowed:
            raise BayesEstError(
                f"The number {item} cannot stand there. 0 or 1 is added on its own, and "
                f"arithmetic goes inside I(), as in I(2 * x). {QUOTING}"
            )


def parse_terms(tokens: list[str], *, intercept: bool) -> tuple[Product, ...]:
    """The terms of one argument of a call."""
    items = list(_items(tokens, ()))
    _check_neighbours(items)
    return _terms(items, intercept=intercept)


def split_arguments(call: Expression) -> Iterator[tuple[str, list[str]]]:
    """Each argument's keyword, which is empty if it has none, and its tokens."""
    return arguments_of(TOKEN.findall(call.key)[2:-1])
