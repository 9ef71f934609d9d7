"""Time bayes_est and its peers from a data frame to every posterior mean within 1% of its sd.

Ours is the median wall time of `fit` and `summary`, diagnostics and the MLE included, on new data
of a compiled structure. A peer's is its build on a warm cache, its warm-up, and the time of a short
run of draws scaled to a smallest bulk ESS of 10,000.
"""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks import children, rivals, tables
from benchmarks.peers.job import CHAINS, Job
from benchmarks.rivals import PRECISE_ESS, RAW_ESS, Finished, Race
from benchmarks.tables import Contest
from benchmarks.workloads import SETS, WORKLOADS

LARGE_TABLE = 20_000


@dataclass(frozen=True)
class Result:
    job: Job
    ours: float | None
    ours_raw: float | None
    """Our time, scaled up if the raw draws fall short of ``RAW_ESS``, and never down."""
    race: Race


def options(command: str, description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(f"python -m benchmarks {command}", description=description)
    parser.add_argument("workloads", nargs="*", choices=WORKLOADS, help="in place of a set")
    parser.add_argument("--set", nargs="+", choices=SETS, default=["main"])
    parser.add_argument("--peers", nargs="+", choices=rivals.PEERS, help="default: all installed")
    parser.add_argument(
        "--cap",
        type=float,
        default=40,
        help="once one peer has finished, stop the others after at most this many seconds",
    )
    return parser


def prepare(name: str, folder: Path) -> Job:
    workload = WORKLOADS[name]
    frame, table = workload.load(), folder / f"{name}.csv"
    frame.to_csv(table, index=False)
    draws = 500 if len(frame) > LARGE_TABLE else 1000
    cores = min(os.cpu_count() or 1, CHAINS)
    return Job(name, str(table), workload.formula, workload.family, cores, draws, warmup=None)


def time_ours(job: Job) -> tuple[float | None, float | None]:
    result = Path(job.table).with_suffix(".json")
    arguments = [job.table, job.formula, job.family, str(result)]
    try:
        children.run([sys.executable, "-m", "benchmarks.ours", *arguments], {})
    except children.ChildError as error:
        print(f"{job.workload}, bayes_est: failed with {error}", file=sys.stderr)
        return None, None
    runs = json.loads(result.read_text())
    precise = median(seconds for seconds, _ in runs["precise"])
    print(f"{job.workload}, bayes_est: {tables.seconds(precise)}", file=sys.stderr)
    return precise, median(seconds * max(1, RAW_ESS / ess) for seconds, ess in runs["raw"])


def measure(chosen: argparse.Namespace, folder: Path, prime: bool) -> dict[str, Result]:
    children.compile_bytecode()
    peers = chosen.peers or rivals.installed()
    names = chosen.workloads or [name for members in chosen.set for name in SETS[members]]
    jobs = (prepare(name, folder) for name in names)
    return {
        job.workload: Result(job, *time_ours(job), rivals.race(job, peers, chosen.cap, prime))
        for job in jobs
    }


def fastest(
    runs: Mapping[str, Finished], cost: Callable[[Finished], float]
) -> tuple[float, str] | None:
    return min(((cost(run), name) for name, run in runs.items()), default=None)


def peer_cell(race: Race, name: str) -> str:
    if name in race.stopped:
        return f"> {race.stopped[name]:.0f} s"
    return tables.seconds(race.finished[name].total() if name in race.finished else None)


def print_results(results: dict[str, Result]) -> None:
    def contests(raw: bool, cost: Callable[[Finished], float]) -> dict[str, Contest]:
        return {
            name: Contest(r.ours_raw if raw else r.ours, fastest(r.race.finished, cost))
            for name, r in results.items()
        }

    print(f"{tables.hardware()}. {CHAINS} chains on every side.")
    tables.print_contests(
        "With the peer's build",
        {
            "ours, to 1% of the sd": contests(False, Finished.total),
            "ours, to a raw ESS of 1,000": contests(True, lambda run: run.total(RAW_ESS)),
        },
    )
    tables.print_contests(
        "Without the peer's build",
        {
            "ours, to 1% of the sd": contests(False, lambda run: run.sampling(PRECISE_ESS)),
            "ours, to a raw ESS of 1,000": contests(True, lambda run: run.sampling(RAW_ESS)),
        },
    )
    print_peers(results)


def print_peers(results: dict[str, Result]) -> None:
    peers = next(iter(results.values())).race.entered
    rows = [[name, *(peer_cell(r.race, peer) for peer in peers)] for name, r in results.items()]
    tables.print_table("Each peer, to 1% of the sd", ["workload", *peers], rows)
    for name, result in results.items():
        best = fastest(result.race.finished, Finished.total)
        if early := [peer for peer, limit in result.race.stopped.items() if limit < best[0]]:
            print(f"\nOn {name}, --cap stopped {', '.join(early)} short of the best peer's time.")


def main(arguments: list[str]) -> None:
    chosen = options("speed", __doc__).parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        print_results(measure(chosen, Path(folder), prime=False))
