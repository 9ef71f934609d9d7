"""Posteriors that are known without sampling: in closed form, or by quadrature.

Each case is the arguments of `be.fit`, the true posterior mean of some of its quantities, and a
function that gives their marginal distributions, each with SciPy's ``cdf``, ``ppf`` and ``std``.
"""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import interpolate, optimize, special, stats

import bayes_est as be

SCHOOL_EFFECTS = np.array([28, 8, -3, 7, -1, 1, 18, 12.0])
SCHOOL_ERRORS = np.array([15, 10, 16, 11, 9, 11, 10, 18.0])


@dataclass(frozen=True)
class Case:
    model: Any
    data: Any
    truth: dict
    options: dict = field(default_factory=dict)
    marginals: Callable[[], dict] = dict

    def fit(self, **options):
        return be.fit(self.model, self.data, **self.options, **options)


def normal(mu=0.0, sigma=1.0):
    return be.Prior("Normal", mu=mu, sigma=sigma)


def weigh(log_density):
    weights = np.exp(log_density - log_density.max())
    return weights / weights.sum()


class Marginal:
    """A distribution from its distribution function, which is 0 and 1 at the ends of `span`."""

    def __init__(self, cdf, span, sd):
        self.cdf, self.span, self.sd = cdf, span, sd

    def ppf(self, share):
        return optimize.brentq(lambda x: self.cdf(x) - share, *self.span, xtol=1e-12)

    def std(self):
        return self.sd


def gridded(grid, weights, forward=lambda x: x):
    """The distribution of an increasing `forward(x)`, from x's density on a grid."""
    fine = np.linspace(grid[0], grid[-1], 40 * len(grid))
    area = interpolate.CubicSpline(grid, weights).antiderivative()(fine)
    values = forward(grid)
    sd = np.sqrt(np.cov(values, aweights=weights, ddof=0))
    return Marginal(lambda x: np.interp(x, forward(fine), area / area[-1]), values[[0, -1]], sd)


def normal_mixture(weights, means, variances):
    weights, means, variances = (x.ravel() for x in np.broadcast_arrays(weights, means, variances))
    mean = weights @ means
    sd = np.sqrt(weights @ ((means - mean) ** 2 + variances))
    span = mean - 50 * sd, mean + 50 * sd
    return Marginal(lambda x: weights @ special.ndtr((x - means) / np.sqrt(variances)), span, sd)


def regression(rows, slopes):
    """Under the reference prior the coefficients are Student's t and sigma² is inverse gamma."""
    rng = np.random.default_rng(rows)
    x = np.column_stack([np.ones(rows), rng.normal(5, 2, (rows, slopes))])
    y = x.sum(axis=1) + rng.normal(size=rows)
    beta, (rss,), *_ = np.linalg.lstsq(x, y)
    half = (rows - 1 - slopes) / 2
    sigma = np.sqrt(rss / 2) * np.exp(special.gammaln(half - 0.5) - special.gammaln(half))
    columns = {f"x{k}": x[:, k] for k in range(1, slopes + 1)}
    truth = dict(zip(["Intercept", *columns, "sigma"], [*beta, sigma], strict=True))

    def marginals():
        scales = np.sqrt(np.diag(np.linalg.inv(x.T @ x)) * rss / (2 * half))
        found = [stats.t(2 * half, *each) for each in zip(beta, scales, strict=True)]
        found.append(stats.gengamma(half, -2, scale=np.sqrt(rss / 2)))
        return dict(zip(truth, found, strict=True))

    formula = "y ~ " + " + ".join(["1", *columns])
    return Case(formula, {"y": y, **columns}, truth, {"priors": "reference"}, marginals)


