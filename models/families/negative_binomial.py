"""Counts that vary more than Poisson ones.

y ~ NegativeBinomial(mu, alpha),  with variance mu + mu² / alpha
"""

import math

from bayes_est.arrays import Tensor
from bayes_est.declarations.family import Family, Parameter, Scale
from bayes_est.declarations.priors import Prior
from bayes_est.lazy import pm, pt


def poisson_limit(scale: Scale) -> float:
    """The alpha beyond which these counts cannot be told from Poisson ones: √Σ y (y - 1)."""
    return math.sqrt(max(scale.count * (scale.mean**2 + scale.sd**2 - scale.mean), 9.0))


def alpha_prior(scale: Scale) -> Prior:
    """The likelihood is flat beyond the limit, so there the prior alone gives alpha a mean."""
    return Prior("Gamma", alpha=0.5, beta=1 / poisson_limit(scale))


def rough_alpha(scale: Scale) -> float:
    excess = max(scale.noise**2 - scale.mean, 0.1 * scale.mean)
    return scale.mean**2 / excess if scale.mean else 1.0


def log_density(y: Tensor, mu: Tensor, alpha: Tensor) -> Tensor:
    """Poisson-like data drive alpha up until the log gammas cancel; Stirling's series does not."""
    direct = pt.gammaln(y + alpha) - pt.gammaln(alpha) - y * pt.log(alpha)
    series = (y + alpha - 0.5) * pt.log1p(y / alpha) - y - y / (12 * alpha * (y + alpha))
    rising = pt.switch(alpha < 1e4, direct, series)
    return rising + y * pt.log(mu) - (y + alpha) * pt.log1p(mu / alpha) - pt.gammaln(y + 1)


FAMILY = Family(
    "negative_binomial",
    [Parameter("mu", "log"), Parameter("alpha", "log", prior=alpha_prior, start=rough_alpha)],
    lambda mu, alpha: pm.NegativeBinomial.dist(mu=mu, alpha=alpha),
    support="count",
    links=["log", "identity"],
    mean=lambda mu, alpha: mu,
    description="overdispersed counts",
    log_density=log_density,
    log_concave=["log"],
    smooth=True,
)
