"""The checks that every family, shipped or a user's own, should pass."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bayes_est.conformance.checks import CHECKS, Outcome
from bayes_est.conformance.trial import Reference, Trial, stage_trial
from bayes_est.declarations.family import Family
from bayes_est.errors import BayesEstError
from bayes_est.models import find_family
from bayes_est.runtime.threads import one_blas_thread


@dataclass(frozen=True)
class Check:
    """One check: whether it passed, or None if it does not apply, and what was measured."""

    passed: bool | None
    detail: str


@dataclass(frozen=True, repr=False)
class Conformance:
    """A family's checks, by name. `ok` says that none failed."""

    family: str
    checks: Mapping[str, Check]

    @property
    def failed(self) -> list[str]:
        return [name for name, check in self.checks.items() if check.passed is False]

    @property
    def ok(self) -> bool:
        return not self.failed

    def __repr__(self) -> str:
        marks = {True: "passed", False: "FAILED", None: "n/a"}
        lines = [f"  {marks[c.passed]:8}{name:13}{c.detail}" for name, c in self.checks.items()]
        verdict = "conforms" if self.ok else "does not conform"
        return "\n".join([f"The {self.family} family {verdict}.", *lines])


def check_family(
    family: str | Family,
    reference: Reference,
    *,
    link: str | None = None,
    truth: Mapping[str, float] | None = None,
    seed: int = 0,
) -> Conformance:
    """Test a family against an independent density, on data simulated from ``y ~ x``.

    The checks are ``density`` (it equals the reference), ``simulation`` (draws follow the
    reference), ``mean``, ``pointwise`` (the rows' terms sum to the totals of the PyMC model and the
    compiled loop), ``shortcuts`` (they equal the declared density up to a constant, with equal
    gradients), ``closed form`` and ``solver`` (they reach the optimiser's maximum), ``concavity``
    (where `log_concave` claims it), and ``recovery`` (a fit is ok and finds the true parameters).

    Parameters
    ----------
    family : str or Family
    reference : callable
        From the distribution's keywords, as NumPy arrays with a value for each row, to a frozen
        SciPy distribution, or to a function from the responses to their log densities.
    link : str, optional
    truth : dict, optional
        The values to simulate from, by name: ``Intercept``, ``x`` and the family's others. By
        default they are moderate values near the family's own starting values.
    seed : int
        A sound family fails by chance for about one seed in ten thousand.

    Returns
    -------
    Conformance
        It prints as a table, and has ``ok``, ``failed`` and ``checks``.

    Examples
    --------
    >>> import bayes_est as be
    >>> from scipy import stats
    >>> be.check_family("gamma", lambda mu, alpha: stats.gamma(alpha, scale=mu / alpha)).ok
    True
    """
    family = find_family(family)
    if not callable(reference):
        raise BayesEstError(
            "reference must be a function from the distribution's keywords to a frozen SciPy "
            f"distribution, such as lambda mu: scipy.stats.poisson(mu); got {reference!r}."
        )
    with one_blas_thread():
        trial = stage_trial(family, reference, link, truth or {}, seed)
        return Conformance(family.name, {name: _run(each, trial) for name, each in CHECKS.items()})


def _run(check: Callable[[Trial], Outcome], trial: Trial) -> Check:
    try:
        passed, detail = check(trial)
    except Exception as error:  # Whatever the family's own code raises is a finding about it.
        return Check(False, f"{type(error).__name__}: {error}")
    return Check(None if passed is None else bool(passed), detail)
