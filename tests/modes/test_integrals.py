"""Marginal likelihoods beyond one intercept a group, against sums over dense grids."""

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special

import bayes_est as be
from bayes_est.tuned import laplace_correction as correction
from tests.checks import table


def grid(points, dimensions):
    """A trapezoid rule for standard normal effects: (dimensions, nodes), and log weights."""
    z = np.stack(np.meshgrid(*[np.linspace(-5.5, 5.5, points)] * dimensions)).reshape(
        dimensions, -1
    )
    return z, special.log_softmax(-(z**2).sum(axis=0) / 2)


def rows(y, eta):
    return y * eta - np.logaddexp(0, eta)


def assert_maximum(mle, loglik, tolerance):
    top = mle.table["mle"].to_numpy()
    assert mle.loglik == approx(loglik(top), abs=tolerance)
    steps = 0.2 * np.diag(mle.table["mle_se"])
    slopes = [(loglik(top + step) - loglik(top - step)) / 0.4 for step in steps]
    assert np.abs(slopes).max() < 0.05 + tolerance


def test_nested_intercepts():
    rng = np.random.default_rng(0)
    eta = -0.5 + rng.normal(0, 1, (25, 1, 1)) + rng.normal(0, 2, (25, 6, 1)) + np.zeros(3)
    y, (z, weights) = rng.binomial(1, special.expit(eta)), grid(61, 1)
    outer, inner, _ = np.indices(y.shape).reshape(3, -1)

    def loglik(p):
        each = rows(y[..., None, None], p[0] + p[1] * z.T + p[2] * z).sum(axis=2)
        given_outer = special.logsumexp(each + weights, axis=-1).sum(axis=1)
        return special.logsumexp(given_outer + weights, axis=-1).sum()

    mle = be.mle("y ~ (1 | a/b)", {"y": y.ravel(), "a": outer, "b": inner}, family="bernoulli")
    assert mle.method == "marginal (adaptive quadrature)"
    assert_maximum(mle, loglik, 1e-3)


@pytest.mark.slow
def test_mothers_within_communities_agree_with_the_posteriors_sd():
    formula = "immun ~ kid2p + momEd + rural + pcInd81 + (1 | mom) + (1 | comm)"
    mle = be.mle(formula, table("mlmRev", "guImmun"), family="bernoulli")
    assert mle.table["mle"]["sd(Intercept|mom)"] == approx(2.4, abs=0.3)


def test_correlated_intercepts_and_slopes():
    rng, x = np.random.default_rng(1), np.linspace(-1, 2, 8)
    u = rng.multivariate_normal([0, 0], [[2, 0.6], [0.6, 1]], 80)
    y, (z, weights) = rng.binomial(1, special.expit(u[:, :1] + (0.5 + u[:, 1:]) * x)), grid(41, 2)

    def loglik(p):
        slope = p[1] + p[3] * (p[4] * z[0] + np.sqrt(1 - p[4] ** 2) * z[1])
        each = rows(y[..., None], p[0] + p[2] * z[0] + slope * x[:, None]).sum(axis=1)
        return special.logsumexp(each + weights, axis=-1).sum()

    data = {"y": y.ravel(), "x": np.tile(x, 80), "g": np.repeat(range(80), 8)}
    assert_maximum(be.mle("y ~ x + (x | g)", data, family="bernoulli"), loglik, 1e-3)


@pytest.mark.slow
def test_four_effects_in_each_group():
    """Each row has one of the four effects, so the true integral is a product of four."""
    rng, (z, weights) = np.random.default_rng(2), grid(61, 1)
    y = rng.binomial(1, special.expit(rng.normal(0, 1.5, (60, 4, 1)) + np.zeros(4)))
    g, f, _ = np.indices(y.shape).reshape(3, -1)
    data = {"y": y.ravel(), "g": g} | {f"f{k}": 1.0 * (f == k) for k in range(4)}

    def loglik(p):
        each = rows(y[..., None], p[0] + p[1:, None, None] * z).sum(axis=2)
        return special.logsumexp(each + weights, axis=-1).sum()

    mle = be.mle("y ~ (0 + f0 + f1 + f2 + f3 || g)", data, family="bernoulli")
    assert_maximum(mle, loglik, 0.1)


@pytest.fixture(scope="module")
def crossed():
    """Few enough items that their three effects can go on a grid."""
    rng = np.random.default_rng(3)
    y = rng.binomial(1, special.expit(rng.normal(0, 2.5, (150, 1)) + np.array([-1.5, 0, 1.2])))
    person, item = np.indices(y.shape).reshape(2, -1)
    return y, {"y": y.ravel(), "person": person, "item": item}


def test_crossed_groups_are_corrected(crossed):
    y, data = crossed
    patterns, counts = np.unique(y, axis=0, return_counts=True)
    z, weights = grid(31, 1)
    levels = np.stack(np.meshgrid(*[np.arange(-2, 2.01, 0.22)] * 3)).reshape(3, -1).T
    levels += np.array([-1.5, 0, 1.2])

    def loglik(p):
        eta = levels[..., None] + p[1] * z
        each = np.exp(patterns @ eta - np.logaddexp(0, eta).sum(axis=1, keepdims=True) + weights)
        prior = -(((levels - p[0]) / p[2]) ** 2).sum(axis=1) / 2 - 3 * np.log(p[2] / 0.22)
        return special.logsumexp(np.log(each.sum(axis=-1)) @ counts + prior) - 1.5 * np.log(
            2 * np.pi
        )

    mle = be.mle("y ~ (1 | person) + (1 | item)", data, family="bernoulli")
    best = optimize.minimize(lambda p: -loglik(p), mle.table["mle"], tol=1e-2)
    assert "importance sampling" in mle.method
    assert mle.loglik == approx(-best.fun, abs=0.1)
    assert np.abs((mle.table["mle"] - best.x) / mle.table["mle_se"]).max() < 0.1


def test_an_error_that_cannot_be_measured_gives_no_estimate(crossed, monkeypatch):
    monkeypatch.setattr(correction, "MOST_NOISE", 1e-9)
    mle = be.mle("y ~ (1 | person) + (1 | item)", crossed[1], family="bernoulli")
    assert mle.table.isna().all(axis=None) and np.isnan(mle.aic)
    assert "could not be corrected" in mle.reason
