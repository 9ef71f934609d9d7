"""Questions put to `Fit.estimate`, and the MLE's covariance, against exact answers."""

from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pymc as pm
import pytest
import statsmodels.formula.api as smf
from scipy import stats

import bayes_est as be
from tests.after.simulated import simulate

close = np.testing.assert_allclose
pytestmark = pytest.mark.filterwarnings("ignore:The Monte Carlo error of")


@cache
def fitted(family, formula="x + f", **options):
    data = simulate(family, 200, 0, group_sd=0.7 * ("|" in formula))
    return be.fit(f"y ~ {formula}", data, family=family, seed=1, **options), data


@pytest.mark.parametrize(("family", "peer"), [("gaussian", smf.ols), ("poisson", smf.poisson)])
def test_the_covariance_and_the_delta_method_equal_statsmodels(family, peer):
    fit, data = fitted(family)
    theirs = peer("y ~ x + f", data).fit()
    names = list(theirs.params.rename(lambda name: name.replace("T.", "")).index)
    covariance, (a, b) = theirs.cov_params(), theirs.params[["Intercept", "x"]]
    close(fit.mle.covariance.loc[names, names], covariance, rtol=1e-5)
    slopes = pd.Series({"Intercept": np.exp(a) / b, "x": -np.exp(a) / b**2})
    variance = slopes @ covariance.loc[slopes.index, slopes.index] @ slopes
    found = fit.estimate("exp(Intercept) / x")
    close(found[["mle", "mle_se"]], [np.exp(a) / b, np.sqrt(variance)], rtol=1e-5)


@pytest.mark.parametrize(("origin", "unit"), [(1e8, 1), (2e3, 1e-30), (2e3, 1e30)])
def test_the_delta_method_keeps_its_digits_in_any_units_and_far_from_zero(origin, unit):
    data = simulate("gaussian", 200, 0)
    fit = be.fit("y ~ x", data.assign(x=(data.x + origin) * unit), seed=1)
    exact = smf.ols("y ~ x", data).fit()
    found = fit.estimate(f"exp(Intercept + {origin * unit} * x)")
    close(found.mle_se, np.exp(exact.params.Intercept) * exact.bse.Intercept, rtol=1e-4)


def test_several_responses_have_the_covariances_of_normal_theory():
    y = stats.multivariate_normal(cov=[[1, 1.2, 0], [1.2, 4, -1], [0, -1, 2]]).rvs(50, 0)
    data = pd.DataFrame(y, columns=list("abc"))
    found = be.mle("a + b + c ~ 1", data, family="mvnormal")
    matrix, r, sd = found.covariance.to_numpy(), np.corrcoef(y.T)[0, 1], y.std(axis=0)
    close(np.sqrt(np.diag(matrix)), found.table["mle_se"])
    close(matrix[:3, :3], np.cov(y.T) / 50)
    close(matrix[3, [4, 6]], np.array([r**2 * sd[1], r * (1 - r**2)]) * sd[0] / 100)


@pytest.mark.parametrize(("family", "formula"), [("laplace", "x"), ("gaussian", "x + (x | g)")])
def test_each_parameter_asked_for_has_the_error_of_the_summary(family, formula):
    fit, _ = fitted(family, formula)
    summary = fit.summary()
    close(fit.estimate(list(summary.index))[["mle", "mle_se"]], summary[["mle", "mle_se"]], 1e-6)


@pytest.mark.slow
def test_a_pymc_model_has_its_covariance_and_its_vectors_give_a_row_each():
    with pm.Model(coords={"side": ["l", "r", "up"]}) as model:
        pm.Multinomial("y", 50, pm.Dirichlet("p", np.ones(3), dims="side"), observed=[10, 15, 25])
    fit, p = be.fit(model, seed=1), np.array([0.2, 0.3, 0.5])
    close(fit.mle.covariance, (np.diag(p) - np.outer(p, p)) / 50, rtol=1e-5)
    found = fit.estimate("log(p)")
    assert list(found.index) == ["log(p)[l]", "log(p)[r]", "log(p)[up]"]
    close(found["mle_se"], np.sqrt((1 - p) / p / 50), rtol=1e-5)


