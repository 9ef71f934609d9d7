"""Tables in partitions and many fits: time, memory and the gain from a second worker."""

import argparse
import logging
import multiprocessing
import tempfile
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from pathlib import Path
from time import perf_counter

import numpy as np
import pandas as pd
import psutil
import pyarrow as pa
from pyarrow import parquet

import bayes_est as be
from bayes_est.runtime.workers import parallel_map
from benchmarks.children import compile_bytecode
from benchmarks.tables import hardware, print_table, seconds, times

FILES, FILE_ROWS, PREDICTORS = 50, 1_000_000, 20
GROUPS, GROUP_ROWS, PEER_FITS = 1000, 200, 20
COLUMNS = [f"x{j}" for j in range(PREDICTORS)]
SLOPES = np.linspace(-1, 1, PREDICTORS)
FORMULA = "y ~ " + " + ".join(COLUMNS)
GROUP_FORMULA = "y ~ x0 + x1"


def timed(function: Callable[..., object], *arguments: object, **options: object) -> float:
    start = perf_counter()
    function(*arguments, **options)
    return perf_counter() - start


def write_file(rows: int, path: Path) -> None:
    rng = np.random.default_rng(int(path.stem))
    x = rng.standard_normal((PREDICTORS, rows))
    table = pa.table([*x, SLOPES @ x + rng.standard_normal(rows)], [*COLUMNS, "y"])
    parquet.write_table(table, path, use_dictionary=False)


def read_file(_: None, path: Path) -> int:
    with parquet.ParquetFile(path) as file:
        return sum(map(len, file.iter_batches(use_threads=False)))


def regress(pattern: str) -> None:
    fit = be.fit(FORMULA, pattern, seed=1, progress=False)
    slopes = fit.summary().loc[COLUMNS]
    if not fit.diagnostics.ok or (abs(slopes.lms - SLOPES) > 5 * slopes.sd).any():
        raise SystemExit(f"The fit misses the true slopes:\n{fit}")


def watched_regression(pattern: str, warm_up: str) -> tuple[float, int]:
    """The time, and the largest resident memory of this process or any of its workers."""
    sizes, finished, this = [0], threading.Event(), psutil.Process()

    def watch() -> None:
        while not finished.wait(0.05):
            with suppress(psutil.NoSuchProcess):
                sizes.extend(each.memory_info().rss for each in [this, *this.children()])

    regress(warm_up)
    threading.Thread(target=watch, daemon=True).start()
    elapsed = timed(regress, pattern)
    finished.set()
    return elapsed, max(*sizes, this.memory_info().rss)


def large_table(share: float) -> None:
    rows, lines, first = round(FILE_ROWS * share), [], None
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number:02}.parquet") for number in range(FILES)]
        parallel_map(write_file, paths, shared=rows)
        for pattern in ("0[0-4].parquet", "*.parquet"):
            chosen = sorted(Path(folder).glob(pattern))
            reading = timed(parallel_map, read_file, chosen)
            # In a new process, so that its memory is that of the fit alone.
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                patterns = f"{folder}/{pattern}", f"{folder}/[0]0.parquet"
                fitting, peak = fresh.submit(watched_regression, *patterns).result()
            first = first or fitting
            against = [times(fitting / first), seconds(reading), times(fitting / reading)]
            lines.append(
                [f"{rows * len(chosen):,}", seconds(fitting), *against, f"{peak / 1e9:.2f} GB"]
            )
    header = ["rows", "fit", "against a tenth", "reading alone", "fit / reading", "largest process"]
    print_table(f"Regression on {PREDICTORS} predictors from Parquet", header, lines)


def fit_with_bambi(frame: pd.DataFrame) -> None:
    import bambi

    logging.disable(logging.WARNING)
    for _, rows in frame.groupby("group"):
        model = bambi.Model(GROUP_FORMULA, rows)
        model.fit(inference_method="nutpie", chains=4, random_seed=1, progressbar=False)


def fit_groups(frame: pd.DataFrame, workers: int) -> None:
    fits = be.fit_many(GROUP_FORMULA, frame, "group", seed=1, workers=workers, progress=False)
    if not fits.ok:
        raise SystemExit(fits.verdict)


def many_groups(share: float) -> None:
    groups, peer_fits = max(round(GROUPS * share), 2), max(round(PEER_FITS * share), 1)
    rng, group = np.random.default_rng(1), np.repeat(np.arange(groups), GROUP_ROWS)
    x0, x1, noise = rng.standard_normal((3, len(group)))
    y = rng.standard_normal(groups)[group] * x0 + x1 + noise
    frame = pd.DataFrame({"group": group, "x0": x0, "x1": x1, "y": y})
    # Each side compiles once before it is timed.
    fit_groups(frame[group == 0], 1)
    one, two = (timed(fit_groups, frame, workers) for workers in (1, 2))
    fit_with_bambi(frame[group == 0])
    peer = timed(fit_with_bambi, frame[group < peer_fits]) * groups / peer_fits
    runs = {
        f"Bambi with nutpie, scaled from {peer_fits}": peer,
        "one worker": one,
        "two workers": two,
    }
    lines = [[name, seconds(t), times(peer / t), f"{one / t:.2f}×"] for name, t in runs.items()]
    header = ["loop", "time", "speed against Bambi", "speed against one worker"]
    print_table(f"{groups:,} groups of {GROUP_ROWS} rows", header, lines)


def main(arguments: Sequence[str]) -> None:
    parts = {"table": large_table, "groups": many_groups}
    parser = argparse.ArgumentParser(prog="python -m benchmarks cluster", description=__doc__)
    parser.add_argument(
        "--share", type=float, default=1.0, help="of the full size (8.4 GB on disk)"
    )
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args(arguments)
    compile_bytecode()
    print(hardware())
    for name in [options.only] if options.only else parts:
        parts[name](options.share)
