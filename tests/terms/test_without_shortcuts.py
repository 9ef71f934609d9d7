"""Nonlinear terms and hierarchical priors, which are sampled through the ``pm.Model``."""

import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special, stats

import bayes_est as be
from tests.terms.declared import EXAMPLE, rising, saturating

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    """The manual's example, run as it stands."""
    namespace = {"folder": tmp_path_factory.mktemp("example")}
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(namespace["folder"])
        exec(EXAMPLE, namespace)
    return namespace


def relief(data, intercept, age, top, half):
    return intercept + age * data["age"] + top * data["dose"] / (half + data["dose"])


def test_the_manuals_term_is_short_and_goes_through_everything(example):
    fit, again, trial = example["fit"], example["again"], example["trial"]
    assert len(EXAMPLE.splitlines()) < 60
    assert fit.diagnostics.ok
    assert "top(saturating(dose))" in (example["folder"] / "dose.html").read_text("utf-8")
    assert "Left out" not in (example["folder"] / "dose.html").read_text("utf-8")
    assert again.summary().equals(fit.summary())
    assert again.predict().equals(fit.predict())

    draws = fit.idata.posterior.to_dataset().stack(sample=("chain", "draw"))
    intercept, age, sigma, top, half = (draws[x].to_numpy()[:, None] for x in fit.summary().index)
    means = relief(trial, intercept, age, top, half)
    assert np.all(np.abs(fit.predict()["mean"] - means.mean(axis=0)) < 0.1 * means.std(axis=0))
    logs = stats.norm.logpdf(trial["relief"], means, sigma)
    by_plain_weights = np.sum(np.log(len(logs)) - special.logsumexp(-logs, axis=0))
    assert fit.loo().elpd == pytest.approx(by_plain_weights, abs=0.1)
    slopes = np.mean(top * half / (half + trial["dose"]) ** 2, axis=1)
    assert fit.effects("dose").lms.item() == pytest.approx(slopes.mean(), abs=0.1 * slopes.std())


def test_its_mle_is_nonlinear_least_squares(example):
    trial, mle = example["trial"], example["fit"].mle
    best = optimize.least_squares(lambda t: relief(trial, *t) - trial["relief"], [0, 0, 20, 10])
    np.testing.assert_allclose(mle.table.mle.drop("sigma"), best.x, rtol=1e-4)
    assert mle.table.mle["sigma"] == pytest.approx(np.sqrt(np.mean(best.fun**2)))


def test_its_posterior_is_that_of_a_grid(example):
    """Given half and sigma, the rest is a regression under flat priors."""
    trial, flat = example["trial"], be.Prior("Flat")
    priors = {"Intercept": flat, "age": flat, "top(saturating(dose))": flat, "sigma": 3}
    priors["half(saturating(dose))"] = be.Prior("Uniform", lower=1, upper=100)
    formula = "relief ~ saturating(dose) + age"
    found = be.fit(formula, trial, terms=[saturating], priors=priors, seed=1).summary()
    rows = []
    for half in np.linspace(1, 100, 2000):
        x = np.column_stack([np.ones(140), trial["age"], relief(trial, 0, 0, 1, half)])
        beta, squares, *_ = np.linalg.lstsq(x, trial["relief"])
        rows.append([-squares[0] / 18 - np.linalg.slogdet(x.T @ x)[1] / 2, *beta, half])
    exact = special.softmax(np.array(rows)[:, 0]) @ np.array(rows)[:, 1:]
    assert np.all(np.abs(found.lms.drop("sigma") - exact) < 4 * found.mcse.drop("sigma"))


def test_a_vector_of_parameters_in_another_family_and_beside_groups():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"dose": rng.integers(4, size=400), "g": rng.integers(8, size=400)})
    table["y"] = rng.poisson(np.exp(np.array([0, 0.5, 0.8, 1.6])[table.dose]))
    mle = be.mle("y ~ rising(dose)", table, family="poisson", terms=[rising])
    logs = np.log(table.groupby("dose").y.mean())
    np.testing.assert_allclose(mle.table.mle, np.diff(logs, prepend=0), atol=1e-5)

    fit = be.fit("y ~ rising(dose) + (1 | g)", table, family="poisson", terms=[rising], seed=1)
    assert fit.diagnostics.ok
    assert "only where every term is linear" in fit.mle.reason
    contrasts = fit.effects("dose")
    assert np.all(
        np.abs(contrasts.lms - (np.exp(logs[1:]) - np.exp(logs[0])).values) < contrasts.sd
    )


def test_ridge_is_the_posterior_of_its_statement(tmp_path):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(40, 6)) * [1, 10, 100, 1, 0.1, 5] + 3
    y = (x / x.std(axis=0)) @ rng.normal(0, 0.3, 6) + rng.normal(size=40)
    table = pd.DataFrame(x, columns=list("abcdef")).assign(y=y)
    priors = {"*": be.Prior("Ridge"), "Intercept": be.Prior("Flat"), "sigma": 1}
    fit = be.fit("y ~ a + b + c + d + e + f", table, priors=priors, seed=1)

    unit, grid, rows = max(y.std(), 1) / x.std(axis=0), np.linspace(0.001, 3, 1500), []
    z, centred = (x - x.mean(axis=0)) * unit, y - y.mean()
    for sd in grid:
        precision = z.T @ z + np.eye(6) / sd**2
        beta = np.linalg.solve(precision, z.T @ centred)
        height = (beta @ z.T @ centred - np.linalg.slogdet(precision * sd**2)[1]) / 2
        rows.append([height + stats.t.logpdf(sd, 4), *(beta * unit), sd])
    exact = special.softmax(np.array(rows)[:, 0]) @ np.array(rows)[:, 1:]
    found = fit.summary().drop(["Intercept", "sigma"])
    assert fit.diagnostics.ok
    assert np.all(np.abs(found.lms - exact) < 4 * found.mcse)
    np.testing.assert_allclose(found.mle[:6], np.linalg.lstsq(z / unit, centred)[0])
    assert np.isnan(found.mle["sd(*)"])
    loaded = be.load(fit.save(tmp_path / "ridge.nc"))
    assert repr(loaded) == repr(fit)
    assert loaded.sensitivity().equals(fit.sensitivity())
