"""The risk of each estimator, by simulation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.assembly.prior_choices import PriorSpec
from bayes_est.assembly.prior_draws import prior_parameters, require_own_priors
from bayes_est.declarations.family import Family
from bayes_est.declarations.term import Term
from bayes_est.errors import BayesEstError, listing, unknown_name
from bayes_est.estimators.llms.model_moments import LinearEstimator, linear_estimator
from bayes_est.problems.formula.problem import FormulaProblem
from bayes_est.runtime.arguments import whole
from bayes_est.runtime.threads import one_blas_thread
from bayes_est.sampling.settings import Settings
from bayes_est.studies.risk.replicate import ESTIMATORS, score_replicate
from bayes_est.studies.scenario import scenario_for
from bayes_est.studies.workers import PRECISION, each_replicate, stream, study_settings
from bayes_est.text.numbers import at_place, beside
from bayes_est.text.summaries import titled_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CELL = ["size", "estimator"]


@dataclass(frozen=True, repr=False, eq=False)
class Risk:
    """How near each estimator came to the truth.

    Attributes
    ----------
    table : pandas.DataFrame
        ``size estimator parameter mse mse_se bias coverage kl``, each over the replicates in which
        the estimator has a value. ``kl`` is for the whole model, and repeats across parameters.
    counts : pandas.DataFrame
        ``size estimator replicates missing untrusted kl kl_se``. A missing replicate lacks a value
        for some parameter. An untrusted one failed a convergence check, and is still averaged.
    failures : pandas.DataFrame
        ``size estimator replicate status reason``, for each missing or untrusted replicate.
    errors : pandas.DataFrame
        ``size estimator replicate parameter error covered``, for paired comparisons.
    bayes : bool
        Whether the parameters were drawn from the prior.
    seed : int
    """

    table: pd.DataFrame
    counts: pd.DataFrame
    failures: pd.DataFrame
    errors: pd.DataFrame
    bayes: bool
    seed: int

    def plot(self, parameters: Sequence[str] | None = None) -> Figure:
        """Mean squared error and KL divergence against size; by default for 11 parameters."""
        from bayes_est.figures.studies import risk_figure

        return risk_figure(self.table, self.counts, parameters)

    def __repr__(self) -> str:
        shown = self.table.dropna(subset="mse").merge(self.counts[[*CELL, "kl_se"]])
        shown = pd.concat(rows for _, rows in shown.groupby("parameter", sort=False))
        cells = {
            "size": shown["size"].map("{:,}".format),
            "estimator": shown.estimator,
            "mse": map(beside, shown.mse, shown.mse_se),
            "se": map(beside, shown.mse_se, shown.mse_se),
            "bias": map(beside, shown.bias, np.sqrt(shown.mse / self.counts.replicates[0])),
            "coverage": [at_place(each, -2) for each in shown.coverage],
            "kl": map(beside, shown.kl, shown.kl_se),
        }
        kind = "Bayes risk" if self.bayes else "Risk at the given truth"
        title = f"{kind}, from {self.counts.replicates[0]:,} data sets a size (seed {self.seed})."
        return titled_table(title, pd.DataFrame(cells).set_index(shown.parameter), self._notes())

    def _notes(self) -> Iterator[str]:
        for (estimator, status), rows in self.failures.groupby(["estimator", "status"], sort=False):
            by_size = rows["size"].value_counts().sort_index()
            where = ", ".join(f"{count:,} of size {size:,}" for size, count in by_size.items())
            if len(rows) * len(ESTIMATORS) == self.counts.replicates.sum():
                where = "every data set"
            effect = "left out of its averages" if status == "missing" else "kept in its averages"
            yield f"{estimator} is {status} in {where} ({effect}). {rows.reason.mode()[0]}"


def risk(
    formula: str | Sequence[str],
    data: object = None,
    *,
    family: str | Family | None = None,
    priors: PriorSpec = None,
    sizes: int | Sequence[int] = (10, 30, 100),
    replicates: int = 200,
    truth: Mapping[str, float] | None = None,
    seed: int | None = None,
    link: str | None = None,
    terms: Sequence[Term] | None = None,
    trials: str | None = None,
    se: str | None = None,
    censor: tuple[float | None, float | None] | None = None,
    precision: float = PRECISION,
    interval: float = Settings.interval,
    cores: int | None = None,
    client: Any = None,
    progress: bool | None = None,
) -> Risk:
    """Compare LMS, MAP, the MLE and linear LMS on simulated data sets.

    The risk of an estimator is ``E[(estimate - θ)²]``, over the data at a fixed θ, or over the
    prior as well (Bayes risk), where LMS has the least.

    Parameters
    ----------
    formula : str or list of str
    data : table or path, optional
        Its rows are drawn with replacement for their predictors. It needs no response column, and
        a plain sample needs no data.
    family, link, terms, trials, se, censor, interval
        As for `fit`.
    priors : dict or "reference", optional
        The priors of each fit. Without `truth` the parameters are drawn from them, and then every
        parameter needs a proper prior or a fixed value.
    sizes : int or sequence of int
        The rows in a data set.
    replicates : int
        The data sets of each size.
    truth : dict or pandas.Series, optional
        A value for every parameter that is not fixed, such as ``fit.summary().lms``. Group effects
        are drawn anew for each data set.
    seed : int, optional
        The results depend on it alone, wherever they are computed.
    precision : float
        Each fit's Monte Carlo error, as a share of the posterior sd.
    cores : int, optional
        Local processes. By default a long study uses them all.
    client : distributed.Client, optional
        A Dask cluster to run on.
    progress : bool, optional

    Returns
    -------
    Risk

    Examples
    --------
    >>> import bayes_est as be
    >>> priors = {"Intercept": be.Prior("Normal", mu=0, sigma=1), "sigma": 3}
    >>> study = be.risk("y ~ 1", priors=priors, sizes=[4], replicates=50, seed=1)
    >>> mse = study.table.set_index("estimator").mse
    >>> print(mse["lms"] < mse["mle"])
    True
    """
    options = {"precision": precision, "interval": interval, "progress": progress}
    settings, lengths = study_settings(seed, cores, **options), _sizes(sizes)
    replicates = whole("replicates", replicates, 2)
    model = {"family": family, "link": link, "priors": priors, "terms": terms}
    with one_blas_thread():
        scenario = scenario_for(formula, data, trials=trials, se=se, censor=censor, **model)
        template = scenario.template
        if truth is None:
            require_own_priors(template, "Bayes risk", ", or fix the true values with truth=")
            parameters = prior_parameters(template, replicates, stream(settings))
        else:
            parameters = np.repeat(_true_parameters(template, truth), replicates, axis=1)
        if template.constant[: template.layout.size].all():
            raise BayesEstError("Every parameter is fixed in priors=, so none has a risk.")
        try:
            linear: LinearEstimator | str = linear_estimator(template, max(lengths), settings.seed)
        except BayesEstError as error:
            linear = str(error)
    work = [(n, k, parameters[:, [k]]) for k in range(replicates) for n in lengths]
    score = partial(score_replicate, scenario, linear, settings)
    rows = [row for scores in each_replicate(score, work, settings, client) for row in scores]
    return _tabulate(template, rows, truth is None, settings.seed)


def _sizes(sizes: Any) -> list[int]:
    listed = list(sizes) if np.iterable(sizes) and not isinstance(sizes, str) else [sizes]
    if not listed:
        raise BayesEstError("sizes is empty. Give at least one number of rows, as in sizes=[20].")
    return sorted({whole("each of sizes", size, 1) for size in listed})


def _true_parameters(problem: FormulaProblem, truth: Any) -> Floats:
    """(size, 1), from values as a fit reports them."""
    if not hasattr(truth, "items"):
        raise BayesEstError(f"truth must be a dict from parameter names to numbers; got {truth!r}.")
    names = problem.layout.names
    given = {names[at]: value for at, value in problem.choices.fixed.items()} | dict(truth.items())
    for name, value in given.items():
        if name not in problem.reporter.names:
            raise unknown_name("parameter in truth", name, names)
        if not isinstance(value, Real) or not np.isfinite(float(value)):
            raise BayesEstError(f"truth must give {name!r} a finite number; got {value!r}.")
    if absent := [name for name in names if name not in given]:
        raise BayesEstError(f"truth needs a value for every parameter; add {listing(absent)}.")

    with np.errstate(all="ignore"):
        values = problem.reporter.parameters(np.array([[given[name]] for name in names], float))
    ranges, own = problem.units.ranges, values[:, 0]
    inside = (own > np.where(ranges.follows, np.roll(own, 1), ranges.lower)) & (own < ranges.upper)
    for block in problem.layout.effect_blocks:
        inside[block.sds] = own[block.sds] >= 0
    if not inside.all():
        name = names[int(inside.argmin())]
        raise BayesEstError(
            f"truth gives {name!r} the value {given[name]:g}, which it cannot take. Scales are "
            "positive, thresholds increase, and correlations must form a correlation matrix."
        )
    return values


def _tabulate(template: FormulaProblem, scores: list[dict], bayes: bool, seed: int) -> Risk:
    """From the rows of `score_replicate`. Fixed parameters are left out."""
    answers, names = pd.DataFrame(scores), template.reporter.names
    errors = answers[[*CELL, "replicate"]].merge(pd.Series(names, name="parameter"), how="cross")
    for column in ("error", "covered"):
        errors[column] = np.concatenate(list(answers[column]))
    estimated = ~template.constant[: len(names)]
    errors = errors[np.tile(estimated, len(answers))].reset_index(drop=True)
    if errors.error.isna().all():
        raise BayesEstError(f"No simulated data set could be fitted. {answers.reason[0]}")

    answers["missing"] = [np.isnan(each[estimated]).any() for each in answers.error]
    answers["untrusted"] = ~answers.missing & (answers.reason != "")
    answers["status"] = np.where(answers.missing, "missing", "untrusted")
    counts = answers.groupby(CELL, sort=False, as_index=False).agg(
        replicates=("kl", "size"),
        missing=("missing", "sum"),
        untrusted=("untrusted", "sum"),
        kl=("kl", "mean"),
        kl_se=("kl", "sem"),
    )
    squared = errors.assign(square=errors.error**2)
    table = squared.groupby([*CELL, "parameter"], sort=False, as_index=False).agg(
        mse=("square", "mean"),
        mse_se=("square", "sem"),
        bias=("error", "mean"),
        coverage=("covered", "mean"),
    )
    failed = answers[answers.missing | answers.untrusted].reset_index(drop=True)
    failures = failed[[*CELL, "replicate", "status", "reason"]]
    return Risk(table.merge(counts[[*CELL, "kl"]]), counts, failures, errors, bayes, seed)
