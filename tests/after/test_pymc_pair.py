"""PyMC's own functions on a fit's draws and model, against SciPy and the compiled likelihood."""

from dataclasses import replace

import arviz as az
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_est as be
from tests.after.simulated import RESPONSES, options, simulate

close = np.testing.assert_allclose
pytestmark = pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
PYTHON = {"progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
SHORT = {"draws": 100, "seed": 1}
STEP = 25


def rows_of(family):
    data = simulate(family, 150, 0, group_sd=0.5)
    return data.assign(x=data.x + 5, w=np.arange(150) % 3 + 1, e=np.arange(150) % 4 > 0, s=0.7)


def thinned(fit):
    return fit.idata.isel(draw=slice(None, None, STEP))


def assert_paired(fit):
    """The model has no variable beyond the draws, and gives the fit's own likelihood at them."""
    model, few = fit.pymc_model, thinned(fit)
    assert {rv.name for rv in model.free_RVs} <= set(few["posterior"])
    (theirs,) = pm.compute_log_likelihood(few, model=model, **PYTHON)["log_likelihood"].values()
    rows = fit.pointwise("a test")
    ours = np.vstack(list(rows.map(lambda _, loglik: loglik, 1))).T * rows.weights
    close(theirs, ours.reshape(4, -1, len(rows.weights))[:, ::STEP], rtol=1e-7, atol=1e-9)
    if model.deterministics:
        for name, values in pm.compute_deterministics(few, model=model, **PYTHON).items():
            close(values, few["posterior"][name], atol=1e-9)
    prior = pm.stats.compute_log_prior(few, model=model, **PYTHON)["log_prior"]
    assert all(np.isfinite(each).all() for each in prior.values())
    drawn = pm.sample_posterior_predictive(few, model, random_seed=1, **PYTHON)
    assert next(iter(drawn["posterior_predictive"].values())).shape[2] == len(rows.weights)


@pytest.mark.slow
@pytest.mark.parametrize("family", RESPONSES)
@pytest.mark.parametrize(("terms", "weights"), [("x + f", None), ("x + (x | g)", "w")])
def test_every_family_is_paired(family, terms, weights):
    formula = f"{RESPONSES[family]} ~ {terms}"
    assert_paired(be.fit(formula, rows_of(family), weights=weights, **SHORT, **options(family)))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("formula", "settings"),
    [
        ("y ~ x + (x + z | g) + (1 | f)", {}),
        ("y ~ x + (x || g)", {"se": "s"}),
        (["y ~ x + offset(z)", "sigma ~ x + (1 | g)"], {}),
        ("y ~ x + (x | g)", {"priors": {"x": 0.5, "cor(g)": be.Prior("LKJ", eta=3)}}),
        ("y ~ x", {"priors": "reference", "censor": (-1, 1)}),
        ("y ~ x + (1 | g)", {"event": "e", "weights": "w"}),
    ],
)
def test_every_option_is_paired_after_loading(formula, settings, tmp_path):
    data = rows_of("gaussian")
    data["y"] = data.y.clip(*settings.get("censor", ()))
    assert_paired(be.load(be.fit(formula, data, **SHORT, **settings).save(tmp_path / "fit.nc")))


def test_pymc_predicts_the_classical_interval_of_a_penguin():
    fit = be.fit("body_mass_g ~ flipper_length_mm", be.penguins(), seed=1)
    drawn = pm.sample_posterior_predictive(fit.idata, fit.pymc_model, random_seed=1, **PYTHON)
    first = drawn["posterior_predictive"]["body_mass_g"][..., 0]
    close(np.quantile(first, [0.025, 0.975]), [2434, 3991], atol=100)
    assert list(az.summary(fit.idata).index) == list(fit.summary().index)


def test_the_log_prior_is_of_the_reported_effects():
    data = rows_of("gaussian")
    fit = be.fit("y ~ x + (x | g)", data, **SHORT)
    few = thinned(fit)
    prior = pm.stats.compute_log_prior(few, model=fit.pymc_model, **PYTHON)["log_prior"]
    p, prior = (each.isel(chain=0, draw=0) for each in (few["posterior"], prior))
    a, b, r = (float(p[name]) for name in ("sd(Intercept|g)", "sd(x|g)", "cor(Intercept,x|g)"))
    joint = stats.multivariate_normal(cov=[[a * a, r * a * b], [r * a * b, b * b]])
    close(prior["Intercept|g"] + prior["x|g"], joint.logpdf(np.c_[p["Intercept|g"], p["x|g"]]))
    level = fit.problem.priors[0].prior.log_density([p["Intercept"] + p["x"] * data.x.mean()])
    close(prior["Intercept"], level)


def test_an_own_model_keeps_its_fitted_data_and_can_take_new():
    data = rows_of("gaussian")
    with pm.Model(coords={"row": data.index}) as model:
        x, slope = (
            pm.Data("x", data.x, dims="row"),
            pm.Normal("b", 0, pm.Data("sd", 2.0), initval=1),
        )
        mean = pm.Deterministic("mean", slope * x, dims="row")
        pm.Normal("y", mean, 1, observed=pm.Data("seen", data.y, dims="row"), dims="row")
    fit = be.fit(model, **SHORT)
    pm.set_data({"x": [100.0, 200.0], "seen": [0.0, 0.0]}, model, coords={"row": ["p", "q"]})
    few = thinned(fit)
    b = few["posterior"]["b"].to_numpy()[..., None]
    loglik = pm.compute_log_likelihood(few, model=fit.pymc_model, **PYTHON)["log_likelihood"]["y"]
    close(loglik, stats.norm.logpdf(data.y, b * data.x.to_numpy()))
    pm.set_data({"x": [-50.0], "seen": [0.0]}, fit.pymc_model, coords={"row": ["r"]})
    for each, at in ((model, [100, 200]), (fit.pymc_model, [-50])):
        drawn = pm.sample_posterior_predictive(few, each, random_seed=1, **PYTHON)
        close(drawn["posterior_predictive"]["y"], b * at, atol=4.5)


def test_a_summary_of_rows_is_no_model():
    fit = be.fit("y ~ x", rows_of("gaussian"), seed=1)
    with pytest.raises(be.BayesEstError, match="needs the fitted rows"):
        _ = replace(fit, problem=replace(fit.problem, has_rows=False)).pymc_model
