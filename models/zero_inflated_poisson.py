"""Counts with extra zeros.

    y ~ Poisson(mu) with probability psi, and y = 0 otherwise

As in PyMC, psi is the share of rows that are not structural zeros. The mean is psi mu.
"""

from bayes_est.declare.family import Family, Parameter
from bayes_est.declare.priors import Prior
from bayes_est.lazy import pm

FAMILY = Family(
    "zero_inflated_poisson",
    [Parameter("mu", "log"), Parameter("psi", "logit", prior=Prior("Beta", alpha=1, beta=1))],
    lambda mu, psi: pm.ZeroInflatedPoisson.dist(psi, mu),
    support="count",
    links=["log", "identity"],
    mean=lambda mu, psi: psi * mu,
    description="counts with extra zeros",
)
