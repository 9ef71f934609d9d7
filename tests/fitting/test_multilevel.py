"""Multilevel models: against lme4, against hand-written PyMC, and at the defaults."""

from functools import partial

import arviz as az
import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose

import bayes_est as be
from bayes_est.estimators.map.mode import conditional_modes
from bayes_est.estimators.map.search import marginal_likelihood
from bayes_est.numerics.optimise import maximise
from bayes_est.problems.build import formulate
from tests.checks import assert_means, codes, table
from tests.multilevel import LME4, NAMES, QUADRATURE, arguments


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in LME4 if not LME4[name]["options"]])
def test_the_gaussian_mle_is_that_of_lme4(name):
    formula, data, options = arguments(name)
    case, mle = LME4[name], be.mle(formula, data, **options)
    assert mle.loglik == pytest.approx(case["loglik"], abs=1e-4)
    assert_allclose(
        mle.table["mle"][list(case["estimates"])], list(case["estimates"].values()), 1e-4
    )
    assert_allclose(mle.effects[list(case["effects"])], list(case["effects"].values()), 1e-3, 1e-6)
    assert mle.method == "marginal (exact)"


@pytest.mark.parametrize("name", [name for name in LME4 if LME4[name]["options"]])
def test_laplaces_approximation_peaks_where_lme4s_does(name):
    """It is the start of every integral, and what `glmer` maximises by default."""
    formula, data, options = arguments(name)
    case, problem = LME4[name], formulate(formula, data, **options)
    f = marginal_likelihood(problem, problem.marginal(), None)
    coordinates = problem.coordinates
    objective = partial(coordinates.probe.through, f)
    top = maximise(objective, coordinates.start, np.diag(coordinates.steps), tolerance=1e-11)
    found = problem.reporter(problem.values_at(top.x)[:, None])
    assert top.value == pytest.approx(case["loglik"], abs=1e-4)
    estimates = pd.Series(found[:, 0], problem.reporter.names)[list(case["estimates"])]
    assert_allclose(estimates, list(case["estimates"].values()), 1e-4)
    modes = pd.Series(conditional_modes(problem, found[:, 0]), problem.layout.effect_names)
    assert_allclose(modes[list(case["effects"])], list(case["effects"].values()), 1e-3, 1e-6)


@pytest.mark.parametrize("name", QUADRATURE)
def test_the_mle_is_that_of_lme4_with_25_nodes(name):
    case = QUADRATURE[name]
    mle = be.mle(case["formula"], table(case["package"], case["dataset"]), **case["options"])
    assert mle.method == "marginal (adaptive quadrature)"
    for column, key in (("mle", "estimates"), ("mle_se", "se")):
        assert_allclose(mle.table[column][list(case[key])], list(case[key].values()), 1e-3)
    if case["options"]["family"] == "bernoulli":  # For the others lme4 leaves out a constant.
        assert mle.loglik == pytest.approx(case["loglik"], abs=0.01)


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in NAMES if name != "insteval"])
def test_ok_at_the_defaults(name):
    """`python -m benchmarks multilevel` runs the same models over ten seeds."""
    formula, data, options = arguments(name)
    assert be.fit(formula, data, seed=1, **options).diagnostics.ok


def assert_agrees_with_pymc(fit, model, names):
    """`names` maps each of the model's variables to our names for its elements."""
    trace = pm.sample(
        2500, model=model, chains=4, target_accept=0.95, random_seed=1, progressbar=False
    )
    assert not trace["sample_stats"]["diverging"].any()
    for variable, ours in names.items():
        means = np.ravel(trace["posterior"][variable].mean(["chain", "draw"]))
        errors = np.ravel(az.mcse(trace, var_names=[variable])[variable])
        assert_means(fit, dict(zip(ours, means, strict=True)), errors)


def levels(variable, values):
    return [f"{variable}[{level}]" for level in values]


