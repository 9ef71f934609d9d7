"""Markdown tables, and the line that says where their figures were measured."""

import os
import platform
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import distributions
from pathlib import Path
from statistics import geometric_mean
from time import perf_counter
from typing import Any

LIBRARIES = {"pymc", "nutpie", "numba", "bambi", "numpyro", "jax"}


@dataclass(frozen=True)
class Contest:
    """Our time beside the best peer's. None stands for a side that did not finish."""

    ours: float | None
    peer: tuple[float, str] | None

    @property
    def ratio(self) -> float | None:
        return self.peer[0] / self.ours if self.ours and self.peer else None

    def cells(self) -> list[str]:
        peer = f"{seconds(self.peer[0])} ({self.peer[1]})" if self.peer else seconds(None)
        return [seconds(self.ours), peer, times(self.ratio)]


def seconds(value: float | None) -> str:
    if value is None:
        return "failed"
    return f"{value:.3g} s" if value < 100 else f"{value:.0f} s"


def timed[T](function: Callable[..., T], *arguments: Any, **options: Any) -> tuple[float, T]:
    """The wall time of a call, and its result."""
    start = perf_counter()
    result = function(*arguments, **options)
    return perf_counter() - start, result


def times(ratio: float | None) -> str:
    return "" if ratio is None else f"{ratio:.1f}×"


def mean_ratio(contests: Iterable[Contest]) -> str:
    """The geometric mean, left blank rather than taken over the workloads that happened to end."""
    ratios = [score_replicate.ratio for score_replicate in contests]
    return times(None if None in ratios else geometric_mean(ratios))


def print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [header, ["---"] * len(header), *rows]
    print(f"\n### {title}\n", *(f"| {' | '.join(cells)} |" for cells in lines), sep="\n")


def print_contests(title: str, columns: dict[str, dict[str, Contest]]) -> None:
    """One row for each workload, and three columns (ours, peer, ratio) for each measure."""
    header = [cell for name in columns for cell in (name, "best peer", "ratio")]
    measures = list(columns.values())
    rows = [[name, *(cell for m in measures for cell in m[name].cells())] for name in measures[0]]
    means = [cell for measure in measures for cell in ("", "", mean_ratio(measure.values()))]
    print_table(title, ["workload", *header], [*rows, ["geometric mean", *means]])


def hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    versions = sorted(f"{d.name} {d.version}" for d in distributions() if d.name in LIBRARIES)
    return (
        f"{named[1] if named else platform.processor()}, {os.cpu_count()} cores, "
        f"{platform.system()}, Python {platform.python_version()}, {', '.join(versions)}"
    )
