"""The linear LMS estimator: the best estimate that is linear in the data."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError
from bayes_est.text.numbers import beside
from bayes_est.text.summaries import titled_table

SINGULAR = 1e-13
"""An eigenvalue of the observations' correlations below this share of the largest is rounding."""
ROUNDING = 1e-6
"""How far the correlations of typed-in moments may be from those of any distribution."""


@dataclass(frozen=True, repr=False, eq=False)
class LLMS:
    """A linear LMS estimate.

    Attributes
    ----------
    estimate : pandas.Series
        By parameter, or numbered from 0 where the moments were given.
    covariance : pandas.DataFrame
        Of its error, averaged over the prior and the data. The diagonal is the Bayes risk.
    method : str
        Where the moments came from.
    """

    estimate: pd.Series
    covariance: pd.DataFrame
    method: str

    def __repr__(self) -> str:
        errors = np.sqrt(np.maximum(np.diag(self.covariance), 0))
        table = pd.DataFrame(index=self.estimate.index)
        table["llms"] = [beside(v, e, 3) for v, e in zip(self.estimate, errors, strict=True)]
        table["rms error"] = [beside(e, e) for e in errors]
        return titled_table(f"Linear LMS. Moments: {self.method}.", table)


def labelled_llms(names: Any, values: Floats, covariance: Floats, method: str) -> LLMS:
    """Of the first quantities, as many as the covariance has."""
    index = pd.Index(names[: len(covariance)], name="parameter")
    estimate = pd.Series(values[: len(index)], index, name="llms")
    return LLMS(estimate, pd.DataFrame(covariance, index, index), method)


def from_moments(observed: ArrayLike, moments: dict[str, Any]) -> LLMS:
    """In units of each variable's own sd, so that rank does not depend on the user's units."""
    y, centre = _array("given", observed), _array("mean_theta", moments["mean_theta"])
    n, p = len(y), len(centre)
    shapes = {"mean_y": (n,), "cov_theta": (p, p), "cov_y": (n, n), "cov_theta_y": (p, n)}
    mean_y, cov_theta, cov_y, cross = (_array(k, moments[k], shape) for k, shape in shapes.items())
    joint = np.block([[cov_theta, cross], [cross.T, cov_y]])
    sds = np.sqrt(np.abs(np.diag(joint)))
    units = np.where(sds > 0, sds, 1.0)
    joint = joint / np.outer(units, units)
    _check_covariance("cov_theta", joint[:p, :p])
    _check_covariance("cov_y", joint[p:, p:])
    _check_covariance("cov_theta_y, with cov_theta and cov_y,", joint)

    strength, axes = np.linalg.eigh(joint[p:, p:])
    kept, surprise = strength > SINGULAR * strength[-1], axes.T @ ((y - mean_y) / units[p:])
    if np.linalg.norm(surprise[~kept]) > ROUNDING**0.5 * max(1, np.linalg.norm(surprise)):
        raise BayesEstError(
            "cov_y is singular, so some combination of the observations is constant, but the "
            "observed values give it another value than mean_y does. Check them, or add noise."
        )
    gain = units[:p, None] * joint[:p, p:] @ axes[:, kept] / np.sqrt(strength[kept])
    values = centre + gain @ (surprise[kept] / np.sqrt(strength[kept]))
    return labelled_llms(range(p), values, cov_theta - gain @ gain.T, "as given")


def _array(name: str, value: Any, shape: tuple[int, ...] | None = None) -> Floats:
    """Finite numbers of a shape, or a vector of any length. Axes of length 1 may be left out."""
    try:
        array = np.asarray(value, dtype=float)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if not array.size or not np.isfinite(array).all():
        raise BayesEstError(f"{name} must hold finite numbers; got {str(value)[:80]}.")
    shape = shape or (array.size,)
    if array.squeeze().shape != tuple(length for length in shape if length != 1):
        raise BayesEstError(f"{name} must have the shape {shape}; it has {array.shape}.")
    return array.reshape(shape)


def _check_covariance(name: str, matrix: Floats) -> None:
    if np.abs(matrix - matrix.T).max() > ROUNDING or np.linalg.eigvalsh(matrix)[0] < -ROUNDING:
        raise BayesEstError(
            f"{name} is no covariance: it must be symmetric, and give no combination of the "
            "variables a negative variance."
        )
