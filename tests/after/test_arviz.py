"""ArviZ's checks of a model, run on `to_arviz`; and R²."""

import arviz_plots as azp
import arviz_stats as azs
import numpy as np
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import bayes_est as be
from bayes_est.comparison.loo import _efficiency
from bayes_est.goodness_of_fit import arviz_tree
from tests.after.simulated import RESPONSES, options, simulate

close = np.testing.assert_allclose
DATA = simulate("gaussian", 30, 0, group_sd=0.7)
GROUPS = {
    *("posterior", "sample_stats", "observed_data", "constant_data", "log_likelihood"),
    *("log_prior", "prior", "prior_predictive", "posterior_predictive"),
}
STATISTICS = [
    *("loo", "loo_pit", "loo_expectations", "loo_metrics", "loo_score", "loo_influence"),
    *("metrics", "psense", "psense_summary", "summary", "diagnose"),
]
PLOTS = [
    *("ppc_dist", "ppc_pit", "ppc_dist_pit", "ppc_interval", "ppc_tstat", "loo_pit"),
    *("loo_interval", "prior_posterior", "psense_dist", "psense_quantities"),
]


def plot(name, *arguments, **keywords):
    drawn = getattr(azp, f"plot_{name}")(*arguments, backend="none", **keywords)
    assert isinstance(drawn, azp.PlotCollection)


def workflow(tree, slope):
    for name in STATISTICS:
        assert getattr(azs, name)(tree) is not None
    for name in PLOTS:
        plot(name, tree)
    for name in ("ppc_dist", "ppc_tstat", "ppc_interval"):
        plot(name, tree, group="prior_predictive")
    plot("khat", azs.loo(tree, pointwise=True))
    plot("compare", azs.compare({"a": tree, "b": tree}))
    plot("bf", tree, var_names=slope)
    plot("lm", tree, x="x")
    assert np.isfinite(azs.loo_r2(tree, "y").mean)
    assert np.isfinite(azs.loo_i(0, tree).elpd + azs.loo_subsample(tree, 10).elpd)


@pytest.fixture(scope="module")
def line():
    return be.fit("y ~ x", DATA, seed=1)


@pytest.mark.slow
def test_the_workflow_runs_on_a_formula():
    fit = be.fit("y ~ x + (1 | g)", DATA, seed=1)
    workflow(tree := fit.to_arviz(draws=100), "x")
    r2 = azs.residual_r2(tree, "y", "y", summary=False, group="posterior_expected")
    assert r2.mean() == pytest.approx(fit.r2().lms["R2"], abs=0.03)


