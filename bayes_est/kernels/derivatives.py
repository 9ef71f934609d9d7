"""Reverse-mode derivatives of a scalar expression."""

import math
from collections.abc import Callable, Sequence

from bayes_est.kernels import graph
from bayes_est.kernels.graph import Node, Operand, apply, equal, number, where

_STEPS = {"floor", "ceil", "trunc", "rint", *graph.CONDITIONS}
_ERF_SLOPE = 2 / math.sqrt(math.pi)

# From an operation's result and its arguments, to its partial derivative by each argument.
_PARTIALS: dict[str, Callable[..., Sequence[Operand]]] = {
    "add": lambda f, a, b: (1, 1),
    "negative": lambda f, x: (-1,),
    "multiply": lambda f, a, b: (b, a),
    "divide": lambda f, a, b: (1 / b, -f * (1 / b)),
    "abs": lambda f, x: (where(x < 0, -1, x > 0),),
    "sqrt": lambda f, x: (0.5 / f,),
    "power": lambda f, a, b: (
        where(equal(b, 0), 0, b * apply("power", a, b - 1)),
        where(equal(f, 0), 0, f * apply("log", abs(a))),
    ),
    "exp": lambda f, x: (f,),
    "expm1": lambda f, x: (apply("exp", x),),
    "log": lambda f, x: (1 / x,),
    "log1p": lambda f, x: (1 / (1 + x),),
    "logaddexp": lambda f, a, b: (apply("expit", a - b), apply("expit", -(a - b))),
    "log1mexp": lambda f, x: (apply("exp", x) / apply("expm1", x),),
    "expit": lambda f, x: (f * apply("expit", -x),),
    "tanh": lambda f, x: (4 * apply("expit", 2 * x) * apply("expit", -2 * x),),
    "gammaln": lambda f, x: (apply("psi", x),),
    "erf": lambda f, x: (_ERF_SLOPE * apply("exp", -x * x),),
    "erfc": lambda f, x: (-_ERF_SLOPE * apply("exp", -x * x),),
    "erfcx": lambda f, x: (2 * x * f - _ERF_SLOPE,),
    "log_ndtr": lambda f, x: (math.sqrt(2 / math.pi) / apply("erfcx", -math.sqrt(0.5) * x),),
    "sin": lambda f, x: (apply("cos", x),),
    "cos": lambda f, x: (-apply("sin", x),),
    "arctan": lambda f, x: (1 / (1 + x * x),),
    "i0e": lambda f, x: (apply("i1e", x) - where(x < 0, -f, f * (x > 0)),),
}


def _log_ratio(x: Node, mean: Node, excess: Node) -> Node:
    """log(x / mean), given x - mean.

    A density is written about its mean, so that the rounding that changes with x grows only as
    the root of a shape. Laplace's method takes differences in x, and would magnify it.
    """
    return where(abs(excess) < 0.5 * mean, apply("log1p", excess / mean), apply("log", x / mean))


def _gamma_density(a: Node, x: Node) -> Node:
    at_mean = (a - 1) * apply("log", a) - a - apply("gammaln", a)
    return apply("exp", at_mean + ((a - 1) * _log_ratio(x, a, x - a) - (x - a)))


def _beta_density(a: Node, b: Node, x: Node) -> Node:
    p = a / (a + b)
    log_beta = apply("gammaln", a) + apply("gammaln", b) - apply("gammaln", a + b)
    at_mean = (a - 1) * apply("log", p) + (b - 1) * apply("log1p", -p) - log_beta
    change = (a - 1) * _log_ratio(x, p, x - p) + (b - 1) * _log_ratio(1 - x, 1 - p, p - x)
    return apply("exp", at_mean + change)


# Distribution functions of some shapes and then a point, with their derivatives by that point.
_DENSITIES: dict[str, Callable[..., Node]] = {
    "gammainc": _gamma_density,
    "gammaincc": lambda a, x: -_gamma_density(a, x),
    "betainc": _beta_density,
}


def _by_shape(node: Node, shape: Node, adjoint: Node) -> Node:
    """A distribution function's derivative by a shape, which has no closed form.

    Five-point differences of its log, which is smooth far into the tails, give about 9 digits. The
    step is long, since Laplace's method takes differences again and so magnifies any rounding.
    """
    *shapes, x = node.args
    # The share by which a shape moves to shift the distribution by an sd. Two equal shapes, moving
    # together, only change its width.
    share = apply("sqrt", sum(1 / each for each in shapes))
    step = 5e-3 * (shape if shapes.count(shape) > 1 else shape * where(share < 1, share, 1))
    # SciPy returns at once for NaN, so the rows that do not need this cost little.
    x = where(equal(adjoint, 0), math.nan, x)

    def at(steps: int) -> Node:
        moved = shape + steps * step
        return apply(node.op, *(moved if each is shape else each for each in shapes), x)

    near, far = (apply("log", at(steps) / at(-steps)) for steps in (1, 2))
    return where(equal(node, 0), 0, node * (8 * near - far) / (12 * step))


def _partials(node: Node, adjoint: Node) -> Sequence[Operand]:
    if node.op in _DENSITIES:
        shapes = node.args[:-1]
        # Equal shapes move together, and the first takes the whole derivative.
        by_shape = (
            0 if shape in shapes[:at] else _by_shape(node, shape, adjoint)
            for at, shape in enumerate(shapes)
        )
        return [*by_shape, _DENSITIES[node.op](*node.args)]
    if node.op not in _PARTIALS:
        raise graph.UnsupportedGraph(node.op)
    return _PARTIALS[node.op](node, *node.args)


def _chain(adjoint: Node, partial: Node) -> Node:
    """Their product, where zero beats infinity and NaN: a branch not taken counts for nothing."""
    if adjoint.constant or (partial.constant and math.isfinite(partial.value)):
        return adjoint * partial
    if partial is number(graph.condition(partial)):
        return where(partial, adjoint, 0)
    return where(equal(adjoint, 0), 0, adjoint * partial)


def _contributions(node: Node, adjoint: Node) -> list[tuple[Node, Node]]:
    """What each argument of a node receives from it."""
    if node.op == "where":
        test, a, b = node.args
        # Where such a branch is taken, the result is not finite or the adjoint is already zero.
        if any(arg.constant and not math.isfinite(arg.value) for arg in (a, b)):
            return [(a, adjoint), (b, adjoint)]
        return [(a, where(test, adjoint, 0)), (b, where(test, 0, adjoint))]
    partials = _partials(node, adjoint)
    return [(arg, _chain(adjoint, number(p))) for arg, p in zip(node.args, partials, strict=True)]


def gradient(output: Node, inputs: Sequence[Node]) -> list[Node]:
    """The derivative of output by each input. It means nothing where output is not finite."""
    kinds = {each.op for each in inputs}
    adjoints = {output: number(1)}
    for node in reversed(graph.in_order([output])):
        if node in adjoints and node.args and node.sources & kinds and node.op not in _STEPS:
            for arg, share in _contributions(node, adjoints[node]):
                adjoints[arg] = share + adjoints.get(arg, 0)
    return [adjoints.get(each, number(0)) for each in inputs]
