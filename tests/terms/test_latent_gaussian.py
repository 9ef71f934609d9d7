"""A term with effects gets the tuned path and the marginal MLE: held to dense algebra."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import bayes_est as be
from tests.terms.declared import bends, hinges, shared, slope_by, written_out

TERMS = [bends, shared, slope_by, written_out]


def simulate(rows=120, seed=0):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame({name: rng.integers(10, size=rows) for name in "abg"})
    table["x"], table["w"] = rng.uniform(0, 10, rows), rng.integers(1, 4, rows)
    u, v = rng.normal(size=(2, 10))
    table["eta"] = np.sin(table.x / 1.5) + (u[table.a] + u[table.b]) / 2 + 0.6 * v[table.g]
    return table.assign(y=rng.normal(table.eta, 0.5), count=rng.poisson(np.exp(table.eta)))


TABLE = simulate()
ONE, LEVELS = np.ones((len(TABLE), 1)), np.eye(10)
LINE = np.column_stack([ONE, TABLE.x])
BASIS = hinges(TABLE.x, np.linspace(TABLE.x.min(), TABLE.x.max(), 10)[1:-1])
HALVES = (LEVELS[TABLE.a] + LEVELS[TABLE.b]) / 2
DENSE = {
    "bends(x)": (LINE, [BASIS]),
    "shared(a, b)": (ONE, [HALVES]),
    "bends(x) + (1 | g)": (LINE, [LEVELS[TABLE.g], BASIS]),
    "bends(x) + shared(a, b) + (1 | g)": (LINE, [LEVELS[TABLE.g], BASIS, HALVES]),
}


def profile(x, zs, sds, y=TABLE.y):
    """The log-likelihood, the coefficients, and the log determinant of their precision."""
    covariance = sds[0] ** 2 * np.eye(len(y))
    covariance += sum(sd**2 * z @ z.T for sd, z in zip(sds[1:], zs, strict=True))
    solved = np.linalg.solve(covariance, np.column_stack([x, y]))
    precision = x.T @ solved[:, :-1]
    beta = np.linalg.solve(precision, x.T @ solved[:, -1])
    squares = (y - x @ beta) @ (solved[:, -1] - solved[:, :-1] @ beta)
    loglik = -(squares + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2
    return loglik, beta, np.linalg.slogdet(precision)[1]


@pytest.mark.parametrize("right", DENSE)
def test_the_mle_is_the_marginal_one(right):
    x, zs = DENSE[right]
    best = optimize.minimize(lambda t: -profile(x, zs, np.exp(t))[0], np.full(1 + len(zs), -0.7))
    mle = be.mle(f"y ~ {right}", TABLE, terms=TERMS)
    assert mle.method == "marginal (exact)"
    assert mle.loglik == pytest.approx(-best.fun, abs=1e-6)
    expected = [*profile(x, zs, np.exp(best.x))[1], *np.exp(best.x)]
    np.testing.assert_allclose(mle.table.mle, expected, rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(
    "right, sampler",
    [
        ("bends(x)", "nutpie"),
        ("shared(a, b)", "nutpie"),
        pytest.param("shared(a, b)", "pymc", marks=pytest.mark.slow),
    ],
)
def test_the_posterior_is_that_of_a_grid(right, sampler):
    (x, zs), half = DENSE[right], be.Prior("HalfNormal", sigma=1)
    priors = {"*": be.Prior("Flat"), "Intercept": be.Prior("Flat"), "sigma": 0.8}
    options = {"sampler": sampler, "precision": 0.01 if sampler == "nutpie" else 0.04}
    priors[f"sd({right})"] = half
    fit = be.fit(f"y ~ {right}", TABLE, terms=TERMS, priors=priors, seed=1, **options)
    grid = np.linspace(0.01, 5, 250)
    logs, betas, determinants = zip(*(profile(x, zs, [0.8, sd]) for sd in grid), strict=True)
    weights = special.softmax(np.array(logs) - np.array(determinants) / 2 - grid**2 / 2)
    found = fit.summary().drop("sigma")
    assert fit.diagnostics.ok
    assert np.all(np.abs(found.lms - weights @ np.column_stack([betas, grid])) < 4 * found.mcse)


@pytest.mark.parametrize(
    "family, y", [("gaussian", "y"), pytest.param("poisson", "count", marks=pytest.mark.slow)]
)
@pytest.mark.parametrize(
    "own, shipped", [("written_out(g)", "(1 | g)"), ("slope_by(x, g)", "(0 + x | g)")]
)
def test_a_term_of_ones_own_equals_the_shipped_one(family, y, own, shipped):
    """For counts, one is corrected by importance sampling and the other is by quadrature."""
    ours, theirs = (
        be.mle(f"{y} ~ x + {right}", TABLE, family=family, terms=TERMS, weights="w")
        for right in (own, shipped)
    )
    assert ours.loglik == pytest.approx(theirs.loglik, abs=0.01)
    gaps = (ours.table.mle.to_numpy() - theirs.table.mle) / theirs.table.mle_se
    assert gaps.abs().max() < 0.01
    np.testing.assert_allclose(ours.effects, theirs.effects, atol=0.01)


def test_weights_are_repeats():
    weighted = be.mle("y ~ bends(x) + (1 | g)", TABLE, terms=TERMS, weights="w")
    repeated = be.mle("y ~ bends(x) + (1 | g)", TABLE.loc[TABLE.index.repeat(TABLE.w)], terms=TERMS)
    np.testing.assert_allclose(weighted.table, repeated.table, rtol=1e-4)


@pytest.fixture(scope="module")
def fit():
    return be.fit("y ~ bends(x) + (1 | g)", TABLE, terms=TERMS, seed=1)


def curve(fit, x):
    """Draws of the population's curve, (points, draws)."""
    draws = fit.idata.posterior.to_dataset().stack(sample=("chain", "draw"))
    knots = np.linspace(TABLE.x.min(), TABLE.x.max(), 10)[1:-1]
    line = draws["Intercept"].to_numpy() + np.outer(x, draws["bends(x)"])
    return line + hinges(x, knots) @ draws["u(bends(x))"].to_numpy()


