"""What the checks and the comparisons of a fit need from a formula model."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from bayes_est.arrays import Floats
from bayes_est.assembly.model import FormulaModel
from bayes_est.declarations.links import IDENTITY
from bayes_est.formulas.records import INTERCEPT
from bayes_est.problems.answers import Marginals, Observed, Pointwise, Scores
from bayes_est.problems.formula.held_out import formula_held_out

MOST_NUMBERS = 100_000


def formula_scores(problem: FormulaModel, values: Floats) -> Iterator[Scores]:
    design, observation, layout = problem.design, problem.observation, problem.layout
    support = observation.support
    if not (problem.has_rows and support.discrete and support.kind == "number"):
        return
    values = values.reshape(len(values), -1)
    parameters, effects = problem.unpack(values[:, : max(1, MOST_NUMBERS // len(design.y))])
    eta, *others = layout.etas(design.predictors, parameters, effects)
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


def confounded_sds(problem: FormulaModel) -> Iterator[str]:
    """With one observation in each group, a group's intercept is just another residual."""
    layout, design, fixed = problem.layout, problem.design, problem.choices.fixed
    repeated = design.weights is not None and np.any(design.weights > 1)
    if repeated or not problem.has_rows or layout.link is not IDENTITY:
        return
    for block in layout.effect_blocks:
        lp = layout.predictors[block.predictor]
        single = len(block.levels) == len(design.y) and block.sds.start not in fixed
        if single and lp.source == 0 and block.columns[0] == INTERCEPT:
            for at in layout.with_role("scale")[lp.element :][:1]:
                if at not in fixed:
                    yield from (layout.names[at], layout.names[block.sds.start])


def formula_pointwise(problem: FormulaModel, values: Floats, task: str) -> Pointwise:
    rows, design = formula_held_out(problem, values, task), problem.design

    def chunks() -> Iterator[tuple[slice, Callable[[], Floats]]]:
        return ((part, partial(rows.each, part)) for part in rows.draws.chunks(len(design.y)))

    return Pointwise(design.frame.index, design.repeats, chunks)


def formula_observed(problem: FormulaModel) -> Observed:
    problem.require_rows("compare")
    design, y = problem.design, problem.design.y[:, 0]
    return Observed(
        design.responses,
        design.y[:, np.argsort(design.responses)].ravel(),
        design.repeats,
        np.full(len(y), problem.observation.support.discrete),
        problem.observation.censored(design),
        np.array(design.levels)[y.astype(int)] if design.levels else None,
        np.isin(np.arange(len(y) + design.dropped), design.rows),
        design.frame,
    )


def formula_log_prior(problem: FormulaModel, reported: Floats) -> Floats:
    return sum(log_priors(problem, reported).values(), np.zeros(reported[0].size))


def log_priors(problem: FormulaModel, reported: Floats) -> dict[str, Floats]:
    """The log prior of each parameter that is not fixed, at each draw, up to a constant."""
    values = problem.reporter.parameters(reported.reshape(len(problem.names), -1))
    terms = {}
    for at, stated in problem.priors.items():
        value = values[at] + sum(w * values[other] for other, w in stated.centring.items())
        if stated.prior.name == "LKJ":
            # The determinant of a correlation matrix is the product of 1 - partial².
            term = (stated.prior.arguments["eta"] - 1) * np.log1p(-(value**2))
        else:
            scale = stated.hierarchy.scale(at, values, np.stack) if stated.hierarchy else 1.0
            term = stated.prior.log_density(value / scale) - np.log(scale)
        terms[problem.names[at]] = term
    return terms


def formula_marginals(problem: FormulaModel) -> Iterator[Marginals]:
    """A prior at the predictors' means is left out: it is a default, and centred on the data."""
    for at, stated in problem.priors.items():
        if (
            stated.prior.proper
            and stated.prior.name != "LKJ"
            and not (stated.at_means or stated.hierarchy)
        ):
            yield Marginals([at], stated.prior.log_density)
