"""Tables drawn with NumPy from each family, with a slope of 0.5 on the link scale."""

import numpy as np
import pandas as pd
from scipy.special import expit

LEVELS = ["low", "mid", "high"]


def _levels(codes):
    return pd.Categorical.from_codes(codes, LEVELS, ordered=True)


DRAW = {
    "gaussian": lambda eta, rng: rng.normal(eta),
    "student_t": lambda eta, rng: eta + rng.standard_t(3, len(eta)),
    "laplace": lambda eta, rng: rng.laplace(eta),
    "lognormal": lambda eta, rng: rng.lognormal(eta, 0.5),
    "exponential": lambda eta, rng: rng.exponential(np.exp(eta)),
    "gamma": lambda eta, rng: rng.gamma(3, np.exp(eta) / 3),
    "weibull": lambda eta, rng: np.exp(eta) * rng.weibull(2, len(eta)),
    "beta": lambda eta, rng: rng.beta(20 * expit(eta), 20 * expit(-eta)),
    "bernoulli": lambda eta, rng: rng.binomial(1, expit(eta)),
    "binomial": lambda eta, rng: rng.binomial(30, expit(eta)),
    "poisson": lambda eta, rng: rng.poisson(5 * np.exp(eta)),
    "negative_binomial": lambda eta, rng: rng.negative_binomial(3, 3 / (3 + 5 * np.exp(eta))),
    "zero_inflated_poisson": lambda eta, rng: rng.poisson(
        5 * np.exp(eta) * (rng.random(len(eta)) < 0.7)
    ),
    "ordinal": lambda eta, rng: _levels(np.searchsorted([-0.5, 1], rng.logistic(eta))),
    "categorical": lambda eta, rng: _levels(
        np.argmax(rng.gumbel(np.outer(eta, [0, 1, -1])), axis=1)
    ),
    "mvnormal": lambda eta, rng: rng.normal(eta),
}
RESPONSES = dict.fromkeys(DRAW, "y") | {"mvnormal": "y + z"}


def simulate(family, rows, seed, group_sd=0.0):
    rng = np.random.default_rng(seed)
    x, f, g = rng.normal(size=rows), rng.integers(2, size=rows), np.arange(rows) % 15
    eta = 0.5 * x + 0.3 * f + group_sd * rng.normal(size=15)[g]
    columns = {"x": x, "f": np.array(["a", "b"])[f], "g": [f"g{each}" for each in g], "n": 30}
    return pd.DataFrame({"y": DRAW[family](eta, rng), "z": rng.normal(-eta), **columns})


def options(family):
    return {"family": family, "trials": "n" if family == "binomial" else None}
