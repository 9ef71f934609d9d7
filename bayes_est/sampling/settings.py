"""The options of a run, checked."""

import math
import os
import secrets
from dataclasses import dataclass, field

from bayes_est.errors import unknown_name
from bayes_est.runtime.arguments import seconds, share, whole

SAMPLERS = ("nutpie", "pymc")
FEWEST_DRAWS = 10
MOST_CHAINS = 256
MOST_DRAWS = 10_000_000


@dataclass(frozen=True)
class Settings:
    """How a fit samples and reports. None leaves a choice to the run. See `bayes_est.fit`."""

    precision: float = 0.01
    interval: float = 0.95
    draws: int | None = None
    chains: int = 4
    sampler: str = "nutpie"
    tune: int | None = None
    target_accept: float | None = None
    max_draws: int | None = None
    cores: int | None = None
    seed: int = field(default_factory=lambda: secrets.randbits(32))
    progress: bool | None = None
    max_time: float | None = None

    def __post_init__(self) -> None:
        if self.sampler not in SAMPLERS:
            raise unknown_name("sampler", self.sampler, SAMPLERS)
        for name in ("precision", "interval", "target_accept"):
            if name != "target_accept" or self.target_accept is not None:
                object.__setattr__(self, name, share(name, getattr(self, name)))
        for name, least, most in (
            ("chains", 1, MOST_CHAINS),
            ("seed", 0, math.inf),
            ("draws", FEWEST_DRAWS, MOST_DRAWS),
            ("max_draws", FEWEST_DRAWS, MOST_DRAWS),
            ("tune", 1, MOST_DRAWS),
            ("cores", 1, math.inf),
        ):
            if name in ("chains", "seed") or getattr(self, name) is not None:
                object.__setattr__(self, name, whole(name, getattr(self, name), least, most))
        if self.max_time is not None:
            object.__setattr__(self, "max_time", seconds("max_time", self.max_time))

    @property
    def threads(self) -> int:
        """How many chains, or chunks of other work, run at once."""
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        return min(self.chains, self.cores or cores or 1)
