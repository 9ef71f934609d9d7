"""A positive response whose logarithm is normal.

    log y ~ Normal(mu, sigma)

The coefficients act on log y, so exp(mu) is the median. The MLE is least squares on log y.
"""

import numpy as np
from bayes_est.models.families import gaussian

from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm

FAMILY = Family(
    "lognormal",
    [Parameter("mu"), Parameter("sigma", "log", role="scale")],
    lambda mu, sigma: pm.LogNormal.dist(mu, sigma),
    support="positive",
    mean=lambda mu, sigma: np.exp(mu + sigma**2 / 2),
    description="positive and skewed, with normal logarithms",
    transformed=(gaussian.FAMILY, np.log),
    log_concave=["identity"],
    smooth=True,
)
