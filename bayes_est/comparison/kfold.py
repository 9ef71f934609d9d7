"""K-fold cross-validation: each fold predicted by the same model fitted to the others."""

import math
import warnings
from typing import Any

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats, Integers
from bayes_est.assembly.parameter_draws import AT_ONCE
from bayes_est.comparison import refits
from bayes_est.comparison.bridge import error_of_mean
from bayes_est.comparison.elpd import KFold, by_observation, labelled, totals
from bayes_est.comparison.groups import Groups, groups_of
from bayes_est.comparison.loo import log_mean, require_rows_to_spare
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.problems.answers import Observed
from bayes_est.runner.record import FitRecord
from bayes_est.runtime.arguments import whole
from bayes_est.runtime.interrupts import interruptible
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import one_blas_thread

FOLDS = 10
STRATA = 5
"""A continuous response is stratified by so many ranges of equal count."""
FEWEST_DRAWS = 50
"""A density that rests on fewer of a refit's draws is found as a ratio of two integrals."""
MOST_RATIOS = 5
"""In one fold."""


def kfold(fit: FitRecord, k: int | None, by: Any, stratify: Any, seed: int) -> KFold:
    """The record behind `Fit.kfold`."""
    fit.held_out("K-fold")  # Refuses a fit that has no rows.
    observed = fit.problem.observed()
    groups = None if by is None else groups_of(by, observed)
    result = validate_folds(fit, deal(observed, k, groups, stratify, seed), groups)
    if result.doubts:
        warnings.warn(" ".join(result.doubts), ConvergenceWarning, stacklevel=3)
    return by_observation(result)


def deal(
    observed: Observed, k: int | None, groups: Groups | None, stratify: Any, seed: int
) -> Integers:
    """(rows or groups, k): how many observations, or groups, each has in each fold.

    They are shuffled within strata and dealt in turn, which depends on the data and not the model.
    """
    if groups is None:
        weights = observed.weights.astype(np.int64)
        strata = (
            _strata(observed)
            if stratify is None
            else groups_of(stratify, observed, "stratify").codes
        )
    else:
        weights, first = np.ones(len(groups.labels), dtype=np.int64), [x[0] for x in groups.rows]
        strata = np.zeros_like(weights)
        if stratify is not None:
            codes = groups_of(stratify, observed, "stratify").codes
            if np.any((strata := codes[first])[groups.codes] != codes):
                raise BayesEstError("stratify varies within a group of by. Give one that does not.")
    most = int(weights.sum())
    k = whole("k", min(FOLDS, most) if k is None else k, 2, most) if most > 1 else 1
    order = np.lexsort([np.random.default_rng(whole("seed", seed, 0)).random(len(weights)), strata])
    ends = np.append(0, np.cumsum(weights[order]))
    dealt = np.diff((ends[:, None] + np.arange(k)[::-1]) // k, axis=0)
    return dealt[np.argsort(order)]


def _strata(observed: Observed) -> Integers:
    """Censored rows apart, and then the response's levels or its ranges."""
    count = len(observed.weights)
    if len(observed.values) % count:
        return observed.censored
    y: Any = observed.values.reshape(count, -1)[:, 0]
    if not observed.discrete.all() or len(np.unique(y)) > count / STRATA:
        y = np.searchsorted(np.quantile(y, np.arange(1, STRATA) / STRATA), y, side="right")
    return np.unique(np.column_stack([observed.censored, y]), axis=0, return_inverse=True)[1]


def validate_folds(fit: FitRecord, folds: Integers, groups: Groups | None) -> KFold:
    """`kfold` without the warning, and with one entry and a ``weight`` for each row."""
    rows = fit.pointwise("K-fold")
    require_rows_to_spare(rows, "K-fold")
    held_out = fit.held_out("K-fold")
    labels, kind = (rows.labels, "row") if groups is None else (groups.labels, "group")
    weights, elpd, variance, doubts = folds.sum(axis=1).astype(float), np.zeros(len(folds)), 0.0, []
    with (
        interruptible(),
        one_blas_thread(),
        Progress(fit.settings.progress, "K-fold", "folds") as bar,
    ):
        bar.expect(folds.shape[1])
        for number, counts in enumerate(folds.T):
            try:
                found, error, why = _score(fit, held_out, rows.weights, counts, groups, number)
            except BayesEstError as refusal:
                raise BayesEstError(f"Without fold {number}: {refusal}") from refusal
            elpd[counts > 0] += (counts / weights)[counts > 0] * found
            variance += error
            doubts += [f"The refit without fold {number} cannot be trusted. {x}" for x in why[:1]]
            bar.advance(1)
        if groups is None:
            within = np.concatenate(list(rows.map(lambda _, each: log_mean(each), fit.threads)))
        else:
            each = (
                held_out.joint(x, rows.weights[x], rows.weights, None, True) for x in groups.rows
            )
            within = np.array([*map(log_mean, each)])
    return KFold(
        **totals(labelled(elpd, "elpd_i", labels, weights, kind), within),
        n_samples=fit.run.draws.values[0].size,
        warning=bool(doubts),
        good_k=None,
        n_folds=folds.shape[1],
        mcse=math.sqrt(variance),
        folds=pd.DataFrame(folds, labels).rename_axis(columns="fold"),
        doubts=tuple(doubts),
    )


def _score(
    fit: FitRecord,
    held_out: Any,
    weights: Floats,
    counts: Integers,
    groups: Groups | None,
    number: int,
) -> tuple[Floats, float, tuple[str, ...]]:
    """The density of each of a fold's rows or groups, the variance of their total, and doubts."""
    rng, chosen = fit.generator(f"fold {number}"), np.flatnonzero(counts)
    remaining = weights - counts if groups is None else weights * (counts == 0)[groups.codes]
    fewer = refits.refit(fit, held_out, remaining, rng)
    new, doubts = fewer.held_out.in_small_groups(remaining, 0), fewer.doubts

    def members(at: int) -> tuple[Integers, Floats]:
        rows = np.array([at]) if groups is None else groups.rows[at]
        return rows, np.ones(1) if groups is None else weights[rows]

    def joint(at: int) -> Floats:
        return fewer.held_out.joint(*members(at), remaining, rng, False)

    found, series, variance, ratios = [], np.zeros(1), 0.0, 0
    step = max(1, AT_ONCE // fit.run.draws.values[0].size)
    for part in np.split(chosen, range(step, len(chosen), step)):
        if groups is None:
            loglik = fewer.held_out.each(part)
            for k in np.flatnonzero(new[part]):
                loglik[k] = joint(part[k])
        else:
            loglik = np.array([*map(joint, part.tolist())])
        with np.errstate(all="ignore"):
            means = log_mean(loglik)
            shares = np.exp(loglik - means[:, None])
        for k in np.flatnonzero(~(np.vecdot(shares, shares) * FEWEST_DRAWS < shares.shape[1] ** 2)):
            if (ratios := ratios + 1) > MOST_RATIOS or doubts or fit.problem.lacks_gradient:
                doubts += ("Some of its densities rest on few draws. Use more folds, or loo().",)
                break
            more, (rows, own) = remaining.copy(), members(part[k])
            more[rows] += own
            ratio = refits.evidence_ratio(fit, held_out.refit(more)[0], fewer.problem, rng)
            means[k], shares[k], doubts = ratio.value, 0.0, ratio.doubts
            variance += (counts[part[k]] * ratio.mcse) ** 2
        found.append(means)
        series = series + counts[part] @ shares
    variance += error_of_mean(series.reshape(fewer.chains, -1)) ** 2
    return np.concatenate(found), variance, doubts
