import html
import re

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayes_est as be
from bayes_est.comparison import lms_against_mle as differences
from bayes_est.figures.densities import density
from bayes_est.figures.evidence import Evidence
from bayes_est.problems.build import formulate
from bayes_est.problems.formula import equations


def explained(fit):
    return {each.name: each for each in differences.differences(fit, fit.summary())}


def test_a_normal_priors_pull_is_all_put_down_to_the_prior():
    y, priors = [3.0, 5.0, 4.0, 8.0], {"sigma": 2, "Intercept": be.Prior("Normal", mu=0, sigma=1)}
    (found,) = explained(be.fit("y ~ 1", {"y": y}, priors=priors, seed=1)).values()
    # The posterior is Normal(2.5, sqrt(1/2)) and the MLE is 5.
    assert found.causes == ["prior"]
    assert found.gap == pytest.approx(-2.5 / np.sqrt(0.5), rel=0.08)
    assert found.parts["prior"] / found.gap == pytest.approx(1, abs=1e-3)


def test_under_a_flat_prior_a_gap_is_skew():
    priors = {"Intercept": be.Prior("Flat")}
    fit = be.fit("y ~ 1", {"y": [0, 1, 1, 0]}, family="poisson", priors=priors, seed=1)
    found, exact = explained(fit)["Intercept"], stats.loggamma(2, loc=-np.log(4))
    assert found.causes == ["skew"]
    assert found.parts["prior"] == pytest.approx(0, abs=1e-4)
    assert found.gap == pytest.approx((exact.mean() - np.log(0.5)) / exact.std(), rel=0.1)


def test_a_mean_that_moves_with_the_group_sd_is_put_down_to_pooling():
    # The MLE pools completely, and so follows the one precise study.
    y, se = np.array([0.0, 1.2, 1.0, 1.3, 1.1]), np.array([0.05, 1, 1, 1, 1])
    table = {"y": y, "se": se, "study": list("abcde")}
    fit = be.fit("y ~ 1 + (1 | study)", table, se="se", priors="reference", seed=1)
    assert explained(fit)["Intercept"].causes[0] == "pooling"
    evidence = Evidence(fit)
    (pooling,) = differences.poolings(evidence.effect_blocks, evidence.effects)
    assert pooling.mle_spread == pytest.approx(0) and pooling.lms_spread > 0.1


def test_a_large_sample_leaves_nothing_to_explain(regression):
    assert explained(regression) == {}


@pytest.mark.parametrize("truth", [stats.norm(1e12, 0.5), stats.halfcauchy(), stats.norm(0, 1e-20)])
def test_a_density_follows_its_distribution(truth):
    curve = density(truth.rvs(20_000, random_state=0))
    x = truth.ppf([0.25, 0.5, 0.75])
    np.testing.assert_allclose(np.interp(x, curve.x, curve.height), truth.pdf(x), rtol=0.1)


X = np.linspace(-1, 1, 48)
TABLE = pd.DataFrame(
    {
        "x": X,
        "y": np.exp(np.sin(40 * X)),
        "z": np.cos(70 * X),
        "k": np.arange(48) % 5,
        "n": 6,
        "g": list("abcdef") * 8,
        "c": pd.Categorical(["lo", "mid", "hi", "mid"] * 12, ["lo", "mid", "hi"], ordered=True),
    }
)


@pytest.mark.parametrize(
    "formula, options, expected",
    [
        (["y ~ x", "sigma ~ z"], {}, ["yi ~ Normal(μi, σi)", "log(σi) = β2 + β3·zi"]),
        ("y ~ x", {"se": "n"}, ["yi ~ Normal(μi, sei)"]),
        (
            "y ~ x + (x | g)",
            {"family": "lognormal"},
            ["yi ~ LogNormal(μi, σ)", "μi = β0 + β1·xi + u0, g[i] + u1, g[i]·xi"],
        ),
        (
            "k ~ offset(log(n)) + (1 | g)",
            {"family": "poisson"},
            ["log(μi) = β0 + offseti + ug[i]", "uj ~ Normal(0, sd(Intercept|g))"],
        ),
        (
            "k ~ 0 + x",
            {"family": "binomial", "trials": "n", "link": "probit"},
            ["ki ~ Binomial(trialsi, pi)", "probit(pi) = β0·xi"],
        ),
        ("k ~ x", {"family": "zero_inflated_poisson"}, ["ki ~ ZeroInflatedPoisson(μi, ψ)"]),
        ("c ~ x", {"family": "ordinal"}, ["logit(P(ci ≤ level k)) = cutk − ηi"]),
        (
            "c ~ x",
            {"family": "categorical"},
            ["ci ~ Categorical(softmax(0, ηi))", "ηi, hi = β2 + β3·xi"],
        ),
        ("y + z ~ 1", {"family": "mvnormal"}, ["μi, z = β1", "cor(y,z) ~ LKJ(eta=1)"]),
    ],
)
def test_equations_follow_the_declaration(formula, options, expected):
    found = equations.formula_equations(formulate(formula, TABLE, **options))
    lines = [f"{line.left} {line.relation} {line.right}" for line in found.lines]
    assert set(expected) <= {html.unescape(re.sub("<[^>]*>", "", line)) for line in lines}


@pytest.mark.parametrize(
    "formula, options, panel",
    [
        ("k ~ x", {"family": "poisson"}, "k: rootogram"),
        ("c ~ x", {"family": "ordinal"}, "c: rows at each level"),
        ("high ~ x", {"family": "bernoulli"}, "high: calibration for True"),
        ("y + z ~ 1", {"family": "mvnormal"}, "z: distribution"),
    ],
)
def test_the_predictive_figure_suits_the_response(formula, options, panel):
    fit = be.fit(formula, TABLE.assign(high=TABLE.x + TABLE.z > 0), seed=1, **options)
    assert panel in [axes.get_title("left") for axes in fit.plot("predictive").axes]
