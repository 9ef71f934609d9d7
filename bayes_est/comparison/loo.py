"""Leave-one-out cross-validation, with no array of draws by rows.

Importance sampling gives each row or group its predictive density. Where that fails the model is
refitted, and the density is the ratio of the two posteriors' integrals, by bridge sampling.
"""

import math
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from bayes_est.arrays import Floats, Integers
from bayes_est.comparison import refits
from bayes_est.comparison.bridge import LEAST_OVERLAP, bridge, error_of_mean
from bayes_est.comparison.elpd import LOO, by_observation, labelled, totals
from bayes_est.comparison.groups import Groups, groups_of
from bayes_est.comparison.psis import influence, leave_one_out, tail_length
from bayes_est.errors import BayesEstError, ConvergenceWarning
from bayes_est.problems.answers import HeldOut, Pointwise
from bayes_est.runner.record import FitRecord
from bayes_est.runner.run import Run
from bayes_est.runtime.interrupts import interruptible
from bayes_est.runtime.progress import Progress
from bayes_est.runtime.threads import in_threads, one_blas_thread

MOST_INTEGRALS = 5_000_000
"""Rows times draws at which a group's effect is integrated out unasked."""
SUSPECT_K, UNEVEN = 0.5, 8
"""A Pareto shape is itself noisy. Above the first, a row is also refitted if its importance ratios
have a mean square of more than the second."""
BRIDGED = 0.06
"""A bridge between the two posteriors that has a larger error gives way to their integrals."""


def loo(fit: FitRecord, by: Any = None, refit: bool | None = None) -> LOO:
    """The record behind `Fit.loo`, with a warning if some of it is unreliable."""
    fit.held_out("LOO")  # Refuses a fit that has no rows.
    groups = None if by is None else groups_of(by, fit.problem.observed())
    result = cross_validate(fit, groups, refit)
    if result.doubts:
        warnings.warn(" ".join(result.doubts), ConvergenceWarning, stacklevel=3)
    elif result.warning:
        kind = result.elpd_i.dims[0]
        warnings.warn(
            f"LOO is unreliable for {unreliable_rows(result):,} of {result.pareto_k.size:,} "
            f"{kind}s, whose Pareto shape is above {result.good_k:.2f}: each moves the posterior "
            f"too far. Look at those {kind}s in pareto_k. refit=True refits the model without "
            "each, and kfold() needs fewer refits.",
            stacklevel=3,
        )
    return by_observation(result)


def cross_validate(fit: FitRecord, groups: Groups | None = None, refit: bool | None = False) -> LOO:
    """`loo` without the warning, and with one entry and a ``weight`` for each row."""
    if not (refit is None or isinstance(refit, bool | np.bool_)):
        raise BayesEstError(
            f"refit must be True, False or None (where it is quick); got {refit!r}."
        )
    rows, shape = fit.pointwise("LOO"), fit.run.draws.values.shape[1:]
    require_rows_to_spare(rows, "LOO")
    left, draws = _LeftOut(fit, rows, groups), math.prod(shape)
    labels, weights = rows.labels, rows.weights
    if groups is not None:
        labels, weights = groups.labels, np.ones(len(groups.labels))
    kind, parts, series = "row" if groups is None else "group", [], np.zeros(draws)
    good_k, variance, doubts = min(1 - 1 / math.log10(draws), 0.7), 0.0, []
    with interruptible(), one_blas_thread():
        with Progress(fit.settings.progress, "LOO", f"{kind}s") as progress:
            progress.expect(len(weights))
            for part, own in left.smoothed(tail_length(draws, _efficiency(fit.run)), refit):
                parts.append(part)
                series += own
                progress.advance(part.shape[1])
        elpd, within, first_k = np.hstack(parts)
        high, refitted = left.to_refit(first_k, good_k, refit), np.zeros(len(weights), dtype=bool)
        with Progress(fit.settings.progress, "Refitting", f"{kind}s") as progress:
            progress.expect(len(high))
            for at in high:
                try:
                    elpd[at], change, error, why = left.refitted(at)
                    series += weights[at] * change
                    variance += (weights[at] * error) ** 2
                except BayesEstError as refusal:
                    why = (str(refusal),)
                name = fit.problem.row_name(at, labels[at]) if groups is None else repr(labels[at])
                doubts += [f"The refit without {name} cannot be trusted. {x}" for x in why[:1]]
                refitted[at] = not why
                progress.advance(1)
    pareto_k = np.where(refitted, 0.0, first_k)
    arrays = {"pareto_k": pareto_k, "influence_pareto_k": first_k, "refitted": refitted}
    return LOO(
        **totals(labelled(elpd, "elpd_i", labels, weights, kind), within),
        **{name: labelled(each, name, labels, weights, kind) for name, each in arrays.items()},
        n_samples=draws,
        warning=bool(doubts or np.any(pareto_k > good_k)),
        good_k=good_k,
        mcse=math.sqrt(error_of_mean(series.reshape(shape)) ** 2 + variance),
        doubts=tuple(doubts),
    )


def require_rows_to_spare(rows: Pointwise, task: str) -> None:
    if rows.weights.sum() < 2:
        raise BayesEstError(
            f"{task} needs two or more observations, and this likelihood is a single term. Write a "
            "series or a multivariate variable as one distribution for each observation."
        )


