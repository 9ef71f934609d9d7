"""Ordinary models on which a local search passes every check and is wrong, against brute force."""

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import special, stats

import bayes_est as be
from tests.checks import assert_means, codes, table
from tests.modes import brute_force
from tests.modes.hard_problems import (
    ERRORS,
    FORMULAS,
    SHORTFALL,
    distances,
    formula,
    peak_finding,
    shortfall,
    sinusoid,
    two_slopes,
)


def assert_right(problem, **options):
    fit = problem.fit(seed=1, **options)
    answer = problem.solve(fit)
    assert fit.diagnostics.ok, fit
    assert max(distances(fit, answer).values()) < ERRORS
    assert shortfall(fit.mle, answer) < SHORTFALL
    return fit


def within_and_between(seed, groups, size, within, wobble=0.2, **options):
    rng = np.random.default_rng(seed)
    data, mean = two_slopes(rng, groups, size, 1, within, wobble, 0.2)
    data["y"] = mean + rng.normal(0, 0.5, len(mean))
    return formula("y ~ x + (1 | g)", data, brute_force.gaussian_groups, **options)


@pytest.mark.parametrize("seed", range(4))
def test_the_slope_within_groups_outweighs_that_between_them(seed):
    rows = assert_right(within_and_between(seed, 100, 5, -3)).summary()
    assert rows.loc["x", ["lms", "mle"]].tolist() == approx([-2.7, -2.7], abs=0.4)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(10))
def test_few_groups_with_two_slopes(seed):
    assert_right(within_and_between(seed, 30, 4, -2))


def test_a_slope_within_groups_far_beyond_the_responses_own_scale():
    problem = within_and_between(0, 60, 6, -300, wobble=0.005)
    assert assert_right(problem).summary().lms["x"] == approx(-300, abs=25)


def test_pymcs_sampler_starts_in_the_heavier_mode():
    problem = within_and_between(0, 40, 8, -4)
    with pytest.warns(be.ConvergenceWarning):  # The chains are too short, but not misplaced.
        fit = problem.fit(seed=1, sampler="pymc", draws=60, tune=150, chains=2)
    assert fit.summary().lms["x"] == approx(problem.solve(fit).means["x"], abs=0.2)


def leverage(place=10.0):
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=100), rng.normal(place, 0.3, 10))
    return {"x": x, "y": np.where(np.arange(110) < 100, 2 * x, 0) + rng.normal(0, 0.3, 110)}


def test_leverage_points_under_heavy_tails():
    solver = lambda data, priors: brute_force.robust_regression(data, priors, 0.3)  # noqa: E731
    fit = assert_right(formula("y ~ x", leverage(), solver, family="student_t"))
    assert fit.summary().lms["x"] == approx(2, abs=0.1)


def test_distant_leverage_points_do_not_narrow_the_default_prior():
    few = {name: column[:104] for name, column in leverage(1e4).items()}
    rows = be.fit("y ~ x", few, family="student_t", seed=1).summary()
    assert rows.loc["x", ["lms", "mle"]].tolist() == approx([2, 2], abs=0.1)


def test_one_precise_study_makes_the_highest_maximum():
    data = {"y": [-0.37, -0.69, 0.48, 0.64, -0.17, 0.35], "g": range(6)}
    data["se"] = [0.6, 0.43, 0.26, 0.48, 0.02, 0.7]
    fit = assert_right(formula("y ~ 1 + (1 | g)", data, brute_force.meta_analysis, se="se"))
    assert fit.mle.table["mle"].tolist() == approx([-0.166, 0], abs=1e-3)
    assert fit.mle.loglik == approx(be.mle("y ~ 1", data, se="se").loglik)


@pytest.mark.slow
@pytest.mark.parametrize("kind", FORMULAS)
def test_random_hard_problems(kind):
    """`python -m benchmarks hunt` draws many more."""
    assert_right(FORMULAS[kind](np.random.default_rng(0)))


def test_binary_pairs_by_quadrature():
    rng, g = np.random.default_rng(1), np.repeat(np.arange(1000), 2)
    x = rng.normal(size=2000)
    data = {
        "x": x,
        "g": g,
        "y": rng.binomial(1, special.expit(-3 + x / 2 + rng.normal(size=1000)[g])),
    }
    mle = be.mle("y ~ x + (1 | g)", data, family="bernoulli")
    top, loglik = mle.table["mle"].to_numpy(), brute_force.Clusters(data, "bernoulli", step=0.15)
    assert mle.loglik == approx(loglik(*top)[0], abs=1e-3) and top[2] < 2
    for step in 0.02 * np.vstack([np.eye(3), -np.eye(3)]):
        assert loglik(*top + step)[0] < mle.loglik
    assert mle.aic == approx(6 - 2 * loglik(*top)[0], abs=2e-3)


@pytest.mark.slow
@pytest.mark.parametrize("longest", [30, 150])
def test_the_period_of_sunspots(longest):
    spots = table("datasets", "sunspot.year")
    t, y = spots.time.to_numpy() - 1844.0, np.sqrt(spots.value.to_numpy())
    fit = assert_right(sinusoid(t, y, 2, longest, 10))
    assert fit.summary().loc["period", ["lms", "mle"]].tolist() == approx([11.05] * 2, abs=0.02)
    assert "starts across the prior" in str(fit)


@pytest.mark.slow
def test_a_narrow_peak_among_noise():
    assert_right(peak_finding(np.random.default_rng(0)))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore", category=be.ConvergenceWarning)
def test_a_spike_inside_a_slab_is_weighed_or_not_trusted():
    with pm.Model() as model:
        pm.Normal("y", pm.NormalMixture("b", [0.5, 0.5], [0, 0], [0.001, 1]), 0.2, observed=0.6)
    variances = np.array([0.001, 1]) ** 2
    shares = stats.norm.pdf(0.6, 0, np.sqrt(variances + 0.04))
    truth = shares @ (0.6 * variances / (variances + 0.04)) / shares.sum()
    for seed in range(4):
        fit = be.fit(model, seed=seed)
        assert "several_modes" in codes(fit)
        if fit.diagnostics.ok:
            assert_means(fit, {"b": truth})


def test_the_mle_of_a_formula_starts_from_initvals_too():
    problem = within_and_between(0, 30, 4, -2)
    plain = be.mle(problem.model, problem.data)
    for slope in (1, -2):
        assert be.mle(problem.model, problem.data, initvals={"x": slope}).loglik == approx(
            plain.loglik
        )
    with pytest.raises(be.BayesEstError, match="within its range"):
        be.mle(problem.model, problem.data, initvals={"sigma": -1})


def test_the_mle_of_a_model_climbs_from_draws_that_no_search_reached():
    from bayes_est.problems.build import as_problem

    with pm.Model() as model:
        b = pm.Normal("b")
        pm.Normal("y", pm.math.exp(-(b**2)) + 3 * pm.math.exp(-((b - 5000) ** 2)), observed=[3.5])
    problem = as_problem(model, None)
    assert problem.mle(0.95).table["mle"]["b"] == approx(0, abs=1e-6)
    assert problem.mle(0.95, np.array([[0.1, 5000.3]])).table["mle"]["b"] == approx(5000)
