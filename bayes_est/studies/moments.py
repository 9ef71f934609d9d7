"""The shape of a prior, whichever way it was parameterised."""

from bayes_est.declare.priors import Prior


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
