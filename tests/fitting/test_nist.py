"""Least squares against NIST's certified values."""

import json

import numpy as np
import pytest

import bayes_est as be

DIGITS = {"Wampler1": 8, "Wampler3": 8, "NumAcc4": 7, "Filip": 6, "Wampler4": 5, "Wampler5": 5}
UNIVARIATE = ["Lew", "Lottery", "Mavro", "Michelso", "PiDigits", *(f"NumAcc{k}" for k in "1234")]


def powers(degree):
    return "y ~ x + " + " + ".join(f"I(x**{k})" for k in range(2, degree + 1))


LINEAR = {
    "Norris": "y ~ x",
    "Pontius": powers(2),
    "NoInt1": "y ~ 0 + x",
    "NoInt2": "y ~ 0 + x",
    "Filip": powers(10),
    "Longley": "y ~ x1 + x2 + x3 + x4 + x5 + x6",
    **{f"Wampler{k}": powers(5) for k in "12345"},
}


def assert_digits(found, certified, name):
    certified = np.array(certified, dtype=float)
    error = np.abs(np.asarray(found) - certified) / np.where(certified == 0, 1, np.abs(certified))
    assert error.max() <= 10.0 ** -DIGITS.get(name, 9)


@pytest.mark.parametrize("name", LINEAR)
def test_linear(reference, name):
    path = reference / "nist" / "linear" / name
    case = json.loads(path.with_suffix(".json").read_text())
    certified, table = case["certified"], be.mle(LINEAR[name], path.with_suffix(".csv")).table
    assert_digits(table["mle"].iloc[:-1], [p["value"] for p in certified["parameters"]], name)
    assert_digits(table["mle_se"].iloc[:-1], [p["sd"] for p in certified["parameters"]], name)
    unbiased = table["mle"]["sigma"] * np.sqrt(case["n"] / certified["degrees_of_freedom"])
    assert_digits(unbiased, certified["residual_sd"], name)


@pytest.mark.parametrize("name", UNIVARIATE)
def test_univariate(reference, name):
    path = reference / "nist" / "univariate" / name
    case = json.loads(path.with_suffix(".json").read_text())
    mean, sigma = be.mle("y ~ 1", path.with_suffix(".csv")).table["mle"]
    found = mean, sigma * np.sqrt(case["n"] / (case["n"] - 1))
    assert_digits(found, [case["certified"]["mean"], case["certified"]["sd"]], name)
