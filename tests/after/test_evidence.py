"""The marginal likelihood against closed forms and quadrature."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import integrate, special, stats

import bayes_est as be
from bayes_est.comparison.bridge import bridge
from bayes_est.problems.formula.normalisation import _log_mass
from tests.after.simulated import simulate

P = be.Prior
DATA = simulate("gaussian", 45, 0, group_sd=0.7)
X, Z = np.column_stack([np.ones(45), DATA.x]), pd.get_dummies(DATA.g).to_numpy(float)
LINE = {"Intercept": P("Normal", 1, 2), "x": P("Normal", 0, 2)}
SDS = {"sigma": P("Exponential", 1), "sd(Intercept|g)": P("HalfNormal", 1)}


def agrees(fit, exact):
    found = fit.log_evidence()
    assert found.ok and found.mcse <= 0.006
    assert found.value == pytest.approx(exact, abs=min(0.02, 4 * found.mcse + 1e-4))


def normal(covariance, y=DATA.y):
    """The density of y, with the coefficients of `LINE` integrated out."""
    return stats.multivariate_normal(X[:, 0], 4 * X @ X.T + covariance).logpdf(y)


def midpoints(low, high, count):
    step = (high - low) / count
    return low + step * (np.arange(count) + 0.5), np.log(step)


def test_a_bridge_has_the_error_that_it_states():
    rng, scores = np.random.default_rng(0), []
    for _ in range(150):
        p, q = rng.normal(2, 0.7, (2, 300)), rng.normal(0, 1, (2, 500))
        found = bridge(*(3 + stats.norm.logpdf(x, 2, 0.7) - stats.norm.logpdf(x) for x in (p, q)))
        scores.append((found.value - 3) / found.mcse)
    assert abs(np.mean(scores)) < 0.25 and 0.8 < np.std(scores) < 1.2


def test_beta_binomial():
    data, priors = {"y": [3, 5], "n": [12, 9]}, {"Intercept": P("Beta", 2, 3)}
    fit = be.fit(
        "y ~ 1", data, family="binomial", link="identity", trials="n", priors=priors, seed=1
    )
    agrees(
        fit,
        np.log(special.comb([12, 9], [3, 5])).sum() + special.betaln(10, 16) - special.betaln(2, 3),
    )


def test_gamma_poisson_with_weights():
    y, w, priors = np.array([0, 1, 4]), np.array([3, 2, 1]), {"Intercept": P("Gamma", 2, 0.5)}
    fit = be.fit(
        "y ~ 1",
        {"y": y, "w": w},
        family="poisson",
        link="identity",
        weights="w",
        priors=priors,
        seed=1,
    )
    agrees(fit, 2 * np.log(0.5) + special.gammaln(8) - 8 * np.log(6.5) - np.log(24))


@pytest.mark.parametrize("family", ["gaussian", "lognormal"])
def test_a_regression_with_a_known_sd(family):
    data = DATA.assign(y=np.exp(DATA.y)) if family == "lognormal" else DATA
    fit = be.fit("y ~ x", data, family=family, priors=LINE | {"sigma": 1.3}, seed=1)
    agrees(fit, normal(1.69 * np.eye(45)) - DATA.y.sum() * (family == "lognormal"))


@pytest.mark.slow
def test_a_prior_that_its_range_cuts_in_a_loaded_fit(tmp_path):
    fit = be.fit("y ~ x", DATA, priors=LINE | {"sigma": P("Normal", -1, 1)}, seed=1)
    fit.save(tmp_path / "fit.nc")
    fit = be.load(tmp_path / "fit.nc")
    sds, step = midpoints(0.4, 3, 60)
    prior = stats.truncnorm(1, np.inf, -1).logpdf(sds)
    agrees(fit, special.logsumexp(prior + [normal(s**2 * np.eye(45)) for s in sds]) + step)


def test_the_mass_of_priors_in_order():
    line, cauchy = (-np.inf, np.inf), P("Cauchy", 1e6, 1e-3)
    assert _log_mass([cauchy] * 5, [line] * 5) == pytest.approx(-np.log(120), abs=1e-4)
    apart = _log_mass([P("Normal", 3, 0.6), P("Normal", -2, 0.8)], [line] * 2)
    assert apart == pytest.approx(stats.norm.logcdf(-5), abs=1e-3)
    cut = _log_mass([P("Gamma", 0.1, 2)], [(0, 1)])
    assert cut == pytest.approx(stats.gamma(0.1, scale=0.5).logcdf(1), abs=1e-4)


def exact_with_groups():
    (sds, first), (taus, second) = midpoints(0.4, 2.4, 30), midpoints(0, 3, 30)
    terms = [
        normal(s**2 * np.eye(45) + t**2 * Z @ Z.T) - s + stats.halfnorm.logpdf(t)
        for s in sds
        for t in taus
    ]
    return special.logsumexp(terms) + first + second


@pytest.mark.slow
def test_gaussian_group_effects():
    agrees(be.fit("y ~ x + (1 | g)", DATA, priors=LINE | SDS, seed=1), exact_with_groups())


@pytest.mark.slow
def test_correlated_group_effects_under_lkj():
    priors = {"sigma": 1, "sd(Intercept|g)": 0.8, "sd(x|g)": 0.5, "cor(g)": P("LKJ", eta=3)}
    rs, step = midpoints(-1, 1, 100)
    within = (X @ [[0.64, 0.4 * r], [0.4 * r, 0.25]] @ X.T for r in rs)
    terms = [normal(np.eye(45) + each * (Z @ Z.T)) for each in within]
    fit = be.fit("y ~ x + (x | g)", DATA, priors=LINE | priors, seed=1)
    agrees(fit, special.logsumexp(terms + stats.beta(3, 3, -1, 2).logpdf(rs)) + step)


@pytest.mark.slow
def test_binary_group_effects():
    data = simulate("bernoulli", 90, 1, group_sd=1.5)
    ones = data.groupby("g").y.sum().to_numpy()[:, None, None, None]
    (a, first), (t, second) = midpoints(-4, 4, 80), midpoints(0, 6, 80)
    z, third = midpoints(-7, 7, 140)
    eta = a[:, None, None] + t[:, None] * z
    rows = ones * eta - 6 * np.logaddexp(0, eta) + stats.norm.logpdf(z) + third
    terms = special.logsumexp(rows, axis=-1).sum(axis=0) + stats.norm.logpdf(a)[:, None] - t
    priors = {"Intercept": P("Normal", 0, 1), "sd(Intercept|g)": P("Exponential", 1)}
    fit = be.fit("y ~ 1 + (1 | g)", data, family="bernoulli", priors=priors, seed=1)
    agrees(fit, special.logsumexp(terms) + first + second)


@pytest.mark.slow
def test_ordered_thresholds():
    data = simulate("ordinal", 40, 0)
    (cuts, step), (slopes, other) = midpoints(-3, 4, 70), midpoints(-2, 3, 40)
    low, high, b = (x[..., None] for x in np.meshgrid(cuts, cuts, slopes, indexing="ij"))
    first, second = (special.expit(cut - b * data.x.to_numpy()) for cut in (low, high))
    p = np.choose(data.y.cat.codes, [first, second - first, 1 - second]).clip(1e-300)
    prior = stats.norm.logpdf(low, 0.5) + stats.norm.logpdf(high, 0, 2) + stats.norm.logpdf(b)
    ordered = stats.norm.logcdf(-0.5 / np.sqrt(5))
    priors = {"cut[1]": P("Normal", 0.5, 1), "cut[2]": P("Normal", 0, 2), "x": P("Normal", 0, 1)}
    exact = special.logsumexp(np.log(p).sum(axis=-1) + prior[..., 0]) + 2 * step + other - ordered
    agrees(be.fit("y ~ x", data, family="ordinal", priors=priors, seed=1), exact)


@pytest.mark.slow
def test_two_modes():
    y = np.array([-6, -6.2, -5.9, 6, 6.5, 5.6])
    priors = {"Intercept": P("Normal", 0, 10), "sigma": 0.3, "nu": 2}
    fit = be.fit("y ~ 1", {"y": y}, family="student_t", priors=priors, seed=1)
    m, step = midpoints(-30, 30, 6000)
    terms = stats.t.logpdf(y[:, None], 2, m, 0.3).sum(axis=0) + stats.norm.logpdf(m, 0, 10)
    assert fit.problem.modes.foldable
    agrees(fit, special.logsumexp(terms) + step)


@pytest.mark.slow
def test_a_hierarchical_prior():
    priors = {"Intercept": LINE["Intercept"], "x": P("Ridge"), "sigma": 1}
    fit = be.fit("y ~ x", DATA, priors=priors, seed=1)
    unit = fit.problem.priors[1].prior.arguments["sigma"]

    def integrand(sd):
        slope = ((unit * sd) ** 2 - 4) * np.outer(DATA.x, DATA.x)
        return np.exp(normal(np.eye(45) + slope) + 80) * 2 * stats.t.pdf(sd, 4)

    agrees(fit, np.log(integrate.quad(integrand, 0, 50)[0]) - 80)


@pytest.mark.slow
def test_a_pymc_model_with_a_simplex_and_an_ordered_vector():
    counts, ordered = np.array([3, 0, 7]), pm.distributions.transforms.ordered
    with pm.Model() as model:
        pm.Multinomial("y", 10, pm.Dirichlet("p", [1.0, 2, 3]), observed=counts)
        pair = pm.Normal("m", 0, 1, shape=2, transform=ordered, initval=[-1, 1])
        pm.Normal("z", pair, 1, observed=[0.4, 1.0])
    first = stats.dirichlet_multinomial.logpmf(counts, [1, 2, 3], 10)
    second = stats.norm.logpdf([0.4, 1.0], 0, np.sqrt(2)).sum() + np.log(2 * stats.norm.cdf(0.3))
    agrees(be.fit(model, seed=1), first + second)


@pytest.mark.parametrize(
    ("priors", "words"),
    [
        (None, "defaults.*'Intercept', 'x', 'sigma'"),
        (LINE, "defaults.*for 'sigma'"),
        ("reference", "proper priors"),
    ],
)
def test_default_and_improper_priors_are_refused(priors, words):
    with pytest.raises(be.BayesEstError, match=words):
        be.fit("y ~ x", DATA, priors=priors, seed=1).log_evidence()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("prior", "words"),
    [
        (lambda: pm.Flat("m"), "'m' is improper"),
        (lambda: pm.Normal("m", transform=pm.distributions.transforms.log, initval=1), "cut by"),
        (lambda: pm.CustomDist("m", logp=lambda x: -(x**2)), "logp of your own"),
        (lambda: pm.Potential("pull", -(pm.Normal("m") ** 2)), "Potential"),
    ],
)
def test_a_pymc_model_whose_prior_may_not_integrate_to_one_is_refused(prior, words):
    from bayes_est.problems.build import as_problem

    with pm.Model() as model:
        pm.Normal("y", prior(), observed=[1.0, 2.0])
    with pytest.raises(be.BayesEstError, match=words):
        as_problem(model, None).log_prior_mass("The marginal likelihood")
