"""Predictions against closed forms, SciPy, statsmodels and fresh simulated data."""

import tracemalloc
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from scipy import stats
from scipy.special import expit

import bayes_est as be
from tests.after.simulated import LEVELS, RESPONSES, options, simulate

close = np.testing.assert_allclose
NUMERIC = [name for name in RESPONSES if name not in ("bernoulli", "ordinal", "categorical")]


@cache
def fitted(family, formula="x + f"):
    data = simulate(family, 300, 0, group_sd=0.7 * ("|" in formula))
    return be.fit(f"{RESPONSES[family]} ~ {formula}", data, seed=1, **options(family)), data


def test_a_normal_regression_has_the_classical_intervals():
    data = simulate("gaussian", 20, 0)
    fit = be.fit("y ~ x", data, priors="reference", draws=5000, seed=1)
    ours, mcse = fit.predict(), fit.summary()["mcse"]
    exact = smf.ols("y ~ x", data).fit().get_prediction(data).summary_frame()
    close(ours["mle"], exact["mean"], atol=1e-10)
    assert (abs(ours["mean"] - exact["mean"]) < 4 * (mcse.Intercept + abs(data.x) * mcse.x)).all()
    # A 2.5% quantile of 20,000 draws is known to about 0.025 of the sd.
    spread = exact["mean_se"], (exact["obs_ci_upper"] - exact["mean"]) / 2
    for prefix, theirs, sd in zip(("", "pred_"), ("mean", "obs"), spread, strict=True):
        for end in ("lower", "upper"):
            assert (abs(ours[prefix + end] - exact[f"{theirs}_ci_{end}"]) < 0.1 * sd).all()


def test_under_an_identity_link_the_mean_is_the_predictor_at_the_lms():
    fit, data = fitted("gaussian", "x + (x | g)")
    lms = fit.summary(group_effects=True)["lms"]
    own = [lms[f"{name}|g[" + data.g + "]"].to_numpy() + lms[name] for name in ("Intercept", "x")]
    close(fit.predict()["mean"], own[0] + own[1] * data.x, atol=1e-12)


def test_under_a_link_the_mean_is_sharper_than_the_raw_draws():
    data = {"y": np.arange(40) < 12}
    fit = be.fit("y ~ 1", data, family="bernoulli", priors="reference", seed=1)
    error = abs(fit.predict()["mean"].iloc[0] - 12 / 40)
    assert error < fit.summary().loc["mean", "mcse_mean"] / 2


@pytest.mark.parametrize("family", NUMERIC)
def test_predictive_intervals_cover_new_data(family):
    data = simulate(family, 3000, 1)
    fit = be.fit(
        f"{RESPONSES[family]} ~ x + f", data[:2000], seed=1, interval=0.8, **options(family)
    )
    new, table = data[2000:], fit.predict(data[2000:])
    table = table.xs("y", axis=1, level="response") if family == "mvnormal" else table
    inside = np.mean((new.y >= table.pred_lower) & (new.y <= table.pred_upper))
    strictly = np.mean((new.y > table.pred_lower) & (new.y < table.pred_upper))
    error = 4 * np.sqrt(0.8 * 0.2 * (1 / 1000 + 1 / 2000))
    assert strictly < 0.8 + error and inside > 0.8 - error
    if fit.problem.observation.support.discrete:
        assert (table[["pred_lower", "pred_upper"]] % 1 == 0).all(axis=None)


@pytest.mark.parametrize("family", RESPONSES)
def test_a_row_does_not_depend_on_the_others(family):
    fit, data = fitted(family, "poly(x, 2) + f")
    whole = fit.predict()
    close(fit.predict(data[-1:]), whole[-1:], rtol=1e-9)
    close(fit.predict(data[::-1]), whole[::-1], rtol=1e-9)
    draws = fit.predict_draws(data[:5])
    close(draws["mean"].quantile(0.025, ("chain", "draw")), whole["lower"][:5], rtol=1e-9)
    if family not in ("ordinal", "categorical"):
        noise = (draws["prediction"] - draws["mean"]).stack(all=("chain", "draw"))
        noise = noise.to_numpy().reshape(5, -1, noise.sizes["all"])[:, 0]
        assert (abs(noise.mean(axis=1)) < 4.5 * stats.sem(noise, axis=1)).all()
        assert abs(stats.spearmanr(noise[0], noise[1]).statistic) < 0.15


