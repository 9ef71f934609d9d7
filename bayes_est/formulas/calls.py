"""The terms of a formula, each matched to its declaration."""

import ast
import inspect
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from bayes_est.declarations.term import Term
from bayes_est.errors import BayesEstError
from bayes_est.formulas.algebra import Product
from bayes_est.formulas.dialects import PI
from bayes_est.formulas.expressions import SETTINGS, Expression, parse_expression
from bayes_est.formulas.parser import Formula, parse_terms, split_arguments
from bayes_est.models import TERMS

WRITTEN_AS_SYNTAX = ("linear", "group")
"""These two are written ``a + b`` and ``(a | g)``, and every other term as a call."""
_CONSTANTS = {"TRUE": "True", "FALSE": "False"}


class Argument(NamedTuple):
    """A number or a factor is one product of one expression, and a group is one product."""

    reading: str
    terms: tuple[Product, ...]


@dataclass(frozen=True)
class Call:
    """One use of a term."""

    term: Term
    label: str
    key: str
    """Under which an encoding keeps what it learnt."""
    arguments: tuple[Argument, ...]
    options: Mapping[str, Any]

    def read_as(self, *readings: str) -> list[Product]:
        return [x for each in self.arguments if each.reading in readings for x in each.terms]


def known_terms(own: Any) -> dict[str, Term]:
    """The terms that a formula can call: the shipped ones, and the user's."""
    own = [own] if isinstance(own, Term) else own or ()
    if not isinstance(own, list | tuple) or not all(isinstance(each, Term) for each in own):
        raise BayesEstError(f"terms must be a list of be.Term; got {own!r}.")
    known = {name: term for name, term in TERMS.items() if name not in WRITTEN_AS_SYNTAX}
    for term in own:
        if term.name in SETTINGS or known.setdefault(term.name, term) is not term:
            raise BayesEstError(f"A formula already has a function {term.name!r}. Rename the term.")
    return known


def calls_of(formula: Formula, known: Mapping[str, Term]) -> Iterator[Call]:
    yield Call(TERMS["linear"], "", "", (Argument("columns", formula.terms),), {})
    for each in formula.groups:
        arguments = Argument("columns", each.terms), Argument("group", (each.by,))
        yield Call(TERMS["group"], "", "", arguments, {"correlated": each.correlated})
    for call in formula.calls:
        yield _bind(call, known[call.function or ""])


def _bind(call: Expression, term: Term) -> Call:
    given = list(split_arguments(call))
    unnamed = [tokens for keyword, tokens in given if not keyword]
    named = {keyword: tokens for keyword, tokens in given if keyword}
    written = dict(zip(term.arguments, unnamed, strict=False))
    written |= {name: named.pop(name) for name in term.arguments if name in named}
    takes = inspect.signature(term.learn or term.parts).parameters
    settings = [
        name for name in list(takes)[len(term.arguments) :] if name not in ("weights", "label")
    ]
    needed = {name for name in settings if takes[name].default is inspect.Parameter.empty}
    try:
        whole = len(written) == len(term.arguments) == len(given) - len(named)
        if not (whole and all(written.values()) and needed <= set(named) <= set(settings)):
            raise ValueError
        texts = {key: " ".join(_CONSTANTS.get(x, x) for x in named[key]) for key in named}
        options = {name: ast.literal_eval(text) for name, text in texts.items()}
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        usage = ", ".join([*term.arguments, *(f"{name}=constant" for name in settings)])
        raise BayesEstError(
            f"Wrong arguments in {call.label}. Write {term.name}({usage})."
        ) from None
    plain = {name: ["pi" if x == PI else x for x in written[name]] for name in written}
    shown = ", ".join("".join(plain[name]).replace("`", "") for name in term.arguments)
    arguments = (_argument(call, written[name], how) for name, how in term.arguments.items())
    return Call(term, f"{term.name}({shown})", call.key, tuple(arguments), options)


def _argument(call: Expression, tokens: list[str], reading: str) -> Argument:
    if reading == "number":
        number = parse_expression(tokens if len(tokens) == 1 else ["I", "(", *tokens, ")"])
        # Under a key of its own, it can be moved apart from the same column in another term.
        return Argument(reading, ((replace(number, key=f"{call.key} {number.key}"),),))
    terms = parse_terms(tokens, intercept=reading == "columns")
    if reading != "columns" and (len(terms) != 1 or (reading == "factor" and len(terms[0]) > 1)):
        raise BayesEstError(f"In {call.label}, {''.join(tokens)} must be a single {reading}.")
    return Argument(reading, terms)
