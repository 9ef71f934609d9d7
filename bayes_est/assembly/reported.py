"""From the parameters of a formula model to the quantities that a fit reports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayes_est.arrays import SAMPLE, Floats
from bayes_est.assembly.layout import Layout
from bayes_est.assembly.observation import Observation
from bayes_est.declarations.links import IDENTITY
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design
from bayes_est.numerics.correlation import correlations, moved, partials_of

MEAN = "mean"


@dataclass(frozen=True)
class Reporter:
    """Partial correlations and centring are undone, and a plain sample may gain its mean."""

    observation: Observation
    has_mean: bool

    @cached_property
    def names(self) -> tuple[str, ...]:
        return self.observation.layout.names + (MEAN,) * self.has_mean

    def check_names(self) -> None:
        taken, blocks = set(SAMPLE), self.observation.layout.effect_blocks
        for name in [*self.names, *(v for block in blocks for v in block.variables)]:
            if name in taken:
                owner = "ArviZ's draws" if name in SAMPLE else "another parameter of this model"
                raise BayesEstError(f"The name {name!r} is taken by {owner}. Rename that column.")
            taken.add(name)

    def __call__(self, values: Floats) -> Floats:
        """(names, m) from (parameters, m)."""
        layout = self.observation.layout
        reported = np.array(as_reported(layout, list(values))).reshape(values.shape)
        if not self.has_mean:
            return reported
        scalars = [values[scalar.at] for scalar in layout.scalars]
        return np.vstack([reported, self.observation.mean([values[0]], scalars, {})])

    def parameters(self, reported: Floats) -> Floats:
        """The way back: (parameters, m) from reported values, which may go on past the names."""
        layout = self.observation.layout
        values = reported[: layout.size].copy()
        for s in (block for block in layout.effect_blocks if block.centres):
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
            for block in layout.effect_blocks:
                steps[block.sds] = 1e-6 * values[block.sds]
            with np.errstate(all="ignore"):
                ahead, behind = (self(values[:, None] + s * np.diag(steps)) for s in (1, -1))
                jacobian[derived] = np.nan_to_num((ahead - behind) / (2 * steps))[derived]
        return jacobian


def as_reported(layout: Layout, values: Sequence[Any]) -> list[Any]:
    """Each parameter as it is reported, from arrays or from PyTensor variables."""
    reported = list(values)
    for block in layout.correlation_blocks:
        reported[block[0] : block[-1] + 1] = correlations([values[at] for at in block])
    for s in (block for block in layout.effect_blocks if block.centres):
        reported[s.parameters] = moved(
            reported[s.sds], reported[s.partials], [-c for c in s.centres]
        )
    return reported


def is_plain_sample(design: Design, layout: Layout) -> bool:
    """Whether every row has the same distribution, trials apart."""
    first, *others = design.predictors
    return first.is_constant and not others and layout.known is None


def reporter_for(design: Design, observation: Observation) -> Reporter:
    layout = observation.layout
    has_mean = is_plain_sample(design, layout) and layout.predictors[0].link is not IDENTITY
    return Reporter(observation, has_mean and observation.has_mean)
