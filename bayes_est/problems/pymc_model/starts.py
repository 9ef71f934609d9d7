"""Points across the prior of a user's own model, for the search for modes to start from."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt

from bayes_est.arrays import Floats, Tensor
from bayes_est.numerics.interpret import Interpreter
from bayes_est.problems.pymc_model.draws import draw_or_nan


def unconstrained(model: Any) -> list[Tensor]:
    """Each free variable on the scale that the sampler moves it on."""
    pairs = ((rv, model.rvs_to_transforms[rv]) for rv in model.free_RVs)
    graphs = (rv if each is None else each.forward(rv, *rv.owner.inputs) for rv, each in pairs)
    return [pt.as_tensor(each, allow_xtensor_conversion=True) for each in graphs]


class PriorStarts:
    """Draws of the prior as values of x, the same on every run.

    An element that cannot be drawn, as under a flat prior, lies about the origin instead, at one
    of several scales.
    """

    def __init__(self, run: Interpreter, origin: Floats, scales: Sequence[Floats]) -> None:
        self._run, self._origin, self._scales = run, origin, scales
        self._rng, self._drawn = np.random.default_rng(0), list[Floats]()

    def __call__(self, count: int) -> Floats:
        """The first so many, (count, size)."""
        while len(self._drawn) < count:
            scale = self._scales[len(self._drawn) // 2 % len(self._scales)]
            signs = self._rng.choice([-1, 1], len(scale))
            move = scale * signs * self._rng.uniform(0.3, 1, len(scale))
            # Opposite moves fall on opposite sides of any plane of symmetry through the origin.
            for side in (move, -move):
                drawn = self._draw()
                self._drawn.append(np.where(np.isfinite(drawn), drawn, self._origin + side))
        return np.array(self._drawn[:count])

    def _draw(self) -> Floats:
        try:
            return np.concatenate(self._run([], self._rng, draw_or_nan), axis=None, dtype=float)
        except (ArithmeticError, NotImplementedError, ValueError, AssertionError):
            # A variable that depends on one that could not be drawn can fail in many ways.
            return np.full(len(self._origin), np.nan)
