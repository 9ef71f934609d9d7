"""``max_time``: the one way in which the clock can affect a result."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

from bayes_est.diagnostics.findings import Finding
from bayes_est.sampling.settings import FEWEST_DRAWS


@dataclass(frozen=True)
class Deadline:
    """A time on the monotonic clock, or never."""

    at: float = math.inf

    @classmethod
    def after(cls, seconds: float | None) -> Deadline:
        return cls() if seconds is None else cls(time.monotonic() + seconds)

    @property
    def passed(self) -> bool:
        return time.monotonic() > self.at

    def first_of(self, turns: int) -> Deadline:
        """The end of the first of so many equal turns, for chains that run one after another."""
        return self.after((self.at - time.monotonic()) / turns)

    def stops(self, iterations: int) -> bool:
        """Whether a chain that has come so far must stop. It always gives a few draws."""
        return iterations >= FEWEST_DRAWS and self.passed


def kept_iterations(iterations: int, tune: int) -> slice:
    """Those after warm-up; or the last few, of a chain that was stopped before it had any."""
    return slice(min(tune, iterations - FEWEST_DRAWS), iterations)


def out_of_time(seconds: float | None, draws: int, warm_up: bool, passed_checks: bool) -> Finding:
    """The finding of a run that ``max_time`` ended with so many draws a chain."""
    if warm_up:
        when = "during warm-up, so its draws are not yet from the posterior"
    elif passed_checks:
        when = f"at {draws:,} draws a chain. They pass every check, but no seed repeats this run"
    else:
        when = f"at {draws:,} draws a chain, before every check had passed"
    return Finding(
        "max_time",
        "warning" if passed_checks and not warm_up else "error",
        (),
        f"max_time={seconds:g} stopped the run {when}.",
        "Raise max_time, or leave it out.",
    )
