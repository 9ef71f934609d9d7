"""New responses drawn from a family's declared distribution."""

from collections.abc import Sequence

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from numpy.typing import ArrayLike
from pymc.pytensorf import find_rng_nodes

from bayes_est.arrays import Floats
from bayes_est.problem.observation import Observation


class Simulator:
    """Draws for one observation model. It is cheap to call again, but not from two threads."""

    def __init__(self, observation: Observation) -> None:
        layout, self._responses = observation.layout, observation.responses
        counts = len(layout.slots), len(layout.scalars), len(observation.extras)
        etas, scalars, extras = ([pt.dvector() for _ in range(count)] for count in counts)
        y = observation.distribution(etas, scalars, [None] * self._responses + extras)
        self._generators = find_rng_nodes([y])
        # NumPy does the work, so there is nothing to compile.
        mode = pytensor.compile.mode.Mode(linker="py", optimizer="fast_compile")
        self._draw = pm.compile([*etas, *scalars, *extras], y, mode=mode, on_unused_input="ignore")

    def __call__(
        self,
        etas: Sequence[ArrayLike],
        scalars: Sequence[ArrayLike],
        extras: Sequence[ArrayLike],
        rng: np.random.Generator,
    ) -> Floats:
        """Responses (..., responses), for arguments that broadcast to (...).

        `extras` are the columns that ``observation.extras`` names.
        """
        arguments = np.broadcast_arrays(*etas, *scalars, *extras)
        for generator, own in zip(self._generators, rng.spawn(len(self._generators)), strict=True):
            generator.set_value(own, borrow=True)
        with np.errstate(all="ignore"):
            y = self._draw(*(np.ravel(argument).astype(float) for argument in arguments))
        return np.reshape(y, (*arguments[0].shape, self._responses)).astype(float)
