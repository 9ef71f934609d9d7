"""Waiting times with a constant hazard, 1 / mu.

y ~ Exponential(mean mu)
"""

import numpy as np

from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm

FAMILY = Family(
    "exponential",
    [Parameter("mu", "log")],
    lambda mu: pm.Exponential.dist(scale=mu),
    support="nonnegative",
    links=["log", "identity"],
    mean=lambda mu: mu,
    description="waiting times with a constant hazard",
    closed_form=lambda y, weights, trials: {"mu": np.average(y, weights=weights)},
    log_concave=["log"],
    smooth=True,
)
