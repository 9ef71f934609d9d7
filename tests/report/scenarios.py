"""For each family and option, tables from the true model and from a plain misfit of it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_est as be
from bayes_est.goodness_of_fit.predictive import checks
from bayes_est.goodness_of_fit.responses import responses
from tests.after.simulated import DRAW, LEVELS, options

ROWS = 200


def flags(fit):
    """Whether the report flags each statistic."""
    found, _ = responses(fit)
    prefixes = [f"{each.name}: " * (len(found) > 1) for each in found]
    return {
        prefix + check.name: check.surprising
        for prefix, response in zip(prefixes, found, strict=True)
        for check in checks(response)
    }


@dataclass(frozen=True)
class Scenario:
    """`draw` takes a table with x, f and their linear predictor eta, and adds the response."""

    draw: Callable[[pd.DataFrame, np.random.Generator, bool], pd.DataFrame]
    misfit: str
    settings: Mapping[str, object] = field(default_factory=dict)
    formula: str | list[str] = "y ~ x + f"
    rows: int = ROWS

    def table(self, seed, wrong=False):
        rng = np.random.default_rng([seed, wrong])
        x, f = rng.normal(size=self.rows), rng.integers(2, size=self.rows)
        table = pd.DataFrame({"x": x, "f": f, "eta": 0.5 * x + 0.3 * f, "n": 30})
        return self.draw(table, rng, wrong)

    def fit(self, seed, wrong=False):
        table = self.table(seed, wrong)
        return be.fit(self.formula, table, seed=seed, progress=False, cores=1, **self.settings)


def family(name, misfit, wrongly, formula="y ~ x + f"):
    """`wrongly` draws a response from the predictor, x and a generator."""

    def draw(table, rng, wrong):
        eta, x = table.eta.to_numpy(), table.x.to_numpy()
        y = wrongly(eta, x, rng) if wrong else DRAW[name](eta, rng)
        return table.assign(y=y, z=rng.normal(-eta) + (0.5 * y if name == "mvnormal" else 0))

    return Scenario(draw, misfit, options(name), formula)


def curved(name, size):
    return family(name, "a square left out", lambda e, x, rng: DRAW[name](e + size * bend(x), rng))


def bend(x):
    return np.minimum(x**2, 6) - 1


def unordered(eta, x, rng):
    codes = rng.gumbel(np.outer(x, [0, 1.2, 0.3])).argmax(axis=1)
    return pd.Categorical.from_codes(codes, LEVELS, ordered=True)


def tobit(table, rng, wrong):
    return table.assign(y=np.clip(rng.normal(table.eta, np.exp(0.7 * wrong * table.x)), -0.5, 1.5))


def capped_counts(table, rng, wrong):
    return table.assign(
        y=np.minimum(DRAW["negative_binomial" if wrong else "poisson"](table.eta, rng), 9)
    )


def followed(table, life, end):
    return table.assign(y=np.minimum(life, end), seen=life < end)


def narrow_window(table, rng, wrong):
    noise = np.log(rng.weibull(1, len(table))) if wrong else rng.normal(size=len(table))
    return followed(table, np.exp(table.eta + noise), rng.uniform(1.1, 1.25, len(table)))


def uneven_follow_up(table, rng, wrong):
    life = DRAW["weibull"](table.eta + 0.5 * wrong * bend(table.x), rng)
    return followed(table, life, rng.exponential(np.exp(0.5 - table.x + table.f)))


def few_events(table, rng, wrong):
    life = np.exp(table.eta) * rng.weibull(3 if wrong else 1, len(table))
    return followed(table, life, rng.uniform(0, 0.7, len(table)))


def known_errors(table, rng, wrong):
    se = rng.lognormal(-1, 0.7, len(table))
    return table.assign(se=se, y=rng.normal(table.eta, se * (1.5 if wrong else 1)))


def studies(table, rng, wrong):
    se = rng.lognormal(-1, 0.7, len(table))
    y = rng.normal(rng.normal(table.eta + 2 * wrong * se, 0.3), se)
    return table.assign(se=se, y=y, g=np.arange(len(table)))


def tallied(table, rng, wrong):
    table = table.assign(x=table.x.round())
    y = DRAW["negative_binomial" if wrong else "poisson"](0.5 * table.x + 0.3 * table.f, rng)
    return table.assign(y=y).value_counts(["y", "x", "f"]).reset_index(name="w")


def grouped(name, size, curve, term="(1 | g)", sd=1.0):
    """Groups of `size` rows, with an effect for each, or with as many coefficients."""

    def draw(table, rng, wrong):
        g = np.arange(len(table)) // size
        first, slope = rng.normal(0, sd, (2, g.max() + 1))[:, g]
        eta = table.eta + first + 0.5 * slope * table.x * ("x" in term)
        y = DRAW[name]((eta + wrong * curve * bend(table.x)).to_numpy(), rng)
        return table.assign(y=y, g=[f"g{each}" for each in g])

    return Scenario(draw, "a square left out", options(name), f"y ~ x + f + {term}")


def own_slopes(table, rng, wrong):
    g = np.arange(len(table)) // 10
    first, slope = rng.normal(size=(2, g.max() + 1))[:, g]
    return table.assign(y=rng.normal(table.eta + first + wrong * slope * table.x), g=g)


def frailty(table, rng, wrong):
    g = np.arange(len(table)) // 10
    first, slope = rng.normal(0, 0.7, (2, g.max() + 1))[:, g]
    life = np.exp(rng.normal(table.eta + first + 2 * wrong * slope * table.x))
    return followed(table.assign(g=g), life, rng.uniform(0, 8, len(table)))


def modelled_spread(table, rng, wrong):
    noise = rng.exponential(size=len(table)) if wrong else rng.normal(size=len(table))
    return table.assign(y=table.eta + np.exp(0.5 * table.x) * noise)


def exposed(table, rng, wrong):
    t = rng.lognormal(size=len(table))
    return table.assign(t=t, y=rng.poisson(np.exp(table.eta) * t ** (0.5 if wrong else 1)))


SCENARIOS = {
    "gaussian": family(
        "gaussian", "heavy tails", lambda e, x, rng: 10 * e + rng.standard_t(2, len(e))
    ),
    "student_t": family(
        "student_t", "skewed errors", lambda e, x, rng: e + rng.exponential(1, len(e))
    ),
    "laplace": family("laplace", "uniform errors", lambda e, x, rng: rng.uniform(e - 1, e + 1)),
    "lognormal": family(
        "lognormal", "exponential data", lambda e, x, rng: rng.exponential(np.exp(e))
    ),
    "exponential": family("exponential", "Weibull data", lambda e, x, rng: DRAW["weibull"](e, rng)),
    "gamma": family("gamma", "lognormal data", lambda e, x, rng: rng.lognormal(e, 1.5)),
    "weibull": family("weibull", "lognormal data", lambda e, x, rng: rng.lognormal(e)),
    "beta": family(
        "beta", "changing spread", lambda e, x, rng: expit(rng.normal(e, 0.4 * np.exp(0.4 * x)))
    ),
    "bernoulli": curved("bernoulli", 1.2),
    "binomial": family(
        "binomial", "overdispersion", lambda e, x, rng: DRAW["binomial"](rng.normal(e, 0.4), rng)
    ),
    "poisson": family(
        "poisson", "extra zeros", lambda e, x, rng: DRAW["zero_inflated_poisson"](e, rng)
    ),
    "negative_binomial": curved("negative_binomial", 0.3),
    "zero_inflated_poisson": family(
        "zero_inflated_poisson",
        "overdispersion",
        lambda e, x, rng: DRAW["negative_binomial"](e, rng),
    ),
    "ordinal": family("ordinal", "levels out of order", unordered),
    "categorical": curved("categorical", 0.8),
    "mvnormal": family(
        "mvnormal",
        "changing spread",
        lambda e, x, rng: rng.normal(e, np.exp(0.4 * x)),
        "y + z ~ x + f",
    ),
    "censor": Scenario(tobit, "changing spread", {"censor": (-0.5, 1.5)}),
    "censor_counts": Scenario(
        capped_counts, "overdispersion", {"family": "poisson", "censor": (None, 9)}
    ),
    "event_window": Scenario(
        narrow_window, "Weibull data", {"family": "lognormal", "event": "seen"}, rows=900
    ),
    "event_by_predictor": Scenario(
        uneven_follow_up, "a square left out", {"family": "weibull", "event": "seen"}
    ),
    "event_rare": Scenario(
        few_events, "a rising hazard", {"family": "exponential", "event": "seen"}, rows=400
    ),
    "se": Scenario(known_errors, "errors understated", {"se": "se"}),
    "se_groups": Scenario(studies, "small-study bias", {"se": "se"}, "y ~ x + f + (1 | g)", 80),
    "weights": Scenario(tallied, "overdispersion", {"family": "poisson", "weights": "w"}),
    "groups": Scenario(own_slopes, "varying slopes left out", {}, "y ~ x + f + (1 | g)"),
    "groups_pairs": grouped("gaussian", 2, 0.6),
    "groups_slopes": grouped("gaussian", 10, 0.6, "(x | g)"),
    "groups_bernoulli": grouped("bernoulli", 4, 1.5),
    "groups_poisson": grouped("poisson", 2, 0.3),
    "groups_event": Scenario(
        frailty,
        "varying slopes left out",
        {"family": "lognormal", "event": "seen"},
        "y ~ x + f + (1 | g)",
    ),
    "many_levels": grouped("gaussian", 4, 0.6, "g", sd=0),
    "many_levels_poisson": grouped("poisson", 8, 0.3, "g", sd=0),
    "second_formula": Scenario(modelled_spread, "skewed errors", {}, ["y ~ x + f", "sigma ~ x"]),
    "offset": Scenario(
        exposed, "a wrong offset", {"family": "poisson"}, "y ~ x + offset(log(t)) + f"
    ),
}
