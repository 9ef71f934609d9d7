"""Data that leave no residual, for which the posterior of the residual sd is improper."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from bayes_est.errors import BayesEstError

if TYPE_CHECKING:
    from bayes_est.problem.formula import FormulaProblem


def refuse_exact_fit(problem: FormulaProblem) -> None:
    """With r residual degrees of freedom and no residual, the likelihood grows as sigma⁻ʳ."""
    layout, units, columns = problem.layout, problem.units, problem.units.columns[0]
    if not units.is_linear(layout.slots[0]) and np.any(columns.without_rounding(columns.y[1:])):
        return
    freedom = columns.count - columns.basis.kept.sum()
    for scalar in layout.scalars:
        stated = problem.priors.get(scalar.at)
        if scalar.parameter.role != "scale" or stated is None or not columns.scales:
            continue
        if columns.scales[scalar.element].residual > 0 or problem.observation.censor:
            continue
        # One row fits exactly too. Its posterior is proper, but it gives a default prior no scale.
        if freedom < 1 and not (stated.default and columns.count < 2):
            continue
        near, nearer = stated.prior.log_density(np.array([1e-50, 1e-100]))
        if np.isfinite(nearer) and (near - nearer) / np.log(1e50) <= max(freedom, 1) - 1 + 1e-9:
            response = problem.design.responses[scalar.element]
            raise BayesEstError(
                f"The model fits {response!r} exactly, or {response!r} is constant, so the "
                f"posterior of {scalar.name!r} is improper. be.mle gives the coefficients. To "
                f"sample, fix it at the measurement error, as in priors={{{scalar.name!r}: 0.1}}."
            )
