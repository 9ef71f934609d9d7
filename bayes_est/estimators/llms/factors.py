"""The means and covariances of unknowns and rows, in a form that needs no rows × rows matrix.

With z and u uncorrelated and of unit variance,

    unknowns = centre + gain z + a rest that the data say nothing about,
    effects = effect_gain u,
    row i = mean[i] + loadings[i] z + groups[i] u + noise.

The linear LMS estimate of z and u is then a ridge regression.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.linalg import solve_triangular
from scipy.sparse.linalg import splu

from bayes_est.arrays import Floats, Integers
from bayes_est.numerics.qr import upper_factor


@dataclass(frozen=True)
class Factors:
    """Second-order moments of n distinct rows with K outputs each, in r factors."""

    centre: Floats
    gain: Floats
    """(unknowns, r): the reported quantities, and then any effects that `groups` does not carry."""
    rest: Floats
    """(reported, reported): the covariance that the factors leave."""
    mean: Floats
    """(n, K)."""
    loadings: Floats
    """(n, K, r)."""
    noise: Floats
    """(n, K, K): its covariance."""
    method: str
    groups: sparse.csr_array | None = None
    """(n K, effects)."""
    effect_gain: sparse.csr_array | None = None

    def estimate(
        self, rows: Integers, outputs: Floats, weights: Floats | None = None
    ) -> tuple[Floats, Floats]:
        """Every unknown's estimate and the reported ones' error covariance, from observed rows."""
        used, place = np.unique(rows, return_inverse=True)
        weights = np.ones(len(rows)) if weights is None else weights
        count = np.bincount(place, weights)[:, None]
        totals = np.column_stack([np.bincount(place, weights * each) for each in outputs.T])
        surprise = totals / count - self.mean[used]
        whiten = np.sqrt(count)[..., None] * whitening(self.noise[used])
        rank = self.gain.shape[1]
        system = (whiten @ np.dstack([self.loadings[used], surprise])).reshape(-1, rank + 1)
        absorbed = np.zeros((0, rank + 1))
        if self.groups is not None:
            width, steps = whiten.shape[1], np.arange(len(used) + 1)
            lines = (used[:, None] * width + np.arange(width)).ravel()
            by_row = sparse.bsr_array((whiten, steps[:-1], steps)).tocsr()
            system, absorbed = _absorb(by_row @ self.groups[lines], system)

        factor = upper_factor(np.vstack([system, absorbed, np.eye(rank, rank + 1)]))
        inverse = solve_triangular(factor[:rank, :rank], np.eye(rank))
        z = inverse @ factor[:rank, rank]
        values, root = self.centre + self.gain @ z, self.gain[: len(self.rest)] @ inverse
        if self.effect_gain is not None:
            values = np.append(values, self.effect_gain @ (absorbed @ np.append(-z, 1.0)))
        return values, self.rest + root @ root.T


def _absorb(groups: sparse.csr_array, system: Floats) -> tuple[Floats, Floats]:
    """Each column's residual and coefficients, in a ridge regression on the sparse columns."""
    precision = (groups.T @ groups + sparse.eye_array(groups.shape[1])).tocsc()
    coefficients = splu(precision, "MMD_AT_PLUS_A").solve(groups.T @ system)
    return system - groups @ coefficients, coefficients


def whitening(covariances: Floats) -> Floats:
    """The inverse Cholesky factor of each matrix. An output that never varies is left as it is."""
    variances = np.diagonal(covariances, axis1=1, axis2=2)
    lift = np.where(variances > 0, 1e-13 * variances, 1.0)
    return np.linalg.inv(np.linalg.cholesky(covariances + lift[..., None] * np.eye(lift.shape[1])))


def outer(loadings: Floats) -> Floats:
    """Each row's products of outputs, (n, K, K), summed over the last axis."""
    return loadings @ loadings.transpose(0, 2, 1)
