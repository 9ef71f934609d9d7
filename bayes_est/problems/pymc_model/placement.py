"""Where a user's own posterior lies: its natural units, its whitening and the chains' starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.modes.search import towards
from bayes_est.numerics.density import Density
from bayes_est.numerics.optimise import Optimum

type LogDensity = Callable[[Floats], float]

LARGEST = 300
"""Beyond this size a dense basis costs more to find and to apply than it saves."""
MISFIT = 1.0
"""Beyond this the posterior is too far from normal for a short warm-up."""


@dataclass(frozen=True)
class Placement:
    """The fields of a Target that say where the posterior lies."""

    centre: Floats
    basis: Floats
    whitened: bool
    starts: Floats


def natural_units(density: Density, start: Floats, unitless: Mask, bend: float) -> Floats:
    """For each element, a step over which the log density bends by about `bend`.

    With a bend of 1 for each observation, that is a large but sane move in any units. Where
    the density does not bend at all, the step is the size of the starting value, or 1.
    """
    units = np.where(unitless | (start == 0), 1.0, np.abs(start))
    for j in np.flatnonzero(~unitless):
        step = np.zeros(len(start))
        step[j] = units[j]
        for _ in range(12):
            (low, before), (high, after) = density(start - step), density(start + step)
            found = abs(before[j] - after[j]) * step[j] / 2 if min(low, high) > -np.inf else np.inf
            if found == 0:
                break
            units[j] = step[j] if found < np.inf else units[j]
            if bend / 4 < found < 4 * bend:
                break
            step[j] *= np.clip(np.sqrt(bend / found), 0.1, 30)
    return units


def place(
    density: Density,
    origin: Floats,
    units: Floats,
    modes: Sequence[Optimum],
    chains: int,
    rng: np.random.Generator,
) -> Placement:
    """Whiten at the first mode, if there is one, and start chains in every mode."""
    size, logp = density.size, lambda x: density(x)[0]
    if not modes:
        jittered = jitter(logp, origin, np.minimum(units, 1), chains, rng)
        return Placement(origin, np.zeros((0, 0)), False, jittered)
    homes = [modes[i % len(modes)] for i in range(chains)]
    # Two standard deviations cost 2 a dimension; far more means a wall that the mode hid.
    starts = [
        towards(logp, home.x, home.root @ rng.normal(0, 2, size), home.value - 10 * size - 20)
        for home in homes
    ]
    whitened = len(modes) == 1 and _misfit(density, modes[0], rng) < MISFIT
    return Placement(modes[0].x, modes[0].root, whitened, np.array(starts))


def jitter(
    logp: LogDensity, origin: Floats, scale: Floats, chains: int, rng: np.random.Generator
) -> Floats:
    """A start for each chain: the origin, moved uniformly and in opposite pairs."""
    moves = rng.uniform(-1, 1, (chains, len(scale))) * scale
    moves[1::2] = -moves[:-1:2]
    return np.array([towards(logp, origin, move) for move in moves])


def _misfit(density: Density, mode: Optimum, rng: np.random.Generator) -> float:
    """How far the whitened score is from a standard normal's: a median square per dimension."""
    squares = []
    for z in rng.normal(size=(21, density.size)):
        value, gradient = density(mode.x + mode.root @ z)
        with np.errstate(all="ignore"):
            squares.append(np.mean((gradient @ mode.root + z) ** 2) if value > -np.inf else np.inf)
    return float(np.median(squares))
