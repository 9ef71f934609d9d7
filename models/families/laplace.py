"""A response with double-exponential errors: median regression.

    y ~ Laplace(mu, b)

The MLE is least absolute deviations, with b their mean. For a plain sample that is the median.
"""

from typing import Any

import numpy as np

from bayes_est.arrays import Floats, Tensor
from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm, pt
from bayes_est.numerics.least_deviations import least_deviations, weighted_median

ROUNDING = 0.1
"""The width of the rounded kink, in units of b."""


def closed_form(y: Floats, weights: Floats, trials: None) -> dict[str, Any]:
    median = weighted_median(y, weights)
    return {"mu": median, "b": np.average(np.abs(y - median), weights=weights)}


def solver(x: Floats, y: Floats, weights: Floats) -> tuple[Floats, dict[str, Any]]:
    coefficients = least_deviations(x, y, weights)
    return coefficients, {"b": np.average(np.abs(y - x @ coefficients), weights=weights)}


def rounded(y: Tensor, mu: Tensor, b: Tensor) -> Tensor:
    return -pt.sqrt(((y - mu) / b) ** 2 + ROUNDING**2) - pt.log(2 * b)


FAMILY = Family(
    "laplace",
    [Parameter("mu"), Parameter("b", "log", role="scale")],
    lambda mu, b: pm.Laplace.dist(mu, b),
    mean=lambda mu, b: mu,
    description="median regression; least absolute deviations",
    closed_form=closed_form,
    solver=solver,
    rounded=rounded,
    log_concave=["identity"],
    smooth=True,
)
