"""The ranges of parameters, and the unconstrained coordinates that cover them."""

import math
from dataclasses import dataclass

import numpy as np
from scipy.special import exprel

from bayes_est.arrays import Floats, Mask


@dataclass(frozen=True)
class Ranges:
    """The range of each parameter. Equal ends fix it, and then it has no coordinate."""

    lower: Floats
    upper: Floats
    follows: Mask
    """Where the parameter before is a lower end too, as for increasing thresholds."""
    knees: Floats | float = math.inf
    """Above its knee, a parameter with only a lower end grows linearly instead of exponentially."""

    @property
    def free(self) -> Mask:
        return self.lower != self.upper

    @property
    def unbounded(self) -> Mask:
        return np.isinf(self.lower) & np.isinf(self.upper) & ~self.follows

    def coordinates(self, values: Floats) -> Floats:
        """The coordinates at which the layer gives these values."""
        lower = np.maximum(self.lower, np.where(self.follows, np.roll(values, 1), -np.inf))
        with np.errstate(all="ignore"):
            excess = values - lower
            above = np.where(np.isfinite(lower), np.log(excess * exprel(excess / self.knees)), 0.0)
            below = np.where(np.isfinite(self.upper), np.log(self.upper - values), 0.0)
            return np.where(self.unbounded, values, above - below)[self.free]
