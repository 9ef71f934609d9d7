"""The statistics of one fit that the report's words and figures share, each computed once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from bayes_est.arrays import LARGEST, Floats, Integers
from bayes_est.assembly.layout import EffectBlock
from bayes_est.comparison.loo import cross_validate
from bayes_est.comparison.prior_sensitivity import sensitivity
from bayes_est.errors import BayesEstError
from bayes_est.figures import selection
from bayes_est.figures.densities import Curve, density, varies
from bayes_est.goodness_of_fit.responses import Response, responses
from bayes_est.runner.record import FitRecord
from bayes_est.text.numbers import percent

PRIOR_DRAWS = 8000
MOST_PRIOR_NUMBERS = 10_000_000


@dataclass(frozen=True)
class Update:
    """A parameter before and after the data. A curve is None where there is no density."""

    name: str
    prior: Curve | None
    posterior: Curve | None

    @property
    def ratio(self) -> float:
        """The posterior's width as a share of the prior's."""
        return self.posterior.width / self.prior.width if self.prior and self.posterior else np.nan


@dataclass(frozen=True)
class Evidence:
    """A member that the fit cannot have raises `BayesEstError`, which says why."""

    fit: FitRecord

    @property
    def level(self) -> str:
        return percent(self.fit.settings.interval)

    @property
    def effect_blocks(self) -> Sequence[EffectBlock]:
        """Those whose levels are groups. The coefficients of a basis mean nothing one by one."""
        return [block for block in self.fit.problem.effect_blocks if not block.is_basis]

    @cached_property
    def everything(self) -> pd.DataFrame:
        """The summary, group effects included."""
        return self.fit.summary(group_effects=True)

    @property
    def summary(self) -> pd.DataFrame:
        return self.everything.iloc[: len(self.everything) - self.fit.problem.effects]

    @property
    def effects(self) -> pd.DataFrame:
        return self.everything.iloc[len(self.summary) :]

    @cached_property
    def badness(self) -> Floats:
        return selection.badness(self.fit)

    @cached_property
    def tabled(self) -> Integers:
        """The quantities that get a row."""
        return selection.shown(self.fit, selection.MOST_ROWS, moving=False)

    @cached_property
    def plotted(self) -> Integers:
        """The quantities that get a panel."""
        return selection.shown(self.fit, selection.MOST_PANELS, moving=True)

    @property
    def row_notes(self) -> list[str]:
        return selection.omissions(self.fit, self.tabled)

    @property
    def panel_notes(self) -> list[str]:
        return selection.omissions(self.fit, self.plotted)

    @cached_property
    def updates(self) -> list[Update]:
        problem, values, count = self.fit.problem, self.fit.run.draws.values, len(self.summary)
        draws = int(np.clip(MOST_PRIOR_NUMBERS // count, 500, PRIOR_DRAWS))
        priors = problem.prior_draws(draws, np.random.default_rng(self.fit.seed))
        places = self.plotted[self.plotted < count]
        if not places.size:
            raise BayesEstError("Only group effects were sampled, and they have no fixed prior.")
        return [
            Update(problem.names[at], density(priors[at]), density(values[at])) for at in places
        ]

    @cached_property
    def energy(self) -> Floats:
        """(chains, draws)."""
        energy = self.fit.run.draws.stats.get("energy")
        if energy is None:
            raise BayesEstError("Only NUTS has an energy, and this fit's sampler recorded none.")
        if not ((np.abs(energy) < LARGEST).all() and varies(np.diff(energy))):
            raise BayesEstError("The sampler's energy is stuck or not finite.")
        return energy

    @property
    def least_bfmi(self) -> float:
        with np.errstate(all="ignore"):
            return float(np.nan_to_num(array_stats.bfmi(self.energy)).min())

    @cached_property
    def responses(self) -> tuple[list[Response], bool]:
        """The responses that are checked, and whether the fit has more."""
        require_finite(self.fit.run.draws.values)
        return responses(self.fit)

    @cached_property
    def loo(self) -> Any:
        require_finite(self.fit.run.draws.values)
        result = cross_validate(self.fit)
        require_finite(np.array([result.elpd, result.se]))
        return result

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        require_finite(self.fit.run.draws.values)
        table = sensitivity(self.fit)
        require_finite(table["prior"].to_numpy())
        return table


def require_finite(values: Floats) -> None:
    """Refuse to go on from draws, or from figures made of them, that are not usable numbers."""
    if not -LARGEST < np.min(values) <= np.max(values) < LARGEST:
        raise BayesEstError(
            "At some draws the model overflows or has no value. Mend the fit first."
        )
