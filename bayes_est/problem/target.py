"""What every kind of problem hands to the sampler and the optimiser."""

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


@dataclass(frozen=True)
class Reported:
    """The reported quantities at m draws, each array (quantities, m)."""

    values: Floats
    smoothed: Floats | None = None
    """Series with the same expectations and less variance, such as conditional means."""
    unchosen: Floats | None = None
    """Where each draw chose among modes, (2, quantities, m): its square averaged over that choice,
    less its own; and its value had it chosen the heaviest."""


@dataclass(frozen=True)
class Target:
    """A posterior on an unconstrained space, with what is known of its shape.

    NUTS moves in z, where ``x[:lead] = centre[:lead] + basis @ z[:lead]`` for a square basis of
    size lead, and ``x = centre + z`` in any further coordinates.
    """

    density: Density
    centre: Floats
    basis: Floats
    whitened: bool
    """Whether z is close to standard normal, so that a short warm-up will do."""
    starts: Floats
    """(chains, size) values of x, spread more widely than the posterior."""
    report: Callable[[Floats, Floats, np.random.Generator], Reported]
    """From draws of x and the gradients there, each (m, size), to the reported quantities."""
    smooth: bool = True
    """Whether the density has no jumps, so that its score has mean zero."""
    unbounded: tuple[str, ...] = ()
    """Quantities along which the density was seen not to fall away, so that it is improper."""