def test_group_effects_are_held_still_and_their_means_are_as_precise_as_parameters():
    fit, data = fitted("gaussian", "x + (1 | g)")
    summary = fit.summary(group_effects=True)
    own = f"Intercept|g[{data.g[0]}]"
    found = fit.estimate(f"Intercept + {own}")
    close(found.mle, summary.mle["Intercept"] + summary.mle[own])
    close(found.mle_se, summary.mle_se["Intercept"])
    assert found.mcse < 0.01 * found.sd and found.attrs == {"interval": 0.95, "ok": True}
    gap = found.lms - summary.lms["Intercept"] - summary.lms[own]
    assert abs(gap) < 4 * (found.mcse + summary.mcse["Intercept"] + summary.mcse[own])


@pytest.mark.parametrize("formula", ["bends(x)", "bends(x) + (1 | g)"])
def test_a_penalised_curve_has_the_error_of_the_penalised_information(formula):
    def basis(x):
        return np.maximum(np.subtract.outer(x, [-1, -0.3, 0.3, 1]), 0)

    bends = be.Term("bends", lambda x: [be.Coefficients(x), be.Effects(basis(x))])
    x, g, grouped = np.linspace(-2, 2, 60), np.arange(60) % 5, "|" in formula
    data = {"x": x, "g": g, "y": np.random.default_rng(0).normal(np.sin(2 * x), 0.5)}
    priors = {"sigma": 0.5, "sd(bends(x))": 2} | ({"sd(Intercept|g)": 1} if grouped else {})
    fit = be.fit(f"y ~ {formula}", data, terms=[bends], priors=priors, seed=1)
    columns = np.column_stack([x**0, x, basis(x), np.eye(5)[g] * grouped])
    covariance = np.linalg.inv(4 * columns.T @ columns + np.diag([0, 0, *[1 / 4] * 4, *[1] * 5]))
    row = np.array([1, 0.7, *basis(0.7), *[0] * 5])
    found = fit.estimate(
        lambda p: p["Intercept"] + 0.7 * p["bends(x)"] + p["u(bends(x))"] @ row[2:6]
    )
    close(found.mle, 4 * row @ covariance @ columns.T @ data["y"], rtol=1e-6)
    close(found.mle_se, np.sqrt(row @ covariance @ row), rtol=1e-5)


def test_an_estimate_on_its_boundary_is_held_still():
    fit = be.fit("y ~ (1 | g)", {"y": [1.0, 2, 6] * 8, "g": np.arange(24) // 3}, seed=1)
    found = fit.estimate(["sd(Intercept|g) + sigma", "sd(Intercept|g)"])
    close(found["mle_se"], [fit.mle.table.mle_se["sigma"], np.nan])
    close(found["mle"], [np.std([1, 2, 6]), 0], rtol=1e-5)


def test_only_answers_that_use_a_missing_estimate_are_missing():
    data = {"y": [0, 1, 1, 0, 1, 0, 0, 1] + [1] * 8, "x": [0] * 8 + [1] * 8}
    found = be.fit("y ~ x", data, family="bernoulli", seed=1).estimate(
        ["Intercept", "Intercept + 0 * x", "x", "x > -50", "expit(Intercept + x)"]
    )
    close(found["mle"], [0, 0, *[np.nan] * 3], atol=1e-6)
    close(found["mle_se"], [0.5**0.5] * 2 + [np.nan] * 3, rtol=1e-5)


def test_a_saved_fit_answers_alike_and_so_does_one_saved_without_its_covariance(tmp_path):
    fit, data = fitted("gaussian", "x + (1 | g)")
    asked = ["x / sigma", f"Intercept + Intercept|g[{data.g[0]}]"]
    loaded = be.load(fit.save(tmp_path / "fit.nc"))
    pd.testing.assert_frame_equal(loaded.mle.covariance, fit.mle.covariance)
    for other in (loaded, replace(loaded, saved_mle=replace(loaded.mle, root=None))):
        close(other.estimate(asked), fit.estimate(asked), rtol=1e-4)


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("-x^2 + 2^-1 * pi", lambda p: -(p["x"] ** 2) + np.pi / 2),
        ("x:f[b]-f[b]", lambda p: p["x:f[b]"] - p["f[b]"]),
        ("`I(x ** 2)` * 2", lambda p: 2 * p["I(x ** 2)"]),
        ("sd(Intercept | g)^2 / `sigma`", lambda p: p["sd(Intercept|g)"] ** 2 / p["sigma"]),
        (
            "x > 0.4 & !(sigma >= 1) | x < 0",
            lambda p: (p["x"] > 0.4) & (p["sigma"] < 1) | (p["x"] < 0),
        ),
        ("(x > 0.5) - (x < 0.4)", lambda p: 1.0 * (p["x"] > 0.5) - (p["x"] < 0.4)),
    ],
)
def test_text_is_the_arithmetic_of_a_formula(text, function):
    fit, _ = fitted("gaussian", "x * f + I(x^2) + (1 | g)")
    close(fit.estimate(text), fit.estimate(function), rtol=1e-6, atol=1e-12)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ("I(x ** 2) > 0", "both a parameter and a function of 'x'"),
        ("Sigma", "Did you mean 'sigma'"),
        ("f[z] > 0", r"Unknown parameter 'f\[z\]'"),
        ("x = 0", "abs"),
        ("x +", "Cannot read"),
        ("exp", "Unknown parameter"),
        ("exp()", "Cannot read"),
        ("1 + 1", "names none"),
        ("", "Cannot read"),
        ("print(x)", "The functions are"),
        ("x.real", "Unknown parameter"),
        ("log(x - 0.5)", "not finite"),
        ({}, "no question"),
        ({"a": 3}, "must be text"),
        (lambda p: p["x"].mean(), "one value for each"),
        (lambda p: [p["x"], 1], "one value for each"),
    ],
)
def test_a_bad_question_is_refused_with_the_remedy(asked, message):
    with pytest.raises(be.BayesEstError, match=message):
        fitted("gaussian", "x * f + I(x^2) + (1 | g)")[0].estimate(asked)


