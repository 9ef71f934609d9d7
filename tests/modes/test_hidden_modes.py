"""Modes that no scan of one sd at a time, or of the joint density, would show."""

import numpy as np
import pymc as pm
import pytest
from pytest import approx
from scipy import optimize, special, stats

import bayes_est as be
from tests.checks import assert_means, codes
from tests.modes import brute_force
from tests.modes.hard_problems import ERRORS, binary_slopes, distances, two_slopes

pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")


@pytest.mark.parametrize("terms", ["(1 | g) + (1 | h)", "(t || g)"])
@pytest.mark.parametrize("seed", range(3))
def test_two_sds_that_must_be_large_together(terms, seed):
    rng, (g, h) = np.random.default_rng(seed), np.indices((12, 6)).reshape(2, -1)
    t, own = rng.normal(size=72), rng.normal(0, 0.2, 72)
    second = np.eye(6)[h] if "h" in terms else np.eye(12)[g] * t[:, None]
    level = rng.normal(size=12)[g] + second @ rng.normal(size=second.shape[1])
    x, y = level + own, level - 3 * own + rng.normal(0, 0.1, 72)
    joined = np.column_stack([np.ones(72), x, y])

    def loglik(ratios):
        covariance = (
            np.eye(72) + ratios[0] ** 2 * (g[:, None] == g) + ratios[1] ** 2 * second @ second.T
        )
        cross = joined.T @ np.linalg.solve(covariance, joined)
        return brute_force.profile(cross, 72) - np.linalg.slogdet(covariance)[1] / 2

    tops = (
        optimize.minimize(lambda p: -loglik(p), [a, b]).fun for a in (0.1, 40) for b in (0.1, 40)
    )
    fit = be.fit(f"y ~ x + {terms}", {"y": y, "x": x, "t": t, "g": g, "h": h}, seed=1)
    assert fit.mle.loglik == approx(-min(tops), abs=1e-3)
    assert fit.diagnostics.ok and fit.summary().lms["x"] == approx(-3, abs=0.3)


@pytest.mark.slow
def test_a_shoulder_that_chains_seldom_reach():
    problem = binary_slopes(np.random.default_rng([2, 7]))
    fits = [problem.fit(seed=seed) for seed in (1, 7)]
    answer = problem.solve(fits[0])
    for fit in fits:
        assert fit.diagnostics.ok and fit.problem.modes.shoulders
        assert max(distances(fit, answer).values()) < ERRORS - 1


@pytest.mark.slow
def test_leverage_points_within_groups():
    rng, g = np.random.default_rng(0), np.arange(100) // 5
    x = rng.normal(size=100)
    y = 2 * x + rng.normal(size=20)[g] + rng.normal(0, 0.3, 100)
    y[:50:5], x[:50:5] = y[:50:5] - 2 * x[:50:5], rng.normal(10, 0.3, 10)
    u = np.linspace(-7, 7, 701)

    def loglik(p):
        rows = stats.t.logpdf((y - p[0] - p[1] * x)[:, None], p[3], u, p[2]).reshape(20, 5, -1)
        each = rows.sum(axis=1) + stats.norm.logpdf(u, 0, p[4]) + np.log(u[1] - u[0])
        return special.logsumexp(each, axis=1).sum()

    best = optimize.minimize(
        lambda p: -loglik(p), [0, 2, 0.3, 1, 1], bounds=[(-1, 3)] * 2 + [(0.1, 3)] * 3
    )
    mle = be.mle("y ~ x + (1 | g)", {"y": y, "x": x, "g": g}, family="student_t")
    assert mle.loglik == approx(-best.fun, abs=1e-3)
    assert mle.table["mle"].tolist() == approx(best.x, abs=1e-2)


def test_an_effect_that_can_side_with_either_half_of_its_group():
    rng, g = np.random.default_rng(0), np.arange(96) // 8
    y = rng.normal(size=12)[g] + rng.normal(0, 0.05, 96)
    y[:8] = np.repeat([-1.0, 1.2], 4) + rng.normal(0, 0.05, 8)
    fixed = {"Intercept": 0, "sigma": 0.05, "nu": 2, "sd(Intercept|g)": 1}
    fit = be.fit("y ~ (1 | g)", {"y": y, "g": g}, family="student_t", priors=fixed, seed=1)
    assert not fit.diagnostics.ok
    assert (
        "Intercept|g[0]"
        in next(f for f in fit.diagnostics.findings if f.code == "modes").parameters
    )


@pytest.mark.slow
@pytest.mark.parametrize(("noise", "trusted"), [(0.46, False), (0.6, True)])
def test_a_hierarchical_model_of_ones_own_with_two_slopes(noise, trusted):
    rng = np.random.default_rng(0)
    data, mean = two_slopes(rng, 60, 4, 1, -3, 0.2, 0)
    data |= {"y": mean + rng.normal(0, noise, 240), "x": data["x"] - data["x"].mean()}
    with pm.Model() as model:
        effects = pm.HalfNormal("sd(Intercept|g)", 5) * pm.Normal("z", shape=60)
        line = pm.Normal("Intercept", 0, 10) + pm.Normal("x", 0, 10) * data["x"]
        pm.Normal("y", line + effects[data["g"]], pm.HalfNormal("sigma", 5), observed=data["y"])
    wide, half = stats.norm(0, 10), stats.norm(0, 5)
    priors = {"Intercept": wide, "x": wide, "sigma": half, "sd(Intercept|g)": half}
    fit = be.fit(model, seed=1, precision=0.03)
    assert fit.diagnostics.ok is trusted
    if trusted:
        assert_means(fit, brute_force.gaussian_groups(data, priors).means)
    else:
        assert "modes" in codes(fit)


def test_flat_priors_on_a_line_in_calendar_years():
    rng = np.random.default_rng(0)
    x = np.append(rng.normal(size=100), rng.normal(10, 0.3, 10))
    y = np.where(np.arange(110) < 100, 2 * x, 0) + rng.normal(0, 0.3, 110)
    with pm.Model() as model:
        line = pm.Flat("a") + pm.Flat("b") * (x + 2000)
        pm.StudentT("y", nu=4, mu=line, sigma=pm.HalfCauchy("s", 5), observed=y)
    best = optimize.minimize(
        lambda p: -stats.t.logpdf(y, 4, p[0] + p[1] * x, np.exp(p[2])).sum(), [0, 2, -1]
    )
    fit = be.fit(model, seed=1)
    assert fit.mle.loglik == approx(-best.fun) and fit.diagnostics.ok
    assert fit.summary().lms["b"] == approx(best.x[1], abs=0.02)
