"""A positive response whose sd is proportional to its mean.

y ~ Gamma(shape alpha, mean mu),  with variance mu² / alpha
"""

from bayes_est.declarations.family import Family, Parameter, Scale, shape_parameter
from bayes_est.lazy import pm


def rough_alpha(scale: Scale) -> float:
    return (scale.mean / scale.noise) ** 2


FAMILY = Family(
    "gamma",
    [Parameter("mu", "log"), shape_parameter("alpha", rough_alpha)],
    lambda mu, alpha: pm.Gamma.dist(alpha, alpha / mu),
    support="positive",
    links=["log", "identity"],
    mean=lambda mu, alpha: mu,
    description="positive, with a constant coefficient of variation",
    log_concave=["log"],
    smooth=True,
)