@pytest.mark.slow
def test_correlated_effects_agree_with_pymc():
    data = table("lme4", "sleepstudy")
    subject, subjects = pd.factorize(data.Subject, sort=True)
    with pm.Model() as model:
        beta = pm.Normal("beta", [250, 0], [30, 10])
        sd_dist = pm.Exponential.dist([0.05, 0.2])
        root, cor, sds = pm.LKJCholeskyCov("cov", n=2, eta=3, sd_dist=sd_dist)
        u = pm.Deterministic("u", root @ pm.Normal("z", shape=(2, 18)))
        pm.Deterministic("spread", pm.math.stack([sds[0], sds[1], cor[0, 1]]))
        mu = beta[0] + u[0, subject] + (beta[1] + u[1, subject]) * data.Days.to_numpy()
        pm.Normal("y", mu, pm.Gamma("sigma", 4, 0.2), observed=data.Reaction)
    spread = ["sd(Intercept|Subject)", "sd(Days|Subject)", "cor(Intercept,Days|Subject)"]
    priors = {
        "Intercept": be.Prior("Normal", mu=250, sigma=30),
        "Days": be.Prior("Normal", mu=0, sigma=10),
        "sigma": be.Prior("Gamma", alpha=4, beta=0.2),
        spread[0]: be.Prior("Exponential", lam=0.05),
        spread[1]: be.Prior("Exponential", lam=0.2),
        "cor(Subject)": be.Prior("LKJ", eta=3),
    }
    fit = be.fit("Reaction ~ Days + (Days | Subject)", data, priors=priors, seed=1)
    effects = levels("Intercept|Subject", subjects) + levels("Days|Subject", subjects)
    names = {"beta": ["Intercept", "Days"], "sigma": ["sigma"], "spread": spread, "u": effects}
    assert_agrees_with_pymc(fit, model, names)


@pytest.mark.slow
@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_crossed_effects_agree_with_pymc(family):
    """There are too many levels for the full factorisation, so this is the other route."""
    rng = np.random.default_rng(3)
    a, b, x = np.arange(400) % 45, rng.permutation(400) % 40, rng.normal(size=400)
    eta = 0.5 + 0.3 * x + rng.normal(0, 0.6, 45)[a] + rng.normal(0, 0.3, 40)[b]
    y = rng.poisson(np.exp(eta)) if family == "poisson" else rng.normal(eta)
    with pm.Model() as model:
        beta, sd = pm.StudentT("beta", nu=5, mu=0, sigma=1, shape=2), pm.HalfNormal("sd", shape=2)
        u = pm.Deterministic("u", sd[0] * pm.Normal("zu", shape=45))
        v = pm.Deterministic("v", sd[1] * pm.Normal("zv", shape=40))
        mu = beta[0] + beta[1] * x + u[a] + v[b]
        if family == "poisson":
            pm.Poisson("y", pm.math.exp(mu), observed=y)
        else:
            pm.Normal("y", mu, pm.HalfNormal("sigma"), observed=y)
    sds = ["sd(Intercept|a)", "sd(Intercept|b)"]
    priors = dict.fromkeys(["Intercept", "x"], be.Prior("StudentT", nu=5, mu=0, sigma=1))
    priors |= dict.fromkeys(
        sds + ["sigma"] * (family == "gaussian"), be.Prior("HalfNormal", sigma=1)
    )
    data = {"y": y, "x": x, "a": a, "b": b}
    fit = be.fit("y ~ x + (1 | a) + (1 | b)", data, family=family, priors=priors, seed=1)
    effects = {"u": levels("Intercept|a", range(45)), "v": levels("Intercept|b", range(40))}
    assert_agrees_with_pymc(fit, model, {"beta": ["Intercept", "x"], "sd": sds, **effects})


def yearly(seed, origin):
    rng, g, year = np.random.default_rng(seed), np.arange(300) // 10, np.arange(300) % 10 - 4.5
    y = rng.normal(size=30)[g] + rng.normal(0.3, 0.25, 30)[g] * year + rng.normal(size=300)
    return {"y": y, "year": year + origin, "g": g}


