"""The tuned path: nutpie's NUTS in whitened coordinates, keeping the score of every draw."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from bayes_est.arrays import Floats
from bayes_est.engine.affine import affine
from bayes_est.problem.target import Density, Target
from bayes_est.sampling.draws import Draws, Effort
from bayes_est.sampling.nutpie_chains import run_chains

WHITENED = Effort(tune=50, target_accept=0.8)
UNWHITENED = Effort(tune=400, target_accept=0.85)
NEARLY_NORMAL = {"exact_normal_trajectory": True, "max_step_size": 1.15}
"""Integrating the standard normal part of the density exactly allows long steps in any dimension.
Three of them make half an orbit; a step near a whole half orbit would only flip the draw's sign."""
NEVER_LEVEL = 1e-100
"""nutpie aborts on a gradient with an element of exactly zero, as a flat prior can leave."""
AT_ONCE = 2**20
MOST_PROBED = 1000
MOST_DENSE = 200
"""The most coordinates to whiten together from draws."""


class TunedSampler:
    """Chains on a target. Their coordinates change only when they `learn`."""

    name = "nutpie's NUTS on the tuned model"

    def __init__(
        self,
        target: Target,
        quantities: int,
        cores: int,
        rng: np.random.Generator,
        advance: Callable[[int], object],
    ) -> None:
        self._target, self._cores, self._rng, self._advance = target, cores, rng, advance
        self._quantities, self.size = quantities, target.density.size
        self._centre, self._basis = target.centre, target.basis
        self._lead = len(target.basis) or self.size
        self._places = target.starts - target.centre
        self._places[:, : len(self._basis)] = self._whiten(self._places)
        self.first_effort = WHITENED if target.whitened else UNWHITENED
        self.unbounded = target.unbounded
        self._integrator = (
            NEARLY_NORMAL if target.whitened and _is_nearly_normal(self._density) else {}
        )

    @property
    def _density(self) -> Density:
        return affine(self._target.density, self._centre, self._basis, NEVER_LEVEL)

    def _whiten(self, moves: Floats) -> Floats:
        return np.linalg.solve(self._basis, moves[:, : len(self._basis)].T).T

    def sample(self, draws: int, effort: Effort) -> Draws:
        lengths = {"num_tune": effort.tune, "num_draws": draws}
        chains = run_chains(
            self._density,
            self._places,
            self._rng.integers(2**63, size=len(self._places)).tolist(),
            {**lengths, "target_accept": effort.target_accept, **self._integrator},
            self._cores,
            self._advance,
        )
        self._places = np.array([chain.position[-1] for chain in chains])
        position = np.stack([chain.position for chain in chains])
        score = np.stack([chain.score for chain in chains])
        values, smoothing = self._report(position, score)
        scored = slice(None if self._target.smooth else 0)
        return Draws(
            values,
            {name: np.stack([c.stats[name] for c in chains]) for name in chains[0].stats},
            position[..., scored],
            score[..., scored],
            self._lead,
            smoothing,
        )

    def _report(self, position: Floats, score: Floats) -> tuple[Floats, NDArray[np.float32] | None]:
        """A few draws at a time, so that thousands of effects need little more than their draws."""
        shape, whitened = (-1, *position.shape[:2]), len(self._basis)
        position, score = position.reshape(-1, self.size), score.reshape(-1, self.size)
        values, smoothing = np.empty((self._quantities, len(position))), None
        step = max(1, AT_ONCE // self._quantities)
        for part in (slice(first, first + step) for first in range(0, len(position), step)):
            x, slope = position[part].copy(), score[part].copy()
            x[:, :whitened] = x[:, :whitened] @ self._basis.T
            slope[:, :whitened] = np.linalg.solve(self._basis.T, slope[:, :whitened].T).T
            reported = self._target.report(x + self._centre, slope, self._rng)
            values[:, part] = reported.values
            if reported.smoothed is not None:
                smoothing = np.empty(values.shape, np.float32) if smoothing is None else smoothing
                smoothing[:, part] = reported.smoothed - reported.values
        return values.reshape(shape), None if smoothing is None else smoothing.reshape(shape)

    def learn(self, draws: Draws) -> None:
        """Whiten again, by the covariance that best matches both the draws and their scores.

        That is the geometric mean of the draws' covariance and the inverse of the scores'.
        """
        lead, self._integrator = self._lead, {}
        if not draws.position.size or lead > min(MOST_DENSE, draws.values[0].size // 10):
            return
        position, score = (a[..., :lead].reshape(-1, lead) for a in (draws.position, draws.score))
        with np.errstate(all="ignore"):
            scale = np.sqrt(position.std(axis=0) / score.std(axis=0))
            spreads = [
                np.cov(a, rowvar=False).reshape(lead, lead)
                for a in (position / scale, score * scale)
            ]
        if not np.isfinite(spreads).all():
            return
        spread, pull = (matrix + 1e-8 * np.eye(lead) for matrix in spreads)
        root = _power(pull, -0.5) @ _power(_power(pull, 0.5) @ spread @ _power(pull, 0.5), 0.25)
        root, middle = scale[:, None] * root, position.mean(axis=0)
        basis = self._basis if len(self._basis) else np.eye(lead)
        self._centre = self._centre + np.pad(basis @ middle, (0, len(self._centre) - lead))
        self._basis = basis @ root
        self._places[:, :lead] = np.linalg.solve(root, (self._places[:, :lead] - middle).T).T


def _is_nearly_normal(density: Density) -> bool:
    """Whether the density falls as a standard normal does, three units out along every axis.

    Where a tail is heavier than that, the exact integrator sticks in it.
    """
    if density.size > MOST_PROBED:
        return False
    peak = density(np.zeros(density.size))[0]
    points = (side * axis for axis in np.eye(density.size) for side in (3, -3))
    return all(0.8 < (peak - density(point)[0]) / 4.5 < 1.4 for point in points)


def _power(matrix: Floats, exponent: float) -> Floats:
    strength, axes = np.linalg.eigh(matrix)
    return (axes * np.maximum(strength, 1e-14 * strength.max()) ** exponent) @ axes.T
