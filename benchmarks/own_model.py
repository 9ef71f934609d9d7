"""Time posteriordb's models, written as pm.Models, to 1% precision beside nutpie.

nutpie's time is its build, its warm-up, and its draws scaled to a smallest bulk ESS of 10,000, at
pm.sample's defaults. Its divergences are shown and not held against it. PyTensor's cache is warm.
"""

import argparse
from pathlib import Path
from statistics import median

import arviz as az
import nutpie

import bayes_est as be
from bayes_est.problems.build import as_problem
from bayes_est.runner.run import run
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.settings import Settings
from benchmarks import tables
from benchmarks.rivals import PRECISE_ESS
from tests import posteriordb

REFERENCE = Path(__file__).parents[2] / "shared" / "reference"
SEEDS = (1, 2, 3)


def ours(name):
    """The times with the build and without it."""

    def whole(seed):
        return be.fit(posteriordb.model(REFERENCE, name), seed=seed, progress=False).summary()

    problem = as_problem(posteriordb.model(REFERENCE, name), None)
    with one_blas_thread():
        run(problem, Settings(draws=10, tune=10, seed=0, progress=False))
        built = [tables.timed(run, problem, Settings(seed=s, progress=False))[0] for s in SEEDS]
    return median(tables.timed(whole, seed)[0] for seed in SEEDS), median(built)


def theirs(name):
    """The same two times, and the divergences of one run."""
    nutpie.compile_pymc_model(model := posteriordb.model(REFERENCE, name))
    build, compiled = tables.timed(nutpie.compile_pymc_model, model)
    times = []
    with one_blas_thread():
        for seed in SEEDS:
            options = {"chains": 4, "seed": seed, "progress_bar": False}
            warmup, _ = tables.timed(nutpie.sample, compiled, draws=4, **options)
            total, trace = tables.timed(nutpie.sample, compiled, draws=1000, **options)
            ess = min(float(each.min()) for each in az.ess(trace).data_vars.values())
            times.append(warmup + (total - warmup) * PRECISE_ESS / ess)
    return build + median(times), median(times), int(trace["sample_stats"]["diverging"].sum())


def main(arguments):
    parser = argparse.ArgumentParser("python -m benchmarks own_model", description=__doc__)
    parser.add_argument("models", nargs="*", choices=posteriordb.CASES)
    with_build, without = {}, {}
    for name in parser.parse_args(arguments).models or posteriordb.CASES:
        (whole, built), (peer_whole, peer_built, divergences) = ours(name), theirs(name)
        with_build[name] = tables.Contest(whole, (peer_whole, "nutpie"))
        without[name] = tables.Contest(built, (peer_built, f"{divergences} divergences"))
    print(tables.hardware())
    tables.print_contests("A user's own model", {"with the build": with_build, "without": without})
