"""Scalar expressions, in which equal subexpressions are one node.

Nothing here changes a finite result by a bit: constants are folded, and signs are moved outwards
so that f(x) and f(-x) can share their work. Every value is a float64 or a condition, and
every operation has the name that NumPy or SciPy gives it.
"""

import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

INPUTS = ("eta", "scalar", "data")
"""The kinds of input: a row's linear predictors, the parameters all rows share, and its data."""
CONDITIONS = {"less", "less_equal", "equal", "logical_and", "logical_or", "logical_not"}
_NEVER_NEGATIVE = {"exp", "expit", "erfc", "erfcx"}

type Operand = Node | float


class UnsupportedGraph(Exception):
    """The graph holds something for which no kernel can be generated."""


@dataclass(frozen=True, eq=False, repr=False)
class Node:
    """An operation on other nodes, or a leaf: a constant, or an input with its position."""

    op: str
    args: tuple["Node", ...]
    value: float
    sources: frozenset[str]
    """The kinds of input that it depends on."""
    positive: bool
    """Whether it is built from exponentials, so that its log can be had without forming it."""

    def __add__(self, other: Operand) -> "Node":
        a, b = _constant_first(self, other)
        return b if a.equals(0) else apply("add", a, b)

    def __mul__(self, other: Operand) -> "Node":
        a, b = _constant_first(self, other)
        if a.op == "negative" or (a.constant and a.value < 0):
            return -(-a * b)
        if b.op == "negative":
            return -(a * -b)
        return b if a.equals(1) else apply("multiply", a, b)

    def __truediv__(self, other: Operand) -> "Node":
        a, b = number(self), number(other)
        if b.constant and abs(np.frexp(b.value)[0]) == 0.5:
            return a * (1 / b.value)
        return -(-a / b) if a.op == "negative" else apply("divide", a, b)

    def __neg__(self) -> "Node":
        return self.args[0] if self.op == "negative" else apply("negative", self)

    def __abs__(self) -> "Node":
        return abs(-self) if self.op == "negative" else apply("abs", self)

    def __sub__(self, other: Operand) -> "Node":
        return self + -number(other)

    def __rsub__(self, other: Operand) -> "Node":
        return -self + other

    def __rtruediv__(self, other: Operand) -> "Node":
        return number(other) / self

    __radd__ = __add__
    __rmul__ = __mul__

    def __lt__(self, other: Operand) -> "Node":
        return apply("less", self, other)

    def __le__(self, other: Operand) -> "Node":
        return apply("less_equal", self, other)

    def __gt__(self, other: Operand) -> "Node":
        return apply("less", other, self)

    def __ge__(self, other: Operand) -> "Node":
        return apply("less_equal", other, self)

    def __and__(self, other: "Node") -> "Node":
        a, b = _constant_first(self, other)
        if a.constant:
            return condition(b) if a.value else a
        return _intern("logical_and", (condition(a), condition(b)))

    def __or__(self, other: "Node") -> "Node":
        a, b = _constant_first(self, other)
        if a.constant:
            return condition(a if a.value else b)
        return _intern("logical_or", (condition(a), condition(b)))

    def __invert__(self) -> "Node":
        if self.op not in CONDITIONS:
            return equal(self, 0)
        return self.args[0] if self.op == "logical_not" else _intern("logical_not", (self,))

    @property
    def constant(self) -> bool:
        return self.op == "constant"

    def equals(self, value: float) -> bool:
        """Whether this is that constant."""
        return self.constant and self.value == value


_NODES: WeakValueDictionary[tuple[object, ...], Node] = WeakValueDictionary()
_LOCK = threading.Lock()


def _is_positive(op: str, args: tuple[Node, ...], value: float) -> bool:
    if op in ("add", "multiply", "divide", "sqrt", "where"):
        return all(arg.positive for arg in args[-2:])
    if op == "negative" and args[0].op == "expm1":
        exponent = args[0].args[0]
        return exponent.op == "negative" and exponent.args[0].positive
    return op in _NEVER_NEGATIVE or (op == "constant" and 0 < value < np.inf)


