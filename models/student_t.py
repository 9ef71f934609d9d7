"""A response with heavy tails: regression that outliers do not drag.

    y ~ StudentT(nu, mu, sigma)

mu is the centre, which is the mean wherever there is one (nu > 1).
"""

from bayes_est.declare.family import Family, Parameter, Scale
from bayes_est.declare.priors import Prior
from bayes_est.lazy import pm


def nu_prior(scale: Scale) -> Prior:
    """It falls away beyond the root of n, where n rows cannot tell the tails from normal ones."""
    return Prior("Gamma", alpha=2.0, beta=1 / max(10.0, scale.count**0.5))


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
)