@pytest.mark.parametrize("seed", range(12))
def test_the_mle_of_varying_slopes_ignores_the_origin(seed):
    priors = {"cor(g)": be.Prior("LKJ", eta=1)}
    near, far = (be.mle("y ~ year + (year | g)", yearly(seed, o), priors=priors) for o in (0, 2010))
    assert far.loglik == pytest.approx(near.loglik, abs=1e-6)
    assert_allclose(far.table.loc["sd(year|g)"], near.table.loc["sd(year|g)"], rtol=1e-4)


def test_the_posterior_of_varying_slopes_ignores_the_origin():
    near, far = (be.fit("y ~ year + (year | g)", yearly(0, o), seed=1 + o) for o in (0, 2010))
    rows = near.summary(group_effects=True).filter(regex=r"^(sd\()?year|sigma", axis=0)
    assert far.diagnostics.ok
    assert_means(far, rows["lms"], rows["mcse"])
    level = far.estimate(lambda p: p["Intercept|g[3]"] + 2010 * p["year|g[3]"])
    assert_means(near, {"Intercept|g[3]": level["lms"]}, level["mcse"])


@pytest.mark.slow
def test_centred_default_priors_agree_with_the_plain_model():
    data = table("lme4", "sleepstudy")
    formula = "Reaction ~ Days + (Days | Subject)"
    plain = be.fit(formula, data, sampler="pymc", draws=600, tune=500, seed=1).summary(True)
    assert_means(be.fit(formula, data, seed=2), plain["lms"], plain["mcse"])


@pytest.mark.parametrize("value", [-0.9, -0.5, 0.5])
def test_a_fixed_correlation_keeps_its_sign(value):
    data, formula = table("lme4", "sleepstudy"), "Reaction ~ Days + (Days | Subject)"
    mle = be.mle(formula, data, priors={"cor(Subject)": value})
    assert mle.table["mle"].iloc[-1] == pytest.approx(value)
    # At -0.9 the highest peak has an sd of zero, which cannot be fixed exactly.
    everything = be.mle(formula, data, priors=mle.table["mle"].replace(0, 1e-9).to_dict())
    assert mle.loglik == pytest.approx(everything.loglik)


def test_groups_a_million_times_as_spread_as_their_rows():
    rng, g = np.random.default_rng(0), np.arange(100) % 20
    y = 1e6 * rng.normal(size=20)[g] + rng.normal(size=100)
    error = be.mle("y ~ 1 + (1 | g)", {"y": y, "g": g}).table["mle_se"]["Intercept"]
    assert error == pytest.approx(np.std(np.bincount(g, y) / 5) / np.sqrt(20), rel=1e-5)


def test_identical_groups_put_the_sd_on_its_boundary():
    fit = be.fit("y ~ 1 + (1 | g)", {"y": [9, 10, 11] * 4, "g": np.repeat(range(4), 3)}, seed=1)
    assert_allclose(fit.mle.table["mle"], [10, np.sqrt(2 / 3), 0], rtol=1e-7)
    assert "boundary" in codes(fit) and fit.diagnostics.ok


def test_one_row_a_group_cannot_separate_the_two_sds():
    y = np.random.default_rng(0).normal(size=30)
    mle = be.mle("y ~ 1 + (1 | g)", {"y": y, "g": range(30)})
    assert_allclose(mle.table["mle"], [y.mean(), np.nan, np.nan])
    assert "not identified" in mle.reason


def test_an_offset_with_a_group_term():
    data = {"y": [2, 4, 6] * 3, "t": [1, 2, 3] * 3, "g": np.repeat(range(3), 3)}
    mle = be.mle("y ~ offset(log(t)) + (1 | g)", data, family="poisson")
    assert_allclose(mle.table["mle"], [np.log(2), 0], rtol=1e-7)


def test_too_many_crossed_levels_are_refused():
    rows = np.arange(20_000)
    data = {"y": np.sin(rows), "a": rows % 7001, "b": rows % 6999}
    with pytest.raises(be.BayesEstError, match="the limit is 6,000"):
        be.fit("y ~ (1 | a) + (1 | b)", data)
