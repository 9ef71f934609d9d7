"""Counts that vary more than their family allows.

Under any model, a row's squared score has the mean of its curvature. For a Poisson row the two are
``(y - μ)²`` and μ. They are taken at posterior draws, which allows for the fitted parameters and
group effects as degrees of freedom would.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import special

from bayes_est.arrays import Floats
from bayes_est.diagnostics.findings import Finding
from bayes_est.problem.formula import FormulaProblem
from bayes_est.problem.protocol import Problem
from bayes_est.sampling.run import Run

LEVEL = 0.001
LEAST_RATIO = 1.2
"""Below this the standard errors are short by under a tenth, which is not worth a finding."""
GROSS_RATIO = 3.0
DRAWS = 16
MOST_NUMBERS = 100_000


@dataclass(frozen=True)
class Scores:
    """Each row's squared score and curvature, averaged over some draws."""

    response: str
    squares: Floats
    curvatures: Floats
    weights: Floats


def overdispersion(problem: Problem, run: Run) -> Iterator[Finding]:
    """A finding for each count response that is too variable."""
    values = run.draws.values
    values = values[..., :: max(1, values[0].size // DRAWS)]
    if isinstance(problem, FormulaProblem):
        counts = _formula_scores(problem, values.reshape(len(values), -1))
    else:
        from bayes_est.diagnostics.own_model import own_scores

        counts = own_scores(problem, values)
    for scores in counts:
        if ratio := _excess(scores):
            yield Finding(
                "overdispersion",
                "warning",
                (),
                f"{scores.response} varies {ratio:.3g} times as much as this model allows, so its "
                "intervals and standard errors are too narrow.",
                "Use the negative_binomial family for counts, add a missing predictor, or give "
                "each row an effect of its own: (1 | row), with a column that numbers the rows.",
            )


def _formula_scores(problem: FormulaProblem, values: Floats) -> Iterator[Scores]:
    design, observation, layout = problem.design, problem.observation, problem.layout
    support = observation.support
    if not (problem.has_rows and support.discrete and support.kind == "number"):
        return
    parameters, effects = problem.unpack(values[:, : max(1, MOST_NUMBERS // len(design.y))])
    eta, *others = layout.predictors(design.predictors, parameters, effects)
    scalars = [parameters[scalar.at] for scalar in layout.scalars]
    data = [column[:, None] for column in observation.kernel.prepare(observation.data(design))]
    step = 1e-6 * (np.abs(eta) + 1e-3)
    score, ahead = (
        observation.kernel.scores([x, *others], scalars, data)[1][0] for x in (eta, eta + step)
    )
    weights = design.repeats
    # The variance of a single trial follows from its mean, whatever the model lacks.
    weights = weights if design.trials is None else weights * (design.trials > 1)
    with np.errstate(all="ignore"):
        squares, curvatures = (score**2).mean(axis=1), ((score - ahead) / step).mean(axis=1)
    yield Scores(design.responses[0], squares, curvatures, weights)


def _excess(scores: Scores) -> float | None:
    """The ratio of the variance seen to the variance allowed, if it is clearly too large."""
    weights, gaps = scores.weights, scores.squares - scores.curvatures
    with np.errstate(all="ignore"):
        allowed = weights @ scores.curvatures
        ratio = weights @ scores.squares / allowed
        # Satterthwaite's chi-squared fits large counts. With small ones a single row can pass it
        # by chance, so the excess must also stand out from the rows' own scatter, or be gross.
        freedom = allowed**2 / (weights @ scores.curvatures**2)
        widespread = weights @ gaps > 2 * np.sqrt(weights @ gaps**2)
    rare = ratio > LEAST_RATIO and special.chdtrc(freedom, ratio * freedom) < LEVEL
    return float(ratio) if rare and (widespread or ratio > GROSS_RATIO) else None
