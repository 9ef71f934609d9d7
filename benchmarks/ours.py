"""Time ``fit`` and ``summary`` on new data of a compiled structure.

Arguments: a CSV file, a formula, a family, and the JSON file that receives each seed's figures.
"""

import json
import sys
from pathlib import Path
from time import perf_counter

import pandas as pd

import bayes_est as be

SEEDS = range(1, 6)
ENOUGH_SECONDS = 20
PRECISIONS = {"precise": 0.01, "raw": 0.5}
"""At the second, control variates have no say: only the raw draws' checks stop the run."""


def timed_fit(frame: pd.DataFrame, formula: str, **options) -> tuple[float, float]:
    """The wall time of a fit that must be trustworthy, and its smallest raw bulk ESS."""
    start = perf_counter()
    fit = be.fit(formula, frame, **options)
    fit.summary()
    seconds = perf_counter() - start
    if not fit.diagnostics.ok:
        sys.exit(f"The fit with {options} is not ok:\n{fit}")
    return seconds, float(fit.summary(group_effects=True)["ess_bulk"].min())


def over_seeds(frame: pd.DataFrame, formula: str, **options) -> list[tuple[float, float]]:
    runs = []
    for seed in SEEDS:
        if sum(seconds for seconds, _ in runs) < ENOUGH_SECONDS:
            runs.append(timed_fit(frame, formula, seed=seed, **options))
    return runs


def main(table: str, formula: str, family: str, result: str) -> None:
    frame = pd.read_csv(table)
    resample = frame.sample(frac=1, replace=True, random_state=0)
    be.fit(formula, resample, family=family, seed=0).summary()
    runs = {
        measure: over_seeds(frame, formula, family=family, precision=share)
        for measure, share in PRECISIONS.items()
    }
    Path(result).write_text(json.dumps(runs))


if __name__ == "__main__":
    main(*sys.argv[1:])
