"""Whether multilevel models are ok over ten seeds, and what many groups cost."""

import argparse
import resource
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from statistics import median

import numpy as np

import bayes_est as be
from benchmarks import tables
from tests import multilevel

ROWS_A_GROUP = 10
LARGE = {"one grouping": "y ~ x + (1 | g)", "nested": "y ~ x + (1 | region/g)"}


def over_seeds(name, seeds):
    formula, data, options = multilevel.arguments(name)
    runs = [tables.timed(be.fit, formula, data, seed=s, progress=False, **options) for s in seeds]
    ok = sum(fit.diagnostics.ok for _, fit in runs)
    return [name, f"{ok} of {len(runs)}", tables.seconds(median(time for time, _ in runs))]


def large(formula, groups):
    """Runs in a process of its own, so that the peak memory is this fit's."""
    rng, g = np.random.default_rng(0), np.arange(groups * ROWS_A_GROUP) % groups
    x, region = rng.normal(size=len(g)), g // 50
    y = x + rng.normal(size=groups)[g] + rng.normal(size=groups)[region] + rng.normal(size=len(g))
    data = {"y": y, "x": x, "g": g, "region": region}
    time, ok = tables.timed(lambda: be.fit(formula, data, seed=1, progress=False).diagnostics.ok)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [f"{len(g):,}", f"{groups:,}", str(ok), tables.seconds(time), f"{peak:.2f} GB"]


def main(arguments):
    parser = argparse.ArgumentParser("python -m benchmarks multilevel", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--without", nargs="*", default=[], choices=multilevel.NAMES)
    chosen = parser.parse_args(arguments)
    print(tables.hardware())
    be.fit("body_mass_g ~ (1 | species)", be.penguins())
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        rows = [
            [name, *pool.submit(large, formula, groups).result()]
            for name, formula in LARGE.items()
            for groups in (2_000, 20_000)
        ]
    tables.print_table("Many groups", ["model", "rows", "groups", "ok", "time", "peak"], rows)
    names = [name for name in multilevel.NAMES if name not in chosen.without]
    rows = [over_seeds(name, range(chosen.seeds)) for name in names]
    tables.print_table("At the defaults", ["model", "ok", "median time"], rows)
