"""The compiled layers against the declared model, and their gradients against differences."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bayes_est as be
from bayes_est.assembly.layout import split_effects
from bayes_est.engine.sufficient_rows import all_rows
from bayes_est.numerics.correlation import correlations, partials_of
from bayes_est.problems.build import formulate
from bayes_est.tuned import gaussian_approximation as gaussian_approximation

BOUNDED = {
    "x": be.Prior("HalfNormal", sigma=2),
    "z": be.Prior("Uniform", lower=-1, upper=3),
    "sd(Intercept|a)": be.Prior("TruncatedNormal", mu=1, sigma=1, upper=4),
}
MODELS = {
    "linear": ("y ~ x + z", {}),
    "three correlated": ("y ~ x + (x + z | a)", {}),
    "nested": ("y ~ x + (1 | c/a)", {"weights": "w"}),
    "crossed": ("y ~ x + (x | a) + (z | b)", {}),
    "bounded": ("y ~ x + z + (1 | a)", {"priors": BOUNDED}),
    "counts": ("k ~ x + (x | a) + (1 | b)", {"family": "poisson"}),
    "ordered": ("k ~ x + (1 | a)", {"family": "ordinal"}),
    "two predictors": (["y ~ x + (1 | a)", "sigma ~ z + (1 | a)"], {}),
    "two responses": ("y + z ~ x + (1 | a)", {"family": "mvnormal"}),
}


@pytest.fixture(params=MODELS)
def problem(request):
    rng, a = np.random.default_rng(0), np.arange(300) % 12
    x, z = rng.normal(size=(2, 300))
    eta = 0.3 * x + rng.normal(0, 0.5, 12)[a]
    data = {"x": x, "z": z, "a": a, "b": rng.integers(7, size=300), "c": a % 4, "w": 1 + a % 3}
    data |= {"y": rng.normal(eta), "k": np.minimum(rng.poisson(np.exp(eta)), 3)}
    formula, options = MODELS[request.param]
    return formulate(formula, pd.DataFrame(data), **options)


def assert_gradient(f, x):
    differences = [(f(x + step)[0] - f(x - step)[0]) / 2e-5 for step in 1e-5 * np.eye(len(x))]
    assert_allclose(f(x)[1], differences, rtol=1e-4, atol=2e-4)


@pytest.mark.parametrize("updates", [0, 10**7])
def test_the_posterior_gradient(problem, updates, monkeypatch):
    monkeypatch.setattr(gaussian_approximation, "UPDATES_WITH_FEW_LEVELS", updates)
    target = problem.target(2, np.random.default_rng(1))
    assert_gradient(target.density, target.starts[0])


@pytest.mark.parametrize("problem", list(MODELS)[1:], indirect=True)
def test_the_marginal_gradient(problem):
    change = problem.units.start - problem.units.origin
    assert_gradient(problem.marginal(), change + 0.02 * np.cos(np.arange(len(change))))


def test_the_row_loop_is_the_declared_density(problem):
    """Sufficient statistics and all, with no constant left over."""
    layout, design, rng = problem.layout, problem.design, np.random.default_rng(2)
    values = problem.units.start + 0.05 * rng.normal(size=layout.size)
    effects = 0.3 * rng.normal(size=layout.effects)
    layout.uncentre(reported := effects.copy())
    by_term = split_effects(layout, reported[:, None])
    etas = layout.etas(design.predictors, values[:, None], by_term)
    rows, kernel = (
        all_rows(design, layout, problem.observation.data(design), values),
        problem.observation.kernel,
    )
    declared = kernel.log_density(
        [e[:, 0] for e in etas], rows.scalars(values), kernel.prepare(rows.data)
    )
    compiled = problem.table.density(problem.units.origin)(np.concatenate([values, effects]))[0]
    assert compiled == pytest.approx(rows.weights @ declared, rel=1e-11)


def test_a_gaussian_marginal_is_a_multivariate_normal_density():
    rng = np.random.default_rng(4)
    x, a, b, y = rng.normal(size=40), np.arange(40) % 6, np.arange(40) % 5, rng.normal(size=40)
    fixed = {"sd(Intercept|a)": 0.8, "sd(x|a)": 0.5, "cor(a)": -0.4, "sd(Intercept|b)": 0.3}
    fixed |= {"Intercept": 0.2, "x": -0.1, "sigma": 1.1}
    mle = be.mle("y ~ x + (x | a) + (1 | b)", {"y": y, "x": x, "a": a, "b": b}, priors=fixed)
    z = np.column_stack([np.ones(40), x])
    within = z @ np.array([[0.64, -0.16], [-0.16, 0.25]]) @ z.T
    covariance = within * (a[:, None] == a) + 0.09 * (b[:, None] == b) + 1.21 * np.eye(40)
    assert mle.loglik == pytest.approx(
        stats.multivariate_normal.logpdf(y, 0.2 - 0.1 * x, covariance)
    )


def test_partial_correlations_go_there_and_back():
    partials = np.random.default_rng(5).uniform(-0.95, 0.95, (10, 50))
    assert_allclose(partials_of(correlations(list(partials))), partials, atol=1e-9)


def test_every_correlation_has_the_lkj_margin():
    """Rows with enormous errors say nothing, so the posterior is the prior."""
    rng = np.random.default_rng(6)
    data = dict(
        zip("yuvw", rng.normal(size=(4, 40)), strict=True), g=np.arange(40) % 4, s=[1e6] * 40
    )
    priors = {f"sd({name}|g)": 1.0 for name in ("Intercept", "u", "v", "w")}
    priors["cor(g)"] = be.Prior("LKJ", eta=1.5)
    fit = be.fit("y ~ 1 + (u + v + w | g)", data, se="s", priors=priors, seed=1)
    for name in fit.summary().filter(like="cor(", axis=0).index:
        square = fit.estimate(lambda p, name=name: p[name] ** 2)
        assert abs(square["lms"] - 1 / (2 * 1.5 + 3)) < 4 * square["mcse"]
