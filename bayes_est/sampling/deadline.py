"""``max_time``: the one way in which the clock can affect a result."""

from __future__ import annotations

import math
import time
from dataclasses import dataclass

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