def skewed_logistic():
    x = np.linspace(-1.5, 2, 12)
    y = np.array([0, 0, 0, 0, 0, 0, 0, 1, 0, 1, 1, 1])
    a, b = np.meshgrid(np.linspace(-40, 20, 601), np.linspace(-20, 45, 651))
    eta = a[..., None] + b[..., None] * x
    weights = weigh((y * eta - np.logaddexp(0, eta)).sum(axis=-1) - (a**2 + b**2) / 50)
    truth = {"Intercept": np.sum(weights * a), "x": np.sum(weights * b)}
    priors = {"Intercept": normal(0, 5), "x": normal(0, 5)}
    marginals = {"Intercept": gridded(a[0], weights.sum(0)), "x": gridded(b[:, 0], weights.sum(1))}
    options = {"family": "bernoulli", "priors": priors}
    return Case("y ~ x", {"y": y, "x": x}, truth, options, marginals.copy)


def beta_binomial():
    priors = {"Intercept": be.Prior("Beta", alpha=1, beta=2)}
    options = {"family": "binomial", "trials": "n", "link": "identity", "priors": priors}
    data, marginals = {"y": [1, 0], "n": [7, 5]}, {"Intercept": stats.beta(2, 13)}
    return Case("y ~ 1", data, {"Intercept": 2 / 15}, options, marginals.copy)


def poisson_rate():
    """A flat prior on the log rate leaves the rate Gamma(total, rows)."""
    truth = {"Intercept": special.digamma(4) - np.log(5), "mean": 4 / 5}
    marginals = {"Intercept": stats.loggamma(4, -np.log(5)), "mean": stats.gamma(4, scale=1 / 5)}
    options = {"family": "poisson", "priors": "reference"}
    return Case("y ~ 1", {"y": [0, 2, 1, 0, 1]}, truth, options, marginals.copy)


def _schools():
    """The means of mu, tau and each effect, and the marginals, by quadrature over log tau."""
    tau = np.exp(np.linspace(-25, 9, 4001))[:, None]
    variance = SCHOOL_ERRORS**2 + tau**2
    precision = np.sum(1 / variance, axis=1, keepdims=True) + 1 / 25
    mu = np.sum(SCHOOL_EFFECTS / variance, axis=1, keepdims=True) / precision
    fit = stats.norm.logpdf(SCHOOL_EFFECTS, mu, np.sqrt(variance)).sum(axis=1, keepdims=True)
    weights = weigh(fit - mu**2 / 50 - np.log(precision) / 2 - np.log1p(tau**2 / 25) + np.log(tau))
    effects = (SCHOOL_EFFECTS - mu) * tau**2 / variance
    pull = tau**2 / variance
    marginals = {
        "mu": normal_mixture(weights, mu, 1 / precision),
        "tau": gridded(np.log(tau[:, 0]), weights[:, 0], np.exp),
    }
    for name, means, slope in (("effect", effects, pull), ("theta", mu + effects, 1 - pull)):
        variances = pull * SCHOOL_ERRORS**2 + slope**2 / precision
        for j in range(8):
            marginals[f"{name}[{j}]"] = normal_mixture(weights[:, 0], means[:, j], variances[:, j])
    means = np.sum(weights * mu), np.sum(weights * tau), np.sum(weights * effects, axis=0)
    return *means, marginals


def schools_formula():
    mu, tau, effects, marginals = _schools()
    truth = {"Intercept": mu, "sd(Intercept|g)": tau}
    truth |= {f"Intercept|g[{j}]": effect for j, effect in enumerate(effects)}
    priors = {"Intercept": normal(0, 5), "sd(Intercept|g)": be.Prior("HalfCauchy", beta=5)}
    data = {"y": SCHOOL_EFFECTS, "s": SCHOOL_ERRORS, "g": np.arange(8)}
    own = [marginals[name] for name in ("mu", "tau", *(f"effect[{j}]" for j in range(8)))]
    marginals = dict(zip(truth, own, strict=True))
    return Case("y ~ 1 + (1 | g)", data, truth, {"se": "s", "priors": priors}, marginals.copy)


def schools_model():
    import pymc as pm

    with pm.Model() as model:
        mu, tau, z = pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), pm.Normal("z", shape=8)
        theta = pm.Deterministic("theta", mu + tau * z)
        pm.Normal("y", theta, SCHOOL_ERRORS, observed=SCHOOL_EFFECTS)
    mu, tau, effects, marginals = _schools()
    thetas = {f"theta[{j}]": mu + effect for j, effect in enumerate(effects)}
    return Case(model, None, {"mu": mu, "tau": tau, **thetas}, {}, marginals.copy)


