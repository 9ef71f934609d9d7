"""Algebra that keeps a log density accurate where a probability rounds to 0 or 1.

A likelihood is declared as log(p) or log(1 - p) of an inverse link. These constructors take the
log or the complement through the link, so that p itself is never formed.
"""

import math
from functools import lru_cache, reduce

from bayes_est.kernels.graph import Node, apply, number, where

_MOST_MULTIPLICATIONS = 16
# Below this, log(1 - exp(-exp(x))) is x to the last bit, even where exp(x) underflows.
_CLOGLOG_IS_LINEAR = -40.0


def _halved(x: Node, op: str) -> Node | None:
    """The a for which x is op(a) / 2."""
    if x.op == "multiply" and x.args[0].equals(0.5) and x.args[1].op == op:
        return x.args[1].args[0]
    return None


def _complement(p: Node) -> Node | None:
    """1 - p, if it can be had without subtracting."""
    if (a := _halved(p, "erfc")) is not None:
        return 0.5 * apply("erfc", -a)
    match p.op, (-p).op:
        case "expit", _:
            return apply("expit", -p.args[0])
        case "exp", _:
            return -apply("expm1", p.args[0])
        case "erf", _:
            return apply("erfc", p.args[0])
        case "gammainc", _:
            return apply("gammaincc", *p.args)
        case "gammaincc", _:
            return apply("gammainc", *p.args)
        case "betainc", _:
            return apply("betainc", p.args[1], p.args[0], add(number(1), -p.args[2]))
        case _, "erf":
            return apply("erfc", -(-p).args[0])
        case _, "expm1":
            return apply("exp", (-p).args[0])
    return None


def add(a: Node, b: Node) -> Node:
    total = a + b
    if total.op != "add":
        return total
    a, b = total.args
    if a.equals(0.5) and (x := _halved(b, "erf")) is not None:
        return 0.5 * apply("erfc", -x)
    return (_complement(-b) if a.equals(1) else None) or total


def divide(a: Node, b: Node) -> Node:
    if b.op == "add" and b.positive and a in b.args:
        other = b.args[1] if a is b.args[0] else b.args[0]
        return apply("expit", log(a) - log(other))
    return a / b


def less_equal(a: Node, b: Node) -> Node:
    """a <= b, without the checks that a probability from an inverse link always passes."""
    margin = b if a.equals(0) else _complement(a) if b.equals(1) else None
    return number(1) if margin is not None and margin.positive else a <= b


def power(base: Node, exponent: Node) -> Node:
    if exponent.constant and abs(exponent.value) <= _MOST_MULTIPLICATIONS:
        if exponent.value < 0:
            return 1 / power(base, -exponent)
        if exponent.value.is_integer():
            return reduce(Node.__mul__, [base] * int(exponent.value), number(1))
        if exponent.value == 0.5:
            return apply("sqrt", base)
    if base.positive and not exponent.constant:
        return apply("exp", exponent * log(base))
    return apply("power", base, exponent)


def softplus(x: Node) -> Node:
    return apply("logaddexp", 0, x)


def log1mexp(x: Node) -> Node:
    """log(1 - exp(x)), which turns the log of a probability into that of its complement."""
    match x.op:
        case "log1mexp":
            return x.args[0]
        case "log" if (rest := _complement(x.args[0])) is not None:
            return log(rest)
        case "log_ndtr":
            return apply("log_ndtr", -x.args[0])
        case "where":
            return where(x.args[0], log1mexp(x.args[1]), log1mexp(x.args[2]))
        case "negative" if x.args[0].positive:
            inner = log(x.args[0])
            return where(inner < _CLOGLOG_IS_LINEAR, inner, apply("log1mexp", x))
    return apply("log1mexp", x)


def _log_erfc(factor: float, x: Node) -> Node:
    """log(factor erfc(x))."""
    return math.log(2 * factor) + apply("log_ndtr", -math.sqrt(2) * x)


def _positive_or_zero(x: Node) -> bool:
    branches = x.args[1:] if x.op == "where" else (x,)
    return all(branch.positive or branch.equals(0) for branch in branches)


def _log_sum(a: Node, b: Node) -> Node:
    if a.positive and b.positive:
        return apply("logaddexp", log(a), log(b))
    for larger, smaller in ((a, -b), (b, -a)):
        if larger.positive and _positive_or_zero(smaller):
            return log(larger) + log1mexp(log(smaller) - log(larger))
    return apply("log1p", b) if a.equals(1) else apply("log", a + b)


@lru_cache(maxsize=1024)
def log(x: Node) -> Node:
    splits = any(arg.positive and not arg.constant for arg in x.args)
    match x.op, x.args:
        case "exp", (a,):
            return a
        case "expit", (a,):
            return -softplus(-a)
        case "erfc", (a,):
            return _log_erfc(1, a)
        case "negative", (a,) if a.op == "expm1":
            return log1mexp(a.args[0])
        case "add", (a, b):
            return _log_sum(a, b)
        case "multiply", (a, b) if a.constant and a.positive and b.op == "erfc":
            return _log_erfc(a.value, b.args[0])
        case "multiply", (a, b) if splits:
            return log(a) + log(b)
        case "divide", (a, b) if splits:
            return log(a) - log(b)
        case "sqrt", (a,) if splits:
            return 0.5 * log(a)
        case "where", (test, a, b) if _positive_or_zero(x):
            return where(test, log(a), log(b))
    return apply("log", x)
