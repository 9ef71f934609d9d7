"""Linear LMS, against the dense textbook formula with moments from elsewhere."""

import tracemalloc

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import special, stats

import bayes_est as be
from bayes_est.estimators.llms.prior_moments import prior_moments

RNG = np.random.default_rng(11)
X, G = RNG.normal(size=12), np.arange(12) % 4
MATRIX = np.column_stack([np.ones(12), X])
DATA = {"x": X, "g": G, "y": RNG.normal(size=12), "k": RNG.poisson(2, 12)}
SLOPES = {"Intercept": be.Prior("Normal", 0.5, 0.6), "x": be.Prior("Normal", -0.2, 0.4)}
MEAN, COVARIANCE = np.array([0.5, -0.2]), np.diag([0.36, 0.16])


def textbook(y, mean, covariance, mean_y, cov_y, cross):
    gain = np.linalg.solve(cov_y, cross.T).T
    return mean + gain @ (y - mean_y), covariance - gain @ cross.T


def on_a_grid(y, mean_of, noise_of):
    """The textbook estimate of the two coefficients, with Gauss-Hermite moments."""
    nodes, weights = special.roots_hermitenorm(40)
    weights = np.outer(weights, weights).ravel() / weights.sum() ** 2
    z = np.array(np.meshgrid(nodes, nodes)).reshape(2, -1)
    theta = MEAN[:, None] + np.sqrt(COVARIANCE) @ z
    mu = mean_of(MATRIX @ theta)
    joint = np.cov(np.vstack([theta, mu]), aweights=weights, bias=True)
    cov_y = joint[2:, 2:] + noise_of(mu, weights)
    return textbook(y, MEAN, COVARIANCE, mu @ weights, cov_y, joint[:2, 2:])


def assert_close(result, expected, share=1e-8):
    """Within a share of the estimate's own rms error."""
    values, covariance = expected
    sds, count = np.sqrt(np.diag(covariance)), len(values)
    np.testing.assert_allclose((result.estimate.iloc[:count] - values) / sds, 0, atol=share)
    difference = result.covariance.iloc[:count, :count] - covariance
    np.testing.assert_allclose(difference / np.outer(sds, sds), 0, atol=share)


def with_moments(y, *moments):
    names = ("mean_theta", "cov_theta", "mean_y", "cov_y", "cov_theta_y")
    return be.llms(y, **dict(zip(names, moments, strict=True)))


def test_given_moments_in_any_units():
    root = RNG.normal(size=(6, 6)) * 10.0 ** np.array([0, 5, -8, 8, 0, 3])[:, None]
    joint, y = root @ root.T, root[2:] @ RNG.normal(size=6)
    moments = MEAN, joint[:2, :2], np.zeros(4), joint[2:, 2:], joint[:2, 2:]
    assert_close(with_moments(y, *moments), textbook(y, *moments), 1e-6)


def test_a_repeated_or_constant_observation_adds_nothing():
    cov_y = [[5, 5, 0], [5, 5, 0], [0, 0, 0]]
    result = with_moments([3, 3, 7], 0, 4, [0, 0, 7], cov_y, [4, 4, 0])
    assert_close(result, (np.array([2.4]), np.array([[0.8]])))
    assert "2.400" in repr(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([3, 4], 0, 4, [0, 0], [[5, 5], [5, 5]], [4, 4]), "singular"),
        ((3, 0, 4, 0, 5, 9), "cov_theta_y, with"),
        ((3, 0, -4, 0, 5, 0), "cov_theta is no covariance"),
        (([3, 4], 0, 4, 0, np.eye(2), [1, 1]), r"mean_y must have the shape \(2,\)"),
        ((np.nan, 0, 4, 0, 5, 4), "finite"),
        ((3, 0, 4, 0, 5, None), "also give 'cov_theta_y'"),
        (("y ~ 1", 0, 4, 0, 5, 4), "either"),
    ],
)
def test_impossible_moments_are_refused(arguments, message):
    with pytest.raises(be.BayesEstError, match=message):
        with_moments(*arguments)


