"""LOO, comparison and sensitivity against exact answers and ArviZ on the full matrix."""

import arviz_stats as azs
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.formula.api as smf
import xarray as xr
from arviz_stats.base import array_stats
from scipy import special, stats

import bayes_est as be
from bayes_est.comparison.psis import leave_one_out, tail_length
from bayes_est.problems.pymc_model import densities as own_model
from tests.after.simulated import RESPONSES, options, simulate

close = np.testing.assert_allclose
DATA = simulate("gaussian", 60, 0, group_sd=0.7)


def with_groups(fit, **groups):
    """The fit's draws with further groups, each from arrays (chains, draws, ...) by name."""
    tree = fit.idata.copy()
    for group, arrays in groups.items():
        dims = ("chain", "draw", "row")
        tree[group] = xr.Dataset({name: (dims[: a.ndim], a) for name, a in arrays.items()})
    return tree


def normal_loglik(fit, data):
    a, b, sigma = fit.run.draws.values[..., None]
    return stats.norm.logpdf(data.y, a + b * data.x.to_numpy(), sigma)


@pytest.fixture(scope="module")
def line():
    return be.fit("y ~ x", DATA, seed=1)


@pytest.fixture(scope="module")
def own_line():
    with pm.Model() as model:
        mean = pm.Normal("a", 0, 3) + pm.Normal("b", 0, 0.2) * pm.Data("x", DATA.x)
        sigma = pm.HalfNormal("s", 3)
        pm.Normal("first", mean[:20], sigma, observed=DATA.y[:20])
        pm.Normal("second", mean[20:], sigma, observed=DATA.y[20:])
    return be.fit(model, seed=1)


@pytest.mark.parametrize("draws", [100, 1000, 4001])
def test_psis_equals_arviz_on_light_heavy_and_tied_tails(draws):
    rng = np.random.default_rng(draws)
    loglik = -np.geomspace(1e-3, 30, 40)[:, None] * rng.normal(size=(40, draws)) ** 2 - 900
    loglik[::7] = np.round(loglik[::7], 4)
    weights, shape = array_stats.psislw(loglik, r_eff=0.7)
    ours = leave_one_out(loglik.copy(), tail_length(draws, 0.7))
    close(ours[0], special.logsumexp(weights + loglik, axis=1), rtol=1e-12)
    close(ours[2], shape, rtol=1e-7)


def test_a_row_that_no_parameter_affects_keeps_its_density():
    close(leave_one_out(np.full((1, 400), -2.0), 60)[:2], -2.0)


def test_loo_equals_arviz(line):
    theirs = azs.loo(with_groups(line, log_likelihood={"y": normal_loglik(line, DATA)}), True)
    ours = line.loo()
    for name in ("elpd", "se", "p", "good_k", "n_samples", "n_data_points", "elpd_i", "pareto_k"):
        close(ours[name], theirs[name], rtol=1e-8, atol=1e-10)


def test_loo_agrees_with_exact_leave_one_out():
    ours = be.fit("y ~ x", DATA, priors="reference", draws=4000, seed=1).loo()
    exact = []
    for row in DATA.index:
        rest = smf.ols("y ~ x", DATA.drop(row)).fit()
        at = rest.get_prediction(DATA.loc[[row]])
        exact += [*stats.t.logpdf(DATA.y[row], rest.df_resid, at.predicted_mean, at.se_obs)]
    close(ours.elpd_i, exact, atol=0.03)
    assert ours.elpd == pytest.approx(sum(exact), abs=0.1)


@pytest.mark.parametrize("family", RESPONSES)
def test_loo_is_near_aic_in_a_large_sample(family):
    fit = be.fit(f"{RESPONSES[family]} ~ x", simulate(family, 500, 2), seed=1, **options(family))
    assert -2 * fit.loo().elpd == pytest.approx(fit.mle.aic, abs=2)


def test_multilevel_censored_loo_equals_arviz():
    data = DATA.assign(y=DATA.y.clip(upper=1))
    fit = be.fit("y ~ x + (1 | g)", data, censor=(None, 1), seed=1)
    p = dict(zip(fit.problem.names, fit.run.draws.values[..., None], strict=True))
    effects = np.concatenate([p[f"Intercept|g[{g}]"] for g in data.g], axis=-1)
    normal = stats.norm(p["Intercept"] + p["x"] * data.x.to_numpy() + effects, p["sigma"])
    loglik = np.where(data.y == 1, normal.logsf(1), normal.logpdf(data.y))
    theirs = azs.loo(with_groups(fit, log_likelihood={"y": loglik}), True)
    close(fit.loo(refit=False).elpd_i, theirs.elpd_i)


