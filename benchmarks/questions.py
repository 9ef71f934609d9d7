"""Means and effects beside Bambi's interpret, and the memory of a large poststratification.

Both sides answer from as many draws, of the same model and rows. A time is the least of a few
calls, and leaves out the fit. Ours include the MLE's columns and the checks. Memory is the peak of
a process of its own, imports included, and is read from Linux's /proc.
"""

import argparse
import json
import logging
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter, process_time
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

import bayes_est as be
from benchmarks import children, tables

ROWS = 1000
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
    x, (arm, visit, site) = rng.normal(size=ROWS), rng.integers([[2], [4], [30]], size=(3, ROWS))
    eta = 0.5 * x + 0.2 * arm * visit
    labels = {"arm": arm, "visit": visit, "site": site}
    return pd.DataFrame(
        {name: [f"{name}{k}" for k in codes] for name, codes in labels.items()}
        | {"x": x, "y": rng.normal(eta), "cured": rng.binomial(1, expit(eta))}
        | {"count": rng.poisson(np.exp(eta + rng.normal(0, 0.5, 30)[site]))}
    )


def questions(fit: Any, model: Any, trace: Any) -> Iterator[tuple[str, Callable, Callable]]:
    """Each question's name, our call and Bambi's."""
    from bambi import interpret

    held = {"arm": ["arm0", "arm1"], "visit": ["visit0"]}
    held |= {"site": ["site0"]} if "site" in fit.problem.design.frame else {}
    yield (
        "means by visit",
        lambda: fit.means(by="visit"),
        lambda: interpret.predictions(model, trace, average_by="visit"),
    )
    yield (
        "two curves of 50 points",
        lambda: fit.means(at={"x": CURVE, **held}),
        lambda: interpret.predictions(model, trace, conditional={"x": CURVE, **held}),
    )
    yield (
        "the arm's effect by visit",
        lambda: fit.effects("arm", by="visit"),
        lambda: interpret.comparisons(model, trace, "arm", average_by="visit"),
    )
    yield (
        "average slope",
        lambda: fit.effects("x"),
        lambda: interpret.slopes(model, trace, "x", average_by="all"),
    )


def least(call: Callable[[], Any], clock: Callable[[], float], calls: int) -> tuple[float, Any]:
    times = []
    for _ in range(calls):
        start, result = clock(), call()
        times.append(clock() - start)
    return min(times), result


def race(clock: Callable[[], float]) -> None:
    import bambi

    data, lines, ratios = trial(), [], []
    for name, (formula, family) in MODELS.items():
        fit = be.fit(formula, data, family=family, seed=1, progress=False)
        _, chains, draws = fit.run.draws.values.shape
        model = bambi.Model(formula, data, family=family)
        trace = model.fit(draws, 300, chains=chains, cores=1, random_seed=1, progressbar=False)
        for question, ours, theirs in questions(fit, model, trace):
            (own, table), (peer, result) = least(ours, clock, 3), least(theirs, clock, 2)
            gaps = np.sort(table["lms"]) - np.sort(result.summary["estimate"])
            ratios.append(peer / own)
            cells = [tables.seconds(own), tables.seconds(peer), tables.times(peer / own)]
            gap = np.abs(gaps / table["sd"].to_numpy()[np.argsort(table["lms"])]).max()
            lines.append([name, f"{chains * draws:,}", question, *cells, f"{gap:.2f} sd"])
    lines.append(["geometric mean", "", "", "", "", tables.times(geometric_mean(ratios)), ""])
    header = ["model", "draws", "question", "bayes_est", "Bambi", "ratio", "largest gap"]
    tables.print_table(f"Questions on {ROWS:,} rows", header, lines)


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
