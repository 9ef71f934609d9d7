"""Counts with extra zeros.

    y ~ Poisson(mu) with probability psi, and y = 0 otherwise

As in PyMC, psi is the share of rows that are not structural zeros. The mean is psi mu.
"""

import math

from bayes_est.arrays import Tensor
from bayes_est.declarations.family import Family, Parameter
from bayes_est.declarations.priors import Prior
from bayes_est.lazy import pm, pt


def log_cdf(y: Tensor, psi: Tensor, mu: Tensor) -> Tensor:
    """From the upper tail, which a sum over the two parts would round to nothing."""
    return pt.switch(y < 0, -math.inf, pt.log1p(-psi * pt.gammainc(pt.maximum(y, 0) + 1, mu)))


def mixture(psi: Tensor, mu: Tensor, size: Tensor = None) -> Tensor:
    return pm.ZeroInflatedPoisson.dist(psi, mu, size=size)


def log_mass(y: Tensor, psi: Tensor, mu: Tensor) -> Tensor:
    return pm.logp(mixture(psi, mu), y)


def distribution(mu: Tensor, psi: Tensor) -> Tensor:
    parts = {"dist": mixture, "logp": log_mass, "logcdf": log_cdf}
    return pm.CustomDist.dist(psi, mu, class_name="ZeroInflatedPoisson", **parts)


FAMILY = Family(
    "zero_inflated_poisson",
    [Parameter("mu", "log"), Parameter("psi", "logit", prior=Prior("Beta", alpha=1, beta=1))],
    distribution,
    support="count",
    links=["log", "identity"],
    mean=lambda mu, psi: psi * mu,
    description="counts with extra zeros",
    smooth=True,
)
