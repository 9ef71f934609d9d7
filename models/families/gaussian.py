"""A normal response: a plain sample, or linear regression.

    y ~ Normal(mu, sigma)

Under the identity link the MLE is least squares, with sigma² = RSS / n.
"""

from bayes_est.declarations.family import Family, Parameter
from bayes_est.lazy import pm

FAMILY = Family(
    "gaussian",
    [Parameter("mu"), Parameter("sigma", "log", role="scale")],
    lambda mu, sigma: pm.Normal.dist(mu, sigma),
    links=["identity", "log"],
    mean=lambda mu, sigma: mu,
    description="a plain sample or linear regression",
    least_squares=True,
    log_concave=["identity"],
    smooth=True,
)
