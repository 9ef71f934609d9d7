"""Run the speed benchmark, then time whole new processes, imports and reading the CSV included.

A peer's time is its script's, with the draw time scaled to a smallest bulk ESS of 10,000.
"""

import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmarks import children, rivals, speed, tables
from benchmarks.peers.job import Job
from benchmarks.rivals import PEERS, Finished
from benchmarks.speed import Result, fastest
from benchmarks.tables import Contest
from benchmarks.workloads import WORKLOADS

COMMAND = str(Path(sys.executable).with_name("bayes-est"))
SCRIPT = """
import sys
import bayes_est as be

table, formula, family = sys.argv[1:]
fit = be.fit(formula, table, family=family, seed=1)
print(fit.summary())
sys.exit(not fit.diagnostics.ok)
"""
STARTS = {
    "import bayes_est": [sys.executable, "-c", "import bayes_est"],
    "bayes-est --help": [COMMAND, "--help"],
}


def script(job: Job) -> list[str]:
    return [sys.executable, "-c", SCRIPT, job.table, job.formula, job.family]


def command_line(job: Job) -> list[str]:
    return [COMMAND, "fit", job.table, job.formula, "--family", job.family, "--seed", "1"]


def wall_time(command: list[str], variables: dict[str, str], repeats: int = 3) -> float | None:
    try:
        return median(children.run(command, variables) for _ in range(repeats))
    except children.ChildError as error:
        print(f"{Path(command[0]).name} failed with {error}", file=sys.stderr)
        return None


def empty_caches(parent: Path) -> dict[str, str]:
    folder = tempfile.mkdtemp(dir=parent)
    return {
        "BAYES_EST_CACHE": f"{folder}/bayes_est",
        "PYTENSOR_FLAGS": f"base_compiledir={folder}/pytensor",
        "NUMBA_CACHE_DIR": f"{folder}/numba",
    }


def print_warm(results: dict[str, Result]) -> None:
    columns = {
        title: {
            name: Contest(
                wall_time(command(r.job), {}), fastest(r.race.finished, Finished.whole_process)
            )
            for name, r in results.items()
        }
        for title, command in {"our script": script, "bayes-est fit": command_line}.items()
    }
    tables.print_contests("A new process with warm caches", columns)


def cold_contests(result: Result, folder: Path) -> tuple[Contest, Contest]:
    """Against every peer, and against the best of those that have a cache to fill."""
    runs = result.race.finished
    cached = {name: run for name, run in runs.items() if PEERS[name].cache}
    best = fastest(cached, Finished.whole_process)
    cold = (
        {best[1]: rivals.measure(PEERS[best[1]], result.job, empty_caches(folder))} if best else {}
    )
    unaffected = {name: run for name, run in runs.items() if name not in cached}
    ours = wall_time(script(result.job), empty_caches(folder), repeats=1)
    return (
        Contest(ours, fastest(cold | unaffected, Finished.whole_process)),
        Contest(ours, fastest(cold, Finished.whole_process)),
    )


def print_cold(results: dict[str, Result], folder: Path) -> None:
    pairs = {name: cold_contests(result, folder) for name, result in results.items()}
    titles = ["ours, against any peer", "ours, against a PyMC peer"]
    tables.print_contests(
        "A new process with empty caches",
        {title: {name: pair[i] for name, pair in pairs.items()} for i, title in enumerate(titles)},
    )


def main(arguments: list[str]) -> None:
    parser = speed.options("process", __doc__)
    parser.add_argument(
        "--cold",
        nargs="*",
        choices=WORKLOADS,
        default=["prestige", "wells", "sleep"],
        help="which of the workloads also run with empty caches",
    )
    chosen = parser.parse_args(arguments)
    with tempfile.TemporaryDirectory() as folder:
        results = speed.measure(chosen, Path(folder), prime=True)
        speed.print_results(results)
        print_warm(results)
        if cold := {name: result for name, result in results.items() if name in chosen.cold}:
            print_cold(cold, Path(folder))
    rows = [[name, tables.seconds(wall_time(command, {}))] for name, command in STARTS.items()]
    tables.print_table("Starting up", ["command", "time"], rows)