def test_a_weight_counts_as_that_many_observations():
    data = DATA.assign(w=np.arange(60) % 4 + 1)
    fit, repeated = be.fit("y ~ x", data, weights="w", seed=1), data.loc[data.index.repeat(data.w)]
    tree = with_groups(fit, log_likelihood={"y": normal_loglik(fit, repeated)})
    ours, theirs = fit.loo(), azs.loo(tree)
    for name in ("elpd", "se", "p", "n_data_points", "elpd_i"):
        close(ours[name], theirs[name])
    fits = {"line": fit, "flat": be.fit("y ~ 1", data, weights="w", seed=1)}
    by_arviz = azs.compare({name: each.loo() for name, each in fits.items()}, round_to="none")
    close(be.compare(fits)["dse"], by_arviz["dse"].astype(float), atol=1e-9)
    close(
        fit.sensitivity()["likelihood"], azs.psense(tree, group="likelihood").to_dataarray(), 1e-3
    )


def test_an_influential_row_is_warned_of_by_its_label():
    data = DATA[:15].set_axis(list("abcdefghijklmno"))
    data.loc["c", ["x", "y"]] = 9, -20
    with pytest.warns(UserWarning, match="LOO is unreliable"):
        shapes = be.fit("y ~ x", data, seed=1).loo(refit=False).pareto_k
    assert shapes.idxmax() == "c"


def test_an_own_model_joins_its_observed_variables(own_line, monkeypatch):
    monkeypatch.setattr(own_model, "MOST_NUMBERS", 25 * own_line.run.draws.values[0].size)
    tree = with_groups(own_line, log_likelihood={"y": normal_loglik(own_line, DATA)})
    ours = own_line.loo()
    close(ours.elpd_i, azs.loo(tree, True).elpd_i)
    assert list(ours.elpd_i["row"][19:21]) == ["first[19]", "second[0]"]


def test_an_own_model_keeps_the_data_that_were_fitted(own_line):
    before = own_line.loo().elpd
    pm.set_data({"x": np.zeros(60)}, own_line.problem.pymc_model)
    assert own_line.loo().elpd == before


def test_sensitivity_equals_arviz(own_line):
    priors = {
        "Intercept": be.Prior("Normal", mu=0, sigma=3),
        "x": be.Prior("Normal", mu=0, sigma=0.2),
        "sigma": be.Prior("HalfNormal", sigma=3),
    }
    for fit in (own_line, be.fit("y ~ x", DATA, priors=priors, seed=1)):
        a, b, sigma = fit.run.draws.values
        log_prior = -((a / 3) ** 2 + (b / 0.2) ** 2 + (sigma / 3) ** 2) / 2
        tree = with_groups(
            fit, log_likelihood={"y": normal_loglik(fit, DATA)}, log_prior={"p": log_prior}
        )
        ours, theirs = fit.sensitivity(), azs.psense_summary(tree, round_to=12)
        close(ours[["prior", "likelihood"]], theirs[["prior", "likelihood"]], rtol=1e-3)
        assert list(ours["diagnosis"]) == list(theirs["diagnosis"])
        assert "conflict" in ours["diagnosis"].iloc[1]


def test_the_prior_of_an_array_that_another_variable_multiplies_is_scaled():
    with pm.Model() as model:
        size, effect = pm.LogNormal("size", 0, 0.1), pm.Normal("effect", 2, 0.1, shape=2)
        pm.Normal("y", size * effect[np.arange(60) % 2], 1, observed=DATA.y)
    fit = be.fit(model, seed=1)
    size, *effects = fit.run.draws.values
    log_prior = stats.lognorm(0.1).logpdf(size) + stats.norm(2, 0.1).logpdf(effects).sum(axis=0)
    theirs = azs.psense(with_groups(fit, log_prior={"p": log_prior}), group="prior")
    close(fit.sensitivity()["prior"], np.r_[theirs["size"], theirs["effect"]], rtol=1e-3)


