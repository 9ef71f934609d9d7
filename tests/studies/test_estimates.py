"""MAP and exact means, against closed forms and SciPy's optimiser."""

import numpy as np
import pymc as pm
import pytest
from scipy import optimize, special, stats

import bayes_est as be
from bayes_est.estimators.conjugate import exact_means
from bayes_est.estimators.map.mode import posterior_mode
from bayes_est.problems.build import formulate
from tests.checks import assert_means

RNG = np.random.default_rng(5)
X = RNG.normal(3, 1, 15)
LINE = {"x": X, "y": 1 + 2 * X + RNG.normal(size=15)}
MATRIX = np.column_stack([np.ones(15), X])


def normal(mu, sigma):
    return be.Prior("Normal", mu=mu, sigma=sigma)


def test_every_estimator_of_a_normal_mean_has_its_textbook_value():
    y = np.array([1.0, 4.0, 2.5])
    fit = be.fit("y ~ 1", {"y": y}, priors={"Intercept": normal(-1, 2), "sigma": 3}, seed=1)
    table, mean = fit.estimates(), (-1 / 4 + y.sum() / 9) / (1 / 4 + 3 / 9)
    assert list(table) == ["lms", "map", "mle", "llms", "exact"]
    np.testing.assert_allclose(table.loc["Intercept", ["map", "llms", "exact"]], mean, rtol=1e-8)
    assert table.mle["Intercept"] == pytest.approx(2.5)
    assert (table.loc["sigma"] == 3).all()
    assert_means(fit, {"Intercept": mean})


def test_the_reference_prior_gives_least_squares_and_the_mean_of_an_inverse_chi():
    fit = be.fit("y ~ x", LINE, priors="reference", seed=1)
    table = fit.estimates()
    beta, (rss,) = np.linalg.lstsq(MATRIX, LINE["y"])[:2]
    sigma = stats.invgamma(13 / 2, scale=rss / 2).expect(np.sqrt)
    np.testing.assert_allclose(table.exact, [*beta, sigma], rtol=1e-7)
    np.testing.assert_allclose(table["map"], [*beta, np.sqrt(rss / 16)], rtol=1e-6)
    assert table.llms.isna().all()
    assert (table.lms == fit.summary().lms).all()
    assert_means(fit, table.exact)


def test_a_mean_that_does_not_exist_is_nan():
    assert np.isnan(exact_means(formulate("y ~ 1", {"y": [1, 2]}, priors="reference"))).all()


def test_known_errors_and_weights_enter_the_exact_mean():
    se, weights = np.linspace(0.5, 2, 15), np.arange(15) % 3 + 1
    priors = {"Intercept": be.Prior("Flat"), "x": be.Prior("Normal", mu=1, tau=4)}
    data = LINE | {"s": se, "w": weights}
    found = exact_means(formulate("y ~ x", data, priors=priors, se="s", weights="w"))
    weighted = MATRIX.T * weights / se**2
    expected = np.linalg.solve(weighted @ MATRIX + np.diag([0, 4]), weighted @ LINE["y"] + [0, 4])
    np.testing.assert_allclose(found, expected, rtol=1e-10)


def test_centred_default_priors_are_conjugate_once_sigma_is_known():
    fit = be.fit("y ~ x", LINE, priors={"sigma": 4}, seed=1)
    assert_means(fit, fit.estimates().exact.iloc[:2])


@pytest.mark.parametrize(
    ("options", "prior", "posterior", "mode"),
    [
        ({"family": "binomial", "trials": "n"}, be.Prior("Beta", 2, 3), stats.beta(7, 20), 6 / 25),
        ({"family": "bernoulli"}, be.Prior("Uniform", 0, 1), stats.beta(6, 3), 5 / 7),
        (
            {"family": "poisson"},
            be.Prior("Gamma", mu=2, sigma=1),
            stats.gamma(9, scale=1 / 9),
            8 / 9,
        ),
    ],
)
def test_counts_under_their_conjugate_priors(options, prior, posterior, mode):
    data = {"y": [1, 0, 1], "n": [4, 2, 3], "w": [3, 2, 2]}
    priors = {"Intercept": prior}
    fit = be.fit("y ~ 1", data, link="identity", weights="w", priors=priors, seed=1, **options)
    row = fit.estimates().loc["Intercept"]
    assert row.exact == pytest.approx(posterior.mean(), rel=1e-12)
    assert row.llms == pytest.approx(posterior.mean(), rel=1e-9)
    assert row["map"] == pytest.approx(mode, rel=1e-6)
    assert_means(fit, {"Intercept": posterior.mean()})


def test_a_rate_with_exposures_is_conjugate_and_a_log_link_is_not():
    data, priors = {"y": [2, 4, 7], "t": [1, 2, 3]}, {"t": be.Prior("Gamma", 3, 2)}
    problem = formulate("y ~ 0 + t", data, family="poisson", link="identity", priors=priors)
    assert exact_means(problem) == pytest.approx([16 / 8])
    assert np.isnan(exact_means(formulate("y ~ 0 + t", data, family="poisson", priors=priors)))


