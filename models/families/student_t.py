"""A response with heavy tails: regression that outliers do not drag.

    y ~ StudentT(nu, mu, sigma)

mu is the centre, which is the mean wherever there is one (nu > 1).
"""

import math

from bayes_est.arrays import Tensor
from bayes_est.declarations.family import Family, Parameter, Scale
from bayes_est.declarations.priors import Prior
from bayes_est.lazy import pm, pt


def nu_prior(scale: Scale) -> Prior:
    """It falls away beyond the root of n, where n rows cannot tell the tails from normal ones."""
    return Prior("Gamma", alpha=2.0, beta=1 / max(10.0, scale.count**0.5))


def log_density(y: Tensor, mu: Tensor, sigma: Tensor, nu: Tensor) -> Tensor:
    """Normal data drive nu up until the log gammas cancel; Stirling's series does not."""
    direct = pt.gammaln((nu + 1) / 2) - pt.gammaln(nu / 2) - 0.5 * pt.log(nu / 2)
    constant = pt.switch(nu < 1e3, direct, (1 / (24 * nu**2) - 0.25) / nu)
    spread = pt.log(sigma) + 0.5 * math.log(2 * math.pi)
    return constant - spread - (nu + 1) / 2 * pt.log1p(((y - mu) / sigma) ** 2 / nu)


FAMILY = Family(
    "student_t",
    [
        Parameter("mu"),
        Parameter("sigma", "log", role="scale"),
        Parameter("nu", "log", prior=nu_prior, start=5.0),
    ],
    lambda mu, sigma, nu: pm.StudentT.dist(nu, mu=mu, sigma=sigma),
    links=["identity", "log"],
    mean=lambda mu, sigma, nu: mu,
    description="heavy tails; robust regression",
    log_density=log_density,
    smooth=True,
)