def test_flat_priors_fixed_values_and_group_effects_are_not_scaled():
    flat = {name: be.Prior("Flat") for name in ("Intercept", "x")}
    fit = be.fit("y ~ x + (1 | g)", DATA, priors=flat | {"sigma": 1, "sd(Intercept|g)": 1}, seed=1)
    table = fit.sensitivity()
    assert (table["prior"] == 0).all() and list(table["likelihood"] > 0) == [1, 1, 0, 0]


def test_own_models_without_a_clear_likelihood_say_so():
    with pm.Model() as potential:
        pm.Potential("pull", -(pm.Normal("m") ** 2))
    with pm.Model() as empty:
        pm.Normal("m")
    for model, words in ((potential, "Potential"), (empty, "observed=")):
        fit = be.fit(model, seed=1)
        for ask in (fit.loo, fit.sensitivity):
            with pytest.raises(be.BayesEstError, match=words):
                ask()


def test_compare_equals_arviz_with_aic_beside_it(line, own_line):
    fits = {"flat": be.fit("y ~ 1", DATA, seed=1), "line": line, "own": own_line}
    ours = be.compare(fits)
    theirs = azs.compare({name: fit.loo() for name, fit in fits.items()}, round_to="none")
    assert list(ours.index) == list(theirs.index)
    columns = ["elpd", "se", "p", "elpd_diff", "dse"]
    close(ours[columns], theirs[columns].astype(float), atol=1e-9)
    close(ours["weight"], theirs["weight"].astype(float), atol=0.01)
    # statsmodels does not count sigma.
    close(ours.loc[["line", "own"], "aic"], smf.ols("y ~ x", DATA).fit().aic + 2)


COUNTS = pd.DataFrame({"y": [1, 2, 3, 4, 5, 6] * 4, "w": 2, "e": [1, 1, 0] * 8})


@pytest.mark.parametrize(
    ("formula", "data", "settings", "words"),
    [
        ("log(y) ~ 1", COUNTS, {}, "different values"),
        ("y ~ 1", COUNTS[::-1].reset_index(), {}, "different values"),
        ("y ~ 1", COUNTS[1:], {}, "24 and 23 rows"),
        ("y ~ 1", COUNTS, {"family": "poisson"}, "density"),
        ("y ~ 1", COUNTS, {"weights": "w"}, "weights"),
        ("y ~ 1", COUNTS, {"event": "e"}, "censor"),
    ],
)
def test_compare_refuses_other_data(formula, data, settings, words):
    fits = {"a": be.fit("y ~ 1", COUNTS, seed=1), "b": be.fit(formula, data, seed=1, **settings)}
    with pytest.raises(be.BayesEstError, match=words):
        be.compare(fits)


def test_compare_sees_dropped_rows_behind_equal_responses():
    data = DATA.assign(y=np.arange(60) < 30)
    data.loc[0, "x"] = data.loc[1, "z"] = np.nan
    fits = {x: be.fit(f"y ~ {x}", data, family="bernoulli", seed=1) for x in "xz"}
    with pytest.raises(be.BayesEstError, match="dropped different rows"):
        be.compare(fits)


def test_compare_pairs_rows_by_label():
    data = simulate("bernoulli", 120, 0)
    one, other = data.sort_values(["y", "x"]), data.sort_values(["y", "z"])

    def compared(first, second):
        formulas = {"y ~ x": first, "y ~ x + f": second}
        fits = {f: be.fit(f, rows, family="bernoulli", seed=1) for f, rows in formulas.items()}
        return be.compare(fits)["dse"].max(), fits

    ours, fits = compared(one, other)
    a, b = (fit.loo().elpd_i.to_series() for fit in fits.values())
    assert ours == pytest.approx((a - b).std(ddof=0) * np.sqrt(120))
    assert compared(data[1:], data[1:].reset_index())[0] == pytest.approx(ours, rel=0.1)
    with pytest.raises(be.BayesEstError, match="column 'x' has its values in other rows"):
        compared(one.reset_index(), other.reset_index())
    with pytest.raises(be.BayesEstError, match="different labels"):
        compared(one.groupby("y").head(20), one.groupby("y").tail(20))


def test_compare_wants_a_dict_of_fits(line):
    for bad in ([line, line], {"a": line}, {"a": line, "b": line.mle}):
        with pytest.raises(be.BayesEstError, match="fit"):
            be.compare(bad)
