"""From the parameters of a formula model to the quantities that a fit reports."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.data.records import INTERCEPT, Design
from bayes_est.declare.correlation import correlations, moved, partials_of
from bayes_est.declare.links import IDENTITY
from bayes_est.errors import BayesEstError
from bayes_est.problem.layout import Layout
from bayes_est.problem.observation import Observation

MEAN = "mean"
RESERVED = ("chain", "draw")
"""ArviZ's names for the dimensions of the draws."""


@dataclass(frozen=True)
class Reporter:
    """Partial correlations and centring are undone, and a plain sample may gain its mean."""

    observation: Observation
    has_mean: bool

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.observation.layout.names + (MEAN,) * self.has_mean

    def __call__(self, values: Floats) -> Floats:
        """(names, m) from (parameters, m)."""
        layout = self.observation.layout
        reported = np.array(as_reported(layout, list(values))).reshape(values.shape)
        if not self.has_mean:
            return reported
        scalars = [values[scalar.at] for scalar in layout.scalars]
        return np.vstack([reported, self.observation.mean([values[0]], scalars, 1.0, None)])

    def parameters(self, reported: Floats) -> Floats:
        """The way back: (parameters, m) from reported values, which may go on past the names."""
        layout = self.observation.layout
        values = reported[: layout.size].copy()
        for s in (spread for spread in layout.spreads if spread.centres):
            values[s.parameters] = moved(list(values[s.sds]), list(values[s.partials]), s.centres)
        for block in layout.correlation_blocks:
            values[block] = partials_of(list(values[block]))
        return values

    def jacobian(self, values: Floats) -> Floats:
        """(names, parameters) at one point."""
        layout = self.observation.layout
        jacobian = np.eye(len(self.names), layout.size)
        derived = [at for block in layout.correlation_blocks if len(block) > 1 for at in block]
        derived += layout.recentred + [layout.size] * self.has_mean
        if derived:
            steps = 1e-6 * np.maximum(np.abs(values), 1e-2)
            for spread in layout.spreads:
                steps[spread.sds] = 1e-6 * values[spread.sds]
            with np.errstate(all="ignore"):
                ahead, behind = (self(values[:, None] + s * np.diag(steps)) for s in (1, -1))
                jacobian[derived] = np.nan_to_num((ahead - behind) / (2 * steps))[derived]
        return jacobian


def as_reported(layout: Layout, values: Sequence[Any]) -> list[Any]:
    """Each parameter as it is reported, from arrays or from PyTensor variables."""
    reported = list(values)
    for block in layout.correlation_blocks:
        reported[block[0] : block[-1] + 1] = correlations([values[at] for at in block])
    for s in (spread for spread in layout.spreads if spread.centres):
        reported[s.parameters] = moved(
            reported[s.sds], reported[s.partials], [-c for c in s.centres]
        )
    return reported


def is_plain_sample(design: Design, layout: Layout) -> bool:
    """Whether every row has the same distribution, trials apart."""
    first, *others = design.predictors
    alone = first.columns == (INTERCEPT,) and first.offset is None and not first.groups
    return alone and not others and layout.known is None


def reporter_for(design: Design, observation: Observation) -> Reporter:
    layout = observation.layout
    has_mean = is_plain_sample(design, layout) and layout.slots[0].link is not IDENTITY
    reporter = Reporter(observation, has_mean and observation.has_mean)
    taken = set(RESERVED)
    for name in [*reporter.names, *(v for spread in layout.spreads for v in spread.variables)]:
        if name in taken:
            owner = "ArviZ's draws" if name in RESERVED else "another parameter of this model"
            raise BayesEstError(f"The name {name!r} is taken by {owner}. Rename that column.")
        taken.add(name)
    return reporter
