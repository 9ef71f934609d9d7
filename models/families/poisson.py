"""Counts whose variance equals their mean. An exposure t enters as ``offset(log(t))``.

y ~ Poisson(mu)
"""

import numpy as np

from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm

FAMILY = Family(
    "poisson",
    [Parameter("mu", "log")],
    lambda mu: pm.Poisson.dist(mu),
    support="count",
    links=["log", "identity"],
    mean=lambda mu: mu,
    description="counts and rates",
    closed_form=lambda y, weights, trials: {"mu": np.average(y, weights=weights)},
    log_concave=["log", "identity"],
    smooth=True,
)
