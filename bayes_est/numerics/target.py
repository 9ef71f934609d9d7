"""What a problem hands to the sampler."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.numerics.density import Density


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
