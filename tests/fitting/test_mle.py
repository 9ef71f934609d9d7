"""Single-level MLEs against statsmodels, and the cases where there is none."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose

import bayes_est as be
from tests.checks import assert_means, assert_same_fit, codes, table


def assert_matches(mle, other):
    """Coefficients are matched by name, since statsmodels puts factors first."""
    names = [name.replace("[T.", "[") for name in other.params.index]
    rows = mle.table.loc[names]
    assert_allclose(rows["mle"], other.params, rtol=1e-6)
    assert_allclose(rows["mle_se"], other.bse, rtol=1e-6)
    assert_allclose(rows[["mle_lower", "mle_upper"]], other.conf_int(), rtol=1e-6)
    assert mle.loglik == pytest.approx(other.llf, rel=1e-9)


def test_least_squares_has_the_classical_errors_and_intervals():
    formula, data = "prestige ~ education*income + women + type", table("carData", "Prestige")
    mle = be.mle(formula, data)
    assert_matches(mle, other := smf.ols(formula, data).fit())
    assert mle.table["mle"]["sigma"] == pytest.approx(np.sqrt(other.ssr / other.nobs), rel=1e-12)
    assert mle.method.startswith("closed form")


@pytest.mark.parametrize(("link", "model"), [("logit", smf.logit), ("probit", smf.probit)])
def test_bernoulli(link, model):
    formula, data = "switch ~ distance*arsenic + education + association", table("carData", "Wells")
    other = model(formula, data.assign(switch=1 * (data.switch == "yes"))).fit(disp=0, tol=1e-13)
    assert_matches(be.mle(formula, data, family="bernoulli", link=link), other)


def test_poisson_with_exposure():
    data = table("MASS", "Insurance")
    other = smf.poisson("Claims ~ Group + Age", data, exposure=data.Holders).fit(disp=0, tol=1e-13)
    mle = be.mle("Claims ~ Group + Age + offset(log(Holders))", data, family="poisson")
    assert_matches(mle, other)


def test_binomial():
    data = table("MASS", "menarche").assign(No=lambda d: d.Total - d.Menarche)
    other = smf.glm("Menarche + No ~ Age", data, family=sm.families.Binomial()).fit(tol=1e-13)
    assert_matches(be.mle("Menarche ~ Age", data, family="binomial", trials="Total"), other)


def test_known_errors_give_weighted_least_squares():
    y, se = np.array([28, 8, -3, 7, -1.0]), np.array([15, 10, 16, 11, 9.0])
    row = be.mle("y ~ 1", {"y": y, "s": se}, se="s").table.loc["Intercept"]
    assert row["mle"] == pytest.approx(np.average(y, weights=se**-2), rel=1e-12)
    assert row["mle_se"] == pytest.approx(np.sum(se**-2) ** -0.5, rel=1e-12)


def test_a_fixed_coefficient_is_an_offset():
    data = table("carData", "Prestige")
    fixed = be.mle("prestige ~ education + women", data, priors={"education": 5}).table
    other = smf.ols("I(prestige - 5 * education) ~ women", data).fit()
    assert_allclose(
        fixed.loc[["Intercept", "women"], ["mle", "mle_se"]].T, [other.params, other.bse]
    )
    assert fixed.loc["education"].tolist() == [5, 0, 5, 5]


@pytest.mark.parametrize("levels", [(False, True), (0, 1), ("no", "yes")])
def test_any_coding_of_a_binary_response(levels):
    y = [levels[k] for k in [1] * 2 + [0] * 8 + [1] * 8 + [0] * 2]
    mle = be.mle("y ~ g", {"y": y, "g": ["A"] * 10 + ["B"] * 10}, family="bernoulli")
    assert_allclose(mle.table["mle"], [-np.log(4), np.log(16)], rtol=1e-9)


def test_weights_are_repeats_for_the_default_priors_too():
    weighted = be.fit("y ~ 1", {"y": [0, 10], "w": [9, 1]}, weights="w", seed=1)
    assert_allclose(weighted.mle.table["mle"], [1, 3])
    assert_same_fit(weighted, be.fit("y ~ 1", {"y": [0] * 9 + [10]}, seed=2))


def test_separated_data_have_a_posterior_and_no_mle():
    fit = be.fit("y ~ x", {"x": range(1, 7), "y": [0, 0, 0, 1, 1, 1]}, family="bernoulli", seed=1)
    assert fit.summary()["mle"].isna().all() and "no finite estimate" in fit.mle.reason
    assert fit.diagnostics.ok and "separation" in codes(fit)
    assert fit.summary()["lms"]["x"] > 0


@pytest.mark.parametrize(
    ("family", "others"), [("bernoulli", np.log(3)), ("poisson", np.log(0.75))]
)
def test_a_level_of_zeros_loses_only_its_own_estimate(family, others):
    data = {"g": list("aaaabbbbcccc"), "y": [1, 1, 1, 0, 0, 0, 0, 0, 1, 0, 1, 1]}
    mle = be.mle("y ~ g", data, family=family)
    assert_allclose(mle.table["mle"], [others, np.nan, 0], atol=1e-7)
    assert mle.reasons == {"g[b]": "no finite estimate"}


@pytest.mark.parametrize("family", ["gaussian", "poisson"])
def test_dependent_columns_are_named(family):
    rng = np.random.default_rng(0)
    data = pd.DataFrame({"m": rng.normal(2, 0.3, 40), "z": rng.normal(size=40)})
    data = data.assign(cm=100 * data.m, y=rng.poisson(4, 40))
    fit = be.fit("y ~ m + cm + z", data, family=family, seed=1)
    assert set(fit.mle.reasons) == {"m", "cm"} and "collinear" in codes(fit) and fit.diagnostics.ok
    expected = be.mle("y ~ m + z", data, family=family).table
    expected.loc["m"] = np.nan
    assert_allclose(fit.mle.table.drop("cm"), expected, rtol=1e-6)


def test_an_empty_cell_has_no_interaction():
    data = {"a": list("ppppqq"), "b": list("uuvvuu"), "y": [1, 2, 4, 6, 3, 5]}
    assert set(be.mle("y ~ a*b", data).reasons) == {"a[q]:b[v]"}


def test_timestamps_in_microseconds():
    days = np.arange(10)
    y = 2 * days + np.random.default_rng(0).normal(0, 0.01, 10)
    data = {"y": y, "day": days, "t": 1.7e15 + 86_400e6 * days}
    by_day, by_time = be.fit("y ~ day", data, seed=1), be.fit("y ~ t", data, seed=2)
    assert by_time.diagnostics.ok
    slope = by_day.summary().loc["day"] / 86_400e6
    assert by_time.mle.table["mle"]["t"] == pytest.approx(slope["mle"], rel=1e-8)
    assert_means(by_time, {"t": slope["lms"]}, slope["mcse"])


@pytest.mark.parametrize(("y", "slope"), [([3.1] * 5, 0), ([0.1, 0.3, 0.5, 0.7, 0.9], 0.2)])
@pytest.mark.parametrize("priors", [None, "reference", {"sigma": be.Prior("HalfNormal", sigma=1)}])
def test_an_exact_fit_has_an_mle_and_no_posterior(y, slope, priors):
    data = {"y": y, "x": range(5)}
    assert_allclose(be.mle("y ~ x", data).table["mle"], [y[0], slope, 0], atol=1e-14)
    with pytest.raises(be.BayesEstError, match="improper"):
        be.fit("y ~ x", data, priors=priors)
    assert be.fit("y ~ x", data, priors={"sigma": 0.1}, seed=1).diagnostics.ok
