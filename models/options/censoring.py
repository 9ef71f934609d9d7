"""``censor=(low, high)`` and ``event=``: a response that is known only to lie beyond its value.

    P(y = low) = F(low),   P(y = high) = 1 - F(high)

A row whose event is 0 has its own response as its upper limit.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.declarations.family import Family
from bayes_est.declarations.option import Option
from bayes_est.declarations.support import find_support
from bayes_est.errors import BayesEstError
from bayes_est.lazy import pm
from bayes_est.numerics.precision import limit_as_stored


def check(family: Family, y: Floats, event: Floats | None, censor: Any) -> Any:
    if event is None and censor is None:
        return None
    try:
        low, high = (None, None) if censor is None else censor
        limits = -np.inf if low is None else float(low), np.inf if high is None else float(high)
    except (TypeError, ValueError):
        limits = np.nan, np.nan
    if not limits[0] < limits[1]:
        raise BayesEstError(
            "censor must be (low, high) with low below high, and None for an open end; "
            f"got {censor!r}."
        )
    if find_support(family.support).kind != "number":
        raise BayesEstError(f"A response of the {family.name} family cannot be censored.")
    return tuple(limit_as_stored(limit, y) for limit in limits)


def refuses(y: Floats, limits: tuple[float, float]) -> tuple[Mask, str]:
    shown = ", ".join(f"{limit:.15g}" if np.isfinite(limit) else "None" for limit in limits)
    return (y < limits[0]) | (
        y > limits[1]
    ), f"censor=({shown}) allows no response beyond its limits"


def data(y: Floats | None, event: Floats | None, limits: tuple[float, float]) -> Sequence[Any]:
    if y is None:
        return limits
    low, high = (np.full(len(y), limit) for limit in limits)
    high = high if event is None else np.where(event == 0, y, high)
    return np.where(low == high, -np.inf, low), high


OPTION = Option(
    column="event",
    is_valid=lambda event: (event == 0) | (event == 1),
    remedy="Use 1 or True for an observed event, and 0 or False for a censored one.",
    setting="censor",
    check=check,
    refuses=refuses,
    arguments=("low", "high"),
    data=data,
    wrap=lambda distribution, low, high: pm.Censored.dist(distribution, low, high),
    leaves=lambda y, low, high: (y > low) & (y < high),
)
