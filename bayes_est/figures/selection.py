"""Which parameters get a place, when there is not room for all."""

import numpy as np

from bayes_est.arrays import Floats, Integers
from bayes_est.diagnostics.convergence import LEAST_ESS, MOST_R_HAT
from bayes_est.runner.record import FitRecord

MOST_ROWS = 40
MOST_PANELS = 12


def badness(fit: FitRecord) -> Floats:
    """For each quantity, its worst check as a multiple of the limit: above 1 is a failure."""
    raw = fit.run.estimates.raw
    with np.errstate(all="ignore"):
        worst = np.maximum((raw.r_hat - 1) / (MOST_R_HAT - 1), LEAST_ESS / raw.least_ess)
    return np.where(fit.problem.constant, 0.0, np.where(np.isnan(worst), np.inf, worst))


def shown(fit: FitRecord, most: int, *, moving: bool) -> Integers:
    """The positions of at most `most` quantities, in the model's order.

    First come those that head a finding, then the rest that a finding names, then scalars before
    the elements of vectors, the worst sampled first. A group effect is shown only if it is at
    fault, or if nothing else was sampled. `moving` leaves constants out.
    """
    problem, bad = fit.problem, badness(fit)
    places = {name: at for at, name in enumerate(problem.names)}
    named = np.zeros(len(places))
    for finding in fit.diagnostics.findings:
        concerned = [places[name] for name in finding.parameters if name in places]
        named[concerned] = np.maximum(named[concerned], 1)
        named[concerned[:1]] = 2
    main = np.arange(len(places)) < len(places) - problem.effects
    wanted = main | (bad > 1) | (named > 0) | problem.constant[main].all()
    wanted &= ~(problem.constant & moving)
    order = np.lexsort((-bad, np.array(["[" in name for name in places]), ~main, -named))
    return np.sort(order[wanted[order]][:most])


def omissions(fit: FitRecord, places: Integers) -> list[str]:
    """A note, if parameters that were sampled are not among `places`."""
    count = len(fit.problem.names) - fit.problem.effects
    if np.isin(np.flatnonzero(~fit.problem.constant[:count]), places).all():
        return []
    return [
        f"Of {count:,} parameters, only the {len(places)} worst are shown: those that a finding "
        "names, then scalars, then those with the highest R-hat or the fewest effective draws. The "
        "checks cover them all, and fit.summary() lists them."
    ]