def test_the_curve_stays_when_groups_are_left_out_or_new(fit):
    x = np.array([1.0, 4.5, 12.0])
    expected, sd = curve(fit, x).mean(axis=1), curve(fit, x).std(axis=1)
    alone = fit.predict({"x": x}, groups=False)
    new = fit.predict({"x": x, "g": [77] * 3}, new_groups="sample")
    assert np.all(np.abs(alone["mean"] - expected) < 0.1 * sd)
    assert np.all(np.abs(new["mean"] - expected) < 0.1 * sd)
    assert np.all(new.upper - new.lower > alone.upper - alone.lower)


def test_the_average_slope_follows_the_curve(fit):
    x = TABLE.x.to_numpy()
    slopes = ((curve(fit, x + 1e-7) - curve(fit, x - 1e-7)) / 2e-7).mean(axis=0)
    assert fit.effects("x").lms.item() == pytest.approx(slopes.mean(), abs=0.1 * slopes.std())


def test_a_fit_opens_with_or_without_its_terms(fit, tmp_path):
    path = fit.save(tmp_path / "fit.nc")
    bare = be.load(path)
    assert bare.summary(group_effects=True).equals(fit.summary(group_effects=True))
    with pytest.raises(be.BayesEstError, match="your own term 'bends'"):
        bare.predict()
    whole = be.load(bare.save(tmp_path / "again.nc"), terms=[bends])
    assert whole.predict().equals(fit.predict())
    other = be.Term("bends", lambda x, knots: bends.parts(2 * x, knots), learn=bends.learn)
    with pytest.raises(be.BayesEstError, match="other log densities"):
        be.load(path, terms=[other])


@pytest.mark.slow
@pytest.mark.parametrize(
    "formulas, family",
    [
        ("count ~ bends(x) + shared(a, b) + (1 | g)", "poisson"),
        (["y ~ bends(x)", "sigma ~ bends(x, k=3)"], "gaussian"),
        ("y ~ bends(x)", "student_t"),
        ("I((y > 0) + (y > 1)) ~ bends(x)", "ordinal"),
    ],
)
def test_it_stands_in_any_family_and_formula(formulas, family, tmp_path):
    fit = be.fit(formulas, TABLE, family=family, terms=TERMS, seed=1)
    assert fit.diagnostics.ok
    assert "tuned" in repr(fit)
    assert fit.mle.method.startswith("marginal")
    assert np.isfinite(fit.mle.loglik)
    assert "bends(x)" in fit.report(tmp_path / "report.html").read_text("utf-8")


@pytest.mark.slow
def test_it_is_calibrated():
    normal, half = be.Prior("Normal", mu=0, sigma=1), be.Prior("HalfNormal", sigma=0.5)
    priors = {"Intercept": normal, "*": normal, "sigma": half, "sd(bends(x))": half}
    options = {"priors": priors, "replicates": 60, "size": 40, "seed": 1, "cores": 1}
    assert be.calibrate("y ~ bends(x, k=4)", TABLE, terms=[bends], **options).ok


def test_many_fits_share_what_the_term_learnt():
    table = TABLE.assign(half=TABLE.index % 2)
    fits = be.fit_many("y ~ bends(x)", table, by="half", terms=[bends], seed=1, workers=1)
    residual = profile(LINE[::2], [BASIS[::2]], fits.summary().mle[0][2:].to_numpy(), TABLE.y[::2])
    np.testing.assert_allclose(fits.summary().mle[0][:2], residual[1], rtol=1e-5)
