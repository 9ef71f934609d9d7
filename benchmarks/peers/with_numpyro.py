"""A hand-written NumPyro model with non-centred groups and a dense metric on the coefficients.

The chains are driven as ``MCMC(chain_method="parallel")`` drives them, but compiled ahead of time,
so that compiling, warm-up and drawing can be timed apart. Numbers are JAX's default 32-bit floats.
"""

import math
from functools import partial
from time import perf_counter

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions as dist
from numpyro.infer import NUTS

from benchmarks.peers.job import CHAINS, Job, Seconds, serve
from benchmarks.peers.standardised import COEFFICIENT_SD, LKJ_ETA, Standardised, Term, standardise
from benchmarks.workloads import Workload

LIKELIHOODS = {
    "gaussian": lambda eta: dist.Normal(eta, numpyro.sample("sigma", dist.HalfNormal())),
    "bernoulli": lambda eta: dist.Bernoulli(logits=eta),
    "poisson": lambda eta: dist.Poisson(jnp.exp(eta)),
}


def varying(term: Term) -> jax.Array:
    name, width = term.name, term.units.size
    sd = numpyro.sample(f"sd_{name}", dist.HalfNormal().expand([width]))
    z = numpyro.sample(f"z_{name}", dist.Normal().expand([term.levels, width]))
    if width > 1:
        factor = numpyro.sample(f"factor_{name}", dist.LKJCholesky(width, LKJ_ETA))
        numpyro.deterministic(f"cor_{name}", factor @ factor.T)
        z = z @ factor.T
    effects = numpyro.deterministic(f"effects_{name}", z * sd)[term.codes]
    return effects[:, 0] + (effects[:, 1:] * term.slopes).sum(axis=1)


def model(data: Standardised, family: str) -> None:
    prior = dist.Normal(0, COEFFICIENT_SD)
    intercept = numpyro.sample("intercept", prior)
    slopes = numpyro.sample("slopes", prior.expand([data.x.shape[1]]))
    eta = sum(map(varying, data.terms), intercept + jnp.dot(data.x, slopes))
    numpyro.sample("y", LIKELIHOODS[family](eta), obs=data.y)


def advance(kernel: NUTS, length: int, state: tuple) -> tuple[tuple, dict[str, jax.Array]]:
    def step(state: tuple, _: None) -> tuple[tuple, dict[str, jax.Array]]:
        state = kernel.sample(state, (), {})
        return state, kernel.postprocess_fn((), {})(state.z)

    return jax.lax.scan(step, state, length=length)


def sample(workload: Workload, frame: pd.DataFrame, job: Job) -> tuple[Seconds, list[np.ndarray]]:
    start = perf_counter()
    data = standardise(workload, frame)
    kernel = NUTS(partial(model, data, workload.family), dense_mass=[("intercept", "slopes")])
    keys = jax.random.split(jax.random.key(job.seed), job.chains)
    state = jax.pmap(lambda key: kernel.init(key, job.warmup))(keys)
    length = math.gcd(job.warmup, job.draws)
    run = jax.pmap(partial(advance, kernel, length)).lower(state).compile()
    built = perf_counter()
    for _ in range(job.warmup // length):
        state, _ = jax.block_until_ready(run(state))
    warmed = perf_counter()
    blocks = []
    for _ in range(job.draws // length):
        state, block = jax.block_until_ready(run(state))
        blocks.append(block)
    seconds = Seconds(built - start, warmed - built, perf_counter() - warmed)
    return seconds, data.reported(jax.tree.map(lambda *parts: np.hstack(parts), *blocks))


if __name__ == "__main__":
    numpyro.set_host_device_count(CHAINS)
    serve(sample)