def dose_response():
    """A saturating curve, with a long tail. Given the half-dose and sigma it is a regression."""
    import pymc as pm

    dose = np.repeat([0, 1, 3, 10, 30, 100.0], 4)
    y = 2 + 5 * dose / (8 + dose) + np.random.default_rng(0).normal(size=len(dose))
    with pm.Model() as model:
        base, rise = pm.Normal("base", 0, 10), pm.Normal("rise", 0, 10)
        half, sigma = pm.LogNormal("half", 2, 1), pm.HalfNormal("sigma", 3)
        pm.Normal("y", base + rise * dose / (half + dose), sigma, observed=y)
    half, sigma = np.exp(np.meshgrid(np.linspace(-5, 10, 301), np.linspace(-2, 2, 161)))
    x = np.stack(np.broadcast_arrays(1.0, dose / (half[..., None] + dose)), axis=-1)
    variance = sigma[..., None] ** 2
    precision, pull = x.mT @ x / variance[..., None] + np.eye(2) / 100, y @ x / variance
    beta = np.linalg.solve(precision, pull[..., None])[..., 0]
    evidence = (np.vecdot(beta, pull) - y @ y / sigma**2 - np.linalg.slogdet(precision)[1]) / 2
    prior = np.log(sigma) - sigma**2 / 18 - (np.log(half) - 2) ** 2 / 2
    weights = weigh(evidence - len(y) * np.log(sigma) + prior)
    means = [np.sum(weights * each) for each in (beta[..., 0], beta[..., 1], half, sigma)]
    variances = np.diagonal(np.linalg.inv(precision), axis1=2, axis2=3)
    marginals = {
        "base": normal_mixture(weights, beta[..., 0], variances[..., 0]),
        "rise": normal_mixture(weights, beta[..., 1], variances[..., 1]),
        "half": gridded(np.log(half[0]), weights.sum(0), np.exp),
        "sigma": gridded(np.log(sigma[:, 0]), weights.sum(1), np.exp),
    }
    return Case(model, None, dict(zip(marginals, means, strict=True)), {}, marginals.copy)


def poisson_groups(y):
    """Groups of one count. Given mu and tau, each effect is a one-dimensional integral."""
    mu, tau = np.linspace(-3, 5, 161)[:, None], (np.arange(200) + 0.5) / 40
    z = np.linspace(-8, 8, 641)
    effect = tau[:, None] * z
    eta = mu[..., None] + effect
    log_posterior, means = stats.norm.logpdf(mu, 1, 1) + stats.halfnorm.logpdf(tau), {}
    for count, repeats in Counter(y).items():
        joint = np.exp(count * eta - np.exp(eta) - z**2 / 2) + 1e-300
        log_posterior += repeats * np.log(joint.sum(axis=-1))
        means[count] = (joint * effect).sum(axis=-1) / joint.sum(axis=-1)
    weights = weigh(log_posterior)
    truth = {"Intercept": np.sum(weights * mu), "sd(Intercept|g)": np.sum(weights * tau)}
    truth |= {f"Intercept|g[{j}]": np.sum(weights * means[count]) for j, count in enumerate(y)}
    priors = {"Intercept": normal(1, 1), "sd(Intercept|g)": be.Prior("HalfNormal", sigma=1)}
    options = {"family": "poisson", "priors": priors}

    def of_effect(count):
        joint = np.exp(count * eta - np.exp(eta) - z**2 / 2) + 1e-300
        mass = np.einsum("mt,mtz->tz", weights / joint.sum(axis=-1), joint)
        below = mass.cumsum(axis=1) - mass / 2
        sd = np.sqrt(np.cov(effect.ravel(), aweights=mass.ravel(), ddof=0))
        pairs = list(zip(effect, below, strict=True))
        return Marginal(lambda x: sum(np.interp(x, *pair) for pair in pairs), (-40, 40), sd)

    def marginals():
        effects, of_tau = {count: of_effect(count) for count in set(y)}, weights.sum(0)
        # The density of tau is even, so it goes on smoothly to zero.
        at_zero = (9 * of_tau[0] - of_tau[1]) / 8
        spread = gridded(np.r_[0, tau], np.r_[at_zero, of_tau])
        spread.sd = np.sqrt(np.cov(tau, aweights=of_tau, ddof=0))
        found = [gridded(mu[:, 0], weights.sum(1)), spread, *(effects[count] for count in y)]
        return dict(zip(truth, found, strict=True))

    return Case("y ~ 1 + (1 | g)", {"y": y, "g": np.arange(len(y))}, truth, options, marginals)


