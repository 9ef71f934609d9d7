"""A compiled log density, as the sampler and the optimiser call it."""

import ctypes
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bayes_est.arrays import Floats

_POINTER = ctypes.c_void_p
DENSITY_SIGNATURE = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[_POINTER] * 4)


@dataclass(frozen=True)
class Density:
    """A compiled log density and its gradient, in the form that nutpie calls.

    The function is ``int64 f(uint64 size, double *x, double *gradient, double *logp, void *data)``.
    It returns 0, or a positive number where the density or its gradient is not finite, and
    several threads may call it at once.
    """

    size: int
    address: int
    data: int
    owner: object
    """Whatever must stay alive for the two addresses to be valid."""

    def keeping(self, owner: object) -> "Density":
        """The same density, holding on to something more that its addresses lead to."""
        return replace(self, owner=(self.owner, owner))

    @cached_property
    def function(self) -> Callable[..., int]:
        return DENSITY_SIGNATURE(self.address)

    def __call__(self, x: Floats) -> tuple[float, Floats]:
        """The log density at x, or minus infinity where it is not defined, and the gradient."""
        buffer = np.zeros(2 * self.size + 1)
        buffer[: self.size] = x
        start, step = buffer.ctypes.data, 8 * self.size
        failed = self.function(self.size, start, start + step, start + 2 * step, self.data)
        return -np.inf if failed else float(buffer[-1]), buffer[self.size : -1]
