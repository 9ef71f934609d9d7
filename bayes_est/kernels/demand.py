"""Costly functions, left out of the rows that would only discard them.

A kernel computes both branches of every choice. A censored model chooses among a density and two
distribution functions, and SciPy takes longer over one of those than the rest of a row takes.
SciPy returns at once for NaN, so that is what a row is given where it has no use for the answer.
"""

import math

from bayes_est.kernels.graph import Node, condition, depending_on, in_order, number, rebuild, where

COSTLY = {"gammainc", "gammaincc", "betainc"}
LARGEST_SHAPES = 5e9
"""Where both its shapes are larger, SciPy's betainc loses its digits and gives no sign of it."""


def only_where_needed(output: Node) -> Node:
    """The same expression, with the costly functions skipped where the data rule them out."""
    order = in_order([output])
    costly = depending_on(order, lambda node: node.op in COSTLY)
    needed = {output: condition(number(1))}
    for node in (each for each in reversed(order) if each in costly):
        uses = [needed[node]] * len(node.args)
        if node.op == "where" and (test := node.args[0]).sources == {"data"} and test not in costly:
            uses[1:] = needed[node] & test, needed[node] & ~test
        for arg, use in zip(node.args, uses, strict=True):
            needed[arg] = use if needed.get(arg, use) is use else needed[arg] | use

    new: dict[Node, Node] = {}
    for node in (each for each in order if each in costly):
        args = [new.get(arg, arg) for arg in node.args]
        if node.op == "betainc":
            lost = (args[0] > LARGEST_SHAPES) & (args[1] > LARGEST_SHAPES)
            args[-1] = where(lost, math.nan, args[-1])
        if node.op in COSTLY:
            args[-1] = where(needed[node], args[-1], math.nan)
        new[node] = rebuild(node.op, *args)
    return new.get(output, output)
