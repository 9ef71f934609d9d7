"""The shape of a prior, whichever way it was parameterised, and the moments of a density."""

from collections.abc import Callable

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.declarations.priors import Prior

type LogDensity = Callable[[Floats], Floats]

FAR = 1e100
QUANTILES = (0.01, 0.25, 0.5, 0.75, 0.99)


def normal_mean_sd(prior: Prior) -> tuple[float, float] | None:
    """None unless the prior is normal."""
    if prior.name != "Normal":
        return None
    given = prior.arguments
    return given.get("mu", 0.0), given.get("sigma") or given.get("tau", 1.0) ** -0.5


def beta_shapes(prior: Prior) -> tuple[float, float] | None:
    """None unless the prior is a beta distribution on (0, 1)."""
    given, (lower, upper) = prior.arguments, prior.support()
    if prior.name in ("Uniform", "Flat", "HalfFlat") and lower <= 0 and upper >= 1:
        return 1.0, 1.0
    if prior.name != "Beta":
        return None
    if "alpha" in given:
        return given["alpha"], given["beta"]
    mean = given["mu"]
    total = given.get("nu") or mean * (1 - mean) / given["sigma"] ** 2 - 1
    return mean * total, (1 - mean) * total


def gamma_shape_rate(prior: Prior) -> tuple[float, float] | None:
    """None unless the prior is a gamma distribution, or an improper limit of one."""
    given = prior.arguments
    if prior.name == "Gamma" and "alpha" in given:
        return given["alpha"], given["beta"]
    if prior.name == "Gamma":
        return (given["mu"] / given["sigma"]) ** 2, given["mu"] / given["sigma"] ** 2
    if prior.name == "Exponential":
        return 1.0, given.get("lam") or 1 / given.get("scale", 1.0)
    return {"Flat": (1.0, 0.0), "HalfFlat": (1.0, 0.0), "Reciprocal": (0.0, 0.0)}.get(prior.name)


def has_variance(log_density: LogDensity) -> bool:
    """Whether both tails fall faster than ``|x|⁻³``."""
    near, far = log_density(np.outer([FAR**0.5, FAR], [-1.0, 1.0]))
    with np.errstate(invalid="ignore"):
        return not np.any(np.isfinite(far) & ((near - far) / np.log(FAR**0.5) < 3.001))


def prior_moments(prior: Prior, lower: float, upper: float, draws: Floats) -> tuple[float, float]:
    """The mean and variance of a prior that is cut off at two ends. Its `draws` only locate it."""
    if (lower, upper) == prior.support():
        if normal := normal_mean_sd(prior):
            return normal[0], normal[1] ** 2
        if gamma := gamma_shape_rate(prior):
            return gamma[0] / gamma[1], gamma[0] / gamma[1] ** 2
        if (lower, upper) == (0, 1) and (shapes := beta_shapes(prior)):
            mean = shapes[0] / sum(shapes)
            return mean, mean * (1 - mean) / (sum(shapes) + 1)
    return density_moments(prior.log_density, lower, upper, np.quantile(draws, QUANTILES))


def density_moments(
    log_density: LogDensity, lower: float, upper: float, landmarks: Floats
) -> tuple[float, float]:
    """The mean and variance by quadrature, between increasing points that span the bulk.

    In t, with ``x = centre + scale * sinh(t)``, a power tail falls exponentially.
    """
    from scipy.integrate import tanhsinh

    centre, scale = np.median(landmarks), np.ptp(landmarks) / 4
    ends = np.arcsinh(np.clip((np.r_[lower, landmarks, upper] - centre) / scale, -FAR, FAR))

    def integrand(t: Floats, power: Floats) -> Floats:
        logs = log_density(centre + scale * np.sinh(t)) + np.log(scale * np.cosh(t))
        return np.nan_to_num(np.exp(logs), posinf=0.0) * np.sinh(t) ** power

    pieces = tanhsinh(integrand, ends[:-1], ends[1:], args=(np.arange(3.0)[:, None],), minlevel=6)
    mass, first, second = pieces.integral.sum(axis=1)
    return centre + scale * first / mass, scale**2 * (second / mass - (first / mass) ** 2)
