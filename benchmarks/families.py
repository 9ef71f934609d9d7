"""Time every family against a hand-written PyMC model under nutpie, or against ten times its rows.

The times are those of `speed`: ours from a data frame to the summary, and the peer's its build on a
warm cache, its warm-up, and a short run of draws scaled to a smallest bulk ESS of 10,000. The
predictors are independent and standard, which suits the peer's diagonal adaptation.
"""

import argparse
import os
import sys
import tracemalloc
from dataclasses import dataclass
from statistics import median
from time import perf_counter

import numpy as np
import nutpie
import pandas as pd
import pymc as pm
from arviz_stats.base import array_stats

import bayes_est as be
from bayes_est.models import NAMES
from bayes_est.runtime.threads import one_blas_thread
from benchmarks import tables
from benchmarks.peers.job import CHAINS, Job, Seconds
from benchmarks.peers.likelihoods import LIKELIHOODS, TRIALS
from benchmarks.peers.standardised import COEFFICIENT_SD
from benchmarks.peers.with_nutpie import drawing_seconds
from benchmarks.rivals import PRECISE_ESS, Finished
from benchmarks.speed import LARGE_TABLE

COLUMNS = [f"x{i}" for i in range(5)]


@dataclass(frozen=True)
class Sample:
    family: str
    x: np.ndarray
    y: np.ndarray

    @classmethod
    def of(cls, family: str, rows: int) -> "Sample":
        rng, likelihood = np.random.default_rng(0), LIKELIHOODS[family]
        slopes = rng.normal(0, 0.25, (len(COLUMNS), likelihood.predictors)).squeeze()
        x = rng.normal(size=(rows, len(COLUMNS)))
        return cls(family, x, likelihood.draw(rng, 0.7 + x @ slopes))

    def fit(self, seed: int) -> float:
        """Our wall time, for a fit that must be trustworthy."""
        responses = pd.DataFrame(self.y).add_prefix("y")
        frame = pd.DataFrame(self.x, columns=COLUMNS).join(responses).assign(trials=TRIALS)
        formula = f"{' + '.join(responses)} ~ {' + '.join(COLUMNS)}"
        trials = "trials" if self.family == "binomial" else None
        start = perf_counter()
        fit = be.fit(formula, frame, family=self.family, trials=trials, seed=seed, progress=False)
        fit.summary()
        seconds = perf_counter() - start
        if not fit.diagnostics.ok:
            sys.exit(f"The {self.family} fit of {len(frame)} rows is not ok:\n{fit}")
        return seconds

    def ours(self) -> float:
        """The median passes over the one run that may have had to compile."""
        return median(self.fit(seed) for seed in range(3))

    def peak_memory(self) -> int:
        """The most bytes that Python and NumPy hold during a fit, the table included."""
        tracemalloc.start()
        self.fit(seed=0)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    def build_peer(self) -> object:
        likelihood = LIKELIHOODS[self.family]
        each = () if likelihood.predictors == 1 else (likelihood.predictors,)
        with pm.Model() as model:
            intercept = pm.Normal("intercept", 0, COEFFICIENT_SD, shape=each)
            slopes = pm.Normal("slopes", 0, COEFFICIENT_SD, shape=(len(COLUMNS), *each))
            likelihood.declare(intercept + pm.math.dot(self.x, slopes), self.y)
        return nutpie.compile_pymc_model(model)

    def peer(self) -> Finished:
        """One chain runs on each core, and its warm-up is scaled to the usual number of chains."""
        self.build_peer()
        start = perf_counter()
        compiled = self.build_peer()
        built, cores = perf_counter(), min(os.cpu_count() or 1, CHAINS)
        draws = 200 if len(self.x) > LARGE_TABLE else 2000
        job, reports = Job(self.family, "", "", self.family, cores, draws, None, cores), []

        def note(chains: list) -> None:
            reports.append([(chain.finished_draws, chain.runtime_ms) for chain in chains])

        watch = {"progress_bar": False, "progress_rate": 5, "progress_callback": note}
        with one_blas_thread():
            trace = nutpie.sample(compiled, draws=draws, chains=cores, cores=cores, seed=1, **watch)
        sampling, drawing = perf_counter() - built, drawing_seconds(reports, job)
        seconds = Seconds(built - start, (sampling - drawing) * CHAINS / cores, drawing)
        variables = trace["posterior"].data_vars.values()
        values = np.dstack([each.to_numpy().reshape(cores, draws, -1) for each in variables])
        values = values[..., values.std(axis=(0, 1)) > 1e-9]
        ess = array_stats.ess(values, chain_axis=0, draw_axis=1).min()
        return Finished(seconds, process=np.nan, ess=float(ess), r_hat=np.nan)


def against_peer(family: str, rows: int) -> list[str]:
    sample = Sample.of(family, rows)
    ours, peer = sample.ours(), sample.peer()
    times = peer.total(), peer.sampling(PRECISE_ESS)
    cells = [cell for time in times for cell in (tables.seconds(time), tables.times(time / ours))]
    return [family, f"{rows:,}", tables.seconds(ours), *cells]


def against_more_rows(family: str, rows: int) -> list[str]:
    samples = Sample.of(family, rows), Sample.of(family, 10 * rows)
    time, memory = [s.ours() for s in samples], [s.peak_memory() for s in samples]
    return [
        *(family, f"{rows:,}"),
        *(*map(tables.seconds, time), tables.times(time[1] / time[0])),
        *(*(f"{peak / 1e6:.1f} MB" for peak in memory), tables.times(memory[1] / memory[0])),
    ]


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser("python -m benchmarks families", description=__doc__)
    parser.add_argument("families", nargs="*", choices=NAMES, help="default: all")
    parser.add_argument("--rows", nargs="+", type=int, help="default: 500 50000; to scale, 10000")
    parser.add_argument("--scaling", action="store_true", help="time and memory at n and 10n rows")
    chosen = parser.parse_args(arguments)
    if chosen.scaling:
        title, row, sizes = "Ten times the rows", against_more_rows, [10_000]
        header = ["time", "at 10n", "ratio", "peak memory", "at 10n", "ratio"]
    else:
        title, row, sizes = "Each family, to 1% of the sd", against_peer, [500, 50_000]
        header = ["ours", "nutpie", "ratio", "nutpie without its build", "ratio"]
    print(tables.hardware())
    cases = ((family, rows) for rows in chosen.rows or sizes for family in chosen.families or NAMES)
    tables.print_table(title, ["family", "rows", *header], (row(*case) for case in cases))
