"""What the user asked for: the formulas and the columns that play a special role."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

from bayes_est.declarations.support import ResponseKind
from bayes_est.declarations.term import READINGS, Term
from bayes_est.errors import BayesEstError, listing
from bayes_est.formulas.algebra import Product
from bayes_est.formulas.calls import Call, calls_of, known_terms
from bayes_est.formulas.evaluate import stated_levels
from bayes_est.formulas.expressions import Expression, column_of, function_name
from bayes_est.formulas.parser import Formula, parse_formula
from bayes_est.tables import limits
from bayes_est.tables.columns import Request, valid_text
from bayes_est.tables.tokens import TOKEN

_EITHER, _NUMBER, _CATEGORY = Request("either"), Request("number"), Request("category")


@dataclass(frozen=True)
class Specification:
    """The formulas, the kind of response, and the column of each role such as ``weights``."""

    formulas: tuple[str, ...]
    response: ResponseKind
    roles: Mapping[str, str]
    terms: Sequence[Term] = ()
    """The user's own."""
    dot: tuple[str, ...] = ()
    """The columns that ``.`` stands for, once the table is known."""
    has_pi: bool = False
    """Whether ``pi`` is the number, as it is if the table has no such column."""

    def __post_init__(self) -> None:
        if not self.formulas or not all(isinstance(text, str) for text in self.formulas):
            raise BayesEstError(
                f"The model must be a formula such as 'y ~ x', or a list of them, not "
                f"{list(self.formulas)!r}."
            )
        for role, column in self.roles.items():
            if not isinstance(column, str):
                raise BayesEstError(
                    f"{role} must be the name of a column, not {type(column).__name__}. "
                    "Add the values to the table."
                )
        with valid_text("The model"):
            for text in (*self.formulas, *self.roles.values()):
                text.encode()
        known_terms(self.terms)
        own = [self.terms] if isinstance(self.terms, Term) else self.terms or ()
        object.__setattr__(self, "terms", tuple(own))
        self._check_responses()
        self._check_parameters()

    @cached_property
    def parsed(self) -> tuple[Formula, ...]:
        terms = tuple(known_terms(self.terms))
        return tuple(parse_formula(text, terms, self.dot, self.has_pi) for text in self.formulas)

    @cached_property
    def _calls(self) -> list[list[Call]]:
        return [list(calls_of(formula, known_terms(self.terms))) for formula in self.parsed]

    def calls_by_formula(self, *, groups: bool = True) -> list[list[Call]]:
        """Each formula's terms; without those that read a group, unless `groups`."""
        return [[x for x in own if groups or not x.read_as("group")] for own in self._calls]

    def calls(self, *, groups: bool = True) -> list[Call]:
        return [call for calls in self.calls_by_formula(groups=groups) for call in calls]

    def read_as(self, *readings: str, groups: bool = True) -> tuple[Expression, ...]:
        """The expressions in the arguments that the terms read in these ways."""
        products = (x for call in self.calls(groups=groups) for x in call.read_as(*readings))
        return tuple(dict.fromkeys(each for product in products for each in product))

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @property
    def responses(self) -> tuple[Expression, ...]:
        return self.parsed[0].left

    @property
    def has_levels(self) -> bool:
        """Whether the response is coded by its levels."""
        return self.response not in ("number", "numbers")

    @property
    def groupings(self) -> tuple[Product, ...]:
        """The arguments whose levels a term is given."""
        return tuple(dict.fromkeys(x for c in self.calls() for x in c.read_as("group", "factor")))

    @property
    def offsets(self) -> tuple[Expression, ...]:
        return tuple(offset for formula in self.parsed for offset in formula.offsets)

    def factors(self) -> tuple[Expression, ...]:
        """The expressions that are multiplied into columns."""
        return self.read_as("columns")

    @property
    def expressions(self) -> tuple[Expression, ...]:
        """Every expression, on either side."""
        return (*self.responses, *self.read_as(*READINGS), *self.offsets)

    def predictor_columns(self, *, groups: bool) -> tuple[str, ...]:
        """The columns that the right-hand sides use."""
        expressions = [*self.read_as(*READINGS, groups=groups), *self.offsets]
        return tuple(dict.fromkeys(name for each in expressions for name in each.columns))

    def columns_apart(self) -> set[str]:
        """Those that ``.`` leaves out: of responses, offsets, options, groups and whole terms."""
        whole = (x for call in self.calls() if call.label for x in call.read_as(*READINGS))
        products = [self.responses, self.offsets, *self.groupings, *whole]
        return {
            *self.roles.values(),
            *(x for own in products for each in own for x in each.columns),
        }

    def requests(self) -> dict[str, Request]:
        """How to read each used column. One that is used in several ways is read by its content."""
        if not self.dot and "." in TOKEN.findall(" ".join(self.formulas)):
            raise BayesEstError(
                "'.' needs the names of a table's columns. Pass a table or a file, or name each."
            )
        requests: dict[str, Request] = {}
        for name, request in self._uses():
            earlier = requests.setdefault(name, request)
            if earlier.kind != request.kind:
                requests[name] = _NUMBER if _NUMBER in (earlier, request) else _EITHER
        return requests

    def _uses(self) -> Iterator[tuple[str, Request]]:
        response = {"category": _CATEGORY, "binary": _EITHER, "ordered": _EITHER}
        for expression in self.responses:
            yield from _uses(expression, response.get(self.response, _NUMBER))
        for expression in (*self.factors(), *self.offsets):
            yield from _uses(expression, _EITHER)
        for reading, request in (("number", _NUMBER), ("factor", _EITHER), ("group", _CATEGORY)):
            for expression in self.read_as(reading):
                yield from _uses(expression, request)
        for column in self.roles.values():
            yield column, _NUMBER

    def _check_responses(self) -> None:
        names = [response.label for response in self.responses]
        limits.check_limit(len(names), limits.RESPONSES, "Responses", "Model fewer at a time.")
        if self.response == "numbers" and len(set(names)) < max(2, len(names)):
            raise BayesEstError(
                "This family needs two or more different responses, as in 'r + g + b ~ 1', not "
                f"{listing(names)}."
            )
        if self.response != "numbers" and len(names) > 1:
            raise BayesEstError(
                f'The formula has several responses, {listing(names)}. Use family="mvnormal" to '
                f"model them together, or I({' + '.join(names)}) for their sum."
            )
        for response in self.responses:
            moved = (x[0].tree for call in self._calls[0] for x in call.read_as("number"))
            if (response,) in self.parsed[0].terms or response.key in map(ast.unparse, moved):
                raise BayesEstError(
                    f"{response.label!r} is both the response and a predictor. Remove the term."
                )

    def _check_parameters(self) -> None:
        seen = set()
        for text, formula in zip(self.formulas[1:], self.parsed[1:], strict=True):
            if len(formula.left) > 1 or formula.left[0].function or formula.left in seen:
                raise BayesEstError(
                    "Each formula after the first has a different parameter of the family on its "
                    f"left, as in 'sigma ~ x', but one is {text!r}."
                )
            seen.add(formula.left)


def _uses(expression: Expression, bare: Request) -> Iterator[tuple[str, Request]]:
    """Each column of an expression, with `bare` as the reading of a column that stands alone."""
    tree, levels = expression.tree, tuple[str, ...]()
    while isinstance(tree, ast.Call) and function_name(tree) == "C":
        levels, tree = stated_levels(tree) or levels, tree.args[0]
    if isinstance(tree, ast.Name):
        yield column_of(tree), bare if tree is expression.tree else Request("category", levels)
    else:
        yield from ((name, _EITHER) for name in expression.columns)