def test_several_values_give_a_frame_whose_rows_are_the_single_answers():
    fit, _ = fitted("gaussian")
    single = pd.DataFrame([fit.estimate(text) for text in ("exp(x)", "x > 0.5")])
    assert list(single) == [
        *("lms", "mcse", "sd", "lower", "upper", "median"),
        *("mle", "mle_se", "mcse_lower", "mcse_upper"),
    ]
    for asked, labels in [
        ({"a": "exp(x)", "b": lambda p: p["x"] > 0.5}, ["a", "b"]),
        (lambda p: {"a": np.exp(p["x"]), "b": p["x"] > 0.5}, ["a", "b"]),
        (lambda p: (np.exp(p["x"]), p["x"] > 0.5), [0, 1]),
    ]:
        found = fit.estimate(asked)
        assert list(found.index) == labels and np.isnan(found["mle_se"].iloc[1])
        close(found[single.columns], single, rtol=1e-6)
    matrix = fit.estimate({"twice": lambda p: 2 * p["f"]})
    close(matrix.loc["twice[0]", "mle"], 2 * fit.mle.table.mle["f[b]"])


def test_a_function_that_adds_noise_has_no_mle():
    fit, _ = fitted("gaussian")
    noise = np.random.default_rng(0).normal(size=fit.run.draws.values[0].size)
    assert fit.estimate(lambda p: p["x"] + noise)[["mle", "mle_se"]].isna().all()


def test_probabilities_are_within_their_errors_of_students_t():
    fit, data = fitted("gaussian", "x", priors="reference")
    exact = smf.ols("y ~ x", data).fit()
    low, high = stats.t(198, exact.params.x, exact.bse.x).ppf([0.1, 0.7])
    ranges = [f"{low} < x < {high}", f"abs(2 * x - {low + high}) > {high - low}"]
    found = fit.estimate([f"x > {low}", lambda p: high <= p["x"], *ranges])
    assert (abs(found["lms"] - [0.9, 0.3, 0.6, 0.4]) < 4 * found["mcse"]).all()
    plain = found["sd"] / np.sqrt(fit.run.draws.values[0].size)
    assert (found["mcse"] < plain / 3).all()


def test_an_answer_meets_the_checks_of_a_parameter():
    fit, _ = fitted("gaussian")
    apart = np.arange(size := fit.run.draws.values[0].size) < size / 4
    with pytest.warns(be.ConvergenceWarning, match="R-hat is .* for 'stuck'") as caught:
        found = fit.estimate({"fine": "x", "stuck": lambda p: p["x"] + apart})
    assert len(found.attrs["warnings"]) == 3 and caught[0].filename == __file__
    assert "'fine'" not in str(found.attrs)
