"""`llms`: the linear LMS estimate, from moments or from a model."""

from typing import Any

from numpy.typing import ArrayLike

from bayes_est.errors import BayesEstError, listing
from bayes_est.estimators.llms.result import LLMS, from_moments
from bayes_est.problems.build import as_problem, is_own_model
from bayes_est.runtime.arguments import whole
from bayes_est.runtime.threads import one_blas_thread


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
            return as_problem(given, data, **options).linear_lms(whole("seed", seed, 0))
        if is_model or options:
            raise BayesEstError("Give either observed values with their moments, or a model.")
        if absent:
            raise BayesEstError(f"Observed values need their moments: also give {listing(absent)}.")
        return from_moments(given, moments)
