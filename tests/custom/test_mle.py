import json

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
import pytest
import statsmodels.api as sm
from scipy import special, stats

from bayes_est.problems.pymc_model.problem import PymcProblem

pytestmark = pytest.mark.filterwarnings("error")

CURVES = {
    "BoxBOD": lambda x, b: b[0] * (1 - pt.exp(-b[1] * x)),
    "Chwirut2": lambda x, b: pt.exp(-b[0] * x) / (b[1] + b[2] * x),
    "DanWood": lambda x, b: b[0] * x ** b[1],
    "Eckerle4": lambda x, b: b[0] / b[1] * pt.exp(-0.5 * ((x - b[2]) / b[1]) ** 2),
    "Gauss1": lambda x, b: (
        b[0] * pt.exp(-b[1] * x)
        + b[2] * pt.exp(-((x - b[3]) ** 2) / b[4] ** 2)
        + b[5] * pt.exp(-((x - b[6]) ** 2) / b[7] ** 2)
    ),
    "MGH09": lambda x, b: b[0] * (x**2 + x * b[1]) / (x**2 + x * b[2] + b[3]),
    "Misra1a": lambda x, b: b[0] * (1 - pt.exp(-b[1] * x)),
    "Rat42": lambda x, b: b[0] / (1 + pt.exp(b[1] - b[2] * x)),
    "Rat43": lambda x, b: b[0] / (1 + pt.exp(b[1] - b[2] * x)) ** (1 / b[3]),
    "Thurber": lambda x, b: (
        (b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3) / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3)
    ),
}


def mle(model):
    return PymcProblem(model).mle(0.95)


@pytest.mark.slow
@pytest.mark.parametrize("name", CURVES)
def test_nonlinear_regressions_match_nist(name, reference):
    path = reference / "nist" / "nonlinear" / name
    stated = json.loads(path.with_suffix(".json").read_text())
    data = pd.read_csv(path.with_suffix(".csv"), dtype=float)
    with pm.Model() as model:
        b = [pm.Flat(k, initval=float(v)) for k, v in stated["starting_values"]["start2"].items()]
        curve = CURVES[name](data["x"].to_numpy(), b)
        pm.Normal("y", curve, pm.HalfFlat("sigma"), observed=data["y"].to_numpy())
    certified = stated["certified"]
    sigma = np.sqrt(float(certified["residual_sum_of_squares"]) / len(data))
    expected = [float(each["value"]) for each in certified["parameters"]]
    np.testing.assert_allclose(mle(model).table["mle"], [*expected, sigma], rtol=1e-8)


def test_each_parameter_gets_its_estimate_or_its_own_reason():
    with pm.Model() as model:
        rates = pm.Beta("p", 5, 2, shape=3)
        pm.Binomial("wins", 12, rates, observed=[3, 0, 12])
        pm.Deterministic("odds", rates / (1 - rates))
        a, b, sigma = pm.Normal("a", 1), pm.Normal("b", 1), pm.HalfNormal("sigma", 0.1)
        pm.Normal("y", pm.Deterministic("ab", a * b), sigma, observed=[1.0, 2.0, 6.0])
        pm.Deterministic("shifted", pm.Normal("future", a) + sigma)
        pm.Deterministic("two", pt.constant(2.0))
    problem = PymcProblem(model)
    found, sd = problem.mle(0.9), np.std([1, 2, 6])
    expected = {
        "p[0]": (0.25, 0.125),
        "sigma": (sd, sd / np.sqrt(6)),
        "odds[0]": (1 / 3, 0.125 / 0.75**2),
        "ab": (3, sd / np.sqrt(3)),
        "two": (2, 0),
    }
    table = found.table.dropna()
    assert list(table.index) == list(expected)
    np.testing.assert_allclose(table[["mle", "mle_se"]], list(expected.values()), rtol=1e-6)
    ends = special.expit(stats.norm.interval(0.9, special.logit(0.25), 0.125 / (0.25 * 0.75)))
    np.testing.assert_allclose(table.loc["p[0]", ["mle_lower", "mle_upper"]], ends, rtol=1e-6)
    loglik = stats.binom.logpmf(3, 12, 0.25) + stats.norm.logpdf([1, 2, 6], 3, sd).sum()
    assert found.loglik == pytest.approx(loglik)
    assert all("edge" in found.reasons[name] for name in ("p[1]", "p[2]", "odds[1]"))
    assert found.reasons["odds[2]"] == "no finite estimate"
    assert all("not identified" in found.reasons[name] for name in "ab")
    assert found.reasons["future"] == found.reasons["shifted"] == "not in the likelihood"
    np.testing.assert_allclose(problem.map_estimate()[:3], np.array([7, 4, 16]) / 17, rtol=1e-8)


def test_a_regression_in_awkward_units_with_a_separated_level():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(300, 2))
    level = np.arange(300) < 10
    y = rng.binomial(1, special.expit(z @ [1, -0.5])) * ~level
    design = np.column_stack([np.ones(300), 1e6 * z[:, 0], 1e-6 * (50 + z[:, 1]), level])
    with pm.Model() as model:
        pm.Bernoulli("y", logit_p=design @ pm.Normal("b", shape=4), observed=y)
    scale = np.array([1, 1e6, 1e-6])
    expected = sm.Logit(y[10:], design[10:, :3] / scale).fit(tol=1e-13, disp=False)
    found = mle(model)
    np.testing.assert_allclose(found.table["mle"][:3] * scale, expected.params, rtol=1e-7)
    np.testing.assert_allclose(found.table["mle_se"][:3] * scale, expected.bse, rtol=1e-6)
    assert found.reasons == {"b[3]": "no finite estimate"}


def test_a_laplace_likelihood_gives_the_median_with_a_sane_error():
    y = np.random.default_rng(0).laplace(3, 2, 401)
    with pm.Model() as model:
        pm.Laplace("y", pm.Flat("mu"), pm.HalfFlat("b"), observed=y)
    table, spread = mle(model).table, np.abs(y - np.median(y)).mean()
    np.testing.assert_allclose(table["mle"], [np.median(y), spread], rtol=1e-4)
    np.testing.assert_allclose(table["mle_se"], spread / np.sqrt(401), rtol=0.4)


@pytest.mark.parametrize("centred", [True, False])
def test_group_effects_never_get_a_joint_optimum(centred):
    group = np.repeat(np.arange(4), 5)
    with pm.Model() as model:
        mu, tau = pm.Normal("mu"), pm.HalfNormal("tau")
        u = pm.Normal("u", mu, tau, shape=4) if centred else mu + tau * pm.Normal("u", shape=4)
        y = np.random.default_rng(0).normal(group)
        pm.Normal("y", u[group], pm.HalfNormal("sigma"), observed=y)
    found = mle(model)
    assert found.table.isna().all(axis=None)
    assert "group effects ('u')" in found.reason


@pytest.mark.parametrize(
    ("declare", "reason"),
    [
        (lambda mu: pm.Potential("tilt", -(mu**2)), "Potential ('tilt')"),
        (lambda mu: None, "no observed variable"),
        (lambda mu: pm.Normal("y", mu + pm.Poisson("k", 2), observed=1.0), "discrete"),
        (lambda mu: pm.Normal("y", mu, pm.HalfFlat("s"), observed=[2.0, 2.0]), "unbounded"),
    ],
)
def test_models_without_an_mle_say_why(declare, reason):
    with pm.Model() as model:
        declare(pm.Normal("mu"))
    found = mle(model)
    assert found.table.isna().all(axis=None)
    assert reason in found.reason
