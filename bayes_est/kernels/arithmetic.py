"""The operations of a graph as NumPy and SciPy carry them out, under their names there."""

from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np


class UnsupportedGraph(Exception):
    """The graph holds something for which no kernel can be generated."""


def _logaddexp(a: Any, b: Any) -> Any:
    """As NumPy's own, but built from its vectorised functions, and so several times as fast."""
    # fmin drops the NaN of inf - inf; a NaN argument still comes through the maximum.
    return np.maximum(a, b) + np.log1p(np.exp(np.fmin(-np.abs(a - b), 0.0)))


def _log1mexp(x: Any) -> Any:
    return np.where(x > -np.log(2), np.log(-np.expm1(x)), np.log1p(-np.exp(x)))


def _expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


_OWN: dict[str, Callable[..., Any]] = {
    "logaddexp": _logaddexp,
    "log1mexp": _log1mexp,
    "expit": _expit,
}


@cache
def numpy_function(name: str) -> Callable[..., Any]:
    """The array function for an operation. SciPy is imported only for those that need it."""
    function = _OWN.get(name) or getattr(np, name, None)
    function = function or getattr(import_module("scipy.special"), name, None)
    if function is None:
        raise UnsupportedGraph(name)
    return function
