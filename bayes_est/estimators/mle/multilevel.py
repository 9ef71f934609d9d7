"""The marginal MLE of a multilevel model, and the conditional modes of its effects."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bayes_est.arrays import Floats
from bayes_est.estimators.mle.curves import with_bases
from bayes_est.estimators.mle.identification import unlimited_sds
from bayes_est.estimators.mle.iterative import Found, Space, tabulate
from bayes_est.estimators.mle.kinks import is_kinked
from bayes_est.estimators.mle.marginal_maxima import ENOUGH, MarginalMaxima, unsigned
from bayes_est.estimators.mle.result import BOUNDARY, MLE, NOT_CONVERGED, NOT_IDENTIFIED, no_mle
from bayes_est.numerics.correlation import pairs

KINKED = "integrating the effects out needs a smooth likelihood, and this family's has kinks"
UNLIMITED = "the response never changes within a group, so the likelihood has no maximum"
INEXACT = "Laplace's method is far from the likelihood here, and its error could not be corrected"
MOST_LOGLIK_ERROR = 1.0
ON_BOUNDARY = 1e-3
"""A value within this many standard errors of a boundary lies on it."""
SAMPLED_SLACK = 30.0
"""It may be so many times as far where importance sampling placed it."""


def obstacle(space: Space) -> str:
    """Why a multilevel model has no MLE to look for; empty if it may have one."""
    if is_kinked(problem := space.problem):
        return KINKED
    if any(unlimited_sds(problem)):
        return UNLIMITED
    return NOT_IDENTIFIED * (len(space.unidentified.parameters) == problem.layout.size)


# An overflow ends as a search that has not converged, which is reported.
@np.errstate(all="ignore")
def marginal_mle(maxima: MarginalMaxima, interval: float) -> MLE:
    space, problem, maximum = maxima.space, maxima.space.problem, maxima.maximum
    layout, optimum, method = problem.layout, maximum.optimum, maximum.method
    if maxima.marginal.gave_up or not optimum.converged:
        return no_mle(problem.reporter.names, NOT_CONVERGED, method)
    if not np.isfinite(maximum.error):
        return no_mle(problem.reporter.names, INEXACT, method)
    if maximum.error > ENOUGH:
        method = f"{method[:-1]}; the log-likelihood's own error is {maximum.error:.1g})"

    signed, jacobian = (
        maxima.finder.values(optimum.x),
        maxima.finder.coordinates.probe.jacobian(optimum.x),
    )
    values, slopes = unsigned(layout, signed)
    errors = optimum.standard_errors(jacobian)
    # A top at zero can be flatter than any parabola, which is no sign of an sd without a bound.
    errors[optimum.diverging(jacobian) & (np.abs(signed) < 0.2 * problem.units.start)] = np.inf
    if maximum.rungs is None and not problem.is_normal_linear:
        errors *= SAMPLED_SLACK
    hidden, notes = _boundaries(space, signed, errors, values)
    mle = tabulate(
        space, Found(optimum, values, slopes[:, None] * jacobian, method, notes), interval
    )
    # A correlation has nowhere to run to: if the search lost it, the likelihood is level there.
    hidden += [at for at in layout.group_partials if np.isnan(mle.table["mle"].iloc[at])]
    hidden += space.unidentified.parameters
    mle.table.iloc[hidden] = np.nan
    reasons = {**mle.reasons, **{layout.names[at]: NOT_IDENTIFIED for at in hidden}}
    maxima.finder.search.refresh(optimum.x)
    change, root = signed - problem.units.origin, mle.root
    modes = maxima.marginal.effects(change)
    if root is not None:
        moves = jacobian @ optimum.root
        moves[[*notes, *hidden]] = 0.0
        root = with_bases(root, maxima.marginal, change, moves)
    for block in layout.effect_blocks:
        lost = mle.table["mle"].iloc[block.sds].isna().to_numpy()
        modes[block.effects][np.repeat(lost, len(block.levels))] = np.nan
    return replace(
        mle,
        loglik=mle.loglik if maximum.error < MOST_LOGLIK_ERROR else np.nan,
        free=mle.free - space.unidentified.directions,
        reasons=reasons,
        effects=pd.Series(modes, index=layout.effect_names),
        root=root,
    )


def _boundaries(
    space: Space, signed: Floats, se: Floats, values: Floats
) -> tuple[list[int], dict[int, str]]:
    """Put values on the boundary that they have reached.

    Returns the correlations that a zero sd leaves without meaning, and a note for each value moved.
    """
    layout, free = space.problem.layout, space.ranges.free
    hidden, notes = [], {}
    for block in layout.effect_blocks:
        units = space.problem.units.start[block.sds]
        zero = np.abs(signed[block.sds]) < ON_BOUNDARY * np.maximum(se[block.sds], 1e-2 * units)
        zero &= free[block.sds]
        for at in block.sds.start + np.flatnonzero(zero):
            values[at], notes[int(at)] = 0.0, BOUNDARY
        # Lines that all meet at the centre still differ at zero, in step with their slopes.
        meet = bool(block.centres) and zero[0] and np.any(values[block.sds][1:] * block.centres)
        if meet:
            notes[block.partials.start] = notes.pop(block.sds.start)
        for at, (row, column) in enumerate(pairs(len(zero)), start=block.partials.start):
            if free[at] and (zero[row] or zero[column]):
                hidden += [] if meet and column == 0 and not zero[row] else [at]
            elif free[at] and abs(np.cos(signed[at])) < ON_BOUNDARY * max(se[at], 1e-2):
                values[at], notes[at] = np.sign(values[at]), BOUNDARY
    return hidden, notes
