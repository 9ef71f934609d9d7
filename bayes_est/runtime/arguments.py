"""Checks of the numbers that calls take as options."""

import math
from numbers import Integral, Real
from typing import Any

from bayes_est.errors import BayesEstError


def share(name: str, value: Any) -> float:
    """An option that lies strictly between 0 and 1."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < 1:
        raise BayesEstError(f"{name} must be a number between 0 and 1; got {value!r}.")
    return float(value)


def seconds(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not float(value) > 0:
        raise BayesEstError(f"{name} must be a positive number of seconds; got {value!r}.")
    return float(value)


def whole(name: str, value: Any, least: int, most: float = math.inf) -> int:
    """An option that is a whole number."""
    is_whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_whole and least <= int(value) <= most):
        span = f"from {least} up" if math.isinf(most) else f"from {least} to {most:,}"
        raise BayesEstError(f"{name} must be a whole number {span}; got {value!r}.")
    return int(value)
