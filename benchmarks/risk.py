"""Risk studies: their speed beside loops over a PyMC model, and their answers beside theory."""

import argparse
import time
import warnings

import numpy as np
import pandas as pd

import bayes_est as be
from benchmarks.tables import hardware, print_table, seconds, times

ROWS, PREDICTORS = 50, 3
TIMED_COMPILES = 5
"""The loop that compiles every model is timed on so many replicates, and scaled."""
STANDARD, SCALE = be.Prior("Normal", mu=0, sigma=1), be.Prior("HalfNormal", sigma=1)
FORMULA = "y ~ x0 + x1 + x2"
SLOPES = {"Intercept": STANDARD, "*": STANDARD}


def main(arguments):
    parser = argparse.ArgumentParser(prog="python -m benchmarks risk", description=__doc__)
    parser.add_argument("--replicates", type=int, default=1000)
    parser.add_argument("--only", choices=PARTS, help="run one part")
    chosen = parser.parse_args(arguments)
    rng = np.random.default_rng(0)
    pool = pd.DataFrame(rng.normal(size=(500, PREDICTORS))).add_prefix("x")
    print(hardware())
    for name in [chosen.only] if chosen.only else PARTS:
        PARTS[name](pool.assign(g=np.arange(500) % 10), chosen.replicates)


def compiled_model(x, y):
    import nutpie
    import pymc as pm

    with pm.Model() as model:
        mu = pm.Normal("Intercept") + pm.Data("x", x) @ pm.Normal("beta", shape=PREDICTORS)
        pm.Normal("observed", mu, pm.HalfNormal("sigma"), observed=pm.Data("y", y))
    return nutpie.compile_pymc_model(model)


def loop(pool, replicates, model_for):
    """Seconds a replicate for the posterior means alone, from about as many draws as ours."""
    import nutpie

    rng, began = np.random.default_rng(1), time.perf_counter()
    for seed in range(replicates):
        x = pool.iloc[rng.integers(len(pool), size=ROWS), :PREDICTORS].to_numpy()
        y = rng.normal(rng.normal() + x @ rng.normal(size=PREDICTORS), abs(rng.normal()))
        options = {"chains": 2, "draws": 700, "tune": 300, "progress_bar": False}
        nutpie.sample(model_for(x, y), seed=seed, **options).posterior.mean(("chain", "draw"))
    return (time.perf_counter() - began) / replicates


def speed(pool, replicates):
    def ours(count, cores):
        began, priors = time.perf_counter(), SLOPES | {"sigma": SCALE}
        be.risk(FORMULA, pool, priors=priors, sizes=ROWS, replicates=count, seed=1, cores=cores)
        return time.perf_counter() - began

    ours(2, 1)
    study, alone = ours(replicates, None), ours(max(replicates // 4, 2), 1)
    with warnings.catch_warnings(action="ignore"):
        once = compiled_model(np.zeros((ROWS, PREDICTORS)), np.zeros(ROWS))
        reused = loop(pool, max(replicates // 4, 2), lambda x, y: once.with_data(x=x, y=y))
        rebuilt = loop(pool, min(replicates, TIMED_COMPILES), compiled_model)
    taken = {
        "be.risk, four estimators": study,
        "be.risk with cores=1 (scaled)": alone * replicates / max(replicates // 4, 2),
        "nutpie, one model through with_data (scaled)": reused * replicates,
        "nutpie, a model for each replicate (scaled)": rebuilt * replicates,
    }
    print_table(
        f"{replicates:,} replicates of a {ROWS}-row regression",
        ["method", "time", "over be.risk's"],
        ([name, seconds(value), times(value / study)] for name, value in taken.items()),
    )


def theory(pool, replicates):
    options, rows = {"replicates": replicates, "seed": 1}, []

    def add(label, value, error, expected):
        cells = f"{value:.4g}", f"{error:.2g}", f"{expected:.4g}"
        rows.append([label, *cells, f"{(value - expected) / error:+.1f}"])

    normal = be.risk("y ~ 1", priors={"Intercept": STANDARD, "sigma": 2}, sizes=10, **options)
    for row in normal.table.itertuples():
        expected = 4 / 10 if row.estimator == "mle" else 1 / (1 + 10 / 4)
        add(f"normal mean, mse of {row.estimator}", row.mse, row.mse_se, expected)

    counts = be.risk("y ~ 1", family="poisson", priors={"Intercept": STANDARD}, sizes=10, **options)
    own = counts.errors.query("parameter == 'Intercept'")
    squares = own.pivot(index="replicate", columns="estimator", values="error") ** 2
    gain = squares.llms - squares.lms
    add("Poisson log rate, mse of llms less that of lms", gain.mean(), gain.sem(), 0)

    truth = {"Intercept": 0.3, "x0": 1, "x1": -0.5, "x2": 0, "sigma": 2}
    study = be.risk(FORMULA, pool, truth=truth, sizes=500, **options)
    mle = study.counts.set_index("estimator").loc["mle"]
    add("regression on 500 rows, kl of mle", mle.kl, mle.kl_se, len(truth) / 1000)
    print_table("Risk beside theory", ["figure", "found", "se", "against", "errors apart"], rows)


def calibration(pool, replicates):
    linear = SLOPES | {"sigma": SCALE}
    heavier = {"family": "student_t", "priors": linear | {"nu": 3}}
    cases = {
        "linear": (FORMULA, {"priors": linear}),
        "logistic": (FORMULA, {"priors": SLOPES, "family": "bernoulli"}),
        "multilevel": (f"{FORMULA} + (1 | g)", {"priors": linear | {"sd(Intercept|g)": SCALE}}),
        "linear, on Student's t data": (FORMULA, {"priors": linear, "simulate_from": heavier}),
    }
    rows, count = [], max(replicates // 2, 20)
    for name, (formula, options) in cases.items():
        result = be.calibrate(formula, pool, size=ROWS, replicates=count, seed=1, **options)
        least = f"{result.table.p_value.min():.2g}"
        rows.append([name, "passes" if result.ok else "fails", least, str(len(result.failures))])
    header = ["model", "verdict", "least p-value", "fits missing or untrusted"]
    print_table(f"Calibration on {count:,} data sets", header, rows)


PARTS = {"speed": speed, "theory": theory, "calibration": calibration}