@pytest.mark.parametrize("family", ["ordinal", "categorical"])
def test_levels_get_a_column_each(family):
    fit, data = fitted(family)
    table, draws = fit.predict(data[:20]), fit.predict_draws(data[:20])
    assert list(table["mean"].columns) == LEVELS
    close(table["mean"].sum(axis=1), 1)
    close(table["mle"].sum(axis=1), 1)
    for position, level in enumerate(LEVELS):
        share = (draws["prediction"] == position).mean(("chain", "draw"))
        close(
            share, table["mean"][level], atol=4.5 * 0.5 / np.sqrt(draws["prediction"][..., 0].size)
        )


@pytest.mark.parametrize("groups", ["", " + (1 | g)"])
def test_an_offset_scales_the_prediction(groups):
    data = {"y": [2, 4, 6] * 4, "t": [1, 2, 3] * 4, "g": np.repeat(list("abcd"), 3)}
    fit = be.fit(f"y ~ offset(log(t)){groups}", data, family="poisson", seed=1)
    close(fit.predict({"t": [10], "g": ["a"]})["mle"], 20, rtol=1e-6)
    with pytest.raises(be.BayesEstError, match="'t'"):
        fit.predict({"g": ["a"]})


def test_gaps_give_nan_under_the_same_labels():
    fit, _ = fitted("gaussian")
    new = pd.DataFrame({"x": [1, np.nan, 2], "f": "a"}, index=[30, 10, 20])
    table = fit.predict(new)
    assert list(table.index) == [30, 10, 20] and list(table.isna().sum(axis=1)) == [0, 8, 0]
    assert list(fit.predict_draws(new)["mean"].isnull().all(("chain", "draw"))) == [0, 1, 0]
    assert fit.predict(new[1:2]).isna().all(axis=None) and fit.predict(new[:0]).shape == (0, 8)


def test_an_unknown_level_is_named_with_the_known_ones():
    with pytest.raises(be.BayesEstError, match=r"(?s)'f'.*'green'.*'a', 'b'"):
        fitted("gaussian")[0].predict({"x": [0], "f": ["green"]})


def test_rows_of_a_new_group_share_an_effect_with_the_fitted_covariance():
    fit, _ = fitted("gaussian", "x + (x | g)")
    new = {"x": [2.0, 2.0, 2.0, 2.0], "g": ["P", "P", "Q", "g1"]}
    with pytest.raises(be.BayesEstError, match="new group 'P'"):
        fit.predict(new)
    population = fit.predict_draws({"x": [2.0]}, groups=False)["mean"].to_numpy()
    means = fit.predict_draws(new, "sample")["mean"].to_numpy()
    effects = (means - population).reshape(-1, 4).T
    p = {
        name: draws.ravel()
        for name, draws in zip(fit.problem.names, fit.run.draws.values, strict=True)
    }
    first, second, cor = p["sd(Intercept|g)"], 2 * p["sd(x|g)"], p["cor(Intercept,x|g)"]
    scores = effects / np.sqrt(first**2 + 2 * cor * first * second + second**2)
    assert (scores[0] == scores[1]).all() and abs(np.corrcoef(scores[1:3])[0, 1]) < 0.1
    assert stats.kstest(scores[0], "norm").pvalue > 1e-3
    table = fit.predict(new, "sample")
    close(table["upper"], np.quantile(means, 0.975, axis=(0, 1)), atol=0.25 * effects[0].std())
    close(table[3:], fit.predict({"x": [2.0], "g": ["g1"]}))


def test_without_trials_the_probability_is_predicted():
    fit, data = fitted("binomial")
    close(30 * fit.predict(data[["x", "f"]])[["mean", "mle"]], fit.predict()[["mean", "mle"]])


def test_known_errors_and_censoring_shape_a_new_observation_only():
    data = simulate("gaussian", 400, 0).assign(s=1.0, top=lambda d: d.y.clip(upper=1))
    known = be.fit("y ~ x", data, se="s", seed=1).predict({"x": [0, 0], "s": [1, 10]})
    close(known.pred_upper - known["mean"], [1.96, 19.6], rtol=0.02)
    censored = be.fit("top ~ x", data, censor=(None, 1), seed=1).predict({"x": [4]}).iloc[0]
    assert censored["pred_upper"] == 1 < censored["lower"]