def unreliable_rows(result: LOO) -> int:
    return int(np.sum(result.pareto_k.to_numpy() > result.good_k))


def log_mean(loglik: Floats) -> Floats:
    """The log of the mean likelihood over the draws, which are the last axis."""
    return special.logsumexp(loglik, axis=-1) - math.log(loglik.shape[-1])


@dataclass
class _LeftOut:
    """What is left out in turn: one observation of each row, or all those of each group."""

    fit: FitRecord
    rows: Pointwise
    groups: Groups | None
    integrated: bool = True
    """Whether a row that is alone in its group has had the group's effects integrated out."""

    @cached_property
    def held_out(self) -> HeldOut:
        return self.fit.held_out("LOO")

    def split(self, at: int) -> tuple[Integers, Floats, Floats]:
        """The rows, how many observations of each go, and how many of every row's stay."""
        rows = np.array([at]) if self.groups is None else self.groups.rows[at]
        counts = np.ones(1) if self.groups is None else self.rows.weights[rows]
        remaining = self.rows.weights.copy()
        remaining[rows] -= counts
        return rows, counts, remaining

    def loglik(self, at: int) -> Floats:
        return self.held_out.joint(*self.split(at), self.fit.generator(f"integral {at}"), True)

    def smoothed(self, length: int, refit: bool | None) -> Iterator[tuple[Floats, Floats]]:
        """In chunks: what `leave_one_out` gives, and the draws' influence on its total."""
        weights, alone = self.rows.weights, np.zeros(len(self.rows.weights), dtype=bool)

        def of_rows(part: slice, loglik: Floats) -> Any:
            own = np.flatnonzero(alone[part])
            within = log_mean(loglik[own]) if own.size else 0.0
            for at in own:
                loglik[at] = self.loglik(part.start + at)
            series, found = influence(loglik, weights[part]), leave_one_out(loglik, length)
            found[1, own] = within
            return found, series

        def of_group(at: int) -> tuple[Floats, Floats]:
            loglik, (rows, counts, _) = self.loglik(at)[None], self.split(at)
            series, found = influence(loglik, np.ones(1)), leave_one_out(loglik, length)
            found[1] = log_mean(self.held_out.joint(rows, counts, weights, None, True))
            return found, series

        if self.groups is not None:
            threads = self.fit.threads if self.fit.problem.effects else 1
            return in_threads(of_group, range(len(self.groups.labels)), threads)
        if refit is None or refit:
            alone = self.held_out.in_small_groups(weights, 1)
            self.integrated = (
                refit or alone.sum() * self.fit.run.draws.values[0].size <= MOST_INTEGRALS
            )
            alone &= self.integrated
        return self.rows.map(of_rows, self.fit.threads)  # type: ignore[return-value]

    def to_refit(self, shapes: Floats, good_k: float, refit: bool | None) -> list[int]:
        def allowed(count: int) -> bool:
            return refits.is_quick(self.fit, self.held_out, count) if refit is None else refit

        high = np.flatnonzero(shapes > good_k).tolist()
        if not allowed(len(high) or 1):
            return []
        near = np.flatnonzero((shapes > SUSPECT_K) & (shapes <= good_k))
        for at in near[np.argsort(-shapes[near])].tolist():
            if not allowed(len(high) + 1):
                break
            high += [at] * bool(np.mean(influence(self.loglik(at)[None], np.ones(1)) ** 2) > UNEVEN)
        return sorted(high)

    def refitted(self, at: int) -> tuple[float, Floats, float, tuple[str, ...]]:
        """The density, the change in the fit's draws' influence, any other error, and doubts."""
        fit, rng, split = self.fit, self.fit.generator(f"refit {at}"), self.split(at)
        fewer, seen = refits.refit(fit, self.held_out, split[2], rng), self.loglik(at)
        unseen = fewer.held_out.joint(*split, rng, False)
        found = bridge(seen.reshape(fewer.chains, -1), unseen.reshape(fewer.chains, -1))
        before = influence(
            seen[None] if self.integrated else self.held_out.each(split[0]), np.ones(1)
        )
        doubts = fewer.doubts
        if (
            (found.overlap < LEAST_OVERLAP or found.mcse > BRIDGED)
            and not doubts
            and not fit.problem.lacks_gradient
        ):
            ratio = refits.evidence_ratio(fit, fit.problem, fewer.problem, rng)
            if found.overlap < LEAST_OVERLAP or (ratio.ok and ratio.mcse < found.mcse):
                return ratio.value, -before, ratio.mcse, ratio.doubts
        if found.overlap < LEAST_OVERLAP:
            doubts += ("Its posterior lies too far from the fit's for the two to be bridged.",)
        return found.value, found.at_p.ravel() - before, error_of_mean(found.at_q), doubts


def _efficiency(run: Run) -> float:
    """The mean effective sample size a draw, as ArviZ takes it: a constant counts in full."""
    raw, (_, chains, length) = run.estimates.raw, run.draws.values.shape
    with np.errstate(all="ignore"):
        shares = (raw.sd / raw.mcse_mean) ** 2 / (chains * length)
    return float(np.where(np.isfinite(shares), shares, 1).mean()) if chains > 1 else 1.0
