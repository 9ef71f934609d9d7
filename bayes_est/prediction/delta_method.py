"""A function of the parameters at the MLE, and its standard error by the delta method."""

from collections.abc import Callable
from contextlib import suppress

import numpy as np

from bayes_est.arrays import Floats, Mask
from bayes_est.errors import BayesEstError
from bayes_est.estimators.mle.curves import basis_places
from bayes_est.estimators.mle.result import BOUNDARY, MLE
from bayes_est.numerics.optimise_steps import lengths
from bayes_est.runner.record import FitRecord

type Question = Callable[[Floats], Floats]
"""From m values of ``problem.names``, (names, m), to (answers, m)."""

STEPS = 3e-3 * 7.0 ** np.arange(3, -5, -1)
"""In standard errors. Long steps outlast rounding, and short ones follow a sharp bend."""
FIRST_STEP = 3
SETTLED, UNSETTLED = 1e-5, 1e-2
"""Slopes over two steps that differ by less than the first need no others. If the best pair
differs by more than the second, there is a jump or a pole and no slope."""
FAR = 1000.0


def mle_values(mle: MLE, effects: int) -> Floats:
    """A value for each of a problem's names, with group effects at their conditional modes."""
    modes = np.full(effects, np.nan) if mle.effects is None else mle.effects
    return np.concatenate([mle.table["mle"], modes])


@np.errstate(all="ignore")
def delta_method(fit: FitRecord, question: Question, spread: Floats) -> tuple[Floats, Floats]:
    """Each answer's MLE and standard error. `spread` is the size of its posterior's variation.

    Group effects and estimates on a boundary are held still, and the coefficients of a penalised
    basis are not. An answer is NaN if it uses an estimate that is. It has no error if it uses one
    that has none, or if it has no slope.
    """
    problem, mle, draws = fit.problem, fit.mle, fit.run.draws.values
    centre, size = mle_values(mle, problem.effects), len(mle.table)
    missing = np.isnan(centre)
    centre[missing] = draws[missing, 0, 0]
    value, lost = _uses(question, centre, draws, missing, spread)

    errors = np.full(len(value), np.nan)
    if not lost.all() and (root := _root(fit)) is not None:
        moved = np.append(np.arange(size), size + basis_places(problem.effect_blocks))
        known = np.append(np.isfinite(mle.table["mle_se"]), np.isfinite(root[size:]).all(axis=1))
        unknown = np.isin(np.arange(len(centre)), moved)
        unknown[moved[: len(known)][known]] = False
        unknown[:size] &= [mle.reasons.get(name) != BOUNDARY for name in mle.table.index]
        directions = np.zeros((len(centre), root.shape[1]))
        directions[moved[: len(known)][known]] = root[known]
        errors = _slopes(question, centre, directions[:, directions.any(axis=0)], len(value))
        errors[(errors == 0) & (spread > 0)] = np.nan
        if (unknown := unknown & ~missing).any():
            errors[_uses(question, centre, draws, unknown, spread)[1]] = np.nan
    return np.where(lost, np.nan, value), np.where(lost | ~np.isfinite(value), np.nan, errors)


def _root(fit: FitRecord) -> Floats | None:
    """A file from before the covariance was kept has it found again, if the model is there."""
    mle = fit.mle
    if mle.root is None and mle is fit.saved_mle and mle.table["mle_se"].notna().any():
        with suppress(BayesEstError):
            again = fit.problem.mle(fit.settings.interval, fit.run.draws.best)
            gaps = (again.table - mle.table)[["mle", "mle_se"]].abs().max(axis=1, skipna=False)
            if (gaps <= 1e-3 * mle.table["mle_se"])[mle.table["mle_se"].notna()].all():
                return again.root
    return mle.root


def _uses(
    question: Question, centre: Floats, draws: Floats, chosen: Mask, spread: Floats
) -> tuple[Floats, Mask]:
    """The answers at the centre, and which of them move with some chosen quantities.

    These are put at other draws, which are valid values, and far off, where a comparison turns.
    """
    points = np.repeat(centre[:, None], 9 if chosen.any() else 1, axis=1)
    if chosen.any():
        others = draws[chosen, -1, -4:]
        # Unequal moves cannot cancel each other.
        shares = np.random.default_rng(0).normal(size=(len(others), 2))
        far = FAR * np.abs(others).max(axis=1, keepdims=True) * shares
        points[chosen, 1:] = np.hstack([others, far, -far])
    found = question(points)
    value, gaps = found[:, 0], np.abs(found[:, 1:] - found[:, :1])
    return value, (gaps > (1e-9 * spread + 1e-14 * np.abs(value))[:, None]).any(axis=1)


def _slopes(question: Question, centre: Floats, root: Floats, count: int) -> Floats:
    """The length of each answer's slopes along the columns of the covariance's root.

    These are uncorrelated and one standard error long, so no units or collinearity are left.
    """
    if not root.size:
        return np.zeros(count)

    def over(step: float) -> Floats:
        points = centre[:, None] + step * np.hstack([root, -root])
        return np.subtract(*np.hsplit(question(points), 2)) / (2 * step)

    slopes = {at: over(STEPS[at]) for at in (FIRST_STEP, FIRST_STEP + 1)}
    flat = ~(slopes[FIRST_STEP].any(axis=1) | slopes[FIRST_STEP + 1].any(axis=1))
    errors, least = np.where(flat, 0.0, np.nan), np.where(flat, 0.0, UNSETTLED)
    for at in sorted(range(len(STEPS) - 1), key=lambda at: abs(at - FIRST_STEP)):
        slopes |= {k: over(STEPS[k]) for k in (at, at + 1) if k not in slopes}
        long, short = slopes[at], slopes[at + 1]
        length = lengths((short + (short - long) / 48).T)  # Richardson's extrapolation.
        gap = lengths((long - short).T) / length
        better = (gap < least) & (least > SETTLED)
        errors[better], least[better] = length[better], gap[better]
        if np.all(least <= SETTLED):
            break
    return errors
