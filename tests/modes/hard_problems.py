"""Random problems whose posteriors or likelihoods often have several modes, with their answers."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy import special

import bayes_est as be
from tests.modes import brute_force

ERRORS = 5
"""How many Monte Carlo errors an estimate may be from the answer, beyond the grid's own error."""
SHORTFALL = 0.01


@dataclass(frozen=True)
class Hard:
    model: Any
    data: Any
    solve: Any
    """From the fit, for its priors, to the brute-force answer."""
    options: dict = field(default_factory=dict)

    def fit(self, **options):
        return be.fit(self.model, self.data, **self.options | options)


def distances(fit, answer):
    """For each mean, by how many of its Monte Carlo errors it misses."""
    rows = fit.summary()
    return {
        name: max(abs(rows.lms[name] - mean) - answer.errors[name], 0) / rows.mcse[name]
        for name, mean in answer.means.items()
    }


def shortfall(mle, answer):
    """How far the MLE is below the maximum, by its own account or by the brute-force likelihood."""
    if answer.loglik is None or mle.table["mle"].isna().any():
        return answer.maximum - mle.loglik
    true = answer.loglik(mle.table["mle"])
    return max(answer.maximum - true, abs(mle.loglik - true))


def formula(model, data, solver, **options):
    if "x" in data:
        data = data | {"x": data["x"] - np.mean(data["x"])}
    return Hard(model, data, lambda fit: solver(data, brute_force.priors_of(fit)), options)


def between(rng, low, high):
    return np.exp(rng.uniform(np.log(low), np.log(high)))


def some_priors(rng, names):
    """The defaults for half of the problems, and for the others priors that ignore the data."""
    if rng.random() < 0.5:
        return None
    width = between(rng, 2, 20)
    normal, half = be.Prior("Normal", mu=0, sigma=width), be.Prior("HalfNormal", sigma=width)
    return {name: half if name in ("sigma", "sd(Intercept|g)") else normal for name in names}


def two_slopes(rng, groups, size, across, within, wobble, sd):
    """A predictor, groups, and a mean whose slope within the groups is not that across them."""
    g = np.repeat(np.arange(groups), size)
    level, own = rng.normal(size=groups)[g], rng.normal(0, wobble, len(g))
    return {"x": level + own, "g": g}, across * level + within * own + rng.normal(0, sd, groups)[g]


def gaussian_slopes(rng):
    shape = rng.integers(8, 100), rng.integers(2, 8), 1, -between(rng, 1, 6)
    data, mean = two_slopes(rng, *shape, between(rng, 0.08, 0.5), between(rng, 0.03, 0.5))
    data["y"] = mean + rng.normal(0, between(rng, 0.2, 1), len(mean))
    priors = some_priors(rng, ["Intercept", "x", "sigma", "sd(Intercept|g)"])
    return formula("y ~ x + (1 | g)", data, brute_force.gaussian_groups, priors=priors)


def linked(rng, data, eta, family):
    poisson = family == "poisson"
    data["y"] = rng.poisson(np.exp(eta)) if poisson else rng.binomial(1, special.expit(eta))
    priors = some_priors(rng, ["Intercept", "x", "sd(Intercept|g)"])
    solver = partial(brute_force.clustered, family=family)
    return formula("y ~ x + (1 | g)", data, solver, family=family, priors=priors)


def poisson_slopes(rng):
    shape = rng.integers(12, 50), rng.integers(3, 7), rng.uniform(0.4, 1), -between(rng, 0.7, 3)
    data, eta = two_slopes(rng, *shape, between(rng, 0.1, 0.3), between(rng, 0.03, 0.3))
    return linked(rng, data, eta + rng.uniform(0.5, 2), "poisson")


def binary_slopes(rng):
    shape = rng.integers(15, 35), rng.integers(6, 14), rng.uniform(1, 2.5), -between(rng, 2, 7)
    data, eta = two_slopes(rng, *shape, between(rng, 0.15, 0.4), between(rng, 0.05, 0.4))
    return linked(rng, data, eta, "bernoulli")


def small_clusters(rng):
    slope = rng.uniform(0, 1)
    shape = rng.integers(60, 200), rng.integers(2, 4), slope, slope
    data, eta = two_slopes(rng, *shape, 1.0, rng.uniform(0.3, 2))
    return linked(rng, data, eta - rng.uniform(0, 2.5), "bernoulli")


