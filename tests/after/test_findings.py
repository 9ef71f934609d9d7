"""Broken fits each get the right finding, and healthy ones get none."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.api as sm

import bayes_est as be
from tests.after.simulated import RESPONSES, options, simulate
from tests.checks import codes


def finding(fit, code):
    (found,) = (each for each in fit.diagnostics.findings if each.code == code)
    return found


def untrusted(model, **settings):
    with pytest.warns(be.ConvergenceWarning):
        return be.fit(model, seed=1, **settings)


def counts(seed, n=150, alpha=1.5):
    rng = np.random.default_rng(seed)
    x, g = rng.normal(size=n), rng.integers(10, size=n)
    mean = np.exp(1.5 + 0.4 * x) * rng.gamma(alpha, 1 / alpha, n)
    return pd.DataFrame({"y": rng.poisson(mean), "x": x, "g": g, "row": np.arange(n)})


def test_a_funnel_diverges():
    with pm.Model() as model:
        pm.Normal("x", 0, pm.math.exp(pm.Normal("v", 0, 3) / 2), shape=9)
    fit = untrusted(model, draws=500)
    assert codes(fit) & {"divergences", "r_hat", "ess"} and not fit.diagnostics.ok


def test_two_modes_disagree():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("m", 0, 5) ** 2, 0.5, observed=np.full(20, 9.0))
    assert "r_hat" in codes(untrusted(model, draws=500, chains=8))


def test_an_unidentified_pair_is_named():
    y = np.random.default_rng(0).normal(size=30)
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("a", 0, 5) + pm.Normal("b", 0, 5), pm.HalfNormal("s"), observed=y)
    fit = be.fit(model, seed=1)
    assert finding(fit, "not_identified").parameters == ("a", "b")
    assert codes(fit) == {"not_identified"} and fit.diagnostics.ok


@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
@pytest.mark.parametrize(("family", "scale"), [("gaussian", "sigma"), ("laplace", "b")])
def test_one_row_in_each_group_confounds_the_sds(family, scale):
    data = simulate("gaussian", 30, 0).assign(g=np.arange(30))
    fit = be.fit("y ~ x + (1 | g)", data, family=family, seed=1, draws=200)
    names = [scale, "sd(Intercept|g)"]
    assert set(finding(fit, "not_identified").parameters) == set(names)
    assert fit.summary().loc[names, "mle"].isna().all()


def test_known_errors_identify_the_group_sd():
    data = simulate("gaussian", 30, 0).assign(g=np.arange(30), s=0.3)
    assert not codes(be.fit("y ~ x + (1 | g)", data, se="s", seed=1))


@pytest.mark.parametrize(
    ("name", "prior"),
    [
        ("x", be.Prior("Normal", mu=-2, sigma=0.001)),
        ("x", be.Prior("Normal", mu=-1, sigma=0.1)),
        ("x", be.Prior("Uniform", lower=-1, upper=0)),
        ("Intercept", be.Prior("Normal", mu=5, sigma=0.3)),
        ("sigma", be.Prior("HalfNormal", sigma=0.05)),
    ],
)
def test_a_prior_in_conflict_is_named(name, prior):
    fit = be.fit("y ~ x", simulate("gaussian", 150, 0), priors={name: prior}, seed=1)
    assert finding(fit, "prior_conflict").parameters == (name,) and fit.diagnostics.ok


@pytest.mark.parametrize(
    "priors",
    [
        {"x": be.Prior("Normal", mu=0.5, sigma=0.001)},
        {"sigma": be.Prior("HalfNormal", sigma=1e6)},
        {"sigma": be.Prior("LogNormal", mu=0, sigma=10)},
        {"x": be.Prior("Cauchy", alpha=0, beta=1)},
        "reference",
    ],
)
def test_a_firm_prior_that_is_right_or_a_vague_one_is_no_conflict(priors):
    assert not codes(be.fit("y ~ x", simulate("gaussian", 15, 0), priors=priors, seed=1))


def test_an_own_model_has_its_priors_and_counts_checked():
    data = counts(0)
    with pm.Model() as model:
        b = pm.Normal("b", [1.5, -1], [2, 0.05])
        pm.Poisson("y", pm.math.exp(b[0] + b[1] * data.x.to_numpy()), observed=data.y)
    fit = be.fit(model, seed=1)
    assert finding(fit, "prior_conflict").parameters == ("b[1]",)
    assert "overdispersion" in codes(fit) and fit.diagnostics.ok


def test_the_ratio_of_overdispersed_counts_is_that_of_a_poisson_glm():
    data = counts(1)
    fit = be.fit("y ~ x", data, family="poisson", seed=1)
    mean = sm.GLM(data.y, sm.add_constant(data.x), sm.families.Poisson()).fit().mu
    ratio = float(finding(fit, "overdispersion").message.split()[2])
    assert ratio == pytest.approx(np.sum((data.y - mean) ** 2) / mean.sum(), rel=0.03)
    assert fit.diagnostics.ok


@pytest.mark.parametrize(
    ("formula", "family", "flagged"),
    [
        ("y ~ x + (1 | g)", "poisson", True),
        ("y ~ x", "zero_inflated_poisson", True),
        ("y ~ x + (1 | row)", "poisson", False),
        ("y ~ x", "negative_binomial", False),
    ],
)
def test_overdispersion_goes_once_the_model_allows_for_it(formula, family, flagged):
    fit = be.fit(formula, counts(2), family=family, seed=1)
    assert ("overdispersion" in codes(fit)) == flagged


def test_successes_can_be_overdispersed():
    rng = np.random.default_rng(3)
    data = {"y": rng.binomial(20, rng.beta(2, 3, 60)), "n": np.full(60, 20)}
    assert codes(be.fit("y ~ 1", data, family="binomial", trials="n", seed=1)) == {"overdispersion"}


@pytest.mark.slow
def test_at_most_five_of_a_hundred_healthy_fits_get_a_finding():
    families, found = list(RESPONSES), {}
    for seed in range(100):
        family, grouped = families[seed % len(families)], seed % 3 == 0
        data = simulate(family, (150, 300, 600, 1200, 200)[seed % 5], seed, 0.7 * grouped)
        formula = f"{RESPONSES[family]} ~ x + f" + " + (1 | g)" * grouped
        if doubts := codes(be.fit(formula, data, seed=seed, **options(family))):
            found[seed, family] = doubts
    assert len(found) <= 5, found


@pytest.mark.slow
def test_the_findings_of_a_formula_import_no_heavy_library():
    script = (
        "import sys, bayes_est as be\n"
        "be.fit('y ~ 1', {'y': [0, 1, 30, 2, 50]}, family='poisson', seed=1).diagnostics\n"
        "print(*{'pymc', 'pytensor', 'arviz_stats', 'scipy.stats', 'xarray'} & set(sys.modules))"
    )
    be.fit("y ~ 1", {"y": [0, 1, 30, 2, 50]}, family="poisson", seed=1).summary()
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert done.stdout.strip() == ""


@pytest.mark.filterwarnings("ignore::bayes_est.ConvergenceWarning")
def test_a_response_that_never_changes_within_a_group_is_named():
    g = np.repeat(np.arange(12), 3)
    alike, mixed = g % 2, np.append(1, g[1:] % 2)
    fits = [
        be.fit("y ~ (1 | g)", {"y": y, "g": g}, family="bernoulli", draws=50, seed=1)
        for y in (alike, mixed)
    ]
    assert finding(fits[0], "constant_in_groups").parameters == ("sd(Intercept|g)",)
    assert "constant_in_groups" not in codes(fits[1])
