"""Run the peers on one workload, and scale their short runs to a given effective sample size."""

import json
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import numpy as np
from arviz_stats.base import array_stats

from benchmarks import children
from benchmarks.peers.job import Job, Seconds

PRECISE_ESS = 10_000
"""A plain mean's Monte Carlo error is then 1% of the posterior sd."""
RAW_ESS = 1_000

# No peer is stopped sooner, so that one with a slow build and quick draws can still win the
# measures that leave the build out.
SHORTEST_LIMIT = 10.0
# Chains that each start a BLAS thread on every core would fight for them.
ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}


@dataclass(frozen=True)
class Peer:
    program: tuple[str, ...]
    warmup: int | None
    options: tuple[str, ...] = ()
    cache: str | None = None
    """Names what it compiles and keeps on disk, if it keeps anything."""
    serial: bool = False


def script(module: str) -> tuple[str, ...]:
    return sys.executable, "-m", f"benchmarks.peers.{module}"


RSTANARM = ("Rscript", "benchmarks/peers/with_rstanarm.R")

# The likely winners come first, since the best time so far limits the rest.
PEERS = {
    "nutpie-low-rank": Peer(script("with_nutpie"), None, ("low_rank",), cache="hand-written"),
    "numpyro": Peer(script("with_numpyro"), 500),
    "rstanarm": Peer(RSTANARM, 500),
    # Forking R's chains takes a second or more, which a small model never earns back.
    "rstanarm-serial": Peer(RSTANARM, 500, serial=True),
    "nutpie-diag": Peer(script("with_nutpie"), None, ("diag",), cache="hand-written"),
    "bambi": Peer(script("with_bambi"), 1000, cache="bambi"),
}


@dataclass(frozen=True)
class Finished:
    seconds: Seconds
    process: float
    """The wall time of the whole script, which builds the model twice."""
    ess: float
    """The smallest bulk ESS of any reported quantity."""
    r_hat: float

    def sampling(self, ess: float) -> float:
        return self.seconds.warmup + self.seconds.draws * ess / self.ess

    def total(self, ess: float = PRECISE_ESS) -> float:
        return self.seconds.build + self.sampling(ess)

    def whole_process(self) -> float:
        """The time of a script that builds once, as the rehearsal did, and draws enough."""
        return self.process - self.seconds.build + self.seconds.draws * (PRECISE_ESS / self.ess - 1)


@dataclass(frozen=True)
class Race:
    entered: Sequence[str]
    finished: Mapping[str, Finished]
    stopped: Mapping[str, float]
    """The seconds after which each of these was stopped. A peer in neither mapping failed."""


def installed() -> list[str]:
    """Every peer, less rstanarm where R does not have it."""
    probe = ["Rscript", "-e", "find.package(c('rstanarm', 'jsonlite'))"]
    found = shutil.which("Rscript") and not subprocess.run(probe, capture_output=True).returncode
    return [name for name, peer in PEERS.items() if found or peer.program != RSTANARM]


def execute(
    peer: Peer, job: Job, variables: Mapping[str, str], limit: float | None = None
) -> tuple[float, Seconds, np.ndarray]:
    """The script's wall time, its own timings, and its draws as (chain, draw, quantity)."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "job.json")
        path.write_text(json.dumps(asdict(job)))
        command = [*peer.program, str(path), *peer.options]
        process = children.run(command, {**ONE_BLAS_THREAD, **variables}, limit)
        seconds = Seconds(**json.loads(path.with_name("seconds.json").read_text()))
        draws = np.fromfile(path.with_name("draws.bin")).reshape(job.chains, job.draws, -1)
    return process, seconds, draws


def measure(
    peer: Peer, job: Job, variables: Mapping[str, str], limit: float | None = None
) -> Finished:
    job = replace(job, warmup=peer.warmup, cores=1 if peer.serial else job.cores)
    process, seconds, draws = execute(peer, job, variables, limit)
    ess = array_stats.ess(draws, chain_axis=0, draw_axis=1).min()
    r_hat = array_stats.rhat(draws, chain_axis=0, draw_axis=1).max()
    return Finished(seconds, process, float(ess), float(r_hat))


def time_limit(finished: Mapping[str, Finished], cap: float) -> float | None:
    """A peer that outlasts the best total cannot win. The first to finish has no limit."""
    if not finished:
        return None
    return min(max(min(run.total() for run in finished.values()), SHORTEST_LIMIT), cap)


def race(job: Job, names: Sequence[str], cap: float, prime: bool) -> Race:
    """``prime`` fills each disk cache beforehand, which only the whole-process time needs."""
    finished: dict[str, Finished] = {}
    stopped: dict[str, float] = {}
    warm: set[str | None] = {None}
    for name in names:
        peer, limit = PEERS[name], time_limit(finished, cap)
        try:
            if prime and peer.cache not in warm:
                execute(peer, job.rehearsal(), {})
                warm.add(peer.cache)
            finished[name] = measure(peer, job, {}, limit)
            outcome = describe(finished[name])
        except subprocess.TimeoutExpired as expired:
            stopped[name] = expired.timeout
            outcome = f"stopped after {expired.timeout:.0f} s"
        except children.ChildError as error:
            outcome = f"failed with {error}"
        print(f"{job.workload}, {name}: {outcome}", file=sys.stderr)
    return Race(names, finished, stopped)


def describe(run: Finished) -> str:
    parts = ", ".join(f"{part} {value:.2f} s" for part, value in asdict(run.seconds).items())
    return f"{parts}, smallest ESS {run.ess:.0f}, largest R-hat {run.r_hat:.3f}"
