"""A hand-written PyMC model with non-centred groups, under the adaptation named after the job."""

import sys
from time import perf_counter

import numpy as np
import nutpie
import pandas as pd
import pymc as pm

from benchmarks.peers.job import Job, Seconds, serve
from benchmarks.peers.standardised import COEFFICIENT_SD, LKJ_ETA, Standardised, Term, standardise
from benchmarks.workloads import Workload

LIKELIHOODS = {
    "gaussian": lambda eta, y: pm.Normal("y", eta, pm.HalfNormal("sigma"), observed=y),
    "bernoulli": lambda eta, y: pm.Bernoulli("y", logit_p=eta, observed=y),
    "poisson": lambda eta, y: pm.Poisson("y", pm.math.exp(eta), observed=y),
}


def varying(term: Term) -> pm.Deterministic:
    name, width = term.name, term.units.size
    if width == 1:
        z = pm.Normal(f"z_{name}", shape=term.levels)
        return pm.Deterministic(f"effects_{name}", z * pm.HalfNormal(f"sd_{name}"))[term.codes]
    factor, correlation, sd = pm.LKJCholeskyCov(
        f"cov_{name}", n=width, eta=LKJ_ETA, sd_dist=pm.HalfNormal.dist(), store_in_trace=False
    )
    pm.Deterministic(f"sd_{name}", sd)
    pm.Deterministic(f"cor_{name}", correlation)
    z = pm.Normal(f"z_{name}", shape=(term.levels, width))
    effects = pm.Deterministic(f"effects_{name}", z @ factor.T)
    slopes = (effects[:, k][term.codes] * x for k, x in enumerate(term.slopes.T, start=1))
    return sum(slopes, effects[:, 0][term.codes])


def declare(data: Standardised, family: str) -> pm.Model:
    with pm.Model() as model:
        intercept = pm.Normal("intercept", 0, COEFFICIENT_SD)
        slopes = pm.Normal("slopes", 0, COEFFICIENT_SD, shape=data.x.shape[1])
        eta = sum(map(varying, data.terms), intercept + pm.math.dot(data.x, slopes))
        LIKELIHOODS[family](eta, data.y)
    return model


def drawing_seconds(reports: list[list[tuple[int, int]]], job: Job) -> float:
    """Wall time after warm-up, from each chain's reports of (draws done, milliseconds run)."""
    milliseconds = 0.0
    for chain in np.array(reports).swapaxes(0, 1):
        done, ran = chain.T
        milliseconds += ran[-1] - np.interp(done[-1] - job.draws, [0, *done], [0, *ran])
    return milliseconds / 1000 / job.cores


def sample(workload: Workload, frame: pd.DataFrame, job: Job) -> tuple[Seconds, list[np.ndarray]]:
    start = perf_counter()
    data = standardise(workload, frame)
    compiled = nutpie.compile_pymc_model(declare(data, workload.family))
    built = perf_counter()
    reports: list[list[tuple[int, int]]] = []
    trace = nutpie.sample(
        compiled,
        draws=job.draws,
        tune=job.warmup,
        chains=job.chains,
        cores=job.cores,
        seed=job.seed,
        adaptation=sys.argv[2],
        save_warmup=False,
        progress_bar=False,
        progress_rate=5,
        progress_callback=lambda chains: reports.append(
            [(chain.finished_draws, chain.runtime_ms) for chain in chains]
        ),
    )
    sampling, drawing = perf_counter() - built, drawing_seconds(reports, job)
    draws = {name: values.to_numpy() for name, values in trace["posterior"].data_vars.items()}
    return Seconds(built - start, sampling - drawing, drawing), data.reported(draws)


if __name__ == "__main__":
    serve(sample)