def test_the_mle_is_missing_only_in_rows_that_need_a_missing_estimate():
    data = pd.DataFrame({"f": list("aaaabbbbcccc"), "y": [0, 1, 1, 1, 0, 0, 1, 1, 0, 0, 0, 0]})
    table = be.fit("y ~ f", data, family="bernoulli", seed=1).predict({"f": list("abc")})
    close(table["mle"], [0.75, 0.5, np.nan], rtol=1e-6)


def test_one_seed_gives_one_prediction():
    first, data = fitted("poisson", "x + (1 | g)")
    second = be.fit("y ~ x + (1 | g)", data, family="poisson", seed=1, cores=1)
    new = data[:9].assign(g=list("PPQ") + ["g1"] * 6)
    assert first.predict(new, "sample").equals(second.predict(new, "sample"))
    assert first.predict_draws(new, "sample").equals(second.predict_draws(new, "sample"))


@pytest.mark.slow
def test_memory_does_not_grow_with_draws_times_rows():
    rng, rows = np.random.default_rng(0), 10_000
    fit = be.fit("y ~ x", {"y": rng.normal(size=rows), "x": rng.normal(size=rows)}, seed=1)
    fitted("gaussian")[0].loo(), fitted("gaussian")[0].predict()
    tracemalloc.start()
    fit.predict(), fit.loo(), fit.effects("x"), fit.sensitivity()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * rows * fit.run.draws.values[0].size / 5
    with pytest.raises(be.BayesEstError, match="at most 50,000,000 numbers"):
        fit.predict_draws({"x": np.zeros(100_000)})


def test_what_cannot_predict_says_why():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m"), observed=[0.0, 1.0])
    with pytest.raises(be.BayesEstError, match=r"no pm\.Data"):
        be.fit(model, seed=1).predict({"x": [1]})
    fit, data = fitted("gaussian")
    reduced = replace(fit, problem=replace(fit.problem, has_rows=False))
    for ask in (reduced.predict, reduced.loo, reduced.sensitivity, lambda: reduced.effects("x")):
        with pytest.raises(be.BayesEstError, match="needs the fitted rows"):
            ask()
    close(reduced.predict(data), fit.predict())


def test_logistic_effects_are_statsmodels_average_margins():
    fit, data = fitted("bernoulli")
    margins = smf.logit("y ~ f + x", data).fit(disp=0, tol=1e-12).get_margeff(dummy=True)
    ours = pd.concat([fit.effects("f"), fit.effects("x")])
    assert list(ours.index) == ["f[b]", "x"]
    close(ours["mle"], margins.margeff, rtol=1e-6)
    close(ours["sd"], margins.margeff_se, rtol=0.1)
    a, b, c = fit.run.draws.values.reshape(3, -1, 1)
    p = expit(a + b * data.x.to_numpy() + c * (data.f == "b").to_numpy())
    close(ours.loc["x", "median"], np.median((b * p * (1 - p)).mean(axis=1)), rtol=1e-6)


def test_effects_go_through_transforms_and_count_weights():
    data = simulate("gaussian", 60, 0).assign(w=np.arange(60) % 3 + 1, u=lambda d: np.exp(4 * d.z))
    fit = be.fit("y ~ log(u) + x * f + bs(z, df=4)", data.assign(z=data.x**3), weights="w", seed=1)
    slope = fit.summary().loc["log(u)", "mle"] * np.average(1 / data.u, weights=data.w)
    close(fit.effects("u")["mle"], slope, rtol=1e-3)
    mle, share = fit.summary()["mle"], np.average(data.f == "b", weights=data.w)
    close(fit.effects("x")["mle"], mle["x"] + share * mle["x:f[b]"], rtol=1e-6)
    assert np.isfinite(fit.effects("z")).all(axis=None)
    with pytest.raises(be.BayesEstError, match="Valid names: 'u', 'x', 'f', 'z'"):
        fit.effects("y")


def test_effects_on_the_levels_cancel():
    table = fitted("ordinal", "x + (1 | g)")[0].effects("x").loc["x"]
    assert (
        abs(table["mle"].sum()) < 1e-9
        and table.loc["low", "upper"] < 0 < table.loc["high", "lower"]
    )
