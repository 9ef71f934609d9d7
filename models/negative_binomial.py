"""Counts that vary more than Poisson ones.

y ~ NegativeBinomial(mu, alpha),  with variance mu + mu² / alpha
"""

import math

from bayes_est.declare.family import Family, Parameter, Scale
from bayes_est.declare.priors import Prior
from bayes_est.lazy import pm


def poisson_limit(scale: Scale) -> float:
    """The alpha beyond which these counts cannot be told from Poisson ones: the root of Σ y²."""
    return max(10.0, math.sqrt(scale.count) * math.hypot(scale.mean, scale.sd))


def alpha_prior(scale: Scale) -> Prior:
    """The likelihood is flat beyond the limit, so there the prior alone gives alpha a mean."""
    return Prior("Gamma", alpha=0.5, beta=1 / poisson_limit(scale))


def rough_alpha(scale: Scale) -> float:
    excess = max(scale.noise**2 - scale.mean, 0.1 * scale.mean)
    return scale.mean**2 / excess if scale.mean else 1.0


FAMILY = Family(
    "negative_binomial",
    [Parameter("mu", "log"), Parameter("alpha", "log", prior=alpha_prior, start=rough_alpha)],
    lambda mu, alpha: pm.NegativeBinomial.dist(mu=mu, alpha=alpha),
    support="count",
    links=["log", "identity"],
    mean=lambda mu, alpha: mu,
    description="overdispersed counts",
)
