"""The two main calls: `fit` and `mle`."""

import sys
import warnings
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from bayes_est.api.result import Fit
from bayes_est.assembly.prior_choices import PriorSpec
from bayes_est.declarations.family import Family
from bayes_est.declarations.term import Term
from bayes_est.diagnostics.findings import error_messages
from bayes_est.diagnostics.model import unidentified
from bayes_est.errors import ConvergenceWarning
from bayes_est.estimators.mle.result import MLE
from bayes_est.partitions.sources import Resources
from bayes_est.problems.build import as_problem
from bayes_est.problems.protocol import Problem
from bayes_est.runner.run import run
from bayes_est.runtime.arguments import share
from bayes_est.runtime.interrupts import interruptible
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.deadline import Deadline
from bayes_est.sampling.settings import Settings
from bayes_est.text.characters import visible


def fit(
    model: str | Sequence[str] | Any,
    data: object = None,
    *,
    family: str | Family | None = None,
    link: str | None = None,
    priors: PriorSpec = None,
    terms: Sequence[Term] | None = None,
    weights: str | None = None,
    trials: str | None = None,
    se: str | None = None,
    event: str | None = None,
    censor: tuple[float | None, float | None] | None = None,
    missing: str | None = None,
    precision: float = Settings.precision,
    draws: int | None = None,
    chains: int = Settings.chains,
    sampler: str = Settings.sampler,
    tune: int | None = None,
    target_accept: float | None = None,
    max_draws: int | None = None,
    max_time: float | None = None,
    cores: int | None = None,
    initvals: Mapping[str, Any] | None = None,
    interval: float = Settings.interval,
    seed: int | None = None,
    progress: bool | None = None,
    client: Any = None,
) -> Fit:
    """Estimate each parameter by its posterior mean, ``E[θ | y]``, beside its MLE.

    The posterior mean is the estimate with the least mean squared error (LMS). NUTS draws the
    posterior until every Monte Carlo error is small enough and every convergence check passes.

    Parameters
    ----------
    model : str, list of str or pymc.Model
        A formula, or a list with further formulas for other parameters: ``["y ~ x", "sigma ~ x"]``.
    data : table or path
        A pandas, Polars or Arrow table, a dict of arrays, or a CSV, TSV, Parquet, xlsx, Stata,
        SPSS or SAS file. Also a table in partitions: a Dask DataFrame, or a folder or glob of
        Parquet or CSV files.
    family : str or Family, default "gaussian"
    link : str, optional
        By default the family's usual link.
    priors : dict or "reference", optional
        From a parameter's name, its term's name or ``"*"`` (every other slope) to a `Prior`, its
        text, or a number that fixes it. The defaults are weak and do not depend on units.
        ``"reference"`` is flat on coefficients and 1/sigma on the residual sd.
    terms : list of Term, optional
        Terms of your own that the formulas call.
    weights, trials, se, event : str, optional
        Columns of whole repeat counts, binomial trials, known standard errors, and 1 for an
        observed or 0 for a right-censored response.
    censor : (low, high), optional
        A response at a limit is censored there. None leaves an end open.
    missing : {"drop", "raise"}, default "drop"
        What to do with a row that has a missing value in a used column.
    precision : float
        Sample until every Monte Carlo error is at most this share of its posterior sd.
    draws : int, optional
        A fixed length for each chain, in place of `precision`.
    chains : int
    sampler : {"nutpie", "pymc"}
        nutpie's NUTS on the tuned form of the model, or ``pm.sample`` on the plain one.
    tune, target_accept, max_draws, cores : optional
        Warm-up draws, the first acceptance rate to aim for, the most draws a chain, and how many
        threads work at once. All are automatic by default.
    max_time : float, optional
        Stop sampling this many seconds after the call, and judge the draws so far. The fit then
        has a finding that says so, and no seed repeats it.
    initvals : dict, optional
        Starting values, by parameter.
    interval : float
        The probability of the equal-tailed posterior interval, and the confidence level.
    seed : int, optional
        By default one is drawn, and recorded in ``fit.seed``.
    progress : bool, optional
        By default a long run says on stderr how far it is and what holds it up: as a bar on a
        terminal or in a notebook, and as lines elsewhere. True asks for the bar, False for nothing.
    client : distributed.Client, optional
        The Dask cluster that reads a table in partitions. By default the local cores do.

    Returns
    -------
    Fit

    Raises
    ------
    BayesEstError
        For bad input, before any sampling.

    Warns
    -----
    ConvergenceWarning
        If the fit cannot be trusted.

    Examples
    --------
    >>> import bayes_est as be
    >>> fit = be.fit("body_mass_g ~ flipper_length_mm", be.penguins(), seed=1)
    >>> fit.diagnostics.ok, round(fit.summary().lms["flipper_length_mm"])
    (True, 50)
    """
    sampling = draws, chains, sampler, tune, target_accept, max_draws, cores
    given: dict[str, Any] = {"progress": progress, "max_time": max_time}
    given |= {} if seed is None else {"seed": seed}
    settings = Settings(precision, interval, *sampling, **given)
    deadline = Deadline.after(settings.max_time)
    options = {"family": family, "link": link, "priors": priors, "terms": terms, "missing": missing}
    response = {"weights": weights, "trials": trials, "se": se, "event": event, "censor": censor}
    with interruptible(), one_blas_thread(), Progress(progress, "Building the model"):
        resources = Resources(client, settings.cores, progress)
        problem = as_problem(model, data, initvals, resources, **options, **response)
        ready = partial(_say_what_is_unidentified, problem, settings)
        result = Fit(problem, settings, run(problem, settings, deadline, ready))
    if errors := error_messages(result.run.findings):
        message = f"This fit cannot be trusted. {' '.join(errors)} See fit.diagnostics."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return result


def _say_what_is_unidentified(problem: Problem, settings: Settings) -> None:
    """Such a fit can sample for long, to say only what its priors said."""
    for finding in unidentified(problem, problem.mle(settings.interval)):
        print(visible(f"bayes_est: {finding.message} {finding.remedy}"), file=sys.stderr)


def mle(
    model: str | Sequence[str] | Any,
    data: object = None,
    *,
    interval: float = Settings.interval,
    initvals: Mapping[str, Any] | None = None,
    progress: bool | None = None,
    client: Any = None,
    **options: Any,
) -> MLE:
    """Maximise the likelihood, with no sampling.

    A normal linear model is solved by QR, with ``sigma² = RSS / n`` and the classical errors and
    intervals. Other models use a closed form or Newton's method, and the observed information.
    Group effects are integrated out. Where no estimate exists the value is NaN, with a reason.

    Parameters
    ----------
    model, data, interval, initvals, progress, client
        As for `fit`.
    **options
        The options of `fit` that describe the model, from `family` to `missing`. A number among
        `priors` fixes its parameter; distributions have no effect.

    Examples
    --------
    >>> import bayes_est as be
    >>> be.mle("x ~ 1", {"x": [1, 3, 5, 7]}).table.mle.round(4).to_dict()
    {'Intercept': 4.0, 'sigma': 2.2361}
    """
    interval = share("interval", interval)
    resources = Resources(client, progress=progress)
    with interruptible(), one_blas_thread(), Progress(progress, "Maximising the likelihood"):
        return as_problem(model, data, initvals, resources, **options).mle(interval)
