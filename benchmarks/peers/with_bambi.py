"""Bambi at its defaults. It has no correlated group effects, so it fits them as independent."""

from time import perf_counter

import bambi
import numpy as np
import pandas as pd

from benchmarks.peers.job import Job, Seconds, serve
from benchmarks.workloads import Workload


def sample(workload: Workload, frame: pd.DataFrame, job: Job) -> tuple[Seconds, list[np.ndarray]]:
    start = perf_counter()
    trace = bambi.Model(workload.formula, frame, family=workload.family).fit(
        draws=job.draws,
        tune=job.warmup,
        chains=job.chains,
        cores=job.cores,
        random_seed=job.seed,
        progressbar=False,
        compute_convergence_checks=False,
    )
    total, sampling = perf_counter() - start, trace["posterior"].attrs["sampling_time"]
    drawing = float(trace["sample_stats"]["perf_counter_diff"].sum()) / job.cores
    variables = [values.to_numpy() for values in trace["posterior"].data_vars.values()]
    return Seconds(total - sampling, sampling - drawing, drawing), variables


if __name__ == "__main__":
    serve(sample)
