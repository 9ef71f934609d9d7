"""Lifetimes whose hazard rises (alpha > 1) or falls (alpha < 1) as a power of time.

    P(y > t) = exp(-(t / beta)^alpha)

The formula drives the scale beta, the time by which 63% have failed, so the coefficients are those
of an accelerated failure time model. The mean is beta Γ(1 + 1 / alpha).
"""

from scipy import special

from bayes_est.declarations.family import Family, Parameter, Scale, shape_parameter
from bayes_est.lazy import pm


def rough_alpha(scale: Scale) -> float:
    """The coefficient of variation is close to 1 / alpha, unless alpha is small."""
    return max(scale.mean / scale.noise, 0.5)


FAMILY = Family(
    "weibull",
    # A wider prior would allow an alpha so small that draws of y overflow.
    [Parameter("beta", "log"), shape_parameter("alpha", rough_alpha, width=1.5)],
    lambda beta, alpha: pm.Weibull.dist(alpha, beta),
    support="positive",
    mean=lambda beta, alpha: beta * special.gamma(1 + 1 / alpha),
    description="lifetimes; accelerated failure time",
    log_concave=["log"],
    smooth=True,
)