@pytest.mark.parametrize(
    ("prior", "twin"),
    [
        (be.Prior("StudentT", nu=2.5, mu=1e4, sigma=0.01), stats.t(2.5, 1e4, 0.01)),
        (be.Prior("LogNormal", mu=1, sigma=2), stats.lognorm(2, scale=np.e)),
        (be.Prior("Laplace", mu=-3, b=1e-6), stats.laplace(-3, 1e-6)),
        (be.Prior("Weibull", alpha=0.5, beta=2), stats.weibull_min(0.5, scale=2)),
        (be.Prior("Uniform", -1, 5), stats.uniform(-1, 6)),
        (be.Prior("Normal", 0, 1), stats.truncnorm(0, np.inf)),
    ],
)
def test_a_priors_moments_match_scipy(prior, twin):
    mean, variance = prior_moments(prior, *twin.support(), twin.rvs(4000, random_state=1))
    assert mean == pytest.approx(twin.mean(), abs=1e-5 * twin.std())
    assert variance == pytest.approx(twin.var(), rel=1e-5)


@pytest.mark.parametrize(
    ("family", "priors", "noise"),
    [
        ("gaussian", {"sigma": be.Prior("Exponential", 2)}, 0.5),
        ("laplace", {"b": be.Prior("HalfNormal", 2)}, 8),
        ("student_t", {"sigma": 2, "nu": 3}, 12),
    ],
)
def test_the_identity_link_is_exact(family, priors, noise):
    result = be.llms("y ~ x", DATA, family=family, priors=SLOPES | priors)
    cov_y = MATRIX @ COVARIANCE @ MATRIX.T + noise * np.eye(12)
    moments = MEAN, COVARIANCE, MATRIX @ MEAN, cov_y, COVARIANCE @ MATRIX.T
    assert result.method == "exact"
    assert_close(result, textbook(DATA["y"], *moments))


def test_correlated_group_effects_are_exact():
    priors = {"sd(Intercept|g)": be.Prior("Gamma", 4, 2), "sd(x|g)": 0.5, "sigma": 1}
    priors |= {"cor(Intercept,x|g)": be.Prior("Uniform", 0, 1)}
    result = be.llms("y ~ x + (x | g)", DATA, priors=SLOPES | priors)
    between = MATRIX @ [[5, 0.5], [0.5, 0.25]] @ MATRIX.T * (G[:, None] == G)
    cov_y = MATRIX @ COVARIANCE @ MATRIX.T + between + np.eye(12)
    moments = MEAN, COVARIANCE, MATRIX @ MEAN, cov_y, COVARIANCE @ MATRIX.T
    assert_close(result, textbook(DATA["y"], *moments))
    assert result.estimate["sd(Intercept|g)"] == pytest.approx(2)


def test_several_responses_borrow_through_their_correlation():
    priors = {"y.Intercept": SLOPES["Intercept"], "x.Intercept": SLOPES["x"]}
    result = be.llms("y + x ~ 1", DATA, family="mvnormal", priors=priors | {"sigma": 2, "cor": 0.8})
    cov_y = COVARIANCE + 4 * np.array([[1, 0.8], [0.8, 1]]) / 12
    means = np.array([DATA["y"].mean(), X.mean()])
    assert_close(result, textbook(means, MEAN, COVARIANCE, MEAN, cov_y, COVARIANCE))


def test_the_log_link_is_exact_under_normal_priors():
    result = be.llms("k ~ x", DATA, family="poisson", priors=SLOPES)
    assert result.method == "exact"
    assert_close(result, on_a_grid(DATA["k"], np.exp, lambda mu, w: np.diag(mu @ w)), 1e-6)


def test_the_mean_of_a_plain_sample_is_the_credibility_estimate():
    result = be.llms("k ~ 1", DATA, family="poisson", priors={"Intercept": SLOPES["Intercept"]})
    mean, variance = stats.lognorm(0.6, scale=np.exp(0.5)).stats()
    share = variance / (variance + mean / 12)
    assert result.estimate["mean"] == pytest.approx(mean + share * (DATA["k"].mean() - mean))
    assert result.covariance["mean"]["mean"] == pytest.approx((1 - share) * variance)


# 65,536 draws leave an error of about 1 / 256 in each correlation; 0.03 is several of those.
def test_a_logistic_regression_is_simulated():
    y = DATA["k"] > 1
    result = be.llms("y ~ x", {"y": y, "x": X}, family="bernoulli", priors=SLOPES)
    assert_close(result, on_a_grid(y, special.expit, lambda p, w: np.diag(p * (1 - p) @ w)), 0.03)


