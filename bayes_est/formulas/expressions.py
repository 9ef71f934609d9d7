"""The expressions in a formula, such as ``log(x)``: checked syntax trees that are never run."""

import ast
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from bayes_est.errors import BayesEstError, unknown_name
from bayes_est.formulas.contrasts import CONTRASTS, Contrasts
from bayes_est.formulas.dialects import PI
from bayes_est.tables import limits
from bayes_est.tables.tokens import NAME, NUMBER, QUOTING

ELEMENTWISE = ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")
SETTINGS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys((*ELEMENTWISE, "I", "offset", "center", "scale"), ()),
    "C": ("levels", "contrasts", "ref"),
    "poly": ("degree", "raw"),
    "bs": ("df", "degree", "knots"),
    "ns": ("df", "knots", "boundary"),
}
"""Each function's constant arguments, which follow the one that holds the data."""

# Python's words have R's precedence, so that x > 0 & z > 0 compares before it combines.
IN_PYTHON = {"^": "**", "&": "and", "|": "or", "!": "not", "TRUE": "True", "FALSE": "False"}
_SYMBOLS = {*"()[],=+-*/%<>", "**", "<=", ">=", "==", "!=", "True", "False"}
_OPERATIONS = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)


class _Pi(float):
    """A number that keeps its name in a label."""

    __str__ = float.__repr__

    def __repr__(self) -> str:
        return "pi"


@dataclass(frozen=True)
class Expression:
    """A column, or a function of columns."""

    key: str
    """The expression in a standard spelling, with names back-quoted."""
    label: str = field(compare=False)
    """The name under which it is reported."""
    tree: ast.expr = field(compare=False)
    columns: tuple[str, ...] = field(compare=False)

    @property
    def function(self) -> str | None:
        """The outermost function."""
        return function_name(self.tree) if isinstance(self.tree, ast.Call) else None

    @property
    def contrasts(self) -> Contrasts | None:
        """Those that it asks for, in place of comparisons with a reference level."""
        node = self.tree
        while isinstance(node, ast.Call) and function_name(node) == "C":
            if name := settings(node).get("contrasts"):
                return CONTRASTS[name]
            node = node.args[0]
        return None


def function_name(call: ast.Call) -> str:
    """The function that a checked call names."""
    return call.func.id if isinstance(call.func, ast.Name) else ""


def settings(call: ast.Call) -> dict[str, Any]:
    """A call's constant arguments by name."""
    names = SETTINGS[function_name(call)]
    given = dict(zip(names, call.args[1:], strict=False))
    for keyword in call.keywords:
        if keyword.arg not in names or keyword.arg in given:
            raise _wrong_arguments(call)
        given[keyword.arg] = keyword.value
    if not 1 <= len(call.args) <= 1 + len(names):
        raise _wrong_arguments(call)
    try:
        return {name: ast.literal_eval(value) for name, value in given.items()}
    except ValueError:
        raise _wrong_arguments(call) from None


def label_of(tree: ast.expr) -> str:
    """An expression as it is reported, without back-quotes."""
    return ast.unparse(tree).replace("`", "")


def column_of(name: ast.Name) -> str:
    """The column that a name in a checked tree stands for."""
    return name.id[1:-1]


def bare_column(name: str) -> Expression:
    return Expression(f"`{name}`", name, ast.Name(f"`{name}`"), (name,))


def parse_expression(tokens: Sequence[str]) -> Expression:
    """Read one name, or one call up to its closing bracket."""
    if len(tokens) == 1:
        return bare_column(tokens[0].strip("`"))
    limits.check_limit(
        len(tokens) - 2 * tokens.count(","),
        limits.EXPRESSION_TOKENS,
        f"Parts of the call to {tokens[0]}",
        "Compute it as a column of the table.",
    )
    tree, columns = _syntax_tree(tokens)
    _check(tree)
    shown = tree
    while isinstance(shown, ast.Call) and function_name(shown) == "C":
        shown = shown.args[0]
    if not columns:
        raise BayesEstError(f"{label_of(tree)} uses no column. Name one inside the brackets.")
    return Expression(ast.unparse(tree), label_of(shown), tree, columns)


def _syntax_tree(tokens: Sequence[str]) -> tuple[ast.expr, tuple[str, ...]]:
    """Parse with stand-ins for the columns, which may be called ``class`` or ``Sepal.Length``."""
    stand_ins: dict[str, str] = {}
    words = [
        _python_word(token, following, stand_ins)
        for token, following in zip(tokens, [*tokens[1:], ""], strict=True)
    ]
    try:
        tree = ast.parse(" ".join(words), mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        raise BayesEstError(f"Cannot read {' '.join(tokens)!r}. {QUOTING}") from None
    columns = {stand_in: f"`{name}`" for name, stand_in in stand_ins.items()}
    tree = _Named(columns).visit(tree)
    return tree, tuple(stand_ins)


@dataclass
class _Named(ast.NodeTransformer):
    """Puts the columns, and pi, in the place of their stand-ins."""

    columns: dict[str, str]

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id == "_pi":
            return ast.Constant(_Pi(math.pi))
        return ast.Name(self.columns.get(node.id, node.id), ast.Load())


def _python_word(token: str, following: str, stand_ins: dict[str, str]) -> str:
    if token in IN_PYTHON or token in _SYMBOLS:
        return IN_PYTHON.get(token, token)
    if re.fullmatch(NUMBER, token):
        return token
    if len(token) > 1 and token[0] in "'\"":
        return repr(token[1:-1])
    if not NAME.fullmatch(token):
        raise unreadable(token)
    if following == "(":
        function = token.removeprefix("np.")
        if function not in SETTINGS:
            raise BayesEstError(f"{unknown_name('function', token, SETTINGS)} {QUOTING}")
        return function
    if following == "=":
        return token
    if token == PI:
        return "_pi"
    return stand_ins.setdefault(token.strip("`"), f"_{len(stand_ins)}")


def unreadable(token: str) -> BayesEstError:
    """The error for a token that has no meaning where it stands."""
    if token == ".":
        return BayesEstError("'.' stands for the other columns only as a term, as in y ~ . - x.")
    if token[0].isdigit() and not re.fullmatch(NUMBER, token):
        return BayesEstError(f"A name that starts with a digit needs back-quotes: `{token}`.")
    return BayesEstError(f"{token!r} has no meaning here. {QUOTING}")


def _check(node: ast.AST) -> None:
    """Allow arithmetic, comparisons and the listed functions, and nothing else."""
    if isinstance(node, ast.Call) and function_name(node) in SETTINGS:
        if settings(node).get("contrasts", "Sum") not in list(CONTRASTS):
            raise _wrong_arguments(node)
        _check(node.args[0])
    elif isinstance(node, _OPERATIONS):
        for child in ast.iter_child_nodes(node):
            if isinstance(child, ast.expr):
                _check(child)
    elif not isinstance(node, ast.Name | ast.Constant):
        raise BayesEstError(
            f"{ast.unparse(node)!r} is not allowed. A formula holds columns, numbers, "
            f"arithmetic, comparisons and the functions {', '.join(SETTINGS)}."
        )


def _wrong_arguments(call: ast.Call) -> BayesEstError:
    function = function_name(call)
    usage = ", ".join(["x", *(f"{name}=constant" for name in SETTINGS[function])])
    if function == "C":
        usage = "g, Sum), C(g, ref='b') or C(g, levels=['b', 'a']"
    return BayesEstError(f"Wrong arguments in {label_of(call)}. Write {function}({usage}).")
