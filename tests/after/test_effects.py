"""Slopes, jumps and contrasts against derivatives written out by hand."""

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate
from scipy.special import expit

import bayes_est as be

close = np.testing.assert_allclose
RNG = np.random.default_rng(0)
AGE = RNG.integers(40, 90, 400).astype(float)
DATA = pd.DataFrame({"age": AGE, "z": RNG.uniform(1, 2, 400), "g": np.arange(400) % 8})
DATA["y"] = 0.1 * AGE + 2 * (AGE >= 65) + RNG.normal(size=400)
DATA["u"] = RNG.lognormal(0, 6, 400)


def fitted(formula, data=DATA, **options):
    fit = be.fit(formula, data, seed=1, **options)
    return fit, fit.summary()["mle"].to_numpy()


@pytest.mark.parametrize(
    "comparison",
    ["age >= 65", "age > 64", "65 > age", "log(age) > 4.17", "age == 65", "age > 40 * z"],
)
def test_a_jump_is_a_contrast_beside_the_slope(comparison):
    fit, (_, slope, jump, _) = fitted(f"y ~ age + I({comparison})")
    found, rows = fit.effects("age"), fit.summary().iloc[1:3]
    assert list(found.index) == ["age", comparison]
    close(found["mle"], [slope, jump], rtol=1e-9)
    close(found[["sd", "lower", "upper", "median"]], rows[["sd", "lower", "upper", "median"]])
    assert (abs(found["lms"] - rows["lms"].to_numpy()) < 4 * rows["mcse"].to_numpy()).all()


def test_a_jump_is_taken_at_its_threshold_and_a_hinge_has_none():
    fit, (_, b, c, d, _) = fitted("y ~ age * I(age >= 65)")
    close(fit.effects("age")["mle"], [b + d * np.mean(AGE >= 65), c + 65 * d])
    fit, (_, b, c, _) = fitted("y ~ age + I((age - 64.5) * (age > 64.5))")
    close(fit.effects("age")["mle"], [b + c * np.mean(AGE > 64.5)])
    fit, (_, c, _) = fitted("y ~ I(50 <= age < 70)")
    close(fit.effects("age")["mle"], [0, c, c])


def test_slopes_and_jumps_pass_through_a_link():
    fit, (a, b, c) = fitted("I(y > 7) ~ age + I(age >= 65)", family="bernoulli")
    p = expit(a + b * AGE + c * (AGE >= 65))
    exact = [np.mean(b * p * (1 - p)), expit(a + 65 * b + c) - expit(a + 65 * b)]
    close(fit.effects("age")["mle"], exact, rtol=1e-7)


@pytest.mark.parametrize(
    ("term", "column", "derivative"),
    [
        ("log(u)", "u", lambda d: 1 / d.u),
        ("I(1 / u)", "u", lambda d: -1 / d.u**2),
        ("I(u ** 0.1 * z)", "u", lambda d: 0.1 * d.u**-0.9 * d.z),
        ("scale(log10(u))", "u", lambda d: 1 / (d.u * np.log(10) * np.log10(d.u).std())),
        ("sin(1e5 * z)", "z", lambda d: 1e5 * np.cos(1e5 * d.z)),
        ("I(age % 10)", "age", lambda d: 1.0),
        ("I(-(z ** age) / 1e20)", "age", lambda d: -np.log(d.z) * d.z**d.age / 1e20),
        (
            "sqrt(age):exp(age / 50)",
            "age",
            lambda d: np.exp(d.age / 50) * (0.5 + d.age / 50) / d.age**0.5,
        ),
    ],
)
def test_steep_transforms_have_their_derivatives(term, column, derivative):
    fit, (_, b, _) = fitted(f"y ~ {term}")
    close(fit.effects(column)["mle"], [b * np.mean(derivative(DATA))], rtol=1e-8)


def test_a_spline_of_a_skewed_column_has_scipys_derivative():
    fit, (_, *b, _) = fitted("y ~ bs(u, knots=[0.01, 1, 100])")
    knots = np.pad([DATA.u.min(), 0.01, 1, 100, DATA.u.max()], 3, mode="edge")
    exact = interpolate.BSpline(knots, np.array([0, *b]), 3)(DATA.u, nu=1).mean()
    close(fit.effects("u")["mle"], [exact], rtol=1e-6)


def test_offsets_varying_slopes_and_second_formulas_count():
    data = DATA.assign(n=DATA.y.round())
    fit, (a, b) = fitted("n ~ z + offset(log(z))", data, family="poisson")
    close(fit.effects("z")["mle"], np.mean(np.exp(a + b * data.z) * (1 + b * data.z)), rtol=1e-7)
    fit, (a, b, c) = fitted(["y ~ 1", "sigma ~ z"], family="lognormal")
    variance = np.exp(2 * (b + c * data.z))
    close(fit.effects("z")["mle"], np.mean(np.exp(a + variance / 2) * variance * c), rtol=1e-6)
    fit = be.fit("y ~ g + z + (z | g)", data.assign(y=data.y + data.g % 3 * data.z), seed=1)
    mle = fit.summary(group_effects=True)["mle"]
    close(fit.effects("z")["mle"], mle["z"] + mle.filter(like="z|g[").mean())
    close(fit.effects("g")["mle"], mle["g"])


def test_an_infinite_slope_is_nan_with_the_reason():
    fit, _ = fitted("y ~ sqrt(age - 40)")
    with pytest.warns(be.ConvergenceWarning, match="slope is infinite"):
        assert fit.effects("age").isna().all(axis=None)


def test_numbers_made_into_levels_have_contrasts():
    fit, (_, b, c, d, _) = fitted("y ~ age + C(age % 3)")
    close(fit.effects("age")["mle"], [b, c, d])


@pytest.mark.parametrize(
    ("term", "column"),
    [("C(sex, levels=['male', 'female'])", "sex"), ("C(year, levels=[2008, 2009, 2007])", "year")],
)
def test_contrasts_are_against_the_models_reference(term, column):
    data = be.penguins().assign(year=np.arange(344) % 3 + 2007)
    fit = be.fit(f"body_mass_g ~ {term}", data, seed=1)
    pd.testing.assert_series_equal(
        fit.effects(column)["mle"], fit.summary()["mle"].iloc[1:-1].rename_axis("effect")
    )


def test_a_binomial_effect_is_the_risk_difference_of_its_trials():
    trial = {"y": [120, 150], "n": [2400, 2450], "arm": ["a", "b"]}
    fit, _ = fitted("y ~ arm", trial, family="binomial", trials="n")
    close(fit.effects("arm")["mle"], 150 / 2450 - 120 / 2400, rtol=1e-6)
    rows = pd.DataFrame({"y": [1, 10, 9], "n": [20, 30, 10], "x": [0.0, 1.0, 3.0]})
    fit, (a, b) = fitted("y ~ x", rows, family="binomial", trials="n")
    p = expit(a + b * rows.x.repeat(rows.n))
    close(fit.effects("x")["mle"], np.mean(b * p * (1 - p)), rtol=1e-7)