CASES = {
    "normal sample of 6": lambda: regression(6, 0),
    "regression on 25 rows": lambda: regression(25, 3),
    "regression on 80 columns": lambda: regression(300, 80),
    "skewed logistic": skewed_logistic,
    "beta-binomial": beta_binomial,
    "Poisson rate": poisson_rate,
    "eight schools, formula": schools_formula,
    "12 Poisson groups": lambda: poisson_groups([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11]),
    "96 Poisson groups": lambda: poisson_groups([0, 1, 1, 2, 2, 3, 3, 4, 5, 6, 8, 11] * 8),
    "eight schools, pm.Model": schools_model,
    "dose response, pm.Model": dose_response,
}


def runs(case, seeds):
    """The places of the known quantities, and each seed's run under the default rules."""
    from bayes_est.problems.build import as_problem
    from bayes_est.runner.run import run
    from bayes_est.runtime.threads import one_blas_thread
    from bayes_est.sampling.settings import Settings

    problem = as_problem(case.model, case.data, **case.options)
    places = [problem.names.index(name) for name in case.truth]
    with one_blas_thread():
        for seed in seeds:
            yield places, run(problem, Settings(seed=seed, progress=False))


def is_ok(run):
    return all(finding.severity != "error" for finding in run.findings)


def coverage(case, seeds):
    """Whether estimate ± 1.96 MCSE holds the truth, by seed and quantity; and which fits are ok."""
    covered, ok = [], []
    for places, run in runs(case, seeds):
        miss = run.estimates.lms[places] - list(case.truth.values())
        covered.append(np.abs(miss) <= 1.96 * run.estimates.mcse[places])
        ok.append(is_ok(run))
    return np.array(covered), np.array(ok)


STATISTICS = ("mean", "lower", "upper", "sd", "probability")


def misses(case, seeds, asked=12):
    """Each estimate less its truth, and its MCSE, as (seeds, STATISTICS, quantities); and the oks.

    The unit is the exact sd. The probability is of passing the exact 10% point, and has no unit.
    It is asked of only so many quantities, and is NaN for the rest.
    """
    from bayes_est.estimators.lms.means import FullAverager, probability
    from bayes_est.runner.summary import run_intervals

    marginals = [*map(case.marginals().get, case.truth)]
    lower, upper, bound = np.array([[x.ppf(p) for x in marginals] for p in (0.025, 0.975, 0.1)])
    sd, count = np.array([each.std() for each in marginals]), len(marginals)
    truth = np.array([list(case.truth.values()), lower, upper, sd, np.full(count, 0.9)])
    found, ok = [], []
    for places, run in runs(case, seeds):
        ends, means = run_intervals(run, slice(None), 0.95, 0.01), run.estimates
        margins = run.draws.values[places].reshape(count, -1) - bound[:, None]
        events = probability(margins[-asked:], FullAverager(run.draws, 0.01))
        table = np.full((2, *truth.shape), np.nan)
        table[0, :4] = np.array([means.lms, ends.lower, ends.upper, ends.sd])[:, places]
        table[1, :4] = np.array([means.mcse, ends.mcse_lower, ends.mcse_upper, ends.mcse_sd])[
            :, places
        ]
        table[:, 4, -asked:] = events.lms, events.mcse
        table[0] -= truth
        table[:, :4] /= sd
        found.append(table)
        ok.append(is_ok(run))
    return *np.moveaxis(found, 1, 0), np.array(ok)
