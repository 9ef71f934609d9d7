"""Fits that must not be called ok."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.diagnostics.convergence import judge
from bayes_est.estimators.lms.estimates import estimate_means
from bayes_est.sampling.draws import Draws
from tests.checks import assert_means, codes
from tests.exact import weigh


def failing(*arguments, **options):
    with pytest.warns(be.ConvergenceWarning, match="cannot be trusted"):
        fit = be.fit(*arguments, seed=1, **options)
    assert not fit.diagnostics.ok and all(f.remedy for f in fit.diagnostics.findings)
    return fit


def test_separated_data_under_flat_priors_are_improper():
    data = {"x": range(6), "y": [0, 0, 0, 1, 1, 1]}
    assert "improper" in codes(failing("y ~ x", data, family="bernoulli", priors="reference"))


def test_a_parameter_that_nothing_determines():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), observed=[0.3])
        pm.Flat("unused")
    assert codes(failing(model, draws=50, tune=50))


@pytest.mark.slow
def test_an_improper_model():
    with pm.Model() as model:
        pm.Normal("y", pm.Flat("a") + pm.Flat("b"), 1, observed=[0.3, 1.2, -0.5])
    assert codes(failing(model)) & {"r_hat", "improper"}


def test_chains_in_different_modes():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu", 0, 5) ** 2, 0.5, observed=[9.2, 8.7, 9.1, 9.3])
    assert "r_hat" in codes(failing(model))


def conflict(width):
    """Twenty values near 100 under a Normal(0, width) prior, and the mean by quadrature."""
    y = 100 + np.linspace(-1.6, 1.6, 20)
    mu = np.linspace(-50, 110, 400_001)
    squares = np.sum((y - y.mean()) ** 2) + len(y) * (y.mean() - mu) ** 2
    weights = weigh(-(mu**2) / (2 * width**2) - len(y) / 2 * np.log(squares))
    priors = {"Intercept": be.Prior("Normal", mu=0, sigma=width), "sigma": be.Prior("Reciprocal")}
    return {"data": {"y": y}, "priors": priors}, weights @ mu


@pytest.mark.parametrize("width", [5, 6.5, 7.4, 12])
def test_the_sides_of_a_prior_conflict_are_weighed(width):
    options, truth = conflict(width)
    fit = be.fit("y ~ 1", **options, seed=1)
    assert fit.diagnostics.ok
    assert_means(fit, {"Intercept": truth})


def test_many_outliers_do_not_hide_the_robust_mode():
    y = np.random.default_rng(0).normal(size=100) + 30 * (np.arange(100) < 30)
    fit = be.fit("y ~ 1", {"y": y}, family="student_t", seed=1)
    nu, mu, sigma = stats.t.fit(y, 1, loc=0, scale=1)
    assert fit.mle.table["mle"].tolist() == pytest.approx([mu, sigma, nu], abs=1e-3)
    assert fit.diagnostics.ok and abs(fit.summary()["lms"]["Intercept"] - mu) < 0.1


def test_two_equal_clusters_under_heavy_tails():
    y = np.concatenate([cluster := np.linspace(-1, 1, 50), cluster + 1000])
    assert "r_hat" in codes(failing("y ~ 1", {"y": y}, family="student_t"))


def test_the_reciprocal_prior_on_a_group_sd_is_improper():
    priors = {"sd(Intercept|species)": be.Prior("Reciprocal")}
    assert "improper" in codes(failing("body_mass_g ~ (1 | species)", be.penguins(), priors=priors))


def test_a_cauchy_model_has_no_mean():
    with pm.Model() as model:
        pm.Cauchy("x", 0, 1)
    assert "heavy_tails" in codes(failing(model))


@pytest.mark.slow
def test_two_observations_under_the_reference_prior_have_no_mean():
    assert "heavy_tails" in codes(failing("y ~ 1", {"y": [1.0, 2.0]}, priors="reference"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "options", [{}, {"sampler": "pymc", "draws": 200, "tune": 100, "chains": 2}]
)
def test_a_funnel_on_each_sampler(options):
    with pm.Model() as model:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3) / 2), shape=9)
    assert codes(failing(model, **options)) & {"divergences", "ess", "r_hat"}


def test_a_budget_that_runs_out():
    data = {"y": [1.0, 2.0, 2.5, 4.0, 3.1, 0.2, 1.9, 2.2, 2.8, 1.1]}
    fit = failing("y ~ 1", data, precision=1e-4, max_draws=600)
    assert "precision" in codes(fit) and fit.idata["posterior"].sizes["draw"] == 600


@pytest.mark.parametrize("spoil", [np.zeros_like, lambda x: np.where(x > 3, np.nan, x)])
def test_an_undefined_diagnostic_is_no_pass(spoil):
    values, unscored = (
        spoil(np.random.default_rng(0).normal(size=(1, 4, 4000))),
        np.zeros((4, 4000, 0)),
    )
    draws = Draws(values, {}, unscored, unscored)
    verdict = judge(draws, estimate_means(draws, values, 0.01), ["x"], np.array([False]), 0.01)
    assert not verdict.ok and verdict.findings[0].code == "undefined"


def test_a_discrete_model_goes_through_pymc():
    with pm.Model() as model:
        pm.Normal("y", pm.Bernoulli("z", 0.5), 1, observed=[1.0])
    fit = be.fit(model, precision=0.03, seed=1)
    assert fit.diagnostics.ok and fit.summary()["mle"].isna().all()
    assert_means(fit, {"z": 1 / (1 + np.exp(-0.5))})


def test_a_model_is_fitted_and_left_as_it_was():
    with pm.Model() as model:
        pm.Binomial("y", 12, pm.Uniform("p"), observed=3)
    before = model.str_repr(), dict(model.named_vars), dict(model.rvs_to_initial_values)
    fit = be.fit(model, seed=1)
    assert_means(fit, {"p": 4 / 14})
    assert fit.summary().loc["p", ["mle", "mle_se"]].tolist() == pytest.approx([0.25, 0.125])
    assert before == (model.str_repr(), dict(model.named_vars), dict(model.rvs_to_initial_values))
