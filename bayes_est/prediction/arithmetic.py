"""A question written as text, in a formula's arithmetic. It is parsed, and never run as Python."""

import ast
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import reduce
from typing import Any

import numpy as np
from scipy import special

from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.formulas.evaluate import OPERATORS
from bayes_est.formulas.expressions import ELEMENTWISE, IN_PYTHON
from bayes_est.tables import limits
from bayes_est.tables.tokens import NAME, NUMBER, TOKEN

FUNCTIONS: dict[str, Callable[[Any], Any]] = {
    **{name: getattr(np, name) for name in (*ELEMENTWISE, "expm1", "tanh")},
    **dict.fromkeys(("expit", "plogis", "inv_logit"), special.expit),
    **dict.fromkeys(("logit", "qlogis"), special.logit),
    "pnorm": special.ndtr,
    "I": lambda x: x,
}
_SYMBOLS = {*"()+-*/%<>", "**", "<=", ">=", "==", "!="}
_SPACES = re.compile(r"\s+(?=\W)|(?<=\W)\s+")
_GOES_ON = re.compile(r"\w[\w.\[(]")
"""A name cannot end between two such characters."""


class Vocabulary:
    """A fit's names, and those of its vectors, each of which stands for all its elements."""

    def __init__(self, names: Sequence[str]) -> None:
        self.elements: dict[str, list[str]] = {}
        for name in names:
            vector, bracket, rest = name.partition("[")
            if bracket and rest.find("]") == len(rest) - 1:
                self.elements.setdefault(vector, []).append(rest[:-1])
        self.elements |= {name: [] for name in names}
        self._squeezed = {_SPACES.sub("", name): name for name in self.elements}
        self._longest = 2 * max(map(len, names)) + 8

    def spelt(self, text: str) -> str | None:
        """The name that some text spells, whatever its spaces beside symbols."""
        return text if text in self.elements else self._squeezed.get(_SPACES.sub("", text))

    def starting(self, text: str, but: str | None) -> tuple[str | None, int]:
        """The longest name with which the text begins, and how many characters it takes."""
        for end in range(min(len(text), self._longest), 0, -1):
            whole = not _GOES_ON.match(text, end - 1) and not re.fullmatch(NUMBER, text[:end])
            if whole and (name := self.spelt(text[:end])) not in (None, but):
                return name, end
        return None, 0


class Arithmetic:
    """A function of named draws that gives (draws, 1), or (draws, elements) if it names vectors.

    `but` is a name to do without, so as to see whether that name is arithmetic of others too.
    """

    def __init__(self, text: str, vocabulary: Vocabulary, but: str | None = None) -> None:
        self._text, self._vocabulary, self._but = text, vocabulary, but
        self._names: list[str] = []
        words, rest = list[str](), text.strip()
        while rest:
            word, end = self._word(rest)
            words, rest = [*words, word], rest[end:].lstrip()
            limits.check_limit(
                len(words), limits.EXPRESSION_TOKENS, "Parts of a question", "Pass a function."
            )
        try:
            self._tree = ast.parse(" ".join(words), mode="eval").body
            with np.errstate(all="ignore"):
                _value(self._tree, [np.ones(1)] * len(self._names))
        except (SyntaxError, LookupError, TypeError, ArithmeticError, RecursionError, MemoryError):
            raise self._refusal("Write arithmetic or a comparison, such as 'a - b > 0'.") from None
        if not self._names:
            raise self._refusal(f"It names none of {listing(vocabulary.elements)}.")
        vectors = {tuple(own) for name in self._names if (own := vocabulary.elements[name])}
        if len(vectors) > 1:
            raise self._refusal("Its vectors have different elements. Name single elements.")
        self.elements = vectors.pop() if vectors else None

    def _word(self, rest: str) -> tuple[str, int]:
        """What stands in Python's grammar for the first token, and that token's length."""
        token, vocabulary = next(TOKEN.finditer(rest))[0], self._vocabulary
        name, end = vocabulary.starting(rest, self._but)
        if name is not None:
            self._check_unambiguous(name)
        elif len(token) > 1 and token[0] == "`":
            if (name := vocabulary.spelt(token[1:-1])) is None:
                raise unknown_name("parameter", token[1:-1], vocabulary.elements)
            end = len(token)
        if name is not None:
            self._names.append(name)
            return f"_{len(self._names) - 1}", end
        if token in _SYMBOLS or token in IN_PYTHON:
            return IN_PYTHON.get(token, token), len(token)
        if re.fullmatch(NUMBER, token) or token == "pi":
            return repr(np.pi) if token == "pi" else token, len(token)
        if token == "=":
            raise self._refusal("To judge whether a = b, estimate 'a - b' or 'abs(a - b) < 0.1'.")
        if not NAME.fullmatch(token):
            raise self._refusal(f"{token!r} has no meaning here.")
        is_call = rest[len(token) :].lstrip().startswith("(")
        if is_call and token.removeprefix("np.") in FUNCTIONS:
            return token.removeprefix("np."), len(token)
        meant = next(re.finditer(r"[\w.:|]+(\([^()]*\))?(\[[^]]*\])?", rest))[0]
        functions = f" The functions are {', '.join(FUNCTIONS)}." * is_call
        raise BayesEstError(f"{unknown_name('parameter', meant, vocabulary.elements)}{functions}")

    def _check_unambiguous(self, name: str) -> None:
        other = None
        if self._but is None and not NAME.fullmatch(name):
            with suppress(BayesEstError):
                other = Arithmetic(name, self._vocabulary, but=name)
        if other is not None:
            raise self._refusal(
                f"{name} is both a parameter and a function of {listing(other._names)}. Put "
                f"back-quotes round what you mean: `{name}` or `{other._names[0]}`."
            )

    def _refusal(self, why: str) -> BayesEstError:
        return BayesEstError(f"Cannot read the question {self._text!r}. {why}")

    def __call__(self, draws: Mapping[str, Any]) -> Any:
        columns = []
        for name in self._names:
            each = [draws[f"{name}[{x}]"] for x in self._vocabulary.elements[name]] or [draws[name]]
            columns.append(np.stack(each, axis=1).view(type(each[0])))
        with np.errstate(all="ignore"):
            return _value(self._tree, columns)


def _value(node: ast.expr, columns: Sequence[Any]) -> Any:
    def number(operand: ast.expr) -> Any:
        value = _value(operand, columns)
        return 1.0 * value if value.dtype == bool else value

    match node:
        case ast.Name(name) if name[0] == "_":
            return columns[int(name[1:])]
        case ast.Constant(int(value) | float(value)):
            return np.float64(value)
        case ast.Call(ast.Name(name), [argument], []):
            return FUNCTIONS[name](number(argument))
        case ast.BinOp(left, operator, right):
            return OPERATORS[type(operator)](number(left), number(right))
        case ast.UnaryOp(ast.Not(), operand):
            return np.logical_not(_value(operand, columns))
        case ast.UnaryOp(sign, operand):
            return OPERATORS[type(sign)](number(operand))
        case ast.BoolOp(logic, operands):
            return reduce(OPERATORS[type(logic)], (_value(each, columns) for each in operands))
        case ast.Compare(left, relations, others):
            sides = [number(each) for each in (left, *others)]
            pairs = zip(relations, sides, sides[1:], strict=False)
            return reduce(np.logical_and, (OPERATORS[type(op)](a, b) for op, a, b in pairs))
    raise SyntaxError