def test_the_map_of_a_logistic_regression_is_its_penalised_maximum():
    y = RNG.random(15) < 0.5
    priors = {"Intercept": normal(0, 1), "x": normal(0.5, 0.3)}

    def cost(b):
        penalty = b[0] ** 2 / 2 + ((b[1] - 0.5) / 0.3) ** 2 / 2
        return penalty - stats.bernoulli.logpmf(y, special.expit(MATRIX @ b)).sum()

    found = posterior_mode(formulate("y ~ x", {"x": X, "y": y}, family="bernoulli", priors=priors))
    np.testing.assert_allclose(found, optimize.minimize(cost, [0, 0], tol=1e-9).x, atol=1e-6)


@pytest.mark.parametrize("b", [0.02, 0.5])
def test_a_laplace_prior_gives_the_soft_threshold(b):
    y = np.array([1.0, 2.0, 0.5, 1.5])
    priors = {"Intercept": be.Prior("Laplace", mu=0, b=b), "sigma": 1}
    found = posterior_mode(formulate("y ~ 1", {"y": y}, priors=priors))[0]
    assert found == pytest.approx(max(y.mean() - 1 / (4 * b), 0), abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
def test_laplace_priors_on_many_slopes_give_the_lasso(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(40, 5)) + rng.normal(size=(40, 1))
    y = x @ [1, 0, 0.2, 0, -0.5] + rng.normal(size=40)
    data = dict(zip("abcde", x.T, strict=True)) | {"y": y}
    priors = {"*": be.Prior("Laplace", mu=0, b=0.1), "sigma": 1}
    found = posterior_mode(formulate("y ~ 0 + a + b + c + d + e", data, priors=priors))
    lasso = np.zeros(5)
    for j in np.tile(np.arange(5), 500):
        pull = x[:, j] @ (y - x @ lasso + x[:, j] * lasso[j])
        lasso[j] = np.sign(pull) * max(abs(pull) - 10, 0) / (x[:, j] @ x[:, j])
    np.testing.assert_allclose(found[:5], lasso, atol=1e-5)


@pytest.mark.parametrize("rows", [15, 401])
def test_a_laplace_likelihood_under_flat_priors_gives_least_deviations(rows):
    x, noise = np.random.default_rng(rows).laplace(size=(2, rows))
    priors = {"Intercept": be.Prior("Flat"), "x": be.Prior("Flat"), "b": be.Prior("HalfFlat")}
    problem = formulate("y ~ x", {"x": x, "y": x + noise}, family="laplace", priors=priors)
    np.testing.assert_allclose(posterior_mode(problem), problem.mle(0.95).table.mle, atol=1e-4)


def test_the_map_is_the_higher_of_two_modes():
    y = np.array([99.0, 100.0, 101.0])
    priors = {"Intercept": be.Prior("StudentT", nu=5, mu=0, sigma=1), "sigma": be.Prior("HalfFlat")}
    grid = np.linspace(-5, 105, 110_001)
    profile = stats.t.logpdf(grid, 5) - 1.5 * np.log(y.var() + (grid - y.mean()) ** 2)
    found = posterior_mode(formulate("y ~ 1", {"y": y}, priors=priors))[0]
    assert found == pytest.approx(grid[profile.argmax()], abs=1e-3)


def test_a_mode_on_a_bound_is_that_bound_and_an_unbounded_density_has_none():
    def mode(prior):
        options = {"family": "bernoulli", "link": "identity", "priors": {"Intercept": prior}}
        return posterior_mode(formulate("y ~ 1", {"y": [0, 0, 0]}, **options))[0]

    assert mode(be.Prior("Beta", 1, 1)) == 0
    assert np.isnan(mode(be.Prior("Beta", 0.5, 0.5)))


def test_flat_priors_on_the_reported_scale_make_the_map_the_mle():
    data = dict(zip("abc", (RNG.normal(size=(20, 3)) @ RNG.normal(size=(3, 3))).T, strict=True))
    priors = {f"{name}.Intercept": be.Prior("Flat") for name in "abc"}
    priors |= {"sigma": be.Prior("HalfFlat"), "cor": be.Prior("LKJ", eta=1)}
    problem = formulate("a + b + c ~ 1", data, family="mvnormal", priors=priors)
    np.testing.assert_allclose(posterior_mode(problem), problem.mle(0.95).table.mle, atol=1e-6)


def test_a_multilevel_map_integrates_the_effects_out():
    g = np.arange(15) % 5
    y = 2 * RNG.normal(size=5)[g] + RNG.normal(size=15)
    half = be.Prior("HalfNormal", sigma=2)
    priors = {"Intercept": normal(0, 1), "sigma": half, "sd(Intercept|g)": half}

    def cost(p):
        covariance = p[1] ** 2 * np.eye(15) + p[2] ** 2 * (g[:, None] == g)
        prior = p[0] ** 2 / 2 + (p[1] ** 2 + p[2] ** 2) / 8
        return prior - stats.multivariate_normal.logpdf(y - p[0], cov=covariance)

    found = posterior_mode(formulate("y ~ 1 + (1 | g)", {"y": y, "g": g}, priors=priors))
    np.testing.assert_allclose(found, optimize.minimize(cost, [0, 1, 1]).x, atol=1e-4)


def test_a_pymc_model_has_a_map_and_a_linear_estimate():
    with pm.Model() as model:
        pm.Binomial("y", 12, pm.Uniform("p"), observed=3)
    row = be.fit(model, seed=1).estimates().loc["p"]
    assert row["map"] == pytest.approx(0.25, rel=1e-6)
    assert row.llms == pytest.approx(4 / 14, abs=0.005)
    assert np.isnan(row.exact)
