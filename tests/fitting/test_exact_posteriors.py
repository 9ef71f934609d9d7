"""Posterior means, and their Monte Carlo errors, against answers known exactly."""

import json

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be
from tests import posteriordb
from tests.checks import assert_means
from tests.exact import CASES, Case, coverage, regression, schools_formula

SEEDS = 40


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_errors_cover_the_truth(name):
    """The short form of the coverage benchmark: each quantity's misses are consistent with 7%."""
    covered, ok = coverage(CASES[name](), range(SEEDS))
    assert (~covered).sum(axis=0).max() <= stats.binom.isf(1e-3, SEEDS, 0.07)
    assert ok.mean() >= 0.9


def test_eight_schools_has_the_published_answer_and_no_divergences():
    fit = schools_formula().fit(seed=1)
    assert_means(fit, {"Intercept": 4.39682, "sd(Intercept|g)": 3.59771}, 5e-6)
    assert fit.diagnostics.ok and not fit.idata["sample_stats"]["diverging"].any()
    assert "sigma" not in fit.summary().index


def test_a_large_mean_costs_no_digits():
    y = 1e8 + np.array([0.2] + [0.1, 0.3] * 5)
    fit = be.fit("y ~ 1", {"y": y}, priors="reference", seed=1)
    assert_means(fit, {"Intercept": 1e8 + 0.2, "sigma": 0.108372231}, 1e-8)
    np.testing.assert_allclose(fit.summary()["sd"], [0.033709993, 0.027485625], rtol=0.1)


def assert_agrees(fit, moments):
    assert_means(fit, moments["mean"], moments["mcse"])
    assert fit.diagnostics.ok


@pytest.mark.parametrize("name", ["diamonds", "kidiq", "kilpisjarvi", "sblrc"])
def test_posteriordb_formulas(reference, name):
    case = json.loads((reference / "posteriordb" / f"{name}.json").read_text())
    priors = {key: be.Prior(kind, **arguments) for key, (kind, arguments) in case["priors"].items()}
    fit = be.fit(case["formula"], reference / "posteriordb" / f"{name}.csv", priors=priors, seed=1)
    assert_agrees(fit, pd.DataFrame(case["reference"]).T)


@pytest.mark.slow
@pytest.mark.parametrize("name", posteriordb.CASES)
def test_posteriordb_models(reference, name):
    fit = be.fit(posteriordb.model(reference, name), seed=1)
    assert_agrees(fit, posteriordb.moments(reference, name))


def test_a_regression_too_wide_for_fitted_control_variates_is_still_sharpened():
    case = regression(1000, 150)
    fit = case.fit(seed=1)
    table = fit.summary()
    assert_means(fit, case.truth)
    assert fit.run.draws.values[0].size < 10_000
    assert (table["mcse"] < 0.5 * table["mcse_mean"]).all()


def test_a_jump_that_few_draws_cross_is_within_the_error():
    with pm.Model() as model:
        x = pm.Normal("x", 1, 2, shape=2)
        pm.Deterministic("cut", pm.math.switch(x[0] > 8.5, 0, x[1]))
    covered, _ = coverage(Case(model, None, {"cut": stats.norm.cdf(3.75)}), range(SEEDS))
    assert (~covered).sum() <= stats.binom.isf(1e-3, SEEDS, 0.07)