def test_noise_without_a_formula_is_simulated():
    result = be.llms("k ~ x", DATA, family="negative_binomial", priors=SLOPES | {"alpha": 3})
    expected = on_a_grid(DATA["k"], np.exp, lambda mu, w: np.diag((mu + mu**2 / 3) @ w))
    assert_close(result, expected, 0.05)


def test_two_categories_are_a_logistic_regression():
    y = DATA["k"] > 1
    priors = {f"b.{name}": prior for name, prior in SLOPES.items()}
    data = {"y": np.where(y, "b", "a"), "x": X}
    result = be.llms("y ~ x", data, family="categorical", priors=priors)
    assert_close(result, on_a_grid(y, special.expit, lambda p, w: np.diag(p * (1 - p) @ w)), 0.03)


@pytest.mark.slow
def test_a_pymc_model_is_simulated():
    with pm.Model() as model:
        beta = pm.Normal("beta", MEAN, np.sqrt(np.diag(COVARIANCE)))
        pm.Poisson("k", pm.math.exp(MATRIX @ beta), observed=DATA["k"])
    assert_close(be.llms(model), on_a_grid(DATA["k"], np.exp, lambda mu, w: np.diag(mu @ w)), 0.15)


@pytest.mark.slow
def test_more_rows_than_draws_are_not_overfitted():
    """Rows that are jittered copies of two, whose weighted estimate needs no approximation."""
    rng, rows = np.random.default_rng(2), 6000
    x = np.arange(rows) % 2 * 2.0 - 1
    table = pd.DataFrame({"x": x, "y": rng.random(rows) < special.expit(0.8 + 0.1 * x)})
    options = {"family": "bernoulli", "priors": SLOPES}
    few = be.llms("y ~ x", table.value_counts().reset_index(), weights="count", **options)
    many = be.llms("y ~ x", table.assign(x=x + 1e-9 * rng.normal(size=rows)), **options)
    assert_close(many, (few.estimate.to_numpy(), few.covariance.to_numpy()), 0.15)


def test_many_rows_and_groups_need_no_dense_matrix():
    rng, priors = np.random.default_rng(3), SLOPES | {"sigma": 1, "sd(Intercept|g)": 1}
    x, g = rng.normal(size=40_000), np.arange(40_000) % 4000
    data = {"x": x, "g": g, "y": 1 + 0.3 * x + rng.normal(size=4000)[g] + rng.normal(size=40_000)}
    tracemalloc.start()
    result = be.llms("y ~ x + (1 | g)", data, priors=priors)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100e6
    assert (
        np.abs(result.estimate[:2] - [1, 0.3]) < 4 * np.diag(result.covariance)[:2] ** 0.5
    ).all()


@pytest.mark.parametrize(
    ("formula", "options", "priors", "message"),
    [
        ("y ~ x", {}, {}, "do not depend on the data.*'sigma'"),
        ("y ~ x", {}, {"sigma": be.Prior("HalfFlat")}, "proper"),
        ("y ~ x", {}, {"sigma": 1, "x": be.Prior("Cauchy", 0, 1)}, "Cauchy.*has none"),
        ("y ~ x", {}, {"sigma": be.Prior("HalfStudentT", nu=2, sigma=1)}, "has none"),
        ("y ~ x", {"family": "student_t"}, {"sigma": 1, "nu": 2}, "can have none"),
        ("y ~ x", {"family": "student_t"}, {"sigma": 1, "nu": be.Prior("Gamma", 2, 0.1)}, "none"),
        ("I(k + 1) ~ x", {"family": "lognormal"}, {"sigma": be.Prior("Exponential", 1)}, "exist"),
        ("k ~ x", {"family": "poisson", "link": "identity"}, {}, "outside its range"),
        ("y ~ x", {"censor": (None, 9)}, {"sigma": 1}, "censored"),
    ],
)
def test_moments_that_do_not_exist_are_named(formula, options, priors, message):
    with pytest.raises(be.BayesEstError, match=message):
        be.llms(formula, DATA, priors=SLOPES | priors, **options)
