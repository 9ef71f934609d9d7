"""Several modes sampled as one, against closed forms."""

import numpy as np
import pymc as pm
import pytest
from pytest import approx

import bayes_est as be
from bayes_est.problems.build import formulate
from tests.checks import assert_means, codes
from tests.modes import brute_force
from tests.modes.hard_problems import formula, wrong_mean


def mixture_model(shares, centres, sds):
    with pm.Model() as model:
        pm.NormalMixture("b", shares, centres, sds)
    mean = np.dot(shares, centres)
    return model, mean, np.sqrt(np.dot(shares, np.square(centres) + np.square(sds)) - mean**2)


@pytest.mark.slow
@pytest.mark.parametrize(
    "parts",
    [
        ([0.7, 0.3], [-20, 30], [1, 3]),
        ([0.5, 0.3, 0.2], [0, 4, 100], [1, 1, 0.1]),
        ([0.97, 0.03], [0, 1000], [1, 1]),
    ],
)
def test_the_mean_and_the_sd_weigh_every_mode(parts):
    model, mean, sd = mixture_model(*parts)
    fit = be.fit(model, seed=1)
    assert fit.diagnostics.ok and "several_modes" in codes(fit)
    assert_means(fit, {"b": mean})
    assert fit.summary().sd["b"] == approx(sd, rel=0.02)
    last = fit.estimate(lambda p: p["b"] > (parts[1][-1] + parts[1][-2]) / 2)
    assert last["lms"] == approx(parts[0][-1], abs=4 * last["mcse"])


def test_pymcs_sampler_cannot_weigh_modes_and_says_so():
    model, _, _ = mixture_model([0.7, 0.3], [-20, 30], [1, 3])
    with pytest.warns(be.ConvergenceWarning, match="2 modes"):
        fit = be.fit(model, seed=1, sampler="pymc", tune=100, chains=1, draws=200)
    assert "modes" in codes(fit)


def test_twin_modes_that_the_chains_pass_between_are_no_fault():
    model, mean, _ = mixture_model([0.5, 0.5], [-1.3, 1.3], [1, 1])
    fit = be.fit(model, seed=1)
    assert fit.diagnostics.ok
    assert_means(fit, {"b": mean})


def test_too_many_modes_to_weigh():
    with pm.Model() as model:
        pm.Normal("y", pm.math.sin(pm.Normal("b", 0.3, 60)), 0.02, observed=[0.4])
    with pytest.warns(be.ConvergenceWarning, match="or more modes"):
        assert "modes" in codes(be.fit(model, seed=1))


def test_the_gradient_of_folded_modes():
    problems = (wrong_mean(np.random.default_rng(seed)) for seed in range(100))
    built = (formulate(each.model, each.data, **each.options) for each in problems)
    problem = next(each for each in built if each.modes.foldable)
    density = problem.target(1, np.random.default_rng(0)).density
    for z in 3 * np.random.default_rng(0).normal(size=(20, density.size)):
        steps = 1e-6 * np.eye(density.size)
        slopes = [(density(z + step)[0] - density(z - step)[0]) / 2e-6 for step in steps]
        assert density(z)[1] == approx(slopes, rel=1e-5, abs=1e-5)


def test_a_saved_fit_keeps_the_account_of_its_search(tmp_path):
    fit = be.fit(mixture_model([0.7, 0.3], [-20, 30], [1, 3])[0], seed=1)
    assert str(be.load(fit.save(tmp_path / "fit.nc"))) == str(fit)
    assert "found 2 modes" in " ".join(str(fit).split())


@pytest.mark.slow
def test_what_follows_a_fit_allows_for_a_rare_mode():
    rng = np.random.default_rng(52)
    x = rng.uniform(-1.7, 1.7, 60)
    data = {"x": x, "y": np.abs(x) + rng.normal(0, 0.1, 60)}
    problem = formula(["y ~ x", "sigma ~ x"], data, brute_force.varying_spread)
    for seed in range(1, 4):
        fit = problem.fit(seed=seed)
        truth, rare = problem.solve(fit).means["x"], fit.problem.modes.shares[1] < 1e-3
        for row in (fit.effects("x").iloc[0], fit.estimate(lambda p: p["x"])):
            assert rare and row["lms"] == approx(truth, abs=4 * row["mcse"])
            assert row["sd"] == approx(fit.summary().sd["x"], rel=0.2)