def contaminated(rng):
    rows, noise = rng.integers(30, 80), rng.uniform(0.25, 0.7)
    x, odd = rng.normal(size=rows), np.arange(rows) < rows * rng.uniform(0.04, 0.3)
    y = rng.uniform(1, 2) * x + rng.normal(0, noise, rows)
    x[odd] = rng.normal(rng.uniform(2, 10), 0.5, odd.sum())
    y[odd] = rng.normal(rng.uniform(-4, 2), noise * rng.uniform(1, 2), odd.sum())
    solver = partial(brute_force.robust_regression, noise=noise)
    priors = some_priors(rng, ["Intercept", "x", "sigma"])
    return formula("y ~ x", {"x": x, "y": y}, solver, family="student_t", priors=priors)


def meta_analysis(rng):
    studies = rng.integers(4, 20)
    se = np.exp(rng.uniform(np.log(0.2), 0, studies))
    se[: rng.integers(1, 4)] /= between(rng, 3, 50)
    y = rng.normal(0, np.hypot(se, between(rng, 0.02, 0.6) * (se > 0.2 * rng.integers(2))))
    priors = some_priors(rng, ["Intercept", "sd(Intercept|g)"])
    data = {"y": y, "se": se, "g": np.arange(studies)}
    return formula("y ~ 1 + (1 | g)", data, brute_force.meta_analysis, se="se", priors=priors)


def wrong_mean(rng):
    x = rng.uniform(-1.7, 1.7, rng.integers(25, 150))
    bends = np.abs(x - rng.normal(0, 0.3)), x**2, np.sign(x), np.sin(2 * x), np.maximum(x, 0)
    y = bends[rng.integers(len(bends))] + rng.normal(0, between(rng, 0.03, 0.4), len(x))
    priors = some_priors(rng, ["Intercept", "x", "sigma.Intercept", "sigma.x"])
    return formula(
        ["y ~ x", "sigma ~ x"], {"x": x, "y": y}, brute_force.varying_spread, priors=priors
    )


def sinusoid(t, y, shortest, longest, width):
    import pymc as pm

    with pm.Model() as model:
        angle = 2 * np.pi * t / pm.Uniform("period", shortest, longest)
        level, sine, cosine = (pm.Normal(name, 0, width) for name in ("level", "sine", "cosine"))
        mean = level + sine * pm.math.sin(angle) + cosine * pm.math.cos(angle)
        pm.Normal("y", mean, pm.HalfNormal("sigma", width), observed=y)
    return Hard(model, None, lambda fit: brute_force.periodic(t, y, shortest, longest, width))


def periodic(rng):
    t = np.sort(rng.uniform(0, between(rng, 50, 300), rng.integers(40, 150)))
    longest = np.ptp(t) * rng.uniform(0.2, 0.6)
    angle = 2 * np.pi * t / between(rng, 2.5, longest / 1.2) + rng.uniform(0, 7)
    y = rng.normal() + rng.uniform(1.2, 3) * np.sin(angle) + rng.normal(size=len(t))
    return sinusoid(t, y, 2.0, longest, between(rng, 2, 20))


def peak_finding(rng):
    import pymc as pm

    t, width = np.linspace(0, 100, rng.integers(100, 250)), between(rng, 3, 20)
    y = rng.normal(size=len(t))
    for height in rng.uniform(3, 6) * np.array([1, rng.uniform(0, 1)]):
        y += height * np.exp(-0.5 * ((t - rng.uniform(5, 95)) / between(rng, 0.8, 3)) ** 2)
    with pm.Model() as model:
        distance = (t - pm.Uniform("place", 0, 100)) / pm.Uniform("spread", 0.5, 6)
        mean = pm.Normal("height", 0, width) * pm.math.exp(-0.5 * distance**2)
        pm.Normal("y", mean, pm.HalfNormal("sigma", width), observed=y)
    return Hard(model, None, lambda fit: brute_force.bump(t, y, 0.5, 6, width))


FORMULAS = {
    "slopes within and between, Gaussian": gaussian_slopes,
    "slopes within and between, Poisson": poisson_slopes,
    "slopes within and between, binary": binary_slopes,
    "contaminated regression": contaminated,
    "meta-analysis with uneven errors": meta_analysis,
    "sigma ~ x under a wrong mean": wrong_mean,
    "small binary clusters": small_clusters,
}
OWN_MODELS = {"periodic pm.Model": periodic, "peak-finding pm.Model": peak_finding}
