"""Generated tables and models: healthy ones for every family, and odd ones."""

import numpy as np
import pandas as pd
from scipy.special import expit

from bayes_est.models import NAMES


def response(family, eta, rng):
    """Values that the family allows, which rise with `eta`."""
    noisy = eta + rng.standard_t(4, len(eta))
    skewed = rng.gamma(3, np.exp(eta) / 3)
    counts = rng.poisson(3 * skewed) * (rng.random(len(eta)) < 0.85)
    by_family = {
        "bernoulli": noisy > 0,
        "binomial": rng.binomial(6, expit(eta)),
        "beta": expit(noisy / 2),
        **dict.fromkeys(["poisson", "negative_binomial", "zero_inflated_poisson"], counts),
        **dict.fromkeys(["lognormal", "exponential", "gamma", "weibull"], skewed),
        **dict.fromkeys(["ordinal", "categorical"], np.digitize(noisy, [-0.5, 0.7])),
    }
    return by_family.get(family, noisy).astype(float)


def healthy_table(family, rows, rng):
    x, z = rng.normal(size=(2, rows))
    f, g = rng.choice(["a", "b", "c"], rows), rng.integers(0, 8, rows)
    eta = 0.6 * x + 0.4 * (f == "b") + rng.normal(0, 0.6, 8)[g]
    columns = {"y": response(family, eta, rng), "y2": eta + rng.normal(size=rows), "x": x, "z": z}
    return pd.DataFrame({**columns, "f": f, "g": g, "n": 6, "w": rng.integers(1, 4, rows)})


def model_for(family, right):
    """The formula, and the options that the family needs."""
    left = "y + y2" if family == "mvnormal" else "y"
    return f"{left} ~ {right}", {"family": family} | (
        {"trials": "n"} if family == "binomial" else {}
    )


RIGHT_SIDES = [
    *(
        "1",
        "0",
        "x",
        "0 + x",
        "x + z",
        "x * z * f",
        "0 + f",
        "f:C(g)",
        "x + I(2 * x)",
        "poly(x, 3)",
    ),
    *("bs(x, df=5)", "scale(x) + center(z)", "log(x)", "exp(x)", "x + offset(z)", "0 + offset(x)"),
    *("(1 | g)", "x + (1 | f)", "x + (x | g)", "(x || g)", "0 + (0 + x | g)", "(1 | f) + (1 | g)"),
    *("f + (1 | f)", "(1 | f/g)"),
]
OPTIONS = [
    *({"weights": "w"}, {"priors": "reference"}, {"priors": {"x": 0}}, {"missing": "raise"}),
    *({"priors": {"Intercept": 1e6}}, {"priors": {"sigma": 1e-200}}, {"interval": 1e-9}),
    *({"se": "w"}, {"link": "identity"}, {"initvals": {"x": 1e300}}),
]
SPOILERS = [
    lambda values, rng: values * 10.0 ** rng.choice([-300, -150, -30, 9, 30, 150, 300]),
    lambda values, rng: values + 10.0 ** rng.choice([6, 15]),
    lambda values, rng: np.full(len(values), rng.choice([0, 1, 0.5, values[0]])),
    lambda values, rng: np.where(rng.random(len(values)) < rng.random(), np.nan, values),
    lambda values, rng: np.append(values[1:], 10.0 ** rng.choice([-200, 12, 100])),
    lambda values, rng: np.sort(values),
    lambda values, rng: np.round(values),
]


def pick(choices, rng):
    return choices[rng.integers(len(choices))]


def odd_model(rng):
    """A formula, a table and options, which need not make sense together."""
    family = pick(NAMES, rng)
    table = healthy_table(family, pick([1, 2, 3, 5, 12, 40], rng), rng)
    for name in rng.choice(["y", "x", "z", "g", "w"], rng.integers(3), replace=False):
        table[name] = pick(SPOILERS, rng)(table[name].to_numpy(float), rng)
    formula, options = model_for(family, pick(RIGHT_SIDES, rng))
    return formula, table, options | (pick(OPTIONS, rng) if rng.random() < 0.4 else {})
