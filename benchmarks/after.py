"""Time and peak memory of what follows a fit, each task in a process of its own.

A task's time leaves out loading the fit. Its memory is the whole process's, imports included,
and is read from Linux's /proc.
"""

import argparse
import json
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from time import perf_counter

import pandas as pd

import bayes_est as be
from benchmarks import children, tables
from benchmarks.workloads import WORKLOADS, simulated

FAMILIES = ("gaussian", "bernoulli", "poisson")
PREDICTORS = 20
BAMBI_FITS = 2000
"""Bambi is fitted to so many rows, to save time. Predicting costs the same after any fit."""


def bambi_prediction(saved: Path) -> Callable[[], object]:
    """The same columns from as many draws, in parts small enough for Bambi to hold."""
    import bambi

    fit, frame = be.load(saved), pd.read_parquet(saved.with_suffix(".parquet"))
    formula, family = fit.problem.design.encoding.formulas[0], fit.problem.family
    model = bambi.Model(formula, frame[:BAMBI_FITS], family=family.name)
    _, chains, draws = fit.run.draws.values.shape
    trace = model.fit(draws=draws, tune=200, chains=chains, cores=1, progressbar=False)

    def predict() -> None:
        for first in range(0, len(frame), 25_000):
            part = frame[first : first + 25_000]
            drawn = model.predict(trace, kind="response", data=part, inplace=False)
            arrays = {k: v for node in drawn.children.values() for k, v in node.data_vars.items()}
            mean, y = arrays[family.parameters[0].name], arrays["y"]
            mean.mean(("chain", "draw"))
            for values in (mean, y):
                values.quantile([0.025, 0.975], ("chain", "draw"), skipna=False)

    return predict


def prepare(task: str, saved: Path) -> Callable[[], object]:
    if task == "bambi":
        return bambi_prediction(saved)
    if task == "load":
        return lambda: be.load(saved).summary()
    fit = be.load(saved)
    encoding, frame = fit.problem.design.encoding, pd.read_parquet(saved.with_suffix(".parquet"))
    return {
        "loo": fit.loo,
        "predict": lambda: fit.predict(frame),
        "report": lambda: fit.report(saved.with_suffix(".html")),
        "save": lambda: fit.save(saved.with_suffix(".copy")),
        "read csv": lambda: encoding.design(saved.with_suffix(".csv")),
        "read parquet": lambda: encoding.design(saved.with_suffix(".parquet")),
    }[task]


def serve(task: str, saved: Path) -> None:
    action = prepare(task, saved)
    start = perf_counter()
    action()
    seconds = perf_counter() - start
    # getrusage would give the parent's peak if that were higher.
    peak = 1024 * int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0])
    saved.with_suffix(".json").write_text(json.dumps([seconds, peak]))


def measure(task: str, saved: Path) -> tuple[float | None, str]:
    """A task's seconds, and its peak memory in words."""
    try:
        children.run([sys.executable, "-m", "benchmarks.after", task, str(saved)], {})
    except children.ChildError as error:
        print(f"{task} failed with {error}", file=sys.stderr)
        return None, ""
    seconds, peak = json.loads(saved.with_suffix(".json").read_text())
    return seconds, f"{peak / 1e6:,.0f} MB"


def store(frame: pd.DataFrame, formula: str, family: str, saved: Path) -> Path:
    frame.to_parquet(saved.with_suffix(".parquet"))
    frame.to_csv(saved.with_suffix(".csv"), index=False)
    return be.fit(formula, frame, family=family, seed=1, progress=False).save(saved)


def size(path: Path) -> str:
    return f"{path.stat().st_size / 1e6:.2f} MB" if path.exists() else ""


def line(name: str, task: str, saved: Path, peer: bool = False) -> list[str]:
    seconds, memory = measure(task, saved)
    written = {"report": ".html", "save": ".copy"}.get(task)
    cells = [name, task, tables.seconds(seconds), memory]
    cells.append(size(saved.with_suffix(written)) if written else "")
    if not peer:
        return [*cells, "", ""]
    theirs, their_memory = measure("bambi", saved)
    ratio = theirs / seconds if theirs and seconds else None
    return [*cells, f"{tables.seconds(theirs)}, {their_memory}", tables.times(ratio)]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks after", description=__doc__)
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args(arguments).rows
    children.compile_bytecode()
    lines = []
    with tempfile.TemporaryDirectory() as folder:
        for family in FAMILIES:
            workload, name = simulated(rows, PREDICTORS, family), f"{family}, {rows:,} rows"
            saved = store(workload.load(), workload.formula, family, Path(folder, f"{family}.nc"))
            tasks = ["predict", "loo", "report"]
            tasks += ["save", "load", "read csv", "read parquet"] * (family == FAMILIES[0])
            lines += [line(name, task, saved, peer=task == "predict") for task in tasks]
        sleep = WORKLOADS["sleep"]
        saved = store(sleep.load(), sleep.formula, sleep.family, Path(folder, "sleep.nc"))
        lines += [line("sleep", task, saved) for task in ("report", "save", "load")]
    header = ["fit", "task", "time", "peak memory", "file", "Bambi", "ratio"]
    tables.print_table("After the fit", header, lines)
    print(f"\n{tables.hardware()}")


if __name__ == "__main__":
    serve(sys.argv[1], Path(sys.argv[2]))
