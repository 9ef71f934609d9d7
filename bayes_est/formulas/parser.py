"""From the text of a formula to its terms, offsets and group terms."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import accumulate, pairwise
from textwrap import shorten

from bayes_est.errors import BayesEstError
from bayes_est.formulas.algebra import Item, Product, expand
from bayes_est.formulas.expressions import Expression, parse_expression, unreadable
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


def name_of(product: Product) -> str:
    """The name of a term or of a grouping."""
    return ":".join(factor.label for factor in product)


@lru_cache(maxsize=256)
def parse_formula(text: str) -> Formula:
    """Parse a formula. Nothing in it is run."""
    limits.check_limit(
        len(text), limits.FORMULA_CHARACTERS, "Characters in the formula", "Use fewer terms."
    )
    try:
        return _formula(list(_items(TOKEN.findall(text))))
    except BayesEstError as error:
        raise BayesEstError(f"In the formula {shorten(text, 200)!r}: {error}") from None


def _depths(items: Sequence[Item]) -> list[int]:
    """How many brackets are open after each item."""
    return list(accumulate((item == "(") - (item == ")") for item in items))


def _items(tokens: list[str]) -> Iterator[Item]:
    """Gather each name and each call into an expression."""
    depths = _depths(tokens)
    if depths and (depths[-1] or min(depths) < 0):
        raise BayesEstError(f"The brackets do not match. {QUOTING}")
    limits.check_limit(max(depths, default=0), limits.NESTING, "Nested brackets", "Use fewer.")
    start = 0
    while start < len(tokens):
        token, end = tokens[start], start + 1
        if NAME.fullmatch(token):
            if tokens[end : end + 1] == ["("]:
                end = depths.index(depths[start], end) + 1
            yield parse_expression(tokens[start:end])
        elif token in _OPERATORS or (token.isascii() and token.isdecimal() and len(token) < 10):
            yield token
        elif token == ".":
            raise BayesEstError("'.' does not stand for the other columns. Name each of them.")
        else:
            raise unreadable(token)
        start = end


def _formula(items: list[Item]) -> Formula:
    _check_neighbours(items)
    tilde = items.index("~") if items.count("~") == 1 else 0
    if not 0 < tilde < len(items) - 1:
        raise BayesEstError("Write one '~' with a side on each hand, as in 'y ~ x' or 'y ~ 1'.")
    fixed: list[Item] = []
    offsets: list[Expression] = []
    groups: list[Grouped] = []
    for sign, part in _summands(items[tilde + 1 :]):
        first = part[0]
        if sign == "+" and _is_group_term(part):
            groups.extend(_grouped(part[1:-1]))
        elif sign == "+" and len(part) == 1 and _is_offset(first):
            offsets.append(first)  # type: ignore[arg-type]
        else:
            fixed += [sign, *part]
    terms = _terms(fixed, intercept=True)
    return Formula(_left_side(items[:tilde]), terms, tuple(dict.fromkeys(offsets)), tuple(groups))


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
    if len(items) != 2 * len(left) - 1 or any(item != "+" for item in items[1::2]):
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


def _grouped(items: Sequence[Item]) -> Iterator[Grouped]:
    bar = next(i for i, item in enumerate(items) if item in _BARS)
    effects, by = items[:bar], items[bar + 1 :]
    terms = _terms(effects, intercept=True) if effects else ()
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
    if item in _BARS:
        raise BayesEstError("A group term is added on its own, in brackets: y ~ x + (1 | g).")
    if _is_offset(item):
        raise BayesEstError("An offset is added on its own: y ~ x + offset(log(t)).")
    if isinstance(item, str) and item.isdecimal():
        allowed = int(item) > 0 if exponent else alone and item in ("0", "1")
        if not allowed:
            raise BayesEstError(
                f"The number {item} cannot stand there. 0 or 1 is added on its own, and "
                f"arithmetic goes inside I(), as in I(2 * x). {QUOTING}"
            )
