"""Means and effects beside Bambi's interpret, and the memory of a large poststratification.

Both sides answer from as many draws, of the same model and rows. A time is the least of a few
calls, and leaves out the fit. Ours include control variates, the MLE's columns and the checks. The
gap is between the two sides' estimates, whose default priors differ. Bambi takes a slope at one
value of the column, so both do. Memory is the peak of a process of its own, imports included, and
is read from Linux's /proc.
"""

import argparse
import json
import logging
import sys
import tempfile
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter, process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_est as be
from benchmarks import children, tables

ROWS = (1000, 10_000)
"""The models are fitted to the first so many rows. Each number of rows is then averaged over."""
MODELS = {
    "linear": ("y ~ arm * visit + x", "gaussian"),
    "logistic": ("cured ~ arm * visit + x", "bernoulli"),
    "multilevel counts": ("count ~ arm * visit + x + (1 | site)", "poisson"),
}
CURVE = np.linspace(-2, 2, 50)
CENSUS = {"state": 50, "age": 10, "education": 5, "income": 10, "origin": 4}
LEVELS = [("level 1", "level 0")]
SURVEY = "yes ~ origin + (1 | state) + (1 | age) + (1 | education) + (1 | income)"


def trial() -> pd.DataFrame:
    rng = np.random.default_rng(1)
    x = rng.normal(size=ROWS[-1])
    arm, visit, site = rng.integers([[2], [4], [30]], size=(3, len(x)))
    eta = 0.5 * x + 0.2 * arm * visit
    labels = {"arm": arm, "visit": visit, "site": site}
    return pd.DataFrame(
        {name: [f"{name}{k}" for k in codes] for name, codes in labels.items()}
        | {"x": x, "y": rng.normal(eta), "cured": rng.binomial(1, expit(eta))}
        | {"count": rng.poisson(np.exp(eta + rng.normal(0, 0.5, 30)[site]))}
    )


def questions(fit: Any, model: Any, trace: Any) -> dict[str, tuple[Callable, Callable]]:
    """Our call and Bambi's, over the rows of Bambi's model."""
    from bambi.interpret import comparisons, predictions, slopes

    data, at = model.data, {"x": CURVE, "arm": ["arm0", "arm1"], "visit": ["visit0"]}
    at |= {"site": ["site0"]} if "site" in fit.problem.design.frame else {}
    calls = {
        "means by visit": (
            lambda: fit.means(by="visit", data=data),
            lambda: predictions(model, trace, average_by="visit"),
        ),
        "the arm's effect by visit": (
            lambda: fit.effects("arm", by="visit", data=data),
            lambda: comparisons(model, trace, "arm", average_by="visit"),
        ),
        "average slope at x = 0": (
            lambda: fit.effects("x", at={"x": 0}, data=data),
            lambda: slopes(model, trace, {"x": 0.0}, average_by="all"),
        ),
    }
    curves = lambda: fit.means(at=at), lambda: predictions(model, trace, at)
    return calls | ({"two curves of 50 points": curves} if len(data) == ROWS[0] else {})


def least(call: Callable[[], Any], clock: Callable[[], float], calls: int) -> tuple[float, Any]:
    times = []
    for _ in range(calls):
        start, result = clock(), call()
        times.append(clock() - start)
    return min(times), result


def race(clock: Callable[[], float]) -> None:
    import bambi

    data, lines = trial(), {rows: [] for rows in ROWS}
    for name, (formula, family) in MODELS.items():
        fit = be.fit(formula, data[: ROWS[0]], family=family, seed=1, progress=False)
        _, chains, draws = fit.run.draws.values.shape
        # On many rows Bambi takes a minute over the multilevel model's questions.
        sizes = ROWS[:1] if "|" in formula else ROWS
        models = [bambi.Model(formula, data[:rows], family=family) for rows in sizes]
        trace = models[0].fit(draws, 300, chains=chains, cores=1, random_seed=1, progressbar=False)
        for model in models[1:]:
            model.build()
        for rows, model in zip(sizes, models, strict=True):
            for question, (ours, theirs) in questions(fit, model, trace).items():
                own, table = least(ours, clock, 3)
                peer, result = least(theirs, clock, 2 if rows == ROWS[0] else 1)
                table = table.sort_values("lms")
                gaps = (table["lms"] - np.sort(result.summary["estimate"])) / table["sd"]
                cells = [name, f"{chains * draws:,}", question, *map(tables.seconds, (own, peer))]
                cells += [tables.times(peer / own), f"{gaps.abs().max():.2f} sd"]
                lines[rows].append((peer / own, cells))
    header = ["model", "draws", "question", "bayes_est", "Bambi", "ratio", "largest gap"]
    for rows, own in lines.items():
        ratios, cells = zip(*own, strict=True)
        mean = ["geometric mean", "", "", "", "", tables.times(geometric_mean(ratios)), ""]
        tables.print_table(f"Questions on {rows:,} rows", header, [*cells, mean])


def poststratify(result: Path) -> None:
    rng = np.random.default_rng(1)
    census = pd.MultiIndex.from_product(map(range, CENSUS.values()), names=list(CENSUS))
    census = census.to_frame(index=False)
    eta = sum(rng.normal(0, 0.4, count)[census[name]] for name, count in CENSUS.items())
    census = census.astype(str).radd("level ").assign(people=rng.integers(1, 5000, len(census)))
    survey = census.assign(yes=rng.binomial(1, expit(eta))).sample(3000, random_state=1)
    fit, lines = be.fit(SURVEY, survey, family="bernoulli", seed=1, progress=False), []
    options = {"by": "state", "data": census, "weights": "people"}
    for name, call in (
        ("means by state", lambda: fit.means(**options)),
        ("risk ratio by state", lambda: fit.effects("origin", "ratio", LEVELS, **options)),
    ):
        seconds, _ = tables.timed(call)
        # getrusage would give the parent's peak if that were higher.
        peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
        draws = f"{fit.run.draws.values[0].size:,}"
        lines.append([name, draws, tables.seconds(seconds), f"{peak / 1e6:,.0f} MB"])
    result.write_text(json.dumps(lines))


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks questions", description=__doc__)
    parser.add_argument("--cpu", action="store_true", help="race by CPU time, on a busy machine")
    clock = process_time if parser.parse_args(arguments).cpu else perf_counter
    logging.disable(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        race(clock)
    with tempfile.TemporaryDirectory() as folder:
        result = Path(folder, "lines.json")
        children.run([sys.executable, "-m", "benchmarks.questions", str(result)], {})
        title = f"Poststratification over {np.prod(list(CENSUS.values())):,} cells"
        header = ["question", "draws", "time", "peak memory"]
        tables.print_table(title, header, json.loads(result.read_text()))
    print(f"\n{tables.hardware()}")


if __name__ == "__main__":
    poststratify(Path(sys.argv[1]))
