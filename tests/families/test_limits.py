"""Default priors and MLEs where the data say little, or say something extreme."""

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.estimators.mle.result import BOUNDARY, NO_FINITE_ESTIMATE
from bayes_est.numerics.least_deviations import least_deviations
from tests.families import cases

X = np.random.default_rng(0).normal(size=400)
DRAW = {
    "negative_binomial": lambda rng, a: rng.poisson(rng.gamma(a, np.exp(12 + X) / a)),
    "gamma": lambda rng, a: rng.gamma(a, np.exp(6 + X) / a),
    "weibull": lambda rng, a: np.exp(6 + X) * rng.weibull(a, len(X)),
    "beta": lambda rng, a: rng.beta(a / (1 + np.exp(3 - X / 2)), a / (1 + np.exp(X / 2 - 3))),
}


def fitted(y, family, **options):
    fit = be.fit("y ~ x", {"x": X, "y": y}, family=family, seed=1, **options)
    assert fit.diagnostics.ok, fit
    return fit


@pytest.mark.parametrize(
    ("family", "shape"),
    [
        *((name, shape) for name in ("negative_binomial", "gamma") for shape in (0.05, 5000)),
        *[("weibull", 0.2), ("weibull", 500), ("beta", 3), ("beta", 5000)],
    ],
)
def test_the_default_prior_lets_the_data_set_an_extreme_shape(family, shape):
    row = fitted(DRAW[family](np.random.default_rng(1), shape), family).summary().iloc[-1]
    assert abs(row.lms - shape) < 4 * row.sd
    assert abs(row.lms - row.mle) < 0.4 * row.sd


@pytest.mark.parametrize(
    ("family", "simpler", "parameter", "reason"),
    [
        ("negative_binomial", "poisson", "alpha", NO_FINITE_ESTIMATE),
        ("zero_inflated_poisson", "poisson", "psi", BOUNDARY),
        ("student_t", "gaussian", "nu", NO_FINITE_ESTIMATE),
    ],
)
def test_data_with_thin_tails_reach_the_simpler_family(family, simpler, parameter, reason):
    y = np.random.default_rng(2).integers(1, 5, len(X))
    mle, limit = fitted(y, family).mle, be.mle("y ~ x", {"x": X, "y": y}, family=simpler)
    assert mle.reasons == {parameter: reason}
    assert mle.loglik == pytest.approx(limit.loglik, rel=1e-10)
    assert mle.table.mle["x"] == pytest.approx(limit.table.mle["x"], rel=1e-6)


def test_overdispersion_is_estimated_in_both_columns():
    y = np.random.default_rng(3).negative_binomial(4, 1 / 3, 5000)  # Mean 8 and variance 24.
    alpha = be.fit("y ~ 1", {"y": y}, family="negative_binomial", seed=1).summary().loc["alpha"]
    assert [alpha.lms, alpha.mle] == pytest.approx([4, 4], abs=4 * alpha.sd)
    assert alpha.sd < 0.2


@pytest.mark.parametrize("family", ["poisson", "gamma"])
def test_rare_counts_and_large_amounts_have_finite_prior_draws(family):
    rare = {"x": 1 * (np.arange(200) < 5), "y": np.isin(np.arange(200), [0, 50, 90, 130]) * 1}
    table = rare if family == "poisson" else rare | {"y": stats.gamma(25, scale=20).rvs(200, 1)}
    fit = be.fit("y ~ x", table, family=family, seed=1)
    assert fit.diagnostics.ok, fit
    assert fit.problem.layout.link.name == "log"
    prior = pm.sample_prior_predictive(500, model=fit.pymc_model, random_seed=1)
    assert np.isfinite(prior["prior_predictive"]["y"]).all()


@pytest.mark.parametrize("family", ["student_t", "laplace", "exponential", "gamma", "weibull"])
def test_the_posterior_does_not_depend_on_units(family):
    y = DRAW["gamma"](np.random.default_rng(4), 3) / np.exp(X)
    small, large = (fitted(y * unit, family).summary() for unit in (1e-6, 1e6))
    if family in ("student_t", "laplace"):
        small.iloc[:3] *= 1e12
    else:
        small.loc["Intercept", "lms"] += np.log(1e12)
    assert (abs(small.lms - large.lms) < 4 * np.hypot(small.mcse, large.mcse)).all()


@pytest.mark.parametrize(("family", "outside"), [("exponential", "expon"), ("laplace", "laplace")])
def test_plain_samples_have_closed_forms(family, outside):
    y = cases.public("datasets/rivers")["dat"]
    mle = be.mle("y ~ 1", {"y": y}, family=family)
    distribution = getattr(stats, outside)
    best = distribution.fit(y, **({"floc": 0} if family == "exponential" else {}))
    assert mle.method == "closed form"
    assert mle.loglik == pytest.approx(distribution.logpdf(y, *best).sum(), rel=1e-12)
    assert mle.table.mle.iloc[-1] == pytest.approx(best[1], rel=1e-12)
    assert mle.table.mle_se.iloc[-1] == pytest.approx(best[1] / np.sqrt(len(y)), rel=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_least_deviations_equal_the_simplex_method(seed):
    rng = np.random.default_rng(seed)
    rows, columns = rng.integers(8, 120), rng.integers(1, 6)
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, columns))])
    y, weights = x.sum(axis=1) + rng.standard_cauchy(rows), rng.integers(1, 50, rows) * 1.0
    if seed % 2:  # Ties make the programme degenerate, and its minimum not unique.
        x, y = x.round(), y.round()
    found = weights @ np.abs(y - x @ least_deviations(x, y, weights))
    assert found == pytest.approx(cases.least_deviations(x, y, weights), rel=1e-10)


def test_the_solver_keeps_a_fixed_coefficient():
    y = X + np.random.default_rng(5).laplace(size=len(X))
    mle = be.mle("y ~ x", {"x": X, "y": y}, family="laplace", priors={"x": 2})
    assert mle.loglik == pytest.approx(be.mle("y ~ 1", {"y": y - 2 * X}, family="laplace").loglik)


@pytest.mark.parametrize("family", ["laplace", "student_t"])
def test_an_exact_fit_gives_its_coefficients(family):
    mle = be.mle("y ~ x", {"x": X, "y": 1 + 2 * X}, family=family)
    assert mle.table.mle.iloc[:3].tolist() == pytest.approx([1, 2, 0])
    assert "fits exactly" in mle.reason
