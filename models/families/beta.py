"""Proportions strictly between 0 and 1.

y ~ Beta(mu nu, (1 - mu) nu),  with variance mu (1 - mu) / (1 + nu)
"""

from bayes_est.declarations.family import Family, Parameter, Scale, shape_parameter
from bayes_est.lazy import pm


def rough_nu(scale: Scale) -> float:
    return max(scale.mean * (1 - scale.mean) / scale.noise**2 - 1, 0.1)


FAMILY = Family(
    "beta",
    [Parameter("mu", "logit"), shape_parameter("nu", rough_nu)],
    lambda mu, nu: pm.Beta.dist(mu * nu, (1 - mu) * nu),
    support="unit",
    links=["logit", "probit", "cloglog", "log", "identity"],
    mean=lambda mu, nu: mu,
    description="proportions between 0 and 1",
    smooth=True,
)
