"""Default priors give way to plentiful data, and follow an offset's units."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import bayes_est as be
from tests.checks import assert_means, codes


def assert_weak(fit, names):
    rows = fit.summary().loc[names]
    assert fit.diagnostics.ok and "prior_conflict" not in codes(fit)
    assert (rows.lower < rows.mle).all() and (rows.mle < rows.upper).all(), rows


def test_strong_effects_between_categories():
    formula = "species ~ bill_length_mm + bill_depth_mm"
    fit = be.fit(formula, be.penguins(), family="categorical", seed=1)
    assert_weak(fit, list(fit.summary().index))
    assert 2.21 < fit.summary().lms["Chinstrap.bill_length_mm"] < 2.89  # The MLE, and a flat prior.


def test_strong_effects_on_ordered_levels():
    rng = np.random.default_rng(0)
    x = rng.normal(size=300)
    y = np.digitize(20 * x + rng.logistic(size=300), [-25, -5, 15, 30])
    assert_weak(
        be.fit("y ~ x", {"x": x, "y": y}, family="ordinal", seed=1), ["x", "cut[1]", "cut[4]"]
    )


def test_a_separated_level_does_not_hold_back_a_strong_slope():
    rng, level = np.random.default_rng(0), np.arange(600) < 40
    x = rng.normal(size=600)
    data = {"x": x, "level": level, "y": level | (15 * x + rng.logistic(size=600) > 0)}
    assert_weak(be.fit("y ~ x + level", data, family="bernoulli", seed=1), ["x"])


def exposed(family, rng):
    x, t = rng.normal(size=120), rng.uniform(0.5, 3, 120)
    latent = x / 2 + np.log(t) + rng.logistic(size=120)
    y = {
        "ordinal": np.digitize(latent, [-0.5, 1.5]),
        "categorical": np.array(list("abc"))[np.digitize(latent, [-0.5, 1.5])],
        "bernoulli": latent > 0.5,
        "poisson": rng.poisson(t * np.exp(x / 2)),
        "lognormal": np.exp(latent),
    }[family]
    return pd.DataFrame({"x": x, "t": t, "y": y, "f": list("pq") * 60})


@pytest.mark.parametrize("terms", ["x", "0 + f + x"])
@pytest.mark.parametrize("family", ["ordinal", "categorical", "bernoulli", "poisson", "lognormal"])
def test_an_offset_in_years_or_in_seconds(family, terms):
    data, seconds = exposed(family, np.random.default_rng(0)), 31_557_600
    formula = f"y ~ {terms} + offset(log(t))"
    years, other = (
        be.fit(formula, data.assign(t=data.t * unit), family=family, seed=seed)
        for seed, unit in enumerate((1, seconds))
    )
    rows = years.summary()
    shift = np.where(rows.index.str.contains("cut"), 1, -1) * np.log(seconds)
    shift *= rows.index.str.contains(r"cut|Intercept|f\[")
    if family == "ordinal" and terms != "x":
        rows, shift = rows.loc[["x"]], 0.0  # The levels and the thresholds share the shift.
    assert_means(other, rows.lms + shift, rows.mcse.to_numpy())


def test_a_few_huge_exposures():
    t = np.repeat([1, 1e6], [30, 3])
    data = {"t": t, "y": np.random.default_rng(0).poisson(2e-3 * t)}
    fit = be.fit("y ~ offset(log(t))", data, family="poisson", seed=1)
    assert_weak(fit, ["Intercept"])
    assert fit.problem.priors[0].prior.arguments["mu"] == approx(np.log(data["y"].sum() / t.sum()))
