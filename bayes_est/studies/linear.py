"""The linear LMS estimator: the best estimate that is linear in the data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bayes_est.api import as_problem
from bayes_est.arrays import Floats
from bayes_est.errors import BayesEstError, listing
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.settings import whole
from bayes_est.studies.model_moments import linear_estimator
from bayes_est.studies.scenario import is_own_model
from bayes_est.studies.showing import titled_table
from bayes_est.threads import one_blas_thread
from bayes_est.views.numbers import beside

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
        cells = [
            [beside(v, e, 3), beside(e, e)] for v, e in zip(self.estimate, errors, strict=True)
        ]
        table = pd.DataFrame(cells, self.estimate.index, ["llms", "rms error"])
        return titled_table(f"Linear LMS. Moments: {self.method}.", table)


def llms(
    given: Any,
    data: object = None,
    *,
    mean_theta: ArrayLike | None = None,
    cov_theta: ArrayLike | None = None,
    mean_y: ArrayLike | None = None,
    cov_y: ArrayLike | None = None,
    cov_theta_y: ArrayLike | None = None,
    seed: int = 0,
    **options: Any,
) -> LLMS:
    """The estimate with the least mean squared error among those linear in the data.

    It is ``E[θ] + cov(θ, y) cov(y)⁺ (y - E[y])``, and its error has the covariance
    ``cov(θ) - cov(θ, y) cov(y)⁺ cov(y, θ)``.

    Parameters
    ----------
    given : array, formula or pymc.Model
        The n observed values, with all five moments. Or a model whose priors are proper, do not
        depend on the data, and have variances; its moments are then derived.
    data : table or path
        For a formula.
    mean_theta, cov_theta, mean_y, cov_y, cov_theta_y : array
        Of shapes (p,), (p, p), (n,), (n, n) and (p, n). Covariances may be singular.
    seed : int
        For moments that must be simulated.
    **options
        For a formula, the options of `fit` that describe the model, from `family` to `missing`.

    Returns
    -------
    LLMS

    Raises
    ------
    BayesEstError
        If the moments do not exist, or no distribution has those that were given.

    Examples
    --------
    >>> import bayes_est as be
    >>> best = be.llms(3, mean_theta=0, cov_theta=4, mean_y=0, cov_y=5, cov_theta_y=4)
    >>> print(best.estimate[0].round(6), best.covariance[0][0].round(6))
    2.4 0.8
    >>> priors = {"Intercept": be.Prior("Normal", mu=0, sigma=2), "sigma": 1}
    >>> print(be.llms("y ~ 1", {"y": [3]}, priors=priors).estimate["Intercept"].round(6))
    2.4
    """
    moments = {"mean_theta": mean_theta, "mean_y": mean_y}
    moments |= {"cov_theta": cov_theta, "cov_y": cov_y, "cov_theta_y": cov_theta_y}
    absent = [name for name, value in moments.items() if value is None]
    is_model = isinstance(given, str) or is_own_model(given) or data is not None
    with one_blas_thread():
        if is_model and len(absent) == len(moments):
            return llms_of(as_problem(given, data, **options), whole("seed", seed, 0))
        if is_model or options:
            raise BayesEstError("Give either observed values with their moments, or a model.")
        if absent:
            raise BayesEstError(f"Observed values need their moments: also give {listing(absent)}.")
        return _from_moments(given, moments)


def llms_of(problem: Problem, seed: int) -> LLMS:
    """The estimate of a problem's quantities, group effects apart."""
    if isinstance(problem, FormulaProblem):
        design = problem.design
        total = len(design.y) if design.weights is None else design.weights.sum()
        estimator = linear_estimator(problem, total, seed)
        (values, covariance), method = estimator(problem), estimator.factors.method
    else:
        from bayes_est.studies.own_model import model_llms

        values, covariance, method = model_llms(problem, seed)
    return _labelled(
        problem.names[: len(covariance)], values[: len(covariance)], covariance, method
    )


def _labelled(names: Any, values: Floats, covariance: Floats, method: str) -> LLMS:
    index = pd.Index(names, name="parameter")
    return LLMS(
        pd.Series(values, index, name="llms"), pd.DataFrame(covariance, index, index), method
    )


def _from_moments(observed: ArrayLike, moments: dict[str, Any]) -> LLMS:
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
    return _labelled(range(p), values, cov_theta - gain @ gain.T, "as given")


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
