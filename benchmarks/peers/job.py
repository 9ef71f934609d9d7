"""What a peer's script is asked to do, and how it answers.

The script takes the path of a job in JSON. It reads the table and rehearses with a few draws, so
that what a library loads on first use is not timed. Then it prints a line, makes the timed run, and
leaves ``seconds.json`` and ``draws.bin`` beside the job.
"""

import json
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.workloads import WORKLOADS, Workload

CHAINS = 4


@dataclass(frozen=True)
class Job:
    workload: str
    table: str
    """The path of a CSV file."""
    formula: str
    family: str
    cores: int
    draws: int
    warmup: int | None
    """Draws in each chain's warm-up, or None for the sampler's default."""
    chains: int = CHAINS
    seed: int = 1

    def rehearsal(self) -> "Job":
        return replace(self, warmup=2, draws=2)


@dataclass(frozen=True)
class Seconds:
    """Wall time from a data frame to the draws, in three parts."""

    build: float
    warmup: float
    draws: float


type Sampler = Callable[[Workload, pd.DataFrame, Job], tuple[Seconds, list[np.ndarray]]]
"""Gives the time it took, and each reported variable with the shape (chain, draw, ...)."""


def serve(sample: Sampler) -> None:
    path = Path(sys.argv[1])
    job = Job(**json.loads(path.read_text()))
    workload, frame = WORKLOADS[job.workload], pd.read_csv(job.table)
    sample(workload, frame, job.rehearsal())
    print("ready", flush=True)
    seconds, variables = sample(workload, frame, job)
    columns = [values.reshape(job.chains, job.draws, -1) for values in variables]
    np.concatenate(columns, axis=-1, dtype=float).tofile(path.with_name("draws.bin"))
    path.with_name("seconds.json").write_text(json.dumps(asdict(seconds)))
