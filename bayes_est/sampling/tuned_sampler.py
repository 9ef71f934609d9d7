"""The tuned path: nutpie's NUTS in whitened coordinates, keeping the score of every draw."""

from contextlib import closing
from itertools import repeat

import numpy as np
from numpy.typing import NDArray

from bayes_est.arrays import Floats
from bayes_est.engine.affine import affine
from bayes_est.numerics.density import Density
from bayes_est.numerics.target import Target
from bayes_est.sampling.deadline import Deadline
from bayes_est.sampling.draws import MAX_TERMS, Draws, Effort, side_by_side
from bayes_est.sampling.nutpie_chains import Advance, Chain, run_chains

WHITENED = Effort(tune=50, target_accept=0.8)
UNWHITENED = Effort(tune=400, target_accept=0.85)
NEARLY_NORMAL = {"exact_normal_trajectory": True, "max_step_size": 1.15}
"""Integrating the standard normal part of the density exactly allows long steps in any dimension.
Three of them make half an orbit; a step near a whole half orbit would only flip the draw's sign."""
NEVER_LEVEL = 1e-100
"""nutpie aborts on a gradient with an element of exactly zero, as a flat prior can leave."""
AT_ONCE = 2**20
EFFECTS_PROBED = 300
MOST_FITTED = 60
"""Beyond this many coordinates, the first round is too short to fit a slope on every score."""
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
        advance: Advance,
    ) -> None:
        self._target, self._cores, self._rng, self._advance = target, cores, rng, advance
        self._quantities, self.size = quantities, target.density.size
        self._centre, self._basis = target.centre, target.basis
        self._lead = len(target.basis) or self.size
        self._places = target.starts - target.centre
        leading = self._places[:, : len(self._basis)]
        leading[:] = np.linalg.solve(self._basis, leading.T).T
        self.first_effort = WHITENED if target.whitened else UNWHITENED
        self.unbounded = target.unbounded
        normal = target.whitened and _is_nearly_normal(self._density, self._lead)
        self._integrator = NEARLY_NORMAL if normal else {}

    @property
    def _density(self) -> Density:
        return affine(self._target.density, self._centre, self._basis, NEVER_LEVEL)

    def sample(self, draws: int, effort: Effort, deadline: Deadline) -> Draws:
        lengths = {"num_tune": effort.tune, "num_draws": draws}
        slopes = self._slopes() if len(self._basis) > MOST_FITTED and self._target.smooth else None
        chains = run_chains(
            self._density,
            self._places.copy(),
            self._rng.integers(2**63, size=len(self._places)).tolist(),
            {**lengths, "target_accept": effort.target_accept, **self._integrator},
            self._cores,
            self._advance,
            deadline,
        )
        with closing(chains):
            kept = list(map(self._keep, chains, self._places, repeat(slopes)))
        return side_by_side(kept)

    def _keep(self, chain: Chain, place: Floats, slopes: Floats | None) -> Draws:
        """A chain's draws, with no more of its scores than the control variates can use."""
        place[:] = chain.position[-1]
        position, score, lead = chain.position[None], chain.score[None], self._lead
        values, smoothing, unchosen = self._report(position, score)
        if slopes is not None:
            steady = np.tensordot(slopes, score[..., :lead], (1, 2))
            smoothing = steady.astype(np.float32) + (0 if smoothing is None else smoothing)
        lead = lead if lead <= MAX_TERMS else 0
        if not self._target.smooth:
            position = score = np.zeros((*position.shape[:2], 0))
        elif self.size > lead + MAX_TERMS:
            position, score = _condensed(position, score, lead)
        stats = {name: stat[None] for name, stat in chain.stats.items()}
        return Draws(values, stats, position, score, lead, smoothing, chain.warm_up, unchosen)

    def _report(
        self, position: Floats, score: Floats
    ) -> tuple[Floats, NDArray[np.float32] | None, Floats | None]:
        """A few draws at a time, so that thousands of effects need little more than their draws."""
        shape, whitened = (-1, *position.shape[:2]), len(self._basis)
        position, score = position.reshape(-1, self.size), score.reshape(-1, self.size)
        values, smoothing, unchosen = np.empty((self._quantities, len(position))), None, []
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
            unchosen += [] if reported.unchosen is None else [reported.unchosen]
        return (
            values.reshape(shape),
            None if smoothing is None else smoothing.reshape(shape),
            np.dstack(unchosen).reshape(2, *shape) if unchosen else None,
        )

    def _slopes(self) -> Floats:
        """How each quantity changes along each whitened axis, about the centre.

        Where z is standard normal its score is -z, so these slopes times the score cancel a
        quantity's linear part. They owe nothing to the draws, so the product has mean zero.
        """
        density, axes = self._density, np.eye(self._lead, self.size)
        points = np.stack([axes, -axes])
        scores = np.array([[density(point)[1] for point in side] for side in points])
        with np.errstate(all="ignore"):
            values, smoothing, _ = self._report(points, scores)
            ends = values if smoothing is None else values + smoothing
            return np.nan_to_num((ends[:, 0] - ends[:, 1]) / 2, posinf=0.0, neginf=0.0)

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
            scaled = position / scale, score * scale
            covariances = [np.cov(each, rowvar=False).reshape(lead, lead) for each in scaled]
        if not np.isfinite(covariances).all():
            return
        of_draws, of_scores = (matrix + 1e-8 * np.eye(lead) for matrix in covariances)
        half = _power(of_scores, 0.5)
        root = _power(of_scores, -0.5) @ _power(half @ of_draws @ half, 0.25)
        root, middle = scale[:, None] * root, position.mean(axis=0)
        basis = self._basis if len(self._basis) else np.eye(lead)
        self._centre = self._centre + np.pad(basis @ middle, (0, len(self._centre) - lead))
        self._basis = basis @ root
        self._places[:, :lead] = np.linalg.solve(root, (self._places[:, :lead] - middle).T).T


def _condensed(position: Floats, score: Floats, lead: int) -> tuple[Floats, Floats]:
    """The first `lead` coordinates, and the radius of the n others as one more.

    Its score is the log density's slope along it, plus (n - 1) / radius for the sphere's area.
    """
    rest = position[..., lead:]
    radius = np.sqrt(np.vecdot(rest, rest))
    slope = (np.vecdot(rest, score[..., lead:]) + rest.shape[-1] - 1) / radius
    return np.dstack([position[..., :lead], radius]), np.dstack([score[..., :lead], slope])


def _is_nearly_normal(density: Density, lead: int) -> bool:
    """Whether the density falls as a standard normal does, three units out along each axis.

    Where a tail is heavier than that, the exact integrator sticks in it. The plain one needs more
    steps as the dimension grows, so a large problem is allowed a little more skew.
    """
    size = density.size
    low, high = (0.8, 1.4) if size < 50 else (0.7, 1.5)
    top = density(np.zeros(size))[0]
    axes = [*range(lead), *range(lead, size, 1 + (size - lead) // EFFECTS_PROBED)]
    points = (side * np.eye(1, size, axis)[0] for axis in axes for side in (3, -3))
    return all(low < (top - density(point)[0]) / 4.5 < high for point in points)


def _power(matrix: Floats, exponent: float) -> Floats:
    strength, axes = np.linalg.eigh(matrix)
    return (axes * np.maximum(strength, 1e-14 * strength.max()) ** exponent) @ axes.T
