"""A response with two levels, of which the last is the success.

y ~ Bernoulli(p)
"""

import numpy as np

from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm

FAMILY = Family(
    "bernoulli",
    [Parameter("p", "logit")],
    lambda p: pm.Bernoulli.dist(p),
    support="binary",
    links=["logit", "probit", "cloglog", "log", "identity"],
    mean=lambda p: p,
    description="yes or no; logistic regression",
    closed_form=lambda y, weights, trials: {"p": np.average(y, weights=weights)},
    log_concave=["logit", "probit", "cloglog", "log", "identity"],
    smooth=True,
)
