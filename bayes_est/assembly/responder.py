"""A formula model's responses, simulated at many values of its parameters."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.observation import Observation
from bayes_est.errors import BayesEstError
from bayes_est.formulas.encoding import Design

if TYPE_CHECKING:
    from bayes_est.assembly.simulate import Simulator


@dataclass(frozen=True)
class Responder:
    """The rows' distributions at m values of the parameters, (size, m), and of the effects."""

    observation: Observation

    @cached_property
    def _simulator(self) -> Simulator:
        from bayes_est.assembly.simulate import Simulator

        return Simulator(self.observation)

    def arguments(
        self, design: Design, values: Floats, effects: Sequence[Floats]
    ) -> tuple[list[Floats], list[Floats]]:
        """The linear predictors, (rows, m), and the other parameters, (m,)."""
        layout = self.observation.layout
        etas = layout.etas(design.predictors, values, effects)
        return etas, [values[scalar.at] for scalar in layout.scalars]

    def extras(self, design: Design) -> list[Floats]:
        """Trials, standard errors and limits, each (rows, 1)."""
        return [each[:, None] for each in self.observation.data(design)[design.y.shape[1] :]]

    def draw(
        self, design: Design, values: Floats, effects: Sequence[Floats], rng: np.random.Generator
    ) -> Floats:
        """New responses, (rows, m, responses)."""
        try:
            y = self._simulator(*self.arguments(design, values, effects), self.extras(design), rng)
        except ValueError as error:
            raise _cannot_simulate(str(error).splitlines()[0]) from error
        if not np.isfinite(y).all():
            raise _cannot_simulate("a response is not finite")
        return y


def _cannot_simulate(why: str) -> BayesEstError:
    return BayesEstError(
        f"Data cannot be simulated at these parameters ({why}). Keep every row's mean within its "
        "range, by firmer priors, centred predictors or the family's usual link."
    )