def _intern(op: str, args: tuple[Node, ...], value: float = 0.0) -> Node:
    own = () if args or op == "constant" else (op,)
    sources = frozenset(own).union(*(arg.sources for arg in args))
    node = Node(op, args, value, sources, _is_positive(op, args, value))
    with _LOCK:
        return _NODES.setdefault((op, repr(value), *map(id, args)), node)


def leaf(kind: str, position: int) -> Node:
    """An input, by one of the kinds in `INPUTS` and its position among those."""
    return _intern(kind, (), position)


def number(x: Operand) -> Node:
    """An operand as a float64 node; a condition counts as 0 or 1."""
    if not isinstance(x, Node):
        return _intern("constant", (), float(x))
    return _intern("where", (x, number(1), number(0))) if x.op in CONDITIONS else x


def condition(x: Node) -> Node:
    """Whether x is not zero."""
    if x.op == "where" and x.args[1].equals(1) and x.args[2].equals(0):
        return x.args[0]
    return x if x.op in CONDITIONS else ~equal(x, 0)


def _constant_first(a: Operand, b: Operand) -> tuple[Node, Node]:
    a, b = number(a), number(b)
    return (b, a) if b.constant else (a, b)


def _logaddexp(a: Any, b: Any) -> Any:
    """As NumPy's own, but built from its vectorised functions, and so several times as fast."""
    # fmin drops the NaN of inf - inf; a NaN argument still comes through the maximum.
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0.0)))


def _log1mexp(x: Any) -> Any:
    return np.where(x > -np.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


_OWN = {"logaddexp": _logaddexp, "log1mexp": _log1mexp, "expit": _expit}


@cache
def numpy_function(name: str) -> Callable[..., Any]:
    """The array function for an operation. SciPy is imported only for those that need it."""
    function: Any = _OWN.get(name) or getattr(np, name, None)
    function = function or getattr(import_module("scipy.special"), name, None)
    if function is None:
        raise UnsupportedGraph(name)
    return function


def apply(op: str, *operands: Operand) -> Node:
    """An operation on numbers."""
    args = tuple(map(number, operands))
    if all(arg.constant for arg in args):
        with np.errstate(all="ignore"):
            return number(numpy_function(op)(*(np.float64(arg.value) for arg in args)))
    return _intern(op, args)


def equal(a: Operand, b: Operand) -> Node:
    return apply("equal", a, b)


def where(test: Node, chosen: Operand, otherwise: Operand) -> Node:
    test, chosen, otherwise = condition(test), number(chosen), number(otherwise)
    if test.constant or chosen is otherwise:
        return otherwise if test.equals(0) else chosen
    if test.op == "logical_not":
        return where(~test, otherwise, chosen)
    return _intern("where", (test, chosen, otherwise))


def rebuild(op: str, *args: Node) -> Node:
    """Any operation, on nodes that are already numbers or conditions as it requires."""
    match op, args:
        case "where", (test, chosen, otherwise):
            return where(test, chosen, otherwise)
        case "logical_and", (a, b):
            return a & b
        case "logical_or", (a, b):
            return a | b
        case "logical_not", (a,):
            return ~a
    return apply(op, *args)


def in_order(outputs: Iterable[Node], known: Iterable[Node] = ()) -> list[Node]:
    """The nodes that outputs need beyond those known, each after its arguments."""
    seen, order = set(known), []
    stack = [(node, False) for node in outputs][::-1]
    while stack:
        node, ready = stack.pop()
        if ready:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack += [(node, True), *((arg, False) for arg in reversed(node.args))]
    return order


def depending_on(order: Iterable[Node], test: Callable[[Node], bool]) -> set[Node]:
    """Of nodes `in_order`, those that pass the test and all that are computed from them."""
    found: set[Node] = set()
    for node in order:
        if test(node) or not found.isdisjoint(node.args):
            found.add(node)
    return found