@pytest.mark.slow
def test_the_workflow_runs_on_a_pymc_model():
    with pm.Model(coords={"case": DATA.index + 100}) as model:
        mean = pm.Normal("a", 5, 3) + pm.Normal("b") * pm.Data("x", DATA.x, dims="case")
        pm.Normal("y", mean, pm.HalfNormal("s", 3), observed=DATA.y, dims="case")
    fit = be.fit(model, seed=1)
    workflow(fit.to_arviz(draws=100), "b")
    tree = fit.to_arviz()
    assert set(tree.children) == GROUPS and tree["observed_data"]["case"][0] == 100
    close(azs.loo(tree).elpd, fit.loo(refit=False).elpd)
    close(tree["log_prior"]["a"], stats.norm(5, 3).logpdf(tree["posterior"]["a"]), rtol=1e-6)
    assert tree["prior_predictive"]["y"].mean() == pytest.approx(5, abs=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("family", RESPONSES)
def test_every_family(family):
    data = simulate(family, 40, 1)
    fit = be.fit(f"{RESPONSES[family]} ~ x", data, seed=1, **options(family))
    tree = fit.to_arviz()
    assert set(tree.children) >= GROUPS
    # ArviZ would count the variable behind a correlation twice in the draws' efficiency.
    close(azs.loo(tree, reff=_efficiency(fit.run)).elpd, fit.loo(refit=False).elpd)
    (y,), (drawn,) = (tree[x].data_vars.values() for x in ("observed_data", "posterior_predictive"))
    assert 0.02 < (drawn.mean(y.dims) < y.mean()).mean() < 0.98
    tree = tree.sel(response="z") if family == "mvnormal" else tree
    assert 0.3 < azs.loo_pit(tree).to_dataarray().mean() < 0.7
    few = tree.isel(draw=slice(100), missing_dims="ignore")
    if family == "bernoulli":
        plot("ppc_pava", few), plot("loo_pava", few), plot("ppc_pava_residuals", few, x_var="x")
    elif family in ("ordinal", "categorical"):
        plot("ppc_pava", few, data_type=family)
    elif y.dtype.kind == "i":
        plot("ppc_rootogram", few)


def test_the_densities_and_simulations_are_the_models(line):
    tree, sd = line.to_arviz(), line.problem.priors[1].prior.arguments["sigma"]
    a, b, sigma = line.run.draws.values[..., None]
    normal = stats.norm(a + b * DATA.x.to_numpy(), sigma)
    close(tree["log_likelihood"]["y"], normal.logpdf(DATA.y))
    close(tree["log_prior"]["x"], stats.norm(0, sd).logpdf(b[..., 0]))
    assert (
        stats.kstest(normal.cdf(tree["posterior_predictive"]["y"]).ravel(), "uniform").pvalue
        > 0.001
    )
    a, b, sigma = (tree["prior"][x].to_numpy()[..., None] for x in ("Intercept", "x", "sigma"))
    noise = (tree["prior_predictive"]["y"] - a - b * DATA.x.to_numpy()) / sigma
    for standard in (noise.to_numpy().ravel(), b.ravel() / sd):
        assert stats.kstest(standard, "norm").pvalue > 0.001
    close(azs.psense(tree).to_dataarray(), line.sensitivity()["prior"], rtol=1e-3)
    assert tree.identical(line.to_arviz()) and "prior" not in line.idata


@pytest.mark.slow
def test_weights_and_censoring():
    data = simulate("weibull", 30, 0).assign(w=np.arange(30) % 2 + 1, e=np.arange(30) % 3 > 0)
    fit = be.fit("y ~ x", data, family="weibull", weights="w", event="e", seed=1)
    tree = fit.to_arviz()
    close(azs.loo(tree).elpd, fit.loo(refit=False).elpd)
    close(tree["constant_data"]["y"], data.e.repeat(data.w))
    plot("ppc_censored", tree)


def test_an_improper_prior_has_no_draws():
    with pytest.warns(UserWarning, match="leaves out 'prior', 'prior_predictive'"):
        tree = be.fit("y ~ x", DATA, priors="reference", seed=1).to_arviz(draws=10)
    assert set(tree.children) >= GROUPS - {"prior", "prior_predictive"}


def test_the_size_is_limited(line, monkeypatch):
    monkeypatch.setattr(arviz_tree, "MOST_NUMBERS", 30 * 4 * 110)
    with pytest.warns(UserWarning, match="keeps 110 of"):
        assert line.to_arviz()["posterior"].sizes["draw"] == 110
    monkeypatch.setattr(arviz_tree, "MOST_NUMBERS", 1000)
    with pytest.raises(be.BayesEstError, match="Set draws="):
        line.to_arviz()
    assert line.to_arviz(draws=20)["log_likelihood"]["y"].shape == (4, 20, 30)


def test_r2_of_a_regression(line):
    ours, (a, b, _) = line.r2().loc["R2"], line.run.draws.values[..., None]
    mean = a + b * DATA.x.to_numpy()
    draws = mean.var(axis=-1) / (mean.var(axis=-1) + (DATA.y.to_numpy() - mean).var(axis=-1))
    assert ours.mle == pytest.approx(smf.ols("y ~ x", DATA).fit().rsquared)
    assert ours.lms == pytest.approx(draws.mean(), abs=0.1 * draws.std())
    assert ours.sd == pytest.approx(draws.std(), rel=0.1) and ours.mle_se > 0


@pytest.mark.slow
def test_r2_of_groups_responses_and_events():
    fit = be.fit("y ~ x + (1 | g)", DATA, seed=1)
    table, p = fit.r2(), dict(zip(fit.problem.names, fit.run.draws.values[..., None], strict=True))
    typical = p["x"] * DATA.x.to_numpy()
    mean = typical + np.concatenate([p[f"Intercept|g[{g}]"] for g in DATA.g], axis=-1)
    total = mean.var(axis=-1) + (DATA.y.to_numpy() - mean).var(axis=-1)
    close(table.lms, [np.mean(x.var(axis=-1) / total) for x in (mean, typical)], atol=0.01)
    both = be.fit("y + z ~ x", DATA, family="mvnormal", seed=1).r2()
    close(both.mle, [smf.ols(f"{y} ~ x", DATA).fit().rsquared for y in "yz"])
    events = DATA.assign(y=1 * (DATA.y > 0))
    chance = smf.logit("y ~ x", events).fit(disp=0).predict()
    ours = be.fit("y ~ x", events, family="bernoulli", seed=1).r2().mle["R2"]
    assert ours == pytest.approx(chance.var() / (chance.var() + np.var(events.y - chance)), 1e-5)
    assert be.fit("y ~ 1", DATA, seed=1).r2().lms["R2"] == 0
    with pytest.raises(be.BayesEstError, match="one of several levels"):
        be.fit("y ~ x", simulate("ordinal", 40, 0), family="ordinal", seed=1).r2()
